//! Where a main kernel has the parts of its problem.
//!
//! The metadata of an assembly kernel names each argument. That of a kernel that was compiled from
//! source names none, and they are told by their order.

use super::Place;
use super::arguments::Arguments;
use super::problem::{C, D, Epilogue, Problem};
use crate::data_type::DataType;
use crate::name::Name;

/// The value of a scalar of any type that a kernel has no argument for.
const ZERO: &[u8] = &[0; 16];

/// The values that every layout has.
struct Fields<'a> {
    /// M, N, the batch count and K.
    sizes: [u32; 4],
    /// The leading dimension and batch stride of A, B, C and D.
    strides: [[u32; 2]; 4],
    alpha: &'a [u8],
    beta: &'a [u8],
    in_place: bool,
}

/// The problem in a main kernel's arguments, if they have a known layout and make sense in it.
pub fn read_problem(arguments: &Arguments, name: &Name) -> Option<Problem> {
    let mut names = arguments
        .declared
        .iter()
        .filter_map(|argument| argument.name.as_deref());
    let fields = if names.any(|name| name.starts_with("SizesSum")) {
        fields_by_name(arguments)?
    } else {
        fields_by_position(arguments, name)?
    };

    let [m, n, batch, k] = fields.sizes;
    let alpha = read_scalar(fields.alpha, name)?;
    let beta = read_scalar(fields.beta, name)?;
    // With alpha 0 no product is needed, and rocBLAS passes 0 whatever K was.
    let is_k_hidden = k == 0 && alpha == [0.0; 2];

    let mut problem = Problem {
        m,
        n,
        k: (!is_k_hidden).then_some(k),
        batch,
        trans: name.trans,
        types: name.types,
        strides: fields.strides.map(Some),
        pointer_array: name.has("GB") || Place::of(arguments) == Place::PointerArrays,
        in_place: fields.in_place,
        epilogue: read_epilogue(arguments),
        alpha_bits: alpha.map(f64::to_bits),
        beta_bits: beta.map(f64::to_bits),
        has_amax: arguments.is_set("AddrAmaxOut"),
        activation_bits: ["activationAlpha", "activationBeta"].map(|which| {
            let value = arguments
                .named(which)
                .and_then(|bytes| name.types.compute.read(bytes));
            value.map_or(0, |[real, _]| real.to_bits())
        }),
    };
    if is_reduced_in_parallel(arguments) {
        problem.strides[C] = None;
        problem.strides[D] = None;
        problem.in_place = false;
    }
    problem.is_plausible().then_some(problem)
}

/// A stream-K kernel that is given no flags to wait on writes its parts to a workspace, which takes
/// the place of C and D. A later kernel sums them.
fn is_reduced_in_parallel(arguments: &Arguments) -> bool {
    let has_flags = arguments.named("AddressFlags").is_some();
    has_flags && !arguments.is_set("AddressFlags") && arguments.named("Gemm info").is_some()
}

fn fields_by_name<'a>(arguments: &Arguments<'a>) -> Option<Fields<'a>> {
    let mut sizes = arguments.list("SizesFree", "SizesFree");
    sizes.extend(arguments.list("SizesSum", "SizesSum"));

    // A kernel with explicit first strides has three words, of which the last two matter.
    let strides_of = |matrix: &str| {
        let strides = arguments.list(&format!("Strides{matrix}"), &format!("stride{matrix}"));
        strides.last_chunk().copied()
    };
    let address_of = |matrix: &str| {
        let address = arguments.named(&format!("Address{matrix}"));
        address.or_else(|| arguments.named(matrix))
    };

    Some(Fields {
        sizes: sizes.try_into().ok()?,
        strides: [
            strides_of("A")?,
            strides_of("B")?,
            strides_of("C")?,
            strides_of("D")?,
        ],
        alpha: arguments.named("alpha")?,
        beta: arguments.named("beta").unwrap_or(ZERO),
        in_place: address_of("C") == address_of("D"),
    })
}

/// The order is D, C, A and B; perhaps their offsets; alpha and beta; their strides; and the sizes.
fn fields_by_position<'a>(arguments: &Arguments<'a>, name: &Name) -> Option<Fields<'a>> {
    // Old source kernels start with the lengths of the tensors.
    let values: Vec<&[u8]> = arguments
        .declared
        .iter()
        .skip_while(|argument| argument.kind != "global_buffer")
        .map_while(|argument| arguments.value_of(argument))
        .collect();
    let (&[d, c, _, _], mut rest) = values.split_first_chunk()?;

    // Newer kernels that take arrays of pointers take an offset for each.
    if name.has("GB") && rest.iter().take(4).all(|value| value.len() == 8) {
        rest = rest.get(4..)?;
    }
    let (&[alpha, beta], rest) = rest.split_first_chunk()?;
    let mut words = rest
        .iter()
        .map_while(|&value| Some(u32::from_le_bytes(value.try_into().ok()?)));

    // The flag `Ic` gives C and D a stride between rows too, and `I` does so for A and B.
    let outputs_have_three = name.flags.contains("Ic");
    let inputs_have_three = name.flags.replace("Ic", "").contains('I');
    let d_strides = take_strides(&mut words, outputs_have_three)?;
    let c_strides = take_strides(&mut words, outputs_have_three)?;
    let a_strides = take_strides(&mut words, inputs_have_three)?;
    let b_strides = take_strides(&mut words, inputs_have_three)?;

    Some(Fields {
        sizes: [words.next()?, words.next()?, words.next()?, words.next()?],
        strides: [a_strides, b_strides, c_strides, d_strides],
        alpha,
        beta,
        in_place: c == d,
    })
}

fn take_strides(words: &mut impl Iterator<Item = u32>, has_three: bool) -> Option<[u32; 2]> {
    if has_three {
        words.next()?;
    }
    Some([words.next()?, words.next()?])
}

/// Alpha or beta. Old `HB` kernels that sum in f32 still take them as f16.
fn read_scalar(bytes: &[u8], name: &Name) -> Option<[f64; 2]> {
    let types = &name.types;
    types.compute.read(bytes).or_else(|| types.a.read(bytes))
}

fn read_epilogue(arguments: &Arguments) -> Epilogue {
    let bias_type = arguments
        .word("biasType")
        .filter(|_| arguments.is_set("bias"));
    let is_scaled = |what| arguments.is_set(&format!("AddressScale{what}"));
    Epilogue {
        bias: bias_type.and_then(|number| DataType::from_number(number.into())),
        activation: arguments.word("activationType").unwrap_or(0),
        scaled: ["A", "B", "C", "D", "AlphaVec"].map(is_scaled),
        aux: arguments.is_set("E"),
    }
}
