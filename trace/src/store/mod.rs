//! The files of a trace, as bytes: what is intact in them, and where.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | [`seal`] | Replaces the files of a process that has ended with one compressed file |
//! | `head_start` | Begins that work while the process runs |
//! | `sealer` | Writes a compressed file |
//! | `recover` | Moves what a dead process left in memory to the trace |
//! | `vitals` | Reads how a process is doing, and none of its events |
//! | `folder` | Reads a process's folder, in whatever condition it is |
//! | `stored` | What a folder holds, and where its kept part begins |
//! | `names_file` | The names file, which may have been compacted |
//! | `liveness` | Tells whether a process still runs |
//! | `memory` | Finds and reads a process's memory folder |
//! | `state_file`, `rings` | Read the two kinds of mapped file |
//! | `chunks` | Where a chunk of records is, and how to decode it |
//! | `source` | A file that chunks are read from |
//! | [`frames`] | Reads the files that are made of frames |
//! | `listing`, `lock` | The names in a folder, and the right to change it |

mod chunks;
#[cfg(test)]
mod fixture;
mod folder;
pub mod frames;
mod head_start;
mod listing;
mod liveness;
mod lock;
mod memory;
mod names_file;
mod recover;
mod rings;
pub mod seal;
mod sealer;
mod source;
mod state_file;
mod stored;
mod vitals;

pub(crate) use chunks::{Chunk, Loader, Place};
pub(crate) use folder::Reading;
pub use head_start::HeadStart;
pub use listing::{disk_use, sorted_names};
pub use liveness::{Liveness, is_alive, liveness};
pub use memory::{StateLocation, locate_state};
pub use recover::recover;
pub(crate) use rings::Places;
pub use sealer::Sealer;
pub(crate) use stored::{Position, Stored};
pub use vitals::Vitals;
pub(crate) use vitals::read_pulse;
