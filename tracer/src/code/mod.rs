//! What can run, and where: agents, code objects, their kernels, and HIP's names for those.
//!
//! All of it is followed even while the recording is paused, because a later launch needs it.

pub mod agents;
mod metadata;
pub mod modules;
pub mod objects;
