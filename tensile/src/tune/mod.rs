//! Looks for solutions that are faster than a library's own choice.
//!
//! Each candidate is timed once. The best few then meet the default in fresh rounds, so that a lucky
//! first time wins nothing. `candidates` lists them, and `timer` runs the bench tool.

mod candidates;
mod timer;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::Result;
use crate::bench::Bench;

pub use candidates::{Candidate, candidates};
pub use timer::Timer;

/// How many of a problem's candidates meet the default.
const FINALISTS: usize = 2;
/// A winner is faster in each of its rounds than the default in any. If the two are alike, that
/// happens once in 252 times.
const ROUNDS: u32 = 5;
/// The least share of the default's median time that a winner saves.
const LEAST_GAIN: f64 = 0.02;

/// One problem to tune.
pub struct Contest {
    /// The problem, with the choice left to the library.
    pub bench: Bench,
    /// The other solutions, the most promising first.
    pub candidates: Vec<Candidate>,
}

/// What came of one problem.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// How many candidates were tried, also in earlier runs.
    pub tried: usize,
    /// The default's median time in microseconds.
    pub default: Option<f64>,
    /// The place among the candidates and the median time of one that beat it beyond noise.
    pub winner: Option<(usize, f64)>,
    /// Whether the time ran out before all rounds that were due.
    pub is_cut_short: bool,
}

/// What times the problems.
pub trait Stopwatch {
    /// The microseconds of one call in some round, or `None` if the solution cannot do the problem.
    fn time(&mut self, bench: &Bench, round: u32) -> Result<Option<f64>>;
    /// Whether it knows that time without running anything.
    fn remembers(&self, bench: &Bench, round: u32) -> bool;
}

/// A stopwatch within a budget.
struct Budgeted<'a, S> {
    stopwatch: &'a mut S,
    start: Instant,
    budget: Duration,
    runs: u32,
    progress: &'a dyn Fn(),
}

impl<S: Stopwatch> Budgeted<'_, S> {
    /// Gives `None` if the budget has no room for this run and `reserved` more.
    fn time(&mut self, bench: &Bench, round: u32, reserved: u32) -> Result<Option<Option<f64>>> {
        if !self.stopwatch.remembers(bench, round) {
            let spent = self.start.elapsed();
            // The final rounds get at most half, so that a short budget still tries something.
            let reserve = (spent / self.runs.max(1) * reserved).min(self.budget / 2);
            if spent + reserve >= self.budget {
                return Ok(None);
            }
            self.runs += 1;
        }
        let time = self.stopwatch.time(bench, round)?;
        (self.progress)();
        Ok(Some(time))
    }
}

/// The most times that tuning some problems takes.
pub fn most_runs(contests: &[Contest]) -> u64 {
    let first = contests.iter().map(|contest| contest.candidates.len() + 1);
    first.sum::<usize>() as u64 + u64::from(final_runs(contests))
}

fn final_runs(contests: &[Contest]) -> u32 {
    (contests.len() * (FINALISTS + 1)) as u32 * ROUNDS
}

/// Tunes some problems. No run begins after the budget is spent. `progress` counts the runs.
pub fn tune(
    contests: &[Contest],
    stopwatch: &mut impl Stopwatch,
    budget: Duration,
    progress: &dyn Fn(),
) -> Result<Vec<Outcome>> {
    let mut timer = Budgeted {
        stopwatch,
        start: Instant::now(),
        budget,
        runs: 0,
        progress,
    };
    let mut defaults = Vec::new();
    for contest in contests {
        defaults.push(timer.time(&contest.bench, 0, 0)?);
    }

    // The problems take turns, so that each gets its best candidates tried.
    let mut first_times = vec![BTreeMap::new(); contests.len()];
    let most = contests
        .iter()
        .map(|contest| contest.candidates.len())
        .max();
    for place in 0..most.unwrap_or(0) {
        for (index, contest) in contests.iter().enumerate() {
            if place < contest.candidates.len()
                && defaults[index].flatten().is_some()
                && let Some(time) = timer.time(&contest.pinned(place), 0, final_runs(contests))?
            {
                first_times[index].insert(place, time);
            }
        }
    }

    let mut outcomes = Vec::new();
    for ((contest, default), times) in contests.iter().zip(defaults).zip(first_times) {
        let mut outcome = Outcome {
            tried: times.len(),
            default: default.flatten(),
            winner: None,
            is_cut_short: default.is_none(),
        };
        if let Some(default) = outcome.default {
            contest.decide(&finalists(&times, default), &mut timer, &mut outcome)?;
            outcome.is_cut_short |= times.len() < contest.candidates.len();
        }
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// The places of the fastest candidates that seemed to beat the default.
fn finalists(times: &BTreeMap<usize, Option<f64>>, default: f64) -> Vec<usize> {
    let mut timed = Vec::from_iter(
        times
            .iter()
            .filter_map(|(place, time)| Some((*place, (*time)?))),
    );
    timed.retain(|(_, time)| *time < default);
    timed.sort_by(|left, right| left.1.total_cmp(&right.1));
    timed
        .iter()
        .take(FINALISTS)
        .map(|(place, _)| *place)
        .collect()
}

impl Contest {
    fn pinned(&self, place: usize) -> Bench {
        let mut bench = self.bench.clone();
        bench.pin(self.candidates[place].number, None);
        bench
    }

    fn decide(
        &self,
        finalists: &[usize],
        timer: &mut Budgeted<impl Stopwatch>,
        outcome: &mut Outcome,
    ) -> Result {
        if finalists.is_empty() {
            return Ok(());
        }
        let mut benches = vec![self.bench.clone()];
        benches.extend(finalists.iter().map(|place| self.pinned(*place)));

        // Each round has all of them, so that a GPU that warms up slows all alike.
        let mut times = vec![Vec::new(); benches.len()];
        for round in 1..=ROUNDS {
            for (bench, own_times) in benches.iter().zip(&mut times) {
                let Some(time) = timer.time(bench, round, 0)? else {
                    outcome.is_cut_short = true;
                    return Ok(());
                };
                own_times.extend(time);
            }
        }

        let Some(default) = Spread::of(&mut times[0]) else {
            return Ok(());
        };
        outcome.default = Some(default.median);
        for (place, own_times) in finalists.iter().zip(&mut times[1..]) {
            let winning = Spread::of(own_times).filter(|own| own.beats(&default));
            if let Some(own) = winning
                && outcome.winner.is_none_or(|(_, best)| own.median < best)
            {
                outcome.winner = Some((*place, own.median));
            }
        }
        Ok(())
    }
}

/// The times of all rounds.
struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    /// It is `None` if a round failed.
    fn of(times: &mut [f64]) -> Option<Self> {
        times.sort_by(f64::total_cmp);
        Some(Self {
            most: *times.get(ROUNDS as usize - 1)?,
            least: times[0],
            median: times[times.len() / 2],
        })
    }

    fn beats(&self, other: &Self) -> bool {
        self.most < other.least && self.median <= other.median * (1.0 - LEAST_GAIN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gemm::samples::{Launch, SGEMM};
    use crate::name::Name;

    /// The times of the default and of one candidate, by round.
    struct Scripted([[f64; 6]; 2]);

    impl Stopwatch for Scripted {
        fn time(&mut self, bench: &Bench, round: u32) -> Result<Option<f64>> {
            let is_pinned = bench.line().contains("--solution_index");
            Ok(Some(self.0[usize::from(is_pinned)][round as usize]))
        }

        fn remembers(&self, _: &Bench, _: u32) -> bool {
            false
        }
    }

    fn outcome(candidate: [f64; 6], budget: Duration) -> Outcome {
        let launch = Launch::assembly();
        let problem = launch.problem(SGEMM).unwrap();
        let name = Name::parse(SGEMM).unwrap();
        let contests = [Contest {
            bench: Bench::new(&problem, &name, &launch.tuning(SGEMM)).unwrap(),
            candidates: vec![Candidate {
                index: 3,
                number: 4,
                kernel: SGEMM.into(),
            }],
        }];
        let mut stopwatch = Scripted([[100.0, 100.0, 101.0, 99.5, 100.0, 103.0], candidate]);
        tune(&contests, &mut stopwatch, budget, &|| {})
            .unwrap()
            .remove(0)
    }

    #[test]
    fn only_a_gain_beyond_noise_wins() {
        let winner = |times| outcome(times, Duration::MAX).winner;
        assert_eq!(winner([90.0; 6]), Some((0, 90.0)));
        // A lucky first time; one round among the default's; a sure gain of 1%.
        assert_eq!(winner([50.0, 100.0, 100.0, 100.0, 100.0, 100.0]), None);
        assert_eq!(winner([90.0, 90.0, 90.0, 99.9, 90.0, 90.0]), None);
        assert_eq!(winner([99.0; 6]), None);
    }

    #[test]
    fn with_no_time_nothing_runs() {
        let outcome = outcome([90.0; 6], Duration::ZERO);
        assert_eq!((outcome.tried, outcome.winner), (0, None));
        assert!(outcome.is_cut_short);
    }
}
