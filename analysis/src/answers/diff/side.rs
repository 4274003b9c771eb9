//! What one of two runs measured.

use hsatap_tensile::name::Helper;
use hsatap_trace::error::Result;
use hsatap_trace::names::ShortNames;
use hsatap_trace::trace::Trace;
use hsatap_trace::walk::{Calls, Event};
use rustc_hash::FxHashSet;

use super::measured::Measured;
use super::subject::Subject;
use super::totals::{Sums, Totals};
use crate::answers::gemms::{Gemm, Gemms};
use crate::answers::kernels::{KernelUse, Kernels};
use crate::filter::Filter;

/// A kernel or a problem, and what one run measured of it.
pub(super) struct Measurement<'t> {
    pub subject: Subject,
    pub measured: Measured<'t>,
}

/// The kernels and the GEMMs of one run, each by total time. A GEMM's launches are in both.
pub(super) struct Side<'t> {
    kernels: Vec<KernelUse<'t>>,
    gemms: Vec<Gemm<'t>>,
    pub sums: Sums<'t>,
}

impl<'t> Side<'t> {
    pub fn new(trace: &'t Trace, filter: &Filter, skip: u64) -> Result<Self> {
        let mut kernels = Kernels::skipping(skip);
        let mut gemms = Gemms::skipping(skip);
        let mut totals = Totals::skipping(skip);

        for process in trace
            .processes
            .iter()
            .filter(|process| filter.process(process))
        {
            trace.walk(process, Calls::ByEnd, |event| {
                if let Event::Launch(launch) = event
                    && filter.work(&launch.origin, launch.ending)
                {
                    kernels.add(launch);
                    gemms.add(launch);
                    totals.add(launch);
                }
                Ok(())
            })?;
        }

        Ok(Self {
            kernels: kernels.finish(),
            gemms: gemms.finish(),
            sums: totals.finish(),
        })
    }

    /// Whether it ran GEMMs, and the problem of none is known.
    pub fn hides_problems(&self) -> bool {
        !self.gemms.is_empty() && self.gemms.iter().all(|gemm| gemm.problem.is_err())
    }

    /// What there is to compare. With `by_problem`, a GEMM's problem stands in for its kernels.
    pub fn measurements(self, by_problem: bool, names: &ShortNames) -> Vec<Measurement<'t>> {
        let gemms = if by_problem { self.gemms } else { Vec::new() };
        let decoded = fully_decoded_kernels(&gemms);
        let mut all = Vec::new();

        for kernel in self.kernels {
            if let Some(symbol) = kernel.first.symbol()
                && is_counted_in_problems(symbol, &decoded)
            {
                continue;
            }
            all.push(Measurement {
                subject: Subject::of_kernel(&kernel.first, names),
                measured: Measured::of_kernel(kernel),
            });
        }
        for gemm in gemms {
            if let Ok(problem) = &gemm.problem {
                all.push(Measurement {
                    subject: Subject::of_problem(problem),
                    measured: Measured::of_gemm(gemm),
                });
            }
        }
        all
    }
}

/// The symbols of the main kernels whose every call has a known problem.
fn fully_decoded_kernels<'t>(gemms: &[Gemm<'t>]) -> FxHashSet<&'t str> {
    let mut symbols: FxHashSet<&str> = gemms
        .iter()
        .filter_map(|gemm| gemm.first.symbol())
        .collect();

    for gemm in gemms {
        if gemm.problem.is_err()
            && let Some(symbol) = gemm.first.symbol()
        {
            symbols.remove(symbol);
        }
    }
    symbols
}

/// Whether a kernel's time is already in the rows of problems: as a main kernel, or as their helper.
fn is_counted_in_problems(symbol: &str, decoded: &FxHashSet<&str>) -> bool {
    decoded.contains(symbol) || (!decoded.is_empty() && Helper::parse(symbol).is_some())
}
