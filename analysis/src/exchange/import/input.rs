//! Finds the files to import, and opens each.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use hsatap_trace::store::{frames, sorted_names};
use hsatap_trace::{About, Result};

/// The most bytes that one file may unpack to.
const SIZE_LIMIT: u64 = 64 << 30;
/// How many levels of folders are searched. rocprofv3 writes into a folder for each host.
const DEPTH_LIMIT: usize = 3;
/// The last two cannot be imported, and are looked for so that the user hears why.
const EXTENSIONS: [&str; 6] = [".csv", ".json", ".db", ".rpd", ".pftrace", ".otf2"];
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// The format is told from the first read, which must therefore be a long one.
const FIRST_READ_LEN: u64 = 1 << 16;
const BUFFER_LEN: usize = 1 << 20;

/// The files that some paths stand for, each once. Folders are searched by files' extensions.
pub fn files_in(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        add_files(path, 0, &mut files)?;
    }
    let mut seen = BTreeSet::new();
    files.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(files)
}

fn add_files(path: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result {
    if !path.metadata().about(path)?.is_dir() {
        // A file that the user named is read whatever it is called.
        if depth == 0 || has_known_extension(path) {
            files.push(path.into());
        }
    } else if depth < DEPTH_LIMIT {
        for name in sorted_names(path).about(path)? {
            add_files(&path.join(name), depth + 1, files)?;
        }
    }
    Ok(())
}

fn has_known_extension(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let unzipped = name.trim_end_matches(".gz");
    EXTENSIONS
        .iter()
        .any(|extension| unzipped.ends_with(extension))
}

/// How many bytes some files have on the disk.
pub fn total_size(files: &[PathBuf]) -> u64 {
    let sizes = files
        .iter()
        .filter_map(|file| Some(file.metadata().ok()?.len()));
    sizes.sum()
}

/// Tells how many bytes each read gave.
struct ProgressReader<'a, R> {
    input: R,
    progress: &'a dyn Fn(u64),
}

impl<R: Read> Read for ProgressReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        (self.progress)(count as u64);
        Ok(count)
    }
}

/// Ends where a gzip file is cut short, and fails past the limit on size.
struct Unpacked<'a> {
    input: Box<dyn Read + 'a>,
    len: u64,
    is_cut: &'a Cell<bool>,
}

impl Read for Unpacked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_cut.get() {
            return Ok(0);
        }
        let count = match self.input.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.is_cut.set(true);
                0
            }
            read => read?,
        };
        self.len += count as u64;
        if self.len > SIZE_LIMIT {
            return Err(too_large());
        }
        Ok(count)
    }
}

fn too_large() -> io::Error {
    let limit = SIZE_LIMIT >> 30;
    io::Error::other(format!(
        "it has more than {limit} GiB, which is the most that can be imported"
    ))
}

/// An open file.
pub struct Input<'a> {
    /// Its bytes, unpacked if it is gzipped.
    pub bytes: Box<dyn BufRead + 'a>,
    pub is_gzipped: bool,
}

/// `is_cut` is set if the file is gzipped and turns out to end too soon.
pub fn open<'a>(
    path: &Path,
    progress: &'a dyn Fn(u64),
    is_cut: &'a Cell<bool>,
) -> io::Result<Input<'a>> {
    let input = frames::open(path)?;
    if input.metadata()?.len() > SIZE_LIMIT {
        return Err(too_large());
    }
    let mut file = BufReader::with_capacity(BUFFER_LEN, ProgressReader { input, progress });
    let is_gzipped = file.fill_buf()?.starts_with(&GZIP_MAGIC);
    let input: Box<dyn Read> = if is_gzipped {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let unpacked = Unpacked {
        input,
        len: 0,
        is_cut,
    };
    Ok(Input {
        bytes: Box::new(with_long_first_read(unpacked)?),
        is_gzipped,
    })
}

/// Bytes as UTF-8, also if they were saved with a byte-order mark or as UTF-16.
pub fn as_text<R: Read>(bytes: R) -> io::Result<impl BufRead> {
    let text = DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .bom_override(true)
        .utf8_passthru(true)
        .build(bytes);
    with_long_first_read(text)
}

fn with_long_first_read<R: Read>(mut input: R) -> io::Result<impl BufRead> {
    let mut start = Vec::new();
    input
        .by_ref()
        .take(FIRST_READ_LEN)
        .read_to_end(&mut start)?;
    Ok(BufReader::with_capacity(
        BUFFER_LEN,
        Cursor::new(start).chain(input),
    ))
}
