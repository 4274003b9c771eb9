//! `tensile trim`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use hsatap_analysis::exchange::new_output::make_folder;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::gemms::find_solutions;
use hsatap_analysis::process::Process;
use hsatap_analysis::tables::{Scope, gemms_of};
use hsatap_analysis::units::{count, size};
use hsatap_codeobj::target::Target;
use hsatap_tensile::library::Library;
use hsatap_tensile::trim::trim;
use hsatap_trace::store::disk_use;

use crate::input::Opened;
use crate::interrupt;
use crate::print::output::say;

#[derive(Args)]
pub struct Arguments {
    /// The library's folder
    folder: PathBuf,
    /// The traces whose GEMMs the copy must serve
    #[arg(long, required = true, num_args = 1.., value_name = "TRACE")]
    used_by: Vec<PathBuf>,
    /// The folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

/// A master or a shard, and a GPU that ran one of its solutions.
#[derive(PartialEq)]
struct UsedFile {
    path: PathBuf,
    gpu: Target,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments {
        folder,
        used_by,
        output,
    } = arguments;
    interrupt::remove_temporaries_beside(output);
    let libraries = Library::open_all(folder)?;

    let mut used_files = Vec::new();
    for trace in used_by {
        used_files.extend(files_used_by(trace, &libraries, folder)?);
    }
    used_files.sort_by_key(|used| (used.path.clone(), used.gpu.to_string()));
    used_files.dedup();

    make_folder(output, |temporary| {
        copy_used(&libraries, &used_files, temporary)
    })?;
    say(format_args!(
        "wrote {}: {} of {}",
        output.display(),
        size(disk_use(output)),
        size(disk_use(folder))
    ));
    Ok(())
}

/// `folder` is where `libraries` are.
fn files_used_by(trace_path: &Path, libraries: &[Library], folder: &Path) -> Result<Vec<UsedFile>> {
    let trace = Opened::new(trace_path)?;
    let mut gemms = gemms_of(&Scope::new(&trace, Filter::default()))?;
    trace.clear_progress();
    find_solutions(&mut gemms, libraries)?;

    let name = trace_path.display();
    let unsolved = gemms.iter().filter(|gemm| gemm.solutions.is_none()).count();
    ensure!(
        unsolved < gemms.len(),
        "{name}: it has no GEMM whose kernel is in {}",
        folder.display()
    );
    if unsolved > 0 {
        let problems = count(unsolved as u64, "problem");
        say(format_args!(
            "{name}: {problems} ran on kernels of another library"
        ));
    }
    if !trace.processes.iter().all(is_recorded_throughout) {
        say(format_args!(
            "{name}: it does not cover a whole run, so the copy may lack what the rest needs"
        ));
    }

    let mut used_files = Vec::new();
    for gemm in &gemms {
        let gpu = gemm.first.gpu.and_then(|gpu| Target::parse(&gpu.target));
        let (Some(solutions), Some(gpu)) = (&gemm.solutions, gpu) else {
            continue;
        };
        for path in &solutions.files {
            used_files.push(UsedFile {
                path: path.clone(),
                gpu: gpu.clone(),
            });
        }
    }
    Ok(used_files)
}

fn is_recorded_throughout(process: &Process) -> bool {
    process.windows.is_empty() && process.has_exited()
}

fn copy_used(libraries: &[Library], used_files: &[UsedFile], output: &Path) -> Result<()> {
    for library in libraries {
        let mut own_files = Vec::new();
        for used in used_files {
            if used.path.parent() == Some(&library.folder)
                && let Some(name) = used.path.file_name().and_then(|name| name.to_str())
            {
                own_files.push((name, used.gpu.clone()));
            }
        }
        if own_files.is_empty() {
            continue;
        }

        // Libraries that have a folder for each target keep it.
        let destination = match library.folder.file_name() {
            Some(name) if libraries.len() > 1 => output.join(name),
            _ => output.into(),
        };
        fs::create_dir_all(&destination)?;
        trim(library, &own_files, &destination)?;
    }
    Ok(())
}
