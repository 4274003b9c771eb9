//! The flags that choose processes and events in a trace.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use hsatap_analysis::Trace;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::process::Process;
use hsatap_format::options::parse_duration;

use super::Opened;
use crate::print::layout::Layout;

/// How many of a trace's processes are named when none of them passes.
const NAMED_PROCESS_LIMIT: usize = 8;

/// A trace, a layout and filters: what every listing of a trace takes.
#[derive(Args)]
pub struct Selection {
    /// The trace folder
    trace: PathBuf,
    #[command(flatten)]
    pub layout: Layout,
    #[command(flatten)]
    events: Events,
}

impl Selection {
    pub fn open(&self) -> Result<Opened> {
        Ok(Opened::new(&self.trace)?)
    }

    pub fn filter(&self, trace: &Trace) -> Result<Filter> {
        self.events.filter(trace)
    }
}

/// Which events.
#[derive(Args)]
pub struct Events {
    /// Only names that contain this, or match it with * and ? (may be repeated)
    #[arg(long, value_name = "PATTERN")]
    name: Vec<String>,
    /// Only these threads
    #[arg(long, visible_alias = "thread", value_delimiter = ',')]
    tid: Vec<u32>,
    #[command(flatten)]
    processes: Processes,
    #[command(flatten)]
    window: Window,
}

impl Events {
    pub fn filter(&self, trace: &Trace) -> Result<Filter> {
        let filter = Filter {
            names: self.name.clone(),
            tids: self.tid.clone(),
            ..self.processes.filter(trace)?
        };
        Ok(self.window.apply(trace, filter))
    }
}

/// Which part of a trace's time.
#[derive(Args)]
pub struct Window {
    /// Only what starts this long after the trace does, such as 1.5s; @N is a start_ns
    #[arg(long, value_name = "TIME", value_parser = Moment::parse)]
    from: Option<Moment>,
    /// Only what starts before this time
    #[arg(long, value_name = "TIME", value_parser = Moment::parse)]
    until: Option<Moment>,
}

impl Window {
    /// Narrows a filter to this part of a trace.
    pub fn apply(&self, trace: &Trace, filter: Filter) -> Filter {
        let origin = trace.origin();
        Filter {
            from: self.from.map(|moment| moment.nanoseconds(origin)),
            to: self.until.map(|moment| moment.nanoseconds(origin)),
            ..filter
        }
    }
}

/// Which processes.
#[derive(Args)]
pub struct Processes {
    /// Only these processes
    #[arg(long, value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only these ranks
    #[arg(long, value_delimiter = ',')]
    rank: Vec<u32>,
}

impl Processes {
    /// It is an error if the trace has processes and none of them passes.
    pub fn filter(&self, trace: &Trace) -> Result<Filter> {
        let filter = Filter {
            pids: self.pid.clone(),
            ranks: self.rank.clone(),
            ..Filter::default()
        };
        let processes = &trace.processes;
        if !processes.is_empty() && !processes.iter().any(|process| filter.process(process)) {
            let labels = processes
                .iter()
                .take(NAMED_PROCESS_LIMIT)
                .map(Process::label);
            bail!(
                "{}: no process has that PID or rank; it has {}",
                trace.path.display(),
                Vec::from_iter(labels).join(", ")
            );
        }
        Ok(filter)
    }
}

#[derive(Clone, Copy)]
enum Moment {
    AfterStart(Duration),
    /// A time as the listings give it.
    Absolute(u64),
}

impl Moment {
    fn parse(text: &str) -> Result<Self, String> {
        let Some(number) = text.strip_prefix('@') else {
            return parse_duration(text).map(Self::AfterStart);
        };
        match number.parse() {
            Ok(time) => Ok(Self::Absolute(time)),
            Err(_) => Err(format!("`{number}` is not a number of nanoseconds")),
        }
    }

    /// `origin` is the start of the trace.
    fn nanoseconds(self, origin: u64) -> u64 {
        match self {
            Self::AfterStart(duration) => origin.saturating_add(duration.as_nanos() as u64),
            Self::Absolute(time) => time,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moment(text: &str) -> Result<u64, String> {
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
