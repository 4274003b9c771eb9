//! The ioctls of a render node: what libdrm asks when it opens a device, and when it maps memory.
//!
//! The commands whose structs hold pointers go through `entry`, which checks those, to functions of
//! their own.

use bytemuck::{Pod, Zeroable};

use crate::clock::NS_PER_TICK;
use crate::device::Device;
use crate::models::Model;
use crate::raw::Shared;
use crate::{Status, kfd};

pub const VERSION: u8 = 0x00;
const GET_CLIENT: u8 = 0x05;
const GEM_CLOSE: u8 = 0x09;
const PRIME_HANDLE_TO_FD: u8 = 0x2d;
const PRIME_FD_TO_HANDLE: u8 = 0x2e;
const GEM_MMAP: u8 = 0x41;
pub const AMDGPU_INFO: u8 = 0x45;
const GEM_METADATA: u8 = 0x46;
const GEM_VA: u8 = 0x48;
pub const GEM_OP: u8 = 0x50;
const SYNCOBJ_CREATE: u8 = 0xbf;
const SYNCOBJ_DESTROY: u8 = 0xc0;
const SYNCOBJ_TIMELINE_WAIT: u8 = 0xca;

// The queries of `AMDGPU_INFO`.
const ACCEL_WORKING: u32 = 0;
const READ_REGISTER: u32 = 0x15;
const DEVICE_INFO: u32 = 0x16;

/// The driver's version, as major, minor and patch level.
pub const DRIVER_VERSION: [i32; 3] = [3, 57, 0];
/// The driver's name, date and description.
pub const DRIVER_TEXTS: [&str; 3] = ["amdgpu", "0", "virtual"];

/// The arguments of `VERSION`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct VersionArgs {
    pub version: [i32; 3],
    padding: u32,
    pub texts: [TextBuffer; 3],
}

/// The caller's room for a text. The driver sets `len` to that of the whole text.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct TextBuffer {
    pub len: u64,
    pub address: u64,
}

/// The start of the arguments of `AMDGPU_INFO`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct InfoArgs {
    pub answer_address: u64,
    pub answer_bytes: u32,
    pub query: u32,
}

/// The start of `drm_amdgpu_info_device`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DeviceInfo {
    device_id: u32,
    chip_revisions: [u32; 2],
    pci_revision: u32,
    family: u32,
    shader_counts: [u32; 2],
    clock_kilohertz: u32,
    unused: [u64; 14],
    first_address: u64,
    address_end: u64,
    address_alignment: u64,
}

/// Runs a command whose struct holds no pointer that has to be followed.
pub fn ioctl(device: &Device, command: u8, args: Shared) -> Status {
    let objects = &device.buffer_objects;
    match command {
        GET_CLIENT => Ok(()),
        PRIME_FD_TO_HANDLE => args.edit_struct(|args| objects.import(args)),
        PRIME_HANDLE_TO_FD => args.edit_struct(|args| objects.export(args)),
        GEM_CLOSE => objects.close(args.read_struct()),
        GEM_MMAP => args.edit_struct(|word| objects.offset_for_cpu(word)),
        GEM_METADATA => objects.metadata(args),
        GEM_VA => objects.change_address(&device.memory, args.read_struct()),

        // ROCm 10 waits on such an object for each mapping, and a mapping is made at once here.
        SYNCOBJ_CREATE => args.edit_struct(|handle: &mut u32| {
            *handle = 1;
            Ok(())
        }),
        SYNCOBJ_TIMELINE_WAIT | SYNCOBJ_DESTROY => Ok(()),
        _ => Err(libc::EINVAL),
    }
}

/// Answers a query of `AMDGPU_INFO`. What is not known is 0.
pub fn info(model: &Model, query: u32, answer: Shared) -> Status {
    answer.write_bytes(&vec![0; answer.len()]);
    match query {
        ACCEL_WORKING => answer.write_bytes(&[1]),
        READ_REGISTER => {}
        DEVICE_INFO => answer.write_bytes(bytemuck::bytes_of(&device_info(model))),
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

fn device_info(model: &Model) -> DeviceInfo {
    DeviceInfo {
        device_id: model.device_id,
        pci_revision: model.revision,
        family: model.family,
        clock_kilohertz: (1_000_000 / NS_PER_TICK) as u32,
        first_address: kfd::ADDRESSES.start,
        address_end: kfd::ADDRESSES.end,
        address_alignment: 4096,
        ..DeviceInfo::zeroed()
    }
}

const _: () = assert!(std::mem::offset_of!(DeviceInfo, first_address) == 144);
