//! The queues of a process, their doorbells, and the loop that serves them all.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use bytemuck::{Pod, Zeroable};

use crate::config::Config;
use crate::engine::{ComputeQueue, Engine, Gpu, Progress, Ring, RingLayout};
use crate::events::Events;
use crate::lock::PriorityLock;
use crate::models::GPU_LIMIT;
use crate::raw::Memory;
use crate::{Status, clock};

/// The bytes of doorbells that each GPU has.
const DOORBELL_PAGE_BYTES: u64 = 8192;
/// The bytes of doorbells of all GPUs.
pub const ALL_DOORBELL_BYTES: u64 = GPU_LIMIT as u64 * DOORBELL_PAGE_BYTES;
const DOORBELL_BYTES: u64 = 8;
/// What a doorbell holds before it is first rung. The first ring of a compute queue writes 0.
const NEVER_RUNG: u64 = u64::MAX;

const QUEUE_LIMIT: u32 = 256;
const KIND_PM4: u32 = 0;
const KIND_AQL: u32 = 2;

/// After its last work, the engine spins for this long.
const SPIN_NS: u64 = 100_000;
/// From then on, it sleeps for this long between looks.
const SLEEP: Duration = Duration::from_micros(100);

/// The arguments of `CREATE_QUEUE`.
#[derive(Clone, Copy, Pod, Zeroable)]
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
    /// Where waves are saved when a queue is preempted, which never happens here.
    context_save: [u64; 4],
    dma_engine: u32,
    metadata_ring_bytes: u32,
}

/// The arguments of `UPDATE_QUEUE`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct UpdateArgs {
    ring: u64,
    id: u32,
    ring_bytes: u32,
    percentage: u32,
    priority: u32,
}

/// The offset that the runtime is told to map for a doorbell.
///
/// ROCm 5.2 takes the low 32 bits as the place within the page, so the GPU's number goes above.
fn doorbell_map_offset(gpu: u32, queue_id: u32) -> u64 {
    (u64::from(gpu) + 1) << 32 | (u64::from(queue_id) * DOORBELL_BYTES)
}

/// Where in the file of doorbells an offset that the runtime maps is, if it is a doorbell's.
pub fn doorbell_file_offset(map_offset: u64) -> Option<u64> {
    let gpu = (map_offset >> 32).checked_sub(1)?;
    (gpu < GPU_LIMIT.into()).then(|| gpu * DOORBELL_PAGE_BYTES)
}

struct Queue {
    ring: Ring,
    engine: Engine,
    last_doorbell: u64,
    is_active: bool,
}

impl Queue {
    /// `take_gpu` locks the GPU's memory, which an idle queue has no need of.
    fn step<'a>(&mut self, take_gpu: impl Fn() -> Gpu<'a>) -> Progress {
        let doorbell = self.ring.doorbell.load(Acquire);
        let was_rung = doorbell != self.last_doorbell;
        if !was_rung && !self.ring.has_packets() && !self.engine.has_running_kernels() {
            return Progress::Idle;
        }

        let mut gpu = take_gpu();
        if was_rung {
            self.last_doorbell = doorbell;
            self.engine.hear_doorbell(&gpu, &mut self.ring, doorbell);
        }
        self.engine.step(&mut gpu, &mut self.ring)
    }
}

pub struct Queues {
    by_id: PriorityLock<BTreeMap<u32, Queue>>,
    doorbells: &'static [AtomicU64],
}

impl Queues {
    /// `doorbells` has [`ALL_DOORBELL_BYTES`].
    pub fn new(doorbells: &'static [AtomicU64]) -> Self {
        Self {
            by_id: PriorityLock::default(),
            doorbells,
        }
    }

    pub fn create(&self, config: &Config, args: &mut CreateArgs) -> Status {
        let gpu = config.gpu_index(args.gpu_id)?;
        if args.ring_bytes == 0 {
            return Err(libc::EINVAL);
        }
        let engine = match args.kind {
            KIND_PM4 => return Err(libc::EINVAL),
            KIND_AQL => Engine::Compute(ComputeQueue::default()),
            _ => Engine::Dma,
        };
        let has_metadata = config.model.is_gfx1250_or_later();
        let layout = RingLayout {
            address: args.ring,
            bytes: args.ring_bytes.into(),
            metadata_bytes: if has_metadata {
                args.metadata_ring_bytes.into()
            } else {
                0
            },
            read_pointer: args.read_pointer,
            write_pointer: args.write_pointer,
        };

        let mut queues = self.by_id.lock();
        let free_id = (0..QUEUE_LIMIT).find(|id| !queues.contains_key(id));
        let id = free_id.ok_or(libc::ENOMEM)?;
        let first_doorbell = u64::from(gpu) * DOORBELL_PAGE_BYTES / DOORBELL_BYTES;
        let doorbell = &self.doorbells[first_doorbell as usize + id as usize];
        doorbell.store(NEVER_RUNG, Release);
        let queue = Queue {
            ring: Ring::new(gpu, id, layout, doorbell),
            engine,
            last_doorbell: NEVER_RUNG,
            is_active: true,
        };
        queues.insert(id, queue);

        args.id = id;
        args.doorbell_offset = doorbell_map_offset(gpu, id);
        Ok(())
    }

    pub fn destroy(&self, id: u32) -> Status {
        self.by_id.lock().remove(&id).ok_or(libc::EINVAL)?;
        Ok(())
    }

    /// Suspends a queue, or resumes it. The runtime suspends one by giving it no ring or no share.
    pub fn update(&self, args: UpdateArgs) -> Status {
        let mut queues = self.by_id.lock();
        let queue = queues.get_mut(&args.id).ok_or(libc::EINVAL)?;
        queue.is_active = args.ring != 0 && args.percentage != 0;
        Ok(())
    }

    /// Runs the queues for ever. Ringing a doorbell is a plain store, so they have to be polled.
    pub fn serve(&self, config: &Config, events: &Events, memory: &PriorityLock<Memory>) -> ! {
        let take_gpu = || Gpu {
            config,
            events,
            memory: memory.hold(),
        };
        let mut idle_since = None;
        loop {
            if self.step_all(take_gpu) == Progress::Busy {
                idle_since = None;
                continue;
            }
            match idle_since {
                None => idle_since = Some(clock::now()),
                Some(since) if clock::now() - since < SPIN_NS => std::thread::yield_now(),
                Some(_) => std::thread::sleep(SLEEP),
            }
        }
    }

    fn step_all<'a>(&self, take_gpu: impl Fn() -> Gpu<'a>) -> Progress {
        let mut progress = Progress::Idle;
        for queue in self.by_id.lock_last().values_mut() {
            if queue.is_active {
                progress = progress.max(queue.step(&take_gpu));
            }
        }
        progress
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_gpu_has_a_page_of_doorbells_and_offset_0_is_not_one() {
        assert_eq!(doorbell_map_offset(2, 5), 0x3_0000_0028);
        assert_eq!(doorbell_file_offset(0x3_0000_0000), Some(16384));
        assert_eq!(doorbell_file_offset(0), None);
    }
}
