//! Emits one `wrapper!` entry for each signature. The macro is in the tracer.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use hsatap_format::ops::POINTEE_LIMIT;
use hsatap_format::schema::{Definition, Function, Param, Pointee, Schema, array_parts, size_of};

use crate::merge::{Api, Signature};
use crate::roles::Role;

/// The module that holds a signature's wrapper.
pub fn module_of(signature: &Signature) -> String {
    let Function { name, op, .. } = &signature.function;
    if *op == signature.id {
        name.clone()
    } else if signature.symbol == *name {
        format!("{name}_v{}", signature.since)
    } else {
        format!("{name}_mangled_v{}", signature.since)
    }
}

/// The entries for `signatures`.
pub fn wrappers<'a>(api: &Api, signatures: impl Iterator<Item = &'a Signature>) -> Result<String> {
    let mut out = String::new();
    for signature in signatures {
        out += &entry(&api.schema, signature).with_context(|| signature.symbol.clone())?;
    }
    Ok(out)
}

fn entry(schema: &Schema, signature: &Signature) -> Result<String> {
    let function = &signature.function;
    let params = function.params.iter();
    let params = params.map(|p| format!("{}: {}", ident(&p.name), rust_type(schema, &p.ty)));
    let (mut copies, mut words) = (Vec::new(), 0);
    for (param, role) in function.params.iter().zip(&signature.roles) {
        if let Some((copy, bytes)) = copy_of(schema, function, param, role)? {
            copies.push(copy);
            words += 1 + bytes.div_ceil(8);
        }
    }
    let success = match function.result.split('@').next() {
        Some("hsa_status_t" | "hipError_t" | "hiprtcResult") => "if_zero",
        Some("u32") => "if_index",
        _ => "always",
    };
    Ok(format!(
        "wrapper!({} = {} / {}, ({}) -> {}, {}, {success}, {words}, [{}]);\n",
        module_of(signature),
        signature.id,
        function.op,
        params.collect::<Vec<_>>().join(", "),
        rust_type(schema, &function.result),
        stream_of(schema, signature)?,
        copies.join(", "),
    ))
}

/// The call that copies a parameter's pointee, and the most bytes that it takes.
fn copy_of(
    schema: &Schema,
    function: &Function,
    param: &Param,
    role: &Role,
) -> Result<Option<(String, usize)>> {
    let name = ident(&param.name);
    let size = |ty: &str| {
        size_of(ty, &schema.types)
            .map(|size| size as usize)
            .context("no size")
    };
    let count = |text: &str| count_of(function, text);
    Ok(Some(match (&param.pointee, role) {
        (Some(Pointee::Out(ty)), Role::Sized) => {
            (format!("sized({name}, {})", size(ty)?), size(ty)?)
        }
        (Some(Pointee::Out(ty)), _) => (format!("output({name}, {})", size(ty)?), size(ty)?),
        (Some(Pointee::In(ty)), _) => (format!("input({name}, {})", size(ty)?), size(ty)?),
        (Some(Pointee::InList(ty)), Role::InList(n)) => (
            format!("input_list({name}, {}, {})", size(ty)?, count(n)?),
            POINTEE_LIMIT,
        ),
        (Some(Pointee::OutList(ty)), Role::OutList(n)) => (
            format!("output_list({name}, {}, {})", size(ty)?, count(n)?),
            POINTEE_LIMIT,
        ),
        (Some(Pointee::InText), _) => (format!("input_text({name})"), POINTEE_LIMIT),
        (Some(Pointee::OutText), Role::OutText(n)) => {
            (format!("output_text({name}, {})", count(n)?), POINTEE_LIMIT)
        }
        (Some(Pointee::Info { by, group }), _) => {
            let all: Vec<String> = function.params.iter().map(|p| ident(&p.name)).collect();
            let again = format!(
                "|{by}, {name}| {}::real()({})",
                function.name,
                all.join(", ")
            );
            (
                format!("info({name}, attributes::{group}({by}), {again})"),
                POINTEE_LIMIT,
            )
        }
        _ => return Ok(None),
    }))
}

/// A list's length as a Rust expression: `4`, `param`, `param/32` or `*param`.
fn count_of(function: &Function, text: &str) -> Result<String> {
    if text.parse::<u32>().is_ok() {
        return Ok(text.into());
    }
    let (name, divisor) = text.split_once('/').unwrap_or((text, "1"));
    let plain = name.trim_start_matches('*');
    ensure!(
        function.params.iter().any(|p| p.name == plain),
        "no parameter {plain}"
    );
    let narrow = Some(Pointee::Out("u32".into()));
    let is_narrow = function
        .params
        .iter()
        .any(|p| p.name == plain && p.pointee == narrow);
    Ok(match (name.starts_with('*'), divisor) {
        (true, _) if is_narrow => format!("peek({plain}) & 0xffff_ffff"),
        (true, _) => format!("peek({plain})"),
        (false, "1") => format!("length({plain})"),
        (false, _) => format!("length({plain}) / {divisor}"),
    })
}

/// How the wrapper learns which stream the call works on.
fn stream_of(schema: &Schema, signature: &Signature) -> Result<String> {
    let function = &signature.function;
    if function.api != "hip" {
        return Ok("Stream::None".into());
    }
    if function.name == "hipLaunchByPtr" {
        return Ok("Stream::Configured".into());
    }
    let mut value = "0".to_string();
    for (param, role) in function.params.iter().zip(&signature.roles) {
        match (role, &param.pointee) {
            (Role::StreamIn(field), Some(Pointee::In(ty))) => {
                let Some(Definition::Struct { fields, .. }) = schema.types.get(ty) else {
                    continue;
                };
                let field = fields
                    .iter()
                    .find(|(name, ..)| name == field)
                    .context("no such field")?;
                value = format!("peek({}.wrapping_add({}))", param.name, field.1);
            }
            (_, None) if ["stream", "hStream"].contains(&&*param.name) => {
                value = param.name.clone()
            }
            _ => {}
        }
    }
    let kind = if function.name.ends_with("_spt") {
        "PerThread"
    } else {
        "Given"
    };
    Ok(format!("Stream::{kind}({value})"))
}

/// A parameter's name in Rust.
pub fn ident(name: &str) -> String {
    let keywords = [
        "type", "mod", "in", "ref", "fn", "match", "move", "loop", "impl", "gen",
    ];
    if keywords.contains(&name) {
        format!("r#{name}")
    } else {
        name.into()
    }
}

fn rust_type(schema: &Schema, ty: &str) -> String {
    if let Some((element, count)) = array_parts(ty) {
        return format!("[{}; {count}]", rust_type(schema, element));
    }
    match (ty, schema.types.get(ty)) {
        (_, Some(Definition::Enum { size, .. })) => format!("u{}", size * 8),
        (_, Some(Definition::Struct { .. })) => ty.replace(['@', '.'], "_"),
        ("void", _) => "()".into(),
        ("bool" | "char", _) => "u8".into(),
        ("ptr" | "handle", _) => "u64".into(),
        _ => ty.into(),
    }
}

/// The structs that are passed or returned by value, as the calling convention sees them.
pub fn by_value_structs(schema: &Schema) -> Result<String> {
    let used = schema
        .functions
        .iter()
        .flat_map(|f| f.params.iter().map(|p| &p.ty).chain([&f.result]));
    let mut out = String::new();
    for name in used.collect::<BTreeSet<_>>() {
        let Some(Definition::Struct { size, fields }) = schema.types.get(name) else {
            continue;
        };
        // Registers are chosen by size alone while there is no floating-point field.
        ensure!(
            *size > 16 || fields.iter().all(|f| !f.2.starts_with('f')),
            "{name} holds a float"
        );
        let (_, unit) = crate::layout::measure(schema, name)?;
        let name = rust_type(schema, name);
        writeln!(out, "by_value!({name}, [u{}; {}]);", unit * 8, size / unit)?;
    }
    Ok(out)
}

/// For each group of attributes, a function that gives the size of an attribute's value.
pub fn attribute_sizes(schema: &Schema) -> Result<String> {
    let mut out = String::new();
    for (group, attributes) in &schema.attributes {
        writeln!(
            out,
            "pub fn {group}(attribute: u32) -> Value {{\n    match attribute {{"
        )?;
        for (number, name, ty) in attributes {
            let Some(ty) = ty else { continue };
            let value = match ty.strip_prefix("text:") {
                Some(length) => format!("Text({length})"),
                None => format!("Bytes({})", size_of(ty, &schema.types).context("no size")?),
            };
            writeln!(out, "        {number} => Value::{value}, // {name}")?;
        }
        writeln!(out, "        _ => Value::Unknown,\n    }}\n}}")?;
    }
    Ok(out)
}
