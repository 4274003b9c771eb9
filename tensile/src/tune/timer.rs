//! Times problems with the installed bench tools, and keeps a journal from which a run can resume.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::Stopwatch;
use crate::bench::Bench;
use crate::blas::Blas;
use crate::{Error, Result, about};

/// With this set, hipBLASLt's tool would tune by itself.
const TUNING_FILE: &str = "HIPBLASLT_TUNING_FILE";
/// What `hipblaslt-bench` prints before its library's revision.
const REVISION_LABEL: &str = "hipBLASLt git version:";
/// The column of a call's time, in both tools.
const TIME_COLUMN: &str = "us";

/// One line of the journal.
#[derive(Serialize, Deserialize)]
struct Run {
    /// The library's folder and the command line.
    command: String,
    round: u32,
    microseconds: Option<f64>,
    revision: Option<String>,
}

/// Runs the bench tools.
pub struct Timer {
    path: PathBuf,
    journal: File,
    known: BTreeMap<(String, u32), Option<f64>>,
    iterations: u32,
    /// The variable that names the library whose solutions are meant, and its value.
    library: (String, PathBuf),
    revision: String,
}

impl Timer {
    /// Takes up a journal, which need not exist. Each run times `iterations` calls.
    pub fn open(path: &Path, iterations: u32, variable: &str, library: &Path) -> Result<Self> {
        let options = File::options().read(true).append(true).create(true).clone();
        let mut journal = options.open(path).map_err(about(path))?;
        let mut text = String::new();
        journal.read_to_string(&mut text).map_err(about(path))?;

        let mut timer = Self {
            path: path.into(),
            journal,
            known: BTreeMap::new(),
            iterations,
            library: (variable.into(), library.into()),
            revision: String::new(),
        };
        // A kill may have cut the last line short.
        let (whole, cut) = text.split_at(text.rfind('\n').map_or(0, |at| at + 1));
        let not_ours = |cause: &dyn std::fmt::Display| {
            Error::new(path, format!("not a journal of `tensile tune`: {cause}"))
        };
        for line in whole.lines() {
            timer.remember(serde_json::from_str(line).map_err(|error| not_ours(&error))?);
        }
        if !cut.is_empty() && !cut.starts_with('{') {
            return Err(not_ours(&"its last line is not one of a journal"));
        }
        timer
            .journal
            .set_len(whole.len() as u64)
            .map_err(about(path))?;
        Ok(timer)
    }

    /// The revision of hipBLASLt, which its override file must name.
    pub fn revision(&self) -> &str {
        &self.revision
    }

    fn remember(&mut self, run: Run) {
        if let Some(revision) = run.revision {
            self.revision = revision;
        }
        self.known
            .insert((run.command, run.round), run.microseconds);
    }

    fn line_of(&self, bench: &Bench) -> String {
        let warm_up = self.iterations.div_ceil(5);
        format!("{} -i {} -j {warm_up}", bench.line(), self.iterations)
    }

    fn key_of(&self, bench: &Bench, round: u32) -> (String, u32) {
        let (variable, folder) = &self.library;
        (
            format!("{variable}={} {}", folder.display(), self.line_of(bench)),
            round,
        )
    }

    /// What the tool prints. A candidate may fail, but the default must not.
    fn run(&self, bench: &Bench) -> Result<String> {
        let line = self.line_of(bench);
        let tool = Path::new(bench.tool);
        let mut command = Command::new(tool);
        command.args(line.split(' ').skip(1)).stdin(Stdio::null());
        command
            .env(&self.library.0, &self.library.1)
            .env_remove(TUNING_FILE);
        for format in [Blas::Rocblas, Blas::Hipblaslt] {
            command.env_remove(format.variable());
        }
        let ran = command.output().map_err(|error| {
            Error::new(
                tool,
                format!("cannot run it: {error}; install it, and put it on PATH"),
            )
        })?;

        let printed = String::from_utf8_lossy(&ran.stdout).into_owned();
        let has_worked = ran.status.success() && time_in(&printed).is_some();
        if has_worked {
            return Ok(printed);
        }
        if bench.is_pinned() {
            return Ok(String::new());
        }
        let messages = String::from_utf8_lossy(&ran.stderr);
        let mut lines = printed.lines().chain(messages.lines());
        let last = lines
            .rfind(|line| !line.trim().is_empty())
            .unwrap_or_default();
        Err(Error::new(
            tool,
            format!(
                "it gave no time ({}): {last}; the command was {line}",
                ran.status
            ),
        ))
    }
}

impl Stopwatch for Timer {
    fn time(&mut self, bench: &Bench, round: u32) -> Result<Option<f64>> {
        let key = self.key_of(bench, round);
        if let Some(time) = self.known.get(&key) {
            return Ok(*time);
        }
        let printed = self.run(bench)?;
        let microseconds = time_in(&printed);
        let revision = printed
            .lines()
            .find_map(|line| line.strip_prefix(REVISION_LABEL));
        let run = Run {
            command: key.0,
            round,
            microseconds,
            revision: revision.map(|revision| revision.trim().into()),
        };
        let line = serde_json::to_string(&run).map_err(about(&self.path))? + "\n";
        self.journal
            .write_all(line.as_bytes())
            .map_err(about(&self.path))?;
        self.remember(run);
        Ok(microseconds)
    }

    fn remembers(&self, bench: &Bench, round: u32) -> bool {
        self.known.contains_key(&self.key_of(bench, round))
    }
}

/// The time in the first table that a tool printed.
fn time_in(printed: &str) -> Option<f64> {
    let mut lines = printed.lines();
    let place =
        lines.find_map(|line| line.split(',').position(|name| name.trim() == TIME_COLUMN))?;
    let time: f64 = lines.next()?.split(',').nth(place)?.trim().parse().ok()?;
    (time > 0.0 && time.is_finite()).then_some(time)
}
