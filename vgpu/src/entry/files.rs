//! The functions through which the runtime opens the device and reads the topology.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::io::{self, Seek, Write};
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;

use libc::{DIR, FILE, dirent};

use super::fail_with;
use crate::config;
use crate::device::Device;
use crate::raw::os;
use crate::topology::{self, FIRST_RENDER_MINOR};

/// The text of a C string. What is null or not UTF-8 is empty, and so is none of our paths.
///
/// # Safety
/// `text` must be null, or a C string that lives for `'a`.
unsafe fn text_of<'a>(text: *const c_char) -> &'a str {
    if text.is_null() {
        return "";
    }
    // SAFETY: it is not null, so it is a C string.
    unsafe { CStr::from_ptr(text) }.to_str().unwrap_or("")
}

/// Opens a path if it is one of ours, and returns what `open` would.
fn open_virtual(path: &str) -> Option<c_int> {
    let opened = if path == "/dev/kfd" {
        Device::open()
    } else if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        open_render_node(minor.parse().ok()?)
    } else if topology::covers(path) {
        open_topology_file(path)
    } else {
        return None;
    };
    Some(opened.unwrap_or_else(|error| fail_with(error.raw_os_error().unwrap_or(libc::ENOENT))))
}

fn open_render_node(minor: u32) -> io::Result<c_int> {
    let gpu = minor.wrapping_sub(FIRST_RENDER_MINOR);
    if gpu >= config::get().gpu_count {
        return Err(io::ErrorKind::NotFound.into());
    }
    Device::open()
}

fn open_topology_file(path: &str) -> io::Result<c_int> {
    let text = topology::read_file(config::get(), path).ok_or(io::ErrorKind::NotFound)?;
    let mut file = os::memory_file()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into_raw_fd())
}

export!(open, open64 = open_path(path: *const c_char, flags: c_int, mode: c_int) -> c_int);

unsafe fn open_path(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: the caller's path is a C string.
    if let Some(fd) = open_virtual(unsafe { text_of(path) }) {
        return fd;
    }
    // SAFETY: the signature is libc's, and the arguments are the caller's.
    unsafe {
        libc_function!(c"open" as fn(*const c_char, c_int, c_int) -> c_int)(path, flags, mode)
    }
}

export!(fopen, fopen64 = open_stream(path: *const c_char, mode: *const c_char) -> *mut FILE);

unsafe fn open_stream(path: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: the caller's path is a C string.
    match open_virtual(unsafe { text_of(path) }) {
        Some(-1) => null_mut(),
        // SAFETY: the descriptor is new, so the stream can own it.
        Some(fd) => unsafe { libc::fdopen(fd, c"r".as_ptr()) },
        // SAFETY: the signature is libc's, and the arguments are the caller's.
        None => unsafe {
            libc_function!(c"fopen" as fn(*const c_char, *const c_char) -> *mut FILE)(path, mode)
        },
    }
}

/// A thread's listing of a folder of nodes or links. It is a real stream on `/`, with made-up entries.
#[derive(Clone, Copy)]
struct NodeListing {
    stream: *mut DIR,
    next: u32,
    count: u32,
}

// SAFETY: zeroes are a valid `dirent`.
const EMPTY_ENTRY: dirent = unsafe { std::mem::zeroed() };

thread_local! {
    static LISTING: Cell<Option<NodeListing>> = const { Cell::new(None) };
    /// What `readdir` returns a pointer to.
    static ENTRY: Cell<dirent> = const { Cell::new(EMPTY_ENTRY) };
}

fn listing_on(stream: *mut DIR) -> Option<NodeListing> {
    LISTING.get().filter(|listing| listing.stream == stream)
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn opendir(path: *const c_char) -> *mut DIR {
    // SAFETY: the caller's path is a C string.
    let count = topology::entry_count(unsafe { text_of(path) });
    let real_path = count.map_or(path, |_| c"/".as_ptr());

    // SAFETY: the signature is libc's, and the path is a C string.
    let stream = unsafe { libc_function!(c"opendir" as fn(*const c_char) -> *mut DIR)(real_path) };
    if let Some(count) = count {
        LISTING.set(Some(NodeListing {
            stream,
            next: 0,
            count,
        }));
    }
    stream
}

export!(readdir, readdir64 = read_entry(stream: *mut DIR) -> *mut dirent);

unsafe fn read_entry(stream: *mut DIR) -> *mut dirent {
    let Some(listing) = listing_on(stream) else {
        // SAFETY: the signature is libc's, and the argument is the caller's.
        return unsafe { libc_function!(c"readdir" as fn(*mut DIR) -> *mut dirent)(stream) };
    };
    let node = listing.next;
    if node == listing.count {
        return null_mut();
    }
    LISTING.set(Some(NodeListing {
        next: node + 1,
        ..listing
    }));

    let mut entry = EMPTY_ENTRY;
    entry.d_type = libc::DT_DIR;
    for (place, digit) in entry.d_name.iter_mut().zip(node.to_string().bytes()) {
        *place = digit as c_char;
    }
    ENTRY.set(entry);
    ENTRY.with(Cell::as_ptr)
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn closedir(stream: *mut DIR) -> c_int {
    if listing_on(stream).is_some() {
        LISTING.set(None);
    }
    // SAFETY: the signature is libc's, and the argument is the caller's.
    unsafe { libc_function!(c"closedir" as fn(*mut DIR) -> c_int)(stream) }
}

export!(stat, stat64 = status_of(path: *const c_char, status: *mut libc::stat) -> c_int);
// Programs that were built for glibc before 2.33 call these.
export!(__xstat, __xstat64 = old_status_of(version: c_int, path: *const c_char, status: *mut libc::stat) -> c_int);

unsafe fn old_status_of(_version: c_int, path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: the arguments are the caller's, and x86-64 has only one version of the struct.
    unsafe { status_of(path, status) }
}

/// JAX asks for the size of a node's file before it reads it.
unsafe fn status_of(path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: the caller's path is a C string.
    let text = unsafe { text_of(path) };
    let is_folder = topology::entry_count(text).is_some();
    if is_folder || !topology::covers(text) {
        let real_path = if is_folder { c"/".as_ptr() } else { path };
        // SAFETY: the path is a C string, and the place for the result is the caller's.
        return unsafe { libc::fstatat(libc::AT_FDCWD, real_path, status, 0) };
    }
    let Ok(file) = open_topology_file(text) else {
        return fail_with(libc::ENOENT);
    };
    // SAFETY: the descriptor is new and ours, and the place for the result is the caller's.
    unsafe {
        let result = libc::fstat(file, status);
        libc::close(file);
        result
    }
}

/// The `rocminfo` of ROCm 5.2 looks for the driver with `lsmod`.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn popen(command: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: the caller's command is a C string.
    let command = match unsafe { text_of(command) } {
        "lsmod | grep amdgpu" => c"echo amdgpu".as_ptr(),
        _ => command,
    };
    // SAFETY: the signature is libc's, and both arguments are C strings.
    unsafe {
        libc_function!(c"popen" as fn(*const c_char, *const c_char) -> *mut FILE)(command, mode)
    }
}
