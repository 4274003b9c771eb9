//! The lists of domains and of function IDs, for the `format` and `plugin` crates.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::rust::{ident, number};
use crate::model::Api;
use crate::model::domains::Domain;

/// The `api_ids!` invocation that defines `ApiId`, and the ops that are not their functions' IDs.
pub fn api_ids(api: &Api) -> TokenStream {
    let names = api.ids.names().values().map(|name| ident(name));
    let ids = api.ids.names().keys().map(|id| number(*id));

    let mut functions = Vec::from_iter(&api.schema.functions);
    functions.retain(|function| api.ids.names().get(&function.op) != Some(&function.name));
    let given_ops = functions.iter().map(|function| number(function.op));
    let given_names = functions.iter().map(|function| ident(&function.name));
    quote! {
        api_ids! { #(#names = #ids,)* }
        const GIVEN_OPS: &[(u16, ApiId)] = &[#((#given_ops, ApiId::#given_names)),*];
    }
}

/// The `domains!` invocation that defines `Domain`.
pub fn domains(api: &Api) -> TokenStream {
    let entries = api.domains.all().iter().map(entry);
    quote! {
        domains! { #(#entries)* }
    }
}

fn entry(domain: &Domain) -> TokenStream {
    let Domain {
        name,
        title,
        library,
        ..
    } = domain;
    let variant = variant_name(domain);
    let first_id = number(domain.ids.start);
    let id_limit = number(domain.ids.end);
    let plugin_bit = number(domain.plugin_bit);
    quote! {
        #variant {
            name: #name,
            title: #title,
            ids: #first_id..#id_limit,
            plugin_bit: #plugin_bit,
            library: #library
        }
    }
}

/// A constant of the plugin crate's `Domains` for each API.
pub fn plugin_domains(api: &Api) -> TokenStream {
    let domains = api.domains.all();
    let docs = domains.iter().map(doc_comment);
    let names = domains
        .iter()
        .map(|domain| ident(&domain.name.to_uppercase()));
    let bits = domains.iter().map(|domain| number(domain.plugin_bit));
    quote! {
        impl Domains {
            #(#[doc = #docs] pub const #names: Self = Self(#bits);)*
        }
    }
}

fn variant_name(domain: &Domain) -> Ident {
    let (initial, rest) = domain.name.split_at(1);
    ident(&(initial.to_uppercase() + rest))
}

fn doc_comment(domain: &Domain) -> String {
    format!(" {} calls.", domain.title)
}
