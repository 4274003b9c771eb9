//! Everything about a vector instruction but its operation: its operands and their modifiers.

use super::ops::Op;
use crate::half::Half;
use crate::instruction::{Bits, Instruction};
use crate::lane::{Lane, Type};
use crate::wave::{LANES, M0, VECTOR, Values, Wave, lanes};

/// In `M0`, the destination's bit follows those of the three sources.
const DESTINATION: usize = 3;

/// A byte or a half of a register.
#[derive(Clone, Copy)]
pub struct Part {
    shift: u32,
    width: u32,
}

impl Part {
    pub fn half(is_high: bool) -> Self {
        Self {
            shift: if is_high { 16 } else { 0 },
            width: 16,
        }
    }

    /// The part that an SDWA selector names, or `None` for the whole register.
    pub fn selected_by(selector: u16) -> Option<Self> {
        match selector {
            0..4 => Some(Self {
                shift: 8 * u32::from(selector),
                width: 8,
            }),
            4 | 5 => Some(Self::half(selector == 5)),
            _ => None,
        }
    }

    /// Widens a value of its width to a word.
    fn extend(self, value: u32, extends_sign: bool) -> u32 {
        let unused = u32::BITS - self.width;
        if extends_sign {
            ((value << unused) as i32 >> unused) as u32
        } else {
            value << unused >> unused
        }
    }

    fn mask(self) -> u32 {
        self.extend(u32::MAX, false) << self.shift
    }
}

/// What becomes of the rest of a register of which only a part is written.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Rest {
    #[default]
    Zeroes,
    Sign,
    Kept,
}

#[derive(Clone, Copy, Default)]
pub struct Source {
    pub operand: u16,
    pub part: Option<Part>,
    pub extends_sign: bool,
    pub absolute: bool,
    pub negate: bool,
}

impl Source {
    pub fn plain(operand: u16) -> Self {
        Self {
            operand,
            ..Self::default()
        }
    }

    /// Its value in each lane. `index` is added to the number of a vector register.
    #[inline]
    pub fn values(&self, wave: &Wave, ty: Type, literal: u32, index: u16) -> Values {
        let index = if self.operand >= VECTOR { index } else { 0 };
        let mut values = wave.values(self.operand + index, ty, literal);
        if let Some(part) = self.part {
            let extract = |value: u64| part.extend(value as u32 >> part.shift, self.extends_sign);
            values = values.map(|value| extract(value).into());
        }
        if self.absolute {
            values = values.map(|value| value & !ty.sign());
        }
        if self.negate {
            values = values.map(|value| value ^ ty.sign());
        }
        values
    }
}

/// The DPP extension, with which each lane takes its first operand from another lane.
#[derive(Clone, Copy)]
pub struct Shuffle(pub Bits);

impl Shuffle {
    /// The lane that a lane reads from. A row has 16 lanes.
    fn source_of(self, lane: usize) -> Option<usize> {
        let control = usize::from(self.0.at(48, 40));
        let row = lane & !15;
        let place = lane & 15;
        let distance = control & 15;
        match control {
            // Any order within each four lanes.
            0..=0xff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
            // Within a row: a shift to the left, a shift to the right, and a rotation.
            0x101..=0x10f => (place + distance < 16).then_some(lane + distance),
            0x111..=0x11f => place.checked_sub(distance).map(|place| row + place),
            0x121..=0x12f => Some(row + (place + 16 - distance) % 16),
            // Across the wave by one lane: a shift and a rotation to the left, then to the right.
            0x130 => (lane < LANES - 1).then_some(lane + 1),
            0x134 => Some((lane + 1) % LANES),
            0x138 => lane.checked_sub(1),
            0x13c => Some((lane + LANES - 1) % LANES),
            // Mirrors of each row, and of each half of one.
            0x140 => Some(lane ^ 15),
            0x141 => Some(lane ^ 7),
            // Broadcasts of a row's last lane to the next row, and of lane 31 to the lanes above it.
            0x142 => row.checked_sub(1),
            _ => (lane >= 32).then_some(31),
        }
    }

    /// Moves the values, and returns the lanes that are still to be written.
    fn apply(self, values: &mut Values, exec: u64) -> u64 {
        let before = *values;
        let missing_reads_as_zero = self.0.is_set(51);
        let mut active = exec;
        for (lane, value) in values.iter_mut().enumerate() {
            let source = self.source_of(lane).filter(|from| exec >> from & 1 == 1);
            *value = source.map_or(0, |from| before[from]);

            let is_row_chosen = self.0.is_set(60 + lane as u32 / 16);
            let is_bank_chosen = self.0.is_set(56 + lane as u32 / 4 % 4);
            let has_value = source.is_some() || missing_reads_as_zero;
            if !(is_row_chosen && is_bank_chosen && has_value) {
                active &= !(1 << lane);
            }
        }
        active
    }
}

/// What an operation gave in every lane.
pub struct Results {
    pub values: Values,
    /// The lanes whose values count.
    pub active: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Form {
    pub len: u64,
    pub sources: [Source; 3],
    pub literal: u32,
    pub shuffle: Option<Shuffle>,
    pub to: u16,
    /// Where a carry or a comparison goes.
    pub mask_to: u16,
    /// The part that is written, if it is not the whole register.
    pub part: Option<Part>,
    pub rest: Rest,
    /// Whether a float result is limited to between 0 and 1.
    pub clamp: bool,
    /// Which of 1, 2, 4 and 0.5 a float result is multiplied by.
    pub scale: u16,
}

/// How much is added to the number of the register of a source, or of the [`DESTINATION`].
fn register_index(wave: &Wave, place: usize) -> u16 {
    let m0 = wave.scalars[usize::from(M0)];
    let is_indexed = wave.indexed && m0 >> (12 + place) & 1 == 1;
    if is_indexed { m0 as u16 & 255 } else { 0 }
}

impl Form {
    #[inline]
    pub fn compute(&self, wave: &Wave, op: &Op) -> Results {
        let read = |place: usize| match op.operands.get(place) {
            Some(ty) => {
                let index = register_index(wave, place);
                self.sources[place].values(wave, *ty, self.literal, index)
            }
            None => [0; LANES],
        };
        let mut operands = [read(0), read(1), read(2)];
        let active = match self.shuffle {
            Some(shuffle) => shuffle.apply(&mut operands[0], wave.exec()),
            None => wave.exec(),
        };
        let mut values = [0; LANES];
        (op.run)(&operands, &mut values);
        Results { values, active }
    }

    /// A float result after `scale` and `clamp`.
    pub fn adjust(&self, bits: u64, ty: Type) -> u64 {
        let adjust = |value: f64| {
            let scaled = value * [1.0, 2.0, 4.0, 0.5][usize::from(self.scale)];
            if !self.clamp {
                scaled
            } else if scaled > 0.0 {
                scaled.min(1.0)
            } else {
                // A NaN becomes 0 too.
                0.0
            }
        };
        match ty {
            Type::F16 => Half(adjust(Half::from_raw(bits).0)).to_raw(),
            Type::F32 => (adjust(f32::from_raw(bits).into()) as f32).to_raw(),
            _ => adjust(f64::from_raw(bits)).to_raw(),
        }
    }

    /// Writes values to the destination, in the lanes that are active.
    #[inline]
    pub fn store(&self, wave: &mut Wave, ty: Type, mut values: Values, active: u64) {
        let to = usize::from(self.to + register_index(wave, DESTINATION));
        if self.clamp || self.scale != 0 {
            values = values.map(|bits| self.adjust(bits, ty));
        }
        if let Some(part) = self.part {
            let kept_bits = if self.rest == Rest::Kept {
                !part.mask()
            } else {
                0
            };
            for (value, old) in values.iter_mut().zip(*wave.vector(to)) {
                let new = part.extend(*value as u32, self.rest == Rest::Sign) << part.shift;
                *value = (new | old & kept_bits).into();
            }
        }

        store_words(wave.vector(to), values.map(|bits| bits as u32), active);
        if ty.is_wide() {
            let high_words = values.map(|bits| (bits >> 32) as u32);
            store_words(wave.vector(to + 1), high_words, active);
        }
    }

    /// An instruction of this form.
    pub fn instruction(
        self,
        name: impl Into<String>,
        usage: Usage,
        run: impl Fn(&Self, &mut Wave) + 'static,
    ) -> Instruction {
        let destination = usage.writes_vector.then_some(self.to);
        let sources = self.sources[..usage.sources].iter();
        let sources = sources.map(|source| source.operand.checked_sub(VECTOR));
        Instruction::on_wave(name, self.len, move |wave| run(&self, wave))
            .naming(std::iter::once(destination).chain(sources))
    }
}

#[inline]
fn store_words(register: &mut [u32; LANES], words: [u32; LANES], active: u64) {
    if active == u64::MAX {
        *register = words;
        return;
    }
    for lane in lanes(active) {
        register[lane] = words[lane];
    }
}

/// Which of a form's fields can name vector registers in an instruction.
pub struct Usage {
    writes_vector: bool,
    sources: usize,
}

impl Usage {
    pub fn to_vector(sources: usize) -> Self {
        Self {
            writes_vector: true,
            sources,
        }
    }

    pub fn to_scalar(sources: usize) -> Self {
        Self {
            writes_vector: false,
            sources,
        }
    }
}
