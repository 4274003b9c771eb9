//! From a chunk's words to its three streams.

use super::{CHANGED, RESIZED, SAME, SHORT, VERBATIM};
use crate::field::put_varint;
use crate::record::{CHUNK_WORDS, OPS, Record, Records};

/// Where each stream starts in the buffer. Ops and times take at most 8 bytes for a word of the
/// chunk, and values 10.
const STARTS: [usize; 3] = [0, 8 * CHUNK_WORDS, 16 * CHUNK_WORDS];
/// It is a power of two, so that a mask does the work of a bounds check.
const BUFFER_LEN: usize = 32 * CHUNK_WORDS;

type Buffer = [u8; BUFFER_LEN];

/// The latest record with some op.
#[derive(Clone, Copy, Default)]
struct Latest {
    /// The op's place among those seen, times 4.
    control: u16,
    /// Its length in words, or 0 if there has been none.
    words: u16,
    /// Where its body starts.
    body: u32,
}

/// Buffers that are reused from one chunk to the next.
#[derive(Default)]
pub struct Encoder {
    by_op: Vec<Latest>,
    seen: Vec<u16>,
    buffer: Vec<u8>,
}

/// One of the three streams in the buffer.
#[derive(Clone, Copy)]
struct Stream {
    end: usize,
}

impl Stream {
    #[inline(always)]
    fn byte(&mut self, buffer: &mut Buffer, byte: u8) {
        buffer[self.end % BUFFER_LEN] = byte;
        self.end += 1;
    }

    #[inline(always)]
    fn varint(&mut self, buffer: &mut Buffer, mut value: u64) {
        while value >= 0x80 {
            self.byte(buffer, value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(buffer, value as u8);
    }

    /// Puts the changes of up to eight words, and returns the mask of those that changed.
    #[inline(always)]
    fn changes<'w>(
        &mut self,
        buffer: &mut Buffer,
        before: impl Iterator<Item = &'w u64>,
        words: &[u64],
    ) -> u8 {
        let mut mask = 0;
        for (bit, (word, old)) in words.iter().zip(before).enumerate() {
            let change = word.wrapping_sub(*old) as i64;
            if change != 0 {
                mask |= 1 << (bit % 8);
                // The sign goes to the lowest bit, so that a small negative change is short too.
                self.varint(buffer, (change << 1 ^ change >> 63) as u64);
            }
        }
        mask
    }
}

/// How far the coding of a chunk has come.
#[derive(Clone, Copy)]
struct Progress {
    at: usize,
    time: u64,
    ops: Stream,
    times: Stream,
    values: Stream,
}

impl Progress {
    /// Puts the time of a record, and notes it as the latest with its op.
    #[inline(always)]
    fn begin_record(&mut self, buffer: &mut Buffer, latest: &mut Latest, time: u64) {
        self.times.varint(buffer, time.wrapping_sub(self.time));
        self.time = time;
        latest.body = self.at as u32 + 2;
    }
}

impl Encoder {
    /// Codes the records at the start of `words`, with times counted from `time`.
    pub fn encode(&mut self, words: &[u64], time: u64) -> Vec<u8> {
        if self.buffer.is_empty() {
            self.by_op = vec![Latest::default(); OPS];
            self.buffer = vec![0; BUFFER_LEN];
        }
        // As arrays of a known length, which they always have, they need no bounds checks.
        let Some(by_op) = self.by_op.first_chunk_mut() else {
            return Vec::new();
        };
        let Some(buffer) = self.buffer.first_chunk_mut() else {
            return Vec::new();
        };

        let words = &words[..words.len().min(CHUNK_WORDS)];
        let [ops, times, values] = STARTS.map(|end| Stream { end });
        let mut done = Progress {
            at: 0,
            time,
            ops,
            times,
            values,
        };
        loop {
            done = put_usual(buffer, by_op, words, done);
            let Some(record) = Records(&words[done.at..]).next() else {
                break;
            };
            let Some(latest) = by_op.get_mut(usize::from(record.op)) else {
                break;
            };
            if latest.words == 0 {
                latest.control = (self.seen.len() << 2) as u16;
                self.seen.push(record.op);
            }
            put_other(
                buffer,
                &mut done,
                latest,
                &words[latest.body as usize..],
                record,
            );
            done.begin_record(buffer, latest, record.time);
            done.at += usize::from(latest.words);
        }

        for op in self.seen.drain(..) {
            by_op[usize::from(op)] = Latest::default();
        }
        join_streams(buffer, &done)
    }
}

/// The lengths of the first two streams, and then all three.
fn join_streams(buffer: &Buffer, done: &Progress) -> Vec<u8> {
    /// No stream is so long that its length takes more bytes.
    const LENGTH_BYTES: usize = 3;

    let [ops_start, times_start, values_start] = STARTS;
    let ops = &buffer[ops_start..done.ops.end];
    let times = &buffer[times_start..done.times.end];
    let values = &buffer[values_start..done.values.end];

    let mut out = Vec::with_capacity(2 * LENGTH_BYTES + ops.len() + times.len() + values.len());
    put_varint(&mut out, ops.len() as u64);
    put_varint(&mut out, times.len() as u64);
    for stream in [ops, times, values] {
        out.extend_from_slice(stream);
    }
    out
}

/// Codes records up to the first that is long, resized, or the first of its op.
#[inline(never)]
fn put_usual(
    buffer: &mut Buffer,
    by_op: &mut [Latest; OPS],
    words: &[u64],
    start: Progress,
) -> Progress {
    // A copy stays in registers.
    let mut done = Progress { ..start };
    while let Some([header, time, body @ ..]) = words
        .get(done.at..)
        .and_then(<[u64]>::first_chunk::<{ 2 + SHORT }>)
    {
        let len = (header >> 16) as u16;
        let Some(latest) = by_op
            .get_mut(*header as u16 as usize)
            .filter(|latest| latest.words == len)
        else {
            break;
        };
        let Some(body) = body.get(..usize::from(len).wrapping_sub(2)) else {
            break;
        };
        let Some(before) = words
            .get(latest.body as usize..)
            .and_then(<[u64]>::first_chunk::<SHORT>)
        else {
            break;
        };
        done.begin_record(buffer, latest, *time);
        match done.values.changes(buffer, before.iter(), body) {
            0 => done
                .ops
                .varint(buffer, u64::from(latest.control) | SAME as u64),
            mask => {
                done.ops
                    .varint(buffer, u64::from(latest.control) | CHANGED as u64);
                done.ops.byte(buffer, mask);
            }
        }
        done.at += usize::from(len);
    }
    done
}

/// Codes the op and the body of any record.
fn put_other(
    buffer: &mut Buffer,
    Progress { ops, values, .. }: &mut Progress,
    latest: &mut Latest,
    before: &[u64],
    Record { op, body, .. }: Record,
) {
    let before = &before[..usize::from(latest.words).saturating_sub(2)];
    let kept = before
        .iter()
        .zip(body)
        .filter(|(old, word)| old == word)
        .count();
    let mode = match body.len() {
        len if len > 4 * SHORT && kept < len * 3 / 4 => VERBATIM,
        len if len != before.len() => RESIZED,
        len if len != kept => CHANGED,
        _ => SAME,
    };

    ops.varint(buffer, u64::from(latest.control) | mode as u64);
    if latest.words == 0 {
        ops.varint(buffer, op.into());
    }
    if mode >= RESIZED {
        ops.varint(buffer, body.len() as u64);
    }
    latest.words = body.len() as u16 + 2;

    if mode == VERBATIM {
        let room = buffer[values.end..].as_chunks_mut().0;
        for (bytes, word) in room.iter_mut().zip(body) {
            *bytes = word.to_le_bytes();
        }
        values.end += 8 * body.len();
    } else if mode != SAME {
        let mut before = before.iter().chain(std::iter::repeat(&0));
        for group in body.chunks(8) {
            let mask = values.changes(buffer, &mut before, group);
            ops.byte(buffer, mask);
        }
    }
}
