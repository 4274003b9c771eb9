//! 64-bit little-endian ELF: code objects, and the host files that embed them.

use std::borrow::Cow;
use std::ffi::CStr;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::NoteIterator;

use crate::descriptor::Descriptor;
use crate::target::Target;
use crate::{Region, Result};

/// The first bytes of an ELF file.
pub const MAGIC: &[u8] = &elf::ELFMAG;

/// The type of the note that holds a code object's metadata.
const NT_AMDGPU_METADATA: u32 = 32;
const NOTE_ALIGNMENT: u64 = 4;
/// The code object version that the ABI version 0 stands for.
const FIRST_VERSION: u32 = 2;
const DESCRIPTOR_SIZE: u64 = 64;
/// Symbols can share the bytes of their names, so the total has a limit of its own.
const NAMES_LIMIT: usize = 512 << 20;
/// The name of a section is cut after this many bytes.
const SECTION_NAME_LIMIT: usize = 256;

type Section = SectionHeader64<LE>;
type Segment = ProgramHeader64<LE>;

/// An ELF file of which the header has been read.
#[derive(Clone, Copy)]
pub struct Elf<'a> {
    region: Region<'a>,
    header: FileHeader64<LE>,
}

/// What a symbol stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// A kernel's descriptor.
    Kernel,
    /// Code.
    Function,
    /// A global variable.
    Variable,
    /// Something that another object or the loader has to provide.
    Undefined,
}

/// A symbol that the loader sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its name. A kernel's is without `.kd`.
    pub name: String,
    /// What it stands for.
    pub kind: SymbolKind,
    /// Its address in the object.
    pub address: u64,
    /// Its size.
    pub size: u64,
}

impl<'a> Elf<'a> {
    /// Reads the header at the start of a region.
    pub fn new(region: Region<'a>) -> Result<Self> {
        let header: FileHeader64<LE> = region.table(0, 1, "the ELF header")?[0];
        let ident = header.e_ident;
        let is_supported = ident.magic == elf::ELFMAG
            && ident.class == elf::ELFCLASS64
            && ident.data == elf::ELFDATA2LSB;
        if !is_supported {
            return Err(region.error(0, "expected a 64-bit little-endian ELF header"));
        }
        Ok(Self { region, header })
    }

    /// The bytes that it was read from.
    pub fn region(&self) -> Region<'a> {
        self.region
    }

    /// Whether it holds GPU code.
    pub fn is_code_object(&self) -> bool {
        self.header.e_machine.get(LE) == elf::EM_AMDGPU
    }

    /// The code object version, from 2.
    pub fn version(&self) -> u32 {
        u32::from(self.header.e_ident.abi_version) + FIRST_VERSION
    }

    /// The target that it was built for.
    pub fn target(&self) -> Target {
        Target::from_flags(self.header.e_flags.get(LE), self.version())
    }

    fn segments(&self) -> Result<Vec<Segment>> {
        let offset = self.header.e_phoff.get(LE);
        let count = self.header.e_phnum.get(LE).into();
        self.region.table(offset, count, "the program headers")
    }

    fn sections(&self) -> Result<Vec<Section>> {
        let offset = self.header.e_shoff.get(LE);
        let count = self.header.e_shnum.get(LE).into();
        self.region.table(offset, count, "the section headers")
    }

    fn contents(&self, section: &Section, what: &str) -> Result<Cow<'a, [u8]>> {
        let extent = Extent::of_section(section);
        self.region.read(extent.offset, extent.size, what)
    }

    /// The file's size, as its headers imply it.
    pub fn size(&self) -> Result<u64> {
        let sections = self.sections()?;
        let segments = self.segments()?;

        // Both tables have been read, so these sums cannot overflow.
        let section_table_end = self.header.e_shoff.get(LE) + size_of_val(&sections[..]) as u64;
        let segment_table_end = self.header.e_phoff.get(LE) + size_of_val(&segments[..]) as u64;

        let mut size = size_of::<FileHeader64<LE>>() as u64;
        size = size.max(section_table_end).max(segment_table_end);
        for section in sections.iter().filter(|section| is_stored(section)) {
            size = size.max(Extent::of_section(section).end());
        }
        for segment in &segments {
            size = size.max(Extent::of_segment(segment).end());
        }

        let whole = self.region.part(0, size, "the ELF file")?;
        Ok(whole.size())
    }

    /// The section with this name, unless it takes no room in the file.
    pub fn section(&self, name: &str) -> Result<Option<Region<'a>>> {
        let sections = self.sections()?;
        let Some(names) = sections.get(usize::from(self.header.e_shstrndx.get(LE))) else {
            return Ok(None);
        };
        let names = self.contents(names, "the section names")?;

        for section in &sections {
            if is_stored(section) && string_at(&names, section.sh_name.get(LE)) == name.as_bytes() {
                let extent = Extent::of_section(section);
                return self.region.part(extent.offset, extent.size, name).map(Some);
            }
        }
        Ok(None)
    }

    /// The names of its sections.
    pub fn section_names(&self) -> Result<Vec<String>> {
        let sections = self.sections()?;
        let Some(names) = sections.get(usize::from(self.header.e_shstrndx.get(LE))) else {
            return Ok(Vec::new());
        };
        let names = self.contents(names, "the section names")?;
        let name_of = |section: &Section| {
            let name = string_at(&names, section.sh_name.get(LE));
            String::from_utf8_lossy(&name[..name.len().min(SECTION_NAME_LIMIT)]).into()
        };
        Ok(sections.iter().map(name_of).collect())
    }

    /// What is loaded from an address to the end of its segment.
    pub fn at_address(&self, address: u64) -> Result<Region<'a>> {
        for segment in self.segments()? {
            let extent = Extent::of_segment(&segment);
            // An address before the segment wraps around, and so is past its end.
            let distance = address.wrapping_sub(segment.p_vaddr.get(LE));
            if segment.p_type.get(LE) == elf::PT_LOAD && distance < extent.size {
                let loaded = self.region.part(extent.offset, extent.size, "a segment")?;
                return Ok(loaded.after(distance));
            }
        }
        Err(self
            .region
            .error(0, format!("no segment holds address {address:#x}")))
    }

    /// Calls `visit` with the offset and the MessagePack of each metadata note. Tensile's assembly
    /// files have one for each kernel.
    ///
    /// The notes are at the start of the first segment, so a loaded image serves as well as a file.
    pub fn metadata_notes(&self, mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let mut previous_end = 0;
        for Extent { offset, size } in self.note_extents()? {
            // Otherwise a small file could have the same bytes read without end.
            if offset < previous_end {
                return Err(self.region.error(offset, "notes overlap"));
            }
            let bytes = self.region.read(offset, size, "the notes")?;
            previous_end = offset + size;

            let malformed = |error| {
                self.region
                    .error(offset, format!("malformed notes: {error}"))
            };
            let mut notes = NoteIterator::<FileHeader64<LE>>::new(LE, NOTE_ALIGNMENT, &bytes)
                .map_err(malformed)?;
            while let Some(note) = notes.next().map_err(malformed)? {
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    let distance = note.desc().as_ptr().addr() - bytes.as_ptr().addr();
                    visit(offset + distance as u64, note.desc())?;
                }
            }
        }
        Ok(())
    }

    /// Where the notes are, in the order of the file.
    fn note_extents(&self) -> Result<Vec<Extent>> {
        let segments = self.segments()?;
        let mut extents = Vec::new();
        for segment in &segments {
            if segment.p_type.get(LE) == elf::PT_NOTE {
                extents.push(Extent::of_segment(segment));
            }
        }

        // An object that has not been linked has only sections.
        if segments.is_empty() {
            for section in self.sections()? {
                if section.sh_type.get(LE) == elf::SHT_NOTE {
                    extents.push(Extent::of_section(&section));
                }
            }
        }

        extents.sort_unstable();
        Ok(extents)
    }

    /// The dynamic symbols, or the global ones of a relocatable object.
    pub fn symbols(&self) -> Result<Vec<Symbol>> {
        let sections = self.sections()?;
        let of_type = |kind| {
            sections
                .iter()
                .find(|section| section.sh_type.get(LE) == kind)
        };
        let Some(table) = of_type(elf::SHT_DYNSYM).or_else(|| of_type(elf::SHT_SYMTAB)) else {
            return Ok(Vec::new());
        };

        let Extent { offset, size } = Extent::of_section(table);
        let Some(names) = sections.get(table.sh_link.get(LE) as usize) else {
            return Err(self.region.error(offset, "the symbols have no names"));
        };
        let names = self.contents(names, "the symbols' names")?;
        let count = size / size_of::<Sym64<LE>>() as u64;

        let mut symbols = Vec::new();
        let mut names_size = 0;
        for entry in self
            .region
            .table::<Sym64<LE>>(offset, count, "the symbols")?
        {
            let name = String::from_utf8_lossy(string_at(&names, entry.st_name.get(LE)));
            names_size += name.len();
            if names_size > NAMES_LIMIT {
                return Err(self
                    .region
                    .error(offset, format!("names exceed {NAMES_LIMIT} bytes")));
            }
            symbols.extend(Symbol::from_entry(&entry, &name));
        }
        Ok(symbols)
    }

    /// The descriptor of a kernel among [`Self::symbols`].
    pub fn descriptor(&self, kernel: &Symbol) -> Result<Descriptor> {
        let region = self.at_address(kernel.address)?;
        let bytes = region.read(0, DESCRIPTOR_SIZE, "a kernel descriptor")?;
        Descriptor::parse(&bytes).ok_or_else(|| region.error(0, "a kernel descriptor is cut short"))
    }
}

impl Symbol {
    /// `None` if the loader would not see it.
    fn from_entry(entry: &Sym64<LE>, mut name: &str) -> Option<Self> {
        if name.is_empty() || entry.st_bind() == elf::STB_LOCAL {
            return None;
        }

        let kind = if entry.st_shndx.get(LE) == elf::SHN_UNDEF {
            SymbolKind::Undefined
        } else if entry.st_type() == elf::STT_FUNC {
            SymbolKind::Function
        } else if let Some(kernel) = name.strip_suffix(".kd") {
            name = kernel;
            SymbolKind::Kernel
        } else if entry.st_type() == elf::STT_OBJECT {
            SymbolKind::Variable
        } else {
            return None;
        };

        Some(Self {
            name: name.into(),
            kind,
            address: entry.st_value.get(LE),
            size: entry.st_size.get(LE),
        })
    }
}

/// A range of the file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Extent {
    offset: u64,
    size: u64,
}

impl Extent {
    fn of_section(section: &Section) -> Self {
        Self {
            offset: section.sh_offset.get(LE),
            size: section.sh_size.get(LE),
        }
    }

    fn of_segment(segment: &Segment) -> Self {
        Self {
            offset: segment.p_offset.get(LE),
            size: segment.p_filesz.get(LE),
        }
    }

    fn end(&self) -> u64 {
        self.offset.saturating_add(self.size)
    }
}

/// Whether a section's contents are in the file.
fn is_stored(section: &Section) -> bool {
    section.sh_type.get(LE) != elf::SHT_NOBITS
}

fn string_at(table: &[u8], offset: u32) -> &[u8] {
    let rest = table.get(offset as usize..).unwrap_or_default();
    CStr::from_bytes_until_nul(rest).map_or(rest, CStr::to_bytes)
}

#[cfg(all(test, feature = "decode"))]
mod tests {
    use super::*;
    use crate::samples;

    #[test]
    fn the_headers_give_the_target_and_the_size() {
        let mut bytes = samples::code_object(samples::GFX1170, &["fill"]);
        let size = bytes.len() as u64;
        bytes.extend(b"whatever follows it in memory");
        let source = &bytes[..];

        let elf = Elf::new(Region::unbounded(&source)).unwrap();
        assert!(elf.is_code_object());
        assert_eq!(elf.version(), 6);
        assert_eq!(elf.target().to_string(), "gfx1170");
        assert_eq!(elf.size().unwrap(), size);
    }

    #[test]
    fn a_kernel_is_named_without_its_suffix() {
        let bytes = samples::code_object(samples::GFX942, &["fill"]);
        let source = &bytes[..];
        let symbols = Elf::new(samples::region(&source))
            .unwrap()
            .symbols()
            .unwrap();

        let expected = Symbol {
            name: "fill".into(),
            kind: SymbolKind::Kernel,
            address: 0,
            size: 64,
        };
        assert_eq!(symbols, [expected]);
    }

    #[test]
    fn sections_are_found_by_their_whole_name() {
        let bytes = samples::host_file(&[(".hip_fatbin_end", b"no"), (".hip_fatbin", b"yes")]);
        let source = &bytes[..];
        let elf = Elf::new(samples::region(&source)).unwrap();

        assert!(!elf.is_code_object());
        assert!(
            elf.section(".hip_fatbin")
                .unwrap()
                .unwrap()
                .starts_with(b"yes")
        );
        assert!(elf.section(".hip").unwrap().is_none());
    }
}
