//! Many rows in a few flat buffers, column after column, which is how exports and queries take them.
//!
//! A batch borrows nothing, so it can go to another thread, and a row in it costs no allocation.

use std::ops::Range;

/// A batch has room for about this many cells, and is also full at this many bytes of text. It then
/// still fits the cache.
const CELL_LIMIT: usize = 30_000;
const TEXT_LIMIT: usize = 1 << 18;

/// A value as tables hold it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scalar {
    Null,
    Flag(bool),
    Integer(i64),
    /// An integer above `i64::MAX`.
    Huge(u64),
    Real(f64),
    /// Text, or the JSON of a nested value. [`Batch::text`] has its bytes.
    Text(TextId),
}

/// The number of a text in its batch, from 0. Two numbers can have the same text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TextId(pub u32);

/// Which kind of [`Scalar`] a cell's word is.
#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Null,
    Flag,
    Integer,
    Huge,
    Real,
    Text,
}

impl Scalar {
    #[inline(always)]
    fn split(self) -> (Tag, u64) {
        match self {
            Self::Null => (Tag::Null, 0),
            Self::Flag(flag) => (Tag::Flag, flag.into()),
            Self::Integer(number) => (Tag::Integer, number as u64),
            Self::Huge(number) => (Tag::Huge, number),
            Self::Real(number) => (Tag::Real, number.to_bits()),
            Self::Text(id) => (Tag::Text, id.0.into()),
        }
    }

    #[inline(always)]
    fn join(tag: Tag, word: u64) -> Self {
        match tag {
            Tag::Null => Self::Null,
            Tag::Flag => Self::Flag(word != 0),
            Tag::Integer => Self::Integer(word as i64),
            Tag::Huge => Self::Huge(word),
            Tag::Real => Self::Real(f64::from_bits(word)),
            Tag::Text => Self::Text(TextId(word as u32)),
        }
    }
}

/// The cells of one column of a batch.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'b> {
    tags: &'b [Tag],
    words: &'b [u64],
}

impl<'b> Cells<'b> {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Scalar> + 'b {
        let pairs = self.tags.iter().zip(self.words);
        pairs.map(|(tag, word)| Scalar::join(*tag, *word))
    }

    /// The value that they all have, if they are sure to have the same.
    pub fn constant(self) -> Option<Scalar> {
        let tag = *self.tags.first()?;
        let word = *self.words.first()?;
        let is_constant =
            self.words[1..] == self.words[..self.words.len() - 1] && self.are_all(tag);
        is_constant.then(|| Scalar::join(tag, word))
    }

    /// Their values, if every one is a [`Scalar::Integer`].
    pub fn integers(self) -> Option<impl Iterator<Item = i64> + 'b> {
        let integers = self.words.iter().map(|word| *word as i64);
        self.are_all(Tag::Integer).then_some(integers)
    }

    /// Their texts, if every one is a [`Scalar::Text`].
    pub fn text_ids(self) -> Option<impl Iterator<Item = TextId> + 'b> {
        let ids = self.words.iter().map(|word| TextId(*word as u32));
        self.are_all(Tag::Text).then_some(ids)
    }

    /// A word that cells with the same [`Scalar`] share.
    #[inline]
    pub fn word(self, row: usize) -> u64 {
        self.words[row]
    }

    /// Whether two rows are sure to have the same value.
    #[inline]
    pub fn are_same(self, row: usize, other: usize) -> bool {
        self.words[row] == self.words[other] && self.tags[row] == self.tags[other]
    }

    fn are_all(self, tag: Tag) -> bool {
        // With no early exit, the loop takes many tags at once.
        let differences = self.tags.iter().map(|own| *own as u8 ^ tag as u8);
        differences.fold(0, |all, bits| all | bits) == 0
    }
}

/// Rows of one table. They have only the columns that were asked for, which are numbered from 0.
#[derive(Default)]
pub(crate) struct Batch {
    /// How many rows each column has room for.
    capacity: usize,
    row_count: usize,
    /// Where the next cell goes.
    next: usize,
    tags: Vec<Tag>,
    words: Vec<u64>,
    text_bytes: Vec<u8>,
    /// Where each text is among those bytes.
    texts: Vec<Range<u32>>,
}

impl Batch {
    /// An empty batch, for rows of this many cells.
    pub fn new(width: usize) -> Self {
        Self::for_rows(width, usize::MAX)
    }

    /// The same, if no more than so many rows are to come.
    pub fn for_rows(width: usize, row_count: usize) -> Self {
        let capacity = row_count.min(CELL_LIMIT / width.max(1));
        Self {
            capacity,
            tags: vec![Tag::Null; width * capacity],
            words: vec![0; width * capacity],
            ..Self::default()
        }
    }

    #[inline]
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Whether it must get no more rows.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.row_count == self.capacity || self.text_bytes.len() > TEXT_LIMIT
    }

    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> Scalar {
        let place = column * self.capacity + row;
        Scalar::join(self.tags[place], self.words[place])
    }

    #[inline]
    pub fn column(&self, column: usize) -> Cells<'_> {
        let start = column * self.capacity;
        Cells {
            tags: &self.tags[start..][..self.row_count],
            words: &self.words[start..][..self.row_count],
        }
    }

    pub fn text_count(&self) -> usize {
        self.texts.len()
    }

    /// The UTF-8 of a text.
    #[inline]
    pub fn text(&self, id: TextId) -> &[u8] {
        let Range { start, end } = self.texts[id.0 as usize];
        &self.text_bytes[start as usize..end as usize]
    }

    /// Stores a text, which any number of cells can then hold.
    #[inline]
    pub fn add_text(&mut self, text: &[u8]) -> TextId {
        self.write_text(|bytes| bytes.extend_from_slice(text))
    }

    /// The same for the text that `write` appends.
    #[inline]
    pub fn write_text(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> TextId {
        let start = self.text_bytes.len() as u32;
        write(&mut self.text_bytes);
        self.texts.push(start..self.text_bytes.len() as u32);
        TextId(self.texts.len() as u32 - 1)
    }

    /// Adds the next cell of the row that is being made.
    #[inline(always)]
    pub fn push(&mut self, cell: Scalar) {
        let place = self.next;
        self.next = place + self.capacity;
        let (tag, word) = cell.split();
        self.tags[place] = tag;
        self.words[place] = word;
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.row_count += 1;
        self.next = self.row_count;
    }
}
