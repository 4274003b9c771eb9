//! The files of a trace, as bytes: what is intact in them, and where.

mod chunks;
mod folder;
pub(crate) mod frames;
mod head_start;
pub(crate) mod seal;
mod sealer;

pub(crate) use chunks::{Chunk, Loader};
pub use folder::is_alive;
pub(crate) use folder::{Stored, sorted_names};
pub use head_start::HeadStart;
pub(crate) use sealer::Sealer;
