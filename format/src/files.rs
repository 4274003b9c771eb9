//! The names and sizes of the files in a trace folder, and in a process's memory folder.
//!
//! A process has a memory folder, under `/dev/shm`, when the trace is on a file system whose files
//! are not safe to map. The mapped files are then there, and the trace gets copies.

use std::path::PathBuf;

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
/// In the folder of a process that records in memory: a copy of its rings' chunks and its counters.
pub const RECENT: &str = "recent";
/// In the folder of a process that records in memory: the latest request from an `hsatap ctl` that
/// cannot reach that memory.
pub const REQUEST: &str = "request";
/// In a process's folder: its latest [`Pulse`](crate::pulse::Pulse).
pub const PULSE: &str = "pulse";
/// What the BLAS libraries say of the GEMM kernels that were launched.
pub const SOLUTIONS: &str = "solutions";
/// In a snapshot that `hsatap record` took by itself: one line of text that says why.
pub const CAUSE: &str = "cause.txt";
/// In a memory folder: the last [`NAMES_TAIL_LEN`] bytes of the names. Each is at its offset in the
/// names file, modulo that length.
pub const NAMES_TAIL: &str = "names-tail";
/// The folder that holds the memory folders.
pub const MEMORY_ROOT: &str = "/dev/shm";

/// Where the first chunk of a ring file starts.
pub const RING_START: usize = 4096;
/// The length of a ring file.
pub const RING_LEN: usize = RING_START + RING_CHUNKS * CHUNK_WORDS * 8;
/// The length of the file [`NAMES_TAIL`].
pub const NAMES_TAIL_LEN: usize = 512 << 10;

/// The memory folder of the process with this token.
pub fn memory_folder(token: u64) -> PathBuf {
    format!("{MEMORY_ROOT}/hsatap-{token:016x}").into()
}

/// The name of a process's folder. Containers, hosts and `exec` all bring equal process IDs, so
/// `attempt` counts up until the name is free.
pub fn process_name(host: &str, pid: u32, attempt: u32) -> String {
    format!("{PROCESS_PREFIX}{}-{pid}-{attempt}", plain(host))
}

/// The process ID in a name that [`process_name`] made for this host.
pub fn pid_on_host(name: &str, host: &str) -> Option<u32> {
    let after_host = name
        .strip_prefix(PROCESS_PREFIX)?
        .strip_prefix(&plain(host))?
        .strip_prefix('-')?;
    let (pid, attempt) = after_host.split_once('-')?;
    // With another dash, the name is that of a host such as `node-1`, and this one is `node`.
    if attempt.contains('-') {
        return None;
    }
    pid.parse().ok()
}

/// The name of the ring with this number.
pub fn ring_name(number: u32) -> String {
    format!("{RING_PREFIX}{number}")
}

/// The name of the schema with this check sum.
pub fn schema_name(checksum: u32) -> String {
    format!("{SCHEMA_PREFIX}{checksum:08x}")
}

/// The name of the segment that starts at this offset.
pub fn segment_name(offset: u64) -> String {
    format!("{SEGMENT_PREFIX}{offset:015}")
}

/// The name of a kept code object.
pub fn object_name(hash: u64, size: u64) -> String {
    format!("{hash:016x}-{size}.hsaco")
}

/// This host's name, or nothing if `/proc` is not there.
pub fn host_name() -> String {
    read_kernel_text("/proc/sys/kernel/hostname")
}

/// The ID of this host's current boot, or nothing if `/proc` is not there.
pub fn boot_id() -> String {
    read_kernel_text("/proc/sys/kernel/random/boot_id")
}

fn read_kernel_text(path: &str) -> String {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.trim().into()
}

/// Text made fit to be part of a file's name.
pub fn plain(text: &str) -> String {
    let is_unfit = |letter: char| !letter.is_ascii_alphanumeric() && letter != '.' && letter != '-';
    text.replace(is_unfit, "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_found_only_under_its_own_host() {
        let name = process_name("node-1", 42, 0);
        assert_eq!(name, "process-node-1-42-0");
        assert_eq!(pid_on_host(&name, "node-1"), Some(42));
        assert_eq!(pid_on_host(&name, "node"), None);
        assert_eq!(pid_on_host(&name, "node-1-42"), None);
    }

    #[test]
    fn a_host_name_cannot_lead_out_of_the_trace() {
        let name = process_name("../a b", 7, 1);
        assert_eq!(name, "process-.._a_b-7-1");
        assert_eq!(pid_on_host(&name, "../a b"), Some(7));
    }
}
