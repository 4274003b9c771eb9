//! The entries from which the tracer's macros make each function's wrapper.

use anyhow::{Context, Result, bail};
use hsatap_format::ops::POINTEE_LIMIT;
use hsatap_format::schema::{Definition, Function, Param, Pointee, Schema};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};

use super::rust::{ident, number};
use super::rust_types::rust_type;
use crate::model::domains::HIP;
use crate::model::merge::Signature;
use crate::model::roles::{Length, Role};
use crate::model::{Api, layout};

const WORD_BYTES: u32 = 8;

/// The names that HIP's headers give to a parameter that is the call's stream.
const STREAM_NAMES: [&str; 2] = ["stream", "hStream"];

/// A `wrapper!` entry for each signature.
pub fn wrappers(schema: &Schema, signatures: &[&Signature]) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    for signature in signatures {
        tokens.extend(wrapper(schema, signature).with_context(|| signature.symbol.clone())?);
    }
    Ok(tokens)
}

fn wrapper(schema: &Schema, signature: &Signature) -> Result<TokenStream> {
    let function = &signature.function;
    let module = ident(&signature.unique_name());
    let id = number(signature.id);
    let op = number(function.op);
    let names = param_names(function);
    let types = function
        .params
        .iter()
        .map(|param| rust_type(schema, &param.ty));
    let result = rust_type(schema, &function.result);
    let stream = stream_of(schema, signature)?;
    let succeeded = success_test(signature);

    let mut copies = Vec::new();
    let mut pointee_words = 0;
    for (param, role) in function.params.iter().zip(&signature.roles) {
        if let Some(copy) = pointee_copy(schema, function, param, role)? {
            copies.push(copy.call);
            // One word holds the length, and the bytes follow it.
            pointee_words += 1 + copy.most_bytes.div_ceil(WORD_BYTES);
        }
    }
    let pointee_words = number(pointee_words);

    Ok(quote! {
        wrapper!(
            #module = #id / #op, (#(#names: #types),*) -> #result,
            #stream, #succeeded, #pointee_words, [#(#copies),*]
        );
    })
}

fn param_names(function: &Function) -> Vec<Ident> {
    let params = function.params.iter();
    params.map(|param| ident(&param.name)).collect()
}

/// The tracer's function that tells from a result whether the call wrote its outputs.
fn success_test(signature: &Signature) -> TokenStream {
    if signature.returns_status {
        quote! { if_zero }
    } else if signature.function.result == "u32" {
        // The functions that wait for several signals return an index, or the largest `u32`.
        quote! { if_index }
    } else {
        quote! { always }
    }
}

/// How a wrapper copies what one parameter points at.
struct PointeeCopy {
    /// A call of one of the methods of the tracer's copier.
    call: TokenStream,
    /// The most bytes that it writes.
    most_bytes: u32,
}

fn pointee_copy(
    schema: &Schema,
    function: &Function,
    param: &Param,
    role: &Role,
) -> Result<Option<PointeeCopy>> {
    let Some(pointee) = &param.pointee else {
        return Ok(None);
    };
    let name = ident(&param.name);

    if let Pointee::In(ty) | Pointee::Out(ty) = pointee {
        let most_bytes = layout::size(schema, ty)?;
        let size = number(most_bytes);
        let call = match role {
            Role::Sized => quote! { sized(#name, #size) },
            Role::Out => quote! { output(#name, #size) },
            _ => quote! { input(#name, #size) },
        };
        return Ok(Some(PointeeCopy { call, most_bytes }));
    }

    let call = match (pointee, role) {
        (Pointee::InList(ty), Role::InList(length)) => {
            let item_size = number(layout::size(schema, ty)?);
            let length = length_of(function, length)?;
            quote! { input_list(#name, #item_size, #length) }
        }
        (Pointee::OutList(ty), Role::OutList(length)) => {
            let item_size = number(layout::size(schema, ty)?);
            let length = length_of(function, length)?;
            quote! { output_list(#name, #item_size, #length) }
        }
        (Pointee::InText, _) => quote! { input_text(#name) },
        (Pointee::OutText, Role::OutText(length)) => {
            let length = length_of(function, length)?;
            quote! { output_text(#name, #length) }
        }
        (Pointee::Info { by, group }, _) => info_copy(function, &name, by, group),
        _ => return Ok(None),
    };
    let most_bytes = POINTEE_LIMIT as u32;
    Ok(Some(PointeeCopy { call, most_bytes }))
}

/// The copy of an attribute's value. Its closure asks the runtime for another attribute, which is
/// how the length of a string is found.
fn info_copy(function: &Function, value: &Ident, attribute: &str, group: &str) -> TokenStream {
    let attribute = ident(attribute);
    let group = ident(group);
    let module = ident(&function.name);
    let arguments = param_names(function);
    quote! {
        info(
            #value,
            attributes::#group(#attribute),
            |#attribute, #value| #module::real()(#(#arguments),*)
        )
    }
}

/// The expression for a list's length.
fn length_of(function: &Function, length: &Length) -> Result<TokenStream> {
    let find = |name: &str| {
        let param = function.params.iter().find(|param| param.name == name);
        param.with_context(|| format!("no parameter {name}"))
    };

    match length {
        Length::Fixed(count) => Ok(number(*count).to_token_stream()),
        Length::Parameter { name, divisor } => {
            let name = ident(&find(name)?.name);
            let mut tokens = quote! { length(#name) };
            if *divisor != 1 {
                let divisor = number(*divisor);
                tokens.extend(quote! { / #divisor });
            }
            Ok(tokens)
        }
        Length::PointedAt(name) => {
            let param = find(name)?;
            let pointer = ident(name);
            // `peek` reads eight bytes, of which a narrower count has only the low ones.
            match &param.pointee {
                Some(Pointee::Out(ty)) if ty == "u64" || ty == "i64" => {
                    Ok(quote! { peek(#pointer) })
                }
                Some(Pointee::Out(ty)) if ty == "u32" || ty == "i32" => {
                    Ok(quote! { peek(#pointer) & 0xffff_ffff })
                }
                _ => bail!("{name} is not an output of 32 or 64 bits"),
            }
        }
    }
}

/// How the wrapper learns which stream the call works on.
fn stream_of(schema: &Schema, signature: &Signature) -> Result<TokenStream> {
    let function = &signature.function;
    if function.api != HIP {
        return Ok(quote! { Stream::None });
    }
    // Its stream is the one that `hipConfigureCall` was given.
    if function.name == "hipLaunchByPtr" {
        return Ok(quote! { Stream::Configured });
    }

    // A call that names no stream works on the default one.
    let mut stream = quote! { 0 };
    for (param, role) in function.params.iter().zip(&signature.roles) {
        let name = ident(&param.name);
        if let Role::StreamIn(field) = role
            && let Some(Pointee::In(ty)) = &param.pointee
        {
            let offset = number(field_offset(schema, ty, field)?);
            stream = quote! { peek(#name.wrapping_add(#offset)) };
        } else if param.pointee.is_none() && STREAM_NAMES.contains(&param.name.as_str()) {
            stream = name.to_token_stream();
        }
    }

    // In the `_spt` forms, the default stream is the calling thread's own.
    if function.name.ends_with("_spt") {
        Ok(quote! { Stream::PerThread(#stream) })
    } else {
        Ok(quote! { Stream::Given(#stream) })
    }
}

fn field_offset(schema: &Schema, ty: &str, field: &str) -> Result<u32> {
    let Some(Definition::Struct { fields, .. }) = schema.types.get(ty) else {
        bail!("{ty} is not a struct");
    };
    let found = fields.iter().find(|(name, _, _)| name == field);
    let (_, offset, _) = found.with_context(|| format!("{ty} has no field {field}"))?;
    Ok(*offset)
}

/// A `layout!` entry for each wrapper, which asserts the offsets in its struct of arguments.
pub fn layout_assertions(api: &Api) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    for signature in api.all_signatures() {
        let names = param_names(&signature.function);
        if names.is_empty() {
            continue;
        }
        let module = ident(&signature.unique_name());
        let places = layout::places(&api.schema, &signature.function)?;
        let offsets = places.iter().map(|place| number(place.offset));
        tokens.extend(quote! { layout!(#module: #(#names #offsets),*); });
    }
    Ok(tokens)
}

/// For each group of attributes, a function that gives the size of an attribute's value.
pub fn attribute_sizes(schema: &Schema) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    for (group, attributes) in &schema.attributes {
        let mut arms = Vec::new();
        for (attribute, name, ty) in attributes {
            if let Some(ty) = ty {
                let attribute = number(*attribute);
                let value = attribute_value(schema, ty).with_context(|| name.clone())?;
                arms.push(quote! { #attribute => #value, });
            }
        }

        let group = ident(group);
        tokens.extend(quote! {
            pub fn #group(attribute: u32) -> Value {
                match attribute {
                    #(#arms)*
                    _ => Value::Unknown,
                }
            }
        });
    }
    Ok(tokens)
}

fn attribute_value(schema: &Schema, ty: &str) -> Result<TokenStream> {
    if let Some(length_attribute) = ty.strip_prefix("text:") {
        let length_attribute = number(length_attribute.parse::<u32>()?);
        return Ok(quote! { Value::Text(#length_attribute) });
    }
    let size = number(layout::size(schema, ty)?);
    Ok(quote! { Value::Bytes(#size) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn param(name: &str, pointee: Option<Pointee>) -> Param {
        Param {
            name: name.into(),
            ty: "ptr".into(),
            pointee,
        }
    }

    /// `hipList_spt(u16* type, u32* count, stream)`, whose list has this length.
    fn listing_function(length: Length) -> Signature {
        let params = vec![
            param("type", Some(Pointee::OutList("u16".into()))),
            param("count", Some(Pointee::Out("u32".into()))),
            param("stream", None),
        ];
        Signature {
            symbol: "hipList_spt".into(),
            id: 1030,
            is_primary: false,
            since: 5,
            function: Function {
                op: 3600,
                api: HIP.into(),
                name: "hipList_spt".into(),
                result: "i32".into(),
                params,
            },
            roles: vec![Role::OutList(length), Role::Out, Role::Address],
            returns_status: true,
            param_spellings: Vec::new(),
            result_spelling: String::new(),
        }
    }

    #[test]
    fn an_entry_has_the_numbers_the_stream_and_the_copies() {
        let signature = listing_function(Length::PointedAt("count".into()));
        let tokens = wrappers(&Schema::default(), &[&signature]).unwrap();
        let expected = quote! {
            wrapper!(
                hipList_spt_v5 = 1030 / 3600, (r#type: u64, count: u64, stream: u64) -> i32,
                Stream::PerThread(stream), if_zero, 1027,
                [output_list(r#type, 2, peek(count) & 0xffff_ffff), output(count, 4)]
            );
        };
        assert_eq!(tokens.to_string(), expected.to_string());
    }

    #[test]
    fn a_length_must_name_a_parameter() {
        let signature = listing_function(Length::PointedAt("size".into()));
        let error = wrappers(&Schema::default(), &[&signature]).unwrap_err();
        assert_eq!(format!("{error:#}"), "hipList_spt: no parameter size");
    }
}
