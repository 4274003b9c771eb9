//! `libhsatap_rocprofiler.so`: hsatap as a tool of rocprofiler-sdk, for `ROCP_TOOL_LIBRARIES`.
//!
//! It asks the SDK for the runtimes' tables, and hands them to `libhsatap.so`, which lies beside it.
//! The two are apart because a preloaded library that exported `rocprofiler_configure` would make
//! AMD's builds load the SDK, or abort where there is none.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::Write;

/// HSA, HIP, HIP's compiler table, and ROCTx's three.
const TABLES: c_int = 0x3f;
const NAME: &CStr = c"hsatap";

type Attach = unsafe extern "C" fn(c_int, u64, *mut c_void);
type OnTable = unsafe extern "C" fn(c_int, u64, u64, *const *mut c_void, u64, Attach);
type AtTable = unsafe extern "C" fn(OnTable, c_int, Attach) -> c_int;

/// `rocprofiler_tool_configure_result_t`.
#[repr(C)]
struct Configuration {
    size: usize,
    initialize: extern "C" fn(usize, usize) -> c_int,
    finalize: extern "C" fn(usize),
    data: usize,
}

extern "C" fn initialize(_: usize, _: usize) -> c_int {
    0
}

/// The trace is whole at every moment, so there is nothing to finish.
extern "C" fn finalize(_: usize) {}

static CONFIGURATION: Configuration = Configuration {
    size: size_of::<Configuration>(),
    initialize,
    finalize,
    data: 0,
};

unsafe extern "C" fn on_table(
    kind: c_int,
    version: u64,
    _: u64,
    tables: *const *mut c_void,
    count: u64,
    attach: Attach,
) {
    if count > 0 && !tables.is_null() {
        // SAFETY: the SDK passes `count` tables, and the data that it was given.
        unsafe { attach(kind, version, *tables) };
    }
}

fn symbol(handle: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string, and the handle is the loader's.
    Some(unsafe { libc::dlsym(handle, name.as_ptr()) }).filter(|found| !found.is_null())
}

fn open(path: &CStr, flags: c_int) -> Option<*mut c_void> {
    // SAFETY: the path is a C string. Only our own library is ever loaded by it.
    Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags) })
        .filter(|handle| !handle.is_null())
}

fn find_tracer() -> Option<*mut c_void> {
    let beside = || {
        // SAFETY: zeroes are a valid `Dl_info`, and on success its file name is a C string.
        let own = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(find_tracer as *const c_void, &mut info) != 0)
                .then(|| CStr::from_ptr(info.dli_fname).to_bytes())?
        };
        let folder = &own[..own
            .iter()
            .rposition(|byte| *byte == b'/')
            .map_or(0, |slash| slash + 1)];
        open(
            &CString::new([folder, b"libhsatap.so"].concat()).ok()?,
            libc::RTLD_LOCAL,
        )
    };
    symbol(libc::RTLD_DEFAULT, c"hsatap_attach_table")
        .or_else(|| symbol(beside()?, c"hsatap_attach_table"))
}

/// The SDK may have been opened locally, where only its own handle finds it.
fn find_sdk() -> Option<*mut c_void> {
    let name = c"rocprofiler_at_intercept_table_registration";
    let files = [
        c"librocprofiler-sdk.so.1",
        c"librocprofiler-sdk.so.0",
        c"librocprofiler-sdk.so",
    ];
    symbol(libc::RTLD_DEFAULT, name).or_else(|| {
        files
            .iter()
            .find_map(|file| symbol(open(file, libc::RTLD_NOLOAD)?, name))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_configure(
    _: u32,
    _: *const c_char,
    _: u32,
    client: *mut usize,
) -> Option<&'static Configuration> {
    let register = || {
        let (tracer, sdk) = (
            find_tracer().ok_or("libhsatap.so is not beside this library")?,
            find_sdk().ok_or("the SDK does not offer its tables")?,
        );
        // SAFETY: the two functions have these signatures.
        let status = unsafe {
            std::mem::transmute::<*mut c_void, AtTable>(sdk)(
                on_table,
                TABLES,
                std::mem::transmute::<*mut c_void, Attach>(tracer),
            )
        };
        if status == 0 {
            Ok(())
        } else {
            Err("the SDK refused to hand over its tables")
        }
    };
    register()
        .map_err(|cause| writeln!(std::io::stderr(), "hsatap: nothing is traced: {cause}"))
        .ok()?;
    // From ROCm 7 the client's ID starts with its size. Before, it starts with the name, still null.
    // SAFETY: the SDK passes its own struct, in which the name is the first or the second word.
    unsafe {
        if let Some(&first) = client.as_ref() {
            *client.add((16..4096).contains(&first).into()) = NAME.as_ptr() as usize;
        }
    }
    Some(&CONFIGURATION)
}
