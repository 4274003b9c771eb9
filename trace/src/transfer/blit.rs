//! Decodes the arguments of the kernels with which HIP itself copies and fills.

use crate::launch::{Launch, RUNTIME_KERNEL_PREFIX};
use crate::types::integer;

/// The size of the words that the oldest `copyBuffer` counts.
const WORD_BYTES: u64 = 4;
/// The remainder by which that kernel is told that its size is in bytes.
const SIZE_IS_IN_BYTES: u64 = 8;

/// What one of HIP's own kernels moves. Its arguments have no names, and differ between versions.
pub struct Blit {
    pub(super) is_fill: bool,
    pub(super) source: Option<u64>,
    pub(super) destination: Option<u64>,
    pub(super) bytes: Option<u64>,
}

impl Blit {
    /// What a launch moves, if its kernel is one of those.
    #[inline]
    pub fn of(launch: &Launch) -> Option<Self> {
        let name = launch.symbol()?.strip_prefix(RUNTIME_KERNEL_PREFIX)?;
        Self::decode(name, &arguments_of(launch))
    }

    pub(crate) fn is_fill(&self) -> bool {
        self.is_fill
    }

    pub(crate) fn destination(&self) -> Option<u64> {
        self.destination
    }

    fn decode(name: &str, args: &[&[u8]]) -> Option<Self> {
        let is_fill = name.starts_with("fill");
        let decoded = if is_fill {
            Self::fill(name, args)
        } else if name.starts_with("copy") {
            Self::copy(name, args)
        } else {
            return None;
        };

        Some(decoded.unwrap_or(Self {
            is_fill,
            source: None,
            destination: None,
            bytes: None,
        }))
    }

    fn copy(name: &str, args: &[&[u8]]) -> Option<Self> {
        let numbers = numbers_of(args);
        let (&[source, destination], rest) = numbers.split_first_chunk()?;
        let at_offsets = |from: u64, to: u64, bytes: u64| Self {
            is_fill: false,
            source: Some(source.wrapping_add(from)),
            destination: Some(destination.wrapping_add(to)),
            bytes: Some(bytes),
        };

        Some(match (name, rest) {
            ("copyBuffer", &[from, to, size, SIZE_IS_IN_BYTES]) => at_offsets(from, to, size),
            // The count includes one more word than is copied whole, for the remainder.
            ("copyBuffer", &[from, to, words, remainder]) => {
                let whole = words.checked_sub(1)?.checked_mul(WORD_BYTES)?;
                at_offsets(from, to, whole.checked_add(remainder)?)
            }
            ("copyBuffer", &[size, _, _, _, _, ..]) => at_offsets(0, 0, size),
            ("copyBufferAligned", &[from, to, count, unit, ..]) => at_offsets(
                from.wrapping_mul(unit),
                to.wrapping_mul(unit),
                count.checked_mul(unit)?,
            ),
            // The fifth argument is a vector of the box's three sides, and then of its unit.
            ("copyBufferRect", [_, _, _, ..]) => at_offsets(0, 0, product(args[4], 3)?),
            ("copyBufferRectAligned", [_, _, _, ..]) => at_offsets(0, 0, product(args[4], 4)?),
            _ => return None,
        })
    }

    fn fill(name: &str, args: &[&[u8]]) -> Option<Self> {
        let numbers = numbers_of(args);
        let filled = |destination: u64, bytes: u64| Self {
            is_fill: true,
            source: None,
            destination: Some(destination),
            bytes: Some(bytes),
        };
        // The older kernels take a pointer for each width of word from 1 to 8, and all but one are null.
        let filled_in_words = |offset: u64, words: u64| {
            let index = numbers.iter().take(4).position(|pointer| *pointer != 0)?;
            let width = 1 << index;
            let start = numbers[index].wrapping_add(offset.wrapping_mul(width));
            Some(filled(start, words.checked_mul(width)?))
        };

        match (name, &numbers[..]) {
            // In the newer kernels, the third argument is no pointer.
            ("fillBufferAligned", &[start, _, _, _, end, ..]) if args[2].len() == 4 => {
                Some(filled(start, end.checked_sub(start)?))
            }
            ("fillBufferAligned", &[_, _, _, _, _, pattern_len, offset, count]) => {
                filled_in_words(offset, count.checked_mul(pattern_len)?)
            }
            ("fillBufferAligned2D", &[_, _, _, _, _, pattern_len, offset, width, height, _]) => {
                let count = width.checked_mul(height)?;
                filled_in_words(offset, count.checked_mul(pattern_len)?)
            }
            _ => None,
        }
    }
}

/// The bytes of each of a launch's arguments, as far as they were copied.
fn arguments_of<'a>(launch: &'a Launch) -> Vec<&'a [u8]> {
    let Some(metadata) = launch.metadata() else {
        return Vec::new();
    };
    let args = metadata.explicit_args();
    args.map_while(|arg| arg.bytes(&launch.kernarg)).collect()
}

fn numbers_of(args: &[&[u8]]) -> Vec<u64> {
    args.iter().copied().map(integer).collect()
}

/// The product of the first few 64-bit elements of a vector.
fn product(vector: &[u8], count: usize) -> Option<u64> {
    let elements = vector.chunks(size_of::<u64>()).take(count);
    elements.map(integer).try_fold(1, u64::checked_mul)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The source, destination and size that a kernel with these 64-bit arguments moves.
    fn moved(name: &str, numbers: &[u64]) -> Option<[Option<u64>; 3]> {
        let bytes: Vec<[u8; 8]> = numbers.iter().map(|number| number.to_le_bytes()).collect();
        let args: Vec<&[u8]> = bytes.iter().map(|arg| &arg[..]).collect();
        let blit = Blit::decode(name, &args)?;
        Some([blit.source, blit.destination, blit.bytes])
    }

    #[test]
    fn each_form_of_copy_gives_its_addresses_and_size() {
        let expected = Some([1008, 2016, 40].map(Some));
        assert_eq!(moved("copyBuffer", &[1000, 2000, 8, 16, 40, 8]), expected);
        assert_eq!(moved("copyBuffer", &[1000, 2000, 8, 16, 11, 0]), expected);
        assert_eq!(moved("copyBuffer", &[1008, 2016, 40, 0, 0, 0, 0]), expected);
        assert_eq!(
            moved("copyBufferAligned", &[1000, 2000, 2, 4, 10, 4]),
            expected
        );
    }

    #[test]
    fn an_older_fill_counts_in_the_width_of_its_one_pointer() {
        assert_eq!(
            moved("fillBufferAligned", &[0, 0, 2000, 0, 9, 1, 3, 10]),
            Some([None, Some(2012), Some(40)])
        );
    }

    #[test]
    fn an_unknown_form_is_a_copy_of_unknown_size() {
        assert_eq!(moved("copyImage", &[1, 2, 3]), Some([None; 3]));
        assert_eq!(moved("initHeap", &[1, 2, 3]), None);
    }
}
