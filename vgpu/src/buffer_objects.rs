//! Virtual memory management, on which HIP's memory pools stand too.
//!
//! The runtime allocates memory with no address from `/dev/kfd`, and exports it as a DMA buffer. It
//! imports that into a render node as a buffer object, and maps the object at addresses of its choice.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::{Pod, Zeroable};

use crate::lock::PriorityLock;
use crate::raw::{Backing, Memory, Shared};
use crate::{Errno, Status};

// The operations of `GEM_VA`.
const MAP: u32 = 1;
const UNMAP: u32 = 2;

// The operations of `GEM_METADATA`, and the one of `GEM_OP` that is known here.
const SET_METADATA: u32 = 1;
const GET_METADATA: u32 = 2;
const GET_CREATION: u32 = 0;

/// Set in the offset at which an object is mapped for the CPU. Its handle is in the bits below.
const OBJECT_OFFSET_BIT: u64 = 1 << 61;
/// An offset within an object has fewer bits than this.
const HANDLE_SHIFT: u32 = 36;

/// The arguments of `EXPORT_DMABUF`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ExportArgs {
    allocation: u64,
    flags: u32,
    fd: c_int,
}

/// The arguments of `PRIME_FD_TO_HANDLE` and `PRIME_HANDLE_TO_FD`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PrimeArgs {
    handle: u32,
    flags: u32,
    fd: c_int,
}

/// The start of the arguments of `GEM_VA`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct AddressArgs {
    handle: u32,
    padding: u32,
    operation: u32,
    flags: u32,
    address: u64,
    offset: u64,
    size: u64,
}

/// The arguments of `GEM_OP`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct QueryArgs {
    handle: u32,
    operation: u32,
    pub answer_address: u64,
}

#[derive(Default)]
struct Table {
    objects: BTreeMap<u32, Arc<Backing>>,
    last_handle: u32,
}

/// The buffer objects of all render nodes.
#[derive(Default)]
pub struct BufferObjects(Mutex<Table>);

fn errno_of(error: std::io::Error) -> Errno {
    error.raw_os_error().unwrap_or(libc::ENOMEM)
}

pub fn export(memory: &PriorityLock<Memory>, args: &mut ExportArgs) -> Status {
    let backing = memory.lock().backing_of(args.allocation)?;
    args.fd = backing.export().map_err(errno_of)?;
    Ok(())
}

impl BufferObjects {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn object(&self, handle: u32) -> Result<Arc<Backing>, Errno> {
        let object = self.table().objects.get(&handle).cloned();
        object.ok_or(libc::ENOENT)
    }

    /// All render nodes are one file here, so each import gets a handle of its own. One GPU's close
    /// then leaves another's object alone.
    pub fn import(&self, args: &mut PrimeArgs) -> Status {
        let backing = Arc::new(Backing::import(args.fd).map_err(errno_of)?);
        let mut table = self.table();
        table.last_handle += 1;
        args.handle = table.last_handle;
        table.objects.insert(args.handle, backing);
        Ok(())
    }

    pub fn export(&self, args: &mut PrimeArgs) -> Status {
        args.fd = self.object(args.handle)?.export().map_err(errno_of)?;
        Ok(())
    }

    pub fn close(&self, handle: u32) -> Status {
        let closed = self.table().objects.remove(&handle);
        closed.map(drop).ok_or(libc::EINVAL)
    }

    pub fn change_address(&self, memory: &PriorityLock<Memory>, args: AddressArgs) -> Status {
        let backing = self.object(args.handle)?;
        let mut memory = memory.lock();
        match args.operation {
            MAP => memory.map(args.address, backing, args.offset, args.size),
            UNMAP => memory.unmap(args.address),
            _ => Err(libc::EINVAL),
        }
    }

    /// Answers `GEM_METADATA`, whose data follows a handle and an operation. ROCr leaves a token there
    /// when it exports memory, and another process checks its IPC handle against that.
    pub fn metadata(&self, args: Shared) -> Status {
        let [handle, operation]: [u32; 2] = args.read_struct();
        let object = self.object(handle)?;
        let start = size_of::<[u32; 2]>();
        let given = args.part(start, args.len().saturating_sub(start));
        let kept = object.metadata().part(0, given.len());
        match operation {
            SET_METADATA => kept.copy_from(given),
            GET_METADATA => given.copy_from(kept),
            _ => return Err(libc::EINVAL),
        }
        Ok(())
    }

    /// Answers `GEM_OP`. Of how an object was made, only its size is known, which comes first.
    pub fn size_for(&self, args: QueryArgs) -> Result<u64, Errno> {
        match args.operation {
            GET_CREATION => Ok(self.object(args.handle)?.size()),
            _ => Err(libc::EINVAL),
        }
    }

    /// Answers `GEM_MMAP`, whose one word has a handle on the way in, and an offset on the way out.
    pub fn offset_for_cpu(&self, word: &mut u64) -> Status {
        let handle = *word as u32;
        self.object(handle)?;
        *word = OBJECT_OFFSET_BIT | u64::from(handle) << HANDLE_SHIFT;
        Ok(())
    }

    /// The object that an offset into the device stands for, and the offset into the object.
    pub fn at_offset(&self, offset: u64) -> Option<(Arc<Backing>, u64)> {
        let rest = offset.checked_sub(OBJECT_OFFSET_BIT)?;
        let object = self.object((rest >> HANDLE_SHIFT) as u32).ok()?;
        Some((object, rest % (1 << HANDLE_SHIFT)))
    }
}
