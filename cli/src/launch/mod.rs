//! Running the program that is recorded, and steering it while it runs.
//!
//! | Module | Its job |
//! |---|---|
//! | `environment` | Turns the flags of `record` into the program's variables |
//! | `libraries` | Unpacks the libraries that are preloaded |
//! | `folder` | Claims the trace folder, and notes how the command ended |
//! | `job` | Describes the command, and the job that it is a rank of |
//! | `snapshots` | Takes snapshots by itself when something goes wrong |
//! | `background` | Compresses the trace while the program runs |
//! | `child` | Runs the program, and passes signals on to it |
//! | `request` | Carries a request of `ctl` to a process |
//! | `signals` | Sets of signals, and what the process does on one |

pub mod background;
pub mod child;
pub mod environment;
pub mod folder;
mod job;
pub mod libraries;
pub mod request;
pub mod signals;
pub mod snapshots;
