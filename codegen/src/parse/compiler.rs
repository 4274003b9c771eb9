//! Runs libclang on the headers of an installation.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use clang::diagnostic::Severity;
use clang::{Clang, Index, TranslationUnit, Unsaved};
use tempfile::TempDir;

/// The name that the source has in libclang's messages.
const SOURCE_NAME: &str = "source.h";

/// The `clang` crate allows one instance at a time in a process.
static CLANG_IN_USE: Mutex<()> = Mutex::new(());

/// What to compile a source as.
#[derive(Clone, Copy)]
pub enum Language {
    /// As a plugin written in C sees it.
    C,
    /// As the runtime's own build sees it.
    Cpp,
}

impl Language {
    fn flags(self) -> [&'static str; 3] {
        match self {
            Self::C => ["-xc", "-std=c11", "-UAMD_INTERNAL_BUILD"],
            Self::Cpp => ["-xc++", "-std=c++17", "-DAMD_INTERNAL_BUILD"],
        }
    }
}

/// libclang, with some of an installation's headers on its search path.
pub struct Compiler {
    clang: Clang,
    /// Links to the headers. A prefix may be another system's `/usr`, whose C library does not go
    /// with this machine's C++ library, so its whole `include` folder cannot be searched.
    include_folder: TempDir,
    /// This field is last, so that it is released after `clang`.
    _exclusive: MutexGuard<'static, ()>,
}

impl Compiler {
    /// `parts` are the files and folders to take from `include`, each from the first prefix that
    /// has it.
    pub fn new(prefixes: &[PathBuf], parts: &[&str]) -> Result<Self> {
        let include_folder = TempDir::with_prefix("hsatap-codegen-")?;
        for part in parts {
            let target = find_under(prefixes, &format!("include/{part}"))?;
            symlink(fs::canonicalize(target)?, include_folder.path().join(part))?;
        }

        let exclusive = CLANG_IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let clang = Clang::new().map_err(|error| anyhow!("cannot load libclang: {error}"))?;
        Ok(Self {
            clang,
            include_folder,
            _exclusive: exclusive,
        })
    }

    /// What libclang keeps its translation units in.
    pub fn index(&self) -> Index<'_> {
        Index::new(&self.clang, false, false)
    }

    /// Compiles a source, and fails with the first error if it has any.
    pub fn compile<'index>(
        &self,
        index: &'index Index,
        source: &str,
        language: Language,
    ) -> Result<TranslationUnit<'index>> {
        let include_folder = self.include_folder.path().display();
        let mut arguments: Vec<String> = language.flags().map(String::from).into();
        arguments.push("-D__HIP_PLATFORM_AMD__".into());
        arguments.push(format!("-I{include_folder}"));
        arguments.push(format!("-I{include_folder}/hsa"));

        let unit = index
            .parser(SOURCE_NAME)
            .arguments(&arguments)
            .unsaved(&[Unsaved::new(SOURCE_NAME, source)])
            .skip_function_bodies(true)
            .detailed_preprocessing_record(true)
            .parse()?;

        for diagnostic in unit.get_diagnostics() {
            if diagnostic.get_severity() >= Severity::Error {
                bail!("{diagnostic}");
            }
        }
        Ok(unit)
    }
}

/// The path of `part` under the first prefix that has it.
pub fn find_under(prefixes: &[PathBuf], part: &str) -> Result<PathBuf> {
    prefixes
        .iter()
        .map(|prefix| prefix.join(part))
        .find(|path| path.exists())
        .with_context(|| format!("no prefix has {part}"))
}
