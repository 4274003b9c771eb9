//! GPU memory: anonymous memory at the address that the runtime chose.

use std::collections::BTreeMap;

use crate::models::GPU_LIMIT;
use crate::raw::Shared;
use crate::{Status, config, interpose};

pub const VRAM_BYTES: u64 = 16 << 30;
const FLAG_VRAM: u32 = 1;
const FLAG_USERPTR: u32 = 4;

/// The arguments of `ALLOC_MEMORY_OF_GPU`.
#[repr(C)]
pub struct AllocArgs {
    address: u64,
    size: u64,
    handle: u64,
    mmap_offset: u64,
    gpu_id: u32,
    flags: u32,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub address: u64,
    /// Differs from `address` only for pinned user memory.
    pub cpu_address: u64,
    pub size: u64,
    gpu: usize,
    vram: u64,
}

impl Buffer {
    /// Where `len` bytes at a GPU address are, if they lie within this buffer.
    pub fn reach(&self, address: u64, len: u64) -> Option<Shared> {
        let offset = address.wrapping_sub(self.address);
        let inside = offset < self.size && len <= self.size - offset;
        // SAFETY: the range is inside a buffer that the runtime has not freed.
        inside.then(|| unsafe { Shared::new(self.cpu_address + offset) })
    }
}

#[derive(Default)]
pub struct Memory {
    by_handle: BTreeMap<u64, Buffer>,
    by_address: BTreeMap<(u64, u64), Buffer>,
    last_handle: u64,
    vram_used: [u64; GPU_LIMIT as usize],
}

impl Memory {
    pub fn allocate(&mut self, args: &mut AllocArgs) -> Status {
        let gpu = config::get().gpu_of(args.gpu_id)? as usize;
        let pinned = args.flags & FLAG_USERPTR != 0;
        let vram = if args.flags & FLAG_VRAM != 0 {
            args.size
        } else {
            0
        };
        if vram > self.available(gpu) {
            return Err(libc::ENOMEM);
        }
        if !pinned && args.address != 0 {
            // SAFETY: the runtime reserved this range for the buffer.
            let mapped =
                unsafe { interpose::map_anonymous(args.address, args.size, libc::MAP_FIXED) };
            if mapped == libc::MAP_FAILED {
                return Err(libc::ENOMEM);
            }
        }
        let cpu_address = if pinned {
            args.mmap_offset
        } else {
            args.address
        };
        let buffer = Buffer {
            address: args.address,
            cpu_address,
            size: args.size,
            gpu,
            vram,
        };
        self.last_handle += 1;
        self.by_handle.insert(self.last_handle, buffer);
        if args.address != 0 {
            self.by_address
                .insert((args.address, self.last_handle), buffer);
        }
        self.vram_used[gpu] += vram;
        (args.handle, args.mmap_offset) = (self.last_handle, 0);
        Ok(())
    }

    pub fn free(&mut self, handle: u64) -> Status {
        let buffer = self.by_handle.remove(&handle).ok_or(libc::EINVAL)?;
        self.by_address.remove(&(buffer.address, handle));
        self.vram_used[buffer.gpu] -= buffer.vram;
        Ok(())
    }

    pub fn available(&self, gpu: usize) -> u64 {
        VRAM_BYTES - self.vram_used[gpu]
    }

    /// The buffer around a GPU address.
    pub fn find(&self, address: u64) -> Option<Buffer> {
        let (_, buffer) = self.by_address.range(..=(address, u64::MAX)).next_back()?;
        (address - buffer.address < buffer.size).then_some(*buffer)
    }
}
