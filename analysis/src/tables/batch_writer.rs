//! Turns the values of a listing's columns into the cells of a batch.

use std::mem;

use hsatap_trace::value::Value;

use super::batch::{Batch, Scalar, TextId};
use super::columns::{Columns, Listing, Row};
use super::memo::{Inputs, Memo};

/// A text that a batch has, so that later cells of that batch need no copy of it.
#[derive(Clone, Copy)]
struct Stored {
    batch_number: u64,
    id: TextId,
}

/// What is known of one column's recent texts.
#[derive(Default)]
struct Recent {
    memo: Memo<Option<Stored>>,
    /// The latest text that came with no inputs to know it by.
    latest: Option<Stored>,
}

/// Fills the batches of one table.
pub(crate) struct BatchWriter {
    pub batch: Batch,
    pub columns: Columns,
    batch_number: u64,
    /// One for each column of the listing.
    recent: Vec<Recent>,
}

impl BatchWriter {
    pub fn new(listing: &Listing, columns: Columns) -> Self {
        Self {
            batch: Batch::new(columns.places().count()),
            columns,
            batch_number: 0,
            recent: listing.columns.iter().map(|_| Recent::default()).collect(),
        }
    }

    /// Gives the batch, and goes on with an empty one.
    pub fn take_batch(&mut self) -> Batch {
        self.batch_number += 1;
        mem::replace(&mut self.batch, Batch::new(self.columns.places().count()))
    }

    /// Adds the value of the column at this place in the listing, which must be one of its own.
    #[inline(always)]
    pub fn push<'a>(&mut self, place: usize, value: impl IntoCell<'a>) {
        value.push_to(self, place);
    }

    /// Adds a row that has every column of the listing.
    pub fn push_row(&mut self, row: Row) {
        for (place, value) in row.into_iter().enumerate() {
            if self.columns.has(place) {
                self.push(place, value);
            }
        }
        self.batch.end_row();
    }

    /// Adds a text, which is often that of the cell above.
    fn push_text(&mut self, place: usize, text: &str) {
        let latest = self.recent[place].latest.filter(|latest| {
            latest.batch_number == self.batch_number
                && self.batch.text(latest.id) == text.as_bytes()
        });
        let stored = latest.unwrap_or_else(|| Stored {
            batch_number: self.batch_number,
            id: self.batch.add_text(text.as_bytes()),
        });
        self.recent[place].latest = Some(stored);
        self.batch.push(Scalar::Text(stored.id));
    }

    /// Adds the text that `make` writes, or null if it writes nothing.
    #[inline(always)]
    fn push_remembered(&mut self, place: usize, inputs: Inputs, make: impl FnOnce(&mut Vec<u8>)) {
        let (text, stored) = self.recent[place].memo.get_with_note(inputs, make);
        let batch_number = self.batch_number;
        let cell = match *stored {
            Some(known) if known.batch_number == batch_number => Scalar::Text(known.id),
            _ if text.is_empty() => Scalar::Null,
            _ => {
                let id = self.batch.add_text(text);
                *stored = Some(Stored { batch_number, id });
                Scalar::Text(id)
            }
        };
        self.batch.push(cell);
    }
}

/// What a listing can give as the value of a column.
pub(crate) trait IntoCell<'a> {
    fn into_value(self) -> Value<'a>;

    /// `place` is the column's in the listing.
    fn push_to(self, writer: &mut BatchWriter, place: usize);
}

/// Implements [`IntoCell`] for types that need no [`Value`] on their way into a batch.
macro_rules! scalar_cells {
    ($($type:ty => $scalar_of:expr,)*) => {$(
        impl<'a> IntoCell<'a> for $type {
            fn into_value(self) -> Value<'a> {
                self.into()
            }

            #[inline(always)]
            fn push_to(self, writer: &mut BatchWriter, _: usize) {
                writer.batch.push($scalar_of(self));
            }
        }
    )*};
}
scalar_cells! {
    bool => Scalar::Flag,
    f64 => Scalar::Real,
    u32 => |number: u32| Scalar::Integer(number.into()),
    u64 => |number: u64| number.try_into().map_or(Scalar::Huge(number), Scalar::Integer),
}

impl<'a, T: IntoCell<'a>> IntoCell<'a> for Option<T> {
    fn into_value(self) -> Value<'a> {
        self.map_or(Value::Null, T::into_value)
    }

    #[inline(always)]
    fn push_to(self, writer: &mut BatchWriter, place: usize) {
        match self {
            Some(value) => value.push_to(writer, place),
            None => writer.batch.push(Scalar::Null),
        }
    }
}

impl<'a> IntoCell<'a> for &'a str {
    fn into_value(self) -> Value<'a> {
        self.into()
    }

    #[inline]
    fn push_to(self, writer: &mut BatchWriter, place: usize) {
        writer.push_text(place, self);
    }
}

impl<'a> IntoCell<'a> for Value<'a> {
    fn into_value(self) -> Self {
        self
    }

    #[inline]
    fn push_to(self, writer: &mut BatchWriter, place: usize) {
        match self {
            Value::Null => writer.batch.push(Scalar::Null),
            Value::Bool(flag) => writer.push(place, flag),
            Value::Int(number) => writer.batch.push(Scalar::Integer(number)),
            Value::Uint(number) => writer.push(place, number),
            Value::Float(number) => writer.push(place, number),
            Value::Hex(number) => {
                writer.push_remembered(place, [&[number], &[], &[]], |text| self.write_cell(text));
            }
            Value::Word(word) => writer.push_text(place, word),
            Value::Text(text) => writer.push_text(place, &text),
            Value::List(_) | Value::Fields(_) => {
                let id = writer.batch.write_text(|json| self.write_cell(json));
                writer.batch.push(Scalar::Text(id));
            }
        }
    }
}

/// A text that stays where it is while the trace is open, and so is known by its address.
pub(super) struct Lasting<'a>(pub &'a str);

impl<'a> IntoCell<'a> for Lasting<'a> {
    fn into_value(self) -> Value<'a> {
        self.0.into()
    }

    #[inline(always)]
    fn push_to(self, writer: &mut BatchWriter, place: usize) {
        let Self(text) = self;
        if text.is_empty() {
            return writer.push_text(place, text);
        }
        let location = [text.as_ptr().addr() as u64, text.len() as u64];
        writer.push_remembered(place, [&location, &[], &[]], |bytes| {
            bytes.extend_from_slice(text.as_bytes());
        });
    }
}

/// A nested value or null, which is made only if its inputs have not been seen lately.
pub(super) struct Remembered<'i, F> {
    inputs: Inputs<'i>,
    make: F,
}

/// `make` must use nothing but what the inputs tell.
pub(super) fn remembered<'i, 'a, F>(inputs: Inputs<'i>, make: F) -> Remembered<'i, F>
where
    F: FnOnce() -> Value<'a>,
{
    Remembered { inputs, make }
}

impl<'a, F: FnOnce() -> Value<'a>> IntoCell<'a> for Remembered<'_, F> {
    fn into_value(self) -> Value<'a> {
        (self.make)()
    }

    #[inline(always)]
    fn push_to(self, writer: &mut BatchWriter, place: usize) {
        writer.push_remembered(place, self.inputs, |json| (self.make)().write_cell(json));
    }
}
