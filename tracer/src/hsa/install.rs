//! The ways in: `OnLoad`, and rocprofiler-register.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use hsatap_format::entry::Runtime;

use super::tables::{self, Header};
use super::{agents, objects};
use crate::api::{self, hooks};
use crate::hip::loader::{self, Opened};
use crate::{libraries, plugins, recorder, setup, sys, work};

/// The runtime's count of `hsa_init` calls, as far as we have seen them. 0 while not installed.
static USERS: AtomicU32 = AtomicU32::new(0);
/// Whether the runtime will say when it shuts down. That is surer than the count, which misses a
/// thread that entered `hsa_init` while the first call was running.
static GETS_UNLOAD: AtomicBool = AtomicBool::new(false);

/// From ROCm 5.3, a loaded library that exports this is a tool. A low number loads first, under
/// other tools, where it sees what the GPU is really given.
#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 10;

/// It always succeeds: ROCm 5.2 closes a tool that fails, and still calls it at shutdown.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(root: *const Header, _: u64, _: u64, _: *const *const c_char) -> bool {
    // SAFETY: the runtime passes its root table.
    unsafe { install(root, "OnLoad") };
    GETS_UNLOAD.store(true, SeqCst);
    true
}

#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    GETS_UNLOAD.store(false, SeqCst);
    if USERS.swap(0, SeqCst) > 0 {
        uninstall();
    }
}

pub const REGISTER_SYMBOL: &CStr = c"rocprofiler_register_library_api_table";

/// AMD's builds offer their tables here first, and skip `OnLoad` tools if anyone takes them. The
/// table is patched before it is passed on, so that we are under the SDK as under any tool.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rocprofiler_register_library_api_table(
    name: *const c_char,
    import: usize,
    version: u32,
    tables: *const *const Header,
    count: u64,
    id: usize,
) -> c_int {
    type Register = unsafe extern "C-unwind" fn(
        *const c_char,
        usize,
        u32,
        *const *const Header,
        u64,
        usize,
    ) -> c_int;
    const NO_TOOLS: c_int = 1;
    let discreet = sys::Discreet::new();
    let in_caller = || {
        loader::lookup(
            Opened::new(&libraries::holding(import)?.1)?.0,
            REGISTER_SYMBOL,
        )
    };
    let real = loader::lookup(libc::RTLD_NEXT, REGISTER_SYMBOL).or_else(in_caller);
    // SAFETY: the caller passes a name and `count` tables, and `real` has this signature.
    unsafe {
        if !name.is_null() && CStr::from_ptr(name) == c"hsa" && count > 0 && !tables.is_null() {
            install(*tables, "rocprofiler-register");
        }
        drop(discreet);
        let real = real.map(|real| std::mem::transmute::<usize, Register>(real));
        real.map_or(NO_TOOLS, |real| {
            real(name, import, version, tables, count, id)
        })
    }
}

/// # Safety
/// `root` must be null or the runtime's root table.
pub unsafe fn install(root: *const Header, route: &str) {
    let _discreet = sys::Discreet::new();
    if root.is_null() || USERS.compare_exchange(0, 1, SeqCst, SeqCst).is_err() {
        return;
    }
    setup::activate();
    recorder::mark_in_use();
    if recorder::existing().is_none() && !plugins::are_active() {
        return;
    }
    let own = hooks![hsa_init => init, hsa_shut_down => shut_down];
    // SAFETY: the caller passes the root table.
    let patched =
        unsafe { tables::patch(root, &[&own[..], &objects::HOOKS, &work::hooks()].concat()) };
    let path =
        libraries::holding(patched.runtime).map(|(_, library)| libraries::real_path(&library.path));
    recorder::write(Runtime {
        api: "hsa".into(),
        path: path.unwrap_or_default(),
        route: route.into(),
    });
    if patched.hooked {
        // SAFETY: the core and AMD tables are bound.
        unsafe {
            agents::record();
            objects::start();
        }
        plugins::deliver();
        // Handlers run in reverse order, so this one runs before the runtime's destructors.
        static AT_EXIT: Once = Once::new();
        extern "C" fn at_exit() {
            work::collect_finished();
        }
        // SAFETY: the library is never unloaded.
        AT_EXIT.call_once(|| unsafe {
            libc::atexit(at_exit);
        });
    }
}

/// The runtime is still usable here. Afterwards every handle is stale.
fn uninstall() {
    let _discreet = sys::Discreet::new();
    work::shut_down();
    objects::unload_all();
    plugins::deliver();
}

unsafe extern "C-unwind" fn init() -> u32 {
    // SAFETY: a hook is bound only together with its real function.
    let status = unsafe { api::hsa_init::real()() };
    USERS.fetch_add((status == 0).into(), SeqCst);
    status
}

/// A table that came through rocprofiler-register gets no `OnUnload`.
unsafe extern "C-unwind" fn shut_down() -> u32 {
    if !GETS_UNLOAD.load(SeqCst)
        && USERS.fetch_update(SeqCst, SeqCst, |users| users.checked_sub(1)) == Ok(1)
    {
        uninstall();
    }
    // SAFETY: a hook is bound only together with its real function.
    unsafe { api::hsa_shut_down::real()() }
}
