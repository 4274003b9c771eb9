//! Puts one process's slices on tracks, and names each track in the file at its first use.

use std::fmt;

use hsatap_trace::launch::{Ending, Origin};
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::value::Value;
use hsatap_trace::walk::Range;
use rustc_hash::FxHashMap;

use super::event_list::{EventList, Members, Slice, Track, json_of};
use crate::exchange::tracks::{RowChooser, gpu_noun};
use crate::tables::memo::Memo;

/// The IDs of tracks that are no thread and no stream start here, above all of those.
const FIRST_EXTRA_TID: u64 = 2_100_000_000;

/// A GPU is shown as a process. Each traced process has this many small IDs for its GPUs.
const GPUS_PER_PROCESS: u64 = 16;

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
pub struct GpuWork<'a> {
    pub category: &'static str,
    /// It is JSON already.
    pub name: &'a [u8],
    pub gpu: u32,
    pub queue: u32,
    pub stream: Option<u64>,
    pub origin: &'a Origin<'a>,
    pub site: &'a Site,
    pub ending: Ending,
}

/// What all the processes of a file share.
pub struct FileState {
    pub events: EventList,
    streams: StreamIds,
    extra_rows: ExtraRows,
}

impl FileState {
    pub fn new(events: EventList) -> Self {
        Self {
            events,
            streams: StreamIds::default(),
            extra_rows: ExtraRows::default(),
        }
    }
}

/// Names the frames of one process's stacks.
#[derive(Default)]
pub struct Stacks {
    symbolizer: Symbolizer,
    recent: Memo,
}

impl Stacks {
    /// Gives an event its stack as an argument, if it has one.
    #[inline]
    pub fn add(&mut self, process: &Process, stack: &[u64], members: &mut Members) {
        if stack.is_empty() {
            return;
        }
        let json = self.recent.get([stack, &[], &[]], |json| {
            Value::list(self.symbolizer.readable(process, stack)).write_json(json);
        });
        members.add_json("stack", json);
    }
}

/// The tracks of one process.
pub struct Timeline<'a> {
    pub file: &'a mut FileState,
    pub stacks: Stacks,
    process: &'a Process,
    id_offset: u64,
    first_gpu_pid: u64,
    rows: RowChooser<Track>,
}

impl<'a> Timeline<'a> {
    /// `place` is the process's among those of the file. `id_offset` is added to the IDs of the
    /// process and its threads.
    pub fn new(
        file: &'a mut FileState,
        process: &'a Process,
        place: usize,
        id_offset: u64,
    ) -> Self {
        let timeline = Self {
            file,
            stacks: Stacks::default(),
            process,
            id_offset,
            first_gpu_pid: place as u64 * GPUS_PER_PROCESS,
            rows: RowChooser::without_limit(),
        };
        let track = timeline.thread(0);
        timeline.file.events.name_process(track, process.label());
        timeline
    }

    pub fn write_range(&mut self, range: &Range) {
        let end = range.end.unwrap_or(range.start);
        let mut track = self.thread(range.tid);
        // Only pushed ranges are sure to nest with each other and with the thread's calls.
        if range.kind == "start" {
            let row = self.rows.place(track, range.start, end);
            track = self.extra_row(track, row, format_args!("ranges of thread {}", range.tid));
        }
        let slice = Slice {
            category: "user_annotation",
            name: &json_of(&range.name),
            track,
            start: range.start,
            end,
        };
        self.file.events.slice(&slice, |members| {
            members.add("closed", &range.end.is_some().into());
        });
    }

    /// Writes a kernel or a copy, with an arrow from its call. Work with no times is left out.
    pub fn write_gpu_work(&mut self, work: &GpuWork, add_own_arguments: impl FnOnce(&mut Members)) {
        let Some((start, end)) = work.ending.span() else {
            return;
        };
        let origin = work.origin;
        let stream_track = self.stream_track(work);
        let stream = stream_track.tid;
        // The branches of a graph run side by side, though they came from one stream.
        let track = match self.rows.place(stream_track, start, end) {
            0 => stream_track,
            row => self.extra_row(
                stream_track,
                row,
                format_args!("stream {stream}, row {}", row + 1),
            ),
        };

        let slice = Slice {
            category: work.category,
            name: work.name,
            track,
            start,
            end,
        };
        self.file.events.slice(&slice, |members| {
            members.add("device", &work.gpu.into());
            members.add("stream", &stream.into());
            members.add_known("correlation", &origin.call.into());
            if let Some(replay) = &work.site.replay {
                members.add_known("graph id", &replay.graph.into());
                members.add_known("graph node id", &replay.node.into());
            }
            add_own_arguments(members);
            self.stacks.add(self.process, work.site.frames(), members);
        });

        if let Some(call) = origin.call
            && let Some((_function, call_start)) = origin.function
        {
            let thread = self.thread(origin.tid);
            self.file.events.arrow_start(call, thread, call_start);
            self.file.events.arrow_end(call, track, start);
        }
    }

    /// The track of some work's stream.
    fn stream_track(&mut self, work: &GpuWork) -> Track {
        let pid = self.first_gpu_pid + u64::from(work.gpu);
        let stream = work.stream;
        let key = StreamKey {
            gpu_pid: pid,
            stream,
            queue: stream.is_none().then_some(work.queue),
        };
        let FileState {
            streams, events, ..
        } = self.file;
        if let Some(&tid) = streams.get(&key) {
            return Track { pid, tid };
        }

        let tid = streams.len() as u64 + 1;
        streams.insert(key, tid);
        let noun = gpu_noun(self.process);
        let device = self.process.gpu_label(work.gpu);
        let gpu_name = format!("{noun} {device} of {}", self.process.label());
        events.name_process(Track { pid, tid: 0 }, gpu_name);
        events.name_thread(Track { pid, tid }, format!("stream {tid}"));
        Track { pid, tid }
    }

    /// The track of one more row of another.
    fn extra_row(&mut self, of: Track, row: usize, name: fmt::Arguments) -> Track {
        let extra_rows = &mut self.file.extra_rows;
        let new_tid = FIRST_EXTRA_TID + extra_rows.len() as u64;
        let tid = *extra_rows.entry((of, row)).or_insert(new_tid);
        let track = Track { pid: of.pid, tid };
        if tid == new_tid {
            self.file.events.name_thread(track, name.to_string());
        }
        track
    }

    #[inline]
    pub fn thread(&self, tid: u32) -> Track {
        Track {
            pid: self.id_offset + u64::from(self.process.about.pid),
            tid: self.id_offset + u64::from(tid),
        }
    }
}
