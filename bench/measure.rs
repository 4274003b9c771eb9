//! Samples, their summaries, and timed commands.

use std::fmt::Display;
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::support::signal;

/// How long a command runs while the others that it is compared with are stopped.
const TIME_SLICE_MS: i32 = 25;

/// Repeated measurements of one thing.
#[derive(Clone, Default)]
pub struct Sample(Vec<f64>);

/// A median, and the ends of its 95% interval.
pub struct Interval {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl FromIterator<f64> for Sample {
    fn from_iter<Values: IntoIterator<Item = f64>>(values: Values) -> Self {
        Self(values.into_iter().collect())
    }
}

impl Sample {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    /// The ends are order statistics, so nothing is assumed about the noise. Fewer than 9 values
    /// give their range.
    pub fn interval(&self) -> Interval {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        let values_inside = 1.96 * (count as f64).sqrt() + 1.0;
        let values_below = ((count as f64 - values_inside) / 2.0).max(0.0) as usize;
        Interval {
            low: sorted[values_below],
            median: (sorted[count / 2] + sorted[(count - 1) / 2]) / 2.0,
            high: sorted[count - 1 - values_below],
        }
    }

    pub fn median(&self) -> f64 {
        self.interval().median
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    /// Combines the values of the same rounds.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let pairs = self.0.iter().zip(&other.0);
        pairs.map(|(a, b)| combine(*a, *b)).collect()
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.with(other, |a, b| a - b)
    }

    pub fn divided_by(&self, other: &Self) -> Self {
        self.with(other, |a, b| a / b)
    }

    pub fn show(&self, decimals: usize) -> String {
        let Interval { low, median, high } = self.interval();
        format!("{median:.decimals$} ({low:.decimals$} to {high:.decimals$})")
    }
}

/// The order of the arms in one round. Every other round is backwards, and each pair of rounds
/// starts one further on, so that no arm always follows the same other.
pub fn order(arms: usize, round: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..arms);
    order.rotate_left(round / 2 % arms);
    if round % 2 == 1 {
        order.reverse();
    }
    order
}

/// Starts a table in Markdown. `headings` has a `|` between each two.
pub fn table(title: &str, headings: &str) {
    println!("\n### {title}\n");
    println!("| {} |", headings.replace('|', " | "));
    println!("|{}", "---|".repeat(headings.split('|').count()));
}

pub fn row(cells: &[&dyn Display]) {
    let cells: Vec<String> = cells.iter().map(ToString::to_string).collect();
    println!("| {} |", cells.join(" | "));
}

/// What a command took.
pub struct Cost {
    pub seconds: f64,
    /// Its peak resident memory.
    pub megabytes: f64,
}

fn spawn_quietly(command: &mut Command) -> Child {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().expect("the command starts")
}

/// Runs a command to its end.
#[allow(clippy::zombie_processes)] // `wait4` reaps it.
pub fn timed(command: &mut Command) -> Cost {
    let start = Instant::now();
    let child = spawn_quietly(command);
    let mut status = 0;
    // SAFETY: zeroes are a valid `rusage`.
    let mut usage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values.
    unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) };
    assert_eq!(status, 0, "{command:?} failed");
    Cost {
        seconds: start.elapsed().as_secs_f64(),
        megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    }
}

/// A command that runs only when it is given a slice of time. It leads a process group.
struct Sliced {
    child: Child,
    /// It becomes readable when the command ends.
    pidfd: OwnedFd,
    seconds: f64,
    has_ended: bool,
}

impl Sliced {
    fn start(mut command: Command) -> Self {
        let child = spawn_quietly(&mut command);
        signal(-(child.id() as i32), libc::SIGSTOP);
        let pidfd = pidfd_open(Pid::from_child(&child), PidfdFlags::empty());
        Self {
            child,
            pidfd: pidfd.expect("pidfd_open needs Linux 5.3"),
            seconds: 0.0,
            has_ended: false,
        }
    }

    fn run_slice(&mut self) {
        let group = -(self.child.id() as i32);
        let mut ending = libc::pollfd {
            fd: self.pidfd.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        let start = Instant::now();
        signal(group, libc::SIGCONT);
        // SAFETY: it is given one valid entry.
        unsafe { libc::poll(&mut ending, 1, TIME_SLICE_MS) };
        signal(group, libc::SIGSTOP);
        self.seconds += start.elapsed().as_secs_f64();

        if let Some(status) = self.child.try_wait().expect("it is our child") {
            assert!(status.success(), "a measured program failed: {status}");
            self.has_ended = true;
        }
    }
}

/// Runs commands to their ends, one at a time in short slices, so that all meet the same machine.
/// Returns the seconds for which each was let run.
pub fn timed_in_slices<const N: usize>(commands: [Command; N]) -> [f64; N] {
    let mut all = commands.map(Sliced::start);
    let mut round = 0;
    while all.iter().any(|command| !command.has_ended) {
        for index in order(N, round) {
            if !all[index].has_ended {
                all[index].run_slice();
            }
        }
        round += 1;
    }
    all.map(|command| command.seconds)
}
