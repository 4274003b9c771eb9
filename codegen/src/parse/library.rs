//! The functions of any other library: those in its headers that its entry in `domains.txt` names.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clang::{Entity, Linkage};

use super::compiler::{Compiler, Language, find_under};
use super::declarations::Declarations;
use super::public_types;
use super::types::Types;
use crate::model::domains::{Domain, HIP, HSA};
use crate::model::{Model, is_mangled};

/// Builds the model of a library whose headers are in `include` under one of the prefixes.
pub fn parse_library(domain: &Domain, prefixes: &[PathBuf]) -> Result<Model> {
    let compiler = Compiler::new(prefixes, &parts_to_include(domain, prefixes))?;
    let index = compiler.index();
    let unit = compiler.compile(&index, &domain.includes(), Language::Cpp)?;
    let declarations = Declarations::of(&unit);

    let mut model = Model::default();
    let mut types = Types::default();
    for (symbol, function) in &declarations.functions {
        if domain.selects(symbol) && !is_mangled(symbol) && is_exported(function) {
            let declaration = types
                .declaration(&domain.name, symbol, *function)
                .with_context(|| format!("`-{symbol}` in domains.txt leaves this function out"))?;
            model.functions.insert(symbol.clone(), declaration);
        }
    }
    ensure!(
        !model.functions.is_empty(),
        "the headers of {} declare no C function that domains.txt names",
        domain.name
    );

    model.types = types.definitions;
    model.public_types = public_types(&model, &declarations);
    Ok(model)
}

/// What to take from `include`: the folders of the library's headers, and the runtimes' folders,
/// which those headers are likely to need.
fn parts_to_include<'a>(domain: &'a Domain, prefixes: &[PathBuf]) -> Vec<&'a str> {
    let mut parts = vec![HSA, HIP];
    parts.retain(|part| find_under(prefixes, &format!("include/{part}")).is_ok());

    for header in &domain.headers {
        parts.extend(header.split('/').next());
    }
    parts.sort_unstable();
    parts.dedup();
    parts
}

/// Whether a function is in the library, and not defined in the header.
fn is_exported(function: &Entity) -> bool {
    function.get_linkage() == Some(Linkage::External) && !function.is_inline_function()
}
