//! Emits the C headers that give plugins typed arguments. They have roctracer's names.
//!
//! A type that some ROCm's public headers lack gets a stand-in of the same size there.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result};
use hsatap_format::ops::Domain;
use hsatap_format::schema::{Definition, Schema};
use hsatap_plugin::abi::{ARGUMENT_WORDS, RESULT_WORDS};

use crate::emit_wrappers::module_of;
use crate::ids::Ids;
use crate::layout::{measure, offsets};
use crate::merge::{Api, Signature};
use crate::model::Release;

const TEMPLATE: &str = include_str!("../api_template.h");
const BUILT_IN: &str = "const unsigned signed void bool char short int long float double struct enum union size_t \
    uint8_t uint16_t uint32_t uint64_t int8_t int16_t int32_t int64_t";

struct Emitter<'a> {
    schema: &'a Schema,
    domain: Domain,
    /// Oldest first.
    models: Vec<&'a Release>,
    /// The macros that choose between a real type and its stand-in, and their conditions.
    choices: BTreeMap<String, String>,
}

impl Emitter<'_> {
    /// The macro that gives a version of the headers, and a model's value of it.
    fn version(&self, model: &Release) -> (&'static str, u32) {
        match self.domain {
            Domain::Hsa => (
                "HSA_AMD_INTERFACE_VERSION_MAJOR * 100 + HSA_AMD_INTERFACE_VERSION_MINOR",
                model.hsa_interface,
            ),
            _ => (
                "HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR",
                model.hip_version,
            ),
        }
    }

    fn stand_in(&self, ty: &str) -> Result<String> {
        let (size, alignment) = measure(self.schema, ty)?;
        Ok(match (ty, self.schema.types.get(ty)) {
            ("ptr", _) => "const void*".into(),
            ("handle", _) => "hsatap_handle_t".into(),
            (_, Some(Definition::Struct { .. })) => {
                format!(
                    "struct {{ uint{}_t words[{}]; }}",
                    8 * alignment,
                    size / alignment
                )
            }
            _ => format!(
                "{}int{}_t",
                if ty.starts_with('i') { "" } else { "u" },
                8 * size
            ),
        })
    }

    /// The C type of a member.
    fn member_type(&mut self, spelling: &str, ty: &str) -> Result<String> {
        let words = spelling
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty());
        let names: Vec<&str> = words
            .filter(|word| !BUILT_IN.split_whitespace().any(|known| known == *word))
            .collect();
        let has = |model: &&&Release| {
            names.iter().all(|name| model.public_types.contains(*name))
                && !spelling.contains(['&', '[', ':'])
        };
        let real = if spelling.contains('*') {
            spelling.trim_end_matches("const")
        } else {
            spelling.trim_start_matches("const ")
        };
        let real = if real.contains('(') {
            format!("__typeof__({real})")
        } else {
            real.replace(" *", "*")
        };
        let (having, newest) = (
            self.models.iter().filter(has).collect::<Vec<_>>(),
            self.models.last().context("there is no model")?,
        );
        let (Some(first), Some(last)) = (having.first(), having.last()) else {
            return self.stand_in(ty);
        };
        if having.len() == self.models.len() {
            return Ok(real);
        }
        let ((version, from), to) = (self.version(first), self.version(last).1);
        let is_current = last.version == newest.version;
        let name = format!(
            "HSATAP_{}_{from}{}",
            self.domain.name().to_uppercase(),
            if is_current {
                String::new()
            } else {
                format!("_TO_{to}")
            }
        );
        let condition = format!(
            "{version} >= {from}{}",
            if is_current {
                String::new()
            } else {
                format!(" && {version} <= {to}")
            }
        );
        self.choices.insert(name.clone(), condition);
        Ok(format!("{name}({real}, {})", self.stand_in(ty)?))
    }

    fn arguments(&mut self, signature: &Signature) -> Result<String> {
        let mut members = String::new();
        for (param, spelling) in signature.function.params.iter().zip(&signature.spellings) {
            write!(
                members,
                " {} {};",
                self.member_type(spelling, &param.ty)?,
                param.name
            )?;
        }
        Ok(format!(
            "        struct {{{} }} {};\n",
            if members.is_empty() {
                " char unused;"
            } else {
                &members
            },
            module_of(signature)
        ))
    }

    /// A member of the union of results, by its name.
    fn result(&mut self, signature: &Signature) -> Result<Option<(String, String)>> {
        let (spelling, ty) = (
            signature.spellings.last().context("no spellings")?,
            &signature.function.result,
        );
        let name = spelling
            .replace('*', "ptr")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join("_")
            + "_retval";
        (ty != "void")
            .then(|| Ok((name, self.member_type(spelling, ty)?)))
            .transpose()
    }
}

fn printer(prefix: &str, signature: &Signature, result: Option<&str>) -> String {
    let name = &signature.function.name;
    let params = signature
        .function
        .params
        .iter()
        .map(|param| format!("(\"{0}\", data.args.{name}.{0})", param.name));
    let result = result.map_or("end()".into(), |result| {
        format!("end(data.phase, data.{result})")
    });
    format!(
        "    case {prefix}_API_ID_{name}: return hsatap::Printer(out, \"{name}\"){}.{result};\n",
        params.collect::<String>()
    )
}

/// The header of one API.
pub fn header(api: &Api, ids: &Ids, models: &[Release], domain: Domain) -> Result<String> {
    let mut emitter = Emitter {
        schema: &api.schema,
        domain,
        models: models.iter().rev().collect(),
        choices: BTreeMap::new(),
    };
    let (prefix, bound) = (domain.name().to_uppercase(), domain.ids().end);
    let mut signatures: Vec<&Signature> = api
        .signatures
        .values()
        .flatten()
        .filter(|s| s.function.api == domain.name())
        .collect();
    signatures.sort_by_key(|signature| (signature.id, signature.function.op));
    let (mut arguments, mut printers, mut results) =
        (String::new(), String::new(), BTreeMap::new());
    for forms in signatures.chunk_by(|a, b| a.id == b.id) {
        for (place, signature) in forms.iter().enumerate() {
            // An older form needs a struct of its own only if it is laid out otherwise.
            if place == 0 || offsets(&api.schema, signature)? != offsets(&api.schema, forms[0])? {
                arguments += &emitter.arguments(signature)?;
            }
        }
        let result = emitter.result(forms[0])?;
        printers += &printer(&prefix, forms[0], result.as_ref().map(|result| &*result.0));
        results.extend(result);
    }
    let own = ids
        .in_order()
        .into_iter()
        .filter(|(id, _)| domain.ids().contains(id));
    let mut constants: String = own
        .map(|(id, name)| format!("    {prefix}_API_ID_{name} = {id},\n"))
        .collect();
    if domain == Domain::Hsa {
        writeln!(constants, "    HSA_API_ID_DISPATCH = {},", bound - 1)?;
    }
    let choice = |(name, condition): (&String, &String)| {
        format!(
            "#if {condition}\n#define {name}(real, stand_in) real\n#else\n#define {name}(real, stand_in) stand_in\n#endif\n"
        )
    };
    let includes = match domain {
        Domain::Hsa => crate::parse::PUBLIC_HSA,
        Domain::Hip => crate::parse::PUBLIC_HIP,
        Domain::Roctx => "",
    };
    // HIP's headers rename these to their R0600 forms, and both forms have a member here.
    let renamed = || {
        signatures
            .iter()
            .filter_map(|signature| signature.function.name.strip_suffix("R0600"))
    };
    let parts = [
        (
            "@HIDE_MACROS@",
            renamed()
                .map(|name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n"))
                .collect(),
        ),
        (
            "@RESTORE_MACROS@",
            renamed()
                .map(|name| format!("#pragma pop_macro(\"{name}\")\n"))
                .collect(),
        ),
        ("@INCLUDES@", includes.to_string()),
        ("@CHOICES@", emitter.choices.iter().map(choice).collect()),
        ("@IDS@", constants),
        (
            "@RESULTS@",
            results
                .iter()
                .map(|(name, ty)| format!("        {ty} {name};\n"))
                .collect(),
        ),
        ("@ARGUMENTS@", arguments),
        ("@PRINTERS@", printers),
    ];
    let text = parts
        .iter()
        .fold(TEMPLATE.to_string(), |text, (mark, part)| {
            text.replace(&format!("{mark}\n"), part)
        });
    let words = [
        ("@API@", prefix),
        ("@api@", domain.name().into()),
        ("@BOUND@", bound.to_string()),
        ("@RESULT_WORDS@", RESULT_WORDS.to_string()),
        ("@ARGUMENT_WORDS@", ARGUMENT_WORDS.to_string()),
    ];
    Ok(words
        .iter()
        .fold(text, |text, (mark, word)| text.replace(mark, word)))
}
