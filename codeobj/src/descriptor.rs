//! The 64 bytes that a dispatch packet points at.

use crate::target::Target;

/// A kernel descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// Bytes of static LDS.
    pub lds: u32,
    /// Bytes of scratch for each work-item.
    pub scratch: u32,
    /// Bytes of arguments. Assembly kernels leave it 0.
    pub kernarg_size: u32,
    /// From the descriptor to the first instruction.
    pub entry_offset: i64,
    /// `COMPUTE_PGM_RSRC1`, `2` and `3`.
    pub resources: [u32; 3],
    /// Which registers are set up, and the wave size.
    pub properties: u16,
}

impl Descriptor {
    /// Reads one, if there are enough bytes.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        Some(Self {
            lds: word(0)?,
            scratch: word(4)?,
            kernarg_size: word(8)?,
            entry_offset: (u64::from(word(16)?) | u64::from(word(20)?) << 32) as i64,
            resources: [word(48)?, word(52)?, word(44)?],
            properties: word(56)? as u16,
        })
    }

    /// Work-items in a wave.
    pub fn wave_size(&self) -> u32 {
        if self.properties & 1 << 10 != 0 {
            32
        } else {
            64
        }
    }

    /// The vector registers that the hardware sets aside for each work-item, accumulation
    /// registers included where they share one file.
    pub fn allocated_vgprs(&self, target: &Target) -> u32 {
        let granule = if target.has_unified_registers() || self.wave_size() == 32 {
            8
        } else {
            4
        };
        ((self.resources[0] & 0x3f) + 1) * granule
    }
}

/// How many waves of a kernel a SIMD can hold at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    /// Waves on each SIMD.
    pub waves: f64,
    /// The most that the hardware allows.
    pub most: u32,
    /// `registers`, `LDS` or `wave slots`.
    pub limit: &'static str,
}

impl Descriptor {
    /// The occupancy of workgroups of `work_items`, with `lds` bytes each, as registers and LDS
    /// allow it. Four SIMDs share one LDS: a compute unit, or from gfx10 a pair of them.
    pub fn occupancy(&self, gpu: &Target, work_items: u32, lds: u32) -> Occupancy {
        let is = |starts: &[&str]| starts.iter().any(|start| gpu.processor.starts_with(start));
        let (registers, most, lds_size) = match () {
            () if is(&["gfx95"]) => (512, 8, 160 << 10),
            () if gpu.has_unified_registers() => (512, 8, 64 << 10),
            () if is(&["gfx101"]) => (1024, 20, 128 << 10),
            () if is(&["gfx1100", "gfx1101", "gfx1151", "gfx12"]) => (1536, 16, 128 << 10),
            () if is(&["gfx1"]) => (1024, 16, 128 << 10),
            () => (256, 10, 64 << 10),
        };
        let registers = if is(&["gfx1"]) {
            registers * 32 / self.wave_size()
        } else {
            registers
        };
        let granule = if registers % 3 == 0 {
            registers / 64
        } else {
            1
        };
        let waves = work_items.div_ceil(self.wave_size()).max(1);
        let limits = [
            (most * 4 / waves, "wave slots"),
            (
                registers / self.allocated_vgprs(gpu).next_multiple_of(granule) * 4 / waves,
                "registers",
            ),
            (lds_size / lds.max(1), "LDS"),
        ];
        let (workgroups, limit) = limits
            .into_iter()
            .min_by_key(|limit| limit.0)
            .unwrap_or_default();
        Occupancy {
            waves: f64::from(workgroups.max(1)) * f64::from(waves) / 4.0,
            most,
            limit,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_resource_limits_occupancy() {
        let with_vgprs = |count: u32| Descriptor {
            resources: [count / 8 - 1, 0, 0],
            ..Descriptor::parse(&[0; 64]).unwrap()
        };
        let gpu = Target::parse("gfx90a").unwrap();
        assert_eq!(
            with_vgprs(168).occupancy(&gpu, 256, 0),
            Occupancy {
                waves: 3.0,
                most: 8,
                limit: "registers"
            }
        );
        assert_eq!(
            with_vgprs(64).occupancy(&gpu, 128, 30_000),
            Occupancy {
                waves: 1.0,
                most: 8,
                limit: "LDS"
            }
        );
    }
}
