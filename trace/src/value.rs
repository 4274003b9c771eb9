//! The values in listings: arguments, results and cells.

use std::borrow::Cow;
use std::fmt;

use serde::ser::{Serialize, Serializer};

/// A value. As JSON, pointers and handles are hex strings and enums are their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value<'a> {
    /// It is unknown.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A real number.
    Float(f64),
    /// A pointer or a handle.
    Hex(u64),
    /// An enumerator, or a name of ours.
    Word(&'a str),
    /// Text.
    Text(Cow<'a, str>),
    /// Several values.
    List(Vec<Value<'a>>),
    /// Named values.
    Fields(Vec<(Cow<'a, str>, Value<'a>)>),
}

impl<'a> Value<'a> {
    /// A list of anything that makes values.
    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// Named values.
    pub fn fields<K: Into<Cow<'a, str>>>(items: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Fields(
            items
                .into_iter()
                .map(|(name, value)| (name.into(), value))
                .collect(),
        )
    }

    /// An `f32`, with no more digits than it has.
    pub fn single(value: f32) -> Self {
        Self::Float(value.to_string().parse().unwrap_or(value.into()))
    }

    /// The text, if it is a word or text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Word(word) => Some(word),
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The number, if it is one.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// The integer, if it is one and not negative.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Int(number) => number.try_into().ok(),
            Self::Uint(number) | Self::Hex(number) => Some(number),
            _ => None,
        }
    }

    /// The field with this name.
    pub fn get(&self, name: &str) -> &Self {
        let Self::Fields(fields) = self else {
            return &Self::Null;
        };
        let found = fields.iter().find(|(key, _value)| key == name);
        found.map_or(&Self::Null, |(_key, value)| value)
    }

    /// As one cell of CSV or SQL: text as it is, and anything nested as JSON.
    pub fn to_cell(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Word(word) => (*word).into(),
            Self::Text(text) => Cow::Borrowed(text),
            Self::List(_) | Self::Fields(_) => {
                serde_json::to_string(self).unwrap_or_default().into()
            }
            _ => self.to_string().into(),
        }
    }

    /// Appends the bytes of [`Self::to_cell`].
    pub fn write_cell(&self, out: &mut Vec<u8>) {
        match self {
            Self::Hex(number) => out.extend_from_slice(HexText::of(*number).as_bytes()),
            Self::List(_) | Self::Fields(_) => self.write_json(out),
            _ => out.extend_from_slice(self.to_cell().as_bytes()),
        }
    }

    /// Appends it as JSON.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(out, self).expect("memory takes any bytes, and every key is text");
    }
}

/// A number as `{:#x}` shows it. Most calls have a handle, and `fmt` takes several times as long.
struct HexText {
    bytes: [u8; 18],
    len: usize,
}

impl HexText {
    fn of(mut number: u64) -> Self {
        let digit_count = (number | 1).ilog2() as usize / 4 + 1;
        let mut bytes = *b"0x0000000000000000";
        for digit in bytes[2..][..digit_count].iter_mut().rev() {
            *digit = b"0123456789abcdef"[number as usize % 16];
            number /= 16;
        }
        let len = 2 + digit_count;
        Self { bytes, len }
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }
}

macro_rules! conversions {
    ($($ty:ty => $variant:ident),*) => {$(
        impl<'a> From<$ty> for Value<'a> {
            fn from(value: $ty) -> Self { Self::$variant(value.into()) }
        }
    )*};
}
conversions! {
    bool => Bool,
    u16 => Uint,
    u32 => Uint,
    u64 => Uint,
    i64 => Int,
    f64 => Float,
    String => Text,
    &'a str => Text
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_none(),
            Self::Bool(value) => out.serialize_bool(*value),
            Self::Int(value) => out.serialize_i64(*value),
            Self::Uint(value) => out.serialize_u64(*value),
            Self::Float(value) if value.is_finite() => out.serialize_f64(*value),
            Self::Float(_) => out.collect_str(self),
            Self::Hex(value) => out.serialize_str(HexText::of(*value).as_str()),
            Self::Word(word) => out.serialize_str(word),
            Self::Text(text) => out.serialize_str(text),
            Self::List(items) => out.collect_seq(items),
            Self::Fields(fields) => {
                out.collect_map(fields.iter().map(|(name, value)| (name, value)))
            }
        }
    }
}

/// As strace would show it.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let comma = |index: usize| if index == 0 { "" } else { ", " };
        match self {
            Self::Null => f.write_str("?"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Uint(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Hex(value) => write!(f, "{value:#x}"),
            Self::Word(word) => f.write_str(word),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(items) => {
                f.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(index))?;
                }
                f.write_str("]")
            }
            Self::Fields(fields) => {
                f.write_str("{")?;
                for (index, (name, value)) in fields.iter().enumerate() {
                    write!(f, "{}{name}={value}", comma(index))?;
                }
                f.write_str("}")
            }
        }
    }
}

/// Named values, from anything that makes values.
#[macro_export]
macro_rules! record {
    ($($name:ident: $value:expr),* $(,)?) => {
        $crate::value::Value::fields([$((stringify!($name), $crate::value::Value::from($value))),*])
    };
}
pub use record;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hex_of_every_width_is_as_fmt_shows_it() {
        for shift in 0..64 {
            for number in [0xfedc_ba98_7654_3210 >> shift, (1 << shift) - 1] {
                assert_eq!(HexText::of(number).as_str(), format!("{number:#x}"));
            }
        }
    }
}
