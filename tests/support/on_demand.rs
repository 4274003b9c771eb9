//! A recorded program that launches kernels when it is told to, so that a test needs no sleeps.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use super::next_line;

/// A running `on_demand.cpp`.
pub struct OnDemand {
    pub child: Child,
}

impl OnDemand {
    /// The program, as [`Case::command`](super::Case::command) takes it.
    pub const PROGRAM: &str = "@on_demand.cpp";

    /// Starts a command that runs [`Self::PROGRAM`].
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = command.stderr(Stdio::null()).spawn().unwrap();
        Self { child }
    }

    /// Has it launch some kernels, and waits until they have run.
    #[track_caller]
    pub fn launch(&mut self, count: u32) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{count}").unwrap();
        next_line(&mut self.child);
    }

    /// Lets it exit normally.
    #[track_caller]
    pub fn finish(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}
