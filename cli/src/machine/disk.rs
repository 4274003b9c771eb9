//! The file systems that a trace and its rings would be on.

use std::io;
use std::path::{self, Path};

use hsatap_format::file_systems::{is_safe_to_map, name_of, shared_memory_reserve};
use hsatap_format::files::{MEMORY_ROOT, RING_LEN};
use hsatap_trace::units::{count, size};
use rustix::fs::{Access, StatFs, access, statfs};

use super::report::Report;

const TOPIC: &str = "output";
/// With less room than this, a trace of a few minutes may not fit.
const LEAST_FREE_BYTES: u64 = 1 << 30;
/// A node's worth of ranks, each with a few threads that call ROCm.
const USUAL_THREAD_COUNT: u64 = 64;

fn free_bytes(status: &StatFs) -> u64 {
    status.f_bavail.saturating_mul(status.f_bsize as u64)
}

/// The file system of the nearest folder that exists, if that can be written to.
fn writable_file_system(output: &Path) -> io::Result<StatFs> {
    let nearest = output.ancestors().find(|folder| folder.exists());
    let nearest = nearest.unwrap_or(output);
    if !nearest.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    access(nearest, Access::WRITE_OK)?;
    Ok(statfs(nearest)?)
}

pub fn examine(report: &mut Report, output: &Path) {
    let output = path::absolute(output).unwrap_or(output.into());
    let shown = output.display();
    let status = match writable_file_system(&output) {
        Ok(status) => status,
        Err(error) => {
            let text = format!("{shown} cannot be written: {error}");
            return report.problem(TOPIC, text, "Choose another folder with -o.");
        }
    };

    let kind = status.f_type as u32;
    let name = name_of(kind).map_or(format!("a file system of type {kind:#x}"), String::from);
    let text = format!(
        "{shown} is on {name}, with {} free",
        size(free_bytes(&status))
    );
    if free_bytes(&status) < LEAST_FREE_BYTES {
        let change = "Record to a disk with more room, or bound the trace with --keep-last.";
        report.problem(TOPIC, text, change);
    } else {
        report.found(TOPIC, text);
    }

    let is_safe = is_safe_to_map(kind, status.f_bsize as u64, status.f_files);
    let wish = std::env::var("HSATAP_RINGS").unwrap_or_default();
    match (wish.trim().to_lowercase().as_str(), is_safe) {
        ("folder", false) => report.problem(
            TOPIC,
            "HSATAP_RINGS=folder maps files there, which can stall or crash the program",
            "Unset HSATAP_RINGS.",
        ),
        ("memory", _) | (_, false) => examine_shared_memory(report),
        _ => report.found(
            TOPIC,
            "every record goes straight there, and survives a kill",
        ),
    }
}

fn examine_shared_memory(report: &mut Report) {
    let room = writable_file_system(Path::new(MEMORY_ROOT)).map_or(0, |status| {
        let total = status.f_blocks.saturating_mul(status.f_bsize as u64);
        free_bytes(&status).saturating_sub(shared_memory_reserve(total))
    });
    let threads = room / RING_LEN as u64;
    let text = format!(
        "the last second of records is kept in {MEMORY_ROOT}, which has room for {}",
        count(threads, "thread")
    );
    if threads < USUAL_THREAD_COUNT {
        let change = format!(
            "Give {MEMORY_ROOT} more room (docker run --shm-size=1g), or a kill loses the last \
             second of further threads."
        );
        report.problem(TOPIC, text, change);
    } else {
        report.found(TOPIC, text);
    }
}
