//! Files and folders that appear whole or not at all, and never replace anything.
//!
//! Each is made under a hidden, temporary name beside its destination, and renamed when it is done.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hsatap_trace::{About, Error, Result};

/// How the names of this process's temporary files and folders start.
static TEMPORARY_PREFIX: LazyLock<String> =
    LazyLock::new(|| format!(".hsatap-{}-", std::process::id()));

/// The usual modes, from which the umask takes away. `tempfile` would let only the owner read.
const FILE_MODE: u32 = 0o666;
const FOLDER_MODE: u32 = 0o777;

const BUFFER_LEN: usize = 1 << 20;
const EXISTS: &str = "it already exists, and was left as it is; choose another name or remove it";

/// Writes a new file through a buffer.
pub fn write_new<T>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> Result<T>,
) -> Result<T> {
    make_file(path, |temporary| {
        let mut out = BufWriter::with_capacity(BUFFER_LEN, open_empty(temporary)?);
        let made = write(&mut out)?;
        out.flush()?;
        Ok(made)
    })
}

/// Makes a new file through `fill`, which gets the path of an empty, temporary one.
pub fn make_file<T>(path: &Path, fill: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    if is_taken(path) {
        return Err(Error::file(path, EXISTS));
    }
    let temporary = temporary_builder(FILE_MODE)
        .tempfile_in(parent_folder(path)?)
        .map_err(without_temporary_name)
        .about(path)?;

    let made = fill(temporary.path()).map_err(|error| name_output_error(error, path))?;

    let renamed = temporary.persist_noclobber(path);
    renamed.map_err(|failure| failure.error).about(path)?;
    Ok(made)
}

/// Makes a new folder through `fill`, which gets the path of an empty, temporary one.
///
/// An empty folder at `path` is replaced, since nothing is lost by that.
pub fn make_folder<T, E: From<Error>>(
    path: &Path,
    fill: impl FnOnce(&Path) -> std::result::Result<T, E>,
) -> std::result::Result<T, E> {
    if is_taken(path) && !is_empty_folder(path) {
        return Err(Error::file(path, EXISTS).into());
    }
    let destination = resolved(path);
    let mut temporary = temporary_builder(FOLDER_MODE)
        .tempdir_in(parent_folder(&destination)?)
        .map_err(without_temporary_name)
        .about(path)?;

    let made = fill(temporary.path())?;

    fs::rename(temporary.path(), destination).about(path)?;
    temporary.disable_cleanup(true);
    Ok(made)
}

/// Removes the temporary files and folders that this process has beside a path.
///
/// They remove themselves after an error. This is for a signal, after which no destructor runs.
pub fn remove_temporaries(path: &Path) {
    let destination = resolved(path);
    let Ok(Ok(siblings)) = parent_folder(&destination).map(Path::read_dir) else {
        return;
    };
    for sibling in siblings.flatten() {
        let name = sibling.file_name();
        let is_ours = name.to_string_lossy().starts_with(&*TEMPORARY_PREFIX);
        if is_ours && fs::remove_file(sibling.path()).is_err() {
            // The process is about to end, and can do no more about a failure.
            let _ = fs::remove_dir_all(sibling.path());
        }
    }
}

/// The first release's name for [`remove_temporaries`].
pub fn remove_own(path: &Path) {
    remove_temporaries(path);
}

/// Opens a temporary file for writing.
pub(super) fn open_empty(temporary: &Path) -> io::Result<File> {
    // It is empty already, and to truncate it would make ext4 write it out when it is closed.
    File::options().write(true).open(temporary)
}

/// Turns a failure to write, which names no file, into an error about the user's path.
pub(super) fn name_output_error(error: Error, path: &Path) -> Error {
    match error {
        Error::Output(cause) => Error::file(path, cause),
        other => other,
    }
}

/// `tempfile`'s errors name the temporary path, which would mean nothing to the user.
fn without_temporary_name(error: io::Error) -> io::ErrorKind {
    error.kind()
}

fn temporary_builder(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(&*TEMPORARY_PREFIX);
    builder.permissions(Permissions::from_mode(mode));
    builder
}

/// Whether anything has this name, even a link that leads nowhere.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_empty_folder(path: &Path) -> bool {
    path.read_dir()
        .is_ok_and(|mut items| items.next().is_none())
}

/// A path with its links followed, or as it is if it does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn parent_folder(path: &Path) -> Result<&Path> {
    let parent = match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    if !parent.is_dir() {
        let cause = format!("there is no folder {}", parent.display());
        return Err(Error::file(path, cause));
    }
    Ok(parent)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exchange::sample::names_in;

    #[test]
    fn a_file_appears_only_when_it_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let written = write_new(&path, |out| {
            out.write_all(b"whole")?;
            assert!(!path.exists());
            Ok(())
        });
        written.unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"whole");
        assert_eq!(names_in(folder.path()), ["out"]);
    }

    #[test]
    fn a_failure_names_the_users_path_and_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let failed: Result = write_new(&path, |_| Err(io::Error::other("no room").into()));
        let expected = format!("{}: no room", path.display());
        assert_eq!(failed.unwrap_err().to_string(), expected);
        assert_eq!(names_in(folder.path()), [""; 0]);
    }

    #[test]
    fn a_file_that_appears_meanwhile_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let refused = make_file(&path, |_| Ok(fs::write(&path, "theirs")?));
        assert!(refused.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"theirs");
        assert_eq!(names_in(folder.path()), ["out"]);
    }

    #[test]
    fn only_an_empty_folder_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::create_dir(&path).unwrap();
        let fill = |name: &str| -> Result {
            make_folder(&path, |temporary| Ok(fs::write(temporary.join(name), "")?))
        };

        fill("first").unwrap();
        let expected = format!("{}: {EXISTS}", path.display());
        assert_eq!(fill("second").unwrap_err().to_string(), expected);
        assert_eq!(names_in(&path), ["first"]);
    }

    #[test]
    fn an_interrupt_removes_only_this_processs_temporaries() {
        let folder = tempfile::tempdir().unwrap();
        let ours = |name: &str| folder.path().join(format!("{}{name}", *TEMPORARY_PREFIX));
        fs::write(ours("file"), "").unwrap();
        fs::create_dir_all(ours("folder/inner")).unwrap();
        fs::write(folder.path().join(".hsatap-0-theirs"), "").unwrap();

        remove_temporaries(&folder.path().join("out"));
        assert_eq!(names_in(folder.path()), [".hsatap-0-theirs"]);
    }
}
