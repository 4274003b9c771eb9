//! The names of the kernels that hipBLASLt has rocRoller generate while it runs.
//!
//! ```text
//! RR_GEMM_TN_FP8_FP4_Half_Half_Float_SA_BE8M0_32_SB_BE8M0_32_WGT_256x128x128_UR_2
//!            ─┬─ ─┬─ ─┬── ─┬── ──┬── ───────────┬─────────── ──────┬────────
//!             A   B   C    D    sums          scales              tile
//! ```

use super::{Name, Types, parse_tile};
use crate::data_type::DataType;

const PREFIX: &str = "RR_GEMM_";
/// The feature that marks a name as rocRoller's.
pub(super) const MARK: &str = "RR";
/// The elements that share a scale, in names that do not say.
const USUAL_BLOCK: u32 = 32;

pub(super) fn parse(symbol: &str) -> Option<Name<'_>> {
    let words = Vec::from_iter(symbol.strip_prefix(PREFIX)?.split('_'));
    let (&[transposes, a, b, _c, d, sums], rest) = words.split_first_chunk()?;
    let [trans_a @ (b'N' | b'T'), trans_b @ (b'N' | b'T')] = *transposes.as_bytes() else {
        return None;
    };
    let tile_at = rest.iter().position(|word| *word == "WGT")?;
    let tile = *rest.get(tile_at + 1)?;
    Some(Name {
        trans: [trans_a.into(), trans_b.into()],
        types: Types {
            a: type_named(a)?,
            b: type_named(b)?,
            d: Some(type_named(d)?),
            compute: type_named(sums)?,
            math: None,
        },
        flags: "",
        features: [&[MARK], &rest[..tile_at]].concat(),
        tile: parse_tile(tile),
        parameters: vec![("MT", tile)],
    })
}

/// rocRoller writes `FP8` for our `f8`, and otherwise a name that is known.
fn type_named(word: &str) -> Option<DataType> {
    DataType::from_name(&word.replace("FP", "f"))
}

/// How many elements of `A` or `B` share a scale, if they are scaled by blocks.
pub(super) fn scale_block(features: &[&str], matrix: char) -> Option<u32> {
    let mark = format!("S{matrix}");
    let mut after = features.iter().skip_while(|word| **word != mark).skip(1);
    if !after.next()?.starts_with('B') {
        return None;
    }
    let stated = after.next().and_then(|word| word.parse().ok());
    Some(stated.unwrap_or(USUAL_BLOCK))
}
