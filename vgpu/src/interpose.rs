//! The functions of libc, and of ROCm SMI, that the virtual GPU replaces.
//!
//! On x86-64 each `*64` name is the same function, and a variadic argument arrives as a fixed one.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::io::{self, Seek, Write};
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{DIR, FILE, dirent};

use crate::device::{Device, memory_file};
use crate::queues::DOORBELL_PAGE;
use crate::raw::Shared;
use crate::topology::{self, FIRST_RENDER_MINOR};
use crate::{config, drm, kfd};

/// The libc function that one of ours hides.
macro_rules! next {
    ($name:literal as fn($($param:ty),*) -> $result:ty) => {{
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
        if NEXT.load(Relaxed).is_null() {
            NEXT.store(libc::dlsym(libc::RTLD_NEXT, $name.as_ptr()), Relaxed);
        }
        std::mem::transmute::<*mut c_void, unsafe extern "C-unwind" fn($($param),*) -> $result>(
            NEXT.load(Relaxed),
        )
    }};
}

/// Exports one function under several names.
macro_rules! export {
    ($($name:ident),* = $function:ident $params:tt -> $result:ty) => {
        $(export!(@one $name $function $params -> $result);)*
    };
    (@one $name:ident $function:ident ($($param:ident: $ty:ty),*) -> $result:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($param: $ty),*) -> $result {
            // SAFETY: the caller keeps to the contract of the libc function of this name.
            unsafe { $function($($param),*) }
        }
    };
}

export!(open, open64 = open_path(path: *const c_char, flags: c_int, mode: c_int) -> c_int);
export!(fopen, fopen64 = open_stream(path: *const c_char, mode: *const c_char) -> *mut FILE);
export!(mmap, mmap64 = map(
    address: u64, len: u64, protection: c_int, flags: c_int, fd: c_int, offset: u64
) -> *mut c_void);

/// Tells a tracer that times are made up.
#[unsafe(no_mangle)]
static HSATAP_VGPU_PRESENT: u8 = 1;

fn or_errno(result: io::Result<c_int>) -> c_int {
    result.unwrap_or_else(|error| {
        // SAFETY: this is the calling thread's `errno`.
        unsafe { *libc::__errno_location() = error.raw_os_error().unwrap_or(libc::ENOENT) };
        -1
    })
}

unsafe fn text_of<'a>(path: *const c_char) -> &'a str {
    // SAFETY: the caller passes null or a C string.
    if path.is_null() {
        ""
    } else {
        unsafe { CStr::from_ptr(path) }.to_str().unwrap_or("")
    }
}

/// Opens `path`, if it is one of ours.
fn open_virtual(path: &str) -> Option<c_int> {
    let result = if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        let gpu = minor.parse::<u32>().ok()?.wrapping_sub(FIRST_RENDER_MINOR);
        if gpu < config::get().gpus {
            Device::open()
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    } else if path == "/dev/kfd" {
        Device::open()
    } else if path.starts_with(topology::ROOT) || path == topology::DRIVER_STATE {
        topology::describe(path)
            .ok_or(io::ErrorKind::NotFound.into())
            .and_then(|text| {
                let mut file = memory_file()?;
                file.write_all(text.as_bytes())?;
                file.rewind()?;
                Ok(file.into_raw_fd())
            })
    } else {
        return None;
    };
    Some(or_errno(result))
}

unsafe fn open_path(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let next = || next!(c"open" as fn(*const c_char, c_int, c_int) -> c_int)(path, flags, mode);
        open_virtual(text_of(path)).unwrap_or_else(next)
    }
}

unsafe fn open_stream(path: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: the arguments are the caller's, and the descriptor is new.
    unsafe {
        match open_virtual(text_of(path)) {
            None => next!(c"fopen" as fn(*const c_char, *const c_char) -> *mut FILE)(path, mode),
            Some(-1) => null_mut(),
            Some(fd) => libc::fdopen(fd, c"r".as_ptr()),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn ioctl(fd: c_int, request: c_ulong, args: u64) -> c_int {
    let (kind, number) = ((request >> 8) as u8, request as u8);
    // SAFETY: the caller passes the struct that goes with the request.
    unsafe {
        let Some(device) = b"Kd".contains(&kind).then(|| Device::behind(fd)).flatten() else {
            return next!(c"ioctl" as fn(c_int, c_ulong, u64) -> c_int)(fd, request, args);
        };
        let args = Shared::new(args);
        let status = if kind == b'K' {
            kfd::ioctl(device, number, args)
        } else {
            drm::ioctl(number, args)
        };
        or_errno(status.map(|()| 0).map_err(io::Error::from_raw_os_error))
    }
}

/// Maps memory that is readable and writable whatever the runtime asked for: DMA has to reach it.
///
/// # Safety
/// With `MAP_FIXED`, the range must be the caller's to replace.
pub unsafe fn map_anonymous(address: u64, len: u64, flags: c_int) -> *mut c_void {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the caller's promise.
    unsafe {
        map(
            address,
            len,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        )
    }
}

unsafe fn map(
    address: u64,
    len: u64,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    mut offset: u64,
) -> *mut c_void {
    // SAFETY: the arguments are the caller's. The system call is made directly, because
    // allocators map memory before `dlsym` can be used.
    unsafe {
        if flags & libc::MAP_ANONYMOUS == 0 && Device::behind(fd).is_some() {
            if offset >> 32 == 0 {
                return map_anonymous(address, len, flags & libc::MAP_FIXED);
            }
            offset = ((offset >> 32) - 1) * DOORBELL_PAGE;
        }
        let [protection, flags, fd] = [protection, flags, fd].map(i64::from);
        libc::syscall(libc::SYS_mmap, address, len, protection, flags, fd, offset) as *mut c_void
    }
}

// SAFETY: zeroes are a valid `dirent`.
const NO_ENTRY: dirent = unsafe { std::mem::zeroed() };

thread_local! {
    /// The folder of nodes is a real stream on `/` whose entries are made up: the stream, and the
    /// next node.
    static LISTING: Cell<(*mut DIR, u32)> = const { Cell::new((null_mut(), 0)) };
    static ENTRY: Cell<dirent> = const { Cell::new(NO_ENTRY) };
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn opendir(path: *const c_char) -> *mut DIR {
    // SAFETY: both paths are C strings.
    unsafe {
        let next = next!(c"opendir" as fn(*const c_char) -> *mut DIR);
        if text_of(path).strip_prefix(topology::ROOT) != Some("/nodes") {
            return next(path);
        }
        LISTING.set((next(c"/".as_ptr()), 0));
        LISTING.get().0
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn readdir(stream: *mut DIR) -> *mut dirent {
    let (listing, node) = LISTING.get();
    if stream != listing {
        // SAFETY: the argument is the caller's.
        return unsafe { next!(c"readdir" as fn(*mut DIR) -> *mut dirent)(stream) };
    }
    if node > config::get().gpus {
        return null_mut();
    }
    LISTING.set((listing, node + 1));
    let mut entry = ENTRY.get();
    // There are fewer than ten nodes.
    (entry.d_type, entry.d_name[0]) = (libc::DT_DIR, (b'0' + node as u8) as c_char);
    ENTRY.set(entry);
    ENTRY.with(Cell::as_ptr)
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn closedir(stream: *mut DIR) -> c_int {
    if stream == LISTING.get().0 {
        LISTING.set((null_mut(), 0));
    }
    // SAFETY: the argument is the caller's.
    unsafe { next!(c"closedir" as fn(*mut DIR) -> c_int)(stream) }
}

/// rocminfo 5.2 looks for the driver with `lsmod`.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn popen(command: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: all are C strings.
    unsafe {
        let asks = text_of(command) == "lsmod | grep amdgpu";
        let command = if asks {
            c"echo amdgpu".as_ptr()
        } else {
            command
        };
        next!(c"popen" as fn(*const c_char, *const c_char) -> *mut FILE)(command, mode)
    }
}

// rocblas-bench and hipblaslt-bench abort unless the ROCm SMI library finds the GPU.

#[unsafe(no_mangle)]
extern "C" fn rsmi_init(_flags: u64) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_num_monitor_devices(count: &mut u32) -> c_int {
    *count = config::get().gpus;
    0
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_dev_pci_id_get(gpu: u32, id: &mut u64) -> c_int {
    *id = topology::pci_location(gpu).into();
    0
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_dev_metrics_xcd_counter_get(_gpu: u32, dies: &mut u16) -> c_int {
    *dies = 1;
    0
}
