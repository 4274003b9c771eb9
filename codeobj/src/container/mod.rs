//! Finds the code objects in any file that can hold them.

mod static_archive;

use std::collections::BTreeSet;
use std::path::Path;

use crate::compressed::{self, Unpacked};
use crate::elf::{self, Elf};
use crate::kpack::{self, Archive, Contents, Reference};
use crate::target::Target;
use crate::{Error, Region, Result, bundle};

/// The section in which a HIP program or library keeps its bundles, one for each source file.
const BUNDLES_SECTION: &str = ".hip_fatbin";
/// How the sections are named in which `-fgpu-rdc` puts the bitcode for each target.
const BITCODE_SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__hip";
/// The one section in which clang's newer driver puts it for all targets.
const OFFLOADING_SECTION: &str = ".llvm.offloading";
/// How much of the zeroes between bundles is read at a time.
const PADDING_STEP: u64 = 4096;

/// A code object that was found.
pub struct Found<'a> {
    /// Its bytes.
    pub region: Region<'a>,
    /// `None` if it is not ELF, but SPIR-V or bitcode.
    pub elf: Option<Elf<'a>>,
    /// The target that HIP goes by.
    pub target: Target,
    /// Which of the file's bundles holds it, from 0. HIP loads one object of each.
    pub bundle: usize,
    /// Whether it was compressed.
    pub compressed: bool,
}

/// Where in a kpack archive a code object was found.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Origin<'a> {
    /// The archive, or `None` if it is the very file that was asked about.
    pub archive: Option<&'a Path>,
    /// The object's entry in it.
    pub entry: &'a kpack::Entry,
}

/// The result of a visit, whose error is the caller's.
type Visited<E> = std::result::Result<(), E>;
type Visitor<'a, E> = dyn FnMut(Found, Option<Origin>) -> Visited<E> + 'a;

/// Calls `visit` with each code object in a file, bundle by bundle. The file is a code object, a
/// bundle, a compressed bundle, a kpack archive, or a HIP program, library, object file or static
/// archive.
///
/// A library whose code is in kpack archives is followed to them. For that the region's source must
/// know its path, as a `File` does.
pub fn for_each<E: From<Error>>(
    file: Region,
    mut visit: impl FnMut(Found) -> Visited<E>,
) -> Visited<E> {
    for_each_with_origin(file, |found, _| visit(found))
}

/// Like [`for_each`], and says where each object from a kpack archive is.
pub fn for_each_with_origin<E: From<Error>>(
    file: Region,
    mut visit: impl FnMut(Found, Option<Origin>) -> Visited<E>,
) -> Visited<E> {
    if file.starts_with(elf::MAGIC) {
        visit_elf(Elf::new(file)?, &mut visit)
    } else if file.starts_with(bundle::MAGIC) || file.starts_with(bundle::COMPRESSED_MAGIC) {
        visit_bundles(file, &mut visit)
    } else if file.starts_with(kpack::MAGIC) {
        visit_archive(file, &mut visit)
    } else if file.starts_with(static_archive::MAGIC) {
        visit_static_archive(file, &mut visit)
    } else if file.starts_with(static_archive::THIN_MAGIC) {
        let cause = "a thin archive, which only names its members; give those object files";
        Err(file.error(0, cause).into())
    } else {
        Err(file
            .error(0, "expected an ELF file or an offload bundle")
            .into())
    }
}

fn visit_elf<E: From<Error>>(elf: Elf, visit: &mut Visitor<E>) -> Visited<E> {
    let file = elf.region();
    if elf.is_code_object() {
        let found = Found {
            region: file.part(0, elf.size()?, "the code object")?,
            elf: Some(elf),
            target: elf.target(),
            bundle: 0,
            compressed: false,
        };
        return visit(found, None);
    }

    // Such a library can still have a section of bundles, but it has been emptied.
    if let Some(reference) = Reference::of(&elf)? {
        return visit_installed(&reference, visit);
    }

    match elf.section(BUNDLES_SECTION)? {
        Some(bundles) => visit_bundles(bundles, visit),
        None => {
            let otherwise = || format!("a host file with no {BUNDLES_SECTION} section");
            let cause = unlinked_code(&elf)?.map(|code| format!("an object file with {code}"));
            Err(file.error(0, cause.unwrap_or_else(otherwise)).into())
        }
    }
}

/// Describes the GPU code of an object file that was compiled with `-fgpu-rdc`, if this is one.
fn unlinked_code(elf: &Elf) -> Result<Option<String>> {
    let names = elf.section_names()?;
    let bitcode = names
        .iter()
        .filter_map(|name| name.strip_prefix(BITCODE_SECTION_PREFIX));
    let targets = Vec::from_iter(
        bitcode
            .filter_map(Target::parse)
            .map(|target| target.to_string()),
    );
    let for_targets = if !targets.is_empty() {
        format!(" for {}", targets.join(", "))
    } else if names.iter().any(|name| name == OFFLOADING_SECTION) {
        String::new()
    } else {
        return Ok(None);
    };
    Ok(Some(format!(
        "bitcode{for_targets}, as -fgpu-rdc makes; its kernels are compiled at the link, and will \
         be in the program or shared library that it goes into"
    )))
}

/// Visits the members that have GPU code, and numbers their bundles through.
fn visit_static_archive<E: From<Error>>(file: Region, visit: &mut Visitor<E>) -> Visited<E> {
    let mut bundle_count = 0;
    let mut unlinked = None;
    for member in static_archive::members(file)? {
        if !member.starts_with(elf::MAGIC) {
            continue;
        }
        let elf = Elf::new(member)?;
        if !elf.is_code_object() && elf.section(BUNDLES_SECTION)?.is_none() {
            unlinked = unlinked.or(unlinked_code(&elf)?);
            continue;
        }
        let first_bundle = bundle_count;
        visit_elf(elf, &mut |mut found: Found, origin| {
            found.bundle += first_bundle;
            bundle_count = found.bundle + 1;
            visit(found, origin)
        })?;
    }

    match unlinked {
        Some(code) => Err(file
            .error(0, format!("a static archive with {code}"))
            .into()),
        None if bundle_count == 0 => Err(file.error(0, "a static archive with no GPU code").into()),
        None => Ok(()),
    }
}

/// Visits bundles that follow one another, with zeroes between them.
fn visit_bundles<E: From<Error>>(bundles: Region, visit: &mut Visitor<E>) -> Visited<E> {
    let mut rest = skip_padding(bundles)?;
    let mut number = 0;
    while rest.size() > 0 {
        let size = if rest.starts_with(bundle::COMPRESSED_MAGIC) {
            visit_compressed_bundle(rest, number, visit)?
        } else {
            let header = bundle::Header::read(rest)?;
            for found in objects_of(rest, &header, number)? {
                visit(found, None)?;
            }
            header.bundle_size
        };

        rest = skip_padding(rest.after(size))?;
        number += 1;
    }
    Ok(())
}

/// Visits the compressed bundle at the start of a region, and gives its size.
fn visit_compressed_bundle<E: From<Error>>(
    packed: Region,
    number: usize,
    visit: &mut Visitor<E>,
) -> std::result::Result<u64, E> {
    let unpacked = Unpacked::bundle(packed)?;
    let bytes = &unpacked.bytes[..];
    let bundle = Region::new(&bytes, bytes.len() as u64);

    let inside = |error| packed.error(0, format!("in the unpacked bundle, {error}"));
    let header = bundle::Header::read(bundle).map_err(inside)?;
    for mut found in objects_of(bundle, &header, number).map_err(inside)? {
        found.compressed = true;
        visit(found, None)?;
    }
    Ok(unpacked.packed_size)
}

fn skip_padding(mut region: Region) -> Result<Region> {
    while region.size() > 0 {
        let step = region.size().min(PADDING_STEP);
        let bytes = region.read(0, step, "the padding between bundles")?;
        let zeroes = bytes.iter().take_while(|byte| **byte == 0).count();
        region = region.after(zeroes as u64);
        if zeroes < bytes.len() {
            break;
        }
    }
    Ok(region)
}

fn objects_of<'a>(
    bundle: Region<'a>,
    header: &bundle::Header,
    number: usize,
) -> Result<Vec<Found<'a>>> {
    let mut objects = Vec::new();
    for entry in header.entries.iter().filter(|entry| entry.is_device_code()) {
        let region = bundle.part(entry.offset, entry.size, &entry.id)?;
        let mut found = Found::labelled(region, &entry.id, number)?;

        // Only a `hipv4` ID is authoritative. For older kinds HIP asks the ELF header.
        if let Some(elf) = found.elf
            && !entry.id.starts_with("hipv4")
        {
            found.target = elf.target();
        }
        objects.push(found);
    }
    Ok(objects)
}

impl<'a> Found<'a> {
    /// The object in a region, whose container gives its target in `label`.
    fn labelled(region: Region<'a>, label: &str, bundle: usize) -> Result<Self> {
        let elf = if region.starts_with(elf::MAGIC) {
            Some(Elf::new(region)?)
        } else {
            None
        };
        let target = Target::parse(label)
            .or_else(|| elf.map(|elf| elf.target()))
            .unwrap_or_else(|| Target {
                processor: label.into(),
                ..Target::default()
            });
        Ok(Self {
            region,
            elf,
            target,
            bundle,
            compressed: false,
        })
    }
}

/// Visits all of an archive. It holds the bundles of several libraries, each of which numbers its
/// own from 0, so they are numbered afresh.
fn visit_archive<E: From<Error>>(file: Region, visit: &mut Visitor<E>) -> Visited<E> {
    let archive = Archive::read(file)?;
    let bundles = archive
        .entries
        .chunk_by(|left, right| left.key == right.key);
    for (number, entries) in bundles.enumerate() {
        for entry in entries {
            let origin = Origin {
                archive: None,
                entry,
            };
            visit_entry(file, origin, number, &|error| error, visit)?;
        }
    }
    Ok(())
}

/// Visits what the installed archives hold of one library.
fn visit_installed<E: From<Error>>(reference: &Reference, visit: &mut Visitor<E>) -> Visited<E> {
    for object in reference.follow()? {
        let file = reference.open(&object.archive)?;
        let origin = Origin {
            archive: Some(&object.archive),
            entry: &object.entry,
        };
        let explain = |error| reference.error_in(&object.archive, error);
        visit_entry(
            file.region(),
            origin,
            object.entry.bundle(),
            &explain,
            visit,
        )?;
    }
    Ok(())
}

/// Visits one entry of an archive. `explain` adds to an error which archive it is in.
fn visit_entry<E: From<Error>>(
    archive: Region,
    origin: Origin,
    bundle: usize,
    explain: &dyn Fn(Error) -> Error,
    visit: &mut Visitor<E>,
) -> Visited<E> {
    let entry = origin.entry;
    match entry.contents(archive).map_err(explain)? {
        Contents::Plain(region) => {
            let found = Found::labelled(region, &entry.target, bundle).map_err(explain)?;
            visit(found, Some(origin))
        }
        Contents::Unpacked(bytes) => {
            let bytes = &bytes[..];
            let region = Region::new(&bytes, bytes.len() as u64);
            let inside = |error| {
                explain(archive.error(0, format!("in the unpacked {}, {error}", entry.key)))
            };

            let mut found = Found::labelled(region, &entry.target, bundle).map_err(inside)?;
            found.compressed = true;
            visit(found, Some(origin))
        }
    }
}

/// The targets on offer in the image at the start of a region, without reading its code.
///
/// The image is what a program hands to HIP: a code object, a bundle, a compressed bundle, or the
/// kpack metadata of a library. For the last, the targets are those of its installed archives.
pub fn targets(image: Region) -> Result<Vec<String>> {
    if image.starts_with(bundle::COMPRESSED_MAGIC) {
        let start = &compressed::unpack_start(image)?[..];
        return bundle::targets(Region::new(&start, start.len() as u64));
    }

    if let Ok(reference) = Reference::read(image) {
        let objects = reference.follow()?.into_iter();
        let targets: BTreeSet<String> = objects.map(|object| object.entry.target).collect();
        return Ok(targets.into_iter().collect());
    }
    bundle::targets(image)
}

#[cfg(test)]
mod tests;
