//! A block is some events of one lane, which the page unpacks together (`report/src/blocks.js`).
//!
//! Its events are coded as columns. In each but that of the kinds, a number is the difference from
//! the previous event of the same kind, which takes after it far more than its neighbour does.

use std::collections::BTreeMap;

use hsatap_format::record::CALLS_PER_THREAD;
use hsatap_trace::Result;
use integer_encoding::VarInt;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::parts::{Content, Parts, Purpose};

/// The most events in a block.
pub const BLOCK_LEN: usize = 8192;
/// How many cells of equal length a block's outline has.
const CELL_COUNT: usize = 128;

/// One event. Its times count from the page's zero.
#[derive(Clone, Copy, Default)]
pub struct Slice {
    pub start: i64,
    pub end: i64,
    /// The number of its [`Kind`](super::kinds::Kind).
    pub kind: u32,
    /// What ties it to other events, or 0: the ID of its call, or the number of its collective.
    pub link: u64,
    /// The bytes of a copy, the bytes that are held, or one more than the wait of a collective.
    pub amount: u64,
    /// Its number in [`Details`](super::details::Details), or 0.
    pub detail: u32,
}

impl Slice {
    pub fn duration(&self) -> i64 {
        self.end - self.start
    }
}

/// A link as the page has it. The ID of a call can be too large for JavaScript's numbers, but the
/// number of its thread and its number within the thread are not.
fn halves(link: u64) -> [u64; 2] {
    [link / CALLS_PER_THREAD, link % CALLS_PER_THREAD]
}

/// What the page knows of a block without unpacking it.
#[derive(Serialize)]
pub struct Block {
    start: i64,
    end: i64,
    count: usize,
    /// The part with its events, and the one with the numbers of their details.
    part: usize,
    detail_part: Option<usize>,
    /// The least and the largest of its links.
    links: Option<[[u64; 2]; 2]>,
    /// Each kind that it has, with how many events.
    kinds: Vec<(u32, u32)>,
    outline: Option<Outline>,
}

/// How a block looks from afar.
#[derive(Debug, PartialEq, Serialize)]
struct Outline {
    /// The percentage of each cell that events cover, rounded up, or the most bytes held in it.
    levels: Vec<u64>,
    /// The kind of the longest event in each cell.
    kinds: Vec<u32>,
}

/// What a lane's events need beside their times.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extras {
    Details(Content),
    /// They are drawn as high as their amounts.
    Heights,
}

impl Block {
    /// Stores some events, of which there is at least one.
    pub fn new(slices: &mut [Slice], extras: Extras, parts: &mut Parts) -> Result<Self> {
        slices.sort_by_key(|slice| slice.start);
        let start = slices[0].start;
        let end = slices.iter().fold(start, |end, slice| end.max(slice.end));
        let purpose = |content| Purpose {
            content,
            time: start,
            event_count: slices.len() as u64,
        };

        let coder = Coder::new(slices);
        let part = parts.add(purpose(Content::Events), &coder.events())?;
        let detail_part = match extras {
            Extras::Details(content) if slices.iter().any(|slice| slice.detail != 0) => {
                Some(parts.add(purpose(content), &coder.details())?)
            }
            _ => None,
        };

        let links = slices.iter().map(|slice| slice.link);
        let links = links.filter(|link| *link != 0).map(halves);
        let mut kinds = BTreeMap::new();
        for slice in slices.iter() {
            *kinds.entry(slice.kind).or_default() += 1;
        }
        let is_worth_an_outline = slices.len() > CELL_COUNT && end > start;
        Ok(Self {
            start,
            end,
            count: slices.len(),
            part,
            detail_part,
            links: links.clone().min().zip(links.max()).map(Into::into),
            kinds: Vec::from_iter(kinds),
            outline: is_worth_an_outline.then(|| Outline::new(slices, start, end, extras)),
        })
    }
}

impl Outline {
    fn new(slices: &[Slice], start: i64, end: i64, extras: Extras) -> Self {
        let cell_length = (end - start) as f64 / CELL_COUNT as f64;
        let mut covered = [0.0; CELL_COUNT];
        let mut most = [0; CELL_COUNT];
        let mut longest: [Option<&Slice>; CELL_COUNT] = [None; CELL_COUNT];
        for slice in slices {
            let left = (slice.start - start) as f64 / cell_length;
            let right = (slice.end - start) as f64 / cell_length;
            let first = (left as usize).min(CELL_COUNT - 1);
            let past_last = (right.ceil() as usize).clamp(first + 1, CELL_COUNT);
            for cell in first..past_last {
                covered[cell] += right.min(cell as f64 + 1.0) - left.max(cell as f64);
                most[cell] = most[cell].max(slice.amount);
                if longest[cell].is_none_or(|other| slice.duration() > other.duration()) {
                    longest[cell] = Some(slice);
                }
            }
        }

        let level = |cell: usize| match longest[cell] {
            None => 0,
            Some(_) if extras == Extras::Heights => most[cell],
            Some(_) => ((100.0 * covered[cell]).ceil() as u64).clamp(1, 100),
        };
        let kinds = longest.map(|slice| slice.map_or(0, |slice| slice.kind));
        Self {
            levels: Vec::from_iter((0..CELL_COUNT).map(level)),
            kinds: kinds.into(),
        }
    }
}

struct Coder<'a> {
    slices: &'a [Slice],
    /// For each event, the index of the previous one of its kind.
    models: Vec<Option<usize>>,
}

impl<'a> Coder<'a> {
    fn new(slices: &'a [Slice]) -> Self {
        let mut latest = FxHashMap::default();
        let mut models = Vec::new();
        for (index, slice) in slices.iter().enumerate() {
            models.push(latest.insert(slice.kind, index));
        }
        Self { slices, models }
    }

    fn events(&self) -> Vec<Vec<u8>> {
        let mut gaps = Vec::new();
        let mut link_steps = Vec::new();
        let mut previous_end = self.slices[0].start;
        let mut previous_link = 0;
        for slice in self.slices {
            let link = halves(slice.link)[1] as i64;
            gaps.push(slice.start - previous_end);
            link_steps.push(link - previous_link);
            previous_end = slice.end;
            previous_link = link;
        }

        let columns = [
            self.column(|slice| slice.kind.into()),
            self.differences(&gaps),
            self.differences(&self.column(Slice::duration)),
            self.differences(&self.column(|slice| halves(slice.link)[0] as i64)),
            self.differences(&link_steps),
            self.differences(&self.column(|slice| slice.amount as i64)),
        ];
        columns.iter().flat_map(|column| planes(column)).collect()
    }

    fn details(&self) -> [Vec<u8>; 2] {
        planes(&self.differences(&self.column(|slice| slice.detail.into())))
    }

    fn column(&self, value: impl Fn(&Slice) -> i64) -> Vec<i64> {
        self.slices.iter().map(value).collect()
    }

    fn differences(&self, values: &[i64]) -> Vec<i64> {
        let mut differences = Vec::new();
        for (value, model) in values.iter().zip(&self.models) {
            let expected = model.map_or(0, |index| values[index]);
            differences.push(value.wrapping_sub(expected));
        }
        differences
    }
}

/// Zigzags some numbers, and gives their lowest bytes and then the rest of each as a varint. The
/// lowest byte of a time is noise, which would spoil the compression of the rest.
fn planes(numbers: &[i64]) -> [Vec<u8>; 2] {
    let mut low_bytes = Vec::new();
    let mut rests = Vec::new();
    let mut varint = [0; 10];
    for number in numbers {
        let zigzag = ((number << 1) ^ (number >> 63)) as u64;
        low_bytes.push(zigzag as u8);
        let len = (zigzag >> 8).encode_var(&mut varint);
        rests.extend_from_slice(&varint[..len]);
    }
    [low_bytes, rests]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slice(kind: u32, start: i64, end: i64) -> Slice {
        Slice {
            start,
            end,
            kind,
            amount: 1000 * u64::from(kind),
            ..Slice::default()
        }
    }

    #[test]
    fn a_number_is_a_low_byte_and_a_varint() {
        let [low_bytes, rests] = planes(&[0, -1, 128, 1 << 14]);
        assert_eq!(low_bytes, [0, 1, 0, 0]);
        assert_eq!(rests, [0, 0, 1, 0x80, 1]);
    }

    #[test]
    fn an_event_is_coded_against_the_previous_one_of_its_kind() {
        let slices = [slice(1, 0, 100), slice(2, 100, 105), slice(1, 105, 207)];
        let coder = Coder::new(&slices);
        let durations = coder.column(Slice::duration);
        assert_eq!(coder.differences(&durations), [100, 5, 2]);
    }

    #[test]
    fn an_outline_has_the_cover_and_the_longest_kind_of_each_cell() {
        let slices = [slice(1, 0, 10), slice(2, 10, 150), slice(3, 12_800, 12_800)];
        let extras = Extras::Details(Content::WorkDetails);
        let outline = Outline::new(&slices, 0, 12_800, extras);
        assert_eq!(outline.levels[..3], [100, 50, 0]);
        assert_eq!(outline.kinds[..2], [2, 2]);
        assert_eq!((outline.levels[127], outline.kinds[127]), (1, 3));

        let heights = Outline::new(&slices, 0, 12_800, Extras::Heights);
        assert_eq!(heights.levels[..3], [2000, 2000, 0]);
    }
}
