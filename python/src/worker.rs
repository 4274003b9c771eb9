//! Works on a thread of its own, which never needs the GIL, and hands the results over one by one.

use std::io::{self, ErrorKind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

use hsatap_trace::Result;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::exception;

/// How long Ctrl-C may go unnoticed.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

/// The worker's end.
pub struct Outlet<T>(SyncSender<T>);

impl<T> Outlet<T> {
    /// Waits until the last item has been taken. It fails once nobody wants more.
    pub fn send(&self, item: T) -> Result {
        let sent = self.0.send(item);
        Ok(sent.map_err(|_| io::Error::from(ErrorKind::BrokenPipe))?)
    }
}

/// The taker's end. If it is dropped, the worker stops at its next item.
pub struct Worker<T> {
    items: Receiver<T>,
    /// It is `None` once the work is over.
    thread: Option<JoinHandle<Result>>,
    /// The one thread that is known to be Python's.
    python_thread: ThreadId,
}

impl<T: Send + 'static> Worker<T> {
    /// Starts the work.
    pub fn start(
        _: Python,
        work: impl FnOnce(&Outlet<T>) -> Result + Send + 'static,
    ) -> PyResult<Self> {
        let (sender, items) = sync_channel(0);
        let builder = thread::Builder::new().name("hsatap-reader".into());
        Ok(Self {
            items,
            thread: Some(builder.spawn(move || work(&Outlet(sender)))?),
            python_thread: thread::current().id(),
        })
    }

    /// Waits for the next item, with the GIL released.
    pub fn next(&mut self, python: Python) -> PyResult<Option<T>> {
        loop {
            let items = &mut self.items;
            match python.detach(move || items.recv_timeout(SIGNAL_INTERVAL)) {
                Ok(item) => return Ok(Some(item)),
                Err(RecvTimeoutError::Timeout) => python.check_signals()?,
                Err(RecvTimeoutError::Disconnected) => return self.finish(),
            }
        }
    }

    /// The same for a caller in C, which may or may not hold the GIL. An error is given as text.
    pub fn next_for_c(&mut self) -> std::result::Result<Option<T>, String> {
        if thread::current().id() == self.python_thread {
            return Python::attach(|python| self.next(python).map_err(|error| error.to_string()));
        }
        // Python may be waiting for this thread while it holds the GIL.
        match self.items.recv() {
            Ok(item) => Ok(Some(item)),
            Err(_) => match self.thread.take().map(JoinHandle::join) {
                Some(Ok(Err(error))) => Err(error.to_string()),
                Some(Err(_)) => Err(PANICKED.into()),
                Some(Ok(Ok(()))) | None => Ok(None),
            },
        }
    }

    fn finish(&mut self) -> PyResult<Option<T>> {
        match self.thread.take().map(JoinHandle::join) {
            Some(Ok(Err(error))) => Err(exception(error)),
            Some(Err(_)) => Err(PyRuntimeError::new_err(PANICKED)),
            Some(Ok(Ok(()))) | None => Ok(None),
        }
    }
}

const PANICKED: &str = "hsatap failed while it read the trace; standard error has the cause";

/// Does some work that has one result. Python goes on meanwhile, and Ctrl-C stops the wait.
pub fn wait_for<T: Send + 'static>(
    python: Python,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let mut worker = Worker::start(python, |outlet| outlet.send(work()?))?;
    let result = worker.next(python)?;
    result.ok_or_else(|| PyRuntimeError::new_err(PANICKED))
}
