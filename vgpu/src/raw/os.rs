//! The system calls that the standard library does not offer.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

/// The time on one of the host's clocks, in nanoseconds.
pub fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// One of the values of `sysconf`.
pub fn system_value(name: c_int) -> u64 {
    // SAFETY: `sysconf` takes no pointer.
    unsafe { libc::sysconf(name) as u64 }
}

/// What all descriptors of one file have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// The file that a descriptor is open on, if it is open.
    pub fn of(fd: c_int) -> Option<Self> {
        // SAFETY: zeroes are a valid `stat`.
        let mut status: libc::stat = unsafe { std::mem::zeroed() };
        // SAFETY: `status` is a valid place for the result.
        let is_open = unsafe { libc::fstat(fd, &mut status) } == 0;
        is_open.then_some(Self {
            device: status.st_dev,
            inode: status.st_ino,
        })
    }
}

/// A new, empty file in memory.
pub fn memory_file() -> io::Result<File> {
    named_memory_file("virtual-gpu")
}

/// The same with a name, which shows in `/proc`.
pub fn named_memory_file(name: &str) -> io::Result<File> {
    let name = std::ffi::CString::new(name)?;
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if fd == -1 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd) })
}

/// A new file in memory, and its contents, which stay mapped for the life of the process.
pub struct MappedFile {
    file: File,
    pub words: &'static [AtomicU64],
}

impl MappedFile {
    pub fn new(len: u64) -> io::Result<Self> {
        let file = memory_file()?;
        file.set_len(len)?;

        // SAFETY: the mapping is new, so it replaces nothing.
        let start = unsafe { map(0, len, READ_WRITE, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the mapping is aligned to a page, has `len` bytes, and is never removed.
        let words = unsafe { std::slice::from_raw_parts(start.cast(), len as usize / 8) };
        Ok(Self { file, words })
    }

    pub fn id(&self) -> Option<FileId> {
        FileId::of(self.file.as_raw_fd())
    }

    /// Another descriptor of the file.
    pub fn duplicate(&self) -> io::Result<c_int> {
        Ok(std::os::fd::IntoRawFd::into_raw_fd(self.file.try_clone()?))
    }
}

/// `mmap`, as a direct system call: allocators map memory before `dlsym` can find libc's.
///
/// # Safety
/// With `MAP_FIXED`, the range must be the caller's to replace.
pub unsafe fn map(
    address: u64,
    len: u64,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: u64,
) -> *mut c_void {
    // `syscall` takes each argument as a whole register.
    let [protection, flags, fd] = [protection, flags, fd].map(i64::from);
    // SAFETY: the caller may replace the range.
    unsafe { libc::syscall(libc::SYS_mmap, address, len, protection, flags, fd, offset) as _ }
}

/// Maps memory that is readable and writable whatever the runtime asked for, because the GPU
/// reaches it through the same mapping. Only shared memory can be mapped a second time.
///
/// # Safety
/// With `MAP_FIXED`, the range must be the caller's to replace.
pub unsafe fn map_anonymous(address: u64, len: u64, flags: c_int, is_shared: bool) -> *mut c_void {
    let sharing = if is_shared {
        libc::MAP_SHARED
    } else {
        libc::MAP_PRIVATE
    };
    let flags = flags | sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the caller may replace the range.
    unsafe { map(address, len, READ_WRITE, flags, -1, 0) }
}

/// Starts a thread on which none of the program's signal handlers will run.
pub fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // SAFETY: zeroes are a valid set of signals.
    let [mut all, mut before]: [libc::sigset_t; 2] = unsafe { std::mem::zeroed() };
    // A new thread inherits the mask of the one that starts it.
    // SAFETY: both sets are valid.
    unsafe {
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
    }

    let started = std::thread::Builder::new().name(name.into()).spawn(work);

    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    started?;
    Ok(())
}

/// Has the child of each `fork` call `handler`.
pub fn call_in_forked_child(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function that takes no argument.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// A reference that is set once, and can be cleared without a lock.
pub struct AtomicRef<T>(AtomicPtr<T>);

impl<T: Sync> AtomicRef<T> {
    pub const fn empty() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or was a `'static` reference.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    /// Sets the reference unless another thread has, and returns the one that is set.
    pub fn set_if_empty(&self, value: &'static T) -> &'static T {
        let pointer = std::ptr::from_ref(value).cast_mut();
        let empty = std::ptr::null_mut();
        let exchanged =
            self.0
                .compare_exchange(empty, pointer, Ordering::AcqRel, Ordering::Acquire);
        match exchanged {
            Ok(_) => value,
            // SAFETY: it is not null, so it was a `'static` reference.
            Err(earlier) => unsafe { &*earlier },
        }
    }

    pub fn clear(&self) {
        self.0.store(std::ptr::null_mut(), Ordering::Release);
    }
}
