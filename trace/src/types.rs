//! The schema's types, resolved once so that values decode without look-ups by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use hsatap_format::schema::{Definition, array_parts};
use rustc_hash::FxHashMap;

use crate::value::Value;

/// A schema comes from a file, so its types are bounded. Real ones nest six deep.
const DEPTH_LIMIT: usize = 24;
/// The most values that a type decodes to. Real ones have some hundreds.
const VALUE_LIMIT: usize = 1 << 16;

/// A type, its size in bytes, and how many values it decodes to.
#[derive(Default)]
pub struct Type {
    kind: Kind,
    pub size: usize,
    values: usize,
}

#[derive(Default)]
enum Kind {
    #[default]
    Unknown,
    Bool,
    Char,
    Signed,
    Unsigned,
    Float,
    Hex,
    Enum(FxHashMap<u64, String>),
    Array(Arc<Type>),
    Struct(Vec<Field>),
}

struct Field {
    name: String,
    offset: usize,
    ty: Arc<Type>,
}

/// Resolves the names of types, each once.
pub struct Types<'a> {
    definitions: &'a BTreeMap<String, Definition>,
    resolved: FxHashMap<String, Arc<Type>>,
}

impl<'a> Types<'a> {
    pub fn new(definitions: &'a BTreeMap<String, Definition>) -> Self {
        Self {
            definitions,
            resolved: FxHashMap::default(),
        }
    }

    pub fn get(&mut self, name: &str) -> Arc<Type> {
        self.resolve(name, 0)
    }

    fn resolve(&mut self, name: &str, depth: usize) -> Arc<Type> {
        if let Some(found) = self.resolved.get(name) {
            return found.clone();
        }
        // A type that contains itself finds this unknown one.
        self.resolved.insert(name.into(), Arc::default());

        let mut resolved = Arc::default();
        if depth < DEPTH_LIMIT
            && let Some(ty) = self.define(name, depth + 1)
            && ty.values <= VALUE_LIMIT
        {
            resolved = Arc::new(ty);
        }
        self.resolved.insert(name.into(), resolved.clone());
        resolved
    }

    fn define(&mut self, name: &str, depth: usize) -> Option<Type> {
        if let Some((element, count)) = array_parts(name) {
            return Type::array(self.resolve(element, depth), count as usize);
        }
        if let Some(primitive) = Type::primitive(name) {
            return Some(primitive);
        }

        match self.definitions.get(name)? {
            Definition::Enum { size, values } => Type::enumeration(*size as usize, values),
            Definition::Struct { size, fields } => {
                let mut shown = Vec::new();
                for (name, offset, type_name) in fields {
                    if !name.contains("reserved") {
                        shown.push(Field {
                            name: name.clone(),
                            offset: *offset as usize,
                            ty: self.resolve(type_name, depth),
                        });
                    }
                }
                Some(Type {
                    values: shown.iter().map(|field| field.ty.values + 1).sum(),
                    kind: Kind::Struct(shown),
                    size: *size as usize,
                })
            }
        }
    }
}

/// Making types.
impl Type {
    fn scalar(kind: Kind, size: usize) -> Self {
        Self {
            kind,
            size,
            values: 1,
        }
    }

    fn primitive(name: &str) -> Option<Self> {
        let kind = match name {
            "bool" => return Some(Self::scalar(Kind::Bool, 1)),
            "char" => return Some(Self::scalar(Kind::Char, 1)),
            "ptr" | "handle" => return Some(Self::scalar(Kind::Hex, 8)),
            "u8" | "u16" | "u32" | "u64" => Kind::Unsigned,
            "i8" | "i16" | "i32" | "i64" => Kind::Signed,
            "f32" | "f64" => Kind::Float,
            _ => return None,
        };
        let bits: usize = name[1..].parse().ok()?;
        Some(Self::scalar(kind, bits / 8))
    }

    fn array(element: Arc<Type>, count: usize) -> Option<Self> {
        Some(Self {
            size: element.size.checked_mul(count)?,
            values: element.values.checked_mul(count)?,
            kind: Kind::Array(element),
        })
    }

    fn enumeration(size: usize, enumerators: &[(String, i64)]) -> Option<Self> {
        if !(1..=size_of::<u64>()).contains(&size) {
            return None;
        }
        let mut names = FxHashMap::default();
        for (name, value) in enumerators {
            // Of two names for one value, the first is the current one.
            let bits = low_bytes(*value as u64, size);
            names.entry(bits).or_insert_with(|| name.clone());
        }
        Some(Self::scalar(Kind::Enum(names), size))
    }
}

/// The first `len` bytes of some words, or all that they have.
pub fn bytes_of(words: &[u64], len: usize) -> Vec<u8> {
    let used_words = words.len().min(len.div_ceil(size_of::<u64>()));
    let mut bytes = vec![0; used_words * size_of::<u64>()];
    let (slots, _rest) = bytes.as_chunks_mut();
    for (slot, word) in slots.iter_mut().zip(words) {
        *slot = word.to_le_bytes();
    }
    bytes.truncate(len);
    bytes
}

/// The lowest 1 to 8 bytes of a word.
#[inline]
fn low_bytes(word: u64, size: usize) -> u64 {
    word & (u64::MAX >> (64 - 8 * size))
}

/// The lowest 1 to 8 bytes of a word, as a signed integer.
#[inline]
pub fn sign_extended(word: u64, size: usize) -> i64 {
    let unused_bits = 64 - 8 * size;
    ((word << unused_bits) as i64) >> unused_bits
}

/// A little-endian integer of at most eight bytes.
pub fn integer(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .take(8)
        .rev()
        .fold(0, |sum, byte| (sum << 8) | u64::from(*byte))
}

/// Text up to its first NUL.
pub fn text(bytes: &[u8]) -> String {
    let before_nul = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(before_nul).into()
}

/// An array of `char` may hold a name, or the bytes of an opaque handle.
fn text_or_hex(bytes: &[u8]) -> String {
    let name = text(bytes);
    let is_unprintable =
        |letter: char| letter.is_control() || letter == char::REPLACEMENT_CHARACTER;
    if !name.contains(is_unprintable) {
        return name;
    }
    let used = bytes.iter().rposition(|byte| *byte != 0).unwrap_or(0);
    let pairs = bytes[..=used].iter().map(|byte| format!("{byte:02x}"));
    pairs.collect()
}

/// Decoding values.
impl Type {
    pub fn is_char(&self) -> bool {
        matches!(self.kind, Kind::Char)
    }

    /// How many words of a record it takes.
    #[inline]
    pub fn words(&self) -> usize {
        self.size.div_ceil(8)
    }

    /// Decodes a value that starts some words.
    #[inline]
    pub fn decode_words(&self, words: &[u64]) -> Value<'_> {
        match (&self.kind, words) {
            (Kind::Array(_) | Kind::Struct(_), _) => self.decode(&bytes_of(words, self.size)),
            (Kind::Unknown, _) | (_, []) => Value::Null,
            (_, [word, ..]) => self.decode_scalar(low_bytes(*word, self.size)),
        }
    }

    /// Decodes a value that starts some bytes. What they do not reach is unknown.
    pub fn decode(&self, bytes: &[u8]) -> Value<'_> {
        match (&self.kind, bytes.get(..self.size)) {
            (Kind::Struct(fields), _) if !bytes.is_empty() => {
                Value::fields(fields.iter().map(|field| {
                    let bytes = bytes.get(field.offset..).unwrap_or_default();
                    (field.name.as_str(), field.ty.decode(bytes))
                }))
            }
            (Kind::Array(element), Some(bytes)) if element.is_char() => text_or_hex(bytes).into(),
            (Kind::Array(element), Some(bytes)) => element.decode_list(bytes),
            (_, Some(bytes)) => self.decode_scalar(integer(bytes)),
            (_, None) => Value::Null,
        }
    }

    /// Decodes as many values as the bytes hold. Characters make text.
    pub fn decode_list(&self, bytes: &[u8]) -> Value<'_> {
        if self.is_char() {
            return text(bytes).into();
        }
        // A damaged schema can give a type many values in few bytes. A byte yields at most eight.
        let stride = self.size.max(self.values / 8).max(1);
        Value::list(bytes.chunks_exact(stride).map(|item| self.decode(item)))
    }

    #[inline]
    fn decode_scalar(&self, bits: u64) -> Value<'_> {
        match &self.kind {
            Kind::Bool => Value::Bool(bits != 0),
            Kind::Unsigned => Value::Uint(bits),
            Kind::Signed | Kind::Char => Value::Int(sign_extended(bits, self.size)),
            Kind::Float if self.size == 4 => Value::single(f32::from_bits(bits as u32)),
            Kind::Float => Value::Float(f64::from_bits(bits)),
            Kind::Hex => Value::Hex(bits),
            Kind::Enum(names) => match names.get(&bits) {
                Some(name) => Value::Word(name),
                None => Value::Int(sign_extended(bits, self.size)),
            },
            Kind::Unknown | Kind::Array(_) | Kind::Struct(_) => Value::Null,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(type_name: &str, words: &[u64]) -> String {
        let field = |name: &str, offset, ty: &str| (name.to_string(), offset, ty.to_string());
        let color = Definition::Enum {
            size: 4,
            values: vec![("red".into(), -1), ("old_red".into(), -1)],
        };
        let node = Definition::Struct {
            size: 16,
            fields: vec![
                field("pair", 0, "i16[2]"),
                field("reserved0", 4, "u32"),
                field("inner", 8, "node"),
            ],
        };
        let definitions = BTreeMap::from([("color".into(), color), ("node".into(), node)]);

        let ty = Types::new(&definitions).get(type_name);
        ty.decode_words(words).to_string()
    }

    #[test]
    fn scalars_ignore_the_rest_of_their_word() {
        assert_eq!(decoded("i8", &[0x12ff]), "-1");
        assert_eq!(decoded("u8", &[0x12ff]), "255");
        assert_eq!(decoded("color", &[0x7_ffff_ffff]), "red");
        assert_eq!(decoded("color", &[5]), "5");
        assert_eq!(decoded("u8", &[]), "?");
    }

    #[test]
    fn a_struct_hides_reserved_fields_and_cannot_contain_itself() {
        assert_eq!(
            decoded("node", &[0xffff_0002, 9]),
            "{pair=[2, -1], inner=?}"
        );
    }

    #[test]
    fn characters_that_are_no_text_are_shown_in_hexadecimal() {
        assert_eq!(decoded("char[8]", &[0x5500_6968]), "\"hi\"");
        assert_eq!(decoded("char[8]", &[0x5500_ff68]), "\"68ff0055\"");
    }

    #[test]
    fn a_type_with_too_many_values_is_unknown() {
        assert_eq!(decoded("u8[65537]", &[0; 9000]), "?");
    }
}
