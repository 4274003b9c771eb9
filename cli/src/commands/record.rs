//! `record`: runs a program with the tracer preloaded, and seals its trace.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::gemms::{is_gemm_kernel, keep_solutions};
use hsatap_analysis::survey::{Survey, verdict};
use hsatap_trace::Trace;
use hsatap_trace::process::Process;
pub use hsatap_trace::store::disk_use;
use hsatap_trace::store::recover;
use hsatap_trace::store::seal::seal;
use hsatap_trace::units::{count, size};

use crate::input::raise_file_limit;
use crate::launch::background::Background;
use crate::launch::folder::{Folder, has_recorder};
use crate::launch::{child, environment, snapshots};
use crate::print::output::{self, say, shell};
use crate::print::words::contents;

/// A larger trace is not read again just for the closing lines, and gets a progress bar.
const CHUNKS_TO_SURVEY: u64 = 400;
/// After a signal, a larger trace is left unsealed, so that the ending is not delayed.
const BYTES_TO_SEAL_AFTER_A_SIGNAL: u64 = 64 << 20;
/// The statuses with which a shell ends when a program is missing, and when it cannot be run.
const NOT_FOUND: u8 = 127;
const CANNOT_RUN: u8 = 126;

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
    #[command(flatten)]
    snapshots: snapshots::Options,
}

/// How the program ended.
struct Ending {
    status: ExitStatus,
    duration: Duration,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let program = &arguments.command[0];
    let mut command = Command::new(program);
    command.args(&arguments.command[1..]);
    command.envs(arguments.options.variables()?);

    command.envs(arguments.snapshots.variable()?);
    if arguments.options.no_trace {
        return Ok(match child::run(command, || {}) {
            Ok(status) => child::end_like(status),
            Err(error) => report_failure_to_start(program, &error),
        });
    }

    let output = arguments.output.as_deref();
    let folder = Folder::claim(output, arguments.append, &arguments.command)?;
    command.env("HSATAP_OUTPUT", std::path::absolute(&folder.path)?);

    let start = Instant::now();
    let mut background = None;
    let mut watcher = None;
    let start_threads = || {
        background = Background::start(folder.path.clone());
        watcher = arguments.snapshots.watch(&folder.path);
    };
    let status = match child::run(command, start_threads) {
        Ok(status) => status,
        Err(error) => {
            folder.give_up();
            return Ok(report_failure_to_start(program, &error));
        }
    };

    let ending = Ending {
        status,
        duration: start.elapsed(),
    };
    if let Some(watcher) = watcher {
        watcher.finish();
    }

    // Whatever goes wrong from here on, the status stays the program's.
    if let Err(error) = close(arguments, folder, &ending, background) {
        say(format_args!("{error:#}"));
    }
    Ok(child::end_like(status))
}

fn report_failure_to_start(program: &OsStr, error: &io::Error) -> ExitCode {
    let program = program.display();
    if error.kind() == ErrorKind::NotFound {
        say(format_args!("cannot run {program}: no such program"));
        ExitCode::from(NOT_FOUND)
    } else {
        say(format_args!("cannot run {program}: {error}"));
        ExitCode::from(CANNOT_RUN)
    }
}

/// Notes the ending in the trace, seals it, and says what it holds.
fn close(
    arguments: &Arguments,
    mut folder: Folder,
    ending: &Ending,
    background: Option<Background>,
) -> Result<()> {
    let path = folder.path.clone();
    ensure!(
        path.exists(),
        "{}: the trace was deleted while the program ran",
        path.display()
    );
    if let Err(error) = folder.end(ending.status, ending.duration) {
        say(format_args!(
            "{}: cannot note how the program ended: {error}",
            path.display()
        ));
    }
    if folder.is_empty() {
        folder.give_up();
        if !arguments.quiet {
            say_that_nothing_was_traced(&arguments.command[0]);
        }
        return Ok(());
    }

    raise_file_limit();
    // What a killed process left in memory is moved to the trace even if nothing is sealed.
    match recover(&path) {
        Err(error) => say(format_args!("the trace is not whole on disk: {error}")),
        Ok(()) if is_worth_sealing(&path, ending) => compress(&path, background),
        Ok(()) => {}
    }

    // The last rank to end speaks for all.
    if has_recorder(&path) {
        return Ok(());
    }
    let trace = Trace::open(&path)?;
    if let Err(error) = keep_solutions(&trace, &path) {
        say(format_args!("the trace keeps no solution numbers: {error}"));
    }
    if arguments.quiet {
        return Ok(());
    }
    if let Some(target) = arguments.options.target_that_only_times() {
        say(format_args!(
            "the virtual {target} ran no kernel, so results mean nothing; gfx900 computes"
        ));
    }
    describe(&trace)
}

fn say_that_nothing_was_traced(program: &OsStr) {
    say(format_args!(
        "{} never touched the GPU: no process called HSA or HIP, so no trace was written",
        program.display()
    ));
    say("(a program that is linked statically, is setuid or clears LD_PRELOAD cannot be traced)");
}

fn is_worth_sealing(path: &Path, ending: &Ending) -> bool {
    let has_exited = ending.status.code().is_some();
    has_exited || disk_use(path) < BYTES_TO_SEAL_AFTER_A_SIGNAL
}

fn compress(path: &Path, background: Option<Background>) {
    let head_start = background.map(Background::finish).unwrap_or_default();
    let mut bar = None;
    let show_progress = |done: usize, total: usize| {
        if total as u64 > CHUNKS_TO_SURVEY {
            let bar = bar.get_or_insert_with(|| output::progress("compressing", 100));
            bar.set_position((done * 100 / total) as u64);
        }
    };
    if let Err(error) = seal(path, head_start, show_progress) {
        say(format_args!(
            "the trace reads as it is, but could not be compressed: {error}"
        ));
    }
}

/// Prints the closing lines: what was recorded, and what to run next.
fn describe(trace: &Trace) -> Result<()> {
    let path = &trace.path;
    let place = format!("{} ({})", path.display(), size(disk_use(path)));
    let chunks: u64 = trace.processes.iter().map(Process::chunk_count).sum();
    if chunks > CHUNKS_TO_SURVEY {
        let processes = count(trace.processes.len() as u64, "process");
        say(format_args!("recorded {processes} in {place}"));
    } else {
        let survey = Survey::new(trace, &Filter::default(), |_, _| {})?;
        say(format_args!("recorded {}: {place}", contents(&survey)));
        say(format_args!("the trace is {}", verdict(&survey.items())));
    }

    if trace.virtual_driver().is_some() {
        say("GPU times are virtual");
    } else if !trace.processes.iter().any(found_a_gpu) {
        say("the runtime found no GPU; --virtual-gpu runs a program without one");
    }

    let has_gemms = trace.processes.iter().any(launched_a_gemm);
    let third_view = if has_gemms { "gemms" } else { "calls" };
    let command_for = |view| shell(&["hsatap", view, &path.to_string_lossy()]);
    let next = ["summary", "kernels", third_view].map(command_for);
    say(format_args!("next: {}", next.join("; ")));
    Ok(())
}

fn found_a_gpu(process: &Process) -> bool {
    process.agents.iter().any(|agent| agent.is_gpu)
}

fn launched_a_gemm(process: &Process) -> bool {
    let mut kernels = process.code.kernels.values();
    kernels.any(|kernel| kernel.launched && is_gemm_kernel(&kernel.symbol.mangled))
}
