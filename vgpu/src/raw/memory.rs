//! GPU memory, and the table that translates GPU addresses.
//!
//! GPU memory is anonymous memory of the process, at the address that the runtime chose. Every
//! access by the GPU goes through [`Memory::reach`], whose result borrows the table. So a buffer
//! cannot be freed while it is in use, and a stray address is found and never followed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::{Backing, ReadHandler, Shared, bus, os};
use crate::models::GPU_LIMIT;
use crate::{Errno, Status};

/// The device memory that each GPU has.
pub const VRAM_BYTES: u64 = 16 << 30;
/// How many buffers are remembered, so that most translations need no search.
const RECENT_BUFFERS: usize = 8;

/// What the runtime asks for when it allocates.
#[derive(Clone, Copy, Default)]
pub struct Allocation {
    /// The GPU address, or 0 for memory that has none.
    pub address: u64,
    pub size: u64,
    /// The CPU address of the program's own memory, if that is to be pinned.
    pub pinned_address: Option<u64>,
    /// The index of the GPU that owns it.
    pub gpu: usize,
    pub is_vram: bool,
    /// Whether [`Memory::slow_down`] acts on it.
    pub may_be_slow: bool,
}

impl Allocation {
    fn vram_bytes(&self) -> u64 {
        if self.is_vram { self.size } else { 0 }
    }
}

/// A range of GPU addresses, and the CPU address of its first byte.
#[derive(Clone, Copy, Default)]
struct Buffer {
    address: u64,
    size: u64,
    cpu_address: u64,
}

impl Buffer {
    #[inline]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }
}

/// The buffers of all GPUs, which share one address space.
#[derive(Default)]
pub struct Memory {
    /// The key is the handle.
    allocations: BTreeMap<u64, Allocation>,
    /// The key is the address and the handle, because two buffers can start at one address.
    buffers: BTreeMap<(u64, u64), Buffer>,
    /// What holds the allocations that have been exported or imported, by handle.
    backings: BTreeMap<u64, Arc<Backing>>,
    /// What holds each buffer that [`Self::map`] made, under the buffer's key.
    mapped: BTreeMap<(u64, u64), Arc<Backing>>,
    recent: [Cell<Buffer>; RECENT_BUFFERS],
    last_handle: u64,
    free_count: u64,
    vram_used: [u64; GPU_LIMIT as usize],
}

impl Memory {
    /// Makes a buffer, and returns its handle.
    ///
    /// # Safety
    /// Unless memory is pinned, the range at the GPU address must be the caller's to replace. That
    /// range, or the pinned one, must stay mapped until the handle is freed, and no Rust reference
    /// may point into it.
    pub unsafe fn allocate(&mut self, allocation: Allocation) -> Result<u64, Errno> {
        let Allocation { address, size, .. } = allocation;
        if allocation.vram_bytes() > self.available_vram(allocation.gpu) {
            return Err(libc::ENOMEM);
        }

        if address != 0 && allocation.pinned_address.is_none() {
            // SAFETY: the caller gives this range up.
            let mapped = unsafe {
                os::map_anonymous(address, size, libc::MAP_FIXED, allocation.may_be_slow)
            };
            if mapped == libc::MAP_FAILED {
                return Err(libc::ENOMEM);
            }
        }

        self.last_handle += 1;
        let handle = self.last_handle;
        self.allocations.insert(handle, allocation);
        self.vram_used[allocation.gpu] += allocation.vram_bytes();
        if address != 0 {
            let buffer = Buffer {
                address,
                size,
                cpu_address: allocation.pinned_address.unwrap_or(address),
            };
            self.buffers.insert((address, handle), buffer);
            self.forget_recent();
        }
        Ok(handle)
    }

    pub fn free(&mut self, handle: u64) -> Status {
        let allocation = self.allocations.remove(&handle).ok_or(libc::EINVAL)?;
        self.vram_used[allocation.gpu] -= allocation.vram_bytes();
        let buffer = self.buffers.remove(&(allocation.address, handle));
        if let Some(buffer) = buffer.filter(|_| allocation.may_be_slow) {
            // SAFETY: the buffer is gone, and no `Shared` of it outlives a borrow.
            unsafe { bus::release(buffer.address, buffer.cpu_address) };
        }
        self.backings.remove(&handle);
        self.forget_recent();
        self.free_count += 1;
        Ok(())
    }

    /// Slows the host's accesses to the buffer around an address, if it was allocated for that.
    /// `on_read` hears of each read, and of what `doorbell` holds then.
    pub fn slow_down(&mut self, address: u64, doorbell: &'static AtomicU64, on_read: ReadHandler) {
        let nearest = self.buffers.range_mut(..=(address, u64::MAX)).next_back();
        let Some(((_, handle), buffer)) = nearest.filter(|(_, buffer)| buffer.holds(address))
        else {
            return;
        };
        if !self
            .allocations
            .get(handle)
            .is_some_and(|found| found.may_be_slow)
        {
            return;
        }
        // SAFETY: such an allocation is one shared mapping until it is freed, and the GPU gets the new
        // address here. No `Shared` of the old one outlives a borrow.
        if let Some(alias) = unsafe { bus::attach(buffer.address, buffer.size, doorbell, on_read) }
        {
            buffer.cpu_address = alias;
            self.forget_recent();
        }
    }

    pub fn free_count(&self) -> u64 {
        self.free_count
    }

    /// Makes a buffer of memory that another process has exported, and returns its handle.
    pub fn import(&mut self, address: u64, backing: Arc<Backing>) -> u64 {
        self.last_handle += 1;
        let handle = self.last_handle;
        let size = backing.size();
        if address != 0
            && let Some(cpu_address) = backing.address_of(0, size)
        {
            let buffer = Buffer {
                address,
                size,
                cpu_address,
            };
            self.buffers.insert((address, handle), buffer);
            self.forget_recent();
        }
        let allocation = Allocation {
            address,
            size,
            ..Allocation::default()
        };
        self.allocations.insert(handle, allocation);
        self.backings.insert(handle, backing);
        handle
    }

    /// The file that holds an allocation. It is made when it is first asked for.
    pub fn backing_of(&mut self, handle: u64) -> Result<Arc<Backing>, Errno> {
        if let Some(backing) = self.backings.get(&handle) {
            return Ok(backing.clone());
        }
        let allocation = self.allocations.get(&handle);
        let allocation = allocation
            .filter(|found| found.pinned_address.is_none())
            .ok_or(libc::EINVAL)?;
        let backing = Backing::new(allocation.size, allocation.gpu).or(Err(libc::ENOMEM))?;
        if allocation.address != 0 {
            // SAFETY: the range was given up in `allocate`, and no `Shared` of it outlives a borrow.
            unsafe { backing.replace(allocation.address) }.or(Err(libc::ENOMEM))?;
        }
        let backing = Arc::new(backing);
        self.backings.insert(handle, backing.clone());
        Ok(backing)
    }

    /// Makes a buffer of a part of a backing. Each GPU that is given access does this once.
    pub fn map(&mut self, address: u64, backing: Arc<Backing>, offset: u64, size: u64) -> Status {
        let buffer = Buffer {
            address,
            size,
            cpu_address: backing.address_of(offset, size).ok_or(libc::EINVAL)?,
        };
        self.last_handle += 1;
        self.buffers.insert((address, self.last_handle), buffer);
        self.mapped.insert((address, self.last_handle), backing);
        self.forget_recent();
        Ok(())
    }

    /// Undoes one [`Self::map`].
    pub fn unmap(&mut self, address: u64) -> Status {
        let mut there = self.mapped.range((address, 0)..=(address, u64::MAX));
        let (&key, _) = there.next().ok_or(libc::ENOENT)?;
        self.buffers.remove(&key);
        self.forget_recent();
        self.mapped.remove(&key);
        Ok(())
    }

    pub fn available_vram(&self, gpu: usize) -> u64 {
        VRAM_BYTES - self.vram_used[gpu]
    }

    /// The `len` bytes at a GPU address, if one buffer holds them all.
    #[inline]
    pub fn reach(&self, address: u64, len: u64) -> Option<Shared<'_>> {
        let buffer = self.buffer_around(address)?;
        let offset = address - buffer.address;
        if len > buffer.size - offset {
            return None;
        }
        // SAFETY: the bytes are in a buffer, which cannot be freed while `self` is borrowed.
        Some(unsafe { Shared::new(buffer.cpu_address + offset, len) })
    }

    /// The GPU address at which the buffer around an address starts.
    pub fn start_of_buffer(&self, address: u64) -> Option<u64> {
        Some(self.buffer_around(address)?.address)
    }

    #[inline]
    fn buffer_around(&self, address: u64) -> Option<Buffer> {
        let mut recent = self.recent.iter().map(Cell::get);
        recent
            .find(|buffer| buffer.holds(address))
            .or_else(|| self.search(address))
    }

    #[cold]
    fn search(&self, address: u64) -> Option<Buffer> {
        let (_, &found) = self.buffers.range(..=(address, u64::MAX)).next_back()?;
        if !found.holds(address) {
            return None;
        }

        // It goes first among the recent buffers, and the oldest drops out.
        let mut moved = found;
        for slot in &self.recent {
            moved = slot.replace(moved);
        }
        Some(found)
    }

    fn forget_recent(&mut self) {
        self.recent = Default::default();
    }

    /// Adds a buffer of zeroes for a test, and returns its handle.
    #[cfg(test)]
    pub fn add_zeroes(&mut self, address: u64, size: u64) -> u64 {
        let words = vec![0u64; size.div_ceil(8) as usize].leak();
        let allocation = Allocation {
            address,
            size,
            pinned_address: Some(words.as_mut_ptr() as u64),
            ..Allocation::default()
        };
        // SAFETY: the words are leaked, and nothing else uses them.
        unsafe { self.allocate(allocation) }.unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bytes_of_a_live_buffer_can_be_reached() {
        let mut memory = Memory::default();
        let handle = memory.add_zeroes(0x1000, 64);

        assert!(memory.reach(0x1000, 64).is_some());
        assert!(memory.reach(0x103f, 1).is_some());
        assert!(memory.reach(0x0fff, 1).is_none());
        assert!(memory.reach(0x103f, 2).is_none());
        assert!(memory.reach(0x1001, u64::MAX).is_none());

        assert_eq!(memory.free(handle), Ok(()));
        assert!(memory.reach(0x1000, 1).is_none());
        assert_eq!(memory.free(handle), Err(libc::EINVAL));
    }

    #[test]
    fn memory_with_no_address_shows_wherever_it_is_mapped_and_outlasts_its_handle() {
        let mut memory = Memory::default();
        let allocation = Allocation {
            size: 8192,
            ..Allocation::default()
        };
        // SAFETY: the allocation has no address, so nothing is mapped.
        let handle = unsafe { memory.allocate(allocation) }.unwrap();
        let backing = memory.backing_of(handle).unwrap();
        assert_eq!(memory.map(0x10000, backing.clone(), 0, 8192), Ok(()));
        assert_eq!(memory.map(0x20000, backing.clone(), 4096, 4096), Ok(()));
        assert_eq!(memory.map(0x30000, backing, 4096, 8192), Err(libc::EINVAL));
        assert_eq!(memory.free(handle), Ok(()));

        memory.reach(0x11000, 8).unwrap().write(0, 7_u64);
        assert_eq!(memory.reach(0x20000, 8).unwrap().read_struct::<u64>(), 7);
        assert_eq!(memory.unmap(0x20000), Ok(()));
        assert!(memory.reach(0x20000, 8).is_none());
    }

    #[test]
    fn each_gpu_runs_out_of_its_own_vram() {
        let mut memory = Memory::default();
        let mut allocate = |gpu, size| {
            let allocation = Allocation {
                size,
                gpu,
                is_vram: true,
                ..Allocation::default()
            };
            // SAFETY: the allocation has no address, so nothing is mapped.
            unsafe { memory.allocate(allocation) }
        };

        assert_eq!(allocate(0, VRAM_BYTES - 4096), Ok(1));
        assert_eq!(allocate(0, 8192), Err(libc::ENOMEM));
        assert_eq!(allocate(1, 8192), Ok(2));
        assert_eq!(memory.available_vram(0), 4096);
    }
}
