//! A recorded program that launches kernels when it is told to, so that a test needs no sleeps.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use super::next_line;

/// A running `on_demand.cpp`, or another program that answers each line with one.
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
        self.ask(&count.to_string());
    }

    /// Gives it a line, and waits until it has done what that says.
    #[track_caller]
    pub fn ask(&mut self, line: &str) {
        self.tell(line);
        self.wait_for_answer();
    }

    pub fn tell(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    #[track_caller]
    pub fn wait_for_answer(&mut self) {
        next_line(&mut self.child);
    }

    /// Lets it exit normally.
    #[track_caller]
    pub fn finish(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}
