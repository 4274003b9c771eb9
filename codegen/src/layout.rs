//! Where each argument lies in a call's struct, said once for C, for Rust and for the plugin host.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, Result};
use hsatap_format::schema::{Definition, Pointee, Schema, array_parts, size_of};
use hsatap_plugin::abi;

use crate::emit_wrappers::{ident, module_of};
use crate::merge::{Api, Signature};

/// A type's size and alignment.
pub fn measure(schema: &Schema, ty: &str) -> Result<(u32, u32)> {
    let size = size_of(ty, &schema.types).with_context(|| format!("{ty} has no size"))?;
    Ok((size, alignment(schema, ty)))
}

fn alignment(schema: &Schema, ty: &str) -> u32 {
    match (array_parts(ty), schema.types.get(ty)) {
        (Some((element, _)), _) => alignment(schema, element),
        (_, Some(Definition::Struct { fields, .. })) => fields
            .iter()
            .map(|field| alignment(schema, &field.2))
            .max()
            .unwrap_or(1),
        _ => size_of(ty, &schema.types).unwrap_or(1).max(1),
    }
}

/// The offset and size of each parameter.
pub fn offsets(schema: &Schema, signature: &Signature) -> Result<Vec<(u32, u32)>> {
    let mut end = 0u32;
    let place = |ty: &str| {
        let (size, alignment) = measure(schema, ty)?;
        end = end.next_multiple_of(alignment) + size;
        Ok((end - size, size))
    };
    signature
        .function
        .params
        .iter()
        .map(|param| &*param.ty)
        .map(place)
        .collect()
}

/// Assertions that the wrappers' structs have those offsets.
pub fn rust_assertions(api: &Api) -> Result<String> {
    let mut out = String::new();
    for signature in api
        .signatures
        .values()
        .flatten()
        .filter(|signature| !signature.function.params.is_empty())
    {
        let params = signature
            .function
            .params
            .iter()
            .zip(offsets(&api.schema, signature)?);
        let places: Vec<String> = params
            .map(|(param, (offset, _))| format!("{} {offset}", ident(&param.name)))
            .collect();
        writeln!(
            out,
            "layout!({}: {});",
            module_of(signature),
            places.join(", ")
        )?;
    }
    Ok(out)
}

/// A type as `KIND:SIZE:NAME`. The enums and structs that it names are added to `named`.
fn described<'a>(schema: &Schema, ty: &'a str, named: &mut BTreeSet<&'a str>) -> Result<String> {
    let kind = match (ty, schema.types.get(ty)) {
        (_, Some(Definition::Enum { .. })) => abi::VALUE_ENUM,
        (_, Some(Definition::Struct { .. })) => abi::VALUE_STRUCT,
        _ if ty.ends_with(']') => abi::VALUE_STRUCT,
        ("void", _) => abi::VALUE_NONE,
        ("ptr", _) => abi::VALUE_POINTER,
        ("handle", _) => abi::VALUE_HANDLE,
        _ if ty.starts_with('f') => abi::VALUE_FLOAT,
        _ if ty.starts_with('i') => abi::VALUE_SIGNED,
        _ => abi::VALUE_UNSIGNED,
    };
    named.extend(schema.types.contains_key(ty).then_some(ty));
    Ok(format!(
        "{kind}:{}:{}",
        measure(schema, ty)?.0,
        if named.contains(ty) { ty } else { "" }
    ))
}

/// The plugin host's table: a line for each function, and for each enum and struct that they take.
/// A field is `NAME|C TYPE|OFFSET|TYPE|TYPE OF OUTPUT`.
pub fn arguments(api: &Api) -> Result<String> {
    let (schema, mut out, mut named) = (&api.schema, String::new(), BTreeSet::new());
    for signature in api.signatures.values().flatten() {
        let (function, (result, params)) = (
            &signature.function,
            signature.spellings.split_last().context("no spellings")?,
        );
        write!(out, "function {}", function.op)?;
        for ((param, spelling), (offset, _)) in function
            .params
            .iter()
            .zip(params)
            .zip(offsets(schema, signature)?)
        {
            let is_scalar = |ty: &str| {
                !matches!(schema.types.get(ty), Some(Definition::Struct { .. }))
                    && !ty.ends_with(']')
            };
            let (ty, output) = match &param.pointee {
                Some(Pointee::InText | Pointee::NameOf(_)) => {
                    (format!("{}:8:", abi::VALUE_STRING), String::new())
                }
                Some(Pointee::Out(ty)) if is_scalar(ty) => (
                    described(schema, "ptr", &mut named)?,
                    described(schema, ty, &mut named)?,
                ),
                _ => (described(schema, &param.ty, &mut named)?, String::new()),
            };
            write!(out, ";{}|{spelling}|{offset}|{ty}|{output}", param.name)?;
        }
        let ty = if result == "const char *" {
            format!("{}:8:", abi::VALUE_STRING)
        } else {
            described(schema, &function.result, &mut named)?
        };
        writeln!(out, ";result|{result}|0|{ty}|")?;
    }
    let mut written = BTreeSet::new();
    while let Some(name) = named.difference(&written).next().copied() {
        written.insert(name);
        match &schema.types[name] {
            Definition::Enum { values, .. } => {
                // The last of two names for a value wins in the host, and the first is the current one.
                let items: String = values
                    .iter()
                    .rev()
                    .map(|(word, value)| format!(";{word}={}", *value as u32))
                    .collect();
                writeln!(out, "enum {name}{items}")?;
            }
            Definition::Struct { fields, .. } => {
                let items = fields.iter().map(|(field, offset, ty)| {
                    Ok(format!(
                        ";{field}||{offset}|{}|",
                        described(schema, ty, &mut named)?
                    ))
                });
                writeln!(out, "struct {name}{}", items.collect::<Result<String>>()?)?;
            }
        }
    }
    Ok(out)
}
