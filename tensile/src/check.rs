//! Checks that a library's files agree with each other.

use std::collections::{BTreeMap, BTreeSet};

use crate::library::{Document, Library, MAPPING, is_master, processor_of, stem};
use crate::name::Name;
use crate::{Error, document};

const EXT_OPS: &str = "hipblasltExtOpLibrary";

/// Something that is wrong.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// The file at fault.
    pub file: String,
    /// The kernel, if it is about one.
    pub kernel: Option<String>,
    /// What is wrong.
    pub cause: String,
}

/// What a check found.
#[derive(Debug, Default)]
pub struct Report {
    /// The faults, by file.
    pub faults: BTreeSet<Fault>,
    /// The files that were read.
    pub files: BTreeSet<String>,
    /// How many solutions they hold.
    pub solutions: usize,
}

struct Checker<'a> {
    library: &'a Library,
    report: Report,
    /// The first index of each shard.
    first_indices: BTreeMap<String, i64>,
    progress: &'a mut dyn FnMut(usize),
}

/// Checks a library. `progress` gets the number of files read so far.
pub fn check(library: &Library, progress: &mut dyn FnMut(usize)) -> Report {
    let mut checker = Checker {
        library,
        report: Report::default(),
        first_indices: BTreeMap::new(),
        progress,
    };
    library.masters().for_each(|master| checker.master(master));
    checker.xnack_variants();
    checker.mapping();
    checker.ext_ops();
    checker.report
}

impl Checker<'_> {
    fn fault(&mut self, file: &str, kernel: Option<&str>, cause: impl Into<String>) {
        self.report.faults.insert(Fault {
            file: file.into(),
            kernel: kernel.map(String::from),
            cause: cause.into(),
        });
    }

    fn opened<T>(&mut self, file: &str, read: Result<T, Error>) -> Option<T> {
        self.report.files.insert(file.into());
        (self.progress)(self.report.files.len());
        read.map_err(|error| self.fault(file, None, error.cause))
            .ok()
    }

    fn document(&mut self, file: &str) -> Option<Document> {
        let is_new = !self.report.files.contains(file);
        let document = self.opened(file, self.library.read(file))?;
        self.report.solutions += if is_new { document.solutions.len() } else { 0 };
        Some(document)
    }

    fn master(&mut self, master: &str) {
        let Some(document) = self.document(master) else {
            return;
        };
        let (processors, mut owners) =
            (self.library.processors(master, &document), BTreeMap::new());
        self.solutions(master, &document, &processors, &mut owners);
        if processors.is_empty() {
            self.fault(master, None, "the folder has no code object for it");
        }
        for processor in processors.iter().filter(|_| master.contains("_lazy")) {
            let helpers = self
                .library
                .code_files(master, processor)
                .into_iter()
                .filter(|file| file.starts_with("Kernels.so"));
            if helpers.map(|file| self.kernels_in(file, processor)).count() == 0 {
                self.fault(
                    &format!("Kernels.so-000-{processor}.hsaco"),
                    None,
                    format!("missing; {master} needs it"),
                );
            }
        }
        for name in document.library.shards() {
            let Some(file) = self.library.file_of(name) else {
                let extension = &master[stem(master).map_or(0, str::len)..];
                self.fault(
                    &format!("{name}{extension}"),
                    None,
                    format!("missing; {master} refers to it"),
                );
                continue;
            };
            let Some(shard) = self.document(file) else {
                continue;
            };
            let own = processors
                .iter()
                .filter(|processor| processor_of(file).is_none_or(|own| own == *processor))
                .cloned()
                .collect();
            self.first_indices.extend(
                shard
                    .solutions
                    .iter()
                    .map(|s| s.index)
                    .min()
                    .map(|first| (name.into(), first)),
            );
            self.solutions(file, &shard, &own, &mut owners);
        }
    }

    /// `owners` has the file of each index that the same master has reached so far.
    fn solutions(
        &mut self,
        file: &str,
        document: &Document,
        processors: &BTreeSet<String>,
        owners: &mut BTreeMap<i64, String>,
    ) {
        for solution in &document.solutions {
            if let Some(other) = owners.insert(solution.index, file.into()) {
                self.fault(
                    file,
                    Some(solution.kernel()),
                    format!("index {} is also used in {other}", solution.index),
                );
            }
        }
        let chosen = document.library.indices();
        let own: BTreeSet<i64> = document
            .solutions
            .iter()
            .map(|solution| solution.index)
            .collect();
        for (index, _) in chosen
            .iter()
            .filter(|(index, _)| *index >= 0 && !own.contains(index))
        {
            self.fault(
                file,
                None,
                format!("its table chooses index {index}, which none of its solutions has"),
            );
        }
        let serves = document.serves(processors);
        for processor in processors.iter().filter(|_| !own.is_empty()) {
            let solutions = document
                .solutions
                .iter()
                .filter(|solution| serves(solution.index, processor));
            self.code(
                file,
                processor,
                solutions
                    .map(|s| (s.kernel(), s.size_mapping.source_kernel))
                    .collect(),
            );
        }
    }

    /// `named` has each kernel that the file's solutions launch, and whether it is compiled source.
    fn code(&mut self, file: &str, processor: &str, named: BTreeMap<&str, bool>) {
        let files = self.library.code_files(file, processor);
        let contents: Vec<_> = files
            .into_iter()
            .map(|code| (code, self.kernels_in(code, processor)))
            .collect();
        for (code, kernels) in &contents {
            for kernel in kernels
                .iter()
                .flatten()
                .filter(|kernel| !named.contains_key(&***kernel) && Name::parse(kernel).is_some())
            {
                self.fault(
                    code,
                    Some(kernel),
                    format!("no solution in {file} names this kernel"),
                );
            }
        }
        for (kernel, is_source) in named {
            let extension = if is_source { ".hsaco" } else { ".co" };
            let homes: Vec<_> = contents
                .iter()
                .filter(|(code, _)| is_master(file) || code.ends_with(extension))
                .collect();
            let has = |kernels: &Option<BTreeSet<String>>| {
                kernels
                    .as_ref()
                    .is_none_or(|kernels| kernels.contains(kernel))
            };
            let lacking = homes.iter().filter(|(_, kernels)| !has(kernels));
            if homes.is_empty() {
                let suffix = if processor_of(file).is_some() {
                    String::new()
                } else {
                    format!("_{processor}")
                };
                self.fault(
                    &format!("{}{suffix}{extension}", stem(file).unwrap_or(file)),
                    None,
                    format!("missing; the kernels of {file} belong in it"),
                );
            } else if !is_master(file) {
                lacking.for_each(|(code, _)| {
                    self.fault(
                        code,
                        Some(kernel),
                        format!("the kernel is missing; {file} names it"),
                    )
                });
            } else if lacking.count() == homes.len() {
                self.fault(
                    file,
                    Some(kernel),
                    format!("no code object for {processor} has this kernel"),
                );
            }
            if !is_source {
                self.isa(file, kernel, processor);
            }
        }
    }

    fn isa(&mut self, file: &str, kernel: &str, processor: &str) {
        let Some(isa) = Name::parse(kernel).and_then(|name| name.parameter("ISA")) else {
            return;
        };
        // Some builds write gfx90a's 9,0,10 in decimal.
        let decimal = processor.replace('a', "10").replace('c', "12");
        if isa == "000" {
            self.fault(file, Some(kernel), "an assembly kernel with ISA 0,0,0");
        } else if ![processor, &decimal].contains(&&*format!("gfx{isa}")) {
            self.fault(
                file,
                Some(kernel),
                format!("its ISA is gfx{isa}, but the file is for {processor}"),
            );
        }
    }

    fn kernels_in(&mut self, file: &str, processor: &str) -> Option<BTreeSet<String>> {
        let objects = self.opened(file, self.library.code(file))?;
        for object in objects
            .iter()
            .filter(|object| object.target.processor != processor)
        {
            let kernel = object.kernels.first().map(|kernel| &**kernel);
            self.fault(
                file,
                kernel,
                format!(
                    "the code is for {}, but the file is for {processor}",
                    object.target
                ),
            );
        }
        Some(
            objects
                .into_iter()
                .flat_map(|object| object.kernels)
                .collect(),
        )
    }

    /// Where a processor has both settings of xnack, a file for one needs its twin for the other.
    fn xnack_variants(&mut self) {
        let files = &self.library.files;
        for (own, other) in [("-xnack+.", "-xnack-."), ("-xnack-.", "-xnack+.")] {
            let with = |setting| files.iter().filter(move |file| file.contains(setting));
            let served: BTreeSet<_> = with(other).map(|file| processor_of(file)).collect();
            for file in with(own).filter(|file| served.contains(&processor_of(file))) {
                let twin = file.replace(own, other);
                if !files.contains(&twin) {
                    self.fault(&twin, None, format!("missing; it is the twin of {file}"));
                }
            }
        }
    }

    fn mapping(&mut self) {
        let Some(file) = self.library.file_of(MAPPING) else {
            return;
        };
        let Some(Some(mapping)) = self.opened(file, self.library.mapping()) else {
            return;
        };
        for (first, name) in &mapping {
            match self.first_indices.get(name).copied() {
                None if self.library.file_of(name).is_none() => {
                    self.fault(file, None, format!("its shard {name} is missing"))
                }
                Some(found) if found != *first => self.fault(
                    file,
                    None,
                    format!("it starts {name} at index {first}, but that starts at {found}"),
                ),
                _ => {}
            }
        }
    }

    /// hipBLASLt's other kernels: target, operation, type, and a list of kernels.
    fn ext_ops(&mut self) {
        #[derive(serde::Deserialize)]
        struct Operation {
            func_name: String,
            co_path: String,
        }
        type ByName<T> = BTreeMap<String, T>;
        let Some(file) = self.library.file_of(EXT_OPS) else {
            return;
        };
        let all: Option<ByName<ByName<ByName<Vec<Operation>>>>> =
            self.opened(file, document::read(&self.library.path(file)));
        let mut read = BTreeMap::new();
        for (processor, operations) in all.unwrap_or_default() {
            let served = self
                .library
                .masters()
                .any(|master| processor_of(master).is_none_or(|own| own == processor));
            for Operation { func_name, co_path } in operations
                .into_values()
                .flat_map(BTreeMap::into_values)
                .flatten()
                .filter(|_| served)
            {
                let code = co_path.rsplit('/').next().unwrap_or_default();
                let kernels = read
                    .entry(co_path.clone())
                    .or_insert_with(|| self.kernels_in(code, &processor));
                if kernels
                    .as_ref()
                    .is_some_and(|kernels| !kernels.contains(&func_name))
                {
                    self.fault(
                        code,
                        Some(&func_name),
                        format!("the kernel is missing; {file} names it"),
                    );
                }
            }
        }
    }
}
