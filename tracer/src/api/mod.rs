//! The traced APIs.
//!
//! | Module | Its job |
//! |---|---|
//! | [`functions`] | The generated wrappers: a module for each function |
//! | `slot` | What stands behind each wrapper |
//! | `hooks` | Our own code between a wrapper and the runtime |
//! | `pointee` | Copies what a call's pointers lead to |
//! | [`hsa`] | HSA's handles as types, for the tracer's own use of the runtime |
//!
//! A call goes: the program ─► its wrapper ─► its hook, if it has one ─► the runtime.

pub mod functions;
mod hooks;
pub mod hsa;
mod pointee;
mod slot;

pub(crate) use hooks::hook;
pub use hooks::{Hook, HookBody, HookedCall, Signature};
pub use pointee::Copier;
pub(crate) use slot::slot;
pub use slot::{Slot, real_address};
