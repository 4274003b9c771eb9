//! Seeded jobs in lock-step, with one planted cause each.

use fastrand::Rng;
use hsatap_format::entry::{Clock, Fault};
use hsatap_format::note::{Communicator, Note};
use hsatap_format::record::OPERATION;
use hsatap_format::state::Counter;
use hsatap_trace::Trace;
use hsatap_trace::builder::{ProcessBuilder, trace_of};
use hsatap_trace::store::Liveness;

pub const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1000 * MILLISECOND;
/// For how long a job that hangs goes on until it is killed.
const HANG: u64 = 94 * SECOND;
const STREAM: u64 = 0x5000;
const FLOAT32: u64 = 7;
/// The numbers of each rank's communicators: that of all ranks, and that of its pair.
const WORLD: u32 = 1;
const PAIR: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plant {
    Nothing,
    SlowKernels,
    SlowHost,
    SlowCall,
    LateStart,
    /// Another rank is slow in each step.
    Wandering,
    Skip,
    OtherCount,
    OtherOrder,
    Death,
    StuckInCopy,
    EndlessKernel,
    Fault,
}

#[derive(Clone, Copy)]
struct Request {
    function: &'static str,
    communicator: u32,
    count: u64,
}

struct Rank {
    process: ProcessBuilder,
    /// The true time, and how far its host's clock is ahead of that.
    now: u64,
    clock_lead: u64,
    counts: [u64; 3],
    is_stuck: bool,
}

impl Rank {
    fn clock(&self) -> u64 {
        self.now + self.clock_lead
    }

    fn call(&mut self, function: &str, duration: u64) {
        let start = self.clock();
        self.process
            .call(function, start..start + duration, &[], &[0]);
        self.now += duration;
    }

    fn run_kernel(&mut self, symbol: &str, duration: u64) {
        self.now += 5000;
        let start = self.clock();
        self.process
            .launch(symbol, start, start + 20..start + duration);
        self.now += 20;
        self.call("hipStreamSynchronize", duration);
    }

    /// Calls an operation, and begins to wait for its kernel, whose key it returns.
    fn begin(&mut self, request: Request) -> u64 {
        let time = self.clock();
        let Request {
            function,
            communicator,
            count,
        } = request;
        let seq = &mut self.counts[communicator as usize];
        *seq += 1;
        let arguments: &[u64] = match function {
            "ncclAllReduce" => &[0, 0, count, FLOAT32, 0, 1, STREAM],
            _ => &[0, 0, count, FLOAT32, 1, STREAM],
        };
        let process = &mut self.process;
        process.enter(function, time, arguments);
        process.record(OPERATION, time, &[communicator.into(), *seq, time]);
        process.enter("hipExtLaunchKernel", time, &[]);
        let key = process.dispatch("ncclDevKernel_Generic_4", time);
        process.leave(time, &[0]);
        process.leave(time, &[0]);
        process.enter("hipStreamSynchronize", time, &[]);
        key
    }

    fn end(&mut self, key: u64, end: u64) {
        let start = self.clock();
        self.now = end;
        let end = self.clock();
        self.process.done(key, end, Some(start..end));
        self.process.leave(end, &[0]);
    }
}

pub struct Simulation {
    random: Rng,
    ranks: Vec<Rank>,
    plant: Plant,
    pub culprit: usize,
    /// Whether pairs of ranks also meet in communicators of their own, as for tensor parallelism.
    has_pairs: bool,
    /// How much each time varies, in percent.
    noise: u64,
    /// How much longer the culprit takes in a step.
    delay: u64,
    step_count: u64,
}

impl Simulation {
    pub fn new(seed: u64, plant: Plant) -> Self {
        let mut random = Rng::with_seed(seed);
        let size = 2 * random.u32(2..=8);
        let has_pairs = random.bool();
        let mut ranks = Vec::new();
        let mut clocks = [0; 2];
        for rank in 0..size {
            if rank % 4 == 0 {
                clocks = [random.u64(..1000 * SECOND), random.u64(..5 * SECOND)];
            }
            let [clock_lead, wall_clock_error] = clocks;
            let mut process = ProcessBuilder::new(100 + rank);
            let wall_clock_lead = 2000 * SECOND - clock_lead + wall_clock_error;
            process.set_host(&format!("node{}", rank / 4), wall_clock_lead);
            let start = clock_lead + 10 * SECOND;
            process.add(Clock {
                ticks: start,
                time: start,
            });
            process.set_variable("RANK", &rank.to_string());
            process.set_liveness(Liveness::Dead);
            process.use_stream(STREAM);
            let mut join = |number, id, size, rank| {
                let communicator = Communicator {
                    number,
                    id,
                    size,
                    rank,
                    device: 0,
                    parent: 0,
                };
                process.add(Note::from(communicator).to_entry());
            };
            join(WORLD, 1 << 60, size, rank);
            if has_pairs {
                join(PAIR, u64::from(rank / 2 + 2) << 60, 2, rank % 2);
            }
            ranks.push(Rank {
                process,
                now: 10 * SECOND + random.u64(..300 * MILLISECOND),
                clock_lead,
                counts: [0; 3],
                is_stuck: false,
            });
        }
        Self {
            culprit: random.usize(..ranks.len()),
            ranks,
            plant,
            has_pairs,
            noise: random.u64(1..=10),
            delay: random.u64(2 * MILLISECOND..20 * MILLISECOND),
            step_count: random.u64(30..60),
            random,
        }
    }

    pub fn size(&self) -> usize {
        self.ranks.len()
    }

    /// How long the others wait for a slow culprit, after the first step.
    pub fn planted_cost(&self) -> u64 {
        self.delay * (self.step_count - 1)
    }

    fn about(&mut self, time: u64) -> u64 {
        time + self.random.u64(..=time * self.noise / 100)
    }

    pub fn run(mut self) -> Trace {
        self.make_world();
        let fatal_step = self.random.u64(5..self.step_count);
        for step in 0..self.step_count {
            let slow = match self.plant {
                Plant::Wandering => (step as usize + self.culprit) % self.size(),
                _ => self.culprit,
            };
            for place in 0..self.size() {
                self.compute(place, place == slow, step == fatal_step);
            }
            self.communicate(step == fatal_step);
        }
        self.finish()
    }

    fn make_world(&mut self) {
        if self.plant == Plant::LateStart {
            self.ranks[self.culprit].now += self.random.u64(2 * SECOND..30 * SECOND);
        }
        let end = self.ranks.iter().map(|rank| rank.now).max().unwrap() + SECOND;
        for rank in &mut self.ranks {
            rank.process.enter("ncclCommInitRank", rank.clock(), &[]);
            rank.process
                .record(OPERATION, rank.clock(), &[WORLD.into(), 0, 0]);
            rank.now = end + self.random.u64(..MILLISECOND);
            rank.process.leave(rank.clock(), &[0]);
        }
    }

    fn compute(&mut self, place: usize, is_slow: bool, is_fatal_step: bool) {
        let plant = if is_slow { self.plant } else { Plant::Nothing };
        let extra = |plants: &[Plant]| {
            if plants.contains(&plant) {
                self.delay
            } else {
                0
            }
        };
        let extras = [
            extra(&[Plant::SlowHost]),
            extra(&[Plant::SlowCall]),
            extra(&[Plant::SlowKernels, Plant::Wandering]),
            0,
        ];
        let usual = [2, 1, 4, 3].map(|time| self.about(time * MILLISECOND));
        let [host, copy, attention, mlp] = std::array::from_fn(|i| usual[i] + extras[i]);

        let rank = &mut self.ranks[place];
        if rank.is_stuck {
            return;
        }
        rank.now += host;
        let time = rank.clock();
        match plant {
            Plant::Death if is_fatal_step => {}
            Plant::StuckInCopy if is_fatal_step => rank.process.enter("hipMemcpy", time, &[]),
            Plant::EndlessKernel | Plant::Fault if is_fatal_step => {
                rank.process.enter("hipLaunchKernel", time, &[]);
                rank.process.dispatch("attention", time);
                rank.process.leave(time, &[0]);
                if plant == Plant::Fault {
                    rank.process.add(Fault {
                        time,
                        ..Fault::default()
                    });
                }
                // The host goes on, and its next kernel waits behind this one.
                rank.now += 1000;
                rank.begin(Request {
                    function: "ncclAllReduce",
                    communicator: WORLD + u32::from(self.has_pairs),
                    count: 1024,
                });
            }
            _ => {
                rank.call("hipMemcpy", copy);
                rank.run_kernel("attention", attention);
                rank.run_kernel("mlp", mlp);
                return;
            }
        }
        rank.is_stuck = true;
    }

    fn communicate(&mut self, is_fatal_step: bool) {
        let request = |function, communicator, count| Request {
            function,
            communicator,
            count,
        };
        let reduce = request("ncclAllReduce", WORLD, 1024);
        let gather = request("ncclAllGather", WORLD, 64);
        if self.has_pairs {
            for first in (0..self.size()).step_by(2) {
                let in_pair = request("ncclAllReduce", PAIR, 1024);
                self.meet(first..first + 2, in_pair, in_pair);
            }
        }

        let all = 0..self.size();
        match self.plant {
            Plant::Skip if is_fatal_step => {
                self.meet(all.clone(), reduce, gather);
                self.go_on(gather, None);
            }
            Plant::OtherOrder if is_fatal_step => {
                self.meet(all.clone(), reduce, gather);
                self.go_on(gather, Some(reduce));
            }
            Plant::OtherCount if is_fatal_step => {
                self.meet(
                    all,
                    reduce,
                    Request {
                        count: 1000,
                        ..reduce
                    },
                );
            }
            _ => {
                self.meet(all.clone(), reduce, reduce);
                self.meet(all, gather, gather);
            }
        }
    }

    /// Hosts run ahead of their GPUs, so they call one more operation after one that hangs.
    fn go_on(&mut self, usual: Request, culprit_s: Option<Request>) {
        for (place, rank) in self.ranks.iter_mut().enumerate() {
            let request = if place == self.culprit {
                culprit_s
            } else {
                Some(usual)
            };
            if let Some(request) = request {
                rank.now += 1000;
                rank.process.leave(rank.clock(), &[0]);
                rank.begin(request);
            }
        }
    }

    /// An operation ends only if all its ranks come to it, and ask for the same.
    fn meet(&mut self, places: std::ops::Range<usize>, usual: Request, culprit_s: Request) {
        let mut keys = Vec::new();
        for place in places.clone() {
            let rank = &mut self.ranks[place];
            if !rank.is_stuck {
                rank.now += 1000;
                keys.push(rank.begin(if place == self.culprit {
                    culprit_s
                } else {
                    usual
                }));
            }
        }
        let is_agreed = (usual.function, usual.count) == (culprit_s.function, culprit_s.count);
        if keys.len() < places.len() || !is_agreed {
            for place in places {
                self.ranks[place].is_stuck = true;
            }
            return;
        }
        let end = places
            .clone()
            .map(|place| self.ranks[place].now)
            .max()
            .unwrap()
            + self.about(300_000);
        for (place, key) in places.zip(keys) {
            self.ranks[place].end(key, end + self.random.u64(..20_000));
        }
    }

    fn finish(mut self) -> Trace {
        let kill = self.ranks.iter().map(|rank| rank.now).max().unwrap() + HANG;
        for (place, rank) in self.ranks.iter_mut().enumerate() {
            if rank.is_stuck {
                rank.process.set_counter(Counter::Exited, 0);
                let has_died =
                    place == self.culprit && matches!(self.plant, Plant::Death | Plant::Fault);
                if !has_died {
                    rank.now = kill;
                }
            }
            let time = rank.clock();
            rank.process.add(Clock { ticks: time, time });
        }
        trace_of(self.ranks.into_iter().map(|rank| rank.process))
    }
}
