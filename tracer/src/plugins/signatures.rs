//! The names, types and offsets of every function's arguments.
//!
//! The generator writes them as text, so that a process with no plugin pays nothing to load them.
//! A line is `function OP;FIELD;...`, `struct NAME;FIELD;...` or `enum NAME;WORD=NUMBER;...`. A field
//! is `NAME|SPELLING|OFFSET|TYPE|OUTPUT_TYPE`, and a type is `KIND:SIZE:NAME`.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use hsatap_format::ops::ApiId;

use crate::os::Once;

const TEXT: &str = include_str!("../../generated/arguments.txt");

#[derive(Clone, Copy)]
pub struct Type {
    /// One of the plugin API's `VALUE_*`.
    pub kind: u32,
    pub size: usize,
    /// The name of its enum or struct, or nothing.
    pub name: &'static str,
}

/// A parameter, a result or a member of a struct.
pub struct Field {
    pub name: CString,
    /// Its type as C spells it.
    pub spelling: CString,
    pub offset: usize,
    pub ty: Type,
    /// What a successful call writes through it, if that is a scalar.
    pub output: Option<Type>,
}

pub struct Signature {
    pub params: Vec<Field>,
    pub result: Field,
}

#[derive(Default)]
struct Table {
    by_op: BTreeMap<u32, Signature>,
    structs: BTreeMap<&'static str, Vec<Field>>,
    /// The word for each enum and number.
    enum_words: BTreeMap<(&'static str, u64), &'static str>,
    function_names: BTreeMap<u32, CString>,
}

fn parse_type(text: &'static str) -> Option<Type> {
    let mut parts = text.split(':');
    Some(Type {
        kind: parts.next()?.parse().ok()?,
        size: parts.next()?.parse().ok()?,
        name: parts.next().unwrap_or_default(),
    })
}

fn parse_field(text: &'static str) -> Option<Field> {
    let mut parts = text.split('|');
    Some(Field {
        name: CString::new(parts.next()?).ok()?,
        spelling: CString::new(parts.next()?).ok()?,
        offset: parts.next()?.parse().ok()?,
        ty: parse_type(parts.next()?)?,
        output: parse_type(parts.next()?),
    })
}

impl Table {
    fn add_line(&mut self, line: &'static str) -> Option<()> {
        let mut items = line.split(';');
        match items.next()?.split_once(' ')? {
            ("function", op) => {
                let mut params: Vec<Field> = items.filter_map(parse_field).collect();
                let result = params.pop()?;
                self.by_op
                    .insert(op.parse().ok()?, Signature { params, result });
            }
            ("struct", name) => {
                self.structs
                    .insert(name, items.filter_map(parse_field).collect());
            }
            ("enum", name) => {
                for (word, number) in items.filter_map(|item| item.split_once('=')) {
                    if let Ok(number) = number.parse() {
                        self.enum_words.insert((name, number), word);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }
}

fn table() -> &'static Table {
    static TABLE: Once<Table> = Once::new();
    TABLE.get_or_init(|| {
        let mut table = Table::default();
        for id in ApiId::ALL {
            let name = CString::new(id.name()).unwrap_or_default();
            table.function_names.insert(*id as u32, name);
        }
        for line in TEXT.lines() {
            table.add_line(line);
        }
        table
    })
}

pub fn function_name(id: u32) -> Option<&'static CStr> {
    Some(table().function_names.get(&id)?)
}

pub fn of_op(op: u32) -> Option<&'static Signature> {
    table().by_op.get(&op)
}

pub fn struct_fields(name: &str) -> Option<&'static [Field]> {
    Some(table().structs.get(name)?)
}

pub fn enum_word(name: &'static str, number: u64) -> Option<&'static str> {
    table().enum_words.get(&(name, number)).copied()
}

/// Whether the function returns `hipError_t`.
pub fn returns_status(op: u16) -> bool {
    of_op(op.into()).is_some_and(|signature| signature.result.ty.name.starts_with("hipError_t"))
}
