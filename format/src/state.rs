//! The state file: one page that a process updates in place.
//!
//! | Bytes | Hold |
//! |---|---|
//! | 0 to 15 | The header that every file has |
//! | From 16 | The [`Counter`]s |
//! | From 1024 | The [`Owner`], which is written once |
//! | From 1536 | The [`Gauge`]s |
//! | From 2048 | 32-bit words: for waking the process, for `hsatap ctl`, and the sign of death |
//!
//! A file from a tracer that knows no owner and no gauges has zeroes in their place.

mod owner;

pub use owner::{Owner, ProcessStatus, Viewpoint};

/// The file's length.
pub const STATE_LEN: usize = 4096;
/// The offset of the [`Owner`].
pub const OWNER_OFFSET: usize = 1024;
/// The offset of the futex word on which the drain thread sleeps.
pub const WAKE_OFFSET: usize = 2048;
/// The offset of the latest [`Request`] from `hsatap ctl`.
pub const REQUEST_OFFSET: usize = 2052;
/// The offset of the latest request that the process has carried out.
pub const REPLY_OFFSET: usize = 2056;
/// The offset of a robust futex word. It is 0 at first, then the ID of the drain thread, and
/// [`OWNER_DIED`] once the process has ended or called `exec`.
pub const LIFE_OFFSET: usize = 2060;
/// What Linux stores in a robust futex word when the thread that holds it ends.
pub const OWNER_DIED: u32 = 0x4000_0000;

const COUNTERS_OFFSET: usize = 16;
const GAUGES_OFFSET: usize = 1536;
/// The largest value that a counter or a gauge holds.
const VALUE_LIMIT: u64 = (1 << 48) - 1;

/// A counter in the state file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// Rings made.
    Rings,
    /// Threads that have recorded.
    Threads,
    /// The bytes in use in the names file.
    NamesLen,
    /// The bytes written to all segments.
    EventsLen,
    /// The bytes of old segments that were deleted to keep the last ones.
    DroppedLen,
    /// Records that were lost because they could not be written.
    LostRecords,
    /// Entries of the names file that were lost likewise.
    LostNames,
    /// The `errno` of the latest failed write.
    WriteError,
    /// Times that a thread waited for room in its ring.
    Stalls,
    /// How long those waits took in all, in microseconds.
    StallMicros,
    /// Packets of an unknown type, which were passed on untraced.
    UnknownPackets,
    /// 1 once the process has begun to exit normally.
    Exited,
}

/// How many counters there are.
pub const COUNTERS: usize = Counter::Exited as usize + 1;

impl Counter {
    /// The byte offset of the counter with this number.
    pub const fn offset(number: usize) -> usize {
        COUNTERS_OFFSET + 8 * number
    }
}

/// A value that says how to read a process's files. Unlike a [`Counter`], it is dropped by sealing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gauge {
    /// When the process last showed that it runs, in seconds on its wall clock.
    Heartbeat,
    /// 1 while the process's latest records are in its memory folder, and its folder in the trace
    /// has only a copy that may be a second old.
    InMemory,
    /// How many bytes of the names have been copied from memory to the names file.
    NamesCopied,
}

impl Gauge {
    /// The byte offset of its word, which is packed as a counter's is.
    pub const fn offset(self) -> usize {
        GAUGES_OFFSET + 8 * self as usize
    }
}

/// A request to pause or resume: twice a serial number, plus 1 to pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request(pub u32);

impl Request {
    /// A request that comes after this one, and so differs from it.
    pub fn next(self, pauses: bool) -> Self {
        let doubled_serial = (self.0 | 1).wrapping_add(1);
        Self(doubled_serial | u32::from(pauses))
    }

    /// Whether it asks to pause, and not to resume.
    pub fn pauses(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A counter's word: 48 bits of value and 16 that reveal a damaged byte. Zero stands for zero.
/// A value that does not fit becomes the largest that does.
pub const fn pack(value: u64) -> u64 {
    let value = if value > VALUE_LIMIT {
        VALUE_LIMIT
    } else {
        value
    };
    let check = value ^ (value >> 16) ^ (value >> 32);
    value | (check << 48)
}

/// The value in a counter's word, unless the word is damaged.
pub fn unpack(word: u64) -> Option<u64> {
    let value = word & VALUE_LIMIT;
    (pack(value) == word).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_unpacked_unless_any_byte_of_its_word_has_changed() {
        for value in [0, 1, 0x1234_5678_9abc, VALUE_LIMIT] {
            assert_eq!(unpack(pack(value)), Some(value));
            for byte in 0..8 {
                for change in 1..=255 {
                    assert_eq!(unpack(pack(value) ^ (change << (8 * byte))), None);
                }
            }
        }
    }

    #[test]
    fn a_value_that_is_too_large_saturates() {
        assert_eq!(unpack(pack(u64::MAX)), Some(VALUE_LIMIT));
    }

    #[test]
    fn a_request_differs_from_the_one_before_it_even_if_it_asks_the_same() {
        assert_eq!(Request(0).next(true), Request(3));
        assert_eq!(Request(3).next(true), Request(5));
        assert_eq!(Request(5).next(false), Request(6));
        assert_eq!(Request(u32::MAX).next(false), Request(0));
        assert!(Request(5).pauses());
        assert!(!Request(6).pauses());
    }
}
