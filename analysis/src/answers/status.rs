//! How each process of a trace is doing, by its pulse. No events are read.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hsatap_format::files::PROCESS_PREFIX;
use hsatap_format::options::RANK_VARIABLES;
use hsatap_format::pulse::{Backlog, OpenCall, Pulse, Totals};
use hsatap_format::state::Counter;
use hsatap_trace::Result;
use hsatap_trace::names::short_name_of;
use hsatap_trace::store::{Liveness, Vitals};
use hsatap_trace::trace::contents;
use hsatap_trace::units::{count, time};

/// A running process writes a pulse each second. One that is older than this says nothing of now.
const STALE_NS: u64 = 10_000_000_000;
const NANOSECONDS_PER_SECOND: f64 = 1e9;

/// What a process is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// It runs, and is being recorded.
    Recording,
    /// It runs, and its recording is paused.
    Paused,
    /// It runs, but the tracer has failed and stopped.
    Untraced,
    /// It came to a normal exit.
    Ended,
    /// It was killed, crashed, or called `_exit` or `exec`.
    Dead,
    /// It was running when this copy of its trace was taken.
    Snapshot,
    /// It cannot be seen from here.
    Unknown,
}

impl Condition {
    /// Each of them.
    pub const ALL: [Self; 7] = [
        Self::Recording,
        Self::Paused,
        Self::Untraced,
        Self::Ended,
        Self::Dead,
        Self::Snapshot,
        Self::Unknown,
    ];

    /// Its name in a listing.
    pub fn name(self) -> &'static str {
        match self {
            Self::Recording => "recording",
            Self::Paused => "paused",
            Self::Untraced => "untraced",
            Self::Ended => "ended",
            Self::Dead => "dead",
            Self::Snapshot => "snapshot",
            Self::Unknown => "unknown",
        }
    }
}

/// Work that has been outstanding with no progress.
#[non_exhaustive]
pub struct Stall {
    /// Since when, on the process's clock.
    pub since: u64,
    /// For how long.
    pub length: u64,
    /// What it is, as a clause.
    pub text: String,
}

/// One process.
#[non_exhaustive]
pub struct Status {
    /// What its files say.
    pub vitals: Vitals,
}

/// Those of a trace's processes, by rank and then by their start.
pub fn statuses(trace: &Path) -> Result<Vec<Status>> {
    let mut names = contents(trace)?;
    names.retain(|name| name.starts_with(PROCESS_PREFIX));
    let mut all = Vec::from_iter(
        names
            .iter()
            .filter_map(|name| Status::of(&trace.join(name))),
    );
    all.sort_by_key(|status| (status.rank(), status.vitals.about.realtime));
    Ok(all)
}

/// The runtime's own threads wait for signals all their lives, and so do idle HSA programs.
fn is_idle_wait(call: &OpenCall) -> bool {
    call.function.starts_with("hsa_") && call.function.contains("_wait")
}

/// The work at the head of a queue, for people.
pub fn oldest_work(backlog: &Backlog) -> String {
    match backlog.symbol.as_str() {
        _ if backlog.queue == 0 => "a copy".into(),
        "" => "an unknown kernel".into(),
        symbol => short_name_of(symbol),
    }
}

/// A queue, for people.
pub fn queue_label(backlog: &Backlog) -> String {
    match (backlog.queue, backlog.gpu.first()) {
        (0, _) => "DMA".into(),
        (queue, Some(gpu)) => format!("queue {queue} of GPU {gpu}"),
        (queue, None) => format!("queue {queue}"),
    }
}

impl Status {
    /// That of the process with this folder, once it has described itself.
    pub fn of(folder: &Path) -> Option<Self> {
        Vitals::read(folder).map(|vitals| Self { vitals })
    }

    /// Its rank under a launcher.
    pub fn rank(&self) -> Option<u32> {
        RANK_VARIABLES.iter().find_map(|name| {
            let mut pairs = self.vitals.about.environment.iter();
            pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
        })
    }

    /// Whether it is known to run.
    pub fn is_running(&self) -> bool {
        self.vitals.liveness == Liveness::Alive
    }

    /// What it is doing.
    pub fn condition(&self) -> Condition {
        let says = |flag: fn(&Pulse) -> bool| self.vitals.pulse.as_ref().is_some_and(flag);
        match self.vitals.liveness {
            Liveness::Alive if says(|pulse| pulse.is_stopped) => Condition::Untraced,
            Liveness::Alive if says(|pulse| pulse.is_paused) => Condition::Paused,
            Liveness::Alive => Condition::Recording,
            _ if self.vitals.counter(Counter::Exited) != 0 => Condition::Ended,
            _ if says(|pulse| pulse.is_snapshot) => Condition::Snapshot,
            Liveness::Dead if !says(|pulse| pulse.is_stopped) => Condition::Dead,
            _ => Condition::Unknown,
        }
    }

    /// What it last said that it was doing. One that has exited does nothing.
    pub fn pulse(&self) -> Option<&Pulse> {
        let pulse = self.vitals.pulse.as_ref()?;
        (pulse.time != 0 && self.condition() != Condition::Ended).then_some(pulse)
    }

    /// How long ago that was, by the wall clocks of its host and this one.
    pub fn pulse_age(&self) -> Option<u64> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
        Some((now.as_nanos() as u64).saturating_sub(self.pulse()?.realtime))
    }

    /// The moment to which ages are counted. A stopped process has done nothing since its pulse.
    fn now(&self) -> Option<u64> {
        let since_pulse = self.pulse_age().filter(|_| self.vitals.is_stopped);
        Some(self.pulse()?.time.saturating_add(since_pulse.unwrap_or(0)))
    }

    /// How long ago a time in its pulse was.
    pub fn age_of(&self, time: u64) -> u64 {
        self.now().unwrap_or(0).saturating_sub(time)
    }

    /// How many of something it records in a second.
    pub fn rate(&self, total: fn(&Totals) -> u64) -> Option<f64> {
        let pulse = self.pulse().filter(|_| self.is_running())?;
        let nanoseconds = pulse
            .totals
            .time
            .checked_sub(pulse.earlier.time)
            .filter(|time| *time > 0)?;
        let growth = total(&pulse.totals).saturating_sub(total(&pulse.earlier));
        Some(growth as f64 * NANOSECONDS_PER_SECOND / nanoseconds as f64)
    }

    /// How many records and names could not be written.
    pub fn lost(&self) -> u64 {
        self.vitals.counter(Counter::LostRecords) + self.vitals.counter(Counter::LostNames)
    }

    /// Its threads' open calls.
    pub fn calls(&self) -> &[OpenCall] {
        self.pulse().map_or(&[], |pulse| &pulse.calls)
    }

    /// Its queues that have unfinished work.
    pub fn backlogs(&self) -> &[Backlog] {
        self.pulse().map_or(&[], |pulse| &pulse.backlogs)
    }

    /// A count of what it has in flight, unless that is not known.
    fn in_flight(&self, count: u64) -> Option<u64> {
        (self.pulse().is_some() || self.condition() == Condition::Ended).then_some(count)
    }

    /// How many of its threads are in a call.
    pub fn open_calls(&self) -> Option<u64> {
        self.in_flight(self.calls().len() as u64)
    }

    /// How many of its kernels are unfinished.
    pub fn unfinished_kernels(&self) -> Option<u64> {
        let queues = self.backlogs().iter().filter(|backlog| backlog.queue != 0);
        self.in_flight(
            queues
                .map(|backlog| backlog.count)
                .fold(0, u64::saturating_add),
        )
    }

    /// How many of its copies are.
    pub fn unfinished_copies(&self) -> Option<u64> {
        let copies = self.backlogs().iter().find(|backlog| backlog.queue == 0);
        self.in_flight(copies.map_or(0, |backlog| backlog.count))
    }

    /// The age of the oldest work that is outstanding.
    pub fn oldest(&self) -> Option<u64> {
        let calls = self.calls().iter().filter(|call| !is_idle_wait(call));
        let work = self.backlogs().iter().map(|backlog| backlog.submitted);
        let oldest = calls.map(|call| call.start).chain(work).min()?;
        Some(self.age_of(oldest))
    }

    /// What has been outstanding for longest with no progress. A queue makes progress when it
    /// finishes something, and a call when any queue does, since it may be waiting for that.
    pub fn longest_stall(&self) -> Option<Stall> {
        let last_done = self.pulse()?.last_done;
        let calls = self.calls().iter().filter(|call| !is_idle_wait(call));
        let call = calls.min_by_key(|call| call.start);
        let since_call = call.map(|call| call.start.max(last_done));
        let backlog = self
            .backlogs()
            .iter()
            .min_by_key(|backlog| backlog.stalled_since());
        let since = backlog
            .map(Backlog::stalled_since)
            .into_iter()
            .chain(since_call)
            .min()?;

        let length = self.age_of(since);
        // A call that waits for a queue is entered first, but the queue is the cause.
        let is_cause = |backlog: &&Backlog| self.age_of(backlog.stalled_since()) >= length / 2;
        let text = match backlog.filter(is_cause) {
            Some(backlog) => format!(
                "{} has finished nothing for {}, and has {} to do, first {}",
                queue_label(backlog),
                time(self.age_of(backlog.stalled_since())),
                count(
                    backlog.count,
                    if backlog.queue == 0 { "copy" } else { "kernel" }
                ),
                oldest_work(backlog)
            ),
            None => format!(
                "thread {} is in {}, and no GPU has finished anything for {}",
                call?.tid,
                call?.function,
                time(length)
            ),
        };
        Some(Stall {
            since,
            length,
            text,
        })
    }

    /// Whether work has been outstanding with no progress for this long. It is `None` where that
    /// cannot be seen: in a pause, or if the pulse has stopped while the process has not.
    pub fn is_stuck(&self, limit: Duration) -> Option<bool> {
        let condition = self.condition();
        if matches!(condition, Condition::Ended | Condition::Dead) {
            return Some(false);
        }
        let is_current = self.vitals.is_stopped || self.pulse_age()? < STALE_NS;
        if !self.is_running() || !is_current || condition == Condition::Untraced {
            return None;
        }
        let stall = self.longest_stall();
        let is_stuck = stall.is_some_and(|stall| u128::from(stall.length) >= limit.as_nanos());
        // In a pause, a call that began before it may be waiting for work that is not recorded.
        let is_blind = condition == Condition::Paused && (!is_stuck || self.backlogs().is_empty());
        (!is_blind).then_some(is_stuck)
    }
}
