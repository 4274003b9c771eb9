//! What the threads of one process did, as far as it explains why a GPU had no work.

use std::collections::VecDeque;
use std::ops::Range;

use hsatap_format::ops::Domain;
use hsatap_trace::api::{Function, Role};
use hsatap_trace::call::Call;
use hsatap_trace::launch::{Origin, Span};
use hsatap_trace::process::Process;
use rustc_hash::FxHashMap;

use super::Period;
use super::call_log::CallLog;
use super::cause::{Cause, Causes};

/// How many of the latest calls that make a stream wait are remembered.
const STREAM_WAIT_LIMIT: usize = 1 << 18;
/// A launch call that is shorter than this cannot have loaded a code object.
const SHORTEST_LOAD_NS: u64 = 20_000;
/// A call that only launches one kernel takes far less than this.
const LONGEST_LAUNCH_NS: u64 = 500_000;

#[derive(Default)]
struct Thread<'t> {
    tid: u32,
    calls: CallLog<'t>,
    /// The time that the runtime has waited for the GPU inside the outermost open call.
    nested_waits: u64,
}

pub(in crate::answers) struct Host<'t> {
    process: &'t Process,
    threads: Vec<Thread<'t>>,
    /// The place of each thread, by its ID.
    places: FxHashMap<u32, usize>,
    /// The place of the thread that made the latest call, which spares most calls the look-up.
    latest: usize,
    /// When calls that make a stream wait returned, in order.
    stream_waits: VecDeque<u64>,
    /// When code objects were loaded, in order.
    loads: Vec<u64>,
    unrecorded: Vec<Range<u64>>,
    /// What the time between a thread's calls is put down to.
    between_calls: Cause<'t>,
}

impl<'t> Host<'t> {
    pub fn new(process: &'t Process) -> Self {
        let objects = process.code.objects.values();
        let mut loads = Vec::from_iter(objects.map(|object| process.aligned(object.load.time)));
        loads.sort_unstable();

        let options = &process.options;
        let has_every_call = options.apis.contains(&Domain::Hip) && !options.filters_functions();
        let uses_hip = process.runtimes.iter().any(|runtime| runtime.api == "hip");
        let is_plain_hsa = !uses_hip && options.apis.contains(&Domain::Hsa);
        let between_calls = if has_every_call || (is_plain_hsa && !options.filters_functions()) {
            Cause::HostCode
        } else {
            Cause::Unknown
        };

        Self {
            process,
            threads: Vec::new(),
            places: FxHashMap::default(),
            latest: 0,
            stream_waits: VecDeque::new(),
            loads,
            unrecorded: process.unrecorded(),
            between_calls,
        }
    }

    #[inline(always)]
    fn thread(&mut self, tid: u32) -> &mut Thread<'t> {
        let latest = self.threads.get(self.latest);
        if latest.is_none_or(|thread| thread.tid != tid) {
            self.switch_to(tid);
        }
        &mut self.threads[self.latest]
    }

    #[inline(never)]
    fn switch_to(&mut self, tid: u32) {
        self.latest = *self.places.entry(tid).or_insert(self.threads.len());
        if self.latest == self.threads.len() {
            self.threads.push(Thread {
                tid,
                ..Thread::default()
            });
        }
    }

    /// Takes in a call that has returned, and gives the time for which it has blocked the program.
    /// That is 0 unless it is an outermost call.
    #[inline(always)]
    pub fn add_call(&mut self, call: &Call, end: u64) -> u64 {
        let duration = end.saturating_sub(call.start);
        if call.depth > 0 {
            if call.function.role == Role::Wait {
                self.thread(call.tid).nested_waits += duration;
            }
            return 0;
        }
        let Some(function) = self.process.api.get(call.function.op) else {
            return 0;
        };
        if function.makes_stream_wait() {
            self.add_stream_wait(end);
        }

        let thread = self.thread(call.tid);
        thread.calls.push(Span::new(function, call.start, end));
        let nested_waits = std::mem::take(&mut thread.nested_waits);
        // A copy that waits at all is synchronous, as one from or to pageable memory is.
        let has_waited_for_copy = nested_waits > 0 && function.role == Role::Transfer;
        if function.blocks() || has_waited_for_copy {
            duration
        } else {
            nested_waits
        }
    }

    pub fn forget_calls(&mut self) {
        self.threads = Vec::new();
        self.places = FxHashMap::default();
        self.stream_waits = VecDeque::new();
    }

    fn add_stream_wait(&mut self, time: u64) {
        if self.stream_waits.len() == STREAM_WAIT_LIMIT {
            self.stream_waits.pop_front();
        }
        self.stream_waits.push_back(time);
    }

    /// Whether a stream was told to wait for something in a period.
    #[inline]
    pub(super) fn has_stream_wait(&self, period: Period) -> bool {
        let waits = &self.stream_waits;
        let first = waits.partition_point(|time| *time < period.start);
        waits.get(first).is_some_and(|time| *time <= period.end)
    }

    /// The start of the first time that is not on record, of those that overlap a period.
    #[inline]
    pub(super) fn unrecorded_since(&self, period: Period) -> Option<u64> {
        let holes = &self.unrecorded;
        let first = holes.partition_point(|hole| hole.end <= period.start);
        let hole = holes.get(first)?;
        (hole.start < period.end).then_some(hole.start)
    }

    /// Shares out a period in which a GPU had no kernel, by what the thread that then launched one
    /// did. A thread that was blocked while the GPU worked could not prepare the next launch, so as
    /// much of its host code counts towards the call that blocked it.
    #[inline]
    pub(super) fn explain(&self, origin: &Origin<'t>, period: Period, causes: &mut Causes<'t>) {
        let Some((launch_function, entered)) = origin.function else {
            causes.add(Cause::Unknown, period.length());
            return;
        };
        let before_launch = Period {
            start: period.start,
            end: entered.clamp(period.start, period.end),
        };
        let launch = Span::new(launch_function, entered, origin.submitted);
        // In a plain HSA program it is a doorbell that launches.
        let launch_cause = match launch_function.role {
            Role::Plain => Cause::LaunchOverhead,
            _ => self.cause_of(&launch),
        };
        causes.add(launch_cause, period.length() - before_launch.length());

        let mut left = before_launch.length();
        let mut blocker = None;
        if let Some(&place) = self.places.get(&origin.tid) {
            self.threads[place]
                .calls
                .visit(before_launch, |span, time| {
                    let time = time.min(left);
                    left -= time;
                    causes.add(self.cause_of(span), time);
                    if was_blocked_at(span, period.start) {
                        blocker = Some(*span);
                    }
                });
        }
        if let Some(call) = blocker {
            let held_up = left.min(period.start - call.start);
            left -= held_up;
            causes.add(self.cause_of(&call), held_up);
        }
        causes.add(self.between_calls, left);
    }

    #[inline]
    fn cause_of(&self, span: &Span<'t>) -> Cause<'t> {
        if !is_launching(span.function) {
            Cause::Call(&span.function.name)
        } else if is_one_call(span) && span.total >= SHORTEST_LOAD_NS && self.has_load(span) {
            Cause::Loading
        } else if is_one_call(span) && self.may_hide_load(span) {
            Cause::Call(&span.function.name)
        } else {
            Cause::LaunchOverhead
        }
    }

    /// Other tools do not record the loading of code, which a graph or larger kernels would not cure.
    fn may_hide_load(&self, span: &Span) -> bool {
        let is_long_launch = span.total >= LONGEST_LAUNCH_NS && span.function.role == Role::Launch;
        is_long_launch && self.process.is_imported()
    }

    fn has_load(&self, span: &Span) -> bool {
        let first = self.loads.partition_point(|time| *time < span.start);
        self.loads.get(first).is_some_and(|time| *time <= span.end)
    }
}

fn is_one_call(span: &Span) -> bool {
    span.total == span.end.saturating_sub(span.start)
}

/// Whether a span that ends after `time` is a call, other than a launch, that had begun by then.
fn was_blocked_at(span: &Span, time: u64) -> bool {
    span.start < time && is_one_call(span) && !is_launching(span.function)
}

/// The compiler turns `<<<...>>>` into two calls for the configuration, and one for the launch.
#[inline]
fn is_launching(function: &Function) -> bool {
    matches!(function.role, Role::Launch | Role::GraphLaunch)
        || function.name.ends_with("CallConfiguration")
}
