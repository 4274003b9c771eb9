//! Runs `hsatap` and programs as a user would, in a ROCm stack and a folder of their own.

pub mod device_log;
pub mod llama;
mod programs;
mod stack;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};

pub use serde_json::{Value, json};
pub use stack::*;

pub const HSATAP: &str = env!("CARGO_BIN_EXE_hsatap");

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Whether the long form of each test is wanted.
pub fn is_full() -> bool {
    std::env::var_os("HSATAP_TEST_FULL").is_some()
}

/// A folder of other people's files, or `None` with a notice.
pub fn data(folder: &str) -> Option<PathBuf> {
    let found = std::env::var_os("HSATAP_TEST_DATA").map(|root| Path::new(&root).join(folder));
    if found.is_none() {
        let _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped the tests on {folder}: HSATAP_TEST_DATA is unset\n").as_bytes(),
        );
    }
    found
}

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status,
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        assert_eq!(
            self.status.code(),
            Some(code),
            "{}\n{:.3000}\n{:.3000}",
            self.status,
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.code(0)
    }

    /// Asserts that either stream has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.out.contains(text) || self.err.contains(text),
            "no `{text}` in:\n{:.5000}\n{:.3000}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.out.contains(text) && !self.err.contains(text),
            "`{text}` in:\n{:.5000}\n{:.3000}",
            self.out,
            self.err
        );
        self
    }

    pub fn rows(&self) -> Vec<Value> {
        self.out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

pub fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// A command as a shell takes it.
pub fn line_of(command: &Command) -> String {
    shell_words::join(
        [command.get_program()]
            .into_iter()
            .chain(command.get_args())
            .map(|word| word.to_string_lossy()),
    )
}

/// Starts a command, and waits for its first line.
pub fn start(command: &mut Command) -> Child {
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    next_line(&mut child);
    child
}

pub fn next_line(child: &mut Child) {
    let read =
        BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut String::new());
    assert!(read.unwrap() > 0, "the program ended early");
}

/// Signals a process, or with a negative ID its group.
pub fn signal(pid: i32, signal: i32) {
    // SAFETY: it takes no pointer.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

pub fn wait_until(condition: impl FnMut() -> bool) {
    wait_at_most(30, condition);
}

pub fn wait_at_most(seconds: u32, mut condition: impl FnMut() -> bool) {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
    assert!(
        (0..seconds * 100).any(|_| condition() || (pause(), false).1),
        "it never happened"
    );
}

pub fn named<'a>(rows: &'a [Value], name: &str) -> Vec<&'a Value> {
    rows.iter().filter(|row| row["name"] == name).collect()
}

pub fn int(value: &Value) -> i64 {
    value
        .as_i64()
        .unwrap_or_else(|| panic!("{value} is no integer"))
}

/// One experiment. Its trace is `t`, and the device's log is `log`.
pub struct Case {
    pub stack: Stack,
    folder: tempfile::TempDir,
    variables: Vec<(String, String)>,
    gpu: String,
}

impl Case {
    pub fn new(stack: Stack) -> Self {
        Self {
            stack,
            folder: tempfile::tempdir().unwrap(),
            variables: vec![("HSATAP_VGPU_TIMING_ONLY".into(), "1".into())],
            gpu: "gfx90a".into(),
        }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    /// Lets the virtual gfx900 run kernels, as it does for users.
    pub fn computing(mut self) -> Self {
        self.variables.remove(0);
        self
    }

    pub fn on(self, gpu: &str) -> Self {
        Self {
            gpu: gpu.into(),
            ..self
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn prepare(&self, mut command: Command) -> Command {
        command
            .current_dir(self.folder.path())
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            .process_group(0);
        command
    }

    /// A command in the stack. In `words`, `hsatap` is ours and `@file` is built from that source.
    pub fn command(&self, words: &str) -> Command {
        let word = |word: String| match word.strip_prefix('@') {
            Some(source) => self.stack.build(source, &self.gpu),
            None if word == "hsatap" => HSATAP.into(),
            None => word,
        };
        let mut command = self.stack.command();
        command.args(shell_words::split(words).unwrap().into_iter().map(word));
        self.prepare(command)
    }

    pub fn built(&self, source: &str) -> String {
        self.stack.build(source, &self.gpu)
    }

    pub fn run(&self, words: &str) -> Ran {
        run(&mut self.command(words))
    }

    pub fn recorder(&self, flags: &str, program: &str) -> Command {
        self.command(&format!(
            "hsatap record -o t --virtual-gpu={} --gpu-log log {flags} -- {program}",
            self.gpu
        ))
    }

    pub fn record(&self, flags: &str, program: &str) -> Ran {
        run(&mut self.recorder(flags, program))
    }

    pub fn library(&self, flag: &str) -> String {
        self.hsatap(&format!("lib-path {flag}"))
            .ok()
            .out
            .trim()
            .into()
    }

    /// A program on the virtual GPU, with no `record`. `preload` comes before the driver.
    pub fn bare(&self, preload: &str, program: &str) -> Command {
        let driver = self.library("--virtual-gpu");
        self.command(&format!(
            "env HSATAP_OUTPUT=t HSATAP_VGPU_GFX={} 'LD_PRELOAD={preload} {driver}' {program}",
            self.gpu
        ))
    }

    pub fn untraced(&self, program: &str) -> Ran {
        run(self
            .bare("", program)
            .env("HSATAP_VGPU_LOG", "untraced-log"))
    }

    /// A program of this machine, which has no ROCm of its own.
    pub fn host(&self, program: impl AsRef<OsStr>) -> Command {
        self.prepare(Command::new(program))
    }

    pub fn hsatap(&self, words: &str) -> Ran {
        run(self.host(HSATAP).args(shell_words::split(words).unwrap()))
    }

    /// A listing of the trace, such as `calls --name hipFree`.
    pub fn rows(&self, listing: &str) -> Vec<Value> {
        self.hsatap(&format!("{listing} t --format json"))
            .ok()
            .rows()
    }

    pub fn summary(&self) -> Value {
        self.rows("summary").remove(0)
    }

    /// How often the program itself called a function.
    pub fn count(&self, function: &str) -> i64 {
        named(self.summary()["functions"].as_array().unwrap(), function)
            .first()
            .map_or(0, |row| int(&row["calls"]))
    }

    pub fn check(&self) -> Ran {
        self.hsatap("check t")
    }
}
