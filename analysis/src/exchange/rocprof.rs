//! The rows of rocprof and rocprofv2, the profilers before rocprofv3.
//!
//! rocprof's JSON has the cells of such rows as its events' arguments.

use std::io;

use super::rocprofv3::csv::{kernel_of, sizes_of, span_of};
use super::sheet::{Header, Row};
use super::staging::{
    AgentRef, Api, Call, Direction, Launch, Listing, Range, Request, RunId, Span, Stage, Thread,
    Work, WorkKind,
};

pub const TOOL: &str = "rocprof";
pub const V2_TOOL: &str = "rocprofv2";

/// The columns of a list of kernels. Each other one is a counter.
const KERNEL_COLUMNS: &str = "Index KernelName gpu-id queue-id queue-index pid tid grd wgr lds scr \
    vgpr arch_vgpr accum_vgpr sgpr fbar wave_size sig obj DispatchNs BeginNs EndNs CompleteNs \
    DurationNs Dispatch_ID Kernel_ID Grid_Size Workgroup_Size LDS_Per_Workgroup \
    Scratch_Per_Workitem Start_Timestamp End_Timestamp Correlation_ID";

/// Reads the rows of a list of kernels.
pub struct KernelReader {
    /// The place of each counter's column, and the number of its name.
    counters: Vec<(usize, u32)>,
}

impl KernelReader {
    pub fn new(header: &Header, stage: &mut Stage) -> io::Result<Self> {
        let known = Vec::from_iter(KERNEL_COLUMNS.split_whitespace());
        let mut counters = Vec::new();
        for (column, heading) in header.columns_other_than(&known) {
            counters.push((column, stage.text(heading)?));
        }
        Ok(Self { counters })
    }

    pub fn add(&self, row: &Row, run: RunId, stage: &mut Stage) -> io::Result<()> {
        let mut counters = Vec::new();
        for &(column, name) in &self.counters {
            match row.real_at(column) {
                Ok(value) => counters.extend(value.map(|value| (name, value))),
                // It is a column of somebody's notes.
                Err(_) if !row.has_digits_at(column) => {}
                Err(error) => return Err(error),
            }
        }
        let gpu = AgentRef::gpu(row.number(&["gpu-id"])?);
        let launch = Launch {
            queue: row.number_or_zero(&["queue-id"])?,
            sizes: Some(sizes_of(row)?),
            counters,
            ..Launch::new(kernel_of(row, stage)?, gpu)
        };
        let start = row.optional_number(&["BeginNs", "Start_Timestamp"])?;
        let end = row.optional_number(&["EndNs", "End_Timestamp"])?;
        let work = Work {
            kind: WorkKind::Launch(launch),
            pid: row.optional_number(&["pid"])?,
            tid: row.optional_number(&["tid"])?,
            correlation: row.number_or_zero(&["Correlation_ID"])?,
            stream: None,
            span: start
                .zip(end)
                .filter(|(start, _)| *start != 0)
                .map(|(start, end)| Span { start, end }),
        };
        stage.add_work(run, work)
    }
}

/// What a GPU did, from roctracer's name for the operation and the kernel's name, if there is one.
pub fn activity(
    operation: &str,
    kernel: &str,
    gpu: AgentRef,
    stage: &mut Stage,
) -> io::Result<Option<WorkKind>> {
    if let Some(direction) = Direction::named(operation) {
        return Ok(Some(direction.on(gpu, None)));
    }
    let is_other = |name: &str| {
        let is_copy =
            name.starts_with("Copy") && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        is_copy || ["", "Marker", "InternalMarker", "<barrier packet>"].contains(&name)
    };
    if is_other(kernel) || (is_other(operation) && !operation.is_empty()) {
        stage.skip("barriers, and copies with no direction");
        return Ok(None);
    }
    Ok(Some(WorkKind::Launch(Launch {
        listing: Listing::Activities,
        ..Launch::new(stage.kernel(kernel)?, gpu)
    })))
}

/// Adds a row of rocprofv2's list of what GPUs did. It does not say which GPU.
pub fn add_v2_activity(row: &Row, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let operation = row.text(&["Operation"]);
    let kernel = row.text(&["Kernel_Name"]);
    let Some(kind) = activity(&operation, &kernel, AgentRef::gpu(0), stage)? else {
        return Ok(());
    };
    let work = Work {
        kind,
        pid: None,
        tid: None,
        correlation: row.number_or_zero(&["Correlation_ID"])?,
        stream: None,
        span: Some(span_of(row)?),
    };
    stage.add_work(run, work)
}

/// Adds the arguments of any event of rocprof's JSON. No ID there ties work to its call.
pub fn add_event(row: &Row, run: RunId, stage: &mut Stage) -> io::Result<()> {
    if row.header.has("KernelName") {
        return KernelReader::new(row.header, stage)?.add(row, run, stage);
    }
    let name = &*row.text(&["Name"]);
    let thread = Thread {
        pid: row.number_or_zero(&["pid"])?,
        tid: row.number_or_zero(&["tid"])?,
    };
    let span = Span {
        start: row.number(&["BeginNs"])?,
        end: row.number(&["EndNs"])?,
    };

    if row.header.has("dev-id") {
        let gpu = AgentRef::gpu(row.number(&["dev-id"])?);
        // The one name is an operation's or a kernel's, and only an operation's is a plain word.
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic());
        let is_operation = is_word && (name.starts_with("Copy") || name.starts_with("Fill"));
        let operation = if is_operation { name } else { "" };
        let Some(mut kind) = activity(operation, name, gpu, stage)? else {
            return Ok(());
        };
        let queue = row.number_or_zero(&["queue-id"])?;
        if let WorkKind::Launch(launch) = &mut kind {
            launch.queue = queue;
        }
        let work = Work {
            kind,
            pid: Some(thread.pid),
            tid: Some(thread.tid),
            correlation: 0,
            // Its `stream-id` numbers the rows of its own picture, and gives copies one of their own.
            stream: None,
            span: Some(span),
        };
        stage.add_work(run, work)
    } else if let Some(api) = Api::of_function(name).filter(|_| row.header.has("args")) {
        let call = Call {
            api,
            name,
            thread,
            correlation: 0,
            span,
            request: Request::default(),
        };
        stage.add_call(run, &call)
    } else if name.starts_with("async-copy") {
        stage.skip("barriers, and copies with no direction");
        Ok(())
    } else {
        let range = Range {
            name,
            thread,
            span,
            product: None,
        };
        stage.add_range(run, &range)
    }
}
