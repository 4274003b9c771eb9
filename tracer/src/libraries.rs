//! The files that are mapped into the process.

use std::ffi::{CStr, c_int, c_void};
use std::sync::Mutex;

use hsatap_format::entry::Library;

use crate::per_process::PerProcess;
use crate::recorder;
use crate::sync::lock;

/// The loader's count of loads at the last look, and what has been written.
static WRITTEN: PerProcess<Mutex<(u64, Vec<Library>)>> = PerProcess::new();

pub fn forget_after_fork() {
    WRITTEN.forget();
}

/// Calls `visit` with each loaded file in the loader's order, until it returns `false`.
fn each(mut visit: impl FnMut(&libc::dl_phdr_info) -> bool) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;
    unsafe extern "C" fn step(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a live description, and `each` its closure.
        unsafe { (!(*visit.cast::<Visit>())(&*info)).into() }
    }
    let mut visit: Visit = &mut visit;
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

fn segments(info: &libc::dl_phdr_info, kind: u32) -> impl Iterator<Item = (u64, u64)> {
    // SAFETY: the loader's description has this many headers.
    let all = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    let of_kind = all.iter().filter(move |header| header.p_type == kind);
    of_kind.map(|header| (info.dlpi_addr.wrapping_add(header.p_vaddr), header.p_memsz))
}

fn describe(info: &libc::dl_phdr_info) -> Library {
    const BUILD_ID_NOTE: &[u8] = b"\x03\0\0\0GNU\0";
    let build_id = segments(info, libc::PT_NOTE).find_map(|(start, len)| {
        let notes = crate::memory::bytes(start, len as usize)?;
        let at = memchr::memmem::find(notes, BUILD_ID_NOTE)?;
        let len = usize::from(*notes.get(at.checked_sub(4)?)?);
        notes.get(at + BUILD_ID_NOTE.len()..)?.get(..len)
    });
    let loaded = || segments(info, libc::PT_LOAD);
    Library {
        // SAFETY: the loader's name is a C string. The program's own is empty.
        path: unsafe { CStr::from_ptr(info.dlpi_name) }
            .to_string_lossy()
            .into(),
        bias: info.dlpi_addr,
        start: loaded().map(|(start, _)| start).min().unwrap_or(0),
        end: loaded().map(|(start, len)| start + len).max().unwrap_or(0),
        build_id: build_id.unwrap_or_default().into(),
    }
}

/// Every loaded file, under the name that the loader has for it.
pub fn all() -> Vec<Library> {
    let mut all = Vec::new();
    each(|info| {
        all.push(describe(info));
        true
    });
    all
}

/// The place in the loader's order, and the description, of the file that holds an address.
pub fn holding(address: usize) -> Option<(usize, Library)> {
    let (mut place, mut found) = (0, None);
    each(|info| {
        let holds = |(start, len): (u64, u64)| (address as u64).wrapping_sub(start) < len;
        found = segments(info, libc::PT_LOAD)
            .any(holds)
            .then(|| (place, describe(info)));
        place += 1;
        found.is_none()
    });
    found
}

pub fn own() -> Option<(usize, Library)> {
    holding(own as *const () as usize)
}

pub fn own_path() -> Option<String> {
    own().map(|(_, library)| library.path)
}

/// The file that a loader's name leads to.
pub fn real_path(name: &str) -> String {
    let path = std::fs::canonicalize(if name.is_empty() {
        "/proc/self/exe"
    } else {
        name
    });
    path.map_or_else(|_| name.into(), |path| path.to_string_lossy().into())
}

/// Whether the files that hold these addresses have been written. It takes none of the loader's
/// locks, which a `fork` on another thread would leave held in its child.
pub fn has_written(addresses: &[u64]) -> bool {
    let written = &lock(WRITTEN.get()).1;
    addresses.iter().all(|address| {
        written
            .iter()
            .any(|file| (file.start..file.end).contains(address))
    })
}

/// Writes the files that have been loaded since the last time.
pub fn record_new() {
    let mut loads = 0;
    each(|info| {
        loads = info.dlpi_adds;
        false
    });
    if std::mem::replace(&mut lock(WRITTEN.get()).0, loads) == loads {
        return;
    }
    let all = all();
    let written = &mut lock(WRITTEN.get()).1;
    for library in all.iter().filter(|library| !written.contains(library)) {
        recorder::write(Library {
            path: real_path(&library.path),
            ..library.clone()
        });
    }
    *written = all;
}
