//! Tables for people, and CSV and JSON for programs.
//!
//! | Module | Its job |
//! |---|---|
//! | `tensile_name` | Explains a Tensile kernel's name under its row |
//! | `stack` | Prints a call stack under its row |
//! | `printer` | Prints a listing as the user asked |
//! | `form` | Writes rows as a table, CSV or JSON |
//! | `sorter` | Holds rows back for `--sort` |
//! | `layout` | The flags that choose a format, columns and rows |
//! | `table` | Lines cells up in columns |
//! | `fit` | Shares a line's width out among columns |
//! | `terminal` | The width of a line, wrapping and colours |
//! | `words` | Phrases that several commands print |
//! | `output` | Standard output, standard error and the progress bar |

mod fit;
mod form;
pub mod layout;
pub mod output;
pub mod printer;
mod sorter;
pub mod stack;
pub mod table;
pub mod tensile_name;
pub mod terminal;
pub mod words;
