//! How near a GEMM comes to the most that its GPU can do.

use hsatap_tensile::peaks::{Gpu, Peaks};

use super::Gemm;

/// A GEMM's place under the roofline.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Roofline {
    /// The least time that a call can take, over its mean time. Caches can take it above 1.
    pub share: f64,
    /// What sets that time: `compute` or `memory`.
    pub limit: &'static str,
    /// The nanoseconds that all its timed calls would save at the roofline.
    pub saving: u64,
}

impl Gemm<'_> {
    /// The product that its GPU is taken to be, if that has published peaks.
    pub fn product(&self) -> Option<&'static Gpu> {
        let gpu = self.first.gpu?;
        Gpu::find(&gpu.target, gpu.compute_units, &gpu.product, gpu.clock_mhz)
    }

    /// Its place under the roofline, if its problem, its time and both peaks are known.
    pub fn roofline(&self, peaks: &Peaks) -> Option<Roofline> {
        let bound = peaks.bound(self.product(), &self.problems())?;
        let mean = self.durations.mean().filter(|mean| *mean > 0.0)?;
        let share = bound.nanoseconds / mean;
        let total = self.durations.total()? as f64;
        Some(Roofline {
            share,
            limit: bound.limit,
            saving: (total * (1.0 - share).max(0.0)).round() as u64,
        })
    }
}
