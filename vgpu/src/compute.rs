//! Runs kernels with the gfx900 interpreter.

use std::sync::atomic::Ordering::SeqCst;

use hsatap_gfx900::{Launch, Stop};

use crate::aql::Dispatch;
use crate::device::Device;
use crate::memory::Buffer;
use crate::queues::Queue;
use crate::raw::Shared;
use crate::{die, lock};

/// From the start of a queue to its read pointer.
const READ_POINTER_OFFSET: u64 = 128;
const RECENT: usize = 8;

/// The device's buffers, with those that were used last at hand.
struct Reach<'a> {
    device: &'a Device,
    recent: Vec<Buffer>,
}

impl Reach<'_> {
    #[inline]
    fn at(&mut self, address: u64, len: usize) -> Option<Shared> {
        self.recent
            .iter()
            .find_map(|buffer| buffer.reach(address, len as u64))
            .or_else(|| {
                let buffer = lock(&self.device.memory).find(address)?;
                self.recent.truncate(RECENT - 1);
                self.recent.insert(0, buffer);
                buffer.reach(address, len as u64)
            })
    }
}

impl hsatap_gfx900::Memory for Reach<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.at(address, bytes.len())
            .map(|place| place.read_bytes(bytes))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.at(address, bytes.len())
            .map(|place| place.write_bytes(bytes))
    }

    fn update(&mut self, address: u64, size: usize, change: &dyn Fn(u64) -> u64) -> Option<u64> {
        match (
            self.at(address, size)
                .filter(|_| address.is_multiple_of(size as u64))?,
            size,
        ) {
            (place, 4) => place
                .u32()
                .fetch_update(SeqCst, SeqCst, |old| Some(change(old.into()) as u32))
                .ok()
                .map(u64::from),
            (place, _) => place
                .u64()
                .fetch_update(SeqCst, SeqCst, |old| Some(change(old)))
                .ok(),
        }
    }
}

/// Runs the kernel of the packet at `place`. An error is the address of a stray access.
pub fn run(
    device: &Device,
    queue: &Queue,
    place: Shared,
    name: impl Fn() -> String,
) -> Result<(), u64> {
    let Dispatch {
        kernel: descriptor,
        kernarg,
        grid,
        workgroup,
        lds,
        scratch,
        setup,
        ..
    } = place.read();
    // A packet may leave the sizes of the dimensions that it does not use at 0.
    let used = |sizes: [u32; 3]| {
        [0, 1, 2].map(|axis| {
            if axis < setup & 3 {
                sizes[usize::from(axis)]
            } else {
                1
            }
        })
    };
    let (grid, workgroup) = (used(grid), used(workgroup.map(u32::from)));
    let (packet, index, queue) = (
        place.address(),
        queue.position,
        queue.read_pointer.address() - READ_POINTER_OFFSET,
    );
    let launch = Launch {
        descriptor,
        kernarg,
        packet,
        queue,
        index,
        grid,
        workgroup,
        lds,
        scratch,
    };
    hsatap_gfx900::run(&launch, &mut Reach { device, recent: Vec::new() }).map_err(|stop| match stop {
        Stop::Fault(address) => address,
        Stop::Trap => die(format!("kernel {} trapped: it called abort, or an assertion failed", name())),
        Stop::Unknown { offset, words: [first, second] } => die(format!(
            "kernel {} has an unknown instruction at offset {offset:#x}: {first:08X} {second:08X}; --timing-only runs without computing",
            name(),
        )),
    })
}
