//! The C header that gives plugins a domain's IDs and typed arguments, under roctracer's names.
//!
//! It is `api_template.h` with each `@MARK@` filled in.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use hsatap_format::schema::Schema;
use hsatap_plugin::abi::{ARGUMENT_WORDS, RESULT_WORDS};

use super::c_types::CTypes;
use crate::model::domains::{Domain, HSA};
use crate::model::merge::Signature;
use crate::model::{Api, layout};

const TEMPLATE: &str = include_str!("../../api_template.h");

/// The text of one domain's header.
pub fn header(api: &Api, domain: &Domain) -> Result<String> {
    let mut signatures = api.signatures_of(domain);
    signatures.sort_by_key(|form| (form.id, !form.is_primary, form.function.op));

    let mut members = Members::new(api, domain);
    for forms in signatures.chunk_by(|first, second| first.id == second.id) {
        members.add_function(forms)?;
    }

    // HIP's headers rename some functions to their R0600 forms, and both forms have a member here.
    let mut hide_macros = String::new();
    let mut restore_macros = String::new();
    for signature in &signatures {
        if let Some(name) = signature.function.name.strip_suffix("R0600") {
            writeln!(hide_macros, "#pragma push_macro(\"{name}\")\n#undef {name}")?;
            writeln!(restore_macros, "#pragma pop_macro(\"{name}\")")?;
        }
    }

    // A mark with a newline stands for any number of whole lines.
    let replacements = [
        ("@INCLUDES@\n", domain.includes()),
        ("@DOMAIN@\n", domain_constant(domain)),
        ("@CHOICES@\n", members.types.macro_definitions()),
        ("@HIDE_MACROS@\n", hide_macros),
        ("@IDS@\n", id_constants(api, domain)?),
        ("@RESULTS@\n", members.results.into_values().collect()),
        ("@ARGUMENTS@\n", members.arguments),
        ("@PRINTERS@\n", members.printers),
        ("@RESTORE_MACROS@\n", restore_macros),
        ("@API@", domain.name.to_uppercase()),
        ("@api@", domain.name.clone()),
        ("@BOUND@", domain.ids.end.to_string()),
        ("@RESULT_WORDS@", RESULT_WORDS.to_string()),
        ("@ARGUMENT_WORDS@", ARGUMENT_WORDS.to_string()),
    ];
    let mut text = TEMPLATE.to_string();
    for (mark, replacement) in replacements {
        text = text.replace(mark, &replacement);
    }
    Ok(text)
}

/// The definition of a library's plugin bit. Those of the other domains are in `hsatap.h`.
fn domain_constant(domain: &Domain) -> String {
    if !domain.is_library() {
        return String::new();
    }
    let prefix = domain.name.to_uppercase();
    format!("#define HSATAP_DOMAIN_{prefix} {}u\n", domain.plugin_bit)
}

fn id_constants(api: &Api, domain: &Domain) -> Result<String> {
    let prefix = domain.name.to_uppercase();
    let mut text = String::new();
    for (id, name) in api.ids.names().range(domain.ids.clone()) {
        writeln!(text, "    {prefix}_API_ID_{name} = {id},")?;
    }
    // Code that was written for roctracer expects this one.
    if domain.name == HSA {
        writeln!(text, "    HSA_API_ID_DISPATCH = {},", domain.ids.end - 1)?;
    }
    Ok(text)
}

/// The lines that the functions add to the struct of a call, and to its printer.
struct Members<'a> {
    schema: &'a Schema,
    types: CTypes<'a>,
    /// A line of the union of arguments for each function.
    arguments: String,
    /// A line of the union of results for each type, by the member's name.
    results: BTreeMap<String, String>,
    /// A `case` of `operator<<` for each function.
    printers: String,
}

impl<'a> Members<'a> {
    fn new(api: &'a Api, domain: &'a Domain) -> Self {
        Self {
            schema: &api.schema,
            types: CTypes::new(api, domain),
            arguments: String::new(),
            results: BTreeMap::new(),
            printers: String::new(),
        }
    }

    /// Adds a function, given its signatures with the primary one first.
    fn add_function(&mut self, forms: &[&Signature]) -> Result<()> {
        let primary = forms[0];
        self.add_arguments(primary)?;

        // An older form needs a struct of its own only if it is laid out otherwise.
        let primary_places = layout::places(self.schema, &primary.function)?;
        for older in &forms[1..] {
            if layout::places(self.schema, &older.function)? != primary_places {
                self.add_arguments(older)?;
            }
        }

        let result_member = self.add_result(primary)?;
        self.add_printer(primary, result_member.as_deref())
    }

    fn add_arguments(&mut self, signature: &Signature) -> Result<()> {
        let params = &signature.function.params;
        self.arguments += "        struct {";
        for (param, spelling) in params.iter().zip(&signature.param_spellings) {
            let ty = self.types.member_type(spelling, &param.ty)?;
            write!(self.arguments, " {ty} {};", param.name)?;
        }
        // C has no empty structs.
        if params.is_empty() {
            self.arguments += " char unused;";
        }
        writeln!(self.arguments, " }} {};", signature.unique_name())?;
        Ok(())
    }

    /// Adds the member that holds a function's result, if it has one, and returns its name.
    fn add_result(&mut self, signature: &Signature) -> Result<Option<String>> {
        let result = &signature.function.result;
        if result == "void" {
            return Ok(None);
        }

        let spelling = &signature.result_spelling;
        let without_stars = spelling.replace('*', "ptr");
        let words: Vec<&str> = without_stars.split_whitespace().collect();
        let name = format!("{}_retval", words.join("_"));

        let ty = self.types.member_type(spelling, result)?;
        let line = format!("        {ty} {name};\n");
        self.results.insert(name.clone(), line);
        Ok(Some(name))
    }

    fn add_printer(&mut self, signature: &Signature, result_member: Option<&str>) -> Result<()> {
        let out = &mut self.printers;
        let prefix = signature.function.api.to_uppercase();
        let function = &signature.function.name;

        write!(out, "    case {prefix}_API_ID_{function}: ")?;
        write!(out, "return hsatap::Printer(out, \"{function}\")")?;
        for param in &signature.function.params {
            let name = &param.name;
            write!(out, "(\"{name}\", data.args.{function}.{name})")?;
        }
        match result_member {
            Some(member) => writeln!(out, ".end(data.phase, data.{member});")?,
            None => writeln!(out, ".end();")?,
        }
        Ok(())
    }
}
