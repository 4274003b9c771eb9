//! Samples, their summaries, and timed commands.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::support::{Case, run, signal};

/// Repeated measurements of one thing.
#[derive(Clone, Default)]
pub struct Sample(pub Vec<f64>);

impl Sample {
    /// The low end of the median's 95% interval, the median, and the high end. They are order
    /// statistics, so nothing is assumed about the noise. Fewer than 9 values give their range.
    pub fn interval(&self) -> [f64; 3] {
        let (mut sorted, count) = (self.0.clone(), self.0.len());
        sorted.sort_by(f64::total_cmp);
        let rank = ((count as f64 - 1.96 * (count as f64).sqrt() - 1.0) / 2.0).max(0.0) as usize;
        [
            sorted[rank],
            (sorted[count / 2] + sorted[(count - 1) / 2]) / 2.0,
            sorted[count - 1 - rank],
        ]
    }

    pub fn median(&self) -> f64 {
        self.interval()[1]
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    /// Combines the values of the same rounds.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self(
            self.0
                .iter()
                .zip(&other.0)
                .map(|(a, b)| combine(*a, *b))
                .collect(),
        )
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.with(other, |a, b| a - b)
    }

    pub fn show(&self, decimals: usize) -> String {
        let [low, median, high] = self.interval();
        format!("{median:.decimals$} ({low:.decimals$} to {high:.decimals$})")
    }
}

/// The order of the arms in one round. It turns, so that none always follows the same other.
pub fn turns(arms: usize, round: usize) -> impl Iterator<Item = usize> {
    (0..arms).map(move |place| {
        (if round.is_multiple_of(2) {
            place
        } else {
            arms - 1 - place
        } + round / 2)
            % arms
    })
}

/// Starts a table in Markdown.
pub fn table(title: &str, headings: &str) {
    println!(
        "\n### {title}\n\n| {} |\n|{}",
        headings.replace('|', " | "),
        "---|".repeat(headings.split('|').count())
    );
}

pub fn row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}

/// Runs a command to its end. Returns the seconds that it took, and its peak resident megabytes.
#[allow(clippy::zombie_processes)] // `wait4` reaps it.
pub fn timed(command: &mut Command) -> (f64, f64) {
    let start = Instant::now();
    let child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("the command starts");
    // SAFETY: both are valid places for the results, and zeroes are a valid `rusage`.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0, "{command:?} failed");
    (
        start.elapsed().as_secs_f64(),
        usage.ru_maxrss as f64 * 1024.0 / 1e6,
    )
}

/// Runs commands to their ends, in turns of 25 ms while the others are stopped, so that all meet the
/// same machine. Each must lead a process group. Returns the seconds for which each was let run.
pub fn timed_in_turns<const N: usize>(commands: [Command; N]) -> [f64; N] {
    const TURN_MS: i32 = 25;
    let mut running = commands.map(|mut command| {
        let child = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("it starts");
        signal(-(child.id() as i32), libc::SIGSTOP);
        // SAFETY: the call takes no pointer, and its descriptor is checked before it is owned.
        let handle = unsafe {
            let handle = libc::syscall(libc::SYS_pidfd_open, child.id(), 0);
            assert!(handle >= 0, "pidfd_open needs Linux 5.3");
            OwnedFd::from_raw_fd(handle as i32)
        };
        Some((child, handle))
    });
    let mut seconds = [0.0; N];
    for place in (0..).flat_map(|round| turns(N, round)) {
        if running.iter().all(Option::is_none) {
            break;
        }
        let Some((child, handle)) = &mut running[place] else {
            continue;
        };
        let (group, start) = (-(child.id() as i32), Instant::now());
        let mut ending = libc::pollfd {
            fd: handle.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        signal(group, libc::SIGCONT);
        // SAFETY: it is given one valid entry.
        unsafe { libc::poll(&mut ending, 1, TURN_MS) };
        signal(group, libc::SIGSTOP);
        seconds[place] += start.elapsed().as_secs_f64();
        if let Some(status) = child.try_wait().expect("it is our child") {
            assert!(status.success(), "a measured program failed: {status}");
            running[place] = None;
        }
    }
    seconds
}

/// The size of the files in a folder.
pub fn bytes_in(case: &Case, path: &str) -> f64 {
    let sizes = run(case
        .host("find")
        .args([path, "-type", "f", "-printf", "%s\\n"]))
    .ok()
    .out;
    sizes
        .lines()
        .filter_map(|size| size.parse::<f64>().ok())
        .sum()
}
