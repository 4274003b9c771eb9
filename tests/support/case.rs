//! One experiment: its folder, its commands, and its trace.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use hsatap_format::files::PROCESS_PREFIX;
use hsatap_trace::store::sorted_names;

use super::container::{Container, Disk};
use super::{HSATAP, Ran, Stack, Value, int, line_of, named, run};

const TIMING_ONLY: &str = "HSATAP_VGPU_TIMING_ONLY";

/// One experiment. Its trace is `t`, and the device's log is `log`.
pub struct Case {
    pub stack: Stack,
    /// It comes before the folder, so that its mounts are gone when the folder is removed.
    container: Option<Container>,
    folder: tempfile::TempDir,
    variables: Vec<(String, String)>,
    gpu: String,
}

/// Setting a case up.
impl Case {
    pub fn new(stack: Stack) -> Self {
        Self {
            stack,
            container: None,
            folder: tempfile::tempdir().unwrap(),
            variables: vec![(TIMING_ONLY.into(), "1".into())],
            gpu: "gfx90a".into(),
        }
    }

    /// Sets a variable for all its commands.
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    /// Lets the virtual gfx900 run kernels, as it does for users.
    pub fn computing(mut self) -> Self {
        self.variables.retain(|(name, _)| name != TIMING_ONLY);
        self
    }

    /// Chooses the virtual GPU's target.
    pub fn on(mut self, gpu: &str) -> Self {
        self.gpu = gpu.into();
        self
    }

    /// Runs all its commands in a container, where `t` is on this disk.
    pub fn in_container(mut self, disk: Disk) -> Self {
        self.container = Some(Container::new(self.folder.path(), disk));
        self
    }

    /// The same on an overlayfs with room to spare.
    pub fn on_overlayfs(self) -> Self {
        self.in_container(Disk::Overlay("1g"))
    }

    /// The same with the rings in `/dev/shm`, as they are for a trace on NFS.
    pub fn with_rings_in_memory(self) -> Self {
        self.on_overlayfs().with("HSATAP_RINGS", "memory")
    }
}

/// Its commands. Each leads a process group of its own.
impl Case {
    /// A program of this machine, which has no ROCm of its own.
    pub fn host(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = match &self.container {
            Some(container) => container.command(program.as_ref()),
            None => Command::new(program),
        };
        command
            .current_dir(self.folder.path())
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            .process_group(0);
        command
    }

    /// A shell script on this machine.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.host("sh");
        command.args(["-ec", script]);
        command
    }

    /// The same in new namespaces, which are named by the flags of `unshare`.
    pub fn unshared(&self, flags: &str, script: &str) -> Command {
        let mut command = self.host("unshare");
        command.args(["--map-root-user", "--fork"]);
        command.args(flags.split(' ')).args(["sh", "-ec", script]);
        command
    }

    fn in_stack(&self, words: &str) -> Command {
        let mut command = self.stack.command();
        for word in shell_words::split(words).unwrap() {
            command.arg(match word.strip_prefix('@') {
                Some(source) => self.built(source),
                None if word == "hsatap" => HSATAP.into(),
                None => word,
            });
        }
        command
    }

    /// A command in the stack. In `words`, `hsatap` is ours and `@file` is built from that source.
    pub fn command(&self, words: &str) -> Command {
        let in_stack = self.in_stack(words);
        let mut command = self.host(in_stack.get_program());
        command.args(in_stack.get_args());
        command
    }

    /// The same as a line for [`Self::shell`] or [`Self::unshared`].
    pub fn line(&self, words: &str) -> String {
        line_of(&self.in_stack(words))
    }

    /// The path of the program that is built from a source file.
    pub fn built(&self, source: &str) -> String {
        self.stack.build(source, &self.gpu)
    }

    pub fn run(&self, words: &str) -> Ran {
        run(&mut self.command(words))
    }

    fn record_words(&self, flags: &str, program: &str) -> String {
        let gpu = &self.gpu;
        format!("hsatap record -o t --virtual-gpu={gpu} --gpu-log log {flags} -- {program}")
    }

    /// `hsatap record` on the virtual GPU.
    pub fn recorder(&self, flags: &str, program: &str) -> Command {
        self.command(&self.record_words(flags, program))
    }

    pub fn recorder_line(&self, flags: &str, program: &str) -> String {
        self.line(&self.record_words(flags, program))
    }

    pub fn record(&self, flags: &str, program: &str) -> Ran {
        run(&mut self.recorder(flags, program))
    }

    /// What `hsatap lib-path` prints with this flag.
    pub fn library(&self, flag: &str) -> String {
        let printed = self.hsatap(&format!("lib-path {flag}")).ok().out;
        printed.trim().into()
    }

    /// A program on the virtual GPU, with no `record`. `preload` comes before the driver.
    pub fn bare(&self, preload: &str, program: &str) -> Command {
        let driver = self.library("--virtual-gpu");
        self.command(&format!(
            "env HSATAP_OUTPUT=t HSATAP_VGPU_GFX={} 'LD_PRELOAD={preload} {driver}' {program}",
            self.gpu
        ))
    }

    /// A traced program with no `record`, so that nothing seals its trace.
    pub fn preloaded(&self, program: &str) -> Command {
        self.bare(&self.library(""), program)
    }

    /// Runs a program with no tracer. The device's log is `untraced-log`.
    pub fn untraced(&self, program: &str) -> Ran {
        let mut command = self.bare("", program);
        run(command.env("HSATAP_VGPU_LOG", "untraced-log"))
    }

    /// Runs `hsatap` on this machine.
    pub fn hsatap(&self, words: &str) -> Ran {
        run(self.host(HSATAP).args(shell_words::split(words).unwrap()))
    }
}

/// Its files, and its trace.
impl Case {
    pub fn path(&self, name: &str) -> PathBuf {
        match &self.container {
            Some(container) => container.folder().join(name),
            None => self.folder.path().join(name),
        }
    }

    /// The folders of the trace's processes.
    pub fn process_folders(&self) -> Vec<PathBuf> {
        let trace = self.path("t");
        let mut names = sorted_names(&trace).unwrap();
        names.retain(|name| name.starts_with(PROCESS_PREFIX));
        names.iter().map(|name| trace.join(name)).collect()
    }

    /// A listing of the trace, such as `calls --name hipFree`.
    #[track_caller]
    pub fn rows(&self, listing: &str) -> Vec<Value> {
        let listed = self.hsatap(&format!("{listing} t --format json"));
        listed.ok().rows()
    }

    #[track_caller]
    pub fn summary(&self) -> Value {
        self.rows("summary").remove(0)
    }

    /// What the summary says about each process.
    #[track_caller]
    pub fn processes(&self) -> Vec<Value> {
        self.summary()["processes"].as_array().unwrap().clone()
    }

    /// How often the program itself called a function.
    #[track_caller]
    pub fn count(&self, function: &str) -> i64 {
        let summary = self.summary();
        let rows = named(summary["functions"].as_array().unwrap(), function);
        rows.first().map_or(0, |row| int(&row["calls"]))
    }

    pub fn check(&self) -> Ran {
        self.hsatap("check t")
    }
}
