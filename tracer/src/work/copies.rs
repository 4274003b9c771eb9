//! Asynchronous copies. Each keeps the program's own signal, from which its times are read.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Release};

use hsatap_format::record::{COPY, Copy, DONE, Done, work_key};
use hsatap_plugin::abi::DOMAIN_COPY;

use super::Work;
use super::busy::Busy;
use super::signal::Signal;
use crate::recorder::thread;
use crate::turn::InTurns;
use crate::{api, clock, control, plugins, sys};

/// How far before its submission a copy may seem to start. Earlier times are an older copy's.
const CLOCK_SLACK_NS: u64 = 100_000;

struct Pending {
    key: u64,
    signal: Signal,
    submitted: u64,
    /// The signal's end ticks, of a kernel and of a DMA engine, before the copy.
    old_ends: (u64, u64),
    audience: Audience,
}

impl Pending {
    fn has_new_times(&self) -> bool {
        self.signal.ticks().1 != self.old_ends.0
            || ![0, self.old_ends.1].contains(&self.signal.dma_end())
    }

    fn times(&self) -> Option<(u64, u64)> {
        let mut times = [0u64; 2];
        // SAFETY: see the parent module. The result is two words.
        let get = |times: &mut [u64; 2]| unsafe {
            api::hsa_amd_profiling_get_async_copy_time::real()(
                self.signal.handle(),
                times.as_mut_ptr() as u64,
            )
        };
        let known = self.has_new_times() && get(&mut times) == 0;
        (known && times[0] + CLOCK_SLACK_NS > self.submitted).then_some(times.into())
    }
}

#[derive(Default)]
pub struct Copies {
    /// The last serial number, and the copies in flight.
    state: InTurns<(u64, Vec<Pending>)>,
    is_busy: Busy,
    /// Whether the runtime has been told to time copies.
    pub timing: AtomicBool,
}

/// Who is told of a copy's end: the trace, and plugins.
#[derive(Clone, Copy)]
struct Audience(bool, Option<plugins::Note>);

impl Audience {
    fn of(copy: &Copy) -> Self {
        let note = Some(plugins::work_watchers(DOMAIN_COPY))
            .filter(|watchers| *watchers != 0)
            .map(|watchers| {
                let mut note = plugins::note(DOMAIN_COPY, plugins::origin());
                (
                    [note.source_agent, note.agent],
                    [note.source, note.destination],
                    note.bytes,
                ) = (copy.agents, copy.addresses, copy.bytes);
                (watchers, note)
            });
        Self(control::records_copies(), note)
    }

    fn tell(self, key: u64, times: Option<(u64, u64)>) {
        if self.0 {
            thread::current().record(DONE, clock::ticks(), &Done { key, times }.to_words());
        }
        self.1
            .into_iter()
            .for_each(|note| plugins::complete(note, times));
    }
}

impl Copies {
    /// Records the copy that `submit` hands to the runtime.
    pub fn follow(
        &self,
        work: &'static Work,
        copy: Copy,
        signal: u64,
        submit: impl FnOnce() -> u32,
    ) -> u32 {
        if work.borrowed.contains(signal) {
            super::collect_finished();
        }
        let audience = Audience::of(&copy);
        // The runtime turns a bad signal down, and so must be the first to touch it.
        if matches!(audience, Audience(false, None))
            || !signal.is_multiple_of(8)
            || crate::memory::bytes(signal, 128).is_none()
        {
            return submit();
        }
        let discreet = sys::Discreet::new();
        if !self.timing.swap(true, AcqRel) {
            // SAFETY: see the parent module.
            unsafe { api::hsa_amd_profiling_async_copy_enable::real()(1) };
        }
        work.poller.start(work);
        // SAFETY: it is readable, and `forget` is called before it is destroyed.
        let signal = unsafe { Signal::new(signal) };
        // The copies that share a signal overwrite each other's times, and get none.
        let timed = signal.value() == 1 && work.borrowed.insert(signal.handle());
        let key = self.state.with(|(serial, all)| {
            *serial += 1;
            let key = work_key(0, *serial);
            if timed {
                let old_ends = (signal.ticks().1, signal.dma_end());
                all.push(Pending {
                    key,
                    signal,
                    submitted: clock::now(),
                    old_ends,
                    audience,
                });
                self.is_busy.set(true);
            }
            key
        });
        drop(discreet);
        let Some(key) = key else { return submit() };

        let (time, status) = (clock::ticks(), submit());
        if status != 0 {
            self.retain(work, |pending| pending.key != key);
            return status;
        }
        let (call, stream) = thread::current().context();
        if audience.0 {
            thread::current().record(
                COPY,
                time,
                &Copy {
                    key,
                    call,
                    stream,
                    ..copy
                }
                .to_words(),
            );
        }
        if !timed {
            audience.tell(key, None);
        }
        work.poller.notice_work();
        status
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy.get()
    }

    fn retain(&self, work: &Work, mut keep: impl FnMut(&Pending) -> bool) {
        let _discreet = sys::Discreet::new();
        self.state.with(|(_, all)| {
            all.retain(|pending| {
                keep(pending) || (work.borrowed.remove(pending.signal.handle()), false).1
            });
            self.is_busy.set(!all.is_empty());
        });
    }

    #[inline]
    pub fn collect(&self, work: &Work) {
        if self.is_busy() {
            self.retain(work, |pending| {
                let finished = pending.signal.value() < 1 || pending.has_new_times();
                if finished {
                    pending.audience.tell(pending.key, pending.times());
                }
                !finished
            });
        }
    }

    /// The program is about to destroy a signal.
    pub fn forget(&self, work: &Work, signal: u64) {
        self.collect(work);
        self.retain(work, |pending| pending.signal.handle() != signal);
    }

    pub fn close(&self, work: &Work) {
        self.collect(work);
        self.retain(work, |_| false);
        self.timing.store(false, Release);
    }
}
