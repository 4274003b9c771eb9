//! Opening a trace, and the flags that choose a part of it.

mod file_limit;
mod opened;
mod selection;

pub use file_limit::raise_file_limit;
pub use opened::Opened;
pub use selection::{Events, Last, Processes, Selection, Window};
