//! Finds the Tensile libraries that a trace used, and its kernels' solutions in them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hsatap_tensile::data_type::DataType;
use hsatap_tensile::library::{Library, Numbering};
use hsatap_tensile::lookup::{self, Launched};
use hsatap_trace::launch::Launch;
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

/// The libraries on this machine that the trace's processes would have used.
pub fn libraries_of(trace: &Trace) -> Vec<Library> {
    let mut folders: Vec<PathBuf> = Vec::new();
    for process in &trace.processes {
        for (library, variable) in [
            ("rocblas", "ROCBLAS_TENSILE_LIBPATH"),
            ("hipblaslt", "HIPBLASLT_TENSILE_LIBPATH"),
        ] {
            let loaded = process.libraries.iter().map(|file| Path::new(&file.path));
            let mut loaded = loaded.filter(|path| {
                path.file_name().is_some_and(|name| {
                    name.to_string_lossy().starts_with(&format!("lib{library}"))
                })
            });
            let installed = loaded
                .next()
                .and_then(Path::parent)
                .map(|folder| folder.join(library));
            folders.extend(
                process
                    .variable(variable)
                    .map(|given| Path::new(&process.about.directory).join(given))
                    .or(installed),
            );
        }
        let files = process
            .code
            .modules
            .iter()
            .map(|(module, _)| Path::new(&module.path));
        folders.extend(
            files
                .filter(|path| path.to_string_lossy().contains("/TensileLibrary"))
                .filter_map(Path::parent)
                .map(Path::to_owned),
        );
    }
    let mut seen = BTreeSet::new();
    folders.retain(|folder| seen.insert(folder.clone()));
    let mut libraries: Vec<Library> = folders
        .iter()
        .flat_map(|folder| Library::open_all(folder).unwrap_or_default())
        .collect();
    seen.clear();
    libraries.retain(|library| seen.insert(library.folder.canonicalize().unwrap_or_default()));
    libraries
}

fn launched(launch: &Launch) -> Launched {
    Launched {
        symbol: launch.symbol().unwrap_or_default().into(),
        processor: launch
            .gpu
            .and_then(|gpu| gpu.target.split(':').next())
            .unwrap_or_default()
            .into(),
        file: launch
            .object()
            .and_then(|object| object.file.as_ref()?.rsplit('/').next())
            .map(String::from),
        object_size: launch.object().map_or(0, |object| object.load.file_size),
        loaded_sizes: launch
            .process
            .code
            .objects
            .values()
            .map(|object| object.load.file_size)
            .collect(),
    }
}

/// Fills in each GEMM's solutions from the first library that has its kernel.
pub fn find_solutions(gemms: &mut [Gemm], libraries: &[Library]) -> hsatap_tensile::Result {
    for library in libraries {
        let open = gemms.iter().filter(|gemm| gemm.solutions.is_none());
        let kernels = Vec::from_iter(
            open.map(|gemm| launched(&gemm.first))
                .collect::<BTreeSet<_>>(),
        );
        let found: BTreeMap<_, _> = kernels
            .iter()
            .zip(lookup::find(library, &kernels)?)
            .collect();
        let (table, installed) = (library.match_table()?, library.numbering());
        for gemm in gemms.iter_mut().filter(|gemm| gemm.solutions.is_none()) {
            let Some(mut candidates) = found
                .get(&launched(&gemm.first))
                .filter(|found| !found.is_empty())
                .cloned()
            else {
                continue;
            };
            let own_split = lookup::narrow_by_tuning(&mut candidates, &gemm.tuning);
            let loaded = gemm
                .first
                .process
                .libraries
                .iter()
                .find_map(|file| Numbering::of_library(&file.path));
            if let Ok(problem) = &mut gemm.problem {
                problem.types.d = problem
                    .types
                    .d
                    .or_else(|| DataType::from_name(&candidates[0].1.problem_type.d_type));
            }
            gemm.solutions = Some(Solutions {
                files: candidates
                    .iter()
                    .map(|(file, _)| library.path(file))
                    .collect(),
                numbers: candidates
                    .iter()
                    .map(|(_, solution)| loaded.unwrap_or(installed).number(solution))
                    .collect(),
                logic: candidates
                    .iter()
                    .filter_map(|(_, solution)| table.get(&solution.index).cloned())
                    .collect(),
                own_split,
            });
        }
    }
    Ok(())
}
