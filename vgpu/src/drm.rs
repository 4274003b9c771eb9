//! The ioctls of a render node: just what libdrm asks when it opens a device.

use crate::clock::NS_PER_TICK;
use crate::raw::Shared;
use crate::{Status, config};

const VERSION: u8 = 0x00;
const GET_CLIENT: u8 = 0x05;
const AMDGPU_INFO: u8 = 0x45;
const INFO_ACCEL_WORKING: u32 = 0;
const INFO_READ_REGISTER: u32 = 0x15;
const INFO_DEVICE: u32 = 0x16;

pub fn ioctl(number: u8, args: Shared) -> Status {
    match number {
        VERSION => {
            args.write([3i32, 57, 0]);
            // Name, date and description, each as a length and a pointer.
            for (offset, text) in [(16, "amdgpu"), (32, "0"), (48, "virtual")] {
                let room = text.len().min(args.at(offset).read());
                if let Some(out) = args.at(offset + 8).follow() {
                    out.write_bytes(&text.as_bytes()[..room]);
                }
                args.at(offset).write(text.len());
            }
            Ok(())
        }
        GET_CLIENT => Ok(()),
        AMDGPU_INFO => info(args),
        _ => Err(libc::EINVAL),
    }
}

fn info(args: Shared) -> Status {
    let model = config::get().model;
    let [size, query] = args.at(8).read::<[u32; 2]>();
    let mut answer = vec![0; (size as usize).max(164)];
    let mut put = |at: usize, bytes: &[u8]| answer[at..at + bytes.len()].copy_from_slice(bytes);
    match query {
        INFO_ACCEL_WORKING => put(0, &[1]),
        INFO_READ_REGISTER => {}
        INFO_DEVICE => {
            put(0, &model.device.0.to_le_bytes());
            put(12, &model.device.1.to_le_bytes());
            put(16, &model.family.to_le_bytes());
            // The clock rate in kHz, then the start, end and alignment of the address space.
            put(28, &(1_000_000 / NS_PER_TICK as u32).to_le_bytes());
            put(144, &0x10000u64.to_le_bytes());
            put(152, &(1u64 << 47).to_le_bytes());
            put(160, &4096u32.to_le_bytes());
        }
        _ => return Err(libc::EINVAL),
    }
    args.follow()
        .ok_or(libc::EFAULT)?
        .write_bytes(&answer[..size as usize]);
    Ok(())
}
