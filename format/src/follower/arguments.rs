//! The few arguments that the follower reads. It goes by their places, and has no schema.

use std::sync::Arc;

use crate::checkpoint::KeptCall;
use crate::record::ABSENT;

impl KeptCall {
    /// A word of its arguments.
    pub(super) fn word(&self, place: usize) -> u64 {
        self.entry.get(place).copied().unwrap_or(0)
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.exit.first().is_some_and(|status| *status as u32 == 0)
    }

    pub(super) fn enters_runtime(&self) -> bool {
        self.depth == self.library_depth
    }

    /// What was copied through its first pointer, with the length in bytes. That follows the result.
    fn first_pointee(&self) -> Option<(&[u64], usize)> {
        let [_result, length, rest @ ..] = &self.exit[..] else {
            return None;
        };
        let len = (*length != ABSENT).then_some(*length as u32 as usize)?;
        Some((rest.get(..len.div_ceil(8))?, len))
    }

    /// The handles or addresses that it wrote through its first pointer.
    pub(super) fn outputs(&self) -> &[u64] {
        self.first_pointee().map_or(&[], |(words, _)| words)
    }

    /// The first of those, or 0.
    pub(super) fn output(&self) -> u64 {
        self.outputs().first().copied().unwrap_or(0)
    }

    /// The text that its first pointer leads to.
    pub(super) fn message(&self) -> Arc<str> {
        let (words, len) = self.first_pointee().unwrap_or_default();
        let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take(len);
        let bytes = Vec::from_iter(bytes.take_while(|byte| *byte != 0));
        String::from_utf8_lossy(&bytes).into()
    }
}
