//! Where ranks disagree on an operation.

use std::collections::BTreeMap;

use hsatap_trace::collective::{Kind, Operation};
use hsatap_trace::units::number;

use super::meetings::{Key, Lane, Meetings, Terms};
use super::members::Members;
use super::verdict::Stall;
use super::words::{Subject, sentence};

/// How many communicators' disagreements are told.
const LANE_LIMIT: usize = 3;

/// The words that say which communicator is meant, if there are several.
pub fn which_communicator(members: &Members, lane: Lane) -> String {
    match members.groups.len() {
        1 => String::new(),
        _ => format!(
            " of communicator {:08x}",
            members.groups[lane.group].id >> 32
        ),
    }
}

/// Some ranks that asked for the same thing.
struct Party<'l> {
    ranks: Vec<u32>,
    operation: &'l Operation,
    /// What the first of them asked for next.
    next: Option<Terms>,
}

fn describe(operation: &Operation, other: &Operation) -> String {
    let mut text = operation.kind.name().to_string();
    if let Some((count, data_type)) = operation.count().zip(operation.data_type()) {
        text += &format!(" of {} {data_type}", number(count));
    }
    if let Some(reduction) = operation.reduction()
        && other.reduction().is_some_and(|other| other != reduction)
    {
        text += &format!(" by {reduction}");
    }
    match operation.peer {
        Some(root) if !operation.kind.is_pairwise() => format!("{text} with root {root}"),
        _ => text,
    }
}

fn parties_at<'l>(members: &Members<'l, '_>, key: Key) -> Vec<Party<'l>> {
    let following = Key {
        position: key.position + 1,
        ..key
    };
    let mut parties: BTreeMap<Terms, Party> = BTreeMap::new();
    for place in members.groups[key.lane.group].members.values() {
        let member = &members.all[*place];
        let at = |key: Key| {
            let found = member
                .parts()
                .find(|part| Key::of(member, *part) == Some(key));
            found.map(|part| &part.entry.operation)
        };
        if let Some(operation) = at(key) {
            let party = parties
                .entry(Terms::of(operation))
                .or_insert_with(|| Party {
                    ranks: Vec::new(),
                    operation,
                    next: at(following).map(Terms::of),
                });
            party.ranks.push(member.rank);
        }
    }
    let mut parties = Vec::from_iter(parties.into_values());
    parties.sort_by_key(|party| (std::cmp::Reverse(party.ranks.len()), party.ranks[0]));
    parties
}

fn stall_at(members: &Members, key: Key) -> Option<Stall> {
    let parties = parties_at(members, key);
    let [most, odd, rest @ ..] = &parties[..] else {
        return None;
    };
    let is_ahead = most.next == Some(Terms::of(odd.operation));
    let is_swapped = is_ahead && odd.next == Some(Terms::of(most.operation));
    let (cause, hint) = match (is_swapped, is_ahead) {
        (true, _) => ("order", ", and then the reverse, so the order differs"),
        (_, true) => (
            "skipped",
            ", which the others called next, so one may have been skipped",
        ),
        _ => ("mismatch", ""),
    };

    let noun = match most.operation.kind {
        Kind::Send | Kind::Receive => "message",
        _ => "collective",
    };
    let mut text = format!(
        "the ranks disagree on {noun} {}{}: {} called {}, but {} called {}{hint}",
        number(key.position),
        which_communicator(members, key.lane),
        Subject(&most.ranks),
        describe(most.operation, odd.operation),
        Subject(&odd.ranks),
        describe(odd.operation, most.operation),
    );
    let mut ranks = odd.ranks.clone();
    // With no majority, either party may be the wrong one.
    if odd.ranks.len() == most.ranks.len() && cause != "skipped" {
        ranks.extend(&most.ranks);
    }
    let further = Vec::from_iter(rest.iter().flat_map(|party| party.ranks.iter().copied()));
    if !further.is_empty() {
        text += &format!("; {} called yet something else", Subject(&further));
        ranks.extend(further);
    }
    ranks.sort_unstable();
    Some(Stall {
        cause,
        ranks,
        others: most.ranks.clone(),
        text: sentence(&text),
    })
}

/// The first disagreement in each communicator. Later ones may only follow from it.
pub fn find(members: &Members, meetings: &Meetings) -> Vec<Stall> {
    let mut firsts: BTreeMap<usize, Key> = BTreeMap::new();
    for (key, meeting) in &meetings.0 {
        if meeting.is_disputed && key.lane.captured.is_none() {
            let first = firsts.entry(key.lane.group).or_insert(*key);
            *first = *key.min(first);
        }
    }
    let keys = firsts.into_values().take(LANE_LIMIT);
    keys.filter_map(|key| stall_at(members, key)).collect()
}
