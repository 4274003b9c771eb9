//! Starts, signals and waits for processes, and checks what they print.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

/// How long a condition is waited for. It only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(120);

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            status: output.status,
            out: String::from_utf8_lossy(&output.stdout).into(),
            err: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

impl Ran {
    /// The start of both streams, for a failure's message.
    fn excerpt(&self) -> String {
        format!("{:.5000}\n{:.3000}", self.out, self.err)
    }

    /// A sentence may be wrapped at any space.
    fn has_said(&self, text: &str) -> bool {
        let unwrapped = Vec::from_iter(self.out.lines().map(str::trim_start)).join(" ");
        self.out.contains(text) || unwrapped.contains(text) || self.err.contains(text)
    }

    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        let status = self.status;
        assert_eq!(status.code(), Some(code), "{status}\n{}", self.excerpt());
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.code(0)
    }

    /// Asserts that either stream has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.has_said(text), "no `{text}` in:\n{}", self.excerpt());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.has_said(text), "`{text}` in:\n{}", self.excerpt());
        self
    }

    /// Its output, which has a JSON value on each line.
    pub fn rows(&self) -> Vec<serde_json::Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.out.lines().map(parse).collect()
    }
}

pub fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// A command as a shell takes it.
pub fn line_of(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    shell_words::join(words.map(|word| word.to_string_lossy()))
}

/// Starts a command, and waits for its first line.
#[track_caller]
pub fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    next_line(&mut child);
    child
}

/// Waits for a line of output, and takes nothing after it.
#[track_caller]
pub fn next_line(child: &mut Child) -> String {
    let mut unbuffered = BufReader::with_capacity(1, child.stdout.as_mut().unwrap());
    let mut line = String::new();
    unbuffered.read_line(&mut line).unwrap();
    assert!(!line.is_empty(), "the program ended early");
    line
}

/// Signals a process, or with a negative ID its group.
#[track_caller]
pub fn signal(pid: i32, signal: i32) {
    // SAFETY: it takes no pointer.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

/// Kills a command of a case with all that it started, and waits until none of that runs.
pub fn kill_group(child: &mut Child) {
    signal(-(child.id() as i32), libc::SIGKILL);
    child.wait().unwrap();
    wait_for_group(child, "ZX");
}

/// Stops a command of a case with all that it started, and waits until that has happened.
pub fn stop_group(child: &Child) {
    signal(-(child.id() as i32), libc::SIGSTOP);
    wait_for_group(child, "TZX");
}

/// Waits until every thread in a command's process group has one of these letters as its state.
fn wait_for_group(leader: &Child, states: &str) {
    let group = leader.id().to_string();
    let entries = |folder: &std::path::Path| folder.read_dir().into_iter().flatten().flatten();
    let is_awaited = |thread: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(thread.path().join("stat")).unwrap_or_default();
        let after_name = stat.rsplit(") ").next().unwrap();
        match after_name.split(' ').collect::<Vec<_>>()[..] {
            [state, _parent, own_group, ..] => own_group == group && !states.contains(state),
            _ => false,
        }
    };
    wait_until(|| {
        let processes = entries("/proc".as_ref());
        let mut threads = processes.flat_map(|process| entries(&process.path().join("task")));
        !threads.any(is_awaited)
    });
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
