//! Opening a trace, and the flags that choose events in it.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::process::Process;
use hsatap_analysis::walk::{Calls, Event};
use hsatap_analysis::{Result, Trace};
use hsatap_format::options::parse_duration;
use indicatif::ProgressBar;

use crate::input::raise_file_limit;
use crate::print::output::{self, Format, say};

/// A trace of fewer chunks is read before a bar could be seen.
const CHUNKS_FOR_A_BAR: u64 = 500;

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
    pub fn filter(&self, trace: &Trace) -> anyhow::Result<Filter> {
        let filter = Filter {
            pids: self.pid.clone(),
            ranks: self.rank.clone(),
            ..Filter::default()
        };
        if !trace.processes.is_empty()
            && !trace
                .processes
                .iter()
                .any(|process| filter.process(process))
        {
            let all: Vec<String> = trace.processes.iter().take(8).map(Process::label).collect();
            anyhow::bail!(
                "{}: no process has that PID or rank; it has {}",
                trace.path.display(),
                all.join(", ")
            );
        }
        Ok(filter)
    }
}

/// A trace, a format and filters.
#[derive(Args)]
pub struct Selection {
    /// The trace folder
    trace: PathBuf,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    pub format: Format,
    #[command(flatten)]
    events: Events,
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
    /// Only what starts this long after the trace does, such as 1.5s; @N is a start_ns
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    from: Option<Moment>,
    /// Only what starts before this time
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    until: Option<Moment>,
}

#[derive(Clone, Copy)]
enum Moment {
    After(Duration),
    At(u64),
}

fn parse_moment(text: &str) -> std::result::Result<Moment, String> {
    match text.strip_prefix('@') {
        Some(number) => number
            .parse()
            .map(Moment::At)
            .map_err(|_| format!("`{number}` is not a number of nanoseconds")),
        None => parse_duration(text).map(Moment::After),
    }
}

impl Selection {
    /// `streams` says that rows are printed as they are read, which a bar would disturb.
    pub fn open(&self, streams: bool) -> anyhow::Result<(Opened, Filter)> {
        let opened = Opened::new(&self.trace)?;
        if streams && io::stdout().is_terminal() {
            opened
                .bar
                .set_draw_target(indicatif::ProgressDrawTarget::hidden());
        }
        let filter = self.events.filter(&opened)?;
        Ok((opened, filter))
    }
}

impl Events {
    pub fn filter(&self, trace: &Trace) -> anyhow::Result<Filter> {
        let at = |moment| match moment {
            Moment::After(time) => trace.origin().saturating_add(time.as_nanos() as u64),
            Moment::At(time) => time,
        };
        let (names, tids, from, to) = (
            self.name.clone(),
            self.tid.clone(),
            self.from.map(at),
            self.until.map(at),
        );
        Ok(Filter {
            names,
            tids,
            from,
            to,
            ..self.processes.filter(trace)?
        })
    }
}

/// An open trace. When it is dropped, it warns of the damage that was found in it.
pub struct Opened {
    trace: Trace,
    pub bar: ProgressBar,
    /// Whether the command reports damage itself.
    pub reports_damage: bool,
}

impl Opened {
    pub fn new(path: &Path) -> Result<Self> {
        raise_file_limit();
        let mut trace = Trace::open(path)?;
        let chunks = trace.processes.iter().map(Process::chunk_count).sum();
        let bar = if chunks < CHUNKS_FOR_A_BAR {
            ProgressBar::hidden()
        } else {
            output::progress("reading", chunks)
        };
        let shared = bar.clone();
        trace.on_progress = Some(Box::new(move || shared.inc(1)));
        Ok(Self {
            trace,
            bar,
            reports_damage: false,
        })
    }

    /// Walks the processes that pass a filter.
    pub fn walk_some<'t>(
        &'t self,
        filter: &Filter,
        calls: Calls,
        mut visit: impl FnMut(&'t Process, Event<'_, 't>) -> io::Result<()>,
    ) -> Result {
        let mut chosen = self
            .processes
            .iter()
            .filter(|process| filter.process(process));
        let walked = chosen.try_for_each(|process| {
            self.walk(process, calls, |event| Ok(visit(process, event)?))
                .map(drop)
        });
        self.bar.finish_and_clear();
        walked
    }

    /// The warning that goes with any GPU time that is shown.
    pub fn virtual_notice(&self) -> Option<String> {
        self.virtual_driver()
            .map(|driver| format!("GPU times are virtual: this ran on {driver}, not on hardware"))
    }

    /// Gives that warning: above a table, and otherwise on standard error.
    pub fn warn_if_virtual(&self, format: Format) -> io::Result<()> {
        match self.virtual_notice() {
            Some(notice) if format == Format::Table => output::line(&mut io::stdout(), notice),
            notice => {
                notice.into_iter().for_each(say);
                Ok(())
            }
        }
    }
}

impl std::ops::Deref for Opened {
    type Target = Trace;

    fn deref(&self) -> &Trace {
        &self.trace
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        for damage in self.damage().iter().filter(|_| !self.reports_damage) {
            say(format_args!(
                "warning: {damage}; only the intact part was read"
            ));
        }
    }
}
