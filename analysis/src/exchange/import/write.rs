//! Writes imported rows as the records that the tracer would have made. Ticks are nanoseconds.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use hsatap_format::codec::Encoder;
use hsatap_format::entry::{self, Agent, Clock, Entry, Events};
use hsatap_format::ops::OP_LIMIT;
use hsatap_format::record::{
    self, CALLS_PER_THREAD, CHUNK, CHUNK_WORDS, COPY, ChunkStart, DISPATCH, DONE, Dispatch, Done,
    EXIT, NO_STREAM, work_key,
};
use hsatap_format::schema::{Function, Param, Pointee, Schema};
use hsatap_format::state::{COUNTERS, Counter};
use hsatap_format::{files, frame};
use hsatap_trace::store::Sealer;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::{Group, Job, Kernel, Region, Work};

const MARK: u16 = 0;
const START: u16 = 1;
const STOP: u16 = 2;
const TEXT_LIMIT: usize = 8192;

/// The three marker functions, and then each function that the rows name, with no parameters.
fn schema_of(groups: &[Group]) -> io::Result<Schema> {
    let param = |name: &str, ty: &str, pointee| {
        vec![Param {
            name: name.into(),
            ty: ty.into(),
            pointee,
        }]
    };
    let message = || param("message", "ptr", Some(Pointee::InText));
    let markers = [
        ("roctxMarkA", "void", message()),
        ("roctxRangeStartA", "u64", message()),
        ("roctxRangeStop", "void", param("id", "u64", None)),
    ];
    let calls: std::collections::BTreeSet<_> = groups
        .iter()
        .flat_map(|group| &group.regions)
        .filter(|r| r.api != "marker")
        .map(|r| (&*r.name, r.api))
        .collect();
    let all = markers
        .into_iter()
        .map(|(name, result, params)| (name, "roctx", result, params))
        .chain(
            calls
                .into_iter()
                .map(|(name, api)| (name, api, "void", Vec::new())),
        );
    let functions: Vec<_> = (0..OP_LIMIT + 1)
        .zip(all)
        .map(|(op, (name, api, result, params))| Function {
            op,
            api: api.into(),
            name: name.into(),
            result: result.into(),
            params,
        })
        .collect();
    if functions.len() > OP_LIMIT.into() {
        return Err(io::Error::other(format!(
            "the files name more than {OP_LIMIT} different functions"
        )));
    }
    Ok(Schema {
        functions,
        ..Schema::default()
    })
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Call(&'a Region),
    /// A range's ID, and whether this is its end.
    Marker(&'a Region, u64, bool),
    /// Work, and the time of its submission, which is known only to be no later than this.
    Work(&'a Work, u64),
}

impl Step<'_> {
    fn span(&self) -> (u64, u64) {
        match *self {
            Self::Call(call) => call.span,
            Self::Marker(range, _, is_end) => {
                [if is_end { range.span.1 } else { range.span.0 }; 2].into()
            }
            Self::Work(_, submitted) => (submitted, submitted),
        }
    }
}

struct Writer<'a> {
    sealer: Sealer,
    ops: &'a FxHashMap<&'a str, u16>,
    agents: BTreeMap<u32, Agent>,
    kernels: FxHashMap<&'a Kernel, u32>,
    queues: FxHashMap<(u32, u64), u32>,
    serial: u64,
    start: ChunkStart,
    /// The start as it was when the chunk began.
    begun: ChunkStart,
    words: Vec<u64>,
    encoder: Encoder,
}

impl<'a> Writer<'a> {
    fn flush(&mut self) -> io::Result<()> {
        if let Some(&ticks) = self.words.get(1) {
            let data = self.encoder.encode(&self.words, ticks);
            self.sealer.events(Events {
                ring: self.start.thread,
                start: self.begun.to_words().into(),
                ticks,
                compressed: false,
                data,
            })?;
            self.start.sequence += 1;
        }
        self.words.clear();
        self.begun = self.start;
        Ok(())
    }

    fn push(&mut self, op: u16, time: u64, body: &[u64]) -> io::Result<()> {
        if self.words.len() + body.len() + 2 > CHUNK_WORDS {
            self.flush()?;
        }
        record::push(&mut self.words, op, time, body);
        match op {
            ..OP_LIMIT => {
                (self.start.last_call, self.start.depth) =
                    (self.start.last_call + 1, self.start.depth + 1)
            }
            _ if op < CHUNK => self.start.depth -= 1,
            _ => {}
        }
        Ok(())
    }

    fn marker(&mut self, range: &Region, id: u64, is_end: bool) -> io::Result<()> {
        let text = &range.name.as_bytes()[..range.name.len().min(TEXT_LIMIT)];
        let words = text.chunks(8).map(hsatap_trace::integer);
        let (op, time, args, result): (_, _, _, Vec<u64>) = match () {
            () if is_end => (STOP, range.span.1, id, Vec::new()),
            () if range.span.0 == range.span.1 => (
                MARK,
                range.span.0,
                0,
                [text.len() as u64].into_iter().chain(words).collect(),
            ),
            () => (
                START,
                range.span.0,
                0,
                [id, text.len() as u64].into_iter().chain(words).collect(),
            ),
        };
        self.push(op, time, &[args])
            .and_then(|()| self.push(op + EXIT, time, &result))
    }

    /// With no list of agents, a GPU keeps the number that rocprofv3 gave it.
    fn agent(&mut self, node: u32, is_gpu: bool) -> io::Result<u64> {
        let handle = 2 * u64::from(node) + 2 + u64::from(is_gpu);
        if self
            .agents
            .get(&node)
            .is_none_or(|known| known.is_gpu != is_gpu)
        {
            let agent = Agent {
                handle,
                is_gpu,
                index: node,
                node,
                ..Agent::default()
            };
            self.sealer.name(agent.clone())?;
            self.agents.entry(node).or_insert(agent);
        }
        Ok(handle)
    }

    fn kernel(&mut self, kernel: &'a Kernel) -> io::Result<u32> {
        let (next, (name, [vgprs, agprs, sgprs])) = (self.kernels.len() as u32 + 1, kernel);
        let id = *self.kernels.entry(kernel).or_insert(next);
        if id == next {
            let note = json!({"amdhsa.kernels": [{".name": **name, ".vgpr_count": vgprs, ".agpr_count": agprs, ".sgpr_count": sgprs}]});
            self.sealer.name(entry::Object {
                id,
                ..Default::default()
            })?;
            self.sealer.name(entry::Kernel {
                id,
                object: id,
                address: 0,
                symbol: name.to_string(),
            })?;
            self.sealer.name(entry::Descriptor {
                kernel: id,
                bytes: Vec::new(),
            })?;
            self.sealer.name(entry::Metadata {
                object: id,
                bytes: rmp_serde::to_vec(&note).map_err(io::Error::other)?,
            })?;
        }
        Ok(id)
    }

    fn work(&mut self, work: &'a Work, submitted: u64, call: u64) -> io::Result<()> {
        let stream = work.stream.unwrap_or(NO_STREAM);
        self.serial += 1;
        let (op, body) = match &work.job {
            Job::Launch(kernel, node, queue, sizes) => {
                let (agent, next) = (self.agent(*node, true)?, self.queues.len() as u32 + 1);
                let id = *self.queues.entry((*node, *queue)).or_insert(next);
                (id == next)
                    .then(|| {
                        self.sealer.name(entry::Queue {
                            id,
                            agent,
                            ..Default::default()
                        })
                    })
                    .transpose()?;
                (
                    DISPATCH,
                    Dispatch {
                        key: work_key(id, self.serial),
                        kernel: self.kernel(kernel)?,
                        call,
                        stream,
                        ..*sizes
                    }
                    .to_words(),
                )
            }
            Job::Copy([from, to], bytes) => {
                let (agents, bytes) = (
                    [self.agent(from.0, from.1)?, self.agent(to.0, to.1)?],
                    bytes.unwrap_or(record::ABSENT),
                );
                (
                    COPY,
                    record::Copy {
                        key: work_key(0, self.serial),
                        call,
                        stream,
                        addresses: [0; 2],
                        agents,
                        bytes,
                    }
                    .to_words(),
                )
            }
        };
        self.push(op, submitted, &body)?;
        self.push(
            DONE,
            submitted,
            &Done {
                key: body[0],
                times: Some(work.span),
            }
            .to_words(),
        )
    }

    fn thread(&mut self, number: u32, tid: u32, mut steps: Vec<Step<'a>>) -> io::Result<()> {
        self.start = ChunkStart {
            thread: number,
            tid,
            last_call: u64::from(number) * CALLS_PER_THREAD,
            ..ChunkStart::default()
        };
        self.flush()?;
        steps.sort_by_key(|step| (step.span().0, std::cmp::Reverse(step.span().1)));
        let (mut open, mut outermost) = (Vec::<&Region>::new(), 0);
        for step in steps.into_iter().map(Some).chain([None]) {
            let (start, end) = step.map_or((u64::MAX, u64::MAX), |step| step.span());
            let is_work = matches!(step, Some(Step::Work(..)));
            while let Some(call) =
                open.pop_if(|call| call.span.1 < end || call.span.1 <= start && !is_work)
            {
                self.push(self.ops[&*call.name] + EXIT, call.span.1, &[])?;
            }
            match step {
                Some(Step::Call(call)) => {
                    self.push(self.ops[&*call.name], start, &[])?;
                    outermost = if open.is_empty() {
                        self.start.last_call
                    } else {
                        outermost
                    };
                    open.push(call);
                }
                Some(Step::Marker(range, id, is_end)) => self.marker(range, id, is_end)?,
                Some(Step::Work(work, _)) => self.work(
                    work,
                    start,
                    if open.iter().any(|call| call.correlation == work.correlation) {
                        outermost
                    } else {
                        0
                    },
                )?,
                None => {}
            }
        }
        self.flush()
    }
}

/// The steps of each process's threads. Kernels and copies have no process ID, and go with their call or thread.
fn steps_of(group: &Group) -> BTreeMap<u32, BTreeMap<u32, Vec<Step<'_>>>> {
    let mut all: BTreeMap<u32, BTreeMap<u32, Vec<Step>>> = BTreeMap::new();
    let (mut calls, mut owners) = (
        FxHashMap::<u64, Vec<&Region>>::default(),
        FxHashMap::default(),
    );
    let mut regions = Vec::from_iter(&group.regions);
    regions.sort_by_key(|region| region.span.0);
    for (id, region) in (1..).zip(regions) {
        let steps = all
            .entry(region.pid)
            .or_default()
            .entry(region.tid)
            .or_default();
        owners.insert(region.tid, region.pid);
        if region.api == "marker" {
            steps.extend(
                [false, true]
                    .into_iter()
                    .take(if region.span.0 == region.span.1 { 1 } else { 2 })
                    .map(|is_end| Step::Marker(region, id, is_end)),
            );
        } else {
            steps.push(Step::Call(region));
            calls.entry(region.correlation).or_default().push(region);
        }
    }
    let only = all.keys().next().copied().filter(|_| all.len() == 1);
    for work in &group.work {
        let fits = |call: &&&Region| {
            work.tid.is_none_or(|tid| tid == call.tid) && call.span.0 <= work.span.0
        };
        let (pid, tid, submitted) = match calls
            .get(&work.correlation)
            .and_then(|calls| calls.iter().find(fits))
        {
            Some(call) => (call.pid, call.tid, call.span.1.min(work.span.0)),
            None => (
                work.tid
                    .and_then(|tid| owners.get(&tid).copied())
                    .or(group.pid)
                    .or(only)
                    .unwrap_or(0),
                work.tid.unwrap_or(0),
                work.span.0,
            ),
        };
        all.entry(pid)
            .or_default()
            .entry(tid)
            .or_default()
            .push(Step::Work(work, submitted));
    }
    all
}

pub fn write(groups: Vec<Group>, folder: &Path) -> io::Result<()> {
    let schema = schema_of(&groups)?;
    let (text, ops) = (
        serde_json::to_string(&schema)?,
        schema
            .functions
            .iter()
            .skip(3)
            .map(|function| (&*function.name, function.op))
            .collect(),
    );
    let checksum = frame::checksum(text.as_bytes());
    std::fs::write(folder.join(files::MARKER), frame::file_of(&[]))?;
    std::fs::write(
        folder.join(files::schema_name(checksum)),
        frame::file_of(&[entry::Schema { text }.into()]),
    )?;
    let processes = groups.iter().flat_map(|group| {
        steps_of(group)
            .into_iter()
            .map(move |(pid, threads)| (group, pid, threads))
    });
    for (place, (group, pid, threads)) in processes.enumerate() {
        let path = folder.join(format!("{}imported-{pid}-{place}", files::PROCESS_PREFIX));
        std::fs::create_dir(&path)?;
        let time = threads
            .values()
            .flatten()
            .map(|step| step.span().0)
            .min()
            .unwrap_or(0);
        let (host, command, imported_from) = (
            group.host.clone(),
            group.command.clone(),
            "rocprofv3".into(),
        );
        let mut entries: Vec<Entry> = vec![
            entry::Process {
                host,
                pid,
                command,
                schema: checksum,
                time,
                realtime: time,
                imported_from,
                ..Default::default()
            }
            .into(),
        ];
        entries.extend([0, 1 << 40].map(|time| Entry::from(Clock { ticks: time, time })));
        let mut agents = group.agents.clone();
        for (node, agent) in &mut agents {
            agent.index = group
                .agents
                .range(..node)
                .filter(|(_, other)| other.is_gpu == agent.is_gpu)
                .count() as u32;
            agent.handle = 2 * u64::from(*node) + 2 + u64::from(agent.is_gpu);
            entries.push(agent.clone().into());
        }
        let (kernels, queues, serial, start, begun, words, encoder) = Default::default();
        let mut writer = Writer {
            sealer: Sealer::new(std::fs::File::create(path.join(files::SEALED))?)?,
            ops: &ops,
            agents,
            kernels,
            queues,
            serial,
            start,
            begun,
            words,
            encoder,
        };
        entries
            .into_iter()
            .try_for_each(|entry| writer.sealer.name(entry))?;
        (0..)
            .zip(threads)
            .try_for_each(|(number, (tid, steps))| writer.thread(number, tid, steps))?;
        writer.sealer.seal(
            (0..COUNTERS)
                .map(|counter| (counter == Counter::Exited as usize).into())
                .collect(),
        )?;
    }
    Ok(())
}
