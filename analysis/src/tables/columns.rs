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

/// Which columns of a row are needed. A listing may leave the others null, if they are slow to make.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    All,
    Only(&'a [&'static str]),
}

impl Wanted<'_> {
    pub fn has(self, column: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(&column),
        }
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
macro_rules! listing {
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
