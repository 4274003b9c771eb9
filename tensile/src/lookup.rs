//! From launched kernels to their solutions.

use std::collections::BTreeMap;

use memchr::memmem;

use crate::gemm::Tuning;
use crate::library::{Document, Library, Solution, is_master, processor_of, stem};
use crate::{Result, document};

/// A kernel that was launched.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Launched {
    /// Its symbol.
    pub symbol: String,
    /// The GPU's processor.
    pub processor: String,
    /// The name of its code object's file, if that is known.
    pub file: Option<String>,
    /// The size of that code object.
    pub object_size: u64,
    /// The sizes of all code objects that the process loaded.
    pub loaded_sizes: Vec<u64>,
}

/// The solutions that launch a kernel, each with the master or shard that holds it.
pub type Candidates = Vec<(String, Solution)>;

fn may_hold(file: &str, kernel: &Launched) -> bool {
    let operands = kernel
        .symbol
        .split('_')
        .filter(|token| token.starts_with(['A', 'B']))
        .take(2)
        .collect::<Vec<_>>()
        .join("_");
    let operation = !file.contains("_Contraction_")
        || !kernel.symbol.starts_with("Cijk_")
        || file.contains(&format!("_{operands}_"));
    let named = |code: &String| {
        is_master(file)
            || stem(file).is_some_and(|stem| code.starts_with(stem))
            || !code.starts_with("TensileLibrary")
    };
    operation
        && processor_of(file).is_none_or(|own| own == kernel.processor)
        && kernel.file.as_ref().is_none_or(named)
}

/// Finds the solutions of some kernels. Only files that hold one of their names are parsed.
pub fn find(library: &Library, kernels: &[Launched]) -> Result<Vec<Candidates>> {
    let mut found = vec![Candidates::new(); kernels.len()];
    for file in library
        .files
        .iter()
        .filter(|file| file.starts_with("TensileLibrary") && stem(file).is_some())
    {
        let wanted: Vec<usize> = (0..kernels.len())
            .filter(|place| may_hold(file, &kernels[*place]))
            .collect();
        if wanted.is_empty() {
            continue;
        }
        let bytes = document::read_bytes(&library.path(file))?;
        if wanted.len() > 32
            || wanted
                .iter()
                .any(|place| memmem::find(&bytes, kernels[*place].symbol.as_bytes()).is_some())
        {
            let document: Document = document::parse(&library.path(file), &bytes)?;
            let elsewhere = |solution: &Solution, processor: &str| {
                let rows = document
                    .library
                    .indices()
                    .into_iter()
                    .filter(|(index, _)| *index == solution.index);
                rows.map(|(_, own)| own.is_some_and(|own| own != processor))
                    .reduce(|a, b| a && b)
                    == Some(true)
            };
            for place in wanted {
                let Launched {
                    symbol, processor, ..
                } = &kernels[place];
                let own = document.solutions.iter().filter(|s| {
                    s.kernel() == symbol && !(is_master(file) && elsewhere(s, processor))
                });
                found[place].extend(own.map(|solution| (file.clone(), solution.clone())));
            }
        }
    }
    // One name is often in several files. rocBLAS loads them from memory, so only the size tells.
    // It launches from the first loaded object that has the name, whichever solution it chose.
    let mut sizes: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
    for (kernel, candidates) in kernels
        .iter()
        .zip(&mut found)
        .filter(|(_, all)| all.iter().any(|one| one.0 != all[0].0))
    {
        let mut is_among = |file: &str, wanted: &[u64]| {
            library
                .code_files(file, &kernel.processor)
                .into_iter()
                .any(|code| {
                    let read = || {
                        library
                            .code(code)
                            .unwrap_or_default()
                            .iter()
                            .map(|object| object.size)
                            .collect()
                    };
                    kernel.file.as_deref().map_or_else(
                        || {
                            sizes
                                .entry(code)
                                .or_insert_with(read)
                                .iter()
                                .any(|size| wanted.contains(size))
                        },
                        |own| own == code,
                    )
                })
        };
        narrow(candidates, |(file, _)| is_among(file, &kernel.loaded_sizes));
        candidates.sort_by_cached_key(|(file, _)| !is_among(file, &[kernel.object_size]));
    }
    Ok(found)
}

/// Keeps those that pass a test, unless none does. Says whether any did.
fn narrow(candidates: &mut Candidates, mut test: impl FnMut(&(String, Solution)) -> bool) -> bool {
    let passed: Candidates = candidates.iter().filter(|one| test(one)).cloned().collect();
    let any = !passed.is_empty();
    if any {
        *candidates = passed;
    }
    any
}

/// Narrows TensileLite's candidates by what was passed as arguments. Returns `false` if none has
/// this split of K, because the caller or the library chose it at run time.
pub fn narrow_by_tuning(candidates: &mut Candidates, tuning: &Tuning) -> bool {
    let own_split = !tuning.lite
        || narrow(candidates, |(_, s)| {
            s.size_mapping.global_split_u == tuning.split_k as i32
        });
    narrow(candidates, |(_, s)| {
        Some(s.size_mapping.work_group_mapping) == tuning.mapping
    });
    narrow(candidates, |(_, s)| {
        Some(s.size_mapping.stagger_u) == tuning.stagger
    });
    own_split
}
