//! The flags of `record`, as the variables that the tracer and the virtual GPU read.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use hsatap_format::options::{self, absolute_plugins, parse_duration, tools_with};

use crate::launch::libraries::{TRACER, VIRTUAL_GPU};

#[allow(dead_code)] // The command needs only the names.
#[path = "../../embedded/vgpu/src/models.rs"]
mod models;

const RECORDING: &str =
    "What to record (each flag has a variable: --keep-last is HSATAP_KEEP_LAST)";
const VIRTUAL: &str = "Virtual GPU";

#[derive(Args)]
pub struct Options {
    /// Only these of hsa, hip, roctx, rccl, kernels and copies, with commas between
    #[arg(long, value_name = "LIST", help_heading = RECORDING)]
    domains: Option<String>,
    /// Only functions that match these patterns; a leading - leaves functions out
    #[arg(long, value_name = "PATTERNS", allow_hyphen_values = true, help_heading = RECORDING)]
    functions: Option<String>,
    /// Whose kernel arguments to copy: none, gemm or all [default: gemm]
    #[arg(long, value_name = "WHICH", help_heading = RECORDING)]
    kernel_args: Option<String>,
    /// Keep whole code objects in the trace
    #[arg(long, help_heading = RECORDING)]
    keep_objects: bool,
    /// Record the call stacks of launches, copies, allocations and synchronises; =python records
    /// only Python's frames, which is cheap
    #[arg(long, value_name = "FRAMES", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    #[arg(help_heading = RECORDING)]
    stacks: Option<String>,
    /// Start paused, until roctxProfilerResume or `hsatap ctl`
    #[arg(long, help_heading = RECORDING)]
    paused: bool,
    /// Start this long after each process does, such as 30s
    #[arg(long, value_name = "TIME", help_heading = RECORDING)]
    delay: Option<String>,
    /// Pause after recording for this long
    #[arg(long, value_name = "TIME", help_heading = RECORDING)]
    duration: Option<String>,
    /// Keep only this much of each process's latest events: a size such as 500MB, a time such as
    /// 60s or 5min, or both with a comma between them
    #[arg(long, value_name = "SIZE|TIME", help_heading = RECORDING)]
    keep_last: Option<String>,
    /// Load this plugin (may be repeated; adds to HSATAP_PLUGINS)
    #[arg(long, value_name = "LIB", help_heading = RECORDING)]
    plugin: Vec<String>,
    /// Run the plugins only, and write no trace
    #[arg(long, env = "HSATAP_NO_TRACE", value_parser = BoolishValueParser::new(), hide_env = true, help_heading = RECORDING)]
    pub no_trace: bool,

    /// Run on a stand-in for the driver that presents this GPU [default: gfx90a]
    #[arg(long, value_name = "GFX", num_args = 0..=1, require_equals = true, default_missing_value = models::DEFAULT)]
    #[arg(value_parser = models::MODELS.map(|model| model.name), ignore_case = true, help_heading = VIRTUAL)]
    virtual_gpu: Option<String>,
    /// Do not run kernels, only let them take time. Every target but gfx900 is like this
    #[arg(long, requires = "virtual_gpu", help_heading = VIRTUAL)]
    timing_only: bool,
    /// How many GPUs it presents
    #[arg(long, value_name = "N", requires = "virtual_gpu", help_heading = VIRTUAL)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(models::GPU_LIMIT)))]
    gpu_count: Option<u32>,
    /// How long its kernels take, in turn if several times are given. Implies --timing-only [default: 10us]
    #[arg(long, value_name = "TIMES", requires = "virtual_gpu", value_delimiter = ',', value_parser = parse_duration, help_heading = VIRTUAL)]
    kernel_time: Vec<Duration>,
    /// Append a line for each packet that it gets to this file
    #[arg(long, value_name = "FILE", requires = "virtual_gpu", help_heading = VIRTUAL)]
    gpu_log: Option<PathBuf>,
}

type Variables = BTreeMap<&'static str, OsString>;

fn inherited(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

/// The items of a list, without any library of the same name as this one. An outer `record` may
/// have put one there.
fn without_namesakes<'a>(items: impl Iterator<Item = &'a str>, library: &str) -> Vec<&'a str> {
    let file_name = Path::new(library).file_name();
    items
        .filter(|item| !item.is_empty() && Path::new(item).file_name() != file_name)
        .collect()
}

/// A value for `LD_PRELOAD` that has these libraries after the user's own.
fn preload_list(inherited: &str, libraries: &[String]) -> String {
    let mut items: Vec<&str> = inherited.split([':', ' ']).collect();
    for library in libraries {
        items = without_namesakes(items.into_iter(), library);
        items.push(library);
    }
    items.join(":")
}

/// Fails unless the plugins load. The tracer checks them before `main`, so a run of ourselves with
/// the program's variables tells.
fn check_plugins(plugins: &str, variables: &Variables) -> Result<()> {
    let probe = Command::new(std::env::current_exe()?)
        .arg("--version")
        .envs(variables)
        .env_remove("HSATAP_CHECKED_PLUGINS")
        .stdin(Stdio::null())
        .output()?;
    if probe.status.success() {
        return Ok(());
    }
    let printed = String::from_utf8_lossy(&probe.stderr);
    let mut lines = printed.lines().rev();
    match lines.find_map(|line| line.strip_prefix("hsatap: ")) {
        Some(cause) => bail!("{cause}"),
        None => bail!(
            "one of the plugins {plugins} failed as it was loaded ({})",
            probe.status
        ),
    }
}

/// The flag that stands for a variable: `--keep-last` for `HSATAP_KEEP_LAST`.
fn flag_of(variable: &str) -> String {
    let name = variable.trim_start_matches("HSATAP_");
    format!("--{}", name.to_lowercase().replace('_', "-"))
}

impl Options {
    /// The variables to add to the program's environment.
    pub fn variables(&self) -> Result<Variables> {
        let mut variables = self.recording_variables()?;

        let tracer = TRACER.path()?;
        let mut libraries = vec![tracer.clone()];
        if let Some(target) = &self.virtual_gpu {
            libraries.push(VIRTUAL_GPU.path()?);
            self.add_virtual_gpu(target, &mut variables)?;
        }
        let preloads = preload_list(&inherited("LD_PRELOAD"), &libraries);
        variables.insert("LD_PRELOAD", preloads.into());

        let tools = inherited("HSA_TOOLS_LIB");
        let other_tools = without_namesakes(tools.split(' '), &tracer).join(" ");
        variables.insert("HSA_TOOLS_LIB", tools_with(&tracer, &other_tools).into());

        // A program built with AddressSanitizer would refuse to start behind any preloaded library.
        let asan = format!("verify_asan_link_order=0:{}", inherited("ASAN_OPTIONS"));
        variables.insert("ASAN_OPTIONS", asan.trim_end_matches(':').into());

        self.add_plugins(&mut variables)?;
        Ok(variables)
    }

    /// The virtual GPU's target, if it is one that cannot run kernels.
    pub fn target_that_only_times(&self) -> Option<&str> {
        let target = self.virtual_gpu.as_deref();
        target.filter(|target| !target.eq_ignore_ascii_case("gfx900"))
    }

    fn add_plugins(&self, variables: &mut Variables) -> Result<()> {
        if let Some(path) = self.plugin.iter().find(|path| path.contains(':')) {
            bail!("cannot use the plugin {path}: its path has a colon in it");
        }
        let listed = format!("{}:{}", inherited("HSATAP_PLUGINS"), self.plugin.join(":"));
        let plugins = absolute_plugins(&listed);
        if plugins.is_empty() {
            ensure!(
                !self.no_trace,
                "--no-trace leaves nothing to do without a --plugin"
            );
            return Ok(());
        }

        if self.no_trace {
            variables.insert("HSATAP_NO_TRACE", "1".into());
        }
        variables.insert("HSATAP_PLUGINS", plugins.clone().into());
        check_plugins(&plugins, variables)?;
        variables.insert("HSATAP_CHECKED_PLUGINS", plugins.into());
        Ok(())
    }

    /// The variables for the flags that say what to record. They are checked here as the tracer
    /// will check them, together with those that are inherited.
    fn recording_variables(&self) -> Result<Variables> {
        let switch = |is_on: bool| is_on.then_some("1");
        let flags = [
            ("HSATAP_DOMAINS", self.domains.as_deref()),
            ("HSATAP_FUNCTIONS", self.functions.as_deref()),
            ("HSATAP_KERNEL_ARGS", self.kernel_args.as_deref()),
            ("HSATAP_KEEP_OBJECTS", switch(self.keep_objects)),
            ("HSATAP_STACKS", self.stacks.as_deref()),
            ("HSATAP_PAUSED", switch(self.paused)),
            ("HSATAP_DELAY", self.delay.as_deref()),
            ("HSATAP_DURATION", self.duration.as_deref()),
            ("HSATAP_KEEP_LAST", self.keep_last.as_deref()),
        ];
        let mut given = Variables::new();
        for (name, value) in flags {
            if let Some(value) = value {
                given.insert(name, value.into());
            }
        }

        let (_, problems) = options::Options::read(|name| match given.get(name) {
            Some(value) => value.to_str().map(String::from),
            None => std::env::var(name).ok(),
        });
        match problems.first() {
            Some((name, cause)) if given.contains_key(name) => bail!("{}: {cause}", flag_of(name)),
            Some((name, cause)) => bail!("{name}: {cause}"),
            None => Ok(given),
        }
    }

    fn add_virtual_gpu(&self, target: &str, variables: &mut Variables) -> Result<()> {
        variables.insert("HSATAP_VGPU_GFX", target.to_lowercase().into());
        if self.timing_only || !self.kernel_time.is_empty() {
            variables.insert("HSATAP_VGPU_TIMING_ONLY", "1".into());
        }
        if let Some(count) = self.gpu_count {
            variables.insert("HSATAP_VGPU_COUNT", count.to_string().into());
        }
        if !self.kernel_time.is_empty() {
            let in_nanoseconds = |time: &Duration| time.as_nanos().to_string();
            let times: Vec<String> = self.kernel_time.iter().map(in_nanoseconds).collect();
            variables.insert("HSATAP_VGPU_KERNEL_NS", times.join(",").into());
        }
        if let Some(log) = &self.gpu_log {
            // A path that cannot be written is refused now, and not from inside the program.
            let opened = File::options().append(true).create(true).open(log);
            opened.with_context(|| log.display().to_string())?;
            variables.insert("HSATAP_VGPU_LOG", std::path::absolute(log)?.into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_libraries_come_last_and_replace_those_of_an_outer_record() {
        let ours = ["/new/libhsatap.so", "/new/libhsatap_vgpu.so"].map(String::from);
        assert_eq!(
            preload_list("/old/libhsatap.so own.so::/lib/other.so", &ours),
            "own.so:/lib/other.so:/new/libhsatap.so:/new/libhsatap_vgpu.so"
        );
        assert_eq!(preload_list("", &ours[..1]), "/new/libhsatap.so");
    }
}
