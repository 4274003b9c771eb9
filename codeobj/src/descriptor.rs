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
        if self.properties & 1 << 10 != 0 { 32 } else { 64 }
    }

    /// The vector registers that the hardware sets aside for each work-item, accumulation
    /// registers included where they share one file.
    pub fn allocated_vgprs(&self, target: &Target) -> u32 {
        let granule = if target.has_unified_registers() || self.wave_size() == 32 { 8 } else { 4 };
        ((self.resources[0] & 0x3f) + 1) * granule
    }
}
