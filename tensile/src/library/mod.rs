//! An installed library: masters, the shards that they load lazily, and code objects.

mod file_names;
mod numbering;
mod selection;
mod solution;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use hsatap_codeobj::Region;
use hsatap_codeobj::container::{self, Found};
use hsatap_codeobj::elf::SymbolKind;
use hsatap_codeobj::target::Target;

use self::file_names::{EXTENSIONS, holds_code_of};
use crate::{Error, Result, about, document};

pub(crate) use file_names::is_for;
pub use file_names::{is_master, processor_of, stem};
pub use numbering::Numbering;
pub use selection::{Document, Node};
pub use solution::{ProblemType, SizeMapping, Solution};

/// The file that maps each shard's first index to its name, without its extension.
pub const MAPPING: &str = "TensileLiteLibrary_lazy_Mapping";
/// The file that maps each index to a logic file and a position in it.
pub const MATCH_TABLE: &str = "MatchTable.yaml";

/// How many folders, from a library's own upwards, are searched for rocBLAS.
const ROCBLAS_SEARCH_DEPTH: usize = 5;

/// The kernels in one code object of a file.
pub struct Code {
    /// What it was built for.
    pub target: Target,
    /// The size of its ELF.
    pub size: u64,
    /// Its kernels' symbols.
    pub kernels: BTreeSet<String>,
}

impl Code {
    fn read(found: Found) -> hsatap_codeobj::Result<Self> {
        let mut code = Self {
            target: found.target,
            size: found.region.size(),
            kernels: BTreeSet::new(),
        };
        if let Some(elf) = found.elf {
            // A bundle's label can be wrong, and the object's own header cannot.
            code.target = elf.target();
            for symbol in elf.symbols()? {
                if symbol.kind == SymbolKind::Kernel {
                    code.kernels.insert(symbol.name);
                }
            }
        }
        Ok(code)
    }
}

/// A folder that holds a library.
#[derive(Debug)]
pub struct Library {
    /// The folder.
    pub folder: PathBuf,
    /// The names of its files.
    pub files: BTreeSet<String>,
}

impl Library {
    /// Opens a folder that has at least one master.
    pub fn open(folder: &Path) -> Result<Self> {
        let files = names_in(folder)?;
        if !files.iter().any(|file| is_master(file)) {
            let cause = "not a Tensile library: it has no master file such as TensileLibrary_lazy_gfx90a.dat";
            return Err(Error::new(folder, cause));
        }
        Ok(Self {
            folder: folder.into(),
            files,
        })
    }

    /// The library in a folder, or those under its folders `library`, `gfx*` and version numbers.
    pub fn open_all(folder: &Path) -> Result<Vec<Self>> {
        let error = match Self::open(folder) {
            Ok(library) => return Ok(vec![library]),
            Err(error) => error,
        };

        let mut libraries = Vec::new();
        for name in names_in(folder).unwrap_or_default() {
            let inner = folder.join(&name);
            if may_lead_to_a_library(&name) && !leads_back_up(&inner, folder) {
                libraries.extend(Self::open_all(&inner).unwrap_or_default());
            }
        }
        if libraries.is_empty() {
            return Err(error);
        }
        Ok(libraries)
    }

    /// The path of one of its files.
    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    /// Its masters.
    pub fn masters(&self) -> impl Iterator<Item = &str> {
        self.names().filter(|file| is_master(file))
    }

    /// The file with this stem.
    pub fn file_of(&self, stem: &str) -> Option<&str> {
        EXTENSIONS
            .iter()
            .find_map(|extension| self.files.get(&format!("{stem}{extension}")))
            .map(String::as_str)
    }

    /// Reads a master or a shard.
    pub fn read(&self, file: &str) -> Result<Document> {
        document::read(&self.path(file))
    }

    /// The first index of each shard, if the library has such a mapping.
    pub fn mapping(&self) -> Result<Option<BTreeMap<i64, String>>> {
        let file = self.file_of(MAPPING);
        file.map(|file| document::read(&self.path(file)))
            .transpose()
    }

    /// The logic file and the position in it that each index came from, if that is on record.
    pub fn match_table(&self) -> Result<BTreeMap<i64, (String, u64)>> {
        if !self.files.contains(MATCH_TABLE) {
            return Ok(BTreeMap::new());
        }
        document::read(&self.path(MATCH_TABLE))
    }

    /// The processors that a master serves.
    pub fn processors(&self, master: &str, document: &Document) -> BTreeSet<String> {
        if let Some(processor) = processor_of(master) {
            return BTreeSet::from([processor.into()]);
        }
        let code_files = self.names().filter(|file| file.ends_with("co"));
        code_files
            .filter_map(processor_of)
            .chain(document.library.processors())
            .map(String::from)
            .collect()
    }

    /// The files that hold the kernels of a master or shard for one processor.
    pub fn code_files(&self, file: &str, processor: &str) -> Vec<&str> {
        self.names()
            .filter(|code| holds_code_of(code, file, processor))
            .collect()
    }

    /// Those of them that a GPU can run: the ones for the GPU itself, or else for its family.
    pub(crate) fn code_files_on(&self, file: &str, gpu: &str) -> Vec<&str> {
        if let Some(processor) = processor_of(file) {
            return self.code_files(file, processor);
        }
        let own_files = self.code_files(file, gpu);
        match Target::parse(gpu).and_then(|gpu| gpu.generic()) {
            Some(family) if own_files.is_empty() => self.code_files(file, family),
            _ => own_files,
        }
    }

    /// The code objects in one of its files.
    pub fn code(&self, file: &str) -> Result<Vec<Code>> {
        let path = self.path(file);
        // To open a pipe could block.
        if !path.is_file() {
            return Err(Error::new(&path, "not a file"));
        }
        let opened = File::open(&path).map_err(about(&path))?;
        let size = opened.metadata().map_err(about(&path))?.len();

        let mut objects = Vec::new();
        container::for_each::<hsatap_codeobj::Error>(Region::new(&opened, size), |found| {
            objects.push(Code::read(found)?);
            Ok(())
        })
        .map_err(about(&path))?;
        Ok(objects)
    }

    /// Calls `visit` once with each master and shard, and the processors that it serves. A master
    /// for a processor that is not `wanted` is passed over, with its shards.
    pub fn each_document<E: From<Error>>(
        &self,
        wanted: impl Fn(&str) -> bool,
        mut visit: impl FnMut(&str, &BTreeSet<String>, Document) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        // Masters share their fallback shards, so the shards are read last.
        let mut shards: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for master in self.masters() {
            if !processor_of(master).is_none_or(&wanted) {
                continue;
            }
            let document = self.read(master)?;
            let processors = self.processors(master, &document);

            for name in document.library.shards() {
                let Some(shard) = self.file_of(name) else {
                    let cause = format!("its shard {name} is missing");
                    return Err(Error::new(&self.path(master), cause).into());
                };
                shards
                    .entry(shard)
                    .or_default()
                    .extend(served_by(shard, &processors));
            }
            visit(master, &processors, document)?;
        }

        for (shard, processors) in shards {
            visit(shard, &processors, self.read(shard)?)?;
        }
        Ok(())
    }

    /// How the bench tools number its solutions, going by the rocBLAS that is installed with it.
    pub fn numbering(&self) -> Numbering {
        let real_folder = self.folder.canonicalize().unwrap_or_default();
        real_folder
            .ancestors()
            .take(ROCBLAS_SEARCH_DEPTH)
            .flat_map(|folder| names_in(folder).unwrap_or_default())
            .filter_map(|name| Numbering::of_library(&name))
            .max()
            .unwrap_or_default()
    }

    /// The names of its files.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }
}

/// Of the processors of a master, those that one of its shards has code for.
pub(crate) fn served_by(shard: &str, processors: &BTreeSet<String>) -> BTreeSet<String> {
    let Some(own) = processor_of(shard) else {
        return processors.clone();
    };
    // A family's shard has its code under the family's name, whichever member it serves.
    let mut served = BTreeSet::new();
    if processors.iter().any(|processor| is_for(shard, processor)) {
        served.insert(own.into());
    }
    served
}

fn names_in(folder: &Path) -> Result<BTreeSet<String>> {
    let items = fs::read_dir(folder).map_err(about(folder))?.flatten();
    Ok(items
        .filter_map(|item| item.file_name().into_string().ok())
        .collect())
}

fn may_lead_to_a_library(name: &str) -> bool {
    let is_version = name.starts_with(|letter: char| letter.is_ascii_digit());
    name == "library" || name.starts_with("gfx") || is_version
}

/// Whether a path is a link to `folder` or above it, which a search would follow for ever.
fn leads_back_up(path: &Path, folder: &Path) -> bool {
    path.is_symlink()
        && path
            .canonicalize()
            .is_ok_and(|real| folder.starts_with(real))
}
