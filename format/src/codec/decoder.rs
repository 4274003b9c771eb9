//! From three streams back to a chunk's words.

use super::{CHANGED, RESIZED, SAME, SHORT, VERBATIM};
use crate::field::take_varint;
use crate::record::{CHUNK_WORDS, OPS};

/// The slack lets a short record be written as one block of fixed size.
type Room = [u64; CHUNK_WORDS + 2 + SHORT];

/// The latest record with some op.
#[derive(Clone, Copy, Default)]
struct Latest {
    header: u64,
    len: usize,
    /// Where its body starts, if that is long.
    body: usize,
    short: [u64; SHORT],
}

/// What is left of each stream.
#[derive(Clone, Copy)]
struct Streams<'a> {
    ops: &'a [u8],
    values: &'a [u8],
}

/// Restores into `words` what [`Encoder::encode`](super::Encoder::encode) was given, without the
/// check sums. Returns `None` if the bytes are malformed.
pub fn decode(mut bytes: &[u8], mut time: u64, words: &mut Vec<u64>) -> Option<()> {
    let ops_len = take_varint(&mut bytes)?;
    let times_len = take_varint(&mut bytes)?;
    let (mut ops, rest) = bytes.split_at_checked(ops_len.try_into().ok()?)?;
    let (mut times, mut values) = rest.split_at_checked(times_len.try_into().ok()?)?;

    let mut all: Vec<Latest> = Vec::with_capacity(64);
    words.resize(size_of::<Room>() / 8, 0);
    let room: &mut Room = words.first_chunk_mut()?;
    let mut at = 0;

    while let [control, rest @ ..] = ops {
        if at > CHUNK_WORDS {
            return None;
        }
        time = time.wrapping_add(take_varint(&mut times)?);
        let index = usize::from(control >> 2);
        let mode = usize::from(control & 3);

        // The usual record has a control number of one byte, and a short body of unchanged length.
        let Some(latest) = all
            .get_mut(index)
            .filter(|latest| *control < 0x80 && mode <= CHANGED && latest.len <= SHORT)
        else {
            let taken = take_other(Streams { ops, values }, &mut all, room, at, time)?;
            ops = taken.rest.ops;
            values = taken.rest.values;
            at = taken.end;
            continue;
        };
        ops = rest;
        let [header, stamp, block @ ..] = room[at..].first_chunk_mut::<{ 2 + SHORT }>()?;
        // The changes go to both copies: to read back in other widths what has just been written
        // would stall the processor.
        *header = latest.header;
        *stamp = time;
        *block = latest.short;
        if mode == CHANGED {
            let mut mask = *ops.split_off_first()?;
            while mask != 0 {
                let place = mask.trailing_zeros() as usize % SHORT;
                let word = changed(latest.short[place], take_varint(&mut values)?);
                latest.short[place] = word;
                block[place] = word;
                mask &= mask - 1;
            }
        }
        at += latest.len + 2;
    }
    words.truncate(at);
    (at <= CHUNK_WORDS).then_some(())
}

/// How far the decoding has come after one record.
struct Taken<'a> {
    rest: Streams<'a>,
    /// Where the record ends among the words.
    end: usize,
}

/// Restores any record. It is kept out of line, so that the loop for usual records stays small.
#[inline(never)]
fn take_other<'a>(
    Streams {
        mut ops,
        mut values,
    }: Streams<'a>,
    all: &mut Vec<Latest>,
    room: &mut Room,
    at: usize,
    time: u64,
) -> Option<Taken<'a>> {
    let control = take_varint(&mut ops)? as usize;
    let index = control >> 2;
    let mode = control & 3;

    // The first record with some op gives that op's number.
    if index == all.len() {
        let op = take_varint(&mut ops).filter(|op| *op < OPS as u64)?;
        all.push(Latest {
            header: op,
            ..Latest::default()
        });
    }
    let latest = all.get_mut(index)?;
    let len = if mode >= RESIZED {
        take_varint(&mut ops)? as u16 as usize
    } else {
        latest.len
    };

    let (earlier, rest) = room[..CHUNK_WORDS].split_at_mut(at);
    let [header, stamp, body @ ..] = rest.get_mut(..len + 2)? else {
        return None;
    };
    if mode == VERBATIM {
        let given = values.split_off(..8 * len)?.as_chunks().0;
        for (word, bytes) in body.iter_mut().zip(given) {
            *word = u64::from_le_bytes(*bytes);
        }
    } else {
        let before = if latest.len <= SHORT {
            &latest.short
        } else {
            &earlier[latest.body..]
        };
        let kept = len.min(latest.len);
        body[..kept].copy_from_slice(&before[..kept]);
        body[kept..].fill(0);
        if mode != SAME {
            take_changes(&mut ops, &mut values, body)?;
        }
    }

    if len <= SHORT {
        latest.short[..len].copy_from_slice(body);
    }
    latest.header = latest.header & 0xffff | (len as u64 + 2) << 16;
    latest.len = len;
    latest.body = at + 2;
    *header = latest.header;
    *stamp = time;
    Some(Taken {
        rest: Streams { ops, values },
        end: at + 2 + len,
    })
}

/// Adds a difference to a word. The difference has its sign in its lowest bit.
#[inline(always)]
fn changed(word: u64, zigzag: u64) -> u64 {
    word.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg())
}

/// Applies a mask, and the differences that it marks, to each eight words of a body.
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
