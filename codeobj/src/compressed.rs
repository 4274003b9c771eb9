//! Compressed offload bundles (CCOB), versions 1 to 3.
//!
//! The header is the magic, a 16-bit version, a 16-bit method, the sizes, and 8 bytes of a hash.
//! The versions differ in which sizes they give, and how wide those are.

use std::io::{self, BufRead, BufReader, Read};

use md5::{Digest, Md5};

use crate::bundle::COMPRESSED_MAGIC;
use crate::{Region, Result};

/// The most bytes that one bundle, or one object of a kpack archive, may unpack to.
pub const UNPACKED_LIMIT: u64 = 4 << 30;

const VERSION_OFFSET: u64 = 4;
const METHOD_OFFSET: u64 = 6;
const SIZES_OFFSET: u64 = 8;
const HASH_SIZE: usize = 8;
const VERSION_2_HEADER_SIZE: usize = 24;

/// Enough of a bundle to hold its list of entries.
const START_SIZE: u64 = 1 << 16;
const READ_BUFFER_SIZE: usize = 1 << 17;
/// LLVM compresses with a window as large as the bundle, which zstd refuses unless it is told.
const WINDOW_LOG_LIMIT: u32 = 31;
const ZSTD_LEVEL: i32 = 9;

/// How bytes are compressed, by its number in a header.
#[derive(Clone, Copy)]
pub(crate) enum Method {
    Zlib = 0,
    Zstd = 1,
}

struct Header {
    method: Method,
    size: u64,
    /// The size of the header and the compressed data. Version 1 does not say.
    packed_size: Option<u64>,
    unpacked_size: u64,
}

impl Header {
    fn read(region: Region) -> Result<Self> {
        let field =
            |offset, size| region.integer(offset, size, "the header of a compressed bundle");

        let version = field(VERSION_OFFSET, 2)?;
        if !(1..=3).contains(&version) {
            let cause = format!("CCOB version {version}; 1 to 3 are known");
            return Err(region.error(VERSION_OFFSET, cause));
        }

        let width = if version == 3 { 8 } else { 4 };
        let mut offset = SIZES_OFFSET;
        let mut packed_size = None;
        if version > 1 {
            packed_size = Some(field(offset, width)?);
            offset += width;
        }
        let unpacked_size = field(offset, width)?;

        let method = match field(METHOD_OFFSET, 2)? {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => {
                let cause = format!("compression method {other}; zlib and zstd are known");
                return Err(region.error(METHOD_OFFSET, cause));
            }
        };
        check_claimed_size(unpacked_size).map_err(|cause| region.error(offset, cause))?;

        Ok(Self {
            method,
            size: offset + width + HASH_SIZE as u64,
            packed_size,
            unpacked_size,
        })
    }
}

/// Refuses a size that is over the limit, before anything is unpacked.
pub(crate) fn check_claimed_size(size: u64) -> std::result::Result<(), String> {
    if size > UNPACKED_LIMIT {
        return Err(format!(
            "it claims to unpack to {size} bytes; the limit is {UNPACKED_LIMIT}"
        ));
    }
    Ok(())
}

/// Unpacks up to `limit` bytes into `out`, which grows only as real data arrives.
fn inflate(
    method: Method,
    input: impl BufRead,
    limit: u64,
    out: &mut Vec<u8>,
) -> io::Result<usize> {
    match method {
        Method::Zlib => flate2::bufread::ZlibDecoder::new(input)
            .take(limit)
            .read_to_end(out),
        Method::Zstd => {
            let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
            decoder.window_log_max(WINDOW_LOG_LIMIT)?;
            decoder.take(limit).read_to_end(out)
        }
    }
}

/// Bytes that have been unpacked.
#[non_exhaustive]
pub struct Unpacked {
    /// The bytes.
    pub bytes: Vec<u8>,
    /// How much of the input they took.
    pub packed_size: u64,
}

impl Unpacked {
    /// Unpacks the compressed bundle at the start of a region.
    pub fn bundle(region: Region) -> Result<Self> {
        let header = Header::read(region)?;
        let available = header.packed_size.unwrap_or(region.size());
        let data = region
            .part(0, available, "a compressed bundle")?
            .after(header.size);

        let stream = Self::stream(header.method, data, header.unpacked_size, "the bundle")?;
        Ok(Self {
            packed_size: header
                .packed_size
                .unwrap_or(header.size + stream.packed_size),
            bytes: stream.bytes,
        })
    }

    /// Unpacks one stream, which must give exactly `size` bytes. `what` names it in the error.
    pub(crate) fn stream(method: Method, data: Region, size: u64, what: &str) -> Result<Self> {
        let mut input = BufReader::with_capacity(READ_BUFFER_SIZE, data);
        let mut bytes = Vec::new();
        // One byte more shows whether the stream goes on.
        inflate(method, &mut input, size + 1, &mut bytes)
            .map_err(|error| data.error(0, format!("cannot unpack {what}: {error}")))?;

        let found = bytes.len() as u64;
        if found != size {
            let found = if found > size {
                "more".into()
            } else {
                found.to_string()
            };
            return Err(data.error(0, format!("it claims {size} bytes, and unpacks to {found}")));
        }

        let end = input.get_ref().start() - input.buffer().len() as u64;
        Ok(Self {
            bytes,
            packed_size: end - data.start(),
        })
    }
}

/// [`Unpacked::bundle`] as a pair: the bundle, and the size that it had when compressed.
pub fn unpack(region: Region) -> Result<(Vec<u8>, u64)> {
    let unpacked = Unpacked::bundle(region)?;
    Ok((unpacked.bytes, unpacked.packed_size))
}

/// The first bytes of the bundle in a CCOB, which may itself be cut short.
pub fn unpack_start(region: Region) -> Result<Vec<u8>> {
    let header = Header::read(region)?;
    let input = BufReader::new(region.after(header.size));

    let mut start = Vec::new();
    match inflate(header.method, input, START_SIZE, &mut start) {
        Err(error) if start.is_empty() => {
            Err(region.error(header.size, format!("cannot unpack: {error}")))
        }
        _ => Ok(start),
    }
}

/// A bundle as a CCOB of version 2, with zstd.
pub fn pack(bundle: &[u8]) -> io::Result<Vec<u8>> {
    let data = zstd::encode_all(bundle, ZSTD_LEVEL)?;
    let packed_size =
        u32::try_from(VERSION_2_HEADER_SIZE + data.len()).map_err(io::Error::other)?;
    let unpacked_size = u32::try_from(bundle.len()).map_err(io::Error::other)?;

    let mut packed = COMPRESSED_MAGIC.to_vec();
    packed.extend(2u16.to_le_bytes());
    packed.extend((Method::Zstd as u16).to_le_bytes());
    packed.extend(packed_size.to_le_bytes());
    packed.extend(unpacked_size.to_le_bytes());
    packed.extend(&Md5::digest(bundle)[..HASH_SIZE]);
    packed.extend(data);
    Ok(packed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::region;

    const CONTENTS: &[u8] = b"the bytes of a bundle";

    fn unpacked(bytes: &[u8]) -> Result<(Vec<u8>, u64)> {
        unpack(region(&bytes))
    }

    fn version_3(unpacked_size: u64) -> Vec<u8> {
        let data = zstd::encode_all(CONTENTS, 1).unwrap();
        let mut bytes = b"CCOB\x03\x00\x01\x00".to_vec();
        bytes.extend((32 + data.len() as u64).to_le_bytes());
        bytes.extend(unpacked_size.to_le_bytes());
        bytes.extend([0; 8]);
        bytes.extend(data);
        bytes
    }

    fn version_1_with_zlib() -> Vec<u8> {
        let mut bytes = b"CCOB\x01\x00\x00\x00\x15\x00\x00\x00hashhash".to_vec();
        let mut encoder = flate2::read::ZlibEncoder::new(CONTENTS, Default::default());
        encoder.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn every_version_unpacks_and_ends_where_it_should() {
        for mut bytes in [
            version_1_with_zlib(),
            pack(CONTENTS).unwrap(),
            version_3(21),
        ] {
            let size = bytes.len() as u64;
            bytes.extend(b"the next bundle");
            assert_eq!(unpacked(&bytes).unwrap(), (CONTENTS.to_vec(), size));
        }
    }

    #[test]
    fn the_claimed_size_must_be_true_and_within_the_limit() {
        let cause = |size| unpacked(&version_3(size)).unwrap_err().cause;
        assert_eq!(cause(20), "it claims 20 bytes, and unpacks to more");
        assert_eq!(cause(22), "it claims 22 bytes, and unpacks to 21");
        assert_eq!(
            cause(1 << 33),
            "it claims to unpack to 8589934592 bytes; the limit is 4294967296"
        );
    }
}
