//! What can run, and where: agents, code objects, their kernels, HIP's names for those, and RCCL's
//! communicators.
//!
//! All of it is followed even while the recording is paused, because a later launch needs it.

pub mod agents;
pub mod communicators;
mod metadata;
pub mod modules;
pub mod objects;
