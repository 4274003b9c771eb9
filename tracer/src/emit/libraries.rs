//! Tells the trace which files are mapped into the process, so that addresses can be named later.

use std::sync::Mutex;

use hsatap_format::entry::Library;

use crate::os::sync::lock;
use crate::os::{PerProcess, libraries};

#[derive(Default)]
struct Written {
    /// The loader's count of loads at the last look.
    load_count: u64,
    libraries: Vec<Library>,
}

static WRITTEN: PerProcess<Mutex<Written>> = PerProcess::new();

pub fn forget_after_fork() {
    WRITTEN.forget();
}

/// Whether the files that hold these addresses have been written. It takes none of the loader's
/// locks, which a `fork` on another thread would leave held in its child.
pub fn cover(addresses: &[u64]) -> bool {
    let written = lock(WRITTEN.get());
    let is_covered = |address| {
        let mut files = written.libraries.iter();
        files.any(|file| (file.start..file.end).contains(address))
    };
    addresses.iter().all(is_covered)
}

/// Writes the files that have been loaded since the last time.
///
/// Our lock is never held while the loader's is taken, because a constructor comes here with the
/// loader's held.
pub fn write_new() {
    let load_count = libraries::load_count();
    let previous_count = std::mem::replace(&mut lock(WRITTEN.get()).load_count, load_count);
    if previous_count == load_count {
        return;
    }
    let loaded = libraries::all();
    let mut written = lock(WRITTEN.get());
    for library in &loaded {
        if !written.libraries.contains(library) {
            super::entry(Library {
                path: libraries::real_path(&library.path),
                ..library.clone()
            });
        }
    }
    written.libraries = loaded;
}
