//! `arguments.txt`, the table by which the plugin host walks and prints a call's arguments.
//!
//! ```text
//! function OP;FIELD;FIELD...     the parameters, and then the result
//! struct NAME;FIELD;FIELD...
//! enum NAME;CONSTANT=VALUE...
//! ```
//!
//! A field is `NAME|C TYPE|OFFSET|TYPE|TYPE OF ITS OUTPUT`. A type is `KIND:SIZE:NAME`, where the
//! kind is one of `HSATAP_VALUE_*`, and only an enum or a struct has a name.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;
use hsatap_format::schema::{Definition, Param, Pointee, Schema};
use hsatap_plugin::abi;

use crate::model::merge::Signature;
use crate::model::{Api, layout};

/// The text of the table.
pub fn table(api: &Api) -> Result<String> {
    let mut writer = TableWriter {
        schema: &api.schema,
        text: String::new(),
        named_types: BTreeSet::new(),
    };
    for signature in api.all_signatures() {
        writer.write_function(signature)?;
    }

    // Writing a struct can name further types.
    let mut written = BTreeSet::new();
    while let Some(&name) = writer.named_types.difference(&written).next() {
        written.insert(name);
        writer.write_definition(name)?;
    }
    Ok(writer.text)
}

struct TableWriter<'a> {
    schema: &'a Schema,
    text: String,
    /// The enums and structs that the text has named, each of which needs a line.
    named_types: BTreeSet<&'a str>,
}

impl<'a> TableWriter<'a> {
    fn write_function(&mut self, signature: &'a Signature) -> Result<()> {
        let function = &signature.function;
        write!(self.text, "function {}", function.op)?;

        let places = layout::places(self.schema, function)?;
        for (index, param) in function.params.iter().enumerate() {
            let name = &param.name;
            let spelling = &signature.param_spellings[index];
            let offset = places[index].offset;
            let ty = self.param_type(param)?;
            let output = self.output_type(param)?;
            write!(self.text, ";{name}|{spelling}|{offset}|{ty}|{output}")?;
        }

        let spelling = &signature.result_spelling;
        let ty = if spelling == "const char *" {
            string_type()
        } else {
            self.describe(&function.result)?
        };
        writeln!(self.text, ";result|{spelling}|0|{ty}|")?;
        Ok(())
    }

    fn param_type(&mut self, param: &'a Param) -> Result<String> {
        match param.pointee {
            Some(Pointee::InText | Pointee::NameOf(_)) => Ok(string_type()),
            _ => self.describe(&param.ty),
        }
    }

    /// The type of the scalar that a call writes through a parameter, or nothing.
    fn output_type(&mut self, param: &'a Param) -> Result<String> {
        match &param.pointee {
            Some(Pointee::Out(ty)) if self.kind(ty) != abi::VALUE_STRUCT => self.describe(ty),
            _ => Ok(String::new()),
        }
    }

    fn write_definition(&mut self, name: &str) -> Result<()> {
        match &self.schema.types[name] {
            Definition::Enum { values, .. } => {
                write!(self.text, "enum {name}")?;
                // The host keeps the last of two names for a value, and the first is the better.
                for (constant, value) in values.iter().rev() {
                    write!(self.text, ";{constant}={}", *value as u32)?;
                }
            }
            Definition::Struct { fields, .. } => {
                write!(self.text, "struct {name}")?;
                for (field, offset, ty) in fields {
                    let ty = self.describe(ty)?;
                    write!(self.text, ";{field}||{offset}|{ty}|")?;
                }
            }
        }
        self.text.push('\n');
        Ok(())
    }

    /// A type as `KIND:SIZE:NAME`.
    fn describe(&mut self, ty: &'a str) -> Result<String> {
        let kind = self.kind(ty);
        let size = layout::size(self.schema, ty)?;
        if !self.schema.types.contains_key(ty) {
            return Ok(format!("{kind}:{size}:"));
        }
        self.named_types.insert(ty);
        Ok(format!("{kind}:{size}:{ty}"))
    }

    fn kind(&self, ty: &str) -> u32 {
        match self.schema.types.get(ty) {
            Some(Definition::Enum { .. }) => abi::VALUE_ENUM,
            Some(Definition::Struct { .. }) => abi::VALUE_STRUCT,
            None => match ty {
                "void" => abi::VALUE_NONE,
                "ptr" => abi::VALUE_POINTER,
                "handle" => abi::VALUE_HANDLE,
                _ if ty.ends_with(']') => abi::VALUE_STRUCT,
                _ if ty.starts_with('f') => abi::VALUE_FLOAT,
                _ if ty.starts_with('i') => abi::VALUE_SIGNED,
                _ => abi::VALUE_UNSIGNED,
            },
        }
    }
}

/// The type of a pointer to text.
fn string_type() -> String {
    format!("{}:8:", abi::VALUE_STRING)
}
