//! Files are a header and then frames. A frame holds one entry, and can be found and checked alone.

use crate::entry::Entry;

/// The format version that this build writes, and the newest that it reads.
pub const VERSION: u32 = 1;
/// The length of a file's header.
pub const FILE_HEADER_LEN: usize = 16;
/// The length of a frame's header.
pub const FRAME_HEADER_LEN: usize = 12;
/// The most bytes in a frame's body.
pub const BODY_LIMIT: usize = 32 << 20;
/// The first bytes of every frame.
pub const SYNC: [u8; 4] = [0xf5, b'T', b'A', 0xd0];

const MAGIC: &[u8; 8] = b"\x89HSATAP\n";

/// The header of a file of some format version: the magic, the version, and their check sum.
pub fn file_header(version: u32) -> [u8; FILE_HEADER_LEN] {
    let mut header = [0; FILE_HEADER_LEN];
    header[..8].copy_from_slice(MAGIC);
    header[8..12].copy_from_slice(&version.to_le_bytes());
    let sum = crc32fast::hash(&header[..12]);
    header[12..].copy_from_slice(&sum.to_le_bytes());
    header
}

/// The format version of a file, or `None` if it does not start with an intact header.
pub fn file_version(bytes: &[u8]) -> Option<u32> {
    let header = bytes.first_chunk::<FILE_HEADER_LEN>()?;
    let version = u32::from_le_bytes(*header[8..].first_chunk()?);
    (*header == file_header(version)).then_some(version)
}

/// Appends the frame of an entry.
pub fn put(out: &mut Vec<u8>, entry: &Entry) {
    let start = out.len();
    out.extend(SYNC);
    // The length and the check sum are filled in once the body is there.
    out.extend([0; 8]);
    entry.put(out);

    let (header, body) = out[start..].split_at_mut(FRAME_HEADER_LEN);
    header[4..8].copy_from_slice(&(body.len() as u32).to_le_bytes());
    header[8..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
}

/// A whole file that holds these entries.
pub fn file_of(entries: &[Entry]) -> Vec<u8> {
    let mut out = file_header(VERSION).to_vec();
    for entry in entries {
        put(&mut out, entry);
    }
    out
}

/// The length of the frame that `bytes` start with, if they start with a plausible header.
pub fn frame_len(bytes: &[u8]) -> Option<usize> {
    let len = u32::from_le_bytes(*bytes.strip_prefix(&SYNC)?.first_chunk()?) as usize;
    (1..=BODY_LIMIT)
        .contains(&len)
        .then_some(FRAME_HEADER_LEN + len)
}

/// The body of a whole frame, if its check sum holds.
pub fn body_of(frame: &[u8]) -> Option<&[u8]> {
    let (header, body) = frame.split_at_checked(FRAME_HEADER_LEN)?;
    (header[8..] == checksum(body).to_le_bytes()).then_some(body)
}

/// The CRC-32 that frames and schema names use.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes)
}
