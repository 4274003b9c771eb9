//! The ioctls of `/dev/kfd`, version 1.14. Their structs grow between releases, so only the
//! command's number is compared.

use crate::config::{self, FIRST_GPU_ID};
use crate::device::Device;
use crate::events::Change;
use crate::raw::Shared;
use crate::{Status, clock, lock};

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const RESET_EVENT: u8 = 0x0b;
const WAIT_EVENTS: u8 = 0x0c;
const GET_APERTURES: u8 = 0x14;
const ALLOC_MEMORY: u8 = 0x16;
const FREE_MEMORY: u8 = 0x17;
const MAP_MEMORY: u8 = 0x18;
const UNMAP_MEMORY: u8 = 0x19;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
/// Memory policy, scratch backing, tile configuration, trap handler, acquiring the VM, CU mask,
/// GWS, and enabling the runtime.
const IGNORED: [u8; 8] = [0x04, 0x11, 0x12, 0x13, 0x15, 0x1a, 0x1e, 0x25];

pub fn ioctl(device: &'static Device, number: u8, args: Shared) -> Status {
    match number {
        GET_VERSION => args.write([1u32, 14]),
        GET_CLOCK_COUNTERS => {
            let now = clock::now();
            args.write([
                clock::ticks(now),
                clock::read(libc::CLOCK_MONOTONIC_RAW),
                now,
                1_000_000_000,
            ]);
        }
        GET_APERTURES => apertures(args),
        ALLOC_MEMORY => return lock(&device.memory).allocate(typed(args)),
        FREE_MEMORY => return lock(&device.memory).free(args.read()),
        // Every device that was asked for counts as done.
        MAP_MEMORY | UNMAP_MEMORY => args.at(20).write::<u32>(args.at(16).read()),
        AVAILABLE_MEMORY => {
            let gpu = config::get().gpu_of(args.at(8).read())?;
            args.write(lock(&device.memory).available(gpu as usize));
        }
        CREATE_EVENT => return device.events.create(typed(args)),
        DESTROY_EVENT => return device.events.change(args.read(), Change::Destroy),
        SET_EVENT => return device.events.change(args.read(), Change::Set),
        RESET_EVENT => return device.events.change(args.read(), Change::Reset),
        WAIT_EVENTS => return device.events.wait(typed(args)),
        CREATE_QUEUE => return device.queues.create(device, typed(args)),
        DESTROY_QUEUE => return device.queues.destroy(args.read()),
        UPDATE_QUEUE => {
            let (ring, percentage) = (args.read::<u64>(), args.at(16).read::<u32>());
            return device
                .queues
                .set_active(args.at(8).read(), ring != 0 && percentage != 0);
        }
        // A negative mode is a query. XNACK stays off.
        SET_XNACK_MODE if args.read::<i32>() > 0 => return Err(libc::EPERM),
        SET_XNACK_MODE => args.write(0i32),
        _ if IGNORED.contains(&number) => {}
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

fn typed<'a, T>(args: Shared) -> &'a mut T {
    // SAFETY: each command's argument is the struct of integers that its handler names, and belongs
    // to the driver for the length of the call.
    unsafe { &mut *(args.address() as *mut T) }
}

fn apertures(args: Shared) {
    let gpus = config::get().gpus;
    for gpu in 0..gpus.min(args.at(8).read()) {
        let (lds, scratch, window) = (
            hsatap_gfx900::LDS_APERTURE,
            hsatap_gfx900::SCRATCH_APERTURE,
            u64::from(u32::MAX),
        );
        let id = u64::from(FIRST_GPU_ID + gpu);
        let item = [
            lds,
            lds + window,
            scratch,
            scratch + window,
            0x10000,
            (1 << 47) - 1,
            id,
        ];
        if let Some(list) = args.follow() {
            list.at(u64::from(gpu) * size_of_val(&item) as u64)
                .write(item);
        }
    }
    args.at(8).write(gpus);
}
