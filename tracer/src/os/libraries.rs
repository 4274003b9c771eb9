//! The files that the dynamic loader has mapped into the process.

use std::ffi::{CStr, c_int, c_void};
use std::ops::{ControlFlow, Range};

use hsatap_format::entry::Library;

use super::{Once, memory};

/// The loader's description of one file, during [`visit_all`].
struct LoadedFile<'a>(&'a libc::dl_phdr_info);

/// Calls `visit` with each loaded file in the loader's order, until it breaks.
fn visit_all(mut visit: impl FnMut(LoadedFile) -> ControlFlow<()>) {
    type Visit<'a> = &'a mut dyn FnMut(LoadedFile) -> ControlFlow<()>;

    unsafe extern "C" fn step(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a live description, and the closure that it was given.
        let flow = || unsafe { (*visit.cast::<Visit>())(LoadedFile(&*info)) };
        // A panic must not unwind through the loader, which holds its lock.
        let goes_on = super::failure::guard(flow).is_some_and(|flow| flow.is_continue());
        (!goes_on).into()
    }

    let mut visit: Visit = &mut visit;
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

impl LoadedFile<'_> {
    /// The addresses of its segments of one kind.
    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<u64>> {
        let info = self.0;
        // SAFETY: the loader's description has this many headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let of_kind = headers.iter().filter(move |header| header.p_type == kind);
        of_kind.map(|header| {
            let start = info.dlpi_addr.wrapping_add(header.p_vaddr);
            start..start.saturating_add(header.p_memsz)
        })
    }

    fn holds(&self, address: u64) -> bool {
        let mut segments = self.segments(libc::PT_LOAD);
        segments.any(|segment| segment.contains(&address))
    }

    fn build_id(&self) -> Option<Vec<u8>> {
        self.segments(libc::PT_NOTE).find_map(|segment| {
            let notes = memory::copy(segment.start, (segment.end - segment.start) as usize)?;
            build_id_in(&notes).map(Vec::from)
        })
    }

    fn describe(&self) -> Library {
        // SAFETY: the loader's name is a C string. The program's own is empty.
        let name = unsafe { CStr::from_ptr(self.0.dlpi_name) };
        let starts = self.segments(libc::PT_LOAD).map(|segment| segment.start);
        let ends = self.segments(libc::PT_LOAD).map(|segment| segment.end);
        Library {
            path: name.to_string_lossy().into(),
            bias: self.0.dlpi_addr,
            start: starts.min().unwrap_or(0),
            end: ends.max().unwrap_or(0),
            build_id: self.build_id().unwrap_or_default(),
        }
    }
}

/// An ELF note is the lengths of its name and its contents, its type, its name and its contents.
fn build_id_in(notes: &[u8]) -> Option<&[u8]> {
    const TYPE_AND_NAME: &[u8] = b"\x03\0\0\0GNU\0";
    let type_offset = memchr::memmem::find(notes, TYPE_AND_NAME)?;
    let len = *notes.get(type_offset.checked_sub(4)?)?;
    let contents = notes.get(type_offset + TYPE_AND_NAME.len()..)?;
    contents.get(..len.into())
}

/// Every loaded file, under the name that the loader has for it.
pub fn all() -> Vec<Library> {
    let mut all = Vec::new();
    visit_all(|file| {
        all.push(file.describe());
        ControlFlow::Continue(())
    });
    all
}

/// How many files the loader has ever loaded.
pub fn load_count() -> u64 {
    let mut count = 0;
    visit_all(|file| {
        count = file.0.dlpi_adds;
        ControlFlow::Break(())
    });
    count
}

/// The file that holds an address.
pub fn holding(address: usize) -> Option<Library> {
    let mut found = None;
    visit_all(|file| {
        if !file.holds(address as u64) {
            return ControlFlow::Continue(());
        }
        found = Some(file.describe());
        ControlFlow::Break(())
    });
    found
}

/// This library.
pub fn own() -> &'static Library {
    static OWN: Once<Library> = Once::new();
    OWN.get_or_init(|| holding(own as *const () as usize).unwrap_or_default())
}

/// Whether an address is in this library.
pub fn is_own(address: u64) -> bool {
    (own().start..own().end).contains(&address)
}

/// Whether the file that holds an address comes before this library in the loader's order.
pub fn comes_before_own(address: usize) -> bool {
    let own_address = own().start;
    let mut comes_before = false;
    visit_all(|file| {
        if file.holds(own_address) {
            return ControlFlow::Break(());
        }
        comes_before |= file.holds(address as u64);
        ControlFlow::Continue(())
    });
    comes_before
}

/// The file that a loader's name leads to.
pub fn real_path(name: &str) -> String {
    let link = if name.is_empty() {
        "/proc/self/exe"
    } else {
        name
    };
    match std::fs::canonicalize(link) {
        Ok(path) => path.to_string_lossy().into(),
        Err(_) => name.into(),
    }
}

/// The real path of the file that holds an address, or nothing.
pub fn path_holding(address: usize) -> String {
    let library = holding(address);
    library.map_or_else(String::new, |library| real_path(&library.path))
}
