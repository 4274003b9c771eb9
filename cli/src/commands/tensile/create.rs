//! `tensile create`.

use std::num::NonZeroUsize;
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::Args;
use hsatap_analysis::exchange::new_output::make_folder;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::units::count;
use hsatap_codeobj::target::Target;
use hsatap_tensile::blas::Blas;
use hsatap_tensile::create::{Creation, Options, Settings, logic_files};

use crate::interrupt;
use crate::launch::libraries::user_cache;
use crate::print::output::{progress, say, shell};

#[derive(Args)]
pub struct Arguments {
    /// Logic files in YAML or JSON, or folders of them
    #[arg(required = true, value_name = "LOGIC")]
    logic: Vec<PathBuf>,
    /// The library folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The GPUs, such as gfx900,gfx90a:xnack-; or all, for every one that the logic names
    #[arg(long, required = true, value_name = "GFX")]
    architecture: Vec<String>,
    /// The library that will load it [default: hipblaslt if the logic is TensileLite's and needs it]
    #[arg(long = "for", value_name = "BLAS", ignore_case = true, value_parser = ["rocblas", "hipblaslt"])]
    caller: Option<String>,
    /// Only the logic files whose name contains this, or matches it with * and ?
    #[arg(long, value_name = "PATTERN")]
    logic_filter: Vec<String>,
    /// Take experimental logic too
    #[arg(long)]
    experimental: bool,
    /// Leave out the problem types that cannot be generated, and do not fail
    #[arg(long)]
    skip_unsupported: bool,
    /// Make one library for all targets, and not one for each. It has no shards
    #[arg(long)]
    merge_targets: bool,
    /// Put the solutions in the master, and not in shards that are loaded when needed
    #[arg(long)]
    no_lazy: bool,
    /// The format of masters and shards
    #[arg(long, default_value = "msgpack", value_parser = ["msgpack", "yaml"])]
    library_format: String,
    /// Compress the code objects
    #[arg(long)]
    compress: bool,
    /// The code object version [default: the compiler's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(3..=6))]
    code_object_version: Option<u32>,
    /// A version to embed in the masters
    #[arg(long, value_name = "TEXT")]
    library_version: Option<String>,
    /// The compiler
    #[arg(long, default_value = "hipcc", value_name = "PROGRAM")]
    compiler: PathBuf,
    /// How many compilers run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Compile every kernel, and keep none for the next time
    #[arg(long)]
    no_cache: bool,
    /// Write only the kernels' sources
    #[arg(long)]
    sources_only: bool,
    /// Keep the sources and uncompressed objects, in DIR/build
    #[arg(long)]
    keep_build: bool,
}

impl Arguments {
    fn settings(&self) -> Result<Settings> {
        // The compiler runs in the build folder, where a relative path would lead nowhere.
        let is_path = self.compiler.components().count() > 1;
        let compiler = if is_path {
            path::absolute(&self.compiler)?
        } else {
            self.compiler.clone()
        };
        let jobs = self.jobs.or(thread::available_parallelism().ok());
        Ok(Settings {
            targets: parse_targets(&self.architecture)?,
            experimental: self.experimental,
            skip_unsupported: self.skip_unsupported,
            merged: self.merge_targets,
            lazy: !self.merge_targets && !self.no_lazy,
            yaml: self.library_format == "yaml",
            compress: self.compress,
            code_object_version: self.code_object_version,
            version: self.library_version.clone(),
            compiler,
            jobs: jobs.map_or(1, usize::from),
            sources_only: self.sources_only,
            keep_build: self.keep_build,
        })
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.caller = self.caller.as_ref().map(|name| {
            if name.eq_ignore_ascii_case("rocblas") {
                Blas::Rocblas
            } else {
                Blas::Hipblaslt
            }
        });
        if !self.no_cache {
            options.cache = user_cache().map(|cache| cache.join("kernels"));
        }
        options
    }

    /// The logic files that pass the filter, each with its name within its folder.
    fn chosen_logic_files(&self) -> Result<Vec<(String, PathBuf)>> {
        let filter = Filter {
            names: self.logic_filter.clone(),
            ..Filter::default()
        };
        let mut files = logic_files(&self.logic)?;
        files.retain(|(name, _path)| {
            let last_part = name.rsplit('/').next().unwrap_or(name);
            filter.name(name) || filter.name(last_part)
        });

        let which = if filter.names.is_empty() {
            ""
        } else {
            " that passes the filter"
        };
        ensure!(
            !files.is_empty(),
            "{}: found no logic file{which}",
            self.logic[0].display()
        );
        Ok(files)
    }
}

/// The GPUs in the values of `--architecture`, each once. The word `all` gives an empty list.
fn parse_targets(lists: &[String]) -> Result<Vec<Target>> {
    let words = lists.iter().flat_map(|list| list.split([',', ';', ' ']));
    let words: Vec<String> = words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect();
    ensure!(!words.is_empty(), "--architecture names no GPU");
    if words == ["all"] {
        return Ok(Vec::new());
    }

    let mut targets: Vec<Target> = Vec::new();
    for word in &words {
        let target = parse_target(word)?;
        let clashes = targets.iter().any(|other| {
            other.processor == target.processor && other.xnack.is_some() != target.xnack.is_some()
        });
        ensure!(
            !clashes,
            "--architecture: {} is given both with and without xnack",
            target.processor
        );
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    Ok(targets)
}

fn parse_target(word: &str) -> Result<Target> {
    // Tensile's file names have a dash where a target has a colon.
    match Target::parse(&word.replace("-xnack", ":xnack")) {
        Some(target) if target.is_known_gpu() && target.sramecc.is_none() => Ok(target),
        _ => bail!("--architecture: `{word}` is not a GPU such as gfx900 or gfx90a:xnack-"),
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let output = &arguments.output;
    interrupt::remove_temporaries_beside(output);
    let settings = arguments.settings()?;
    let files = arguments.chosen_logic_files()?;

    let options = arguments.options();
    let (contents, caller) = make_folder(output, |folder| {
        let bar = progress("reading", files.len() as u64);
        let creation = Creation::with_options(&files, &settings, &options, output, &|| bar.inc(1))?;
        drop(bar);
        for remark in &creation.remarks {
            say(remark);
        }
        Ok::<_, anyhow::Error>((compile(&creation, &settings, folder)?, creation.caller))
    })?;

    say(format_args!("wrote {}: {contents}", output.display()));
    if !settings.sources_only {
        let name = caller.name();
        let loader = if settings.yaml {
            format!("a {name} that was built for YAML")
        } else {
            name.into()
        };
        let variable = caller.library_variable();
        let path = shell(&[output.to_string_lossy()]);
        say(format_args!("{loader} loads it with {variable}={path}"));
    }
    Ok(())
}

/// Writes the library, and returns a phrase that says what it holds.
fn compile(creation: &Creation, settings: &Settings, folder: &Path) -> Result<String> {
    let [solutions, kernels, compilations] = creation.counts().map(|number| number as u64);
    let start = Instant::now();
    let rate = |done: u64| {
        format!(
            "{:.1} kernels/s",
            done as f64 / start.elapsed().as_secs_f64()
        )
    };

    let bar = progress("compiling", compilations);
    bar.tick();
    let reused = creation.write_and_count(settings, folder, &|newly_done| {
        bar.inc(newly_done as u64);
        bar.set_message(rate(bar.position()));
    })?;

    let targets: Vec<String> = creation.targets.iter().map(Target::to_string).collect();
    let speed = if settings.sources_only {
        "sources only".into()
    } else if reused > 0 {
        format!("{}, {reused} from the cache", rate(compilations))
    } else {
        rate(compilations)
    };
    Ok(format!(
        "{} and {} for {} ({speed})",
        count(solutions, "solution"),
        count(kernels, "kernel"),
        targets.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The targets in one value of `--architecture`, or the error.
    fn targets(list: &str) -> String {
        match parse_targets(&[list.into()]) {
            Ok(targets) => Vec::from_iter(targets.iter().map(Target::to_string)).join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn targets_are_read_in_any_usual_spelling_and_kept_once() {
        assert_eq!(
            targets("GFX900;gfx90a-xnack-, gfx900"),
            "gfx900 gfx90a:xnack-"
        );
        assert_eq!(targets("all"), "");
    }

    #[test]
    fn a_bad_list_of_targets_says_what_is_wrong() {
        assert_eq!(targets(","), "--architecture names no GPU");
        assert_eq!(
            targets("gfx90a,gfx90a:xnack+"),
            "--architecture: gfx90a is given both with and without xnack"
        );
        assert_eq!(
            targets("all,gfx900"),
            "--architecture: `all` is not a GPU such as gfx900 or gfx90a:xnack-"
        );
    }
}
