//! The ranks of a job, and the communicators that they are in.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hsatap_format::ops::Api;
use hsatap_format::state::Counter;
use hsatap_trace::collective::Communicator;
use rustc_hash::FxHashMap;

use super::log::{Entry, GpuLog, ProcessLog};

/// A communicator of more ranks than this is not believed, where its missing ranks are listed.
const SIZE_LIMIT: u32 = 1 << 20;

/// One rank: a process, or one of the GPUs of a process that drives several.
pub struct Member<'l, 't> {
    pub log: &'l ProcessLog<'t>,
    /// HIP's number for its GPU, if it uses RCCL.
    pub device: Option<u32>,
    pub rank: u32,
    /// The place of each of its communicators among the groups, by its number in the process.
    groups: BTreeMap<u32, usize>,
}

/// One of a member's entries, with its communicator.
#[derive(Clone, Copy)]
pub struct Part<'l> {
    pub entry: &'l Entry,
    pub communicator: &'l Communicator,
    /// The communicator's place among the groups.
    pub group: usize,
}

impl<'l, 't> Member<'l, 't> {
    pub fn parts(&self) -> impl Iterator<Item = Part<'l>> {
        self.parts_of(&self.log.entries)
    }

    /// Those of some entries that are on its communicators.
    pub fn parts_of(&self, entries: &'l [Entry]) -> impl Iterator<Item = Part<'l>> {
        entries.iter().filter_map(|entry| {
            let number = entry.operation.communicator;
            Some(Part {
                entry,
                communicator: self.log.process.communicator(number)?,
                group: *self.groups.get(&number)?,
            })
        })
    }

    /// Whether the GPU with this index is its own. Without RCCL, all of its process's are.
    pub fn has_gpu(&self, gpu: u32) -> bool {
        let own = self
            .device
            .and_then(|device| self.log.gpu_of_device.get(&device));
        own.is_none_or(|own| *own == gpu)
    }

    pub fn gpus(&self) -> impl Iterator<Item = &'l GpuLog<'t>> {
        let all = self.log.gpus.iter();
        all.filter(|(gpu, _)| self.has_gpu(**gpu))
            .map(|(_, log)| log)
    }

    pub fn launches(&self) -> u64 {
        self.gpus().map(|gpu| gpu.launches).sum()
    }

    /// Whether it may have called operations that are not on record, after the last that is.
    pub fn may_lack_its_end(&self) -> bool {
        let process = self.log.process;
        let is_paused = process.windows.last().is_some_and(|window| window.paused);
        let options = &process.options;
        let has_never_resumed =
            process.windows.is_empty() && (options.paused || options.delay.is_some());
        let leaves_calls_out = !options.records(Api::Rccl) || options.filters_functions();
        is_paused
            || has_never_resumed
            || leaves_calls_out
            || process.is_damaged()
            || process.has_recording_stopped()
            || process.counter(Counter::LostRecords) > 0
    }

    /// Whether its replays can be counted, which the tracer does not do for it.
    pub fn has_every_replay(&self) -> bool {
        let process = self.log.process;
        process.windows.is_empty() && !self.log.has_lost_calls && !process.has_ragged_start()
    }
}

/// A communicator, across its processes.
pub struct Group {
    pub id: u64,
    pub size: u32,
    /// The place of the member that has each of its ranks, of those that are in the trace.
    pub members: BTreeMap<u32, usize>,
}

pub struct Members<'l, 't> {
    /// By rank.
    pub all: Vec<Member<'l, 't>>,
    pub groups: Vec<Group>,
}

impl<'l, 't> Members<'l, 't> {
    pub fn new(logs: &[&'l ProcessLog<'t>]) -> Self {
        let mut all = members_with_rccl(logs);
        add_other_ranks(&mut all, logs);
        all.sort_by_key(|member| member.rank);
        let groups = join_groups(&mut all);
        Self { all, groups }
    }

    /// The ranks that the job is known to have, and the trace lacks.
    pub fn missing_ranks(&self) -> Vec<u32> {
        let sizes = self.groups.iter().map(|group| group.size);
        let stated_sizes = self
            .all
            .iter()
            .filter_map(|member| member.log.process.variable("WORLD_SIZE")?.parse().ok());
        let ends = self.all.iter().map(|member| member.rank.saturating_add(1));
        let size = sizes.chain(stated_sizes).chain(ends).max().unwrap_or(0);
        let present = BTreeSet::from_iter(self.all.iter().map(|member| member.rank));
        let ranks = 0..size.min(SIZE_LIMIT);
        ranks.filter(|rank| !present.contains(rank)).collect()
    }
}

/// A member has its launcher's rank if that tells all apart, or else that in its largest communicator.
fn members_with_rccl<'l, 't>(logs: &[&'l ProcessLog<'t>]) -> Vec<Member<'l, 't>> {
    let mut members = Vec::new();
    for log in logs {
        let mut largest_first = Vec::from_iter(log.process.communicators());
        largest_first.sort_by_key(|communicator| Reverse(communicator.size));
        let mut devices = BTreeSet::new();
        for communicator in largest_first {
            if devices.insert(communicator.device) {
                members.push(Member {
                    log,
                    device: Some(communicator.device),
                    rank: communicator.rank,
                    groups: BTreeMap::new(),
                });
            }
        }
    }

    let given = BTreeSet::from_iter(
        members
            .iter()
            .filter_map(|member| member.log.process.rank()),
    );
    if given.len() == members.len() {
        for member in &mut members {
            member.rank = member.log.process.rank().unwrap_or(member.rank);
        }
    }
    members
}

/// Adds the ranks that have no communicator. Of a rank's processes, the busiest stands for it.
fn add_other_ranks<'l, 't>(members: &mut Vec<Member<'l, 't>>, logs: &[&'l ProcessLog<'t>]) {
    let mut others = Vec::new();
    for log in logs
        .iter()
        .filter(|log| log.process.communicators().len() == 0)
    {
        others.extend(log.process.rank().map(|rank| Member {
            log,
            device: None,
            rank,
            groups: BTreeMap::new(),
        }));
    }
    others.sort_by_key(|member| Reverse(member.launches()));
    let mut taken = BTreeSet::from_iter(members.iter().map(|member| member.rank));
    members.extend(
        others
            .into_iter()
            .filter(|member| taken.insert(member.rank)),
    );
}

fn join_groups(members: &mut [Member]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    // Two runs in one trace can have the same IDs, if `NCCL_COMM_ID` was set.
    let mut uses: FxHashMap<(u64, u32), u32> = FxHashMap::default();
    let mut places = FxHashMap::default();
    for (place, member) in members.iter_mut().enumerate() {
        let all = member.log.process.communicators();
        for communicator in all.filter(|own| Some(own.device) == member.device) {
            let Communicator { id, size, rank, .. } = *communicator;
            let run = uses.entry((id, rank)).or_default();
            *run += 1;
            let group = *places.entry((id, *run)).or_insert_with(|| {
                let members = BTreeMap::new();
                groups.push(Group { id, size, members });
                groups.len() - 1
            });
            groups[group].members.insert(rank, place);
            member.groups.insert(communicator.number, group);
        }
    }
    groups
}
