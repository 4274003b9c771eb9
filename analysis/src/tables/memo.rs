//! Programs loop, so most calls and launches have the arguments of a recent one. To copy that one's
//! encoded bytes is much faster than to decode the arguments again.

use hsatap_trace::call::Call;
use hsatap_trace::launch::Launch;

const SLOT_BITS: u32 = 9;
/// 2^64 over the golden ratio. A product with it has every bit of a word in its highest bits.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Everything that some bytes are made from. It is in parts, so that the caller need not copy them
/// together.
pub(crate) type Inputs<'a> = [&'a [u64]; 3];

/// The bytes that were made from recent inputs. New inputs push out those with the same hash.
#[derive(Default)]
pub(crate) struct Memo<Note = ()> {
    /// It is empty until the first use.
    slots: Vec<Slot<Note>>,
}

#[derive(Default)]
struct Slot<Note> {
    /// The lengths of the parts of the inputs, as [`shape_of`] gives them. It is 0 until the first use.
    shape: u64,
    words: Vec<u64>,
    bytes: Vec<u8>,
    note: Note,
}

impl<Note: Default> Memo<Note> {
    /// The bytes that `make` writes. It must use nothing but what the inputs tell.
    #[inline(always)]
    pub fn get(&mut self, inputs: Inputs, make: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
        self.get_with_note(inputs, make).0
    }

    /// The same, with a note that the caller can keep for as long as the bytes are kept.
    #[inline(always)]
    pub fn get_with_note(
        &mut self,
        inputs: Inputs,
        make: impl FnOnce(&mut Vec<u8>),
    ) -> (&[u8], &mut Note) {
        if self.slots.is_empty() {
            self.make_slots();
        }
        let slot = &mut self.slots[slot_of(inputs)];
        if !slot.is_of(inputs) {
            slot.reset(inputs);
            make(&mut slot.bytes);
        }
        (&slot.bytes, &mut slot.note)
    }

    #[cold]
    fn make_slots(&mut self) {
        self.slots.resize_with(1 << SLOT_BITS, Slot::default);
    }
}

/// The parts' lengths in one word that is never 0. No part is longer than a record, of 2^16 words.
#[inline(always)]
fn shape_of([first, second, third]: Inputs) -> u64 {
    1 << 60 | (first.len() as u64) << 40 | (second.len() as u64) << 20 | third.len() as u64
}

#[inline(always)]
fn slot_of([first, second, third]: Inputs) -> usize {
    let add = |sum: u64, word: &u64| sum.rotate_left(7).wrapping_add(*word);
    let sum = first.iter().fold(0, add);
    let sum = second.iter().fold(sum, add);
    let sum = third.iter().fold(sum, add);
    (sum.wrapping_mul(MIXER) >> (u64::BITS - SLOT_BITS)) as usize
}

impl<Note: Default> Slot<Note> {
    #[inline(always)]
    fn is_of(&self, inputs: Inputs) -> bool {
        if self.shape != shape_of(inputs) {
            return false;
        }
        // The parts are a few words long, for which `==` and its call of `memcmp` are slower.
        let [first, second, third] = inputs;
        let is_at = |start: usize, part: &[u64]| {
            let mut pairs = self.words[start..].iter().zip(part);
            pairs.all(|(earlier, word)| earlier == word)
        };
        is_at(0, first) && is_at(first.len(), second) && is_at(first.len() + second.len(), third)
    }

    #[inline(never)]
    fn reset(&mut self, inputs: Inputs) {
        self.shape = shape_of(inputs);
        self.note = Note::default();
        self.words.clear();
        for part in inputs {
            self.words.extend_from_slice(part);
        }
        self.bytes.clear();
    }
}

/// What a call's function and arguments are decoded from. Its result is no part of that.
#[derive(Default)]
pub(crate) struct CallInputs<'a> {
    subject: [u64; 2],
    entry: &'a [u64],
    copied: &'a [u64],
}

impl<'a> CallInputs<'a> {
    #[inline]
    pub fn of(call: &Call<'a>) -> Self {
        let function = (call.process.index as u64) << u16::BITS | u64::from(call.function.op);
        // An argument that points at a kernel or a variable is shown by its symbol, and an address
        // can be given to another symbol later.
        let symbol = call.registered_symbol();
        let symbol_address = symbol.map_or(0, |symbol| symbol.mangled.as_ptr().addr() as u64);
        Self {
            subject: [function, symbol_address],
            entry: call.entry_words(),
            copied: call.copied_words(),
        }
    }

    /// What only [`Call::addresses`] is decoded from. Most calls have none, whatever their arguments.
    #[inline]
    pub fn of_addresses(call: &Call<'a>) -> Self {
        if call.function.has_pointees() {
            Self::of(call)
        } else {
            Self::default()
        }
    }

    #[inline]
    pub fn parts(&self) -> Inputs<'_> {
        [&self.subject, self.entry, self.copied]
    }
}

/// What a launch's kernel, its arguments and the allocations that they point into are decoded from.
pub(crate) struct LaunchInputs {
    subject: [u64; 3],
    arguments: Vec<u64>,
    allocations: Vec<u64>,
}

impl LaunchInputs {
    #[inline]
    pub fn of(launch: &Launch) -> Self {
        let mut allocations = Vec::new();
        for (offset, allocation) in &launch.pointers {
            allocations.extend([
                u64::from(*offset),
                allocation.number,
                allocation.address,
                allocation.size,
                allocation.call,
                allocation.freed.is_some().into(),
            ]);
        }
        let words = launch.kernarg.chunks(size_of::<u64>());
        Self {
            subject: [
                launch.process.index as u64,
                launch.packet.kernel.into(),
                launch.kernarg.len() as u64,
            ],
            arguments: words.map(hsatap_trace::integer).collect(),
            allocations,
        }
    }

    #[inline]
    pub fn parts(&self) -> Inputs<'_> {
        [&self.subject, &self.arguments, &self.allocations]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_of(memo: &mut Memo, inputs: Inputs, text: &str) -> String {
        let bytes = memo.get(inputs, |bytes| bytes.extend(text.as_bytes()));
        String::from_utf8(bytes.into()).unwrap()
    }

    #[test]
    fn bytes_are_made_again_only_for_other_inputs() {
        let mut memo = Memo::default();
        assert_eq!(text_of(&mut memo, [&[], &[], &[]], "none"), "none");
        assert_eq!(text_of(&mut memo, [&[1, 2], &[], &[3]], "old"), "old");
        assert_eq!(text_of(&mut memo, [&[1, 2], &[], &[3]], "new"), "old");
        assert_eq!(text_of(&mut memo, [&[1], &[2], &[3]], "split"), "split");
    }

    #[test]
    fn inputs_that_share_a_slot_keep_their_own_bytes() {
        let mut memo = Memo::default();
        for number in (0..4 << SLOT_BITS).chain(0..4 << SLOT_BITS) {
            let text = number.to_string();
            assert_eq!(text_of(&mut memo, [&[7], &[], &[number]], &text), text);
        }
    }
}
