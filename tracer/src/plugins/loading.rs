//! Opens plugins, starts them, and finishes them at exit.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use hsatap_plugin::abi::{API_VERSION, Plugin};
use libloading::os::unix::{Library, RTLD_LAZY};

use super::{ARE_ACTIVE, COLLECT_FINISHED, buffers, calls, subscriptions, table};
use crate::config;
use crate::os::{self, ErrnoGuard, Once, failure, process};

/// The exit status of a program that is not started because of its plugins.
const REFUSED: i32 = 2;

static INITIALIZED: Once<Vec<OpenPlugin>> = Once::new();

struct OpenPlugin {
    path: &'static str,
    description: &'static Plugin,
}

/// Opens a library for good, and asks for its description. It gives none if it wants no part.
fn open(path: &str) -> Result<Option<&'static Plugin>, String> {
    type Configure = unsafe extern "C" fn(api_version: u32) -> *const Plugin;

    // SAFETY: the user asked for this library to be run.
    let library = unsafe { Library::open(Some(path), RTLD_LAZY) };
    let library = Box::leak(Box::new(library.map_err(|error| {
        let message = error.to_string();
        message.trim_start_matches(&format!("{path}: ")).to_owned()
    })?));
    // SAFETY: `include/hsatap.h` gives the function this signature.
    let configure = unsafe { library.get::<Configure>(b"hsatap_configure\0") };
    let configure = configure.map_err(|_| "it does not export hsatap_configure")?;
    // SAFETY: as above.
    let description = unsafe { configure(API_VERSION) };

    // SAFETY: it is null, or a description of some version. Each starts with its size and version.
    let Some(&[size, version]) = (unsafe { description.cast::<[u32; 2]>().as_ref() }) else {
        return Ok(None);
    };
    if version > API_VERSION {
        return Err(format!(
            "it needs plugin API version {version}; this hsatap has version {API_VERSION}"
        ));
    }
    if version == 0 || (size as usize) < size_of::<Plugin>() {
        return Err("its size or api_version is not set".into());
    }
    // SAFETY: it is large enough, and the library that holds it is never closed.
    Ok(unsafe { description.as_ref() })
}

/// Opens every plugin. One that cannot be used ends a program that has not started yet.
fn open_all() -> Vec<OpenPlugin> {
    let config = config::get();
    let mut all: Vec<OpenPlugin> = Vec::new();
    for path in config.plugins.split(':').filter(|path| !path.is_empty()) {
        match open(path) {
            Ok(Some(description)) => {
                let is_same = |other: &OpenPlugin| std::ptr::eq(other.description, description);
                if !all.iter().any(is_same) {
                    all.push(OpenPlugin { path, description });
                }
            }
            Ok(None) => {}
            Err(cause) => {
                os::warn(format_args!("cannot use the plugin {path}: {cause}"));
                if config.checks_plugins {
                    process::exit_now(REFUSED);
                }
            }
        }
    }
    all
}

/// Checks the plugins before `main`, once for a whole tree of processes.
pub fn check() {
    if config::get().checks_plugins {
        open_all();
    }
}

/// Starts the plugins, unless that has been done or is being done. A plugin's `initialize` may call
/// the runtime, and so come back here.
pub fn start(collect_finished: fn()) {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if config::get().plugins.is_empty() || HAS_STARTED.swap(true, SeqCst) {
        return;
    }
    let _errno = ErrnoGuard::new();
    COLLECT_FINISHED.get_or_init(|| collect_finished);
    let mut all = open_all();
    ARE_ACTIVE.store(!all.is_empty(), SeqCst);
    subscriptions::refresh();
    all.retain(initialize);
    INITIALIZED.get_or_init(|| all);
    // Handlers run in reverse order, so this one runs before the plugins' own destructors.
    process::at_exit(finish);
}

/// Returns whether it succeeded.
fn initialize(plugin: &OpenPlugin) -> bool {
    let Some(function) = plugin.description.initialize else {
        return true;
    };
    // SAFETY: these are the plugin's own function and data.
    let call = || unsafe { function(&table::API, plugin.description.data) };
    let status = calls::as_callback_inside_runtime(call);
    if status != 0 {
        let path = plugin.path;
        os::warn(format_args!(
            "the plugin {path} failed to initialize, with status {status}"
        ));
    }
    status == 0
}

extern "C" fn finish() {
    failure::guard(|| {
        subscriptions::end_all();
        buffers::flush();
    });
    for plugin in INITIALIZED.get().into_iter().flatten().rev() {
        if let Some(finalize) = plugin.description.finalize {
            // SAFETY: these are the plugin's own function and data.
            unsafe { finalize(plugin.description.data) };
        }
    }
}
