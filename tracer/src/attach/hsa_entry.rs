//! The ways in to HSA, and the end of the runtime's life.
//!
//! ROCr calls `OnLoad` in each of its tools. AMD's builds first offer their tables to
//! rocprofiler-register, and load no tools if rocprofiler-sdk takes them. So a preloaded tracer
//! stands in front of that library too.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use hsatap_format::entry;
use hsatap_format::ops::Api;

use super::hsa_tables::{self, Header, LateSlots};
use super::{binding, hooks, on_slow_path};
use crate::api::hsa::{MemoryFault, Runtime};
use crate::api::{Hook, functions, hook};
use crate::config::mask;
use crate::emit::call::{self, Stream};
use crate::emit::pace::Pace;
use crate::os::{ErrnoGuard, Once, failure, libraries, process};
use crate::{code, emit, gpu, recorder};

pub const REGISTER_SYMBOL: &CStr = c"rocprofiler_register_library_api_table";
pub const INIT_SYMBOL: &CStr = c"hsa_init";

/// The runtime's count of `hsa_init` calls, as far as we have seen them. It is 0 while we are not
/// installed.
static USERS: AtomicU32 = AtomicU32::new(0);
/// Whether the runtime will say when it shuts down. That is surer than the count, which misses a
/// thread that entered `hsa_init` while the first call was running.
static GETS_UNLOAD: AtomicBool = AtomicBool::new(false);

/// From ROCm 5.3, a loaded library that exports this is a tool. A low number loads first, under
/// other tools, where it sees what the GPU is really given.
#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 10;

/// The runtime hands out its tables inside the first `hsa_init`, too late for a wrapper in them to
/// see that call. So a preloaded tracer stands in front of this one function.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_init() {
    naked_asm!("mov rdi, [rsp]", "jmp {init}", init = sym init_for_caller)
}

unsafe extern "C-unwind" fn init_for_caller(caller: usize) -> u32 {
    use functions::hsa_init::{Args, FUNCTION};
    /// Only a weak reference gets this, in a process that has no HSA runtime.
    const HSA_STATUS_ERROR: u32 = 0x1000;

    let find = || {
        let _errno = ErrnoGuard::new();
        binding::find_for_caller_or_anywhere(caller, INIT_SYMBOL)
    };
    let Some(real) = failure::guard(find).flatten() else {
        return HSA_STATUS_ERROR;
    };
    // SAFETY: it is the function that ours hides, which takes no arguments.
    let init =
        || unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn() -> u32>(real)() };

    let is_first = USERS.load(SeqCst) == 0;
    let is_wanted = || {
        crate::START();
        recorder::mark_in_use();
        mask::flags(FUNCTION.id) & mask::RECORD != 0
    };
    if is_first && on_slow_path(is_wanted) == Some(true) {
        call::record(
            FUNCTION,
            Pace::Timed,
            Args {},
            Stream::None,
            init,
            0,
            |_, _| {},
        )
    } else {
        init()
    }
}

/// It always succeeds: ROCm 5.2 closes a tool that fails, and still calls it at shutdown.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(root: *const Header, _: u64, _: u64, _: *const *const c_char) -> bool {
    // SAFETY: the runtime passes its root table.
    unsafe { install(root, "OnLoad") }.finish();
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

/// Most wrappers go in before the SDK gets the table, so that they are under it as under any tool.
/// [`LateSlots`] says why some go in afterwards.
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

    // SAFETY: the caller passes null or a C string.
    let is_hsa = !name.is_null() && unsafe { CStr::from_ptr(name) } == c"hsa";
    let late_slots = if is_hsa && count > 0 && !tables.is_null() {
        // SAFETY: the runtime passes `count` tables, of which the first is its root table.
        unsafe { install(*tables, "rocprofiler-register") }
    } else {
        LateSlots::default()
    };

    // `import` is a function of the library that is registering.
    let real = on_slow_path(|| binding::find_for_caller(import, REGISTER_SYMBOL)).flatten();
    let status = real.map_or(NO_TOOLS, |real| {
        // SAFETY: it is the function that ours hides, and the arguments are the caller's.
        unsafe {
            let register = std::mem::transmute::<usize, Register>(real);
            register(name, import, version, tables, count, id)
        }
    });
    late_slots.finish();
    status
}

/// Starts to trace HSA, unless that has been done by another route.
///
/// # Safety
/// `root` must be null or the runtime's root table.
pub unsafe fn install(root: *const Header, route: &str) -> LateSlots {
    if root.is_null() || USERS.compare_exchange(0, 1, SeqCst, SeqCst).is_err() {
        return LateSlots::default();
    }
    let patch = || {
        crate::START();
        recorder::mark_in_use();
        let mut all_hooks = hooks::of_hsa();
        add_life_hooks(&mut all_hooks);
        // SAFETY: the caller's promise.
        emit::has_audience().then(|| unsafe { hsa_tables::patch(root, all_hooks) })
    };
    let Some(patched) = on_slow_path(patch).flatten() else {
        return LateSlots::default();
    };

    on_slow_path(|| {
        emit::entry(entry::Runtime {
            api: Api::Hsa.name().into(),
            path: libraries::path_holding(patched.address_in_runtime),
            route: route.into(),
        });
        if let Some(runtime) = patched.runtime {
            start_following(runtime);
        }
    });
    patched.late_slots
}

fn start_following(runtime: Runtime) {
    code::agents::record_all(runtime);
    runtime.on_event(on_event);
    if !runtime.has_loader() {
        emit::notice("kernels have no names: the HSA runtime has no loader extension".into());
    }

    // Exit handlers run in reverse order, so this one runs before the runtime's destructors.
    extern "C" fn at_exit() {
        gpu::collect_at_last();
    }
    static REGISTERED: Once<()> = Once::new();
    REGISTERED.get_or_init(|| process::at_exit(at_exit));
}

/// The runtime aborts the process after most events, so this is the last chance to collect times.
fn on_event(fault: Option<MemoryFault>) {
    if let Some(fault) = fault {
        on_slow_path(|| code::agents::record_fault(&fault));
    }
    gpu::collect_at_last();
}

/// The runtime is still usable here. Afterwards every handle is stale.
fn uninstall() {
    on_slow_path(|| {
        gpu::shut_down();
        code::objects::unload_all();
    });
    // SAFETY: there is no slot to keep readable.
    unsafe { Runtime::set_write_index_slot(None) };
}

/// A table that came through rocprofiler-register may get no `OnUnload`, so the users are counted.
fn add_life_hooks(hooks: &mut Vec<Hook>) {
    hook!(hooks, [hsa_init], |call| {
        let status = call.forward();
        if status == hooks::SUCCESS {
            USERS.fetch_add(1, SeqCst);
        }
        status
    });
    hook!(hooks, [hsa_shut_down], |call| {
        let count_down = |users: u32| users.checked_sub(1);
        if !GETS_UNLOAD.load(SeqCst) && USERS.fetch_update(SeqCst, SeqCst, count_down) == Ok(1) {
            uninstall();
        }
        call.forward()
    });
}
