//! Queues, their doorbells, and the one thread that serves them all.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, Once};
use std::time::Duration;

use crate::device::Device;
use crate::raw::Shared;
use crate::{Status, aql, clock, config, dma, lock};

/// The bytes of doorbells that each GPU has.
pub const DOORBELL_PAGE: u64 = 8192;
const QUEUE_LIMIT: u32 = 256;
const KIND_PM4: u32 = 0;
const KIND_AQL: u32 = 2;
/// The engine spins for this long after work, and naps for this long at a time afterwards.
const EAGER_NS: u64 = 100_000;

/// The start of the arguments of `CREATE_QUEUE`.
#[repr(C)]
pub struct CreateArgs {
    ring: u64,
    write_pointer: u64,
    read_pointer: u64,
    doorbell_offset: u64,
    ring_bytes: u32,
    gpu_id: u32,
    kind: u32,
    percentage: u32,
    priority: u32,
    id: u32,
}

/// The outcome of one look at a queue. Nothing blocks, so that one thread can serve all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Idle,
    Busy,
}

pub struct Queue {
    pub id: u32,
    pub gpu: u32,
    ring: Shared,
    ring_bytes: u64,
    pub read_pointer: Shared,
    write_pointer: Shared,
    doorbell: Shared,
    last_doorbell: u64,
    /// Positions count packets in an AQL queue, and bytes in a DMA queue.
    pub position: u64,
    limit: u64,
    active: bool,
    /// `None` in a DMA queue.
    running: Option<aql::Running>,
}

impl Queue {
    /// The next packet, if one has been announced. `unit` is the size of what positions count.
    pub fn next_packet(&self, unit: u64) -> Option<Shared> {
        (self.position < self.limit).then(|| self.ring.at(self.position * unit % self.ring_bytes))
    }

    pub fn advance(&mut self, by: u64) {
        self.position += by;
        self.read_pointer.u64().store(self.position, Release);
    }

    fn step(&mut self, device: &Device) -> Step {
        // As on hardware, new packets are not seen until the doorbell is written.
        let doorbell = self.doorbell.u64().load(Acquire);
        if doorbell != self.last_doorbell {
            self.last_doorbell = doorbell;
            self.limit = self.write_pointer.u64().load(Acquire);
        }
        let Some(mut running) = self.running.take() else {
            return dma::step(device, self);
        };
        let step = running.step(device, self);
        self.running = Some(running);
        step
    }
}

pub struct Queues {
    all: Mutex<BTreeMap<u32, Queue>>,
    /// Callers that wait for the lock, which the engine would otherwise take again at once.
    waiting: AtomicU32,
    engine: Once,
}

impl Queues {
    pub fn new() -> Self {
        Self {
            all: Mutex::default(),
            waiting: AtomicU32::new(0),
            engine: Once::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u32, Queue>> {
        self.waiting.fetch_add(1, Relaxed);
        let all = lock(&self.all);
        self.waiting.fetch_sub(1, Relaxed);
        all
    }

    pub fn create(&self, device: &'static Device, args: &mut CreateArgs) -> Status {
        let gpu = config::get().gpu_of(args.gpu_id)?;
        if args.kind == KIND_PM4 || args.ring_bytes == 0 {
            return Err(libc::EINVAL);
        }
        self.engine.call_once(|| start_engine(device));
        let mut all = self.lock();
        let id = (0..QUEUE_LIMIT)
            .find(|id| !all.contains_key(id))
            .ok_or(libc::ENOMEM)?;
        let doorbell = device
            .doorbells
            .at(u64::from(gpu) * DOORBELL_PAGE + u64::from(id) * 8);
        doorbell.u64().store(u64::MAX, Release);
        // SAFETY: the runtime keeps a queue's memory until it has destroyed the queue.
        let shared = |address| unsafe { Shared::new(address) };
        let queue = Queue {
            id,
            gpu,
            ring: shared(args.ring),
            ring_bytes: args.ring_bytes.into(),
            read_pointer: shared(args.read_pointer),
            write_pointer: shared(args.write_pointer),
            doorbell,
            last_doorbell: u64::MAX,
            position: 0,
            limit: 0,
            active: true,
            running: (args.kind == KIND_AQL).then(aql::Running::default),
        };
        all.insert(id, queue);
        args.id = id;
        // ROCm 5.2 takes the low 32 bits as the offset within the page, so the GPU goes above.
        args.doorbell_offset = (u64::from(gpu) + 1) << 32 | (u64::from(id) * 8);
        Ok(())
    }

    pub fn destroy(&self, id: u32) -> Status {
        self.lock().remove(&id).map(drop).ok_or(libc::EINVAL)
    }

    pub fn set_active(&self, id: u32, active: bool) -> Status {
        self.lock()
            .get_mut(&id)
            .map(|queue| queue.active = active)
            .ok_or(libc::EINVAL)
    }
}

fn start_engine(device: &'static Device) {
    // The program's signal handlers must not run on this thread, which inherits the mask.
    // SAFETY: both sets are valid, and the caller's mask is restored.
    let started = unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let started = std::thread::Builder::new()
            .name("virtual-gpu".into())
            .spawn(|| engine(device));
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started
    };
    if let Err(error) = started {
        crate::die(format!("cannot start its thread: {error}"));
    }
}

/// A doorbell is a plain store, so it has to be polled.
fn engine(device: &Device) {
    let mut last_busy = 0;
    loop {
        let mut all = lock(&device.queues.all);
        let step = all
            .values_mut()
            .filter(|q| q.active)
            .map(|queue| queue.step(device))
            .max();
        drop(all);
        while device.queues.waiting.load(Relaxed) > 0 {
            std::thread::yield_now();
        }
        if step == Some(Step::Busy) {
            last_busy = 0;
        } else if last_busy == 0 {
            last_busy = clock::now();
        } else if clock::now() - last_busy < EAGER_NS {
            std::thread::yield_now();
        } else {
            std::thread::sleep(Duration::from_nanos(EAGER_NS));
        }
    }
}
