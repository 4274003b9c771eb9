//! Hosts plugins: loads them, and gives them the table of `include/hsatap.h`.

mod arguments;
mod buffers;
mod calls;
mod contexts;
mod events;
mod table;

use std::ffi::{CStr, CString};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub use buffers::{Note, complete, note};
pub use calls::{Watch, origin};
pub use contexts::{is_watched, work_watchers};
pub use events::{announce, deliver};
use hsatap_plugin::abi::{API_VERSION, Plugin};

use crate::hip::loader;
use crate::{setup, sys};

/// The exit status of a program that is not started because of its plugins.
const REFUSED: i32 = 2;

static ACTIVE: AtomicBool = AtomicBool::new(false);
static INITIALIZED: OnceLock<Vec<&'static Plugin>> = OnceLock::new();

/// Whether any plugin has been started.
#[inline]
pub fn are_active() -> bool {
    ACTIVE.load(std::sync::atomic::Ordering::Relaxed)
}

fn open(path: &str) -> Result<Option<&'static Plugin>, String> {
    let name = CString::new(path).map_err(|error| error.to_string())?;
    // SAFETY: the user asked for this library to be run. `hsatap_configure` has this signature, and
    // every version's description starts with its size and version.
    unsafe {
        let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY);
        if handle.is_null() {
            return Err(CStr::from_ptr(libc::dlerror())
                .to_string_lossy()
                .trim_start_matches(&format!("{path}: "))
                .into());
        }
        let configure = loader::lookup(handle, c"hsatap_configure")
            .ok_or("it does not export hsatap_configure")?;
        let plugin = std::mem::transmute::<usize, unsafe extern "C" fn(u32) -> *const Plugin>(
            configure,
        )(API_VERSION);
        match plugin.cast::<[u32; 2]>().as_ref() {
            Some(&[_, version]) if version > API_VERSION => Err(format!(
                "it needs plugin API version {version}; this hsatap has version {API_VERSION}"
            )),
            Some(&[size, version]) if version == 0 || (size as usize) < size_of::<Plugin>() => {
                Err("its size or api_version is not set".into())
            }
            _ => Ok(plugin.as_ref()),
        }
    }
}

/// Opens every plugin. One that cannot be used ends a program that has not started yet.
fn open_all(may_refuse: bool) -> Vec<(String, &'static Plugin)> {
    let mut all: Vec<(String, &'static Plugin)> = Vec::new();
    for path in setup::config()
        .plugins
        .split(':')
        .filter(|path| !path.is_empty())
    {
        match open(path) {
            Ok(plugin) => all.extend(
                plugin
                    .filter(|new| !all.iter().any(|old| std::ptr::eq(old.1, *new)))
                    .map(|plugin| (path.into(), plugin)),
            ),
            Err(cause) => {
                sys::warn(format_args!("cannot use the plugin {path}: {cause}"));
                if may_refuse {
                    // SAFETY: it takes no pointer.
                    unsafe { libc::_exit(REFUSED) };
                }
            }
        }
    }
    all
}

/// Checks the plugins before `main`, once for a whole tree of processes.
pub fn check() {
    open_all(true);
}

/// Starts the plugins, unless that has been done.
pub fn start() {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if setup::config().plugins.is_empty() || STARTED.swap(true, SeqCst) {
        return;
    }
    let _discreet = sys::Discreet::new();
    let mut all = open_all(setup::config().checks_plugins);
    ACTIVE.store(!all.is_empty(), SeqCst);
    crate::control::apply();
    all.retain(|(path, plugin)| {
        let status = calls::in_runtime(|| {
            plugin
                .initialize
                // SAFETY: these are the plugin's own function and data.
                .map_or(0, |initialize| unsafe {
                    initialize(&table::API, plugin.data)
                })
        });
        if status != 0 {
            sys::warn(format_args!(
                "the plugin {path} failed to initialize, with status {status}"
            ));
        }
        status == 0
    });
    INITIALIZED.get_or_init(|| all.into_iter().map(|(_, plugin)| plugin).collect());
    // Handlers run in reverse order, so this runs before the plugins' own destructors.
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(finish) };
}

extern "C" fn finish() {
    contexts::stop_all();
    buffers::flush();
    for plugin in INITIALIZED.get().into_iter().flatten().rev() {
        // SAFETY: these are the plugin's own function and data.
        plugin
            .finalize
            .inspect(|finalize| unsafe { finalize(plugin.data) });
    }
}

pub fn forget_after_fork() {
    buffers::forget_after_fork();
    calls::forget_after_fork();
}
