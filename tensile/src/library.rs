//! An installed library: masters, the shards that they load lazily, and code objects.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use hsatap_codeobj::elf::SymbolKind;
use hsatap_codeobj::target::Target;
use hsatap_codeobj::{Region, container};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data_type::DataType;
use crate::{Result, about, document};

/// The file that maps each shard's first index to its name, without its extension.
pub const MAPPING: &str = "TensileLiteLibrary_lazy_Mapping";
/// The file that maps each index to a logic file and a position in it.
pub const MATCH_TABLE: &str = "MatchTable.yaml";
const EXTENSIONS: [&str; 2] = [".dat", ".yaml"];

/// The kind of problem that a solution solves.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs)] // The fields have Tensile's own names.
pub struct ProblemType {
    pub operation_identifier: String,
    pub a_type: String,
    pub b_type: String,
    pub c_type: String,
    pub d_type: String,
    pub use_beta: bool,
    pub high_precision_accumulate: bool,
    pub strided_batched: Option<bool>,
}

/// How a solution divides its work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs)] // The fields have Tensile's own names.
pub struct SizeMapping {
    pub work_group: [u32; 3],
    pub macro_tile: [u32; 3],
    pub thread_tile: [u32; 2],
    pub depth_u: u32,
    pub stagger_u: u32,
    pub stagger_stride_shift: u32,
    pub global_split_u: i32,
    pub work_group_mapping: i32,
    pub persistent_kernel: i32,
    pub persistent_kernel_along_batch: bool,
    pub source_kernel: bool,
    pub global_accumulation: u32,
    pub workspace_size_per_elem_c: u32,
}

/// One way to solve a kind of problem.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Solution {
    /// Its name.
    pub name: String,
    /// TensileLite's name for its kernel, which leaves out what is passed as arguments.
    pub kernel_name: Option<String>,
    /// Its index in this build of the library.
    pub index: i64,
    /// What it solves.
    pub problem_type: ProblemType,
    /// How.
    pub size_mapping: SizeMapping,
}

impl Solution {
    /// The symbol that it launches.
    pub fn kernel(&self) -> &str {
        self.kernel_name.as_deref().unwrap_or(&self.name)
    }
}

impl ProblemType {
    /// The transposes of A and B, such as `NT`, or else the whole operation.
    pub fn operation(&self) -> String {
        let symbol = self
            .operation_identifier
            .replace("Contraction_l", "Cijk")
            .replace("Cijk_Dijk", "SB");
        crate::name::Name::parse(&symbol).map_or(self.operation_identifier.clone(), |name| {
            name.trans.iter().collect()
        })
    }

    /// Our names for the types of A, B and D.
    pub fn types(&self) -> [&str; 3] {
        [&self.a_type, &self.b_type, &self.d_type]
            .map(|name| DataType::from_name(name).map_or(&**name, |ty| ty.name))
    }
}

/// A node of the tree that chooses a solution.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    #[serde(rename = "type")]
    kind: String,
    value: Value,
    index: Option<i64>,
    rows: Vec<Row>,
    map: BTreeMap<String, Node>,
    table: Table,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Row {
    predicate: Value,
    library: Node,
}

/// The indices in a table of sizes.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<Cell>")]
struct Table(BTreeSet<i64>);

#[derive(Deserialize)]
struct Cell {
    index: Option<i64>,
}

impl From<Vec<Cell>> for Table {
    fn from(cells: Vec<Cell>) -> Self {
        Self(cells.into_iter().filter_map(|cell| cell.index).collect())
    }
}

fn processor_in(predicate: &Value) -> Option<&str> {
    match &predicate["value"] {
        Value::String(name) if predicate["type"] == "Processor" => Some(name),
        Value::Array(all) => all.iter().find_map(processor_in),
        inner @ Value::Object(_) => processor_in(inner),
        _ => None,
    }
}

impl Node {
    /// Calls `visit` with every node, and the processor that it is reached for.
    fn each<'a>(
        &'a self,
        processor: Option<&'a str>,
        visit: &mut impl FnMut(&'a Self, Option<&'a str>),
    ) {
        visit(self, processor);
        self.rows.iter().for_each(|row| {
            row.library
                .each(processor_in(&row.predicate).or(processor), visit)
        });
        self.map
            .values()
            .for_each(|node| node.each(processor, visit));
    }

    /// The shards that it names.
    pub fn shards(&self) -> BTreeSet<&str> {
        let mut all = BTreeSet::new();
        self.each(None, &mut |node, _| {
            all.extend(node.value.as_str().filter(|_| node.kind == "Placeholder"))
        });
        all
    }

    /// The indices that it can choose, each with the processor that it is for, if only one.
    pub fn indices(&self) -> BTreeSet<(i64, Option<&str>)> {
        let mut all = BTreeSet::new();
        self.each(None, &mut |node, processor| {
            all.extend(
                node.table
                    .0
                    .iter()
                    .chain(&node.index)
                    .map(|index| (*index, processor)),
            )
        });
        all
    }

    /// The processors that it tests for.
    pub fn processors(&self) -> BTreeSet<&str> {
        let mut all = BTreeSet::new();
        self.each(None, &mut |_, processor| all.extend(processor));
        all
    }
}

/// A master or a shard.
#[derive(Debug, Deserialize)]
pub struct Document {
    /// Its own solutions.
    pub solutions: Vec<Solution>,
    /// How it chooses.
    #[serde(default)]
    pub library: Node,
}

impl Document {
    /// Tells whether a solution's index can be chosen for one of the `all` processors that it serves.
    pub fn serves<'a>(&'a self, all: &BTreeSet<String>) -> impl Fn(i64, &str) -> bool + use<'a> {
        let chosen = (all.len() != 1).then(|| self.library.indices());
        move |index, processor| {
            chosen.as_ref().is_none_or(|chosen| {
                let mut rows = chosen
                    .range((index, None)..)
                    .take_while(|row| row.0 == index);
                rows.any(|row| row.1.is_none_or(|own| own == processor))
            })
        }
    }
}

/// The kernels in one code object of a file.
pub struct Code {
    /// What it was built for.
    pub target: Target,
    /// The size of its ELF.
    pub size: u64,
    /// Its kernels' symbols.
    pub kernels: BTreeSet<String>,
}

/// A folder that holds a library.
#[derive(Debug)]
pub struct Library {
    /// The folder.
    pub folder: PathBuf,
    /// The names of its files.
    pub files: BTreeSet<String>,
}

/// A master's or shard's name without its extension.
pub fn stem(file: &str) -> Option<&str> {
    EXTENSIONS
        .iter()
        .find_map(|extension| file.strip_suffix(extension))
}

/// The processor in a file's name.
pub fn processor_of(file: &str) -> Option<&str> {
    file[file.rfind("gfx")?..]
        .split(|c: char| !c.is_ascii_alphanumeric())
        .next()
}

/// Whether a file is a master.
pub fn is_master(file: &str) -> bool {
    let rest = stem(file)
        .and_then(|stem| stem.strip_prefix("TensileLibrary"))
        .map(|rest| rest.trim_start_matches("_lazy"));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("_gfx"))
}

impl Library {
    /// Opens a folder that has at least one master.
    pub fn open(folder: &Path) -> Result<Self> {
        let names = std::fs::read_dir(folder).map_err(about(folder))?;
        let files: BTreeSet<String> = names
            .flatten()
            .filter_map(|item| item.file_name().into_string().ok())
            .collect();
        if !files.iter().any(|file| is_master(file)) {
            return Err(about(folder)(
                "not a Tensile library: it has no master file such as TensileLibrary_lazy_gfx90a.dat",
            ));
        }
        Ok(Self {
            folder: folder.into(),
            files,
        })
    }

    /// The library in a folder, or those in its `library` or `gfx*` folders.
    pub fn open_all(folder: &Path) -> Result<Vec<Self>> {
        Self::open(folder)
            .map(|library| vec![library])
            .or_else(|error| {
                let mut inner: Vec<PathBuf> = std::fs::read_dir(folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|item| item.path())
                    .collect();
                inner.sort();
                inner.retain(|path| {
                    !path.is_symlink()
                        || path
                            .canonicalize()
                            .is_ok_and(|real| !folder.starts_with(real))
                });
                let is_step = |name: &str| {
                    name == "library"
                        || name.starts_with("gfx")
                        || name.starts_with(|c: char| c.is_ascii_digit())
                };
                let steps = inner.iter().filter(|path| {
                    path.file_name()
                        .and_then(|name| name.to_str())
                        .is_some_and(is_step)
                });
                let found: Vec<Self> = steps
                    .flat_map(|path| Self::open_all(path).unwrap_or_default())
                    .collect();
                if found.is_empty() {
                    Err(error)
                } else {
                    Ok(found)
                }
            })
    }

    /// The path of one of its files.
    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    /// Its masters.
    pub fn masters(&self) -> impl Iterator<Item = &str> {
        self.files
            .iter()
            .map(|file| &**file)
            .filter(|file| is_master(file))
    }

    /// The file with this stem.
    pub fn file_of(&self, stem: &str) -> Option<&str> {
        EXTENSIONS
            .iter()
            .find_map(|extension| self.files.get(&format!("{stem}{extension}")))
            .map(|file| &**file)
    }

    /// Reads a master or a shard.
    pub fn read(&self, file: &str) -> Result<Document> {
        document::read(&self.path(file))
    }

    /// The first index of each shard, if the library has such a mapping.
    pub fn mapping(&self) -> Result<Option<BTreeMap<i64, String>>> {
        self.file_of(MAPPING)
            .map(|file| document::read(&self.path(file)))
            .transpose()
    }

    /// The logic file and the position in it that each index came from, if that is on record.
    pub fn match_table(&self) -> Result<BTreeMap<i64, (String, u64)>> {
        if self.files.contains(MATCH_TABLE) {
            document::read(&self.path(MATCH_TABLE))
        } else {
            Ok(BTreeMap::new())
        }
    }

    /// The processors that a master serves.
    pub fn processors(&self, master: &str, document: &Document) -> BTreeSet<String> {
        let by_code = self
            .files
            .iter()
            .filter(|file| file.ends_with("co"))
            .filter_map(|file| processor_of(file));
        let all: BTreeSet<&str> = processor_of(master).map_or_else(
            || by_code.chain(document.library.processors()).collect(),
            |own| [own].into(),
        );
        all.into_iter().map(String::from).collect()
    }

    /// The files that hold the kernels of a master or shard for one processor.
    pub fn code_files(&self, file: &str, processor: &str) -> Vec<&str> {
        let own = stem(file).unwrap_or(file);
        let holds = |code: &&str| {
            let Some(name) = code
                .strip_suffix(".co")
                .or_else(|| code.strip_suffix(".hsaco"))
            else {
                return false;
            };
            let rest = name
                .split("-xnack")
                .next()
                .and_then(|name| name.strip_prefix(own));
            let matches = if is_master(file) {
                !name.contains("_Contraction_")
            } else {
                rest.is_some_and(|rest| rest.is_empty() || rest.get(1..) == Some(processor))
            };
            matches && processor_of(name) == Some(processor)
        };
        self.files
            .iter()
            .map(|file| &**file)
            .filter(holds)
            .collect()
    }

    /// The code objects in one of its files.
    pub fn code(&self, file: &str) -> Result<Vec<Code>> {
        let path = self.path(file);
        let size = path
            .metadata()
            .ok()
            .filter(|found| found.is_file())
            .ok_or("not a file")
            .map_err(about(&path))?
            .len();
        let (opened, mut all) = (File::open(&path).map_err(about(&path))?, Vec::new());
        let read =
            container::for_each::<hsatap_codeobj::Error>(Region::new(&opened, size), |found| {
                let symbols = found
                    .elf
                    .map(|elf| elf.symbols())
                    .transpose()?
                    .unwrap_or_default();
                let kernels = symbols
                    .into_iter()
                    .filter(|symbol| symbol.kind == SymbolKind::Kernel)
                    .map(|symbol| symbol.name)
                    .collect();
                all.push(Code {
                    target: found.elf.map_or(found.target, |elf| elf.target()),
                    size: found.region.size(),
                    kernels,
                });
                Ok(())
            });
        read.map(|()| all).map_err(about(&path))
    }

    /// Calls `visit` with each master or shard that has solutions, once, and the processors that
    /// it serves.
    pub fn each_document<E: From<crate::Error>>(
        &self,
        wanted: impl Fn(&str) -> bool,
        mut visit: impl FnMut(&str, &BTreeSet<String>, Document) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut shards: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for master in self
            .masters()
            .filter(|master| processor_of(master).is_none_or(&wanted))
        {
            let document = self.read(master)?;
            let processors = self.processors(master, &document);
            for name in document.library.shards() {
                let file = self.file_of(name).ok_or_else(|| {
                    about(&self.path(master))(format!("its shard {name} is missing"))
                })?;
                let own = processors
                    .iter()
                    .filter(|processor| processor_of(file).is_none_or(|own| own == *processor));
                shards.entry(file).or_default().extend(own.cloned());
            }
            visit(master, &processors, document)?;
        }
        shards
            .into_iter()
            .try_for_each(|(file, processors)| visit(file, &processors, self.read(file)?))
    }

    /// How the bench tools number its solutions, going by the rocBLAS that is installed with it.
    pub fn numbering(&self) -> Numbering {
        let real = self.folder.canonicalize().unwrap_or_default();
        let names = real
            .ancestors()
            .take(5)
            .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
        names
            .filter_map(|item| Numbering::of_library(item.file_name().to_str()?))
            .max()
            .unwrap_or_default()
    }
}

/// How rocBLAS turns a solution's index into the number that users give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Numbering {
    /// From 1 up.
    #[default]
    Positive,
    /// From -11 down: positive numbers are hipBLASLt's, and ten are rocBLAS's own.
    Negative,
}

impl Numbering {
    /// The numbering of the rocBLAS with this file name, such as `librocblas.so.5.2`.
    pub fn of_library(path: &str) -> Option<Self> {
        let mut version = path
            .split_once("librocblas.so.")?
            .1
            .split('.')
            .map(|part| part.parse::<u32>().ok());
        Some(
            if (version.next()??, version.next().flatten().unwrap_or(0)) >= (5, 1) {
                Self::Negative
            } else {
                Self::Positive
            },
        )
    }

    /// The number that the bench tools take for a solution. hipBLASLt's take the index itself.
    pub fn number(self, solution: &Solution) -> i64 {
        match self {
            _ if solution.kernel_name.is_some() => solution.index,
            Self::Positive => solution.index.saturating_add(1),
            Self::Negative => (-11i64).saturating_sub(solution.index),
        }
    }
}
