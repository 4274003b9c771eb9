//! HIP and ROCTx: the exports that stand in front of them, and what their registrations mean.

mod binding;
mod dlsym;
mod exports;
pub mod loader;
mod registration;
mod tables;
