//! All that is known of how a job's ranks wait for each other.

use hsatap_trace::Trace;
use hsatap_trace::collective::{Communicator, Kind, Operation};
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::units::count;

use super::by_waits::{self, Waits};
use super::cause::Spending;
use super::log::{ProcessLog, Progress};
use super::meetings::Meetings;
use super::members::{Member, Members, Part};
use super::verdict::{Stall, Verdict};
use super::whereabouts::Detective;
use super::words::{Subject, sentence};
use super::{by_shape, mismatches, stalls};

/// One rank's part in one run of an operation.
#[non_exhaustive]
pub struct Collective<'a> {
    /// Its process.
    pub process: &'a Process,
    /// Its rank in the job.
    pub rank: u32,
    /// Its communicator.
    pub communicator: &'a Communicator,
    /// What it asked for.
    pub operation: &'a Operation,
    /// Which replay of its graph this is, from 1.
    pub replay: Option<u32>,
    /// How many operations share its kernels.
    pub fused: u32,
    /// When it was called or replayed.
    pub since: u64,
    /// The start and end of its kernels, or of its call if it makes a communicator.
    pub times: Option<(u64, u64)>,
    /// How long it waited for the last rank.
    pub wait: Option<u64>,
    /// A word for what became of it.
    pub state: &'static str,
}

impl Collective<'_> {
    /// Its bus bandwidth in GB/s, from when the last rank came if that is known.
    pub fn bus_bandwidth(&self) -> Option<f64> {
        let (start, end) = self.times.filter(|_| self.fused == 1)?;
        let duration = (end - start).saturating_sub(self.wait.unwrap_or(0));
        self.operation
            .bus_bandwidth(self.communicator.size, duration)
    }
}

/// The totals of one rank.
#[non_exhaustive]
pub struct RankUse<'t> {
    /// Its process.
    pub process: &'t Process,
    /// Its rank.
    pub rank: u32,
    /// How many operations it called or replayed.
    pub operations: u64,
    /// For how long one of RCCL's kernels was running.
    pub communication: u64,
    /// For how much of that another kernel was running too.
    pub hidden: u64,
    /// How long it waited for the last rank, after each communicator's first operation.
    pub wait: Option<u64>,
    /// How long it waited in the making of communicators, and in the first operation of each.
    pub wait_at_start: Option<u64>,
    /// To what share of its operations it came last.
    pub last_share: Option<f64>,
    /// The time of its other kernels, from its first step to its last.
    pub kernel_time: u64,
}

/// What a summary says of a job.
#[non_exhaustive]
pub struct JobFindings<'t> {
    /// Whether it waits for a rank.
    pub verdict: Verdict<'t>,
    /// That in words.
    pub verdict_text: String,
    /// What has stopped it.
    pub stalls: Vec<Stall>,
    /// The ranks that the trace lacks.
    pub missing_ranks: Vec<u32>,
    /// What casts doubt on all this, in sentences.
    pub caveats: Vec<String>,
}

/// The ranks of a trace.
pub struct Job<'l, 't> {
    trace: &'t Trace,
    members: Members<'l, 't>,
    meetings: Meetings<'l>,
    waits: Vec<Waits>,
}

impl<'l, 't> Job<'l, 't> {
    /// Matches the operations of all the processes of a trace.
    pub fn new(trace: &'t Trace, logs: impl IntoIterator<Item = &'l ProcessLog<'t>>) -> Self {
        let members = Members::new(&Vec::from_iter(logs));
        let meetings = Meetings::new(&members);
        let waits = (0..members.all.len()).map(|place| Waits::of(&members, &meetings, place));
        Self {
            trace,
            waits: waits.collect(),
            members,
            meetings,
        }
    }

    /// All the answers.
    pub fn findings(&self, names: &ShortNames<'t>) -> JobFindings<'t> {
        let verdict = self.verdict();
        JobFindings {
            verdict_text: verdict.describe(names),
            verdict,
            stalls: self.stalls(names),
            missing_ranks: self.members.missing_ranks(),
            caveats: self.caveats(),
        }
    }

    /// Whether the job waits for one of its ranks.
    fn verdict(&self) -> Verdict<'t> {
        if self.members.all.len() < 2 {
            return Verdict::Unknown("the trace has fewer than two ranks");
        }
        if self.meetings.0.values().any(|meeting| meeting.is_disputed) {
            return Verdict::Unknown("the ranks disagree on their collectives");
        }
        if let Some(verdict) = by_waits::verdict(&self.members, &self.meetings, &self.waits) {
            return verdict;
        }
        if self.members.groups.is_empty() {
            return by_shape::verdict(&self.members);
        }
        Verdict::Unknown("too few collectives have times on all their ranks")
    }

    /// What has stopped the job, the likeliest root of it first.
    fn stalls(&self, names: &ShortNames<'t>) -> Vec<Stall> {
        let detective = Detective {
            trace: self.trace,
            names,
            symbolizer: Symbolizer::default(),
        };
        let mut all = mismatches::find(&self.members, &self.meetings);
        let has_mismatch = !all.is_empty();
        for stall in stalls::find(&self.members, detective) {
            if !(has_mismatch && stall.cause == "unknown") {
                all.push(stall);
            }
        }
        all
    }

    /// What casts doubt on the answers, in sentences.
    fn caveats(&self) -> Vec<String> {
        let mut all = Vec::new();
        let missing = self.members.missing_ranks();
        if !missing.is_empty() {
            let subject = Subject(&missing);
            let verb = subject.verb("is", "are");
            all.push(format!(
                "{subject} {verb} not in the trace, so only the others are compared"
            ));
        }
        let members = self.members.all.iter();
        let damaged = members.filter(|member| member.log.process.is_damaged());
        let damaged = Vec::from_iter(damaged.map(|member| member.rank));
        if !damaged.is_empty() {
            all.push(format!("the files of {} are damaged", Subject(&damaged)));
        }
        let by_process = self
            .members
            .all
            .chunk_by(|one, next| std::ptr::eq(one.log, next.log));
        let untied: u64 = by_process
            .map(|members| members[0].log.untied_kernels)
            .sum();
        if untied > 0 {
            all.push(format!(
                "no operation is known for {} of RCCL's",
                count(untied, "kernel")
            ));
        }
        all.iter().map(|text| sentence(text)).collect()
    }

    /// The totals of each rank.
    pub fn ranks(&self) -> impl Iterator<Item = RankUse<'t>> {
        self.members
            .all
            .iter()
            .zip(&self.waits)
            .map(|(member, waits)| {
                let is_run = |part: &Part| {
                    let entry = part.entry;
                    let is_wanted = member.log.window.contains(entry.since);
                    is_wanted
                        && entry.operation.kind != Kind::Init
                        && entry.progress != Progress::Captured
                };
                let has_waits = waits.count > 0;
                RankUse {
                    process: member.log.process,
                    rank: member.rank,
                    operations: member.parts().filter(is_run).count() as u64,
                    communication: member.gpus().map(|gpu| gpu.overlap.communication).sum(),
                    hidden: member.gpus().map(|gpu| gpu.overlap.hidden).sum(),
                    wait: has_waits.then_some(waits.steady),
                    wait_at_start: has_waits.then_some(waits.at_start),
                    last_share: has_waits.then(|| waits.last_count as f64 / waits.count as f64),
                    kernel_time: Spending::of(member).kernel_time,
                }
            })
    }

    /// Each rank's operations, in the order in which it asked for them.
    pub fn collectives(&self) -> impl Iterator<Item = Collective<'l>> {
        let members = self.members.all.iter();
        members.flat_map(|member| member.parts().map(|part| self.collective(member, part)))
    }

    fn collective(&self, member: &Member<'l, 't>, part: Part<'l>) -> Collective<'l> {
        let entry = part.entry;
        let outcome = self.meetings.outcome(&self.members, member, part);
        Collective {
            process: member.log.process,
            rank: member.rank,
            communicator: part.communicator,
            operation: &entry.operation,
            replay: (entry.replay > 0).then_some(entry.replay),
            fused: entry.fused,
            since: entry.since,
            times: entry.duration().map(|_| (entry.ran.start, entry.ran.end)),
            wait: outcome
                .filter(|outcome| outcome.is_whole)
                .map(|outcome| outcome.wait),
            state: match entry.progress {
                Progress::InCall => "in call",
                Progress::NoKernel => "no kernel",
                Progress::Captured => "captured",
                Progress::Unfinished => "unfinished",
                Progress::Untimed => "untimed",
                Progress::Done => "done",
            },
        }
    }
}
