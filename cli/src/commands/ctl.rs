//! `ctl`: asks the processes of a trace to pause or resume, and waits for their answers.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use hsatap_format::files::PROCESS_PREFIX;
use hsatap_trace::store::{Liveness, liveness};
use hsatap_trace::trace::contents;
use hsatap_trace::units::count;

use crate::launch::folder::has_recorder;
use crate::launch::request::SentRequest;
use crate::print::output::say;

/// The pause between looks for answers.
const POLL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Action {
    Pause,
    Resume,
}

#[derive(Args)]
pub struct Arguments {
    /// The trace folder
    trace: PathBuf,
    /// What to do
    action: Action,
}

/// What came of the requests. A process that ended without an answer is in neither field.
#[derive(Default)]
struct Answers {
    answered: usize,
    /// The folders of the processes that did not answer in time.
    silent: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let trace = &arguments.trace;
    let pauses = arguments.action == Action::Pause;
    let folders = process_folders(trace)?;
    if folders.is_empty() {
        bail!(
            "{}: no process has begun to record there yet",
            trace.display()
        );
    }

    let requests = send_requests(&folders, pauses)?;
    let asked = requests.len();
    let answers = wait_for_answers(requests);
    if answers.answered == 0 {
        bail!(explain_silence(trace, &answers.silent));
    }

    if !answers.silent.is_empty() {
        say(format_args!(
            "{} of {asked} did not answer, and will follow when they next run",
            answers.silent.len()
        ));
    }
    let done = if pauses { "paused" } else { "resumed" };
    let processes = count(answers.answered as u64, "process");
    say(format_args!("{done} {processes}"));
    Ok(())
}

fn process_folders(trace: &Path) -> Result<Vec<PathBuf>> {
    let mut names = contents(trace)?;
    names.retain(|name| name.starts_with(PROCESS_PREFIX));
    Ok(names.iter().map(|name| trace.join(name)).collect())
}

/// Asks every process that is not known to be dead.
fn send_requests(folders: &[PathBuf], pauses: bool) -> Result<Vec<SentRequest>> {
    let mut requests = Vec::new();
    for folder in folders {
        if liveness(folder) == Liveness::Dead {
            continue;
        }
        let sent = SentRequest::send(folder, pauses);
        // It may have ended, and been sealed, since the look above.
        if sent.is_err() && liveness(folder) == Liveness::Dead {
            continue;
        }
        requests.push(sent.with_context(|| format!("{}: cannot ask it", folder.display()))?);
    }
    Ok(requests)
}

fn wait_for_answers(mut requests: Vec<SentRequest>) -> Answers {
    let start = Instant::now();
    let mut answers = Answers::default();
    while !requests.is_empty() {
        std::thread::sleep(POLL);
        for request in std::mem::take(&mut requests) {
            if request.is_answered() {
                answers.answered += 1;
            } else if liveness(&request.folder) == Liveness::Dead {
                continue;
            } else if start.elapsed() < request.patience {
                requests.push(request);
            } else {
                answers.silent.push(request.folder);
            }
        }
    }
    answers
}

/// Says why no process answered. A run is called over only if all of it is known to have ended.
fn explain_silence(trace: &Path, silent: &[PathBuf]) -> String {
    let Some(folder) = silent.first() else {
        let cause = if has_recorder(trace) {
            "the command still runs, but no process is recording there now"
        } else {
            "the run is over: no process is recording there"
        };
        return format!("{}: {cause}", trace.display());
    };
    let cause = match liveness(folder) {
        Liveness::Unknown => {
            "the process is on another host or in another container, and may be stopped or gone"
        }
        _ => "the process is stopped, or has not used the GPU yet",
    };
    format!("{}: no answer; {cause}", folder.display())
}
