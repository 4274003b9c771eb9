//! The small pieces of Rust that every emitter needs, and the printing of a file.

use anyhow::Result;
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;

/// Checks that the tokens are a file of Rust, and lays them out.
pub fn print(tokens: TokenStream) -> Result<String> {
    let file: syn::File = syn::parse2(tokens)?;
    Ok(prettyplease::unparse(&file))
}

/// A C name as a Rust identifier: `type` becomes `r#type`.
pub fn ident(name: &str) -> Ident {
    // These keywords have no raw form.
    if ["self", "Self", "super", "crate", "_"].contains(&name) {
        return Ident::new(&format!("{name}_"), Span::call_site());
    }
    // `syn` knows no editions, and so lets `gen` pass.
    match syn::parse_str(name) {
        Ok(ident) if name != "gen" => ident,
        _ => Ident::new_raw(name, Span::call_site()),
    }
}

/// A number with no suffix, so that it takes the type of wherever a macro puts it.
pub fn number(value: impl Into<u64>) -> Literal {
    Literal::u64_unsuffixed(value.into())
}

/// An `include!` of each of these files, which are named without their `.rs`.
pub fn includes(names: &[String]) -> TokenStream {
    let paths = names.iter().map(|name| format!("{name}.rs"));
    quote! { #(include!(#paths);)* }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_is_escaped() {
        let names = ["size", "type", "gen", "self"].map(|name| ident(name).to_string());
        assert_eq!(names, ["size", "r#type", "r#gen", "self_"]);
    }

    #[test]
    fn tokens_that_are_not_a_file_are_refused() {
        let printed = print(quote! { const ONE:u32=1; }).unwrap();
        assert_eq!(printed, "const ONE: u32 = 1;\n");
        assert!(print(quote! { const ONE = ; }).is_err());
    }
}
