//! One kernel or problem in one run.

use hsatap_trace::launch::Launch;

use crate::answers::gemms::Gemm;
use crate::answers::kernels::KernelUse;
use crate::answers::statistics::Distribution;

/// A kernel or a problem in one run.
pub struct Measured<'t> {
    /// Its first launch, of the kernel that took most of its time.
    pub first: Launch<'t>,
    /// How often it ran.
    pub calls: u64,
    /// How long it took.
    pub durations: Distribution,
    /// The mean of its launches' workgroups.
    pub(super) workgroups: f64,
    /// How many ways K was split. It is 1 for what is no GEMM.
    pub(super) split_k: u32,
}

impl<'t> Measured<'t> {
    pub(super) fn of_kernel(kernel: KernelUse<'t>) -> Self {
        Self {
            workgroups: kernel.workgroups / kernel.calls.max(1) as f64,
            split_k: 1,
            first: kernel.first,
            calls: kernel.calls,
            durations: kernel.durations,
        }
    }

    pub(super) fn of_gemm(gemm: Gemm<'t>) -> Self {
        Self {
            workgroups: gemm.workgroups() as f64,
            split_k: gemm.tuning.split_k,
            first: gemm.first,
            calls: gemm.calls,
            durations: gemm.durations,
        }
    }

    /// Takes in the calls of a kernel that took less time. The rest stays that of the first kernel.
    pub(super) fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.durations.merge(&other.durations);
    }
}
