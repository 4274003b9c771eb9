//! Takes the readers' rows, and what they have to say about their files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::numbering::Numbering;
use super::rows::{Api, Call, Kernel, Listing, Range, Request, Span, Thread, Work, WorkKind};
use super::run::{Landmark, Run, RunId};
use super::sorter::Sorter;
use super::steps::{Place, Step, Steps};

/// A trace has room for 4,096 functions, of which some are the import's own.
const FUNCTION_LIMIT: usize = 4000;
const KERNEL_LIMIT: usize = 1 << 18;
const TEXT_LIMIT: usize = 1 << 16;
const THREAD_LIMIT: usize = 1 << 20;
/// How tools end the name of a kernel's descriptor.
const DESCRIPTOR_SUFFIXES: [&str; 3] = [" [clone .kd]", " (.kd)", ".kd"];

/// A call that may have submitted work.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Caller {
    pub thread: Thread,
    pub span: Span,
    pub request: Request,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Correlated {
    Call(Caller),
    Work(Work),
}

/// Its keys begin with a run and a correlation ID.
pub(super) type ByCorrelation = Sorter<Correlated, 6>;

/// The names that rows refer to by number.
pub(super) struct Names {
    pub functions: Numbering<Api>,
    pub kernels: Numbering<()>,
    pub texts: Numbering<()>,
}

pub struct Stage {
    pub runs: Vec<Run>,
    pub(super) names: Names,
    pub(super) by_correlation: ByCorrelation,
    pub(super) steps: Steps,
    scratch: PathBuf,
    product_count: u64,
    /// About the file that is being read.
    remarks: Vec<String>,
    skipped: BTreeMap<&'static str, u64>,
}

impl Stage {
    /// It keeps its rows in files with no name, on the disk of `scratch`.
    pub fn new(scratch: &Path) -> io::Result<Self> {
        Ok(Self {
            runs: Vec::new(),
            names: Names {
                functions: Numbering::new("functions", FUNCTION_LIMIT),
                kernels: Numbering::new("kernels", KERNEL_LIMIT),
                texts: Numbering::new("counters and types", TEXT_LIMIT),
            },
            by_correlation: Sorter::new(scratch)?,
            steps: Steps::new(scratch)?,
            scratch: scratch.into(),
            product_count: 0,
            remarks: Vec::new(),
            skipped: BTreeMap::new(),
        })
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub fn add_run(&mut self, run: Run) -> RunId {
        self.runs.push(run);
        self.runs.len() - 1
    }

    /// A kernel of which only the name is known so far.
    pub fn kernel(&mut self, name: &str) -> io::Result<Kernel> {
        let mut suffixes = DESCRIPTOR_SUFFIXES.iter();
        let bare = suffixes.find_map(|suffix| name.strip_suffix(suffix));
        Ok(Kernel {
            name: self.names.kernels.number_of(bare.unwrap_or(name), ())?,
            ..Kernel::default()
        })
    }

    /// The number for the name of a counter, an operator or a type.
    pub fn text(&mut self, name: &str) -> io::Result<u32> {
        self.names.texts.number_of(name, ())
    }

    pub fn add_call(&mut self, run: RunId, call: &Call) -> io::Result<()> {
        let &Call {
            thread,
            correlation,
            span,
            request,
            ..
        } = call;
        let function = self.names.functions.number_of(call.name, call.api)?;
        self.count_host_row(run, thread, Landmark::Call, span)?;
        if correlation != 0 {
            let caller = Caller {
                thread,
                span,
                request,
            };
            let key = [run as u64, correlation, 0, 0, 0, span.start];
            self.by_correlation.push(key, &Correlated::Call(caller))?;
        }
        let place = Place {
            run,
            thread,
            span,
            correlation,
        };
        let is_of_rccl = call.api == Api::Rccl;
        self.steps.push(
            place,
            &Step::Call {
                function,
                is_of_rccl,
            },
        )
    }

    pub fn add_range(&mut self, run: RunId, range: &Range) -> io::Result<()> {
        self.count_host_row(run, range.thread, Landmark::Range, range.span)?;
        let product = range.product.map(|mut product| {
            self.product_count += 1;
            product.instance = self.product_count;
            product.to_words()
        });
        let name = range.name.into();
        let step = Step::Range { name, product };
        self.steps
            .push(uncorrelated(run, range.thread, range.span), &step)
    }

    /// Adds the time for which a Python function ran. `line` is where in `file` it begins.
    pub fn add_frame(
        &mut self,
        run: RunId,
        thread: Thread,
        span: Span,
        function: &str,
        (file, line): (&str, u32),
    ) -> io::Result<()> {
        let step = Step::Frame {
            function: function.into(),
            file: file.into(),
            line,
        };
        self.steps.push(uncorrelated(run, thread, span), &step)
    }

    pub fn add_work(&mut self, run: RunId, work: Work) -> io::Result<()> {
        let about = &mut self.runs[run];
        let (landmark, dispatch, listing) = match &work.kind {
            WorkKind::Launch(launch) => (Landmark::Launch, launch.dispatch, Some(launch.listing)),
            WorkKind::Transfer { .. } => (Landmark::Transfer, 0, None),
        };
        let is_of_counters = listing == Some(Listing::Counters);
        about.row_count += 1;
        about.has_kernel_listing |= listing == Some(Listing::Kernels);
        if let Some(span) = work.span {
            about.note(landmark, span);
        }

        // Work comes after the calls with its ID, and the values of counters after their launch.
        let key = [
            run as u64,
            work.correlation,
            1,
            dispatch,
            is_of_counters.into(),
            work.span.map_or(0, |span| span.start),
        ];
        self.by_correlation.push(key, &Correlated::Work(work))
    }

    fn count_host_row(
        &mut self,
        run: RunId,
        thread: Thread,
        landmark: Landmark,
        span: Span,
    ) -> io::Result<()> {
        let about = &mut self.runs[run];
        about.row_count += 1;
        about.note(landmark, span);
        about.pids_by_tid.insert(thread.tid, thread.pid);
        if about.pids_by_tid.len() > THREAD_LIMIT {
            let cause = format!("it names more than {THREAD_LIMIT} threads");
            return Err(io::Error::other(cause));
        }
        Ok(())
    }

    /// Tells the user something about the file that is being read.
    pub fn remark(&mut self, text: impl Into<String>) {
        self.remarks.push(text.into());
    }

    /// Counts a row that a trace has no place for. `plural` is what such rows are called.
    pub fn skip(&mut self, plural: &'static str) {
        *self.skipped.entry(plural).or_default() += 1;
    }

    /// What there is to say about the file that has just been read.
    pub fn take_remarks(&mut self) -> Vec<String> {
        let mut remarks = std::mem::take(&mut self.remarks);
        for (plural, count) in std::mem::take(&mut self.skipped) {
            remarks.push(format!("skipped {count} {plural}"));
        }
        remarks
    }
}

fn uncorrelated(run: RunId, thread: Thread, span: Span) -> Place {
    Place {
        run,
        thread,
        span,
        correlation: 0,
    }
}
