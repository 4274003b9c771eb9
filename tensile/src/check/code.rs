//! Checks that the code objects have the kernels that the other files name, for the right GPUs.

use std::collections::{BTreeMap, BTreeSet};

use hsatap_codeobj::target::runs_on;
use serde::Deserialize;

use super::Checker;
use crate::document;
use crate::library::{Solution, is_for, is_master, processor_of, stem};
use crate::name::Name;

/// The stem of the file that lists hipBLASLt's kernels that are not GEMMs.
const EXTENSION_LIST: &str = "hipblasltExtOpLibrary";

/// A kernel in that list.
#[derive(Deserialize)]
struct ExtensionKernel {
    func_name: String,
    co_path: String,
}

/// The list's kernels for one processor, by operation and then by type.
type ExtensionKernels = BTreeMap<String, BTreeMap<String, Vec<ExtensionKernel>>>;

/// A file of code objects.
struct CodeFile<'a> {
    name: &'a str,
    /// `None` if it could not be read, which is a fault of its own.
    kernels: Option<BTreeSet<String>>,
}

impl CodeFile<'_> {
    fn lacks(&self, kernel: &str) -> bool {
        self.kernels
            .as_ref()
            .is_some_and(|kernels| !kernels.contains(kernel))
    }
}

impl Checker<'_> {
    /// Compares the solutions that a master or shard has for one processor with their code.
    pub(super) fn check_code(&mut self, file: &str, processor: &str, solutions: &[&Solution]) {
        let mut code_files = Vec::new();
        for name in self.library.code_files(file, processor) {
            code_files.push(self.read_code(name, processor));
        }
        let by_kernel: BTreeMap<&str, &Solution> = solutions
            .iter()
            .map(|&solution| (solution.kernel(), solution))
            .collect();

        for code in &code_files {
            for kernel in code.kernels.iter().flatten() {
                // Helper kernels belong to no solution.
                if !by_kernel.contains_key(kernel.as_str()) && Name::parse(kernel).is_some() {
                    let cause = format!("no solution in {file} names this kernel");
                    self.add_fault(code.name, Some(kernel), cause);
                }
            }
        }

        for (kernel, solution) in by_kernel {
            self.check_kernel_exists(file, processor, solution, &code_files);
            if !solution.size_mapping.source_kernel {
                self.check_isa(file, kernel, processor);
            }
        }
    }

    /// A master's kernel may be in any of its files. A shard's must be in each file of its kind,
    /// since there is one for each setting of xnack.
    fn check_kernel_exists(
        &mut self,
        file: &str,
        processor: &str,
        solution: &Solution,
        code_files: &[CodeFile],
    ) {
        let kernel = solution.kernel();
        let extension = if solution.size_mapping.source_kernel {
            ".hsaco"
        } else {
            ".co"
        };
        let mut places: Vec<&CodeFile> = code_files.iter().collect();
        places.retain(|code| is_master(file) || code.name.ends_with(extension));

        if places.is_empty() {
            let mut expected = stem(file).unwrap_or(file).to_string();
            if processor_of(file).is_none() {
                expected += &format!("_{processor}");
            }
            let cause = format!("missing; the kernels of {file} belong in it");
            self.add_fault(&(expected + extension), None, cause);
        } else if !is_master(file) {
            for code in places {
                self.check_has_kernel(code, kernel, file);
            }
        } else if places.iter().all(|code| code.lacks(kernel)) {
            let cause = format!("no code object for {processor} has this kernel");
            self.add_fault(file, Some(kernel), cause);
        }
    }

    fn check_has_kernel(&mut self, code: &CodeFile, kernel: &str, named_by: &str) {
        if code.lacks(kernel) {
            let cause = format!("the kernel is missing; {named_by} names it");
            self.add_fault(code.name, Some(kernel), cause);
        }
    }

    /// The name of an assembly kernel may say what it was written for.
    fn check_isa(&mut self, file: &str, kernel: &str, processor: &str) {
        let Some(isa) = Name::parse(kernel).and_then(|name| name.parameter("ISA")) else {
            return;
        };
        if isa == "000" {
            self.add_fault(file, Some(kernel), "an assembly kernel with ISA 0,0,0");
        } else if !is_isa_of(isa, processor) {
            let cause = format!("its ISA is gfx{isa}, but the file is for {processor}");
            self.add_fault(file, Some(kernel), cause);
        }
    }

    /// rocBLAS loads the file of helper kernels along with a lazy master, and fails without it.
    pub(super) fn check_helper_kernels(&mut self, master: &str, processor: &str) {
        let mut files = self.library.code_files(master, processor);
        files.retain(|file| file.starts_with("Kernels.so"));
        if files.is_empty() {
            let expected = format!("Kernels.so-000-{processor}.hsaco");
            self.add_fault(&expected, None, format!("missing; {master} needs it"));
        }
        for file in files {
            self.read_code(file, processor);
        }
    }

    /// Where a processor has both settings of xnack, a file for one needs its twin for the other.
    pub(super) fn check_xnack_twins(&mut self) {
        let library = self.library;
        let files_with = |setting| library.names().filter(move |file| file.contains(setting));

        for (setting, other) in [("-xnack+.", "-xnack-."), ("-xnack-.", "-xnack+.")] {
            let have_other: BTreeSet<_> = files_with(other).map(processor_of).collect();
            for file in files_with(setting) {
                let twin = file.replace(setting, other);
                if have_other.contains(&processor_of(file)) && !library.files.contains(&twin) {
                    self.add_fault(&twin, None, format!("missing; it is the twin of {file}"));
                }
            }
        }
    }

    /// Checks hipBLASLt's other kernels, for the processors that the library has a master for.
    pub(super) fn check_extension_kernels(&mut self) {
        let library = self.library;
        let Some(file) = library.file_of(EXTENSION_LIST) else {
            return;
        };
        let list: BTreeMap<String, ExtensionKernels> = self
            .note_read(file, document::read(&library.path(file)))
            .unwrap_or_default();

        let mut code_files = BTreeMap::new();
        for (processor, operations) in &list {
            if !library.masters().any(|master| is_for(master, processor)) {
                continue;
            }
            for kernel in operations.values().flat_map(BTreeMap::values).flatten() {
                // The path is that of the machine that built the library.
                let name = kernel.co_path.rsplit('/').next().unwrap_or_default();
                let code = code_files
                    .entry(&kernel.co_path)
                    .or_insert_with(|| self.read_code(name, processor));
                self.check_has_kernel(code, &kernel.func_name, file);
            }
        }
    }

    /// Reads a file's kernels, and checks that they can run on the processor.
    fn read_code<'a>(&mut self, name: &'a str, processor: &str) -> CodeFile<'a> {
        let Some(objects) = self.note_read(name, self.library.code(name)) else {
            return CodeFile {
                name,
                kernels: None,
            };
        };

        let mut kernels = BTreeSet::new();
        for object in objects {
            let target = &object.target;
            if !runs_on(&target.processor, processor) {
                let cause = format!("the code is for {target}, but the file is for {processor}");
                self.add_fault(name, object.kernels.first().map(String::as_str), cause);
            }
            kernels.extend(object.kernels);
        }
        CodeFile {
            name,
            kernels: Some(kernels),
        }
    }
}

/// Whether the digits after `ISA` in a kernel's name suit a processor.
fn is_isa_of(isa: &str, processor: &str) -> bool {
    let named = format!("gfx{isa}");
    // Some builds write gfx90a's 9,0,10 in decimal.
    let in_decimal = processor.replace('a', "10").replace('c', "12");
    // Three numbers cannot name a family, so its kernels have the ISA of a member.
    runs_on(processor, &named) || named == in_decimal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_isa_suits_its_own_processor_and_its_family() {
        assert!(is_isa_of("90a", "gfx90a"));
        assert!(is_isa_of("9010", "gfx90a"));
        assert!(is_isa_of("1250", "gfx1250"));
        assert!(is_isa_of("1100", "gfx11-generic"));
        assert!(!is_isa_of("1170", "gfx11-generic"));
        assert!(!is_isa_of("1170", "gfx1171"));
    }
}
