//! Turns a process's ticks into nanoseconds, along the line through its clock pairs.

use hsatap_format::entry::Clock;

/// The pairs, by ticks.
#[derive(Default)]
pub struct Timeline {
    pairs: Vec<(u64, u64)>,
}

/// One straight piece of a timeline.
#[derive(Clone, Copy, Default)]
pub struct Piece {
    ticks: u64,
    len: u64,
    time: u64,
    /// Nanoseconds for 2^40 ticks.
    slope: u64,
}

fn slope((from_ticks, from): (u64, u64), (to_ticks, to): (u64, u64)) -> u64 {
    ((u128::from(to - from) << 40) / u128::from(to_ticks - from_ticks)) as u64
}

impl Timeline {
    /// `None` if there are too few pairs to tell the rate. `shift` is added to every time.
    pub fn new(pairs: &[Clock], shift: i64) -> Option<Self> {
        let mut pairs: Vec<_> = pairs
            .iter()
            .map(|pair| (pair.ticks, pair.time.saturating_add_signed(shift)))
            .collect();
        pairs.sort_unstable();
        pairs.dedup_by(|later, earlier| later.0 == earlier.0 || later.1 < earlier.1);
        (pairs.len() >= 2).then_some(Self { pairs })
    }

    /// Converts ticks. `piece` is kept from one call to the next.
    #[inline(always)]
    pub fn time(&self, piece: &mut Piece, ticks: u64) -> u64 {
        if ticks.wrapping_sub(piece.ticks) >= piece.len {
            *piece = self.piece_at(ticks);
        }
        let elapsed = (u128::from(ticks.wrapping_sub(piece.ticks)) * u128::from(piece.slope)) >> 40;
        piece.time.wrapping_add(elapsed as u64)
    }

    /// Outside the pairs, the rate is that between the first and the last.
    #[cold]
    fn piece_at(&self, ticks: u64) -> Piece {
        let [first, .., last] = self.pairs[..] else {
            return Piece::default();
        };
        let overall = slope(first, last);
        match self.pairs.partition_point(|pair| pair.0 <= ticks) {
            0 => {
                let back = (u128::from(first.0 - ticks) * u128::from(overall)) >> 40;
                Piece {
                    ticks,
                    len: first.0 - ticks,
                    time: first.1.saturating_sub(back as u64),
                    slope: overall,
                }
            }
            next if next == self.pairs.len() => Piece {
                ticks: last.0,
                len: u64::MAX - last.0,
                time: last.1,
                slope: overall,
            },
            next => {
                let (from, to) = (self.pairs[next - 1], self.pairs[next]);
                Piece {
                    ticks: from.0,
                    len: to.0 - from.0,
                    time: from.1,
                    slope: slope(from, to),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_follow_a_changing_rate() {
        let pairs =
            [(1000, 5000), (3000, 6000), (5000, 9000)].map(|(ticks, time)| Clock { ticks, time });
        let (timeline, mut piece) = (Timeline::new(&pairs, 10).unwrap(), Piece::default());
        let times = [2000, 4000, 6000, 0].map(|ticks| timeline.time(&mut piece, ticks));
        assert_eq!(times, [5510, 7510, 10010, 4010]);
        assert!(Timeline::new(&pairs[..1], 0).is_none());
    }
}
