//! The kernels and copies that have been submitted, and have not been seen to end.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::checkpoint::KeptWork;
use crate::pulse::Backlog;
use crate::record::{ABANDONED, DISPATCH, DONE, Dispatch, queue_of};

/// The most unfinished work that is followed. Queues hold far less.
const LIMIT: usize = 1 << 18;
/// The most ends that wait for their work from one round to the next.
const EARLY_LIMIT: usize = 64;
/// The most queues whose latest end is remembered while they have no work.
const QUEUE_LIMIT: usize = 4096;

/// The record of an end.
struct End {
    op: u16,
    ticks: u64,
    body: [u64; 3],
}

#[derive(Default)]
pub struct InFlight {
    /// By key, its place in `places`. Rings are followed thousands of kernels apart, and a table of
    /// that many whole entries would not stay in the cache.
    unfinished: FxHashMap<u64, usize>,
    /// Those of finished work are used again, with their memory.
    places: Vec<KeptWork>,
    free_places: Vec<usize>,
    /// Ends that came before their work, as they can from another thread.
    early: FxHashMap<u64, End>,
    /// When each queue last finished some work.
    last_done: FxHashMap<u32, u64>,
    /// When any work last finished, or 0.
    pub latest_done: u64,
}

impl InFlight {
    /// Starts to follow some work, unless it has ended already. The caller must set every field of
    /// the result, which may still describe earlier work.
    #[inline]
    pub fn submit(&mut self, key: u64) -> Option<&mut KeptWork> {
        let has_ended = !self.early.is_empty() && self.early.remove(&key).is_some();
        if has_ended || self.unfinished.len() == LIMIT {
            return None;
        }
        let place = self.unfinished.entry(key).or_insert_with(|| {
            self.free_places.pop().unwrap_or_else(|| {
                self.places.push(KeptWork::default());
                self.places.len() - 1
            })
        });
        Some(&mut self.places[*place])
    }

    /// Follows a record of [`DONE`] or of [`ABANDONED`].
    pub fn end(&mut self, op: u16, ticks: u64, body: &[u64]) {
        let Some(&key) = body.first() else {
            return;
        };
        if op == DONE {
            self.latest_done = self.latest_done.max(ticks);
            let last = self.last_done.entry(queue_of(key)).or_default();
            *last = ticks.max(*last);
        }
        match self.unfinished.remove(&key) {
            Some(place) => self.free_places.push(place),
            None => {
                let body = body.first_chunk().copied().unwrap_or([key, 0, 0]);
                self.early.insert(key, End { op, ticks, body });
            }
        }
    }

    /// Every ring has been followed to one moment, so nearly all work has met its end.
    pub fn settle(&mut self) {
        if self.early.len() > EARLY_LIMIT {
            self.early.clear();
        }
        if self.last_done.len() > QUEUE_LIMIT {
            let backlogs = self.oldest_of_each_queue();
            let busy = Vec::from_iter(backlogs.into_keys());
            self.last_done.retain(|queue, _| busy.contains(queue));
        }
    }

    /// Records are lost, and some ends may be among them.
    pub fn forget_all(&mut self) {
        let places = self.unfinished.drain().map(|(_, place)| place);
        self.free_places.extend(places);
    }

    pub fn keep(&mut self, work: &KeptWork) {
        match (work.op as u16, work.body.first()) {
            (op @ (DONE | ABANDONED), _) => self.end(op, work.ticks, &work.body),
            (_, Some(key)) => {
                if let Some(place) = self.submit(*key) {
                    place.clone_from(work);
                }
            }
            _ => {}
        }
    }

    pub fn to_kept(&self) -> Vec<KeptWork> {
        let ends = self.early.values().map(|end| KeptWork {
            op: end.op.into(),
            ticks: end.ticks,
            body: end.body.into(),
            ..KeptWork::default()
        });
        let unfinished = self.unfinished.values().map(|place| &self.places[*place]);
        let mut all = Vec::from_iter(unfinished.cloned().chain(ends));
        all.sort_by_key(|work| (work.ticks, work.body[0]));
        all
    }

    /// By queue: how much is unfinished, and the key of the oldest.
    fn oldest_of_each_queue(&self) -> BTreeMap<u32, (u64, u64)> {
        let mut queues = BTreeMap::new();
        for key in self.unfinished.keys() {
            let (count, oldest) = queues.entry(queue_of(*key)).or_insert((0, *key));
            *count += 1;
            *oldest = (*oldest).min(*key);
        }
        queues
    }

    /// Their times are ticks.
    pub fn backlogs(&self) -> Vec<Backlog> {
        let mut backlogs = Vec::new();
        for (queue, (count, key)) in self.oldest_of_each_queue() {
            let oldest = &self.places[self.unfinished[&key]];
            let dispatch =
                Dispatch::from_words(&oldest.body).filter(|_| oldest.op == DISPATCH.into());
            backlogs.push(Backlog {
                queue,
                count,
                kernel: dispatch.map_or(0, |(packet, _)| packet.kernel),
                submitted: oldest.ticks,
                last_done: self.last_done.get(&queue).copied().unwrap_or(0),
                ..Backlog::default()
            });
        }
        backlogs
    }
}
