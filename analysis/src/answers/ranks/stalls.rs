//! Who waits in an operation that does not end, and for whom.

use std::collections::BTreeMap;

use hsatap_trace::collective::Kind;
use hsatap_trace::units::{number, time};
use rustc_hash::FxHashMap;

use super::meetings::{Key, Lane};
use super::members::{Member, Members, Part};
use super::mismatches::which_communicator;
use super::verdict::Stall;
use super::whereabouts::{Detective, Excuse, STUCK_AFTER_NS};
use super::words::{Subject, sentence};

/// How many operations are told of, and how many kinds of absent rank for each.
const STALL_LIMIT: usize = 3;
const EXCUSE_LIMIT: usize = 4;
/// The gravity of the excuse of a rank that only waits in another operation.
const WAITS_ELSEWHERE: u8 = 3;

/// The last position that a member has reached in each lane.
type Reach = FxHashMap<Lane, u64>;

/// Where one rank waits.
struct Waiting<'l> {
    /// The operations of its oldest kernel or call that has not ended.
    parts: Vec<(Key, Part<'l>)>,
    since: u64,
    duration: u64,
}

/// The ranks that wait in one operation.
struct Queue<'l> {
    part: Part<'l>,
    /// Their places among the members.
    places: Vec<usize>,
    longest: u64,
    /// When they were last seen.
    now: u64,
}

struct Finder<'a, 'l, 't> {
    members: &'a Members<'l, 't>,
    detective: Detective<'a, 't>,
    reaches: Vec<Reach>,
    waiting: Vec<Option<Waiting<'l>>>,
}

fn keyed_parts<'l>(member: &Member<'l, '_>) -> impl Iterator<Item = (Key, Part<'l>)> {
    member
        .parts()
        .filter_map(|part| Some((Key::of(member, part)?, part)))
}

fn reach_of(member: &Member) -> Reach {
    let mut reach = Reach::default();
    let parts = member.parts_of(&member.log.earlier).chain(member.parts());
    for key in parts.filter_map(|part| Key::of(member, part)) {
        let furthest = reach.entry(key.lane).or_default();
        *furthest = key.position.max(*furthest);
    }
    reach
}

/// For each lane, how many members are in it, and the least that any of them has reached.
fn extents(reaches: &[Reach]) -> FxHashMap<Lane, (usize, u64)> {
    let mut extents = FxHashMap::default();
    for (lane, furthest) in reaches.iter().flatten() {
        let (count, least) = extents.entry(*lane).or_insert((0, *furthest));
        *count += 1;
        *least = (*furthest).min(*least);
    }
    extents
}

/// A watchdog that aborts a communicator ends its kernels. So an operation that took long, and that
/// another rank never called, counts as one that has not ended.
fn waiting_of<'l>(
    member: &Member<'l, '_>,
    is_unanswered: impl Fn(Key) -> bool,
) -> Option<Waiting<'l>> {
    let is_stuck = |(key, part): &(Key, Part)| {
        let has_taken_long = part
            .entry
            .duration()
            .is_some_and(|time| time >= STUCK_AFTER_NS);
        part.entry.is_pending() || (has_taken_long && is_unanswered(*key))
    };
    let mut stuck = keyed_parts(member).filter(is_stuck).peekable();
    let first = stuck.peek()?.1.entry;
    let is_fused = |(_, part): &(Key, Part)| {
        part.entry.operation.batch == first.operation.batch && part.entry.replay == first.replay
    };

    // It cannot have begun to wait before its GPU's previous kernel ended.
    let ends = member
        .gpus()
        .filter_map(|gpu| gpu.span)
        .map(|span| span.end);
    let since = match first.duration() {
        Some(_) => first.ran.start,
        None => ends.max().unwrap_or(0).max(first.since),
    };
    Some(Waiting {
        parts: stuck.take_while(is_fused).collect(),
        since: first.since,
        duration: first
            .duration()
            .unwrap_or(member.log.end.saturating_sub(since)),
    })
}

impl<'a, 'l, 't> Finder<'a, 'l, 't> {
    fn new(members: &'a Members<'l, 't>, detective: Detective<'a, 't>) -> Self {
        let reaches = Vec::from_iter(members.all.iter().map(reach_of));
        let extents = extents(&reaches);
        let is_any_cut = members
            .all
            .iter()
            .any(|member| member.log.process.kept_since().is_some());
        let is_unanswered = |key: Key| {
            // A rank's last replay may be from before its kept events.
            if is_any_cut && key.lane.captured.is_some() {
                return false;
            }
            let present = members.groups[key.lane.group].members.len();
            let expected = if key.lane.pair.is_some() { 2 } else { present };
            let extent = extents.get(&key.lane);
            extent.is_some_and(|(count, least)| *count < expected || *least < key.position)
        };
        let waiting = members
            .all
            .iter()
            .map(|member| waiting_of(member, is_unanswered));
        Self {
            members,
            detective,
            waiting: waiting.collect(),
            reaches,
        }
    }

    /// What is wrong with a member itself, if anything, when the others were last seen at `now`.
    fn trouble_of(&mut self, place: usize, now: u64) -> Option<Excuse> {
        let member = &self.members.all[place];
        let waiting = self.waiting[place].as_ref();
        let before = waiting.map_or(u64::MAX, |waiting| waiting.since);
        let on_gpu = self.detective.trouble_on_gpu(member, before);
        // One that gave up waiting and then ended is a victim.
        let has_given_up = waiting.is_some_and(|waiting| waiting.duration >= STUCK_AFTER_NS);
        on_gpu.or_else(|| (!has_given_up).then(|| self.detective.ending(member, now))?)
    }

    fn queues(&mut self) -> BTreeMap<Key, Queue<'l>> {
        let ends = self.members.all.iter().map(|member| member.log.end);
        let now = ends.max().unwrap_or(0);
        let mut queues = BTreeMap::new();
        for place in 0..self.members.all.len() {
            if self.waiting[place].is_none() || self.trouble_of(place, now).is_some() {
                continue;
            }
            let Some(waiting) = &self.waiting[place] else {
                continue;
            };
            for (key, part) in &waiting.parts {
                let queue = queues.entry(*key).or_insert(Queue {
                    part: *part,
                    places: Vec::new(),
                    longest: 0,
                    now,
                });
                queue.places.push(place);
                queue.longest = queue.longest.max(waiting.duration);
            }
        }
        queues
    }

    fn name_of(&self, key: Key, part: Part) -> String {
        let operation = &part.entry.operation;
        let communicator = which_communicator(self.members, key.lane);
        let name = format!(
            "{} {}{communicator}",
            operation.kind.name(),
            number(operation.seq)
        );
        match part.entry.replay {
            _ if operation.kind == Kind::Init => "the making of a communicator".into(),
            0 => name,
            replay => format!("replay {} of {name}", number(replay.into())),
        }
    }

    /// Why a member is not in an operation, or `None` if it has done its part.
    fn excuse_of(&mut self, place: usize, key: Key, now: u64) -> Option<Excuse> {
        let reach = self.reaches[place].get(&key.lane);
        let has_called = reach.is_some_and(|furthest| *furthest >= key.position);
        let member = &self.members.all[place];
        let is_pending = |(own, part): (Key, Part)| own == key && part.entry.is_pending();
        if has_called && !keyed_parts(member).any(is_pending) {
            return None;
        }
        if let Some(trouble) = self.trouble_of(place, now) {
            return Some(trouble);
        }
        let Some(&(other_key, other)) = self.waiting[place]
            .as_ref()
            .and_then(|own| own.parts.first())
        else {
            return Some(self.detective.elsewhere(member));
        };
        let name = self.name_of(other_key, other);
        let [one, several] = ["waits", "wait"].map(|verb| format!("{verb} in {name}"));
        Some(Excuse::new(WAITS_ELSEWHERE, "order", one, several))
    }

    /// The ranks that are not in an operation, by their excuses, the gravest first.
    fn absentees(&mut self, key: Key, queue: &Queue) -> BTreeMap<Excuse, Vec<u32>> {
        let members = self.members;
        let group = &members.groups[key.lane.group];
        let has_own_numbers = group
            .members
            .iter()
            .all(|(rank, place)| members.all[*place].rank == *rank);
        let missing = (group.members.len() < group.size as usize).then(|| members.missing_ranks());

        let mut absentees: BTreeMap<Excuse, Vec<u32>> = BTreeMap::new();
        for rank in key.lane.ranks(members) {
            // A rank that never came to make the communicator is known only by its number.
            let by_number = || {
                members
                    .all
                    .binary_search_by_key(&rank, |member| member.rank)
                    .ok()
            };
            let place = group.members.get(&rank).copied();
            match place.or_else(|| by_number().filter(|_| has_own_numbers)) {
                Some(place) if queue.places.binary_search(&place).is_ok() => {}
                Some(place) => {
                    if let Some(excuse) = self.excuse_of(place, key, queue.now) {
                        absentees
                            .entry(excuse)
                            .or_default()
                            .push(members.all[place].rank);
                    }
                }
                None if has_own_numbers => absentees
                    .entry(Excuse::not_in_trace())
                    .or_default()
                    .push(rank),
                None => {
                    _ = absentees
                        .insert(Excuse::not_in_trace(), missing.clone().unwrap_or_default())
                }
            }
        }
        absentees
    }

    /// The stall in an operation with its gravity, unless it may only be in progress.
    fn stall_in(&mut self, key: Key, queue: &Queue) -> Option<(u8, Stall)> {
        let absentees = self.absentees(key, queue);
        let gravest = absentees.first_key_value();
        let is_certain = gravest.is_some_and(|(excuse, _)| excuse.is_certain());
        if queue.longest < STUCK_AFTER_NS && !is_certain {
            return None;
        }

        let others = Vec::from_iter(
            queue
                .places
                .iter()
                .map(|place| self.members.all[*place].rank),
        );
        let waiters = Subject(&others);
        let mut text = format!(
            "{waiters} {} waited {} in {}",
            waiters.verb("has", "have"),
            time(queue.longest),
            self.name_of(key, queue.part)
        );
        for (excuse, ranks) in absentees.iter().take(EXCUSE_LIMIT) {
            let subject = Subject(ranks);
            let [one, several] = &excuse.words;
            text += &match ranks.len() {
                0 => "; some of its ranks are not in the trace".into(),
                _ => format!("; {subject} {}", subject.verb(one, several)),
            };
        }
        let (gravity, cause, ranks) = match gravest {
            Some((excuse, ranks)) => (excuse.gravity, excuse.cause, ranks.clone()),
            None => {
                text += "; every rank has called it, so look at the network and at RCCL's log";
                (u8::MAX, "unknown", Vec::new())
            }
        };
        let text = sentence(&text);
        Some((
            gravity,
            Stall {
                cause,
                ranks,
                others,
                text,
            },
        ))
    }
}

/// The operations that do not end. Those that only follow from another are left out.
pub fn find<'a, 't>(members: &'a Members<'_, 't>, detective: Detective<'a, 't>) -> Vec<Stall> {
    let mut finder = Finder::new(members, detective);
    let queues = finder.queues();
    let found = queues
        .iter()
        .filter_map(|(key, queue)| finder.stall_in(*key, queue));
    let mut found = Vec::from_iter(found);
    found.sort_by_key(|(gravity, stall)| (*gravity, std::cmp::Reverse(stall.others.len())));

    let Some(&(gravest, _)) = found.first() else {
        return Vec::new();
    };
    let is_root = |gravity: u8| gravity == gravest || gravity < WAITS_ELSEWHERE;
    found.retain(|(gravity, _)| is_root(*gravity));
    // Where ranks wait for each other in a circle, the largest party tells it all.
    found.truncate(if gravest < WAITS_ELSEWHERE {
        STALL_LIMIT
    } else {
        1
    });
    found.into_iter().map(|(_, stall)| stall).collect()
}
