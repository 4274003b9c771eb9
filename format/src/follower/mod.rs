//! Follows a process's records as they are written, and keeps what is still open or alive.
//!
//! The tracer's drain thread does this to write [pulses](crate::pulse) and
//! [checkpoints](crate::checkpoint), and a snapshot does it to cut a trace at any moment. Each round
//! gives every ring's new records to [`Follower::follow`], and then calls [`Follower::settle`].
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `ring` | One ring's place, and its thread's open calls and ranges |
//! | `shared` | Puts the threads' effects in order |
//! | `graphs` | The calls that made each graph |
//! | `memory`, `streams`, `ranges`, `work` | Allocations, streams, ranges and unfinished work |
//! | `functions`, `arguments` | What each function does, and where its arguments are |

mod arguments;
mod functions;
mod graphs;
mod memory;
mod ranges;
mod ring;
mod shared;
mod streams;
mod work;

use std::collections::BTreeMap;

use self::functions::{Function, Rule};
use self::ranges::OpenRange;
use self::ring::Ring;
use self::shared::Shared;
use crate::checkpoint::{Checkpoint, Coded};
use crate::entry::Clock;
use crate::ops::ApiId;
use crate::options::SlowRange;
use crate::pulse::{Pulse, Totals};

const NANOSECONDS_PER_SECOND: f64 = 1e9;

/// How far a ring has been followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The chunk.
    pub sequence: u64,
    /// How many of its words, with those of its first record.
    pub words: usize,
}

/// What is open or alive in one process.
pub struct Follower {
    rings: BTreeMap<u32, Ring>,
    shared: Shared,
    /// In order. Those that no kept time lies next to are dropped at each checkpoint.
    clocks: Vec<Clock>,
    /// The moment of the latest round.
    ticks: u64,
    lacks_graphs: bool,
}

/// Whether the follower takes a function to allocate memory (`Some(true)`), to free it, or neither.
pub fn allocates(id: ApiId) -> Option<bool> {
    match Function::new(id).rule {
        Rule::Allocate(_) => Some(true),
        Rule::Free(_) => Some(false),
        _ => None,
    }
}

impl Follower {
    /// One for a process that has no records yet. `identify` gives the function of an op.
    pub fn new(identify: impl Fn(u16) -> Option<ApiId> + Send + 'static) -> Self {
        Self {
            rings: BTreeMap::new(),
            shared: Shared::new(Box::new(identify)),
            clocks: Vec::new(),
            ticks: 0,
            lacks_graphs: false,
        }
    }

    /// Goes on from a checkpoint. It must have followed nothing yet.
    pub fn restore(&mut self, checkpoint: &Checkpoint) {
        let shared = &mut self.shared;
        for cut in &checkpoint.rings {
            self.rings.insert(cut.ring, Ring::from_cut(cut, shared));
        }
        for work in &checkpoint.work {
            shared.work.keep(work);
        }
        for call in checkpoint.ranges.iter().filter_map(Coded::decode) {
            shared.start_range(call);
        }
        for call in checkpoint.operations.iter().filter_map(Coded::decode) {
            let function = shared.functions.get(call.op);
            shared.keep_operation(function, &call);
        }
        for first in &checkpoint.streams {
            shared.streams.keep(first.clone());
        }
        for kept in &checkpoint.allocations {
            if let Some(call) = kept.calls.last().and_then(Coded::decode)
                && let Rule::Allocate(space) = shared.functions.get(call.op).rule
            {
                shared.allocations.keep(space, &call, kept.clone());
            }
        }
        for graph in &checkpoint.graphs {
            shared.graphs.keep(graph);
        }
        shared.streams.count = checkpoint.stream_count;
        shared.allocations.count = checkpoint.allocation_count;
        shared.allocations.are_some_lacking = checkpoint.lacks_allocations;
        shared.graphs.executable_count = checkpoint.executable_count;
        self.lacks_graphs = checkpoint.lacks_graphs;
    }

    /// Has it look for ranges that last too long.
    pub fn watch_ranges(&mut self, limits: Vec<SlowRange>) {
        self.shared.slow_ranges.limits = limits;
    }

    /// Takes in the next reading of the clocks that the trace has.
    pub fn add_clock(&mut self, pair: Clock) {
        self.clocks.push(pair);
        if let [first, .., last] = &self.clocks[..]
            && first.time < last.time
        {
            let ticks = last.ticks.saturating_sub(first.ticks) as f64;
            let seconds = (last.time - first.time) as f64 / NANOSECONDS_PER_SECOND;
            self.shared.slow_ranges.ticks_per_second = ticks / seconds;
        }
    }

    /// How far a ring has been followed.
    pub fn place(&self, ring: u32) -> Place {
        self.rings
            .get(&ring)
            .map_or_else(Place::default, |ring| Place {
                sequence: ring.sequence,
                words: ring.words,
            })
    }

    /// Follows the words that come after a ring's place, up to the first record after `until`.
    pub fn follow(&mut self, ring: u32, words: &[u64], until: u64) {
        let ring = self.rings.entry(ring).or_default();
        ring.follow(words, until, &mut self.shared);
    }

    /// Moves a ring's place to the start of a chunk.
    pub fn move_to(&mut self, ring: u32, sequence: u64) {
        let ring = self.rings.entry(ring).or_default();
        ring.sequence = sequence;
        ring.words = 0;
    }

    /// Records have been lost, and it is not known whose.
    pub fn note_loss(&mut self) {
        self.shared.work.forget_all();
        self.shared.graphs.forget_all();
        self.shared.allocations.are_some_lacking = true;
    }

    /// Ends a round, in which every ring has been followed to this moment.
    pub fn settle(&mut self, ticks: u64) {
        self.ticks = ticks;
        self.shared.settle();
        for ring in self.rings.values_mut() {
            ring.settle(ticks, &mut self.shared);
        }
        for range in self.shared.ranges.values_mut() {
            self.shared.slow_ranges.note_open(range, ticks);
        }
    }

    /// What a reader needs to begin where the latest round ended.
    pub fn checkpoint(&mut self) -> Checkpoint {
        let shared = &self.shared;
        let rings = self.rings.iter();
        let mut checkpoint = Checkpoint {
            ticks: self.ticks,
            clocks: Vec::new(),
            rings: rings
                .map(|(number, ring)| ring.to_cut(*number, shared))
                .collect(),
            work: shared.work.to_kept(),
            ranges: shared.ranges.values().map(OpenRange::to_kept).collect(),
            operations: shared.operations.values().cloned().collect(),
            streams: shared.streams.to_kept(),
            stream_count: shared.streams.count,
            allocations: shared.allocations.to_kept(),
            allocation_count: shared.allocations.count,
            graphs: shared.graphs.to_kept(),
            executable_count: shared.graphs.executable_count,
            lacks_allocations: shared.allocations.are_some_lacking,
            lacks_graphs: self.lacks_graphs,
        };
        self.keep_clocks_around(checkpoint.moments());
        let pairs = self.clocks.iter();
        checkpoint.clocks = pairs.flat_map(|pair| [pair.ticks, pair.time]).collect();
        checkpoint
    }

    /// The readings on both sides of a moment give it the time that it has in the whole trace.
    fn keep_clocks_around(&mut self, moments: impl Iterator<Item = u64>) {
        let mut is_needed = vec![false; self.clocks.len() + 1];
        is_needed[0] = true;
        for ticks in moments {
            let next = self.clocks.partition_point(|pair| pair.ticks <= ticks);
            is_needed[next.saturating_sub(1)] = true;
            is_needed[next] = true;
        }
        let mut is_needed = is_needed.into_iter();
        self.clocks.retain(|_| is_needed.next() == Some(true));
    }

    /// What the process was doing when the latest round ended. `now` is a reading of the clocks
    /// from about then. The names of kernels and the numbers of GPUs are left to the caller.
    pub fn pulse(&self, now: &Clock) -> Pulse {
        let shared = &self.shared;
        let ticks_per_second = shared.slow_ranges.ticks_per_second.max(1.0);
        let time_of = |ticks: u64| {
            let seconds = now.ticks.saturating_sub(ticks) as f64 / ticks_per_second;
            let age = (seconds * NANOSECONDS_PER_SECOND) as u64;
            if ticks == 0 {
                0
            } else {
                now.time.saturating_sub(age)
            }
        };

        let mut pulse = Pulse {
            time: now.time,
            totals: Totals {
                time: now.time,
                ..shared.totals.clone()
            },
            last_done: time_of(shared.work.latest_done),
            calls: Vec::from_iter(
                self.rings
                    .values()
                    .filter_map(|ring| ring.open_call(shared)),
            ),
            backlogs: shared.work.backlogs(),
            slow_ranges: shared.slow_ranges.found.iter().cloned().collect(),
            ..Pulse::default()
        };
        for call in &mut pulse.calls {
            call.start = time_of(call.start);
        }
        for backlog in &mut pulse.backlogs {
            backlog.submitted = time_of(backlog.submitted);
            backlog.last_done = time_of(backlog.last_done);
        }
        for range in &mut pulse.slow_ranges {
            range.start = time_of(range.start);
            range.end = time_of(range.end);
        }
        pulse
    }

    /// The bytes that HSA has given out of each pool or region, by its handle.
    pub fn pools(&self) -> &BTreeMap<u64, u64> {
        &self.shared.allocations.pools
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::{KeptCall, KeptWork, UNKNOWN_OP};
    use crate::record::{self, CHUNK, ChunkStart, DISPATCH, DONE, Dispatch, NO_STREAM};

    #[test]
    fn work_keeps_nothing_of_the_finished_work_whose_place_it_takes() {
        let earlier = KeptWork {
            op: record::COPY.into(),
            ticks: 1,
            body: vec![1; 20],
            tid: 2,
            function: 3,
            entered: 4,
            stack: 5,
            range: "earlier".into(),
            operations: vec![Coded::new(&KeptCall::default())],
        };
        let mut follower = Follower::new(ApiId::of_op);
        follower.restore(&Checkpoint {
            work: vec![earlier],
            ..Checkpoint::default()
        });

        let start = ChunkStart {
            tid: 7,
            ..ChunkStart::default()
        };
        let dispatch = Dispatch {
            key: 2,
            stream: NO_STREAM,
            ..Dispatch::default()
        };
        let mut words = Vec::new();
        record::push(&mut words, CHUNK, 10, &start.to_words());
        record::push(&mut words, DONE, 11, &[1, 0, 0]);
        record::push(&mut words, DISPATCH, 12, &dispatch.to_words());
        follower.follow(0, &words, u64::MAX);

        let later = KeptWork {
            op: DISPATCH.into(),
            ticks: 12,
            body: dispatch.to_words().into(),
            tid: 7,
            function: UNKNOWN_OP,
            ..KeptWork::default()
        };
        assert_eq!(follower.checkpoint().work, [later]);
    }
}
