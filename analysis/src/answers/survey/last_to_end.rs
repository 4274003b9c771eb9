//! Which rank of a job ended last. In lock-step all end together, so this names no straggler.

use super::Survey;

/// The rank whose kernels ended last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LateRank {
    /// Its rank.
    pub rank: u32,
    /// How many nanoseconds after the median of the other ranks' ends.
    pub lag: u64,
}

/// When the last kernel of a process with a rank ended. They sort by that time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Finish {
    time: u64,
    rank: u32,
}

impl Survey<'_> {
    /// The rank whose kernels ended last, if two ranks or more ran kernels.
    pub fn late_rank(&self) -> Option<LateRank> {
        let mut finishes = Vec::new();
        for activity in &self.processes {
            if let Some(rank) = activity.process.rank()
                && let Some(span) = activity.kernel_span()
            {
                let time = span.end;
                finishes.push(Finish { time, rank });
            }
        }
        finishes.sort_unstable();

        let last = finishes.pop()?;
        // A rank can have several processes, and is not compared with itself.
        finishes.retain(|other| other.rank != last.rank);
        let median = finishes.get(finishes.len() / 2)?;
        Some(LateRank {
            rank: last.rank,
            lag: last.time - median.time,
        })
    }

    /// [`Self::late_rank`] as a rank and its lag.
    pub fn latest_rank(&self) -> Option<(u32, u64)> {
        self.late_rank().map(|late| (late.rank, late.lag))
    }
}
