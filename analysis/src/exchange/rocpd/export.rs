//! Writes rocpd, with a set of tables for each process as `rocpd merge` leaves them.
//!
//! What has no end is left out, as rocprofv3 leaves it out.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::path::Path;

use hsatap_codeobj::target::processor_of;
use hsatap_format::entry::Agent;
use hsatap_trace::call::Call;
use hsatap_trace::launch::{Launch, Origin};
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::streams::Stream;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::walk::{Calls, Event, Range};
use hsatap_trace::{Result, Trace};
use rusqlite::{Connection, Statement, ToSql, params};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use super::agents;
use super::schema::{self, Guid};
use crate::exchange::database::error;
use crate::exchange::exporter::chosen_processes;
use crate::exchange::rocprofv3::api_domain_of;
use crate::filter::Filter;

/// SQLite makes a view of no more tables than this.
const PROCESS_LIMIT: usize = 500;
/// The ID of the one code object that all kernels are put in, and of the queue that copies name.
const OBJECT_ID: u32 = 1;
const NO_QUEUE: u32 = 0;

pub fn write(trace: &Trace, filter: &Filter, path: &Path) -> Result {
    let processes = chosen_processes(trace, filter);
    if !(1..=PROCESS_LIMIT).contains(&processes.len()) {
        let count = processes.len();
        let cause = format!(
            "rocpd takes 1 to {PROCESS_LIMIT} processes, and there are {count}; choose some with --rank or --pid"
        );
        return Err(io::Error::other(cause).into());
    }
    let database = Connection::open(path).map_err(error)?;
    // A database that is not finished is thrown away, so it needs no guard against a crash.
    let setup =
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; BEGIN";
    database.execute_batch(setup).map_err(error)?;

    let names = ShortNames::new(&[trace]);
    let mut guids = Vec::new();
    for process in processes {
        let guid = guid_of(process);
        database
            .execute_batch(&schema::tables(&guid))
            .map_err(error)?;
        let mut writer = ProcessWriter::new(&database, &guid, process).map_err(error)?;
        trace.walk_with_sites(process, Calls::ByEnd, |event, site| {
            let written = match event {
                // ROCTx's calls are written as the ranges that they make.
                Event::Call(call) if filter.call(call) && call.function.api != "roctx" => {
                    writer.write_call(call)
                }
                Event::Range(range) if filter.range(range) => writer.write_range(range),
                Event::Launch(launch) if filter.launch(launch, &names) => {
                    writer.write_launch(launch, site)
                }
                // The copies that kernels do are among the kernels.
                Event::Transfer(copy) if copy.engine == "dma" && filter.transfer(copy) => {
                    writer.write_copy(copy)
                }
                _ => Ok(()),
            };
            Ok(written.map_err(error)?)
        })?;
        guids.push(guid);
    }
    let ending = schema::views(&guids) + "COMMIT";
    Ok(database.execute_batch(&ending).map_err(error)?)
}

/// A hash that fits a signed number.
fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value) >> 1
}

/// AMD's scripts take several files at once, so it must differ from those of other traces too.
fn guid_of(process: &Process) -> Guid {
    let about = &process.about;
    let hash = hash_of((&about.host, about.pid, about.realtime));
    let digits = format!("{:016x}{hash:016x}", process.index);
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]);
    Guid(groups.join("-"))
}

/// A prepared statement for each table that has a row for each event.
struct Inserts<'d> {
    event: Statement<'d>,
    region: Statement<'d>,
    argument: Statement<'d>,
    launch: Statement<'d>,
    copy: Statement<'d>,
    counter_value: Statement<'d>,
    string: Statement<'d>,
}

/// One process's set of tables.
struct Tables<'d> {
    database: &'d Connection,
    suffix: String,
    node: u64,
    pid: u32,
}

impl<'d> Tables<'d> {
    fn prepare(&self, table: &str, columns: &str) -> rusqlite::Result<Statement<'d>> {
        let placeholders = vec!["?"; columns.split(',').count()].join(",");
        let suffix = &self.suffix;
        let sql = format!("INSERT INTO rocpd_{table}{suffix} ({columns}) VALUES ({placeholders})");
        self.database.prepare(&sql)
    }

    /// Adds a row that describes something of the process.
    fn describe(&self, table: &str, columns: &str, values: &[&dyn ToSql]) -> rusqlite::Result<()> {
        let values = [params![self.node, self.pid], values].concat();
        self.prepare(table, &format!("nid, pid, {columns}"))?
            .execute(&*values)?;
        Ok(())
    }

    fn inserts(&self) -> rusqlite::Result<Inserts<'d>> {
        Ok(Inserts {
            event: self.prepare(
                "event",
                "category_id, stack_id, parent_stack_id, correlation_id, extdata",
            )?,
            region: self.prepare("region", "nid, pid, tid, start, end, name_id, event_id")?,
            argument: self.prepare("arg", "event_id, position, type, name, value")?,
            launch: self.prepare(
                "kernel_dispatch",
                "nid, pid, tid, agent_id, kernel_id, dispatch_id, queue_id, stream_id, start, end, \
                 private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y, \
                 workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, region_name_id, event_id",
            )?,
            copy: self.prepare(
                "memory_copy",
                "nid, pid, tid, start, end, name_id, src_agent_id, src_address, dst_agent_id, \
                 dst_address, size, queue_id, stream_id, region_name_id, event_id",
            )?,
            counter_value: self.prepare("pmc_event", "event_id, pmc_id, value")?,
            string: self.prepare("string", "string")?,
        })
    }
}

/// What gets a row at its first use, with that row's ID.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Described {
    Thread(u32),
    Agent(u64),
    Queue(u32),
    Stream(u64),
    Kernel(u32),
    Counter(u32),
}

struct ProcessWriter<'d> {
    tables: Tables<'d>,
    inserts: Inserts<'d>,
    process: &'d Process,
    string_ids: FxHashMap<String, i64>,
    described: FxHashSet<Described>,
    dispatch_count: u64,
}

/// The events.
impl<'d> ProcessWriter<'d> {
    fn new(database: &'d Connection, guid: &Guid, process: &'d Process) -> rusqlite::Result<Self> {
        let tables = Tables {
            database,
            suffix: guid.suffix(),
            node: hash_of(&process.about.host) >> u32::BITS,
            pid: process.about.pid,
        };
        let mut writer = Self {
            inserts: tables.inserts()?,
            tables,
            process,
            string_ids: FxHashMap::default(),
            described: FxHashSet::default(),
            dispatch_count: 0,
        };
        writer.describe_process()?;
        Ok(writer)
    }

    fn write_call(&mut self, call: &Call) -> rusqlite::Result<()> {
        let Some(end) = call.end else {
            return Ok(());
        };
        let name = &call.function.name;
        let event = self.add_event(api_domain_of(name), call.id, call.parent, "{}")?;
        self.add_region(name, call.tid, call.start, end, event)?;
        for (position, (name, value)) in call.args().enumerate() {
            let values = params![event, position, "", name, value.to_string()];
            self.inserts.argument.execute(values)?;
        }
        Ok(())
    }

    fn write_range(&mut self, range: &Range) -> rusqlite::Result<()> {
        let Some(end) = range.end else {
            return Ok(());
        };
        let function = match range.kind {
            "mark" => "roctxMarkA",
            "start" => "roctxProcessRangeA",
            _ => "roctxThreadRangeA",
        };
        let details = json!({"message": *range.name}).to_string();
        let event = self.add_event("MARKER_CORE_RANGE_API", range.call, None, &details)?;
        self.add_region(function, range.tid, range.start, end, event)
    }

    fn write_launch(&mut self, launch: &Launch, site: &Site) -> rusqlite::Result<()> {
        let Some((start, end)) = launch.ending.span() else {
            return Ok(());
        };
        let packet = &launch.packet;
        let event = self.add_work_event("KERNEL_DISPATCH", &launch.origin)?;
        let unknown_gpu = Agent {
            is_gpu: true,
            ..Agent::default()
        };
        let agent = self.agent_id(launch.gpu.unwrap_or(&unknown_gpu))?;
        let kernel = self.kernel_id(launch)?;
        let queue = self.queue_id(launch.queue())?;
        let stream = self.stream_id(launch.stream())?;
        let no_region = self.string_id("")?;
        self.dispatch_count += 1;

        let Tables { node, pid, .. } = self.tables;
        let [workgroup_x, workgroup_y, workgroup_z] = packet.workgroup;
        let [grid_x, grid_y, grid_z] = packet.grid;
        self.inserts.launch.execute(params![
            node,
            pid,
            launch.origin.tid,
            agent,
            kernel,
            self.dispatch_count,
            queue,
            stream,
            start,
            end,
            packet.scratch,
            packet.lds,
            workgroup_x,
            workgroup_y,
            workgroup_z,
            grid_x,
            grid_y,
            grid_z,
            no_region,
            event,
        ])?;

        for (name, value) in site.counters() {
            let counter = self.counter_id(name, agent)?;
            self.inserts
                .counter_value
                .execute(params![event, counter, value])?;
        }
        Ok(())
    }

    fn write_copy(&mut self, copy: &Transfer) -> rusqlite::Result<()> {
        let direction = copy.direction.filter(|direction| *direction != "fill");
        let Some(((start, end), direction)) = copy.ending.span().zip(direction) else {
            return Ok(());
        };
        let event = self.add_work_event("MEMORY_COPY", &copy.origin)?;
        let name = self.string_id(&format!("MEMORY_COPY_{}", direction.to_uppercase()))?;
        let source = self.side_id(copy.gpus[0])?;
        let destination = self.side_id(copy.gpus[1])?;
        let queue = self.queue_id(NO_QUEUE)?;
        let stream = self.stream_id(copy.stream())?;
        let no_region = self.string_id("")?;

        let Tables { node, pid, .. } = self.tables;
        let [source_address, destination_address] =
            [copy.source, copy.destination].map(|address| address.unwrap_or(0) as i64);
        self.inserts.copy.execute(params![
            node,
            pid,
            copy.origin.tid,
            start,
            end,
            name,
            source,
            source_address,
            destination,
            destination_address,
            copy.bytes.unwrap_or(0) as i64,
            queue,
            stream,
            no_region,
            event,
        ])?;
        Ok(())
    }

    /// Returns its ID. `call` is what ties work to its call.
    fn add_event(
        &mut self,
        category: &str,
        call: u64,
        parent: Option<u64>,
        details: &str,
    ) -> rusqlite::Result<i64> {
        let category = self.string_id(category)?;
        let values = params![
            category,
            call as i64,
            parent.unwrap_or(0) as i64,
            0,
            details
        ];
        self.inserts.event.insert(values)
    }

    fn add_work_event(&mut self, category: &str, origin: &Origin) -> rusqlite::Result<i64> {
        self.describe_thread(origin.tid)?;
        self.add_event(category, origin.call.unwrap_or(0), origin.call, "{}")
    }

    fn add_region(
        &mut self,
        name: &str,
        tid: u32,
        start: u64,
        end: u64,
        event: i64,
    ) -> rusqlite::Result<()> {
        self.describe_thread(tid)?;
        let name = self.string_id(name)?;
        let Tables { node, pid, .. } = self.tables;
        self.inserts
            .region
            .execute(params![node, pid, tid, start, end, name, event])?;
        Ok(())
    }
}

/// What the events refer to.
impl ProcessWriter<'_> {
    fn describe_process(&mut self) -> rusqlite::Result<()> {
        let process = self.process;
        let about = &process.about;
        let node = self.tables.node;
        let columns = "id, hash, machine_id, system_name, hostname, release, version, hardware_name, domain_name";
        let values = params![
            node,
            node,
            format!("{node:032x}"),
            "Linux",
            about.host,
            "",
            "",
            "",
            ""
        ];
        self.tables.prepare("info_node", columns)?.execute(values)?;

        let variables = about
            .environment
            .iter()
            .filter_map(|variable| variable.split_once('='));
        let environment = serde_json::Value::from_iter(variables).to_string();
        let start = process.aligned(about.time);
        let end = process.end();
        self.tables.describe(
            "info_process",
            "id, ppid, init, start, fini, end, command, environment",
            params![
                about.pid,
                0,
                start,
                start,
                end,
                end,
                about.command.join(" "),
                environment
            ],
        )?;

        for agent in &process.agents {
            self.agent_id(agent)?;
        }
        let first_gpu = process.agents.iter().find(|agent| agent.is_gpu);
        let agent = self.side_id(first_gpu.map(|gpu| gpu.index))?;
        let columns = "id, agent_id, uri, load_base, load_size, load_delta";
        self.tables.describe(
            "info_code_object",
            columns,
            params![OBJECT_ID, agent, "", 0, 0, 0],
        )
    }

    fn string_id(&mut self, text: &str) -> rusqlite::Result<i64> {
        if let Some(id) = self.string_ids.get(text) {
            return Ok(*id);
        }
        let id = self.inserts.string.insert([text])?;
        self.string_ids.insert(text.into(), id);
        Ok(id)
    }

    fn describe_thread(&mut self, tid: u32) -> rusqlite::Result<()> {
        if self.described.insert(Described::Thread(tid)) {
            self.tables
                .describe("info_thread", "id, ppid, tid", params![tid, 0, tid])?;
        }
        Ok(())
    }

    /// The agent on one side of a copy: a GPU by its index, or else a CPU.
    fn side_id(&mut self, gpu: Option<u32>) -> rusqlite::Result<u64> {
        let process = self.process;
        let cpu = process.agents.iter().find(|agent| !agent.is_gpu);
        let agent = gpu.and_then(|index| process.gpu(index)).or(cpu);
        self.agent_id(agent.unwrap_or(&Agent::default()))
    }

    fn agent_id(&mut self, agent: &Agent) -> rusqlite::Result<u64> {
        // In an imported trace, a CPU and a GPU can have the same node.
        let id = 2 * u64::from(agent.node) + u64::from(agent.is_gpu);
        if !self.described.insert(Described::Agent(id)) {
            return Ok(id);
        }
        let is_virtual = agent.is_gpu && self.process.virtual_driver.is_some();
        let product = agent.product.trim_start_matches("Virtual ");
        let product = if is_virtual {
            &format!("Virtual {product}")
        } else {
            product
        };
        // A target is a processor and its features, as in `gfx90a:xnack-`.
        let processor = processor_of(&agent.target);
        let name = if agent.is_gpu { processor } else { product };
        let kind = if agent.is_gpu { "GPU" } else { "CPU" };
        let details = agents::details(agent, id, name, product);
        self.tables.describe(
            "info_agent",
            "id, type, absolute_index, logical_index, type_index, uuid, name, model_name, \
             vendor_name, product_name, user_name, extdata",
            params![
                id,
                kind,
                agent.node,
                agent.node,
                agent.index,
                0,
                name,
                "",
                "",
                product,
                product,
                details
            ],
        )?;
        Ok(id)
    }

    fn queue_id(&mut self, id: u32) -> rusqlite::Result<u32> {
        if self.described.insert(Described::Queue(id)) {
            self.tables
                .describe("info_queue", "id, name", params![id, format!("Queue {id}")])?;
        }
        Ok(id)
    }

    /// rocprofv3 gives 0 to a GPU's null stream, and to work that came from no stream.
    fn stream_id(&mut self, stream: Option<Stream>) -> rusqlite::Result<u64> {
        let id = stream
            .filter(|stream| !stream.is_null)
            .map_or(0, |stream| stream.id);
        if self.described.insert(Described::Stream(id)) {
            let name = match id {
                0 => "Default Stream".into(),
                _ => format!("Stream {id}"),
            };
            self.tables
                .describe("info_stream", "id, name", params![id, name])?;
        }
        Ok(id)
    }

    fn kernel_id(&mut self, launch: &Launch) -> rusqlite::Result<u32> {
        let id = launch.packet.kernel;
        if !self.described.insert(Described::Kernel(id)) {
            return Ok(id);
        }
        let name = launch.name().unwrap_or("(unknown kernel)");
        let symbol = format!("{}.kd", launch.symbol().unwrap_or(name));
        let metadata = launch.metadata();
        let sgprs = metadata.and_then(|kernel| kernel.sgprs);
        let vgprs = metadata.and_then(|kernel| kernel.vgprs);
        let agprs = metadata.and_then(|kernel| kernel.agprs);
        let details =
            json!({"kernel_id": id, "formatted_kernel_name": name, "demangled_kernel_name": name});
        self.tables.describe(
            "info_kernel_symbol",
            "id, code_object_id, kernel_name, display_name, sgpr_count, arch_vgpr_count, accum_vgpr_count, extdata",
            params![id, OBJECT_ID, symbol, name, sgprs, vgprs, agprs, details.to_string()],
        )?;
        Ok(id)
    }

    fn counter_id(&mut self, id: u32, agent: u64) -> rusqlite::Result<u32> {
        if self.described.insert(Described::Counter(id)) {
            let name = self.process.text(id).unwrap_or("?");
            let columns = "id, agent_id, target_arch, name, symbol";
            self.tables
                .describe("info_pmc", columns, params![id, agent, "GPU", name, name])?;
        }
        Ok(id)
    }
}
