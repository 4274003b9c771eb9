//! Samples, their summaries, and timed commands.

use std::process::{Command, Stdio};
use std::time::Instant;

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

    /// Combines the values of the same rounds.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| combine(*a, *b)).collect())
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
        (if round.is_multiple_of(2) { place } else { arms - 1 - place } + round / 2) % arms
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
    let child =
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("the command starts");
    // SAFETY: both are valid places for the results, and zeroes are a valid `rusage`.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0, "{command:?} failed");
    (start.elapsed().as_secs_f64(), usage.ru_maxrss as f64 * 1024.0 / 1e6)
}
