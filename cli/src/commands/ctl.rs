//! `ctl`: asks the live processes of a trace to pause or resume, through their state files.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use hsatap_analysis::units::count;
use hsatap_analysis::{is_alive, trace};
use hsatap_format::files::{PROCESS_PREFIX, STATE};
use hsatap_format::state::{REPLY_OFFSET, REQUEST_OFFSET, STATE_LEN, WAKE_OFFSET};

use crate::print::output::say;

/// A process looks at least once a second, even if it cannot be woken.
const PATIENCE: Duration = Duration::from_secs(3);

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

fn word(file: &File, offset: usize) -> io::Result<u32> {
    let mut bytes = [0; 4];
    file.read_exact_at(&mut bytes, offset as u64)
        .map(|()| u32::from_le_bytes(bytes))
}

/// Leaves a request, and returns it with the file.
fn ask(folder: &Path, pause: bool) -> io::Result<(File, u32)> {
    let file = File::options()
        .read(true)
        .write(true)
        .open(folder.join(STATE))?;
    let request = (word(&file, REQUEST_OFFSET)? | 1).wrapping_add(1) | u32::from(pause);
    file.write_all_at(&request.to_le_bytes(), REQUEST_OFFSET as u64)?;
    file.write_all_at(
        &word(&file, WAKE_OFFSET)?.wrapping_add(1).to_le_bytes(),
        WAKE_OFFSET as u64,
    )?;
    // SAFETY: the mapping is new, only the kernel looks at it, and it is removed again.
    unsafe {
        let start = libc::mmap(
            std::ptr::null_mut(),
            STATE_LEN,
            libc::PROT_READ,
            libc::MAP_SHARED,
            file.as_raw_fd(),
            0,
        );
        if start != libc::MAP_FAILED {
            libc::syscall(
                libc::SYS_futex,
                start.byte_add(WAKE_OFFSET),
                libc::FUTEX_WAKE,
                i32::MAX,
            );
            libc::munmap(start, STATE_LEN);
        }
    }
    Ok((file, request))
}

pub fn run(Arguments { trace, action }: &Arguments) -> Result<()> {
    let names = trace::contents(trace)?;
    let all: Vec<PathBuf> = names
        .iter()
        .filter(|name| name.starts_with(PROCESS_PREFIX))
        .map(|name| trace.join(name))
        .collect();
    let mut asked = Vec::new();
    for folder in all.iter().filter(|folder| is_alive(folder)) {
        asked.push((
            folder,
            ask(folder, *action == Action::Pause)
                .with_context(|| folder.join(STATE).display().to_string())?,
        ));
    }
    let (total, start) = (asked.len(), Instant::now());
    let mut answered = 0;
    while !asked.is_empty() && start.elapsed() < PATIENCE {
        answered += asked
            .extract_if(.., |(_, (file, request))| {
                word(file, REPLY_OFFSET).is_ok_and(|reply| reply == *request)
            })
            .count();
        asked.retain(|(folder, _)| is_alive(folder));
        std::thread::sleep(Duration::from_micros(200));
    }
    match asked.first() {
        _ if all.is_empty() => {
            bail!(
                "{}: no process has begun to record there yet",
                trace.display()
            )
        }
        None if answered == 0 => {
            bail!(
                "{}: the run is over: no process is recording there",
                trace.display()
            )
        }
        Some((folder, _)) if answered == 0 => bail!(
            "{}: no answer; the process is stopped, or has not used the GPU yet",
            folder.display()
        ),
        Some(_) => say(format_args!(
            "{} of {total} did not answer, and will follow when they next run",
            asked.len()
        )),
        None => {}
    }
    say(format_args!(
        "{} {}",
        if *action == Action::Pause {
            "paused"
        } else {
            "resumed"
        },
        count(answered as u64, "process")
    ));
    Ok(())
}
