//! The start and end of the tracer in a process, and its fresh start in a child of `fork`.

use std::ffi::{CString, OsString, c_char, c_int};
use std::path::PathBuf;
use std::sync::{Once, OnceLock};

use hsatap_format::options::{Options, absolute_plugins, parse_switch, tools_with};

use crate::hip::loader;
use crate::{clock, control, hsa, libraries, plugins, recorder, sys, work};

/// What the process was started with.
pub struct Config {
    /// The trace folder. It is absolute, because the program may change folder.
    pub output: PathBuf,
    /// When the tracer was loaded.
    pub start: u64,
    /// The environment then. It is read directly, because bash replaces `getenv` and `setenv`.
    pub environment: Vec<(OsString, OsString)>,
    /// Whether a trace is written.
    pub records: bool,
    /// The plugins, with colons between. Their paths are absolute too.
    pub plugins: String,
    /// Whether this process is the first to have them, and has not started yet.
    pub checks_plugins: bool,
}

impl Config {
    pub fn variable(&self, name: &str) -> Option<&OsString> {
        let found = self
            .environment
            .iter()
            .find(|(key, value)| key == name && !value.is_empty());
        found.map(|(_, value)| value)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.variable(name)
            .map(|value| value.to_string_lossy().into())
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_load() {
    if config().checks_plugins {
        plugins::check();
    }
}

/// Nothing depends on this running, and calls that come after it are still recorded.
extern "C" fn at_exit() {
    let _discreet = sys::Discreet::new();
    recorder::finish();
}

/// Other libraries' constructors can call in before ours has run, so this too is made on first use.
pub fn config() -> &'static Config {
    static CONFIG: OnceLock<Config> = OnceLock::new();
    CONFIG.get_or_init(|| {
        let _discreet = sys::Discreet::new();
        sys::remember_stderr();
        let environment = std::env::vars_os().collect();
        let (output, plugins) = Default::default();
        let mut config = Config {
            output,
            start: clock::now(),
            environment,
            records: true,
            plugins,
            checks_plugins: false,
        };
        config.plugins = absolute_plugins(&config.text("HSATAP_PLUGINS").unwrap_or_default());
        let unasked = !config.plugins.is_empty() && config.variable("HSATAP_OUTPUT").is_none();
        config.records = !unasked
            && config
                .text("HSATAP_NO_TRACE")
                .is_none_or(|text| parse_switch(&text) != Ok(true));
        let output = config.variable("HSATAP_OUTPUT").map(PathBuf::from);
        let output = output.unwrap_or_else(|| format!("hsatap-{}", std::process::id()).into());
        config.output = std::path::absolute(&output).unwrap_or(output);
        prepare_environment(&mut config);
        config
    })
}

/// After a bare `LD_PRELOAD`, sets what `hsatap record` would have set. The program has no threads
/// yet. When the runtime opened the library it may have, and nothing is needed.
fn prepare_environment(config: &mut Config) {
    let Some(own) = libraries::own_path() else {
        return;
    };
    let file_name = own.rsplit('/').next().unwrap_or(&own);
    if !config
        .text("LD_PRELOAD")
        .is_some_and(|list| list.contains(file_name))
    {
        return;
    }
    let set = |name: &std::ffi::CStr, value: OsString, replace: bool| {
        type SetEnv = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;
        let function = loader::lookup(libc::RTLD_NEXT, c"setenv");
        if let (Some(function), Ok(value)) = (function, CString::new(value.into_encoded_bytes())) {
            // SAFETY: this is libc's `setenv`, and both are C strings.
            unsafe {
                std::mem::transmute::<usize, SetEnv>(function)(
                    name.as_ptr(),
                    value.as_ptr(),
                    replace.into(),
                )
            };
        }
    };
    let tools = config.text("HSA_TOOLS_LIB").unwrap_or_default();
    if !tools.contains(file_name) {
        set(c"HSA_TOOLS_LIB", tools_with(&own, &tools).into(), true);
    }
    set(c"HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1".into(), false);
    config.checks_plugins = !config.plugins.is_empty()
        && config.text("HSATAP_CHECKED_PLUGINS").as_ref() != Some(&config.plugins);
    if config.checks_plugins {
        [c"HSATAP_PLUGINS", c"HSATAP_CHECKED_PLUGINS"]
            .iter()
            .for_each(|name| set(name, config.plugins.clone().into(), true));
    }
    if config.records
        && config
            .variable("HSATAP_OUTPUT")
            .is_none_or(|given| *given != config.output)
    {
        set(c"HSATAP_OUTPUT", config.output.clone().into(), true);
    }
}

pub fn options() -> &'static Options {
    static OPTIONS: OnceLock<Options> = OnceLock::new();
    OPTIONS.get_or_init(|| {
        let (options, problems) = Options::read(|name| config().text(name));
        for (name, cause) in problems {
            sys::warn(format_args!("ignoring {name}: {cause}"));
        }
        options
    })
}

/// Gets ready to record. A process that never meets ROCm never comes here.
pub fn activate() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        clock::choose(
            config()
                .text("HSATAP_CLOCK")
                .is_none_or(|name| name != "boottime"),
        );
        // SAFETY: the handlers only store to atomics and remove a mapping.
        unsafe { libc::pthread_atfork(None, Some(recorder::note_fork), Some(in_forked_child)) };
        control::start();
    });
    plugins::start();
}

extern "C" fn in_forked_child() {
    plugins::forget_after_fork();
    work::forget_after_fork();
    hsa::forget_after_fork();
    libraries::forget_after_fork();
    recorder::forget_after_fork();
}
