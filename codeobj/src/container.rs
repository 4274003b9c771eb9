//! Finds the code objects in any file that can hold them.

use crate::elf::{self, Elf};
use crate::target::Target;
use crate::{Error, Region, Result, bundle, compressed};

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
    /// Whether that bundle is compressed.
    pub compressed: bool,
}

/// Calls `visit` with each code object in a code object, a bundle, a compressed bundle, or a program
/// or library with a `.hip_fatbin` section.
pub fn for_each<E: From<Error>>(
    file: Region,
    mut visit: impl FnMut(Found) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let mut rest = file;
    if file.starts_with(elf::MAGIC) {
        let elf = Elf::new(file)?;
        if elf.is_code_object() {
            let (region, target) = (file.part(0, elf.size()?, "the code object")?, elf.target());
            return visit(Found {
                region,
                elf: Some(elf),
                target,
                bundle: 0,
                compressed: false,
            });
        }
        let section = elf.section(".hip_fatbin")?;
        rest = section.ok_or_else(|| file.error(0, "a host file with no .hip_fatbin section"))?;
    } else if !is_bundle(file) {
        return Err(file
            .error(0, "expected an ELF file or an offload bundle")
            .into());
    }
    for index in 0.. {
        rest = skip_padding(rest)?;
        if rest.size() == 0 {
            break;
        }
        let size = if rest.starts_with(bundle::COMPRESSED_MAGIC) {
            let (bytes, size) = compressed::unpack(rest)?;
            let bytes = &bytes[..];
            let inside = |error| rest.error(0, format!("in the unpacked bundle, {error}"));
            let (found, _) =
                objects_of(Region::new(&bytes, bytes.len() as u64), index).map_err(inside)?;
            found.into_iter().try_for_each(|found| {
                visit(Found {
                    compressed: true,
                    ..found
                })
            })?;
            size
        } else {
            let (found, size) = objects_of(rest, index)?;
            found.into_iter().try_for_each(&mut visit)?;
            size
        };
        rest = rest.after(size);
    }
    Ok(())
}

fn is_bundle(region: Region) -> bool {
    region.starts_with(bundle::MAGIC) || region.starts_with(bundle::COMPRESSED_MAGIC)
}

fn skip_padding(mut region: Region) -> Result<Region> {
    while region.size() > 0 {
        let bytes = region.read(0, region.size().min(4096), "the padding between bundles")?;
        let zeroes = bytes.iter().take_while(|byte| **byte == 0).count();
        region = region.after(zeroes as u64);
        if zeroes < bytes.len() {
            break;
        }
    }
    Ok(region)
}

fn objects_of(bundle: Region, index: usize) -> Result<(Vec<Found>, u64)> {
    let (entries, size) = bundle::entries(bundle)?;
    let mut found = Vec::new();
    for entry in entries.iter().filter(|entry| entry.is_device_code()) {
        let region = bundle.part(entry.offset, entry.size, &entry.id)?;
        let elf = region
            .starts_with(elf::MAGIC)
            .then(|| Elf::new(region))
            .transpose()?;
        // Only a `hipv4` ID is authoritative. For older kinds HIP asks the ELF header.
        let stated =
            Target::parse(&entry.id).filter(|_| entry.id.starts_with("hipv4") || elf.is_none());
        let target = stated.or_else(|| elf.map(|elf| elf.target()));
        let target = target.unwrap_or_else(|| Target {
            processor: entry.id.clone(),
            ..Target::default()
        });
        found.push(Found {
            region,
            elf,
            target,
            bundle: index,
            compressed: false,
        });
    }
    Ok((found, size))
}

/// The targets on offer in the image at the start of a region, from its first bytes alone.
pub fn targets(image: Region) -> Result<Vec<String>> {
    if image.starts_with(bundle::COMPRESSED_MAGIC) {
        let start = &compressed::unpack_start(image)?[..];
        return bundle::targets(Region::new(&start, start.len() as u64));
    }
    bundle::targets(image)
}
