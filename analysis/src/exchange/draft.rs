//! Output that appears whole or not at all, and never replaces anything.

use std::fs::{File, Permissions};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::LazyLock;

use hsatap_trace::error::{About, Error, Result};

static PREFIX: LazyLock<String> = LazyLock::new(|| format!(".hsatap-{}-", std::process::id()));

/// Removes this process's drafts of a path, as it is interrupted.
pub fn remove_own(path: &Path) {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let beside = parent(&real)
        .into_iter()
        .flat_map(Path::read_dir)
        .flatten()
        .flatten();
    for draft in beside.filter(|item| item.file_name().to_string_lossy().starts_with(&*PREFIX)) {
        let _ =
            std::fs::remove_file(draft.path()).or_else(|_| std::fs::remove_dir_all(draft.path()));
    }
}

fn builder(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(&*PREFIX)
        .permissions(<Permissions as std::os::unix::fs::PermissionsExt>::from_mode(mode));
    builder
}

fn parent(path: &Path) -> Result<&Path> {
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    if parent.is_dir() {
        Ok(parent)
    } else {
        Err(Error::file(
            path,
            format!("there is no folder {}", parent.display()),
        ))
    }
}

fn named<T>(result: Result<T>, path: &Path) -> Result<T> {
    result.map_err(|error| {
        if let Error::Output(cause) = error {
            Error::file(path, cause)
        } else {
            error
        }
    })
}

const EXISTS: &str = "it already exists, and was left as it is; choose another name or remove it";

/// Makes a new file through `fill`, which gets the path of an empty draft.
pub fn make_file<T>(path: &Path, fill: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    if path.symlink_metadata().is_ok() {
        return Err(Error::file(path, EXISTS));
    }
    let draft = builder(0o666)
        .tempfile_in(parent(path)?)
        .map_err(|error| error.kind())
        .about(path)?;
    let made = named(fill(draft.path()), path)?;
    draft
        .persist_noclobber(path)
        .map_err(|error| error.error)
        .about(path)
        .map(|_| made)
}

/// Writes a new file.
pub fn write_new<T>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> Result<T>,
) -> Result<T> {
    make_file(path, |draft| {
        // The draft is empty, and to truncate it would make ext4 write it out when it is closed.
        let mut out = BufWriter::with_capacity(1 << 20, File::options().write(true).open(draft)?);
        let made = write(&mut out)?;
        out.flush()?;
        Ok(made)
    })
}

/// Makes a new folder through `fill`, which gets the path of an empty draft. An empty folder is
/// replaced.
pub fn make_folder<T, E: From<Error>>(
    path: &Path,
    fill: impl FnOnce(&Path) -> std::result::Result<T, E>,
) -> std::result::Result<T, E> {
    if path.symlink_metadata().is_ok()
        && !path
            .read_dir()
            .is_ok_and(|mut items| items.next().is_none())
    {
        return Err(Error::file(path, EXISTS).into());
    }
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let mut draft = builder(0o777)
        .tempdir_in(parent(&real)?)
        .map_err(|error| error.kind())
        .about(path)?;
    let made = fill(draft.path())?;
    std::fs::rename(draft.path(), real).about(path)?;
    draft.disable_cleanup(true);
    Ok(made)
}
