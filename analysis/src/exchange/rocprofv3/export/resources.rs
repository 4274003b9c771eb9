//! A kernel's LDS and registers as rocprofv3 counts them: as the hardware allocates them, which is
//! in blocks, and so often more than the compiler says that the kernel uses.

use hsatap_trace::launch::Launch;

const LDS_BLOCK_BYTES: u32 = 512;

/// The field `ACCUM_OFFSET` of `COMPUTE_PGM_RSRC3`: where the accumulation registers start.
const ACCUM_OFFSET_MASK: u32 = 0x3f;
const ACCUM_OFFSET_BLOCK: u32 = 4;

/// The field `GRANULATED_WAVEFRONT_SGPR_COUNT` of `COMPUTE_PGM_RSRC1`. It counts half blocks.
const SGPR_COUNT_SHIFT: u32 = 6;
const SGPR_COUNT_MASK: u32 = 0xf;
const SGPR_BLOCK: u32 = 16;
/// From gfx10 on, every wave has this many scalar registers.
const FIXED_SGPRS: u32 = 128;

pub struct Resources {
    pub lds: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
}

impl Resources {
    pub fn of(launch: &Launch) -> Self {
        Self::from_descriptor(launch).unwrap_or_else(|| Self::from_metadata(launch))
    }

    fn from_descriptor(launch: &Launch) -> Option<Self> {
        let descriptor = launch.kernel?.descriptor?;
        let target = launch.object()?.target.as_ref()?;
        let [rsrc1, _rsrc2, rsrc3] = descriptor.resources;

        let vector_registers = descriptor.allocated_vgprs(target);
        let vgprs = if target.has_unified_registers() {
            ((rsrc3 & ACCUM_OFFSET_MASK) + 1) * ACCUM_OFFSET_BLOCK
        } else {
            vector_registers
        };
        let sgprs = if target.processor.starts_with("gfx1") {
            FIXED_SGPRS
        } else {
            let half_blocks = (rsrc1 >> SGPR_COUNT_SHIFT) & SGPR_COUNT_MASK;
            (half_blocks / 2 + 1) * SGPR_BLOCK
        };
        let lds_blocks = descriptor.lds.saturating_add(LDS_BLOCK_BYTES - 1) / LDS_BLOCK_BYTES;

        // gfx908 keeps them in a file of their own, which the descriptor says nothing of.
        let agprs = if target.has_unified_registers() {
            vector_registers.saturating_sub(vgprs)
        } else {
            Self::from_metadata(launch).agprs
        };

        Some(Self {
            lds: lds_blocks * LDS_BLOCK_BYTES,
            vgprs,
            agprs,
            sgprs,
        })
    }

    /// An imported kernel has no descriptor, and its metadata holds rocprofv3's own counts.
    fn from_metadata(launch: &Launch) -> Self {
        let metadata = launch.metadata();
        Self {
            lds: launch.packet.lds,
            vgprs: metadata.and_then(|kernel| kernel.vgprs).unwrap_or(0),
            agprs: metadata.and_then(|kernel| kernel.agprs).unwrap_or(0),
            sgprs: metadata.and_then(|kernel| kernel.sgprs).unwrap_or(0),
        }
    }
}
