//! Half-precision floats. Arithmetic on them is done in `f64`, and rounded once.

#[derive(Clone, Copy)]
pub struct Half(pub f64);

impl Half {
    pub fn from_bits(bits: u16) -> Self {
        let (exponent, fraction) = (u64::from(bits >> 10 & 31), u64::from(bits & 1023));
        let size = match exponent {
            0 => fraction as f64 / 16_777_216.0,
            31 => f64::from_bits(2047 << 52 | fraction << 42),
            _ => f64::from_bits((exponent + 1008) << 52 | fraction << 42),
        };
        Self(if bits >> 15 == 1 { -size } else { size })
    }

    /// Rounds to the nearest, and ties to even.
    pub fn to_bits(self) -> u16 {
        let (sign, size) = (u16::from(self.0.is_sign_negative()) << 15, self.0.abs());
        if size.is_nan() {
            return sign | 0x7e00;
        }
        let exponent = ((size.to_bits() >> 52) as i32 - 1023).clamp(-14, 16);
        let steps = (size * 2f64.powi(10 - exponent))
            .round_ties_even()
            .min(4096.0) as u32;
        sign | ((((exponent + 14) as u32) << 10) + steps).min(0x7c00) as u16
    }
}

#[cfg(test)]
mod tests {
    use super::Half;

    #[test]
    fn every_half_round_trips_and_ties_go_to_even() {
        assert!(
            (0..=u16::MAX)
                .filter(|bits| bits & 0x7fff <= 0x7c00)
                .all(|bits| Half::from_bits(bits).to_bits() == bits)
        );
        assert_eq!(
            [1.0, 2049.0, 2051.0, 65520.0, 1e9, 1e-9].map(|value| Half(value).to_bits()),
            [0x3c00, 0x6800, 0x6802, 0x7c00, 0x7c00, 0]
        );
    }
}
