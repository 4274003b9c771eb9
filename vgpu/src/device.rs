//! The device of one process. `/dev/kfd` and every render node are duplicates of one memory file,
//! which holds the doorbells. They are recognised by inode, because libdrm duplicates them again.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, Once};

use crate::events::Events;
use crate::memory::Memory;
use crate::models::GPU_LIMIT;
use crate::queues::{DOORBELL_PAGE, Queues};
use crate::raw::Shared;
use crate::{die, lock};

pub struct Device {
    file: File,
    identity: Option<(u64, u64)>,
    pub doorbells: Shared,
    pub memory: Mutex<Memory>,
    pub events: Events,
    pub queues: Queues,
}

static DEVICE: AtomicPtr<Device> = AtomicPtr::new(null_mut());

fn current() -> Option<&'static Device> {
    // SAFETY: a device is never freed.
    unsafe { DEVICE.load(Ordering::Acquire).as_ref() }
}

/// As with the real driver, a child of `fork` inherits no GPU state.
extern "C" fn forget_after_fork() {
    DEVICE.store(null_mut(), Ordering::Release);
}

fn identity_of(fd: libc::c_int) -> Option<(u64, u64)> {
    // SAFETY: `status` is a valid place for the result, and zeroes are a valid `stat`.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(fd, &mut status) == 0).then_some((status.st_dev, status.st_ino))
    }
}

/// A new file in memory.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and the descriptor is new and so ours.
    unsafe {
        match libc::memfd_create(c"virtual-gpu".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
}

impl Device {
    /// The device, if `fd` is open on it.
    pub fn behind(fd: libc::c_int) -> Option<&'static Self> {
        current().filter(|device| fd >= 0 && identity_of(fd) == device.identity)
    }

    /// A new descriptor for the device.
    pub fn open() -> io::Result<libc::c_int> {
        static AT_FORK: Once = Once::new();
        // SAFETY: the handler only stores to an atomic.
        AT_FORK.call_once(|| unsafe {
            libc::pthread_atfork(None, None, Some(forget_after_fork));
        });
        if current().is_none() {
            let made = Box::into_raw(Box::new(Self::new()?));
            // The loser of a race leaks its device, which nothing uses.
            let _ = DEVICE.compare_exchange(null_mut(), made, Ordering::AcqRel, Ordering::Acquire);
        }
        Ok(current()
            .ok_or(io::ErrorKind::NotFound)?
            .file
            .try_clone()?
            .into_raw_fd())
    }

    fn new() -> io::Result<Self> {
        let (file, len) = (memory_file()?, u64::from(GPU_LIMIT) * DOORBELL_PAGE);
        file.set_len(len)?;
        let (fd, protection) = (file.as_raw_fd(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: this makes a new mapping, which is never removed.
        let doorbells = unsafe {
            match libc::mmap(
                null_mut(),
                len as usize,
                protection,
                libc::MAP_SHARED,
                fd,
                0,
            ) {
                libc::MAP_FAILED => return Err(io::Error::last_os_error()),
                address => Shared::new(address as u64),
            }
        };
        let (memory, events, queues) = (Mutex::default(), Events::new(), Queues::new());
        Ok(Self {
            identity: identity_of(fd),
            file,
            doorbells,
            memory,
            events,
            queues,
        })
    }

    /// Where `len` bytes at a GPU address are. A stray access by a DMA engine stops the process.
    pub fn reach(&self, address: u64, len: u64) -> Shared {
        let found = lock(&self.memory)
            .find(address)
            .and_then(|buffer| buffer.reach(address, len));
        found.unwrap_or_else(|| die(format!("access to {len} unmapped bytes at {address:#x}")))
    }
}
