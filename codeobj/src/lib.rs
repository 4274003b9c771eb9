//! Reads AMDGPU code objects and the containers that hold them, with no LLVM.
//!
//! A *code object* is an ELF file of kernels for one *target*: a kind of GPU, or a family of them.
//! Start at `container::for_each`, which finds the code objects in any file that can hold them.
//!
//! Each module uses only those below it. The starred ones need the feature `decode`, which the
//! tracer does without.
//!
//! | Module | Its job |
//! |---|---|
//! | `container`* | Finds the code objects in a file, whatever holds them |
//! | `kpack`* | The archives in which ROCm 10 keeps its libraries' GPU code |
//! | `compressed`* | Compressed offload bundles |
//! | [`bundle`] | Offload bundles: a code object for each target |
//! | `metadata`* | What the compiler says about each kernel and its arguments |
//! | [`elf`] | ELF headers, sections, notes and symbols |
//! | [`descriptor`] | A kernel's descriptor, and the occupancy that follows from it |
//! | [`target`] | The names of GPUs, and which code runs on which |
//! | `demangle`* | Readable C++ names |
//! | `message_pack`* | Reads MessagePack, the form of metadata and of kpack's tables |
//! | `source` | [`Source`] and [`Region`]: checked reads of only the bytes that are needed |
#![forbid(unsafe_code)]

pub mod bundle;
#[cfg(feature = "decode")]
pub mod compressed;
#[cfg(feature = "decode")]
pub mod container;
#[cfg(feature = "decode")]
mod demangle;
pub mod descriptor;
pub mod elf;
#[cfg(feature = "decode")]
pub mod kpack;
#[cfg(feature = "decode")]
mod message_pack;
#[cfg(feature = "decode")]
pub mod metadata;
#[cfg(all(test, feature = "decode"))]
mod samples;
mod source;
pub mod target;

#[cfg(feature = "decode")]
pub use demangle::demangle;
pub use source::{Error, Region, Result, Source};
