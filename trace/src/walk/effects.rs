//! What calls and packets do to a process: its allocations, its ranges and its work on the GPU.

use std::collections::VecDeque;
use std::mem;

use hsatap_format::record::{ABSENT, CALLS_PER_THREAD, Copy, Dispatch, Done, NO_STREAM, queue_of};

use super::call_stack::Entered;
use super::collectives::Collectives;
use super::event::{Event, Outcome, Visitor};
use super::ledger::{Asker, Ledger, When};
use super::pending::{PendingWork, Work};
use super::ranges::Ranges;
use super::sites::Sites;
use super::stream_lives::StreamLives;
use crate::api::{Function, GraphRole, Role};
use crate::call::Call;
use crate::error::Result;
use crate::launch::{Ending, Launch, Origin, Span};
use crate::process::Process;
use crate::site::{Imported, Site};
use crate::transfer::{Blit, Transfer};
use crate::types::bytes_of;

/// A pause takes effect within this time of its record.
const PAUSE_SLACK_NS: u64 = 20_000_000;
/// A thread waits for the publisher long before this many of its packets are unpublished.
const UNDISPATCHED_LIMIT: usize = 128;
/// The status of success, in both HIP and HSA.
const SUCCESS: u32 = 0;
/// The size of the words that `hsa_amd_memory_fill` counts.
const FILL_WORD_BYTES: u64 = 4;

/// What one thread is doing.
#[derive(Default)]
pub(super) struct ThreadState<'t> {
    pub tid: u32,
    /// Its latest outermost call.
    pub outermost: Option<Entered<'t>>,
    /// Whether that call is open, and has dispatched nothing.
    awaits_dispatch: bool,
    /// Its latest launch calls that returned with no dispatch on record, the oldest first.
    undispatched: VecDeque<Entered<'t>>,
    /// The functions that it has spent longest in since its last kernel.
    longest: [Option<Span<'t>>; 3],
}

impl<'t> ThreadState<'t> {
    #[inline]
    fn enter_outermost(&mut self, call: Entered<'t>) {
        self.outermost = Some(call);
        self.awaits_dispatch = true;
    }

    /// Remembers the call that has just returned, in case its dispatch is recorded later.
    #[cold]
    fn expect_late_dispatch(&mut self) {
        if self.undispatched.len() == UNDISPATCHED_LIMIT {
            self.undispatched.pop_front();
        }
        self.undispatched.extend(self.outermost);
    }

    /// The function and the start of a launch call whose dispatch has come late.
    #[cold]
    fn undispatched_call(&self, id: u64) -> Option<(&'t Function, u64)> {
        let call = self.undispatched.iter().rev().find(|call| call.id == id)?;
        Some((call.function, call.start))
    }

    #[inline(always)]
    pub fn add_outermost_time(&mut self, function: &'t Function, start: u64, end: u64) {
        let call = Span::new(function, start, end);
        let mut kept = self.longest.iter_mut().flatten();
        if let Some(same) = kept.find(|span| std::ptr::eq(span.function, function)) {
            same.end = end;
            same.total = same.total.saturating_add(call.total);
            return;
        }

        let total = |span: &Option<Span>| span.map_or(0, |span| span.total);
        if let Some(shortest) = self.longest.iter_mut().min_by_key(|span| total(span))
            && total(shortest) < call.total
        {
            *shortest = Some(call);
        }
    }
}

pub(super) struct Effects<'t> {
    pub process: &'t Process,
    /// The numbers that the tracer gave the threads, in order. A thread's index is its place here.
    thread_numbers: Vec<u32>,
    pub threads: Vec<ThreadState<'t>>,
    pub outcome: Outcome<'t>,
    pending: PendingWork<'t>,
    pub ranges: Ranges,
    pub streams: StreamLives,
    pub sites: Sites<'t>,
    pub collectives: Collectives<'t>,
    /// It is there only if the allocations of some moment are wanted.
    pub ledger: Option<Ledger<'t>>,
    /// How many streams are being captured into graphs. A captured launch dispatches nothing.
    pub captures: u32,
    /// Dispatches that came after their call had returned, or that no launch call is known for.
    pub late_dispatches: u64,
}

impl<'t> Effects<'t> {
    pub fn new(process: &'t Process, thread_numbers: Vec<u32>) -> Self {
        let thread_count = thread_numbers.len();
        Self {
            process,
            thread_numbers,
            threads: (0..thread_count).map(|_| ThreadState::default()).collect(),
            outcome: Outcome::default(),
            pending: PendingWork::new(process.has_ragged_start()),
            ranges: Ranges::new(thread_count),
            streams: StreamLives::default(),
            sites: Sites::new(process, thread_count),
            collectives: Collectives::new(process, thread_count),
            ledger: None,
            captures: 0,
            late_dispatches: 0,
        }
    }

    #[inline(always)]
    pub fn thread(&mut self, index: usize) -> &mut ThreadState<'t> {
        &mut self.threads[index]
    }

    /// The index of the thread with this number, if it has records.
    pub fn index_of(&self, number: u32) -> Option<usize> {
        self.thread_numbers.binary_search(&number).ok()
    }

    /// A thread has entered an outermost call.
    #[inline]
    pub fn entered(&mut self, thread: usize, call: Entered<'t>, arguments: &[u64]) {
        self.threads[thread].enter_outermost(call);
        if call.function.role == Role::GraphLaunch
            && let Some(executable) = arguments.first()
        {
            self.sites
                .begin_replay(thread, call.id, *executable, call.start);
        }
    }

    pub fn keep_ledger(&mut self, when: When) {
        self.ledger = Some(Ledger::new(when));
        self.outcome.memory.changes = Some(Vec::new());
    }

    pub fn count_lost_calls(&mut self, count: u64) {
        self.sites.graphs.forget_all();
        self.outcome.lost_calls = self.outcome.lost_calls.saturating_add(count);
    }

    pub fn count_unknown_record(&mut self) {
        self.outcome.unknown_records += 1;
    }

    /// Yields the work and the ranges that were not seen to end.
    pub fn finish(mut self, last_time: u64, visit: &mut impl Visitor<'t>) -> Result<Outcome<'t>> {
        self.place_faults_until(u64::MAX);
        self.pending.finish(visit)?;
        for range in self.ranges.open() {
            visit.event(Event::Range(range))?;
        }

        // HIP can dispatch from a thread of its own, after the launch call has returned.
        let mut explained = self.late_dispatches;
        // So in a running process, the dispatches of the last launches may be still to come.
        if self.process.is_alive() || self.process.is_snapshot() {
            let waiting = self.threads.iter().map(|thread| thread.undispatched.len());
            explained += waiting.sum::<usize>() as u64;
        }
        let mut outcome = self.outcome;
        outcome.without_dispatch = outcome.without_dispatch.saturating_sub(explained);
        outcome.last_time = last_time;
        Ok(outcome)
    }
}

/// The effects of calls.
impl<'t> Effects<'t> {
    /// Follows a call that has returned. `function` is the call's own, with the trace's lifetime.
    #[inline]
    pub fn returned(
        &mut self,
        thread: usize,
        call: &Call,
        function: &'t Function,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let end = call.end.unwrap_or(call.start);
        let has_succeeded = call.status() == Some(SUCCESS);

        if self.collectives.are_in_use() {
            self.follow_for_rccl(thread, call);
        }
        if call.enters_runtime() {
            if let Some(role) = function.graph_role
                && self.sites.graphs.cares_for(role)
            {
                let range = self.ranges.innermost(thread);
                self.sites.follow(thread, role, call, range);
            }

            let state = &mut self.threads[thread];
            let has_dispatched = !mem::take(&mut state.awaits_dispatch);
            state.add_outermost_time(function, call.start, end);
            if !has_dispatched && matches!(function.role, Role::Launch | Role::GraphLaunch) {
                state.expect_late_dispatch();
            }

            match function.role {
                Role::Launch if has_succeeded => self.count_launch(call.start, end, has_dispatched),
                Role::GraphLaunch if has_succeeded => self.outcome.graph_launches += 1,
                Role::BeginCapture if has_succeeded => self.captures += 1,
                Role::EndCapture => self.captures = self.captures.saturating_sub(1),
                Role::Transfer => {
                    self.pending.end_call(call.id, visit)?;
                    if self.outcome.memory.has_freed() {
                        self.find_freed_pointers(call, visit)?;
                    }
                }
                _ => {}
            }
        }

        match function.role {
            Role::Allocate | Role::Free | Role::Reset if has_succeeded => {
                self.change_memory(call, function, end, visit)?;
                self.update_ledger(thread, call, end);
            }
            _ if function.changes_memory_handles && has_succeeded => {
                self.outcome.memory.follow_handle(call);
            }
            Role::HiddenTransfer if has_succeeded => self.copy_by_runtime(thread, call, visit)?,
            Role::Marker => {
                for range in self.ranges.follow(thread, call) {
                    visit.event(Event::Range(&range))?;
                }
            }
            _ if function.changes_streams && has_succeeded => self.streams.forget_handle(call),
            _ => {}
        }
        Ok(())
    }

    fn follow_for_rccl(&mut self, thread: usize, call: &Call) {
        let function = call.function;
        if function.is_of_library && call.depth == 0 {
            self.collectives.leave_rccl(thread, call);
        } else if function.sets_device {
            self.collectives.set_device(thread, call);
        } else if function.graph_role == Some(GraphRole::Kernel)
            && self.captures > 0
            && !self.sites.has_dispatched(thread, call)
        {
            self.collectives.capture(thread, call);
        }
    }

    /// Counts a launch call, unless there is a reason for it to have no dispatch on record.
    fn count_launch(&mut self, start: u64, end: u64, has_dispatched: bool) {
        if !has_dispatched {
            let from = start.saturating_sub(PAUSE_SLACK_NS);
            let to = end.saturating_add(PAUSE_SLACK_NS);
            if self.captures > 0 || self.process.window_changes(from, to) {
                return;
            }
            self.outcome.without_dispatch += 1;
        }
        self.outcome.launch_calls += 1;
    }

    fn change_memory(
        &mut self,
        call: &Call,
        function: &'t Function,
        time: u64,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        self.place_faults_until(time);

        let memory = &mut self.outcome.memory;
        let held_before = memory.held;
        match function.role {
            Role::Allocate => memory.allocate(call, function),
            Role::Free => memory.free(call),
            _ => memory.reset(),
        }
        if memory.held != held_before {
            visit.event(Event::Memory(time, memory.held))?;
        }
        Ok(())
    }

    fn update_ledger(&mut self, thread: usize, call: &Call, time: u64) {
        if let Some(ledger) = &mut self.ledger
            && let Some(changes) = &mut self.outcome.memory.changes
        {
            let asker = Asker {
                tid: call.tid,
                range: self.ranges.innermost(thread),
                stack: self.sites.stack_of(thread, call.id),
            };
            for change in changes.drain(..) {
                ledger.follow(change, time, &asker);
            }
        }
    }

    /// Finds the allocation nearest each GPU fault up to some time, before the allocations change.
    fn place_faults_until(&mut self, time: u64) {
        let placed = &mut self.outcome.near_faults;
        for fault in &self.process.faults[placed.len()..] {
            if self.process.aligned(fault.time) > time {
                break;
            }
            placed.push(self.outcome.memory.nearest(fault.address));
        }
    }

    /// Yields each side of a copy that had been freed when the call began.
    fn find_freed_pointers(&self, call: &Call, visit: &mut impl Visitor<'t>) -> Result {
        const DESTINATION_ON_DEVICE: [&str; 4] = ["ToDevice", "toD", "Memset", "Peer"];
        const SOURCE_ON_DEVICE: [&str; 3] = ["DeviceTo", "Dto", "Peer"];

        // The direction is in an argument, or else in the function's name.
        let kind = call.arg(&["kind"]);
        let direction = kind.as_str().unwrap_or(&call.function.name);
        let says = |words: &[&str]| words.iter().any(|word| direction.contains(word));
        let sides = [
            (call.arg(&["dst", "dest"]), says(&DESTINATION_ON_DEVICE)),
            (call.arg(&["src"]), says(&SOURCE_ON_DEVICE)),
        ];

        for (pointer, is_on_device) in sides {
            // `malloc` can reuse a freed buffer's addresses, so a side on the host proves nothing.
            if (is_on_device || call.status() != Some(SUCCESS))
                && let Some(address) = pointer.as_u64()
                && let Some(allocation) = self.outcome.memory.own(address)
                && let Some((freed_at, _freed_by)) = allocation.freed
                && freed_at < call.start
            {
                visit.event(Event::Dangling(call, allocation))?;
            }
        }
        Ok(())
    }

    /// Follows a copy or a fill that HSA finishes before it returns.
    fn copy_by_runtime(
        &mut self,
        thread: usize,
        call: &Call,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let number = |names: &[&str]| call.arg(names).as_u64();
        let outermost = self.threads[thread].outermost;
        let origin = Origin {
            call: outermost.map(|call| call.id),
            function: outermost.map(|call| (call.function, call.start)),
            tid: call.tid,
            submitted: call.start,
            ..Origin::default()
        };

        let mut transfer = Transfer::new(self.process, "runtime", origin);
        let filled = number(&["count"]).map(|words| words.saturating_mul(FILL_WORD_BYTES));
        transfer.bytes = number(&["size"]).or(filled);
        transfer.source = number(&["src"]);
        transfer.destination = number(&["dst", "ptr"]);
        let is_fill = transfer.source.is_none();
        transfer.locate(&self.outcome.memory, is_fill);

        let work = Work {
            site: self.sites.of_transfer(thread, &mut transfer),
            key: 0,
            launch: None,
            transfer: Some(Box::new(transfer)),
            ending: Ending::Untimed,
        };
        self.pending.submit(work, visit)
    }
}

/// The effects of packets. `recorder` is the thread that wrote the record.
impl<'t> Effects<'t> {
    #[inline]
    pub fn dispatch(
        &mut self,
        recorder: usize,
        time: u64,
        packet: Dispatch,
        arguments: &[u64],
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let thread = self.thread_of_call(packet.call, recorder);
        let origin = self.origin(thread, time, packet.call, packet.stream);
        self.add_launch(thread, origin, packet, arguments, visit)
    }

    #[inline(always)]
    pub fn add_launch(
        &mut self,
        thread: usize,
        mut origin: Origin<'t>,
        packet: Dispatch,
        arguments: &[u64],
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let process = self.process;

        let gpu = process.agent_of_queue(queue_of(packet.key));
        let gpu_index = gpu.map(|gpu| gpu.index);
        self.streams.add_work(process, &origin, gpu_index, thread);

        let state = &mut self.threads[thread];
        origin.preceding = mem::take(&mut state.longest);
        let is_accounted_for = match origin.function.map(|(function, _entered)| function.role) {
            Some(Role::Launch) => mem::take(&mut state.awaits_dispatch),
            Some(Role::GraphLaunch) => true,
            _ => false,
        };
        if origin.function.is_none()
            && let Some(call) = origin.call
        {
            origin.function = state.undispatched_call(call);
        }

        let kernel = process.code.kernels.get(&packet.kernel);
        let kernarg = bytes_of(arguments, packet.args_len as usize);
        let work = self.pending.push(move || Work {
            key: packet.key,
            launch: Some(Launch {
                process,
                packet,
                kernel,
                gpu,
                origin,
                ending: Ending::Unfinished,
                kernarg,
                pointers: Vec::new(),
            }),
            transfer: None,
            ending: Ending::Unfinished,
            site: Site::default(),
        });
        if let Some(launch) = &mut work.launch {
            let memory = &self.outcome.memory;
            if !arguments.is_empty() {
                launch.find_pointers(memory);
            }
            let blit = Blit::of(launch);
            work.site = self.sites.of_launch(thread, launch, blit.as_ref());
            if self.collectives.are_in_use() && !launch.is_runtime_s_own() {
                let replay = work.site.replay.as_ref();
                // A replayed kernel whose node is not known has no call to be looked up by.
                let captured_by = replay.map(|replay| replay.captured_by.unwrap_or(0));
                work.site.operations = self.collectives.of_launch(thread, launch, captured_by);
            }
            if let Some(blit) = blit {
                work.transfer = Some(Box::new(Transfer::by_kernel(launch, &blit, memory)));
            } else if !is_accounted_for {
                self.late_dispatches += 1;
            }
        }
        self.pending.submit_last(visit)
    }

    pub fn copy(
        &mut self,
        recorder: usize,
        time: u64,
        copy: Copy,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let thread = self.thread_of_call(copy.call, recorder);
        let origin = self.origin(thread, time, copy.call, copy.stream);
        self.add_copy(thread, origin, copy, visit)
    }

    pub fn add_copy(
        &mut self,
        thread: usize,
        origin: Origin<'t>,
        copy: Copy,
        visit: &mut impl Visitor<'t>,
    ) -> Result {
        let [source, destination] = copy.addresses;

        let mut transfer = Transfer::new(self.process, "dma", origin);
        transfer.bytes = (copy.bytes != ABSENT).then_some(copy.bytes);
        transfer.source = (source != 0).then_some(source);
        transfer.destination = (destination != 0).then_some(destination);
        transfer.locate(&self.outcome.memory, false);
        // HIP names the GPU as both agents of some copies, so the allocations are believed first.
        if matches!(transfer.direction, None | Some("host_to_host")) {
            transfer.locate_by_agents(copy.agents);
        }
        let gpu = transfer.only_gpu();
        self.streams
            .add_work(self.process, &transfer.origin, gpu, thread);

        let work = Work {
            site: self.sites.of_transfer(thread, &mut transfer),
            key: copy.key,
            launch: None,
            transfer: Some(Box::new(transfer)),
            ending: Ending::Unfinished,
        };
        self.pending.submit(work, visit)
    }

    #[inline]
    pub fn done(&mut self, done: Done, visit: &mut impl Visitor<'t>) -> Result {
        let process = self.process;
        let ending = match done.times {
            Some((start, end)) => Ending::Timed(process.aligned(start), process.aligned(end)),
            None => Ending::Untimed,
        };
        self.pending.end(done.key, ending, visit)
    }

    /// What only other tools record of the kernel with this key, so that it can be added to.
    #[cold]
    pub fn imported_details(&mut self, key: u64) -> Option<&mut Imported> {
        let site = self.pending.site_of_recent(key)?;
        Some(site.imported.get_or_insert_default())
    }

    /// The thread that made a call. One thread can publish, and so record, another's packets.
    #[inline(always)]
    fn thread_of_call(&self, call: u64, recorder: usize) -> usize {
        let number = (call / CALLS_PER_THREAD) as u32;
        if call == 0 || self.thread_numbers[recorder] == number {
            return recorder;
        }
        self.index_of(number).unwrap_or(recorder)
    }

    /// Where some work came from. `call` and `stream` are as its record has them.
    #[inline(always)]
    fn origin(&self, thread: usize, submitted: u64, call: u64, stream: u64) -> Origin<'t> {
        let state = &self.threads[thread];
        let call = (call != 0).then(|| self.process.id_base.wrapping_add(call));
        let entered = state.outermost.filter(|latest| Some(latest.id) == call);
        // Another thread's doorbell can publish a packet after its call has returned.
        let range = match call {
            Some(earlier) if entered.is_none() => self.ranges.innermost_during(thread, earlier),
            _ => self.ranges.innermost(thread),
        };
        Origin {
            call,
            function: entered.map(|entered| (entered.function, entered.start)),
            tid: state.tid,
            stream: (stream != NO_STREAM).then_some(stream),
            submitted,
            range,
            preceding: [None; 3],
        }
    }
}
