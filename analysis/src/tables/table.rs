//! Where the rows of a trace's listings come from, and the one pass that makes them.

use std::cell::RefCell;

use hsatap_trace::Result;
use hsatap_trace::Trace;
use hsatap_trace::call::Call;
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::walk::{Calls, Event};

use super::batch_writer::BatchWriter;
use super::columns::{Definition, Listing, Row};
use super::text::TextColumn;
use crate::answers::idle::Period;
use crate::answers::ranks::{Job, logs_of};
use crate::filter::Filter;

/// One listing of a trace. It is a table of `hsatap sql`, and of the exports that have tables.
#[non_exhaustive]
pub struct Table {
    /// Its name and columns, and what they mean.
    pub definition: &'static Definition,
    /// The command of the same name. It is `None` if the listing has no command, or has one with
    /// flags of its own, which is written by hand.
    pub command: Option<Command>,
    pub(super) source: Source,
}

/// A command that prints a listing, with the usual filters and formats.
#[non_exhaustive]
pub struct Command {
    /// Its line in `hsatap --help`.
    pub help: &'static str,
    /// The columns that people see.
    pub columns: &'static [TextColumn],
    /// Whether it shows the GPU's times, and so must warn when they are virtual.
    pub has_gpu_times: bool,
}

/// Takes each row that a listing makes.
pub(super) type Sink<'s> = dyn FnMut(Row) -> Result + 's;

/// Takes a row of a listing that can have millions, in the form that its reader wants.
pub(super) enum Target<'a, 's> {
    Rows(&'a mut Sink<'s>),
    Batch(&'a mut BatchWriter),
}

/// Where the rows of one pass go.
pub(super) trait Destination {
    /// Lends `write` the target for one row. `table` is a place among the tables of the pass.
    fn with_target(
        &mut self,
        table: usize,
        process: Option<&Process>,
        write: impl FnOnce(Target) -> Result,
    ) -> Result;

    fn push_row(&mut self, table: usize, process: Option<&Process>, row: Row) -> Result {
        self.with_target(table, process, |target| match target {
            Target::Rows(sink) => sink(row),
            Target::Batch(writer) => {
                writer.push_row(row);
                Ok(())
            }
        })
    }
}

impl<F: FnMut(usize, Option<&Process>, Row) -> Result> Destination for F {
    fn with_target(
        &mut self,
        table: usize,
        process: Option<&Process>,
        write: impl FnOnce(Target) -> Result,
    ) -> Result {
        write(Target::Rows(&mut |row| self(table, process, row)))
    }
}

/// What a listing makes its rows from. Each function applies the scope's filter itself.
pub(super) enum Source {
    /// Each call, in the order in which they were entered.
    Calls(fn(&Scope, &Call, Target) -> Result),
    /// Each event.
    Events(fn(&Scope, &Process, &Event, &mut Sink) -> Result),
    /// Each launch and each copy, with where in the program it was asked for.
    Work(fn(&Scope, &Event, &Site, Target) -> Result),
    /// Each process. Its events are not read.
    Processes(fn(&Process, &mut Sink) -> Result),
    /// All the events together. The function makes the empty totals.
    Totals(for<'t> fn(&Scope<'t>) -> Box<dyn Totals<'t> + 't>),
    /// All the ranks together, whichever processes the filter lets pass. They are read once more.
    Job(for<'t> fn(&Scope<'t>, &Job<'_, 't>, &mut Sink) -> Result),
}

/// Sums events up, and makes its rows when it has seen them all.
pub(super) trait Totals<'t> {
    /// Takes in an event.
    fn add_event(&mut self, scope: &Scope<'t>, event: &Event<'_, 't>, site: &Site);

    /// Makes the rows.
    fn write_rows(self: Box<Self>, scope: &Scope<'t>, sink: &mut Sink) -> Result;
}

/// The part of a trace that is to be listed.
#[non_exhaustive]
pub struct Scope<'t> {
    /// The trace.
    pub trace: &'t Trace,
    /// Which processes and events are wanted.
    pub filter: Filter,
    /// The short names of the trace's kernels.
    pub names: ShortNames<'t>,
    pub(super) symbolizer: RefCell<Symbolizer>,
}

impl<'t> Scope<'t> {
    /// What passes a filter in a trace.
    pub fn new(trace: &'t Trace, filter: Filter) -> Self {
        Self {
            trace,
            filter,
            names: ShortNames::new(&[trace]),
            symbolizer: RefCell::default(),
        }
    }

    /// The part of the trace's time that is wanted.
    pub fn window(&self) -> Period {
        Period {
            start: self.filter.from.unwrap_or(0),
            end: self.filter.to.unwrap_or(u64::MAX),
        }
    }

    /// Whether a rank of a job passes the filter. Its process need have no launcher's rank.
    pub(super) fn has_rank(&self, process: &Process, rank: u32) -> bool {
        let Filter { pids, ranks, .. } = &self.filter;
        (pids.is_empty() || pids.contains(&process.about.pid))
            && (ranks.is_empty() || ranks.contains(&rank))
    }

    fn processes(&self) -> impl Iterator<Item = &'t Process> {
        let all = self.trace.processes.iter();
        all.filter(|process| self.filter.process(process))
    }

    /// Walks the processes that pass the filter. `visit` gets all their events, unfiltered.
    pub fn walk(
        &self,
        calls: Calls,
        mut visit: impl FnMut(&'t Process, &Event<'_, 't>) -> Result,
    ) -> Result {
        for process in self.processes() {
            self.trace
                .walk(process, calls, |event| visit(process, &event))?;
        }
        Ok(())
    }

    /// The same, with where in the program each launch and each copy was asked for.
    pub fn walk_with_sites(
        &self,
        calls: Calls,
        mut visit: impl FnMut(&Event<'_, 't>, &Site) -> Result,
    ) -> Result {
        for process in self.processes() {
            self.trace
                .walk_with_sites(process, calls, |event, site| visit(&event, site))?;
        }
        Ok(())
    }

    /// Makes the rows of several tables in one pass. See [`each_row`].
    pub(super) fn write_rows(&self, tables: &[&Table], out: &mut impl Destination) -> Result {
        let mut all_totals = Vec::new();
        for (place, table) in tables.iter().enumerate() {
            if let Source::Totals(start) = table.source {
                all_totals.push((place, start(self)));
            }
        }
        for process in self.processes() {
            self.write_events(process, tables, &mut all_totals, out)?;
            for (place, table) in tables.iter().enumerate() {
                if let Source::Processes(write_rows) = table.source {
                    write_rows(process, &mut |row| out.push_row(place, Some(process), row))?;
                }
            }
        }
        for (place, totals) in all_totals {
            totals.write_rows(self, &mut |row| out.push_row(place, None, row))?;
        }

        if tables
            .iter()
            .any(|table| matches!(table.source, Source::Job(_)))
        {
            let logs = logs_of(self.trace, self.window())?;
            let job = Job::new(self.trace, &logs);
            for (place, table) in tables.iter().enumerate() {
                if let Source::Job(write_rows) = table.source {
                    write_rows(self, &job, &mut |row| out.push_row(place, None, row))?;
                }
            }
        }
        Ok(())
    }

    /// Walks a process, if any of the tables needs its events.
    fn write_events(
        &self,
        process: &'t Process,
        tables: &[&Table],
        all_totals: &mut [(usize, Box<dyn Totals<'t> + 't>)],
        out: &mut impl Destination,
    ) -> Result {
        let Some(order) = walk_order(tables) else {
            return Ok(());
        };
        let mut of_calls = Vec::new();
        let mut of_events = Vec::new();
        let mut of_work = Vec::new();
        for (place, table) in tables.iter().enumerate() {
            match table.source {
                Source::Calls(write) => of_calls.push((place, write)),
                Source::Events(write) => of_events.push((place, write)),
                Source::Work(write) => of_work.push((place, write)),
                Source::Processes(_) | Source::Totals(_) | Source::Job(_) => {}
            }
        }

        let owner = Some(process);
        if of_calls.len() == tables.len() {
            return self.trace.walk_calls(process, order, |call| {
                for (place, write) in &of_calls {
                    out.with_target(*place, owner, |target| write(self, call, target))?;
                }
                Ok(())
            });
        }
        self.trace.walk_with_sites(process, order, |event, site| {
            for (_, totals) in all_totals.iter_mut() {
                totals.add_event(self, &event, site);
            }
            for (place, write) in &of_events {
                write(self, process, &event, &mut |row| {
                    out.push_row(*place, owner, row)
                })?;
            }
            match event {
                Event::Call(call) => {
                    for (place, write) in &of_calls {
                        out.with_target(*place, owner, |target| write(self, call, target))?;
                    }
                }
                Event::Launch(_) | Event::Transfer(_) => {
                    for (place, write) in &of_work {
                        out.with_target(*place, owner, |target| write(self, &event, site, target))?;
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(())
    }
}

/// The cheapest walk that serves all these tables, or `None` if they need no events.
fn walk_order(tables: &[&Table]) -> Option<Calls> {
    let mut order = None;
    for table in tables {
        match table.source {
            Source::Calls(_) => return Some(Calls::ByStart),
            Source::Events(_) | Source::Work(_) | Source::Totals(_) => order = Some(Calls::ByEnd),
            Source::Processes(_) | Source::Job(_) => {}
        }
    }
    order
}

impl Table {
    /// Its name and columns.
    pub fn listing(&self) -> &'static Listing {
        &self.definition.listing
    }

    /// Gives `visit` each of its rows, as its own command lists them.
    pub fn each_row(&self, scope: &Scope, mut visit: impl FnMut(Row) -> Result) -> Result {
        let mut insert = |_: usize, _: Option<&Process>, row: Row| visit(row);
        scope.write_rows(&[self], &mut insert)
    }

    /// Whether its rows come while the trace is read, and not only at the end.
    pub fn streams(&self) -> bool {
        !matches!(self.source, Source::Totals(_) | Source::Job(_))
    }
}

/// Makes the rows of several tables for an export or a query, in one pass over the trace.
///
/// `insert` gets each row with its table's place in `tables`, and with its process unless it sums
/// up several. The rows of one process all come before those of the next.
pub fn each_row(
    trace: &Trace,
    filter: &Filter,
    tables: &[&Table],
    mut insert: impl FnMut(usize, Option<&Process>, Row) -> Result,
) -> Result {
    Scope::new(trace, filter.clone()).write_rows(tables, &mut insert)
}

/// The names of some tables as help lists them: events, then totals, then what processes had.
pub fn table_names(tables: &[&Table]) -> Vec<&'static str> {
    let mut sorted = tables.to_vec();
    sorted.sort_by_key(|table| match table.source {
        Source::Calls(_) | Source::Events(_) | Source::Work(_) => 0,
        Source::Totals(_) | Source::Job(_) => 1,
        Source::Processes(_) => 2,
    });
    sorted.iter().map(|table| table.listing().name).collect()
}
