//! Lists and prints the arguments of a call that a plugin is being shown.

use std::fmt::{self, Write};

use hsatap_plugin::abi;

use super::signatures::{self, Field, Type};
use crate::os::memory;

/// The most bytes of a string that are printed.
const TEXT_LIMIT: usize = 1024;

/// An argument, or a result.
pub struct Value<'a> {
    pub field: &'static Field,
    pub bytes: &'a [u8],
    /// What the call wrote through it.
    pub output: Option<Vec<u8>>,
}

/// A call's values.
#[derive(Default)]
pub struct Values<'a> {
    pub arguments: Vec<Value<'a>>,
    /// It is there once the call has returned.
    pub result: Option<Value<'a>>,
}

/// The first eight bytes as a little-endian number.
pub fn number_in(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    let len = bytes.len().min(word.len());
    word[..len].copy_from_slice(&bytes[..len]);
    u64::from_le_bytes(word)
}

impl<'a> Values<'a> {
    /// `argument` gives the bytes of a parameter. `result` is `None` until the call has returned.
    pub fn new(op: u32, argument: impl Fn(&Field) -> &'a [u8], result: Option<&'a [u8]>) -> Self {
        let Some(signature) = signatures::of_op(op) else {
            return Self::default();
        };
        let result = result.map(|bytes| Value {
            field: &signature.result,
            bytes: &bytes[..signature.result.ty.size],
            output: None,
        });
        // A result whose type has a name is a status.
        let has_succeeded = result
            .as_ref()
            .is_some_and(|result| result.field.ty.name.is_empty() || number_in(result.bytes) == 0);

        let mut arguments = Vec::new();
        for field in &signature.params {
            let bytes = argument(field);
            let written = field.output.filter(|_| has_succeeded);
            arguments.push(Value {
                field,
                bytes,
                output: written.and_then(|ty| memory::copy(number_in(bytes), ty.size)),
            });
        }
        Self { arguments, result }
    }
}

/// Prints what follows a function's name, such as `(ptr=&0x7f00, size=64) = hipSuccess`.
impl fmt::Display for Values<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_char('(')?;
        for (place, value) in self.arguments.iter().enumerate() {
            print_label(out, place, value.field)?;
            if let (Some(ty), Some(output)) = (value.field.output, &value.output) {
                out.write_char('&')?;
                print_value(out, ty, output)?;
            } else {
                print_value(out, value.field.ty, value.bytes)?;
            }
        }
        out.write_char(')')?;
        if let Some(result) = &self.result
            && result.field.ty.kind != abi::VALUE_NONE
        {
            out.write_str(" = ")?;
            print_value(out, result.field.ty, result.bytes)?;
        }
        Ok(())
    }
}

fn print_label(out: &mut fmt::Formatter, place: usize, field: &Field) -> fmt::Result {
    if place > 0 {
        out.write_str(", ")?;
    }
    write!(out, "{}=", field.name.to_string_lossy())
}

fn print_value(out: &mut fmt::Formatter, ty: Type, bytes: &[u8]) -> fmt::Result {
    let number = number_in(bytes);
    if let Some(word) = signatures::enum_word(ty.name, number) {
        return out.write_str(word);
    }
    match ty.kind {
        abi::VALUE_UNSIGNED => write!(out, "{number}"),
        abi::VALUE_SIGNED | abi::VALUE_ENUM => {
            let unused_bits = 64 - 8 * ty.size.clamp(1, 8);
            write!(
                out,
                "{}",
                (number << unused_bits).cast_signed() >> unused_bits
            )
        }
        abi::VALUE_FLOAT if ty.size == 4 => write!(out, "{:?}", f32::from_bits(number as u32)),
        abi::VALUE_FLOAT => write!(out, "{:?}", f64::from_bits(number)),
        abi::VALUE_STRING => match memory::text(number, TEXT_LIMIT) {
            Some(text) => write!(out, "{text:?}"),
            None => write!(out, "{number:#x}"),
        },
        abi::VALUE_STRUCT => print_struct(out, ty, bytes),
        _ => write!(out, "{number:#x}"),
    }
}

fn print_struct(out: &mut fmt::Formatter, ty: Type, bytes: &[u8]) -> fmt::Result {
    let Some(fields) = signatures::struct_fields(ty.name) else {
        return write!(out, "<{} bytes>", ty.size);
    };
    out.write_char('{')?;
    for (place, field) in fields.iter().enumerate() {
        print_label(out, place, field)?;
        let member = bytes.get(field.offset..field.offset + field.ty.size);
        print_value(out, field.ty, member.unwrap_or_default())?;
    }
    out.write_char('}')
}

#[cfg(test)]
mod tests {
    use hsatap_format::ops::ApiId;

    use super::*;

    fn print_hip_malloc(status: Option<u32>) -> (String, u64) {
        let pointer = std::hint::black_box(0x7f00u64);
        let address = std::ptr::from_ref(&pointer) as u64;
        let args = [address.to_le_bytes(), 64u64.to_le_bytes()];
        let argument = |field: &Field| &args.as_flattened()[field.offset..][..field.ty.size];
        let result = status.map(u32::to_le_bytes);
        let result = result.as_ref().map(|bytes| bytes.as_slice());
        let values = Values::new(ApiId::hipMalloc as u32, argument, result);
        (values.to_string(), address)
    }

    #[test]
    fn an_output_is_followed_only_after_a_success() {
        let (text, _) = print_hip_malloc(Some(0));
        assert_eq!(text, "(ptr=&0x7f00, size=64) = hipSuccess");
        let (text, address) = print_hip_malloc(None);
        assert_eq!(text, format!("(ptr={address:#x}, size=64)"));
        let (text, address) = print_hip_malloc(Some(2));
        assert_eq!(
            text,
            format!("(ptr={address:#x}, size=64) = hipErrorOutOfMemory")
        );
    }
}
