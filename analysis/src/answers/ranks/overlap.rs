//! How much of one GPU's communication ran beside its other kernels.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The start or the end of a kernel.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    time: u64,
    is_end: bool,
    is_rccl: bool,
}

#[derive(Default)]
pub struct Overlap {
    /// For how long a kernel of RCCL's was running.
    pub communication: u64,
    /// For how much of that another kernel was too.
    pub hidden: u64,
    unpassed: BinaryHeap<Reverse<Edge>>,
    now: u64,
    running_rccl: u32,
    running_others: u32,
}

impl Overlap {
    /// Kernels come in the order of their submission, and none starts before that.
    pub fn add(&mut self, submitted: u64, (start, end): (u64, u64), is_rccl: bool) {
        self.pass_until(submitted.min(start));
        for (time, is_end) in [(start, false), (end, true)] {
            self.unpassed.push(Reverse(Edge {
                time,
                is_end,
                is_rccl,
            }));
        }
    }

    pub fn finish(&mut self) {
        self.pass_until(u64::MAX);
        self.unpassed = BinaryHeap::new();
    }

    fn pass_until(&mut self, time: u64) {
        while self.unpassed.peek().is_some_and(|next| next.0.time <= time)
            && let Some(Reverse(edge)) = self.unpassed.pop()
        {
            let passed = edge.time.saturating_sub(self.now);
            self.now = self.now.max(edge.time);
            if self.running_rccl > 0 {
                self.communication += passed;
                self.hidden += if self.running_others > 0 { passed } else { 0 };
            }
            let running = match edge.is_rccl {
                true => &mut self.running_rccl,
                false => &mut self.running_others,
            };
            *running = running.saturating_add_signed(if edge.is_end { -1 } else { 1 });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_counts_once_however_many_kernels_run_in_it() {
        let mut overlap = Overlap::default();
        overlap.add(0, (100, 200), true);
        overlap.add(1, (150, 300), true);
        overlap.add(2, (50, 120), false);
        overlap.add(3, (110, 130), false);
        overlap.add(250, (280, 400), false);
        overlap.finish();
        assert_eq!((overlap.communication, overlap.hidden), (200, 50));
    }
}
