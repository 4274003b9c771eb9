//! The Rust types of arguments. A wrapper only passes and copies them, so each needs no more than
//! the size, the alignment and the registers of its C type.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use hsatap_format::schema::{Definition, Schema, array_parts};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use super::rust::{ident, number};
use crate::model::layout;

/// x86-64 passes a larger struct in memory.
const LARGEST_STRUCT_IN_REGISTERS: u32 = 16;

/// The Rust type for a type of the schema.
pub fn rust_type(schema: &Schema, ty: &str) -> TokenStream {
    if let Some((element, count)) = array_parts(ty) {
        let element = rust_type(schema, element);
        let count = number(count);
        return quote! { [#element; #count] };
    }

    match schema.types.get(ty) {
        Some(Definition::Enum { size, .. }) => unsigned_integer(*size),
        Some(Definition::Struct { .. }) => ident(&ty.replace(['@', '.'], "_")).to_token_stream(),
        None => match ty {
            "void" => quote! { () },
            "bool" | "char" => quote! { u8 },
            "ptr" | "handle" => quote! { u64 },
            number => ident(number).to_token_stream(),
        },
    }
}

fn unsigned_integer(bytes: u32) -> TokenStream {
    format_ident!("u{}", 8 * bytes).to_token_stream()
}

/// A `by_value!` entry for each struct that is passed or returned by value: an array of integers.
pub fn by_value_structs(schema: &Schema) -> Result<TokenStream> {
    let mut used = BTreeSet::new();
    for function in &schema.functions {
        used.extend(function.params.iter().map(|param| &param.ty));
        used.insert(&function.result);
    }

    let mut tokens = TokenStream::new();
    for name in used {
        let Some(&Definition::Struct { size, .. }) = schema.types.get(name) else {
            continue;
        };
        ensure!(
            size > LARGEST_STRUCT_IN_REGISTERS || !holds_float(schema, name),
            "{name} is passed in floating-point registers, which a wrapper cannot follow"
        );

        let alignment = layout::alignment(schema, name);
        let name = rust_type(schema, name);
        let element = unsigned_integer(alignment);
        let count = number(size / alignment);
        tokens.extend(quote! { by_value!(#name, [#element; #count]); });
    }
    Ok(tokens)
}

fn holds_float(schema: &Schema, ty: &str) -> bool {
    if let Some((element, _)) = array_parts(ty) {
        return holds_float(schema, element);
    }
    match schema.types.get(ty) {
        Some(Definition::Struct { fields, .. }) => {
            fields.iter().any(|(_, _, ty)| holds_float(schema, ty))
        }
        _ => ty == "f32" || ty == "f64",
    }
}

#[cfg(test)]
mod tests {
    use hsatap_format::schema::Function;

    use super::*;

    /// A schema with a function that returns a struct, whose only field has two such elements.
    fn schema_with_pair_of(element: &str) -> Schema {
        let mut schema = Schema::default();
        let fields = vec![("halves".into(), 0, format!("{element}[2]"))];
        let pair = Definition::Struct { size: 8, fields };
        schema.types.insert("pair@5.2".into(), pair);
        schema.functions.push(Function {
            op: 0,
            api: "hip".into(),
            name: "hipFoo".into(),
            result: "pair@5.2".into(),
            params: Vec::new(),
        });
        schema
    }

    #[test]
    fn a_small_struct_is_an_array_of_integers_unless_it_holds_a_float() {
        let tokens = by_value_structs(&schema_with_pair_of("i32")).unwrap();
        let expected = quote! { by_value!(pair_5_2, [u32; 2]); };
        assert_eq!(tokens.to_string(), expected.to_string());

        let error = by_value_structs(&schema_with_pair_of("f32")).unwrap_err();
        assert_eq!(
            error.to_string(),
            "pair@5.2 is passed in floating-point registers, which a wrapper cannot follow"
        );
    }
}
