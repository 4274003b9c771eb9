//! One queue in memory of its own, for the engine's tests.

use bytemuck::Pod;

use super::{ComputeQueue, Engine, Gpu, Progress, Ring, RingLayout};
use crate::config::Config;
use crate::events::Events;
use crate::lock::PriorityLock;
use crate::raw::Memory;

pub const RING: u64 = 0x1_0000;
pub const RING_BYTES: u64 = 1024;
pub const READ_POINTER: u64 = 0x2_0080;
const WRITE_POINTER: u64 = 0x2_0038;
/// Where a test's own signals and data can go.
pub const DATA: u64 = 0x3_0000;
const MEMORY_BYTES: u64 = 0x3_0000;

pub struct Fixture {
    config: Config,
    events: Events,
    memory: PriorityLock<Memory>,
    engine: Engine,
    pub ring: Ring,
    bytes_submitted: u64,
}

impl Fixture {
    pub fn compute(variables: &[(&str, &str)]) -> Self {
        Self::new(Engine::Compute(ComputeQueue::default()), variables)
    }

    pub fn dma(target: &str) -> Self {
        Self::new(Engine::Dma, &[("GFX", target)])
    }

    fn new(engine: Engine, variables: &[(&str, &str)]) -> Self {
        let memory = PriorityLock::<Memory>::default();
        memory.lock().add_zeroes(RING, MEMORY_BYTES);
        let layout = RingLayout {
            address: RING,
            bytes: RING_BYTES,
            metadata_bytes: 0,
            read_pointer: READ_POINTER,
            write_pointer: WRITE_POINTER,
        };
        Self {
            config: Config::with(variables).unwrap(),
            events: Events::default(),
            memory,
            engine,
            ring: Ring::new(0, 0, layout, Box::leak(Box::default())),
            bytes_submitted: 0,
        }
    }

    pub fn gpu(&self) -> Gpu<'_> {
        Gpu {
            config: &self.config,
            events: &self.events,
            memory: self.memory.hold(),
        }
    }

    pub fn read<T: Pod>(&self, address: u64) -> T {
        self.gpu().reach(address, size_of::<T>() as u64).read(0)
    }

    pub fn write<T: Pod>(&self, address: u64, value: T) {
        let len = size_of::<T>() as u64;
        self.gpu().reach(address, len).write(0, value);
    }

    /// Puts a packet on the ring.
    pub fn submit<T: Pod>(&mut self, packet: T) {
        self.write(RING + self.bytes_submitted, packet);
        self.bytes_submitted += size_of::<T>() as u64;
        let position = match self.engine {
            Engine::Compute(_) => self.bytes_submitted / super::packets::PACKET_BYTES,
            Engine::Dma => self.bytes_submitted,
        };
        self.write(WRITE_POINTER, position);
    }

    /// Rings the doorbell for all packets, and runs the queue until it has to wait.
    pub fn run(&mut self) {
        self.run_with_doorbell(u64::MAX);
    }

    /// The same with this value in the doorbell.
    pub fn run_with_doorbell(&mut self, doorbell: u64) {
        let mut gpu = Gpu {
            config: &self.config,
            events: &self.events,
            memory: self.memory.hold(),
        };
        self.engine.hear_doorbell(&gpu, &mut self.ring, doorbell);
        while self.engine.step(&mut gpu, &mut self.ring) == Progress::Busy {}
    }
}
