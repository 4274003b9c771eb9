//! Queues: a ring of packets, its two indices, and its doorbell.

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::packet::{Packet, TYPE_INVALID};
use super::{Agent, PacketSignal, Runtime, SUCCESS, Signal};
use crate::api::functions::*;
use crate::os::{self, bus, memory};

/// The start of `amd_queue_t`, whose layout the GPU's firmware fixes.
#[repr(C)]
struct RawQueue {
    kind_and_features: [u32; 2],
    ring: u64,
    doorbell: u64,
    size: u32,
    unused: [u32; 7],
    write_index: AtomicU64,
    more_unused: [u64; 8],
    read_index: AtomicU64,
}

const DOORBELL_OFFSET: u64 = std::mem::offset_of!(RawQueue, doorbell) as u64;
const _: () = assert!(DOORBELL_OFFSET == 16);
const _: () = assert!(std::mem::offset_of!(RawQueue, write_index) == 56);
const _: () = assert!(std::mem::offset_of!(RawQueue, read_index) == 128);

#[derive(Clone, Copy)]
pub struct HsaQueue(NonNull<RawQueue>);

impl HsaQueue {
    /// The queue behind a handle that the runtime has just given.
    ///
    /// A counted queue's handle is only a copy of the public fields of a shared hardware queue. The
    /// doorbell is the same, and leads to the queue itself.
    ///
    /// # Safety
    /// The result must not be used once the handle has been destroyed or released by all who have it.
    pub unsafe fn from_handle(runtime: Runtime, handle: u64) -> Option<Self> {
        // SAFETY: a live queue has a live doorbell.
        let doorbell =
            unsafe { Signal::from_unchecked_handle(runtime, Self::doorbell_if_readable(handle)) }?;
        let address = doorbell
            .hardware_queue()
            .filter(|address| *address != 0)
            .unwrap_or(handle);
        NonNull::new(address as *mut RawQueue).map(Self)
    }

    /// The doorbell of the queue with this handle, which is the same for all handles of one queue.
    ///
    /// # Safety
    /// It must be a live queue's handle.
    #[inline]
    pub unsafe fn doorbell_of(handle: u64) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { ((handle + DOORBELL_OFFSET) as *const u64).read() }
    }

    /// The same for a handle that the runtime has not checked yet. A bad one may give 0.
    pub fn doorbell_if_readable(handle: u64) -> u64 {
        memory::peek(handle.wrapping_add(DOORBELL_OFFSET))
    }

    #[inline]
    fn raw(&self) -> &RawQueue {
        // SAFETY: the module's terms.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn runtime(self) -> Runtime {
        // SAFETY: a queue is made only from a `Runtime`.
        unsafe { Runtime::assume_bound() }
    }

    #[inline]
    pub fn address(self) -> u64 {
        self.0.as_ptr() as u64
    }

    #[inline]
    pub fn doorbell(self) -> u64 {
        self.raw().doorbell
    }

    /// Whether a GPU reads this ring. The alternative is ROCr's intercept queue, which passes the
    /// packets through another tool first.
    pub fn is_hardware(self) -> bool {
        // SAFETY: a live queue has a live doorbell.
        let doorbell = unsafe { Signal::from_handle(self.runtime(), self.doorbell()) };
        doorbell.hardware_queue().is_some()
    }

    /// Whether its ring is in this GPU's memory.
    pub fn has_ring_on(self, gpu: Agent) -> bool {
        /// The words of `hsa_amd_pointer_info_t` up to the owner. The first has their size.
        const WORDS: usize = 6;
        let mut info = [0u64; WORDS];
        info[0] = size_of_val(&info) as u64;
        let out = info.as_mut_ptr() as u64;
        // SAFETY: the module's terms, and the runtime writes no more than the size that it is given.
        let status = unsafe { hsa_amd_pointer_info::real()(self.raw().ring, out, 0, 0, 0) };
        status == SUCCESS && info[WORDS - 1] == gpu.handle()
    }

    /// How many packets the ring holds. It is a power of two.
    #[inline]
    pub fn size(self) -> u32 {
        self.raw().size
    }

    /// The write index as the GPU would read it.
    #[inline]
    pub fn write_index(self) -> u64 {
        self.raw().write_index.load(Acquire)
    }

    #[inline]
    pub fn read_index(self) -> u64 {
        self.raw().read_index.load(Acquire)
    }

    /// This goes through the runtime's function, so that a tool under us that keeps a shadow index
    /// of its own sees it.
    #[inline]
    pub fn store_write_index(self, index: u64) {
        // SAFETY: the module's terms.
        unsafe { hsa_queue_store_write_index_screlease::real()(self.address(), index) };
    }

    /// Makes the write index at least `index`, while others may be adding to it.
    pub fn raise_write_index(self, index: u64) {
        // SAFETY: the module's terms.
        unsafe {
            let mut current = hsa_queue_load_write_index_scacquire::real()(self.address());
            while current < index {
                let swap = hsa_queue_cas_write_index_scacq_screl::real();
                let found = swap(self.address(), current, index);
                current = if found == current { index } else { found };
            }
        }
    }

    /// Tells the GPU of the packets before `end`. The runtime's function fences first where the ring
    /// can be in device memory.
    #[inline]
    pub fn ring_doorbell(self, end: u64) {
        let last_index = end.wrapping_sub(1).cast_signed();
        // SAFETY: the module's terms.
        unsafe { hsa_signal_store_screlease::real()(self.doorbell(), last_index) };
    }

    /// Has the GPU write each packet's start and end to its signal.
    pub fn enable_timing(self) {
        // SAFETY: the module's terms.
        unsafe { hsa_amd_profiling_set_profiler_enabled::real()(self.address(), 1) };
    }

    /// The place in the ring of the packet with this index.
    #[inline]
    pub fn slot(&self, index: u64) -> QueueSlot<'_> {
        let place = index & u64::from(self.size()).saturating_sub(1);
        let address = self.raw().ring + place * size_of::<Packet>() as u64;
        // SAFETY: the place is within the ring, which lasts as long as the queue.
        QueueSlot(unsafe { &*(address as *const [AtomicU64; 8]) })
    }
}

/// One packet's place in a ring.
pub struct QueueSlot<'a>(&'a [AtomicU64; 8]);

impl QueueSlot<'_> {
    const SIGNAL_WORD: usize = 7;

    /// The packet, if the program has finished writing it.
    #[inline(always)]
    pub fn read(&self) -> Option<Packet> {
        let first = self.0[0].load(Acquire);
        if first as u8 == TYPE_INVALID {
            return None;
        }
        let word = |place: usize| {
            if place == 0 {
                first
            } else {
                self.0[place].load(Relaxed)
            }
        };
        // SAFETY: a packet with a valid header is about to be given to the GPU.
        Some(unsafe { Packet::from_words(std::array::from_fn::<_, 8, _>(word)) })
    }

    /// The same for a ring in device memory, in as few loads as can be. Only if another thread may be
    /// writing the packet must its header be read before the rest.
    pub fn read_across_bus(&self, is_own: bool) -> Option<Packet> {
        if !is_own && self.0[0].load(Acquire) as u8 == TYPE_INVALID {
            return None;
        }
        let mut words = [0; 8];
        let mut halves = words.as_chunks_mut().0.iter_mut();
        let take = |block| {
            if let Some(half) = halves.next() {
                *half = block;
            }
        };
        let start = self.0.as_ptr() as u64;
        // SAFETY: a slot is aligned to its size, and lasts as long as its queue.
        unsafe { bus::read_blocks(start, start + size_of::<Packet>() as u64, take) };
        // SAFETY: as in `read`.
        (words[0] as u8 != TYPE_INVALID).then(|| unsafe { Packet::from_words(words) })
    }

    /// Starts to fetch a slot that is soon to be written. Near the ring's end that is other memory,
    /// which does no harm.
    #[inline]
    pub fn prefetch_ahead(&self) {
        os::prefetch_for_writing(self.0.as_ptr() as u64 + 2 * size_of::<Packet>() as u64);
    }

    /// For a packet that the GPU cannot see yet.
    #[inline]
    pub fn set_signal(&self, signal: PacketSignal) {
        self.0[Self::SIGNAL_WORD].store(signal.handle(), Relaxed);
    }

    /// For a packet that the GPU may have taken, and whose place may even hold the next lap's.
    pub fn replace_signal(&self, old_handle: u64, signal: PacketSignal) {
        let _ = self.0[Self::SIGNAL_WORD].compare_exchange(
            old_handle,
            signal.handle(),
            AcqRel,
            Relaxed,
        );
    }
}

/// A queue or none, which threads share without a lock.
#[derive(Default)]
pub struct QueueCell(AtomicPtr<RawQueue>);

impl QueueCell {
    #[inline]
    pub fn get(&self) -> Option<HsaQueue> {
        NonNull::new(self.0.load(Acquire)).map(HsaQueue)
    }

    pub fn set(&self, queue: Option<HsaQueue>) {
        let pointer = queue.map_or(null_mut(), |queue| queue.0.as_ptr());
        self.0.store(pointer, Release);
    }
}
