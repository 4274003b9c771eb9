//! Ties RCCL's kernels to the operations that they carry out.
//!
//! RCCL launches from inside an operation's call, or for a group from inside `ncclGroupEnd`. Each
//! communicator of a group gets kernels of its own, on the stream of one of its operations. A
//! communicator that does not block launches later, from a thread of RCCL's.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::api::GraphRole;
use crate::call::Call;
use crate::collective::{Kind, Operation, is_rccl_kernel};
use crate::launch::Launch;
use crate::process::Process;

/// The most operations that are followed in one group.
const BATCH_LIMIT: usize = 1 << 16;
/// The most groups that may wait for a thread of RCCL's to launch them.
const DEFERRED_LIMIT: usize = 256;
/// The most captured launches that are remembered.
const CAPTURED_LIMIT: usize = 1 << 20;
/// `ncclInProgress`.
const IN_PROGRESS: u32 = 7;
/// The handles up to this one stand for another stream on each GPU.
const LAST_IMPLICIT_STREAM: u64 = 2;

#[derive(Default)]
struct ThreadWork {
    /// The operations of its latest group, or its latest operation.
    batch: Vec<Operation>,
    is_in_rccl: bool,
    /// Whether its current call of RCCL has launched some of the batch.
    has_launched: bool,
    /// The device that it chose last, in its current call of RCCL or on a thread of RCCL's.
    device: Option<u32>,
}

pub(super) struct Collectives<'t> {
    process: &'t Process,
    threads: Vec<ThreadWork>,
    /// The batches that a thread of RCCL's is to launch, the oldest first.
    deferred: VecDeque<Vec<Operation>>,
    /// By the ID of the HIP call that RCCL made to capture their kernel.
    captured: FxHashMap<u64, Rc<[Operation]>>,
}

impl<'t> Collectives<'t> {
    pub fn new(process: &'t Process, thread_count: usize) -> Self {
        Self {
            process,
            threads: (0..thread_count).map(|_| ThreadWork::default()).collect(),
            deferred: VecDeque::new(),
            captured: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn are_in_use(&self) -> bool {
        !self.process.communicators.is_empty()
    }

    pub fn enter_rccl(&mut self, thread: usize) {
        let work = &mut self.threads[thread];
        work.is_in_rccl = true;
        work.device = None;
    }

    pub fn add(&mut self, thread: usize, operation: Operation) {
        let batch = &mut self.threads[thread].batch;
        if batch
            .last()
            .is_some_and(|last| last.batch != operation.batch)
        {
            batch.clear();
        }
        if operation.kind != Kind::Init && batch.len() < BATCH_LIMIT {
            batch.push(operation);
        }
    }

    /// The program's own call of RCCL has returned.
    pub fn leave_rccl(&mut self, thread: usize, call: &Call) {
        let work = &mut self.threads[thread];
        work.is_in_rccl = false;
        work.device = None;
        let may_launch = call.operation().is_some() || call.function.name == "ncclGroupEnd";
        if std::mem::take(&mut work.has_launched) {
            work.batch.clear();
        } else if may_launch && call.status() == Some(IN_PROGRESS) && !work.batch.is_empty() {
            if self.deferred.len() == DEFERRED_LIMIT {
                self.deferred.pop_front();
            }
            self.deferred.push_back(std::mem::take(&mut work.batch));
        }
    }

    pub fn set_device(&mut self, thread: usize, call: &Call) {
        let device = call.arg(&["deviceId"]).as_u64();
        self.threads[thread].device = device.map(|device| device as u32);
    }

    /// A HIP call has put a kernel into a graph.
    pub fn capture(&mut self, thread: usize, call: &Call) {
        let stream = call.arg(&["stream", "hStream"]).as_u64();
        if self.threads[thread].is_in_rccl
            && let Some(operations) = self.launched_from_call(thread, stream)
            && self.captured.len() < CAPTURED_LIMIT
        {
            self.captured.insert(call.id, operations);
        }
    }

    /// Follows a call that a checkpoint has kept for a graph.
    pub fn recapture(&mut self, call: &Call) {
        if self.threads.is_empty() {
            return;
        }
        // The call's own thread may be long gone, so the first stands in for it.
        if let Some(operation) = call.operation() {
            self.add(0, operation);
        } else if call.library_depth > 0 && call.function.graph_role == Some(GraphRole::Kernel) {
            self.threads[0].is_in_rccl = true;
            self.capture(0, call);
        }
    }

    /// Forgets what a thread was doing.
    pub fn reset(&mut self, thread: usize) {
        self.threads[thread] = ThreadWork::default();
    }

    /// `captured_by` is the call that captured the kernel, if it is replayed.
    pub fn of_launch(
        &mut self,
        thread: usize,
        launch: &Launch,
        captured_by: Option<u64>,
    ) -> Option<Rc<[Operation]>> {
        if let Some(call) = captured_by {
            return self.captured.get(&call).cloned();
        }
        if self.threads[thread].is_in_rccl {
            return self.launched_from_call(thread, launch.origin.stream);
        }
        if !launch.symbol().is_some_and(is_rccl_kernel) {
            return None;
        }
        self.launched_later(self.threads[thread].device, launch.origin.stream)
    }

    fn launched_from_call(
        &mut self,
        thread: usize,
        stream: Option<u64>,
    ) -> Option<Rc<[Operation]>> {
        let work = &mut self.threads[thread];
        work.has_launched = true;
        carried_by(self.process, &work.batch, stream, work.device)
    }

    /// RCCL's thread can launch even before the call that started it has returned.
    fn launched_later(
        &mut self,
        device: Option<u32>,
        stream: Option<u64>,
    ) -> Option<Rc<[Operation]>> {
        let in_calls = self.threads.iter_mut().filter(|work| work.is_in_rccl);
        let mut batches = self
            .deferred
            .iter_mut()
            .chain(in_calls.map(|work| &mut work.batch));
        let operations = batches.find_map(|batch| {
            let operations = carried_by(self.process, batch, stream, device)?;
            batch.retain(|operation| !operations.contains(operation));
            Some(operations)
        });
        self.deferred.retain(|batch| !batch.is_empty());
        operations
    }
}

/// Those of a batch that a kernel on some stream carries out. If several communicators share the
/// stream, it is not known whose kernel it is, and all their operations get it.
fn carried_by(
    process: &Process,
    batch: &[Operation],
    stream: Option<u64>,
    device: Option<u32>,
) -> Option<Rc<[Operation]>> {
    let is_on_stream = |operation: &&Operation| {
        let own_device = process.communicator(operation.communicator);
        let own_device = own_device.map(|communicator| communicator.device);
        let is_on_device = device.is_none() || device == own_device;
        match stream {
            Some(stream) if stream > LAST_IMPLICIT_STREAM => operation.stream == stream,
            Some(stream) => operation.stream == stream && is_on_device,
            None => is_on_device,
        }
    };
    let on_stream = batch.iter().filter(is_on_stream);
    let mut communicators = Vec::from_iter(on_stream.map(|operation| operation.communicator));
    communicators.dedup();

    let all = batch.iter().copied();
    let carried = all.filter(|operation| communicators.contains(&operation.communicator));
    (!communicators.is_empty()).then(|| carried.collect())
}
