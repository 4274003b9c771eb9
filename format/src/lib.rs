//! The records and files of a trace: all that the tracer and the reader share.
//!
//! A traced thread writes *records* into a ring of *chunks*. A full chunk is coded, and becomes one
//! of the *entries* of a file. `docs/trace-format.md` specifies the format.
//!
//! | Module | Its job |
//! |---|---|
//! | [`follower`] | Follows records as they are written, to make pulses and checkpoints |
//! | [`pulse`] | What a running process is doing now |
//! | [`checkpoint`] | What a reader must know to begin in the middle of a process |
//! | [`graph_role`] | What each function does to graphs |
//! | [`options`] | What to record, as the `HSATAP_*` variables say it |
//! | [`known`] | The versions of HIP and Python that the tracer knows |
//! | [`file_systems`] | Which file systems may hold mapped files |
//! | [`files`] | The names of a trace's folders and files |
//! | [`state`] | The counters and switches that a running process shares with other processes |
//! | [`frame`] | A file's header, and the checked frames that follow it |
//! | [`note`] | Stacks, and whatever else a later release adds to the entries |
//! | [`entry`] | What a frame holds |
//! | [`codec`] | The coding of a chunk |
//! | [`record`] | What a chunk holds: calls, dispatches and copies |
//! | `schema` | The types of each function's arguments. It needs the feature `schema` |
//! | [`ops`] | The traced APIs, and the numbers of their functions |
#![forbid(unsafe_code)]

pub mod checkpoint;
pub mod codec;
pub mod entry;
mod field;
pub mod file_systems;
pub mod files;
pub mod follower;
pub mod frame;
pub mod graph_role;
pub mod known;
pub mod note;
pub mod ops;
pub mod options;
pub mod pulse;
pub mod record;
#[cfg(feature = "schema")]
pub mod schema;
pub mod state;
