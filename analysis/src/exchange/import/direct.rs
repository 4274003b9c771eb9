//! Opens other tools' files as if they were a trace.

use std::path::{Path, PathBuf};

use hsatap_trace::trace::contents;
use hsatap_trace::{About, Error, Result, Trace};

use super::importer::import_into;
use super::input::files_in;

/// A trace keeps a file open for each process only up to half the usual limit on open files.
const PROCESS_LIMIT: usize = 256;

/// The files to [`open`] for a path, or `None` if it is a trace.
pub fn files_to_open(path: &Path) -> Result<Option<Vec<PathBuf>>> {
    let Err(not_a_trace) = contents(path) else {
        return Ok(None);
    };
    match files_in(&[path.into()]) {
        Ok(files) if !files.is_empty() => Ok(Some(files)),
        _ => Err(not_a_trace),
    }
}

/// Imports the files that `path` stands for into a trace that leaves nothing on the disk. Returns it
/// with remarks for the user. `progress` is as for [`import`](super::import).
pub fn open(
    path: &Path,
    files: &[PathBuf],
    progress: &dyn Fn(u64),
) -> Result<(Trace, Vec<String>)> {
    let folder = tempfile::Builder::new().prefix("hsatap-import-").tempdir();
    let folder = folder.about(&std::env::temp_dir())?;
    let remarks = import_into(files, folder.path(), path, progress)?;

    let mut trace = Trace::open(folder.path())?;
    if trace.processes.len() > PROCESS_LIMIT {
        let cause = format!(
            "it has more than {PROCESS_LIMIT} processes; make a trace of it with `hsatap import`"
        );
        return Err(Error::file(path, cause));
    }
    trace.path = path.into();
    // The folder goes now, so that no signal can leave it behind. The trace has its files open.
    Ok((trace, remarks))
}
