//! A module for each question that is asked of a trace.
//!
//! A module uses only those below it:
//!
//! | Module | Its question |
//! |---|---|
//! | [`recent`] | What took the time in the last few seconds of a running process? |
//! | [`status`] | How is each running process doing, and is it stuck? |
//! | [`diff`] | What changed between two runs, and why? |
//! | [`highlights`] | What is most worth knowing? |
//! | `check` | Is the trace complete, and what did the program do wrong? It adds [`Survey::findings`](survey::Survey::findings) |
//! | [`survey`] | What did each process do? One walk gathers it, for the modules above |
//! | [`ranks`] | Which rank does a job wait for, and why? |
//! | [`findings`] | What can a check say? Each finding's data and its words |
//! | [`devices`] | How busy was each physical GPU, with all processes together? |
//! | [`idle`] | When was a GPU idle, and what did it wait for? |
//! | [`memory`] | Who held the memory, and what was asked for when there was none left? |
//! | [`places`] | Which lines, functions or ranges launched the kernels? |
//! | [`time_by_site`] | How much GPU time did each stack ask for? |
//! | [`gemms`] | Which GEMM was each Tensile launch? |
//! | [`kernels`] | Which kernels took the time? |
//! | [`statistics`] | How are some durations spread? |

mod check;
pub mod devices;
pub mod diff;
pub mod findings;
pub mod gemms;
pub mod highlights;
pub mod idle;
pub mod kernels;
pub mod memory;
pub mod places;
pub mod ranks;
pub mod recent;
pub mod statistics;
pub mod status;
pub mod survey;
pub mod time_by_site;
