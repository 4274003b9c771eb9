//! Claims a trace folder for one command. The ranks of a job, and commands that run at the same
//! time, share a folder; an earlier trace is added to only on request.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hsatap_analysis::{Trace, is_alive};
use hsatap_format::entry::{Run, RunEnd};
use hsatap_format::files::{self, MARKER, RUN_PREFIX, SCHEMA_PREFIX};
use hsatap_format::frame;
use hsatap_format::options::RANK_VARIABLES;

/// Together these tell one launcher's job from another.
const JOB_VARIABLES: [&str; 9] = [
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "PMIX_NAMESPACE",
    "OMPI_MCA_ess_base_jobid",
    "PMI_JOBID",
    "TORCHELASTIC_RUN_ID",
    "MASTER_ADDR",
    "MASTER_PORT",
    "WORLD_SIZE",
];

pub struct Folder {
    pub path: PathBuf,
    /// Whether we made it.
    is_new: bool,
    run_path: PathBuf,
    /// It is locked for as long as the command runs.
    run_file: File,
}

fn lock(file: &File, kind: libc::c_int) -> io::Result<()> {
    // SAFETY: it takes no pointer.
    if unsafe { libc::flock(file.as_raw_fd(), kind | libc::LOCK_NB) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// The most that the wall clock is off by, as the time service has told the kernel, or 0.
fn clock_error() -> u64 {
    // SAFETY: with no mode set the call only reads, and zeroes are a valid `timex`.
    let (state, found) = unsafe {
        let mut found: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut found), found)
    };
    if state < 0 || state == libc::TIME_ERROR {
        0
    } else {
        found.maxerror.max(1) as u64 * 1000
    }
}

fn describe(command: &[OsString]) -> Run {
    let variable = |name: &&str| std::env::var(name).ok();
    let rank = RANK_VARIABLES.iter().find_map(variable).unwrap_or_default();
    let job = JOB_VARIABLES
        .iter()
        .filter_map(variable)
        .collect::<Vec<_>>()
        .join(" ");
    let restart =
        variable(&"TORCHELASTIC_RESTART_COUNT").filter(|count| count != "0" && !rank.is_empty());
    Run {
        host: files::host_name(),
        command: command
            .iter()
            .map(|word| word.to_string_lossy().into())
            .collect(),
        job: if rank.is_empty() {
            String::new()
        } else {
            format!("{:08x}", frame::checksum(job.as_bytes()))
        },
        rank: restart.map_or(rank.clone(), |count| format!("{rank}.{count}")),
        clock_error: clock_error(),
    }
}

fn names_in(path: &Path) -> Vec<String> {
    let names = path
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|item| item.file_name().to_string_lossy().into_owned());
    names.filter(|name| !name.starts_with(".hsatap-")).collect()
}

/// Whether a `record` is running a command into this folder.
fn has_recorder(path: &Path) -> bool {
    let is_held = |file: File| {
        lock(&file, libc::LOCK_SH).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    };
    names_in(path)
        .iter()
        .any(|name| name.starts_with(RUN_PREFIX) && File::open(path.join(name)).is_ok_and(is_held))
}

/// Fails unless this run may write into a folder.
fn admit(path: &Path, run: &Run, append: bool) -> Result<()> {
    let names = names_in(path);
    if path.exists() && !path.is_dir() {
        bail!("{}: it is a file, and a trace is a folder", path.display());
    } else if names.iter().all(|name| name == MARKER) {
        return Ok(());
    } else if !path.join(MARKER).exists() {
        bail!(
            "{}: the folder is not empty and is no trace; choose a new or empty one",
            path.display()
        );
    }
    let earlier = Trace::runs_in(path)?;
    let same_job = !run.job.is_empty()
        && !earlier.is_empty()
        && earlier.iter().all(|other| other.job == run.job);
    // A rank that is already there shows that the job is being run again.
    let repeats = !run.job.is_empty()
        && earlier
            .iter()
            .any(|other| other.rank == run.rank && other.job == run.job);
    let is_live = has_recorder(path) || names.iter().any(|name| is_alive(&path.join(name)));
    if !append && (repeats || !same_job && !is_live) {
        bail!(
            "{}: it already holds a trace, which was left as it is; choose another folder, or add to it with --append",
            path.display()
        );
    }
    Ok(())
}

fn default_path(run: &Run) -> PathBuf {
    let program = files::plain(run.command[0].rsplit('/').next().unwrap_or_default());
    let stem = [format!("hsatap-{program}"), run.job.clone()]
        .join("-")
        .trim_end_matches('-')
        .to_string();
    let names = (1..).map(|number| {
        PathBuf::from(if number == 1 {
            stem.clone()
        } else {
            format!("{stem}-{number}")
        })
    });
    let is_free = |path: &PathBuf| {
        if run.job.is_empty() {
            path.symlink_metadata().is_err()
        } else {
            admit(path, run, false).is_ok()
        }
    };
    names.into_iter().find(is_free).unwrap_or_default()
}

/// Makes a file appear whole and locked.
fn publish(folder: &Path, name: &str, contents: &[u8]) -> io::Result<File> {
    let mut builder = tempfile::Builder::new();
    let builder = builder
        .prefix(".hsatap-")
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut draft = builder.tempfile_in(folder).map_err(|error| error.kind())?;
    // Some network file systems have no locks.
    let _ = lock(draft.as_file(), libc::LOCK_EX);
    draft.as_file_mut().write_all(contents)?;
    draft
        .persist_noclobber(folder.join(name))
        .map_err(|error| error.error)
}

impl Folder {
    pub fn claim(given: Option<&Path>, append: bool, command: &[OsString]) -> Result<Self> {
        let run = describe(command);
        let path = given.map_or_else(|| default_path(&run), Path::to_owned);
        admit(&path, &run, append)?;
        let (is_new, stem) = (
            !path.exists(),
            format!(
                "{RUN_PREFIX}{}-{}",
                files::plain(&run.host),
                std::process::id()
            ),
        );
        let contents = frame::file_of(&[run.into()]);
        let is_taken = |result: &io::Result<File>| {
            result
                .as_ref()
                .is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
        };
        let create = || {
            fs::create_dir_all(&path)?;
            Some(publish(&path, MARKER, &frame::file_of(&[])))
                .filter(|made| !is_taken(made))
                .transpose()?;
            let mut tries = (0..)
                .map(|number| format!("{stem}-{number}"))
                .map(|name| (publish(&path, &name, &contents), name));
            let (file, name) = tries
                .find(|(made, _)| !is_taken(made))
                .ok_or(io::ErrorKind::AlreadyExists)?;
            io::Result::Ok((file?, path.join(name)))
        };
        let (run_file, run_path) =
            create().with_context(|| format!("{}: cannot write a trace there", path.display()))?;
        Ok(Self {
            path,
            is_new,
            run_path,
            run_file,
        })
    }

    /// Notes how the command ended.
    pub fn end(&mut self, status: ExitStatus, duration: Duration) -> io::Result<()> {
        let mut bytes = Vec::new();
        frame::put(
            &mut bytes,
            &RunEnd {
                status: status.into_raw() as u32,
                duration: duration.as_nanos() as u64,
            }
            .into(),
        );
        self.run_file
            .write_all(&bytes)
            .and(lock(&self.run_file, libc::LOCK_UN).or(Ok(())))
    }

    pub fn has_other_recorders(&self) -> bool {
        has_recorder(&self.path)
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
        if self.is_empty() {
            names_in(&self.path)
                .iter()
                .for_each(|name| drop(fs::remove_file(self.path.join(name))));
            let _ = self.is_new && fs::remove_dir(&self.path).is_ok();
        }
    }
}
