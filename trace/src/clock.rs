//! Turns a process's ticks into nanoseconds, along the line through its clock pairs.

use hsatap_format::entry::Clock;

/// A slope is a fixed-point number with this many bits after the point.
const SLOPE_BITS: u32 = 40;

/// The pairs, by ticks.
#[derive(Default)]
pub struct Timeline {
    pairs: Vec<Clock>,
}

/// One straight piece of a timeline.
#[derive(Clone, Copy, Default)]
pub struct Piece {
    /// Where it begins.
    ticks: u64,
    /// How many ticks it covers.
    len: u64,
    /// The time at its beginning.
    time: u64,
    /// Nanoseconds for each tick.
    slope: u64,
}

fn slope_between(from: &Clock, to: &Clock) -> u64 {
    let scaled_time = u128::from(to.time - from.time) << SLOPE_BITS;
    (scaled_time / u128::from(to.ticks - from.ticks)) as u64
}

#[inline(always)]
fn nanoseconds(ticks: u64, slope: u64) -> u64 {
    ((u128::from(ticks) * u128::from(slope)) >> SLOPE_BITS) as u64
}

impl Timeline {
    /// `None` if there are too few pairs to tell the rate. `shift` is added to every time.
    pub fn new(pairs: &[Clock], shift: i64) -> Option<Self> {
        let mut pairs = pairs.to_vec();
        for pair in &mut pairs {
            pair.time = pair.time.saturating_add_signed(shift);
        }
        pairs.sort_unstable_by_key(|pair| (pair.ticks, pair.time));
        // The line must not be vertical, or go back in time.
        pairs.dedup_by(|later, earlier| later.ticks == earlier.ticks || later.time < earlier.time);
        (pairs.len() >= 2).then_some(Self { pairs })
    }

    /// Converts ticks. `piece` is kept from one call to the next, which spares most a search.
    #[inline(always)]
    pub fn time(&self, piece: &mut Piece, ticks: u64) -> u64 {
        // Ticks before the piece wrap around, and so fail this test too.
        if ticks.wrapping_sub(piece.ticks) >= piece.len {
            *piece = self.piece_at(ticks);
        }
        let elapsed = nanoseconds(ticks.wrapping_sub(piece.ticks), piece.slope);
        piece.time.wrapping_add(elapsed)
    }

    /// The last ticks that are not after a time.
    pub fn ticks_at(&self, time: u64) -> u64 {
        let time_of = |ticks| self.time(&mut Piece::default(), ticks);
        let mut ticks = 0;
        // No clock reaches the top bits, with which the arithmetic would wrap around.
        for bit in (0..60).rev() {
            if time_of(ticks | 1 << bit) <= time {
                ticks |= 1 << bit;
            }
        }
        ticks
    }

    /// Outside the pairs, the rate is that between the first and the last.
    #[cold]
    fn piece_at(&self, ticks: u64) -> Piece {
        let [first, .., last] = &self.pairs[..] else {
            return Piece::default();
        };
        let overall_slope = slope_between(first, last);

        if ticks < first.ticks {
            let len = first.ticks - ticks;
            return Piece {
                ticks,
                len,
                time: first.time.saturating_sub(nanoseconds(len, overall_slope)),
                slope: overall_slope,
            };
        }
        if ticks >= last.ticks {
            return Piece {
                ticks: last.ticks,
                len: u64::MAX - last.ticks,
                time: last.time,
                slope: overall_slope,
            };
        }

        let next = self.pairs.partition_point(|pair| pair.ticks <= ticks);
        let from = &self.pairs[next - 1];
        let to = &self.pairs[next];
        Piece {
            ticks: from.ticks,
            len: to.ticks - from.ticks,
            time: from.time,
            slope: slope_between(from, to),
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
        let timeline = Timeline::new(&pairs, 10).unwrap();
        let mut piece = Piece::default();
        let times = [2000, 4000, 6000, 0].map(|ticks| timeline.time(&mut piece, ticks));
        assert_eq!(times, [5510, 7510, 10010, 4010]);
        assert!(Timeline::new(&pairs[..1], 0).is_none());
    }
}
