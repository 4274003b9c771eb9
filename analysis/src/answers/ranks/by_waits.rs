//! Finds the straggler from how long each rank waits in collectives.
//!
//! The straggler is the rank that waits least. That holds also where a rank is late for one
//! communicator only because it has waited in another.

use std::collections::BTreeMap;

use hsatap_trace::collective::Kind;

use super::cause::{Cause, Comparison};
use super::meetings::{Meetings, Outcome};
use super::members::{Member, Members};
use super::verdict::{Straggler, Verdict};
use crate::answers::idle::Period;
use crate::answers::statistics::median;

/// A rank that costs less than this share of the time is not named.
const LEAST_COST_SHARE: f64 = 0.05;
/// Where ranks wait for this share of the time and none is to blame, the slow one changes.
const CHANGING_SHARE: f64 = 0.1;
/// A rank that waits no more than this share of what the others do is the one that they wait for.
const OWN_WAIT_SHARE: f64 = 0.35;
/// So is one that comes last for this share of the waiting, if it is late by this many standard errors.
const LAST_SHARE: f64 = 0.6;
const STANDARD_ERRORS: f64 = 5.0;
/// The scheduler alone can delay a rank once or twice. So a cost must be this long, or else be made up
/// of this many waits.
const LEAST_RARE_COST_NS: u64 = 200_000_000;
const LEAST_WAIT_COUNT: u64 = 12;
/// Ranks never start quite together, so a late start must cost this much and this share of the job.
const LEAST_LATE_START_NS: u64 = 1_000_000_000;
const LEAST_LATE_START_SHARE: f64 = 0.1;

/// One rank's waiting.
#[derive(Default)]
pub struct Waits {
    /// In the making of communicators, and in the first operation of each.
    pub at_start: u64,
    /// In all later operations.
    pub steady: u64,
    /// How many kernels or calls it has waits for, and for how many of them it came last.
    pub count: u64,
    pub last_count: u64,
    steady_count: u64,
    lateness: f64,
    squared_lateness: f64,
    /// The cost of its meetings, and of those to which it came last.
    cost: f64,
    own_cost: f64,
    first_call: Option<u64>,
    /// From the end of its first operation on the GPU to the end of its last.
    steps: Option<Period>,
}

impl Waits {
    pub fn of(members: &Members, meetings: &Meetings, place: usize) -> Self {
        let member = &members.all[place];
        let mut waits = Self::default();
        // The operations of one kernel wait together, as long as the one that waits longest.
        let mut kernel: Option<(Period, bool, Outcome)> = None;
        for part in member.parts() {
            let entry = part.entry;
            let outcome = meetings.outcome(members, member, part);
            let Some(outcome) = outcome.filter(|_| member.log.window.contains(entry.ran.start))
            else {
                continue;
            };
            waits.first_call.get_or_insert(entry.since);
            if entry.operation.kind != Kind::Init {
                let end = entry.ran.end;
                let steps = waits.steps.get_or_insert(Period { start: end, end });
                steps.end = steps.end.max(end);
            }

            let is_start = entry.operation.seq <= 1 && entry.replay <= 1;
            match &mut kernel {
                Some((ran, _, longest)) if *ran == entry.ran => {
                    if outcome.wait > longest.wait {
                        *longest = outcome;
                    }
                }
                _ => waits.add(kernel.replace((entry.ran, is_start, outcome)), place),
            }
        }
        waits.add(kernel, place);
        waits
    }

    fn add(&mut self, kernel: Option<(Period, bool, Outcome)>, place: usize) {
        let Some((_ran, is_start, outcome)) = kernel else {
            return;
        };
        self.count += 1;
        self.last_count += u64::from(outcome.last == place);
        if is_start {
            self.at_start = self.at_start.saturating_add(outcome.wait);
            return;
        }
        self.steady = self.steady.saturating_add(outcome.wait);
        self.steady_count += 1;
        self.lateness += outcome.lateness;
        self.squared_lateness += outcome.lateness.powi(2);
        self.cost += outcome.cost;
        if outcome.last == place {
            self.own_cost += outcome.cost;
        }
    }

    /// Whether it is late again and again, however much the others vary.
    fn is_steadily_last(&self) -> bool {
        let count = self.steady_count as f64;
        let scatter = (self.squared_lateness - self.lateness.powi(2) / count)
            .max(0.0)
            .sqrt();
        self.steady_count >= LEAST_WAIT_COUNT
            && self.own_cost >= LAST_SHARE * self.cost
            && self.lateness > STANDARD_ERRORS * scatter
    }

    fn step_time(&self) -> u64 {
        self.steps.map_or(0, Period::length)
    }

    fn whole_time(&self) -> u64 {
        let ends = self.steps.zip(self.first_call);
        let whole = ends.map_or(0, |(steps, first_call)| {
            steps.end.saturating_sub(first_call)
        });
        whole.max(self.at_start)
    }
}

fn is_share(part: u64, share: f64, whole: u64) -> bool {
    part as f64 >= share * whole as f64
}

/// Ranks that wait for each other, directly or by way of others.
struct Circle<'a, 'l, 't> {
    ranks: Vec<(&'a Member<'l, 't>, &'a Waits)>,
}

/// The rank of a circle that waits least, by some measure.
struct Least<'a, 'l, 't> {
    member: &'a Member<'l, 't>,
    waits: &'a Waits,
    /// How much longer the median other rank waits.
    cost: u64,
    is_clear: bool,
    /// The ranks that wait about as little, and the rest.
    alike: Vec<u32>,
    peers: Vec<&'a Member<'l, 't>>,
}

impl<'a, 'l, 't> Circle<'a, 'l, 't> {
    fn median(&self, measure: impl Fn(&Waits) -> u64) -> u64 {
        median(self.ranks.iter().map(|(_, waits)| measure(waits))).unwrap_or(0)
    }

    fn least(&self, measure: impl Fn(&Waits) -> u64) -> Option<Least<'a, 'l, 't>> {
        let mut sorted = self.ranks.clone();
        sorted.sort_by_key(|(_, waits)| measure(waits));
        let (&(member, waits), others) = sorted.split_first()?;
        let own = measure(waits);
        let usual = measure(others.get(others.len() / 2)?.1);
        let cost = usual - own;
        let alike_count = others.partition_point(|(_, waits)| measure(waits) - own < cost / 4);
        let (alike, peers) = others.split_at(alike_count);
        Some(Least {
            member,
            waits,
            cost,
            is_clear: own as f64 <= OWN_WAIT_SHARE * usual as f64,
            alike: alike.iter().map(|(member, _)| member.rank).collect(),
            peers: peers.iter().map(|(member, _)| *member).collect(),
        })
    }

    fn steady_straggler(&self) -> Option<Straggler<'t>> {
        let whole = self.median(Waits::step_time);
        let least = self.least(|waits| waits.steady)?;
        let matters = least.cost > 0 && is_share(least.cost, LEAST_COST_SHARE, whole);
        let is_evident = least.is_clear && least.cost >= LEAST_RARE_COST_NS;
        if !matters || !(is_evident || least.waits.is_steadily_last()) {
            return None;
        }
        let cause = Comparison::new(least.member, &least.peers).cause_of(least.cost);
        Some(least.into_straggler(whole, cause))
    }

    fn late_starter(&self) -> Option<Straggler<'t>> {
        let whole = self.median(Waits::whole_time);
        let least = self.least(|waits| waits.at_start)?;
        let matters = least.cost >= LEAST_LATE_START_NS
            && is_share(least.cost, LEAST_LATE_START_SHARE, whole);
        (matters && least.is_clear).then(|| least.into_straggler(whole, Cause::LateStart))
    }

    fn verdict(&self) -> Option<Verdict<'t>> {
        if let Some(straggler) = self.steady_straggler().or_else(|| self.late_starter()) {
            return Some(Verdict::Straggler(straggler));
        }
        let wait = self.median(|waits| waits.steady);
        let count = self.median(|waits| waits.steady_count);
        if count < LEAST_WAIT_COUNT && wait < LEAST_RARE_COST_NS {
            return None;
        }
        let whole = self.median(Waits::step_time);
        Some(if is_share(wait, CHANGING_SHARE, whole) {
            Verdict::Changing { wait, whole }
        } else {
            Verdict::Even { wait, whole }
        })
    }
}

impl<'t> Least<'_, '_, 't> {
    fn into_straggler(self, whole: u64, cause: Cause<'t>) -> Straggler<'t> {
        Straggler {
            rank: self.member.rank,
            also: self.alike,
            cost: self.cost,
            whole,
            cause,
            is_seen_in_collectives: true,
        }
    }
}

/// For each member, the place of one member of its circle.
fn circle_leaders(members: &Members, meetings: &Meetings) -> Vec<usize> {
    fn leader_of(leaders: &mut [usize], mut place: usize) -> usize {
        while leaders[place] != place {
            leaders[place] = leaders[leaders[place]];
            place = leaders[place];
        }
        place
    }

    let mut is_used = vec![false; members.groups.len()];
    for key in meetings.0.keys().filter(|key| key.position > 0) {
        is_used[key.lane.group] = true;
    }
    let has_used_any = is_used.contains(&true);
    let mut leaders = Vec::from_iter(0..members.all.len());
    for (group, is_used) in members.groups.iter().zip(is_used) {
        let places = Vec::from_iter(group.members.values().copied());
        for pair in places.windows(2).filter(|_| is_used || !has_used_any) {
            let joined = leader_of(&mut leaders, pair[1]);
            leaders[joined] = leader_of(&mut leaders, pair[0]);
        }
    }
    (0..leaders.len())
        .map(|place| leader_of(&mut leaders, place))
        .collect()
}

/// The gravest verdict of any circle, or `None` if there are no waits to go by.
pub fn verdict<'t>(
    members: &Members<'_, 't>,
    meetings: &Meetings,
    all_waits: &[Waits],
) -> Option<Verdict<'t>> {
    let mut circles: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    let ranks = members.all.iter().zip(all_waits);
    for (leader, rank) in circle_leaders(members, meetings).into_iter().zip(ranks) {
        if rank.1.count > 0 {
            circles.entry(leader).or_default().push(rank);
        }
    }
    let verdicts = circles
        .into_values()
        .filter_map(|ranks| Circle { ranks }.verdict());
    verdicts.max_by_key(|verdict| match verdict {
        Verdict::Straggler(straggler) => (2, straggler.cost),
        Verdict::Changing { wait, .. } => (1, *wait),
        Verdict::Even { wait, .. } => (0, *wait),
        Verdict::Unknown(_) => (0, 0),
    })
}
