//! Turns one process's events into slices on tracks.

use hsatap_trace::api::Role;
use hsatap_trace::call::Call;
use hsatap_trace::collective::Operation;
use hsatap_trace::launch::{Ending, Launch, Origin};
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::value::Value;
use hsatap_trace::walk::Range;
use rustc_hash::FxHashMap;

use super::packets::{Packets, TextId, TrackId, TrackKind};
use crate::exchange::tracks::{GpuTrack, RowChooser};
use crate::tables::memo::{CallInputs, Inputs, LaunchInputs, Memo};

/// How the names of the HSA functions start that submit work: by a doorbell, or as a copy.
const SUBMITTING_HSA_FUNCTIONS: [&str; 2] = ["hsa_signal_store", "hsa_amd_memory_async_copy"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    /// The parent of all the others.
    Process,
    Memory,
    /// A thread's calls.
    Thread(u32),
    /// A thread's marks, and the ranges that it pushed and popped. These nest.
    PushedRanges(u32),
    /// The ranges that were started and stopped, by any thread. These may overlap.
    StartedRanges,
    Gpu(GpuTrack),
}

/// Slices on one of Perfetto's tracks must nest, so each row is a track of its own there.
#[derive(PartialEq, Eq, Hash)]
struct TrackRow {
    track: Track,
    row: usize,
}

#[derive(Clone, Copy)]
struct ThreadTrack {
    tid: u32,
    id: TrackId,
}

/// Writes the events of one process.
pub struct ProcessWriter<'a> {
    packets: &'a mut Packets,
    process: &'a Process,
    id_offset: u64,
    track_ids: FxHashMap<TrackRow, TrackId>,
    rows: RowChooser<Track>,
    /// The encoded fields of recent calls, of kernels with their sizes, and of kernels' arguments.
    call_fields: Memo,
    kernel_fields: Memo,
    argument_fields: Memo,
    symbolizer: Symbolizer,
    /// The stacks that are in the file.
    stacks: FxHashMap<Box<[u64]>, TextId>,
    /// The thread of the latest call. The next is mostly on the same, which saves a look-up.
    latest_thread: Option<ThreadTrack>,
}

impl<'a> ProcessWriter<'a> {
    /// `id_offset` is added to the IDs of the process and its threads.
    pub fn new(packets: &'a mut Packets, process: &'a Process, id_offset: u64) -> Self {
        Self {
            packets,
            process,
            id_offset,
            track_ids: FxHashMap::default(),
            rows: RowChooser::without_limit(),
            call_fields: Memo::default(),
            kernel_fields: Memo::default(),
            argument_fields: Memo::default(),
            symbolizer: Symbolizer::default(),
            stacks: FxHashMap::default(),
            latest_thread: None,
        }
    }

    /// The bytes that are ready for the file.
    #[inline]
    pub fn encoded(&mut self) -> &mut Vec<u8> {
        self.packets.encoded()
    }

    #[inline]
    pub fn write_call(&mut self, call: &Call) {
        let track = self.thread_track(call.tid);

        let inputs = CallInputs::of(call);
        add_remembered(
            self.packets,
            &mut self.call_fields,
            inputs.parts(),
            |packets| {
                add_call_fields(packets, call);
            },
        );
        self.packets.add_argument("result", &call.result());

        if !call.stack.is_empty() {
            self.add_stack(call.stack);
        }
        if may_submit_work(call) {
            self.packets.add_flow(call.id);
        }
        self.packets.slice(track, call.start, call.end);
    }

    /// `gemm` describes the problem that the launch solves, if it is a GEMM.
    pub fn write_launch(
        &mut self,
        launch: &Launch,
        site: &Site,
        short_name: &str,
        gemm: Option<String>,
    ) {
        let packet = &launch.packet;
        let [cluster_x, cluster_y, cluster_z] = launch.cluster().unwrap_or_default();
        let others: [u64; 6] = [
            packet.kernel.into(),
            packet.lds.into(),
            packet.scratch.into(),
            cluster_x.into(),
            cluster_y.into(),
            cluster_z.into(),
        ];
        let inputs: Inputs = [
            &packet.grid.map(u64::from),
            &packet.workgroup.map(u64::from),
            &others,
        ];
        add_remembered(self.packets, &mut self.kernel_fields, inputs, |packets| {
            add_kernel_fields(packets, launch, short_name);
        });

        // A GEMM's problem says in one line what its dozens of arguments do.
        if let Some(problem) = gemm {
            self.packets.add_argument("gemm", &problem.into());
        } else {
            let inputs = LaunchInputs::of(launch);
            add_remembered(
                self.packets,
                &mut self.argument_fields,
                inputs.parts(),
                |packets| {
                    packets.add_argument("args", &launch.args());
                },
            );
        }
        self.add_site(site);
        self.write_gpu_work(GpuTrack::of_launch(launch), &launch.origin, launch.ending);
    }

    pub fn write_copy(&mut self, copy: &Transfer, site: &Site) {
        self.packets
            .add_interned_name(copy.direction.unwrap_or("copy"));
        self.packets.add_category("copy");
        self.packets.add_argument("bytes", &copy.bytes.into());
        self.packets.add_argument("GB/s", &copy.bandwidth().into());
        self.packets.add_argument("engine", &copy.engine.into());
        self.add_site(site);
        self.write_gpu_work(GpuTrack::of_copy(copy), &copy.origin, copy.ending);
    }

    pub fn write_range(&mut self, range: &Range) {
        let track = if range.kind == "start" {
            let end = range.end.unwrap_or(u64::MAX);
            self.track_with_room(Track::StartedRanges, range.start, end)
        } else {
            self.track_id(Track::PushedRanges(range.tid), 0)
        };

        self.packets.add_name(&range.name);
        self.packets.add_category("range");
        if range.kind == "mark" {
            self.packets.instant(track, range.start);
        } else {
            self.packets.slice(track, range.start, range.end);
        }
    }

    /// Writes how many bytes of device memory the process holds from this time on.
    pub fn write_memory_use(&mut self, time: u64, bytes: u64) {
        let track = self.track_id(Track::Memory, 0);
        self.packets.counter(track, time, bytes);
    }

    pub fn name_thread(&mut self, tid: u32, name: &str) {
        let id = self.track_id(Track::Thread(tid), 0);
        let parent = self.track_id(Track::Process, 0);
        let kind = self.thread_kind(tid, Some(name));
        self.packets.describe_track(id, Some(parent), &kind);
    }

    fn add_site(&mut self, site: &Site) {
        if let Some(stack) = &site.stack {
            self.add_stack(stack);
        }
        if let Some(operations) = &site.operations {
            let names = operations
                .iter()
                .map(|operation| self.describe_operation(operation));
            let names = Vec::from_iter(names).join("\n");
            self.packets.add_argument("collective", &names.into());
        }
        if let Some(replay) = &site.replay {
            self.packets.add_argument("graph", &replay.graph.into());
            self.packets.add_argument("graph node", &replay.node.into());
        }
    }

    /// Such as `all_reduce 7 of 1a2b3c4d5e6f7a8b, 4096 bytes`.
    fn describe_operation(&self, operation: &Operation) -> String {
        let mut text = format!("{} {}", operation.kind.name(), operation.seq);
        if let Some(communicator) = self.process.communicator(operation.communicator) {
            text += &format!(" of {:016x}", communicator.id);
            if let Some(bytes) = operation.bytes(communicator.size) {
                text += &format!(", {bytes} bytes");
            }
        }
        text
    }

    /// Gives the event a stack as an argument, with a frame on each line.
    fn add_stack(&mut self, stack: &[u64]) {
        let text = match self.stacks.get(stack) {
            Some(text) => *text,
            None => {
                let lines = self.symbolizer.readable(self.process, stack);
                let text = self.packets.add_text(&lines.join("\n"));
                *self.stacks.entry(stack.into()).or_insert(text)
            }
        };
        self.packets.add_text_argument("stack", text);
    }

    /// Finishes the event of a kernel or a copy, with an arrow from the call that submitted it.
    fn write_gpu_work(&mut self, track: GpuTrack, origin: &Origin, ending: Ending) {
        if let Some(call) = origin.call {
            // A launch call submits one kernel. Other calls, such as a graph's, may submit more.
            let function = origin.function.map(|(function, _start)| function);
            if function.is_some_and(|function| function.role == Role::Launch) {
                self.packets.add_end_of_flow(call);
            } else {
                self.packets.add_flow(call);
            }
        }

        if let Some((start, end)) = ending.span() {
            let track = self.track_with_room(Track::Gpu(track), start, end);
            self.packets.slice(track, start, Some(end));
        } else {
            // Work with no times is an instant at its submission.
            self.packets.add_argument("state", &ending.name().into());
            let track = self.track_id(Track::Gpu(track), 0);
            self.packets.instant(track, origin.submitted);
        }
    }

    #[inline]
    fn thread_track(&mut self, tid: u32) -> TrackId {
        if let Some(latest) = self.latest_thread
            && latest.tid == tid
        {
            return latest.id;
        }
        let id = self.track_id(Track::Thread(tid), 0);
        self.latest_thread = Some(ThreadTrack { tid, id });
        id
    }

    /// The ID of a row of the track in which a slice overlaps no other.
    fn track_with_room(&mut self, track: Track, start: u64, end: u64) -> TrackId {
        let row = self.rows.place(track, start, end);
        self.track_id(track, row)
    }

    /// The ID of a row of a track. The first use describes it in the file.
    #[inline]
    fn track_id(&mut self, track: Track, row: usize) -> TrackId {
        match self.track_ids.get(&TrackRow { track, row }) {
            Some(id) => *id,
            None => self.add_track(track, row),
        }
    }

    fn add_track(&mut self, track: Track, row: usize) -> TrackId {
        let id = self.packets.new_track();
        self.track_ids.insert(TrackRow { track, row }, id);

        let parent = match track {
            Track::Process => None,
            _ => Some(self.track_id(Track::Process, 0)),
        };
        let kind = self.kind_of(track);
        self.packets.describe_track(id, parent, &kind);
        id
    }

    fn kind_of(&self, track: Track) -> TrackKind<'static> {
        match track {
            Track::Process => TrackKind::Process {
                pid: self.pid(),
                name: format!("{} on {}", self.process.label(), self.process.about.host),
            },
            Track::Memory => TrackKind::ByteCounter {
                name: "device memory",
            },
            Track::Thread(tid) => self.thread_kind(tid, None),
            Track::PushedRanges(tid) => TrackKind::Slices {
                name: format!("ranges of thread {tid}"),
            },
            Track::StartedRanges => TrackKind::Slices {
                name: "ranges".into(),
            },
            Track::Gpu(track) => TrackKind::Slices {
                name: track.label(self.process),
            },
        }
    }

    fn thread_kind<'name>(&self, tid: u32, name: Option<&'name str>) -> TrackKind<'name> {
        TrackKind::Thread {
            pid: self.pid(),
            tid: self.id_offset + u64::from(tid),
            name,
        }
    }

    fn pid(&self) -> u64 {
        // An imported process may have the ID 0, which to Perfetto is the kernel's idle task.
        self.id_offset + u64::from(self.process.about.pid.max(1))
    }
}

/// Whether kernels or copies may name this call as the one that submitted them.
#[inline]
fn may_submit_work(call: &Call) -> bool {
    if !call.enters_runtime() {
        return false;
    }
    let function = call.function;
    matches!(
        function.role,
        Role::Launch | Role::GraphLaunch | Role::Transfer
    ) || SUBMITTING_HSA_FUNCTIONS
        .iter()
        .any(|prefix| function.name.starts_with(prefix))
}

/// Gives the event the fields that `add_fields` makes, from the memo if it can. `add_fields` must
/// use nothing but what the inputs tell.
#[inline(always)]
fn add_remembered(
    packets: &mut Packets,
    memo: &mut Memo,
    inputs: Inputs,
    add_fields: impl FnOnce(&mut Packets),
) {
    let fields = memo.get(inputs, |fields| packets.encode_apart(fields, add_fields));
    packets.add_event_fields(fields);
}

#[inline]
fn add_call_fields(packets: &mut Packets, call: &Call) {
    packets.add_interned_name(&call.function.name);
    packets.add_category(&call.function.api);
    for (name, value) in call.args() {
        packets.add_argument(name, &value);
    }
}

fn add_kernel_fields(packets: &mut Packets, launch: &Launch, short_name: &str) {
    let packet = &launch.packet;
    packets.add_interned_name(short_name);
    packets.add_category("kernel");
    packets.add_argument("grid", &Value::list(packet.grid));
    packets.add_argument("workgroup", &Value::list(packet.workgroup));
    if let Some(cluster) = launch.cluster() {
        packets.add_argument("cluster", &Value::list(cluster.map(u64::from)));
    }
    packets.add_argument("lds", &packet.lds.into());
    packets.add_argument("scratch", &packet.scratch.into());

    if let Some(long_name) = launch.name().filter(|name| *name != short_name) {
        packets.add_argument("name", &Value::Word(long_name));
    }
}
