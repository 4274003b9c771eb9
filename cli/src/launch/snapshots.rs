//! Takes snapshots by itself: on a GPU fault, on work that is stuck, and on a range that is slow.
//!
//! A thread of `record` reads the pulses of the processes that it started. The program is not involved.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use hsatap_analysis::answers::status::Status;
use hsatap_analysis::exchange::new_output::make_folder;
use hsatap_format::files::{self, CAUSE};
use hsatap_format::options::{Triggers, parse_duration};
use hsatap_trace::Trace;
use hsatap_trace::store::sorted_names;
use hsatap_trace::units::time;

use super::background::is_descendant;
use super::signals::SignalSet;
use crate::input::raise_file_limit;
use crate::print::output::say;

const HEADING: &str = "Snapshots";
const VARIABLE: &str = "HSATAP_SNAPSHOT_ON";
/// The pause between looks at the pulses.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Args, Clone)]
#[group(id = "snapshots")]
pub struct Options {
    /// Take a snapshot on each of these, with commas between: fault, stuck=TIME, range=TIME for any
    /// ROCTx range that lasts longer, and range:NAME=TIME (may be repeated)
    #[arg(long, value_name = "WHAT", env = VARIABLE, hide_env = true, help_heading = HEADING)]
    snapshot_on: Vec<String>,
    /// The most snapshots that are taken
    #[arg(long, value_name = "N", default_value_t = 5, visible_alias = "max-snapshots", help_heading = HEADING)]
    snapshot_limit: usize,
    /// How much a snapshot has of the time before its cause began
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_duration, help_heading = HEADING)]
    snapshot_last: Duration,
    /// The folder that they go into [default: the trace's, with -snapshots after its name]
    #[arg(long, value_name = "DIR", help_heading = HEADING)]
    snapshot_dir: Option<PathBuf>,
}

impl Options {
    fn triggers(&self) -> Result<Triggers> {
        Triggers::parse(&self.snapshot_on.join(","))
            .map_err(|cause| anyhow!("--snapshot-on: {cause}"))
    }

    /// The variable from which the tracer learns which ranges are slow.
    pub fn variable(&self) -> Result<Option<(&'static str, String)>> {
        let is_wanted = self.triggers()? != Triggers::default();
        Ok(is_wanted.then(|| (VARIABLE, self.snapshot_on.join(","))))
    }

    /// Starts to watch, if anything is to be watched for. The caller must have blocked the signals
    /// that it waits for.
    pub fn watch(&self, trace: &Path) -> Option<Watcher> {
        let triggers = self
            .triggers()
            .ok()
            .filter(|given| *given != Triggers::default())?;
        let mut beside = std::path::absolute(trace)
            .ok()?
            .components()
            .collect::<PathBuf>()
            .into_os_string();
        beside.push("-snapshots");
        let mut guard = Guard {
            trace: trace.into(),
            folder: self.snapshot_dir.clone().unwrap_or(beside.into()),
            options: self.clone(),
            triggers,
            started: SystemTime::now(),
            processes: BTreeMap::new(),
            is_full: false,
        };

        let (running, ending) = mpsc::channel();
        let watch = move || {
            // Past a limit on the size of files, a write must only fail.
            SignalSet::of(&[libc::SIGXFSZ]).block();
            raise_file_limit();
            while ending.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                guard.look();
            }
            guard.look();
        };
        let builder = thread::Builder::new().name("hsatap-snapshot".into());
        let thread = builder
            .spawn(watch)
            .inspect_err(|error| say(format_args!("no snapshots will be taken: {error}")));
        Some(Watcher {
            thread: thread.ok()?,
            running,
        })
    }
}

/// The thread that watches.
pub struct Watcher {
    thread: JoinHandle<()>,
    running: Sender<()>,
}

impl Watcher {
    /// Has it take a last look, since a fault ends the program.
    pub fn finish(self) {
        drop(self.running);
        let _ = self.thread.join();
    }
}

/// A reason for a snapshot. Its times are on the clock of the process's host.
struct Cause {
    kind: &'static str,
    text: String,
    began: u64,
    /// When it became a reason.
    arose: u64,
}

/// What has been dealt with in one process.
#[derive(Default)]
struct Handled {
    is_over: bool,
    has_faulted: bool,
    is_stuck: bool,
    slow_range_count: u64,
}

struct Guard {
    trace: PathBuf,
    folder: PathBuf,
    options: Options,
    triggers: Triggers,
    started: SystemTime,
    /// By the names of their folders.
    processes: BTreeMap<String, Handled>,
    is_full: bool,
}

impl Guard {
    fn look(&mut self) {
        let host = files::host_name();
        for name in sorted_names(&self.trace).unwrap_or_default() {
            let is_over = self
                .processes
                .get(&name)
                .is_some_and(|handled| handled.is_over);
            if self.is_full || is_over || files::pid_on_host(&name, &host).is_none() {
                continue;
            }
            let Some(status) = Status::of(&self.trace.join(&name)) else {
                continue;
            };
            if !self.processes.contains_key(&name) && !self.may_be_own(&status) {
                self.processes.entry(name).or_default().is_over = true;
                continue;
            }

            let handled = self.processes.entry(name).or_default();
            for cause in new_causes(&status, &self.triggers, handled) {
                if let Err(error) = self.take(&status, &cause) {
                    say(format_args!("cannot take a snapshot: {error:#}"));
                }
            }
        }
    }

    /// A process that has come and gone between two looks can no longer be told from another rank's.
    fn may_be_own(&self, status: &Status) -> bool {
        let about = &status.vitals.about;
        let is_new = UNIX_EPOCH + Duration::from_nanos(about.realtime) >= self.started - PAUSE;
        is_new && (!status.is_running() || is_descendant(about.pid))
    }

    /// The ranks of a job share the folder, and so the limit.
    fn take(&mut self, status: &Status, cause: &Cause) -> Result<()> {
        if self.is_full {
            return Ok(());
        }
        let about = &status.vitals.about;
        let on_wall_clock = cause
            .arose
            .saturating_sub(about.time)
            .saturating_add(about.realtime);
        let arose = UNIX_EPOCH + Duration::from_nanos(on_wall_clock);
        let mut names = sorted_names(&self.folder).unwrap_or_default();
        names.retain(|name| name.starts_with(|letter: char| letter.is_ascii_digit()));
        // One snapshot serves all the ranks that got stuck together. Its marker is as old as it is.
        let covers = |name: &String| {
            let marker = self.folder.join(name).join(CAUSE);
            let taken = marker.metadata().and_then(|found| found.modified());
            name.ends_with(cause.kind) && taken.is_ok_and(|taken| taken >= arose)
        };
        if cause.kind != "range" && names.iter().any(covers) {
            return Ok(());
        }
        if names.len() >= self.options.snapshot_limit {
            self.is_full = true;
            let folder = self.folder.display();
            say(format_args!(
                "{}, but {folder} has all the snapshots that --snapshot-limit allows",
                cause.text
            ));
            return Ok(());
        }

        fs::create_dir_all(&self.folder).with_context(|| self.folder.display().to_string())?;
        let numbers = names
            .iter()
            .filter_map(|name| name.split('-').next()?.parse::<u32>().ok());
        let number = numbers.max().unwrap_or(0).saturating_add(1);
        let path = self.folder.join(format!("{number:03}-{}", cause.kind));
        let text = format!("pid {}: {}", about.pid, cause.text);
        let made = make_folder(&path, |draft| self.write(draft, status, cause, &text));
        match made {
            Ok(()) => say(format_args!("{text}; took the snapshot {}", path.display())),
            // Another rank's recorder was quicker.
            Err(_) if path.exists() => return self.take(status, cause),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn write(&self, folder: &Path, status: &Status, cause: &Cause, text: &str) -> Result<()> {
        fs::write(folder.join(CAUSE), format!("{text}\n"))?;
        let trace = Trace::open_last(
            &self.trace,
            Some(self.options.snapshot_last + since(cause.began)),
        )?;
        let mut processes = trace.processes.iter();
        let process = processes.find(|process| process.path() == status.vitals.folder);
        let began = process.map_or(cause.began, |process| process.aligned(cause.began));
        let from = began.saturating_sub(self.options.snapshot_last.as_nanos() as u64);
        Ok(trace.snapshot(folder, Some(from))?)
    }
}

/// How long ago a time of this host's was.
fn since(time: u64) -> Duration {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    let now = Duration::try_from(now).unwrap_or_default();
    now.saturating_sub(Duration::from_nanos(time))
}

fn new_causes(status: &Status, triggers: &Triggers, handled: &mut Handled) -> Vec<Cause> {
    handled.is_over = !status.is_running();
    let mut causes = Vec::new();
    let pulse = status.vitals.pulse.as_ref();

    if let Some(fault @ 1..) = pulse.map(|pulse| pulse.last_fault)
        && triggers.fault
        && !std::mem::replace(&mut handled.has_faulted, true)
    {
        causes.push(Cause {
            kind: "fault",
            text: "a GPU memory fault".into(),
            began: fault,
            arose: fault,
        });
    }

    if let Some(limit) = triggers.stuck {
        let is_stuck = status.is_stuck(limit).unwrap_or(handled.is_stuck);
        let was_stuck = std::mem::replace(&mut handled.is_stuck, is_stuck);
        if let Some(stall) = status.longest_stall().filter(|_| is_stuck && !was_stuck) {
            causes.push(Cause {
                kind: "stuck",
                text: stall.text,
                began: stall.since,
                arose: stall.since.saturating_add(limit.as_nanos() as u64),
            });
        }
    }

    for range in pulse.iter().flat_map(|pulse| &pulse.slow_ranges) {
        if range.number > handled.slow_range_count {
            handled.slow_range_count = range.number;
            let verb = if range.is_open {
                "is still open after"
            } else {
                "took"
            };
            let length = time(range.end.saturating_sub(range.start));
            causes.push(Cause {
                kind: "range",
                text: format!("the range {} {verb} {length}", range.name),
                began: range.start,
                arose: range.end,
            });
        }
    }
    causes
}
