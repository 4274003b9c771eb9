//! Runs kernels with the gfx900 interpreter.

use hsatap_gfx900::{Launch, Stop};

use super::packets::{Dispatch, PACKET_BYTES};
use super::ring::Ring;
use super::{Gpu, symbols};
use crate::die;
use crate::raw::Shared;

/// From the start of an `amd_queue_t` to its read pointer.
const READ_POINTER_OFFSET: u64 = 128;

impl Gpu<'_> {
    #[inline]
    fn reach_for_kernel(&mut self, address: u64, len: usize) -> Option<Shared<'_>> {
        // A kernel can run for long, or wait for the host, which must be able to allocate meanwhile.
        self.memory.give_way();
        self.memory.reach(address, len as u64)
    }
}

impl hsatap_gfx900::Memory for Gpu<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.reach_for_kernel(address, bytes.len())?
            .read_bytes(bytes);
        Some(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.reach_for_kernel(address, bytes.len())?
            .write_bytes(bytes);
        Some(())
    }

    fn update(&mut self, address: u64, size: usize, change: &dyn Fn(u64) -> u64) -> Option<u64> {
        if !address.is_multiple_of(size as u64) {
            return None;
        }
        let integer = self.reach_for_kernel(address, size)?;
        if size == size_of::<u32>() {
            let old = integer.update(0, |old: u32| change(old.into()) as u32);
            Some(old.into())
        } else {
            Some(integer.update(0, change))
        }
    }
}

/// Runs the kernel at the head of a queue to its end. An error is the address of a stray access.
pub fn run(gpu: &mut Gpu, ring: &Ring, dispatch: &Dispatch) -> Result<(), u64> {
    let launch = Launch {
        descriptor: dispatch.kernel_object,
        kernarg: dispatch.kernarg,
        packet: ring.layout.address + ring.offset(PACKET_BYTES),
        queue: ring.layout.read_pointer - READ_POINTER_OFFSET,
        index: ring.position,
        grid: used_sizes(dispatch.grid, dispatch.dimensions()),
        workgroup: used_sizes(dispatch.workgroup.map(u64::from), dispatch.dimensions()),
        lds: dispatch.lds_bytes,
        scratch: dispatch.scratch_bytes,
    };
    let Err(stop) = hsatap_gfx900::run(&launch, gpu) else {
        return Ok(());
    };

    let name = symbols::kernel_name(&gpu.memory, dispatch.kernel_object);
    let name = name.as_deref().unwrap_or(symbols::NO_NAME);
    match stop {
        Stop::Fault(address) => Err(address),
        Stop::Trap => die(format!(
            "kernel {name} trapped: it called abort, or an assertion failed"
        )),
        Stop::Unknown {
            offset,
            words: [first, second],
        } => die(format!(
            "kernel {name} has an unknown instruction at offset {offset:#x}: \
             {first:08X} {second:08X}; --timing-only runs without computing"
        )),
    }
}

/// A packet may leave the sizes of the dimensions that it does not use at 0, which stands for 1.
fn used_sizes(sizes: [u64; 3], dimensions: usize) -> [u32; 3] {
    std::array::from_fn(|axis| {
        let size = if axis < dimensions { sizes[axis] } else { 1 };
        u32::try_from(size)
            .unwrap_or_else(|_| die(format!("gfx900 cannot run a grid {size} work-items wide")))
    })
}
