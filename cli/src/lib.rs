//! The `hsatap` command: arguments, launching and printing.
//!
//! A module uses only those below it:
//!
//! | Module | Its job |
//! |---|---|
//! | `commands/` | A file for each command, which parses, calls and prints |
//! | `interrupt` | Removes a half-made output when the command is interrupted |
//! | `machine/` | Looks at the machine and the environment, for `doctor` |
//! | `launch/` | Runs the program that is to be recorded |
//! | `input/` | Opens a trace, and has the flags that choose a part of it |
//! | `print/` | Tables for people, and CSV and JSON for programs |

mod commands;
mod input;
mod interrupt;
mod launch;
mod machine;
mod print;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

use crate::commands::Arguments;
use crate::print::output::say;

/// The exit status of a command that could not do its job.
const FAILURE: u8 = 2;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match Arguments::parse().run() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            say(format_args!("{error:#}"));
            ExitCode::from(FAILURE)
        }
    }
}

/// Whether the reader of the output has had enough, as `head` does. That is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(hsatap_analysis::Error::Output(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closed_pipe_is_forgiven_whoever_reports_it() {
        let closed = || io::Error::from(ErrorKind::BrokenPipe);
        assert!(is_closed_pipe(&closed().into()));
        assert!(is_closed_pipe(
            &hsatap_analysis::Error::Output(closed()).into()
        ));
        assert!(!is_closed_pipe(
            &io::Error::from(ErrorKind::StorageFull).into()
        ));
    }
}
