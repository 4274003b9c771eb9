//! Reads the calling thread's Python frames from CPython's memory.
//!
//! It takes no lock of Python's, and calls none of its functions. That is sound because a thread's
//! frames change only while the thread itself runs Python code, and each keeps its code object alive.
//!
//! | Module | Its job |
//! |---|---|
//! | `interpreter` | Finds CPython in the process, and the calling thread's state |
//! | `frames` | Walks that thread's frames |
//! | `code` | Tells code objects apart, and names a place in one |
//! | `lines` | Decodes the tables from instructions to lines |
//! | `layout` | Where each version keeps what |

mod code;
mod frames;
mod interpreter;
mod layout;
mod lines;

pub use frames::{Frame, Steps};
pub use interpreter::{Interpreter, Unreadable};
