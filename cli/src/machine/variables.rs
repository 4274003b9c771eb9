//! The environment: other tools, settings that change what is seen, and hsatap's own options.

use std::env;
use std::path::Path;

use hsatap_format::ops::Api;
use hsatap_format::options::Retention;
use hsatap_format::options::{KernelArgs, Options, StackFrames};
use hsatap_trace::units::{size, time};

use super::report::Report;

const TOOLS: &str = "tools";
const TRACED: &str = "traced";

/// The variables that load other tools, with what that means for a trace.
const LOADERS: [(&str, &str); 3] = [
    (
        "LD_PRELOAD",
        "`record` keeps it, and loads the tracer after it",
    ),
    ("HSA_TOOLS_LIB", "`record` keeps it, and both see each call"),
    (
        "ROCP_TOOL_LIBRARIES",
        "rocprofiler-sdk loads it, and `record` works beside it",
    ),
];

/// The switches that spoil a trace: each name, whether that is when it is on, and the effect.
const SWITCHES: [(&str, bool, &str); 7] = [
    (
        "HSA_TOOLS_ROCPROFILER_V1_TOOLS",
        true,
        "beside rocprofiler-sdk, some work gets no GPU times",
    ),
    (
        "AMD_DIRECT_DISPATCH",
        false,
        "kernels are not tied to HIP's calls",
    ),
    (
        "AMD_SERIALIZE_KERNEL",
        true,
        "HIP waits at each kernel, so times mislead",
    ),
    (
        "AMD_SERIALIZE_COPY",
        true,
        "HIP waits at each copy, so times mislead",
    ),
    (
        "HIP_LAUNCH_BLOCKING",
        true,
        "HIP waits at each kernel, so times mislead",
    ),
    (
        "HSA_ALLOCATE_QUEUE_DEV_MEM",
        true,
        "the tracer reads each packet across the bus, which slows every launch",
    ),
    (
        "AMD_LOG_LEVEL",
        true,
        "HIP's logging slows the calls that are measured",
    ),
];

fn value_of(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn is_ours(library: &str) -> bool {
    let name = Path::new(library).file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b"libhsatap")
}

pub fn examine_tools(report: &mut Report) {
    let count_before = report.observations.len();
    for (name, meaning) in LOADERS {
        let value = value_of(name).unwrap_or_default();
        let libraries = value.split([':', ' ']).map(|item| item.trim_matches('"'));
        for library in libraries.filter(|item| !item.is_empty() && !is_ours(item)) {
            report.found(TOOLS, format!("{name} has {library}; {meaning}"));
        }
    }
    for (name, spoils_when_on, effect) in SWITCHES {
        if let Some(value) = value_of(name)
            && (value != "0") == spoils_when_on
        {
            let text = format!("{name}={value}: {effect}");
            report.problem(TOOLS, text, format!("Unset {name}, unless you want that."));
        }
    }
    if report.observations.len() == count_before {
        report.found(TOOLS, "no other tool is set up in the environment");
    }
}

pub fn examine_options(report: &mut Report) {
    let (options, problems) = Options::read(value_of);
    for (name, cause) in problems {
        let text = format!("{name}: {cause}");
        report.problem(TRACED, text, format!("Correct or unset {name}."));
    }
    report.found(TRACED, what_is_recorded(&options).join("; "));
    for limit in limits(&options) {
        report.found(TRACED, limit);
    }
    if let Some(plugins) = value_of("HSATAP_PLUGINS") {
        report.found(TRACED, format!("these plugins are loaded: {plugins}"));
    }
}

fn what_is_recorded(options: &Options) -> Vec<String> {
    let mut parts = Vec::new();
    let apis = Api::ALL.into_iter().filter(|api| options.records(*api));
    let titles = Vec::from_iter(apis.map(Api::title));
    if !titles.is_empty() {
        parts.push(format!("calls of {}", titles.join(", ")));
    }
    if options.kernels {
        parts.push(String::from(match options.kernel_args {
            KernelArgs::None => "kernels",
            KernelArgs::Gemm => "kernels, with the arguments of GEMMs",
            KernelArgs::All => "kernels, with their arguments",
        }));
    }
    if options.copies {
        parts.push("copies".into());
    }
    if options.keep_objects {
        parts.push("whole code objects".into());
    }
    let frames = value_of("HSATAP_STACKS").and_then(|text| StackFrames::parse(&text).ok()?);
    parts.push(String::from(match frames {
        None => "no stacks without --stacks",
        Some(StackFrames::Python) => "Python's stacks",
        Some(_) => "stacks",
    }));
    parts
}

fn limits(options: &Options) -> Vec<String> {
    let mut limits = Vec::new();
    if options.filters_functions() {
        limits.push(format!(
            "only the functions {}",
            Vec::from_iter(options.function_patterns()).join(",")
        ));
    }
    if options.paused {
        limits.push("nothing until the recording is resumed".into());
    }
    if let Some(delay) = options.delay {
        limits.push(format!(
            "nothing in the first {}",
            time(delay.as_nanos() as u64)
        ));
    }
    if let Some(duration) = options.duration {
        limits.push(format!("only for {}", time(duration.as_nanos() as u64)));
    }
    if let Some(bytes) = options.keep_last {
        limits.push(format!("only the last {} of each process", size(bytes)));
    }
    let retention = Retention::parse(&std::env::var("HSATAP_KEEP_LAST").unwrap_or_default());
    if let Some(kept) = retention.ok().and_then(|retention| retention.time) {
        limits.push(format!("only the last {}", time(kept.as_nanos() as u64)));
    }
    limits
}
