//! The launch of one kernel. On gfx900 it is interpreted, and elsewhere it only takes time.

use bytemuck::{Pod, Zeroable};

use super::packets::Dispatch;
use super::ring::Ring;
use super::signal::Times;
use super::{Gpu, compute, symbols};
use crate::{clock, config, die};

/// The end of a kernel that hangs or faults.
const NEVER: u64 = u64::MAX;
const UPLOAD_WORKGROUP: u16 = 64;

pub struct Launched {
    pub times: Times,
    skew_ns: u64,
    is_reversed: bool,
}

impl Launched {
    /// The times for the completion signal.
    pub fn reported_times(&self) -> Times {
        let mut start = self.times.start.saturating_sub(self.skew_ns);
        let mut end = self.times.end.saturating_sub(self.skew_ns);
        if self.is_reversed {
            std::mem::swap(&mut start, &mut end);
        }
        Times { start, end }
    }
}

/// Starts a kernel, and says when it ends. `number` counts the kernels of its queue, and `waited`
/// is the time from its start that it has spent waiting for its peers.
pub fn launch(
    gpu: &mut Gpu,
    ring: &Ring,
    dispatch: &Dispatch,
    number: usize,
    waited: Times,
) -> Launched {
    let config = gpu.config;
    let start = waited.start;
    let mut end = waited.end + config.kernel_ns[number % config.kernel_ns.len()];
    let mut fault_address = None;

    if let Some(upload) = Upload::of(gpu, dispatch) {
        gpu.copy(upload.start.source, upload.start.destination, upload.len());
    } else if config.computes {
        fault_address = compute::run(gpu, ring, dispatch).err();
        end = clock::now();
    }

    // The name is slow to find, so it is looked up only for a setting that needs it.
    let name_holds = |part: &String| {
        let name = symbols::kernel_name(&gpu.memory, dispatch.kernel_object);
        name.is_some_and(|name| name.contains(part))
    };
    let mut named_times = config.kernel_ns_by_name.iter();
    if !config.computes
        && let Some((_, time)) = named_times.find(|(part, _)| name_holds(part))
    {
        end = waited.end + time;
    }
    if let Some(faulting) = &config.faulting_kernels
        && name_holds(&faulting.name_part)
    {
        let first_argument: u64 = gpu.reach(dispatch.kernarg, 8).read(0);
        fault_address = Some(first_argument.wrapping_add_signed(faulting.offset));
    }
    if let Some(address) = fault_address {
        report_fault(gpu, ring, address);
        end = NEVER;
    }
    if config.hanging_kernels.as_ref().is_some_and(name_holds) {
        end = NEVER;
    }

    Launched {
        times: Times { start, end },
        skew_ns: config.skew_ns,
        is_reversed: config.reversed_kernels.as_ref().is_some_and(name_holds),
    }
}

fn report_fault(gpu: &Gpu, ring: &Ring, address: u64) {
    let is_heard = gpu.events.raise_fault(config::gpu_id(ring.gpu), address);
    if !is_heard {
        die(format!("memory fault at {address:#x}"));
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CopyPlace {
    source: u64,
    destination: u64,
}

/// The arguments of the nameless kernel with which ROCr uploads code objects.
///
/// It is the one kernel that is imitated on every target, because GPU memory would hold no code
/// without it, and so no names for the log.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Upload {
    start: CopyPlace,
    /// Where the kernel changes the width of its accesses.
    phases: [CopyPlace; 3],
    end: CopyPlace,
    work_items: u32,
    padding: u32,
}

impl Upload {
    /// The arguments of a dispatch, if it is an upload.
    fn of(gpu: &Gpu, dispatch: &Dispatch) -> Option<Self> {
        if dispatch.workgroup[0] != UPLOAD_WORKGROUP {
            return None;
        }
        let len = size_of::<Self>() as u64;
        let upload: Self = gpu.memory.reach(dispatch.kernarg, len)?.read(0);

        let destination_len = upload
            .end
            .destination
            .wrapping_sub(upload.start.destination);
        let is_upload = u64::from(upload.work_items) == dispatch.grid[0]
            && upload.len() == destination_len
            && upload.len() > 0
            && symbols::kernel_name(&gpu.memory, dispatch.kernel_object).is_none();
        is_upload.then_some(upload)
    }

    fn len(&self) -> u64 {
        self.end.source.wrapping_sub(self.start.source)
    }
}
