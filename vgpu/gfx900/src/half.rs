//! Half-precision floats. Arithmetic on them is done in `f64`, and rounded once.

const SIGN: u16 = 0x8000;
const INFINITY: u16 = 0x7c00;
const QUIET_NAN: u16 = 0x7e00;
/// The value of the lowest bit of a subnormal half, which is 2 to the power of -24.
const SUBNORMAL_STEP: f64 = 1.0 / 16_777_216.0;

#[derive(Clone, Copy)]
pub struct Half(pub f64);

impl Half {
    pub fn from_bits(bits: u16) -> Self {
        let exponent = u64::from(bits >> 10 & 31);
        let fraction = u64::from(bits & 1023);
        // An `f64` has 42 more bits of fraction, and its exponent's bias is larger by 1008.
        let magnitude = match exponent {
            0 => fraction as f64 * SUBNORMAL_STEP,
            31 => f64::from_bits(2047 << 52 | fraction << 42),
            _ => f64::from_bits((exponent + 1008) << 52 | fraction << 42),
        };
        let is_negative = bits & SIGN != 0;
        Self(if is_negative { -magnitude } else { magnitude })
    }

    /// Rounds to the nearest, and ties to even.
    pub fn to_bits(self) -> u16 {
        let sign = if self.0.is_sign_negative() { SIGN } else { 0 };
        let magnitude = self.0.abs();
        if magnitude.is_nan() {
            return sign | QUIET_NAN;
        }
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).clamp(-14, 16);
        // The steps include the leading bit, so adding them carries a rounding into the exponent.
        let steps = (magnitude * 2f64.powi(10 - exponent)).round_ties_even();
        let bits = (((exponent + 14) as u32) << 10) + steps.min(4096.0) as u32;
        sign | bits.min(INFINITY.into()) as u16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_that_is_a_number_round_trips() {
        for bits in (0..=u16::MAX).filter(|bits| bits & !SIGN <= INFINITY) {
            assert_eq!(Half::from_bits(bits).to_bits(), bits);
        }
    }

    #[test]
    fn ties_go_to_even_and_what_does_not_fit_to_infinity_or_zero() {
        assert_eq!(
            [1.0, 2049.0, 2051.0, 65520.0, 1e9, 1e-9].map(|value| Half(value).to_bits()),
            [0x3c00, 0x6800, 0x6802, INFINITY, INFINITY, 0]
        );
    }
}
