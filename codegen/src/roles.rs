//! The hand-kept list of what each pointer parameter is for.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use hsatap_format::options::glob_matches;

/// What to record for a parameter.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// Only its value.
    Address,
    /// One input, perhaps of another type than the declared one.
    In(Option<String>),
    /// One output.
    Out,
    /// A list of inputs, with its length.
    InList(String),
    /// A list of outputs, with its length.
    OutList(String),
    /// An input string.
    Text,
    /// An output string, with the buffer's length.
    OutText(String),
    /// An output struct that starts with its own size.
    Sized,
    /// The value of the attribute in a parameter, and another enum that extends the attributes.
    Info(String, Option<String>),
    /// A name that is registered under the address in another parameter.
    NameOf(String),
    /// A registered function or variable.
    Registered,
    /// An input struct with the stream in this field.
    StreamIn(String),
}

struct Rule {
    line: usize,
    functions: String,
    param: String,
    role: Role,
    used: Cell<bool>,
}

/// The parsed `roles.txt`.
#[derive(Default)]
pub struct Roles {
    opaque: BTreeSet<String>,
    rules: Vec<Rule>,
    /// Types of `get_info` attributes that replace the documented ones.
    pub attributes: BTreeMap<String, String>,
}

/// The lines of a data file that are not comments, as numbers and words.
pub fn data_lines(text: &str) -> impl Iterator<Item = (usize, Vec<&str>)> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let words = lines.map(|line| {
        line.split('#')
            .next()
            .unwrap_or("")
            .split_whitespace()
            .collect()
    });
    (1..)
        .zip(words)
        .filter(|(_, words): &(usize, Vec<&str>)| !words.is_empty())
}

impl Roles {
    /// Parses the file.
    pub fn parse(text: &str) -> Result<Self> {
        let mut roles = Self::default();
        for (line, words) in data_lines(text) {
            match words[..] {
                ["opaque", ref types @ ..] => {
                    roles.opaque.extend(types.iter().map(|t| t.to_string()))
                }
                ["attribute", name, ty] => drop(roles.attributes.insert(name.into(), ty.into())),
                [functions, params, role] => {
                    let Some(role) = parse_role(role) else {
                        bail!("roles.txt:{line}: `{role}` is not a role");
                    };
                    roles.rules.extend(params.split(',').map(|param| Rule {
                        line,
                        functions: functions.into(),
                        param: param.into(),
                        role: role.clone(),
                        used: Cell::new(false),
                    }));
                }
                _ => bail!("roles.txt:{line}: expected FUNCTIONS PARAMETERS ROLE"),
            }
        }
        Ok(roles)
    }

    /// The role of a parameter whose type in the model is `ty`.
    pub fn of(&self, function: &str, param: &str, ty: &str) -> Role {
        let names = |rule: &&Rule| {
            rule.param == param
                && rule
                    .functions
                    .split(',')
                    .any(|glob| glob_matches(glob, function))
        };
        if let Some(rule) = self.rules.iter().find(names) {
            rule.used.set(true);
            return rule.role.clone();
        }
        match ty.strip_suffix('*') {
            None => Role::Address,
            Some(target) if self.opaque.contains(target.trim_start_matches("const ")) => {
                Role::Address
            }
            Some("const char") => Role::Text,
            Some(target) if target.starts_with("const ") => Role::In(None),
            Some(_) => Role::Out,
        }
    }

    /// Fails if an entry named no parameter.
    pub fn check_all_used(&self) -> Result<()> {
        let unused = self
            .rules
            .iter()
            .filter(|rule| !rule.used.get())
            .map(|rule| {
                format!(
                    "roles.txt:{}: {} has no parameter {}",
                    rule.line, rule.functions, rule.param
                )
            });
        let unused: Vec<String> = unused.collect();
        ensure!(unused.is_empty(), "{}", unused.join("\n"));
        Ok(())
    }
}

fn parse_role(text: &str) -> Option<Role> {
    if let Some((kind, count)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        return match kind {
            "in" => Some(Role::InList(count.into())),
            "out" => Some(Role::OutList(count.into())),
            "text" => Some(Role::OutText(count.into())),
            _ => None,
        };
    }
    Some(match text.split_once(':') {
        Some(("in", ty)) => Role::In(Some(ty.into())),
        Some(("name_of", param)) => Role::NameOf(param.into()),
        Some(("stream_in", field)) => Role::StreamIn(field.into()),
        Some(("info", by)) => match by.split_once('+') {
            Some((by, more)) => Role::Info(by.into(), Some(more.into())),
            None => Role::Info(by.into(), None),
        },
        None if text == "address" => Role::Address,
        None if text == "in" => Role::In(None),
        None if text == "out" => Role::Out,
        None if text == "sized" => Role::Sized,
        None if text == "registered" => Role::Registered,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_that_names_no_parameter_is_an_error() {
        let roles = Roles::parse("# note\nhipFoo a,b in[n]\n").unwrap();
        assert_eq!(roles.of("hipFoo", "a", "u32*"), Role::InList("n".into()));
        let error = roles.check_all_used().unwrap_err().to_string();
        assert_eq!(error, "roles.txt:2: hipFoo has no parameter b");
    }
}
