//! Reads the intact frames of a file, and says where the others are.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hsatap_format::entry::Entry;
use hsatap_format::frame::{self, BODY_LIMIT, FILE_HEADER_LEN, FRAME_HEADER_LEN, SYNC, VERSION};

use crate::error::{About, Error, Result};

const BLOCK: usize = 1 << 20;
/// How many bytes of false frames are checked, in one file, before the rest is given up.
const FALSE_FRAME_LIMIT: usize = 1 << 30;
/// The most bytes that the packed frames of one file unpack to.
const UNPACKED_LIMIT: usize = 2 << 30;

/// Opens a regular file. A pipe or a device would block, or never end.
pub fn open(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("not a file"))
    }
}

/// Whether the header is intact. A newer format is refused.
pub fn check_header(path: &Path, bytes: &[u8]) -> Result<bool> {
    match frame::file_version(bytes) {
        Some(version) if version > VERSION => Err(Error::file(
            path,
            format!(
                "trace format version {version} needs a newer hsatap; this one reads up to version {VERSION}"
            ),
        )),
        version => Ok(version.is_some()),
    }
}

/// What zstd data unpacks to, unless that is more than a frame can hold.
pub fn unpack(data: &[u8]) -> Option<Vec<u8>> {
    let len = zstd::zstd_safe::get_frame_content_size(data).ok()??;
    zstd::bulk::decompress(
        data,
        Some(len as usize).filter(|len| *len < 2 * BODY_LIMIT)?,
    )
    .ok()
}

/// A buffered view of a file's first `len` bytes.
struct Window<'a> {
    file: &'a File,
    len: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl Window<'_> {
    /// At least `wanted` bytes from an offset, or all that are left.
    fn at(&mut self, offset: u64, wanted: usize) -> io::Result<&[u8]> {
        let end = self.len.min(offset + wanted as u64);
        if offset < self.start || end > self.start + self.bytes.len() as u64 {
            self.bytes.resize(
                (self.len - offset).min(wanted.max(BLOCK) as u64) as usize,
                0,
            );
            self.file.read_exact_at(&mut self.bytes, offset)?;
            self.start = offset;
        }
        Ok(&self.bytes[(offset - self.start) as usize..])
    }
}

/// Calls `visit` with each intact entry and its place. `expected` is the length that was committed,
/// if that is known. Returns what is wrong with the file, if anything.
pub fn scan(
    path: &Path,
    file: &File,
    expected: Option<u64>,
    visit: impl FnMut(Entry, Range<u64>),
) -> Result<Option<String>> {
    scan_from(path, file, 0, expected, visit)
}

/// The same from a frame that starts at `from`.
pub fn scan_from(
    path: &Path,
    file: &File,
    from: u64,
    expected: Option<u64>,
    mut visit: impl FnMut(Entry, Range<u64>),
) -> Result<Option<String>> {
    let actual = file.metadata().about(path)?.len();
    let len = expected.map_or(actual, |expected| expected.min(actual));
    let mut window = Window {
        file,
        len,
        start: 0,
        bytes: Vec::new(),
    };
    let intact = check_header(path, window.at(0, FILE_HEADER_LEN).about(path)?)?;
    let mut first_fault = (!intact).then_some(0);
    let (mut offset, mut wasted, mut unpacked) = (from.max(FILE_HEADER_LEN as u64), 0, 0);
    while offset < len && wasted < FALSE_FRAME_LIMIT && unpacked < UNPACKED_LIMIT {
        let size = frame::frame_len(window.at(offset, FRAME_HEADER_LEN).about(path)?);
        let size = size
            .filter(|size| *size as u64 <= len - offset)
            .unwrap_or(0);
        let bytes = window.at(offset, size).about(path)?;
        let place = offset..offset + size as u64;
        match frame::body_of(&bytes[..size]).and_then(Entry::parse) {
            Some(Entry::Packed(packed)) => {
                let frames = unpack(&packed.data).inspect(|frames| unpacked += frames.len());
                if frames
                    .and_then(|frames| each_in(&frames, |e| visit(e, 0..0)))
                    .is_none()
                {
                    first_fault.get_or_insert(offset);
                }
            }
            Some(entry) => visit(entry, place),
            None => {
                first_fault.get_or_insert(offset);
                wasted += size;
                offset += bytes
                    .iter()
                    .skip(1)
                    .take_while(|byte| **byte != SYNC[0])
                    .count() as u64
                    + 1;
                continue;
            }
        }
        offset += size as u64;
    }
    Ok(
        match (first_fault.or((offset < len).then_some(offset)), expected) {
            (_, Some(expected)) if actual < expected => {
                Some(format!("cut short: {actual} of {expected} bytes"))
            }
            (fault, _) => fault.map(|offset| format!("damaged at byte {offset}")),
        },
    )
}

/// The entries in the first quarter megabyte or so of a range of frames, and where they end.
/// `None` means that something is wrong with them.
pub fn first_entries(file: &File, range: Range<u64>) -> Option<(Vec<Entry>, u64)> {
    let (left, mut entries) = (range.end.checked_sub(range.start)?, Vec::new());
    let mut bytes = vec![0; left.min(BLOCK as u64 / 4) as usize];
    file.read_exact_at(&mut bytes, range.start).ok()?;
    let mut len = frame::frame_len(&bytes).filter(|len| *len as u64 <= left)?;
    if len > bytes.len() {
        bytes.resize(len, 0);
        file.read_exact_at(&mut bytes, range.start).ok()?;
    }
    while let Some(next) = frame::frame_len(&bytes[len..]).filter(|next| len + next <= bytes.len())
    {
        len += next;
    }
    each_in(&bytes[..len], |entry| entries.push(entry))?;
    Some((entries, range.start + len as u64))
}

fn each_in(mut frames: &[u8], mut visit: impl FnMut(Entry)) -> Option<()> {
    while !frames.is_empty() {
        let whole = frames.split_off(..frame::frame_len(frames)?)?;
        visit(Entry::parse(frame::body_of(whole)?)?);
    }
    Some(())
}
