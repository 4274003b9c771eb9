//! Clang's offload bundles: one code object for each target.
//!
//! A bundle is its magic, the number of its entries, and for each entry an offset, a size, the
//! length of an ID and that ID. All numbers have 64 bits. The contents come after the entries.

use crate::elf::{self, Elf};
use crate::target::Target;
use crate::{Region, Result};

/// The first bytes of a bundle.
pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The first bytes of a compressed bundle.
pub const COMPRESSED_MAGIC: &[u8] = b"CCOB";

const NUMBER_SIZE: u64 = 8;
const COUNT_OFFSET: u64 = MAGIC.len() as u64;
const FIRST_ENTRY_OFFSET: u64 = COUNT_OFFSET + NUMBER_SIZE;
/// Within an entry.
const ID_LENGTH_OFFSET: u64 = 2 * NUMBER_SIZE;
const ID_OFFSET: u64 = 3 * NUMBER_SIZE;
/// HIP's bundles start each code object on a page.
const ALIGNMENT: usize = 4096;

const ENTRY_LIMIT: u64 = 1 << 16;
const ID_LIMIT: u64 = 4096;

/// One entry of a bundle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its kind, triple and target, such as `hipv4-amdgcn-amd-amdhsa--gfx90a`.
    pub id: String,
    /// Where its contents are, from the start of the bundle.
    pub offset: u64,
    /// Their length.
    pub size: u64,
}

impl Entry {
    /// Whether it holds code for a GPU.
    pub fn is_device_code(&self) -> bool {
        self.size > 0 && !self.id.starts_with("host-")
    }
}

/// What a bundle's header says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The entries, in the order in which they are listed.
    pub entries: Vec<Entry>,
    /// The size of the whole bundle.
    pub bundle_size: u64,
}

impl Header {
    /// Reads the header of the bundle at the start of a region, and none of its contents.
    pub fn read(region: Region) -> Result<Self> {
        if !region.starts_with(MAGIC) {
            return Err(region.error(0, "expected an offload bundle"));
        }
        let count = region.integer(COUNT_OFFSET, NUMBER_SIZE, "the number of entries")?;
        if count > ENTRY_LIMIT {
            let cause = format!("{count} entries; the limit is {ENTRY_LIMIT}");
            return Err(region.error(COUNT_OFFSET, cause));
        }

        let mut entries = Vec::new();
        let mut rest = region.after(FIRST_ENTRY_OFFSET);
        for _ in 0..count {
            entries.push(take_entry(&mut rest)?);
        }

        let header_size = rest.start() - region.start();
        let bundle_size = entries
            .iter()
            .filter(|entry| entry.size > 0)
            .map(|entry| entry.offset.saturating_add(entry.size))
            .fold(header_size, u64::max);
        Ok(Self {
            entries,
            bundle_size,
        })
    }
}

/// Reads the entry at the start of `rest`, and moves `rest` past it.
fn take_entry(rest: &mut Region) -> Result<Entry> {
    let number = |offset| rest.integer(offset, NUMBER_SIZE, "a bundle entry");
    let offset = number(0)?;
    let size = number(NUMBER_SIZE)?;
    let id_length = number(ID_LENGTH_OFFSET)?;
    if id_length > ID_LIMIT {
        let cause = format!("an ID of {id_length} bytes; the limit is {ID_LIMIT}");
        return Err(rest.error(ID_LENGTH_OFFSET, cause));
    }

    let id = rest.read(ID_OFFSET, id_length, "an entry's ID")?;
    *rest = rest.after(ID_OFFSET + id_length);
    Ok(Entry {
        id: String::from_utf8_lossy(&id).into(),
        offset,
        size,
    })
}

/// [`Header::read`] as a pair: the entries, and the bundle's size.
pub fn entries(region: Region) -> Result<(Vec<Entry>, u64)> {
    let header = Header::read(region)?;
    Ok((header.entries, header.bundle_size))
}

/// Makes a bundle of these IDs and contents.
pub fn write(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bundle = MAGIC.to_vec();
    push_number(&mut bundle, parts.len());

    let entries_size: usize = parts
        .iter()
        .map(|(id, _)| ID_OFFSET as usize + id.len())
        .sum();
    let mut offset = bundle.len() + entries_size;
    for (id, contents) in parts {
        offset = offset.next_multiple_of(ALIGNMENT);
        push_number(&mut bundle, offset);
        push_number(&mut bundle, contents.len());
        push_number(&mut bundle, id.len());
        bundle.extend(id.as_bytes());
        offset += contents.len();
    }

    for (_, contents) in parts {
        bundle.resize(bundle.len().next_multiple_of(ALIGNMENT), 0);
        bundle.extend(*contents);
    }
    bundle
}

fn push_number(bundle: &mut Vec<u8>, number: usize) {
    bundle.extend((number as u64).to_le_bytes());
}

/// The targets on offer in the bundle or bare code object at the start of a region.
pub fn targets(image: Region) -> Result<Vec<String>> {
    if image.starts_with(elf::MAGIC) {
        return Ok(vec![Elf::new(image)?.target().to_string()]);
    }

    let entries = Header::read(image)?.entries.into_iter();
    let names = entries
        .filter(Entry::is_device_code)
        .map(|entry| match Target::parse(&entry.id) {
            Some(target) => target.to_string(),
            None => entry.id,
        });
    Ok(names.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        write(&[
            ("host-x86_64-unknown-linux-gnu-", b""),
            ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", b"first"),
            ("hipv4-amdgcn-amd-amdhsa--gfx11-generic", b"second"),
        ])
    }

    fn read(bytes: &[u8]) -> Result<Header> {
        Header::read(Region::new(&bytes, bytes.len() as u64))
    }

    #[test]
    fn what_is_written_is_read_back() {
        let bytes = sample();
        let header = read(&bytes).unwrap();
        assert_eq!(header.bundle_size, 8198);
        assert_eq!(header.entries[2].offset, 8192);
        assert_eq!(&bytes[8192..], b"second");

        let offered = targets(Region::unbounded(&&bytes[..])).unwrap();
        assert_eq!(offered, ["gfx90a:xnack-", "gfx11-generic"]);
    }

    #[test]
    fn counts_and_lengths_have_limits() {
        let mut bytes = sample();
        bytes[50] = 1;
        let error = read(&bytes).unwrap_err();
        assert_eq!(
            error.to_string(),
            "at offset 0x30: an ID of 65566 bytes; the limit is 4096"
        );

        bytes[26] = 1;
        let error = read(&bytes).unwrap_err();
        assert_eq!(
            error.to_string(),
            "at offset 0x18: 65539 entries; the limit is 65536"
        );
    }
}
