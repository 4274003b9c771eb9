//! The names of the files in a trace folder.

use crate::record::{CHUNK_WORDS, RING_CHUNKS};

/// The file that marks a folder as a trace. It holds only a header.
pub const MARKER: &str = "hsatap-trace";
/// Starts the name of a file that `hsatap record` writes about one command.
pub const RUN_PREFIX: &str = "run-";
/// Starts the name of a schema, which ends in its check sum.
pub const SCHEMA_PREFIX: &str = "schema-";
/// Starts the name of a process's folder.
pub const PROCESS_PREFIX: &str = "process-";
/// Starts the name of the empty file of a process that could not record. The `errno` follows.
pub const UNTRACED_PREFIX: &str = "untraced-";
/// The folder of whole code objects, each named by its hash.
pub const OBJECTS: &str = "objects";

/// In a process's folder: counters and controls, which the process maps.
pub const STATE: &str = "state";
/// In a process's folder: everything but the events.
pub const NAMES: &str = "names";
/// Starts the name of a thread's ring, which ends in its number.
pub const RING_PREFIX: &str = "ring-";
/// Starts the name of a segment, which ends in the bytes that all earlier segments took.
pub const SEGMENT_PREFIX: &str = "events-";
/// In a process's folder: the compressed file that replaces all others once the process has ended.
pub const SEALED: &str = "sealed";

/// Where the first chunk of a ring file starts.
pub const RING_START: usize = 4096;
/// The length of a ring file.
pub const RING_LEN: usize = RING_START + RING_CHUNKS * CHUNK_WORDS * 8;

/// The name of the schema with this check sum.
pub fn schema_name(checksum: u32) -> String {
    format!("{SCHEMA_PREFIX}{checksum:08x}")
}

/// The name of the segment that starts at this offset.
pub fn segment_name(offset: u64) -> String {
    format!("{SEGMENT_PREFIX}{offset:015}")
}

/// This host's name.
pub fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname")
        .unwrap_or_default()
        .trim()
        .into()
}

/// Text made fit to be part of a file's name.
pub fn plain(text: &str) -> String {
    text.replace(
        |c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-',
        "_",
    )
}

/// The name of a kept code object.
pub fn object_name(hash: u64, size: u64) -> String {
    format!("{hash:016x}-{size}.hsaco")
}
