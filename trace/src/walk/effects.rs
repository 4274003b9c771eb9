//! What calls and packets do to a process: its allocations, its ranges and its work on the GPU.

use std::collections::BTreeMap;

use hsatap_format::record::{ABSENT, CALLS_PER_THREAD, Copy, Dispatch, Done, queue_of};
use hsatap_format::state::Counter;

use super::flight::{Flight, Work};
use super::{Event, Outcome, Range};
use crate::api::{Function, Role};
use crate::call::Call;
use crate::error::Result;
use crate::launch::{Ending, Launch, Origin, Span, stream_of};
use crate::memory::{Allocation, Memory};
use crate::process::Process;
use crate::transfer::{Blit, Transfer, direction};
use crate::types::{bytes_of, integer};

/// The most ranges that are open at once, on a thread or across them. The oldest are given up.
const OPEN_RANGES: usize = 1 << 14;
/// A pause takes effect within this time of its record.
const PAUSE_SLACK_NS: u64 = 20_000_000;

/// What one thread is doing.
#[derive(Default)]
pub struct Context<'t> {
    pub tid: u32,
    /// Its latest outermost call: function, ID and start.
    outermost: Option<(&'t Function, u64, u64)>,
    /// Whether that call is open, and has dispatched nothing.
    awaits_dispatch: bool,
    longest: [Option<Span<'t>>; 3],
    /// Its pushed ranges, each with the depth that ROCTx gave it.
    ranges: Vec<(i64, Range)>,
}

impl<'t> Context<'t> {
    #[inline]
    pub fn enter_outermost(&mut self, function: &'t Function, id: u64, start: u64) {
        (self.outermost, self.awaits_dispatch) = (Some((function, id, start)), true);
    }

    #[inline(always)]
    pub fn note_outermost(&mut self, function: &'t Function, start: u64, end: u64) {
        let call = Span::new(function, start, end);
        let mut kept = self.longest.iter_mut().flatten();
        if let Some(same) = kept.find(|span| std::ptr::eq(span.function, function)) {
            (same.end, same.total) = (end, same.total.saturating_add(call.total));
            return;
        }
        let total = |span: &Option<Span>| span.map_or(0, |span| span.total);
        if let Some(least) = self.longest.iter_mut().min_by_key(|span| total(span))
            && total(least) < call.total
        {
            *least = Some(call);
        }
    }
}

pub struct Effects<'t> {
    process: &'t Process,
    /// The threads' numbers, in order.
    numbers: Vec<u32>,
    pub contexts: Vec<Context<'t>>,
    pub outcome: Outcome<'t>,
    flight: Flight<'t>,
    started: BTreeMap<u64, Range>,
    captures: u32,
    /// Dispatches that came after their call had returned, or from another thread.
    late: u64,
}

impl<'t> Effects<'t> {
    pub fn new(process: &'t Process, numbers: Vec<u32>) -> Self {
        let contexts = numbers.iter().map(|_| Context::default()).collect();
        let (outcome, started, captures, late) = Default::default();
        let flight = Flight::new(process.counter(Counter::DroppedLen) > 0);
        Self {
            process,
            numbers,
            contexts,
            outcome,
            flight,
            started,
            captures,
            late,
        }
    }

    #[inline]
    pub fn returned(
        &mut self,
        index: usize,
        call: &Call,
        function: &'t Function,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        let (context, end) = (&mut self.contexts[index], call.end.unwrap_or(call.start));
        let (outermost, succeeded) = (call.depth == 0, call.status() == Some(0));
        let dispatched = !outermost || !std::mem::take(&mut context.awaits_dispatch);
        if outermost {
            context.note_outermost(function, call.start, end);
        }
        match function.role {
            Role::Launch if outermost && succeeded => {
                let paused = || {
                    self.process.window_changes(
                        call.start.saturating_sub(PAUSE_SLACK_NS),
                        end.saturating_add(PAUSE_SLACK_NS),
                    )
                };
                let expected = dispatched || self.captures == 0 && !paused();
                self.outcome.launch_calls += u64::from(expected);
                self.outcome.without_dispatch += u64::from(expected && !dispatched);
            }
            Role::GraphLaunch if outermost && succeeded => self.outcome.graph_launches += 1,
            Role::BeginCapture if outermost && succeeded => self.captures += 1,
            Role::EndCapture if outermost => self.captures = self.captures.saturating_sub(1),
            Role::Allocate | Role::Free | Role::Reset if succeeded => {
                return self.change_memory(call, function, visit);
            }
            Role::Transfer if outermost && self.outcome.memory.has_freed() => {
                return self.check_pointers(call, visit);
            }
            Role::HiddenTransfer if succeeded => return self.hidden_transfer(index, call, visit),
            Role::Marker if call.end.is_some() => return self.marker(index, call, visit),
            _ => {}
        }
        Ok(())
    }

    fn look_at_faults(&mut self, time: u64) {
        let Outcome {
            memory,
            near_faults,
            ..
        } = &mut self.outcome;
        let due = self.process.faults[near_faults.len()..]
            .iter()
            .take_while(|fault| self.process.aligned(fault.time) <= time);
        near_faults.extend(due.map(|fault| memory.nearest(fault.address)));
    }

    fn change_memory(
        &mut self,
        call: &Call,
        function: &'t Function,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        let time = call.end.unwrap_or(call.start);
        self.look_at_faults(time);
        let memory = &mut self.outcome.memory;
        let before = memory.held;
        match function.role {
            Role::Allocate => memory.allocate(call, function),
            Role::Free => memory.free(call),
            _ => memory.reset(),
        }
        if memory.held == before {
            Ok(())
        } else {
            visit(Event::Memory(time, memory.held))
        }
    }

    /// `malloc` can reuse a freed buffer's addresses, so a side that the call says is on the host
    /// proves nothing.
    fn check_pointers(
        &mut self,
        call: &Call,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        let kind = call.arg(&["kind"]);
        let says = |words: &[&str]| {
            words
                .iter()
                .any(|word| kind.as_str().unwrap_or(&call.function.name).contains(word))
        };
        let sides = [
            (
                call.arg(&["dst", "dest"]),
                says(&["ToDevice", "toD", "Memset", "Peer"]),
            ),
            (call.arg(&["src"]), says(&["DeviceTo", "Dto", "Peer"])),
        ];
        for (address, on_device) in sides {
            let found = address
                .as_u64()
                .and_then(|address| self.outcome.memory.own(address));
            if let Some(found) =
                found.filter(|found| found.freed.is_some_and(|(time, _)| time < call.start))
                && (on_device || call.status() != Some(0))
            {
                visit(Event::Dangling(call, found))?;
            }
        }
        Ok(())
    }

    fn marker(
        &mut self,
        index: usize,
        call: &Call,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        let ranges = &mut self.contexts[index].ranges;
        let opened = |kind| {
            let name = call.arg(&["message"]).as_str().unwrap_or_default().into();
            Range {
                name,
                tid: call.tid,
                call: call.id,
                kind,
                start: call.start,
                end: None,
            }
        };
        // ROCTx returns the depth, which keeps the stack right across a pause.
        let level = call.result().as_f64().map_or(-1, |level| level as i64);
        let mut ended = Vec::new();
        match &*call.function.name {
            "roctxMarkA" => ended.push(Range {
                end: Some(call.start),
                ..opened("mark")
            }),
            "roctxRangePushA" => {
                let kept = ranges
                    .iter()
                    .position(|open| level > 0 && open.0 > level)
                    .unwrap_or(ranges.len());
                ended.extend(ranges.drain(kept.min(OPEN_RANGES)..).map(|open| open.1));
                ranges.push((level, opened("push")));
            }
            "roctxRangePop" => {
                while ranges
                    .last()
                    .is_some_and(|open| level >= 0 && open.0 > level)
                {
                    ended.extend(ranges.pop().map(|open| open.1));
                }
                if ranges
                    .last()
                    .is_some_and(|open| open.0 == level || open.0 <= 0 && level <= 0)
                {
                    ended.extend(ranges.pop().map(|open| Range {
                        end: call.end,
                        ..open.1
                    }));
                }
            }
            "roctxRangeStartA" => {
                ended.extend(
                    self.started
                        .insert(call.result().as_u64().unwrap_or(0), opened("start")),
                );
                ended.extend(
                    (self.started.len() > OPEN_RANGES)
                        .then(|| Some(self.started.pop_first()?.1))
                        .flatten(),
                );
            }
            _ => {
                let open = call
                    .arg(&["id"])
                    .as_u64()
                    .and_then(|id| self.started.remove(&id));
                ended.extend(open.map(|open| Range {
                    end: call.end,
                    ..open
                }));
            }
        }
        ended
            .iter()
            .try_for_each(|range| visit(Event::Range(range)))
    }

    /// Where work came from, and the thread whose latest outermost call that is.
    #[inline(always)]
    fn origin(
        &mut self,
        index: usize,
        submitted: u64,
        call: u64,
        stream: u64,
        is_kernel: bool,
    ) -> (Origin<'t>, Option<usize>) {
        let number = (call / CALLS_PER_THREAD) as u32;
        let index = if call == 0 || self.numbers[index] == number {
            index
        } else {
            self.numbers.binary_search(&number).unwrap_or(index)
        };
        let (context, call) = (
            &mut self.contexts[index],
            (call != 0).then(|| self.process.id_base.wrapping_add(call)),
        );
        let function = context
            .outermost
            .filter(|open| Some(open.1) == call)
            .map(|(function, _, start)| (function, start));
        let range = context
            .ranges
            .last()
            .map(|open| &open.1)
            .or_else(|| Some(self.started.last_key_value()?.1));
        let range = range.map(|range| range.name.clone());
        let preceding = if is_kernel {
            std::mem::take(&mut context.longest)
        } else {
            [None; 3]
        };
        let origin = Origin {
            call,
            function,
            tid: context.tid,
            stream: stream_of(stream),
            submitted,
            range,
            preceding,
        };
        (origin, function.map(|_| index))
    }

    #[inline]
    pub fn dispatch(
        &mut self,
        index: usize,
        time: u64,
        packet: Dispatch,
        args: &[u64],
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        let (process, (origin, owner)) = (
            self.process,
            self.origin(index, time, packet.call, packet.stream, true),
        );
        let by_launch = origin
            .function
            .is_some_and(|(function, _)| function.role == Role::Launch);
        let first = by_launch
            && owner.is_some_and(|owner| std::mem::take(&mut self.contexts[owner].awaits_dispatch));
        let gpu = process
            .queues
            .get(&queue_of(packet.key))
            .and_then(|(_, agent)| process.agents.get((*agent)?));
        let (kernel, kernarg) = (
            process.code.kernels.get(&packet.kernel),
            bytes_of(args, packet.args_len as usize),
        );
        let from_graph = origin
            .function
            .is_some_and(|(function, _)| function.role == Role::GraphLaunch);
        let (ending, pointers) = (Ending::Unfinished, Vec::new());
        let launch = Some(Launch {
            process,
            packet,
            kernel,
            gpu,
            origin,
            ending,
            kernarg,
            pointers,
        });
        let held = self.flight.hold(Work {
            key: packet.key,
            launch,
            transfer: None,
            ending,
        });
        let Some(Work {
            launch: Some(launch),
            transfer,
            ..
        }) = held
        else {
            return Ok(());
        };
        let memory = &self.outcome.memory;
        if !args.is_empty() {
            launch.pointers = pointers_of(launch, memory);
        }
        if let Some(blit) = Blit::of(launch) {
            let bare = Transfer {
                bytes: blit.bytes,
                ..Transfer::new(process, "kernel", launch.origin.clone())
            };
            let sides = [blit.source, blit.destination];
            *transfer = Some(Box::new(bare.placed(memory, sides, blit.is_fill)));
        }
        self.late += u64::from(!first && !from_graph && transfer.is_none());
        self.flight.take_in_last(visit)
    }

    pub fn copy(
        &mut self,
        index: usize,
        time: u64,
        copy: Copy,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        let origin = self.origin(index, time, copy.call, copy.stream, false).0;
        let transfer = Transfer {
            bytes: Some(copy.bytes).filter(|bytes| *bytes != ABSENT),
            ..Transfer::new(self.process, "dma", origin)
        };
        let mut transfer = transfer.placed(
            &self.outcome.memory,
            copy.addresses
                .map(|address| (address != 0).then_some(address)),
            false,
        );
        // HIP names the GPU as both agents of some copies, so the allocations are believed first.
        let gpus = copy.agents.map(|agent| {
            self.process
                .agent(agent)
                .filter(|agent| agent.is_gpu)
                .map(|agent| agent.index)
        });
        if transfer
            .direction
            .is_none_or(|direction| direction == "host_to_host")
        {
            (transfer.direction, transfer.gpus) =
                (Some(direction(gpus[0].is_some(), gpus[1].is_some())), gpus);
        }
        self.flight.submit(
            Work {
                key: copy.key,
                launch: None,
                transfer: Some(Box::new(transfer)),
                ending: Ending::Unfinished,
            },
            visit,
        )
    }

    fn hidden_transfer(
        &mut self,
        index: usize,
        call: &Call,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result {
        let number = |names: &[&str]| call.arg(names).as_u64();
        let (source, words) = (number(&["src"]), number(&["count"]));
        let (function, id, start) = match self.contexts[index].outermost {
            Some((function, id, start)) => (Some(function), Some(id), start),
            None => (None, None, 0),
        };
        let origin = Origin {
            call: id,
            function: function.zip(Some(start)),
            tid: call.tid,
            submitted: call.start,
            ..Origin::default()
        };
        let bytes = number(&["size"]).or(words.map(|words| words.saturating_mul(4)));
        let transfer = Transfer {
            bytes,
            ..Transfer::new(self.process, "runtime", origin)
        };
        let transfer = Some(Box::new(transfer.placed(
            &self.outcome.memory,
            [source, number(&["dst", "ptr"])],
            source.is_none(),
        )));
        self.flight.submit(
            Work {
                key: 0,
                launch: None,
                transfer,
                ending: Ending::Untimed,
            },
            visit,
        )
    }

    #[inline]
    pub fn done(&mut self, done: Done, visit: &mut impl FnMut(Event<'_, 't>) -> Result) -> Result {
        let timed =
            |(start, end)| Ending::Timed(self.process.aligned(start), self.process.aligned(end));
        self.flight
            .finish(done.key, done.times.map_or(Ending::Untimed, timed), visit)
    }

    pub fn close(
        mut self,
        last_time: u64,
        visit: &mut impl FnMut(Event<'_, 't>) -> Result,
    ) -> Result<Outcome<'t>> {
        self.look_at_faults(u64::MAX);
        self.flight.close(visit)?;
        let pushed = self
            .contexts
            .iter()
            .flat_map(|context| context.ranges.iter().rev())
            .map(|open| &open.1);
        pushed
            .chain(self.started.values())
            .try_for_each(|range| visit(Event::Range(range)))?;
        let without_dispatch = self.outcome.without_dispatch.saturating_sub(self.late);
        Ok(Outcome {
            without_dispatch,
            last_time,
            ..self.outcome
        })
    }
}

/// The allocations that a launch's arguments point into.
fn pointers_of<'t>(launch: &Launch, memory: &Memory<'t>) -> Vec<(u32, Allocation<'t>)> {
    let args = launch
        .metadata()
        .into_iter()
        .flat_map(|metadata| metadata.explicit_args());
    let found = args.filter(|arg| arg.size == 8).filter_map(|arg| {
        Some((
            arg.offset,
            *memory.own(integer(arg.bytes(&launch.kernarg)?))?,
        ))
    });
    found.collect()
}
