//! Makes the rows of some tables on a thread of its own, while the caller takes them in batches.

use std::rc::{Rc, Weak};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{io, thread};

use hsatap_trace::process::Process;
use hsatap_trace::{Result, Trace};

use super::batch::Batch;
use super::batch_writer::BatchWriter;
use super::columns::Columns;
use super::of_trace::TABLES;
use super::table::{Destination, Scope, Table, Target};
use crate::filter::Filter;

/// How many batches may wait for the caller.
const WAITING_LIMIT: usize = 32;

/// A table, and those of its columns that are needed.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub table: &'static Table,
    pub columns: Columns,
}

impl Request {
    /// Every column of every table.
    pub fn everything() -> Vec<Self> {
        let whole = |table: &&'static Table| Self {
            table,
            columns: Columns::of(table.listing(), |_, _| true),
        };
        TABLES.iter().map(whole).collect()
    }

    pub fn column_names(&self) -> impl Iterator<Item = &'static str> {
        let all = self.table.listing().columns;
        self.columns.places().map(|place| all[place].0)
    }
}

/// A batch that is not empty, and whose rows it has.
pub(crate) struct Delivery {
    /// The place of its table among the requests.
    pub table: usize,
    /// The index of its process, unless it sums up several.
    pub process: Option<usize>,
    pub batch: Batch,
}

/// The batches of one pass. In each table, those of one process all come before those of the next.
///
/// The link is weak so that the pass ends with [`read_batches`], wherever this has been put.
pub(crate) struct Deliveries(Weak<Receiver<Result<Delivery>>>);

impl Deliveries {
    /// Only the batches, for a pass over one table.
    pub fn batches(self) -> impl Iterator<Item = Result<Batch>> {
        self.map(|delivery| Ok(delivery?.batch))
    }
}

impl Iterator for Deliveries {
    type Item = Result<Delivery>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.upgrade()?.recv().ok()
    }
}

/// Gives `consume` the rows that pass a filter. It need not take them all.
pub(crate) fn read_batches<T>(
    trace: &Trace,
    filter: &Filter,
    requests: &[Request],
    consume: impl FnOnce(Deliveries) -> Result<T>,
) -> Result<T> {
    thread::scope(|threads| {
        let (sender, receiver) = sync_channel(WAITING_LIMIT);
        thread::Builder::new().spawn_scoped(threads, move || {
            if let Err(error) = send_all(&Scope::new(trace, filter.clone()), requests, &sender) {
                // This fails only if the caller has stopped, which is then the error itself.
                let _ = sender.send(Err(error));
            }
        })?;
        let receiver = Rc::new(receiver);
        consume(Deliveries(Rc::downgrade(&receiver)))
    })
}

fn send_all(scope: &Scope, requests: &[Request], sender: &SyncSender<Result<Delivery>>) -> Result {
    let tables = Vec::from_iter(requests.iter().map(|request| request.table));
    let start = |request: &Request| Filling {
        writer: BatchWriter::new(request.table.listing(), request.columns),
        process: None,
    };
    let mut batcher = Batcher {
        fillings: requests.iter().map(start).collect(),
        sender,
    };
    scope.write_rows(&tables, &mut batcher)?;
    for table in 0..tables.len() {
        batcher.send(table)?;
    }
    Ok(())
}

/// The batch of a table that is being filled.
struct Filling {
    writer: BatchWriter,
    process: Option<usize>,
}

struct Batcher<'s> {
    fillings: Vec<Filling>,
    sender: &'s SyncSender<Result<Delivery>>,
}

impl Batcher<'_> {
    /// Sends what a table has so far, if that is anything.
    #[inline(never)]
    fn send(&mut self, table: usize) -> Result {
        let Filling { writer, process } = &mut self.fillings[table];
        if writer.batch.row_count() == 0 {
            return Ok(());
        }
        let delivery = Delivery {
            table,
            process: *process,
            batch: writer.take_batch(),
        };
        let sent = self.sender.send(Ok(delivery));
        Ok(sent.map_err(|_| io::Error::other("no more rows are wanted"))?)
    }
}

impl Destination for Batcher<'_> {
    #[inline(always)]
    fn with_target(
        &mut self,
        table: usize,
        process: Option<&Process>,
        write: impl FnOnce(Target) -> Result,
    ) -> Result {
        let process = process.map(|process| process.index);
        let filling = &self.fillings[table];
        if filling.process != process || filling.writer.batch.is_full() {
            self.send(table)?;
            self.fillings[table].process = process;
        }
        write(Target::Batch(&mut self.fillings[table].writer))
    }
}
