//! Where a rocRoller kernel has the parts of its problem.
//!
//! Its metadata numbers the tensors and scalars, and leaves out whatever the kernel does not use.

use std::collections::BTreeMap;

use super::arguments::Arguments;
use super::problem::{Epilogue, Problem};
use crate::name::Name;

/// What the arguments say of one tensor. Its first dimension is the rows, after any transposition.
#[derive(Clone, Copy, Default)]
struct Tensor {
    address: Option<u64>,
    sizes: [Option<u32>; 2],
    strides: [Option<u32>; 2],
}

impl Tensor {
    fn strides(&self, trans: char) -> Option<[u32; 2]> {
        let leading = self.strides[usize::from(trans == 'N')]?;
        Some([leading, 0])
    }
}

pub fn read_problem(arguments: &Arguments, name: &Name) -> Option<Problem> {
    let mut tensors = BTreeMap::<u32, Tensor>::new();
    let mut scalars = BTreeMap::<u32, &[u8]>::new();
    for argument in &arguments.declared {
        let bytes = arguments.value_of(argument)?;
        let words = Vec::from_iter(argument.name.as_deref().unwrap_or_default().split('_'));
        match words[..] {
            ["user", _, "Value", number, ..] => {
                scalars.insert(number.parse().ok()?, bytes);
            }
            ["Tensor", number, ref part @ ..] => {
                read_part(
                    tensors.entry(number.parse().ok()?).or_default(),
                    part,
                    bytes,
                )?;
            }
            _ => {}
        }
    }

    // The tensors of scales lie between the inputs and the outputs.
    let [a, b, .., c, d] = Vec::from_iter(tensors.into_values())[..] else {
        return None;
    };
    let [alpha, beta] = Vec::from_iter(scalars.into_values())[..] else {
        return None;
    };
    let scalar_bits = |bytes| Some(name.types.compute.read(bytes)?.map(f64::to_bits));
    let problem = Problem {
        m: a.sizes[0].or(c.sizes[0]).or(d.sizes[0])?,
        n: b.sizes[1].or(c.sizes[1]).or(d.sizes[1])?,
        k: Some(a.sizes[1].or(b.sizes[0])?),
        batch: 1,
        trans: name.trans,
        types: name.types,
        strides: [
            a.strides(name.trans[0]),
            b.strides(name.trans[1]),
            c.strides('N'),
            d.strides('N'),
        ],
        pointer_array: false,
        in_place: c.address == d.address,
        epilogue: Epilogue::default(),
        has_amax: false,
        alpha_bits: scalar_bits(alpha)?,
        beta_bits: scalar_bits(beta)?,
        activation_bits: [0; 2],
    };
    problem.is_plausible().then_some(problem)
}

fn read_part(tensor: &mut Tensor, part: &[&str], bytes: &[u8]) -> Option<()> {
    let value = u64::from_le_bytes(*bytes.first_chunk()?);
    let (list, dimension) = match *part {
        ["pointer", ..] => {
            tensor.address = Some(value);
            return Some(());
        }
        ["size", dimension, ..] => (&mut tensor.sizes, dimension),
        ["stride", dimension, ..] => (&mut tensor.strides, dimension),
        _ => return Some(()),
    };
    // Scales that were laid out in tiles have more dimensions.
    if let Some(place) = list.get_mut(dimension.parse::<usize>().ok()?) {
        *place = Some(value.try_into().ok()?);
    }
    Some(())
}
