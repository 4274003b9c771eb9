//! Notes: the entries that later releases have added.
//!
//! A note is coded like an entry, and is the bytes of a [`Metadata`] entry that belongs to no code
//! object. So [`Entry`] keeps its variants, and an earlier `hsatap` that seals the trace keeps the
//! notes too.

use crate::entry::{Entry, Metadata, entries};
use crate::field::Field;
use crate::frame;

/// The `object` of the entries that hold notes.
const NO_OBJECT: u32 = u32::MAX;

/// Set in the ID of every [`PythonFrame`], and in no return address.
pub const PYTHON_FRAME_BIT: u64 = 1 << 63;
/// The most native frames in a [`Stack`], and the most Python frames.
pub const FRAME_LIMIT: usize = 256;
/// The most different stacks that one process records.
pub const STACK_COUNT_LIMIT: usize = 100_000;

entries! {
    /// Any note.
    #[non_exhaustive]
    enum Note;

    /// A call stack, which records refer to.
    1 Stack {
        /// A hash of its frames.
        id: u64,
        /// Return addresses and the IDs of Python frames, innermost first.
        frames: Vec<u64>,
    }
    /// A place in a Python function.
    2 PythonFrame {
        /// A hash, which has [`PYTHON_FRAME_BIT`].
        id: u64,
        /// The function's name.
        function: String,
        /// Its file, as Python names it.
        file: String,
        /// The line that was running.
        line: u32,
        /// The line on which the function begins.
        first_line: u32,
    }
    /// One rank's view of an RCCL communicator.
    3 Communicator {
        /// Its number in the process, from 1.
        number: u32,
        /// A hash that all its ranks share, of its unique ID or of how it was split off.
        id: u64,
        /// How many ranks it has.
        size: u32,
        /// The rank that this is.
        rank: u32,
        /// HIP's number for that rank's GPU.
        device: u32,
        /// The `id` of the communicator that it was made from, or 0.
        parent: u64,
    }
    /// Says that the process was copied before it was seen to end.
    4 Snapshot {
        /// Whether it was known to be running. If not, it could not be seen from there.
        was_running: bool,
    }
    /// A queue was destroyed.
    5 QueueGone {
        /// Its ID.
        queue: u32,
        /// When.
        time: u64,
    }
    /// The first entry of a names file that was written anew without what no kept record refers to.
    6 Compacted {
        /// How much shorter the file is than [`NamesLen`](crate::state::Counter::NamesLen) says.
        removed: u64,
        /// Its length at that time.
        len: u64,
    }
    /// The program asked for a queue with its ring in device memory.
    7 DeviceRing {
        /// Whether the tracer had the ring put in host memory instead.
        is_moved: bool,
    }
    /// A name that the records of an imported process refer to, such as a counter's.
    16 Text {
        /// Its ID.
        id: u32,
        /// The name.
        text: String,
    }
}

impl Compacted {
    /// The length of a names file's header with this note. It is fixed, because `removed` depends
    /// on it.
    pub const HEAD_LEN: usize = 64;

    /// The start of a names file that has this note.
    pub fn to_head(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        Note::from(self.clone()).put(&mut bytes);
        let file_of = |bytes| {
            let object = NO_OBJECT;
            frame::file_of(&[Metadata { object, bytes }.into()])
        };
        // A reader takes the padding for fields of a later version.
        let padding = Self::HEAD_LEN - file_of(bytes.clone()).len();
        bytes.extend(std::iter::repeat_n(0, padding));
        file_of(bytes)
    }

    /// The note that a names file starts with, if it has one.
    pub fn in_head(head: &[u8]) -> Option<Self> {
        let first = head.get(frame::FILE_HEADER_LEN..Self::HEAD_LEN)?;
        match Note::in_entry(&Entry::parse(frame::body_of(first)?)?)? {
            Note::Compacted(note) => Some(note),
            _ => None,
        }
    }
}

impl Note {
    /// The entry that holds it.
    pub fn to_entry(&self) -> Entry {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        Entry::Metadata(Metadata {
            object: NO_OBJECT,
            bytes,
        })
    }

    /// The note that an entry holds, if it holds one.
    pub fn in_entry(entry: &Entry) -> Option<Self> {
        match entry {
            Entry::Metadata(held) if held.object == NO_OBJECT => Self::parse(&held.bytes),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_comes_out_of_its_entry_and_out_of_no_code_object_s() {
        let note = Note::from(Stack {
            id: u64::MAX,
            frames: vec![1, PYTHON_FRAME_BIT],
        });
        let Entry::Metadata(held) = note.to_entry() else {
            panic!("the note is in another kind of entry");
        };
        assert_eq!(Note::in_entry(&held.clone().into()), Some(note));
        assert_eq!(Note::in_entry(&Metadata { object: 1, ..held }.into()), None);
    }
}
