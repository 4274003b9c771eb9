//! The embedded libraries, and their unpacking to where no other user can replace them.

use std::ffi::CString;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;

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

pub fn run(arguments: &Arguments) -> Result<()> {
    // The rocprofiler tool opens the tracer, which lies beside it.
    let path = match (arguments, TRACER.path()?) {
        (
            Arguments {
                virtual_gpu: true, ..
            },
            _,
        ) => VIRTUAL_GPU.path()?,
        (
            Arguments {
                rocprofiler: true, ..
            },
            _,
        ) => ROCPROFILER_TOOL.path()?,
        (_, tracer) => tracer,
    };
    Ok(writeln!(io::stdout(), "{path}")?)
}

fn user() -> u32 {
    // SAFETY: it takes nothing, and cannot fail.
    unsafe { libc::geteuid() }
}

/// In a user namespace, root's files belong to the overflow user.
fn is_root(owner: u32) -> bool {
    owner == 0 || fs::metadata("/proc/version").is_ok_and(|found| found.uid() == owner)
}

/// Fails unless only this user and root can change what a folder's path leads to.
fn check_private(folder: &Path) -> Result<()> {
    for (level, path) in folder.ancestors().enumerate() {
        let found = fs::metadata(path)?;
        let own_group = found.gid() == found.uid();
        let shared = found.mode() & if own_group { 0o002 } else { 0o022 } != 0;
        let sticky = found.mode() & 0o1000 != 0 && level > 0;
        ensure!(
            found.uid() == user() || is_root(found.uid()),
            "{} belongs to another user",
            path.display()
        );
        ensure!(
            !shared || sticky,
            "other users can write to {}",
            path.display()
        );
    }
    Ok(())
}

fn allows_code(folder: &Path) -> Result<bool> {
    let path = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string, and zeroes are a valid `statvfs`.
    unsafe {
        let mut found: libc::statvfs = std::mem::zeroed();
        Ok(libc::statvfs(path.as_ptr(), &mut found) != 0 || found.f_flag & libc::ST_NOEXEC == 0)
    }
}

impl Library {
    /// Its path, once it has been unpacked.
    pub fn path(&self) -> Result<String> {
        let variable = |name| {
            std::env::var_os(name)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let cache = variable("XDG_CACHE_HOME")
            .or_else(|| Some(variable("HOME")?.join(".cache")))
            .map(|cache| cache.join("hsatap"));
        let temporary = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()]
            .map(|folder| folder.join(format!("hsatap-{}", user())));
        let mut causes = Vec::new();
        for base in cache.into_iter().chain(temporary) {
            match self.unpack(&base.join("lib").join(env!("LIBRARIES_HASH"))) {
                Ok(path) => return Ok(path),
                Err(error) => causes.push(format!("{}: {error}", base.display())),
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
        ensure!(allows_code(&folder)?, "it is mounted noexec");
        let path = folder.join(self.file);
        let Some(text) = path.to_str().filter(|text| !text.contains([' ', ':', '$'])) else {
            bail!("LD_PRELOAD cannot hold its path")
        };
        let is_own = fs::symlink_metadata(&path).is_ok_and(|found| {
            found.is_file() && found.mode() & 0o022 == 0 && found.uid() == user()
        });
        if !is_own || fs::read(&path)? != self.bytes {
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(self.bytes)?;
            draft
                .as_file()
                .set_permissions(Permissions::from_mode(0o644))?;
            draft.persist(&path)?;
        }
        Ok(text.into())
    }
}
