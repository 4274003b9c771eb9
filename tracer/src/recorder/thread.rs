//! The hot path: a thread appends records to its own chunk, with no lock, allocation, system call or
//! shared atomic.
//!
//! A record is committed by its header, which is stored last, after a zero where the next header
//! goes. So at any instant a chunk holds whole records and then a zero.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use hsatap_format::record::{self, CALLS_PER_THREAD, CHUNK, CHUNK_WORDS, ChunkStart, NO_STREAM};
use hsatap_format::state::Counter;

use super::Process;
use super::ring::Ring;
use crate::{clock, sys};

/// How long a thread that could get no ring goes without, before it tries again.
const RETRY_NS: u64 = 1_000_000_000;

/// A thread's state. It has no destructor, so it serves calls from other destructors too.
pub struct Thread {
    /// Where the next record goes, and the end of the chunk. Both are null without a chunk.
    cursor: Cell<*mut u64>,
    limit: Cell<*mut u64>,
    pub last_call: Cell<u64>,
    pub depth: Cell<u32>,
    /// The ID and stream of the outermost open call.
    pub outermost: Cell<u64>,
    pub stream: Cell<u64>,
    pub configured_stream: Cell<u64>,
    pub checked_page: Cell<u64>,
    /// The lowest and highest address of the stack.
    stack: Cell<(u64, u64)>,
    ring: Cell<Option<&'static Ring>>,
    number: Cell<Option<u32>>,
    retry_at: Cell<u64>,
}

thread_local! {
    static THREAD: Thread = const { Thread::new() };
}

/// The calling thread's state. It is not `Sync`, so the reference cannot leave the thread.
#[inline(always)]
pub fn current() -> &'static Thread {
    // SAFETY: the value has no destructor, so it lasts as long as the thread that can use it.
    THREAD.with(|thread| unsafe { &*std::ptr::from_ref(thread) })
}

/// A record that is being written.
pub struct Writer {
    thread: &'static Thread,
    start: *mut u64,
    next: *mut u64,
    sum: u64,
}

impl Writer {
    pub fn thread(&self) -> &'static Thread {
        self.thread
    }

    /// Callers write no more words than they gave to [`Thread::begin`].
    #[inline(always)]
    pub fn put(&mut self, word: u64) {
        // SAFETY: `begin` checked that there is room.
        unsafe {
            self.next.write(word);
            self.next = self.next.add(1);
        }
        self.sum ^= word;
    }

    /// Pads with zeroes to a whole word.
    #[inline(always)]
    pub fn put_bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words
            .iter()
            .for_each(|word| self.put(u64::from_le_bytes(*word)));
        match *rest {
            [] => {}
            [a, b, c, d] => self.put(u32::from_le_bytes([a, b, c, d]).into()),
            _ => self.put(
                rest.iter()
                    .rev()
                    .fold(0, |word, &byte| word << 8 | u64::from(byte)),
            ),
        }
    }

    #[inline(always)]
    pub fn commit(self, op: u16, time: u64) {
        // SAFETY: `begin` left room for the header, the time and the zero.
        unsafe {
            let header = record::header(
                op,
                self.next.offset_from_unsigned(self.start),
                self.sum ^ time,
            );
            self.start.add(1).write(time);
            self.next.write(0);
            AtomicU64::from_ptr(self.start).store(header, Release);
            // The drain has read these lines, on another core. A prefetch never faults.
            std::arch::asm!("prefetchw [{} + 1024]", in(reg) self.next, options(nostack, readonly, preserves_flags));
        }
        self.thread.cursor.set(self.next);
    }
}

impl Thread {
    const fn new() -> Self {
        Self {
            cursor: Cell::new(null_mut()),
            limit: Cell::new(null_mut()),
            last_call: Cell::new(0),
            depth: Cell::new(0),
            outermost: Cell::new(0),
            stream: Cell::new(0),
            configured_stream: Cell::new(0),
            checked_page: Cell::new(u64::MAX),
            stack: Cell::new((0, 0)),
            ring: Cell::new(None),
            number: Cell::new(None),
            retry_at: Cell::new(0),
        }
    }

    /// Starts a record of at most `body_words` words, which must be far fewer than a chunk's.
    /// `None` means that the record is lost, and has been counted.
    #[inline(always)]
    pub fn begin(&'static self, body_words: usize) -> Option<Writer> {
        let mut start = self.cursor.get();
        if start.addr() + (body_words + 3) * 8 > self.limit.get().addr() {
            start = self.next_chunk()?.as_ptr();
        }
        Some(Writer {
            thread: self,
            start,
            next: start.wrapping_add(2),
            sum: 0,
        })
    }

    #[inline]
    pub fn record(&'static self, op: u16, time: u64, body: &[u64]) {
        if let Some(mut writer) = self.begin(body.len()) {
            body.iter().for_each(|word| writer.put(*word));
            writer.commit(op, time);
        }
    }

    /// The outermost open call and its stream.
    #[inline]
    pub fn context(&self) -> (u64, u64) {
        if self.depth.get() == 0 {
            (0, NO_STREAM)
        } else {
            (self.outermost.get(), self.stream.get())
        }
    }

    /// Whether a range lies in the frames of the functions that called this one.
    #[inline(always)]
    pub fn is_on_stack(&self, address: u64, len: usize) -> bool {
        let here: u64;
        // SAFETY: it only reads a register.
        unsafe {
            std::arch::asm!("mov {}, rsp", out(reg) here, options(nomem, nostack, preserves_flags))
        };
        let (low, high) = self.stack.get();
        low <= here && here <= address && address < high && len as u64 <= high - address
    }

    #[cold]
    #[inline(never)]
    fn next_chunk(&'static self) -> Option<std::ptr::NonNull<u64>> {
        let _discreet = sys::Discreet::new();
        let process = super::process()?;
        let ring = match self.ring.get() {
            Some(ring) => {
                process.drain.hand_over(process, ring);
                Some(ring)
            }
            None => self.take_ring(process),
        };
        process.warn_of_loss();
        let Some(ring) = ring else {
            process.state.add(Counter::LostRecords, 1);
            return None;
        };
        let sequence = process.drain.wait_for_room(process, ring);
        let mut start = ChunkStart {
            sequence,
            thread: self.number.get().unwrap_or(0),
            last_call: self.last_call.get(),
            depth: self.depth.get(),
            ..ChunkStart::default()
        };
        let chunk = ring.chunk(sequence);
        // SAFETY: the name's buffer has the 16 bytes that the kernel writes, and the chunk is ours.
        unsafe {
            start.tid = libc::syscall(libc::SYS_gettid) as u32;
            libc::prctl(libc::PR_GET_NAME, start.name.as_mut_ptr());
            AtomicU64::from_ptr(chunk).store(0, Relaxed);
        }
        std::sync::atomic::fence(Release);
        self.cursor.set(chunk);
        self.limit.set(chunk.wrapping_add(CHUNK_WORDS));
        self.record(CHUNK, clock::ticks(), &start.to_words());
        std::ptr::NonNull::new(self.cursor.get())
    }

    fn take_ring(&'static self, process: &'static Process) -> Option<&'static Ring> {
        if self.number.get().is_none() {
            let number = process.state.take(Counter::Threads, 1);
            self.number.set(Some(number as u32));
            self.last_call.set(number.wrapping_mul(CALLS_PER_THREAD));
            self.stack.set(stack_range());
        }
        if clock::now() < self.retry_at.get() {
            return None;
        }
        let ring = process.rings.take(process).inspect_err(|error| {
            process.note_failure(error);
            self.retry_at.set(clock::now() + RETRY_NS);
        });
        self.ring.set(Some(ring.ok()?));
        if super::IN_USE.load(Relaxed) {
            process.drain.start(process);
        }
        give_back_at_thread_exit();
        self.ring.get()
    }

    fn drop_chunk(&self) -> Option<&'static Ring> {
        self.cursor.set(null_mut());
        self.limit.set(null_mut());
        self.ring.take()
    }

    /// In a child of `fork`, where the ring is still the parent's.
    pub(super) fn reset(&self) {
        self.drop_chunk();
        self.number.set(None);
        self.depth.set(0);
        self.retry_at.set(0);
    }
}

fn stack_range() -> (u64, u64) {
    let (mut low, mut len) = (null_mut(), 0);
    // SAFETY: the attributes are used only after they have been filled in.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut low, &mut len);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    (low as u64, low as u64 + len as u64)
}

/// A key's destructor runs after C++'s thread destructors, and again if a later one records.
fn give_back_at_thread_exit() {
    extern "C" fn give_back(_: *mut c_void) {
        if let (Some(ring), Some(process)) = (current().drop_chunk(), super::existing()) {
            process.drain.hand_over(process, ring);
            ring.taken.store(false, Release);
        }
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    // SAFETY: the key is used only if it was made, and its value is never read.
    unsafe {
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            (libc::pthread_key_create(&mut key, Some(give_back)) == 0).then_some(key)
        });
        if let Some(key) = key {
            libc::pthread_setspecific(*key, std::ptr::dangling());
        }
    }
}
