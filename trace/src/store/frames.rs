//! Reads the intact frames of a file, and says where the others are.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hsatap_format::checkpoint::NO_RING;
use hsatap_format::entry::{Entry, Events};
use hsatap_format::frame::{self, BODY_LIMIT, FILE_HEADER_LEN, FRAME_HEADER_LEN, SYNC, VERSION};

use crate::error::{About, Error, Result};

/// How many bytes a scan reads at a time.
const BLOCK_LEN: usize = 1 << 20;
/// The same while it skims.
const SKIMMED_BLOCK_LEN: usize = 1024;
/// How many bytes [`read_batch`] aims for.
const BATCH_LEN: u64 = 256 << 10;
/// How many bytes of false frames are checked, in one file, before the rest is given up.
const FALSE_FRAME_LIMIT: usize = 1 << 30;
/// The most bytes that one packed frame unpacks to.
const PACKED_FRAME_LIMIT: u64 = 2 * BODY_LIMIT as u64;
/// The most bytes that all the packed frames of one file unpack to.
const UNPACKED_LIMIT: usize = 2 << 30;

/// What is wrong with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    /// It has fewer bytes than were committed.
    CutShort { actual: u64, expected: u64 },
    /// The first thing that fails its check starts at this byte.
    Damaged { offset: u64 },
}

impl fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::CutShort { actual, expected } => {
                write!(formatter, "cut short: {actual} of {expected} bytes")
            }
            Self::Damaged { offset } => write!(formatter, "damaged at byte {offset}"),
        }
    }
}

/// Opens a regular file. A pipe or a device would block, or never end.
pub fn open(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("not a file"))
    }
}

/// Whether the header is intact. A newer format is refused.
fn check_header(path: &Path, bytes: &[u8]) -> Result<bool> {
    let Some(version) = frame::file_version(bytes) else {
        return Ok(false);
    };
    if version > VERSION {
        let cause = format!(
            "trace format version {version} needs a newer hsatap; \
             this one reads up to version {VERSION}"
        );
        return Err(Error::file(path, cause));
    }
    Ok(true)
}

/// A file that a process maps, which has a header and then words in place of frames.
pub(super) struct WordFile {
    /// All its whole words, with the header's.
    pub words: Vec<u64>,
    /// What is wrong with its length or its header.
    pub flaw: Option<Flaw>,
}

impl WordFile {
    /// Reads a newly opened file that should have `len` bytes.
    pub fn read(path: &Path, file: &File, len: usize) -> Result<Self> {
        let mut bytes = Vec::with_capacity(len);
        file.take(len as u64).read_to_end(&mut bytes).about(path)?;

        let has_header = check_header(path, &bytes)?;
        let flaw = if bytes.len() < len {
            Some(Flaw::CutShort {
                actual: bytes.len() as u64,
                expected: len as u64,
            })
        } else if has_header {
            None
        } else {
            Some(Flaw::Damaged { offset: 0 })
        };

        let (words, _) = bytes.as_chunks();
        let words = words.iter().copied().map(u64::from_le_bytes).collect();
        Ok(Self { words, flaw })
    }
}

/// A buffered view of a file's first `len` bytes.
struct Window<'a> {
    file: &'a File,
    len: u64,
    skims: bool,
    /// The offset in the file of the first of `bytes`.
    start: u64,
    bytes: Vec<u8>,
}

/// What a scan finds at an offset.
#[expect(clippy::large_enum_variant, reason = "only one exists at a time")]
enum Found {
    Frame {
        entry: Entry,
        len: usize,
    },
    /// No intact frame. `checked` bytes were summed in vain, and the next frame is at least `skip`
    /// bytes on.
    Damage {
        checked: usize,
        skip: usize,
    },
}

impl Window<'_> {
    /// At least `wanted` bytes from an offset, or all that are left.
    fn at(&mut self, offset: u64, wanted: usize) -> io::Result<&[u8]> {
        let end = self.len.min(offset + wanted as u64);
        let is_buffered = offset >= self.start && end <= self.start + self.bytes.len() as u64;
        if !is_buffered {
            let block_len = if self.skims {
                SKIMMED_BLOCK_LEN
            } else {
                BLOCK_LEN
            };
            let len = (self.len - offset).min(wanted.max(block_len) as u64);
            self.bytes.resize(len as usize, 0);
            self.file.read_exact_at(&mut self.bytes, offset)?;
            self.start = offset;
        }
        Ok(&self.bytes[(offset - self.start) as usize..])
    }

    fn frame_at(&mut self, offset: u64) -> io::Result<Found> {
        let left = self.len - offset;
        let len = match frame::frame_len(self.at(offset, FRAME_HEADER_LEN)?) {
            Some(len) if len as u64 <= left => len,
            _ => 0,
        };
        if self.skims && len > SKIMMED_BLOCK_LEN {
            let head = self.at(offset, SKIMMED_BLOCK_LEN)?;
            if let Some(events) = Events::parse_head(&head[FRAME_HEADER_LEN..]) {
                let entry = events.into();
                return Ok(Found::Frame { entry, len });
            }
        }
        let bytes = self.at(offset, len)?;
        if let Some(entry) = frame::body_of(&bytes[..len]).and_then(Entry::parse) {
            return Ok(Found::Frame { entry, len });
        }

        let before_sync = bytes.iter().skip(1).take_while(|byte| **byte != SYNC[0]);
        Ok(Found::Damage {
            checked: len,
            skip: 1 + before_sync.count(),
        })
    }
}

/// Calls `visit` with each intact entry and its place, which is empty for an entry that was packed.
///
/// `expected` is the length that was committed, if that is known. Returns what is wrong with the
/// file, if anything.
pub fn scan(
    path: &Path,
    file: &File,
    expected: Option<u64>,
    visit: impl FnMut(Entry, Range<u64>),
) -> Result<Option<String>> {
    let whole = Scan {
        expected,
        ..Scan::default()
    };
    let flaw = whole.run(path, file, visit)?;
    Ok(flaw.map(|flaw| flaw.to_string()))
}

/// A pass over a part of a file.
#[derive(Clone, Copy, Default)]
pub(super) struct Scan {
    /// The offset of the first frame.
    pub from: u64,
    /// The length that was committed, if that is known.
    pub expected: Option<u64>,
    /// Whether only the heads of long chunks are read. Their entries then have no data.
    pub skims: bool,
}

impl Scan {
    /// See [`scan`].
    pub fn run(
        self,
        path: &Path,
        file: &File,
        mut visit: impl FnMut(Entry, Range<u64>),
    ) -> Result<Option<Flaw>> {
        let Self {
            from,
            expected,
            skims,
        } = self;
        let actual = file.metadata().about(path)?.len();
        let expected = expected.unwrap_or(actual);
        let mut window = Window {
            file,
            len: expected.min(actual),
            skims,
            start: 0,
            bytes: Vec::new(),
        };

        let mut first_damage = None;
        if !check_header(path, window.at(0, FILE_HEADER_LEN).about(path)?)? {
            first_damage = Some(0);
        }

        let mut offset = from.max(FILE_HEADER_LEN as u64);
        let mut checked_in_vain = 0;
        let mut unpacked = 0;
        while offset < window.len {
            if checked_in_vain >= FALSE_FRAME_LIMIT || unpacked >= UNPACKED_LIMIT {
                first_damage.get_or_insert(offset);
                break;
            }
            match window.frame_at(offset).about(path)? {
                Found::Frame {
                    entry: Entry::Packed(packed),
                    len,
                } => {
                    let frames = unpack(&packed.data);
                    unpacked += frames.as_ref().map_or(0, Vec::len);
                    let is_whole =
                        frames.is_some_and(|frames| visit_all(&frames, |entry| visit(entry, 0..0)));
                    if !is_whole {
                        first_damage.get_or_insert(offset);
                    }
                    offset += len as u64;
                }
                Found::Frame { entry, len } => {
                    visit(entry, offset..offset + len as u64);
                    offset += len as u64;
                }
                Found::Damage { checked, skip } => {
                    first_damage.get_or_insert(offset);
                    checked_in_vain += checked;
                    offset += skip as u64;
                }
            }
        }

        if actual < expected {
            return Ok(Some(Flaw::CutShort { actual, expected }));
        }
        Ok(first_damage.map(|offset| Flaw::Damaged { offset }))
    }
}

/// When a segment was begun, if it begins with a clock pair and a checkpoint.
pub(super) fn time_of_opening_checkpoint(file: &File) -> Option<u64> {
    let mut bytes = [0; 128];
    file.read_exact_at(&mut bytes, FILE_HEADER_LEN as u64)
        .ok()?;
    let mut frames = &bytes[..];
    let Entry::Clock(pair) = take_entry(&mut frames)? else {
        return None;
    };
    let next = Events::parse_head(frames.get(FRAME_HEADER_LEN..)?)?;
    (next.ring == NO_RING).then_some(pair.time)
}

/// What zstd data unpacks to, unless that is over the limit.
pub(super) fn unpack(data: &[u8]) -> Option<Vec<u8>> {
    let len = zstd::zstd_safe::get_frame_content_size(data).ok()??;
    if len >= PACKED_FRAME_LIMIT {
        return None;
    }
    zstd::bulk::decompress(data, len as usize).ok()
}

/// Reads the frame at an offset, and moves the offset past it.
pub(super) fn read_entry(file: &File, offset: &mut u64) -> Option<Entry> {
    let mut bytes = vec![0; FRAME_HEADER_LEN];
    file.read_exact_at(&mut bytes, *offset).ok()?;
    bytes.resize(frame::frame_len(&bytes)?, 0);
    file.read_exact_at(&mut bytes, *offset).ok()?;
    *offset += bytes.len() as u64;
    take_entry(&mut &bytes[..])
}

/// The entries of some frames that follow each other in a file.
pub(super) struct Batch {
    pub entries: Vec<Entry>,
    /// The offset after the last frame.
    pub end: u64,
}

/// Reads the first few frames in a range of a file, and at least one. `None` means that something is
/// wrong with them.
pub(super) fn read_batch(file: &File, range: Range<u64>) -> Option<Batch> {
    let left = range.end.checked_sub(range.start)?;
    let mut bytes = vec![0; left.min(BATCH_LEN) as usize];
    file.read_exact_at(&mut bytes, range.start).ok()?;

    let mut len = frame::frame_len(&bytes).filter(|len| *len as u64 <= left)?;
    if len > bytes.len() {
        bytes.resize(len, 0);
        file.read_exact_at(&mut bytes, range.start).ok()?;
    }
    while let Some(next) = frame::frame_len(&bytes[len..])
        && len + next <= bytes.len()
    {
        len += next;
    }

    let mut entries = Vec::new();
    let is_whole = visit_all(&bytes[..len], |entry| entries.push(entry));
    is_whole.then_some(Batch {
        entries,
        end: range.start + len as u64,
    })
}

/// Visits the entries of frames up to the first damaged one. Returns whether there was none.
pub(super) fn visit_all(mut frames: &[u8], mut visit: impl FnMut(Entry)) -> bool {
    while !frames.is_empty() {
        let Some(entry) = take_entry(&mut frames) else {
            return false;
        };
        visit(entry);
    }
    true
}

pub(super) fn take_entry(frames: &mut &[u8]) -> Option<Entry> {
    let whole = frames.split_off(..frame::frame_len(frames)?)?;
    Entry::parse(frame::body_of(whole)?)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::store::fixture::notice;

    /// The length of the frame of a notice with one letter.
    const FRAME_LEN: usize = FRAME_HEADER_LEN + 3;

    fn file_with(bytes: &[u8]) -> File {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        file
    }

    fn scanned(bytes: &[u8], expected: usize) -> Result<(Vec<Entry>, Option<Flaw>)> {
        let mut entries = Vec::new();
        let file = file_with(bytes);
        let collect = |entry, _| entries.push(entry);
        let whole = Scan {
            expected: Some(expected as u64),
            ..Scan::default()
        };
        let flaw = whole.run(Path::new("f"), &file, collect)?;
        Ok((entries, flaw))
    }

    #[test]
    fn a_changed_byte_costs_its_own_frame_and_no_other() {
        let entries = ["a", "b", "c"].map(notice);
        let whole = frame::file_of(&entries);
        for place in FILE_HEADER_LEN..whole.len() {
            let mut bytes = whole.clone();
            bytes[place] ^= 0x04;

            let hit = (place - FILE_HEADER_LEN) / FRAME_LEN;
            let mut others = entries.to_vec();
            others.remove(hit);
            let offset = (FILE_HEADER_LEN + hit * FRAME_LEN) as u64;
            let expected = (others, Some(Flaw::Damaged { offset }));
            assert_eq!(scanned(&bytes, bytes.len()).unwrap(), expected);
        }
    }

    #[test]
    fn a_cut_file_gives_the_frames_before_the_cut() {
        let entries = ["a", "b", "c"].map(notice);
        let whole = frame::file_of(&entries);
        for len in 0..whole.len() {
            let intact = len.saturating_sub(FILE_HEADER_LEN) / FRAME_LEN;
            let flaw = Flaw::CutShort {
                actual: len as u64,
                expected: whole.len() as u64,
            };
            let expected = (entries[..intact].to_vec(), Some(flaw));
            assert_eq!(scanned(&whole[..len], whole.len()).unwrap(), expected);
        }
    }

    #[test]
    fn bytes_after_the_committed_length_are_not_looked_at() {
        let bytes = frame::file_of(&["a", "b"].map(notice));
        let found = scanned(&bytes[..bytes.len() - 1], FILE_HEADER_LEN + FRAME_LEN);
        assert_eq!(found.unwrap(), (vec![notice("a")], None));
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        let error = scanned(&frame::file_header(7), FILE_HEADER_LEN).unwrap_err();
        assert_eq!(
            error.to_string(),
            "f: trace format version 7 needs a newer hsatap; this one reads up to version 1"
        );
    }

    #[test]
    fn a_batch_takes_a_first_frame_that_is_longer_than_a_batch() {
        let long = notice(&"x".repeat(BATCH_LEN as usize));
        let bytes = frame::file_of(&[long.clone(), notice("a")]);
        let range = FILE_HEADER_LEN as u64..bytes.len() as u64;
        let batch = read_batch(&file_with(&bytes), range).unwrap();
        assert_eq!(batch.entries, [long]);
        assert_eq!(batch.end as usize, bytes.len() - FRAME_LEN);
    }
}
