//! `tensile create` and `tensile trim`: the commands that make libraries.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::Args;
use hsatap_analysis::draft::make_folder;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::gemms::find_solutions;
use hsatap_analysis::names::ShortNames;
use hsatap_analysis::units::{count, size};
use hsatap_codeobj::target::Target;
use hsatap_tensile::create::{Creation, Settings, logic_files};
use hsatap_tensile::library::Library;

use crate::commands::record::disk_use;
use crate::commands::selection::Opened;
use crate::commands::{gemms, interrupt};
use crate::print::output::{self, say};

#[derive(Args)]
pub struct Create {
    /// Logic files in YAML or JSON, or folders of them
    #[arg(required = true, value_name = "LOGIC")]
    logic: Vec<PathBuf>,
    /// The library folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The GPUs, such as gfx900,gfx90a:xnack-; or all, for every one that the logic names
    #[arg(long, required = true, value_name = "GFX")]
    architecture: Vec<String>,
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
    jobs: Option<std::num::NonZeroUsize>,
    /// Write only the kernels' sources
    #[arg(long)]
    sources_only: bool,
    /// Keep the sources and uncompressed objects, in DIR/build
    #[arg(long)]
    keep_build: bool,
}

#[derive(Args)]
pub struct Trim {
    /// The library's folder
    folder: PathBuf,
    /// The traces whose GEMMs the copy must serve
    #[arg(long, required = true, num_args = 1.., value_name = "TRACE")]
    used_by: Vec<PathBuf>,
    /// The folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

fn targets(lists: &[String]) -> Result<Vec<Target>> {
    let mut all: Vec<Target> = Vec::new();
    let words: Vec<String> = lists
        .iter()
        .flat_map(|list| list.split([',', ';', ' ']))
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect();
    for word in words.iter().filter(|_| words != ["all"]) {
        let Some(target) = Target::parse(&word.replace("-xnack", ":xnack"))
            .filter(|target| target.is_known_gpu() && target.sramecc.is_none())
        else {
            bail!("--architecture: `{word}` is not a GPU such as gfx900 or gfx90a:xnack-");
        };
        let clashes = |other: &Target| {
            other.processor == target.processor && other.xnack.is_some() != target.xnack.is_some()
        };
        ensure!(
            !all.iter().any(clashes),
            "--architecture: {} is given both with and without xnack",
            target.processor
        );
        all.extend((!all.contains(&target)).then_some(target));
    }
    ensure!(!words.is_empty(), "--architecture names no GPU");
    Ok(all)
}

pub fn create(arguments: Create) -> Result<()> {
    let Create {
        output,
        experimental,
        skip_unsupported,
        merge_targets: merged,
        compress,
        code_object_version,
        sources_only,
        keep_build,
        ..
    } = arguments;
    interrupt::remove_drafts_beside(&output);
    // The compiler runs in the build folder.
    let compiler = if arguments.compiler.components().count() > 1 {
        std::path::absolute(&arguments.compiler)?
    } else {
        arguments.compiler
    };
    let (jobs, version) = (
        arguments
            .jobs
            .or(std::thread::available_parallelism().ok())
            .map_or(1, usize::from),
        arguments.library_version,
    );
    let (targets, lazy, yaml) = (
        targets(&arguments.architecture)?,
        !merged && !arguments.no_lazy,
        arguments.library_format == "yaml",
    );
    let settings = Settings {
        targets,
        experimental,
        skip_unsupported,
        merged,
        lazy,
        yaml,
        compress,
        code_object_version,
        version,
        compiler,
        jobs,
        sources_only,
        keep_build,
    };
    let (mut files, filter) = (
        logic_files(&arguments.logic)?,
        Filter {
            names: arguments.logic_filter,
            ..Filter::default()
        },
    );
    files.retain(|(name, _)| {
        filter.name(name)
            || name
                .rsplit('/')
                .next()
                .is_some_and(|last| filter.name(last))
    });
    ensure!(
        !files.is_empty(),
        "{}: found no logic file{}",
        arguments.logic[0].display(),
        if filter.names.is_empty() {
            ""
        } else {
            " that passes the filter"
        }
    );
    let made = make_folder(&output, |folder| {
        let bar = output::progress("reading", files.len() as u64);
        let creation = Creation::new(&files, &settings, &output, &|| bar.inc(1))?;
        drop(bar);
        creation.remarks.iter().for_each(say);
        let ([solutions, kernels, compiled], start) = (
            creation.counts().map(|number| number as u64),
            Instant::now(),
        );
        let (bar, rate) = (output::progress("compiling", compiled), |done: u64| {
            format!(
                "{:.1} kernels/s",
                done as f64 / start.elapsed().as_secs_f64()
            )
        });
        bar.tick();
        creation.write(&settings, folder, &|done| {
            (bar.inc(done as u64), bar.set_message(rate(bar.position()))).0
        })?;
        let names: Vec<String> = creation.targets.iter().map(Target::to_string).collect();
        let speed = if sources_only {
            "sources only".into()
        } else {
            rate(compiled)
        };
        anyhow::Ok(format!(
            "{} and {} for {} ({speed})",
            count(solutions, "solution"),
            count(kernels, "kernel"),
            names.join(", ")
        ))
    })?;
    say(format_args!("wrote {}: {made}", output.display()));
    if !sources_only {
        say(format_args!(
            "{} loads it with ROCBLAS_TENSILE_LIBPATH={}",
            if settings.yaml {
                "a rocBLAS that was built for YAML"
            } else {
                "rocBLAS"
            },
            output::shell(&[output.to_string_lossy()])
        ));
    }
    Ok(())
}

pub fn trim(
    Trim {
        folder,
        used_by,
        output,
    }: &Trim,
) -> Result<()> {
    interrupt::remove_drafts_beside(output);
    let libraries = Library::open_all(folder)?;
    let mut used: Vec<(PathBuf, Target)> = Vec::new();
    for path in used_by {
        let trace = Opened::new(path)?;
        let mut gemms = gemms::collect(&trace, &Filter::default(), &ShortNames::default())?;
        find_solutions(&mut gemms, &libraries)?;
        let lacking = gemms.iter().filter(|gemm| gemm.solutions.is_none()).count();
        ensure!(
            lacking < gemms.len(),
            "{}: it has no GEMM whose kernel is in {}",
            path.display(),
            folder.display()
        );
        if lacking > 0 {
            say(format_args!(
                "{}: {} ran on kernels of another library",
                path.display(),
                count(lacking as u64, "problem")
            ));
        }
        if trace
            .processes
            .iter()
            .any(|process| !process.windows.is_empty() || !process.has_exited())
        {
            say(format_args!(
                "{}: it does not cover a whole run, so the copy may lack what the rest needs",
                path.display()
            ));
        }
        for gemm in &gemms {
            let gpu = gemm.first.gpu.and_then(|gpu| Target::parse(&gpu.target));
            used.extend(
                gemm.solutions
                    .iter()
                    .flat_map(|found| &found.files)
                    .filter_map(|file| Some((file.clone(), gpu.clone()?))),
            );
        }
    }
    used.sort_by_key(|(file, gpu)| (file.clone(), gpu.to_string()));
    used.dedup();
    make_folder(output, |draft| {
        for library in &libraries {
            let own = used
                .iter()
                .filter(|(file, _)| file.parent() == Some(&library.folder));
            let own: Vec<(&str, Target)> = own
                .filter_map(|(file, gpu)| Some((file.file_name()?.to_str()?, gpu.clone())))
                .collect();
            // Libraries that have a folder for each target keep it.
            let to = draft.join(
                library
                    .folder
                    .file_name()
                    .filter(|_| libraries.len() > 1)
                    .unwrap_or_default(),
            );
            if !own.is_empty() {
                std::fs::create_dir_all(&to)?;
                hsatap_tensile::trim::trim(library, &own, &to)?;
            }
        }
        anyhow::Ok(())
    })?;
    say(format_args!(
        "wrote {}: {} of {}",
        output.display(),
        size(disk_use(output)),
        size(disk_use(folder))
    ));
    Ok(())
}
