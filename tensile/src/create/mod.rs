//! Makes a library from logic files, with a portable kernel for each solution.
//!
//! `files` finds the logic files, `logic` reads one into a `kind` and its solutions, and `reading`
//! chooses among them. `plan` lays the library out, with the names of `kernel`, the HIP of `source`
//! and the JSON of `records`. `compile` runs the compiler.

mod compile;
mod files;
mod kernel;
mod kind;
mod located;
mod logic;
mod parallel;
mod plan;
mod reading;
mod records;
mod source;

use std::fs;
use std::path::{Path, PathBuf};

use hsatap_codeobj::target::Target;

use self::compile::Compiler;
use self::plan::Plan;
use self::reading::Reading;
use crate::blas::Blas;
use crate::library::{Library, MAPPING, MATCH_TABLE};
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

/// Further choices, each of which has a default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Whom the library is for. By default it is rocBLAS, unless the logic is all for hipBLASLt and
    /// some of it needs that.
    pub caller: Option<Blas>,
    /// A folder in which compiled kernels are kept, to be used again.
    pub cache: Option<PathBuf>,
}

/// A library that has been read and laid out.
pub struct Creation {
    /// What was left out or is not honoured.
    pub remarks: Vec<String>,
    /// What it is for.
    pub targets: Vec<Target>,
    /// Whom it is for.
    pub caller: Blas,
    cache: Option<PathBuf>,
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
        Self::with_options(files, settings, &Options::default(), output, progress)
    }

    /// The same, with further choices.
    pub fn with_options(
        files: &[(String, PathBuf)],
        settings: &Settings,
        options: &Options,
        output: &Path,
        progress: &dyn Fn(),
    ) -> Result<Self> {
        let Reading {
            logic,
            caller,
            targets,
            remarks,
        } = Reading::new(files, settings, options.caller, output, progress)?;
        Ok(Self {
            plan: Plan::new(&logic, &targets, settings, caller),
            remarks,
            targets,
            caller,
            cache: options.cache.clone(),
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
        self.write_and_count(settings, folder, progress)
            .map(|_reused| ())
    }

    /// The same, and gives how many kernels came from the cache.
    pub fn write_and_count(
        &self,
        settings: &Settings,
        folder: &Path,
        progress: &dyn Fn(usize),
    ) -> Result<usize> {
        if settings.sources_only {
            self.write_sources(folder).map_err(about(folder))?;
            return Ok(0);
        }

        let build = folder.join("build");
        self.write_sources(&build).map_err(about(folder))?;
        let compiler = Compiler {
            settings,
            caller: self.caller,
            cache: self.cache.as_deref(),
            build: &build,
        };
        let reused = compiler.compile_all(&self.plan.units, folder, progress)?;
        if !settings.keep_build {
            fs::remove_dir_all(&build).map_err(about(folder))?;
        }

        let extension = if settings.yaml { "yaml" } else { "dat" };
        for (name, contents) in &self.plan.documents {
            document::write(&folder.join(format!("{name}.{extension}")), contents)?;
        }
        if self.caller == Blas::Hipblaslt {
            let mapping = folder.join(format!("{MAPPING}.{extension}"));
            document::write(&mapping, &self.plan.first_indices)?;
        }
        document::write(&folder.join(MATCH_TABLE), &self.plan.origins)?;

        // A compiler can succeed, and still not make what it was asked for.
        let report = check::check(&Library::open(folder)?, &mut |_| {});
        if let Some(fault) = report.faults.first() {
            let cause = format!("it made a faulty {}: {}", fault.file, fault.cause);
            return Err(Error::new(&settings.compiler, cause));
        }
        Ok(reused)
    }

    fn write_sources(&self, folder: &Path) -> std::io::Result<()> {
        fs::create_dir_all(folder)?;
        for unit in &self.plan.units {
            let text = source::templates(self.caller).to_string() + &unit.definitions.concat();
            fs::write(folder.join(unit.source_name()), text)?;
        }
        Ok(())
    }
}
