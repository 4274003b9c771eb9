//! One `.kpack` file.
//!
//! Its header is the magic, a 32-bit version and the 64-bit offset of the table of contents. The
//! table is MessagePack, and runs to the end of the file. The code objects lie between the two,
//! either plain or compressed one by one.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::compressed::{self, Method, Unpacked};
use crate::target::processor_of;
use crate::{Region, Result, message_pack};

/// The first bytes of an archive.
pub const MAGIC: &[u8] = b"KPAK";

const VERSION_OFFSET: u64 = 4;
const KNOWN_VERSION: u64 = 1;
const TABLE_POINTER_OFFSET: u64 = 8;
/// The width of the count that starts the compressed data, and of the size before each frame.
const LENGTH_SIZE: u64 = 4;
/// HIP's loader has the same limit.
const OBJECT_LIMIT: u64 = 1 << 20;
/// Every entry has a copy of its key, which is a path and a number.
const KEY_LIMIT: usize = 4096;

/// The table of contents, under the names that the file uses.
#[derive(Deserialize)]
struct Table {
    compression_scheme: String,
    /// The objects by key, and then by target.
    toc: BTreeMap<String, BTreeMap<String, Listing>>,
    /// Where each object is, if they are plain.
    #[serde(default)]
    blobs: Vec<Extent>,
    /// Where all the objects are, if they are compressed.
    #[serde(default)]
    zstd_offset: u64,
    #[serde(default)]
    zstd_size: u64,
}

#[derive(Deserialize)]
struct Listing {
    /// The object's place among the blobs or the frames.
    ordinal: usize,
    original_size: Option<u64>,
}

/// A range of the file.
#[derive(Clone, Copy, Debug, Deserialize)]
struct Extent {
    offset: u64,
    size: u64,
}

/// A code object that an archive lists.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The library's name and the number of its bundle, such as `lib/librocfft.so.0#3`.
    pub key: String,
    /// The target that HIP finds it by.
    pub target: String,
    extent: Extent,
    /// `None` if it is not compressed.
    unpacked_size: Option<u64>,
}

/// The bytes of an entry.
pub enum Contents<'a> {
    /// They are in the archive as they are.
    Plain(Region<'a>),
    /// They were compressed.
    Unpacked(Vec<u8>),
}

impl Entry {
    /// The name of the library that it belongs to.
    pub fn library(&self) -> &str {
        match self.key.rsplit_once('#') {
            Some((library, number)) if number.parse::<usize>().is_ok() => library,
            _ => &self.key,
        }
    }

    /// Which of the library's bundles it came from. A library has one for each source file.
    pub fn bundle(&self) -> usize {
        let suffix = self.key.rsplit_once('#');
        suffix
            .and_then(|(_, number)| number.parse().ok())
            .unwrap_or(0)
    }

    /// Reads its bytes from the archive that listed it.
    pub fn contents<'a>(&self, archive: Region<'a>) -> Result<Contents<'a>> {
        let what = format!("{} for {}", self.key, self.target);
        let stored = archive.part(self.extent.offset, self.extent.size, &what)?;
        let Some(size) = self.unpacked_size else {
            return Ok(Contents::Plain(stored));
        };

        compressed::check_claimed_size(size).map_err(|cause| stored.error(0, cause))?;
        let unpacked = Unpacked::stream(Method::Zstd, stored, size, &what)?;
        Ok(Contents::Unpacked(unpacked.bytes))
    }

    /// The order of a listing. Of two targets for one processor, the one that states more features
    /// comes first, because HIP tries it first.
    pub(super) fn order(&self) -> impl Ord + use<> {
        let processor = processor_of(&self.target).to_owned();
        let features = std::cmp::Reverse(self.target.matches(':').count());
        (
            self.library().to_owned(),
            self.bundle(),
            processor,
            features,
            self.target.clone(),
        )
    }
}

/// What an archive holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct Archive {
    /// Its code objects, by library, bundle and target.
    pub entries: Vec<Entry>,
}

impl Archive {
    /// Reads the table of contents of the archive that fills a region, and none of its objects.
    pub fn read(file: Region) -> Result<Self> {
        let table_offset = read_header(file)?;
        let table_error = |cause: String| file.error(table_offset, cause);

        // A table that starts at or past the end is reported as lacking its first byte.
        let table_size = file.size().saturating_sub(table_offset).max(1);
        let bytes = file.read(table_offset, table_size, "the table of contents")?;
        let table: Table = message_pack::parse(&bytes)
            .map_err(|error| table_error(format!("malformed table of contents: {error}")))?;

        let mut entries = match table.compression_scheme.as_str() {
            "none" => list_entries(&table, &table.blobs, false),
            "zstd-per-kernel" => list_entries(&table, &find_frames(file, &table)?, true),
            other => Err(format!(
                "compression scheme {other:.60}; none and zstd-per-kernel are known"
            )),
        }
        .map_err(table_error)?;

        entries.sort_by_cached_key(Entry::order);
        Ok(Self { entries })
    }
}

/// Checks the header, and gives the offset of the table of contents.
fn read_header(file: Region) -> Result<u64> {
    if !file.starts_with(MAGIC) {
        return Err(file.error(0, "expected a kpack archive"));
    }

    let what = "the header of a kpack archive";
    let version = file.integer(VERSION_OFFSET, 4, what)?;
    if version != KNOWN_VERSION {
        let cause = format!("kpack version {version}; {KNOWN_VERSION} is known");
        return Err(file.error(VERSION_OFFSET, cause));
    }
    file.integer(TABLE_POINTER_OFFSET, 8, what)
}

/// The compressed data is a count, and then each zstd frame after its size.
fn find_frames(file: Region, table: &Table) -> Result<Vec<Extent>> {
    let data = file.part(table.zstd_offset, table.zstd_size, "the compressed data")?;
    let count = data.integer(0, LENGTH_SIZE, "the number of objects")?;
    if count > OBJECT_LIMIT {
        return Err(data.error(0, format!("{count} objects; the limit is {OBJECT_LIMIT}")));
    }

    let mut frames = Vec::new();
    let mut rest = data.after(LENGTH_SIZE);
    for _ in 0..count {
        let size = rest.integer(0, LENGTH_SIZE, "the size of a compressed object")?;
        let frame = rest.part(LENGTH_SIZE, size, "a compressed object")?;
        frames.push(Extent {
            offset: frame.start() - file.start(),
            size,
        });
        rest = rest.after(LENGTH_SIZE + size);
    }
    Ok(frames)
}

fn list_entries(
    table: &Table,
    extents: &[Extent],
    is_compressed: bool,
) -> std::result::Result<Vec<Entry>, String> {
    let count: usize = table.toc.values().map(BTreeMap::len).sum();
    if count as u64 > OBJECT_LIMIT {
        return Err(format!("{count} objects; the limit is {OBJECT_LIMIT}"));
    }

    let mut entries = Vec::new();
    for (key, by_target) in &table.toc {
        if key.len() > KEY_LIMIT {
            return Err(format!(
                "a name of {} bytes; the limit is {KEY_LIMIT}",
                key.len()
            ));
        }
        for (target, listing) in by_target {
            let Some(extent) = extents.get(listing.ordinal) else {
                return Err(format!(
                    "{key} for {target} is object {}, but the archive holds {}",
                    listing.ordinal,
                    extents.len()
                ));
            };
            if is_compressed && listing.original_size.is_none() {
                return Err(format!(
                    "{key} for {target} is compressed, and has no original_size"
                ));
            }
            entries.push(Entry {
                key: key.clone(),
                target: target.clone(),
                extent: *extent,
                unpacked_size: listing.original_size.filter(|_| is_compressed),
            });
        }
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::samples::{self, Packed, Scheme, region};

    fn objects() -> Vec<Packed> {
        vec![
            Packed::new("lib/a.so#10", "gfx942", b"tenth"),
            Packed::new("lib/a.so#2", "gfx942", b"second"),
            Packed::new("lib/a.so#2", "gfx942:xnack+", b"second, with xnack"),
            Packed::new("bin/a#b", "gfx942", b"unnumbered"),
        ]
    }

    /// A line for each entry, with its contents.
    fn describe(bytes: &[u8]) -> Result<Vec<String>> {
        let file = region(&bytes);
        let mut lines = Vec::new();
        for entry in Archive::read(file)?.entries {
            let contents = match entry.contents(file)? {
                Contents::Plain(part) => part.read(0, part.size(), "an object")?.into_owned(),
                Contents::Unpacked(bytes) => bytes,
            };
            let text = String::from_utf8_lossy(&contents);
            lines.push(format!(
                "{} {} {}: {text}",
                entry.library(),
                entry.bundle(),
                entry.target
            ));
        }
        Ok(lines)
    }

    /// Why an archive is refused after a change to its table.
    fn refusal(scheme: Scheme, change: impl FnOnce(&mut Value)) -> String {
        describe(&samples::changed_archive(&objects(), scheme, change))
            .unwrap_err()
            .cause
    }

    #[test]
    fn both_schemes_give_the_same_objects_in_order() {
        let expected = [
            "bin/a#b 0 gfx942: unnumbered",
            "lib/a.so 2 gfx942:xnack+: second, with xnack",
            "lib/a.so 2 gfx942: second",
            "lib/a.so 10 gfx942: tenth",
        ];
        for scheme in [Scheme::Plain, Scheme::Zstd] {
            assert_eq!(
                describe(&samples::archive(&objects(), scheme)).unwrap(),
                expected
            );
        }
    }

    #[test]
    fn every_truncated_archive_is_an_error() {
        for scheme in [Scheme::Plain, Scheme::Zstd] {
            let bytes = samples::archive(&objects(), scheme);
            for size in 0..bytes.len() {
                assert!(describe(&bytes[..size]).is_err(), "cut to {size} bytes");
            }
        }
    }

    #[test]
    fn an_unknown_version_or_scheme_is_named() {
        let mut bytes = samples::archive(&objects(), Scheme::Plain);
        bytes[4] = 2;
        assert_eq!(
            describe(&bytes).unwrap_err().to_string(),
            "at offset 0x4: kpack version 2; 1 is known"
        );

        assert_eq!(
            refusal(Scheme::Plain, |table| table["compression_scheme"] =
                json!("lz4")),
            "compression scheme lz4; none and zstd-per-kernel are known"
        );
    }

    #[test]
    fn the_table_must_agree_with_the_data() {
        let with = |field: &str, value: Value| {
            refusal(Scheme::Zstd, |table| {
                table["toc"]["lib/a.so#10"]["gfx942"][field] = value
            })
        };
        assert_eq!(
            with("ordinal", json!(4)),
            "lib/a.so#10 for gfx942 is object 4, but the archive holds 4"
        );
        assert_eq!(
            with("original_size", json!(4)),
            "it claims 4 bytes, and unpacks to more"
        );
        assert_eq!(
            with("original_size", json!(null)),
            "lib/a.so#10 for gfx942 is compressed, and has no original_size"
        );
        assert_eq!(
            refusal(Scheme::Plain, |table| table["blobs"][0]["offset"] =
                json!(u64::MAX)),
            "lib/a.so#10 for gfx942 needs 5 bytes, but 0 are left"
        );
    }

    #[test]
    fn sizes_and_counts_have_limits() {
        let huge = |table: &mut Value| {
            table["toc"]["lib/a.so#10"]["gfx942"]["original_size"] = json!(u64::MAX);
        };
        assert_eq!(
            refusal(Scheme::Zstd, huge),
            "it claims to unpack to 18446744073709551615 bytes; the limit is 4294967296"
        );
        assert_eq!(
            refusal(Scheme::Plain, |table| table["toc"]["x".repeat(5000)] =
                json!({})),
            "a name of 5000 bytes; the limit is 4096"
        );

        let mut bytes = samples::archive(&objects(), Scheme::Zstd);
        bytes[64..68].fill(0xff);
        assert_eq!(
            describe(&bytes).unwrap_err().cause,
            "4294967295 objects; the limit is 1048576"
        );
    }
}
