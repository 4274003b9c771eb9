//! Makes the trace folder, and the process's own folder in it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hsatap_format::entry::{Process, Schema};
use hsatap_format::files::{self, MARKER, PROCESS_PREFIX};
use hsatap_format::frame;
use hsatap_format::ops::SCHEMA;
use hsatap_format::options::is_recorded_variable;

use crate::{clock, setup, sys};

/// The new folder, and the description of the process.
pub fn create(parent: Option<&Path>) -> io::Result<(PathBuf, Process)> {
    let config = setup::config();
    fs::create_dir_all(&config.output)?;
    let (host, pid) = (files::host_name(), std::process::id());
    // Containers, hosts and `exec` all bring equal PIDs, and making a folder is atomic everywhere.
    let mut attempt = 0;
    let folder = loop {
        let folder = config.output.join(format!(
            "{PROCESS_PREFIX}{}-{pid}-{attempt}",
            files::plain(&host)
        ));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            result => break result.map(|()| folder)?,
        }
    };
    let schema = frame::checksum(SCHEMA.as_bytes());
    let shared =
        publish(&folder, &config.output.join(MARKER), || frame::file_of(&[])).and_then(|()| {
            let contents = || {
                frame::file_of(&[Schema {
                    text: SCHEMA.into(),
                }
                .into()])
            };
            publish(
                &folder,
                &config.output.join(files::schema_name(schema)),
                contents,
            )
        });
    shared.inspect_err(|_| drop(fs::remove_dir_all(&folder)))?;

    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let environment = config.environment.iter().filter_map(|(name, value)| {
        let name = name.to_str().filter(|name| is_recorded_variable(name))?;
        Some(format!("{name}={}", value.display()))
    });
    let description = Process {
        host,
        boot_id: read("/proc/sys/kernel/random/boot_id").trim().into(),
        pid,
        parent: parent
            .and_then(Path::file_name)
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        command: read("/proc/self/cmdline")
            .split_terminator('\0')
            .map(String::from)
            .collect(),
        directory: std::env::current_dir()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        environment: environment.collect(),
        schema,
        tracer: env!("CARGO_PKG_VERSION").into(),
        time: clock::now(),
        realtime: clock::read(libc::CLOCK_REALTIME),
        imported_from: String::new(),
    };
    Ok((folder, description))
}

/// Says that this process could not record, with an empty file: even a full disk has room for that.
pub fn leave_notice(error: &io::Error) {
    let (errno, host) = (
        error.raw_os_error().unwrap_or(libc::EIO),
        files::plain(&files::host_name()),
    );
    let name = format!(
        "{}{errno}-{host}-{}",
        files::UNTRACED_PREFIX,
        std::process::id()
    );
    let _ = File::create(setup::config().output.join(name));
}

/// Makes a file that processes share appear whole, unless it is there.
pub fn publish(scratch: &Path, path: &Path, contents: impl FnOnce() -> Vec<u8>) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let (contents, draft) = (contents(), scratch.join("draft"));
    sys::check_file_limit(contents.len() as u64)?;
    let written = File::create(&draft).and_then(|mut file| file.write_all(&contents));
    written
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

impl super::Process {
    /// Keeps a whole code object, once for all processes.
    pub fn keep_object(&self, hash: u64, bytes: &[u8]) -> bool {
        let folder = setup::config().output.join(files::OBJECTS);
        let path = folder.join(files::object_name(hash, bytes.len() as u64));
        let kept = fs::create_dir_all(&folder)
            .and_then(|()| publish(&self.folder, &path, || bytes.into()));
        kept.inspect_err(|error| self.note_failure(error)).is_ok()
    }
}

/// Creates a file to be mapped.
pub fn create_mappable(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}
