//! HIP's functions, which are the exports of its library, and ROCTx's, which our source declares.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol, SymbolKind};

use super::declarations::Declarations;
use super::types::Types;
use crate::model::domains::{HIP, ROCTX};
use crate::model::{Model, Table, is_mangled};

/// The structs through which HIP offers its functions to rocprofiler-sdk.
const TABLES: [&str; 2] = ["HipDispatchTable", "HipCompilerDispatchTable"];

/// Adds HIP's and ROCTx's functions, and HIP's tables, to the model.
pub fn read(
    declarations: &Declarations,
    prefix: &Path,
    types: &mut Types,
    model: &mut Model,
) -> Result<()> {
    let library = find_library(prefix)?;
    let exports = exported_functions(&library).with_context(|| library.display().to_string())?;
    let declared = declarations.functions.keys();
    let roctx = declared.filter(|symbol| symbol.starts_with(ROCTX));
    let supplemented = &declarations.supplement.functions;

    let mut undeclared = Vec::new();
    for symbol in exports.iter().chain(roctx).chain(supplemented) {
        let Some(function) = declarations.functions.get(symbol) else {
            undeclared.push(symbol.as_str());
            continue;
        };
        let api = if symbol.starts_with(ROCTX) {
            ROCTX
        } else {
            HIP
        };
        let name = match function.get_name() {
            Some(name) if is_mangled(symbol) => name,
            _ => symbol.clone(),
        };
        let declaration = types.declaration(api, &name, *function)?;
        model.functions.insert(symbol.clone(), declaration);
    }
    ensure!(
        undeclared.is_empty(),
        "HIP exports functions that no header declares; add them to codegen/sources/hip.h: {}",
        undeclared.join(" ")
    );

    for name in TABLES {
        if let Some(mut slots) = slots_of(declarations, name) {
            declarations.supplement.add_slots(name, &mut slots)?;
            model.hip_tables.push(Table {
                name: name.into(),
                major: None,
                slots,
            });
        }
    }
    Ok(())
}

/// HIP's own version, as 100 × major + minor.
pub fn version(declarations: &Declarations) -> Result<u32> {
    declarations
        .constant("supplemented_version")
        .or(declarations.constant("header_version"))
        .context("HIP states no version")
}

/// The export that each slot of a table serves, if the headers have the table.
fn slots_of(declarations: &Declarations, table: &str) -> Option<Vec<String>> {
    let fields = declarations.type_of(table)?.get_fields()?;
    let mut slots = Vec::new();
    // The first field is the table's size.
    for field in fields.iter().skip(1).filter_map(|field| field.get_name()) {
        let export = match field.trim_end_matches("_fn") {
            // This one slot kept its name when it took the newer struct.
            "hipChooseDevice" => "hipChooseDeviceR0600",
            name => name,
        };
        slots.push(export.into());
    }
    Some(slots)
}

fn find_library(prefix: &Path) -> Result<PathBuf> {
    ["lib", "lib/x86_64-linux-gnu", "lib64"]
        .into_iter()
        .map(|folder| prefix.join(folder).join("libamdhip64.so"))
        .find(|path| path.exists())
        .with_context(|| format!("{}: no libamdhip64.so under lib", prefix.display()))
}

fn exported_functions(library: &Path) -> Result<BTreeSet<String>> {
    let bytes = fs::read(library)?;
    let file = object::File::parse(&*bytes)?;

    let mut names = BTreeSet::new();
    for symbol in file.dynamic_symbols() {
        let is_function = symbol.is_definition() && symbol.kind() == SymbolKind::Text;
        // HIP also exports two half-float routines of the compiler's, which other libraries define too.
        if is_function && !symbol.name()?.starts_with("__gnu_") {
            names.insert(symbol.name()?.into());
        }
    }
    Ok(names)
}
