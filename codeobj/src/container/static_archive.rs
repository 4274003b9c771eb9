//! The members of a static archive, as `ar` writes one.

use crate::{Region, Result};

pub const MAGIC: &[u8] = b"!<arch>\n";
/// A thin archive has only the paths of its members.
pub const THIN_MAGIC: &[u8] = b"!<thin>\n";

const HEADER_LEN: u64 = 60;
/// Where a member's header has its size, in decimal digits.
const SIZE_FIELD: std::ops::Range<usize> = 48..58;

/// The contents of each member, among them the archive's own tables of symbols and names.
pub fn members(archive: Region) -> Result<Vec<Region>> {
    let mut members = Vec::new();
    let mut offset = MAGIC.len() as u64;
    while offset < archive.size() {
        let header = archive.read(offset, HEADER_LEN, "a member's header")?;
        let digits = String::from_utf8_lossy(&header[SIZE_FIELD]);
        let Ok(size) = digits.trim().parse::<u64>() else {
            return Err(archive.error(offset, "a member's header has no size"));
        };
        members.push(archive.part(offset + HEADER_LEN, size, "a member")?);
        // Members start at even offsets.
        offset = (offset + HEADER_LEN + size).next_multiple_of(2);
    }
    Ok(members)
}
