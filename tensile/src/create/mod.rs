//! Makes a library from logic files, with a portable kernel for each solution.

mod compile;
mod kernel;
mod located;
mod logic;
mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use hsatap_codeobj::target::Target;

use self::logic::{Left, Logic};
use self::plan::Plan;
use crate::library::{Library, MATCH_TABLE};
use crate::{Result, about, check, document};

const FOLDER_DEPTH_LIMIT: usize = 16;

/// What to make, and how.
pub struct Settings {
    /// The GPUs to compile for. None means every one that the logic names.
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

/// The logic files under some paths, each with its name from there, in the order of those names.
pub fn logic_files(paths: &[PathBuf]) -> Result<Vec<(String, PathBuf)>> {
    fn add(
        path: &Path,
        name: String,
        depth: usize,
        seen: &mut BTreeSet<PathBuf>,
        all: &mut Vec<(String, PathBuf)>,
    ) -> Result {
        if !seen.insert(path.canonicalize().map_err(about(path))?) {
            return Ok(());
        } else if !path.is_dir() {
            let is_logic = [".yaml", ".yml", ".json"]
                .iter()
                .any(|end| name.to_lowercase().ends_with(end));
            all.extend((depth == 0 || is_logic).then(|| (name, path.into())));
            return Ok(());
        } else if depth == FOLDER_DEPTH_LIMIT {
            return Err(about(path)(format!(
                "folders nest more than {FOLDER_DEPTH_LIMIT} deep"
            )));
        }
        let items = fs::read_dir(path)
            .map_err(about(path))?
            .flatten()
            .map(|item| item.file_name().to_string_lossy().into_owned());
        let mut items = items
            .filter(|item| !item.starts_with('.'))
            .collect::<BTreeSet<_>>()
            .into_iter();
        items.try_for_each(|item| {
            add(
                &path.join(&item),
                if name.is_empty() {
                    item
                } else {
                    format!("{name}/{item}")
                },
                depth + 1,
                seen,
                all,
            )
        })
    }
    let (mut seen, mut all) = (BTreeSet::new(), Vec::new());
    paths.iter().try_for_each(|path| {
        // Several folders keep their names, which tell their files apart and can mark them experimental.
        let name = path
            .file_name()
            .filter(|_| paths.len() > 1 || !path.is_dir());
        add(
            path,
            name.unwrap_or_default().to_string_lossy().into(),
            0,
            &mut seen,
            &mut all,
        )
    })?;
    all.sort();
    Ok(all)
}

impl Creation {
    /// Reads logic files. `output` only names the library in errors, and `progress` counts the files.
    pub fn new(
        files: &[(String, PathBuf)],
        settings: &Settings,
        output: &Path,
        progress: &dyn Fn(),
    ) -> Result<Self> {
        let wanted: BTreeSet<&str> = settings
            .targets
            .iter()
            .map(|target| &*target.processor)
            .collect();
        let (mut all, mut remarks, mut experimental) = (Vec::<Logic>::new(), Vec::new(), 0);
        for (name, path) in files {
            match logic::read(path, name, &wanted, settings.experimental)? {
                Ok(logic) => all.push(logic),
                Err(Left::Refused(why)) if settings.skip_unsupported => {
                    remarks.push(format!("skipped {why}"))
                }
                Err(Left::Refused(why)) => {
                    return Err(about(path)(format!(
                        "{}; --skip-unsupported leaves such files out",
                        why.cause
                    )));
                }
                Err(Left::Experimental) => experimental += 1,
                Err(Left::OtherTarget) => {}
            }
            progress();
        }
        remarks.extend((experimental > 0).then(|| {
            format!("experimental logic files left out: {experimental}; --experimental takes them")
        }));
        let mut unhonoured: BTreeMap<&str, usize> = BTreeMap::new();
        all.iter()
            .flat_map(|logic| &logic.unhonoured)
            .for_each(|(what, count)| *unhonoured.entry(what).or_default() += count);
        remarks.extend(
            unhonoured
                .iter()
                .map(|(what, count)| format!("not honoured, in {count} of the solutions: {what}")),
        );

        let named: BTreeSet<&String> = all
            .iter()
            .filter_map(|logic| logic.processor.as_ref())
            .collect();
        let targets = if wanted.is_empty() {
            named
                .iter()
                .filter_map(|name| Target::parse(name))
                .collect()
        } else {
            settings.targets.clone()
        };
        let has_logic = |target: &&Target| {
            all.iter().any(|logic| {
                logic
                    .processor
                    .as_ref()
                    .is_none_or(|own| *own == target.processor)
            })
        };
        let lack = match targets.iter().find(|target| !has_logic(target)) {
            Some(target) => {
                format!(
                    "none of the logic is for {}, or is fallback logic",
                    target.processor
                )
            }
            None if targets.is_empty() => {
                "none of the logic names a processor; give one with --architecture".into()
            }
            None => {
                return Ok(Self {
                    plan: plan::plan(&all, &targets, settings),
                    remarks,
                    targets,
                });
            }
        };
        Err(about(output)(
            [format!("not made: {lack}")]
                .into_iter()
                .chain(remarks)
                .collect::<Vec<_>>()
                .join("; "),
        ))
    }

    /// How many solutions it has, how many different kernels, and how many are compiled for all targets.
    pub fn counts(&self) -> [usize; 3] {
        [
            self.plan.origins.len(),
            self.plan.kernels,
            self.plan.units.iter().map(|unit| unit.kernels).sum(),
        ]
    }

    /// Writes it into an empty folder. `progress` gets kernels as they are compiled.
    pub fn write(
        &self,
        settings: &Settings,
        folder: &Path,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result {
        let build = if settings.sources_only {
            folder.into()
        } else {
            folder.join("build")
        };
        fs::create_dir_all(&build).map_err(about(folder))?;
        self.plan
            .units
            .iter()
            .try_for_each(|unit| fs::write(build.join(unit.source_name()), &unit.source))
            .map_err(about(folder))?;
        if settings.sources_only {
            return Ok(());
        }
        compile::compile_all(&self.plan.units, settings, &build, folder, progress)?;
        if !settings.keep_build {
            fs::remove_dir_all(&build).map_err(about(folder))?;
        }
        for (name, contents) in &self.plan.documents {
            document::write(
                &folder.join(format!(
                    "{name}.{}",
                    if settings.yaml { "yaml" } else { "dat" }
                )),
                contents,
            )?;
        }
        document::write(&folder.join(MATCH_TABLE), &self.plan.origins)?;
        let fault = check::check(&Library::open(folder)?, &mut |_| {})
            .faults
            .pop_first();
        fault.map_or(Ok(()), |fault| {
            Err(about(&settings.compiler)(format!(
                "it made a faulty {}: {}",
                fault.file, fault.cause
            )))
        })
    }
}
