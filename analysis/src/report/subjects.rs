//! Numbers the kernels and the GEMM problems of a run as they come, and in the end finds their rows
//! in the tables, whose order is not known before.

use hsatap_tensile::gemm::Problem;
use hsatap_trace::launch::Launch;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::answers::gemms::{Gemm, describe};
use crate::answers::kernels::{Identity, KernelUse};

#[derive(Serialize)]
pub struct ProblemRow {
    label: String,
    /// Its row among the GEMMs, unless several could be it.
    row: Option<usize>,
}

#[derive(Default)]
pub struct Subjects<'t> {
    kernels: IndexSet<Identity<'t>>,
    /// Each with the number of its kernel.
    problems: IndexSet<(usize, Problem)>,
}

impl<'t> Subjects<'t> {
    pub fn kernel_number(&mut self, launch: &Launch<'t>) -> usize {
        let (number, _is_new) = self.kernels.insert_full(Identity::of(launch));
        number
    }

    pub fn problem_number(&mut self, kernel: usize, problem: Problem) -> usize {
        let (number, _is_new) = self.problems.insert_full((kernel, problem));
        number
    }

    fn known_number(&self, launch: &Launch<'t>) -> Option<usize> {
        self.kernels.get_index_of(&Identity::of(launch))
    }

    /// The row of each kernel, by its number.
    pub fn kernel_rows(&self, table: &[KernelUse<'t>]) -> Vec<Option<usize>> {
        let mut rows = vec![None; self.kernels.len()];
        for (row, kernel) in table.iter().enumerate() {
            if let Some(number) = self.known_number(&kernel.first) {
                rows[number] = Some(row);
            }
        }
        rows
    }

    /// The row of each problem, by its number.
    pub fn problem_rows(&self, table: &[Gemm<'t>]) -> Vec<ProblemRow> {
        let sizes = |problem: &Problem| (problem.m, problem.n, problem.k, problem.batch);
        let mut by_sizes: FxHashMap<_, Vec<(usize, &Problem)>> = FxHashMap::default();
        for (row, gemm) in table.iter().enumerate() {
            if let Ok(problem) = &gemm.problem
                && let Some(kernel) = self.known_number(&gemm.first)
            {
                let alike = by_sizes.entry((kernel, sizes(problem))).or_default();
                alike.push((row, problem));
            }
        }

        let mut rows = Vec::new();
        for (kernel, problem) in &self.problems {
            let alike = by_sizes.get(&(*kernel, sizes(problem)));
            let mut candidates = alike.cloned().unwrap_or_default();
            // With K split, a later kernel completes the problem, which then equals no row's.
            if candidates.iter().any(|(_, other)| *other == problem) {
                candidates.retain(|(_, other)| *other == problem);
            }
            rows.push(match candidates[..] {
                [(row, whole)] => ProblemRow {
                    label: describe(whole),
                    row: Some(row),
                },
                _ => ProblemRow {
                    label: describe(problem),
                    row: None,
                },
            });
        }
        rows
    }
}
