//! What is found about a job's ranks, and its words.

use hsatap_trace::names::ShortNames;
use hsatap_trace::units::time;

use super::cause::Cause;
use super::words::{Subject, sentence};

/// A rank that holds the others up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Straggler<'t> {
    /// Its rank.
    pub rank: u32,
    /// The ranks that are about as late.
    pub also: Vec<u32>,
    /// How much longer the median other rank waits than it does.
    pub cost: u64,
    /// The time that this is a part of.
    pub whole: u64,
    /// What it does differently.
    pub cause: Cause<'t>,
    /// Whether the others were seen to wait. If not, it was found from the shape of the steps.
    pub is_seen_in_collectives: bool,
}

/// Whether a job waits for one of its ranks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict<'t> {
    /// It does.
    Straggler(Straggler<'t>),
    /// The ranks wait for each other, but not for the same one all along.
    #[non_exhaustive]
    Changing {
        /// How long the median rank waits.
        wait: u64,
        /// The time that this is a part of.
        whole: u64,
    },
    /// No rank is waited for much.
    #[non_exhaustive]
    Even {
        /// How long the median rank waits.
        wait: u64,
        /// The time that this is a part of.
        whole: u64,
    },
    /// It cannot be told, for this reason.
    Unknown(&'static str),
}

fn share(part: u64, whole: u64) -> String {
    let percent = 100.0 * part as f64 / whole.max(1) as f64;
    format!("{} ({:.0}% of the time)", time(part), percent.min(100.0))
}

impl<'t> Verdict<'t> {
    /// The straggler, if there is one.
    pub fn straggler(&self) -> Option<&Straggler<'t>> {
        match self {
            Self::Straggler(straggler) => Some(straggler),
            _ => None,
        }
    }

    /// A fixed word for it.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Straggler(_) => "straggler",
            Self::Changing { .. } => "changing",
            Self::Even { .. } => "none",
            Self::Unknown(_) => "unknown",
        }
    }

    /// It in a sentence or two.
    pub fn describe(&self, names: &ShortNames) -> String {
        match self {
            Self::Straggler(straggler) => straggler.describe(names),
            Self::Changing { wait, whole } => format!(
                "The slowest rank changes from step to step. A rank waits {} for the others.",
                share(*wait, *whole)
            ),
            Self::Even { wait, whole } => format!(
                "No rank holds the job up. A rank waits {} for the others.",
                share(*wait, *whole)
            ),
            Self::Unknown(reason) => {
                format!("It cannot be told whether the job waits for a rank: {reason}.")
            }
        }
    }
}

impl Straggler<'_> {
    fn describe(&self, names: &ShortNames) -> String {
        let rank = self.rank;
        let cost = share(self.cost, self.whole);
        let cause = sentence(&self.cause.describe(names));
        let mut text = if self.is_seen_in_collectives {
            format!("The other ranks wait {cost} for rank {rank}. {cause}")
        } else {
            format!("Rank {rank} is {cost} behind the others, by the shape of its steps. {cause}")
        };
        if !self.also.is_empty() {
            let also = Subject(&self.also);
            let verb = also.verb("is", "are");
            text = format!(
                "{text} {}",
                sentence(&format!("{also} {verb} about as late"))
            );
        }
        text
    }
}

/// Something that stops a job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stall {
    /// A fixed word for why: `never_called`, `died`, `exited`, `fault`, `kernel`, `not_traced`,
    /// `mismatch`, `skipped`, `order` or `unknown`.
    pub cause: &'static str,
    /// The ranks that it is put down to.
    pub ranks: Vec<u32>,
    /// The ranks that wait, or that agree with each other.
    pub others: Vec<u32>,
    /// All of it in a sentence.
    pub text: String,
}
