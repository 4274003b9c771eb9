//! Which functions are worth reading the clock for.
//!
//! A launch makes several calls of HSA that each only load or store a word. Two readings of the clock
//! take several times as long as such a call, and would measure little but themselves.

use hsatap_format::ops::ApiId::{self, *};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Timed,
    /// Inside another call it shares the thread's latest time, and is recorded as it returns.
    Brief,
    /// The same, and inside another call a run of identical ones is folded.
    SignalPoll,
    /// The same, but a run is folded wherever it is. HIP spins on a full queue, and it may not be
    /// HIP's calls that are recorded.
    QueuePoll,
}

const QUEUE_POLLS: &[ApiId] = &[
    hsa_queue_load_read_index_relaxed,
    hsa_queue_load_read_index_scacquire,
];
const SIGNAL_POLLS: &[ApiId] = &[hsa_signal_load_relaxed, hsa_signal_load_scacquire];
const BRIEF: &[ApiId] = &[
    hsa_queue_load_write_index_relaxed,
    hsa_queue_load_write_index_scacquire,
    hsa_queue_add_write_index_relaxed,
    hsa_queue_add_write_index_scacquire,
    hsa_queue_add_write_index_screlease,
    hsa_queue_add_write_index_scacq_screl,
    hsa_signal_store_relaxed,
    hsa_signal_store_screlease,
    hsa_signal_silent_store_relaxed,
    hsa_signal_silent_store_screlease,
    // HIP 6 asks this millions of times as it loads rocBLAS's kernels.
    hsa_executable_symbol_get_info,
];

impl Pace {
    /// That of the function with this ID.
    pub const fn of(id: u16) -> Self {
        if has(QUEUE_POLLS, id) {
            Self::QueuePoll
        } else if has(SIGNAL_POLLS, id) {
            Self::SignalPoll
        } else if has(BRIEF, id) {
            Self::Brief
        } else {
            Self::Timed
        }
    }
}

const fn has(functions: &[ApiId], id: u16) -> bool {
    match functions {
        [] => false,
        [first, rest @ ..] => *first as u16 == id || has(rest, id),
    }
}
