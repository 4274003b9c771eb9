//! From launched kernels to their solutions.

use std::collections::BTreeMap;

use hsatap_codeobj::target::runs_on;
use memchr::memmem;

use crate::gemm::Tuning;
use crate::library::{Document, Library, Solution, is_for, is_master, stem};
use crate::{Result, document};

/// With more kernels than this, to search a file for each is slower than to parse it.
const SEARCH_LIMIT: usize = 32;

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

/// Finds the solutions of some kernels. Only files that hold one of their names are parsed.
pub fn find(library: &Library, kernels: &[Launched]) -> Result<Vec<Candidates>> {
    let mut found = vec![Candidates::new(); kernels.len()];
    for file in library.names() {
        if file.starts_with("TensileLibrary") && stem(file).is_some() {
            search_file(library, file, kernels, &mut found)?;
        }
    }

    let mut loaded = LoadedCode {
        library,
        sizes: BTreeMap::new(),
    };
    for (kernel, candidates) in kernels.iter().zip(&mut found) {
        loaded.narrow_by_file(kernel, candidates);
    }
    Ok(found)
}

/// Adds the solutions in one master or shard to the candidates of each kernel.
fn search_file(
    library: &Library,
    file: &str,
    kernels: &[Launched],
    found: &mut [Candidates],
) -> Result {
    let mut wanted: Vec<_> = kernels.iter().zip(found).collect();
    wanted.retain(|(kernel, _)| may_hold(file, kernel));
    if wanted.is_empty() {
        return Ok(());
    }

    let path = library.path(file);
    let bytes = document::read_bytes(&path)?;
    let mentions = |kernel: &Launched| memmem::find(&bytes, kernel.symbol.as_bytes()).is_some();
    if wanted.len() <= SEARCH_LIMIT && !wanted.iter().any(|(kernel, _)| mentions(kernel)) {
        return Ok(());
    }

    let document: Document = document::parse(&path, &bytes)?;
    for (kernel, candidates) in wanted {
        for solution in &document.solutions {
            if solution.kernel() != kernel.symbol {
                continue;
            }
            if is_master(file) && is_only_for_others(&document, solution, &kernel.processor) {
                continue;
            }
            candidates.push((file.into(), solution.clone()));
        }
    }
    Ok(())
}

/// A kernel's pair of transposes as the name of its shard has them, such as `_Ailk_Bjlk_`.
pub(crate) fn operands_of(symbol: &str) -> String {
    let words = symbol.split('_').skip_while(|word| *word != "Cijk");
    let operands = words.filter(|word| word.starts_with(['A', 'B'])).take(2);
    format!("_{}_", Vec::from_iter(operands).join("_"))
}

/// Whether the name of a master or shard allows it to have a kernel.
fn may_hold(file: &str, kernel: &Launched) -> bool {
    if !is_for(file, &kernel.processor) {
        return false;
    }

    let names_transposes = file.contains("_Contraction_") && kernel.symbol.starts_with("Cijk_");
    if names_transposes && !file.contains(&operands_of(&kernel.symbol)) {
        return false;
    }

    // A shard's code is in a file that is named after it.
    match &kernel.file {
        Some(code) if code.starts_with("TensileLibrary") && !is_master(file) => {
            stem(file).is_some_and(|shard| code.starts_with(shard))
        }
        _ => true,
    }
}

/// A master for several processors can have the same kernel name for each, with different indices.
fn is_only_for_others(master: &Document, solution: &Solution, gpu: &str) -> bool {
    let mut choices = master.library.indices();
    choices.retain(|(index, _)| *index == solution.index);

    let is_for_other = |only_for: Option<&str>| only_for.is_some_and(|own| !runs_on(own, gpu));
    !choices.is_empty() && choices.iter().all(|(_, only_for)| is_for_other(*only_for))
}

/// Tells which of a library's files a process loaded. rocBLAS loads them from memory, so often only
/// their sizes are known.
struct LoadedCode<'a> {
    library: &'a Library,
    /// The sizes of the code objects in each file that has been read.
    sizes: BTreeMap<&'a str, Vec<u64>>,
}

impl<'a> LoadedCode<'a> {
    /// Where a kernel's name is in several files, keeps the candidates whose code was loaded.
    fn narrow_by_file(&mut self, kernel: &Launched, candidates: &mut Candidates) {
        let mut files = candidates.iter().map(|(file, _)| file);
        let first_file = files.next();
        if files.all(|file| Some(file) == first_file) {
            return;
        }

        // rocBLAS launches from the first loaded object that has the name, whichever solution it
        // chose. So the launch's own object only puts its candidates first.
        narrow(candidates, |file, _| {
            self.has_code(file, kernel, &kernel.loaded_sizes)
        });
        candidates
            .sort_by_cached_key(|(file, _)| !self.has_code(file, kernel, &[kernel.object_size]));
    }

    /// Whether the code of a master or shard is the kernel's file or, if that is unknown, has one
    /// of these sizes.
    fn has_code(&mut self, file: &str, kernel: &Launched, sizes: &[u64]) -> bool {
        let code_files = self.library.code_files_on(file, &kernel.processor);
        if let Some(own_file) = &kernel.file {
            return code_files.contains(&own_file.as_str());
        }
        code_files
            .into_iter()
            .any(|code| self.sizes_in(code).iter().any(|size| sizes.contains(size)))
    }

    fn sizes_in(&mut self, code_file: &'a str) -> &[u64] {
        self.sizes.entry(code_file).or_insert_with(|| {
            let objects = self.library.code(code_file).unwrap_or_default();
            objects.iter().map(|object| object.size).collect()
        })
    }
}

/// Keeps the candidates that pass a test, unless none does. Says whether any did.
fn narrow(candidates: &mut Candidates, mut test: impl FnMut(&str, &Solution) -> bool) -> bool {
    let mut passed = candidates.clone();
    passed.retain(|(file, solution)| test(file, solution));
    if passed.is_empty() {
        return false;
    }
    *candidates = passed;
    true
}

/// Narrows TensileLite's candidates by what was passed as arguments. Returns `false` if none has
/// this split of K, because the caller or the library chose it at run time.
pub fn narrow_by_tuning(candidates: &mut Candidates, tuning: &Tuning) -> bool {
    let mut is_own_split = true;
    if tuning.lite {
        let split_k = tuning.split_k as i32;
        is_own_split = narrow(candidates, |_, solution| {
            // With stream-K or a split that is left to the library, a solution has 0 or less.
            let own = solution.size_mapping.global_split_u;
            own == split_k || own <= 0
        });
    }
    if let Some(mapping) = tuning.mapping {
        narrow(candidates, |_, solution| {
            solution.size_mapping.work_group_mapping == mapping
        });
    }
    if let Some(stagger) = tuning.stagger {
        narrow(candidates, |_, solution| {
            solution.size_mapping.stagger_u == stagger
        });
    }
    is_own_split
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SYMBOL: &str = "Cijk_Ailk_Bjlk_SB_MT8x8x8";

    /// The indices that a launch on each GPU leads to, in a library of one master with this name.
    fn indices_on(master: &str, gpus: &[&str]) -> Vec<Vec<i64>> {
        let solution =
            |index| json!({"name": SYMBOL, "index": index, "problemType": {}, "sizeMapping": {}});
        let row = |processor, index| json!({"predicate": {"type": "Processor", "value": processor}, "library": {"index": index}});
        let contents = json!({
            "solutions": [solution(1), solution(2)],
            "library": {"rows": [row("gfx11-generic", 1), row("gfx1170", 2)]},
        });
        let folder = tempfile::tempdir().unwrap();
        document::write(&folder.path().join(master), &contents).unwrap();

        let launched = |gpu: &&str| Launched {
            symbol: SYMBOL.into(),
            processor: gpu.to_string(),
            file: None,
            object_size: 0,
            loaded_sizes: Vec::new(),
        };
        let kernels: Vec<Launched> = gpus.iter().map(launched).collect();
        let found = find(&Library::open(folder.path()).unwrap(), &kernels).unwrap();
        let indices = |candidates: &Candidates| {
            candidates
                .iter()
                .map(|(_, solution)| solution.index)
                .collect()
        };
        found.iter().map(indices).collect()
    }

    #[test]
    fn a_gpu_gets_the_solutions_of_its_own_processor_or_of_its_family() {
        let gpus = ["gfx1151", "gfx1170", "gfx1250"];
        assert_eq!(
            indices_on("TensileLibrary.dat", &gpus),
            [vec![1], vec![2], vec![]]
        );
        assert_eq!(
            indices_on("TensileLibrary_gfx11-generic.dat", &gpus),
            [vec![1], vec![], vec![]]
        );
    }
}
