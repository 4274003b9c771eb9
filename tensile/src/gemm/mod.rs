//! Reads a GEMM's problem from the arguments of its kernels. Start at [`decode`].

mod arguments;
mod group;
mod layouts;
mod problem;
mod roller;
mod split_k;
mod tuning;

use hsatap_codeobj::metadata::Kernel;

use self::arguments::Arguments;
use self::layouts::read_problem;
use crate::name::Name;

pub use group::decode_group;
pub use problem::{Epilogue, Problem};
pub use tuning::Tuning;

/// The top two bits of the argument `Gemm info` are a [`Place`], and the others a count.
const PLACE_SHIFT: u32 = 30;
/// The size of the argument `sizeC`.
const SIZE_C_BYTES: u32 = 8;

/// Where a TensileLite kernel finds its problems.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Inline,
    /// In a table that the library made on the host.
    LibraryTable {
        count: u32,
    },
    /// In a table that the program made, perhaps on the GPU.
    UserTable,
    /// Inline, with arrays of pointers in place of the matrices.
    PointerArrays,
}

impl Place {
    fn of(arguments: &Arguments) -> Self {
        let gemm_info = arguments.word("Gemm info").unwrap_or(0);
        match gemm_info >> PLACE_SHIFT {
            0 => Self::Inline,
            1 => Self::LibraryTable {
                count: gemm_info % (1 << PLACE_SHIFT),
            },
            2 => Self::UserTable,
            _ => Self::PointerArrays,
        }
    }
}

/// Reads the launch of a main kernel. The problem is an error, with the reason, if it is unknown.
pub fn decode(
    name: &Name,
    metadata: Option<&Kernel>,
    kernarg: &[u8],
    workgroups: [u32; 3],
) -> (Tuning, Result<Problem, &'static str>) {
    let arguments = Arguments::new(metadata, kernarg);
    let tuning = Tuning::read(&arguments, name);
    let place = Place::of(&arguments);
    let problem = if kernarg.is_empty() {
        Err("the kernel's arguments were not recorded")
    } else if metadata.is_none() {
        Err("the code object has no metadata for the kernel")
    } else if !matches!(place, Place::Inline | Place::PointerArrays) {
        Err("a grouped GEMM keeps its sizes in device memory")
    } else if name.is_roller() {
        roller::read_problem(&arguments, name)
            .ok_or("rocRoller did not pass the kernel all of its sizes")
    } else {
        find_problem(arguments, name, workgroups)
            .ok_or("the kernel's arguments have a layout that is not known")
    };
    (tuning, problem)
}

/// Some kernels declare a first argument, `sizeC`, that newer libraries no longer pass. Their
/// arguments are read both ways, and the grid tells which is right.
fn find_problem(mut arguments: Arguments, name: &Name, workgroups: [u32; 3]) -> Option<Problem> {
    let fits_grid = |problem: &Problem| {
        let [across, _, deep] = workgroups;
        let tiles = name.tile.map(|[rows, _, _]| problem.m.div_ceil(rows));
        tiles == Some(across) && problem.batch == deep
    };

    let as_declared = read_problem(&arguments, name);
    if arguments.named("sizeC").is_none() || as_declared.as_ref().is_some_and(fits_grid) {
        return as_declared;
    }

    arguments.omitted_bytes = SIZE_C_BYTES;
    if let Some(problem) = read_problem(&arguments, name).filter(fits_grid) {
        return Some(problem);
    }

    // The grid of a persistent kernel does not follow from its problem, and so tells nothing.
    let is_persistent = name.number("PK") > Some(0);
    as_declared.filter(|_| is_persistent)
}

#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;
