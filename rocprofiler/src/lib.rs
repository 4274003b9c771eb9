//! `libhsatap_rocprofiler.so`: hsatap as a tool of rocprofiler-sdk, for `ROCP_TOOL_LIBRARIES`.
//!
//! It asks the SDK for the runtimes' tables, and hands them to `libhsatap.so`, which lies beside it.
//! The two are apart because a preloaded library that exported `rocprofiler_configure` would make
//! AMD's builds load the SDK, or abort where there is none.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY};

/// The bits of HSA's table, HIP's two, and ROCTx's three.
const WANTED_TABLES: c_int = 0x3f;
const CLIENT_NAME: &CStr = c"hsatap";
const SDK_FILES: [&str; 3] = [
    "librocprofiler-sdk.so.1",
    "librocprofiler-sdk.so.0",
    "librocprofiler-sdk.so",
];

/// The tracer's `hsatap_attach_table`.
type AttachTable = unsafe extern "C" fn(kind: c_int, version: u64, table: *mut c_void);
/// The SDK's callback for each table. Its last argument is the data that it was registered with.
type OnTable = unsafe extern "C" fn(c_int, u64, u64, *const *mut c_void, u64, AttachTable);
/// The SDK's `rocprofiler_at_intercept_table_registration`.
type RequestTables = unsafe extern "C" fn(OnTable, kinds: c_int, data: AttachTable) -> c_int;

/// `rocprofiler_tool_configure_result_t`.
#[repr(C)]
struct Configuration {
    size: usize,
    initialize: extern "C" fn(finalize: usize, data: usize) -> c_int,
    finalize: extern "C" fn(data: usize),
    data: usize,
}

static CONFIGURATION: Configuration = Configuration {
    size: size_of::<Configuration>(),
    initialize,
    finalize,
    data: 0,
};

/// The tracer starts when it gets its first table.
extern "C" fn initialize(_: usize, _: usize) -> c_int {
    0
}

/// The trace is whole at every moment, so there is nothing to finish.
extern "C" fn finalize(_: usize) {}

unsafe extern "C" fn on_table(
    kind: c_int,
    version: u64,
    _instance: u64,
    tables: *const *mut c_void,
    count: u64,
    attach: AttachTable,
) {
    if count > 0 && !tables.is_null() {
        // SAFETY: the SDK passes `count` tables, and the data that it was given.
        unsafe { attach(kind, version, *tables) };
    }
}

/// Looks a function up, and keeps its library open for good.
///
/// # Safety
/// `F` must be the function's type.
unsafe fn function_in<F: Copy>(library: Library, name: &CStr) -> Option<F> {
    let library = Box::leak(Box::new(library));
    // SAFETY: the caller's promise.
    let symbol = unsafe { library.get::<F>(name.to_bytes_with_nul()) };
    symbol.ok().map(|symbol| *symbol)
}

fn own_path() -> Option<PathBuf> {
    // SAFETY: zeroes are a valid `Dl_info`, and after a success its file name is a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(own_path as *const c_void, &mut info) == 0 {
            return None;
        }
        let name = CStr::from_ptr(info.dli_fname).to_bytes();
        Some(Path::new(OsStr::from_bytes(name)).into())
    }
}

/// A tracer that is preloaded comes first, so that the process has only one.
fn find_tracer() -> Option<AttachTable> {
    let name = c"hsatap_attach_table";
    // SAFETY: the function has this type, and the only library that is opened is our own.
    unsafe {
        function_in(Library::this(), name).or_else(|| {
            let path = own_path()?.with_file_name("libhsatap.so");
            function_in(Library::open(Some(path), RTLD_LAZY).ok()?, name)
        })
    }
}

/// The SDK may have been opened locally, where only its own handle finds it.
fn find_sdk() -> Option<RequestTables> {
    let name = c"rocprofiler_at_intercept_table_registration";
    // SAFETY: the function has this type, and no library is loaded.
    unsafe {
        let in_file = |file: &&str| {
            let library = Library::open(Some(file), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
            function_in(library, name)
        };
        function_in(Library::this(), name).or_else(|| SDK_FILES.iter().find_map(in_file))
    }
}

fn request_tables() -> Result<(), &'static str> {
    let attach = find_tracer().ok_or("libhsatap.so is not beside this library")?;
    let request = find_sdk().ok_or("the SDK does not offer its tables")?;
    // SAFETY: the callback takes this kind of data.
    match unsafe { request(on_table, WANTED_TABLES, attach) } {
        0 => Ok(()),
        _ => Err("the SDK refused to hand over its tables"),
    }
}

/// From ROCm 7, the client's ID starts with its size, and its name comes second. Before that, it
/// starts with the name, which is still null.
///
/// # Safety
/// `client` must be the SDK's `rocprofiler_client_id_t`.
unsafe fn set_name(client: *mut usize) {
    // SAFETY: in either layout the struct has at least two words.
    unsafe {
        let starts_with_size = (16..4096).contains(&*client);
        let name = client.add(starts_with_size.into());
        *name = CLIENT_NAME.as_ptr() as usize;
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_configure(
    _version: u32,
    _version_text: *const c_char,
    _priority: u32,
    client: *mut usize,
) -> Option<&'static Configuration> {
    if let Err(cause) = request_tables() {
        let _ = writeln!(std::io::stderr(), "hsatap: nothing is traced: {cause}");
        return None;
    }
    if !client.is_null() {
        // SAFETY: the SDK passes its own struct.
        unsafe { set_name(client) };
    }
    Some(&CONFIGURATION)
}
