//! Recording options. `hsatap record` checks them and hands them to the tracer in the environment.

use std::time::Duration;

use crate::ops::{ApiId, Domain};

/// Whether `name` matches `glob`, in which `*` stands for any text and `?` for one byte.
pub fn glob_matches(glob: &str, name: &str) -> bool {
    let (glob, name) = (glob.as_bytes(), name.as_bytes());
    let (mut g, mut n, mut retry) = (0, 0, None);
    while n < name.len() {
        match (glob.get(g), retry) {
            (Some(b'*'), _) => (g, retry) = (g + 1, Some((g + 1, n))),
            (Some(&c), _) if c == b'?' || c == name[n] => (g, n) = (g + 1, n + 1),
            (_, Some((star, from))) => (g, n, retry) = (star, from + 1, Some((star, from + 1))),
            _ => return false,
        }
    }
    glob[g..].iter().all(|&c| c == b'*')
}

/// Whose kernel arguments are copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelArgs {
    /// Nobody's.
    None,
    /// Those of Tensile kernels, and of HIP's copy and fill kernels.
    Gemm,
    /// Every kernel's.
    All,
}

/// What to record.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The APIs whose calls are recorded.
    pub apis: Vec<Domain>,
    /// Whether kernel dispatches are recorded.
    pub kernels: bool,
    /// Whether DMA copies are recorded.
    pub copies: bool,
    /// Patterns of function names. One that starts with `-` leaves functions out.
    pub functions: Vec<String>,
    /// Whether to start paused.
    pub paused: bool,
    /// How long after its start a process begins to record.
    pub delay: Option<Duration>,
    /// For how long it then records.
    pub duration: Option<Duration>,
    /// The most bytes of events that a process keeps.
    pub keep_last: Option<u64>,
    /// Whose kernel arguments are copied.
    pub kernel_args: KernelArgs,
    /// Whether whole code objects are kept.
    pub keep_objects: bool,
    /// Whether launches, allocations and synchronises get a host call stack.
    pub stacks: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            apis: Domain::ALL.into(),
            kernels: true,
            copies: true,
            functions: Vec::new(),
            paused: false,
            delay: None,
            duration: None,
            keep_last: None,
            kernel_args: KernelArgs::Gemm,
            keep_objects: false,
            stacks: false,
        }
    }
}

/// The least value of `keep_last`.
pub const KEEP_LAST_MINIMUM: u64 = 1_000_000;

impl Options {
    /// Reads the `HSATAP_*` variables through `variable`. A bad value keeps its default, and gives
    /// the variable's name and the cause.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> (Self, Vec<(&'static str, String)>) {
        type Setter = fn(&mut Options, &str) -> Result<(), String>;
        let setters: [(&str, Setter); 9] = [
            ("HSATAP_DOMAINS", Self::set_domains),
            ("HSATAP_FUNCTIONS", Self::set_functions),
            ("HSATAP_PAUSED", |o, text| {
                parse_switch(text).map(|on| o.paused = on)
            }),
            ("HSATAP_DELAY", |o, text| {
                parse_duration(text).map(|d| o.delay = Some(d))
            }),
            ("HSATAP_DURATION", |o, text| {
                parse_duration(text).map(|d| o.duration = Some(d))
            }),
            ("HSATAP_KEEP_LAST", Self::set_keep_last),
            ("HSATAP_KERNEL_ARGS", Self::set_kernel_args),
            ("HSATAP_KEEP_OBJECTS", |o, text| {
                parse_switch(text).map(|on| o.keep_objects = on)
            }),
            ("HSATAP_STACKS", |o, text| {
                parse_switch(text).map(|on| o.stacks = on)
            }),
        ];
        let (mut options, mut problems) = (Self::default(), Vec::new());
        for (name, set) in setters {
            let text = variable(name).unwrap_or_default();
            if !text.trim().is_empty() {
                problems.extend(
                    set(&mut options, text.trim())
                        .err()
                        .map(|cause| (name, cause)),
                );
            }
        }
        (options, problems)
    }

    /// Whether calls of this function are recorded.
    pub fn selects(&self, id: ApiId) -> bool {
        let matches = |glob: &str| glob_matches(glob, id.name());
        let mut wanted = self
            .functions
            .iter()
            .filter(|glob| !glob.starts_with('-'))
            .peekable();
        self.apis.contains(&id.domain())
            && (wanted.peek().is_none() || wanted.any(|glob| matches(glob)))
            && !self
                .functions
                .iter()
                .filter_map(|glob| glob.strip_prefix('-'))
                .any(matches)
    }

    fn set_domains(&mut self, text: &str) -> Result<(), String> {
        let text = text.to_lowercase();
        let known = ["hsa", "hip", "roctx", "kernels", "copies", "all"];
        if let Some(word) = list(&text).find(|word| !known.contains(word)) {
            return Err(format!("`{word}` is not one of {}", known.join(", ")));
        }
        let has = |name: &str| list(&text).any(|word| word == name || word == "all");
        self.apis.retain(|domain| has(domain.name()));
        (self.kernels, self.copies) = (has("kernels"), has("copies"));
        Ok(())
    }

    fn set_functions(&mut self, text: &str) -> Result<(), String> {
        for glob in list(text).map(|glob| glob.trim_start_matches('-')) {
            if !ApiId::ALL.iter().any(|id| glob_matches(glob, id.name())) {
                return Err(format!("no HSA, HIP or ROCTx function matches `{glob}`"));
            }
        }
        self.functions = list(text).map(String::from).collect();
        Ok(())
    }

    fn set_keep_last(&mut self, text: &str) -> Result<(), String> {
        let bytes = Some(parse_size(text)?).filter(|bytes| *bytes >= KEEP_LAST_MINIMUM);
        self.keep_last = Some(bytes.ok_or(format!("`{text}` is less than the minimum, 1MB"))?);
        Ok(())
    }

    fn set_kernel_args(&mut self, text: &str) -> Result<(), String> {
        self.kernel_args = match text.to_lowercase().as_str() {
            "none" => KernelArgs::None,
            "gemm" => KernelArgs::Gemm,
            "all" => KernelArgs::All,
            _ => return Err(format!("`{text}` is not one of none, gemm, all")),
        };
        Ok(())
    }
}

/// The variables that give a process its rank under a launcher, the most specific first.
pub const RANK_VARIABLES: [&str; 5] = [
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "SLURM_PROCID",
];

/// Whether a trace keeps this environment variable: it bears on ROCm or on ranks.
pub fn is_recorded_variable(name: &str) -> bool {
    let prefixes = [
        "HSATAP_",
        "HSA_",
        "HIP_",
        "ROCR_",
        "ROCM_",
        "ROC_",
        "ROCP_",
        "ROCPROFILER_",
        "ROCBLAS_",
        "HIPBLASLT_",
        "TENSILE_",
        "AMD_DIRECT_",
        "AMD_SERIALIZE_",
        "AMD_LOG_",
        "DEBUG_CLR_",
        "DEBUG_HIP_",
        "GPU_MAX_",
        "GPU_FORCE_",
        "GPU_DEVICE_",
    ];
    let others = [
        "CUDA_VISIBLE_DEVICES",
        "LD_PRELOAD",
        "LOCAL_RANK",
        "WORLD_SIZE",
        "SLURM_JOB_ID",
    ];
    let secret = ["TOKEN", "SECRET", "PASSW", "KEY", "CREDENTIAL"]
        .iter()
        .any(|s| name.contains(s));
    let known = prefixes.iter().any(|prefix| name.starts_with(prefix)) || others.contains(&name);
    RANK_VARIABLES.contains(&name) || (known && !secret)
}

/// A value for `HSA_TOOLS_LIB` that has `library` before the `others`. Later tools wrap earlier
/// ones, so the first sees what the GPU is really given.
pub fn tools_with(library: &str, others: &str) -> String {
    let escaped = library
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace(' ', "\\ ");
    format!("{escaped} {others}").trim_end().into()
}

/// A list of plugins, with colons between, that means the same from any folder. A bare name that is
/// no file here is left to the loader's search.
pub fn absolute_plugins(list: &str) -> String {
    let absolute = |name: &str| {
        let is_path = name.contains('/') || std::path::Path::new(name).exists();
        std::path::absolute(name)
            .ok()
            .filter(|_| is_path)
            .map_or(name.into(), |path| path.to_string_lossy().into_owned())
    };
    list.split(':')
        .filter(|name| !name.is_empty())
        .map(absolute)
        .collect::<Vec<_>>()
        .join(":")
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ' ', ';']).filter(|word| !word.is_empty())
}

/// Parses `1`, `0`, `yes`, `off` and the like.
pub fn parse_switch(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("`{text}` is neither 1 nor 0")),
    }
}

fn parse_quantity(text: &str, scale: impl Fn(&str) -> Option<f64>) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let value = number.trim().parse::<f64>().ok()? * scale(&unit.to_lowercase())?;
    (0.0..9e18).contains(&value).then(|| value.round() as u64)
}

/// Parses a time such as `250ms` or `1.5s`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let scale = |unit: &str| match unit {
        "ns" => Some(1.0),
        "us" | "µs" | "μs" => Some(1e3),
        "ms" => Some(1e6),
        "" | "s" => Some(1e9),
        "m" | "min" => Some(60e9),
        "h" => Some(3600e9),
        _ => None,
    };
    let nanoseconds = parse_quantity(text.trim(), scale).map(Duration::from_nanos);
    nanoseconds.ok_or_else(|| format!("`{text}` is not a time such as 500us, 250ms, 1.5s or 2m"))
}

/// Parses a size such as `500MB` or `2GiB`. `K`, `M`, `G` and `T` alone are binary units.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let scale = |unit: &str| {
        let Some(power) = unit.get(..1).and_then(|letter| "kmgt".find(letter)) else {
            return ["", "b"].contains(&unit).then_some(1.0);
        };
        match &unit[1..] {
            "" | "ib" => Some(1024f64.powi(power as i32 + 1)),
            "b" => Some(1000f64.powi(power as i32 + 1)),
            _ => None,
        }
    };
    parse_quantity(text.trim(), scale)
        .ok_or(format!("`{text}` is not a size such as 500MB or 2GiB"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> (Options, Vec<(&'static str, String)>) {
        Options::read(|name| {
            pairs
                .iter()
                .find(|pair| pair.0 == name)
                .map(|pair| pair.1.into())
        })
    }

    #[test]
    fn globs_match_whole_names() {
        assert!(glob_matches("hip*Async", "hipMemcpyAsyncAsync"));
        assert!(glob_matches("*", ""));
        assert!(glob_matches("hip?alloc", "hipMalloc"));
        assert!(!glob_matches("hipMalloc", "hipMallocAsync"));
        assert!(!glob_matches("*Free", "hipFreeAsync"));
    }

    #[test]
    fn domains_and_patterns_select_functions() {
        let (options, problems) = read(&[
            ("HSATAP_DOMAINS", "HIP, kernels"),
            ("HSATAP_FUNCTIONS", "hipMem*,-*Async"),
        ]);
        assert_eq!(problems, []);
        assert!(options.kernels && !options.copies);
        assert!(options.selects(ApiId::hipMemcpy));
        assert!(!options.selects(ApiId::hipMemcpyAsync));
        assert!(!options.selects(ApiId::hipFree));
        assert!(!options.selects(ApiId::hsa_init));
    }

    #[test]
    fn a_bad_value_is_named_and_keeps_the_default() {
        let (options, problems) = read(&[("HSATAP_DOMAINS", "cuda"), ("HSATAP_KEEP_LAST", "5")]);
        assert_eq!(options, Options::default());
        assert_eq!(
            problems.iter().map(|p| p.0).collect::<Vec<_>>(),
            ["HSATAP_DOMAINS", "HSATAP_KEEP_LAST"]
        );
    }

    #[test]
    fn quantities_take_units() {
        assert_eq!(parse_duration("1.5 s"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_duration("20µs"), Ok(Duration::from_micros(20)));
        assert_eq!(parse_size("2GiB"), Ok(2 << 30));
        assert_eq!(parse_size("500mb"), Ok(500_000_000));
        for bad in ["", "-1", "1,5s", "NaN", "5 parsecs", "1e99"] {
            assert!(
                parse_duration(bad).is_err() && parse_size(bad).is_err(),
                "{bad}"
            );
        }
    }
}
