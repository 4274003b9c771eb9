//! Finds the Tensile libraries that a trace used, and its kernels' solutions in them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hsatap_tensile::data_type::DataType;
use hsatap_tensile::library::{Library, Numbering};
use hsatap_tensile::lookup::{self, Launched};
use hsatap_trace::launch::Launch;
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;

use super::Gemm;

/// The solutions that could have made a launch.
pub struct Solutions {
    /// The masters or shards that hold them.
    pub files: BTreeSet<PathBuf>,
    /// Their indices, as the bench tools number them.
    pub numbers: Vec<i64>,
    /// The logic file and position of each, if the library has a match table.
    pub logic: Vec<(String, u64)>,
    /// Whether the split of K was the solutions' own.
    pub own_split: bool,
}

/// A BLAS library whose kernels come from Tensile.
struct Blas {
    /// Its file's name begins with `lib` and this, and its kernels are in a folder of this name
    /// beside that file.
    name: &'static str,
    /// The variable that names another folder.
    variable: &'static str,
}

const BLAS_LIBRARIES: [Blas; 2] = [
    Blas {
        name: "rocblas",
        variable: "ROCBLAS_TENSILE_LIBPATH",
    },
    Blas {
        name: "hipblaslt",
        variable: "HIPBLASLT_TENSILE_LIBPATH",
    },
];

impl Blas {
    /// The folder in which a process would have looked for this library's kernels.
    fn folder_in(&self, process: &Process) -> Option<PathBuf> {
        if let Some(given) = process.variable(self.variable) {
            return Some(Path::new(&process.about.directory).join(given));
        }

        let prefix = format!("lib{}", self.name);
        let is_this_library = |path: &&Path| {
            let file_name = path.file_name().unwrap_or_default();
            file_name.to_string_lossy().starts_with(&prefix)
        };
        let mut loaded = process.libraries.iter().map(|file| Path::new(&file.path));
        let file = loaded.find(is_this_library)?;
        Some(file.parent()?.join(self.name))
    }
}

/// The folders that may hold the Tensile libraries that a process used, the likeliest first.
fn folders_of(process: &Process) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = BLAS_LIBRARIES
        .iter()
        .filter_map(|blas| blas.folder_in(process))
        .collect();

    for (module, _removed) in &process.code.modules {
        if module.path.contains("/TensileLibrary")
            && let Some(folder) = Path::new(&module.path).parent()
        {
            folders.push(folder.into());
        }
    }
    folders
}

/// The libraries on this machine that the trace's processes would have used.
pub fn libraries_of(trace: &Trace) -> Vec<Library> {
    let mut searched = BTreeSet::new();
    let mut opened = BTreeSet::new();
    let mut libraries = Vec::new();

    for folder in trace.processes.iter().flat_map(folders_of) {
        if !searched.insert(folder.clone()) {
            continue;
        }
        // The trace may come from another machine, so a folder that cannot be read is no error.
        for library in Library::open_all(&folder).unwrap_or_default() {
            let real_folder = library.folder.canonicalize().unwrap_or_default();
            if opened.insert(real_folder) {
                libraries.push(library);
            }
        }
    }
    libraries
}

/// Fills in each GEMM's solutions from the first library that has its kernel.
pub fn find_solutions(gemms: &mut [Gemm], libraries: &[Library]) -> hsatap_tensile::Result {
    for library in libraries {
        let unsolved = gemms.iter_mut().filter(|gemm| gemm.solutions.is_none());
        find_in_library(unsolved.collect(), library)?;
    }
    Ok(())
}

fn find_in_library(gemms: Vec<&mut Gemm>, library: &Library) -> hsatap_tensile::Result {
    // The library's files are large, so they are read once for all the kernels.
    let distinct: BTreeSet<Launched> = gemms.iter().map(|gemm| launched(&gemm.first)).collect();
    let kernels = Vec::from_iter(distinct);
    let found = lookup::find(library, &kernels)?;
    let candidates_of: BTreeMap<_, _> = kernels.iter().zip(found).collect();
    let match_table = library.match_table()?;
    let installed_numbering = library.numbering();

    for gemm in gemms {
        let mut candidates = match candidates_of.get(&launched(&gemm.first)) {
            Some(candidates) if !candidates.is_empty() => candidates.clone(),
            _ => continue,
        };
        let own_split = lookup::narrow_by_tuning(&mut candidates, &gemm.tuning);
        let numbering = numbering_in(gemm.first.process).unwrap_or(installed_numbering);

        // Some kernels' names do not give the type of the output.
        if let Ok(problem) = &mut gemm.problem
            && problem.types.d.is_none()
            && let Some((_file, solution)) = candidates.first()
        {
            problem.types.d = DataType::from_name(&solution.problem_type.d_type);
        }

        let mut solutions = Solutions {
            files: BTreeSet::new(),
            numbers: Vec::new(),
            logic: Vec::new(),
            own_split,
        };
        for (file, solution) in &candidates {
            solutions.files.insert(library.path(file));
            solutions.numbers.push(numbering.number(solution));
            if let Some(logic) = match_table.get(&solution.index) {
                solutions.logic.push(logic.clone());
            }
        }
        gemm.solutions = Some(solutions);
    }
    Ok(())
}

/// How the version of the BLAS library that a process loaded numbers its solutions.
fn numbering_in(process: &Process) -> Option<Numbering> {
    let mut files = process.libraries.iter();
    files.find_map(|file| Numbering::of_library(&file.path))
}

/// What a trace knows of a kernel that helps to find it in a library.
fn launched(launch: &Launch) -> Launched {
    let gpu_target = launch.gpu.map_or("", |gpu| &gpu.target);
    let processor = gpu_target.split(':').next().unwrap_or_default();

    let object = launch.object();
    let path = object.and_then(|object| object.file.as_deref());
    let file_name = path.and_then(|path| path.rsplit('/').next());
    let loaded_objects = launch.process.code.objects.values();

    Launched {
        symbol: launch.symbol().unwrap_or_default().into(),
        processor: processor.into(),
        file: file_name.map(String::from),
        object_size: object.map_or(0, |object| object.load.file_size),
        loaded_sizes: loaded_objects.map(|loaded| loaded.load.file_size).collect(),
    }
}
