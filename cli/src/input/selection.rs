//! The flags that choose processes and events in a trace.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::Trace;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::selection::{Moment, check_processes, within};
use hsatap_format::options::parse_duration;

use super::Opened;
use crate::print::layout::Layout;

/// A trace, a layout and filters: what every listing of a trace takes.
#[derive(Args)]
pub struct Selection {
    /// The trace folder, or another tool's file or folder
    trace: PathBuf,
    #[command(flatten)]
    pub layout: Layout,
    #[command(flatten)]
    events: Events,
}

impl Selection {
    pub fn open(&self) -> Result<Opened> {
        self.events.open(&self.trace)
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
    pub fn open(&self, path: &Path) -> Result<Opened> {
        self.window.open(path)
    }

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
    #[command(flatten)]
    last: Last,
}

impl Window {
    pub fn open(&self, path: &Path) -> Result<Opened> {
        self.last.open(path)
    }

    /// Narrows a filter to this part of a trace.
    pub fn apply(&self, trace: &Trace, filter: Filter) -> Filter {
        within(trace, filter, self.from, self.until, self.last.last)
    }
}

/// How much of a trace's end.
#[derive(Args)]
pub struct Last {
    /// Only this last stretch of the trace, such as 30s. The rest is not read
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    last: Option<Duration>,
}

impl Last {
    pub fn open(&self, path: &Path) -> Result<Opened> {
        Ok(Opened::last(path, self.last)?)
    }

    /// Narrows a filter to this part of a trace.
    pub fn apply(&self, trace: &Trace, filter: Filter) -> Filter {
        within(trace, filter, None, None, self.last)
    }

    /// When it begins.
    pub fn start(&self, trace: &Trace) -> Option<u64> {
        self.apply(trace, Filter::default()).from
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
        check_processes(trace, &filter)?;
        Ok(filter)
    }
}
