//! Where the tracer puts each wrapper: in a slot of a runtime's table, or behind an exported symbol.

use std::ffi::CString;

use anyhow::{Context, Result};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::rust::{ident, number};
use crate::model::Api;
use crate::model::domains::HSA;
use crate::model::merge::Signature;
use crate::model::tables::HsaTable;

/// The layouts of each of HSA's tables.
pub fn hsa_tables(api: &Api) -> Result<TokenStream> {
    let root_major = api.newest().model.root_major;
    let root_major = number(root_major.context("HSA's root table has no version")?);
    let tables = api.hsa_tables.iter().map(hsa_table);
    Ok(quote! {
        pub const ROOT_MAJOR: u32 = #root_major;
        pub static TABLES: &[Table] = &[#(#tables),*];
    })
}

fn hsa_table(table: &HsaTable) -> TokenStream {
    let name = &table.name;
    let major = number(table.major);
    let layouts = table.layouts.iter().map(|layout| {
        let functions = layout.iter().map(|function| ident(function));
        quote! { &[#(slot!(#functions)),*] }
    });
    quote! {
        Table { name: #name, major: #major, layouts: &[#(#layouts),*] }
    }
}

/// The functions in the slots of HIP's two tables, with spaces between them.
pub fn hip_tables(api: &Api) -> TokenStream {
    let names = ["RUNTIME_SLOTS", "COMPILER_SLOTS"].map(ident);
    let mut tokens = TokenStream::new();
    for (name, table) in names.iter().zip(&api.newest().model.hip_tables) {
        // One literal for each function lets the printer break the line.
        let mut pieces = table.slots.clone();
        for piece in pieces.iter_mut().skip(1) {
            piece.insert(0, ' ');
        }
        tokens.extend(quote! { const #name: &str = concat!(#(#pieces),*); });
    }
    tokens
}

/// The symbols that the tracer exports, in sorted order, and what it knows of HIP's versions.
pub fn exports(api: &Api) -> Result<TokenStream> {
    let newest_major = number(api.newest().hip_major());

    let mut markers = Vec::new();
    for (major, symbol) in api.hip_markers.iter().rev() {
        let symbol = Literal::c_string(&CString::new(symbol.as_str())?);
        let major = number(*major);
        markers.push(quote! { (#symbol, #major) });
    }

    let mut entries = Vec::new();
    for signatures in api.signatures.values() {
        if signatures[0].function.api != HSA {
            entries.push(export(entries.len(), signatures));
        }
    }

    Ok(quote! {
        #[doc = " The newest major version of HIP whose signatures are known."]
        pub const NEWEST_MAJOR: u32 = #newest_major;
        #[doc = " For each major version of HIP, newest first, a function that no earlier one has."]
        pub const VERSION_MARKERS: &[(&std::ffi::CStr, u32)] = &[#(#markers),*];
        exports! { #(#entries)* }
    })
}

/// One entry of `exports!`: its index, its symbol, whether it returns `hipError_t`, and its
/// wrappers from the newest.
fn export(index: usize, signatures: &[Signature]) -> TokenStream {
    let newest = &signatures[0];
    let index = number(index as u64);
    let symbol = ident(&newest.symbol);
    let returns_hip_error = newest.function.result.starts_with("hipError_t");
    let modules = signatures.iter().map(|form| ident(&form.unique_name()));
    let versions = signatures.iter().map(|form| number(form.since));
    quote! { #index #symbol #returns_hip_error [#(#modules since #versions),*] }
}
