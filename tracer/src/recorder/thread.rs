//! The hot path: a thread appends records to its own chunk, with no lock, allocation, system call or
//! shared atomic.
//!
//! A record is committed by its header, which is stored last, after a zero where the next header
//! goes. So at any instant a chunk holds whole records and then a zero.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};
use std::thread::LocalKey;

use hsatap_format::record::{self, CALLS_PER_THREAD, CHUNK, ChunkStart, NO_STREAM};
use hsatap_format::state::Counter;

use super::Recorder;
use super::polls::Polls;
use super::ring::{Chunk, Ring};
use crate::os::clock::Stamp;
use crate::os::memory::Readable;
use crate::os::quick_local::{self, QuickLocal};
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
    pub(super) chunk: Cell<Option<&'static Chunk>>,
    /// How many of the chunk's words hold records.
    used: Cell<usize>,
    last_call: Cell<u64>,
    /// The time of the latest record.
    latest_time: Cell<u64>,
    /// How many calls are open.
    depth: Cell<u32>,
    /// How many of them are calls of a library on top of HIP. A call inside only those still counts
    /// as outermost.
    library_depth: Cell<u32>,
    outermost: Cell<OpenCall>,
    /// What tells the open call of a launch function from all others of the process, or 0.
    pub launch_call: Cell<u64>,
    /// How many such calls the thread has made.
    pub launch_call_count: Cell<u64>,
    pub(super) polls: Polls,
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
    quick_local::with(job)
}

impl QuickLocal for quick_local::Word {
    type Value = Thread;
    const KEY: &LocalKey<Thread> = &THREAD;
}

/// A record that is being written.
///
/// `len` and `sum` are kept apart. Side by side, the compiler loads them as one vector just after it has
/// stored each, and the processor stalls on that.
#[repr(C)]
pub struct Writer<'a> {
    len: usize,
    thread: &'a Thread,
    /// The rest of the chunk, which starts with this record.
    room: &'static [AtomicU64],
    /// Where that is in the chunk.
    start: usize,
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
    pub fn commit(self, op: u16, time: impl Into<Stamp>) {
        let time = time.into();
        self.store_header(op, time);
        self.thread.used.set(self.start + self.len);
        self.thread.latest_time.set(time.ticks);
        // The drain has read these lines on another core, so the first store to each would miss.
        os::prefetch_for_writing(self.room.as_ptr() as u64 + PREFETCH_BYTES);
    }

    #[inline(always)]
    fn store_header(&self, op: u16, time: Stamp) {
        if let Some([header_place, time_place, .., next_header_place]) = self.room.get(..=self.len)
        {
            let header = record::header(op, self.len, self.sum) ^ u64::from(time.sum) << u32::BITS;
            time_place.store(time.ticks, Relaxed);
            next_header_place.store(0, Relaxed);
            header_place.store(header, Release);
        }
    }

    /// Ends this record and starts another, which the room that was asked for must hold too.
    #[inline(always)]
    pub fn commit_and_go_on(self, op: u16, time: u64) -> Self {
        self.store_header(op, time.into());
        Self {
            thread: self.thread,
            room: self.room.get(self.len..).unwrap_or_default(),
            start: self.start + self.len,
            len: BODY_START,
            sum: 0,
        }
    }
}

impl Thread {
    const fn new() -> Self {
        Self {
            chunk: Cell::new(None),
            used: Cell::new(0),
            last_call: Cell::new(0),
            latest_time: Cell::new(0),
            launch_call: Cell::new(0),
            launch_call_count: Cell::new(0),
            polls: Polls::new(),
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
        self.make_room(body_words);
        self.begin_in_chunk(body_words)
    }

    #[cold]
    #[inline(never)]
    fn make_room(&self, body_words: usize) {
        self.end_run();
        if self.begin_in_chunk(body_words).is_none() {
            self.change_chunk();
        }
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

    #[inline(always)]
    pub fn record(&self, op: u16, time: u64, body: &[u64]) {
        if let Some(mut writer) = self.begin(body.len()) {
            writer.put_all(body);
            writer.commit(op, time);
        }
    }

    #[inline(always)]
    pub fn latest_time(&self) -> u64 {
        self.latest_time.get()
    }

    #[inline(always)]
    pub(super) fn last_call(&self) -> u64 {
        self.last_call.get()
    }

    /// Counts a call whose entry has been written, and returns its ID.
    #[inline(always)]
    pub fn count_call(&self) -> u64 {
        let id = self.last_call.get() + 1;
        self.last_call.set(id);
        id
    }

    /// Counts a call as open, and says whether it is the outermost.
    #[inline(always)]
    pub fn open_call(&self, stream: impl FnOnce() -> u64) -> bool {
        let id = self.count_call();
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
        self.count_call();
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

    /// Whether a call of HIP, HSA or ROCTx is open.
    #[inline(always)]
    pub fn is_in_runtime(&self) -> bool {
        self.depth.get() > self.library_depth.get()
    }

    #[inline]
    pub fn outermost_call(&self) -> OpenCall {
        if self.is_in_runtime() {
            self.outermost.get()
        } else {
            OpenCall::NONE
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
        // A thread that has filled a chunk is busy, and the drain may be too late to do this for it.
        if !ring.is_prefaulted() && self.used.get() > chunk.len() / 2 {
            os::prefault(chunk);
        }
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
        self.end_run();
        if let Some(recorder) = super::existing() {
            self.hand_over_chunk(recorder);
        }
        if let Some(ring) = self.ring.take() {
            ring.give_back();
        }
    }

    /// In a child of `fork`, where the ring is still the parent's.
    pub(super) fn reset(&self) {
        self.polls.reset();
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
