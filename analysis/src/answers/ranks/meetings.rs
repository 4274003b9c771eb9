//! Matches each operation across its ranks.

use hsatap_trace::collective::{Kind, Operation};
use rustc_hash::FxHashMap;

use super::members::{Member, Members, Part};

/// Operations that all their ranks count alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane {
    /// The communicator's place among the groups.
    pub group: usize,
    /// The ranks in it of a sender and its receiver.
    pub pair: Option<[u32; 2]>,
    /// The number of the operation whose replays these are.
    pub captured: Option<u64>,
}

/// One run of one operation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub lane: Lane,
    pub position: u64,
}

impl Key {
    /// It is `None` for a replay whose number cannot be trusted.
    pub fn of(member: &Member, part: Part) -> Option<Self> {
        let operation = &part.entry.operation;
        let own = part.communicator.rank;
        let pair = match operation.kind {
            Kind::Send => Some([own, operation.peer?]),
            Kind::Receive => Some([operation.peer?, own]),
            _ => None,
        };
        let (captured, position) = match part.entry.replay {
            0 => (None, operation.seq),
            _ if !member.has_every_replay() => return None,
            replay => (Some(operation.seq), replay.into()),
        };
        let group = part.group;
        let lane = Lane {
            group,
            pair,
            captured,
        };
        Some(Self { lane, position })
    }
}

impl Lane {
    /// The ranks in the communicator that take part.
    pub fn ranks(&self, members: &Members) -> Vec<u32> {
        match self.pair {
            Some(pair) => pair.into(),
            None => (0..members.groups[self.group].size.min(1 << 20)).collect(),
        }
    }

    /// How many of them are in the trace.
    fn present_count(&self, members: &Members) -> u32 {
        let present = &members.groups[self.group].members;
        match self.pair {
            Some(pair) => pair
                .iter()
                .filter(|rank| present.contains_key(rank))
                .count() as u32,
            None => present.len() as u32,
        }
    }
}

/// What all the ranks of an operation must agree on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Terms {
    kind: Kind,
    /// Of one rank's share.
    bytes: Option<u64>,
    root: Option<u32>,
    /// The reduction and its type. What only moves bytes may be given any type.
    arithmetic: Option<(&'static str, Option<&'static str>)>,
}

impl Terms {
    pub fn of(operation: &Operation) -> Self {
        let is_pairwise = operation.kind.is_pairwise();
        Self {
            kind: if is_pairwise {
                Kind::Send
            } else {
                operation.kind
            },
            bytes: operation.bytes(1),
            root: operation.peer.filter(|_| !is_pairwise),
            arithmetic: operation
                .reduction()
                .map(|name| (name, operation.data_type())),
        }
    }
}

/// All the ranks' parts in one run of an operation.
#[derive(Clone, Copy)]
pub struct Meeting<'l> {
    first: &'l Operation,
    pub is_disputed: bool,
    /// How many of the parts have times.
    timed: u32,
    total: u64,
    shortest: u64,
    /// The place of the member whose part was shortest, and which so came last.
    pub last: usize,
}

/// How one rank fared in a meeting.
#[derive(Clone, Copy)]
pub struct Outcome {
    /// How long it waited for the last rank.
    pub wait: u64,
    /// How much later it came than the others did on average.
    pub lateness: f64,
    /// How long the ranks that came before the last waited on average.
    pub cost: f64,
    pub last: usize,
    /// Whether every rank is in the trace, so that the last of these really was the last.
    pub is_whole: bool,
}

pub struct Meetings<'l>(pub FxHashMap<Key, Meeting<'l>>);

impl<'l> Meetings<'l> {
    pub fn new(members: &Members<'l, '_>) -> Self {
        let mut all = FxHashMap::default();
        for (place, member) in members.all.iter().enumerate() {
            for part in member.parts() {
                let Some(key) = Key::of(member, part) else {
                    continue;
                };
                let operation = &part.entry.operation;
                let meeting = all.entry(key).or_insert(Meeting {
                    first: operation,
                    is_disputed: false,
                    timed: 0,
                    total: 0,
                    shortest: u64::MAX,
                    last: place,
                });
                meeting.is_disputed |= Terms::of(operation) != Terms::of(meeting.first);
                if let Some(duration) = part.entry.duration() {
                    meeting.timed += 1;
                    meeting.total = meeting.total.saturating_add(duration);
                    if duration < meeting.shortest {
                        meeting.shortest = duration;
                        meeting.last = place;
                    }
                }
            }
        }
        Self(all)
    }

    /// It is `None` unless all the ranks in the trace have times for it, and must finish together.
    pub fn outcome(&self, members: &Members, member: &Member, part: Part) -> Option<Outcome> {
        let kind = part.entry.operation.kind;
        let duration = part.entry.duration()?;
        let key = Key::of(member, part)?;
        let meeting = self.0.get(&key)?;
        let present = key.lane.present_count(members);
        let ends_together = kind.needs_everyone() || kind.is_pairwise();
        if !ends_together || meeting.is_disputed || meeting.timed != present || present < 2 {
            return None;
        }

        let others_mean =
            |own: u64| meeting.total.saturating_sub(own) as f64 / f64::from(present - 1);
        Some(Outcome {
            wait: duration.saturating_sub(meeting.shortest),
            lateness: others_mean(duration) - duration as f64,
            cost: others_mean(meeting.shortest) - meeting.shortest as f64,
            last: meeting.last,
            is_whole: kind.is_pairwise() || present == part.communicator.size,
        })
    }
}
