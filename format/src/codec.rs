//! Shrinks a chunk's records fast enough to keep up with a thread that does nothing but call.
//!
//! Each record is coded against the previous one with the same op. Ops, times and values go to
//! three streams, which a general compressor shrinks further after the run.
//!
//! Nearly every record is short, and as long as the previous one of its op. Each direction has a
//! tight loop for those, and a function for all the others.

mod decoder;
mod encoder;

pub use decoder::decode;
pub use encoder::Encoder;

// A record starts with a control number: its op's place among the ops seen so far, times 4, plus
// one of these modes.

/// The body is that of the previous record with this op.
const SAME: usize = 0;
/// For each eight words a mask says which differ, and their differences are among the values.
const CHANGED: usize = 1;
/// The same, after a new length.
const RESIZED: usize = 2;
/// Differences would hide text from the general compressor, so a long new body goes in as it is.
const VERBATIM: usize = 3;

/// A short body has up to this many words, and so one mask.
const SHORT: usize = 8;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{CHUNK_WORDS, OPS, Records, push};

    fn sample(random: &mut fastrand::Rng) -> Vec<u64> {
        let mut words = Vec::new();
        let mut time = 5000u64;
        for _ in 0..random.usize(..200) {
            let op = random.u16(..40) * 200;
            let len = if random.u8(..8) == 0 {
                random.usize(..60)
            } else {
                usize::from(op) % 41
            };
            let values = [0, 1, u64::MAX, 1 << 63, random.u64(..)];
            let variety = random.usize(1..=values.len());
            let body: Vec<u64> = (0..len).map(|_| values[random.usize(..variety)]).collect();
            time = time.wrapping_add_signed(random.i64(-5..1000));
            push(&mut words, op, time, &body);
        }
        words
    }

    #[test]
    fn chunks_round_trip() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut encoder = Encoder::default();
        let mut decoded = Vec::new();
        for _ in 0..500 {
            let words = sample(&mut random);
            decode(&encoder.encode(&words, 4000), 4000, &mut decoded).unwrap();
            assert!(Records(&decoded).eq(Records(&words)));
        }
    }

    #[test]
    fn full_chunks_of_the_costliest_records_round_trip() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut decoded = Vec::new();
        for len in [0, SHORT, 4 * SHORT, CHUNK_WORDS - 2] {
            let mut words = Vec::new();
            while words.len() + len + 2 <= CHUNK_WORDS {
                let body = Vec::from_iter((0..len).map(|_| random.u64(..)));
                push(&mut words, random.u16(..OPS as u16), random.u64(..), &body);
            }
            decode(&Encoder::default().encode(&words, 0), 0, &mut decoded).unwrap();
            assert!(Records(&decoded).eq(Records(&words)));
        }
    }

    #[test]
    fn damaged_bytes_never_outgrow_a_chunk() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut decoded = Vec::new();
        let mut refused = 0;
        for _ in 0..2000 {
            let mut bytes = Encoder::default().encode(&sample(&mut random), 0);
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            match decode(&bytes, 0, &mut decoded) {
                Some(()) => assert!(decoded.len() <= CHUNK_WORDS),
                None => refused += 1,
            }
        }
        assert!(refused > 100);
    }
}
