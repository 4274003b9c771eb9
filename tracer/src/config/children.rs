//! The variables that the runtime and child processes need, which a bare `LD_PRELOAD` leaves unset.

use hsatap_format::options::tools_with;

use super::{Config, Environment};
use crate::os::libraries;
use crate::os::process::set_variable;

/// Whether a variable that lists libraries has one with this library's file name.
pub fn is_tracer_in(environment: &Environment, variable: &str) -> bool {
    let path = &libraries::own().path;
    let file_name = path.rsplit('/').next().unwrap_or(path);
    let list = environment.text(variable).unwrap_or_default();
    !file_name.is_empty() && list.contains(file_name)
}

/// Sets what `hsatap record` would have set.
pub fn complete_environment(config: &Config) {
    let environment = &config.environment;
    if !is_tracer_in(environment, "HSA_TOOLS_LIB") {
        let others = environment.text("HSA_TOOLS_LIB").unwrap_or_default();
        let tools = tools_with(&libraries::own().path, &others);
        set_variable(c"HSA_TOOLS_LIB", tools.as_ref());
    }

    if config.checks_plugins {
        set_variable(c"HSATAP_PLUGINS", config.plugins.as_ref());
        set_variable(c"HSATAP_CHECKED_PLUGINS", config.plugins.as_ref());
    }

    // Children must use the same folder, wherever they run and whatever their process ID is.
    let given_output = environment.get("HSATAP_OUTPUT");
    if config.writes_trace && given_output.is_none_or(|given| *given != config.output) {
        set_variable(c"HSATAP_OUTPUT", config.output.as_ref());
    }
}
