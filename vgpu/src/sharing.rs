//! Memory that another process has exported, as HIP's IPC handles and RCCL's peers use it.

use std::ffi::c_int;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::lock::PriorityLock;
use crate::raw::{Backing, Memory};
use crate::{Status, config};

const FLAG_VRAM: u32 = 1 << 0;

/// The arguments of `GET_DMABUF_INFO`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct InfoArgs {
    size: u64,
    metadata_address: u64,
    metadata_bytes: u32,
    gpu_id: u32,
    flags: u32,
    fd: c_int,
}

/// The arguments of `IMPORT_DMABUF`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ImportArgs {
    address: u64,
    handle: u64,
    gpu_id: u32,
    fd: c_int,
}

pub fn describe(args: &mut InfoArgs) -> Status {
    let backing = Backing::import(args.fd).or(Err(libc::EINVAL))?;
    args.size = backing.size();
    args.metadata_bytes = 0;
    args.gpu_id = config::gpu_id(backing.gpu().ok_or(libc::EINVAL)?);
    args.flags = FLAG_VRAM;
    Ok(())
}

pub fn import(memory: &PriorityLock<Memory>, args: &mut ImportArgs) -> Status {
    let backing = Backing::import(args.fd).or(Err(libc::EINVAL))?;
    args.handle = memory.lock().import(args.address, Arc::new(backing));
    Ok(())
}
