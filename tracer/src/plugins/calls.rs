//! Runs plugins' callbacks around a call, and keeps track of what each thread is in.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hsatap_format::ops::Api;
use hsatap_format::record::NO_STREAM;
use hsatap_plugin::abi;

use super::buffers::PendingRecord;
use super::callbacks::CallFrame;
use super::signatures;
use super::subscriptions::{self, Sink, Subscribers};
use crate::os::{self, ThreadErrno, clock, failure};

/// The most external IDs on a thread's stack.
const EXTERNAL_ID_LIMIT: usize = 64;
/// A correlation ID has its thread's number above this many bits.
const CALL_BITS: u32 = 40;

/// A traced function, in one of its signatures.
#[derive(Clone, Copy)]
pub struct Function {
    pub id: u16,
    pub op: u16,
    pub domain: Api,
}

/// What ties a dispatch or a copy to a call, for plugins.
#[derive(Clone, Copy)]
pub struct PluginContext {
    pub correlation_id: u64,
    pub stream: u64,
    pub external_id: u64,
}

impl PluginContext {
    pub const UNKNOWN: Self = Self {
        correlation_id: 0,
        stream: NO_STREAM,
        external_id: 0,
    };

    /// That of work which the calling thread submits now.
    #[inline]
    pub fn here() -> Self {
        THREAD.with(|thread| {
            let mut context = Self::UNKNOWN;
            if thread.depth.get() > 0 {
                context.correlation_id = thread.outermost_id.get();
                context.stream = thread.outermost_stream.get();
            }
            context.external_id = thread.external_id();
            context
        })
    }
}

/// A thread's state. Like the recorder's, it has no destructor.
struct Thread {
    /// It is 0 until the thread's first watched call.
    last_id: Cell<u64>,
    tid: Cell<u32>,
    errno: ThreadErrno,
    /// How many watched calls are open.
    depth: Cell<u32>,
    /// How many HIP calls, or other places where HIP may hold a lock, the thread is in.
    hip_depth: Cell<u32>,
    is_in_callback: Cell<bool>,
    outermost_id: Cell<u64>,
    outermost_stream: Cell<u64>,
    external_id_count: Cell<usize>,
    external_ids: [Cell<u64>; EXTERNAL_ID_LIMIT],
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            last_id: Cell::new(0),
            tid: Cell::new(0),
            errno: ThreadErrno::new(),
            depth: Cell::new(0),
            hip_depth: Cell::new(0),
            is_in_callback: Cell::new(false),
            outermost_id: Cell::new(0),
            outermost_stream: Cell::new(NO_STREAM),
            external_id_count: Cell::new(0),
            external_ids: [const { Cell::new(0) }; EXTERNAL_ID_LIMIT],
        }
    };
}

impl Thread {
    /// The ID on top of the stack, or 0.
    #[inline]
    fn external_id(&self) -> u64 {
        let top = self.external_id_count.get().wrapping_sub(1);
        self.external_ids.get(top).map_or(0, Cell::get)
    }

    #[inline]
    fn next_correlation_id(&self) -> u64 {
        if self.last_id.get() == 0 {
            self.take_number();
        }
        self.last_id.set(self.last_id.get() + 1);
        self.last_id.get()
    }

    #[cold]
    fn take_number(&self) {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        self.tid.set(os::thread::id());
        self.last_id
            .set(NEXT_NUMBER.fetch_add(1, Relaxed) << CALL_BITS);
    }

    #[inline(always)]
    fn as_callback<R>(&self, job: impl FnOnce() -> R) -> R {
        let was_in_callback = self.is_in_callback.replace(true);
        let result = self.errno.preserve(job);
        self.is_in_callback.set(was_in_callback);
        result
    }

    /// Whether a plugin that called this function now could deadlock in HIP.
    #[cold]
    fn must_refuse(&self, function: Function) -> bool {
        let returns_status = || failure::guard(|| signatures::returns_status(function.op));
        function.domain == Api::Hip && self.hip_depth.get() > 0 && returns_status() == Some(true)
    }
}

/// Runs a plugin's code, which gets no callbacks and cannot change the program's `errno`.
pub fn as_callback<R>(job: impl FnOnce() -> R) -> R {
    THREAD.with(|thread| thread.as_callback(job))
}

/// The same, at a place where HIP may hold a lock.
pub fn as_callback_inside_runtime<R>(job: impl FnOnce() -> R) -> R {
    THREAD.with(|thread| {
        thread.hip_depth.set(thread.hip_depth.get() + 1);
        let result = thread.as_callback(job);
        thread.hip_depth.set(thread.hip_depth.get() - 1);
        result
    })
}

pub fn is_inside_hip() -> bool {
    THREAD.with(|thread| thread.hip_depth.get() > 0)
}

/// The child's thread has another ID.
pub fn forget_after_fork() {
    THREAD.with(|thread| thread.last_id.set(0));
}

/// Returns whether the stack had room.
pub fn push_external_id(id: u64) -> bool {
    THREAD.with(|thread| {
        let count = thread.external_id_count.get();
        let Some(place) = thread.external_ids.get(count) else {
            return false;
        };
        place.set(id);
        thread.external_id_count.set(count + 1);
        true
    })
}

pub fn pop_external_id() -> Option<u64> {
    THREAD.with(|thread| {
        let id = thread.external_id();
        let count = thread.external_id_count.get().checked_sub(1)?;
        thread.external_id_count.set(count);
        Some(id)
    })
}

/// Calls `real` between the callbacks. A plugin's own calls get none, and one that would enter HIP
/// again gets `refusal` as its result.
#[inline(always)]
pub fn watch<A, R: Copy>(
    function: Function,
    args: A,
    stream: u64,
    refusal: Option<R>,
    real: impl FnOnce() -> R,
) -> R {
    THREAD.with(
        #[inline(always)]
        |thread| {
            if thread.is_in_callback.get() {
                return match refusal {
                    Some(refusal) if thread.must_refuse(function) => refusal,
                    _ => real(),
                };
            }
            let mut frame = CallFrame::new();
            frame.set_args(args);
            let call = WatchedCall::enter(thread, &mut frame, function, stream);
            let result = real();
            call.frame.set_result(result);
            result
        },
    )
}

/// A call between its two rounds of callbacks. Dropping it runs the second, so that happens also
/// when an exception passes through.
struct WatchedCall<'a> {
    thread: &'a Thread,
    frame: &'a mut CallFrame,
    /// Those who heard of the entry hear of the exit, even if their context has stopped since.
    subscribers: Subscribers,
    /// When it began, if a buffer wants it.
    start_ns: Option<u64>,
}

impl<'a> WatchedCall<'a> {
    #[inline(never)]
    fn enter(
        thread: &'a Thread,
        frame: &'a mut CallFrame,
        function: Function,
        stream: u64,
    ) -> Self {
        let depth = thread.depth.get();
        let correlation_id = thread.next_correlation_id();
        frame.call.domain = function.domain.plugin_bit();
        frame.call.function = function.id.into();
        frame.call.signature = function.op.into();
        frame.call.correlation_id = correlation_id;
        frame.call.external_id = thread.external_id();
        frame.call.depth = depth;

        let subscribers = subscriptions::of_function(function.id);
        run_callbacks(thread, frame, subscribers);

        if depth == 0 {
            thread.outermost_id.set(correlation_id);
            thread.outermost_stream.set(stream);
        }
        thread.depth.set(depth + 1);
        if function.domain == Api::Hip {
            thread.hip_depth.set(thread.hip_depth.get() + 1);
        }
        let is_buffered = !subscribers.only_buffers().is_empty();
        Self {
            thread,
            frame,
            subscribers,
            start_ns: is_buffered.then(clock::now),
        }
    }

    #[inline(never)]
    fn offer_to_buffers(&self, start_ns: u64) {
        let call = &self.frame.call;
        let context = PluginContext {
            correlation_id: call.correlation_id,
            stream: 0,
            external_id: call.external_id,
        };
        let mut pending = PendingRecord::new(self.subscribers, call.domain, context);
        pending.record.function = call.function;
        pending.record.thread_id = self.thread.tid.get();
        pending.record.result = self.frame.first_result_word();
        failure::guard(|| pending.complete(Some((start_ns, clock::now()))));
    }
}

impl Drop for WatchedCall<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        let thread = self.thread;
        thread.depth.set(self.frame.call.depth);
        if self.frame.call.domain == abi::DOMAIN_HIP {
            thread
                .hip_depth
                .set(thread.hip_depth.get().saturating_sub(1));
        }
        if subscriptions::have_ended() {
            return;
        }
        if let Some(start_ns) = self.start_ns {
            self.offer_to_buffers(start_ns);
        }
        self.frame.call.phase = abi::PHASE_EXIT;
        run_callbacks(thread, self.frame, self.subscribers);
    }
}

#[inline(always)]
fn run_callbacks(thread: &Thread, frame: &mut CallFrame, subscribers: Subscribers) {
    thread.as_callback(|| {
        for (number, sink) in subscribers.sinks() {
            if let Sink::Callback(callback) = sink {
                callback.call(frame, number);
            }
        }
    });
}
