//! What threads did, in the order of process, thread and time.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::rows::{Collective, Span, Thread, Work};
use super::run::RunId;
use super::sorter::{Sorted, Sorter};

const KEY_WORDS: usize = 6;

/// One thing that a thread did. Of those with equal times, an earlier kind encloses a later one.
#[derive(Serialize, Deserialize)]
pub enum Step {
    /// A Python function ran.
    Frame {
        function: String,
        file: String,
        line: u32,
    },
    Range {
        name: String,
        /// The words of the matrix product that it computes, if it is such an operator.
        product: Option<[u64; 5]>,
    },
    /// The call of RCCL that the file does not have, around the launch of its kernel.
    Collective {
        collective: Collective,
        stream: u64,
    },
    Call {
        function: u32,
        is_of_rccl: bool,
    },
    Submit {
        work: Work,
        /// The files have no time of submission, so this is the latest that it can have been.
        time: u64,
    },
}

impl Step {
    fn depth(&self) -> u64 {
        match self {
            Self::Frame { .. } => 0,
            Self::Range { .. } => 1,
            Self::Collective { .. } => 2,
            // With its correlation ID, this puts a submission right after its own call.
            Self::Call { .. } | Self::Submit { .. } => 3,
        }
    }
}

/// Where a step belongs.
#[derive(Clone, Copy)]
pub struct Place {
    pub run: RunId,
    pub thread: Thread,
    pub span: Span,
    pub correlation: u64,
}

impl Place {
    /// What ends later comes first, since it encloses the other.
    fn to_key(self, depth: u64) -> [u64; KEY_WORDS] {
        let Thread { pid, tid } = self.thread;
        let thread = u64::from(pid) << u32::BITS | u64::from(tid);
        let Span { start, end } = self.span;
        [
            self.run as u64,
            thread,
            start,
            !end,
            depth,
            self.correlation,
        ]
    }

    fn from_key([run, thread, start, inverted_end, _, correlation]: [u64; KEY_WORDS]) -> Self {
        let pid = (thread >> u32::BITS) as u32;
        let tid = thread as u32;
        let end = !inverted_end;
        Self {
            run: run as RunId,
            thread: Thread { pid, tid },
            span: Span { start, end },
            correlation,
        }
    }
}

/// When each process did its first thing, by its run and its ID.
pub type Starts = BTreeMap<(RunId, u32), u64>;

/// Each process takes a folder and a file.
const PROCESS_LIMIT: usize = 1 << 16;

pub struct Steps {
    sorter: Sorter<Step, KEY_WORDS>,
    starts: Starts,
}

impl Steps {
    pub fn new(scratch: &Path) -> io::Result<Self> {
        Ok(Self {
            sorter: Sorter::new(scratch)?,
            starts: Starts::new(),
        })
    }

    pub fn push(&mut self, place: Place, step: &Step) -> io::Result<()> {
        // Python's frames alone make no process: Kineto gives those of some threads the ID 0.
        if !matches!(step, Step::Frame { .. }) {
            let process = (place.run, place.thread.pid);
            let start = self.starts.entry(process).or_insert(u64::MAX);
            *start = place.span.start.min(*start);
        }
        if self.starts.len() > PROCESS_LIMIT {
            let cause = format!("the files name more than {PROCESS_LIMIT} processes");
            return Err(io::Error::other(cause));
        }
        self.sorter.push(place.to_key(step.depth()), step)
    }

    pub fn into_sorted(self) -> io::Result<SortedSteps> {
        Ok(SortedSteps {
            count: self.sorter.count(),
            sorted: self.sorter.into_sorted()?,
            starts: self.starts,
        })
    }
}

pub struct SortedSteps {
    sorted: Sorted<Step, KEY_WORDS>,
    pub count: u64,
    pub starts: Starts,
}

impl SortedSteps {
    pub fn take_next(&mut self) -> io::Result<Option<(Place, Step)>> {
        let next = self.sorted.take_next()?;
        Ok(next.map(|(key, step)| (Place::from_key(key), step)))
    }
}
