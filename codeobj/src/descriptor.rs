//! The 64 bytes that a dispatch packet points at, and the occupancy that follows from them.

use crate::target::Target;

/// Where a descriptor has its fields.
const LDS_OFFSET: usize = 0;
const SCRATCH_OFFSET: usize = 4;
const KERNARG_SIZE_OFFSET: usize = 8;
const ENTRY_OFFSET: usize = 16;
const RSRC3_OFFSET: usize = 44;
const RSRC1_OFFSET: usize = 48;
const RSRC2_OFFSET: usize = 52;
const PROPERTIES_OFFSET: usize = 56;

/// The bits of `COMPUTE_PGM_RSRC1` that hold the number of blocks of vector registers, less one.
const VGPR_BLOCKS_MASK: u32 = 0x3f;
/// The bit of the properties that asks for waves of 32.
const WAVE32_BIT: u16 = 1 << 10;

/// The prefixes of gfx1250, its siblings and their generic target.
const GFX12_5: &[&str] = &["gfx125", "gfx12-5"];

/// This many SIMDs share one LDS: a compute unit, or from gfx10 a pair of them.
const SIMDS: u32 = 4;
const KIB: u32 = 1024;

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
    /// Reads one, if there are enough bytes.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let word = |offset: usize| Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?));
        Some(Self {
            lds: word(LDS_OFFSET)?,
            scratch: word(SCRATCH_OFFSET)?,
            kernarg_size: word(KERNARG_SIZE_OFFSET)?,
            entry_offset: i64::from_le_bytes(*bytes.get(ENTRY_OFFSET..)?.first_chunk()?),
            resources: [
                word(RSRC1_OFFSET)?,
                word(RSRC2_OFFSET)?,
                word(RSRC3_OFFSET)?,
            ],
            properties: word(PROPERTIES_OFFSET)? as u16,
        })
    }

    /// Work-items in a wave.
    pub fn wave_size(&self) -> u32 {
        if self.properties & WAVE32_BIT != 0 {
            32
        } else {
            64
        }
    }

    /// The vector registers that the descriptor asks for on behalf of each work-item, accumulation
    /// registers included where they share one file.
    pub fn allocated_vgprs(&self, target: &Target) -> u32 {
        let blocks = (self.resources[0] & VGPR_BLOCKS_MASK) + 1;
        blocks * self.vgprs_in_a_block(target)
    }

    fn vgprs_in_a_block(&self, target: &Target) -> u32 {
        if target.starts_with_any(GFX12_5) {
            // It has only waves of 32, and its 64 blocks must reach 1,024 registers.
            16
        } else if target.has_unified_registers() || self.wave_size() == 32 {
            8
        } else {
            4
        }
    }

    /// The occupancy of workgroups of `work_items`, with `lds` bytes each, as registers and LDS
    /// allow it.
    pub fn occupancy(&self, gpu: &Target, work_items: u32, lds: u32) -> Occupancy {
        let capacity = Capacity::of(gpu, self.wave_size());
        let waves_in_a_workgroup = work_items.div_ceil(self.wave_size()).max(1);
        let vgprs = self
            .allocated_vgprs(gpu)
            .next_multiple_of(capacity.vgpr_granule);

        let by_registers = capacity.vgprs / vgprs * SIMDS / waves_in_a_workgroup;
        let by_lds = capacity.lds / lds.max(1);

        let mut workgroups = capacity.wave_slots * SIMDS / waves_in_a_workgroup;
        let mut limit = "wave slots";
        if by_registers < workgroups {
            workgroups = by_registers;
            limit = "registers";
        }
        if by_lds < workgroups {
            workgroups = by_lds;
            limit = "LDS";
        }

        // A kernel that was launched had room for at least one workgroup.
        let waves = f64::from(workgroups.max(1)) * f64::from(waves_in_a_workgroup);
        Occupancy {
            waves: waves / f64::from(SIMDS),
            most: capacity.wave_slots,
            limit,
        }
    }
}

/// What the waves on a GPU have to share.
struct Capacity {
    /// The vector registers of one lane of a SIMD.
    vgprs: u32,
    /// A wave gets them in multiples of this.
    vgpr_granule: u32,
    /// The most waves on a SIMD.
    wave_slots: u32,
    /// The bytes of LDS that four SIMDs share.
    lds: u32,
}

impl Capacity {
    fn new(vgprs: u32, vgpr_granule: u32, wave_slots: u32, lds: u32) -> Self {
        Self {
            vgprs,
            vgpr_granule,
            wave_slots,
            lds,
        }
    }

    fn of(gpu: &Target, wave_size: u32) -> Self {
        if gpu.starts_with_any(&["gfx95"]) {
            return Self::new(512, 8, 8, 160 * KIB);
        }
        if gpu.has_unified_registers() {
            return Self::new(512, 8, 8, 64 * KIB);
        }
        if !gpu.starts_with_any(&["gfx1"]) {
            return Self::new(256, 4, 10, 64 * KIB);
        }

        let mut capacity = if gpu.starts_with_any(GFX12_5) {
            Self::new(1024, 16, 16, 320 * KIB)
        } else if gpu.starts_with_any(&["gfx101", "gfx10-1"]) {
            Self::new(1024, 8, 20, 128 * KIB)
        } else if gpu.starts_with_any(&["gfx1100", "gfx1101", "gfx1151", "gfx12"]) {
            Self::new(1536, 24, 16, 128 * KIB)
        } else {
            Self::new(1024, 16, 16, 128 * KIB)
        };

        // From gfx10 a SIMD has 32 lanes, so each register of a wave of 64 takes two.
        if wave_size == 64 {
            capacity.vgprs /= 2;
            capacity.vgpr_granule /= 2;
        }
        capacity
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(name: &str) -> Target {
        Target::parse(name).unwrap()
    }

    fn descriptor(vgpr_blocks: u8, wave_size: u32) -> Descriptor {
        let mut bytes = [0; 64];
        bytes[48] = vgpr_blocks - 1;
        bytes[57] = if wave_size == 32 { 4 } else { 0 };
        Descriptor::parse(&bytes).unwrap()
    }

    #[test]
    fn each_field_comes_from_its_offset() {
        let bytes: Vec<u8> = (0..64).collect();
        let expected = Descriptor {
            lds: 0x0302_0100,
            scratch: 0x0706_0504,
            kernarg_size: 0x0b0a_0908,
            entry_offset: 0x1716_1514_1312_1110,
            resources: [0x3332_3130, 0x3736_3534, 0x2f2e_2d2c],
            properties: 0x3938,
        };
        assert_eq!(Descriptor::parse(&bytes), Some(expected));
        assert_eq!(Descriptor::parse(&bytes[..59]), None);
    }

    #[test]
    fn the_size_of_a_register_block_depends_on_the_target() {
        let vgprs = |name, wave_size| descriptor(5, wave_size).allocated_vgprs(&target(name));
        assert_eq!(vgprs("gfx9-generic", 64), 20);
        assert_eq!(vgprs("gfx9-4-generic", 64), 40);
        assert_eq!(vgprs("gfx1170", 64), 20);
        assert_eq!(vgprs("gfx1170", 32), 40);
        assert_eq!(vgprs("gfx12-generic", 32), 40);
        assert_eq!(vgprs("gfx1250", 32), 80);
        assert_eq!(vgprs("gfx12-5-generic", 32), 80);
    }

    #[test]
    fn the_scarcest_resource_limits_occupancy() {
        let gpu = target("gfx90a");
        let expected = |waves, limit| Occupancy {
            waves,
            most: 8,
            limit,
        };
        assert_eq!(
            descriptor(21, 64).occupancy(&gpu, 256, 0),
            expected(3.0, "registers")
        );
        assert_eq!(
            descriptor(8, 64).occupancy(&gpu, 128, 30_000),
            expected(1.0, "LDS")
        );
        assert_eq!(
            descriptor(8, 64).occupancy(&gpu, 256, 0),
            expected(8.0, "wave slots")
        );
    }

    #[test]
    fn registers_are_handed_out_in_granules() {
        let waves = |name| descriptor(13, 32).occupancy(&target(name), 128, 0).waves;
        // The kernel asks for 104 registers, and gets 104, 112 and 120.
        assert_eq!(waves("gfx1010"), 9.0);
        assert_eq!(waves("gfx1170"), 9.0);
        assert_eq!(waves("gfx1201"), 12.0);
        // 72 registers take 80.
        assert_eq!(
            descriptor(9, 32)
                .occupancy(&target("gfx1171"), 128, 0)
                .waves,
            12.0
        );
    }

    #[test]
    fn gfx1250_has_its_own_register_file_and_lds() {
        let gpu = target("gfx1250");
        let expected = |waves, limit| Occupancy {
            waves,
            most: 16,
            limit,
        };
        assert_eq!(
            descriptor(32, 32).occupancy(&gpu, 128, 0),
            expected(2.0, "registers")
        );
        assert_eq!(
            descriptor(4, 32).occupancy(&gpu, 128, 100 * KIB),
            expected(3.0, "LDS")
        );
    }
}
