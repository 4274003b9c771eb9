//! Whether the kernels of different streams ran at the same time, or took turns.

use std::collections::BTreeSet;

use hsatap_trace::launch::Launch;
use hsatap_trace::streams::Stream;
use rustc_hash::FxHashMap;

use super::Period;

/// Where a kernel was submitted.
#[derive(Clone, Copy)]
pub(super) struct Route {
    stream: Stream,
    queue: u32,
}

/// What the latest kernel named its stream by.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Handle {
    value: u64,
    tid: u32,
    queue: u32,
}

/// How the streams of one process shared one GPU.
#[derive(Default)]
#[non_exhaustive]
pub struct StreamUse {
    /// For how long a kernel was ready, and had not started, while another stream's ran.
    pub held_back: u64,
    /// For how long a kernel ran beside another. Three at a time count twice.
    pub overlap: u64,
    /// The numbers of the streams that were held back, or held others back.
    pub contending: BTreeSet<u64>,
    /// The part of `held_back` in which one of the two was the null stream.
    pub by_null_stream: u64,
    /// The part of the rest in which the two shared a hardware queue.
    pub by_shared_queue: u64,
    /// It spares most kernels the look-up of their stream.
    latest: Option<(Handle, Option<Route>)>,
    /// The end of each stream's latest kernel, but for the stream of `previous`.
    ends: FxHashMap<u64, u64>,
    /// The kernel that started last, and its end.
    previous: Option<(Route, u64)>,
    held_until: u64,
}

impl StreamUse {
    /// The stream and queue of the next kernel in the order of submission.
    #[inline]
    pub(super) fn route_of(&mut self, launch: &Launch) -> Option<Route> {
        let queue = launch.queue();
        let handle = Handle {
            value: launch.origin.stream?,
            tid: launch.origin.tid,
            queue,
        };
        match self.latest {
            Some((latest, route)) if latest == handle => route,
            _ => {
                let route = launch.stream().map(|stream| Route { stream, queue });
                self.latest = Some((handle, route));
                route
            }
        }
    }

    /// Takes in the next kernel in the order of their starts. Earlier ones ran until `busy_until`.
    #[inline]
    pub(super) fn add(&mut self, route: Route, submitted: u64, ran: Period, busy_until: u64) {
        self.overlap += ran.end.min(busy_until).saturating_sub(ran.start);
        let Some((other, other_end)) = self.previous.replace((route, ran.end)) else {
            return;
        };
        if other.stream == route.stream {
            return;
        }
        self.ends.insert(other.stream.id, other_end);

        let own_end = self.ends.get(&route.stream.id).copied().unwrap_or(0);
        let held = Period {
            start: submitted.max(own_end).max(self.held_until),
            end: ran.start.min(busy_until),
        };
        if held.length() == 0 {
            return;
        }
        self.held_back += held.length();
        self.held_until = held.end;
        self.contending.extend([route.stream.id, other.stream.id]);
        if route.stream.is_null || other.stream.is_null {
            self.by_null_stream += held.length();
        } else if route.queue == other.queue {
            self.by_shared_queue += held.length();
        }
    }
}
