//! Tensile and TensileLite: kernel names, kernel arguments, libraries and logic files.
//!
//! Tensile generates rocBLAS's GEMM kernels, and its fork TensileLite generates hipBLASLt's. A
//! *solution* is one kernel with its settings. A *library* is a folder of them: for each GPU a
//! *master* file chooses a solution, and may leave the choice to *shards* that are loaded when they
//! are needed. *Logic files* are the source of a library.
//!
//! Each module uses only those below it.
//!
//! | Module | Its job |
//! |---|---|
//! | [`create`] | Makes a library from logic files |
//! | [`tune`] | Looks for faster solutions with AMD's benchmark tools |
//! | [`trim`] | Copies the part of a library that some runs used |
//! | [`check`] | Checks that a library's files agree with each other |
//! | [`lookup`] | Finds the solutions of launched kernels |
//! | [`library`] | Reads a library's folder |
//! | [`overrides`] | The files that tell a library which solution to take |
//! | [`tunable_op`] | Writes a problem for PyTorch's TunableOp |
//! | [`peaks`] | The most that each GPU can compute and move |
//! | [`bench`](mod@bench) | Writes a problem as the arguments of AMD's benchmark tools |
//! | [`gemm`] | Reads a problem from a kernel's arguments |
//! | [`name`] | What a kernel's name says |
//! | [`blas`] | The two libraries that launch the kernels |
//! | [`data_type`] | The element types of matrices |
//! | `document` | MessagePack, YAML and JSON files, within limits |
#![forbid(unsafe_code)]

pub mod bench;
pub mod blas;
pub mod check;
pub mod create;
pub mod data_type;
mod document;
pub mod gemm;
pub mod library;
pub mod lookup;
pub mod name;
pub mod overrides;
pub mod peaks;
pub mod trim;
pub mod tunable_op;
pub mod tune;

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// What is wrong, and with which file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// What was expected and found.
    pub cause: String,
}

/// The result of reading or writing.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    fn new(path: &Path, cause: impl Display) -> Self {
        Self {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

/// For `map_err`: turns any error into one about this file.
fn about<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    |cause| Error::new(path, cause)
}
