//! Builds small files of each kind for the unit tests.

use object::elf;
use serde_json::{Value, json};

use crate::Region;

/// The flags in the ELF header of code for two GPUs.
pub const GFX942: u32 = 0x4c;
pub const GFX1170: u32 = 0x5d;

/// All of some bytes.
pub fn region<'a>(bytes: &'a &[u8]) -> Region<'a> {
    Region::new(bytes, bytes.len() as u64)
}

struct Section<'a> {
    name: &'a str,
    kind: u32,
    contents: &'a [u8],
}

fn push_fields(bytes: &mut Vec<u8>, widths: &[usize], values: &[usize]) {
    for (width, value) in widths.iter().zip(values) {
        bytes.extend(&value.to_le_bytes()[..*width]);
    }
}

/// An ELF file with no segments. A table of symbols finds its names in the first of the sections.
fn elf_file(machine: u16, flags: u32, sections: &[Section]) -> Vec<u8> {
    const HEADER_SIZE: usize = 64;
    const SECTION_FIELDS: [usize; 10] = [4, 4, 8, 8, 8, 8, 4, 4, 8, 8];

    let mut names = vec![0];
    let mut body = Vec::new();
    let mut table = vec![0; HEADER_SIZE];
    for section in sections {
        let offset = HEADER_SIZE + body.len();
        let size = section.contents.len();
        let fields = [
            names.len(),
            section.kind as usize,
            0,
            0,
            offset,
            size,
            1,
            0,
            1,
            0,
        ];
        push_fields(&mut table, &SECTION_FIELDS, &fields);
        names.extend(section.name.bytes().chain([0]));
        body.extend(section.contents);
    }

    let offset = HEADER_SIZE + body.len();
    let fields = [
        0,
        elf::SHT_STRTAB as usize,
        0,
        0,
        offset,
        names.len(),
        0,
        0,
        1,
        0,
    ];
    push_fields(&mut table, &SECTION_FIELDS, &fields);
    body.extend(names);

    // 64-bit, little-endian, for HSA, and of code object version 6.
    let mut file = b"\x7fELF\x02\x01\x01\x40\x04\0\0\0\0\0\0\0".to_vec();
    let table_offset = HEADER_SIZE + body.len();
    let count = sections.len() + 2;
    let fields = [
        elf::ET_REL.into(),
        machine.into(),
        1,
        0,
        0,
        table_offset,
        flags as usize,
    ];
    push_fields(&mut file, &[2, 2, 4, 8, 8, 8, 4], &fields);
    push_fields(
        &mut file,
        &[2; 6],
        &[HEADER_SIZE, 0, 0, HEADER_SIZE, count, count - 1],
    );
    file.extend(body);
    file.extend(table);
    file
}

/// A code object with a symbol and a metadata note for each kernel.
pub fn code_object(flags: u32, kernels: &[&str]) -> Vec<u8> {
    const GLOBAL_OBJECT: usize = 0x11;
    const METADATA_NOTE: usize = 32;

    let mut names = vec![0];
    let mut symbols = vec![0; 24];
    let mut notes = Vec::new();
    for kernel in kernels {
        let symbol = format!("{kernel}.kd");
        push_fields(
            &mut symbols,
            &[4, 1, 1, 2, 8, 8],
            &[names.len(), GLOBAL_OBJECT, 0, 1, 0, 64],
        );
        names.extend(symbol.bytes().chain([0]));

        let metadata = json!({"amdhsa.kernels": [{".name": kernel, ".symbol": symbol}]});
        let metadata = rmp_serde::to_vec(&metadata).unwrap();
        push_fields(
            &mut notes,
            &[4; 3],
            &[b"AMDGPU\0".len(), metadata.len(), METADATA_NOTE],
        );
        notes.extend(b"AMDGPU\0\0");
        notes.extend(metadata);
        notes.resize(notes.len().next_multiple_of(4), 0);
    }

    let section = |name, kind, contents| Section {
        name,
        kind,
        contents,
    };
    let sections = [
        section(".strtab", elf::SHT_STRTAB, &names),
        section(".symtab", elf::SHT_SYMTAB, &symbols),
        section(".note", elf::SHT_NOTE, &notes),
    ];
    elf_file(elf::EM_AMDGPU, flags, &sections)
}

/// A file for the CPU with sections of these names and contents.
pub fn host_file(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let sections: Vec<Section> = sections
        .iter()
        .map(|(name, contents)| Section {
            name,
            kind: elf::SHT_PROGBITS,
            contents,
        })
        .collect();
    elf_file(elf::EM_X86_64, 0, &sections)
}

/// A library whose code has been moved to kpack archives.
pub fn kpack_library(name: &str, search_paths: &[&str]) -> Vec<u8> {
    let metadata = json!({"kpack_search_paths": search_paths, "kernel_name": name});
    host_file(&[
        (".hip_fatbin", &[0; 100]),
        (".hipFatBinSegment", b"HIPK\x01\0\0\0"),
        (".rocm_kpack_ref", &rmp_serde::to_vec(&metadata).unwrap()),
    ])
}

/// An object to put in an archive.
pub struct Packed {
    key: &'static str,
    target: &'static str,
    contents: Vec<u8>,
}

impl Packed {
    pub fn new(key: &'static str, target: &'static str, contents: &[u8]) -> Self {
        Self {
            key,
            target,
            contents: contents.to_vec(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Scheme {
    Plain,
    Zstd,
}

/// A kpack archive.
pub fn archive(objects: &[Packed], scheme: Scheme) -> Vec<u8> {
    changed_archive(objects, scheme, |_| {})
}

/// A kpack archive whose table of contents `change` has edited.
pub fn changed_archive(
    objects: &[Packed],
    scheme: Scheme,
    change: impl FnOnce(&mut Value),
) -> Vec<u8> {
    const DATA_OFFSET: usize = 64;

    let mut file = b"KPAK\x01\0\0\0".to_vec();
    file.resize(DATA_OFFSET, 0);

    let mut table = match scheme {
        Scheme::Plain => {
            let mut blobs = Vec::new();
            for object in objects {
                blobs.push(json!({"offset": file.len(), "size": object.contents.len()}));
                file.extend(&object.contents);
            }
            json!({"compression_scheme": "none", "blobs": blobs})
        }
        Scheme::Zstd => {
            push_fields(&mut file, &[4], &[objects.len()]);
            for object in objects {
                let frame = zstd::bulk::compress(&object.contents, 3).unwrap();
                push_fields(&mut file, &[4], &[frame.len()]);
                file.extend(frame);
            }
            let size = file.len() - DATA_OFFSET;
            json!({"compression_scheme": "zstd-per-kernel", "zstd_offset": DATA_OFFSET, "zstd_size": size})
        }
    };

    table["toc"] = json!({});
    for (ordinal, object) in objects.iter().enumerate() {
        let size = object.contents.len();
        let listing = json!({"type": "hsaco", "ordinal": ordinal, "original_size": size});
        table["toc"][object.key][object.target] = listing;
    }
    change(&mut table);

    let table_offset = file.len() as u64;
    file[8..16].copy_from_slice(&table_offset.to_le_bytes());
    file.extend(rmp_serde::to_vec(&table).unwrap());
    file
}
