//! Reads the operations of `hsa_amd_memory_async_batch_copy`, each of which may be many transfers.

use hsatap_format::record;

use super::copies::Request;
use crate::os::memory;

const OPERATION_LEN: usize = 128;
const VERSION: u16 = 1;

const LINEAR: u16 = 0;
/// One source and size, and lists of destinations.
const BROADCAST: u16 = 1;
const SWAP: u16 = 2;
// In these three, a side is the address of a pointer, which the GPU reads when the copy runs.
const INDIRECT_SOURCE: u16 = 3;
const INDIRECT_DESTINATION: u16 = 4;
const INDIRECT_BOTH: u16 = 5;

/// What matters of an `hsa_amd_memory_copy_op_t`.
struct Operation {
    version: u16,
    kind: u16,
    /// If this is not 0, most of the fields below are addresses of lists of this length.
    entry_count: u16,
    signal: u64,
    source: u64,
    source_agent: u64,
    destination_agent: u64,
    destination: u64,
    size: u64,
    /// In a single swap, the size of the destination.
    size_back: u64,
}

/// The transfers of a batch, or `None` if it cannot be read or is of a later version.
pub fn requests(address: u64, count: u32) -> Option<Vec<Request>> {
    let bytes = memory::copy(address, count as usize * OPERATION_LEN)?;
    let (operations, _) = bytes.as_chunks::<OPERATION_LEN>();
    let mut requests = Vec::new();
    for operation in operations.iter().map(Operation::parse) {
        let signal = operation.signal;
        let copies = operation.copies()?;
        requests.extend(copies.into_iter().map(|copy| Request { copy, signal }));
    }
    Some(requests)
}

fn words_in(bytes: &[u8]) -> Vec<u64> {
    let (words, _) = bytes.as_chunks();
    words.iter().copied().map(u64::from_le_bytes).collect()
}

impl Operation {
    fn parse(bytes: &[u8; OPERATION_LEN]) -> Self {
        let words = words_in(bytes);
        Self {
            version: words[0] as u16,
            kind: (words[0] >> 16) as u16,
            entry_count: (words[0] >> 32) as u16,
            signal: words[1],
            source: words[2],
            source_agent: words[3],
            destination_agent: words[4],
            destination: words[5],
            size: words[6],
            size_back: words[7],
        }
    }

    /// A field's value for each entry.
    fn values(&self, field: u64, is_list: bool) -> Option<Vec<u64>> {
        let count = usize::from(self.entry_count);
        if is_list && count > 0 {
            Some(words_in(&memory::copy(field, 8 * count)?))
        } else {
            Some(vec![field; count.max(1)])
        }
    }

    fn copies(&self) -> Option<Vec<record::Copy>> {
        if self.version != VERSION || !(LINEAR..=INDIRECT_BOTH).contains(&self.kind) {
            return None;
        }
        let sources = self.values(self.source, self.kind != BROADCAST)?;
        let sizes = self.values(self.size, self.kind != BROADCAST)?;
        let destinations = self.values(self.destination, true)?;
        let destination_agents = self.values(self.destination_agent, true)?;

        let mut copies = Vec::new();
        for entry in 0..sources.len() {
            let mut copy = record::Copy {
                addresses: [sources[entry], destinations[entry]],
                agents: [self.source_agent, destination_agents[entry]],
                bytes: sizes[entry],
                ..record::Copy::default()
            };
            // An address that is not known yet is left out, not guessed.
            if matches!(self.kind, INDIRECT_SOURCE | INDIRECT_BOTH) {
                copy.addresses[0] = 0;
            }
            if matches!(self.kind, INDIRECT_DESTINATION | INDIRECT_BOTH) {
                copy.addresses[1] = 0;
            }
            copies.push(copy);

            if self.kind == SWAP {
                copy.addresses.reverse();
                copy.agents.reverse();
                if self.entry_count == 0 {
                    copy.bytes = self.size_back;
                }
                copies.push(copy);
            }
        }
        Some(copies)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The source, destination, their agents and the size of each transfer of one operation, whose
    /// words from the source on are `fields`.
    fn transfers(version: u16, kind: u16, entries: u16, fields: [u64; 6]) -> Option<Vec<[u64; 5]>> {
        let mut words = [0u64; OPERATION_LEN / 8];
        words[0] = u64::from(version) | u64::from(kind) << 16 | u64::from(entries) << 32;
        words[2..8].copy_from_slice(&fields);
        let requests = requests(words.as_ptr() as u64, 1)?;
        let flatten = |Request { copy, .. }| {
            let [source, destination] = copy.addresses;
            [
                source,
                destination,
                copy.agents[0],
                copy.agents[1],
                copy.bytes,
            ]
        };
        Some(requests.into_iter().map(flatten).collect())
    }

    fn list(values: &'static [u64]) -> u64 {
        values.as_ptr() as u64
    }

    #[test]
    fn lists_give_a_transfer_for_each_entry() {
        let linear = [
            list(&[10, 11]),
            1,
            list(&[2, 3]),
            list(&[20, 21]),
            list(&[5, 6]),
            0,
        ];
        let expected = [[10, 20, 1, 2, 5], [11, 21, 1, 3, 6]];
        assert_eq!(transfers(VERSION, LINEAR, 2, linear).unwrap(), expected);

        let broadcast = [10, 1, list(&[2, 3]), list(&[20, 21]), 5, 0];
        let expected = [[10, 20, 1, 2, 5], [10, 21, 1, 3, 5]];
        assert_eq!(
            transfers(VERSION, BROADCAST, 2, broadcast).unwrap(),
            expected
        );
    }

    #[test]
    fn a_swap_goes_both_ways_and_an_indirect_side_has_no_address() {
        let single = [10, 1, 2, 20, 5, 6];
        let expected = [[10, 20, 1, 2, 5], [20, 10, 2, 1, 6]];
        assert_eq!(transfers(VERSION, SWAP, 0, single).unwrap(), expected);
        assert_eq!(
            transfers(VERSION, INDIRECT_SOURCE, 0, single).unwrap(),
            [[0, 20, 1, 2, 5]]
        );
    }

    #[test]
    fn a_later_version_or_kind_and_a_bad_list_are_not_guessed_at() {
        let single = [10, 1, 2, 20, 5, 0];
        assert_eq!(transfers(VERSION + 1, LINEAR, 0, single), None);
        assert_eq!(transfers(VERSION, INDIRECT_BOTH + 1, 0, single), None);
        assert_eq!(transfers(VERSION, LINEAR, 2, single), None);
    }
}
