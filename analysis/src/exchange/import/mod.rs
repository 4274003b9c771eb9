//! Makes a trace of other tools' files, so that every command works on them.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `direct` | Opens such files as if they were a trace |
//! | `importer` | Reads all the files, and says what became of each |
//! | `sheets` | Tells what a CSV file holds, and which run it belongs to |
//! | `foreign` | Says what a file seems to be that cannot be imported |
//! | `input` | Finds the files, and opens each |

mod direct;
mod foreign;
mod importer;
mod input;
mod sheets;
#[cfg(test)]
mod tests;

pub use self::direct::{files_to_open, open};
pub use self::importer::import;
pub use self::input::{files_in, total_size};
