//! The description of every traced function, by which a reader prints arguments.
//!
//! Types are written as text: `void`, `bool`, `char`, `u8` to `u64`, `i8` to `i64`, `f32`, `f64`,
//! `ptr`, `handle`, `T[N]`, or a key of [`Schema::types`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// All functions and types that one build of the tracer records.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Schema {
    /// One entry for each signature.
    pub functions: Vec<Function>,
    /// Enums and structs by name.
    pub types: BTreeMap<String, Definition>,
    /// For each group of `get_info` attributes, the type of value that each attribute yields.
    pub attributes: BTreeMap<String, Attributes>,
}

/// Attributes of a `get_info` function: number, name, and the type of the value if it is known.
pub type Attributes = Vec<(u32, String, Option<String>)>;

/// One signature of a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// The number that its records carry: [`crate::ops`] says how it is chosen.
    pub op: u16,
    /// The name of its domain, such as `hip`.
    pub api: String,
    /// The name in the header.
    pub name: String,
    /// The result's type.
    pub result: String,
    /// Parameters in order.
    pub params: Vec<Param>,
}

/// A parameter. Its value is in the entry record and its pointee, if any, in the exit record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Param {
    /// The name in the header.
    pub name: String,
    /// The type of the value passed.
    #[serde(rename = "type")]
    pub ty: String,
    /// What is recorded or known about the memory that it points at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pointee: Option<Pointee>,
}

/// What a pointer parameter leads to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pointee {
    /// One value that the function reads.
    In(String),
    /// One value that the function writes.
    Out(String),
    /// Several values that the function reads.
    InList(String),
    /// Several values that the function writes.
    OutList(String),
    /// A string that the function reads.
    InText,
    /// A string that the function writes.
    OutText,
    /// A written value whose type follows from another parameter.
    Info {
        /// The parameter that holds the attribute.
        by: String,
        /// A key of [`Schema::attributes`].
        group: String,
    },
    /// Nothing is copied: the text is the name registered for the address in this parameter.
    NameOf(String),
    /// Nothing is copied: the value is a registered function or variable.
    Registered,
}

impl Pointee {
    /// Whether the exit record holds an item for it.
    pub fn is_copied(&self) -> bool {
        !matches!(self, Self::NameOf(_) | Self::Registered)
    }

    /// Whether the function writes it.
    pub fn is_output(&self) -> bool {
        matches!(
            self,
            Self::Out(_) | Self::OutList(_) | Self::OutText | Self::Info { .. }
        )
    }
}

/// A named type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Definition {
    /// An enumeration.
    Enum {
        /// Size in bytes.
        size: u32,
        /// Names and values, in the header's order.
        values: Vec<(String, i64)>,
    },
    /// A struct. A union is a struct whose fields overlap.
    Struct {
        /// Size in bytes.
        size: u32,
        /// Name, byte offset and type of each field.
        fields: Vec<(String, u32, String)>,
    },
}

/// Splits `T[N]` into `T` and `N`.
pub fn array_parts(ty: &str) -> Option<(&str, u32)> {
    let (element, count) = ty.strip_suffix(']')?.rsplit_once('[')?;
    Some((element, count.parse().ok()?))
}

/// The size in bytes of a type, or `None` if it is unknown.
pub fn size_of(ty: &str, types: &BTreeMap<String, Definition>) -> Option<u32> {
    let mut ty = ty;
    let mut count = 1u32;
    while let Some((element, length)) = array_parts(ty) {
        ty = element;
        count = count.checked_mul(length)?;
    }

    let element_size = match ty {
        "void" => 0,
        "bool" | "char" | "u8" | "i8" => 1,
        "u16" | "i16" => 2,
        "u32" | "i32" | "f32" => 4,
        "u64" | "i64" | "f64" | "ptr" | "handle" => 8,
        _ => match types.get(ty)? {
            Definition::Enum { size, .. } | Definition::Struct { size, .. } => *size,
        },
    };
    count.checked_mul(element_size)
}
