//! Turns other tools' rows into a trace, in bounded memory whatever their number and their order.
//!
//! A reader hands each row to the [`Stage`]. Rows are sorted on disk twice: by correlation ID, to tie
//! kernels to their calls, and then by thread and time, which is how a trace holds them.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `write` | Writes steps as the records that the tracer would have made |
//! | `join` | Ties each kernel and copy to its call and its counters |
//! | `stage` | Takes the readers' rows |
//! | `steps` | What threads did, in order |
//! | `run` | What is known of a run apart from its rows |
//! | `rows` | The rows, whichever format they came in |
//! | `numbering` | Gives each name a number |
//! | `sorter` | Sorts more than fits in memory |
//! | `progress` | Shares out one bar among the phases |

mod join;
mod numbering;
mod progress;
mod rows;
mod run;
mod sorter;
mod stage;
mod steps;
mod write;

pub use self::progress::Progress;
pub use self::rows::{
    AgentRef, Api, Call, Collective, Direction, Kernel, Launch, Listing, Range, Request, Sizes,
    Span, Thread, Work, WorkKind, stream_on,
};
pub use self::run::{Format, Group, Run, RunId, pci_address};
pub use self::sorter::Sorter;
pub use self::stage::Stage;
pub use self::write::write;
