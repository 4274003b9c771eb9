//! Pairs the calls that open and close ROCTx ranges.
//!
//! Pushed ranges nest within a thread. Started ranges have IDs, and any thread may stop them.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::event::Range;
use crate::call::Call;

/// The most ranges that are open at once, on a thread or across them. More are given up.
const OPEN_LIMIT: usize = 1 << 14;

/// How many of a thread's changes of range are remembered, for work that is recorded late.
const HISTORY_LIMIT: usize = 1 << 10;

/// The range that a thread was in before one of its ROCTx calls.
struct Earlier {
    call: u64,
    name: Option<Rc<str>>,
}

struct PushedRange {
    /// The depth that ROCTx returned. It keeps the stack right where a pause hid pushes or pops.
    /// It is negative if ROCTx failed, and always 0 from a library that does not count.
    level: i64,
    range: Range,
}

/// The open ranges of a process.
pub(super) struct Ranges {
    /// For each thread, the outermost first.
    pushed: Vec<Vec<PushedRange>>,
    /// By ID, which is also the order of their starts.
    started: BTreeMap<u64, Range>,
    /// For each thread, the oldest first.
    history: Vec<VecDeque<Earlier>>,
}

impl Ranges {
    pub fn new(threads: usize) -> Self {
        Self {
            pushed: (0..threads).map(|_| Vec::new()).collect(),
            started: BTreeMap::new(),
            history: (0..threads).map(|_| VecDeque::new()).collect(),
        }
    }

    /// The name of a thread's innermost pushed range, or else of the latest started one.
    #[inline(always)]
    pub fn innermost(&self, thread: usize) -> Option<Rc<str>> {
        let range = match self.pushed[thread].last() {
            Some(pushed) => &pushed.range,
            None => self.started.values().next_back()?,
        };
        Some(range.name.clone())
    }

    /// Like [`Self::innermost`], as it was during one of the thread's earlier calls. It is `None`
    /// too if that is too long ago to tell.
    #[cold]
    pub fn innermost_during(&self, thread: usize, call: u64) -> Option<Rc<str>> {
        let history = &self.history[thread];
        let next_change = history.partition_point(|earlier| earlier.call < call);
        if next_change == 0 && history.len() == HISTORY_LIMIT {
            return None;
        }
        match history.get(next_change) {
            Some(earlier) => earlier.name.clone(),
            None => self.innermost(thread),
        }
    }

    fn remember(&mut self, thread: usize, call: u64) {
        let name = self.innermost(thread);
        let history = &mut self.history[thread];
        if history.len() == HISTORY_LIMIT {
            history.pop_front();
        }
        history.push_back(Earlier { call, name });
    }

    /// Follows a ROCTx call, and returns the ranges that are over. One whose closing call is not on
    /// record has no end.
    pub fn follow(&mut self, thread: usize, call: &Call) -> Vec<Range> {
        self.remember(thread, call.id);
        match call.function.name.as_str() {
            "roctxMarkA" => vec![Range {
                end: Some(call.start),
                ..opened_by(call, "mark")
            }],
            "roctxRangePushA" => push(&mut self.pushed[thread], call),
            "roctxRangePop" => pop(&mut self.pushed[thread], call),
            "roctxRangeStartA" => self.start(call),
            _ => Vec::from_iter(self.stop(call)),
        }
    }

    fn start(&mut self, call: &Call) -> Vec<Range> {
        let id = call.result().as_u64().unwrap_or(0);
        let mut over = Vec::new();
        if let Some(with_same_id) = self.started.insert(id, opened_by(call, "start")) {
            over.push(with_same_id);
        }
        if self.started.len() > OPEN_LIMIT
            && let Some((_id, oldest)) = self.started.pop_first()
        {
            over.push(oldest);
        }
        over
    }

    fn stop(&mut self, call: &Call) -> Option<Range> {
        let id = call.arg(&["id"]).as_u64()?;
        let mut range = self.started.remove(&id)?;
        range.end = call.end;
        Some(range)
    }

    /// The ranges that are still open: each thread's innermost first, and then the started ones.
    pub fn open(&self) -> impl Iterator<Item = &Range> {
        let pushed = self.pushed.iter().flat_map(|stack| stack.iter().rev());
        pushed.map(|open| &open.range).chain(self.started.values())
    }
}

fn opened_by(call: &Call, kind: &'static str) -> Range {
    Range {
        name: call.arg(&["message"]).as_str().unwrap_or_default().into(),
        tid: call.tid,
        call: call.id,
        kind,
        start: call.start,
        end: None,
    }
}

fn level_of(call: &Call) -> i64 {
    call.result().as_f64().map_or(-1, |level| level as i64)
}

fn push(stack: &mut Vec<PushedRange>, call: &Call) -> Vec<Range> {
    let level = level_of(call);
    // Ranges that are deeper than the new one were popped unseen.
    let first_deeper = stack
        .iter()
        .position(|open| level > 0 && open.level > level);
    let kept = first_deeper.unwrap_or(stack.len()).min(OPEN_LIMIT);
    let over = stack.drain(kept..).map(|open| open.range).collect();

    let range = opened_by(call, "push");
    stack.push(PushedRange { level, range });
    over
}

fn pop(stack: &mut Vec<PushedRange>, call: &Call) -> Vec<Range> {
    let level = level_of(call);
    let mut over = Vec::new();
    while let Some(popped_unseen) = stack.pop_if(|open| level >= 0 && open.level > level) {
        over.push(popped_unseen.range);
    }

    // If the levels differ, the range that this call closes was pushed unseen.
    let is_closed = |open: &mut PushedRange| open.level == level || (open.level <= 0 && level <= 0);
    if let Some(mut closed) = stack.pop_if(is_closed) {
        closed.range.end = call.end;
        over.push(closed.range);
    }
    over
}
