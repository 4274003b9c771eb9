//! Names the frames of host call stacks: Python's from the trace, and native ones from the files
//! that are on this machine.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use addr2line::Loader;
use hsatap_codeobj::elf::Elf;
use hsatap_codeobj::{Region, demangle};
use hsatap_format::entry::Library;
use hsatap_format::note::PYTHON_FRAME_BIT;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache, SymbolKind};
use rustc_hash::FxHashMap;

use crate::process::Process;

/// How the names of the files start that hold the Python interpreter.
const INTERPRETER_FILES: [&str; 2] = ["python3", "libpython3"];

/// One frame of a stack. What is unknown of it is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Frame {
    /// `function at file:line`, as far as that is known. A native frame ends in `(library+offset)`.
    pub text: String,
    /// The function.
    pub function: Option<String>,
    /// Its source file.
    pub file: Option<String>,
    /// The line that was running.
    pub line: Option<u32>,
    /// The line on which a Python function begins.
    pub first_line: Option<u32>,
    /// The name of the program or library that holds a native frame.
    pub library: Option<String>,
    /// Whether it is Python's.
    pub is_python: bool,
}

impl Frame {
    fn is_in_interpreter(&self) -> bool {
        let library = self.library.as_deref().unwrap_or_default();
        INTERPRETER_FILES
            .iter()
            .any(|name| library.starts_with(name))
    }
}

/// The frames of a stack that are worth showing to people. Python's frames stand for those of its
/// interpreter, which has several for each.
pub fn readable(frames: &[Arc<Frame>]) -> impl DoubleEndedIterator<Item = &Arc<Frame>> {
    let has_python = frames.iter().any(|frame| frame.is_python);
    let is_shown = move |frame: &&Arc<Frame>| !(has_python && frame.is_in_interpreter());
    frames.iter().filter(is_shown)
}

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
    named: FxHashMap<Address, Arc<Frame>>,
}

impl Symbolizer {
    /// One item of a stack as text. See [`Frame::text`].
    pub fn frame(&mut self, process: &Process, address: u64) -> String {
        self.describe(process, address).text.clone()
    }

    /// All the items of a stack, innermost first.
    pub fn frames(&mut self, process: &Process, stack: &[u64]) -> Vec<Arc<Frame>> {
        let frames = stack.iter().map(|address| self.describe(process, *address));
        frames.collect()
    }

    /// The text of those that are [`readable`].
    pub fn readable(&mut self, process: &Process, stack: &[u64]) -> Vec<String> {
        let frames = self.frames(process, stack);
        readable(&frames).map(|frame| frame.text.clone()).collect()
    }

    fn describe(&mut self, process: &Process, address: u64) -> Arc<Frame> {
        let key = Address {
            process: process.index,
            address,
        };
        if let Some(frame) = self.named.get(&key) {
            return frame.clone();
        }

        // A later library can be mapped where an unloaded one was.
        let mut libraries = process.libraries.iter();
        let frame = match libraries.rfind(|found| (found.start..found.end).contains(&address)) {
            Some(library) => self.frame_in(library, address.wrapping_sub(library.bias)),
            None if address & PYTHON_FRAME_BIT != 0 => python_frame(process, address),
            None => Frame {
                text: format!("{address:#x}"),
                ..Frame::default()
            },
        };
        self.named.entry(key).or_insert(frame.into()).clone()
    }

    fn frame_in(&mut self, library: &Library, offset: u64) -> Frame {
        let build = Build {
            path: library.path.clone(),
            id: library.build_id.clone(),
        };
        let functions = self.files.entry(build).or_insert_with(|| open(library));
        // A return address is just after its call, and may already be on the next line.
        let source = functions
            .as_ref()
            .and_then(|functions| source_at(functions, offset.wrapping_sub(1)));
        let mut frame = source.unwrap_or_default();

        let file_name = library.path.rsplit('/').next().unwrap_or_default();
        let place = format!("{file_name}+{offset:#x}");
        frame.text = match (&frame.function, &frame.file, frame.line) {
            (Some(name), Some(file), Some(line)) => format!("{name} at {file}:{line} ({place})"),
            (Some(name), ..) => format!("{name} ({place})"),
            _ => place,
        };
        frame.library = Some(file_name.into());
        frame
    }
}

fn python_frame(process: &Process, id: u64) -> Frame {
    let Some(found) = process.python_frames.get(&id) else {
        return Frame {
            text: "a Python frame whose name is lost".into(),
            ..Frame::default()
        };
    };
    Frame {
        text: format!("{} at {}:{}", found.function, found.file, found.line),
        function: Some(found.function.clone()),
        file: Some(found.file.clone()),
        line: Some(found.line),
        first_line: Some(found.first_line),
        library: None,
        is_python: true,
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

/// A frame with its function, and its file and line if the library has those.
fn source_at(Functions { loader, extents }: &Functions, address: u64) -> Option<Frame> {
    let before = &extents[..extents.partition_point(|extent| extent.start <= address)];
    if !before.last()?.contains(&address) {
        return None;
    }
    let mut frame = Frame {
        function: Some(demangle(loader.find_symbol(address)?)),
        ..Frame::default()
    };
    if let Ok(Some(location)) = loader.find_location(address)
        && let Some(file) = location.file
        && let Some(line) = location.line
    {
        frame.file = Some(file.into());
        frame.line = Some(line);
    }
    Some(frame)
}
