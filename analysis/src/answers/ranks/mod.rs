//! Which rank a job waits for, and why.
//!
//! Hosts' clocks are never compared here. All ranks finish a collective together, so the one whose
//! kernel took least came last, and each other one waited for as long as its own took more.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `clocks` | Corrects the hosts' clocks by the ends of collectives |
//! | `job` | All of the answers together |
//! | `stalls` | Who waits in an operation that does not end, and for whom |
//! | `mismatches` | Where ranks disagree on an operation |
//! | `whereabouts` | What a rank does in place of an operation |
//! | `by_waits`, `by_shape` | Find the straggler, with collectives and without |
//! | `verdict` | What those find, and its words |
//! | `cause` | What a straggler does differently |
//! | `meetings` | Matches each operation across its ranks |
//! | `members` | The ranks, and the communicators that they are in |
//! | `log` | What is kept of one process as it is walked |
//! | `profile`, `overlap` | What it spent its time on, and how much communication was hidden |
//! | `words` | Lists of ranks |

mod by_shape;
mod by_waits;
mod cause;
mod clocks;
mod job;
mod log;
mod meetings;
mod members;
mod mismatches;
mod overlap;
mod profile;
#[cfg(test)]
mod simulation;
mod stalls;
#[cfg(test)]
mod tests;
mod verdict;
mod whereabouts;
mod words;

pub use cause::Cause;
pub use clocks::correct_clocks;
pub use job::{Collective, Job, JobFindings, RankUse};
pub(super) use log::Recorder;
pub use log::{ProcessLog, logs_of};
pub use verdict::{Stall, Straggler, Verdict};
pub use words::rank_numbers;
