//! The enable mask: one byte for each function, which its wrapper tests on every call.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use hsatap_format::ops::{ApiId, ID_LIMIT};
use hsatap_format::options::{Options, glob_matches};

use crate::os::Once;

/// The function's calls are recorded.
pub const RECORD: u8 = 1;
/// They get a call stack too.
pub const STACK: u8 = 2;
/// They pass through the plugin host.
pub const WATCH: u8 = 4;

/// The functions that get a call stack with `--stacks`.
const WITH_STACKS: &[&str] = &[
    "hip*Launch*",
    "hip*GraphAdd*Node*",
    "hipMemcpy*",
    "hipDrvMemcpy*",
    "hipMemset*",
    "hipFree*",
    "hip*Malloc*",
    "hipHostAlloc",
    "hipMemAlloc*",
    "hipMemCreate",
    "hip*Synchronize*",
    "hsa*_allocate",
    "hsa*_memory_*copy*",
    "hsa_amd_memory_fill",
    "hsa_queue_add_write_index_*",
    "hsa_signal_wait_*",
    "ncclAll*",
    "ncclB*cast",
    "ncclReduce*",
    "ncclGather",
    "ncclScatter",
    "ncclSend",
    "ncclRecv",
    "ncclGroupEnd",
    "ncclCommInit*",
    "ncclCommSplit",
];

static MASK: [AtomicU8; ID_LIMIT as usize] = [const { AtomicU8::new(0) }; ID_LIMIT as usize];
static RECORDS_KERNELS: AtomicBool = AtomicBool::new(false);
static RECORDS_COPIES: AtomicBool = AtomicBool::new(false);
static IS_PAUSED: AtomicBool = AtomicBool::new(false);
/// Set for good when nothing more can be recorded.
static IS_STOPPED: AtomicBool = AtomicBool::new(false);
static CHANGES: AtomicU32 = AtomicU32::new(0);
static FINISHED_CHANGES: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
pub fn flags(id: u16) -> u8 {
    let flags = MASK.get(usize::from(id));
    flags.map_or(0, |flags| flags.load(Relaxed))
}

#[inline]
pub fn records_kernels() -> bool {
    RECORDS_KERNELS.load(Relaxed)
}

pub fn records_copies() -> bool {
    RECORDS_COPIES.load(Relaxed)
}

pub fn is_paused() -> bool {
    IS_PAUSED.load(SeqCst)
}

pub fn is_stopped() -> bool {
    IS_STOPPED.load(SeqCst)
}

/// A number that grows whenever the recording starts, pauses, resumes or stops: once before the mask changes,
/// and once after.
pub fn changes() -> u64 {
    u64::from(CHANGES.load(SeqCst)) + u64::from(FINISHED_CHANGES.load(SeqCst))
}

/// Switches on what the options select, unless they ask to start paused.
pub fn start() {
    let options = super::options();
    IS_PAUSED.store(options.paused || options.delay.is_some(), SeqCst);
    update();
}

/// Switches the recording off for good.
pub fn stop() {
    IS_STOPPED.store(true, SeqCst);
    update();
}

/// Returns whether that was a change.
pub fn set_paused(is_paused: bool) -> bool {
    let is_change = IS_PAUSED.swap(is_paused, SeqCst) != is_paused;
    if is_change {
        update();
    }
    is_change
}

pub fn set_watched(id: ApiId, is_watched: bool) {
    let flags = &MASK[id as usize];
    if is_watched {
        flags.fetch_or(WATCH, SeqCst);
    } else {
        flags.fetch_and(!WATCH, SeqCst);
    }
}

fn flags_when_recording(options: &Options, id: ApiId) -> u8 {
    if !options.selects(id) {
        return 0;
    }
    let matches = |glob: &&str| glob_matches(glob, id.name());
    if options.stacks && WITH_STACKS.iter().any(matches) {
        RECORD | STACK
    } else {
        RECORD
    }
}

/// Brings the mask up to date. There is no lock: a thread that was overtaken by another change goes
/// over the mask again, so whoever stores last has seen the latest state.
fn update() {
    CHANGES.fetch_add(1, SeqCst);
    loop {
        let changes = CHANGES.load(SeqCst);
        store_flags(super::get().writes_trace && !is_paused() && !is_stopped());
        if CHANGES.load(SeqCst) == changes {
            break;
        }
    }
    FINISHED_CHANGES.fetch_add(1, SeqCst);
}

fn store_flags(is_recording: bool) {
    // Matching every name against the patterns is too slow to repeat at each pause.
    static SELECTED: Once<Vec<u8>> = Once::new();
    let options = super::options();
    let selected = SELECTED.get_or_init(|| {
        let ids = ApiId::ALL.iter();
        ids.map(|id| flags_when_recording(options, *id)).collect()
    });

    for (id, selected_flags) in ApiId::ALL.iter().zip(selected) {
        let flags = &MASK[*id as usize];
        if is_recording {
            flags.fetch_or(*selected_flags, SeqCst);
        } else {
            flags.fetch_and(WATCH, SeqCst);
        }
    }
    RECORDS_COPIES.store(is_recording && options.copies, SeqCst);
    RECORDS_KERNELS.store(is_recording && options.kernels, SeqCst);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_selected_launches_allocations_and_waits_get_stacks() {
        let options = Options {
            stacks: true,
            functions: vec!["-hipMalloc".into()],
            ..Options::default()
        };
        let flags = |id| flags_when_recording(&options, id);
        assert_eq!(flags(ApiId::hipLaunchKernel), RECORD | STACK);
        assert_eq!(flags(ApiId::hipGetDevice), RECORD);
        assert_eq!(flags(ApiId::hipMalloc), 0);
    }
}
