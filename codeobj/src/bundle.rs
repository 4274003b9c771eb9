//! Clang's offload bundles: one code object for each target.

use crate::elf::{self, Elf};
use crate::target::Target;
use crate::{Region, Result};

/// The first bytes of a bundle.
pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The first bytes of a compressed bundle.
pub const COMPRESSED_MAGIC: &[u8] = b"CCOB";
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

/// The entries of the bundle at the start of a region, and the bundle's size. Only the header is
/// read.
pub fn entries(region: Region) -> Result<(Vec<Entry>, u64)> {
    if !region.starts_with(MAGIC) {
        return Err(region.error(0, "expected an offload bundle"));
    }
    let count = region.integer(24, 8, "the number of entries")?;
    if count > ENTRY_LIMIT {
        return Err(region.error(24, format!("{count} entries; the limit is {ENTRY_LIMIT}")));
    }
    let (mut entries, mut at) = (Vec::new(), 32);
    for _ in 0..count {
        let field = |index: u64| region.integer(at + 8 * index, 8, "a bundle entry");
        let (offset, size, id_len) = (field(0)?, field(1)?, field(2)?);
        if id_len > ID_LIMIT {
            return Err(region.error(
                at + 16,
                format!("an ID of {id_len} bytes; the limit is {ID_LIMIT}"),
            ));
        }
        let id = String::from_utf8_lossy(&region.read(at + 24, id_len, "an entry's ID")?).into();
        entries.push(Entry { id, offset, size });
        at += 24 + id_len;
    }
    let ends = entries
        .iter()
        .filter(|e| e.size > 0)
        .map(|e| e.offset.saturating_add(e.size));
    let size = ends.fold(at, u64::max);
    Ok((entries, size))
}

/// Makes a bundle of these IDs and contents.
pub fn write(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut out = [MAGIC, &(parts.len() as u64).to_le_bytes()].concat();
    let mut offset = 32 + parts.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, contents) in parts {
        offset = offset.next_multiple_of(4096);
        out.extend(
            [offset, contents.len(), id.len()]
                .iter()
                .flat_map(|n| (*n as u64).to_le_bytes()),
        );
        out.extend(id.as_bytes());
        offset += contents.len();
    }
    for (_, contents) in parts {
        out.resize(out.len().next_multiple_of(4096), 0);
        out.extend(*contents);
    }
    out
}

/// The targets on offer in the bundle or bare code object at the start of a region.
pub fn targets(image: Region) -> Result<Vec<String>> {
    if image.starts_with(elf::MAGIC) {
        return Ok(vec![Elf::new(image)?.target().to_string()]);
    }
    let code = entries(image)?.0.into_iter().filter(Entry::is_device_code);
    Ok(code
        .map(|entry| Target::parse(&entry.id).map_or(entry.id, |t| t.to_string()))
        .collect())
}
