//! What one of two runs measured.

use hsatap_tensile::gemm::Problem;
use hsatap_tensile::name::Helper;
use hsatap_trace::error::Result;
use hsatap_trace::launch::Launch;
use hsatap_trace::names::ShortNames;
use hsatap_trace::trace::Trace;
use hsatap_trace::walk::{Calls, Event};
use rustc_hash::FxHashSet;

use crate::answers::gemms::{Gemm, Gemms, describe};
use crate::answers::kernels::{KernelUse, Kernels};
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
    workgroups: f64,
    split_k: u32,
}

pub struct Side<'t> {
    kernels: Vec<KernelUse<'t>>,
    gemms: Vec<Gemm<'t>>,
}

/// A name without what demanglers spell differently: spaces, and the types of literals.
fn comparable(name: &str) -> String {
    let casts = [
        "(unsignedint)",
        "(unsignedlong)",
        "(unsignedlonglong)",
        "(long)",
        "(longlong)",
        "(int)",
    ];
    let plain = casts.iter().fold(
        name.trim_start_matches("void ").replace(' ', ""),
        |name, cast| {
            name.split_inclusive(['<', ','])
                .map(|part| part.strip_prefix(cast).unwrap_or(part))
                .collect()
        },
    );
    let pieces = plain.split_inclusive(['<', ',', '>']).map(|piece| {
        match piece.split_at(piece.len() - piece.ends_with(['<', ',', '>']) as usize) {
            (literal, end) if literal.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
                [literal.trim_end_matches(['u', 'l']), end].concat()
            }
            _ => piece.into(),
        }
    });
    pieces.collect()
}

/// What tells problems apart across libraries, which differ in all else.
fn key_of(problem: &Problem) -> (String, String) {
    let [lda, ldb] = [0, 1].map(|matrix| problem.leading(matrix).unwrap_or(0));
    let packed = [
        if problem.trans[0] == 'N' {
            Some(problem.m)
        } else {
            problem.k
        },
        if problem.trans[1] == 'N' {
            problem.k
        } else {
            Some(problem.n)
        },
    ];
    let types = &problem.types;
    let extras = [
        (types.compute.bits < 32).then(|| format!(" sums in {}", types.compute.name)),
        types.math.map(|math| format!(" as {}", math.name)),
        (packed != [Some(lda), Some(ldb)]).then(|| format!(" lda {lda} ldb {ldb}")),
        (problem.beta() != [0.0; 2]).then(|| " +C".into()),
        problem.pointer_array.then(|| " pointers".into()),
        problem.epilogue.bias.map(|_| " bias".into()),
        problem
            .epilogue
            .activation_name()
            .map(|name| format!(" {name}")),
    ];
    let label = describe(problem) + &extras.into_iter().flatten().collect::<String>();
    (
        format!("{label} {:?}", problem.epilogue),
        format!("gemm {label}"),
    )
}

impl<'t> Side<'t> {
    pub fn new(trace: &'t Trace, skip: u64) -> Result<Self> {
        let (mut kernels, mut gemms) = (Kernels::default(), Gemms::default());
        (kernels.skip, gemms.skip) = (skip, skip);
        trace.walk_all(Calls::ByEnd, |event| {
            if let Event::Launch(launch) = event {
                kernels.add(launch);
                gemms.add(launch);
            }
            Ok(())
        })?;
        Ok(Self {
            kernels: kernels.finish(),
            gemms: gemms.finish(),
        })
    }

    /// Whether it ran GEMMs, and the problem of none is known.
    pub fn hides_problems(&self) -> bool {
        !self.gemms.is_empty() && self.gemms.iter().all(|gemm| gemm.problem.is_err())
    }

    /// Each item's kind, key and label, and its measurements.
    pub fn items(
        self,
        by_problem: bool,
        names: &ShortNames,
    ) -> Vec<(&'static str, String, String, Measured<'t>)> {
        let undecoded: FxHashSet<_> = self
            .gemms
            .iter()
            .filter(|gemm| gemm.problem.is_err())
            .map(|gemm| gemm.first.symbol())
            .collect();
        let mut covered: FxHashSet<_> = self
            .gemms
            .iter()
            .filter(|_| by_problem)
            .map(|gemm| gemm.first.symbol())
            .collect();
        covered.retain(|symbol| !undecoded.contains(symbol));
        let is_covered = |symbol: Option<&str>| {
            covered.contains(&symbol)
                || !covered.is_empty() && symbol.and_then(Helper::parse).is_some()
        };
        let kernels = self
            .kernels
            .into_iter()
            .filter(|kernel| !is_covered(kernel.first.symbol()))
            .map(
                |KernelUse {
                     first,
                     calls,
                     durations,
                     workgroups,
                     ..
                 }| {
                    let (key, label) = (
                        comparable(first.name().unwrap_or_default()),
                        names.of(first.symbol()).into(),
                    );
                    (
                        "kernel",
                        key,
                        label,
                        Measured {
                            first,
                            calls,
                            durations,
                            workgroups: workgroups / calls.max(1) as f64,
                            split_k: 1,
                        },
                    )
                },
            );
        let gemms = self
            .gemms
            .into_iter()
            .filter(|_| by_problem)
            .filter_map(|gemm| {
                let ((key, label), workgroups) = (
                    key_of(gemm.problem.as_ref().ok()?),
                    gemm.workgroups() as f64,
                );
                Some((
                    "gemm",
                    key,
                    label,
                    Measured {
                        first: gemm.first,
                        calls: gemm.calls,
                        durations: gemm.durations,
                        workgroups,
                        split_k: gemm.tuning.split_k,
                    },
                ))
            });
        kernels.chain(gemms).collect()
    }
}

impl Measured<'_> {
    pub(super) fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.durations.merge(&other.durations);
    }

    /// What else is different in a later run, the likeliest cause first.
    pub(super) fn differences(&self, later: &Self, names: &ShortNames) -> Vec<String> {
        fn file_name(path: &str) -> String {
            path.rsplit('/').next().unwrap_or(path).into()
        }
        let fact = |what: &str, get: &dyn Fn(&Self) -> Option<String>| {
            let (before, after) = (get(self)?, get(later)?);
            (before != after).then(|| format!("{what} {before} -> {after}"))
        };
        let same_kernel = self.first.name().map(comparable) == later.first.name().map(comparable);
        // rocprofv3 counts registers and LDS as they are allocated, and the compiler as they are used.
        let alike = self.first.process.is_imported() == later.first.process.is_imported();
        let runtime = |api: &'static str| {
            move |side: &Self| {
                Some(file_name(
                    &side
                        .first
                        .process
                        .runtimes
                        .iter()
                        .find(|found| found.api == api)?
                        .path,
                ))
            }
        };
        let facts = [
            fact("other kernel:", &|side| {
                (!same_kernel).then(|| names.of(side.first.symbol()).into())
            }),
            fact("split-K", &|side| Some(side.split_k.to_string())),
            fact("grid of workgroups", &|side| {
                Some(format!("{:.0}", side.workgroups))
            }),
            fact("workgroup", &|side| {
                Some(format!("{:?}", side.first.packet.workgroup))
            }),
            fact("spills to scratch, bytes", &|side| {
                Some(side.first.packet.scratch.to_string())
            }),
            fact("registers", &|side| {
                Some(side.first.metadata().filter(|_| alike)?.vgprs?.to_string())
            }),
            fact("LDS", &|side| {
                alike.then(|| side.first.packet.lds.to_string())
            }),
            fact("other code object, bytes", &|side| {
                Some(
                    side.first
                        .object()
                        .filter(|_| same_kernel && alike)?
                        .load
                        .file_size
                        .to_string(),
                )
            }),
            fact("GPU", &|side| {
                side.first
                    .gpu
                    .map(|gpu| gpu.target.split(':').next().unwrap_or_default().into())
                    .filter(|name: &String| !name.is_empty())
            }),
            fact("runtime", &runtime("hip")).or_else(|| fact("runtime", &runtime("hsa"))),
        ];
        facts.into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::comparable;

    #[test]
    fn names_from_two_demanglers_compare_equal() {
        assert_eq!(
            comparable("void k<V<int, 3u>, 8ul>(V<int, -2l>)"),
            comparable("k<V<int, (unsigned int)3>, (unsigned long)8>(V<int, (long)-2> )")
        );
        assert_ne!(comparable("k<3u>(int)"), comparable("k<4u>(int)"));
        assert_ne!(comparable("k(int)"), comparable("k(long)"));
    }
}
