//! 64-bit little-endian ELF: code objects, and the host files that embed them.

use std::borrow::Cow;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::NoteIterator;

use crate::descriptor::Descriptor;
use crate::target::Target;
use crate::{Region, Result};

/// The first bytes of an ELF file.
pub const MAGIC: &[u8] = &elf::ELFMAG;
const NT_AMDGPU_METADATA: u32 = 32;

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
        if (ident.magic, ident.class, ident.data)
            != (elf::ELFMAG, elf::ELFCLASS64, elf::ELFDATA2LSB)
        {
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
        u32::from(self.header.e_ident.abi_version) + 2
    }

    /// The target that it was built for.
    pub fn target(&self) -> Target {
        Target::from_flags(self.header.e_flags.get(LE), self.version())
    }

    fn segments(&self) -> Result<Vec<ProgramHeader64<LE>>> {
        let count = self.header.e_phnum.get(LE).into();
        self.region
            .table(self.header.e_phoff.get(LE), count, "the program headers")
    }

    fn sections(&self) -> Result<Vec<SectionHeader64<LE>>> {
        let count = self.header.e_shnum.get(LE).into();
        self.region
            .table(self.header.e_shoff.get(LE), count, "the section headers")
    }

    fn contents(&self, section: &SectionHeader64<LE>, what: &str) -> Result<Cow<'a, [u8]>> {
        self.region
            .read(section.sh_offset.get(LE), section.sh_size.get(LE), what)
    }

    /// The file's size, as its headers imply it.
    pub fn size(&self) -> Result<u64> {
        let (sections, segments) = (self.sections()?, self.segments()?);
        let tables = [
            (0, 64),
            (
                self.header.e_shoff.get(LE),
                size_of_val(&sections[..]) as u64,
            ),
            (
                self.header.e_phoff.get(LE),
                size_of_val(&segments[..]) as u64,
            ),
        ];
        let stored = sections
            .iter()
            .filter(|section| section.sh_type.get(LE) != elf::SHT_NOBITS);
        let parts = stored
            .map(|section| (section.sh_offset.get(LE), section.sh_size.get(LE)))
            .chain(
                segments
                    .iter()
                    .map(|s| (s.p_offset.get(LE), s.p_filesz.get(LE))),
            )
            .chain(tables);
        let size = parts
            .map(|(offset, len)| offset.saturating_add(len))
            .max()
            .unwrap_or(0);
        self.region.part(0, size, "the ELF file").map(|_| size)
    }

    /// The section with this name.
    pub fn section(&self, name: &str) -> Result<Option<Region<'a>>> {
        let sections = self.sections()?;
        let Some(names) = sections.get(usize::from(self.header.e_shstrndx.get(LE))) else {
            return Ok(None);
        };
        let names = self.contents(names, "the section names")?;
        let found = sections.iter().find(|section| {
            section.sh_type.get(LE) != elf::SHT_NOBITS
                && string_at(&names, section.sh_name.get(LE)) == name.as_bytes()
        });
        found
            .map(|s| {
                self.region
                    .part(s.sh_offset.get(LE), s.sh_size.get(LE), name)
            })
            .transpose()
    }

    /// What is loaded from an address to the end of its segment.
    pub fn at_address(&self, address: u64) -> Result<Region<'a>> {
        for segment in self
            .segments()?
            .iter()
            .filter(|s| s.p_type.get(LE) == elf::PT_LOAD)
        {
            let (inside, size) = (
                address.wrapping_sub(segment.p_vaddr.get(LE)),
                segment.p_filesz.get(LE),
            );
            if inside < size {
                return Ok(self
                    .region
                    .part(segment.p_offset.get(LE), size, "a segment")?
                    .after(inside));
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
        let segments = self.segments()?;
        let notes = segments
            .iter()
            .filter(|segment| segment.p_type.get(LE) == elf::PT_NOTE);
        let mut ranges: Vec<_> = notes
            .map(|s| (s.p_offset.get(LE), s.p_filesz.get(LE)))
            .collect();
        if segments.is_empty() {
            let notes = self
                .sections()?
                .into_iter()
                .filter(|s| s.sh_type.get(LE) == elf::SHT_NOTE);
            ranges.extend(notes.map(|s| (s.sh_offset.get(LE), s.sh_size.get(LE))));
        }
        ranges.sort_unstable();
        let mut end = 0;
        for (offset, len) in ranges {
            if offset < end {
                return Err(self.region.error(offset, "notes overlap"));
            }
            let bytes = self.region.read(offset, len, "the notes")?;
            end = offset + len;
            let malformed = |error| {
                self.region
                    .error(offset, format!("malformed notes: {error}"))
            };
            let mut notes =
                NoteIterator::<FileHeader64<LE>>::new(LE, 4, &bytes).map_err(malformed)?;
            while let Some(note) = notes.next().map_err(malformed)? {
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    let inside = note.desc().as_ptr().addr() - bytes.as_ptr().addr();
                    visit(offset + inside as u64, note.desc())?;
                }
            }
        }
        Ok(())
    }

    /// The dynamic symbols, or the global ones of a relocatable object.
    pub fn symbols(&self) -> Result<Vec<Symbol>> {
        /// Names can share bytes of the string table, so their total is capped apart.
        const NAMES_LIMIT: usize = 512 << 20;
        let sections = self.sections()?;
        let of_type = |kind| {
            sections
                .iter()
                .find(|section| section.sh_type.get(LE) == kind)
        };
        let Some(table) = of_type(elf::SHT_DYNSYM).or_else(|| of_type(elf::SHT_SYMTAB)) else {
            return Ok(Vec::new());
        };
        let offset = table.sh_offset.get(LE);
        let names = sections.get(table.sh_link.get(LE) as usize);
        let names = names.ok_or_else(|| self.region.error(offset, "the symbols have no names"))?;
        let names = self.contents(names, "the symbols' names")?;
        let count = table.sh_size.get(LE) / size_of::<Sym64<LE>>() as u64;
        let (mut symbols, mut total) = (Vec::new(), 0);
        for symbol in self
            .region
            .table::<Sym64<LE>>(offset, count, "the symbols")?
        {
            let name = String::from_utf8_lossy(string_at(&names, symbol.st_name.get(LE)));
            total += name.len();
            if total > NAMES_LIMIT {
                return Err(self
                    .region
                    .error(offset, format!("names exceed {NAMES_LIMIT} bytes")));
            }
            let (name, kind) = match (symbol.st_type(), name.strip_suffix(".kd")) {
                _ if name.is_empty() || symbol.st_bind() == elf::STB_LOCAL => continue,
                _ if symbol.st_shndx.get(LE) == elf::SHN_UNDEF => (&*name, SymbolKind::Undefined),
                (elf::STT_FUNC, _) => (&*name, SymbolKind::Function),
                (_, Some(kernel)) => (kernel, SymbolKind::Kernel),
                (elf::STT_OBJECT, _) => (&*name, SymbolKind::Variable),
                _ => continue,
            };
            let (address, size) = (symbol.st_value.get(LE), symbol.st_size.get(LE));
            symbols.push(Symbol {
                name: name.into(),
                kind,
                address,
                size,
            });
        }
        Ok(symbols)
    }

    /// The descriptor of a kernel among [`Self::symbols`].
    pub fn descriptor(&self, kernel: &Symbol) -> Result<Descriptor> {
        let region = self.at_address(kernel.address)?;
        let bytes = region.read(0, 64, "a kernel descriptor")?;
        Descriptor::parse(&bytes).ok_or_else(|| region.error(0, "a kernel descriptor is cut short"))
    }
}

fn string_at(table: &[u8], offset: u32) -> &[u8] {
    let rest = table.get(offset as usize..).unwrap_or_default();
    std::ffi::CStr::from_bytes_until_nul(rest).map_or(rest, |name| name.to_bytes())
}
