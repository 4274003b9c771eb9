//! The allocations that a program held at one moment, which may be known only after the walk.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use crate::memory::{Allocation, Change, Physical};

/// A moment in the life of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// When it first held most, of all kinds of memory together.
    Peak,
    /// The same, from this time on.
    PeakSince(u64),
    /// At its last record.
    End,
    /// At this time.
    Time(u64),
}

/// Who asked for an allocation.
#[derive(Clone)]
#[non_exhaustive]
pub struct Asker {
    /// The thread.
    pub tid: u32,
    /// The innermost ROCTx range.
    pub range: Option<Rc<str>>,
    /// The call stack, if stacks were recorded.
    pub stack: Option<Arc<[u64]>>,
}

/// One of the program's allocations.
#[non_exhaustive]
pub struct Holding<'t> {
    /// Its address and size, and the call that made it.
    pub allocation: Allocation<'t>,
    /// Who made that call.
    pub asker: Asker,
    /// When it was freed, if it ever was.
    pub end: Option<u64>,
    /// Whether it is a further mapping of memory that an earlier one of the list already has.
    pub is_alias: bool,
    physical: Option<Physical>,
}

/// What a process held at one moment.
#[non_exhaustive]
pub struct Holdings<'t> {
    /// That moment.
    pub time: u64,
    /// In the order in which they were made.
    pub all: Vec<Holding<'t>>,
}

pub(super) struct Ledger<'t> {
    when: When,
    /// By number.
    live: BTreeMap<u64, Holding<'t>>,
    held: u64,
    peak: u64,
    /// The best moment so far, and the number of the latest allocation by then.
    chosen_time: u64,
    chosen_number: u64,
    /// Those that were live at that moment, and have been freed since.
    freed_since: Vec<Holding<'t>>,
}

impl<'t> Ledger<'t> {
    pub fn new(when: When) -> Self {
        Self {
            when,
            live: BTreeMap::new(),
            held: 0,
            peak: 0,
            chosen_time: 0,
            chosen_number: 0,
            freed_since: Vec::new(),
        }
    }

    pub fn follow(&mut self, change: Change<'t>, time: u64, asker: &Asker) {
        match change {
            Change::Made {
                allocation,
                physical,
                is_alias,
            } => self.add(
                Holding {
                    allocation,
                    asker: asker.clone(),
                    end: None,
                    is_alias: false,
                    physical,
                },
                is_alias,
            ),
            Change::Released { number, is_alias } => self.release(number, is_alias, time),
        }

        let is_better = match self.when {
            When::Peak => self.held > self.peak,
            When::PeakSince(from) => time <= from || self.held > self.peak,
            When::End => true,
            When::Time(wanted) => time <= wanted,
        };
        if is_better {
            self.peak = self.held;
            self.chosen_time = time;
            self.chosen_number = self.live.keys().next_back().copied().unwrap_or(0);
            self.freed_since.clear();
        }
    }

    fn add(&mut self, holding: Holding<'t>, is_alias: bool) {
        if !is_alias {
            self.held = self.held.saturating_add(holding.allocation.size);
        }
        self.live.insert(holding.allocation.number, holding);
    }

    fn release(&mut self, number: u64, is_alias: bool, time: u64) {
        let Some(mut holding) = self.live.remove(&number) else {
            return;
        };
        if !is_alias {
            self.held = self.held.saturating_sub(holding.allocation.size);
        }
        if number <= self.chosen_number {
            holding.end = Some(time);
            self.freed_since.push(holding);
        }
    }

    pub fn finish(mut self, last_time: u64) -> Holdings<'t> {
        self.live.retain(|number, _| *number <= self.chosen_number);
        let mut all = self.freed_since;
        all.extend(self.live.into_values());
        all.sort_by_key(|holding| holding.allocation.number);

        let mut seen = BTreeSet::new();
        for holding in &mut all {
            holding.is_alias = holding.physical.is_some_and(|piece| !seen.insert(piece));
        }
        let time = match self.when {
            When::Peak if !all.is_empty() => self.chosen_time,
            When::PeakSince(from) if !all.is_empty() => self.chosen_time.max(from),
            When::Time(wanted) => wanted,
            _ => last_time,
        };
        Holdings { time, all }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builder::{ProcessBuilder, trace_of};

    /// The address of each allocation that is live then, and when it is freed.
    fn held_at(when: When) -> (u64, Vec<(u64, Option<u64>)>) {
        let mut process = ProcessBuilder::new(1);
        process.allocate(10, 0x1000, 100);
        process.allocate(20, 0x2000, 500);
        process.free(30, 0x2000);
        process.allocate(40, 0x3000, 300);
        process.allocate(50, 0x2000, 300);
        process.free(60, 0x3000);
        process.allocate(70, 0x4000, 300);
        process.free(80, 0x1000);
        let trace = trace_of([process]);
        let held = trace.holdings(&trace.processes[0], when).unwrap();
        let lives = held.all.iter().map(|one| (one.allocation.address, one.end));
        (held.time, lives.collect())
    }

    #[test]
    fn the_peak_is_the_first_moment_with_the_most() {
        let lives = vec![(0x1000, Some(80)), (0x3000, Some(60)), (0x2000, None)];
        assert_eq!(held_at(When::Peak), (50, lives));
    }

    #[test]
    fn a_time_has_what_was_made_and_not_freed_by_then() {
        assert_eq!(held_at(When::Time(9)), (9, vec![]));
        let both = vec![(0x1000, Some(80)), (0x2000, Some(30))];
        assert_eq!(held_at(When::Time(20)), (20, both));
        assert_eq!(held_at(When::Time(30)), (30, vec![(0x1000, Some(80))]));
        let left = vec![(0x2000, None), (0x4000, None)];
        assert_eq!(held_at(When::End), (80, left));
    }
}
