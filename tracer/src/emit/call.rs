//! One call: its two records, and the plugins' callbacks around it.
//!
//! The entry is written before the runtime runs, so that a call that hangs is in the trace. Only a
//! brief call inside another is written as it returns.

use hsatap_format::record::{EXIT, GRAPH_CHANGED, NO_STREAM, OPERATION};

use super::pace::Pace;
use crate::config::mask;
use crate::os::{clock, memory};
pub use crate::plugins::calls::Function;
use crate::recorder::polls::Poll;
pub use crate::recorder::thread::Writer;
use crate::recorder::thread::{self, Thread};
use crate::{emit, plugins, recorder};

/// `hipStreamPerThread`.
const PER_THREAD_STREAM: u64 = 2;
const HIP_ERROR_ILLEGAL_STATE: u32 = 401;
/// The room that an entry leaves for the record of its stack, which the reader looks for in the
/// same chunk.
const STACK_RECORD_WORDS: usize = 3;
/// The header and the time of a record.
const RECORD_START_WORDS: usize = 2;

/// A value that a record holds in whole words.
pub trait Words: Sized {
    const WORDS: usize;
    /// What a function with this result returns to a plugin that may not call it now.
    const REFUSAL: Option<Self> = None;

    fn put(&self, writer: &mut Writer);

    /// The first word of a scalar or of a struct of arguments. Any other value gives 0.
    #[inline(always)]
    fn first_word(&self) -> u64 {
        0
    }
}

/// Implements [`Words`] for scalars, each of which is padded with zeroes to one word.
macro_rules! one_word {
    ($($ty:ty: |$value:ident| $word:expr, refusal: $refusal:expr;)*) => {$(
        impl Words for $ty {
            const WORDS: usize = 1;
            const REFUSAL: Option<Self> = $refusal;

            #[inline(always)]
            fn put(&self, writer: &mut Writer) {
                writer.put(self.first_word());
            }

            #[inline(always)]
            fn first_word(&self) -> u64 {
                let $value = *self;
                $word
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

/// The words at an address that a call was given, if they can be read.
pub fn read_words<const COUNT: usize>(address: u64) -> Option<[u64; COUNT]> {
    let mut words = [0; COUNT];
    let mut places = words.iter_mut();
    with_passed_bytes(address, COUNT * size_of::<u64>(), |word| {
        if let Some(place) = places.next() {
            *place = word;
        }
    })?;
    Some(words)
}

/// Appends the bytes at such an address as words, if they can be read.
pub fn copy_words(address: u64, len: usize, words: &mut Vec<u64>) {
    with_passed_bytes(address, len, |word| words.push(word));
}

fn with_passed_bytes(address: u64, len: usize, take: impl FnMut(u64)) -> Option<()> {
    thread::with(|thread| {
        memory::with_bytes_often_on(&thread.stack, address, len, |bytes| {
            bytes.map(|bytes| bytes.read_words(take))
        })
    })
}

/// Calls `real` between the records of its entry and its return. After the result, `put_pointees`
/// may add up to `pointee_words` words.
#[inline(always)]
pub fn record<A: Words, R: Words>(
    function: Function,
    pace: Pace,
    args: A,
    stream: Stream,
    real: impl FnOnce() -> R,
    pointee_words: usize,
    put_pointees: impl FnOnce(&R, &mut Writer),
) -> R {
    thread::with(
        #[inline(always)]
        |thread| {
            let op = function.op;
            let is_poll = matches!(pace, Pace::SignalPoll | Pace::QueuePoll);
            let is_nested = pace != Pace::Timed && thread.is_in_runtime();
            let may_fold = pace == Pace::QueuePoll || (is_poll && is_nested);
            let poll_of = |result: &R| Poll {
                op,
                handle: args.first_word(),
                value: result.first_word(),
            };

            if may_fold && thread.has_just_polled(op, args.first_word()) {
                let result = real();
                thread.repeat_poll(poll_of(&result));
                return result;
            }

            let exit_words = R::WORDS + pointee_words;
            let result;
            if is_nested {
                result = real();
                record_brief(thread, op, &args, exit_words, |writer| {
                    result.put(writer);
                    put_pointees(&result, writer);
                });
            } else {
                let call = OpenCall::enter(thread, function, &args, stream);
                result = real();
                call.exit(exit_words, |writer| {
                    result.put(writer);
                    put_pointees(&result, writer);
                });
            }
            if may_fold {
                thread.note_poll(poll_of(&result));
            }
            result
        },
    )
}

/// Records the entry and the return of a call together, at the time of the thread's latest record.
#[inline(always)]
fn record_brief<A: Words>(
    thread: &Thread,
    op: u16,
    args: &A,
    exit_words: usize,
    put_exit: impl FnOnce(&mut Writer),
) {
    if let Some(mut writer) = thread.begin(A::WORDS + RECORD_START_WORDS + exit_words) {
        let time = thread.latest_time();
        args.put(&mut writer);
        let mut writer = writer.commit_and_go_on(op, time);
        put_exit(&mut writer);
        writer.commit(op + EXIT, time);
    }
    thread.count_call();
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
            writer.commit(op, clock::stamp());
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
        let time = clock::stamp();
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
