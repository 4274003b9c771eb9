//! The archives in which ROCm 10 keeps the GPU code of its libraries.
//!
//! Such a library holds no code objects. Its fat-binary wrappers have the magic `HIPK`, and point at
//! a [`Reference`]: the library's name, and the paths of its archives. An [`Archive`] usually holds
//! the code of several libraries for one GPU, so that a user installs only the GPUs that they have.

mod archive;
mod reference;

pub use archive::{Archive, Contents, Entry, MAGIC};
pub use reference::{Installed, Reference};
