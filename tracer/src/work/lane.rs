//! The kernels in flight on one queue, and the signals that time them.

use std::collections::VecDeque;

use hsatap_format::record::{DONE, Done};

use super::Work;
use super::gpu_clock::GpuClock;
use super::signal::Signal;
use crate::recorder::thread;
use crate::{clock, plugins, sys};

/// Signals are made this many at a time, when none has come back.
const BATCH: usize = 64;
/// How far ahead finished signals are fetched: each is a cache miss.
const LOOK_AHEAD: usize = 8;

/// How a kernel's end is learnt.
#[derive(Clone, Copy)]
enum Timing {
    /// The packet had no signal, and has one of ours.
    Pooled,
    /// The program's own signal stays in the packet. It held this end tick before.
    Borrowed { old_end: u64 },
    /// The program's signal counts several packets, whose times would overwrite each other. The
    /// packet has one of ours, and the host passes the completion on.
    Relayed { program: Signal },
}

#[derive(Clone, Copy)]
struct Pending {
    key: u64,
    signal: Signal,
    timing: Timing,
    /// Whether it waits for all earlier packets.
    ordered: bool,
    /// Whether the trace has its dispatch.
    recorded: bool,
}

impl Pending {
    #[inline]
    fn is_finished(&self) -> bool {
        // The program may raise its signal's value again at any time, but a new end tick stays.
        self.signal.value() < 1
            || matches!(self.timing, Timing::Borrowed { old_end } if self.signal.ticks().1 != old_end)
    }
}

#[derive(Default)]
pub struct Lane {
    pending: VecDeque<Pending>,
    /// Memory is allocated only when more kernels are in flight than ever before.
    free: Vec<Signal>,
    clock: GpuClock,
    /// What plugins are to be told of those that they collect, by key.
    pub notes: VecDeque<(u64, plugins::Note)>,
}

impl Lane {
    pub fn new(agent: u64) -> Self {
        Self {
            clock: GpuClock::new(agent),
            ..Self::default()
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Starts to follow a kernel whose packet has the signal `own`, or 0. Returns the signal that
    /// the packet must have.
    #[inline]
    pub fn follow(
        &mut self,
        work: &'static Work,
        key: u64,
        own: u64,
        ordered: bool,
        recorded: bool,
    ) -> u64 {
        let chosen = match own {
            0 => self
                .take_signal(work)
                .map(|signal| (signal, Timing::Pooled)),
            _ => self.time_with_own(work, own),
        };
        let Some((signal, timing)) = chosen else {
            self.report(Done { key, times: None }, recorded, clock::ticks());
            return own;
        };
        self.pending.push_back(Pending {
            key,
            signal,
            timing,
            ordered,
            recorded,
        });
        signal.handle()
    }

    fn time_with_own(&mut self, work: &'static Work, own: u64) -> Option<(Signal, Timing)> {
        // SAFETY: a signal in a packet is live, and `forget_signal` is called before it is destroyed.
        let program = unsafe { Signal::new(own) };
        if program.value() == 1 && work.borrowed.insert(own) {
            return Some((
                program,
                Timing::Borrowed {
                    old_end: program.ticks().1,
                },
            ));
        }
        let signal = work.poller.is_running().then(|| self.take_signal(work))??;
        work.poller.begin_relay();
        Some((signal, Timing::Relayed { program }))
    }

    #[inline]
    fn take_signal(&mut self, work: &Work) -> Option<Signal> {
        if self.free.is_empty() {
            self.restock(work);
        }
        self.free.pop()
    }

    #[inline(never)]
    fn restock(&mut self, work: &Work) {
        self.collect(work);
        // With only a few in hand, every few launches would come back here and miss the cache.
        if self.free.len() < BATCH / 4 {
            let _discreet = sys::Discreet::new();
            self.free.extend((0..BATCH).map_while(|_| Signal::create()));
            self.free.reserve(self.pending.len());
            self.pending.reserve(self.free.len());
        }
    }

    /// Records the kernels that have finished.
    pub fn collect(&mut self, work: &Work) {
        let mut now = None;
        while let Some(first) = self.pending.front().copied().filter(Pending::is_finished) {
            if now.is_none() {
                self.pending
                    .iter()
                    .take(LOOK_AHEAD)
                    .for_each(|ahead| ahead.signal.prefetch());
            } else if let Some(ahead) = self.pending.get(LOOK_AHEAD) {
                ahead.signal.prefetch();
            }
            self.pending.pop_front();
            self.finish(work, first, *now.get_or_insert_with(clock::ticks));
        }
        // Behind an unfinished kernel, only those that do not wait for it can have finished.
        let mut index = 1;
        while let Some(next) = self
            .pending
            .get(index)
            .copied()
            .filter(|next| !next.ordered)
        {
            if next.is_finished() {
                self.pending.remove(index);
                self.finish(work, next, *now.get_or_insert_with(clock::ticks));
            } else {
                index += 1;
            }
        }
    }

    #[inline]
    fn finish(
        &mut self,
        work: &Work,
        Pending {
            key,
            signal,
            timing,
            recorded,
            ..
        }: Pending,
        now: u64,
    ) {
        let ticks = signal.ticks();
        let old_end = if let Timing::Borrowed { old_end } = timing {
            old_end
        } else {
            0
        };
        let written = ticks.0 != 0 && ticks.1 != old_end;
        let times = written.then(|| self.clock.convert(ticks)).flatten();
        self.report(Done { key, times }, recorded, now);
        match timing {
            Timing::Borrowed { .. } => return work.borrowed.remove(signal.handle()),
            Timing::Relayed { program } => {
                program.complete(ticks);
                work.poller.end_relay();
            }
            Timing::Pooled => {}
        }
        signal.rearm();
        self.free.push(signal);
    }

    #[inline]
    fn report(&mut self, done: Done, recorded: bool, now: u64) {
        if recorded {
            thread::current().record(DONE, now, &done.to_words());
        }
        if let Some((_, note)) = self
            .notes
            .binary_search_by_key(&done.key, |note| note.0)
            .ok()
            .and_then(|place| self.notes.remove(place))
        {
            plugins::complete(note, done.times);
        }
    }

    /// The program is about to destroy a signal, whether or not its kernel has finished.
    pub fn forget_signal(&mut self, work: &Work, handle: u64) {
        self.collect(work);
        self.pending.retain_mut(|pending| match pending.timing {
            Timing::Borrowed { .. } if pending.signal.handle() == handle => {
                work.borrowed.remove(handle);
                false
            }
            Timing::Relayed { program } if program.handle() == handle => {
                pending.timing = Timing::Pooled;
                work.poller.end_relay();
                true
            }
            _ => true,
        });
    }

    /// Gives up on what is unfinished. The signals of that are destroyed only if the queue is gone,
    /// since the GPU could still write to them.
    pub fn close(&mut self, work: &Work, queue_is_gone: bool) {
        self.collect(work);
        for Pending { signal, timing, .. } in self.pending.drain(..) {
            match timing {
                Timing::Borrowed { .. } => work.borrowed.remove(signal.handle()),
                Timing::Relayed { .. } => work.poller.end_relay(),
                Timing::Pooled => {}
            }
            if queue_is_gone && !matches!(timing, Timing::Borrowed { .. }) {
                self.free.push(signal);
            }
        }
        self.free.drain(..).for_each(Signal::destroy);
    }
}
