//! What a process spent its time on, between its first step and its last.

use rustc_hash::FxHashMap;

use crate::answers::statistics::Tally;

/// What has happened since the latest step is summed up once there is this much of it.
const PENDING_LIMIT: usize = 1 << 16;

/// Something that takes time. Kernels and functions are given by their numbers in the process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Expense {
    Kernel { gpu: u32, kernel: u32 },
    Copies,
    Call { tid: u32, op: u16 },
    HostCode { tid: u32 },
}

/// What comes before the first step or after the last is left out: start-up and the saving of
/// results differ between ranks, and nobody waits for them in a step.
#[derive(Default)]
pub struct Profile {
    pub spent: FxHashMap<Expense, Tally>,
    /// When the last kernel of the first step was submitted.
    begun_at: Option<u64>,
    pending: Vec<(Expense, u64)>,
    pending_sums: FxHashMap<Expense, Tally>,
}

impl Profile {
    #[inline]
    pub fn add(&mut self, expense: Expense, time: u64) {
        if self.begun_at.is_none() {
            return;
        }
        self.pending.push((expense, time));
        if self.pending.len() == PENDING_LIMIT {
            for (expense, time) in self.pending.drain(..) {
                self.pending_sums.entry(expense).or_default().add(time);
            }
        }
    }

    /// The call that launches the first kernel also loads it, and can return after the kernel has ended.
    #[inline]
    pub fn is_start_up(&self, call_start: u64) -> bool {
        self.begun_at.is_none_or(|begun| call_start <= begun)
    }

    /// A step has ended, with a kernel that was submitted at this time.
    #[inline]
    pub fn end_step(&mut self, submitted: u64) {
        self.begun_at.get_or_insert(submitted);
        for (expense, time) in self.pending.drain(..) {
            self.spent.entry(expense).or_default().add(time);
        }
        if !self.pending_sums.is_empty() {
            for (expense, sum) in std::mem::take(&mut self.pending_sums) {
                self.spent.entry(expense).or_default().merge(&sum);
            }
        }
    }

    pub fn finish(&mut self) {
        self.pending = Vec::new();
        self.pending_sums = FxHashMap::default();
    }
}
