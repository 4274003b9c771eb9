//! Turns the events of a run into the slices of the timeline.

use std::collections::BTreeMap;
use std::sync::Arc;

use hsatap_tensile::gemm::Problem;
use hsatap_trace::Result;
use hsatap_trace::call::Call;
use hsatap_trace::collective::Kind as Operation;
use hsatap_trace::launch::{Ending, Launch, Origin};
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::value::record;
use hsatap_trace::walk::Range;
use rustc_hash::FxHashMap;

use super::block::Slice;
use super::facts::{self, LaunchKey};
use super::kinds::{Category, Kind};
use super::lanes::{Lanes, Track};
use super::stacks::StackNumbers;
use super::subjects::Subjects;
use super::timeline::{Timeline, since};
use crate::answers::idle::Period;
use crate::answers::ranks::Collective;
use crate::exchange::tracks::GpuTrack;
use crate::filter::time_of_work;

/// The state of a call or a range that was not seen to end.
const IN_FLIGHT: &str = "in flight";
const OTHER_RANGES: &str = "(other ranges)";
/// Past this many, the launches whose details are known are forgotten.
const KNOWN_LAUNCH_LIMIT: usize = 50_000;

/// What decides the kind of a frequent event within one process. It spares it the making of a [`Kind`].
#[derive(PartialEq, Eq, Hash)]
enum KindKey {
    Call {
        op: u16,
        is_nested: bool,
        is_open: bool,
    },
    Launch {
        kernel: u32,
        state: Option<&'static str>,
        stack: Option<Arc<[u64]>>,
        problem: Option<Box<Problem>>,
    },
}

/// What is the same for each rank's part in one run of an operation.
#[derive(PartialEq, Eq, Hash)]
struct Meeting {
    communicator: u64,
    seq: u64,
    replay: Option<u32>,
    /// The sender and the receiver of a message.
    pair: Option<(u32, u32)>,
}

impl Meeting {
    fn of(collective: &Collective) -> Self {
        let operation = collective.operation;
        let own = collective.communicator.rank;
        Self {
            communicator: collective.communicator.id,
            seq: operation.seq,
            replay: collective.replay,
            pair: match operation.kind {
                Operation::Send => operation.peer.map(|peer| (own, peer)),
                Operation::Receive => operation.peer.map(|peer| (peer, own)),
                _ => None,
            },
        }
    }
}

/// Where some work on a GPU is drawn. With no duration, it is a mark at the time that filters go by.
fn period_of(origin: &Origin, ending: Ending) -> Period {
    let moment = time_of_work(origin, ending);
    let (start, end) = ending.span().unwrap_or((moment, moment));
    Period { start, end }
}

fn state_of(ending: Ending) -> Option<&'static str> {
    ending.span().is_none().then(|| ending.name())
}

/// Adds one run to a timeline. The events of a process come together, but for its collectives.
pub struct RunWriter<'a, 't> {
    timeline: &'a mut Timeline,
    run: usize,
    /// The time of the trace that is 0 on the page.
    zero: u64,
    window: Period,
    names: &'a ShortNames<'t>,
    subjects: Subjects<'t>,
    stack_numbers: StackNumbers,
    meetings: FxHashMap<Meeting, u64>,
    /// The process whose events are coming.
    lanes: Option<Lanes<'t>>,
    /// The others, by their indices.
    resting: BTreeMap<usize, Lanes<'t>>,
    known_kinds: FxHashMap<KindKey, u32>,
    known_launches: FxHashMap<LaunchKey, u32>,
    /// Since when the process has held how many bytes.
    held: Option<(u64, u64)>,
}

impl<'a, 't> RunWriter<'a, 't> {
    pub fn new(
        timeline: &'a mut Timeline,
        run: usize,
        zero: u64,
        window: Period,
        names: &'a ShortNames<'t>,
    ) -> Self {
        Self {
            timeline,
            run,
            zero,
            window,
            names,
            subjects: Subjects::default(),
            stack_numbers: StackNumbers::default(),
            meetings: FxHashMap::default(),
            lanes: None,
            resting: BTreeMap::new(),
            known_kinds: FxHashMap::default(),
            known_launches: FxHashMap::default(),
            held: None,
        }
    }

    /// Says whose events follow.
    #[inline]
    pub fn turn_to(&mut self, process: &'t Process) -> Result {
        let current = self.lanes.as_ref().map(|lanes| lanes.process.index);
        if current != Some(process.index) {
            self.leave_process()?;
            let known = self.resting.remove(&process.index);
            self.lanes = Some(known.unwrap_or_else(|| Lanes::new(process)));
        }
        Ok(())
    }

    fn leave_process(&mut self) -> Result {
        if let Some(lanes) = &self.lanes {
            self.end_holding(lanes.process.end())?;
        }
        if let Some(mut lanes) = self.lanes.take() {
            lanes.end_blocks(&mut self.timeline.parts)?;
            self.resting.insert(lanes.process.index, lanes);
        }
        self.known_kinds.clear();
        self.known_launches.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Subjects<'t>> {
        self.leave_process()?;
        for lanes in self.resting.into_values() {
            let group = lanes.finish(self.run, &mut self.timeline.parts)?;
            self.timeline.groups.push(group);
        }
        Ok(self.subjects)
    }

    fn kind(&self, category: Category, name: &str) -> Kind {
        Kind {
            run: self.run,
            category,
            name: name.into(),
            ..Kind::default()
        }
    }

    fn slice(&self, kind: u32, period: Period) -> Slice {
        Slice {
            start: since(self.zero, period.start),
            end: since(self.zero, period.end.max(period.start)),
            kind,
            ..Slice::default()
        }
    }

    fn stack_number(&mut self, process: &Process, stack: &[u64]) -> Option<usize> {
        let all = &mut self.timeline.stacks;
        self.stack_numbers.of(process, stack, all)
    }

    fn free_row(&mut self, track: Track, period: Period) -> usize {
        let lanes = self.lanes.as_mut();
        lanes.map_or(0, |lanes| lanes.free_row(track, period.start, period.end))
    }

    fn push(&mut self, track: Track, row: usize, slice: Slice) -> Result {
        self.timeline.kinds.count(&slice);
        let lanes = self.lanes.as_mut().expect("`turn_to` comes first");
        lanes.push(track, row, slice, &mut self.timeline.parts)
    }
}

/// The events.
impl<'t> RunWriter<'_, 't> {
    pub fn name_thread(&mut self, tid: u32, name: &str) {
        if let Some(lanes) = &mut self.lanes {
            lanes.thread_names.insert(tid, name.into());
        }
    }

    pub fn add_call(&mut self, call: &Call) -> Result {
        let key = KindKey::Call {
            op: call.function.op,
            is_nested: call.depth > 0,
            is_open: call.end.is_none(),
        };
        let kind = match self.known_kinds.get(&key) {
            Some(kind) => *kind,
            None => {
                let kind = self.timeline.kinds.number_of(Kind {
                    state: call.end.is_none().then_some(IN_FLIGHT),
                    is_nested: call.depth > 0,
                    ..self.kind(Category::Call, &call.function.name)
                });
                *self.known_kinds.entry(key).or_insert(kind)
            }
        };

        let period = Period {
            start: call.start,
            end: call.end.unwrap_or_else(|| call.process.end()),
        };
        let mut slice = self.slice(kind, period);
        slice.link = call.id;
        // The runtime's own calls are most of a trace, and their arguments would be most of a file.
        if call.depth == 0 || call.enters_runtime() || call.end.is_none() {
            let detail = record! {
                signature: call.signature(),
                result: call.end.map(|_| call.result().to_string()),
                stack: self.stack_number(call.process, call.stack).map(|number| number as u64),
            };
            slice.detail = self.timeline.host_detail(&detail, slice.start)?;
        }
        self.push(Track::Thread { tid: call.tid }, call.depth as usize, slice)
    }

    /// `problem` is the GEMM that it solves, if it is the main kernel of one.
    pub fn add_launch(
        &mut self,
        launch: &Launch<'t>,
        site: &Site,
        problem: Option<Problem>,
    ) -> Result {
        let period = period_of(&launch.origin, launch.ending);
        let kind = self.launch_kind(launch, site, problem);
        let mut slice = self.slice(kind, period);
        slice.link = launch.origin.call.unwrap_or(0);
        slice.detail = self.launch_detail(launch, site, slice.start)?;

        let track = Track::Kernels {
            gpu: launch.gpu.map(|gpu| gpu.index),
            track: GpuTrack::of_launch(launch),
            is_untimed: launch.ending.span().is_none(),
        };
        let row = self.free_row(track, period);
        self.push(track, row, slice)
    }

    fn launch_kind(&mut self, launch: &Launch<'t>, site: &Site, problem: Option<Problem>) -> u32 {
        let state = state_of(launch.ending);
        let key = KindKey::Launch {
            kernel: launch.packet.kernel,
            state,
            stack: site.stack.clone(),
            problem: problem.clone().map(Box::new),
        };
        if let Some(kind) = self.known_kinds.get(&key) {
            return *kind;
        }

        let kernel = self.subjects.kernel_number(launch);
        let kind = Kind {
            state,
            stack: self.stack_number(launch.process, site.frames()),
            kernel: Some(kernel),
            problem: problem.map(|problem| self.subjects.problem_number(kernel, problem)),
            ..self.kind(Category::Kernel, self.names.of(launch.symbol()))
        };
        let kind = self.timeline.kinds.number_of(kind);
        self.known_kinds.insert(key, kind);
        kind
    }

    fn launch_detail(&mut self, launch: &Launch, site: &Site, time: i64) -> Result<u32> {
        let key = LaunchKey::new(launch, site);
        if let Some(number) = self.known_launches.get(&key) {
            return Ok(*number);
        }
        let detail = facts::of_launch(launch, site);
        let number = self.timeline.work_detail(&detail, time)?;
        if self.known_launches.len() == KNOWN_LAUNCH_LIMIT {
            self.known_launches.clear();
        }
        self.known_launches.insert(key, number);
        Ok(number)
    }

    pub fn add_copy(&mut self, copy: &Transfer, site: &Site) -> Result {
        let kind = Kind {
            state: state_of(copy.ending),
            is_nested: copy.engine == "kernel",
            stack: self.stack_number(copy.process, site.frames()),
            ..self.kind(Category::Copy, copy.direction.unwrap_or("unknown"))
        };
        let kind = self.timeline.kinds.number_of(kind);
        let period = period_of(&copy.origin, copy.ending);
        let mut slice = self.slice(kind, period);
        slice.link = copy.origin.call.unwrap_or(0);
        slice.amount = copy.bytes.unwrap_or(0);
        let detail = facts::of_copy(copy);
        slice.detail = self.timeline.work_detail(&detail, slice.start)?;

        let track = Track::Copies {
            track: GpuTrack::of_copy(copy),
            is_untimed: copy.ending.span().is_none(),
        };
        let row = self.free_row(track, period);
        self.push(track, row, slice)
    }

    pub fn add_range(&mut self, process: &Process, range: &Range) -> Result {
        let mut kind = Kind {
            state: range.end.is_none().then_some(IN_FLIGHT),
            ..self.kind(Category::Range, &range.name)
        };
        let has_own_kind = self.timeline.kinds.has_room_for(&kind);
        if !has_own_kind {
            kind.name = OTHER_RANGES.into();
        }
        let kind = self.timeline.kinds.number_of(kind);
        let period = Period {
            start: range.start,
            end: range.end.unwrap_or_else(|| process.end()),
        };
        let mut slice = self.slice(kind, period);
        if !has_own_kind {
            let detail = record! { name: &*range.name };
            slice.detail = self.timeline.host_detail(&detail, slice.start)?;
        }

        let track = Track::Ranges { tid: range.tid };
        let row = self.free_row(track, period);
        self.push(track, row, slice)
    }

    /// From this time on, the process holds so many bytes.
    pub fn add_memory(&mut self, time: u64, bytes: u64) -> Result {
        self.end_holding(time)?;
        self.held = Some((time, bytes));
        Ok(())
    }

    fn end_holding(&mut self, end: u64) -> Result {
        let Some((start, bytes)) = self.held.take() else {
            return Ok(());
        };
        let end = end.max(start);
        let period = Period { start, end }.within(self.window);
        if bytes == 0 || period.start > period.end {
            return Ok(());
        }
        let kind = self.kind(Category::Memory, "device memory");
        let kind = self.timeline.kinds.number_of(kind);
        let mut slice = self.slice(kind, period);
        slice.amount = bytes;
        self.push(Track::Memory, 0, slice)
    }

    pub fn add_collective(&mut self, collective: &Collective) -> Result {
        let moment = collective.since;
        let (start, end) = collective.times.unwrap_or((moment, moment));
        if !self.window.contains(start) {
            return Ok(());
        }

        let operation = collective.operation;
        let communicator = collective.communicator;
        let mut kind = Kind {
            state: collective.times.is_none().then_some(collective.state),
            comm: Some(format!("{:016x}", communicator.id)),
            bytes: operation.bytes(communicator.size),
            ..self.kind(Category::Collective, operation.kind.name())
        };
        if !self.timeline.kinds.has_room_for(&kind) {
            kind.bytes = None;
        }
        let kind = self.timeline.kinds.number_of(kind);
        let period = Period { start, end };
        let mut slice = self.slice(kind, period);
        let next_number = self.meetings.len() as u64 + 1;
        let meeting = self.meetings.entry(Meeting::of(collective));
        slice.link = *meeting.or_insert(next_number);
        slice.amount = collective.wait.map_or(0, |wait| wait.saturating_add(1));
        let detail = facts::of_collective(collective);
        slice.detail = self.timeline.work_detail(&detail, slice.start)?;

        let rank = collective.rank;
        let track = Track::Collectives { rank };
        let row = self.free_row(track, period);
        self.push(track, row, slice)
    }
}
