//! What a rank does in place of an operation that the others wait in.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use hsatap_trace::Trace;
use hsatap_trace::names::ShortNames;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::store::Liveness;
use hsatap_trace::units::time;

use super::log::ThreadLog;
use super::members::Member;
use crate::answers::places::own_frame;

/// A rank shows that it is alive once a second, so what lasts this long is no accident of when it
/// was last seen.
pub const STUCK_AFTER_NS: u64 = 2_000_000_000;
/// `SIGILL`, `SIGABRT`, `SIGBUS`, `SIGFPE` and `SIGSEGV`. No launcher ends a job with these.
const CRASH_SIGNALS: [i32; 5] = [4, 6, 7, 8, 11];

/// Why a rank is not where the others are.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Excuse {
    /// The lowest is the likeliest root of the trouble.
    pub gravity: u8,
    pub cause: &'static str,
    /// What follows "rank 3" in a sentence, and what follows "ranks 3-4".
    pub words: [String; 2],
}

impl Excuse {
    pub fn new(gravity: u8, cause: &'static str, one: String, several: String) -> Self {
        let words = [one, several];
        Self {
            gravity,
            cause,
            words,
        }
    }

    fn alike(gravity: u8, cause: &'static str, words: String) -> Self {
        Self::new(gravity, cause, words.clone(), words)
    }

    pub fn not_in_trace() -> Self {
        let [one, several] = ["is", "are"].map(|verb| format!("{verb} not in the trace"));
        Self::new(2, "not_traced", one, several)
    }

    /// Whether it needs no long wait to show that something is wrong.
    pub fn is_certain(&self) -> bool {
        self.gravity == 0
    }
}

pub struct Detective<'a, 't> {
    pub trace: &'t Trace,
    pub names: &'a ShortNames<'t>,
    pub symbolizer: Symbolizer,
}

impl Detective<'_, '_> {
    /// A fault or a kernel that holds up a rank's GPU. `before` is when its operation was called.
    pub fn trouble_on_gpu(&self, member: &Member, before: u64) -> Option<Excuse> {
        let stuck = member.gpus().filter_map(|gpu| gpu.stuck_kernel);
        let stuck = stuck.filter(|(submitted, _)| *submitted < before).min();
        let name = stuck.map(|(_, symbol)| self.names.of(symbol));
        if !member.log.process.faults.is_empty() {
            let place = name.map_or(String::new(), |name| format!(", with {name} unfinished"));
            return Some(Excuse::alike(
                0,
                "fault",
                format!("had a GPU memory fault{place}"),
            ));
        }
        let (submitted, _) = stuck?;
        let name = name?;
        let [one, several] = ["is", "are"]
            .map(|verb| format!("{verb} held up by the kernel {name}, which never ended"));
        let is_stuck = member.log.end.saturating_sub(submitted) >= STUCK_AFTER_NS;
        is_stuck.then(|| Excuse::new(1, "kernel", one, several))
    }

    /// How a rank's process ended, if that was before the others were last seen, at `now`.
    pub fn ending(&mut self, member: &Member, now: u64) -> Option<Excuse> {
        let process = member.log.process;
        let since = now.saturating_sub(member.log.end);
        if process.has_exited() {
            let [one, several] = ["has", "have"].map(|verb| format!("{verb} exited"));
            return Some(Excuse::new(1, "exited", one, several));
        }
        if process.is_alive() || process.is_snapshot() || member.may_lack_its_end() {
            return None;
        }
        let crash = self.crash_of(member);
        if crash.is_none() && since < STUCK_AFTER_NS {
            return None;
        }
        let how = match (crash, process.liveness()) {
            (Some(status), _) => format!("died ({status})"),
            (None, Liveness::Dead) => format!("died {} earlier", time(since)),
            (None, _) => format!("stopped recording {} earlier", time(since)),
        };
        let place = self
            .place_of(member)
            .map_or(String::new(), |place| format!(", {place}"));
        Some(Excuse::alike(
            u8::from(crash.is_none()),
            "died",
            how + &place,
        ))
    }

    /// It is known only if `hsatap record` ran inside the launcher.
    fn crash_of(&self, member: &Member) -> Option<ExitStatus> {
        let process = member.log.process;
        let rank = process.rank()?.to_string();
        let mut runs = self.trace.runs.iter();
        let (_, ending) =
            runs.find(|(run, _)| run.rank == rank && run.host == process.about.host)?;
        let status = ExitStatus::from_raw(ending.as_ref()?.status as i32);
        CRASH_SIGNALS.contains(&status.signal()?).then_some(status)
    }

    /// A rank that has not called an operation, and where it is.
    pub fn elsewhere(&mut self, member: &Member) -> Excuse {
        if member.may_lack_its_end() {
            let words = "may or may not have called it, since that part is not on record";
            return Excuse::alike(2, "not_traced", words.into());
        }
        let place = self.place_of(member);
        let [one, several] = ["is", "are"].map(|verb| match &place {
            Some(place) => format!("never called it, and {verb} {place}"),
            None => "never called it".into(),
        });
        Excuse::new(1, "never_called", one, several)
    }

    /// Where its main work is, such as `in hipMemcpy from train.py:88`.
    fn place_of(&mut self, member: &Member) -> Option<String> {
        let process = member.log.process;
        let threads = member.log.threads.iter();
        let driving =
            threads.filter(|(tid, thread)| thread.drives_gpu || **tid == process.about.pid);
        let open_or_latest = |thread: &&ThreadLog| (thread.end.is_none(), thread.start);
        let thread = driving
            .map(|(_, thread)| thread)
            .max_by_key(open_or_latest)?;

        let function = &process.api.get(thread.op)?.name;
        let frames = self.symbolizer.frames(process, &thread.stack);
        let caller = own_frame(&frames, &[]).map(|frame| match (&frame.file, frame.line) {
            (Some(file), Some(line)) => format!(" from {file}:{line}"),
            _ => format!(" from {}", frame.text),
        });
        let caller = caller.unwrap_or_default();
        Some(match thread.end {
            None => format!("in {function}{caller}"),
            Some(_) => format!("in host code after {function}{caller}"),
        })
    }
}
