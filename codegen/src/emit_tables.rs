//! Emits the ID enum, HSA's slot maps and HIP's exports.

use std::fmt::Write;

use anyhow::{Context, Result, bail};

use crate::emit_wrappers::module_of;
use crate::ids::Ids;
use crate::merge::Api;
use crate::model::{Release, Table};
use crate::roles::data_lines;

/// The `api_ids!` invocation for the format crate.
pub fn api_ids(ids: &Ids) -> String {
    let lines = ids
        .in_order()
        .into_iter()
        .map(|(id, name)| format!("    {name} = {id},\n"));
    format!("api_ids! {{\n{}}}\n", lines.collect::<String>())
}

/// The layouts of each HSA table. `models` are newest first.
pub fn hsa_tables(models: &[Release], extra_layouts: &str) -> Result<String> {
    let newest = models.first().context("there is no model")?;
    let mut out = String::new();
    writeln!(
        out,
        "pub const ROOT_MAJOR: u32 = {};",
        newest.root_major.context("no root version")?
    )?;
    writeln!(out, "pub static TABLES: &[Table] = &[")?;
    for table in &newest.tables {
        let major = table
            .major
            .with_context(|| format!("no major version for {}", table.name))?;
        writeln!(
            out,
            "    Table {{ name: {:?}, major: {major}, layouts: &[",
            table.name
        )?;
        for layout in layouts_of(table, models, extra_layouts)? {
            writeln!(out, "        &[")?;
            for (index, slot) in layout.iter().enumerate() {
                writeln!(out, "            slot!({slot}), // {index}")?;
            }
            writeln!(out, "        ],")?;
        }
        writeln!(out, "    ] }},")?;
    }
    Ok(out + "];\n")
}

/// The newest layout, then each older one that is not a prefix of it.
fn layouts_of(table: &Table, models: &[Release], extra: &str) -> Result<Vec<Vec<String>>> {
    let same_table = models
        .iter()
        .flat_map(|model| &model.tables)
        .filter(|t| t.name == table.name);
    let mut older: Vec<Vec<String>> = same_table.map(|table| table.slots.clone()).collect();
    for (line, words) in data_lines(extra) {
        let [name, count, ref lacks @ ..] = words[..] else {
            bail!("layouts.txt:{line}: expected TABLE SLOTS NAME...");
        };
        if name == table.name {
            let count = count
                .parse()
                .with_context(|| format!("layouts.txt:{line}"))?;
            let kept = table
                .slots
                .iter()
                .filter(|slot| !lacks.contains(&slot.as_str()));
            older.push(kept.take(count).cloned().collect());
        }
    }
    older.retain(|layout| !table.slots.starts_with(layout));
    older.dedup();
    Ok([table.slots.clone()].into_iter().chain(older).collect())
}

/// The `exports!` invocation: each symbol with its wrappers, newest first. Symbols are sorted.
pub fn exports(api: &Api, newest_major: u32) -> Result<String> {
    let mut out = format!("pub const NEWEST_MAJOR: u32 = {newest_major};\nexports! {{\n");
    let exported = api
        .signatures
        .iter()
        .filter(|(_, all)| all[0].function.api != "hsa");
    for (index, (symbol, signatures)) in exported.enumerate() {
        let forms = signatures
            .iter()
            .map(|s| format!("{} since {}", module_of(s), s.since));
        let status = signatures[0].function.result.starts_with("hipError_t");
        let forms = forms.collect::<Vec<_>>().join(", ");
        writeln!(out, "    {index} {symbol} {status} [{forms}]")?;
    }
    Ok(out + "}\n")
}

/// The functions in the slots of HIP's two tables, which only ever grow at the end.
pub fn hip_tables(models: &[Release]) -> Result<String> {
    let newest = &models.first().context("there is no model")?.hip_tables;
    let mut out = String::new();
    for (place, (constant, table)) in ["RUNTIME_SLOTS", "COMPILER_SLOTS"]
        .iter()
        .zip(newest)
        .enumerate()
    {
        if models
            .iter()
            .filter_map(|model| model.hip_tables.get(place))
            .any(|older| !table.slots.starts_with(&older.slots))
        {
            bail!("a slot of {} has moved", table.name);
        }
        writeln!(
            out,
            "const {constant}: &str = \"\\\n    {}\";",
            table.slots.join(" \\\n    ")
        )?;
    }
    Ok(out)
}
