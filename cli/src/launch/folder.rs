//! Claims a trace folder for one command. The ranks of a job, and commands that run at the same
//! time, share a folder; an earlier trace is added to only on request.
//!
//! Each command has a run file in the folder, which it keeps open and locked for as long as it runs.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hsatap_format::entry::{Run, RunEnd};
use hsatap_format::files::{self, MARKER, RUN_PREFIX, SCHEMA_PREFIX};
use hsatap_format::frame;
use hsatap_trace::Trace;
use hsatap_trace::store::{is_alive, sorted_names};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::job;

/// Starts the name of a file that is still being written.
const DRAFT_PREFIX: &str = ".hsatap-";

/// A trace folder that one command may write into.
pub struct Folder {
    pub path: PathBuf,
    /// Whether we made it.
    is_new: bool,
    run_path: PathBuf,
    run_file: File,
}

impl Folder {
    /// Claims the folder that is given, or else one that is named after the program.
    pub fn claim(given: Option<&Path>, append: bool, command: &[OsString]) -> Result<Self> {
        let run = job::describe(command);
        let path = match given {
            Some(path) => path.to_owned(),
            None => default_path(&run),
        };
        admit(&path, &run, append)?;
        Self::create(&path, run)
            .with_context(|| format!("{}: cannot write a trace there", path.display()))
    }

    fn create(path: &Path, run: Run) -> io::Result<Self> {
        let is_new = !path.exists();
        fs::create_dir_all(path)?;
        if let Err(error) = publish(path, MARKER, &frame::file_of(&[]))
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(error);
        }

        let host = files::plain(&run.host);
        let pid = std::process::id();
        let contents = frame::file_of(&[run.into()]);
        // Containers bring equal process IDs, so the last number counts up until the name is free.
        let mut attempt = 0;
        loop {
            let name = format!("{RUN_PREFIX}{host}-{pid}-{attempt}");
            match publish(path, &name, &contents) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                published => {
                    return Ok(Self {
                        path: path.into(),
                        is_new,
                        run_path: path.join(name),
                        run_file: published?,
                    });
                }
            }
        }
    }

    /// Notes how the command ended. From then on, it no longer counts as a recorder.
    pub fn end(&mut self, status: ExitStatus, duration: Duration) -> io::Result<()> {
        let ending = RunEnd {
            status: status.into_raw() as u32,
            duration: duration.as_nanos() as u64,
        };
        let mut bytes = Vec::new();
        frame::put(&mut bytes, &ending.into());
        let written = self.run_file.write_all(&bytes);
        let _ = flock(&self.run_file, FlockOperation::Unlock);
        written
    }

    /// Whether it holds nothing but what was made for this command.
    pub fn is_empty(&self) -> bool {
        names_in(&self.path).iter().all(|name| {
            name == MARKER || name.starts_with(SCHEMA_PREFIX) || self.run_path.ends_with(name)
        })
    }

    /// Takes back what was made for a command that recorded nothing.
    pub fn give_up(self) {
        let _ = fs::remove_file(&self.run_path);
        if !self.is_empty() {
            return;
        }
        for name in names_in(&self.path) {
            // Another rank may have added its own files since the look above.
            if name == MARKER || name.starts_with(SCHEMA_PREFIX) {
                let _ = fs::remove_file(self.path.join(name));
            }
        }
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// Whether a `record` is known to be running a command into this folder.
pub fn has_recorder(path: &Path) -> bool {
    let is_locked =
        |file: File| flock(&file, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK);
    let mut names = names_in(path);
    names.retain(|name| name.starts_with(RUN_PREFIX));
    names
        .iter()
        .any(|name| File::open(path.join(name)).is_ok_and(is_locked))
}

fn names_in(path: &Path) -> Vec<String> {
    let mut names = sorted_names(path).unwrap_or_default();
    names.retain(|name| !name.starts_with(DRAFT_PREFIX));
    names
}

/// Fails unless this run may write into a folder.
fn admit(path: &Path, run: &Run, append: bool) -> Result<()> {
    if path.exists() && !path.is_dir() {
        bail!("{}: it is a file, and a trace is a folder", path.display());
    }
    let names = names_in(path);
    if names.iter().all(|name| name == MARKER) {
        return Ok(());
    }
    if !path.join(MARKER).exists() {
        bail!(
            "{}: the folder is not empty and is no trace; choose a new or empty one",
            path.display()
        );
    }

    let earlier = Trace::runs_in(path)?;
    // A process that only may be running does not count, so a doubt leaves the trace as it is.
    let is_live = has_recorder(path) || names.iter().any(|name| is_alive(&path.join(name)));
    if !append && !belongs_with(run, &earlier, is_live) {
        bail!(
            "{}: it already holds a trace, which was left as it is; choose another folder, or add \
             to it with --append",
            path.display()
        );
    }
    Ok(())
}

/// Whether a run is part of the trace that earlier runs have begun.
fn belongs_with(run: &Run, earlier: &[Run], is_live: bool) -> bool {
    if run.job.is_empty() {
        return is_live;
    }
    let is_same_job = |other: &Run| other.job == run.job;
    // A rank that is already there shows that the job is being run again.
    let is_same_rank = |other: &Run| is_same_job(other) && other.rank == run.rank;
    if earlier.iter().any(is_same_rank) {
        return false;
    }
    is_live || (!earlier.is_empty() && earlier.iter().all(is_same_job))
}

/// `hsatap-PROGRAM`, then the job's ID if there is one, then a number if that name is taken.
fn default_path(run: &Run) -> PathBuf {
    let program = run.command[0].rsplit('/').next().unwrap_or_default();
    let stem = format!("hsatap-{}-{}", files::plain(program), run.job);
    let stem = stem.trim_end_matches('-');
    let is_free = |path: &Path| {
        if run.job.is_empty() {
            path.symlink_metadata().is_err()
        } else {
            admit(path, run, false).is_ok()
        }
    };

    let mut path = PathBuf::from(stem);
    let mut number = 1;
    while !is_free(&path) {
        number += 1;
        path = format!("{stem}-{number}").into();
    }
    path
}

/// Makes a file appear whole and locked. It fails if the name is taken.
fn publish(folder: &Path, name: &str, contents: &[u8]) -> io::Result<File> {
    let mut draft = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        // Only the kind is kept, because the message has the draft's random name.
        .map_err(|error| error.kind())?;
    // Some network file systems have no locks.
    let _ = flock(draft.as_file(), FlockOperation::NonBlockingLockExclusive);
    draft.as_file_mut().write_all(contents)?;
    Ok(draft.persist_noclobber(folder.join(name))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(job: &str, rank: &str) -> Run {
        Run {
            job: job.into(),
            rank: rank.into(),
            ..Run::default()
        }
    }

    #[test]
    fn a_rank_joins_its_own_job_once_and_another_only_while_that_runs() {
        let earlier = [rank("a", "0")];
        for is_live in [false, true] {
            assert!(belongs_with(&rank("a", "1"), &earlier, is_live));
            assert!(!belongs_with(&rank("a", "0"), &earlier, is_live));
            assert_eq!(belongs_with(&rank("b", "0"), &earlier, is_live), is_live);
            assert_eq!(belongs_with(&rank("", ""), &earlier, is_live), is_live);
        }
    }

    #[test]
    fn a_folder_is_removed_by_the_command_that_made_it_and_recorded_nothing() {
        let parent = tempfile::tempdir().unwrap();
        let path = parent.path().join("t");
        let first = Folder::create(&path, Run::default()).unwrap();
        let second = Folder::create(&path, Run::default()).unwrap();
        assert!(!first.is_empty());

        second.give_up();
        assert!(has_recorder(&path));
        first.give_up();
        assert!(!path.exists());
    }
}
