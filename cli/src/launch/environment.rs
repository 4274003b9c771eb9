//! The flags of `record`, as the variables that the tracer and the virtual GPU read.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::BoolishValueParser;
use hsatap_format::options::{self, absolute_plugins, parse_duration, tools_with};

use crate::launch::libraries::{TRACER, VIRTUAL_GPU};

#[allow(dead_code)] // The command needs only the names.
#[path = "../../../vgpu/src/models.rs"]
mod models;

const RECORDING: &str =
    "What to record (each flag has a variable: --keep-last is HSATAP_KEEP_LAST)";
const VIRTUAL: &str = "Virtual GPU";

#[derive(Args)]
pub struct Options {
    /// Only these of hsa, hip, roctx, kernels and copies, with commas between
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
    /// Record host call stacks for launches, allocations and synchronises
    #[arg(long, help_heading = RECORDING)]
    stacks: bool,
    /// Start paused, until roctxProfilerResume or `hsatap ctl`
    #[arg(long, help_heading = RECORDING)]
    paused: bool,
    /// Start this long after each process does, such as 30s
    #[arg(long, value_name = "TIME", help_heading = RECORDING)]
    delay: Option<String>,
    /// Pause after recording for this long
    #[arg(long, value_name = "TIME", help_heading = RECORDING)]
    duration: Option<String>,
    /// Keep only this much of each process's latest events, such as 500MB
    #[arg(long, value_name = "SIZE", help_heading = RECORDING)]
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

/// A list without the libraries of this name, which an outer `record` may have put in it.
fn without(list: &str, separators: &[char], path: &str) -> Vec<String> {
    let file = path.rsplit('/').next().unwrap_or(path);
    list.split(separators)
        .filter(|item| !item.is_empty() && item.rsplit('/').next() != Some(file))
        .map(String::from)
        .collect()
}

impl Options {
    /// The variables to add to the program's environment.
    pub fn variables(&self) -> Result<Variables> {
        let mut all = self.recording()?;
        let tracer = TRACER.path()?;
        let mut preloads = without(&inherited("LD_PRELOAD"), &[':', ' '], &tracer);
        preloads.push(tracer.clone());
        if let Some(target) = &self.virtual_gpu {
            let driver = VIRTUAL_GPU.path()?;
            preloads = [without(&preloads.join(":"), &[':'], &driver), vec![driver]].concat();
            self.add_virtual_gpu(target, &mut all)?;
        }
        all.insert("LD_PRELOAD", preloads.join(":").into());
        all.insert(
            "HSA_TOOLS_LIB",
            tools_with(
                &tracer,
                &without(&inherited("HSA_TOOLS_LIB"), &[' '], &tracer).join(" "),
            )
            .into(),
        );
        // Without this, AMD's builds skip `HSA_TOOLS_LIB` whenever a rocprofiler tool is present.
        all.insert("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1".into());
        // A program built with AddressSanitizer would refuse to start behind any preloaded library.
        all.insert(
            "ASAN_OPTIONS",
            format!("verify_asan_link_order=0:{}", inherited("ASAN_OPTIONS"))
                .trim_end_matches(':')
                .into(),
        );
        self.add_plugins(&mut all)?;
        Ok(all)
    }

    /// The tracer checks plugins before `main`, so a run of ourselves tells whether they can be used.
    fn add_plugins(&self, all: &mut Variables) -> Result<()> {
        if let Some(path) = self.plugin.iter().find(|path| path.contains(':')) {
            bail!("cannot use the plugin {path}: its path has a colon in it");
        }
        let plugins = absolute_plugins(&format!(
            "{}:{}",
            inherited("HSATAP_PLUGINS"),
            self.plugin.join(":")
        ));
        all.extend(self.no_trace.then(|| ("HSATAP_NO_TRACE", "1".into())));
        if plugins.is_empty() {
            return if self.no_trace {
                bail!("--no-trace leaves nothing to do without a --plugin")
            } else {
                Ok(())
            };
        }
        all.insert("HSATAP_PLUGINS", plugins.clone().into());
        let mut probe = Command::new(std::env::current_exe()?);
        let probed = probe
            .arg("--version")
            .envs(&*all)
            .env_remove("HSATAP_CHECKED_PLUGINS")
            .stdin(Stdio::null())
            .output()?;
        if !probed.status.success() {
            let said = String::from_utf8_lossy(&probed.stderr);
            let cause = said
                .lines()
                .filter_map(|line| line.strip_prefix("hsatap: "))
                .next_back();
            bail!(
                "{}",
                cause.map_or(
                    format!(
                        "one of the plugins {plugins} failed as it was loaded ({})",
                        probed.status
                    ),
                    String::from
                )
            );
        }
        all.insert("HSATAP_CHECKED_PLUGINS", plugins.into());
        Ok(())
    }

    fn recording(&self) -> Result<Variables> {
        let switch = |on: bool| on.then(|| "1".to_string());
        let flags = [
            ("HSATAP_DOMAINS", self.domains.clone()),
            ("HSATAP_FUNCTIONS", self.functions.clone()),
            ("HSATAP_KERNEL_ARGS", self.kernel_args.clone()),
            ("HSATAP_KEEP_OBJECTS", switch(self.keep_objects)),
            ("HSATAP_STACKS", switch(self.stacks)),
            ("HSATAP_PAUSED", switch(self.paused)),
            ("HSATAP_DELAY", self.delay.clone()),
            ("HSATAP_DURATION", self.duration.clone()),
            ("HSATAP_KEEP_LAST", self.keep_last.clone()),
        ];
        let given: BTreeMap<&str, String> = flags
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect();
        let (_, problems) = options::Options::read(|name| {
            given
                .get(name)
                .cloned()
                .or_else(|| std::env::var(name).ok())
        });
        match problems.first() {
            Some((name, cause)) if given.contains_key(name) => {
                bail!(
                    "--{}: {cause}",
                    name["HSATAP_".len()..].to_lowercase().replace('_', "-")
                )
            }
            Some((name, cause)) => bail!("{name}: {cause}"),
            None => Ok(given
                .into_iter()
                .map(|(name, value)| (name, value.into()))
                .collect()),
        }
    }

    /// The virtual GPU's target, if it is one that cannot run kernels.
    pub fn target_that_only_times(&self) -> Option<&str> {
        self.virtual_gpu
            .as_deref()
            .filter(|target| !target.eq_ignore_ascii_case("gfx900"))
    }

    fn add_virtual_gpu(&self, target: &str, all: &mut Variables) -> Result<()> {
        all.insert("HSATAP_VGPU_GFX", target.to_lowercase().into());
        if self.timing_only || !self.kernel_time.is_empty() {
            all.insert("HSATAP_VGPU_TIMING_ONLY", "1".into());
        }
        all.extend(
            self.gpu_count
                .map(|count| ("HSATAP_VGPU_COUNT", count.to_string().into())),
        );
        if !self.kernel_time.is_empty() {
            let times: Vec<String> = self
                .kernel_time
                .iter()
                .map(|time| time.as_nanos().to_string())
                .collect();
            all.insert("HSATAP_VGPU_KERNEL_NS", times.join(",").into());
        }
        if let Some(log) = &self.gpu_log {
            std::fs::File::options()
                .append(true)
                .create(true)
                .open(log)
                .with_context(|| log.display().to_string())?;
            all.insert("HSATAP_VGPU_LOG", std::path::absolute(log)?.into());
        }
        Ok(())
    }
}
