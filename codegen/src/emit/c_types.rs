//! The C types of the members in a generated header.
//!
//! One header must compile against every ROCm version. So a type that some versions lack is written
//! as `HSATAP_HIP_604(real, stand_in)`: a macro that picks the real type where the installed headers
//! have it, and elsewhere a stand-in of the same size.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use hsatap_format::schema::Schema;

use crate::model::domains::{Domain, HSA};
use crate::model::{Api, layout, words_of};

/// The words in a type's spelling that need none of ROCm's headers.
const STANDARD_WORDS: [&str; 23] = [
    "const", "unsigned", "signed", "void", "bool", "char", "short", "int", "long", "float",
    "double", "struct", "enum", "union", "size_t", "uint8_t", "uint16_t", "uint32_t", "uint64_t",
    "int8_t", "int16_t", "int32_t", "int64_t",
];

/// The C expressions for the version of the installed headers.
const HSA_VERSION: &str = "HSA_AMD_INTERFACE_VERSION_MAJOR * 100 + HSA_AMD_INTERFACE_VERSION_MINOR";
const HIP_VERSION: &str = "HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR";

/// One version of a domain's public headers.
struct HeaderVersion<'a> {
    /// What the expression for the version comes to.
    number: u32,
    typedefs: &'a BTreeSet<String>,
}

impl HeaderVersion<'_> {
    /// Whether a member can be declared with this spelling.
    fn has(&self, spelling: &str) -> bool {
        // References and C++ names are not C, and a parameter that is an array is really a pointer.
        let is_plain = !spelling.contains(['&', ':', '[']);
        let is_known = |word: &str| STANDARD_WORDS.contains(&word) || self.typedefs.contains(word);
        is_plain && words_of(spelling).all(is_known)
    }
}

/// Spells the types of one header, and collects the macros that those spellings need.
pub struct CTypes<'a> {
    schema: &'a Schema,
    domain: &'a Domain,
    /// Oldest first. A library has only one.
    versions: Vec<HeaderVersion<'a>>,
    /// The condition under which each macro picks the real type, by the macro's name.
    conditions: BTreeMap<String, String>,
}

impl<'a> CTypes<'a> {
    pub fn new(api: &'a Api, domain: &'a Domain) -> Self {
        let mut versions = Vec::new();
        if let Some(library) = api.libraries.get(&domain.name) {
            versions.push(HeaderVersion {
                number: 0,
                typedefs: &library.public_types,
            });
        } else {
            for release in api.releases.iter().rev() {
                let number = match domain.name.as_str() {
                    HSA => release.model.hsa_interface,
                    _ => release.hip_version,
                };
                let typedefs = &release.model.public_types;
                versions.push(HeaderVersion { number, typedefs });
            }
        }

        Self {
            schema: &api.schema,
            domain,
            versions,
            conditions: BTreeMap::new(),
        }
    }

    /// The type of a member that C spells as `spelling`, and the schema as `ty`.
    pub fn member_type(&mut self, spelling: &str, ty: &str) -> Result<String> {
        let has_it = |version: &HeaderVersion| version.has(spelling);
        if self.versions.iter().all(has_it) {
            return Ok(real_type(spelling));
        }

        let stand_in = stand_in(self.schema, ty)?;
        let first = self.versions.iter().position(has_it);
        let last = self.versions.iter().rposition(has_it);
        let Some((first, last)) = first.zip(last) else {
            return Ok(stand_in);
        };
        let picker = self.add_macro(first, last);
        Ok(format!("{picker}({}, {stand_in})", real_type(spelling)))
    }

    /// Adds the macro for types that the versions with these indices and those between them have,
    /// and returns its name.
    fn add_macro(&mut self, first: usize, last: usize) -> String {
        let version = match self.domain.name.as_str() {
            HSA => HSA_VERSION,
            _ => HIP_VERSION,
        };
        let from = self.versions[first].number;
        let mut name = format!("HSATAP_{}_{from}", self.domain.name.to_uppercase());
        let mut condition = format!("{version} >= {from}");

        let is_in_newest = last + 1 == self.versions.len();
        if !is_in_newest {
            let to = self.versions[last].number;
            name += &format!("_TO_{to}");
            condition += &format!(" && {version} <= {to}");
        }
        self.conditions.insert(name.clone(), condition);
        name
    }

    /// The definitions of the macros that the types so far have used.
    pub fn macro_definitions(&self) -> String {
        let mut text = String::new();
        for (name, condition) in &self.conditions {
            text += &format!("#if {condition}\n");
            text += &format!("#define {name}(real, stand_in) real\n");
            text += "#else\n";
            text += &format!("#define {name}(real, stand_in) stand_in\n");
            text += "#endif\n";
        }
        text
    }
}

/// A parameter's spelling as the type of a member, which must be assignable and come before its name.
fn real_type(spelling: &str) -> String {
    let assignable = if spelling.contains('*') {
        spelling.trim_end_matches("const")
    } else {
        spelling.trim_start_matches("const ")
    };

    let is_function_pointer = assignable.contains('(');
    if is_function_pointer {
        format!("__typeof__({assignable})")
    } else {
        assignable.replace(" *", "*")
    }
}

/// A type that needs none of ROCm's headers, with the size and alignment of `ty`.
fn stand_in(schema: &Schema, ty: &str) -> Result<String> {
    let size = layout::size(schema, ty)?;
    if layout::is_struct(schema, ty) {
        let alignment = layout::alignment(schema, ty);
        let bits = 8 * alignment;
        let count = size / alignment;
        return Ok(format!("struct {{ uint{bits}_t words[{count}]; }}"));
    }

    let bits = 8 * size;
    Ok(match ty {
        "ptr" => "const void*".into(),
        "handle" => "hsatap_handle_t".into(),
        _ if ty.starts_with('i') => format!("int{bits}_t"),
        _ => format!("uint{bits}_t"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::domains::{Domains, HIP};

    #[test]
    fn a_type_that_some_versions_lack_is_picked_by_a_macro() {
        let old = ["always_t", "old_t"].map(String::from).into();
        let new = ["always_t", "new_t"].map(String::from).into();
        let version = |number, typedefs| HeaderVersion { number, typedefs };
        let domains = Domains::built_in().unwrap();
        let mut types = CTypes {
            schema: &Schema::default(),
            domain: domains.named(HIP).unwrap(),
            versions: vec![version(502, &old), version(604, &new)],
            conditions: BTreeMap::new(),
        };

        let cases = [
            ("const always_t", "u32", "always_t"),
            ("void (*)(int)", "ptr", "__typeof__(void (*)(int))"),
            ("new_t *const", "ptr", "HSATAP_HIP_604(new_t*, const void*)"),
            ("old_t", "i16", "HSATAP_HIP_502_TO_502(old_t, int16_t)"),
            ("private_t", "handle", "hsatap_handle_t"),
            ("const always_t &", "ptr", "const void*"),
        ];
        for (spelling, ty, expected) in cases {
            assert_eq!(types.member_type(spelling, ty).unwrap(), expected);
        }
        assert_eq!(
            types.conditions["HSATAP_HIP_502_TO_502"],
            format!("{HIP_VERSION} >= 502 && {HIP_VERSION} <= 502")
        );
    }
}
