//! A hash of words that takes one multiplication for each.

/// Combines two words. Both halves of the product are used, so every bit affects the whole result.
#[inline(always)]
pub fn mix(left: u64, right: u64) -> u64 {
    // Without these, which are digits of pi, a zero on one side would wipe out the other.
    let left = left ^ 0x243f_6a88_85a3_08d3;
    let right = right ^ 0x1319_8a2e_0370_7344;
    let product = u128::from(left) * u128::from(right);
    product as u64 ^ (product >> 64) as u64
}
