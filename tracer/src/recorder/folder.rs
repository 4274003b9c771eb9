//! Makes the trace folder, the files that all processes share, and this process's own folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use hsatap_format::entry::{Entry, Process, Schema};
use hsatap_format::ops::SCHEMA;
use hsatap_format::options::is_recorded_variable;
use hsatap_format::{files, frame};

use super::Recorder;
use crate::config;
use crate::os::{clock, file_system};

/// Makes the process's folder, and returns its path.
pub fn create() -> io::Result<PathBuf> {
    let trace = &config::get().output;
    fs::create_dir_all(trace)?;
    let folder = create_with_free_name(trace)?;
    if let Err(error) = write_shared_files(trace, &folder) {
        let _ = fs::remove_dir_all(&folder);
        return Err(error);
    }
    Ok(folder)
}

/// Containers, hosts and `exec` all bring equal process IDs. Making a folder is atomic on every file
/// system, so that settles who gets a name.
fn create_with_free_name(trace: &Path) -> io::Result<PathBuf> {
    let host = files::host_name();
    let mut attempt = 0;
    loop {
        let folder = trace.join(files::process_name(&host, std::process::id(), attempt));
        match fs::create_dir(&folder) {
            Ok(()) => return Ok(folder),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            Err(error) => return Err(error),
        }
    }
}

fn schema_checksum() -> u32 {
    frame::checksum(SCHEMA.as_bytes())
}

fn write_shared_files(trace: &Path, folder: &Path) -> io::Result<()> {
    write_unless_there(&trace.join(files::MARKER), folder, || frame::file_of(&[]))?;
    let schema_path = trace.join(files::schema_name(schema_checksum()));
    write_unless_there(&schema_path, folder, || {
        let text = SCHEMA.into();
        frame::file_of(&[Entry::Schema(Schema { text })])
    })
}

/// Writes a file that processes share. Its draft is in the process's own folder.
fn write_unless_there<Contents: AsRef<[u8]>>(
    path: &Path,
    own_folder: &Path,
    contents: impl FnOnce() -> Contents,
) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    file_system::replace(path, &own_folder.join("draft"), contents().as_ref())
}

/// The first entry of the process's names.
pub fn describe(parent_folder: Option<&Path>) -> Process {
    let mut environment = Vec::new();
    for (name, value) in &config::get().environment.0 {
        if name.to_str().is_some_and(is_recorded_variable) {
            environment.push(format!("{}={}", name.display(), value.display()));
        }
    }
    let parent = parent_folder.and_then(Path::file_name).unwrap_or_default();
    let command_line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let command_line = String::from_utf8_lossy(&command_line);
    let directory = std::env::current_dir().unwrap_or_default();
    Process {
        host: files::host_name(),
        boot_id: files::boot_id(),
        pid: std::process::id(),
        parent: parent.to_string_lossy().into(),
        command: command_line
            .split_terminator('\0')
            .map(String::from)
            .collect(),
        directory: directory.to_string_lossy().into(),
        environment,
        schema: schema_checksum(),
        tracer: env!("CARGO_PKG_VERSION").into(),
        time: clock::now(),
        realtime: clock::wall_time(),
        imported_from: String::new(),
    }
}

/// Says that this process could not record, with an empty file: even a full disk has room for that.
pub fn mark_untraced(error: &io::Error) {
    let errno = error.raw_os_error().unwrap_or(libc::EIO);
    let host = files::plain(&files::host_name());
    let pid = std::process::id();
    let name = format!("{}{errno}-{host}-{pid}", files::UNTRACED_PREFIX);
    let _ = File::create(config::get().output.join(name));
}

impl Recorder {
    /// Keeps a whole code object, once for all processes. Returns whether that worked.
    pub fn keep_object(&self, hash: u64, bytes: &[u8]) -> bool {
        let objects = config::get().output.join(files::OBJECTS);
        let path = objects.join(files::object_name(hash, bytes.len() as u64));
        let outcome = fs::create_dir_all(&objects)
            .and_then(|()| write_unless_there(&path, &self.folder, || bytes));
        if let Err(error) = &outcome {
            self.note_failure(error);
        }
        outcome.is_ok()
    }
}
