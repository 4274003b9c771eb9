//! A part of a trace as users name it, and the [`Filter`] for that part.

use std::time::Duration;

use hsatap_format::options::parse_duration;
use hsatap_trace::process::Process;
use hsatap_trace::{Error, Result, Trace};

use crate::filter::Filter;

/// How many of a trace's processes are named when none of them passes.
const NAMED_PROCESS_LIMIT: usize = 8;

/// Narrows a filter to the time between two moments, and to the `last` stretch of the trace.
pub fn within(
    trace: &Trace,
    filter: Filter,
    from: Option<Moment>,
    until: Option<Moment>,
    last: Option<Duration>,
) -> Filter {
    let origin = trace.origin();
    let from = from.map(|moment| moment.nanoseconds(origin));
    let start_of_last = last.map(|last| trace.end().saturating_sub(last.as_nanos() as u64));
    Filter {
        from: from.max(start_of_last),
        to: until.map(|moment| moment.nanoseconds(origin)),
        ..filter
    }
}

/// Fails if the trace has processes and none of them passes.
pub fn check_processes(trace: &Trace, filter: &Filter) -> Result {
    let processes = &trace.processes;
    // A process with no launcher still has ranks in `collectives`.
    let has_rccl_rank = |process: &Process| {
        let mut communicators = process.communicators();
        process.rank().is_none() && communicators.any(|own| filter.ranks.contains(&own.rank))
    };
    let passes = |process| filter.process(process) || has_rccl_rank(process);
    if processes.is_empty() || processes.iter().any(passes) {
        return Ok(());
    }
    let named = processes.iter().take(NAMED_PROCESS_LIMIT);
    let labels = Vec::from_iter(named.map(Process::label)).join(", ");
    let cause = format!("no process has that PID or rank; it has {labels}");
    Err(Error::file(&trace.path, cause))
}

/// A time in a trace.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Moment {
    /// So long after the trace began.
    AfterStart(Duration),
    /// A time as the listings give it.
    Absolute(u64),
}

impl Moment {
    /// Parses a time such as `1.5s`, or `@` and a number of nanoseconds.
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        let Some(number) = text.strip_prefix('@') else {
            return parse_duration(text).map(Self::AfterStart);
        };
        match number.parse() {
            Ok(time) => Ok(Self::Absolute(time)),
            Err(_) => Err(format!("`{number}` is not a number of nanoseconds")),
        }
    }

    /// `origin` is the start of the trace.
    pub fn nanoseconds(self, origin: u64) -> u64 {
        match self {
            Self::AfterStart(duration) => origin.saturating_add(duration.as_nanos() as u64),
            Self::Absolute(time) => time,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moment(text: &str) -> std::result::Result<u64, String> {
        Moment::parse(text).map(|moment| moment.nanoseconds(7))
    }

    #[test]
    fn a_moment_counts_from_the_start_unless_it_has_an_at_sign() {
        assert_eq!(moment("1.5s"), Ok(1_500_000_007));
        assert_eq!(moment("@15"), Ok(15));
        assert_eq!(
            moment("@1.5s"),
            Err("`1.5s` is not a number of nanoseconds".into())
        );
    }
}
