//! What the user asked for: the environment that the process started with, the options in it, and
//! the mask that says which calls are recorded now.

mod children;
pub mod mask;

use std::ffi::OsString;
use std::path::PathBuf;

use hsatap_format::options::{Options, Retention, StackFrames, Triggers};
use hsatap_format::options::{absolute_plugins, parse_switch};

use crate::os::{self, ErrnoGuard, Once, clock};

/// The variables that the process had when the tracer was loaded. They are read directly, because
/// bash replaces `getenv`.
pub struct Environment(pub Vec<(OsString, OsString)>);

impl Environment {
    /// A variable's value, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&OsString> {
        let mut variables = self.0.iter();
        let (_, value) = variables.find(|(key, value)| key == name && !value.is_empty())?;
        Some(value)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name)?.to_string_lossy().into())
    }
}

/// What is settled as soon as the tracer is loaded.
pub struct Config {
    pub environment: Environment,
    /// When the tracer was loaded, in nanoseconds.
    pub start: u64,
    /// Whether a trace is written.
    pub writes_trace: bool,
    /// The trace folder. It is absolute, because the program may change folder.
    pub output: PathBuf,
    /// The plugins, with colons between. Their paths are absolute too.
    pub plugins: String,
    /// Whether this process is the first of its tree to have those plugins, and was preloaded.
    pub checks_plugins: bool,
}

impl Config {
    fn from_environment(environment: Environment, is_preloaded: bool) -> Self {
        let plugins = absolute_plugins(&environment.text("HSATAP_PLUGINS").unwrap_or_default());
        let checked_plugins = environment.text("HSATAP_CHECKED_PLUGINS");
        let has_unchecked_plugins = !plugins.is_empty() && checked_plugins != Some(plugins.clone());

        let given_output = environment.get("HSATAP_OUTPUT");
        let wants_only_plugins = !plugins.is_empty() && given_output.is_none();
        let no_trace = environment.text("HSATAP_NO_TRACE").unwrap_or_default();
        let refuses_trace = parse_switch(&no_trace) == Ok(true);

        let output = match given_output {
            Some(folder) => PathBuf::from(folder),
            None => PathBuf::from(format!("hsatap-{}", std::process::id())),
        };
        Self {
            start: clock::now(),
            writes_trace: !wants_only_plugins && !refuses_trace,
            output: std::path::absolute(&output).unwrap_or(output),
            plugins,
            checks_plugins: is_preloaded && has_unchecked_plugins,
            environment,
        }
    }
}

/// Other libraries' constructors can call in before ours has run, so this is made on first use.
pub fn get() -> &'static Config {
    static CONFIG: Once<Config> = Once::new();
    CONFIG.get_or_init(|| {
        let _errno = ErrnoGuard::new();
        os::remember_stderr();
        let environment = Environment(std::env::vars_os().collect());
        let is_preloaded = children::is_tracer_in(&environment, "LD_PRELOAD");
        let config = Config::from_environment(environment, is_preloaded);
        if is_preloaded {
            children::complete_environment(&config);
        }
        config
    })
}

/// They are read only in a process that meets ROCm, so that a bad value is not reported by every
/// shell and tool of a job.
pub fn options() -> &'static Options {
    static OPTIONS: Once<Options> = Once::new();
    OPTIONS.get_or_init(|| {
        let (options, problems) = Options::read(|name| get().environment.text(name));
        for (name, cause) in problems {
            os::warn(format_args!("ignoring {name}: {cause}"));
        }
        options
    })
}

/// How much of its past the process keeps. [`options`] reports a bad value.
pub fn retention() -> Retention {
    let text = get().environment.text("HSATAP_KEEP_LAST");
    let given = text.and_then(|text| Retention::parse(&text).ok());
    given.unwrap_or_default()
}

/// What `hsatap record` takes snapshots on. It has checked the value.
pub fn triggers() -> Triggers {
    let text = get().environment.text("HSATAP_SNAPSHOT_ON");
    Triggers::parse(&text.unwrap_or_default()).unwrap_or_default()
}

/// Whether a queue may have its ring in device memory, where the program asks for that.
pub fn keeps_device_rings() -> bool {
    const NAME: &str = "HSATAP_KEEP_DEVICE_RINGS";
    static KEEPS: Once<bool> = Once::new();
    *KEEPS.get_or_init(|| {
        let Some(text) = get().environment.text(NAME) else {
            return false;
        };
        parse_switch(text.trim()).unwrap_or_else(|cause| {
            os::warn(format_args!("ignoring {NAME}: {cause}"));
            false
        })
    })
}

/// Which frames the stacks have, if the options ask for stacks.
#[inline]
pub fn stack_frames() -> StackFrames {
    static FRAMES: Once<StackFrames> = Once::new();
    *FRAMES.get_or_init(|| {
        let text = get().environment.text("HSATAP_STACKS").unwrap_or_default();
        let frames = StackFrames::parse(&text).ok().flatten();
        frames.unwrap_or(StackFrames::All)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config_of(variables: &[(&str, &str)]) -> Config {
        let pairs = variables
            .iter()
            .map(|(name, value)| (name.into(), value.into()));
        Config::from_environment(Environment(pairs.collect()), true)
    }

    #[test]
    fn plugins_alone_write_no_trace_unless_a_folder_is_named() {
        let plugin = ("HSATAP_PLUGINS", "/p.so");
        let output = ("HSATAP_OUTPUT", "/t");
        assert!(config_of(&[]).writes_trace);
        assert!(!config_of(&[plugin]).writes_trace);
        assert!(config_of(&[plugin, output]).writes_trace);
        assert!(!config_of(&[output, ("HSATAP_NO_TRACE", "yes")]).writes_trace);
    }

    #[test]
    fn plugins_are_checked_once_in_a_tree_of_processes() {
        let plugin = ("HSATAP_PLUGINS", "/p.so");
        assert!(config_of(&[plugin]).checks_plugins);
        assert!(!config_of(&[plugin, ("HSATAP_CHECKED_PLUGINS", "/p.so")]).checks_plugins);
        assert!(config_of(&[plugin, ("HSATAP_CHECKED_PLUGINS", "/q.so")]).checks_plugins);
    }
}
