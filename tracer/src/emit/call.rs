//! One call: its two records, and the plugins' callbacks around it.
//!
//! The entry is written before the runtime runs, so that a call that hangs is in the trace.

use hsatap_format::record::{EXIT, GRAPH_CHANGED, NO_STREAM, OPERATION};

use crate::config::mask;
use crate::os::clock;
pub use crate::plugins::calls::Function;
pub use crate::recorder::thread::Writer;
use crate::recorder::thread::{self, Thread};
use crate::{emit, plugins, recorder};

/// `hipStreamPerThread`.
const PER_THREAD_STREAM: u64 = 2;
const HIP_ERROR_ILLEGAL_STATE: u32 = 401;
/// The room that an entry leaves for the record of its stack, which the reader looks for in the
/// same chunk.
const STACK_RECORD_WORDS: usize = 3;

/// A value that a record holds in whole words.
pub trait Words: Sized {
    const WORDS: usize;
    /// What a function with this result returns to a plugin that may not call it now.
    const REFUSAL: Option<Self> = None;

    fn put(&self, writer: &mut Writer);
}

/// Implements [`Words`] for scalars, each of which is padded with zeroes to one word.
macro_rules! one_word {
    ($($ty:ty: |$value:ident| $word:expr, refusal: $refusal:expr;)*) => {$(
        impl Words for $ty {
            const WORDS: usize = 1;
            const REFUSAL: Option<Self> = $refusal;

            #[inline(always)]
            fn put(&self, writer: &mut Writer) {
                let $value = *self;
                writer.put($word);
            }
        }
    )*};
}

one_word! {
    u8: |value| value.into(), refusal: None;
    u16: |value| value.into(), refusal: None;
    u32: |value| value.into(), refusal: Some(HIP_ERROR_ILLEGAL_STATE);
    u64: |value| value, refusal: None;
    i8: |value| value.cast_unsigned().into(), refusal: None;
    i16: |value| value.cast_unsigned().into(), refusal: None;
    i32: |value| value.cast_unsigned().into(), refusal: Some(HIP_ERROR_ILLEGAL_STATE as i32);
    i64: |value| value.cast_unsigned(), refusal: None;
    f32: |value| value.to_bits().into(), refusal: None;
    f64: |value| value.to_bits(), refusal: None;
}

impl Words for () {
    const WORDS: usize = 0;

    fn put(&self, _: &mut Writer) {}
}

/// The stream that a call works on.
pub enum Stream {
    /// It is not a HIP call.
    None,
    Given(u64),
    /// As given, but null means the thread's own stream.
    PerThread(u64),
    /// The one that `hipConfigureCall` was given.
    Configured,
}

impl Stream {
    #[inline(always)]
    fn handle(self) -> u64 {
        match self {
            Self::None => NO_STREAM,
            Self::PerThread(0) => PER_THREAD_STREAM,
            Self::Given(stream) | Self::PerThread(stream) => stream,
            Self::Configured => thread::with(|thread| thread.configured_stream.get()),
        }
    }
}

/// `hipConfigureCall` has named the stream of this thread's next `hipLaunchByPtr`.
pub fn configure_stream(stream: u64) {
    thread::with(|thread| thread.configured_stream.set(stream));
}

/// A call has made or changed an executable graph. If it went unrecorded, as in a pause, the
/// reader must not go on believing what it knew of that graph.
pub fn note_graph_change(handle: u64) {
    let is_in_recorded_call = thread::with(|thread| thread.outermost_call().id != 0);
    if !is_in_recorded_call && !mask::is_stopped() && recorder::existing().is_some() {
        thread::with(|thread| thread.record(GRAPH_CHANGED, clock::ticks(), &[handle]));
    }
}

/// Adds to the RCCL call that the thread is in, if that is being recorded.
#[inline(always)]
pub fn note_operation(communicator: u32, number: u64, batch: u64) {
    thread::with(
        #[inline(always)]
        |thread| {
            if thread.is_in_library_call() {
                let body = [communicator.into(), number, batch];
                thread.record(OPERATION, clock::ticks(), &body);
            }
        },
    );
}

/// Calls `real` between the plugins' callbacks.
#[inline(always)]
pub fn watch<A, R: Words + Copy>(
    function: Function,
    args: A,
    stream: Stream,
    real: impl FnOnce() -> R,
) -> R {
    plugins::calls::watch(function, args, stream.handle(), R::REFUSAL, real)
}

/// Calls `real` between the records of its entry and its return. After the result, `put_pointees`
/// may add up to `pointee_words` words.
#[inline(always)]
pub fn record<A: Words, R: Words>(
    function: Function,
    args: A,
    stream: Stream,
    real: impl FnOnce() -> R,
    pointee_words: usize,
    put_pointees: impl FnOnce(&R, &mut Writer),
) -> R {
    thread::with(
        #[inline(always)]
        |thread| {
            let call = OpenCall::enter(thread, function, &args, stream);
            let result = real();
            call.exit(R::WORDS + pointee_words, |writer| {
                result.put(writer);
                put_pointees(&result, writer);
            });
            result
        },
    )
}

/// A call whose entry has been recorded. It is dropped only if an exception passes through it.
struct OpenCall<'a> {
    thread: &'a Thread,
    op: u16,
    is_of_library: bool,
}

impl<'a> OpenCall<'a> {
    #[inline(always)]
    fn enter<A: Words>(thread: &'a Thread, function: Function, args: &A, stream: Stream) -> Self {
        let op = function.op;
        if let Some(mut writer) = thread.begin(A::WORDS + STACK_RECORD_WORDS) {
            args.put(&mut writer);
            writer.commit(op, clock::ticks());
        }
        let is_of_library = function.domain.is_library();
        let is_outermost = if is_of_library {
            thread.open_library_call()
        } else {
            thread.open_call(|| stream.handle())
        };
        if is_outermost && mask::flags(function.id) & mask::STACK != 0 {
            emit::stacks::record(thread);
        }
        Self {
            thread,
            op,
            is_of_library,
        }
    }

    #[inline(always)]
    fn close(&self) {
        if self.is_of_library {
            self.thread.close_library_call();
        } else {
            self.thread.close_call();
        }
    }

    #[inline(always)]
    fn exit(self, body_words: usize, put_body: impl FnOnce(&mut Writer)) {
        let time = clock::ticks();
        let call = std::mem::ManuallyDrop::new(self);
        if let Some(mut writer) = call.thread.begin(body_words) {
            put_body(&mut writer);
            writer.commit(call.op + EXIT, time);
        }
        call.close();
    }
}

impl Drop for OpenCall<'_> {
    /// A return with no result tells the reader that the call was unwound.
    #[cold]
    fn drop(&mut self) {
        self.thread.record(self.op + EXIT, clock::ticks(), &[]);
        self.close();
    }
}
