//! The numbers by which users know solutions.

use serde::{Deserialize, Serialize};

use super::Solution;

/// The version of rocBLAS's library file from which its numbers are negative.
const FIRST_NEGATIVE_VERSION: (u32, u32) = (5, 1);
/// The negative number of the solution with index 0.
const FIRST_NEGATIVE_NUMBER: i64 = -11;

/// How rocBLAS turns a solution's index into the number that users give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Numbering {
    /// From 1 up.
    #[default]
    Positive,
    /// From -11 down: positive numbers are hipBLASLt's, and ten are rocBLAS's own.
    Negative,
}

impl Numbering {
    /// The numbering of the rocBLAS with this file name, such as `librocblas.so.5.2`.
    pub fn of_library(path: &str) -> Option<Self> {
        let (_, version) = path.split_once("librocblas.so.")?;
        let mut parts = version.split('.');
        let major: u32 = parts.next()?.parse().ok()?;
        let minor: u32 = parts.next().and_then(|part| part.parse().ok()).unwrap_or(0);

        if (major, minor) >= FIRST_NEGATIVE_VERSION {
            Some(Self::Negative)
        } else {
            Some(Self::Positive)
        }
    }

    /// The index of the solution of rocBLAS's that has this number.
    pub fn index_of(number: i64) -> i64 {
        if number > 0 {
            number - 1
        } else {
            FIRST_NEGATIVE_NUMBER.saturating_sub(number)
        }
    }

    /// The number that the bench tools take for a solution.
    pub fn number(self, solution: &Solution) -> i64 {
        // Only hipBLASLt's solutions have a kernel name, and its tool takes the index itself.
        if solution.kernel_name.is_some() {
            return solution.index;
        }
        match self {
            Self::Positive => solution.index.saturating_add(1),
            Self::Negative => FIRST_NEGATIVE_NUMBER.saturating_sub(solution.index),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbering_goes_by_the_version_in_the_file_s_name() {
        let of = Numbering::of_library;
        assert_eq!(of("/lib/librocblas.so.5"), Some(Numbering::Positive));
        assert_eq!(
            of("/lib/librocblas.so.5.1.70100"),
            Some(Numbering::Negative)
        );
        assert_eq!(of("/lib/librocblas.so"), None);
    }
}
