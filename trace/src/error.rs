//! What can go wrong.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// Why something could not be done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be used.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What was expected and found.
        cause: String,
    },
    /// The results could not be written.
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// The result of reading or writing.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    /// An error about a file.
    pub fn file(path: &Path, cause: impl Display) -> Self {
        Self::File {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

/// Names the file that an error is about.
pub trait About<T> {
    /// Turns the error into one about `path`.
    fn about(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> About<T> for std::result::Result<T, E> {
    fn about(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::file(path, error))
    }
}
