//! Holds kernels and copies from their submission until their times arrive.
//!
//! Work is yielded in the order of submission, so finished work waits behind unfinished work. Each
//! piece has a position: how many were submitted before it.

use std::collections::{BTreeMap, VecDeque};
use std::iter;

use hsatap_format::record::queue_of;
use rustc_hash::FxHashMap;

use super::event::{Event, Visitor};
use crate::api::Role;
use crate::error::Result;
use crate::launch::{Ending, Launch};
use crate::site::Site;
use crate::transfer::Transfer;

/// The most work that one unfinished piece holds up. After that it is set aside.
pub(super) const WAITING_LIMIT: usize = 1 << 17;
/// The most unfinished work that is set aside. Queues hold far less.
const SET_ASIDE_LIMIT: usize = 1 << 17;
/// The most endings that are kept for work that has not been seen.
const EARLY_ENDING_LIMIT: usize = 64;
/// How much work of other threads can come between a dispatch and a record that adds to it.
const RECENT_LIMIT: usize = 1024;
/// How many recent copies may yet get another piece.
const OPEN_COPIES: usize = 16;

/// A kernel, a copy, or a kernel that does a copy.
pub(super) struct Work<'t> {
    /// What ties it to the record of its ending.
    pub key: u64,
    pub launch: Option<Launch<'t>>,
    pub transfer: Option<Box<Transfer<'t>>>,
    pub ending: Ending,
    pub site: Site,
}

impl Work<'_> {
    /// No work, but the news that a call has returned, so that its copy gets no more pieces.
    fn end_of_call(id: u64) -> Self {
        Self {
            key: id,
            launch: None,
            transfer: None,
            ending: Ending::Untimed,
            site: Site::default(),
        }
    }
}

/// An ending that came before its work, as it can from another thread.
struct EarlyEnding {
    key: u64,
    ending: Ending,
}

#[derive(Default)]
pub(super) struct PendingWork<'t> {
    waiting: VecDeque<Work<'t>>,
    /// The position of the first that waits.
    first_position: u64,
    /// The positions of unfinished work, by key. Most work finishes in order and is never looked up,
    /// so this is filled only when some does not.
    positions: FxHashMap<u64, u64>,
    /// Work from this position on is not in `positions`.
    indexed_until: u64,
    /// Unfinished work that held up too much else, by position.
    set_aside: BTreeMap<u64, Work<'t>>,
    /// The latest first.
    early_endings: VecDeque<EarlyEnding>,
    emitter: Emitter<'t>,
}

impl<'t> PendingWork<'t> {
    /// `has_dropped` says whether the process's oldest records were dropped, to keep the last ones.
    pub fn new(has_dropped: bool) -> Self {
        let emitter = Emitter {
            open_copies: VecDeque::new(),
            last_finished: has_dropped.then(FxHashMap::default),
        };
        Self {
            emitter,
            ..Self::default()
        }
    }

    /// A call that asked for copies has returned.
    pub fn end_call(&mut self, id: u64, visit: &mut impl Visitor<'t>) -> Result {
        self.push(|| Work::end_of_call(id));
        self.yield_finished(visit)
    }

    pub fn submit(&mut self, work: Work<'t>, visit: &mut impl Visitor<'t>) -> Result {
        self.push(|| work);
        self.submit_last(visit)
    }

    /// Adds work that the caller completes in place, and then passes to [`Self::submit_last`]. The
    /// benchmark of reading shows that a launch, which is large, is made where it will wait.
    #[inline(always)]
    pub fn push(&mut self, make: impl FnOnce() -> Work<'t>) -> &mut Work<'t> {
        let index = self.waiting.len();
        self.waiting.extend(iter::once_with(make));
        &mut self.waiting[index]
    }

    #[inline]
    pub fn submit_last(&mut self, visit: &mut impl Visitor<'t>) -> Result {
        if let Some(work) = self.waiting.back_mut()
            && let Some(index) = self.early_endings.iter().position(|e| e.key == work.key)
            && let Some(early) = self.early_endings.remove(index)
        {
            work.ending = early.ending;
        }

        // The first that waits is unfinished, unless it is the one that has just come.
        if self.waiting.len() == 1 || self.waiting.len() > WAITING_LIMIT {
            self.yield_finished(visit)?;
        }
        Ok(())
    }

    /// The site of a kernel that has just been submitted.
    #[cold]
    pub fn site_of_recent(&mut self, key: u64) -> Option<&mut Site> {
        let mut recent = self.waiting.iter_mut().rev().take(RECENT_LIMIT);
        let work = recent.find(|work| work.key == key && work.launch.is_some())?;
        Some(&mut work.site)
    }

    /// Takes in the ending of the work with this key.
    #[inline]
    pub fn end(&mut self, key: u64, ending: Ending, visit: &mut impl Visitor<'t>) -> Result {
        if let Some(last_finished) = &mut self.emitter.last_finished {
            last_finished.insert(queue_of(key), key);
        }

        let is_first_indexed = self.first_position < self.indexed_until;
        match self.waiting.front_mut() {
            Some(first) if first.key == key && !is_first_indexed => {
                first.ending = ending;
                self.yield_finished(visit)
            }
            _ => self.end_out_of_order(key, ending, visit),
        }
    }

    #[inline(never)]
    fn end_out_of_order(
        &mut self,
        key: u64,
        ending: Ending,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        if !self.positions.contains_key(&key) {
            self.index_waiting();
        }
        let Some(position) = self.positions.remove(&key) else {
            self.early_endings.push_front(EarlyEnding { key, ending });
            self.early_endings.truncate(EARLY_ENDING_LIMIT);
            return Ok(());
        };

        if let Some(index) = position.checked_sub(self.first_position)
            && let Some(work) = self.waiting.get_mut(index as usize)
        {
            work.ending = ending;
            self.yield_finished(visit)?;
        } else if let Some(mut work) = self.set_aside.remove(&position) {
            work.ending = ending;
            self.emitter.emit(&mut work, visit)?;
        }
        Ok(())
    }

    fn index_waiting(&mut self) {
        let from = self.indexed_until.max(self.first_position);
        let not_indexed = self.waiting.range((from - self.first_position) as usize..);
        for (position, work) in (from..).zip(not_indexed) {
            if work.ending == Ending::Unfinished {
                self.positions.insert(work.key, position);
            }
        }
        self.indexed_until = self.first_position + self.waiting.len() as u64;
    }

    /// Yields the work that no unfinished work comes before.
    fn yield_finished(&mut self, visit: &mut impl Visitor<'t>) -> Result {
        while let Some(first) = self.waiting.front_mut() {
            if first.ending != Ending::Unfinished {
                self.emitter.emit(first, visit)?;
                // Unlike `pop_front`, this does not copy the work before it drops it.
                self.waiting.drain(..1);
            } else if self.waiting.len() > WAITING_LIMIT {
                self.set_first_aside(visit)?;
            } else {
                break;
            }
            self.first_position += 1;
        }
        Ok(())
    }

    fn set_first_aside(&mut self, visit: &mut impl Visitor<'t>) -> Result {
        self.index_waiting();
        if let Some(work) = self.waiting.pop_front() {
            self.set_aside.insert(self.first_position, work);
        }

        if self.set_aside.len() > SET_ASIDE_LIMIT
            && let Some((_position, mut oldest)) = self.set_aside.pop_first()
        {
            self.positions.remove(&oldest.key);
            self.emitter.emit(&mut oldest, visit)?;
        }
        Ok(())
    }

    /// Yields all that is left, finished or not.
    pub fn finish(mut self, visit: &mut impl Visitor<'t>) -> Result {
        for work in self.set_aside.values_mut().chain(&mut self.waiting) {
            self.emitter.emit(work, visit)?;
        }
        for copy in &self.emitter.open_copies {
            visit.event_at(Event::Transfer(&copy.transfer), &copy.site)?;
        }
        Ok(())
    }
}

/// A copy that has not been yielded.
struct HeldCopy<'t> {
    transfer: Transfer<'t>,
    site: Site,
    may_grow: bool,
}

/// Turns work into events.
#[derive(Default)]
struct Emitter<'t> {
    /// The latest copies, which are held back in case another piece of one follows.
    open_copies: VecDeque<HeldCopy<'t>>,
    /// The key of the work that finished last on each queue. It is kept only if records were dropped.
    last_finished: Option<FxHashMap<u32, u64>>,
}

impl<'t> Emitter<'t> {
    #[inline]
    fn emit(&mut self, work: &mut Work<'t>, visit: &mut impl Visitor<'t>) -> Result {
        if self.was_ending_dropped(work) {
            return Ok(());
        }
        if work.launch.is_none() && work.transfer.is_none() {
            return self.close_copies(work.key, visit);
        }
        if let Some(launch) = &mut work.launch {
            launch.ending = work.ending;
            visit.event_at(Event::Launch(launch), &work.site)?;
        }
        if let Some(mut transfer) = work.transfer.take() {
            transfer.ending = work.ending;
            self.add_copy(*transfer, work.site.clone(), visit)?;
        }
        Ok(())
    }

    /// Work with no ending, on a queue that has finished later work, is from where the kept records
    /// begin. It is left out with the rest of what was dropped.
    #[inline]
    fn was_ending_dropped(&self, work: &Work) -> bool {
        let Some(last_finished) = &self.last_finished else {
            return false;
        };
        let last = last_finished.get(&queue_of(work.key));
        work.ending == Ending::Unfinished && last.is_some_and(|last| *last > work.key)
    }

    fn add_copy(
        &mut self,
        transfer: Transfer<'t>,
        site: Site,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let may_grow = may_be_piece(&transfer);
        let mut open_copies = self.open_copies.iter_mut();
        match open_copies.find(|open| may_grow && is_same_copy(&transfer, &open.transfer)) {
            Some(open) => open.transfer.absorb(&transfer),
            None => self.open_copies.push_back(HeldCopy {
                transfer,
                site,
                may_grow,
            }),
        }
        self.yield_whole_copies(visit)
    }

    fn close_copies(&mut self, call: u64, visit: &mut impl Visitor<'t>) -> Result {
        for copy in &mut self.open_copies {
            if copy.transfer.origin.call == Some(call) {
                copy.may_grow = false;
            }
        }
        self.yield_whole_copies(visit)
    }

    fn yield_whole_copies(&mut self, visit: &mut impl Visitor<'t>) -> Result {
        while let Some(oldest) = self.open_copies.front()
            && (!oldest.may_grow || self.open_copies.len() > OPEN_COPIES)
        {
            visit.event_at(Event::Transfer(&oldest.transfer), &oldest.site)?;
            self.open_copies.pop_front();
        }
        Ok(())
    }
}

/// HIP splits a large or unaligned copy, and the pieces are the one copy that was asked for.
fn may_be_piece(transfer: &Transfer) -> bool {
    let Some((function, _entered)) = transfer.origin.function else {
        return false;
    };
    function.role == Role::Transfer && !function.name.contains("Batch")
}

fn is_same_copy(piece: &Transfer, copy: &Transfer) -> bool {
    piece.origin.call == copy.origin.call && piece.direction == copy.direction
}
