//! Iterates and prints any call's arguments, from a table that the generator wrote. It is text, so
//! that a process with no plugin pays nothing to load it.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::fmt::Write;
use std::sync::LazyLock;

use hsatap_format::ops::ApiId;
use hsatap_plugin::abi::{self, Argument, ArgumentCallback, Call};

use crate::memory;

const TEXT_LIMIT: usize = 1024;

/// A type: its kind, its size, and the name of its enum or struct.
#[derive(Clone, Copy)]
struct Type(u32, usize, &'static str);

struct Field {
    name: CString,
    spelling: CString,
    offset: usize,
    ty: Type,
    /// What a successful call writes through it, if that is a scalar.
    output: Option<Type>,
}

#[derive(Default)]
struct Table {
    /// By op: the parameters, and then the result.
    functions: BTreeMap<u32, Vec<Field>>,
    structs: BTreeMap<&'static str, Vec<Field>>,
    enums: BTreeMap<(&'static str, u64), &'static str>,
    names: BTreeMap<u32, CString>,
}

fn parse_type(text: &'static str) -> Option<Type> {
    let mut parts = text.split(':');
    Some(Type(
        parts.next()?.parse().ok()?,
        parts.next()?.parse().ok()?,
        parts.next().unwrap_or_default(),
    ))
}

fn parse_field(text: &'static str) -> Option<Field> {
    let [name, spelling, offset, ty, output] = text.split('|').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (name, spelling) = (CString::new(name).ok()?, CString::new(spelling).ok()?);
    Some(Field {
        name,
        spelling,
        offset: offset.parse().ok()?,
        ty: parse_type(ty)?,
        output: parse_type(output),
    })
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let names = ApiId::ALL
        .iter()
        .map(|id| (*id as u32, CString::new(id.name()).unwrap_or_default()))
        .collect();
    let mut table = Table {
        names,
        ..Table::default()
    };
    for line in include_str!("../../generated/arguments.txt").lines() {
        let mut items = line.split(';');
        match items.next().and_then(|head| head.split_once(' ')) {
            Some(("function", op)) => drop(table.functions.insert(
                op.parse().unwrap_or(0),
                items.filter_map(parse_field).collect(),
            )),
            Some(("struct", name)) => drop(
                table
                    .structs
                    .insert(name, items.filter_map(parse_field).collect()),
            ),
            Some(("enum", name)) => table.enums.extend(
                items
                    .filter_map(|item| item.split_once('='))
                    .filter_map(|(word, n)| Some(((name, n.parse().ok()?), word))),
            ),
            _ => {}
        }
    }
    table
});

pub extern "C" fn function_name(id: u32) -> *const c_char {
    TABLE
        .names
        .get(&id)
        .map_or(std::ptr::null(), |name| name.as_ptr())
}

fn result_type(op: u32) -> &'static str {
    TABLE
        .functions
        .get(&op)
        .and_then(|fields| fields.last())
        .map_or("", |result| result.ty.2)
}

pub fn returns_status(op: u16) -> bool {
    result_type(op.into()).starts_with("hipError_t")
}

fn bits(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .take(8)
        .rev()
        .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// Each argument and, at the exit, the result: its field, its bytes, and the bytes of its output.
///
/// # Safety
/// `call` must be one that a callback has been given and has not returned from.
unsafe fn values(call: &Call) -> impl Iterator<Item = (&'static Field, &[u8], Option<&[u8]>)> {
    let fields = TABLE
        .functions
        .get(&call.signature)
        .map_or(&[][..], |fields| fields);
    // SAFETY: the caller's promise.
    let (data, has_returned) = (unsafe { &*call.data }, call.phase == abi::PHASE_EXIT);
    let succeeded = has_returned && (result_type(call.signature).is_empty() || data.result[0] == 0);
    fields
        .iter()
        .enumerate()
        .take(fields.len().saturating_sub((!has_returned).into()))
        .map(move |(place, field)| {
            let start = if place + 1 == fields.len() {
                data.result.as_ptr()
            } else {
                data.args.as_ptr().cast()
            };
            // SAFETY: the generator's offsets are those of the wrapper's struct, which is checked when this is compiled.
            let bytes = unsafe {
                std::slice::from_raw_parts(start.cast::<u8>().add(field.offset), field.ty.1)
            };
            (
                field,
                bytes,
                field
                    .output
                    .filter(|_| succeeded)
                    .and_then(|output| memory::bytes(bits(bytes), output.1)),
            )
        })
}

pub unsafe extern "C" fn iterate(
    call: *const Call,
    callback: Option<ArgumentCallback>,
    data: abi::Data,
) -> c_int {
    // SAFETY: the plugin passes the call that it was given, and its own function and data.
    unsafe {
        let (Some(call), Some(callback)) = (call.as_ref(), callback) else {
            return abi::ERROR_ARGUMENT;
        };
        let _ = values(call).any(|(field, bytes, output)| {
            let argument = Argument {
                size: size_of::<Argument>() as u32,
                kind: field.ty.0,
                name: field.name.as_ptr(),
                r#type: field.spelling.as_ptr(),
                value: bytes.as_ptr().cast(),
                value_size: bytes.len() as u32,
                has_output: output.is_some().into(),
                output: output.map_or(0, bits),
            };
            callback(&argument, data) != 0
        });
    }
    abi::OK
}

fn print(out: &mut String, Type(kind, size, name): Type, bytes: &[u8]) -> std::fmt::Result {
    let (bits, unused) = (bits(bytes), 64 - 8 * size.clamp(1, 8));
    let text = || memory::text(bits, TEXT_LIMIT).map(|(text, _)| String::from_utf8_lossy(text));
    match (kind, TABLE.enums.get(&(name, bits))) {
        (_, Some(word)) => out.write_str(word),
        (abi::VALUE_UNSIGNED, _) => write!(out, "{bits}"),
        (abi::VALUE_SIGNED | abi::VALUE_ENUM, _) => {
            write!(out, "{}", (bits << unused) as i64 >> unused)
        }
        (abi::VALUE_FLOAT, _) if size == 4 => write!(out, "{:?}", f32::from_bits(bits as u32)),
        (abi::VALUE_FLOAT, _) => write!(out, "{:?}", f64::from_bits(bits)),
        (abi::VALUE_STRING, _) if text().is_some() => {
            write!(out, "{:?}", text().unwrap_or_default())
        }
        (abi::VALUE_STRUCT, _) => {
            let Some(fields) = TABLE.structs.get(name) else {
                return write!(out, "<{size} bytes>");
            };
            for (place, field) in fields.iter().enumerate() {
                write!(
                    out,
                    "{}{}=",
                    if place == 0 { "{" } else { ", " },
                    field.name.to_string_lossy()
                )?;
                print(
                    out,
                    field.ty,
                    bytes
                        .get(field.offset..field.offset + field.ty.1)
                        .unwrap_or_default(),
                )?;
            }
            out.write_char('}')
        }
        _ => write!(out, "{bits:#x}"),
    }
}

unsafe fn line(call: &Call) -> Result<String, std::fmt::Error> {
    let mut out = format!(
        "{}(",
        TABLE
            .names
            .get(&call.function)
            .map(|name| name.to_string_lossy())
            .unwrap_or_default()
    );
    // SAFETY: the caller's promise.
    let mut all: Vec<_> = unsafe { values(call) }.collect();
    let result = all
        .pop_if(|_| call.phase == abi::PHASE_EXIT)
        .filter(|(field, ..)| field.ty.0 != abi::VALUE_NONE);
    for (place, (field, bytes, output)) in all.into_iter().enumerate() {
        write!(
            out,
            "{}{}={}",
            if place == 0 { "" } else { ", " },
            field.name.to_string_lossy(),
            if output.is_some() { "&" } else { "" }
        )?;
        let (ty, bytes) = field.output.zip(output).unwrap_or((field.ty, bytes));
        print(&mut out, ty, bytes)?;
    }
    out.push_str(if result.is_some() { ") = " } else { ")" });
    result
        .map_or(Ok(()), |(field, bytes, _)| print(&mut out, field.ty, bytes))
        .map(|()| out)
}

pub unsafe extern "C" fn format(call: *const Call, text: *mut c_char, size: usize) -> usize {
    // SAFETY: the plugin passes the call that it was given, and room for `size` bytes.
    unsafe {
        let line = call
            .as_ref()
            .and_then(|call| line(call).ok())
            .unwrap_or_default();
        if let Some(room) = size.checked_sub(1).filter(|_| !text.is_null()) {
            std::ptr::copy_nonoverlapping(line.as_ptr(), text.cast(), room.min(line.len()));
            *text.add(room.min(line.len())) = 0;
        }
        line.len()
    }
}
