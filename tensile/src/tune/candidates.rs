//! The solutions that could do a problem in place of the one that did.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::gemm::Problem;
use crate::library::{Library, Numbering, Solution, is_for, is_master, stem};
use crate::lookup::operands_of;
use crate::name::Name;

/// Another solution.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// Its index in its library.
    pub index: i64,
    /// The number that the bench tool takes for it.
    pub number: i64,
    /// Its kernel's symbol.
    pub kernel: String,
}

/// A library's solutions for a GPU whose kernels have the same transposes, types and features as
/// `symbol`, the most promising first. Solutions that differ in nothing but their index count once.
pub fn candidates(
    library: &Library,
    numbering: Numbering,
    symbol: &str,
    problem: &Problem,
    gpu: (&str, u32),
) -> Result<Vec<Candidate>> {
    let (processor, compute_units) = gpu;
    let Some(own) = Name::parse(symbol) else {
        return Ok(Vec::new());
    };
    let is_alike = |solution: &&Solution| {
        Name::parse(solution.kernel()).is_some_and(|name| {
            (name.trans, name.types, name.flags) == (own.trans, own.types, own.flags)
                && name.features == own.features
        })
    };

    let operands = operands_of(symbol);
    let mut found = BTreeMap::new();
    for file in library.names() {
        let is_shard =
            file.starts_with("TensileLibrary") && stem(file).is_some() && file.contains(&operands);
        // rocBLAS does not load its experimental shards.
        if !(is_shard || is_master(file))
            || !is_for(file, processor)
            || file.contains("Experimental")
        {
            continue;
        }
        let document = library.read(file)?;
        let all = library.processors(file, &document);
        let all = if is_master(file) {
            all
        } else {
            BTreeSet::from([processor.into()])
        };
        let serves = document.serves(&all);
        for solution in document.solutions.iter().filter(is_alike) {
            if serves(solution.index, processor) {
                found
                    .entry(solution.name.clone())
                    .or_insert_with(|| solution.clone());
            }
        }
    }

    let mut solutions = Vec::from_iter(found.into_values());
    let cost = |solution: &Solution| guessed_cost(solution, problem, compute_units);
    solutions.sort_by(|left, right| cost(left).total_cmp(&cost(right)));

    // Each other kernel has its turn before any kernel has a second with other settings.
    let mut turns = BTreeMap::from([(symbol.to_string(), 1)]);
    let mut in_turns = Vec::new();
    for solution in solutions {
        let turn = turns.entry(solution.kernel().into()).or_insert(0);
        *turn += 1;
        in_turns.push((*turn, solution));
    }
    in_turns.sort_by_key(|(turn, _)| *turn);
    Ok(Vec::from_iter(in_turns.iter().map(|(_, solution)| {
        Candidate {
            index: solution.index,
            number: numbering.number(solution),
            kernel: solution.kernel().into(),
        }
    })))
}

/// A rough measure of a solution's time, which only decides what is tried first: the rounds of
/// workgroups, times what each computes and loads.
fn guessed_cost(solution: &Solution, problem: &Problem, compute_units: u32) -> f64 {
    /// How many multiplications take as long as the load of one element.
    const LOAD_COST: f64 = 32.0;
    /// How many steps along K take as long as a workgroup's start and its stores.
    const FIXED_STEPS: f64 = 256.0;

    let mapping = &solution.size_mapping;
    let [rows, columns, _] = mapping.macro_tile.map(|side| f64::from(side.max(1)));
    let split = f64::from(mapping.global_split_u.max(1));
    let tiles = (f64::from(problem.m) / rows).ceil() * (f64::from(problem.n) / columns).ceil();
    let workgroups = tiles * f64::from(problem.batch) * split;
    let rounds = (workgroups / f64::from(compute_units.max(1))).ceil();
    let steps = f64::from(problem.k.unwrap_or(0)) / split;
    // The libraries refuse to split K into very short parts.
    if split > 1.0 && steps < 2.0 * f64::from(mapping.depth_u) {
        return f64::INFINITY;
    }
    rounds * (rows * columns + LOAD_COST * (rows + columns)) * (steps + FIXED_STEPS)
}
