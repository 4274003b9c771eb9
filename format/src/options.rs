//! Recording options. `hsatap record` checks them and hands them to the tracer in the environment.

mod environment;
mod glob;
mod retention;
mod stacks;
mod triggers;
mod values;

use std::time::Duration;

use crate::ops::{Api, ApiId, Domain};

pub use environment::{RANK_VARIABLES, absolute_plugins, is_recorded_variable, tools_with};
pub use glob::glob_matches;
pub use retention::Retention;
pub use stacks::StackFrames;
pub use triggers::{SlowRange, Triggers};
pub use values::{parse_duration, parse_size, parse_switch};

/// The words of `HSATAP_DOMAINS` that name no API.
const OTHER_DOMAINS: [&str; 3] = ["kernels", "copies", "all"];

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
    /// Those of the first three APIs whose calls are recorded. [`Self::records`] tells of any API.
    pub apis: Vec<Domain>,
    /// Whether kernel dispatches are recorded.
    pub kernels: bool,
    /// Whether DMA copies are recorded.
    pub copies: bool,
    /// Patterns of function names. One that starts with `-` leaves functions out, and `-NAME:` all
    /// those of a library that `HSATAP_DOMAINS` does not name.
    pub functions: Vec<String>,
    /// Whether to start paused.
    pub paused: bool,
    /// How long after its start a process begins to record.
    pub delay: Option<Duration>,
    /// For how long it then records.
    pub duration: Option<Duration>,
    /// The most bytes of events that a process keeps. [`Retention`] has the time too.
    pub keep_last: Option<u64>,
    /// Whose kernel arguments are copied.
    pub kernel_args: KernelArgs,
    /// Whether whole code objects are kept.
    pub keep_objects: bool,
    /// Whether launches, copies, allocations and synchronises get a host call stack.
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

/// What [`Options::functions`] has for a library that is left out. It matches no function's name.
/// The fields of [`Options`] are fixed by the first release, so there is no other place for this.
fn exclusion_of(library: Api) -> String {
    format!("-{}:", library.name())
}

/// The least value of `keep_last`.
pub const KEEP_LAST_MINIMUM: u64 = 1_000_000;

/// Takes the text of one variable into the options, or says what is wrong with it.
type Setter = fn(&mut Options, &str) -> Result<(), String>;

const VARIABLES: [(&str, Setter); 9] = [
    ("HSATAP_DOMAINS", Options::set_domains),
    ("HSATAP_FUNCTIONS", Options::set_functions),
    ("HSATAP_PAUSED", Options::set_paused),
    ("HSATAP_DELAY", Options::set_delay),
    ("HSATAP_DURATION", Options::set_duration),
    ("HSATAP_KEEP_LAST", Options::set_keep_last),
    ("HSATAP_KERNEL_ARGS", Options::set_kernel_args),
    ("HSATAP_KEEP_OBJECTS", Options::set_keep_objects),
    ("HSATAP_STACKS", Options::set_stacks),
];

impl Options {
    /// Reads the `HSATAP_*` variables through `variable`. A bad value keeps its default, and gives
    /// the variable's name and the cause.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> (Self, Vec<(&'static str, String)>) {
        let mut options = Self::default();
        let mut problems = Vec::new();
        for (name, set) in VARIABLES {
            let text = variable(name).unwrap_or_default();
            let text = text.trim();
            if text.is_empty() {
                continue;
            }
            if let Err(cause) = set(&mut options, text) {
                problems.push((name, cause));
            }
        }
        (options, problems)
    }

    /// Whether calls of this API are recorded.
    pub fn records(&self, api: Api) -> bool {
        match api.domain() {
            Some(domain) => self.apis.contains(&domain),
            None => !self.functions.contains(&exclusion_of(api)),
        }
    }

    /// The patterns of `HSATAP_FUNCTIONS`.
    pub fn function_patterns(&self) -> impl Iterator<Item = &str> {
        let all = self.functions.iter().map(String::as_str);
        all.filter(|pattern| !pattern.ends_with(':'))
    }

    /// Whether those leave some functions out.
    pub fn filters_functions(&self) -> bool {
        self.function_patterns().next().is_some()
    }

    /// Whether calls of this function are recorded.
    pub fn selects(&self, id: ApiId) -> bool {
        if !self.records(id.api()) {
            return false;
        }

        // Patterns that only leave functions out start from all of them.
        let mut is_wanted = self.functions.iter().all(|glob| glob.starts_with('-'));
        for glob in &self.functions {
            match glob.strip_prefix('-') {
                Some(excluded) if glob_matches(excluded, id.name()) => return false,
                Some(_) => {}
                None => is_wanted |= glob_matches(glob, id.name()),
            }
        }
        is_wanted
    }

    fn set_domains(&mut self, text: &str) -> Result<(), String> {
        let text = text.to_lowercase();
        let known = [&Api::NAMES[..], &OTHER_DOMAINS].concat();
        if let Some(word) = words(&text).find(|word| !known.contains(word)) {
            return Err(format!("`{word}` is not one of {}", known.join(", ")));
        }

        let is_named = |name: &str| words(&text).any(|word| word == name || word == "all");
        self.apis.retain(|domain| is_named(domain.name()));
        let libraries = Api::ALL.into_iter().filter(|api| api.is_library());
        let left_out = libraries.filter(|api| !is_named(api.name()));
        self.functions.extend(left_out.map(exclusion_of));
        self.kernels = is_named("kernels");
        self.copies = is_named("copies");
        Ok(())
    }

    fn set_functions(&mut self, text: &str) -> Result<(), String> {
        for word in words(text) {
            let glob = word.trim_start_matches('-');
            if !ApiId::ALL.iter().any(|id| glob_matches(glob, id.name())) {
                let [others @ .., last] = Api::ALL.map(Api::title);
                let others = others.join(", ");
                return Err(format!("no {others} or {last} function matches `{glob}`"));
            }
        }
        self.functions.extend(words(text).map(String::from));
        Ok(())
    }

    fn set_paused(&mut self, text: &str) -> Result<(), String> {
        self.paused = parse_switch(text)?;
        Ok(())
    }

    fn set_delay(&mut self, text: &str) -> Result<(), String> {
        self.delay = Some(parse_duration(text)?);
        Ok(())
    }

    fn set_duration(&mut self, text: &str) -> Result<(), String> {
        self.duration = Some(parse_duration(text)?);
        Ok(())
    }

    fn set_keep_last(&mut self, text: &str) -> Result<(), String> {
        self.keep_last = Retention::parse(text)?.bytes;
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

    fn set_keep_objects(&mut self, text: &str) -> Result<(), String> {
        self.keep_objects = parse_switch(text)?;
        Ok(())
    }

    fn set_stacks(&mut self, text: &str) -> Result<(), String> {
        self.stacks = StackFrames::parse(text)?.is_some();
        Ok(())
    }
}

/// The items of a list, which may have commas, spaces or semicolons between them.
fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ', ';']).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> (Options, Vec<(&'static str, String)>) {
        Options::read(|wanted| {
            let (_, value) = variables.iter().find(|(name, _)| *name == wanted)?;
            Some(value.to_string())
        })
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
    fn a_list_of_only_exclusions_keeps_the_rest() {
        let (options, _) = read(&[("HSATAP_FUNCTIONS", "-hipFree")]);
        assert!(options.selects(ApiId::hipMalloc));
        assert!(!options.selects(ApiId::hipFree));
    }

    #[test]
    fn every_domain_can_be_asked_for_by_its_name() {
        let (only_rccl, _) = read(&[("HSATAP_DOMAINS", "rccl")]);
        assert!(only_rccl.selects(ApiId::ncclSend) && !only_rccl.selects(ApiId::hipFree));
        for domain in Domain::ALL {
            let (options, _) = read(&[("HSATAP_DOMAINS", domain.name())]);
            assert_eq!(options.apis, [domain]);
            assert!(!options.selects(ApiId::ncclSend) && !options.filters_functions());
        }
    }

    #[test]
    fn a_bad_value_is_named_and_keeps_the_default() {
        let (options, problems) = read(&[("HSATAP_DOMAINS", "cuda"), ("HSATAP_KEEP_LAST", "5")]);
        assert_eq!(options, Options::default());

        let names: Vec<&str> = problems.iter().map(|(name, _)| *name).collect();
        assert_eq!(names, ["HSATAP_DOMAINS", "HSATAP_KEEP_LAST"]);
    }
}
