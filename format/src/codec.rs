//! Shrinks a chunk's records fast enough to keep up with a thread that does nothing but call.
//!
//! Each record is coded against the previous one with the same op. Ops, times and values go to
//! three streams, which a general compressor shrinks further after the run.

use crate::field::{put_varint, take_varint};
use crate::record::{CHUNK_WORDS, OPS, Record, Records};

const SAME: u64 = 0;
const CHANGED: u64 = 1;
const RESIZED: u64 = 2;

/// The decoder keeps a copy of a body of up to this many words.
const SHORT: usize = 8;
/// Every word of a chunk fits in a stream, as ten bytes.
const STREAM_LEN: usize = CHUNK_WORDS * 10;

/// Where the latest record with some op is.
#[derive(Clone, Copy)]
struct Latest {
    op: u16,
    body: usize,
    len: usize,
}

/// Buffers that are reused from one chunk to the next.
#[derive(Default)]
pub struct Encoder {
    /// For each op, one more than its place in `latest`.
    slots: Vec<u16>,
    latest: Vec<Latest>,
    streams: [Vec<u8>; 3],
}

/// A buffer that is large enough, and how much of it is used.
struct Stream<'a>(&'a mut [u8], usize);

impl Stream<'_> {
    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.0[self.1] = byte;
        self.1 += 1;
    }

    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Puts the changes of up to eight words, and returns the mask of those that changed.
    #[inline(always)]
    fn changes<'w>(&mut self, before: impl Iterator<Item = &'w u64>, words: &[u64]) -> u8 {
        let mut mask = 0;
        for (bit, (word, old)) in words.iter().zip(before).enumerate() {
            let change = word.wrapping_sub(*old) as i64;
            if change != 0 {
                mask |= 1 << bit;
                self.varint((change << 1 ^ change >> 63) as u64);
            }
        }
        mask
    }
}

impl Encoder {
    /// Codes the records at the start of `words`, with times counted from `time`.
    pub fn encode(&mut self, words: &[u64], mut time: u64) -> Vec<u8> {
        if self.slots.is_empty() {
            (self.slots, self.streams) = (vec![0; OPS], [(); 3].map(|()| vec![0; STREAM_LEN]));
        }
        let [mut ops, mut times, mut values] =
            self.streams.each_mut().map(|bytes| Stream(bytes, 0));
        let mut at = 2;
        for Record { op, time: now, body } in Records(&words[..words.len().min(CHUNK_WORDS)]) {
            let Some(slot) = self.slots.get_mut(usize::from(op)) else { break };
            let fresh = *slot == 0;
            if fresh {
                self.latest.push(Latest { op, body: 0, len: 0 });
                *slot = self.latest.len() as u16;
            }
            let index = usize::from(*slot - 1);
            let latest = &mut self.latest[index];
            let before = &words[latest.body..][..latest.len];
            let (control, resized) = ((index as u64) << 2, before.len() != body.len());
            if !fresh && !resized && body.len() <= 8 {
                let mask = values.changes(before.iter(), body);
                if mask == 0 {
                    ops.varint(control | SAME);
                } else {
                    ops.varint(control | CHANGED);
                    ops.byte(mask);
                }
            } else {
                let mode = if resized {
                    RESIZED
                } else if before == body {
                    SAME
                } else {
                    CHANGED
                };
                ops.varint(control | mode);
                if fresh {
                    ops.varint(op.into());
                }
                if resized {
                    ops.varint(body.len() as u64);
                }
                let mut before = before.iter().chain(std::iter::repeat(&0));
                for group in body.chunks(8).filter(|_| mode != SAME) {
                    ops.byte(values.changes(&mut before, group));
                }
            }
            times.varint(now.wrapping_sub(time));
            (latest.body, latest.len, time) = (at, body.len(), now);
            at += body.len() + 2;
        }
        let mut out = Vec::with_capacity(ops.1 + times.1 + values.1 + 8);
        put_varint(&mut out, ops.1 as u64);
        put_varint(&mut out, times.1 as u64);
        [ops, times, values].iter().for_each(|stream| out.extend_from_slice(&stream.0[..stream.1]));
        self.latest.drain(..).for_each(|latest| self.slots[usize::from(latest.op)] = 0);
        out
    }
}

/// Restores into `words` what [`Encoder::encode`] was given, without the check sums.
/// Returns `None` if the bytes are malformed.
pub fn decode(mut bytes: &[u8], mut time: u64, words: &mut Vec<u64>) -> Option<()> {
    let (ops_len, times_len) = (take_varint(&mut bytes)?, take_varint(&mut bytes)?);
    let (mut ops, rest) = bytes.split_at_checked(ops_len.try_into().ok()?)?;
    let (mut times, mut values) = rest.split_at_checked(times_len.try_into().ok()?)?;
    let mut all: Vec<(Latest, [u64; SHORT])> = Vec::with_capacity(64);
    // The slack lets short bodies be copied as one fixed-size block.
    words.resize(CHUNK_WORDS + 2 + SHORT, 0);
    let (room, mut at) = (&mut words[..], 0);
    while !ops.is_empty() {
        let control = take_varint(&mut ops)?;
        let (index, mode) = ((control >> 2) as usize, control & 3);
        if index == all.len() {
            let op = take_varint(&mut ops).filter(|op| *op < OPS as u64)? as u16;
            all.push((Latest { op, body: 0, len: 0 }, [0; SHORT]));
        }
        let (latest, short) = all.get_mut(index)?;
        let len = if mode == RESIZED { take_varint(&mut ops)? as u16 as usize } else { latest.len };
        let body = at + 2;
        if body + len > CHUNK_WORDS {
            return None;
        }
        time = time.wrapping_add(take_varint(&mut times)?);
        let [header, stamp, block @ ..] = room[at..].first_chunk_mut::<{ 2 + SHORT }>()?;
        (*header, *stamp) = (u64::from(latest.op) | (len as u64 + 2) << 16, time);
        if len <= SHORT && mode != RESIZED {
            // Reading back what has just been written in other widths would stall the processor.
            *block = *short;
            let mut mask = if mode == SAME || len == 0 { 0 } else { *ops.split_off_first()? };
            while mask != 0 {
                let place = Some(mask.trailing_zeros() as usize).filter(|place| *place < len)?;
                short[place] = changed(short[place], take_varint(&mut values)?);
                (block[place], mask) = (short[place], mask & (mask - 1));
            }
        } else {
            let kept = len.min(latest.len);
            room.copy_within(latest.body..latest.body + kept, body);
            room[body + kept..body + len].fill(0);
            if mode != SAME {
                take_changes(&mut ops, &mut values, &mut room[body..body + len])?;
            }
            if len <= SHORT {
                short[..len].copy_from_slice(&room[body..body + len]);
            }
        }
        (latest.body, latest.len, at) = (body, len, body + len);
    }
    words.truncate(at);
    Some(())
}

#[inline(always)]
fn changed(word: u64, zigzag: u64) -> u64 {
    word.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg())
}

#[inline(always)]
fn take_changes(masks: &mut &[u8], values: &mut &[u8], body: &mut [u64]) -> Option<()> {
    for group in body.chunks_mut(8) {
        let mut mask = *masks.split_off_first()?;
        while mask != 0 {
            let word = group.get_mut(mask.trailing_zeros() as usize)?;
            *word = changed(*word, take_varint(values)?);
            mask &= mask - 1;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::push;

    fn sample(random: &mut fastrand::Rng) -> Vec<u64> {
        let (mut words, mut time) = (Vec::new(), 5000u64);
        for _ in 0..random.usize(..200) {
            let op = random.u16(..40) * 200;
            let len = if random.u8(..8) == 0 { random.usize(..30) } else { usize::from(op) % 11 };
            let values = [0, 1, u64::MAX, 1 << 63, random.u64(..)];
            let body: Vec<u64> = (0..len).map(|_| values[random.usize(..5)]).collect();
            time = time.wrapping_add_signed(random.i64(-5..1000));
            push(&mut words, op, time, &body);
        }
        words
    }

    #[test]
    fn chunks_round_trip() {
        let (mut random, mut encoder) = (fastrand::Rng::with_seed(1), Encoder::default());
        let mut decoded = Vec::new();
        for _ in 0..500 {
            let words = sample(&mut random);
            decode(&encoder.encode(&words, 4000), 4000, &mut decoded).unwrap();
            assert!(Records(&decoded).eq(Records(&words)));
        }
    }

    #[test]
    fn damaged_bytes_never_outgrow_a_chunk() {
        let (mut random, mut decoded) = (fastrand::Rng::with_seed(2), Vec::new());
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
