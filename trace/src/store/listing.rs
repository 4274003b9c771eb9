//! The names in a folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use hsatap_format::files;

/// The names in a folder, in order.
pub fn sorted_names(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for item in fs::read_dir(folder)? {
        names.push(item?.file_name().to_string_lossy().into_owned());
    }
    names.sort_unstable();
    Ok(names)
}

/// The bytes in all the files under a folder. What cannot be read counts as nothing.
pub fn disk_use(folder: &Path) -> u64 {
    let Ok(items) = fs::read_dir(folder) else {
        return 0;
    };
    let mut total = 0;
    for item in items.flatten() {
        total += match item.metadata() {
            Ok(metadata) if metadata.is_dir() => disk_use(&item.path()),
            Ok(metadata) => metadata.len(),
            Err(_) => 0,
        };
    }
    total
}

/// The names that are a prefix and then a number, by that number.
fn numbered<Number: Ord + std::str::FromStr>(
    names: &[String],
    prefix: &str,
) -> BTreeMap<Number, String> {
    let mut found = BTreeMap::new();
    for name in names {
        if let Some(Ok(number)) = name.strip_prefix(prefix).map(str::parse) {
            found.insert(number, name.clone());
        }
    }
    found
}

/// The names of the ring files, by their numbers.
pub fn rings_among(names: &[String]) -> BTreeMap<u32, String> {
    numbered(names, files::RING_PREFIX)
}

/// A segment file. Its offsets count the bytes of all the process's segments.
#[derive(Debug, PartialEq, Eq)]
pub struct Segment {
    pub name: String,
    pub start: u64,
    /// It is unknown for the last segment if the process's counters are lost.
    pub end: Option<u64>,
}

/// The segments that lie between two offsets, in order. Each ends where the next starts.
pub fn segments_among(names: &[String], first: u64, end: Option<u64>) -> Vec<Segment> {
    let mut segments: Vec<Segment> = Vec::new();
    for (start, name) in numbered::<u64>(names, files::SEGMENT_PREFIX) {
        if start < first || end.is_some_and(|end| start >= end) {
            continue;
        }
        if let Some(previous) = segments.last_mut() {
            previous.end = Some(start);
        }
        segments.push(Segment { name, start, end });
    }
    segments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_that_were_dropped_or_never_committed_are_left_out() {
        let mut names = [0, 100, 250, 400].map(files::segment_name).to_vec();
        names.push("events-draft".into());
        let segment = |start, end| Segment {
            name: files::segment_name(start),
            start,
            end,
        };
        assert_eq!(
            segments_among(&names, 100, Some(400)),
            [segment(100, Some(250)), segment(250, Some(400))]
        );
        assert_eq!(segments_among(&names, 400, None), [segment(400, None)]);
    }

    #[test]
    fn disk_use_counts_the_files_of_every_level() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("inner")).unwrap();
        fs::write(folder.path().join("a"), [0; 3]).unwrap();
        fs::write(folder.path().join("inner/b"), [0; 40]).unwrap();
        assert_eq!(disk_use(folder.path()), 43);
    }
}
