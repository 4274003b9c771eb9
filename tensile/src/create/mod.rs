//! Makes a library from logic files, with a portable kernel for each solution.
//!
//! `files` finds the logic files, and `logic` reads them. `plan` lays the library out, with the
//! sources of `kernel` and the JSON of `records`. `compile` runs the compiler.

mod compile;
mod files;
mod kernel;
mod located;
mod logic;
mod plan;
mod records;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use hsatap_codeobj::target::Target;

use self::logic::{Logic, Outcome};
use self::plan::Plan;
use crate::library::{Library, MATCH_TABLE};
use crate::{Error, Result, about, check, document};

pub use files::logic_files;

/// What to make, and how.
pub struct Settings {
    /// The GPUs to compile for. An empty list means every one that the logic names.
    pub targets: Vec<Target>,
    /// Whether experimental logic is used.
    pub experimental: bool,
    /// Whether a problem type that cannot be generated is left out, and not an error.
    pub skip_unsupported: bool,
    /// Whether one master serves all targets.
    pub merged: bool,
    /// Whether solutions go in shards that are loaded when they are needed.
    pub lazy: bool,
    /// Whether masters and shards are YAML, and not MessagePack.
    pub yaml: bool,
    /// Whether code objects are compressed.
    pub compress: bool,
    /// The code object version, if not the compiler's own.
    pub code_object_version: Option<u32>,
    /// A version to put in the masters.
    pub version: Option<String>,
    /// `hipcc`, or another compiler that takes its flags.
    pub compiler: PathBuf,
    /// How many compilers run at once.
    pub jobs: usize,
    /// Whether to stop at the sources.
    pub sources_only: bool,
    /// Whether the sources and uncompressed objects are kept, in the folder `build`.
    pub keep_build: bool,
}

/// A library that has been read and laid out.
pub struct Creation {
    /// What was left out or is not honoured.
    pub remarks: Vec<String>,
    /// What it is for.
    pub targets: Vec<Target>,
    plan: Plan,
}

impl Creation {
    /// Reads logic files. `output` only names the library in errors, and `progress` counts the files.
    pub fn new(
        files: &[(String, PathBuf)],
        settings: &Settings,
        output: &Path,
        progress: &dyn Fn(),
    ) -> Result<Self> {
        let mut remarks = Vec::new();
        let logic = read_logic(files, settings, &mut remarks, progress)?;
        remarks.extend(remarks_on_unhonoured(&logic));

        let targets = match choose_targets(&logic, settings) {
            Ok(targets) => targets,
            Err(cause) => {
                // What was left out is the likely reason.
                remarks.insert(0, format!("not made: {cause}"));
                return Err(Error::new(output, remarks.join("; ")));
            }
        };
        Ok(Self {
            plan: Plan::new(&logic, &targets, settings),
            remarks,
            targets,
        })
    }

    /// How many solutions it has, how many different kernels, and how many are compiled for all targets.
    pub fn counts(&self) -> [usize; 3] {
        let compiled = self.plan.units.iter().map(|unit| unit.kernels).sum();
        [self.plan.origins.len(), self.plan.kernels, compiled]
    }

    /// Writes it into an empty folder. `progress` gets kernels as they are compiled.
    pub fn write(
        &self,
        settings: &Settings,
        folder: &Path,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result {
        if settings.sources_only {
            return self.write_sources(folder).map_err(about(folder));
        }

        let build = folder.join("build");
        self.write_sources(&build).map_err(about(folder))?;
        compile::compile_all(&self.plan.units, settings, &build, folder, progress)?;
        if !settings.keep_build {
            fs::remove_dir_all(&build).map_err(about(folder))?;
        }

        let extension = if settings.yaml { "yaml" } else { "dat" };
        for (name, contents) in &self.plan.documents {
            document::write(&folder.join(format!("{name}.{extension}")), contents)?;
        }
        document::write(&folder.join(MATCH_TABLE), &self.plan.origins)?;

        // A compiler can succeed, and still not make what it was asked for.
        let report = check::check(&Library::open(folder)?, &mut |_| {});
        if let Some(fault) = report.faults.first() {
            let cause = format!("it made a faulty {}: {}", fault.file, fault.cause);
            return Err(Error::new(&settings.compiler, cause));
        }
        Ok(())
    }

    fn write_sources(&self, folder: &Path) -> std::io::Result<()> {
        fs::create_dir_all(folder)?;
        for unit in &self.plan.units {
            fs::write(folder.join(unit.source_name()), &unit.source)?;
        }
        Ok(())
    }
}

/// Reads the files that the settings ask for, and adds a remark on what was left out.
fn read_logic(
    files: &[(String, PathBuf)],
    settings: &Settings,
    remarks: &mut Vec<String>,
    progress: &dyn Fn(),
) -> Result<Vec<Logic>> {
    let mut taken = Vec::new();
    let mut experimental = 0;
    for (name, path) in files {
        match logic::read(path, name, settings)? {
            Outcome::Taken(logic) => taken.push(logic),
            Outcome::Unsupported(error) if settings.skip_unsupported => {
                remarks.push(format!("skipped {error}"));
            }
            Outcome::Unsupported(error) => {
                let cause = format!("{}; --skip-unsupported leaves such files out", error.cause);
                return Err(Error::new(path, cause));
            }
            Outcome::Experimental => experimental += 1,
            Outcome::OtherTarget => {}
        }
        progress();
    }

    if experimental > 0 {
        remarks.push(format!(
            "experimental logic files left out: {experimental}; --experimental takes them"
        ));
    }
    Ok(taken)
}

fn remarks_on_unhonoured(all: &[Logic]) -> Vec<String> {
    let mut totals: BTreeMap<&str, usize> = BTreeMap::new();
    for (setting, count) in all.iter().flat_map(|logic| &logic.unhonoured) {
        *totals.entry(setting).or_default() += count;
    }
    totals
        .iter()
        .map(|(setting, count)| format!("not honoured, in {count} of the solutions: {setting}"))
        .collect()
}

/// The targets that were asked for, or else those that the logic names. Each must have some logic.
fn choose_targets(all: &[Logic], settings: &Settings) -> std::result::Result<Vec<Target>, String> {
    let named: BTreeSet<&str> = all
        .iter()
        .filter_map(|logic| logic.processor.as_deref())
        .collect();
    let has_fallback = all.iter().any(|logic| logic.processor.is_none());

    let mut targets = settings.targets.clone();
    if targets.is_empty() {
        targets.extend(named.iter().copied().filter_map(Target::parse));
    }
    if targets.is_empty() {
        return Err("none of the logic names a processor; give one with --architecture".into());
    }

    for Target { processor, .. } in &targets {
        if !has_fallback && !named.contains(processor.as_str()) {
            return Err(format!(
                "none of the logic is for {processor}, or is fallback logic"
            ));
        }
    }
    Ok(targets)
}
