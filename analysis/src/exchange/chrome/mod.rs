//! Chrome's JSON in the dialect of Kineto, PyTorch's profiler, which TraceLens and
//! HolisticTraceAnalysis read.
//!
//! The categories and the names of arguments are Kineto's, even where they speak of CUDA.

mod event_list;
pub(super) mod import;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use hsatap_trace::api::Role;
use hsatap_trace::call::Call;
use hsatap_trace::launch::{Ending, Launch, Origin};
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::transfer::{Blit, Transfer};
use hsatap_trace::value::{Value, record};
use hsatap_trace::walk::{Calls, Event, Range};
use hsatap_trace::{Result, Trace};
use rustc_hash::FxHashMap;

use self::event_list::{EventList, Slice, Track};
use super::exporter::{Exporter, Output, chosen_processes};
use super::tracks::{RowChooser, gpu_noun, gpu_of_copy, id_offset};
use crate::exchange::collectives::RankLists;
use crate::filter::Filter;

pub(super) static EXPORTER: Exporter = Exporter {
    name: "chrome",
    help: "A JSON file in Kineto's dialect, for TraceLens and chrome://tracing",
    output: Output::Stream(|trace, filter, out| write(trace, filter, Naming::Hip, out)),
    advice: Some(advice),
};

pub(super) static HTA_EXPORTER: Exporter = Exporter {
    name: "hta",
    help: "The same with CUDA's names for launch calls, which HolisticTraceAnalysis needs",
    output: Output::Stream(|trace, filter, out| write(trace, filter, Naming::Cuda, out)),
    advice: Some(advice),
};

/// How the calls that submit work are named.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Naming {
    Hip,
    Cuda,
}

/// How the name of a call that never returned ends.
const UNFINISHED: &str = " (unfinished)";
/// The IDs of tracks that are no thread and no stream start here, above all of those.
const FIRST_EXTRA_TID: u64 = 2_100_000_000;

/// A GPU is shown as a process. Each traced process has this many small IDs for its GPUs.
const GPUS_PER_PROCESS: u64 = 16;

fn advice(trace: &Trace, filter: &Filter) -> Option<&'static str> {
    let processes = chosen_processes(trace, filter);
    let mut ranks = processes.iter().filter_map(|process| process.rank());
    let first_rank = ranks.next()?;
    let has_several_ranks = ranks.any(|rank| rank != first_rank);
    has_several_ranks
        .then_some("HolisticTraceAnalysis wants a file for each rank; export each with --rank N")
}

fn write(trace: &Trace, filter: &Filter, naming: Naming, out: &mut BufWriter<File>) -> Result {
    let processes = chosen_processes(trace, filter);
    let names = ShortNames::new(&[trace]);
    write_head(trace, &processes, out)?;

    let mut events = EventList::new(&mut *out, trace.origin());
    let mut streams = StreamIds::default();
    let mut extra_rows = ExtraRows::default();
    let rank_lists = RankLists::new(trace);
    for (place, process) in processes.into_iter().enumerate() {
        let mut writer = ProcessWriter {
            events: &mut events,
            streams: &mut streams,
            extra_rows: &mut extra_rows,
            rows: RowChooser::without_limit(),
            naming,
            symbolizer: Symbolizer::default(),
            rank_lists: &rank_lists,
            process,
            id_offset: id_offset(trace, process),
            first_gpu_pid: place as u64 * GPUS_PER_PROCESS,
        };
        writer.name_process()?;
        trace.walk_with_sites(process, Calls::ByEnd, |event, site| {
            Ok(writer.write_event(event, site, filter, &names)?)
        })?;
    }

    out.write_all(b"\n]}\n")?;
    Ok(())
}

/// Writes everything before the first event.
fn write_head(trace: &Trace, processes: &[&Process], out: &mut impl Write) -> io::Result<()> {
    let rank = shared_rank(processes).unwrap_or(0);
    let gpus = device_properties(processes);
    let is_virtual = trace.virtual_driver().is_some();
    let origin = trace.origin();

    // Readers find the rank by a pattern that needs the space, and look only before the events.
    write!(
        out,
        r#"{{"schemaVersion": 1, "distributedInfo": {{"rank": {rank}}}, "#
    )?;
    writeln!(out, r#""deviceProperties": {},"#, gpus.to_cell())?;
    write!(
        out,
        r#""virtualGpu": {is_virtual}, "displayTimeUnit": "ns", "#
    )?;
    writeln!(out, r#""baseTimeNanoseconds": {origin}, "traceEvents": ["#)
}

/// The rank that all these processes have, if there is one.
fn shared_rank(processes: &[&Process]) -> Option<u32> {
    let rank = processes.first()?.rank()?;
    let is_shared = processes.iter().all(|process| process.rank() == Some(rank));
    is_shared.then_some(rank)
}

/// The GPUs of the first process. The format has room for only one list.
fn device_properties<'t>(processes: &[&'t Process]) -> Value<'t> {
    let agents = processes.first().map_or(&[][..], |first| &first.agents);
    let gpus = agents.iter().filter(|agent| agent.is_gpu);
    Value::list(gpus.map(|gpu| {
        record! {
            id: gpu.index,
            name: &*gpu.product,
            numSms: gpu.compute_units,
            warpSize: gpu.wave_size,
        }
    }))
}

/// A stream or, for work that came from none, a queue, on one GPU of one process.
#[derive(PartialEq, Eq, Hash)]
struct StreamKey {
    gpu_pid: u64,
    stream: Option<u64>,
    queue: Option<u32>,
}

/// Streams are numbered from 1 across the file, because readers take no others for GPU work.
type StreamIds = FxHashMap<StreamKey, u64>;

/// Slices on a track must nest, so those that overlap get rows, each of which is a track of its own.
/// This has the ID of each, by the track that it belongs to and its number there.
type ExtraRows = FxHashMap<(Track, usize), u64>;

/// A kernel or a copy.
struct GpuWork<'a> {
    category: &'static str,
    name: &'a str,
    gpu: u32,
    queue: u32,
    stream: Option<u64>,
    origin: &'a Origin<'a>,
    site: &'a Site,
    ending: Ending,
}

/// Writes the events of one process.
struct ProcessWriter<'a, W> {
    events: &'a mut EventList<W>,
    streams: &'a mut StreamIds,
    extra_rows: &'a mut ExtraRows,
    rows: RowChooser<Track>,
    naming: Naming,
    symbolizer: Symbolizer,
    rank_lists: &'a RankLists,
    process: &'a Process,
    id_offset: u64,
    first_gpu_pid: u64,
}

impl<W: Write> ProcessWriter<'_, W> {
    fn name_process(&mut self) -> io::Result<()> {
        self.events
            .name_process(self.thread(0), self.process.label())
    }

    fn write_event(
        &mut self,
        event: Event,
        site: &Site,
        filter: &Filter,
        names: &ShortNames,
    ) -> io::Result<()> {
        match event {
            // ROCTx's calls are shown as the ranges that they make.
            Event::Call(call) if filter.call(call) && call.function.api != "roctx" => {
                self.write_call(call)
            }
            Event::Launch(launch) if filter.launch(launch, names) && !is_shown_as_copy(launch) => {
                self.write_launch(launch, site, launch.name().unwrap_or(names.of(None)))
            }
            Event::Transfer(copy) if filter.transfer(copy) => self.write_copy(copy, site),
            Event::Range(range) if filter.range(range) => self.write_range(range),
            Event::Thread(tid, name) => {
                let heading = format!("thread {tid} ({name})");
                self.events.name_thread(self.thread(tid), heading)
            }
            _ => Ok(()),
        }
    }

    fn write_call(&mut self, call: &Call) -> io::Result<()> {
        // Readers tie GPU work to the program's own calls, and must not count the runtime's too.
        let is_programs_own = call.enters_runtime();
        let category = if is_programs_own {
            "cuda_runtime"
        } else if call.function.api == "rccl" {
            "cpu_op"
        } else {
            "hsa_runtime"
        };
        let correlation = is_programs_own.then(|| ("correlation", call.id.into()));
        let details = [
            ("arguments", Value::fields(call.args())),
            ("result", call.result()),
        ];
        let stack = self.stack_argument(call.stack);
        let own_name = &*call.function.name;
        let is_renamed = self.naming == Naming::Cuda && is_programs_own && call.end.is_some();
        let cuda_name = is_renamed.then(|| cuda_name_of(call)).flatten();
        let function = cuda_name.map(|_| ("function", own_name.into()));
        let name = match call.end {
            Some(_) => Cow::from(cuda_name.unwrap_or(own_name)),
            None => Cow::from(format!("{own_name}{UNFINISHED}")),
        };

        self.events.slice(&Slice {
            category,
            name: &name,
            track: self.thread(call.tid),
            start: call.start,
            end: call.end.unwrap_or(call.start),
            args: Value::fields(
                correlation
                    .into_iter()
                    .chain(function)
                    .chain(details)
                    .chain(stack),
            ),
        })
    }

    fn write_range(&mut self, range: &Range) -> io::Result<()> {
        let end = range.end.unwrap_or(range.start);
        let mut track = self.thread(range.tid);
        // Only pushed ranges are sure to nest with each other and with the thread's calls.
        if range.kind == "start" {
            let row = self.rows.place(track, range.start, end);
            track = self.extra_row(track, row, format_args!("ranges of thread {}", range.tid))?;
        }
        self.events.slice(&Slice {
            category: "user_annotation",
            name: &range.name,
            track,
            start: range.start,
            end,
            args: record! { closed: range.end.is_some() },
        })
    }

    fn write_launch(&mut self, launch: &Launch, site: &Site, name: &str) -> io::Result<()> {
        let cluster = launch
            .cluster()
            .map(|size| Value::list(size.map(u64::from)));
        let work = GpuWork {
            category: "kernel",
            name,
            gpu: launch.gpu.map_or(0, |gpu| gpu.index),
            queue: launch.queue(),
            stream: launch.stream_id(),
            origin: &launch.origin,
            site,
            ending: launch.ending,
        };
        let args = [
            // Kineto counts a grid in workgroups, where HSA counts work-items.
            (
                "grid",
                launch
                    .has_sizes()
                    .then(|| Value::list(launch.workgroups()))
                    .into(),
            ),
            (
                "block",
                launch
                    .has_sizes()
                    .then(|| Value::list(launch.packet.workgroup))
                    .into(),
            ),
            ("shared memory", launch.packet.lds.into()),
            ("cluster", cluster.into()),
        ];
        let collective = self.rank_lists.arguments(self.process, site);
        self.write_gpu_work(&work, args.into_iter().chain(collective))
    }

    fn write_copy(&mut self, copy: &Transfer, site: &Site) -> io::Result<()> {
        let is_fill = copy.direction == Some("fill");
        let work = GpuWork {
            category: if is_fill { "gpu_memset" } else { "gpu_memcpy" },
            name: copy_name(copy),
            gpu: gpu_of_copy(copy).unwrap_or(0),
            queue: 0,
            stream: copy.stream_id(),
            origin: &copy.origin,
            site,
            ending: copy.ending,
        };
        let args = [
            ("bytes", copy.bytes.into()),
            ("memory bandwidth (GB/s)", copy.bandwidth().into()),
        ];
        self.write_gpu_work(&work, args)
    }

    /// Writes a kernel or a copy, with an arrow from its call. Work with no times is left out.
    fn write_gpu_work<'v>(
        &mut self,
        work: &GpuWork,
        own_args: impl IntoIterator<Item = (&'v str, Value<'v>)>,
    ) -> io::Result<()> {
        let Some((start, end)) = work.ending.span() else {
            return Ok(());
        };
        let origin = work.origin;
        let stream_track = self.stream_track(work)?;
        let stream = stream_track.tid;
        // The branches of a graph run side by side, though they came from one stream.
        let track = match self.rows.place(stream_track, start, end) {
            0 => stream_track,
            row => self.extra_row(
                stream_track,
                row,
                format_args!("stream {stream}, row {}", row + 1),
            )?,
        };

        let replay = work.site.replay.as_ref();
        let shared_args = [
            ("device", work.gpu.into()),
            ("stream", stream.into()),
            ("correlation", origin.call.into()),
            ("graph id", replay.and_then(|replay| replay.graph).into()),
            (
                "graph node id",
                replay.and_then(|replay| replay.node).into(),
            ),
        ];
        let stack = self.stack_argument(work.site.frames());
        let all_args = shared_args.into_iter().chain(own_args).chain(stack);
        let known_args = all_args.filter(|(_, value)| *value != Value::Null);
        self.events.slice(&Slice {
            category: work.category,
            name: work.name,
            track,
            start,
            end,
            args: Value::fields(known_args),
        })?;

        if let Some(call) = origin.call
            && let Some((_function, call_start)) = origin.function
        {
            let thread = self.thread(origin.tid);
            self.events.arrow_start(call, thread, call_start)?;
            self.events.arrow_end(call, track, start)?;
        }
        Ok(())
    }

    fn stack_argument<'v>(&mut self, stack: &[u64]) -> Option<(&'v str, Value<'v>)> {
        let frames = self.symbolizer.readable(self.process, stack);
        (!frames.is_empty()).then(|| ("stack", Value::list(frames)))
    }

    /// The track of some work's stream. The first use names it in the file.
    fn stream_track(&mut self, work: &GpuWork) -> io::Result<Track> {
        let pid = self.first_gpu_pid + u64::from(work.gpu);
        let stream = work.stream;
        let key = StreamKey {
            gpu_pid: pid,
            stream,
            queue: stream.is_none().then_some(work.queue),
        };
        if let Some(&tid) = self.streams.get(&key) {
            return Ok(Track { pid, tid });
        }

        let tid = self.streams.len() as u64 + 1;
        self.streams.insert(key, tid);
        let noun = gpu_noun(self.process);
        let device = self.process.gpu_label(work.gpu);
        let gpu_name = format!("{noun} {device} of {}", self.process.label());
        self.events.name_process(Track { pid, tid: 0 }, gpu_name)?;
        self.events
            .name_thread(Track { pid, tid }, format!("stream {tid}"))?;
        Ok(Track { pid, tid })
    }

    /// The track of one more row of another. The first use names it in the file.
    fn extra_row(&mut self, of: Track, row: usize, name: fmt::Arguments) -> io::Result<Track> {
        let new_tid = FIRST_EXTRA_TID + self.extra_rows.len() as u64;
        let tid = *self.extra_rows.entry((of, row)).or_insert(new_tid);
        let track = Track { pid: of.pid, tid };
        if tid == new_tid {
            self.events.name_thread(track, name.to_string())?;
        }
        Ok(track)
    }

    fn thread(&self, tid: u32) -> Track {
        Track {
            pid: self.id_offset + u64::from(self.process.about.pid),
            tid: self.id_offset + u64::from(tid),
        }
    }
}

/// The name by which HolisticTraceAnalysis knows a call that submits work. It knows no others.
fn cuda_name_of(call: &Call) -> Option<&'static str> {
    let function = call.function;
    match function.role {
        Role::Launch | Role::GraphLaunch => Some("cudaLaunchKernel"),
        Role::Transfer if function.name.contains("Memset") => Some("cudaMemsetAsync"),
        Role::Transfer => Some("cudaMemcpyAsync"),
        _ => None,
    }
}

/// A copy that one of HIP's own kernels does is both a launch and a copy, and is shown only once.
/// An imported trace has no arguments to tell the copy from, so there it is only a launch.
fn is_shown_as_copy(launch: &Launch) -> bool {
    !launch.process.is_imported() && Blit::of(launch).is_some()
}

fn copy_name(copy: &Transfer) -> &'static str {
    match copy.direction {
        Some("fill") => "Memset (Device)",
        Some("host_to_device") => "Memcpy HtoD (Host -> Device)",
        Some("device_to_host") => "Memcpy DtoH (Device -> Host)",
        Some("device_to_device") => "Memcpy DtoD (Device -> Device)",
        Some(_) => "Memcpy HtoH (Host -> Host)",
        None => "Memcpy",
    }
}
