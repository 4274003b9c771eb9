//! The state file: counters that a process updates in place, and the words that control it.

/// The file's length.
pub const STATE_LEN: usize = 4096;
/// The offset of the futex word on which the drain thread sleeps.
pub const WAKE_OFFSET: usize = 2048;
/// The offset of the latest request from `hsatap ctl`: twice a serial number, plus 1 to pause.
pub const REQUEST_OFFSET: usize = 2052;
/// The offset of the latest request that the process has carried out.
pub const REPLY_OFFSET: usize = 2056;

/// A counter in the state file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// Ring files made.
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
        16 + 8 * number
    }
}

/// A counter's word: 48 bits of value and 16 that reveal a damaged byte. Zero stands for zero.
pub const fn pack(value: u64) -> u64 {
    let value = if value >> 48 == 0 {
        value
    } else {
        (1 << 48) - 1
    };
    value | (value ^ value >> 16 ^ value >> 32) << 48
}

/// The value in a counter's word, unless the word is damaged.
pub fn unpack(word: u64) -> Option<u64> {
    Some(word & ((1 << 48) - 1)).filter(|value| pack(*value) == word)
}
