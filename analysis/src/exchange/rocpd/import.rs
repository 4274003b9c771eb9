//! Reads rocpd's tables. `CROSS JOIN` keeps the order of the tables, so that SQLite sorts none.
//!
//! An event's `stack_id` is what the other formats call its correlation ID.

use std::borrow::Cow;
use std::io;

use hsatap_format::options::RANK_VARIABLES;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::exchange::database::{Cells, Database, quoted};
use crate::exchange::rocprofv3::agent::{Agent, CPU_TYPE, GPU_TYPE};
use crate::exchange::rocprofv3::{OTHER_APIS, TOOL};
use crate::exchange::staging::{
    AgentRef, Api, Call, Format, Kernel, Launch, Listing, Range, Request, Run, RunId, Sizes, Span,
    Stage, Thread, Work, WorkKind,
};

const DISPATCHES: &str = "rocpd_kernel_dispatch";
/// How the names of the tables start that have a row for each event.
pub const EVENT_TABLES: [&str; 4] = [
    DISPATCHES,
    "rocpd_region",
    "rocpd_memory_copy",
    "rocpd_pmc_event",
];

// In these queries, `{name}` stands for the table `rocpd_name` of one set.

const PROCESSES: &str = "
    SELECT process.id, process.pid, process.command, process.environment, node.hostname
    FROM {info_process} process LEFT JOIN {info_node} node ON node.id = process.nid";
const AGENTS: &str =
    "SELECT id, type, logical_index, name, product_name, extdata FROM {info_agent}";
const THREADS: &str = "SELECT id, tid FROM {info_thread}";
const SYMBOLS: &str = "
    SELECT id, kernel_name, display_name, arch_vgpr_count, accum_vgpr_count, sgpr_count
    FROM {info_kernel_symbol}";

// The queries of events all begin with a process, a thread, a start, an end and a correlation ID.

const REGIONS: &str = "
    SELECT region.pid, region.tid, region.start, region.end, event.stack_id,
        category.string, name.string, event.extdata
    FROM {region} region
    CROSS JOIN {event} event ON event.id = region.event_id
    CROSS JOIN {string} category ON category.id = event.category_id
    CROSS JOIN {string} name ON name.id = region.name_id";
const SAMPLES: &str = "
    SELECT track.pid, track.tid, sample.timestamp, sample.timestamp, event.stack_id,
        category.string, name.string, event.extdata
    FROM {sample} sample
    CROSS JOIN {track} track ON track.id = sample.track_id
    CROSS JOIN {event} event ON event.id = sample.event_id
    CROSS JOIN {string} category ON category.id = event.category_id
    LEFT JOIN {string} name ON name.id = track.name_id";
const COPIES: &str = "
    SELECT copy.pid, copy.tid, copy.start, copy.end, event.stack_id, copy.stream_id,
        copy.src_agent_id, copy.dst_agent_id, copy.size
    FROM {memory_copy} copy LEFT JOIN {event} event ON event.id = copy.event_id";
const LAUNCH_COLUMNS: &str = "
    SELECT launch.pid, launch.tid, launch.start, launch.end, event.stack_id, launch.stream_id,
        launch.agent_id, launch.kernel_id, launch.queue_id, launch.dispatch_id,
        launch.grid_size_x, launch.grid_size_y, launch.grid_size_z,
        launch.workgroup_size_x, launch.workgroup_size_y, launch.workgroup_size_z,
        launch.group_segment_size, launch.private_segment_size";
const LAUNCHES: &str = "
    FROM {kernel_dispatch} launch LEFT JOIN {event} event ON event.id = launch.event_id";
const COUNTERS: &str = ", counter.name, value.value
    FROM {pmc_event} value
    CROSS JOIN {info_pmc} counter ON counter.id = value.pmc_id
    CROSS JOIN {event} event ON event.id = value.event_id
    CROSS JOIN {kernel_dispatch} launch ON launch.event_id = value.event_id";

/// What ends the names of each set of tables.
fn suffixes<'d>(database: &'d Database) -> impl Iterator<Item = &'d str> {
    let tables = database.tables.iter();
    tables.filter_map(|table| table.strip_prefix(DISPATCHES))
}

pub fn is_in(database: &Database) -> bool {
    suffixes(database).next().is_some()
}

pub fn read(database: &Database, stage: &mut Stage) -> io::Result<()> {
    for suffix in suffixes(database) {
        let tables = Tables { database, suffix };
        if database.has(&format!("rocpd_timestamp{suffix}")) {
            let cause = "it is rocpd of schema 4, and only schema 3 can be read; \
                `rocpd convert --output-format csv` makes files that can";
            return Err(io::Error::other(cause));
        }
        let set = Set::read(&tables, stage)?;
        for query in [REGIONS, SAMPLES] {
            tables.for_each_row(query, |row| set.add_region(row, stage))?;
        }
        tables.for_each_row(COPIES, |row| set.add_copy(row, stage))?;
        tables.for_each_row(&[LAUNCH_COLUMNS, LAUNCHES].concat(), |row| {
            set.add_launch(row, None, stage)
        })?;
        tables.for_each_row(&[LAUNCH_COLUMNS, COUNTERS].concat(), |row| {
            let counter = (stage.text(&row.text(18))?, row.real(19).unwrap_or(0.0));
            set.add_launch(row, Some(counter), stage)
        })?;
        if database.last_row_id(&format!("rocpd_memory_allocate{suffix}")) > 0 {
            stage.remark("skipped its allocations");
        }
    }
    Ok(())
}

/// One set of tables.
struct Tables<'d> {
    database: &'d Database<'d>,
    suffix: &'d str,
}

impl Tables<'_> {
    fn for_each_row(
        &self,
        template: &str,
        add: impl FnMut(&Cells) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut query = String::new();
        for (index, part) in template.split(['{', '}']).enumerate() {
            if index % 2 == 0 {
                query += part;
            } else {
                query += &quoted(&format!("rocpd_{part}{}", self.suffix));
            }
        }
        self.database.for_each_row(&query, add)
    }
}

#[derive(Clone, Copy)]
struct Process {
    run: RunId,
    pid: u32,
}

/// What the events of one set refer to, by the IDs of its rows.
#[derive(Default)]
struct Set {
    processes: FxHashMap<i64, Process>,
    tids: FxHashMap<i64, u32>,
    agents: FxHashMap<i64, AgentRef>,
    kernels: FxHashMap<i64, Kernel>,
}

/// What every event has.
struct Common {
    run: RunId,
    thread: Thread,
    span: Span,
    correlation: u64,
}

impl Set {
    fn read(tables: &Tables, stage: &mut Stage) -> io::Result<Self> {
        let mut set = Self::default();
        tables.for_each_row(PROCESSES, |row| {
            let pid = row.number_or_zero(1);
            let run = stage.add_run(run_of(row, pid));
            set.processes
                .insert(row.number_or_zero(0), Process { run, pid });
            Ok(())
        })?;
        tables.for_each_row(THREADS, |row| {
            set.tids
                .insert(row.number_or_zero(0), row.number_or_zero(1));
            Ok(())
        })?;
        tables.for_each_row(AGENTS, |row| {
            let agent = agent_of(row);
            set.agents.insert(row.number_or_zero(0), agent.reference());
            let agent = agent.into_entry();
            for process in set.processes.values() {
                stage.runs[process.run]
                    .agents
                    .insert(agent.node, agent.clone());
            }
            Ok(())
        })?;
        tables.for_each_row(SYMBOLS, |row| {
            let name = Some(row.text(1)).filter(|name| !name.is_empty());
            let kernel = Kernel {
                vgprs: row.optional_number(3),
                agprs: row.optional_number(4),
                sgprs: row.optional_number(5),
                ..stage.kernel(&name.unwrap_or_else(|| row.text(2)))?
            };
            set.kernels.insert(row.number_or_zero(0), kernel);
            Ok(())
        })?;
        Ok(set)
    }

    fn common(&self, row: &Cells) -> Option<Common> {
        let Process { run, pid } = *self.processes.get(&row.optional_number(0)?)?;
        let tid = self.tids.get(&row.number_or_zero(1)).copied().unwrap_or(0);
        Some(Common {
            run,
            thread: Thread { pid, tid },
            span: Span {
                start: row.optional_number(2)?,
                end: row.optional_number(3)?,
            },
            correlation: row.number_or_zero(4),
        })
    }

    fn agent(&self, row: &Cells, column: usize) -> Option<AgentRef> {
        self.agents.get(&row.optional_number(column)?).copied()
    }

    fn add_region(&self, row: &Cells, stage: &mut Stage) -> io::Result<()> {
        let Some(Common {
            run,
            thread,
            span,
            correlation,
        }) = self.common(row)
        else {
            stage.skip(DANGLING);
            return Ok(());
        };
        let category = row.text(5);
        if let Some(api) = Api::of_domain(&category) {
            let call = Call {
                api,
                name: &row.text(6),
                thread,
                correlation,
                span,
                request: Request::default(),
            };
            stage.add_call(run, &call)
        } else if category.starts_with("MARKER") {
            // The region's own name is that of ROCTx's function.
            let details: Value = serde_json::from_str(&row.text(7)).unwrap_or_default();
            let message = details["message"].as_str().map(Cow::from);
            let range = Range {
                name: &message.unwrap_or_else(|| row.text(6)),
                thread,
                span,
                product: None,
            };
            stage.add_range(run, &range)
        } else {
            stage.skip(OTHER_APIS);
            Ok(())
        }
    }

    fn add_copy(&self, row: &Cells, stage: &mut Stage) -> io::Result<()> {
        let agents = self.agent(row, 6).zip(self.agent(row, 7));
        let kind = agents.map(|(source, destination)| WorkKind::Transfer {
            source: Some(source),
            destination,
            // The column cannot be null, and the export has 0 where the size is unknown.
            bytes: row.optional_number(8).filter(|size| *size > 0),
        });
        self.add_work(row, kind, stage)
    }

    /// With `counter`, the row is one value of a counter, with all else about its launch.
    fn add_launch(
        &self,
        row: &Cells,
        counter: Option<(u32, f64)>,
        stage: &mut Stage,
    ) -> io::Result<()> {
        let kernel = self.kernels.get(&row.number_or_zero(7)).copied();
        let launch = kernel.zip(self.agent(row, 6)).map(|(kernel, gpu)| Launch {
            queue: row.number_or_zero(8),
            dispatch: row.number_or_zero(9),
            sizes: Some(Sizes {
                grid: [10, 11, 12].map(|column| row.number_or_zero(column)),
                workgroup: [13, 14, 15].map(|column| row.number_or_zero(column)),
                lds: row.number_or_zero(16),
                scratch: row.number_or_zero(17),
            }),
            counters: counter.into_iter().collect(),
            listing: if counter.is_some() {
                Listing::Counters
            } else {
                Listing::Kernels
            },
            ..Launch::new(kernel, gpu)
        });
        self.add_work(row, launch.map(WorkKind::Launch), stage)
    }

    fn add_work(&self, row: &Cells, kind: Option<WorkKind>, stage: &mut Stage) -> io::Result<()> {
        let Some((common, kind)) = self.common(row).zip(kind) else {
            stage.skip(DANGLING);
            return Ok(());
        };
        let work = Work {
            kind,
            pid: Some(common.thread.pid),
            tid: Some(common.thread.tid).filter(|tid| *tid != 0),
            correlation: common.correlation,
            stream: row.optional_number(5),
            span: Some(common.span),
        };
        stage.add_work(common.run, work)
    }
}

const DANGLING: &str =
    "rows that lack their times, or name a process, agent or kernel that is not listed";

fn run_of(row: &Cells, pid: u32) -> Run {
    let mut run = Run::new(TOOL, Format::Database);
    run.pid = Some(pid);
    run.command = row.text(2).split_whitespace().map(String::from).collect();
    run.host = row.text(4).into();
    // The file has the whole environment, with any secrets in it. Only the rank is taken.
    let environment: Value = serde_json::from_str(&row.text(3)).unwrap_or_default();
    for name in RANK_VARIABLES {
        if let Some(rank) = environment[name].as_str() {
            run.environment.push(format!("{name}={rank}"));
        }
    }
    run
}

fn agent_of(row: &Cells) -> Agent {
    let mut agent: Agent = serde_json::from_str(&row.text(5)).unwrap_or_default();
    agent.r#type = if row.text(1) == "GPU" {
        GPU_TYPE
    } else {
        CPU_TYPE
    };
    agent.logical_node_id = row.number_or_zero(2);
    agent.name = row.text(3).into();
    agent.product_name = row.text(4).into();
    agent
}
