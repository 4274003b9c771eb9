//! The SQLite files of rpd, the tracer of rocmProfileData, in its schemas 2 and 3.

use std::io;

use super::database::{Cells, Database};
use super::rocprof::activity;
use super::staging::{
    AgentRef, Api, Call, Format, Range, Request, Run, RunId, Sizes, Span, Stage, Thread, Work,
    WorkKind, stream_on,
};

/// The tables that have a row for each event.
pub const EVENT_TABLES: [&str; 2] = ["rocpd_api", "rocpd_op"];
/// The tables that are not imported, and what remarks call their rows.
const OTHER_TABLES: [(&str, &str); 3] = [
    ("rocpd_monitor", "readings of clocks and power"),
    ("rocpd_stackframe", "native stacks"),
    ("rocpd_counter", "counters"),
];

/// `CROSS JOIN` keeps the order of the tables, so that SQLite sorts none of them.
const OPERATIONS: &str = "
    SELECT op.start, op.end, op.gpuId, op.queueId, type.string, description.string, link.api_id
    FROM rocpd_op op
    CROSS JOIN rocpd_string type ON type.id = op.opType_id
    LEFT JOIN rocpd_string description ON description.id = op.description_id
    LEFT JOIN rocpd_api_ops link ON link.op_id = op.id";

fn calls_query(table_of_arguments: &str) -> String {
    format!(
        "SELECT api.start, api.end, api.id, api.pid, api.tid, name.string, args.string, copy.size,
            kernel.gridX, kernel.gridY, kernel.gridZ,
            kernel.workgroupX, kernel.workgroupY, kernel.workgroupZ,
            kernel.groupSegmentSize, kernel.privateSegmentSize
        FROM rocpd_api api
        CROSS JOIN rocpd_string name ON name.id = api.apiName_id
        LEFT JOIN {table_of_arguments} args ON args.id = api.args_id
        LEFT JOIN rocpd_copyapi copy ON copy.api_ptr_id = api.id
        LEFT JOIN rocpd_kernelapi kernel ON kernel.api_ptr_id = api.id"
    )
}

pub fn is_in(database: &Database) -> bool {
    EVENT_TABLES.iter().all(|table| database.has(table))
}

pub fn read(database: &Database, stage: &mut Stage) -> io::Result<()> {
    let run = stage.add_run(Run::new("rpd", Format::Database));
    let has_unique_strings = database.has("rocpd_ustring");
    let query = calls_query(if has_unique_strings {
        "rocpd_ustring"
    } else {
        "rocpd_string"
    });
    database.for_each_row(&query, |row| add_call(row, run, stage))?;
    database.for_each_row(OPERATIONS, |row| add_operation(row, run, stage))?;

    for (table, plural) in OTHER_TABLES {
        if database.last_row_id(table) > 0 {
            stage.remark(format!("skipped its {plural}"));
        }
    }
    Ok(())
}

fn span_of(row: &Cells) -> Span {
    Span {
        start: row.number_or_zero(0),
        end: row.number_or_zero(1),
    }
}

/// Whether a row is the tracer's account of its own work.
fn is_overhead(name: &str) -> bool {
    name.ends_with("::writeRows") || name.ends_with("_callback") || name.starts_with("rpd_tracer::")
}

/// Adds a call of HIP, a ROCTx range, or a range that a library or PyTorch has logged.
fn add_call(row: &Cells, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let span = span_of(row);
    let thread = Thread {
        pid: row.number_or_zero(3),
        tid: row.number_or_zero(4),
    };
    let name = &*row.text(5);
    if let Some(api) = Api::of_function(name) {
        let call = Call {
            api,
            name,
            thread,
            correlation: row.number_or_zero(2),
            span,
            request: Request {
                sizes: sizes_of(row, name),
                bytes: row.optional_number(7),
            },
        };
        return stage.add_call(run, &call);
    }
    if is_overhead(name) {
        return Ok(());
    }
    let message = row.text(6);
    let range = Range {
        name: if name == "UserMarker" { &message } else { name },
        thread,
        span,
        product: None,
    };
    stage.add_range(run, &range)
}

fn sizes_of(row: &Cells, function: &str) -> Option<Sizes> {
    let grid = [8, 9, 10].map(|column| row.number_or_zero(column));
    let workgroup = [11, 12, 13].map(|column| row.number_or_zero(column));
    (workgroup != [0; 3]).then(|| Sizes {
        scratch: row.number_or_zero(15),
        ..Sizes::passed_to(function, grid, workgroup, row.number_or_zero(14))
    })
}

fn add_operation(row: &Cells, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let node = row.number_or_zero(2);
    // roctracer's queue is what HIP makes for a stream, and 0 for the null stream.
    let queue: u64 = row.number_or_zero(3);
    let Some(mut kind) = activity(&row.text(4), &row.text(5), AgentRef::gpu(node), stage)? else {
        return Ok(());
    };
    if let WorkKind::Launch(launch) = &mut kind {
        launch.queue = queue;
    }
    let work = Work {
        kind,
        pid: None,
        tid: None,
        correlation: row.number_or_zero(6),
        stream: Some(stream_on(node, queue)),
        span: Some(span_of(row)),
    };
    stage.add_work(run, work)
}
