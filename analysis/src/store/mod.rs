//! The files of a trace, as bytes: what is intact in them, and where.

mod chunks;
mod folder;
pub(crate) mod frames;
pub(crate) mod seal;

pub(crate) use chunks::{Chunk, Loader};
pub use folder::is_alive;
pub(crate) use folder::{Stored, sorted_names};
