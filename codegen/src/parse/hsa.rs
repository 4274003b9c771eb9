//! HSA's functions, which are the slots of the tables that its root table points at.

use anyhow::{Context, Result, ensure};
use clang::Entity;
use hsatap_format::schema::array_parts;

use super::declarations::Declarations;
use super::types::Types;
use crate::model::domains::HSA;
use crate::model::{Model, Table};

/// The size of the version with which every table starts.
const VERSION_BYTES: usize = 16;
const SLOT_BYTES: usize = 8;

/// Adds HSA's tables, functions and attributes to the model.
pub fn read(declarations: &Declarations, types: &mut Types, model: &mut Model) -> Result<()> {
    model.root_major = declarations.constant("major_of_root");
    model.hsa_interface = declarations
        .constant("interface_version")
        .context("HSA states no version")?;

    let root_fields = declarations
        .type_of("HsaApiTable")
        .and_then(|root| root.get_fields())
        .context("hsa_api_trace.h has no HsaApiTable")?;
    // The first field is the version.
    for pointer in root_fields.into_iter().skip(1) {
        read_table(declarations, pointer, types, model)?;
    }

    read_attributes(declarations, types, model);
    Ok(())
}

/// Adds the table that a field of the root table points at, and its functions.
fn read_table(
    declarations: &Declarations,
    pointer: Entity,
    types: &mut Types,
    model: &mut Model,
) -> Result<()> {
    let name = pointer.get_name().unwrap_or_default();
    let name = name.trim_end_matches('_');
    let not_a_table = || format!("{name} is not a table");
    let table_type = pointer.get_type().and_then(|ty| ty.get_pointee_type());
    let table_type = table_type.with_context(not_a_table)?;
    let fields = table_type.get_fields().with_context(not_a_table)?;
    let slot_fields = fields.get(1..).unwrap_or_default();

    let mut slots = Vec::new();
    for field in slot_fields {
        let field_name = field.get_name().unwrap_or_default();
        let slot = field_name.trim_end_matches("_fn");
        let offset = field.get_offset_of_field()? / 8;
        ensure!(
            offset == VERSION_BYTES + SLOT_BYTES * slots.len(),
            "{slot} is at {offset}, not in the next slot"
        );
        slots.push(slot.to_string());
    }
    let supplement = &declarations.supplement;
    supplement.add_slots(&table_type.get_display_name(), &mut slots)?;

    for (index, slot) in slots.iter().enumerate() {
        let function = match slot_fields.get(index) {
            Some(field) => function_of_field(declarations, field, slot),
            None => declarations.functions.get(slot).copied(),
        };
        let function = function.with_context(|| format!("slot {slot} has no declaration"))?;
        let declaration = types.declaration(HSA, slot, function)?;
        model.functions.insert(slot.clone(), declaration);
    }

    model.tables.push(Table {
        name: name.into(),
        major: declarations.constant(&format!("major_of_{name}")),
        slots,
    });
    Ok(())
}

/// What declares a slot's parameters. The slot's type is `decltype(FUNCTION)*`, or a typedef.
fn function_of_field<'unit>(
    declarations: &Declarations<'unit>,
    field: &Entity,
    slot: &str,
) -> Option<Entity<'unit>> {
    let spelling = field.get_type()?.get_display_name();
    let name = spelling
        .strip_prefix("decltype(")
        .and_then(|rest| rest.split(')').next())
        .unwrap_or(slot);

    let mut functions = declarations.functions.values();
    let function = functions.find(|function| function.get_name().as_deref() == Some(name));
    function.or(declarations.named.get(&spelling)).copied()
}

/// Adds the type of each `get_info` attribute whose comment states one.
fn read_attributes(declarations: &Declarations, types: &mut Types, model: &mut Model) {
    // Some enums of attributes and structs of events appear in no signature.
    for (name, entity) in &declarations.named {
        let is_info = name.starts_with("hsa_") && name.ends_with("_info_t");
        let is_event = name.starts_with("hsa_amd_event_scratch");
        if (is_info || is_event)
            && let Some(ty) = entity.get_type()
        {
            types.value_type(ty, name);
        }
    }

    for (constant, comment) in std::mem::take(&mut types.constant_comments) {
        if let Some(c_type) = documented_type(&comment)
            && let Some(ty) = model_type(declarations, types, &c_type)
        {
            model.attributes.insert(constant, ty);
        }
    }
}

/// The model's type for a C type such as `uint32_t` or `char[64]`.
fn model_type(declarations: &Declarations, types: &mut Types, c_type: &str) -> Option<String> {
    let array = array_parts(c_type);
    let element = match array.map_or(c_type, |(element, _)| element) {
        keyword @ ("bool" | "char") => keyword.to_string(),
        name => types.value_type(declarations.type_of(name)?, name),
    };
    match array {
        Some((_, count)) => Some(format!("{element}[{count}]")),
        // A comment that says just `char` means a string, and does not give its length.
        None if element == "char" => None,
        None => Some(element),
    }
}

/// The C type that an attribute's comment gives for its value.
fn documented_type(comment: &str) -> Option<String> {
    const FILLERS: [&str; 4] = ["a", "an", "nul-terminated", "null-terminated"];

    let mut words: Vec<&str> = comment.split_whitespace().collect();
    words.retain(|word| *word != "*");
    let text = words.join(" ").to_lowercase();
    let (_, rest) = text.split_once("type of this attribute is ")?;

    let mut words = rest.split(' ').filter(|word| !FILLERS.contains(word));
    let ty = words.next()?;
    if words.next() == Some("array") {
        // Such a sentence does not give the length as a number.
        return None;
    }
    let ty = ty.trim_start_matches([':', '@']);
    Some(ty.trim_end_matches(['.', ',']).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_gives_a_type_only_if_it_gives_the_size() {
        let cases = [
            (
                "/** The type of this\n * attribute is ::toy_t. */",
                Some("toy_t"),
            ),
            (
                "Type of this attribute is a NUL-terminated char[8].",
                Some("char[8]"),
            ),
            (
                "The type of this attribute is a uint8_t array of some size.",
                None,
            ),
            ("It counts toys.", None),
        ];
        for (comment, expected) in cases {
            assert_eq!(documented_type(comment).as_deref(), expected, "{comment}");
        }
    }
}
