//! `ioctl` and `mmap`, through which the runtime talks to the driver.

use std::ffi::{c_int, c_ulong, c_void};

use super::fail_with;
use crate::device::Device;
use crate::raw::{Shared, os};
use crate::{Status, config, drm, events, kfd, queues};

const KFD_DRIVER: u8 = b'K';
const DRM_DRIVER: u8 = b'd';

/// The parts of the number of an ioctl.
struct Request {
    driver: u8,
    command: u8,
    argument_bytes: u64,
}

impl Request {
    fn decode(number: c_ulong) -> Self {
        Self {
            driver: (number >> 8) as u8,
            command: number as u8,
            argument_bytes: number >> 16 & 0x3fff,
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn ioctl(fd: c_int, number: c_ulong, argument: u64) -> c_int {
    let request = Request::decode(number);
    let device = match request.driver {
        KFD_DRIVER | DRM_DRIVER => Device::behind(fd),
        _ => None,
    };
    let Some(device) = device else {
        // SAFETY: the signature is libc's, and the arguments are the caller's.
        return unsafe {
            libc_function!(c"ioctl" as fn(c_int, c_ulong, u64) -> c_int)(fd, number, argument)
        };
    };

    // SAFETY: the caller passes the struct of its command, of the size that the number says.
    let status = unsafe {
        let args = Shared::new(argument, request.argument_bytes);
        match request.driver {
            KFD_DRIVER => kfd_ioctl(device, request.command, args),
            _ => drm_ioctl(device, request.command, args),
        }
    };
    match status {
        Ok(()) => 0,
        Err(errno) => fail_with(errno),
    }
}

/// # Safety
/// `args` must be the struct of the command, and the pointers in it valid as the real driver needs.
unsafe fn kfd_ioctl(device: &'static Device, command: u8, args: Shared) -> Status {
    match command {
        kfd::ALLOC_MEMORY => args.edit_struct(|args: &mut kfd::AllocArgs| {
            let allocation = args.allocation(config::get())?;
            // SAFETY: the runtime has reserved the range, and keeps it until `FREE_MEMORY` returns.
            let handle = unsafe { device.memory.lock().allocate(allocation) }?;
            args.answer(handle);
            Ok(())
        }),
        kfd::FREE_MEMORY => device.memory.lock().free(args.read_struct()),
        kfd::WAIT_EVENTS => args.edit_struct(|args: &mut events::WaitArgs| {
            let len = u64::from(args.item_count) * events::WAIT_ITEM_BYTES as u64;
            // SAFETY: the caller's list has this many items.
            let items = unsafe { Shared::new(args.items_address, len) };
            device.events.wait(args, items)
        }),
        kfd::GET_APERTURES => args.edit_struct(|args: &mut kfd::AperturesArgs| {
            let len = u64::from(args.gpu_count) * size_of::<kfd::Apertures>() as u64;
            // SAFETY: the caller's list has this many items.
            let list = unsafe { Shared::new(args.list_address, len) };
            kfd::get_apertures(config::get(), args, list);
            Ok(())
        }),
        _ => kfd::ioctl(device, command, args),
    }
}

/// # Safety
/// `args` must be the struct of the command, and the pointers in it valid as the real driver needs.
unsafe fn drm_ioctl(device: &Device, command: u8, args: Shared) -> Status {
    match command {
        drm::VERSION => args.edit_struct(|args: &mut drm::VersionArgs| {
            args.version = drm::DRIVER_VERSION;
            for (buffer, text) in args.texts.iter_mut().zip(drm::DRIVER_TEXTS) {
                // SAFETY: the caller's buffer has this much room.
                let room = unsafe { Shared::new(buffer.address, buffer.len) };
                room.write_bytes(text.as_bytes());
                buffer.len = text.len() as u64;
            }
            Ok(())
        }),
        drm::AMDGPU_INFO => {
            let args: drm::InfoArgs = args.read_struct();
            // SAFETY: the caller's buffer has this much room.
            let answer = unsafe { Shared::new(args.answer_address, args.answer_bytes.into()) };
            drm::info(config::get().model, args.query, answer)
        }
        drm::GEM_OP => {
            let args: crate::buffer_objects::QueryArgs = args.read_struct();
            let size = device.buffer_objects.size_for(args)?;
            // SAFETY: the caller's struct for the answer starts with a word.
            unsafe { Shared::new(args.answer_address, size_of::<u64>() as u64) }.write(0, size);
            Ok(())
        }
        _ => drm::ioctl(device, command, args),
    }
}

export!(mmap, mmap64 = map(
    address: u64, len: u64, protection: c_int, flags: c_int, fd: c_int, offset: u64
) -> *mut c_void);

/// A mapping of the device is one of a buffer object or of doorbells, or else plain memory.
unsafe fn map(
    address: u64,
    len: u64,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: u64,
) -> *mut c_void {
    let device = match flags & libc::MAP_ANONYMOUS {
        0 => Device::behind(fd),
        _ => None,
    };
    if let Some(device) = device
        && let Some((object, offset)) = device.buffer_objects.at_offset(offset)
    {
        // SAFETY: the range is the one that the caller asked to map.
        return unsafe { os::map(address, len, protection, flags, object.descriptor(), offset) };
    }
    let file_offset = if device.is_some() {
        queues::doorbell_file_offset(offset)
    } else {
        Some(offset)
    };

    // SAFETY: the range is the one that the caller asked to map.
    unsafe {
        match file_offset {
            Some(offset) => os::map(address, len, protection, flags, fd, offset),
            None => {
                let is_shared = config::get().has_slow_bus;
                os::map_anonymous(address, len, flags & libc::MAP_FIXED, is_shared)
            }
        }
    }
}
