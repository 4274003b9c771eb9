//! Decodes a kernel's arguments.
//!
//! A code object's metadata gives each argument's offset and size, but seldom its type. That is
//! taken from the kernel's demangled name.

use hsatap_codeobj::metadata::Argument;

use crate::types::{integer, sign_extended};
use crate::value::Value;

/// The signed types, as C++ and as the metadata spell them.
const SIGNED_TYPES: [&str; 10] = [
    "signed char",
    "char",
    "short",
    "int",
    "long",
    "long long",
    "i8",
    "i16",
    "i32",
    "i64",
];

/// The parameter types in a demangled name.
pub(crate) fn parameter_types(name: &str) -> Vec<&str> {
    let Some(name) = name.strip_suffix(')') else {
        return Vec::new();
    };

    // The parameters are read from the end, because brackets can come before them too.
    let mut types = Vec::new();
    let mut depth = 0;
    let mut end = name.len();
    for (at, byte) in name.bytes().enumerate().rev() {
        match byte {
            b')' | b'>' | b']' => depth += 1,
            b'(' | b'<' | b'[' if depth > 0 => depth -= 1,
            b'(' | b'<' | b'[' => {
                types.push(name[at + 1..end].trim());
                break;
            }
            b',' if depth == 0 => {
                types.push(name[at + 1..end].trim());
                end = at;
            }
            _ => {}
        }
    }
    types.reverse();
    types
}

/// The value of an argument. `source_type` is its type in the kernel's name, if that is known.
pub(crate) fn decode(
    arg: &Argument,
    bytes: &[u8],
    source_type: Option<&str>,
    is_known_pointer: bool,
) -> Value<'static> {
    let bits = integer(bytes);
    let type_name = source_type.or(arg.value_type.as_deref()).unwrap_or("");
    let is_pointer = is_known_pointer || arg.kind.ends_with("_buffer") || type_name.ends_with('*');
    let is_signed = SIGNED_TYPES.contains(&type_name);

    match (bytes.len(), type_name) {
        (8, _) if is_pointer => Value::Hex(bits),
        (4, "float" | "f32") => Value::single(f32::from_bits(bits as u32)),
        (8, "double" | "f64") => Value::Float(f64::from_bits(bits)),
        (1, "bool") => Value::Bool(bits != 0),
        (1 | 2 | 4 | 8, _) if is_signed => Value::Int(sign_extended(bits, bytes.len())),
        // The metadata gives an array the type of its elements.
        (5.., "u32") => Value::list(bytes.chunks(4).map(integer)),
        (1 | 2 | 4 | 8, _) => Value::Uint(bits),
        _ => {
            let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            digits.into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::parameter_types;

    #[test]
    fn parameters_split_at_the_top_level_only() {
        let name =
            "void (anonymous namespace)::k<a, b>(float*, pair<int, long>, void (*)(int, int))";
        assert_eq!(
            parameter_types(name),
            ["float*", "pair<int, long>", "void (*)(int, int)"]
        );
        assert!(parameter_types("plain").is_empty());
    }
}
