//! The ioctls of `/dev/kfd`.
//!
//! Their structs grow between releases, so a command is told by its number alone. The commands
//! whose structs hold pointers go through `entry`, which checks those, to functions of their own.

use bytemuck::{Pod, Zeroable};
use hsatap_gfx900::{LDS_APERTURE, SCRATCH_APERTURE};

use crate::config::{self, Config};
use crate::device::Device;
use crate::events::Change;
use crate::raw::{Allocation, Shared, os};
use crate::{Errno, Status, buffer_objects, clock, sharing};

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const SET_MEMORY_POLICY: u8 = 0x04;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const RESET_EVENT: u8 = 0x0b;
pub const WAIT_EVENTS: u8 = 0x0c;
const SET_SCRATCH_BACKING: u8 = 0x11;
const GET_TILE_CONFIG: u8 = 0x12;
const SET_TRAP_HANDLER: u8 = 0x13;
pub const GET_APERTURES: u8 = 0x14;
const ACQUIRE_VM: u8 = 0x15;
pub const ALLOC_MEMORY: u8 = 0x16;
pub const FREE_MEMORY: u8 = 0x17;
const MAP_MEMORY: u8 = 0x18;
const UNMAP_MEMORY: u8 = 0x19;
const SET_CU_MASK: u8 = 0x1a;
const GET_DMABUF_INFO: u8 = 0x1c;
const IMPORT_DMABUF: u8 = 0x1d;
const ALLOC_QUEUE_GWS: u8 = 0x1e;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
const EXPORT_DMABUF: u8 = 0x24;
const RUNTIME_ENABLE: u8 = 0x25;

/// The version of the interface that is claimed, as major and minor. With an earlier one, the runtime
/// turns virtual memory management off.
const VERSION: [u32; 2] = [1, 15];
/// The first version that has metadata rings.
const VERSION_WITH_METADATA: [u32; 2] = [1, 22];

const FLAG_VRAM: u32 = 1 << 0;
const FLAG_USERPTR: u32 = 1 << 2;

/// The first GPU address, and the one after the last.
pub const ADDRESSES: std::ops::Range<u64> = 0x10000..1 << 47;

/// The arguments of `ALLOC_MEMORY`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct AllocArgs {
    address: u64,
    size: u64,
    handle: u64,
    /// On the way in, the CPU address of memory to pin. On the way out, the offset to map.
    mmap_offset: u64,
    gpu_id: u32,
    flags: u32,
}

impl AllocArgs {
    pub fn allocation(&self, config: &Config) -> Result<Allocation, Errno> {
        let is_pinned = self.flags & FLAG_USERPTR != 0;
        Ok(Allocation {
            address: self.address,
            size: self.size,
            pinned_address: is_pinned.then_some(self.mmap_offset),
            gpu: config.gpu_index(self.gpu_id)? as usize,
            is_vram: self.flags & FLAG_VRAM != 0,
            may_be_slow: config.has_slow_bus && self.flags & FLAG_VRAM != 0,
        })
    }

    pub fn answer(&mut self, handle: u64) {
        self.handle = handle;
        // Mapping the device at offset 0 gives plain memory.
        self.mmap_offset = 0;
    }
}

/// The arguments of `MAP_MEMORY` and `UNMAP_MEMORY`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MapArgs {
    handle: u64,
    gpu_ids: u64,
    gpu_count: u32,
    gpus_done: u32,
}

/// The arguments of `AVAILABLE_MEMORY`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct AvailableArgs {
    bytes: u64,
    gpu_id: u32,
    padding: u32,
}

/// The answer to `GET_CLOCK_COUNTERS`: three clocks, read at one moment.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ClockCounters {
    gpu_ticks: u64,
    cpu_ns: u64,
    system_ns: u64,
    system_hertz: u64,
}

/// The arguments of `GET_APERTURES`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct AperturesArgs {
    pub list_address: u64,
    pub gpu_count: u32,
    padding: u32,
}

/// The ranges of addresses of one GPU, each as its first and its last.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Apertures {
    lds: [u64; 2],
    scratch: [u64; 2],
    memory: [u64; 2],
    gpu_id: u32,
    padding: u32,
}

/// Runs a command whose struct holds no pointer that has to be followed.
pub fn ioctl(device: &'static Device, command: u8, args: Shared) -> Status {
    let config = config::get();
    let events = &device.events;
    match command {
        GET_VERSION => args.edit_struct(|version| *version = claimed_version(config)),
        GET_CLOCK_COUNTERS => args.edit_struct(|counters| *counters = read_clocks(config)),

        // Every GPU reaches every buffer, so there is nothing to do.
        MAP_MEMORY | UNMAP_MEMORY => {
            args.edit_struct(|args: &mut MapArgs| args.gpus_done = args.gpu_count);
        }
        AVAILABLE_MEMORY => args.edit_struct(|args| available_memory(device, config, args))?,
        EXPORT_DMABUF => args.edit_struct(|args| buffer_objects::export(&device.memory, args))?,
        GET_DMABUF_INFO => args.edit_struct(sharing::describe)?,
        IMPORT_DMABUF => args.edit_struct(|args| sharing::import(&device.memory, args))?,
        SET_XNACK_MODE => args.edit_struct(keep_xnack_off)?,

        CREATE_EVENT => args.edit_struct(|args| events.create(args))?,
        DESTROY_EVENT => events.change(args.read_struct(), Change::Destroy)?,
        SET_EVENT => events.change(args.read_struct(), Change::Set)?,
        RESET_EVENT => events.change(args.read_struct(), Change::Reset)?,

        CREATE_QUEUE => {
            args.edit_struct(|args| device.queues.create(config, args))?;
            device.start_engine();
        }
        DESTROY_QUEUE => device.queues.destroy(args.read_struct())?,
        UPDATE_QUEUE => device.queues.update(args.read_struct())?,

        // The runtime needs these to succeed, and nothing here depends on what they set.
        SET_MEMORY_POLICY | SET_SCRATCH_BACKING | GET_TILE_CONFIG | SET_TRAP_HANDLER
        | ACQUIRE_VM | SET_CU_MASK | ALLOC_QUEUE_GWS | RUNTIME_ENABLE => {}
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

fn claimed_version(config: &Config) -> [u32; 2] {
    if config.model.is_gfx1250_or_later() {
        VERSION_WITH_METADATA
    } else {
        VERSION
    }
}

fn read_clocks(config: &Config) -> ClockCounters {
    let now = clock::now();
    ClockCounters {
        gpu_ticks: config.clock.ticks_at(now),
        cpu_ns: os::read_clock(libc::CLOCK_MONOTONIC_RAW),
        system_ns: now,
        system_hertz: 1_000_000_000,
    }
}

fn available_memory(device: &Device, config: &Config, args: &mut AvailableArgs) -> Status {
    let gpu = config.gpu_index(args.gpu_id)?;
    args.bytes = device.memory.lock().available_vram(gpu as usize);
    Ok(())
}

/// A negative mode asks what the mode is, and a positive one asks for XNACK.
fn keep_xnack_off(mode: &mut i32) -> Status {
    if *mode > 0 {
        return Err(libc::EPERM);
    }
    *mode = 0;
    Ok(())
}

/// Describes as many GPUs as `list` has room for, and tells how many there are.
pub fn get_apertures(config: &Config, args: &mut AperturesArgs, list: Shared) {
    let four_gigabytes_from = |start: u64| [start, start + u64::from(u32::MAX)];
    let offsets = (0..list.len()).step_by(size_of::<Apertures>());

    for (gpu, offset) in (0..config.gpu_count).zip(offsets) {
        let apertures = Apertures {
            lds: four_gigabytes_from(LDS_APERTURE),
            scratch: four_gigabytes_from(SCRATCH_APERTURE),
            memory: [ADDRESSES.start, ADDRESSES.end - 1],
            gpu_id: config::gpu_id(gpu),
            padding: 0,
        };
        list.write(offset, apertures);
    }
    args.gpu_count = config.gpu_count;
}
