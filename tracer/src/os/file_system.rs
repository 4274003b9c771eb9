//! Files, handled so that neither a full disk nor a limit raises a signal in the program.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hsatap_format::file_systems;

/// What `statfs` says about a file system.
pub struct FileSystem {
    kind: u32,
    block_len: u64,
    inodes: u64,
    pub bytes: u64,
    pub free_bytes: u64,
}

impl FileSystem {
    pub fn of(path: &Path) -> io::Result<Self> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: zeroes are a valid `statfs`.
        let mut status: libc::statfs = unsafe { std::mem::zeroed() };
        // SAFETY: the path is a C string, and `status` is a valid place for the result.
        if unsafe { libc::statfs(path.as_ptr(), &mut status) } != 0 {
            return Err(io::Error::last_os_error());
        }
        let block_len = status.f_bsize as u64;
        Ok(Self {
            kind: status.f_type as u32,
            block_len,
            inodes: status.f_files,
            bytes: status.f_blocks.saturating_mul(block_len),
            free_bytes: status.f_bavail.saturating_mul(block_len),
        })
    }

    pub fn is_safe_to_map(&self) -> bool {
        file_systems::is_safe_to_map(self.kind, self.block_len, self.inodes)
    }
}

/// Fails where a file of this length would bring `SIGXFSZ` on the program.
pub fn check_size_limit(len: u64) -> io::Result<()> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: 0,
    };
    // SAFETY: `limit` is a valid place for the result.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if len > limit.rlim_cur {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    Ok(())
}

/// Opens a file for reading and writing, and creates it if need be.
pub fn open_or_create(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    options.open(path)
}

/// Writes bytes into a file, which is created if need be.
pub fn write_at(path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
    check_size_limit(offset + bytes.len() as u64)?;
    open_or_create(path)?.write_all_at(bytes, offset)
}

/// Makes a file appear whole, by way of a draft on the same file system.
pub fn replace(path: &Path, draft: &Path, bytes: &[u8]) -> io::Result<()> {
    check_size_limit(bytes.len() as u64)?;
    let outcome = std::fs::write(draft, bytes).and_then(|()| std::fs::rename(draft, path));
    if outcome.is_err() {
        let _ = std::fs::remove_file(draft);
    }
    outcome
}

/// Sets disk space aside for part of a file, so that no store to a mapping of it can fault.
pub fn allocate(file: &File, offset: u64, len: u64) -> io::Result<()> {
    check_size_limit(offset + len)?;
    loop {
        // SAFETY: it takes no pointer.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as i64, len as i64) } {
            0 => return Ok(()),
            libc::EINTR => {}
            error => return Err(io::Error::from_raw_os_error(error)),
        }
    }
}

/// Takes the exclusive `flock` of a file, where the file system has one.
pub fn lock(file: &File) {
    // SAFETY: it takes no pointer.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX) };
}
