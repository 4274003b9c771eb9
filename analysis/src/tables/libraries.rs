//! The listings of a Tensile library: its problem types, its solutions and its faults.

use std::collections::{BTreeMap, BTreeSet};

use hsatap_tensile::check::Fault;
use hsatap_tensile::library::{Library, Numbering, Solution};
use hsatap_trace::value::Value;

use super::{Row, listing};
use crate::filter::Filter;

/// Solutions that stand together in one file and serve the same targets.
#[non_exhaustive]
pub struct SolutionGroup<'a> {
    /// The master or shard that holds them.
    pub file: &'a str,
    /// The wanted targets that they serve. There is at least one.
    pub targets: &'a [&'a str],
    /// The solutions.
    pub solutions: &'a [Solution],
}

/// Calls `visit` with a library's solutions for the `wanted` targets, or for all if none is named.
/// `on_file` is called for each file that is read. Returns whether the library has a wanted target.
pub fn each_solution_group<E: From<hsatap_tensile::Error>>(
    library: &Library,
    wanted: &[String],
    mut on_file: impl FnMut(),
    mut visit: impl FnMut(&SolutionGroup) -> Result<(), E>,
) -> Result<bool, E> {
    let is_wanted = |target: &str| wanted.is_empty() || wanted.iter().any(|name| name == target);
    let mut has_wanted_target = false;
    library.each_document::<E>(is_wanted, |file, file_targets, document| {
        on_file();
        has_wanted_target |= file_targets.iter().any(|target| is_wanted(target));
        let serves = document.serves(file_targets);
        let targets_of = |solution: &Solution| -> Vec<&str> {
            let all = file_targets.iter().map(String::as_str);
            all.filter(|target| is_wanted(target) && serves(solution.index, target))
                .collect()
        };
        for solutions in document
            .solutions
            .chunk_by(|a, b| targets_of(a) == targets_of(b))
        {
            let targets = &targets_of(&solutions[0]);
            if !targets.is_empty() {
                visit(&SolutionGroup {
                    file,
                    targets,
                    solutions,
                })?;
            }
        }
        Ok(())
    })?;
    Ok(has_wanted_target)
}

/// One problem type on one target. Rows are sorted by these fields, in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ProblemKey {
    target: String,
    operation: String,
    /// The types of A, B and D.
    types: [String; 3],
}

#[derive(Default)]
struct ProblemTotal {
    solutions: u64,
    files: BTreeSet<String>,
}

/// Counts a library's solutions by target and problem type.
#[derive(Default)]
pub struct ProblemTypes(BTreeMap<ProblemKey, ProblemTotal>);

impl ProblemTypes {
    /// Takes in some solutions.
    pub fn add(&mut self, group: &SolutionGroup) {
        for alike in group
            .solutions
            .chunk_by(|a, b| a.problem_type == b.problem_type)
        {
            let problem_type = &alike[0].problem_type;
            for &target in group.targets {
                let key = ProblemKey {
                    target: target.into(),
                    operation: problem_type.operation(),
                    types: problem_type.types().map(String::from),
                };
                let total = self.0.entry(key).or_default();
                total.solutions += alike.len() as u64;
                total.files.insert(group.file.into());
            }
        }
    }

    /// The rows of [`PROBLEM_TYPES`].
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.0
            .iter()
            .map(|(key, total)| problem_type_row(key, total))
    }
}

listing! {
    /// A row for each problem type that a library has for each target.
    pub const PROBLEM_TYPES = "problem_types";

    fn problem_type_row<'a>(key: &'a ProblemKey, total: &ProblemTotal) {
        let [a_type, b_type, d_type] = key.types.each_ref().map(String::as_str);
    } => {
        /// The GPU, such as `gfx90a`.
        target Text: key.target.as_str(),
        /// The transposes of A and B, such as `NT`, or Tensile's name for any other operation.
        operation Text: key.operation.as_str(),
        /// The type of A's elements.
        a_type Text: a_type,
        /// The type of B's elements.
        b_type Text: b_type,
        /// The type of D's elements.
        d_type Text: d_type,
        /// How many solutions the library has for it.
        solutions Integer: total.solutions,
        /// How many files those solutions are in.
        files Integer: total.files.len() as u64,
    }
}

/// Which of a library's solutions are wanted.
pub struct SolutionFilter<'a> {
    names: Filter,
    indices: &'a [i64],
}

impl<'a> SolutionFilter<'a> {
    /// Solutions with one of these patterns in their name or their kernel's, and with one of these
    /// indices. An empty list lets everything through.
    pub fn new(patterns: &[String], indices: &'a [i64]) -> Self {
        let names = Filter {
            names: patterns.to_vec(),
            ..Filter::default()
        };
        Self { names, indices }
    }

    /// Whether a solution passes. `numbering` is that of its library.
    pub fn passes(&self, solution: &Solution, numbering: Numbering) -> bool {
        // A library that stands alone does not say which rocBLAS will number it.
        let known_as = [
            numbering.number(solution),
            solution.index,
            Numbering::Negative.number(solution),
        ];
        let has_index =
            self.indices.is_empty() || known_as.iter().any(|index| self.indices.contains(index));
        has_index && (self.names.name(solution.kernel()) || self.names.name(&solution.name))
    }
}

listing! {
    /// A row for each solution, which is one kernel with its settings for one problem type.
    pub const SOLUTIONS = "solutions";

    pub fn solution_row<'a>(group: &SolutionGroup<'a>, solution: &'a Solution, numbering: Numbering) {
        let sizes = &solution.size_mapping;
        let [tile_m, tile_n, _] = sizes.macro_tile;
        let [a_type, b_type, d_type] = solution.problem_type.types();
    } => {
        /// Its index as the bench tools take it, going by the rocBLAS installed with the library.
        index Integer: numbering.number(solution),
        /// Its index in the library's own files.
        library_index Integer: solution.index,
        /// The GPUs that it serves, as a list.
        targets Nested: Value::list(group.targets.iter().copied()),
        /// The transposes of A and B, such as `NT`, or Tensile's name for any other operation.
        operation Text: solution.problem_type.operation(),
        /// The type of A's elements.
        a_type Text: a_type,
        /// The type of B's elements.
        b_type Text: b_type,
        /// The type of D's elements.
        d_type Text: d_type,
        /// The part of D that one workgroup computes, and its step along K, as `[m, n, k]`.
        tile Nested: Value::list([tile_m, tile_n, sizes.depth_u]),
        /// How many workgroups share each sum.
        split_k Integer: i64::from(sizes.global_split_u),
        /// Whether its kernel was compiled from source, and is not tuned assembly.
        source Flag: sizes.source_kernel,
        /// The name of its kernel.
        symbol Text: solution.kernel(),
        /// The master or shard that holds it.
        file Text: group.file,
    }
}

listing! {
    /// A row for each way in which a library's files disagree. A sound library has none.
    pub const FAULTS = "faults";

    pub fn fault_row<'a>(library: &Library, fault: Fault) {} => {
        /// The path of the file at fault.
        file Text: library.path(&fault.file).display().to_string(),
        /// The kernel, if the fault is about one.
        kernel Text: fault.kernel,
        /// What is wrong.
        fault Text: fault.cause,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn solution(index: i64, element_type: &str) -> Solution {
        let problem_type = json!({
            "operationIdentifier": "Contraction_l_Ailk_Bjlk_Cijk_Dijk",
            "aType": element_type,
            "bType": element_type,
            "dType": element_type,
        });
        let solution = json!({
            "name": format!("kernel_{index}"),
            "index": index,
            "problemType": problem_type,
            "sizeMapping": {},
        });
        serde_json::from_value(solution).unwrap()
    }

    #[test]
    fn problem_types_are_counted_for_each_target_over_all_files() {
        let mut problem_types = ProblemTypes::default();
        problem_types.add(&SolutionGroup {
            file: "first.dat",
            targets: &["gfx942", "gfx90a"],
            solutions: &[solution(0, "Float"), solution(1, "Float")],
        });
        problem_types.add(&SolutionGroup {
            file: "second.dat",
            targets: &["gfx90a"],
            solutions: &[solution(2, "Half"), solution(3, "Float")],
        });
        let rows: Vec<Row> = problem_types.rows().collect();
        let expected = json!([
            ["gfx90a", "NT", "f16", "f16", "f16", 1, 1],
            ["gfx90a", "NT", "f32", "f32", "f32", 3, 2],
            ["gfx942", "NT", "f32", "f32", "f32", 2, 1],
        ]);
        assert_eq!(json!(rows), expected);
    }

    #[test]
    fn a_solution_is_found_by_any_of_its_numbers() {
        let passes = |index| {
            SolutionFilter::new(&[], &[index]).passes(&solution(4, "Float"), Numbering::Positive)
        };
        let found: Vec<i64> = (-20..20).filter(|index| passes(*index)).collect();
        assert_eq!(found, [-15, 4, 5]);
    }

    #[test]
    fn a_solution_must_have_both_the_name_and_the_index() {
        let passes = |pattern: &str, index| {
            let solution = solution(4, "Float");
            SolutionFilter::new(&[pattern.into()], &[index]).passes(&solution, Numbering::Positive)
        };
        assert!(passes("kernel_?", 4));
        assert!(!passes("kernel_?", 9));
        assert!(!passes("other", 4));
    }
}
