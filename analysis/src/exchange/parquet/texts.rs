//! A column of text, as a dictionary and each row's number in it.

use std::hash::BuildHasher;
use std::ops::Range;
use std::{iter, mem};

use hashbrown::HashTable;
use parquet::basic::Encoding;
use parquet::file::statistics::Statistics;
use rustc_hash::FxBuildHasher;

use super::bit_packing;
use super::pages::{Dictionary, Pages};
use crate::tables::{Batch, Scalar, TextId};

/// Readers load the statistics of a whole file, so those of longer texts are left out.
const BOUND_LEN_LIMIT: usize = 128;
/// So are those of a column with more texts than this, which seldom let a reader skip anything.
const BOUNDED_TEXT_LIMIT: usize = 4096;
/// The memory of a text in the dictionary, beside its bytes.
const ENTRY_BYTES: usize = 32;

/// A text of the dictionary.
#[derive(Clone, Copy)]
struct Entry {
    number: u32,
    start: u32,
    end: u32,
}

impl Entry {
    #[inline]
    fn place(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The cells that are not written yet.
#[derive(Default)]
pub struct Texts {
    /// As its page has it: each text once, after its length.
    dictionary: Vec<u8>,
    entries: HashTable<Entry>,
    /// For each row, 1 if it has a value and 0 if it is null.
    definition_levels: Vec<u8>,
    /// The number of each value in the dictionary.
    numbers: Vec<u32>,
}

impl Texts {
    pub fn extend(&mut self, batch: &Batch, column: usize) {
        let cells = batch.column(column);
        if let Some(cell) = cells.constant() {
            let number = self.number_of(batch, cell);
            let count = batch.row_count();
            self.definition_levels
                .extend(iter::repeat_n(u8::from(number.is_some()), count));
            if let Some(number) = number {
                self.numbers.extend(iter::repeat_n(number, count));
            }
            return;
        }

        // Each of the batch's texts is looked up once, however many cells have it.
        let mut known = vec![None; batch.text_count()];
        if let Some(ids) = cells.text_ids() {
            self.definition_levels
                .extend(iter::repeat_n(1, batch.row_count()));
            let mut numbers = mem::take(&mut self.numbers);
            numbers.extend(ids.map(|id| self.look_up_once(batch, id, &mut known)));
            self.numbers = numbers;
            return;
        }
        for cell in cells.iter() {
            let number = match cell {
                Scalar::Null => None,
                Scalar::Text(id) => Some(self.look_up_once(batch, id, &mut known)),
                other => self.number_of(batch, other),
            };
            self.definition_levels.push(number.is_some().into());
            if let Some(number) = number {
                self.numbers.push(number);
            }
        }
    }

    /// `known` has the numbers of the batch's texts that have been looked up.
    #[inline(always)]
    fn look_up_once(&mut self, batch: &Batch, id: TextId, known: &mut [Option<u32>]) -> u32 {
        *known[id.0 as usize].get_or_insert_with(|| self.look_up(batch.text(id)))
    }

    /// The number in the dictionary of a cell's text, unless it is null.
    fn number_of(&mut self, batch: &Batch, cell: Scalar) -> Option<u32> {
        Some(match cell {
            Scalar::Null => return None,
            Scalar::Text(id) => self.look_up(batch.text(id)),
            Scalar::Flag(flag) => self.look_up(flag.to_string().as_bytes()),
            Scalar::Integer(number) => self.look_up(itoa::Buffer::new().format(number).as_bytes()),
            Scalar::Huge(number) => self.look_up(number.to_string().as_bytes()),
            Scalar::Real(number) => self.look_up(format!("{number:?}").as_bytes()),
        })
    }

    /// The number of a text, which is added if it is new.
    fn look_up(&mut self, text: &[u8]) -> u32 {
        let dictionary = &mut self.dictionary;
        let hash = FxBuildHasher.hash_one(text);
        let is_same = |entry: &Entry| dictionary[entry.place()] == *text;
        if let Some(known) = self.entries.find(hash, is_same) {
            return known.number;
        }

        dictionary.extend_from_slice(&(text.len() as u32).to_le_bytes());
        let start = dictionary.len() as u32;
        dictionary.extend_from_slice(text);
        let entry = Entry {
            number: self.entries.len() as u32,
            start,
            end: dictionary.len() as u32,
        };
        let hash_of = |entry: &Entry| FxBuildHasher.hash_one(&dictionary[entry.place()]);
        self.entries.insert_unique(hash, entry, hash_of);
        entry.number
    }

    /// About how much memory the cells take.
    pub fn bytes(&self) -> usize {
        let cell_bytes = self.definition_levels.len() + size_of_val(&self.numbers[..]);
        cell_bytes + self.dictionary.len() + ENTRY_BYTES * self.entries.len()
    }

    /// The values are the numbers' width in bits, and then the numbers.
    pub fn pages(&self) -> Pages<'_> {
        let highest_number = self.entries.len().saturating_sub(1);
        let width = (highest_number | 1).ilog2() + 1;
        let mut values = vec![width as u8];
        bit_packing::write_run(&self.numbers, width, &mut values);

        let (min, max) = self
            .bounds()
            .map(|[min, max]| (min.into(), max.into()))
            .unzip();
        let null_count = self.definition_levels.len() - self.numbers.len();
        Pages {
            dictionary: Some(Dictionary {
                len: self.entries.len(),
                bytes: &self.dictionary,
            }),
            definition_levels: &self.definition_levels,
            values,
            encoding: Encoding::RLE_DICTIONARY,
            statistics: Statistics::byte_array(min, max, None, Some(null_count as u64), false),
        }
    }

    /// The first and the last text in the order of their bytes, if they are worth writing.
    fn bounds(&self) -> Option<[&[u8]; 2]> {
        if self.entries.len() > BOUNDED_TEXT_LIMIT {
            return None;
        }
        let texts = || {
            self.entries
                .iter()
                .map(|entry| &self.dictionary[entry.place()])
        };
        let bounds = [texts().min()?, texts().max()?];
        bounds
            .iter()
            .all(|text| text.len() <= BOUND_LEN_LIMIT)
            .then_some(bounds)
    }

    pub fn clear(&mut self) {
        self.dictionary.clear();
        self.entries.clear();
        self.definition_levels.clear();
        self.numbers.clear();
    }
}
