//! Opens a trace and streams its events.
//!
//! [`Trace::open`] reads everything but the events. [`Trace::events`] is an iterator of those, and
//! [`Trace::walk`] lends them to a function, which is faster.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | [`builder`] | Builds a trace in memory, for tests |
//! | [`live`] | Reads what running processes have recorded since the last look |
//! | [`walk`] | Turns a process's records into events, in the order of time |
//! | `snapshot` | Copies a trace, live or not, into a sealed one |
//! | [`names`] | Kernel names that are short enough for a table |
//! | [`stacks`] | Names the frames of host call stacks |
//! | [`trace`] | A folder, read as one run |
//! | [`transfer`] | A copy or a fill |
//! | [`launch`] | A kernel dispatch |
//! | `kernarg` | Decodes a kernel's arguments |
//! | [`memory`] | A process's allocations at one moment |
//! | [`call`] | An API call, and the decoding of its arguments |
//! | [`process`] | Everything about a process but its events |
//! | [`code`] | Its code objects and kernels |
//! | [`api`] | The functions of its schema, and what each does |
//! | `types` | The types of their parameters |
//! | [`device`] | The physical GPUs that processes see |
//! | [`site`] | Where in the program some work was asked for |
//! | [`collective`] | An operation of RCCL |
//! | [`streams`] | The numbers of a process's streams |
//! | `clusters` | The cluster sizes of its launches |
//! | `clock` | Turns its ticks into nanoseconds |
//! | [`store`] | The files of a trace, as bytes: reading, recovery and sealing |
//! | [`value`] | A decoded argument, or a cell of a listing |
//! | [`units`] | Times and sizes as people read them |
//! | [`error`] | What can go wrong |
#![forbid(unsafe_code)]

pub mod api;
pub mod builder;
pub mod call;
mod clock;
mod clusters;
pub mod code;
pub mod collective;
pub mod device;
pub mod error;
mod kernarg;
pub mod launch;
pub mod live;
pub mod memory;
pub mod names;
pub mod process;
pub mod site;
mod snapshot;
pub mod stacks;
pub mod store;
pub mod streams;
pub mod trace;
pub mod transfer;
mod types;
pub mod units;
pub mod value;
pub mod walk;

pub use error::{About, Error, Result};
pub use trace::Trace;
pub use types::integer;
