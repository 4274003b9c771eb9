//! Compressed offload bundles (CCOB), versions 1 to 3.

use std::io::{BufRead, BufReader, Read};

use crate::{Region, Result};

/// The most bytes that one bundle may unpack to.
pub const UNPACKED_LIMIT: u64 = 4 << 30;
const ZLIB: u64 = 0;
const ZSTD: u64 = 1;

struct Header {
    method: u64,
    len: u64,
    /// Version 1 does not say.
    total: Option<u64>,
    unpacked: u64,
}

fn header(region: Region) -> Result<Header> {
    let field = |offset, size| region.integer(offset, size, "the header of a compressed bundle");
    let (total, unpacked_at, width, len) = match field(4, 2)? {
        1 => (None, 8, 4, 20),
        2 => (Some(field(8, 4)?), 12, 4, 24),
        3 => (Some(field(8, 8)?), 16, 8, 32),
        version => return Err(region.error(4, format!("CCOB version {version}; 1 to 3 are known"))),
    };
    let (method, unpacked) = (field(6, 2)?, field(unpacked_at, width)?);
    if ![ZLIB, ZSTD].contains(&method) {
        return Err(region.error(
            6,
            format!("compression method {method}; zlib and zstd are known"),
        ));
    }
    if unpacked > UNPACKED_LIMIT {
        let cause =
            format!("it claims to unpack to {unpacked} bytes; the limit is {UNPACKED_LIMIT}");
        return Err(region.error(unpacked_at, cause));
    }
    Ok(Header {
        method,
        len,
        total,
        unpacked,
    })
}

/// Unpacks up to `limit` bytes into `out`, which grows only as real data arrives.
fn inflate(
    method: u64,
    input: impl BufRead,
    limit: u64,
    out: &mut Vec<u8>,
) -> std::io::Result<usize> {
    if method == ZLIB {
        return flate2::bufread::ZlibDecoder::new(input)
            .take(limit)
            .read_to_end(out);
    }
    let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
    // LLVM compresses with a window as large as the bundle.
    decoder.window_log_max(31)?;
    decoder.take(limit).read_to_end(out)
}

/// The bundle in the CCOB at the start of a region, and the CCOB's own size.
pub fn unpack(region: Region) -> Result<(Vec<u8>, u64)> {
    let Header {
        method,
        len,
        total,
        unpacked,
    } = header(region)?;
    let packed = region
        .part(0, total.unwrap_or(region.size()), "a compressed bundle")?
        .after(len);
    let (mut input, mut out) = (BufReader::with_capacity(1 << 17, packed), Vec::new());
    inflate(method, &mut input, unpacked + 1, &mut out)
        .map_err(|error| packed.error(0, format!("cannot unpack the bundle: {error}")))?;
    if out.len() as u64 != unpacked {
        let found = if out.len() as u64 > unpacked {
            "more".into()
        } else {
            out.len().to_string()
        };
        return Err(packed.error(
            0,
            format!("it claims {unpacked} bytes, and unpacks to {found}"),
        ));
    }
    let used = input.get_ref().start() - input.buffer().len() as u64 - region.start();
    Ok((out, total.unwrap_or(used)))
}

/// The first bytes of the bundle in a CCOB, which may itself be cut short.
pub fn unpack_start(region: Region) -> Result<Vec<u8>> {
    let Header { method, len, .. } = header(region)?;
    let mut out = Vec::new();
    match inflate(method, BufReader::new(region.after(len)), 1 << 16, &mut out) {
        Err(error) if out.is_empty() => Err(region.error(len, format!("cannot unpack: {error}"))),
        _ => Ok(out),
    }
}

/// A bundle as a CCOB of version 2, with zstd.
pub fn pack(bundle: &[u8]) -> std::io::Result<Vec<u8>> {
    use md5::Digest;
    let packed = zstd::encode_all(bundle, 9)?;
    let size = |size: usize| {
        u32::try_from(size)
            .map(u32::to_le_bytes)
            .map_err(std::io::Error::other)
    };
    let (total, unpacked) = (size(packed.len() + 24)?, size(bundle.len())?);
    let (version, method) = (2u16.to_le_bytes(), (ZSTD as u16).to_le_bytes());
    let hash = md5::Md5::digest(bundle);
    Ok([
        &b"CCOB"[..],
        &version,
        &method,
        &total,
        &unpacked,
        &hash[..8],
        &packed,
    ]
    .concat())
}
