//! Open ROCTx ranges, and those that last too long.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::checkpoint::{Coded, KeptCall};
use crate::options::SlowRange;
use crate::pulse::LongRange;

/// The most ranges that are open at once, on a thread or across them. More are given up.
pub const OPEN_LIMIT: usize = 1 << 14;
/// How many of the latest slow ranges are remembered.
const SLOW_LIMIT: usize = 16;
/// A slow range is told of when it ends. If it has not ended after twice its limit and this many
/// seconds, it is told of as it is.
const GRACE_SECONDS: f64 = 1.0;

pub struct OpenRange {
    pub name: Arc<str>,
    call: KeptCall,
    is_reported: bool,
}

impl OpenRange {
    pub fn new(call: KeptCall) -> Self {
        Self {
            name: call.message(),
            call,
            is_reported: false,
        }
    }

    /// The depth that ROCTx gave a pushed range.
    pub fn level(&self) -> i32 {
        self.result() as i32
    }

    /// The ID of a started range.
    pub fn result(&self) -> u64 {
        self.call.exit.first().copied().unwrap_or(u64::MAX)
    }

    pub fn to_kept(&self) -> Coded {
        Coded::new(&self.call)
    }
}

/// The name of the latest of the ranges that belong to no thread, which are given by ID.
pub fn latest_started(started: &BTreeMap<u64, OpenRange>) -> Option<&Arc<str>> {
    started.values().next_back().map(|range| &range.name)
}

/// Looks for ranges that last too long. Its times are ticks.
#[derive(Default)]
pub struct SlowRanges {
    pub limits: Vec<SlowRange>,
    /// It is 0 while the rate is not known.
    pub ticks_per_second: f64,
    pub found: VecDeque<LongRange>,
}

impl SlowRanges {
    pub fn note_end(&mut self, mut range: OpenRange, end: u64) {
        self.judge(&mut range, end, false);
    }

    pub fn note_open(&mut self, range: &mut OpenRange, now: u64) {
        self.judge(range, now, true);
    }

    fn judge(&mut self, range: &mut OpenRange, end: u64, is_open: bool) {
        if range.is_reported || self.ticks_per_second == 0.0 {
            return;
        }
        let start = range.call.start;
        let seconds = end.saturating_sub(start) as f64 / self.ticks_per_second;
        let is_too_long = |slow: &SlowRange| {
            let limit = slow.limit.as_secs_f64();
            let patience = if is_open { limit + GRACE_SECONDS } else { 0.0 };
            seconds > limit + patience && slow.matches(&range.name)
        };
        if !self.limits.iter().any(is_too_long) {
            return;
        }

        range.is_reported = true;
        let number = self.found.back().map_or(0, |latest| latest.number) + 1;
        if self.found.len() == SLOW_LIMIT {
            self.found.pop_front();
        }
        self.found.push_back(LongRange {
            number,
            name: range.name.to_string(),
            start,
            end,
            is_open,
        });
    }
}
