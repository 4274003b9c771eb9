//! What the tracer needs from the system, in forms that leave no mark on the program.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A system call that leaves `errno` alone. An error is its negated number.
///
/// # Safety
/// As for the call itself.
#[inline]
pub unsafe fn syscall(number: i64, args: [u64; 4]) -> i64 {
    let result;
    // SAFETY: the caller's promise. The kernel clobbers only these registers.
    unsafe {
        std::arch::asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") args[0], in("rsi") args[1], in("rdx") args[2], in("r10") args[3],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// Held around slow work on a program's thread: keeps `errno`, and holds off cancellation, which
/// would otherwise strike at a file operation that the program never made.
pub struct Discreet {
    errno: libc::c_int,
    cancel_state: libc::c_int,
}

unsafe extern "C" {
    fn pthread_setcancelstate(state: libc::c_int, old: *mut libc::c_int) -> libc::c_int;
}

impl Discreet {
    pub fn new() -> Self {
        const DISABLE: libc::c_int = 1;
        let mut cancel_state = 0;
        // SAFETY: both are the calling thread's own state.
        unsafe {
            pthread_setcancelstate(DISABLE, &mut cancel_state);
            Self {
                errno: *libc::__errno_location(),
                cancel_state,
            }
        }
    }
}

impl Drop for Discreet {
    fn drop(&mut self) {
        // SAFETY: as in `new`.
        unsafe {
            *libc::__errno_location() = self.errno;
            pthread_setcancelstate(self.cancel_state, &mut 0);
        }
    }
}

/// Starts a thread that takes no signals.
///
/// The standard library's threads need the dynamic loader's lock to start, and a library's
/// constructor may hold that lock while it waits for ours.
pub fn spawn<T: Sync>(name: &CStr, run: fn(&'static T), argument: &'static T) -> bool {
    type Job<T> = (fn(&'static T), &'static T);
    extern "C" fn start<T: 'static>(job: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` leaked this job for this thread.
        let (run, argument) = unsafe { *job.cast::<Job<T>>() };
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(argument)));
        std::ptr::null_mut()
    }
    let job: &mut Job<T> = Box::leak(Box::new((run, argument)));
    // SAFETY: all pointers are to live values, and the caller's signal mask is restored.
    unsafe {
        let (mut all, mut before, mut thread) = (std::mem::zeroed(), std::mem::zeroed(), 0);
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let job = std::ptr::from_mut(job).cast();
        let started = libc::pthread_create(&mut thread, std::ptr::null(), start::<T>, job) == 0;
        if started {
            libc::pthread_setname_np(thread, name.as_ptr());
            libc::pthread_detach(thread);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started
    }
}

/// Fails where a file of this length would bring `SIGXFSZ` on the program.
pub fn check_file_limit(len: u64) -> io::Result<()> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: 0,
    };
    // SAFETY: `limit` is a valid place for the result.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if len > limit.rlim_cur {
        Err(io::Error::from_raw_os_error(libc::EFBIG))
    } else {
        Ok(())
    }
}

/// Sets disk space aside for part of a file, so that no store to a mapping of it can fault.
pub fn allocate(file: &File, offset: u64, len: u64) -> io::Result<()> {
    check_file_limit(offset + len)?;
    loop {
        // SAFETY: it takes no pointer.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as i64, len as i64) } {
            0 => return Ok(()),
            libc::EINTR => {}
            error => return Err(io::Error::from_raw_os_error(error)),
        }
    }
}

/// A shared mapping of a file. What is stored in it outlives the process, however that ends.
pub struct Mapping {
    address: usize,
    len: usize,
}

impl Mapping {
    pub fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        allocate(file, offset, len as u64)?;
        let (protection, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: this makes a new mapping, and replaces none.
        let address = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                len,
                protection,
                libc::MAP_SHARED,
                fd,
                offset as i64,
            )
        };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            address: address as usize,
            len,
        })
    }

    pub fn start(&self) -> *mut u8 {
        self.address as *mut u8
    }

    /// Takes now the page faults that the first stores would take.
    pub fn prefault(&self) {
        self.advise(libc::MADV_POPULATE_WRITE);
    }

    /// Gives the pages back to the system. The file keeps their contents.
    pub fn release_pages(&self) {
        self.advise(libc::MADV_DONTNEED);
    }

    fn advise(&self, advice: libc::c_int) {
        // SAFETY: the range is ours, and neither advice changes what a shared file holds.
        unsafe { libc::madvise(self.start().cast(), self.len, advice) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and no reference into it outlives `self`.
        unsafe { libc::munmap(self.start().cast(), self.len) };
    }
}

static STDERR_IDENTITY: AtomicU64 = AtomicU64::new(0);

fn stderr_identity() -> u64 {
    // SAFETY: `status` is a valid place for the result, and zeroes are a valid `stat`.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        if libc::fstat(2, &mut status) == 0 {
            status.st_dev.rotate_left(32) ^ status.st_ino
        } else {
            0
        }
    }
}

/// Notes which file standard error is.
pub fn remember_stderr() {
    STDERR_IDENTITY.store(stderr_identity(), Relaxed);
}

/// Tells the user, unless descriptor 2 has become one of the program's own files.
pub fn warn(message: impl std::fmt::Display) {
    let (line, identity) = (format!("hsatap: {message}\n"), stderr_identity());
    let mut state = libc::pollfd {
        fd: 2,
        events: libc::POLLOUT,
        revents: 0,
    };
    // SAFETY: the buffer and `state` are live. A full or broken pipe is left alone, so that the
    // program neither blocks nor gets SIGPIPE.
    unsafe {
        let ready = libc::poll(&mut state, 1, 0) == 1 && state.revents == libc::POLLOUT;
        let end = libc::lseek(2, 0, libc::SEEK_CUR).max(0) as u64 + line.len() as u64;
        let same = identity != 0 && identity == STDERR_IDENTITY.load(Relaxed);
        if ready && same && check_file_limit(end).is_ok() {
            libc::write(2, line.as_ptr().cast(), line.len());
        }
    }
}
