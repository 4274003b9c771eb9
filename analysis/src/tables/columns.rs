//! Columns and rows, and the macro that defines them together.

use hsatap_trace::value::Value;

/// What a column holds, unless it is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A whole number.
    Integer,
    /// A real number.
    Real,
    /// True or false.
    Flag,
    /// Text, a name, or a hex string.
    Text,
    /// Any value. Where cells are flat, it is JSON.
    Nested,
    /// A number, a name or anything else.
    Any,
}

/// A listing's name and columns.
pub struct Listing {
    /// Its name, which is also its table's.
    pub name: &'static str,
    /// Its columns.
    pub columns: &'static [(&'static str, Kind)],
}

/// A row's values, in the order of the columns.
pub type Row<'a> = Vec<Value<'a>>;

impl Listing {
    /// The names of its columns, in order.
    pub fn column_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.columns.iter().map(|(name, _)| *name)
    }

    /// A row's value in the column of this name.
    pub fn get<'r, 'a>(&self, row: &'r [Value<'a>], column: &str) -> &'r Value<'a> {
        self.column_names()
            .position(|name| name == column)
            .and_then(|place| row.get(place))
            .unwrap_or(&Value::Null)
    }

    /// A row as one object.
    pub fn object<'a>(&self, row: Row<'a>) -> Value<'a> {
        let names = self.columns.iter().map(|(name, _)| -> &'a str { name });
        Value::fields(names.zip(row))
    }
}

/// Some of a listing's columns, as a bit for the place of each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Columns(u128);

impl Columns {
    /// Those for whose place and name `is_wanted` holds.
    pub fn of(listing: &Listing, is_wanted: impl Fn(usize, &str) -> bool) -> Self {
        let mut bits = 0;
        for (place, name) in listing.column_names().enumerate() {
            bits |= u128::from(is_wanted(place, name)) << place;
        }
        Self(bits)
    }

    #[inline(always)]
    pub fn has(self, place: usize) -> bool {
        self.0 >> place & 1 == 1
    }

    /// How many of them come before the one at this place in the listing, if that is one of them.
    pub fn index_of(self, place: usize) -> Option<usize> {
        self.places().position(|own| own == place)
    }

    /// Their places in the listing, in order.
    pub fn places(self) -> impl Iterator<Item = usize> {
        (0..u128::BITS as usize).filter(move |place| self.has(*place))
    }
}

/// A listing, with the sentences that describe it.
#[non_exhaustive]
pub struct Definition {
    /// Its name and columns.
    pub listing: Listing,
    /// What its rows are.
    pub about: &'static str,
    /// What each column means, in the order of the columns.
    pub meanings: &'static [&'static str],
}

impl Definition {
    /// What the column of this name means.
    pub fn meaning_of(&self, column: &str) -> Option<&'static str> {
        let place = self
            .listing
            .column_names()
            .position(|name| name == column)?;
        self.meanings.get(place).copied()
    }
}

/// Defines a listing's [`Definition`] together with the function that makes a row, so that a
/// column's name, kind, meaning and value stand in one place.
///
/// The doc comments become the text of `docs/columns.md`, and a column without one does not compile.
/// A value is anything that converts into a [`Value`]; `None` becomes null.
///
/// A listing that can have millions of rows names a second function after `and`. That one takes a
/// `BatchWriter` first, and adds the row to it. It works out only the columns that the writer has.
macro_rules! listing {
    (
        $(#[doc = $about:literal])+
        $constant_visibility:vis const $constant:ident = $name:literal;

        $visibility:vis fn $function:ident and $batch_function:ident<$life:lifetime>(
            $($parameter:ident: $type:ty),* $(,)?
        ) {
            $(let $pattern:pat = $setup:expr;)*
        } => {
            $(
                $(#[doc = $meaning:literal])+
                $column:ident $kind:ident: $value:expr,
            )+
        }
    ) => {
        $crate::tables::listing! {
            $(#[doc = $about])+
            $constant_visibility const $constant = $name;

            $visibility fn $function<$life>($($parameter: $type),*) {
                $(let $pattern = $setup;)*
            } => {
                $(
                    $(#[doc = $meaning])+
                    $column $kind: $crate::tables::IntoCell::into_value($value),
                )+
            }
        }

        fn $batch_function<$life>(writer: &mut $crate::tables::BatchWriter, $($parameter: $type),*) {
            #[expect(non_camel_case_types, reason = "they are the columns' names")]
            enum Place { $($column),+ }

            $(let $pattern = $setup;)*
            let columns = writer.columns;
            $(
                if columns.has(Place::$column as usize) {
                    writer.push(Place::$column as usize, $value);
                }
            )+
            writer.batch.end_row();
        }
    };
    (
        $(#[doc = $about:literal])+
        $constant_visibility:vis const $constant:ident = $name:literal;

        $visibility:vis fn $function:ident<$life:lifetime>($($parameter:ident: $type:ty),* $(,)?) {
            $(let $pattern:pat = $setup:expr;)*
        } => {
            $(
                $(#[doc = $meaning:literal])+
                $column:ident $kind:ident: $value:expr,
            )+
        }
    ) => {
        $(#[doc = $about])+
        $constant_visibility const $constant: $crate::tables::Definition = $crate::tables::Definition {
            listing: $crate::tables::Listing {
                name: $name,
                columns: &[$((stringify!($column), $crate::tables::Kind::$kind)),+],
            },
            about: concat!($($about),+).trim_ascii(),
            meanings: &[$(concat!($($meaning),+).trim_ascii()),+],
        };

        #[doc = concat!("A row of the listing `", $name, "`.")]
        $visibility fn $function<$life>($($parameter: $type),*) -> $crate::tables::Row<$life> {
            $(let $pattern = $setup;)*
            vec![$(hsatap_trace::value::Value::from($value)),+]
        }
    };
}
pub(crate) use listing;

#[cfg(test)]
mod tests {
    use super::*;

    listing! {
        /// Fruit,
        /// by weight.
        const FRUIT = "fruit";

        fn fruit_row<'a>(name: &'a str, kilograms: Option<u64>) {
            let grams = kilograms.map(|kilograms| kilograms * 1000);
        } => {
            /// Its name.
            name Text: name,
            /// Its weight,
            /// if it was weighed.
            grams Integer: grams,
        }
    }

    #[test]
    fn doc_comments_become_sentences() {
        assert_eq!(FRUIT.about, "Fruit, by weight.");
        assert_eq!(
            FRUIT.meanings,
            ["Its name.", "Its weight, if it was weighed."]
        );
    }

    #[test]
    fn values_are_found_by_their_columns_names() {
        let row = fruit_row("melon", Some(2));
        assert_eq!(*FRUIT.listing.get(&row, "grams"), Value::Uint(2000));
        assert_eq!(*FRUIT.listing.get(&row, "colour"), Value::Null);
    }

    #[test]
    fn what_is_unknown_is_null_in_an_object() {
        let object = FRUIT.listing.object(fruit_row("fig", None));
        let json = serde_json::to_string(&object).unwrap();
        assert_eq!(json, r#"{"name":"fig","grams":null}"#);
    }
}
