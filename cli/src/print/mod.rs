//! Tables for people, and CSV and JSON for programs.
//!
//! | Module | Its job |
//! |---|---|
//! | `tensile_name` | Explains a Tensile kernel's name under its row |
//! | `printer` | Prints a listing in the format that was asked for |
//! | `table` | Lines cells up in columns |
//! | `words` | Phrases that several commands print |
//! | `output` | Standard output, standard error and the progress bar |

pub mod output;
pub mod printer;
pub mod table;
pub mod tensile_name;
pub mod words;
