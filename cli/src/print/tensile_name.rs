//! Explains a Tensile kernel's name under its row.

use std::io;

use hsatap_tensile::name::Name;

use crate::print::printer::Printer;
use crate::print::table::Remark;

/// How many of the parameters that have no explanation share a line.
const UNEXPLAINED_PER_LINE: usize = 10;

/// Prints the types and parameters in a kernel's name, if it is one of Tensile's.
pub fn explain(printer: &mut Printer, symbol: &str) -> io::Result<()> {
    let Some(name) = Name::parse(symbol) else {
        return Ok(());
    };
    let types = name.types;
    let [trans_a, trans_b] = name.trans;
    printer.remark(Remark::Prose(format!(
        "      A is {} ({trans_a}), B is {} ({trans_b}), D is {}; sums are {}",
        types.a.name,
        types.b.name,
        types.d.map_or("?", |element| element.name),
        types.compute.name
    )))?;

    let mut unexplained = Vec::new();
    for (key, value, meaning) in name.explained() {
        match meaning {
            Some(meaning) => {
                printer.remark(Remark::Prose(format!("      {key:8} {value:12} {meaning}")))?
            }
            None if value.is_empty() => unexplained.push(key.to_string()),
            None => unexplained.push(format!("{key}={value}")),
        }
    }
    for parameters in unexplained.chunks(UNEXPLAINED_PER_LINE) {
        printer.remark(Remark::Prose(format!(
            "      also     {}",
            parameters.join(" ")
        )))?;
    }
    Ok(())
}
