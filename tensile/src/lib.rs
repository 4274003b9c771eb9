//! Tensile and TensileLite: kernel names, kernel arguments, libraries and logic files.
#![forbid(unsafe_code)]

pub mod bench;
pub mod check;
pub mod create;
pub mod data_type;
mod document;
pub mod gemm;
pub mod library;
pub mod lookup;
pub mod name;
mod parameters;
pub mod trim;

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

/// Makes errors about one file.
fn about<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    |cause| Error {
        path: path.into(),
        cause: cause.to_string(),
    }
}
