//! The two BLAS libraries that launch Tensile's kernels.

use serde::{Deserialize, Serialize};

/// A BLAS library. Each has its own files, kernel arguments and override file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Blas {
    /// rocBLAS, which has Tensile's.
    Rocblas,
    /// hipBLASLt, which has TensileLite's.
    Hipblaslt,
}

impl Blas {
    /// Its name, as AMD writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rocblas => "rocBLAS",
            Self::Hipblaslt => "hipBLASLt",
        }
    }
}
