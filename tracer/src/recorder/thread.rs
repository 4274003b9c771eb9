//! The hot path: a thread appends records to its own chunk, with no lock, allocation, system call or
//! shared atomic.
//!
//! A record is committed by its header, which is stored last, after a zero where the next header
//! goes. So at any instant a chunk holds whole records and then a zero.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use hsatap_format::record::{self, CALLS_PER_THREAD, CHUNK, ChunkStart, NO_STREAM};
use hsatap_format::state::Counter;

use super::Recorder;
use super::ring::{Chunk, Ring};
use crate::os::memory::Readable;
use crate::os::thread::{ExitHandler, StackRange};
use crate::os::{self, ErrnoGuard, Once, clock, failure};

/// How long a thread that could get no ring goes without, before it tries again.
const RETRY_NS: u64 = 1_000_000_000;
/// The header and the time come before a record's body.
const BODY_START: usize = 2;
/// How far ahead of the writer its cache lines are fetched.
const PREFETCH_BYTES: u64 = 1024;

/// A thread's state. It has no destructor, so it serves calls from other destructors too.
pub struct Thread {
    chunk: Cell<Option<&'static Chunk>>,
    /// How many of the chunk's words hold records.
    used: Cell<usize>,
    last_call: Cell<u64>,
    /// How many calls are open.
    depth: Cell<u32>,
    /// How many of them are calls of a library on top of HIP. A call inside only those still counts
    /// as outermost.
    library_depth: Cell<u32>,
    outermost: Cell<OpenCall>,
    /// The stream that `hipConfigureCall` was last given.
    pub configured_stream: Cell<u64>,
    pub stack: StackRange,
    ring: Cell<Option<&'static Ring>>,
    /// The thread's number in its process.
    number: Cell<Option<u32>>,
    retry_at: Cell<u64>,
}

/// A call that has not returned, and the stream that it works on.
#[derive(Clone, Copy)]
pub struct OpenCall {
    pub id: u64,
    pub stream: u64,
}

impl OpenCall {
    pub const NONE: Self = Self {
        id: 0,
        stream: NO_STREAM,
    };
}

thread_local! {
    static THREAD: Thread = const { Thread::new() };
}

/// Runs `job` on the calling thread's state.
#[inline(always)]
pub fn with<R>(job: impl FnOnce(&Thread) -> R) -> R {
    os::thread::with_local(&THREAD, job)
}

/// A record that is being written.
pub struct Writer<'a> {
    thread: &'a Thread,
    /// The rest of the chunk, which starts with this record.
    room: &'static [AtomicU64],
    /// Where that is in the chunk.
    start: usize,
    len: usize,
    /// The XOR of the body's words.
    sum: u64,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn thread(&self) -> &'a Thread {
        self.thread
    }

    /// Adds a word to the body. For a body of a fixed size, the compiler drops the check of the room.
    #[inline(always)]
    pub fn put(&mut self, word: u64) {
        if let Some(place) = self.room.get(self.len) {
            place.store(word, Relaxed);
        }
        self.len += 1;
        self.sum ^= word;
    }

    #[inline(always)]
    pub fn put_all(&mut self, words: &[u64]) {
        for word in words {
            self.put(*word);
        }
    }

    /// Adds bytes of the program's memory, padded with zeroes to a whole word.
    #[inline(always)]
    pub fn put_bytes(&mut self, bytes: &Readable) {
        bytes.read_words(|word| self.put(word));
    }

    #[inline(always)]
    pub fn commit(self, op: u16, time: u64) {
        let Some([header_place, time_place, .., next_header_place]) = self.room.get(..=self.len)
        else {
            return;
        };
        time_place.store(time, Relaxed);
        next_header_place.store(0, Relaxed);
        header_place.store(record::header(op, self.len, self.sum ^ time), Release);
        self.thread.used.set(self.start + self.len);
        // The drain has read these lines on another core, so the first store to each would miss.
        os::prefetch_for_writing(next_header_place.as_ptr() as u64 + PREFETCH_BYTES);
    }
}

impl Thread {
    const fn new() -> Self {
        Self {
            chunk: Cell::new(None),
            used: Cell::new(0),
            last_call: Cell::new(0),
            depth: Cell::new(0),
            library_depth: Cell::new(0),
            outermost: Cell::new(OpenCall::NONE),
            configured_stream: Cell::new(0),
            stack: StackRange::new(),
            ring: Cell::new(None),
            number: Cell::new(None),
            retry_at: Cell::new(0),
        }
    }

    /// Starts a record whose body has at most this many words, which must be far fewer than a
    /// chunk's. `None` means that the record is lost, and has been counted.
    #[inline(always)]
    pub fn begin(&self, body_words: usize) -> Option<Writer<'_>> {
        if let Some(writer) = self.begin_in_chunk(body_words) {
            return Some(writer);
        }
        self.change_chunk();
        self.begin_in_chunk(body_words)
    }

    #[inline(always)]
    fn begin_in_chunk(&self, body_words: usize) -> Option<Writer<'_>> {
        let start = self.used.get();
        let room = self.chunk.get()?.get(start..)?;
        // The zero after the record needs a word too.
        let has_room = room.len() > BODY_START + body_words;
        has_room.then_some(Writer {
            thread: self,
            room,
            start,
            len: BODY_START,
            sum: 0,
        })
    }

    #[inline]
    pub fn record(&self, op: u16, time: u64, body: &[u64]) {
        if let Some(mut writer) = self.begin(body.len()) {
            writer.put_all(body);
            writer.commit(op, time);
        }
    }

    /// Counts a call as open, and says whether it is the outermost.
    #[inline(always)]
    pub fn open_call(&self, stream: impl FnOnce() -> u64) -> bool {
        let id = self.last_call.get() + 1;
        self.last_call.set(id);
        let depth = self.depth.get();
        self.depth.set(depth + 1);
        let is_outermost = depth == self.library_depth.get();
        if is_outermost {
            let stream = stream();
            self.outermost.set(OpenCall { id, stream });
        }
        is_outermost
    }

    /// Counts a library's call as open, and says whether the program itself made it.
    #[inline(always)]
    pub fn open_library_call(&self) -> bool {
        self.last_call.set(self.last_call.get() + 1);
        self.library_depth.set(self.library_depth.get() + 1);
        self.depth.replace(self.depth.get() + 1) == 0
    }

    #[inline(always)]
    pub fn close_library_call(&self) {
        self.library_depth
            .set(self.library_depth.get().saturating_sub(1));
        self.close_call();
    }

    #[inline(always)]
    pub fn is_in_library_call(&self) -> bool {
        self.library_depth.get() > 0
    }

    #[inline(always)]
    pub fn close_call(&self) {
        // A child of `fork` returns from calls that its parent opened.
        self.depth.set(self.depth.get().saturating_sub(1));
    }

    #[inline]
    pub fn outermost_call(&self) -> OpenCall {
        if self.depth.get() <= self.library_depth.get() {
            OpenCall::NONE
        } else {
            self.outermost.get()
        }
    }

    /// Hands the chunk over and starts the next, if there is one to be had.
    #[cold]
    #[inline(never)]
    fn change_chunk(&self) {
        let _errno = ErrnoGuard::new();
        failure::guard(|| {
            let Some(recorder) = super::get() else {
                return;
            };
            self.hand_over_chunk(recorder);
            recorder.warn_of_loss();
            if let Some(ring) = self.ring.get().or_else(|| self.take_ring(recorder))
                && let Some(sequence) = recorder.next_sequence(ring)
            {
                recorder.count_overwritten(ring, sequence);
                self.start_chunk(ring, sequence);
            } else {
                recorder.warn_of_loss();
                recorder.count(Counter::LostRecords);
            }
        });
    }

    fn hand_over_chunk(&self, recorder: &'static Recorder) {
        if self.chunk.take().is_some()
            && let Some(ring) = self.ring.get()
        {
            recorder.hand_over(ring);
            failure::checkpoint("chunk");
        }
    }

    fn start_chunk(&self, ring: &'static Ring, sequence: u64) {
        let start = ChunkStart {
            sequence,
            thread: self.number.get().unwrap_or(0),
            tid: os::thread::id(),
            last_call: self.last_call.get(),
            depth: self.depth.get(),
            name: os::thread::name(),
        };
        let chunk = ring.chunk(sequence);
        // The place still holds an older chunk, which must end before any word of it is overwritten.
        chunk[0].store(0, Relaxed);
        fence(Release);
        self.used.set(0);
        self.chunk.set(Some(chunk));
        self.record(CHUNK, clock::ticks(), &start.to_words());
    }

    fn take_ring(&self, recorder: &'static Recorder) -> Option<&'static Ring> {
        if self.number.get().is_none() {
            let number = recorder.state.add(Counter::Threads, 1);
            self.number.set(Some(number as u32));
            self.last_call.set(number.wrapping_mul(CALLS_PER_THREAD));
            self.stack.measure();
        }
        if clock::now() < self.retry_at.get() {
            return None;
        }
        match recorder.rings.take(recorder) {
            Ok(ring) => self.ring.set(Some(ring)),
            Err(error) => {
                recorder.note_failure(&error);
                self.retry_at.set(clock::now() + RETRY_NS);
                return None;
            }
        }
        if super::IS_IN_USE.load(Relaxed) {
            recorder.start_drain();
        }
        give_ring_back_at_thread_exit();
        self.ring.get()
    }

    fn give_ring_back(&self) {
        if let Some(recorder) = super::existing() {
            self.hand_over_chunk(recorder);
        }
        if let Some(ring) = self.ring.take() {
            ring.give_back();
        }
    }

    /// In a child of `fork`, where the ring is still the parent's.
    pub(super) fn reset(&self) {
        self.chunk.set(None);
        self.ring.set(None);
        self.number.set(None);
        self.depth.set(0);
        self.retry_at.set(0);
    }
}

fn give_ring_back_at_thread_exit() {
    extern "C" fn at_thread_exit(_: *mut c_void) {
        failure::guard(|| with(Thread::give_ring_back));
    }
    static HANDLER: Once<Option<ExitHandler>> = Once::new();
    if let Some(handler) = HANDLER.get_or_init(|| ExitHandler::new(at_thread_exit)) {
        handler.arm();
    }
}
