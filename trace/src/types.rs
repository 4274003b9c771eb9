//! The schema's types, resolved once so that values decode without look-ups by name.

use std::collections::BTreeMap;
use std::rc::Rc;

use hsatap_format::schema::{Definition, array_parts};
use rustc_hash::FxHashMap;

use crate::value::Value;

/// Real types nest six deep, and have some hundreds of values.
const DEPTH_LIMIT: usize = 24;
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
    Array(Rc<Type>),
    Struct(Vec<(String, usize, Rc<Type>)>),
}

pub struct Types<'a> {
    definitions: &'a BTreeMap<String, Definition>,
    resolved: FxHashMap<String, Rc<Type>>,
}

impl<'a> Types<'a> {
    pub fn new(definitions: &'a BTreeMap<String, Definition>) -> Self {
        Self {
            definitions,
            resolved: FxHashMap::default(),
        }
    }

    pub fn get(&mut self, name: &str) -> Rc<Type> {
        self.resolve(name, 0)
    }

    fn resolve(&mut self, name: &str, depth: usize) -> Rc<Type> {
        if let Some(found) = self.resolved.get(name) {
            return found.clone();
        }
        // A type that contains itself finds this.
        self.resolved.insert(name.into(), Rc::default());
        let made = (depth < DEPTH_LIMIT)
            .then(|| self.make(name, depth + 1))
            .flatten();
        let made = Rc::new(
            made.filter(|made| made.values <= VALUE_LIMIT)
                .unwrap_or_default(),
        );
        self.resolved.insert(name.into(), made.clone());
        made
    }

    fn make(&mut self, name: &str, depth: usize) -> Option<Type> {
        let scalar = |kind, size| {
            Some(Type {
                kind,
                size,
                values: 1,
            })
        };
        if let Some((element, count)) = array_parts(name) {
            let (element, count) = (self.resolve(element, depth), count as usize);
            let (size, values) = (
                element.size.checked_mul(count)?,
                element.values.checked_mul(count)?,
            );
            return Some(Type {
                kind: Kind::Array(element),
                size,
                values,
            });
        }
        let bytes = || name[1..].parse::<usize>().map_or(0, |bits| bits / 8);
        match name {
            "bool" => scalar(Kind::Bool, 1),
            "char" => scalar(Kind::Char, 1),
            "ptr" | "handle" => scalar(Kind::Hex, 8),
            "u8" | "u16" | "u32" | "u64" => scalar(Kind::Unsigned, bytes()),
            "i8" | "i16" | "i32" | "i64" => scalar(Kind::Signed, bytes()),
            "f32" | "f64" => scalar(Kind::Float, bytes()),
            _ => match self.definitions.get(name)? {
                Definition::Enum {
                    size: size @ 1..=8,
                    values,
                } => {
                    let mask = u64::MAX >> (64 - 8 * size);
                    // Of two names for one value, the first is the current one.
                    let names = values
                        .iter()
                        .rev()
                        .map(|(name, value)| (*value as u64 & mask, name.clone()));
                    scalar(Kind::Enum(names.collect()), *size as usize)
                }
                Definition::Enum { .. } => None,
                Definition::Struct { size, fields } => {
                    let fields = fields.iter().filter(|field| !field.0.contains("reserved"));
                    let fields: Vec<_> = fields
                        .map(|(name, at, ty)| (name.clone(), *at as usize, self.resolve(ty, depth)))
                        .collect();
                    let values = fields.iter().map(|field| field.2.values + 1).sum();
                    Some(Type {
                        kind: Kind::Struct(fields),
                        size: *size as usize,
                        values,
                    })
                }
            },
        }
    }
}

/// The bytes of some words.
pub fn bytes_of(words: &[u64], len: usize) -> Vec<u8> {
    let mut bytes = vec![0; size_of_val(words).min(len.saturating_add(7) & !7)];
    bytes
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(words)
        .for_each(|(to, word)| *to = word.to_le_bytes());
    bytes.truncate(len);
    bytes
}

/// A little-endian integer of at most eight bytes.
pub fn integer(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .take(8)
        .rev()
        .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// Text up to its first NUL.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into()
}

impl Type {
    pub fn is_char(&self) -> bool {
        matches!(self.kind, Kind::Char)
    }

    pub fn words(&self) -> usize {
        self.size.div_ceil(8)
    }

    /// Decodes a value that starts some words.
    #[inline]
    pub fn decode_words(&self, words: &[u64]) -> Value<'_> {
        match (&self.kind, words) {
            (Kind::Array(_) | Kind::Struct(_), _) => self.decode(&bytes_of(words, self.size)),
            (Kind::Unknown, _) | (_, []) => Value::Null,
            (_, [word, ..]) => self.scalar(word & u64::MAX >> (64 - 8 * self.size)),
        }
    }

    /// Decodes a value that starts some bytes. What they do not reach is unknown.
    pub fn decode(&self, bytes: &[u8]) -> Value<'_> {
        match (&self.kind, bytes.get(..self.size)) {
            (Kind::Struct(fields), _) if !bytes.is_empty() => {
                Value::fields(fields.iter().map(|(name, at, ty)| {
                    (&**name, ty.decode(bytes.get(*at..).unwrap_or_default()))
                }))
            }
            (Kind::Array(element), Some(bytes)) => element.decode_list(bytes),
            (_, Some(bytes)) => self.scalar(integer(bytes)),
            (_, None) => Value::Null,
        }
    }

    /// Decodes as many values as the bytes hold. Characters make text.
    pub fn decode_list(&self, bytes: &[u8]) -> Value<'_> {
        match self.kind {
            Kind::Char => text(bytes).into(),
            _ => Value::list(
                bytes
                    .chunks_exact(self.size.max(self.values / 8).max(1))
                    .map(|item| self.decode(item)),
            ),
        }
    }

    #[inline]
    fn scalar(&self, bits: u64) -> Value<'_> {
        let signed = || (bits << (64 - 8 * self.size)) as i64 >> (64 - 8 * self.size);
        match &self.kind {
            Kind::Bool => Value::Bool(bits != 0),
            Kind::Unsigned => Value::Uint(bits),
            Kind::Signed | Kind::Char => Value::Int(signed()),
            Kind::Float if self.size == 4 => Value::single(f32::from_bits(bits as u32)),
            Kind::Float => Value::Float(f64::from_bits(bits)),
            Kind::Hex => Value::Hex(bits),
            Kind::Enum(names) => names
                .get(&bits)
                .map_or_else(|| Value::Int(signed()), |name| Value::Word(name)),
            Kind::Unknown | Kind::Array(_) | Kind::Struct(_) => Value::Null,
        }
    }
}
