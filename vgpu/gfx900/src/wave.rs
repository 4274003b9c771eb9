//! A wave's registers.

use crate::lane::Type;
use crate::{LDS_APERTURE, Memory, SCRATCH_APERTURE};

pub const LANES: usize = 64;
pub const VCC: u16 = 106;
pub const M0: u16 = 124;
pub const EXEC: u16 = 126;
pub const LITERAL: u16 = 255;
/// Operands from here up are vector registers.
pub const VECTOR: u16 = 256;

/// One value for each lane.
pub type Values = [u64; LANES];

pub struct Wave {
    pub scalars: [u32; 128],
    pub vectors: Vec<[u32; LANES]>,
    pub scc: bool,
    pub pc: u64,
    /// Whether `M0` is added to the numbers of some vector registers.
    pub indexed: bool,
    /// Each lane's scratch, one after another.
    pub scratch: Vec<u8>,
}

/// What a wave shares with others.
pub struct Shared<'a> {
    pub memory: &'a mut dyn Memory,
    pub lds: Vec<u8>,
}

/// Why a wave stops running.
pub enum Pause {
    End,
    Barrier,
    /// It sleeps, so another may be what it waits for.
    Yield,
    Fault(u64),
    Trap,
}

pub type Step = Result<(), Pause>;

/// The lanes whose bits are set.
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl Wave {
    pub fn pair(&self, register: u16) -> u64 {
        u64::from(self.scalars[usize::from(register) % 128])
            | u64::from(self.scalars[usize::from(register + 1) % 128]) << 32
    }

    pub fn exec(&self) -> u64 {
        self.pair(EXEC)
    }

    pub fn set(&mut self, register: u16, value: u64, is_wide: bool) {
        self.scalars[usize::from(register) % 128] = value as u32;
        if is_wide {
            self.scalars[usize::from(register + 1) % 128] = (value >> 32) as u32;
        }
    }

    /// An operand that is the same for all lanes.
    pub fn uniform(&self, operand: u16, ty: Type, literal: u32) -> u64 {
        const FLOATS: [f64; 9] = [
            0.5,
            -0.5,
            1.0,
            -1.0,
            2.0,
            -2.0,
            4.0,
            -4.0,
            0.5 / std::f64::consts::PI,
        ];
        let is_wide = ty.is_wide() || ty == Type::Mask;
        let value = match operand {
            0..128 => self.pair(operand),
            128..=192 => (operand - 128).into(),
            193..=208 => (192 - i64::from(operand)) as u64,
            235..=238 => [
                LDS_APERTURE,
                LDS_APERTURE | 0xffff_ffff,
                SCRATCH_APERTURE,
                SCRATCH_APERTURE | 0xffff_ffff,
            ][usize::from(operand - 235)],
            240..=248 if is_wide => FLOATS[usize::from(operand - 240)].to_bits(),
            240..=248 if ty == Type::F16 => crate::half::Half(FLOATS[usize::from(operand - 240)])
                .to_bits()
                .into(),
            240..=248 => (FLOATS[usize::from(operand - 240)] as f32).to_bits().into(),
            251 => (self.pair(VCC) == 0).into(),
            252 => (self.exec() == 0).into(),
            253 => self.scc.into(),
            LITERAL => u64::from(literal) << if ty == Type::F64 { 32 } else { 0 },
            _ => 0,
        };
        if is_wide { value } else { value & 0xffff_ffff }
    }

    #[inline]
    pub fn vector(&mut self, register: usize) -> &mut [u32; LANES] {
        &mut self.vectors[register % 256]
    }

    /// A lane's value in one vector register, or in two.
    #[inline]
    pub fn lane(&self, register: u16, lane: usize, is_wide: bool) -> u64 {
        let word = |place: u16| u64::from(self.vectors[usize::from(register + place) % 256][lane]);
        if is_wide {
            word(0) | word(1) << 32
        } else {
            word(0)
        }
    }

    pub fn set_lane(&mut self, register: u16, lane: usize, value: u64, is_wide: bool) {
        self.vector(register.into())[lane] = value as u32;
        if is_wide {
            self.vector(usize::from(register) + 1)[lane] = (value >> 32) as u32;
        }
    }

    /// Any operand, for every lane.
    #[inline]
    pub fn values(&self, operand: u16, ty: Type, literal: u32) -> Values {
        match (operand.checked_sub(VECTOR).map(usize::from), ty) {
            (_, Type::Mask) => {
                let mask = self.uniform(operand, ty, literal);
                std::array::from_fn(|lane| mask >> lane & 1)
            }
            (Some(register), _) if !ty.is_wide() => self.vectors[register % 256].map(u64::from),
            (Some(register), _) => {
                std::array::from_fn(|lane| self.lane(register as u16, lane, true))
            }
            (None, _) => [self.uniform(operand, ty, literal); LANES],
        }
    }
}
