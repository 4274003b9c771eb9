//! The encodings of vector instructions, and their modifiers.

use crate::decode::{Bits, Instruction};
use crate::half::Half;
use crate::lane::{Lane, Type};
use crate::vector_ops::{self, Op};
use crate::wave::{EXEC, LANES, LITERAL, M0, VCC, VECTOR, Values, Wave, lanes};

const SDWA: u16 = 249;
const DPP: u16 = 250;
/// Parts of a register: 0 to 3 are its bytes, and then come these.
const LOW_HALF: u16 = 4;
const WHOLE: u16 = 6;
const EXTEND_SIGN: u16 = 1;
const KEEP_REST: u16 = 2;

#[derive(Clone, Copy, Default)]
struct Source {
    operand: u16,
    part: Option<u16>,
    extend_sign: bool,
    absolute: bool,
    negate: bool,
}

/// Everything but the operation.
#[derive(Clone, Copy, Default)]
struct Form {
    len: u64,
    sources: [Source; 3],
    literal: u32,
    to: u16,
    /// Where a carry or a comparison goes.
    mask_to: u16,
    /// The part that is written, and what becomes of the rest.
    part: Option<(u16, u16)>,
    clamp: bool,
    scale: u16,
    /// The second word of a DPP instruction.
    shuffle: Option<u32>,
}

/// The shift and the width of a part.
fn span(part: u16) -> (u32, u32) {
    if part < LOW_HALF {
        (8 * u32::from(part), 8)
    } else {
        (16 * u32::from(part - LOW_HALF), 16)
    }
}

impl Source {
    #[inline]
    fn values(&self, wave: &Wave, ty: Type, literal: u32, index: u16) -> Values {
        let mut values = wave.values(
            self.operand + if self.operand >= VECTOR { index } else { 0 },
            ty,
            literal,
        );
        if let Some((shift, width)) = self.part.map(span) {
            let cut = |value: u64| (value as u32) >> shift << (32 - width);
            values = values.map(|value| {
                if self.extend_sign {
                    (cut(value) as i32 >> (32 - width)).give()
                } else {
                    (cut(value) >> (32 - width)).into()
                }
            });
        }
        if self.absolute || self.negate {
            values = values.map(|value| {
                value & !(self.absolute.give() * ty.sign()) ^ (self.negate.give() * ty.sign())
            });
        }
        values
    }
}

/// The lane that a DPP control has a lane read from.
fn shuffled(control: usize, lane: usize) -> Option<usize> {
    let (row, place, by) = (lane & !15, lane & 15, control & 15);
    match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (place + by < 16).then_some(lane + by),
        0x111..=0x11f => place.checked_sub(by).map(|place| row + place),
        0x121..=0x12f => Some(row + (place + 16 - by) % 16),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % LANES),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % LANES),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        _ => (lane >= 32).then_some(31),
    }
}

impl Form {
    /// How much is added to the number of a source's register, or at 3 the destination's.
    fn index(wave: &Wave, place: usize) -> u16 {
        let m0 = wave.scalars[usize::from(M0)];
        if wave.indexed && m0 >> (12 + place) & 1 == 1 {
            m0 as u16 & 255
        } else {
            0
        }
    }

    /// The results, and the lanes that have them.
    #[inline]
    fn compute(&self, wave: &Wave, op: &Op) -> (Values, u64) {
        let source = |place: usize| {
            op.operands.get(place).map_or([0; LANES], |ty| {
                self.sources[place].values(wave, *ty, self.literal, Self::index(wave, place))
            })
        };
        let (mut operands, mut results, mut active) =
            ([source(0), source(1), source(2)], [0; LANES], wave.exec());
        if let Some(word) = self.shuffle {
            let (before, exec) = (operands[0], active);
            for (lane, value) in operands[0].iter_mut().enumerate() {
                let from =
                    shuffled(word as usize >> 8 & 0x1ff, lane).filter(|from| exec >> from & 1 == 1);
                let is_chosen = word >> (28 + lane / 16) & word >> (24 + lane / 4 % 4) & 1 == 1;
                *value = from.map_or(0, |from| before[from]);
                active &= !(u64::from(!is_chosen || from.is_none() && word >> 19 & 1 == 0) << lane);
            }
        }
        (op.run)(&operands, &mut results);
        (results, active)
    }

    fn scaled(&self, bits: u64, ty: Type) -> u64 {
        let scale = |value: f64| match value * [1.0, 2.0, 4.0, 0.5][usize::from(self.scale)] {
            value if !self.clamp => value,
            value => {
                if value > 0.0 {
                    value.min(1.0)
                } else {
                    0.0
                }
            }
        };
        match ty {
            Type::F16 => Half(scale(Half::take(bits).0)).give(),
            Type::F32 => (scale(f32::take(bits).into()) as f32).give(),
            _ => scale(f64::take(bits)).give(),
        }
    }

    #[inline]
    fn store(&self, wave: &mut Wave, ty: Type, mut results: Values, active: u64) {
        let to = usize::from(self.to + Self::index(wave, 3));
        if self.clamp || self.scale != 0 {
            results = results.map(|bits| self.scaled(bits, ty));
        }
        if let Some(((shift, width), rest)) = self.part.map(|(part, rest)| (span(part), rest)) {
            for (bits, old) in results.iter_mut().zip(*wave.vector(to)) {
                let (top, mask) = (
                    (*bits as u32) << (32 - width),
                    (u32::MAX >> (32 - width)) << shift,
                );
                let own = if rest == EXTEND_SIGN {
                    (top as i32 >> (32 - width)) as u32
                } else {
                    top >> (32 - width)
                };
                *bits = (own << shift | if rest == KEEP_REST { old & !mask } else { 0 }).into();
            }
        }
        for half in 0..=usize::from(ty.is_wide()) {
            let (register, words) = (
                wave.vector(to + half),
                results.map(|bits| (bits >> (32 * half)) as u32),
            );
            if active == u64::MAX {
                *register = words
            } else {
                lanes(active).for_each(|lane| register[lane] = words[lane])
            }
        }
    }

    fn instruction(
        self,
        name: impl Into<String>,
        (writes, reads): (bool, usize),
        run: impl Fn(&Self, &mut Wave) + 'static,
    ) -> Option<Instruction> {
        let sources = self
            .sources
            .iter()
            .take(reads)
            .filter_map(|source| source.operand.checked_sub(VECTOR));
        let vector_registers = writes
            .then_some(self.to)
            .into_iter()
            .chain(sources)
            .collect();
        let run = move |wave: &mut Wave, _: &mut crate::wave::Shared| {
            run(&self, wave);
            Ok(())
        };
        Some(Instruction {
            vector_registers,
            ..Instruction::new(name, self.len, run)?
        })
    }
}

fn mask_of(values: &Values, test: impl Fn(u64) -> bool) -> u64 {
    values.iter().enumerate().fold(0, |mask, (lane, value)| {
        mask | u64::from(test(*value)) << lane
    })
}

fn comparison(code: u16, form: Form) -> Option<Instruction> {
    let floats = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "tru",
    ];
    let (base, condition, sets_exec, word) = match code {
        ..0x20 => (code & !1, 1, code & 1 != 0, String::new()),
        0x20..0x80 => (
            code & 0xe0,
            code & 15,
            code & 16 != 0,
            format!("{}_", floats[usize::from(code & 15)]),
        ),
        _ => (
            code & 0xe8,
            code & 7,
            code & 16 != 0,
            format!(
                "{}_",
                ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"][usize::from(code & 7)]
            ),
        ),
    };
    let op = vector_ops::comparison(base)?;
    form.instruction(
        format!(
            "v_cmp{}_{word}{}",
            if sets_exec { "x" } else { "" },
            op.name
        ),
        (false, 2),
        move |form, wave| {
            let (relations, active) = form.compute(wave, &op);
            let mask =
                mask_of(&relations, |relation| relation & u64::from(condition) != 0) & active;
            wave.set(form.mask_to, mask, true);
            if sets_exec {
                wave.set(EXEC, mask, true);
            }
        },
    )
}

/// The instructions that move values between lanes and scalar registers, or need the lane's number.
fn across_lanes(code: u16, form: Form) -> Option<Instruction> {
    let uniform = |form: &Form, wave: &Wave, place: usize| {
        wave.uniform(form.sources[place].operand, Type::Bits32, form.literal)
    };
    let all = |form: &Form, wave: &Wave, place: usize| {
        form.sources[place].values(wave, Type::Bits32, form.literal, 0)
    };
    match code {
        0x140 => form.instruction("v_nop", (false, 0), |_, _| {}),
        0x142 => form.instruction("v_readfirstlane_b32", (false, 1), move |form, wave| {
            wave.set(
                form.to,
                all(form, wave, 0)[wave.exec().trailing_zeros() as usize % LANES],
                false,
            )
        }),
        0x289 => form.instruction("v_readlane_b32", (false, 1), move |form, wave| {
            wave.set(
                form.to,
                all(form, wave, 0)[uniform(form, wave, 1) as usize % LANES],
                false,
            )
        }),
        0x28a => form.instruction("v_writelane_b32", (true, 0), move |form, wave| {
            wave.set_lane(
                form.to,
                uniform(form, wave, 1) as usize % LANES,
                uniform(form, wave, 0),
                false,
            )
        }),
        0x28c | 0x28d => form.instruction(
            if code == 0x28c {
                "v_mbcnt_lo_u32_b32"
            } else {
                "v_mbcnt_hi_u32_b32"
            },
            (true, 2),
            move |form, wave| {
                let (masks, sums, shift) =
                    (all(form, wave, 0), all(form, wave, 1), 32 * (code - 0x28c));
                form.store(
                    wave,
                    Type::Bits32,
                    std::array::from_fn(|lane| {
                        sums[lane]
                            + u64::from((masks[lane] << shift & ((1 << lane) - 1)).count_ones())
                    }),
                    wave.exec(),
                );
            },
        ),
        _ => None,
    }
}

/// Whether the long encoding has a scalar destination where others have modifiers.
fn writes_mask(code: u16) -> bool {
    matches!(code, 0x119..=0x11e | 0x1e0 | 0x1e1 | 0x1e8 | 0x1e9)
}

fn build(code: u16, mut form: Form) -> Option<Instruction> {
    if code < 0x100 {
        return comparison(code, form);
    }
    let Some(mut op) = vector_ops::arithmetic(code) else {
        return across_lanes(code, form);
    };
    let accumulates = op.name.starts_with("v_mac_");
    if accumulates {
        form.sources[2] = Source {
            operand: VECTOR + form.to,
            ..Source::default()
        };
    }
    if form.clamp && !matches!(op.result, Type::F16 | Type::F32 | Type::F64) {
        (op.run, form.clamp) = (saturating(code)?, false);
    }
    let reads = op.operands.len() - usize::from(accumulates);
    form.instruction(op.name, (true, reads), move |form, wave| {
        let (results, active) = form.compute(wave, &op);
        let carries = match code {
            0x1e8 => {
                let addends = form.sources[2].values(wave, Type::Bits64, 0, 0);
                (0..LANES).fold(0, |mask, lane| {
                    mask | u64::from(results[lane] < addends[lane]) << lane
                })
            }
            _ if op.result == Type::Carried => mask_of(&results, |bits| bits >> 32 != 0),
            _ => 0,
        };
        form.store(wave, op.result, results, active);
        if writes_mask(code) {
            wave.set(form.mask_to, carries & active, true);
        }
    })
}

/// What `clamp` makes of the unsigned sums and differences.
fn saturating(code: u16) -> Option<vector_ops::Compute> {
    match code {
        0x134 => Some(|[a, b, _], out| {
            *out = std::array::from_fn(|lane| (a[lane] + b[lane]).min(u32::MAX.into()))
        }),
        0x135 => Some(|[a, b, _], out| {
            *out = std::array::from_fn(|lane| a[lane].saturating_sub(b[lane]))
        }),
        _ => None,
    }
}

/// The one-word encodings, with their SDWA and DPP extensions.
pub fn short(bits: Bits) -> Option<Instruction> {
    let code = match bits.at(30, 25) {
        0x3e => bits.at(24, 17),
        0x3f => 0x140 + bits.at(16, 9),
        code => 0x100 + code,
    };
    let (first, takes_literal) = (bits.at(8, 0), matches!(code, 0x117 | 0x118));
    let sources = [
        first,
        VECTOR + bits.at(16, 9),
        if takes_literal { LITERAL } else { VCC },
    ]
    .map(|operand| Source {
        operand,
        ..Source::default()
    });
    let len = if takes_literal || [SDWA, DPP, LITERAL].contains(&first) {
        8
    } else {
        4
    };
    let mut form = Form {
        len,
        sources,
        literal: bits.literal(),
        to: bits.at(24, 17),
        mask_to: VCC,
        ..Form::default()
    };
    if first == SDWA {
        for (source, (register, at)) in form
            .sources
            .iter_mut()
            .zip([(bits.at(39, 32), 48), (bits.at(16, 9), 56)])
        {
            let (operand, part) = (
                register + if bits.is_set(at + 7) { 0 } else { VECTOR },
                Some(bits.at(at + 2, at)).filter(|part| *part < WHOLE),
            );
            *source = Source {
                operand,
                part,
                extend_sign: bits.is_set(at + 3),
                negate: bits.is_set(at + 4),
                absolute: bits.is_set(at + 5),
            };
        }
        if code >= 0x100 {
            (form.part, form.clamp, form.scale) = (
                Some((bits.at(42, 40), bits.at(44, 43))).filter(|part| part.0 < WHOLE),
                bits.is_set(45),
                bits.at(47, 46),
            );
        } else if bits.is_set(47) {
            form.mask_to = bits.at(46, 40);
        }
    } else if first == DPP {
        (form.sources[0].operand, form.shuffle) = (VECTOR + bits.at(39, 32), Some(bits.literal()));
        form.sources
            .iter_mut()
            .zip([52, 54])
            .for_each(|(source, at)| {
                (source.negate, source.absolute) = (bits.is_set(at), bits.is_set(at + 1))
            });
    }
    build(code, form)
}

fn long_form(bits: Bits, has_modifiers: bool) -> Form {
    let source = |place: u32| Source {
        operand: bits.at(40 + 9 * place, 32 + 9 * place),
        part: (has_modifiers && bits.is_set(11 + place)).then_some(LOW_HALF + 1),
        absolute: has_modifiers && bits.is_set(8 + place),
        negate: bits.is_set(61 + place),
        extend_sign: false,
    };
    Form {
        len: 8,
        sources: [0, 1, 2].map(source),
        to: bits.at(7, 0),
        clamp: bits.is_set(15),
        ..Form::default()
    }
}

pub fn long(bits: Bits) -> Option<Instruction> {
    let code = bits.at(25, 16);
    let part = matches!(code, 0x203..=0x207).then(|| (LOW_HALF + bits.at(14, 14), KEEP_REST));
    let mask_to = if code < 0x100 {
        bits.at(7, 0)
    } else {
        bits.at(14, 8)
    };
    build(
        code,
        Form {
            part,
            mask_to,
            scale: bits.at(60, 59),
            ..long_form(bits, !writes_mask(code))
        },
    )
}

pub fn packed(bits: Bits) -> Option<Instruction> {
    let (code, form) = (bits.at(22, 16), long_form(bits, true));
    let takes_high = [59, 60, 14].map(|bit| bits.is_set(bit));
    if let 32..=34 = code {
        return mixed(code, form, takes_high);
    }
    let op = vector_ops::packed(code).filter(|op| !form.clamp || op.result == Type::F16)?;
    let (mut low, mut high) = (form, form);
    for (place, (low, high)) in low.sources.iter_mut().zip(&mut high.sources).enumerate() {
        // In this encoding, the bits for the absolute value negate the high half.
        *high = Source {
            part: takes_high[place].then_some(LOW_HALF + 1),
            negate: low.absolute,
            absolute: false,
            ..*low
        };
        low.absolute = false;
    }
    let name = op.name.replacen("v_", "v_pk_", 1);
    form.instruction(
        if let 2 | 3 = code {
            name.replace("u16", "i16")
        } else {
            name
        },
        (true, op.operands.len()),
        move |form, wave| {
            let [low, high] = [low, high].map(|half| {
                half.compute(wave, &op).0.map(|bits| {
                    if form.clamp {
                        form.scaled(bits, Type::F16)
                    } else {
                        bits
                    }
                })
            });
            Form {
                clamp: false,
                ..*form
            }
            .store(
                wave,
                Type::Bits32,
                std::array::from_fn(|lane| low[lane] | high[lane] << 16),
                wave.exec(),
            );
        },
    )
}

/// A multiply-add in `f32` whose operands and result may each be halves.
fn mixed(code: u16, mut form: Form, is_half: [bool; 3]) -> Option<Instruction> {
    form.part = (code > 32).then(|| (LOW_HALF + code - 33, KEEP_REST));
    form.instruction(
        ["v_mad_mix_f32", "v_mad_mixlo_f16", "v_mad_mixhi_f16"][usize::from(code - 32)],
        (true, 3),
        move |form, wave| {
            let [a, b, c] = [0, 1, 2].map(|place| match is_half[place] {
                true => form.sources[place]
                    .values(wave, Type::F16, 0, 0)
                    .map(|bits| Half::take(bits).0 as f32),
                false => Source {
                    part: None,
                    ..form.sources[place]
                }
                .values(wave, Type::F32, 0, 0)
                .map(f32::take),
            });
            let results = std::array::from_fn(|lane| a[lane] * b[lane] + c[lane]).map(|sum| {
                if code == 32 {
                    sum.give()
                } else {
                    Half(sum.into()).give()
                }
            });
            form.store(
                wave,
                if code == 32 { Type::F32 } else { Type::F16 },
                results,
                wave.exec(),
            );
        },
    )
}
