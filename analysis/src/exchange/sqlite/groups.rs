//! Puts rows in the order of a few columns that have few values, as those of a `GROUP BY` mostly do.
//!
//! Each row goes to the end of its group, which a hash finds, and only the groups are sorted.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::{mem, vec};

use hsatap_trace::Result;
use rustc_hash::FxHashMap;

use crate::tables::{Batch, Columns, Scalar};

/// With more groups, or more bytes in their keys, the rows are left to SQLite's own sort.
const GROUP_LIMIT: usize = 1 << 14;
const KEY_BYTES_LIMIT: usize = 8 << 20;
/// The most bytes of rows that stay in memory. The others go to a temporary file.
const MEMORY_LIMIT: usize = 16 << 20;

/// How many keys of one batch are remembered.
const RECENT_KEYS: usize = 251;

/// A row of the batch that is being gathered, and the place of its group.
#[derive(Clone, Copy)]
struct Placed {
    row: usize,
    place: usize,
}

/// Some rows of one group: the cells that are no part of its key, as [`encode`] writes them.
#[derive(Default)]
struct Piece {
    row_count: usize,
    bytes: Vec<u8>,
}

/// A piece that is in the temporary file.
struct StoredPiece {
    row_count: usize,
    place: Range<u64>,
}

struct Group {
    key: Vec<KeyPart>,
    stored: Vec<StoredPiece>,
    latest: Piece,
}

/// One value of a key. They sort as SQLite sorts them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum KeyPart {
    Null,
    Integer(i64),
    Text(Vec<u8>),
}

impl KeyPart {
    /// It is `None` for the rare values whose order among the others is left to SQLite.
    fn of(batch: &Batch, cell: Scalar) -> Option<Self> {
        match cell {
            Scalar::Null => Some(Self::Null),
            Scalar::Flag(flag) => Some(Self::Integer(flag.into())),
            Scalar::Integer(number) => Some(Self::Integer(number)),
            Scalar::Text(id) => Some(Self::Text(batch.text(id).into())),
            Scalar::Huge(_) | Scalar::Real(_) => None,
        }
    }

    fn add_to(&self, batch: &mut Batch) -> Scalar {
        match self {
            Self::Null => Scalar::Null,
            Self::Integer(number) => Scalar::Integer(*number),
            Self::Text(text) => Scalar::Text(batch.add_text(text)),
        }
    }
}

/// Shares rows out among their groups.
#[derive(Default)]
struct Gatherer {
    /// The places in a batch of the key's columns, and of the others.
    key_columns: Vec<usize>,
    other_columns: Vec<usize>,
    groups: Vec<Group>,
    /// The place of each group, by its encoded key.
    places: FxHashMap<Vec<u8>, usize>,
    key_bytes: usize,
    bytes_in_memory: usize,
    file: Option<File>,
    file_len: u64,
}

impl Gatherer {
    /// Gives `None` if the rows turn out not to suit this.
    fn add(&mut self, batch: &Batch) -> Option<()> {
        let key_columns = Vec::from_iter(self.key_columns.iter().map(|at| batch.column(*at)));
        // Most rows have the very cells of an earlier one, and are spared the look-up of their key.
        let mut recent: [Option<Placed>; RECENT_KEYS] = [None; RECENT_KEYS];
        let mut key = Vec::new();
        for row in 0..batch.row_count() {
            let words = key_columns.iter().map(|cells| cells.word(row));
            let sum = words.fold(0u64, |sum, word| sum.rotate_left(7).wrapping_add(word));
            let similar = &mut recent[sum as usize % RECENT_KEYS];
            let is_same = |earlier: &Placed| {
                key_columns
                    .iter()
                    .all(|cells| cells.are_same(row, earlier.row))
            };
            let place = match similar.filter(is_same) {
                Some(earlier) => earlier.place,
                None => {
                    let place = self.look_up(batch, row, &mut key)?;
                    similar.insert(Placed { row, place }).place
                }
            };

            let piece = &mut self.groups[place].latest;
            let len_before = piece.bytes.len();
            for column in &self.other_columns {
                encode(batch, batch.cell(row, *column), &mut piece.bytes);
            }
            piece.row_count += 1;
            self.bytes_in_memory += piece.bytes.len() - len_before;
        }
        Some(())
    }

    /// The place of a row's group. `key` is a buffer.
    fn look_up(&mut self, batch: &Batch, row: usize, key: &mut Vec<u8>) -> Option<usize> {
        key.clear();
        for column in &self.key_columns {
            encode(batch, batch.cell(row, *column), key);
        }
        match self.places.get(key) {
            Some(place) => Some(*place),
            None => self.add_group(batch, row, key),
        }
    }

    #[cold]
    fn add_group(&mut self, batch: &Batch, row: usize, encoded_key: &[u8]) -> Option<usize> {
        let place = self.groups.len();
        self.key_bytes += encoded_key.len();
        if place == GROUP_LIMIT || self.key_bytes > KEY_BYTES_LIMIT {
            return None;
        }
        let part_of = |column: &usize| KeyPart::of(batch, batch.cell(row, *column));
        self.groups.push(Group {
            key: self
                .key_columns
                .iter()
                .map(part_of)
                .collect::<Option<_>>()?,
            stored: Vec::new(),
            latest: Piece::default(),
        });
        self.places.insert(encoded_key.into(), place);
        Some(place)
    }

    fn move_pieces_to_file(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        for group in &mut self.groups {
            let Piece { row_count, bytes } = mem::take(&mut group.latest);
            if row_count > 0 {
                file.write_all(&bytes)?;
                let place = self.file_len..self.file_len + bytes.len() as u64;
                self.file_len = place.end;
                group.stored.push(StoredPiece { row_count, place });
            }
        }
        self.bytes_in_memory = 0;
        Ok(())
    }
}

/// The rows, group after group. Those of one group keep their order.
pub(super) struct Groups {
    /// For each column of a batch, its place in the key if it has one.
    places_in_key: Vec<Option<usize>>,
    later: vec::IntoIter<Group>,
    file: Option<File>,
    /// The group that is being read. Its stored pieces are last first.
    group: Option<Group>,
    /// What is left of the piece that is being read, from `position` on.
    piece: Piece,
    position: usize,
}

impl Groups {
    /// Takes in all the batches, which have these columns. `order` has the places in the listing of
    /// the key's columns. It gives `None`, as early as it can, if the rows do not suit this.
    pub fn gather(
        batches: impl Iterator<Item = Result<Batch>>,
        columns: Columns,
        order: &[usize],
    ) -> Result<Option<Self>> {
        Self::gather_within(batches, columns, order, MEMORY_LIMIT)
    }

    pub(super) fn gather_within(
        batches: impl Iterator<Item = Result<Batch>>,
        columns: Columns,
        order: &[usize],
        memory_limit: usize,
    ) -> Result<Option<Self>> {
        let place_in_key = |place| order.iter().position(|term| *term == place);
        let places_in_key = Vec::from_iter(columns.places().map(place_in_key));
        let other_columns = (0..places_in_key.len()).filter(|at| places_in_key[*at].is_none());
        let key_columns = order.iter().filter_map(|place| columns.index_of(*place));
        let mut gatherer = Gatherer {
            key_columns: key_columns.collect(),
            other_columns: other_columns.collect(),
            ..Gatherer::default()
        };

        for batch in batches {
            if gatherer.add(&batch?).is_none() {
                return Ok(None);
            }
            if gatherer.bytes_in_memory > memory_limit {
                gatherer.move_pieces_to_file()?;
            }
        }

        let mut groups = gatherer.groups;
        groups.sort_by(|one, other| one.key.cmp(&other.key));
        Ok(Some(Self {
            places_in_key,
            later: groups.into_iter(),
            file: gatherer.file,
            group: None,
            piece: Piece::default(),
            position: 0,
        }))
    }

    /// Moves on until the piece has rows, or there are no more groups.
    fn find_rows(&mut self) -> io::Result<()> {
        while self.piece.row_count == 0 {
            self.position = 0;
            if let Some(group) = &mut self.group {
                self.piece = match group.stored.pop().zip(self.file.as_ref()) {
                    Some((stored, file)) => stored.read(file)?,
                    None => mem::take(&mut group.latest),
                };
            }
            if self.piece.row_count == 0 {
                self.group = self.later.next();
                match &mut self.group {
                    Some(group) => group.stored.reverse(),
                    None => break,
                }
            }
        }
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.find_rows()?;
        let Some(group) = &self.group else {
            return Ok(None);
        };
        let mut batch = Batch::for_rows(self.places_in_key.len(), self.piece.row_count);
        let cell_of = |place: &Option<usize>| Some(group.key[(*place)?].add_to(&mut batch));
        let key_cells = Vec::from_iter(self.places_in_key.iter().map(cell_of));

        let mut unread = &self.piece.bytes[self.position..];
        loop {
            for key_cell in &key_cells {
                let cell = key_cell.or_else(|| decode(&mut unread, &mut batch));
                batch.push(cell.ok_or_else(|| io::Error::other("a temporary file is damaged"))?);
            }
            batch.end_row();
            if batch.is_full() {
                break;
            }
        }
        self.position = self.piece.bytes.len() - unread.len();
        self.piece.row_count -= batch.row_count();
        Ok(Some(batch))
    }
}

impl Iterator for Groups {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

impl StoredPiece {
    fn read(&self, file: &File) -> io::Result<Piece> {
        let mut bytes = vec![0; (self.place.end - self.place.start) as usize];
        file.read_exact_at(&mut bytes, self.place.start)?;
        let row_count = self.row_count;
        Ok(Piece { row_count, bytes })
    }
}

// An encoded cell is one of these bytes, and then a word. For a text, that is the length of the
// bytes that follow.
const NULL: u8 = 0;
const INTEGER: u8 = 1;
const HUGE: u8 = 2;
const REAL: u8 = 3;
const TEXT: u8 = 4;

#[inline(always)]
fn encode(batch: &Batch, cell: Scalar, out: &mut Vec<u8>) {
    let (kind, word) = match cell {
        Scalar::Null => (NULL, 0),
        Scalar::Flag(flag) => (INTEGER, flag.into()),
        Scalar::Integer(number) => (INTEGER, number as u64),
        Scalar::Huge(number) => (HUGE, number),
        Scalar::Real(number) => (REAL, number.to_bits()),
        Scalar::Text(id) => (TEXT, batch.text(id).len() as u64),
    };
    out.push(kind);
    out.extend_from_slice(&word.to_le_bytes());
    if let Scalar::Text(id) = cell {
        out.extend_from_slice(batch.text(id));
    }
}

/// Takes a cell off some bytes. Its text goes to the batch.
#[inline]
fn decode(bytes: &mut &[u8], batch: &mut Batch) -> Option<Scalar> {
    let kind = *bytes.split_off_first()?;
    let (word, rest) = bytes.split_first_chunk()?;
    let word = u64::from_le_bytes(*word);
    *bytes = rest;
    match kind {
        NULL => Some(Scalar::Null),
        INTEGER => Some(Scalar::Integer(word as i64)),
        HUGE => Some(Scalar::Huge(word)),
        REAL => Some(Scalar::Real(f64::from_bits(word))),
        TEXT => Some(Scalar::Text(
            batch.add_text(bytes.split_off(..word as usize)?),
        )),
        _ => None,
    }
}
