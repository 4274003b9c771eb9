//! From a library to its code in the archives that are installed with it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::{Archive, Entry};
use crate::elf::Elf;
use crate::{Error, Region, Result, message_pack};

/// The section of a library's fat-binary wrappers, each of which starts with a magic.
const WRAPPERS_SECTION: &str = ".hipFatBinSegment";
const WRAPPER_MAGIC: &[u8] = b"HIPK";
/// The section that those wrappers point at.
const REFERENCE_SECTION: &str = ".rocm_kpack_ref";
/// What stands for the target in a search path.
const PLACEHOLDER: &str = "@GFXARCH@";

/// A reference does not give its own size. HIP reads this much.
const SIZE_LIMIT: u64 = 64 << 10;
/// A real library has one archive for each kind of GPU.
const ARCHIVE_LIMIT: usize = 256;

/// The metadata that a library has in place of its GPU code.
#[derive(Deserialize)]
struct Metadata {
    /// Despite its name, this is the library's name in the archives.
    kernel_name: String,
    kpack_search_paths: Vec<String>,
}

/// A library's reference to its archives.
pub struct Reference<'a> {
    region: Region<'a>,
    metadata: Metadata,
}

/// A code object of a library, in an archive that is on this machine.
#[non_exhaustive]
pub struct Installed {
    /// The archive's path.
    pub archive: PathBuf,
    /// The object's entry in it.
    pub entry: Entry,
}

/// The file of an archive.
pub(crate) struct OpenArchive {
    file: File,
    size: u64,
}

impl OpenArchive {
    pub(crate) fn region(&self) -> Region<'_> {
        Region::new(&self.file, self.size)
    }
}

impl<'a> Reference<'a> {
    /// Whether a region starts with a reference, as what a `HIPK` wrapper points at does.
    pub fn is_at(region: Region) -> bool {
        Reference::read(region).is_ok()
    }

    /// Reads the reference at the start of a region.
    pub fn read(region: Region<'a>) -> Result<Self> {
        let bytes = region.read(0, region.size().min(SIZE_LIMIT), "the kpack metadata")?;
        let metadata = message_pack::parse(&bytes)
            .map_err(|error| region.error(0, format!("malformed kpack metadata: {error}")))?;
        Ok(Self { region, metadata })
    }

    /// The reference of a program or library, or `None` if that holds its own code.
    pub fn of(library: &Elf<'a>) -> Result<Option<Self>> {
        let wrappers = library.section(WRAPPERS_SECTION)?;
        let Some(wrappers) = wrappers.filter(|first| first.starts_with(WRAPPER_MAGIC)) else {
            return Ok(None);
        };
        match library.section(REFERENCE_SECTION)? {
            Some(section) => Self::read(section).map(Some),
            None => {
                let cause = format!("a HIPK fat binary with no {REFERENCE_SECTION} section");
                Err(wrappers.error(0, cause))
            }
        }
    }

    /// Finds the library's code objects, by bundle and target, in every archive that is installed.
    /// To find none is an error, which says where they were looked for.
    pub fn follow(&self) -> Result<Vec<Installed>> {
        let archives = self.find_archives()?;

        let mut objects = Vec::new();
        for path in &archives {
            let file = self.open(path)?;
            let archive =
                Archive::read(file.region()).map_err(|error| self.error_in(path, error))?;
            for entry in archive.entries {
                if entry.library() == self.metadata.kernel_name {
                    objects.push(Installed {
                        archive: path.clone(),
                        entry,
                    });
                }
            }
        }
        if objects.is_empty() {
            return Err(self.error(format!(
                "its GPU code is in kpack archives, and there is nothing for {} in {}",
                self.metadata.kernel_name,
                list(&archives)
            )));
        }

        // The sort is stable, so of two equal entries the one from the earlier path stays, as in HIP.
        objects.sort_by_cached_key(|object| object.entry.order());
        objects.dedup_by_key(|object| object.entry.order());
        Ok(objects)
    }

    /// Opens one of the library's archives.
    pub(crate) fn open(&self, path: &Path) -> Result<OpenArchive> {
        let cannot_open = |error| {
            self.error(format!(
                "cannot open its kpack archive {}: {error}",
                path.display()
            ))
        };
        let file = File::open(path).map_err(cannot_open)?;
        let size = file.metadata().map_err(cannot_open)?.len();
        Ok(OpenArchive { file, size })
    }

    /// Turns an error in one of the library's archives into an error about the library.
    pub(crate) fn error_in(&self, archive: &Path, error: Error) -> Error {
        self.error(format!(
            "in its kpack archive {}, {error}",
            archive.display()
        ))
    }

    /// The files that the search paths lead to, in their order.
    fn find_archives(&self) -> Result<Vec<PathBuf>> {
        let Some(library) = self.region.path() else {
            return Err(self.error(
                "its GPU code is in kpack archives, which can only be found from its file",
            ));
        };
        let folder = library.parent().unwrap_or(Path::new("/"));
        let search_paths = self.metadata.kpack_search_paths.iter();
        let patterns: Vec<PathBuf> = search_paths.map(|path| resolve(folder, path)).collect();
        if patterns.is_empty() {
            return Err(self.error("its kpack metadata has no search paths"));
        }

        let mut archives = Vec::new();
        for path in patterns.iter().flat_map(|pattern| expand(pattern)) {
            // To open anything but a plain file, such as a pipe, could block.
            if path.is_file() && !archives.contains(&path) {
                archives.push(path);
            }
            if archives.len() > ARCHIVE_LIMIT {
                return Err(self.error(format!("it has more than {ARCHIVE_LIMIT} kpack archives")));
            }
        }
        if archives.is_empty() {
            return Err(self.error(format!(
                "its GPU code is in kpack archives, and there is none at {}",
                list(&patterns)
            )));
        }
        Ok(archives)
    }

    fn error(&self, cause: impl Into<String>) -> Error {
        self.region.error(0, cause)
    }
}

fn list(paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    names.join(" or ")
}

/// Joins a search path to the library's folder. That folder has no symbolic links in its path, so
/// each `..` at the start can take off one of its parts.
fn resolve(folder: &Path, search_path: &str) -> PathBuf {
    let mut resolved = folder.to_owned();
    let mut parts = Path::new(search_path).components().peekable();
    while parts.next_if_eq(&Component::ParentDir).is_some() {
        resolved.pop();
    }
    resolved.extend(parts.filter(|part| *part != Component::CurDir));
    resolved
}

/// The paths that a pattern gives with any target in place of `@GFXARCH@`. The folder is listed,
/// so a target that this crate has never heard of is found too.
fn expand(pattern: &Path) -> BTreeSet<PathBuf> {
    let mut folder = PathBuf::new();
    let mut parts = pattern.components();
    while let Some(part) = parts.next() {
        let name = part.as_os_str().to_string_lossy();
        let Some((prefix, suffix)) = name.split_once(PLACEHOLDER) else {
            folder.push(part);
            continue;
        };

        let mut paths = BTreeSet::new();
        for item in fs::read_dir(&folder).into_iter().flatten().flatten() {
            if has_target_between(&item.file_name().to_string_lossy(), prefix, suffix) {
                let mut path = item.path();
                path.extend(parts.clone());
                paths.insert(path);
            }
        }
        return paths;
    }
    BTreeSet::from([folder])
}

fn has_target_between(name: &str, prefix: &str, suffix: &str) -> bool {
    let middle = name
        .strip_prefix(prefix)
        .and_then(|rest| rest.strip_suffix(suffix));
    middle.is_some_and(|target| target.starts_with("gfx") || target == "amdgcnspirv")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_paths_start_from_the_librarys_folder() {
        let resolved = |path| resolve(Path::new("/opt/rocm/lib"), path);
        assert_eq!(
            resolved("../.kpack/a.kpack"),
            Path::new("/opt/rocm/.kpack/a.kpack")
        );
        assert_eq!(resolved("./a.kpack"), Path::new("/opt/rocm/lib/a.kpack"));
        assert_eq!(resolved("/srv/a.kpack"), Path::new("/srv/a.kpack"));
        assert_eq!(resolved("../../../../a.kpack"), Path::new("/a.kpack"));
    }

    #[test]
    fn the_placeholder_stands_for_a_target_in_any_part_of_the_path() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path();
        for name in [
            "blas_gfx1170",
            "blas_gfx90a:xnack+",
            "blas_test_gfx90a",
            "fft_gfx90a",
        ] {
            fs::create_dir(folder.join(name)).unwrap();
        }

        let expected = ["blas_gfx1170/code.kpack", "blas_gfx90a:xnack+/code.kpack"];
        let expected = BTreeSet::from(expected.map(|path| folder.join(path)));
        assert_eq!(expand(&folder.join("blas_@GFXARCH@/code.kpack")), expected);
        assert_eq!(
            expand(&folder.join("absent/@GFXARCH@.kpack")),
            BTreeSet::new()
        );
    }
}
