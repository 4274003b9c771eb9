//! The records of one call: its entry, written before the runtime runs, and its return.

use hsatap_format::record::{EXIT, NO_STREAM, STACK, STACK_LIMIT};

use crate::pointee::Copier;
use crate::recorder::thread::{self, Thread, Writer};
use crate::{clock, control, libraries, sys};

/// `hipStreamPerThread`.
const PER_THREAD_STREAM: u64 = 2;

/// A value that a record holds in whole words.
pub trait Words {
    const WORDS: usize;
    fn put(&self, writer: &mut Writer);
}

macro_rules! one_word {
    ($($ty:ty => |$value:ident| $word:expr),*) => {$(
        impl Words for $ty {
            const WORDS: usize = 1;

            #[inline(always)]
            fn put(&self, writer: &mut Writer) {
                let $value = *self;
                writer.put($word);
            }
        }
    )*};
}
one_word!(
    u8 => |v| v.into(), u16 => |v| v.into(), u32 => |v| v.into(), u64 => |v| v,
    i32 => |v| (v as u32).into(), i64 => |v| v as u64, f32 => |v| v.to_bits().into()
);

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
    pub fn value(self) -> u64 {
        match self {
            Self::None => NO_STREAM,
            Self::PerThread(0) => PER_THREAD_STREAM,
            Self::Given(stream) | Self::PerThread(stream) => stream,
            Self::Configured => thread::current().configured_stream.get(),
        }
    }
}

/// Whether a status says that outputs were written.
pub fn if_zero(status: &u32) -> bool {
    *status == 0
}

/// The same for a wait that returns an index.
pub fn if_index(index: &u32) -> bool {
    *index != u32::MAX
}

pub fn always<T>(_: &T) -> bool {
    true
}

/// A call that has been entered. It is dropped only if an exception passes through it.
pub struct Call {
    thread: &'static Thread,
    op: u16,
}

#[inline(always)]
pub fn enter<A: Words>(id: u16, op: u16, args: &A, stream: Stream) -> Call {
    let thread = thread::current();
    if let Some(mut writer) = thread.begin(A::WORDS) {
        args.put(&mut writer);
        writer.commit(op, clock::ticks());
    }
    let (call, depth) = (thread.last_call.get() + 1, thread.depth.get());
    thread.last_call.set(call);
    thread.depth.set(depth + 1);
    if depth == 0 {
        thread.outermost.set(call);
        thread.stream.set(stream.value());
        if control::flags(id) & control::STACK != 0 {
            record_stack(thread);
        }
    }
    Call { thread, op }
}

impl Call {
    /// `copy` may write `pointee_words` words.
    #[inline(always)]
    pub fn exit<R: Words>(
        self,
        result: &R,
        succeeded: bool,
        pointee_words: usize,
        copy: impl FnOnce(&mut Copier),
    ) {
        let (thread, op, time) = (self.thread, self.op, clock::ticks());
        std::mem::forget(self);
        if let Some(mut writer) = thread.begin(R::WORDS + pointee_words) {
            result.put(&mut writer);
            let mut copier = Copier { writer, succeeded };
            copy(&mut copier);
            copier.writer.commit(op + EXIT, time);
        }
        thread.depth.set(thread.depth.get().saturating_sub(1));
    }
}

impl Drop for Call {
    #[cold]
    fn drop(&mut self) {
        Self { ..*self }.exit(&(), false, 0, |_| {});
    }
}

#[cold]
#[inline(never)]
fn record_stack(thread: &'static Thread) {
    let _discreet = sys::Discreet::new();
    let mut frames = [0u64; STACK_LIMIT];
    // SAFETY: the buffer has room for this many addresses.
    let len = unsafe { libc::backtrace(frames.as_mut_ptr().cast(), STACK_LIMIT as i32) };
    // The first two frames are this function and the wrapper.
    let frames = frames.get(2..len as usize).unwrap_or_default();
    if !libraries::has_written(frames) {
        libraries::record_new();
    }
    thread.record(STACK, clock::ticks(), frames);
}
