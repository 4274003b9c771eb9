//! Names the frames of host call stacks, from the files that are on this machine.

use std::fs::File;
use std::path::Path;

use addr2line::Loader;
use hsatap_codeobj::elf::Elf;
use hsatap_codeobj::{Region, demangle};
use hsatap_format::entry::Library;
use rustc_hash::FxHashMap;

use crate::process::Process;

/// Opens each file once, and names each address once.
#[derive(Default)]
pub struct Symbolizer {
    files: FxHashMap<(String, Vec<u8>), Option<Loader>>,
    named: FxHashMap<(usize, u64), String>,
}

/// A file that has been rebuilt since would give wrong names.
fn open(library: &Library) -> Option<Loader> {
    let size = Path::new(&library.path)
        .metadata()
        .ok()
        .filter(|found| found.is_file())?
        .len();
    let file = File::open(&library.path).ok()?;
    let note = Elf::new(Region::new(&file, size))
        .ok()?
        .section(".note.gnu.build-id")
        .ok()?;
    let same = note.map_or(library.build_id.is_empty(), |note| {
        note.read(0, note.size(), "")
            .is_ok_and(|note| note.ends_with(&library.build_id))
    });
    same.then(|| Loader::new(&library.path).ok()).flatten()
}

fn locate(loader: &Loader, address: u64) -> Option<String> {
    let name = demangle(loader.find_symbol(address)?);
    let place = loader
        .find_location(address)
        .ok()
        .flatten()
        .and_then(|found| Some(format!(" at {}:{}", found.file?, found.line?)));
    Some(name + &place.unwrap_or_default())
}

impl Symbolizer {
    /// A return address as `function at file:line (library+offset)`, as far as that is known.
    pub fn frame(&mut self, process: &Process, address: u64) -> String {
        let name = || {
            let Some(library) = process
                .libraries
                .iter()
                .rfind(|library| (library.start..library.end).contains(&address))
            else {
                return format!("{address:#x}");
            };
            let offset = address.wrapping_sub(library.bias);
            let place = format!(
                "{}+{offset:#x}",
                library.path.rsplit('/').next().unwrap_or_default()
            );
            let loader = self
                .files
                .entry((library.path.clone(), library.build_id.clone()))
                .or_insert_with(|| open(library));
            loader
                .as_ref()
                .and_then(|loader| locate(loader, offset.wrapping_sub(1)))
                .map_or(place.clone(), |name| format!("{name} ({place})"))
        };
        self.named
            .entry((process.index, address))
            .or_insert_with(name)
            .clone()
    }
}
