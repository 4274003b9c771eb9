//! The encodings of vector instructions. Each gives an operation's code and a [`Form`].

mod build;
mod form;
mod ops;

use build::{FIRST_ARITHMETIC, build, writes_mask};
use form::{Form, Part, Rest, Shuffle, Source, Usage};

use crate::half::Half;
use crate::instruction::{Bits, Instruction};
use crate::lane::{Lane, Type};
use crate::wave::{LITERAL, VCC, VECTOR, Wave};

// As the first operand, these say that the second word has that operand and more modifiers.
const SDWA: u16 = 249;
const DPP: u16 = 250;

const FIRST_UNARY: u16 = 0x140;
const MADMK_F32: u16 = 0x117;
const MADAK_F32: u16 = 0x118;

/// The one-word encodings VOPC, VOP1 and VOP2, with their SDWA and DPP extensions.
pub fn short(bits: Bits) -> Option<Instruction> {
    let code = match bits.at(30, 25) {
        0x3e => bits.at(24, 17),
        0x3f => FIRST_UNARY + bits.at(16, 9),
        binary => FIRST_ARITHMETIC + binary,
    };
    let first = bits.at(8, 0);
    let second = VECTOR + bits.at(16, 9);
    let third = match code {
        MADMK_F32 | MADAK_F32 => LITERAL,
        _ => VCC,
    };
    let has_second_word = third == LITERAL || [SDWA, DPP, LITERAL].contains(&first);
    let mut form = Form {
        len: if has_second_word { 8 } else { 4 },
        sources: [first, second, third].map(Source::plain),
        literal: bits.literal(),
        to: bits.at(24, 17),
        mask_to: VCC,
        ..Form::default()
    };
    match first {
        SDWA => add_sdwa(&mut form, code, bits),
        DPP => add_dpp(&mut form, bits),
        _ => {}
    }
    build(code, form)
}

/// SDWA lets an instruction read and write bytes and halves of registers.
fn add_sdwa(form: &mut Form, code: u16, bits: Bits) {
    // Each source has a byte of modifiers, which starts at the bit `low`.
    let source = |register: u16, low: u32| Source {
        operand: register + if bits.is_set(low + 7) { 0 } else { VECTOR },
        part: Part::selected_by(bits.at(low + 2, low)),
        extends_sign: bits.is_set(low + 3),
        negate: bits.is_set(low + 4),
        absolute: bits.is_set(low + 5),
    };
    form.sources[0] = source(bits.at(39, 32), 48);
    form.sources[1] = source(bits.at(16, 9), 56);

    if code >= FIRST_ARITHMETIC {
        form.part = Part::selected_by(bits.at(42, 40));
        form.rest = match bits.at(44, 43) {
            1 => Rest::Sign,
            2 => Rest::Kept,
            _ => Rest::Zeroes,
        };
        form.clamp = bits.is_set(45);
        form.scale = bits.at(47, 46);
    } else if bits.is_set(47) {
        form.mask_to = bits.at(46, 40);
    }
}

fn add_dpp(form: &mut Form, bits: Bits) {
    form.shuffle = Some(Shuffle(bits));
    form.sources[0].operand = VECTOR + bits.at(39, 32);
    for (source, bit) in form.sources.iter_mut().zip([52, 54]) {
        source.negate = bits.is_set(bit);
        source.absolute = bits.is_set(bit + 1);
    }
}

/// What the two-word encodings have in common.
fn long_form(bits: Bits, has_modifiers: bool) -> Form {
    let source = |place: u32| Source {
        operand: bits.at(40 + 9 * place, 32 + 9 * place),
        part: (has_modifiers && bits.is_set(11 + place)).then(|| Part::half(true)),
        absolute: has_modifiers && bits.is_set(8 + place),
        negate: bits.is_set(61 + place),
        extends_sign: false,
    };
    Form {
        len: 8,
        sources: [0, 1, 2].map(source),
        to: bits.at(7, 0),
        clamp: bits.is_set(15),
        ..Form::default()
    }
}

/// The VOP3 encoding.
pub fn long(bits: Bits) -> Option<Instruction> {
    let code = bits.at(25, 16);
    let mut form = long_form(bits, !writes_mask(code));
    form.scale = bits.at(60, 59);
    form.mask_to = if code < FIRST_ARITHMETIC {
        form.to
    } else {
        bits.at(14, 8)
    };
    // These operations on 16 bits write one half of their destination.
    if let 0x203..=0x207 = code {
        form.part = Some(Part::half(bits.is_set(14)));
        form.rest = Rest::Kept;
    }
    build(code, form)
}

/// The VOP3P encoding, whose operations work on both halves of a register.
pub fn packed(bits: Bits) -> Option<Instruction> {
    let code = bits.at(22, 16);
    let mut form = long_form(bits, true);
    let high_selectors = [59, 60, 14].map(|bit| bits.is_set(bit));
    match code {
        32 => return Some(mixed("v_mad_mix_f32", form, high_selectors, None)),
        33 | 34 => {
            let is_high = code == 34;
            let name = if is_high {
                "v_mad_mixhi_f16"
            } else {
                "v_mad_mixlo_f16"
            };
            return Some(mixed(name, form, high_selectors, Some(Part::half(is_high))));
        }
        _ => {}
    }
    let op = ops::packed(code)?;
    if form.clamp && op.result != Type::F16 {
        return None;
    }

    let mut low_form = form;
    let mut high_form = form;
    for (place, source) in form.sources.into_iter().enumerate() {
        low_form.sources[place].absolute = false;
        high_form.sources[place] = Source {
            part: high_selectors[place].then(|| Part::half(true)),
            // In this encoding, the bit for the absolute value negates the high half.
            negate: source.absolute,
            ..Source::plain(source.operand)
        };
    }
    // Each half is clamped by itself, and the whole is not.
    form.clamp = false;

    let run = move |form: &Form, wave: &mut Wave| {
        let [low, high] = [low_form, high_form].map(|half| {
            let values = half.compute(wave, &op).values;
            if half.clamp {
                values.map(|bits| half.adjust(bits, Type::F16))
            } else {
                values
            }
        });
        let words = std::array::from_fn(|lane| low[lane] | high[lane] << 16);
        form.store(wave, Type::Bits32, words, wave.exec());
    };
    Some(form.instruction(op.name, Usage::to_vector(op.operands.len()), run))
}

/// A multiply-add in `f32` whose operands may each be halves. So is its result, if it goes to a part.
fn mixed(name: &str, mut form: Form, is_half: [bool; 3], to_part: Option<Part>) -> Instruction {
    form.part = to_part;
    form.rest = Rest::Kept;
    form.instruction(name, Usage::to_vector(3), move |form, wave| {
        let [a, b, c] = std::array::from_fn(|place| {
            let mut source = form.sources[place];
            if is_half[place] {
                let halves = source.values(wave, Type::F16, 0, 0);
                halves.map(|bits| Half::from_raw(bits).0 as f32)
            } else {
                source.part = None;
                source.values(wave, Type::F32, 0, 0).map(f32::from_raw)
            }
        });
        let sums = std::array::from_fn(|lane| a[lane] * b[lane] + c[lane]);
        if to_part.is_some() {
            let halves = sums.map(|sum: f32| Half(sum.into()).to_raw());
            form.store(wave, Type::F16, halves, wave.exec());
        } else {
            form.store(wave, Type::F32, sums.map(f32::to_raw), wave.exec());
        }
    })
}
