//! Finds the host's copy of a grouped GEMM's sizes.
//!
//! hipBLASLt builds a table of them in host memory, copies it to the GPU, and gives the kernel only
//! that copy's address. So the latest small copies are remembered, by their addresses alone.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::os::memory;

/// The most bytes of a table, which is enough for 300 problems.
const TABLE_LIMIT: u64 = 48 << 10;
const SLOT_BITS: u32 = 8;
/// The top two bits of the first argument, if the library made a table.
const LIBRARY_TABLE: u32 = 1;
/// Where the table's address is among the arguments.
const ADDRESS_OFFSET: u64 = 16;

/// Two threads can mix their copies in one slot. The reader then finds a table that does not fit
/// its launch, and leaves the sizes unknown.
struct Slot {
    destination: AtomicU64,
    source: AtomicU64,
    len: AtomicU64,
}

static SLOTS: [Slot; 1 << SLOT_BITS] = [const {
    Slot {
        destination: AtomicU64::new(0),
        source: AtomicU64::new(0),
        len: AtomicU64::new(0),
    }
}; 1 << SLOT_BITS];

fn slot_of(destination: u64) -> &'static Slot {
    let hash = destination.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS);
    &SLOTS[hash as usize]
}

/// Remembers a copy from the host to the GPU.
#[inline]
pub fn note_upload(destination: u64, source: u64, len: u64) {
    let slot = slot_of(destination);
    slot.destination.store(destination, Relaxed);
    slot.source.store(source, Relaxed);
    slot.len.store(len, Relaxed);
}

/// Whether a GEMM's first argument says that the library made a table.
#[inline]
pub fn has_table(first_word: u32) -> bool {
    first_word >> 30 == LIBRARY_TABLE
}

/// The address and length of the host's copy of the table that some arguments point to.
pub fn host_table(args_address: u64) -> Option<(u64, usize)> {
    let on_gpu = memory::peek(args_address + ADDRESS_OFFSET);
    let slot = slot_of(on_gpu);
    let len = slot.len.load(Relaxed);
    let is_known = slot.destination.load(Relaxed) == on_gpu && len <= TABLE_LIMIT;
    is_known.then(|| (slot.source.load(Relaxed), len as usize))
}
