//! The embedded libraries, and their unpacking to where no other user can replace them.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use rustix::fs::{StatVfsMountFlags, statvfs};

// The bits of a file's mode that let others change it, and the one that limits that in `/tmp`.
const GROUP_WRITES: u32 = 0o020;
const OTHERS_WRITE: u32 = 0o002;
const STICKY: u32 = 0o1000;

/// A shared library that is part of this executable.
pub struct Library {
    file: &'static str,
    bytes: &'static [u8],
}

macro_rules! embedded {
    ($file:literal) => {
        Library {
            file: $file,
            bytes: include_bytes!(concat!(env!("OUT_DIR"), "/", $file)),
        }
    };
}

pub static TRACER: Library = embedded!("libhsatap.so");
pub static VIRTUAL_GPU: Library = embedded!("libhsatap_vgpu.so");
static ROCPROFILER_TOOL: Library = embedded!("libhsatap_rocprofiler.so");

#[derive(Args)]
pub struct Arguments {
    /// Print the path of the virtual GPU instead
    #[arg(long, group = "which")]
    virtual_gpu: bool,
    /// Print the path of the tool for rocprofiler-sdk's ROCP_TOOL_LIBRARIES instead
    #[arg(long, group = "which")]
    rocprofiler: bool,
}

/// `lib-path`: unpacks a library, and prints where it is.
pub fn run(arguments: &Arguments) -> Result<()> {
    // The tracer is always unpacked, because the rocprofiler tool opens it from its own folder.
    let tracer = TRACER.path()?;
    let path = if arguments.virtual_gpu {
        VIRTUAL_GPU.path()?
    } else if arguments.rocprofiler {
        ROCPROFILER_TOOL.path()?
    } else {
        tracer
    };
    Ok(writeln!(io::stdout(), "{path}")?)
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// In a user namespace, root's files belong to the overflow user, as this one of the kernel's does.
fn is_root(owner: u32) -> bool {
    owner == 0 || fs::metadata("/proc/version").is_ok_and(|found| found.uid() == owner)
}

/// Fails unless only this user and root can change what a folder's path leads to.
fn check_private(folder: &Path) -> Result<()> {
    for path in folder.ancestors() {
        let found = fs::metadata(path)?;
        ensure!(
            found.uid() == user() || is_root(found.uid()),
            "{} belongs to another user",
            path.display()
        );

        // Many systems give each user a group of their own, which has the user's number.
        let foreign_writes = if found.gid() == found.uid() {
            OTHERS_WRITE
        } else {
            OTHERS_WRITE | GROUP_WRITES
        };
        // In a sticky folder, others can add files but cannot replace the next folder of the path.
        let is_protected = found.mode() & STICKY != 0 && path != folder;
        ensure!(
            found.mode() & foreign_writes == 0 || is_protected,
            "other users can write to {}",
            path.display()
        );
    }
    Ok(())
}

fn forbids_code(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|found| found.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

fn absolute_path_in(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(variable)?);
    path.is_absolute().then_some(path)
}

/// hsatap's folder in the user's own cache.
pub fn user_cache() -> Option<PathBuf> {
    let in_home = || Some(absolute_path_in("HOME")?.join(".cache"));
    Some(
        absolute_path_in("XDG_CACHE_HOME")
            .or_else(in_home)?
            .join("hsatap"),
    )
}

/// The folders to try to unpack into, the best first.
fn cache_folders() -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(user_cache());
    for temporary in [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()] {
        folders.push(temporary.join(format!("hsatap-{}", user())));
    }
    folders
}

impl Library {
    /// Its path, once it has been unpacked.
    pub fn path(&self) -> Result<String> {
        let mut causes = Vec::new();
        for cache in cache_folders() {
            match self.unpack(&cache.join("lib").join(env!("LIBRARIES_HASH"))) {
                Ok(path) => return Ok(path),
                Err(error) => causes.push(format!("{}: {error}", cache.display())),
            }
        }
        bail!(
            "there is nowhere to unpack {}; set XDG_CACHE_HOME to a folder of your own ({})",
            self.file,
            causes.join("; ")
        )
    }

    fn unpack(&self, folder: &Path) -> Result<String> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(folder)?;
        let folder = folder.canonicalize()?;
        check_private(&folder)?;
        ensure!(!forbids_code(&folder), "it is mounted noexec");

        let path = folder.join(self.file);
        let Some(text) = path.to_str().filter(|text| !text.contains([' ', ':', '$'])) else {
            bail!("LD_PRELOAD cannot hold its path")
        };
        let is_own = fs::symlink_metadata(&path).is_ok_and(|found| {
            let is_private = found.mode() & (GROUP_WRITES | OTHERS_WRITE) == 0;
            found.is_file() && found.uid() == user() && is_private
        });
        if !is_own || fs::read(&path)? != self.bytes {
            // A rename keeps a program that starts meanwhile from loading half a library.
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(self.bytes)?;
            let readable = Permissions::from_mode(0o644);
            draft.as_file().set_permissions(readable)?;
            draft.persist(&path)?;
        }
        Ok(text.into())
    }
}
