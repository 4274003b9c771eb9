//! The files of a trace, as bytes: what is intact in them, and where.

mod chunks;
mod folder;
pub mod frames;
mod head_start;
pub mod seal;
mod sealer;

pub(crate) use chunks::{Chunk, Loader};
pub(crate) use folder::Stored;
pub use folder::{is_alive, sorted_names};
pub use head_start::HeadStart;
pub use sealer::Sealer;
