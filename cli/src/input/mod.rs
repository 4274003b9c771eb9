//! Opening a trace, and the flags that choose a part of it.

mod file_limit;

pub use file_limit::raise_file_limit;
