//! Holds kernels and copies from their submission until their times arrive.

use std::collections::{BTreeMap, VecDeque};

use hsatap_format::record::queue_of;
use rustc_hash::FxHashMap;

use super::Event;
use crate::api::Role;
use crate::error::Result;
use crate::launch::{Ending, Launch};
use crate::transfer::Transfer;

/// Work is yielded in the order of submission, but no more than this is held up by one laggard.
const WAITING_LIMIT: usize = 1 << 17;
/// The most pieces of unfinished work that are kept. Queues hold far fewer.
const LAGGARD_LIMIT: usize = 1 << 17;
/// How many recent copies may yet get another piece.
const OPEN_COPIES: usize = 16;

pub struct Work<'t> {
    pub key: u64,
    pub launch: Option<Launch<'t>>,
    pub transfer: Option<Box<Transfer<'t>>>,
    pub ending: Ending,
}

#[derive(Default)]
pub struct Flight<'t> {
    waiting: VecDeque<Work<'t>>,
    /// How many have left the front of `waiting`.
    passed: u64,
    /// The places of unfinished work before the place `indexed`. Most work finishes in order, and
    /// is never looked up.
    places: FxHashMap<u64, u64>,
    indexed: u64,
    laggards: BTreeMap<u64, Work<'t>>,
    /// Endings that came before their work, as they can across threads.
    early: VecDeque<(u64, Ending)>,
    outlet: Outlet<'t>,
}

/// Turns work into events.
#[derive(Default)]
struct Outlet<'t> {
    copies: VecDeque<Transfer<'t>>,
    /// If old records were dropped: the latest key that has finished on each queue. Work before it
    /// with no ending is from where the kept part begins, and is left out with the rest.
    latest: Option<FxHashMap<u32, u64>>,
}

impl<'t> Flight<'t> {
    pub fn new(has_dropped: bool) -> Self {
        let outlet = Outlet {
            latest: has_dropped.then(FxHashMap::default),
            ..Outlet::default()
        };
        Self {
            outlet,
            ..Self::default()
        }
    }

    /// It is inlined so that the work, which is large, is made where it will wait. The caller
    /// completes it there, and then calls [`Self::take_in_last`].
    #[inline(always)]
    pub fn hold(&mut self, work: Work<'t>) -> Option<&mut Work<'t>> {
        self.waiting.push_back(work);
        self.waiting.back_mut()
    }

    pub fn submit(
        &mut self,
        work: Work<'t>,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        self.hold(work);
        self.take_in_last(visit)
    }

    #[inline]
    pub fn take_in_last(&mut self, visit: &mut impl FnMut(Event<'_, 't>) -> Result) -> Result {
        let Some(work) = self.waiting.back_mut() else {
            return Ok(());
        };
        if let Some(early) = self.early.iter().position(|(key, _)| *key == work.key) {
            work.ending = self.early.remove(early).unwrap_or_default().1;
        }
        // The first that waits is unfinished, unless it has just come.
        if (2..=WAITING_LIMIT).contains(&self.waiting.len()) {
            Ok(())
        } else {
            self.release(visit)
        }
    }

    fn index(&mut self) {
        let known = self.indexed.saturating_sub(self.passed);
        let new = self
            .waiting
            .range(known as usize..)
            .zip(self.passed + known..);
        let unfinished = new.filter(|(work, _)| work.ending == Ending::Unfinished);
        self.places
            .extend(unfinished.map(|(work, place)| (work.key, place)));
        self.indexed = self.passed + self.waiting.len() as u64;
    }

    #[inline]
    pub fn finish(
        &mut self,
        key: u64,
        ending: Ending,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        self.outlet
            .latest
            .iter_mut()
            .for_each(|latest| _ = latest.insert(queue_of(key), key));
        match self.waiting.front_mut() {
            Some(first) if first.key == key && self.indexed <= self.passed => first.ending = ending,
            _ => return self.finish_any(key, ending, visit),
        }
        self.release(visit)
    }

    #[inline(never)]
    fn finish_any(
        &mut self,
        key: u64,
        ending: Ending,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        let found = self.places.remove(&key).or_else(|| {
            self.index();
            self.places.remove(&key)
        });
        let Some(place) = found else {
            self.early.truncate(63);
            self.early.push_front((key, ending));
            return Ok(());
        };
        if let Some(work) = place
            .checked_sub(self.passed)
            .and_then(|at| self.waiting.get_mut(at as usize))
        {
            work.ending = ending;
            return self.release(visit);
        }
        self.laggards.remove(&place).map_or(Ok(()), |work| {
            self.outlet.emit(&mut Work { ending, ..work }, visit)
        })
    }

    fn release(&mut self, visit: &mut impl FnMut(Event<'_, 't>) -> Result) -> Result {
        loop {
            let is_full = self.waiting.len() > WAITING_LIMIT;
            match self.waiting.front_mut() {
                Some(work) if work.ending != Ending::Unfinished => {
                    self.outlet.emit(work, visit)?;
                    self.waiting.pop_front();
                }
                Some(_) if is_full => {
                    self.index();
                    self.laggards
                        .extend(self.waiting.pop_front().map(|work| (self.passed, work)));
                    if self.laggards.len() > LAGGARD_LIMIT
                        && let Some((_, mut oldest)) = self.laggards.pop_first()
                    {
                        self.places.remove(&oldest.key);
                        self.outlet.emit(&mut oldest, visit)?;
                    }
                }
                _ => return Ok(()),
            }
            self.passed += 1;
        }
    }

    /// Yields all that is left, finished or not.
    pub fn close(mut self, visit: &mut impl FnMut(Event<'_, 't>) -> Result) -> Result {
        let mut left = self.laggards.values_mut().chain(&mut self.waiting);
        left.try_for_each(|work| self.outlet.emit(work, visit))?;
        self.outlet
            .copies
            .iter()
            .try_for_each(|transfer| visit(Event::Transfer(transfer)))
    }
}

impl<'t> Outlet<'t> {
    #[inline]
    fn emit(
        &mut self,
        work: &mut Work<'t>,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        if work.ending == Ending::Unfinished
            && self
                .latest
                .as_ref()
                .and_then(|latest| latest.get(&queue_of(work.key)))
                > Some(&work.key)
        {
            return Ok(());
        }
        if let Some(launch) = &mut work.launch {
            launch.ending = work.ending;
            visit(Event::Launch(launch))?;
        }
        let Some(transfer) = work.transfer.take().map(|transfer| Transfer {
            ending: work.ending,
            ..*transfer
        }) else {
            return Ok(());
        };
        // HIP splits a large or unaligned copy, and the pieces are the one copy that was asked for.
        let whole = transfer
            .origin
            .function
            .is_some_and(|(f, _)| f.role == Role::Transfer && !f.name.contains("Batch"));
        let same = |open: &&mut Transfer| {
            whole
                && open.origin.call == transfer.origin.call
                && open.direction == transfer.direction
        };
        match self.copies.iter_mut().find(same) {
            Some(open) => open.absorb(&transfer),
            None => self.copies.push_back(transfer),
        }
        let oldest = (self.copies.len() > OPEN_COPIES)
            .then(|| self.copies.pop_front())
            .flatten();
        oldest.map_or(Ok(()), |oldest| visit(Event::Transfer(&oldest)))
    }
}
