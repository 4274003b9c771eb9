//! Says what a file seems to be that cannot be imported.

use std::path::Path;

const BY_MAGIC: [(&[u8], &str); 12] = [
    (
        b"\x89HSATAP\n",
        "one file of a trace; name the trace's folder",
    ),
    (b"\x7fELF", "a program, a library or a code object"),
    (
        b"PK\x03\x04",
        "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    ),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it"),
    (b"\xfd7zXZ", "compressed with xz; unpack it"),
    (b"BZh", "compressed with bzip2; unpack it"),
    (b"\x89PNG", "a picture"),
    (b"%PDF", "a PDF document"),
    (b"PAR1", "a Parquet file"),
    (b"NVIDIA Tegra Profiler", "a report of Nsight Systems"),
    (
        b"version https://git-lfs",
        "a pointer of Git LFS; `git lfs pull` fetches the file itself",
    ),
];

const BY_EXTENSION: [(&str, &str); 4] = [
    (".pftrace", PERFETTO),
    (".perfetto-trace", PERFETTO),
    (
        ".otf2",
        "an OTF2 archive; rocprofv3's `-f rocpd`, `json` and `csv` can be imported",
    ),
    (".xplane.pb", "a profile of JAX or TensorFlow"),
];
const PERFETTO: &str = "a Perfetto trace; rocprofv3's `-f rocpd`, `json` and `csv` can be imported";

const TAR_MAGIC_OFFSET: usize = 257;

/// What a file is, by its name and its first bytes. The words follow "it seems to be".
pub fn describe(path: &Path, start: &[u8]) -> &'static str {
    let name = path.to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz");
    if let Some((_, kind)) = BY_MAGIC.iter().find(|(magic, _)| start.starts_with(magic)) {
        kind
    } else if let Some((_, kind)) = BY_EXTENSION.iter().find(|(end, _)| name.ends_with(end)) {
        kind
    } else if start.trim_ascii().is_empty() {
        "empty"
    } else if start
        .get(TAR_MAGIC_OFFSET..)
        .is_some_and(|rest| rest.starts_with(b"ustar"))
    {
        "a tar archive; unpack it"
    } else if start.contains(&0) {
        "binary data of an unknown kind, or UTF-16 text with no byte-order mark"
    } else if start.trim_ascii_start().starts_with(b"<") {
        "HTML or XML"
    } else if start.starts_with(b",{") {
        "a piece of rocprof's JSON with no events"
    } else {
        "text, with no header of rocprof's CSV files in its first lines"
    }
}

/// What a database is that has none of the tables that can be imported.
pub fn describe_database(tables: &[String]) -> &'static str {
    let has = |prefix: &str| tables.iter().any(|table| table.starts_with(prefix));
    let has_exactly = |name: &str| tables.iter().any(|table| table == name);
    if ["A", "HIP", "HSA", "OPS"].into_iter().any(has_exactly) {
        "rocprof's working database; import the CSV or JSON file beside it"
    } else if has("compute_") {
        "a database of rocprof-compute, which has metrics and no timeline"
    } else if has("CUPTI_") {
        "an export of Nsight Systems"
    } else if has_exactly("launches") {
        "hsatap's own SQLite export, which cannot be imported; `--to rocpd` can"
    } else {
        "a SQLite database, but neither rocpd nor rpd"
    }
}
