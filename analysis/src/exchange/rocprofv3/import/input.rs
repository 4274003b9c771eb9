//! Finds the files to import, and opens each as text.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use hsatap_trace::store::{frames, sorted_names};
use hsatap_trace::{About, Result};

/// The most bytes that one file may unpack to.
const SIZE_LIMIT: u64 = 16 << 30;
/// How many levels of folders are searched. rocprofv3 writes into a folder for each host.
const DEPTH_LIMIT: usize = 3;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// The format is told from the first read, which must therefore be a long one.
const FIRST_READ_LEN: u64 = 1 << 16;
const BUFFER_LEN: usize = 1 << 20;

/// The files that some paths stand for, each once. Folders are searched for CSV and JSON files.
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
    unzipped.ends_with(".csv") || unzipped.ends_with(".json")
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

/// A file as UTF-8, whether it is gzipped, or was saved with a byte-order mark or as UTF-16.
pub fn open<'a>(path: &Path, progress: &'a dyn Fn(u64)) -> Result<impl BufRead + use<'a>> {
    let input = frames::open(path).about(path)?;
    let mut file = BufReader::new(ProgressReader { input, progress });
    let is_gzip = file.fill_buf().about(path)?.starts_with(&GZIP_MAGIC);
    let bytes: Box<dyn Read> = if is_gzip {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut text = DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .bom_override(true)
        .utf8_passthru(true)
        .build(bytes);

    let mut start = Vec::new();
    let mut first_read = text.by_ref().take(FIRST_READ_LEN);
    first_read.read_to_end(&mut start).about(path)?;
    let whole = Cursor::new(start).chain(text).take(SIZE_LIMIT);
    Ok(BufReader::with_capacity(BUFFER_LEN, whole))
}
