//! Keeps two commands from sealing or recovering the same process at once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

/// The file that stands for the lock where there is no `flock`.
const LOCK_FILE: &str = "locked";

/// The right to change the folder of a process that has ended. Only commands on the process's own
/// host do that, so the lock need not hold across hosts.
pub enum FolderLock {
    /// An `flock` on the folder, which ends with the command however that ends.
    Kernel { _folder: File },
    /// A file, for Lustre without its `flock` option. If a kill leaves it behind, the process stays
    /// unsealed, and reads as it is.
    Marker(PathBuf),
}

impl FolderLock {
    /// Takes the lock, unless another command has it or the folder is gone.
    pub fn try_take(folder: &Path) -> Option<Self> {
        let opened = File::open(folder).ok()?;
        match flock(&opened, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Some(Self::Kernel { _folder: opened }),
            Err(Errno::WOULDBLOCK) => None,
            Err(_) => {
                let marker = folder.join(LOCK_FILE);
                File::create_new(&marker).ok()?;
                Some(Self::Marker(marker))
            }
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        if let Self::Marker(marker) = self {
            let _ = fs::remove_file(marker);
        }
    }
}
