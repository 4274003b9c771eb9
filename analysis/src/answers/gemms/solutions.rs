//! Finds the Tensile libraries that a trace used, and its kernels' solutions in them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hsatap_codeobj::target::processor_of;
use hsatap_format::entry::Agent;
use hsatap_tensile::blas::Blas;
use hsatap_tensile::data_type::DataType;
use hsatap_tensile::library::{Library, Numbering};
use hsatap_tensile::lookup::{self, Candidates, Launched};
use hsatap_trace::Error;
use hsatap_trace::code::Kernel;
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;
use serde::{Deserialize, Serialize};

use super::Gemm;
use super::kept::Kept;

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
struct BlasLibrary {
    /// Its file's name begins with `lib` and this, and its kernels are in a folder of this name
    /// beside that file.
    name: &'static str,
    /// The variable that names another folder.
    variable: &'static str,
}

const BLAS_LIBRARIES: [BlasLibrary; 2] = [
    BlasLibrary {
        name: "rocblas",
        variable: Blas::Rocblas.library_variable(),
    },
    BlasLibrary {
        name: "hipblaslt",
        variable: Blas::Hipblaslt.library_variable(),
    },
];

impl BlasLibrary {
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

/// What a library says of one kernel.
#[derive(Serialize, Deserialize)]
pub(super) struct Found {
    folder: PathBuf,
    numbering: Numbering,
    candidates: Candidates,
    /// The logic file and position of each index that the library's match table has.
    logic: BTreeMap<i64, (String, u64)>,
}

impl Found {
    fn give_to(&self, gemm: &mut Gemm) {
        let mut candidates = self.candidates.clone();
        let own_split = lookup::narrow_by_tuning(&mut candidates, &gemm.tuning);
        let numbering = numbering_of(gemm.first.process).unwrap_or(self.numbering);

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
            solutions.files.insert(self.folder.join(file));
            solutions.numbers.push(numbering.number(solution));
            solutions
                .logic
                .extend(self.logic.get(&solution.index).cloned());
        }
        gemm.solutions = Some(solutions);
    }
}

/// Fills in each GEMM's solutions from what the trace has kept, or else from this machine's
/// libraries. An error in either leaves the other in use.
pub fn solve(gemms: &mut [Gemm], trace: &Trace) -> hsatap_trace::Result {
    let kept = Kept::of(trace);
    for gemm in gemms.iter_mut() {
        if let Some(found) = kept.as_ref().ok().and_then(|kept| kept.found_for(gemm)) {
            found.give_to(gemm);
        }
    }
    if gemms.iter().any(|gemm| gemm.solutions.is_none()) {
        let installed = find_solutions(gemms, &libraries_of(trace));
        installed.map_err(|error| Error::file(&error.path, error.cause))?;
    }
    kept.map(drop)
}

/// Fills in each GEMM's solutions from the first library that has its kernel.
pub fn find_solutions(gemms: &mut [Gemm], libraries: &[Library]) -> hsatap_tensile::Result {
    let kernel_of = |gemm: &Gemm| {
        let launch = gemm.solutions.is_none().then_some(&gemm.first)?;
        Some(launched(launch.process, launch.kernel?, launch.gpu?))
    };
    for library in libraries {
        // The library's files are large, so they are read once for all the kernels.
        let distinct = BTreeSet::from_iter(gemms.iter().filter_map(kernel_of));
        let all = find_in(library, &Vec::from_iter(distinct))?;
        for gemm in gemms.iter_mut() {
            if let Some(found) = kernel_of(gemm).and_then(|kernel| all.get(&kernel)) {
                found.give_to(gemm);
            }
        }
    }
    Ok(())
}

/// What a library says of those kernels that it has.
pub(super) fn find_in(
    library: &Library,
    kernels: &[Launched],
) -> hsatap_tensile::Result<BTreeMap<Launched, Found>> {
    let all_candidates = lookup::find(library, kernels)?;
    let match_table = library.match_table()?;
    let numbering = library.numbering();

    let mut all = BTreeMap::new();
    for (kernel, candidates) in kernels.iter().zip(all_candidates) {
        if candidates.is_empty() {
            continue;
        }
        let indices = candidates.iter().map(|(_, solution)| solution.index);
        let logic = indices.filter_map(|index| Some((index, match_table.get(&index)?.clone())));
        let found = Found {
            folder: library.folder.clone(),
            numbering,
            logic: logic.collect(),
            candidates,
        };
        all.insert(kernel.clone(), found);
    }
    Ok(all)
}

/// How the version of rocBLAS that a process loaded numbers its solutions.
pub fn numbering_of(process: &Process) -> Option<Numbering> {
    let mut files = process.libraries.iter();
    files.find_map(|file| Numbering::of_library(&file.path))
}

/// What a trace knows of a kernel that helps to find it in a library.
pub(super) fn launched(process: &Process, kernel: &Kernel, gpu: &Agent) -> Launched {
    let objects = &process.code.objects;
    let object = objects.get(&kernel.object);
    let path = object.and_then(|object| object.file.as_deref());
    let file_name = path.and_then(|path| path.rsplit('/').next());
    Launched {
        symbol: kernel.symbol.mangled.to_string(),
        processor: processor_of(&gpu.target).into(),
        file: file_name.map(String::from),
        object_size: object.map_or(0, |object| object.load.file_size),
        loaded_sizes: objects
            .values()
            .map(|loaded| loaded.load.file_size)
            .collect(),
    }
}
