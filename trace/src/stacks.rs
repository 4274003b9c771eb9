//! Names the frames of host call stacks, from the files that are on this machine.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use addr2line::Loader;
use hsatap_codeobj::elf::Elf;
use hsatap_codeobj::{Region, demangle};
use hsatap_format::entry::Library;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache, SymbolKind};
use rustc_hash::FxHashMap;

use crate::process::Process;

/// One build of a library.
#[derive(PartialEq, Eq, Hash)]
struct Build {
    path: String,
    id: Vec<u8>,
}

/// An address in one process.
#[derive(PartialEq, Eq, Hash)]
struct Address {
    process: usize,
    address: u64,
}

/// What a library says of its functions.
struct Functions {
    loader: Loader,
    /// The addresses of those that have symbols, in order. The loader goes by their starts alone,
    /// and so would give code with no symbol the name of whatever comes before it.
    extents: Vec<Range<u64>>,
}

/// Opens each file once, and names each address once.
#[derive(Default)]
pub struct Symbolizer {
    /// `None` stands for a build that is not on this machine.
    files: FxHashMap<Build, Option<Functions>>,
    named: FxHashMap<Address, String>,
}

impl Symbolizer {
    /// A return address as `function at file:line (library+offset)`, as far as that is known.
    pub fn frame(&mut self, process: &Process, address: u64) -> String {
        let key = Address {
            process: process.index,
            address,
        };
        if let Some(name) = self.named.get(&key) {
            return name.clone();
        }

        // A later library can be mapped where an unloaded one was.
        let mut libraries = process.libraries.iter();
        let name = match libraries.rfind(|found| (found.start..found.end).contains(&address)) {
            Some(library) => self.frame_in(library, address.wrapping_sub(library.bias)),
            None => format!("{address:#x}"),
        };
        self.named.insert(key, name.clone());
        name
    }

    fn frame_in(&mut self, library: &Library, offset: u64) -> String {
        let file_name = library.path.rsplit('/').next().unwrap_or_default();
        let place = format!("{file_name}+{offset:#x}");

        let build = Build {
            path: library.path.clone(),
            id: library.build_id.clone(),
        };
        let functions = self.files.entry(build).or_insert_with(|| open(library));
        // A return address is just after its call, and may already be on the next line.
        if let Some(functions) = functions
            && let Some(function) = function_at(functions, offset.wrapping_sub(1))
        {
            return format!("{function} ({place})");
        }
        place
    }
}

/// Opens a library, unless it has been rebuilt since and so would give wrong names.
fn open(library: &Library) -> Option<Functions> {
    // The path comes from the trace, and opening a pipe or a device could block.
    let metadata = Path::new(&library.path).metadata().ok()?;
    if !metadata.is_file() {
        return None;
    }

    let file = File::open(&library.path).ok()?;
    let elf = Elf::new(Region::new(&file, metadata.len())).ok()?;
    let is_same_build = match elf.section(".note.gnu.build-id").ok()? {
        Some(section) => {
            let note = section.read(0, section.size(), "the build ID").ok()?;
            note.ends_with(&library.build_id)
        }
        None => library.build_id.is_empty(),
    };
    if !is_same_build {
        return None;
    }
    Some(Functions {
        loader: Loader::new(&library.path).ok()?,
        extents: extents_in(file)?,
    })
}

fn extents_in(file: File) -> Option<Vec<Range<u64>>> {
    let cache = ReadCache::new(file);
    let elf = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let mut extents = Vec::new();
    for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
        if symbol.kind() == SymbolKind::Text && symbol.is_definition() {
            extents.push(symbol.address()..symbol.address().saturating_add(symbol.size()));
        }
    }
    extents.sort_by_key(|extent| (extent.start, extent.end));
    Some(extents)
}

fn function_at(Functions { loader, extents }: &Functions, address: u64) -> Option<String> {
    let before = &extents[..extents.partition_point(|extent| extent.start <= address)];
    if !before.last()?.contains(&address) {
        return None;
    }
    let name = demangle(loader.find_symbol(address)?);
    if let Ok(Some(location)) = loader.find_location(address)
        && let Some(file) = location.file
        && let Some(line) = location.line
    {
        return Some(format!("{name} at {file}:{line}"));
    }
    Some(name)
}
