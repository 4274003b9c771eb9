//! Checks that a library's files agree with each other.
//!
//! This module follows each master to its shards and checks their indices. `code` checks them
//! against the code objects.

mod code;

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::library::{Document, Library, MAPPING, served_by, stem};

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

/// Checks a library. `progress` gets the number of files read so far.
pub fn check(library: &Library, progress: &mut dyn FnMut(usize)) -> Report {
    let mut checker = Checker {
        library,
        report: Report::default(),
        index_owners: BTreeMap::new(),
        first_indices: BTreeMap::new(),
        progress,
    };
    for master in library.masters() {
        checker.check_master(master);
    }
    checker.check_xnack_twins();
    checker.check_mapping();
    checker.check_extension_kernels();
    checker.report
}

struct Checker<'a> {
    library: &'a Library,
    report: Report,
    /// The file of each index that the current master has reached so far.
    index_owners: BTreeMap<i64, String>,
    /// The first index of each shard.
    first_indices: BTreeMap<String, i64>,
    progress: &'a mut dyn FnMut(usize),
}

impl Checker<'_> {
    fn check_master(&mut self, master: &str) {
        let Some(document) = self.read_document(master) else {
            return;
        };
        let processors = self.library.processors(master, &document);
        if processors.is_empty() {
            self.add_fault(master, None, "the folder has no code object for it");
        }

        self.index_owners.clear();
        self.check_document(master, &document, &processors);
        if master.contains("_lazy") {
            for processor in &processors {
                self.check_helper_kernels(master, processor);
            }
        }
        for name in document.library.shards() {
            self.check_shard(name, master, &processors);
        }
    }

    fn check_shard(&mut self, name: &str, master: &str, processors: &BTreeSet<String>) {
        let Some(file) = self.library.file_of(name) else {
            let extension = &master[stem(master).map_or(0, str::len)..];
            let cause = format!("missing; {master} refers to it");
            self.add_fault(&format!("{name}{extension}"), None, cause);
            return;
        };
        let Some(shard) = self.read_document(file) else {
            return;
        };

        if let Some(first) = shard.solutions.iter().map(|solution| solution.index).min() {
            self.first_indices.insert(name.into(), first);
        }
        self.check_document(file, &shard, &served_by(file, processors));
    }

    fn check_document(&mut self, file: &str, document: &Document, processors: &BTreeSet<String>) {
        self.check_indices(file, document);
        if document.solutions.is_empty() {
            return;
        }

        let serves = document.serves(processors);
        for processor in processors {
            let mut solutions: Vec<_> = document.solutions.iter().collect();
            solutions.retain(|solution| serves(solution.index, processor));
            self.check_code(file, processor, &solutions);
        }
    }

    /// No index may repeat under one master, and the tree may choose only the file's own.
    fn check_indices(&mut self, file: &str, document: &Document) {
        let mut own_indices = BTreeSet::new();
        for solution in &document.solutions {
            own_indices.insert(solution.index);
            if let Some(other) = self.index_owners.insert(solution.index, file.into()) {
                let cause = format!("index {} is also used in {other}", solution.index);
                self.add_fault(file, Some(solution.kernel()), cause);
            }
        }

        // A negative index stands for no solution.
        for (index, _) in document.library.indices() {
            if index >= 0 && !own_indices.contains(&index) {
                let cause =
                    format!("its table chooses index {index}, which none of its solutions has");
                self.add_fault(file, None, cause);
            }
        }
    }

    fn check_mapping(&mut self) {
        let Some(file) = self.library.file_of(MAPPING) else {
            return;
        };
        let mapping = self.note_read(file, self.library.mapping()).flatten();

        for (first, shard) in mapping.unwrap_or_default() {
            if self.library.file_of(&shard).is_none() {
                self.add_fault(file, None, format!("its shard {shard} is missing"));
            } else if let Some(&found) = self.first_indices.get(&shard)
                && found != first
            {
                let cause =
                    format!("it starts {shard} at index {first}, but that starts at {found}");
                self.add_fault(file, None, cause);
            }
        }
    }

    fn read_document(&mut self, file: &str) -> Option<Document> {
        let is_new = !self.report.files.contains(file);
        let document = self.note_read(file, self.library.read(file))?;
        if is_new {
            self.report.solutions += document.solutions.len();
        }
        Some(document)
    }

    /// Counts a file as read, and makes a fault of a failure to read it.
    fn note_read<T>(&mut self, file: &str, result: Result<T>) -> Option<T> {
        self.report.files.insert(file.into());
        (self.progress)(self.report.files.len());
        match result {
            Ok(contents) => Some(contents),
            Err(error) => {
                self.add_fault(file, None, error.cause);
                None
            }
        }
    }

    fn add_fault(&mut self, file: &str, kernel: Option<&str>, cause: impl Into<String>) {
        self.report.faults.insert(Fault {
            file: file.into(),
            kernel: kernel.map(String::from),
            cause: cause.into(),
        });
    }
}
