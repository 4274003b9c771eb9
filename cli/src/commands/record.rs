//! `record`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Instant;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::process::Process;
use hsatap_analysis::survey::{Survey, verdict};
use hsatap_analysis::units::{count, size};
use hsatap_analysis::{Trace, seal};

use crate::input::raise_file_limit;
use crate::launch::background::Background;
use crate::launch::folder::Folder;
use crate::launch::{child, environment};
use crate::print::output::{self, say, shell};
use crate::print::words::contents;

/// A larger trace is not read again just for the closing lines.
const CHUNKS_TO_SURVEY: u64 = 400;
/// After a signal, a larger trace is left unsealed, so that the ending is not delayed.
const BYTES_TO_SEAL_AFTER_A_SIGNAL: u64 = 64 << 20;

#[derive(Args)]
pub struct Arguments {
    /// The trace folder, which must be new or empty [default: hsatap-PROGRAM]
    #[arg(short, long, value_name = "DIR", env = "HSATAP_OUTPUT")]
    output: Option<PathBuf>,
    /// Add to an earlier trace. The ranks of one job share a folder without this
    #[arg(long)]
    append: bool,
    /// Print nothing at the end
    #[arg(short, long)]
    quiet: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    options: environment::Options,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let program = &arguments.command[0];
    let mut command = Command::new(program);
    command
        .args(&arguments.command[1..])
        .envs(arguments.options.variables()?);
    let claim = || {
        Folder::claim(
            arguments.output.as_deref(),
            arguments.append,
            &arguments.command,
        )
    };
    let folder = (!arguments.options.no_trace).then(claim).transpose()?;
    if let Some(folder) = &folder {
        command.env("HSATAP_OUTPUT", std::path::absolute(&folder.path)?);
    }
    let (start, mut background) = (Instant::now(), None);
    let started = || {
        background = folder
            .as_ref()
            .and_then(|to| Background::start(to.path.clone()))
    };
    let status = match child::run(command, started) {
        Ok(status) => status,
        Err(error) => {
            folder.into_iter().for_each(Folder::give_up);
            let missing = error.kind() == ErrorKind::NotFound;
            say(format_args!(
                "cannot run {}: {}",
                program.display(),
                if missing {
                    "no such program".into()
                } else {
                    error.to_string()
                }
            ));
            return Ok(ExitCode::from(if missing { 127 } else { 126 }));
        }
    };
    if let Some(Err(error)) =
        folder.map(|folder| close(arguments, folder, status, start, background))
    {
        say(format_args!("{error:#}"));
    }
    Ok(child::end_like(status))
}

pub fn disk_use(path: &Path) -> u64 {
    let items = path.read_dir().into_iter().flatten().flatten();
    items
        .filter_map(|item| {
            item.metadata().ok().map(|found| {
                if found.is_dir() {
                    disk_use(&item.path())
                } else {
                    found.len()
                }
            })
        })
        .sum()
}

fn close(
    arguments: &Arguments,
    mut folder: Folder,
    status: ExitStatus,
    start: Instant,
    background: Option<Background>,
) -> Result<()> {
    let tell = |text: String| {
        if !arguments.quiet {
            say(text)
        }
    };
    let (path, program) = (folder.path.clone(), arguments.command[0].display());
    anyhow::ensure!(
        path.exists(),
        "{}: the trace was deleted while the program ran",
        path.display()
    );
    if let Err(error) = folder.end(status, start.elapsed()) {
        say(format_args!(
            "{}: cannot note how the program ended: {error}",
            path.display()
        ));
    }
    if folder.is_empty() {
        folder.give_up();
        tell(format!(
            "{program} never touched the GPU: no process called HSA or HIP, so no trace was written"
        ));
        tell("(a program that is linked statically, is setuid or clears LD_PRELOAD cannot be traced)".into());
        return Ok(());
    }
    raise_file_limit();
    if status.code().is_some() || disk_use(&path) < BYTES_TO_SEAL_AFTER_A_SIGNAL {
        let (head_start, mut bar) = (background.map(Background::finish).unwrap_or_default(), None);
        let sealed = seal(&path, head_start, |done, total| {
            if total as u64 > CHUNKS_TO_SURVEY {
                bar.get_or_insert_with(|| output::progress("compressing", 100))
                    .set_position((done * 100 / total) as u64);
            }
        });
        sealed.unwrap_or_else(|error| {
            say(format_args!(
                "the trace reads as it is, but could not be compressed: {error}"
            ))
        });
    }
    // The last rank to end speaks for all.
    if arguments.quiet || folder.has_other_recorders() {
        return Ok(());
    }
    if let Some(target) = arguments.options.target_that_only_times() {
        tell(format!(
            "the virtual {target} ran no kernel, so results mean nothing; gfx900 computes"
        ));
    }
    closing_lines(&path)?.into_iter().for_each(tell);
    Ok(())
}

fn closing_lines(path: &Path) -> Result<Vec<String>> {
    let trace = Trace::open(path)?;
    let place = format!("{} ({})", path.display(), size(disk_use(path)));
    let mut lines = Vec::new();
    if trace
        .processes
        .iter()
        .map(Process::chunk_count)
        .sum::<u64>()
        > CHUNKS_TO_SURVEY
    {
        lines.push(format!(
            "recorded {} in {place}",
            count(trace.processes.len() as u64, "process")
        ));
    } else {
        let survey = Survey::new(&trace, &Filter::default(), |_, _| {})?;
        lines.push(format!("recorded {}: {place}", contents(&survey)));
        lines.push(format!("the trace is {}", verdict(&survey.items())));
    }
    if trace.virtual_driver().is_some() {
        lines.push("GPU times are virtual".into());
    } else if !trace
        .processes
        .iter()
        .flat_map(|process| &process.agents)
        .any(|agent| agent.is_gpu)
    {
        lines.push("the runtime found no GPU; --virtual-gpu runs a program without one".into());
    }
    let launched = trace
        .processes
        .iter()
        .flat_map(|process| process.code.kernels.values())
        .filter(|kernel| kernel.launched);
    let has_gemms = launched
        .into_iter()
        .any(|kernel| kernel.symbol.mangled.starts_with("Cijk_"));
    let next = [
        "summary",
        "kernels",
        if has_gemms { "gemms" } else { "calls" },
    ]
    .map(|view| shell(&["hsatap", view, &path.to_string_lossy()]));
    lines.push(format!("next: {}", next.join("; ")));
    Ok(lines)
}
