//! Shrinks a chunk's records fast enough to keep up with a thread that does nothing but call.
//!
//! Each record is coded against the previous one with the same op. Ops, times and values go to
//! three streams, which a general compressor shrinks further after the run.

use crate::field::{put_varint, take_varint};
use crate::record::{CHUNK_WORDS, OPS, Record, Records};

const SAME: u64 = 0;
const CHANGED: u64 = 1;
const RESIZED: u64 = 2;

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

impl Encoder {
    /// Codes the records at the start of `words`, with times counted from `time`.
    pub fn encode(&mut self, words: &[u64], mut time: u64) -> Vec<u8> {
        self.slots.resize(OPS, 0);
        let [ops, times, values] = &mut self.streams;
        let mut at = 2;
        for Record { op, time: now, body } in Records(words) {
            let Some(slot) = self.slots.get_mut(usize::from(op)) else { break };
            let fresh = *slot == 0;
            if fresh {
                self.latest.push(Latest { op, body: 0, len: 0 });
                *slot = self.latest.len() as u16;
            }
            let index = usize::from(*slot - 1);
            let latest = &mut self.latest[index];
            let before = &words[latest.body..][..latest.len];
            let mode = if before.len() != body.len() {
                RESIZED
            } else if before.iter().zip(body).all(|(a, b)| a == b) {
                SAME
            } else {
                CHANGED
            };
            put_varint(ops, (index as u64) << 2 | mode);
            if fresh {
                put_varint(ops, op.into());
            }
            if mode == RESIZED {
                put_varint(ops, body.len() as u64);
            }
            if mode != SAME {
                put_changes(ops, values, before, body);
            }
            put_varint(times, now.wrapping_sub(time));
            (latest.body, latest.len, time) = (at, body.len(), now);
            at += body.len() + 2;
        }
        let mut out = Vec::with_capacity(ops.len() + times.len() + values.len() + 8);
        put_varint(&mut out, ops.len() as u64);
        put_varint(&mut out, times.len() as u64);
        self.streams.iter_mut().for_each(|stream| out.append(stream));
        self.latest.drain(..).for_each(|latest| self.slots[usize::from(latest.op)] = 0);
        out
    }
}

/// For each eight words, a byte that marks the changed ones; and for each of those, the change.
#[inline]
fn put_changes(masks: &mut Vec<u8>, values: &mut Vec<u8>, before: &[u64], body: &[u64]) {
    for (group, words) in body.chunks(8).enumerate() {
        let mut mask = 0;
        for (bit, word) in words.iter().enumerate() {
            let change = word.wrapping_sub(*before.get(group * 8 + bit).unwrap_or(&0)) as i64;
            if change != 0 {
                mask |= 1 << bit;
                put_varint(values, (change << 1 ^ change >> 63) as u64);
            }
        }
        masks.push(mask);
    }
}

/// Restores into `words` what [`Encoder::encode`] was given, without the check sums.
/// Returns `None` if the bytes are malformed.
pub fn decode(mut bytes: &[u8], mut time: u64, words: &mut Vec<u64>) -> Option<()> {
    let (ops_len, times_len) = (take_varint(&mut bytes)?, take_varint(&mut bytes)?);
    let (mut ops, rest) = bytes.split_at_checked(ops_len.try_into().ok()?)?;
    let (mut times, mut values) = rest.split_at_checked(times_len.try_into().ok()?)?;
    let mut all: Vec<Latest> = Vec::with_capacity(64);
    // The slack lets short bodies be copied as one fixed-size block.
    words.resize(CHUNK_WORDS + 4, 0);
    let mut at = 0;
    while !ops.is_empty() {
        let control = take_varint(&mut ops)?;
        let (index, mode) = ((control >> 2) as usize, control & 3);
        if index == all.len() {
            let op = take_varint(&mut ops).filter(|op| *op < OPS as u64)? as u16;
            all.push(Latest { op, body: 0, len: 0 });
        }
        let latest = all.get_mut(index)?;
        let len = if mode == RESIZED { take_varint(&mut ops)? as u16 as usize } else { latest.len };
        let body = at + 2;
        if body + len > CHUNK_WORDS {
            return None;
        }
        if mode == RESIZED {
            let kept = len.min(latest.len);
            words.copy_within(latest.body..latest.body + kept, body);
            words[body + kept..body + len].fill(0);
        } else if len <= 4 {
            words.copy_within(latest.body..latest.body + 4, body);
        } else {
            words.copy_within(latest.body..latest.body + len, body);
        }
        time = time.wrapping_add(take_varint(&mut times)?);
        words[at] = u64::from(latest.op) | (len as u64 + 2) << 16;
        words[at + 1] = time;
        if mode != SAME {
            take_changes(&mut ops, &mut values, &mut words[body..body + len])?;
        }
        (latest.body, latest.len, at) = (body, len, body + len);
    }
    words.truncate(at);
    Some(())
}

#[inline]
fn take_changes(masks: &mut &[u8], values: &mut &[u8], body: &mut [u64]) -> Option<()> {
    for group in body.chunks_mut(8) {
        let mut mask = *masks.split_off_first()?;
        while mask != 0 {
            let word = group.get_mut(mask.trailing_zeros() as usize)?;
            let change = take_varint(values)?;
            *word = word.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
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
            let len = if random.u8(..8) == 0 { random.usize(..30) } else { usize::from(op) % 7 };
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
