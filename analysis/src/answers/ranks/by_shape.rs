//! Finds the straggler of a job whose ranks meet where the trace does not see it, as in MPI.
//!
//! Time at such a barrier looks like any other host code. So a rank can be told only by its kernels,
//! by its calls, or by when it began.

use super::cause::{Cause, Comparison, Spending};
use super::members::{Member, Members};
use super::verdict::{Straggler, Verdict};
use crate::answers::idle::Period;
use crate::answers::statistics::median;

/// Fewer kernels than this make no steps.
const LEAST_LAUNCHES: u64 = 10;
/// Slow kernels must cost this share of the time, and be this much slower than the others'.
const LEAST_KERNEL_SHARE: f64 = 0.05;
const LEAST_SLOWDOWN: f64 = 0.1;
/// Calls vary more than kernels do, so they must cost this share of the time, and this long.
const LEAST_CALL_SHARE: f64 = 0.25;
const LEAST_CALL_NS: u64 = 100_000_000;
/// This is far more than the clocks of two hosts differ by, if anything keeps them.
const LEAST_LATE_START_NS: u64 = 1_000_000_000;

const DIFFERENT_WORK: &str = "no collectives are on record, and the ranks do different work";
const ALIKE: &str = "no collectives are on record, and the ranks' kernels and calls take equally \
                     long; a wait at another barrier looks like host code";

fn span_of(member: &Member) -> Option<Period> {
    let spans = || member.gpus().filter_map(|gpu| gpu.span);
    Some(Period {
        start: spans().map(|span| span.start).min()?,
        end: spans().map(|span| span.end).max()?,
    })
}

struct Ranks<'a, 'l, 't> {
    all: Vec<(&'a Member<'l, 't>, Period)>,
    /// The median time from a rank's first kernel to its last.
    whole: u64,
}

impl<'a, 'l, 't> Ranks<'a, 'l, 't> {
    /// The place of the rank that has most of something, with how much more than the median other.
    fn most(&self, measure: impl Fn(&Member<'l, 't>, Period) -> u64) -> Option<(usize, u64)> {
        let values = self.all.iter().map(|(member, span)| measure(member, *span));
        let mut values = Vec::from_iter(values.enumerate());
        values.sort_by_key(|(_, value)| *value);
        let (place, most) = values.pop()?;
        Some((
            place,
            most - median(values.iter().map(|(_, value)| *value)).unwrap_or(0),
        ))
    }

    fn compare(&self, place: usize) -> Comparison<'t> {
        let mut peers = Vec::from_iter(self.all.iter().map(|(member, _)| *member));
        let own = peers.remove(place);
        Comparison::new(own, &peers)
    }

    fn straggler(&self, place: usize, cost: u64, cause: Cause<'t>) -> Straggler<'t> {
        let (member, span) = self.all[place];
        let lateness = if cause == Cause::LateStart { cost } else { 0 };
        Straggler {
            rank: member.rank,
            also: Vec::new(),
            cost,
            whole: span.length().saturating_add(lateness),
            cause,
            is_seen_in_collectives: false,
        }
    }

    fn with_slow_kernels(&self) -> Option<Straggler<'t>> {
        let kernel_time = |member: &Member| Spending::of(member).kernel_time;
        let (place, extra) = self.most(|member, _| kernel_time(member))?;
        let usual = kernel_time(self.all[place].0) - extra;
        let least = (LEAST_KERNEL_SHARE * self.whole as f64).max(LEAST_SLOWDOWN * usual as f64);
        (extra as f64 > least)
            .then(|| self.straggler(place, extra, self.compare(place).slow_kernels()))
    }

    fn with_late_start(&self) -> Option<Straggler<'t>> {
        let (place, lag) = self.most(|_, span| span.start)?;
        (lag >= LEAST_LATE_START_NS).then(|| self.straggler(place, lag, Cause::LateStart))
    }

    fn with_slow_calls(&self) -> Option<Straggler<'t>> {
        let (place, _) = self.most(|member, _| Spending::of(member).unblocked_call_time())?;
        let (function, extra) = self.compare(place).worst_unblocked_call()?;
        let matters =
            extra >= LEAST_CALL_NS && extra as f64 >= LEAST_CALL_SHARE * self.whole as f64;
        matters.then(|| self.straggler(place, extra, Cause::Call(function, extra)))
    }
}

pub fn verdict<'t>(members: &Members<'_, 't>) -> Verdict<'t> {
    // A rank with other work, such as one that only coordinates, is not compared.
    let usual = median(members.all.iter().map(Member::launches)).unwrap_or(0);
    let is_usual = |member: &&Member| member.launches().abs_diff(usual) <= usual / 4;
    let alike = members.all.iter().filter(is_usual);
    let all = Vec::from_iter(alike.filter_map(|member| Some((member, span_of(member)?))));
    if usual < LEAST_LAUNCHES {
        return Verdict::Unknown("no collectives and too few kernels are on record");
    }
    if all.len() < 2 || all.len() * 2 <= members.all.len() {
        return Verdict::Unknown(DIFFERENT_WORK);
    }

    let whole = median(all.iter().map(|(_, span)| span.length())).unwrap_or(0);
    let ranks = Ranks { all, whole };
    let found = [
        ranks.with_slow_kernels(),
        ranks.with_late_start(),
        ranks.with_slow_calls(),
    ];
    match found
        .into_iter()
        .flatten()
        .max_by_key(|straggler| straggler.cost)
    {
        Some(straggler) => Verdict::Straggler(straggler),
        None if ranks.all.len() < members.all.len() => Verdict::Unknown(DIFFERENT_WORK),
        None => Verdict::Unknown(ALIKE),
    }
}
