//! The few things most worth knowing about a trace, each in a sentence.
//!
//! What casts doubt on the rest comes first. Then come the causes of idle time that matter more than
//! the kernels do, then the kernels, and then whatever took most time.

use std::cmp::Reverse;

use hsatap_trace::names::ShortNames;
use hsatap_trace::transfer::Blit;
use hsatap_trace::units::{count, time};

use crate::answers::devices::DeviceUse;
use crate::answers::findings::{Completeness, Findings, Level};
use crate::answers::idle::{Cause, Causes, GpuUse, Share};
use crate::answers::ranks::{JobFindings, Verdict};
use crate::answers::statistics::Tally;
use crate::answers::survey::{Activity, State, Survey};

/// How many are given.
const HIGHLIGHT_COUNT: usize = 3;
/// What takes this share of the time is named before the kernels.
const MAJOR_SHARE: f64 = 0.2;
/// What takes less than this share is not named.
const LEAST_SHARE: f64 = 0.01;
/// Streams whose kernels overlap for less than this share of the busy time take turns.
const LEAST_OVERLAP: f64 = 0.05;
/// A shared GPU that is busy for this share of the time is what holds its processes up.
const FULL_SHARE: f64 = 0.8;
/// An unfinished kernel of a running process is named once it is this old.
const OLD_KERNEL_NS: u64 = 2_000_000_000;
/// How many streams are named.
const NAMED_STREAM_LIMIT: usize = 4;

/// One thing worth knowing.
#[non_exhaustive]
pub struct Highlight {
    /// What it is about: the key of a cause of idle time, or `stall`, `straggler`, `changing`,
    /// `incomplete`, `unfinished`, `out_of_memory`, `findings`,
    /// `kernels`, `no_kernels`, `streams`, `shared_gpu`, `calls`, `copies` or `blocked`.
    pub topic: String,
    /// The sentence.
    pub text: String,
    /// The command that shows more, as its name and then the words that follow the trace's path.
    pub command: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Trouble,
    /// Much time is not on record, so the shares that follow are only of the rest.
    Doubt,
    Major,
    /// Much idle time that nothing explains. Nobody can act on it, so known causes come first.
    Unexplained,
    Kernels,
    Minor,
}

struct Candidate {
    rank: Rank,
    /// The nanoseconds at stake, which order those of one rank.
    weight: u64,
    highlight: Highlight,
}

struct Chooser<'a, 't> {
    survey: &'a Survey<'t>,
    devices: &'a [DeviceUse<'t>],
    /// The sum over each process's GPUs.
    busy: u64,
    /// The same for all the time that is on record, from the first kernel to the last.
    whole: u64,
    candidates: Vec<Candidate>,
}

impl<'t> Survey<'t> {
    /// The three things most worth knowing, the most important first.
    pub fn highlights(
        &self,
        findings: &Findings,
        devices: &[DeviceUse<'t>],
        names: &ShortNames,
        job: Option<&JobFindings>,
    ) -> Vec<Highlight> {
        let busy = self.sum(|activity| activity.gpu_busy());
        let idle = self.gpu_uses().map(GpuUse::surely_idle);
        let mut chooser = Chooser {
            survey: self,
            devices,
            busy,
            whole: idle.fold(busy, u64::saturating_add),
            candidates: Vec::new(),
        };
        chooser.add_trouble(findings);
        if let Some(job) = job {
            chooser.add_ranks(job);
        }
        chooser.add_idle_causes();
        chooser.add_streams();
        chooser.add_shared_gpus();
        chooser.add_kernels(names);
        chooser.add_calls();
        chooser.add_copies();
        chooser.add_blocking();

        let mut candidates = chooser.candidates;
        candidates.sort_by_key(|candidate| (candidate.rank, Reverse(candidate.weight)));
        let chosen = candidates.into_iter().take(HIGHLIGHT_COUNT);
        chosen.map(|candidate| candidate.highlight).collect()
    }

    /// The idle time of all processes on all their GPUs, by cause.
    pub fn idle_causes(&self) -> Causes<'t> {
        let mut causes = Causes::default();
        for gpu_use in self.gpu_uses() {
            causes.merge(&gpu_use.causes);
        }
        causes
    }

    /// The flags that narrow another command to the processes and the time of this survey.
    fn filter_flags(&self) -> Vec<(&'static str, String)> {
        let mut flags = Vec::new();
        if self.processes.len() < self.trace.processes.len() {
            let pids = self
                .processes
                .iter()
                .map(|activity| activity.process.about.pid.to_string());
            flags.push(("--pid", Vec::from_iter(pids).join(",")));
        }
        let window = self.window();
        if window.start > 0 {
            flags.push(("--from", format!("@{}", window.start)));
        }
        if window.end < u64::MAX {
            flags.push(("--until", format!("@{}", window.end)));
        }
        flags
    }

    fn gpu_uses(&self) -> impl Iterator<Item = &GpuUse<'t>> {
        let processes = self.processes.iter();
        processes.flat_map(|activity| activity.gpus.values())
    }
}

fn share_of(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn percent(part: u64, whole: u64) -> String {
    match 100.0 * share_of(part, whole) {
        percent if percent < 1.0 => "under 1%".into(),
        percent if percent > 99.0 && part < whole => "over 99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

/// A running process has kernels in flight all the time, so only an old one counts there.
fn is_stuck(activity: &Activity) -> bool {
    let mut oldest = activity.unfinished_queues().flat_map(|queue| queue.first);
    match activity.state() {
        State::Exited => false,
        State::Running | State::Snapshot => {
            let long_ago = activity.process.end().saturating_sub(OLD_KERNEL_NS);
            oldest.any(|launch| launch.origin.submitted < long_ago)
        }
        _ => oldest.next().is_some(),
    }
}

impl Chooser<'_, '_> {
    /// `command` has spaces between its words.
    fn add(&mut self, rank: Rank, weight: u64, topic: &str, text: String, command: &str) {
        let mut words = Vec::from_iter(command.split(' ').map(String::from));
        // These take no window.
        if !matches!(words[0].as_str(), "check" | "objects" | "memory") {
            for (flag, value) in self.survey.filter_flags() {
                if !command.contains(flag) {
                    words.extend([flag.into(), value]);
                }
            }
        }
        let highlight = Highlight {
            topic: topic.into(),
            text,
            command: words,
        };
        self.candidates.push(Candidate {
            rank,
            weight,
            highlight,
        });
    }

    fn add_trouble(&mut self, findings: &Findings) {
        let survey = self.survey;
        if let Some(activity) = survey.processes.iter().find(|own| own.refusals() > 0) {
            let calls = count(activity.refusals(), "call");
            let text = format!("{} ran out of memory in {calls}.", activity.process.label());
            let command = format!("memory --at oom --pid {}", activity.process.about.pid);
            self.add(Rank::Trouble, 1, "out_of_memory", text, &command);
        }
        if let Some(activity) = survey.processes.iter().find(|own| is_stuck(own)) {
            let kernels = count(activity.unfinished_kernels(), "kernel");
            let label = activity.process.label();
            let text = format!("{label} has {kernels} that had not finished at its last record.");
            let pid = activity.process.about.pid;
            let command = format!("launches --pid {pid} --sort -submit_ns --limit 10");
            self.add(Rank::Trouble, 1, "unfinished", text, &command);
        }
        if let Completeness::Incomplete { first, .. } = findings.completeness() {
            let text = format!("The trace is not whole: {first}.");
            self.add(Rank::Trouble, 0, "incomplete", text, "check");
        }

        let finding_count = findings.count(Level::Finding) as u64;
        if finding_count > 0 {
            let mistakes = count(finding_count, "likely mistake");
            let text = format!("The program made {mistakes}.");
            self.add(Rank::Minor, u64::MAX, "findings", text, "check");
        }
    }

    fn add_ranks(&mut self, job: &JobFindings) {
        if let Some(stall) = job.stalls.first() {
            // The unfinished kernels are those of the ranks that wait.
            let candidates = &mut self.candidates;
            candidates.retain(|candidate| candidate.highlight.topic != "unfinished");
            self.add(
                Rank::Trouble,
                u64::MAX,
                "stall",
                stall.text.clone(),
                "ranks",
            );
        }
        if matches!(
            job.verdict,
            Verdict::Straggler(_) | Verdict::Changing { .. }
        ) {
            let text = job.verdict_text.clone();
            self.add(Rank::Major, u64::MAX, job.verdict.key(), text, "ranks");
        }
    }

    fn add_idle_causes(&mut self) {
        let is_any_shared = self.devices.iter().any(DeviceUse::is_shared);
        let subject = match self.devices.len() {
            _ if is_any_shared => "a process has no kernel running",
            1 => "the GPU is idle",
            _ => "the GPUs are idle",
        };

        for Share { cause, time: lost } in self.survey.idle_causes().by_time() {
            let share = share_of(lost, self.whole);
            let rank = match cause {
                _ if share < LEAST_SHARE => continue,
                Cause::NotRecorded if share >= MAJOR_SHARE => Rank::Doubt,
                Cause::NotRecorded => Rank::Minor,
                _ if share < MAJOR_SHARE && lost <= self.busy => Rank::Minor,
                Cause::Unknown => Rank::Unexplained,
                _ => Rank::Major,
            };
            let text = match cause {
                Cause::NotRecorded => format!(
                    "{} between the kernels is not recorded, and counts as neither busy nor idle.",
                    time(lost)
                ),
                _ => format!(
                    "For {} of the time ({}), {subject} {}.",
                    percent(lost, self.whole),
                    time(lost),
                    reason(cause)
                ),
            };
            let command = self.command_for(cause);
            self.add(rank, lost, cause.key(), text, &command);
        }
    }

    fn command_for(&self, cause: Cause) -> String {
        match cause {
            Cause::LaunchOverhead => "kernels --sort -calls".into(),
            Cause::Call(function) => format!("calls --name {function} --sort -time --limit 10"),
            Cause::Copy => "copies --sort -time --limit 10".into(),
            Cause::Dependency => {
                "calls --name hipStreamWait --name HostFunc --name Callback --limit 10".into()
            }
            Cause::HostCode => self.calls_after_host_code(),
            Cause::Loading => "objects".into(),
            Cause::NotRecorded => "check".into(),
            Cause::Unknown => "report -o report.html".into(),
        }
    }

    /// The calls that follow the longest stretch of host code say where in the program it is.
    fn calls_after_host_code(&self) -> String {
        let mut longest = None;
        for activity in &self.survey.processes {
            for gap in activity.gpus.values().flat_map(GpuUse::longest_gaps) {
                let host_time = gap.causes.time_of(Cause::HostCode);
                longest = longest.max(Some((host_time, gap.start, activity.process.about.pid)));
            }
        }
        match longest {
            Some((_time, start, pid)) => {
                format!("calls --outermost --pid {pid} --from @{start} --limit 10")
            }
            None => "calls --outermost --limit 10".into(),
        }
    }

    fn add_streams(&mut self) {
        let gpu_uses = self.survey.gpu_uses();
        let Some(gpu_use) = gpu_uses.max_by_key(|gpu_use| gpu_use.streams.held_back) else {
            return;
        };
        let streams = &gpu_use.streams;
        let whole = gpu_use.busy + gpu_use.surely_idle();
        if share_of(streams.held_back, whole) < MAJOR_SHARE
            || share_of(streams.overlap, gpu_use.busy) >= LEAST_OVERLAP
        {
            return;
        }

        let who = match &Vec::from_iter(streams.contending.iter().map(u64::to_string))[..] {
            [others @ .., last] if others.len() < NAMED_STREAM_LIMIT => {
                format!("Streams {} and {last}", others.join(", "))
            }
            all => format!("{} streams", all.len()),
        };
        let why = if streams.by_null_stream > streams.held_back / 2 {
            "The null stream waits for the others, and they for it"
        } else if streams.by_shared_queue > streams.held_back / 2 {
            "They share a hardware queue"
        } else {
            "They may wait for each other's events, or each kernel may fill the GPU"
        };
        let text = format!(
            "{who} take turns: for {} of the time, one's kernel waits while another's runs. {why}.",
            percent(streams.held_back, whole)
        );
        let command = "launches --limit 20";
        self.add(Rank::Major, streams.held_back, "streams", text, command);
    }

    fn add_shared_gpus(&mut self) {
        let shared = self.devices.iter().filter(|gpu| gpu.is_shared());
        let Some(gpu) = shared.max_by_key(|gpu| gpu.busy) else {
            return;
        };
        let whole = gpu.busy + gpu.surely_idle();
        let rank = if share_of(gpu.busy, whole) >= FULL_SHARE {
            Rank::Major
        } else {
            Rank::Minor
        };
        let text = format!(
            "{} share GPU {}, and together keep it busy for {} of the time.",
            count(gpu.processes.len() as u64, "process"),
            gpu.device.label,
            percent(gpu.busy, whole)
        );
        self.add(rank, gpu.busy, "shared_gpu", text, "report -o report.html");
    }

    fn add_kernels(&mut self, names: &ShortNames) {
        let kernels = &self.survey.kernels;
        let totals = kernels.iter().map(|kernel| kernel.durations.tally.total);
        let grand_total = totals.fold(0, u64::saturating_add);
        let Some(top) = kernels.first().filter(|_| grand_total > 0) else {
            let text = match self.survey.sum(|activity| activity.launches) {
                0 => "No kernel launch is on record.".into(),
                launches => format!("None of the {} has times.", count(launches, "launch")),
            };
            return self.add(Rank::Kernels, 0, "no_kernels", text, "check");
        };

        let opening = format!(
            "From the first kernel to the last, kernels run for {} of the time ({}), and {} of \
             that goes to",
            percent(self.busy, self.whole),
            time(self.busy),
            percent(top.durations.tally.total, grand_total)
        );
        let name = names.of(top.first.symbol());
        if Blit::of(&top.first).is_some() {
            let text = format!("{opening} HIP's own kernel for copies and fills, {name}.");
            let command = self.command_for(Cause::Copy);
            self.add(Rank::Kernels, self.busy, "copy", text, &command);
        } else {
            let command = if name.starts_with("gemm ") {
                "gemms"
            } else {
                "kernels"
            };
            let text = format!("{opening} {name}.");
            self.add(Rank::Kernels, self.busy, "kernels", text, command);
        }
    }

    /// This fills a place that is left, unless the call takes much longer than all the kernels' span.
    fn add_calls(&mut self) {
        let Some(function) = self.survey.function_uses().next() else {
            return;
        };
        let text = format!(
            "Of the program's calls, {} takes longest: {} in {}.",
            function.name,
            time(function.times.total),
            count(function.times.count, "call")
        );
        let command = self.command_for(Cause::Call(function.name));
        let rank = if function.times.total / 2 > self.whole {
            Rank::Major
        } else {
            Rank::Minor
        };
        self.add(rank, 0, "calls", text, &command);
    }

    fn add_blocking(&mut self) {
        let blocked = self.survey.sum(|activity| activity.blocking);
        if blocked > 0 {
            let text = format!(
                "The program's threads wait for the GPU for {} in all.",
                time(blocked)
            );
            let command = "calls --outermost --sort -time --limit 10";
            self.add(Rank::Minor, 0, "blocked", text, command);
        }
    }

    fn add_copies(&mut self) {
        let mut all = Tally::default();
        for copies in self.survey.copy_uses() {
            all.merge(&copies.times);
        }
        if all.total > 0 {
            let text = format!("Copies and fills take {} in all.", time(all.total));
            let command = self.command_for(Cause::Copy);
            self.add(Rank::Minor, 0, "copies", text, &command);
        }
    }
}

/// How the sentence on a cause of idle time ends.
fn reason(cause: Cause) -> String {
    match cause {
        Cause::LaunchOverhead => {
            "through launch overhead: use a graph, or fewer and larger kernels".into()
        }
        Cause::Call(function) => format!("because {function} holds up the next launch"),
        Cause::Copy => "while kernels wait for copies".into(),
        Cause::Dependency => "while a stream waits for an event or a host function".into(),
        Cause::HostCode => "while the launching thread runs host code outside ROCm".into(),
        Cause::Loading => "while code objects are loaded for their first launch".into(),
        Cause::NotRecorded | Cause::Unknown => "for a reason that the trace does not show".into(),
    }
}
