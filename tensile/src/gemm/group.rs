//! The problems of a grouped GEMM, from the table that the tracer puts after its arguments.
//!
//! The table has the number of each problem's first workgroup, and then each problem's arguments
//! as a single launch has them after its header.

use hsatap_codeobj::metadata::Kernel;

use super::arguments::{Arguments, words_of};
use super::layouts::read_problem;
use super::{Place, Problem, Tuning};
use crate::name::Name;

/// The first argument after the header.
const FIRST_OF_PROBLEM: &str = "SizesFree0";
/// The first of the arguments that a kernel may declare, and that a table may leave out.
const FIRST_OPTIONAL: &str = "dstD";
const WORD_BYTES: usize = 4;

/// The problems of a grouped GEMM's launch. It is `None` for any other launch, and unless the table
/// was recorded and accounts for exactly the launch's workgroups.
pub fn decode_group(name: &Name, metadata: &Kernel, kernarg: &[u8]) -> Option<Vec<Problem>> {
    let arguments = Arguments::new(Some(metadata), kernarg);
    let Place::LibraryTable { count } = Place::of(&arguments) else {
        return None;
    };
    let table = kernarg.get((metadata.kernarg_size as usize).next_multiple_of(8)..)?;
    let (starts, records) = table.split_at_checked(count as usize * WORD_BYTES)?;
    let header = kernarg.get(..arguments.offset_of(FIRST_OF_PROBLEM)?)?;

    let tuning = Tuning::read(&arguments, name);
    let mut starts = words_of(starts);
    starts.push(arguments.word("numWG")?);
    let read_with = |record_len: usize| {
        let mut problems = Vec::new();
        for (index, pair) in starts.windows(2).enumerate() {
            let record = records.get(index * record_len..)?.get(..record_len)?;
            let whole = [header, record].concat();
            let mut problem = read_problem(&Arguments::new(Some(metadata), &whole), name)?;
            if Some(pair[1].checked_sub(pair[0])?) != workgroups(&problem, name, &tuning) {
                return None;
            }
            problem.forget_workspace(name, &tuning, None);
            problems.push(problem);
        }
        Some(problems)
    };

    let last = arguments.declared.last()?;
    let ends = [
        Some(last.offset as usize + last.size as usize),
        arguments.offset_of(FIRST_OPTIONAL),
    ];
    let mut lens = ends
        .into_iter()
        .filter_map(|end| end?.checked_sub(header.len()));
    lens.find_map(read_with).filter(|all| !all.is_empty())
}

fn workgroups(problem: &Problem, name: &Name, tuning: &Tuning) -> Option<u32> {
    let [rows, columns, _] = name.tile?;
    let factors = [problem.n.div_ceil(columns), problem.batch, tuning.split_k];
    factors
        .into_iter()
        .try_fold(problem.m.div_ceil(rows), u32::checked_mul)
}
