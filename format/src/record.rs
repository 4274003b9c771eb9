//! Records as threads write them: a header word, a time, and a body of 64-bit words.

use crate::ops::OP_LIMIT;

/// Words in one chunk of a ring.
pub const CHUNK_WORDS: usize = 32 * 1024;
/// Chunks in one ring.
pub const RING_CHUNKS: usize = 8;
/// A call's ID is its thread's number times this, plus its place among the thread's calls.
pub const CALLS_PER_THREAD: u64 = 1_000_000_000_000;
/// The stream of work that no HIP call submitted.
pub const NO_STREAM: u64 = u64::MAX;
/// The length of a pointee that was not copied.
pub const ABSENT: u64 = u64::MAX;
/// Set in the length of a pointee that was cut short.
pub const CUT: u64 = 1 << 32;
/// The most bytes of one kernel's arguments that are copied.
pub const KERNARG_LIMIT: usize = 8192;
/// The most frames in a record of [`STACK`].
pub const STACK_LIMIT: usize = 64;

/// Added to a function's op in the record of its return.
pub const EXIT: u16 = OP_LIMIT;
/// The op of [`ChunkStart`].
pub const CHUNK: u16 = 2 * OP_LIMIT;
/// The op of [`Dispatch`].
pub const DISPATCH: u16 = CHUNK + 1;
/// The op of [`Done`].
pub const DONE: u16 = CHUNK + 2;
/// The op of [`Copy`](struct@Copy).
pub const COPY: u16 = CHUNK + 3;
/// The op of a call stack as version 0.1 wrote it: the return addresses of the call that was just
/// entered.
pub const STACK: u16 = CHUNK + 4;
/// The op of the ID of that call's [`Stack`](crate::note::Stack).
pub const STACK_ID: u16 = CHUNK + 5;
/// The op of the handle of an executable graph that was made or changed during a pause.
pub const GRAPH_CHANGED: u16 = CHUNK + 6;
/// The op of what the tracer knows of the RCCL call that is open: the number of its
/// [`Communicator`](crate::note::Communicator), its own number there, and that of its batch.
pub const OPERATION: u16 = CHUNK + 7;
/// The op of the key of a dispatch or copy whose end can no longer be learnt, because the program has
/// destroyed its queue or its signal.
pub const ABANDONED: u16 = CHUNK + 8;
/// The op of the fixed words of a [`Dispatch`] whose arguments are read after its doorbell. The same
/// thread then records the whole dispatch, unless the process ends first.
pub const ANNOUNCED: u16 = CHUNK + 9;
/// The op of the hardware counters of an imported dispatch: its key, and then for each counter the ID
/// of its [`Text`](crate::note::Text) and the bits of its value, which is an `f64`.
pub const COUNTER_VALUES: u16 = CHUNK + 16;
/// The op of the [`MatrixProduct`] that an imported dispatch works on: its key, and then the product.
pub const MATRIX_PRODUCT: u16 = CHUNK + 17;
/// The source agent of an imported [`Copy`](struct@Copy) that is a fill.
pub const FILL_SOURCE: u64 = u64::MAX;
/// All ops are below this.
pub const OPS: usize = CHUNK as usize + 64;

/// The header of a record of `words` words in all, whose other words XOR to `sum`. From the lowest
/// bit it has 16 bits of op, 16 of length, and 32 of check sum.
#[inline(always)]
pub const fn header(op: u16, words: usize, sum: u64) -> u64 {
    let low = op as u32 | (words as u32) << 16;
    low as u64 | ((low ^ sum as u32 ^ (sum >> 32) as u32) as u64) << 32
}

/// One record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its kind.
    pub op: u16,
    /// When it was written, in the process's ticks.
    pub time: u64,
    /// The words after the time.
    pub body: &'a [u64],
}

/// The records at the start of some words. Iteration ends at a zero or malformed header.
#[derive(Clone, Debug)]
pub struct Records<'a>(pub &'a [u64]);

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline]
    fn next(&mut self) -> Option<Record<'a>> {
        let first = *self.0.first()?;
        let (record, rest) = self.0.split_at_checked((first >> 16) as u16 as usize)?;
        let [_, time, body @ ..] = record else {
            return None;
        };
        self.0 = rest;
        Some(Record {
            op: first as u16,
            time: *time,
            body,
        })
    }
}

/// The records of a chunk whose check sums hold, and whether they end as a writer leaves them.
pub fn verified(chunk: &[u64]) -> (&[u64], bool) {
    let mut end = 0;
    for Record { op, time, body } in Records(chunk) {
        let sum = body.iter().fold(time, |sum, word| sum ^ word);
        if chunk[end] != header(op, body.len() + 2, sum) || usize::from(op) >= OPS {
            break;
        }
        end += body.len() + 2;
    }
    (&chunk[..end], chunk.get(end) == Some(&0))
}

/// The first record of every chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChunkStart {
    /// The chunk's place among all that its ring has held.
    pub sequence: u64,
    /// The thread's number in its process.
    pub thread: u32,
    /// The kernel's thread ID.
    pub tid: u32,
    /// The ID of the thread's latest call.
    pub last_call: u64,
    /// How many calls were open.
    pub depth: u32,
    /// The thread's name, padded with NULs.
    pub name: [u8; 16],
}

impl ChunkStart {
    /// The words of its whole record.
    pub const RECORD_WORDS: usize = 8;

    /// The record's body.
    pub fn to_words(&self) -> [u64; 6] {
        let name = u128::from_le_bytes(self.name);
        let thread = pair(self.thread, self.tid);
        [
            self.sequence,
            thread,
            self.last_call,
            self.depth.into(),
            name as u64,
            (name >> 64) as u64,
        ]
    }

    /// Reads a body.
    pub fn from_words(body: &[u64]) -> Option<Self> {
        let &[sequence, thread, last_call, depth, low, high] = body.first_chunk()?;
        let (thread, tid) = halves(thread);
        let name = (u128::from(low) | u128::from(high) << 64).to_le_bytes();
        Some(Self {
            sequence,
            thread,
            tid,
            last_call,
            depth: depth as u32,
            name,
        })
    }
}

/// The key that ties work to its [`Done`]: a queue's ID and a serial number. Copies use queue 0.
pub const fn work_key(queue: u32, serial: u64) -> u64 {
    (queue as u64) << 40 | serial & ((1 << 40) - 1)
}

/// The queue in a [`work_key`].
pub const fn queue_of(key: u64) -> u32 {
    (key >> 40) as u32
}

/// A kernel was submitted. `args_len` bytes of arguments follow the fixed words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    /// See [`work_key`].
    pub key: u64,
    /// The kernel's ID, or 0 if no loaded code object has it.
    pub kernel: u32,
    /// How many bytes of arguments were copied.
    pub args_len: u32,
    /// Work-items in a workgroup.
    pub workgroup: [u16; 3],
    /// The packet's header.
    pub header: u16,
    /// Work-items in the grid.
    pub grid: [u32; 3],
    /// Bytes of LDS for each workgroup.
    pub lds: u32,
    /// Bytes of scratch for each work-item.
    pub scratch: u32,
    /// The outermost call that submitted it, or 0.
    pub call: u64,
    /// The HIP stream, or [`NO_STREAM`].
    pub stream: u64,
}

impl Dispatch {
    /// The fixed words of the body.
    pub const WORDS: usize = 8;

    /// The fixed words.
    #[inline]
    pub fn to_words(&self) -> [u64; Self::WORDS] {
        let [x, y, z] = self.workgroup.map(u32::from);
        [
            self.key,
            self.call,
            pair(self.kernel, self.args_len),
            pair(x | y << 16, z | u32::from(self.header) << 16),
            pair(self.grid[0], self.grid[1]),
            pair(self.grid[2], self.lds),
            self.scratch.into(),
            self.stream,
        ]
    }

    /// Reads a body, and returns the words of the arguments too.
    #[inline]
    pub fn from_words(body: &[u64]) -> Option<(Self, &[u64])> {
        let (&[key, call, kernel, group, xy, z, scratch, stream], args) =
            body.split_first_chunk()?;
        let (kernel, args_len) = halves(kernel);
        let (x, y) = halves(xy);
        let (z, lds) = halves(z);
        let fixed = Self {
            key,
            kernel,
            args_len,
            workgroup: [0, 16, 32].map(|shift| (group >> shift) as u16),
            header: (group >> 48) as u16,
            grid: [x, y, z],
            lds,
            scratch: scratch as u32,
            call,
            stream,
        };
        Some((fixed, args))
    }
}

/// The word of a dispatch's body that has the scratch size, and above it the cluster's size.
const SCRATCH_WORD: usize = 6;

/// Adds the size of a cluster, in workgroups, to the fixed words of a [`Dispatch`].
#[inline]
pub fn set_cluster(words: &mut [u64; Dispatch::WORDS], [x, y, z]: [u8; 3]) {
    let cluster = u32::from_le_bytes([x, y, z, 0]);
    words[SCRATCH_WORD] = pair(words[SCRATCH_WORD] as u32, cluster);
}

/// The size of a cluster, in workgroups, in the body of a [`Dispatch`]. Only a kernel that came in
/// an extended dispatch packet has one.
#[inline]
pub fn cluster_of(body: &[u64]) -> Option<[u8; 3]> {
    let [_, _, _, _, x, y, z, _] = body.get(SCRATCH_WORD)?.to_le_bytes();
    let cluster = [x, y, z];
    (cluster != [0; 3]).then_some(cluster)
}

/// A kernel or copy finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Done {
    /// See [`work_key`].
    pub key: u64,
    /// Its start and end in nanoseconds on `CLOCK_BOOTTIME`, if the GPU wrote them.
    pub times: Option<(u64, u64)>,
}

impl Done {
    /// The record's body.
    #[inline]
    pub fn to_words(&self) -> [u64; 3] {
        let (start, end) = self.times.unwrap_or_default();
        [self.key, start, end.wrapping_sub(start)]
    }

    /// Reads a body.
    #[inline]
    pub fn from_words(body: &[u64]) -> Option<Self> {
        let &[key, start, length] = body.first_chunk()?;
        Some(Self {
            key,
            times: (start != 0).then(|| (start, start.wrapping_add(length))),
        })
    }
}

/// An asynchronous copy was submitted to HSA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copy {
    /// See [`work_key`].
    pub key: u64,
    /// The outermost call that submitted it, or 0.
    pub call: u64,
    /// The HIP stream, or [`NO_STREAM`].
    pub stream: u64,
    /// Source and destination addresses.
    pub addresses: [u64; 2],
    /// The agents that own them, or 0.
    pub agents: [u64; 2],
    /// Its size.
    pub bytes: u64,
}

impl Copy {
    /// The record's body.
    pub fn to_words(&self) -> [u64; 8] {
        let [from, to] = self.addresses;
        let [from_agent, to_agent] = self.agents;
        [
            self.key,
            self.call,
            self.stream,
            from,
            to,
            from_agent,
            to_agent,
            self.bytes,
        ]
    }

    /// Reads a body.
    pub fn from_words(body: &[u64]) -> Option<Self> {
        let &[key, call, stream, from, to, from_agent, to_agent, bytes] = body.first_chunk()?;
        Some(Self {
            key,
            call,
            stream,
            addresses: [from, to],
            agents: [from_agent, to_agent],
            bytes,
        })
    }
}

/// What one call of a framework's operator multiplied: `rows` × `depth` by `depth` × `columns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MatrixProduct {
    /// The number of that call, which all its dispatches share.
    pub instance: u64,
    /// The ID of the operator's name, as a [`Text`](crate::note::Text).
    pub operator: u32,
    /// The IDs of the names of the left and the right matrix's types.
    pub types: [u32; 2],
    /// Whether the left and the right matrix are stored by columns, if that is known.
    pub are_by_columns: Option<[bool; 2]>,
    /// How many such products it is.
    pub batch: u32,
    /// The rows of the result.
    pub rows: u32,
    /// The columns of the result.
    pub columns: u32,
    /// The length of each sum.
    pub depth: u32,
}

impl MatrixProduct {
    /// Its words in a record.
    pub fn to_words(&self) -> [u64; 5] {
        let layout = match self.are_by_columns {
            Some([left, right]) => u32::from_le_bytes([1, left.into(), right.into(), 0]),
            None => 0,
        };
        [
            self.instance,
            pair(self.operator, layout),
            pair(self.types[0], self.types[1]),
            pair(self.batch, self.rows),
            pair(self.columns, self.depth),
        ]
    }

    /// Reads those words.
    pub fn from_words(words: &[u64]) -> Option<Self> {
        let &[instance, operator, types, batch, columns] = words.first_chunk()?;
        let (operator, layout) = halves(operator);
        let [is_known, left, right, _] = layout.to_le_bytes().map(|flag| flag != 0);
        let (batch, rows) = halves(batch);
        let (columns, depth) = halves(columns);
        Some(Self {
            instance,
            operator,
            types: halves(types).into(),
            are_by_columns: is_known.then_some([left, right]),
            batch,
            rows,
            columns,
            depth,
        })
    }
}

/// Two numbers in one word.
const fn pair(low: u32, high: u32) -> u64 {
    low as u64 | (high as u64) << 32
}

/// The low and the high half of a word.
const fn halves(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

/// Appends a whole record, as a writer would.
pub fn push(words: &mut Vec<u64>, op: u16, time: u64, body: &[u64]) {
    let sum = body.iter().fold(time, |sum, word| sum ^ word);
    words.extend([header(op, body.len() + 2, sum), time]);
    words.extend(body);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_flipped_byte_fails_its_record() {
        let mut chunk = Vec::new();
        push(&mut chunk, 7, 1000, &[1, 2, 3]);
        push(&mut chunk, 7 + EXIT, 1040, &[0]);
        chunk.extend([0; 300]);
        assert_eq!(verified(&chunk), (&chunk[..8], true));
        for byte in 0..8 * 9 {
            for flip in 1..=255u64 {
                let mut damaged = chunk.clone();
                damaged[byte / 8] ^= flip << (byte % 8 * 8);
                let (intact, whole) = verified(&damaged);
                assert!(!whole && intact.len() <= byte / 8, "byte {byte} ^ {flip}");
            }
        }
    }

    #[test]
    fn bodies_round_trip() {
        let dispatch = Dispatch {
            key: work_key(3, 9),
            kernel: 5,
            args_len: 12,
            workgroup: [256, 2, 3],
            header: 0x1502,
            grid: [u32::MAX, 6, 7],
            lds: 8,
            scratch: 9,
            call: 10,
            stream: NO_STREAM,
        };
        assert_eq!(
            Dispatch::from_words(&dispatch.to_words()),
            Some((dispatch, &[][..]))
        );
        let reversed = Done {
            key: 1,
            times: Some((900, 800)),
        };
        assert_eq!(Done::from_words(&reversed.to_words()), Some(reversed));
    }
}
