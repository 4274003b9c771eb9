//! A wave's registers.

use crate::half::Half;
use crate::lane::Type;
use crate::{LDS_APERTURE, Memory, SCRATCH_APERTURE};

pub const LANES: usize = 64;
pub const SCALAR_REGISTERS: usize = 128;
pub const VECTOR_REGISTERS: usize = 256;

// The numbers of some operands.
pub const VCC: u16 = 106;
pub const M0: u16 = 124;
pub const EXEC: u16 = 126;
pub const LITERAL: u16 = 255;
/// Operands from here up are vector registers.
pub const VECTOR: u16 = 256;

/// The constants that operands from 240 up stand for.
#[rustfmt::skip]
const FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.5 / std::f64::consts::PI];
/// The first and last addresses of the apertures, which operands from 235 up stand for.
const APERTURE_BOUNDS: [u64; 4] = [
    LDS_APERTURE,
    LDS_APERTURE | LOW_WORD,
    SCRATCH_APERTURE,
    SCRATCH_APERTURE | LOW_WORD,
];
pub const LOW_WORD: u64 = 0xffff_ffff;

/// One value for each lane.
pub type Values = [u64; LANES];

pub struct Wave {
    pub scalars: [u32; SCALAR_REGISTERS],
    pub vectors: Vec<[u32; LANES]>,
    /// The scalar condition code.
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
#[derive(Clone, Copy)]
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
    /// A wave whose registers are all 0, with this many bytes of scratch for each lane.
    pub fn new(scratch_len: usize) -> Self {
        Self {
            scalars: [0; SCALAR_REGISTERS],
            vectors: vec![[0; LANES]; VECTOR_REGISTERS],
            scc: false,
            pc: 0,
            indexed: false,
            scratch: vec![0; scratch_len * LANES],
        }
    }

    /// A scalar register, and the next one above it.
    pub fn pair(&self, register: u16) -> u64 {
        u64::from(self.scalars[usize::from(register) % SCALAR_REGISTERS])
            | u64::from(self.scalars[usize::from(register + 1) % SCALAR_REGISTERS]) << 32
    }

    pub fn exec(&self) -> u64 {
        self.pair(EXEC)
    }

    /// Sets one scalar register, or two.
    pub fn set(&mut self, register: u16, value: u64, is_wide: bool) {
        self.scalars[usize::from(register) % SCALAR_REGISTERS] = value as u32;
        if is_wide {
            self.scalars[usize::from(register + 1) % SCALAR_REGISTERS] = (value >> 32) as u32;
        }
    }

    /// An operand that is the same for all lanes.
    pub fn uniform(&self, operand: u16, ty: Type, literal: u32) -> u64 {
        let is_wide = ty.is_wide() || ty == Type::Mask;
        let value = match operand {
            0..128 => self.pair(operand),
            // The integers 0 to 64, and then -1 to -16.
            128..=192 => (operand - 128).into(),
            193..=208 => (192 - i64::from(operand)) as u64,
            235..=238 => APERTURE_BOUNDS[usize::from(operand - 235)],
            240..=248 => {
                let constant = FLOATS[usize::from(operand - 240)];
                match ty {
                    _ if is_wide => constant.to_bits(),
                    Type::F16 => Half(constant).to_bits().into(),
                    _ => (constant as f32).to_bits().into(),
                }
            }
            251 => (self.pair(VCC) == 0).into(),
            252 => (self.exec() == 0).into(),
            253 => self.scc.into(),
            // A literal is the high word of a double.
            LITERAL if ty == Type::F64 => u64::from(literal) << 32,
            LITERAL => literal.into(),
            _ => 0,
        };
        if is_wide { value } else { value & LOW_WORD }
    }

    /// A scalar operand of 32 bits that cannot be a literal.
    pub fn scalar(&self, operand: u16) -> u64 {
        self.uniform(operand, Type::Bits32, 0)
    }

    #[inline]
    pub fn vector(&mut self, register: usize) -> &mut [u32; LANES] {
        &mut self.vectors[register % VECTOR_REGISTERS]
    }

    /// A lane's value in one vector register, or in two.
    #[inline]
    pub fn lane(&self, register: u16, lane: usize, is_wide: bool) -> u64 {
        let word = |place: u16| {
            u64::from(self.vectors[usize::from(register + place) % VECTOR_REGISTERS][lane])
        };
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
        if ty == Type::Mask {
            let mask = self.uniform(operand, ty, literal);
            return std::array::from_fn(|lane| mask >> lane & 1);
        }
        match operand.checked_sub(VECTOR) {
            Some(register) if ty.is_wide() => {
                std::array::from_fn(|lane| self.lane(register, lane, true))
            }
            Some(register) => self.vectors[usize::from(register) % VECTOR_REGISTERS].map(u64::from),
            None => [self.uniform(operand, ty, literal); LANES],
        }
    }
}
