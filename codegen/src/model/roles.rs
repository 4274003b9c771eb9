//! `roles.txt`: what the headers cannot say about parameters, attributes and results.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use hsatap_format::options::glob_matches;

use super::lines::{Line, data_lines};

/// What to record for a parameter.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// Only its value.
    Address,
    /// One input.
    In,
    /// One input of this type, whatever the declared type is.
    InAs(String),
    /// One output.
    Out,
    /// A list of inputs.
    InList(Length),
    /// A list of outputs.
    OutList(Length),
    /// An input string.
    Text,
    /// An output string, in a buffer of this length.
    OutText(Length),
    /// An output struct that starts with its own size.
    Sized,
    /// The value of a `get_info` attribute.
    Info {
        /// The parameter that holds the attribute.
        parameter: String,
        /// An enum whose constants are attributes too, besides those of the parameter's type.
        extension: Option<String>,
    },
    /// A name that is registered under the address in this other parameter.
    NameOf(String),
    /// A registered function or variable.
    Registered,
    /// An input struct with the stream in this field.
    StreamIn(String),
}

impl Role {
    fn parse(text: &str) -> Option<Self> {
        if let Some(list) = text.strip_suffix(']') {
            let (kind, length) = list.split_once('[')?;
            let length = Length::parse(length)?;
            return match kind {
                "in" => Some(Self::InList(length)),
                "out" => Some(Self::OutList(length)),
                "text" => Some(Self::OutText(length)),
                _ => None,
            };
        }

        if let Some((kind, detail)) = text.split_once(':') {
            return match kind {
                "in" => Some(Self::InAs(detail.into())),
                "name_of" => Some(Self::NameOf(detail.into())),
                "stream_in" => Some(Self::StreamIn(detail.into())),
                "info" => {
                    let mut names = detail.splitn(2, '+').map(String::from);
                    Some(Self::Info {
                        parameter: names.next()?,
                        extension: names.next(),
                    })
                }
                _ => None,
            };
        }

        match text {
            "address" => Some(Self::Address),
            "in" => Some(Self::In),
            "out" => Some(Self::Out),
            "sized" => Some(Self::Sized),
            "registered" => Some(Self::Registered),
            _ => None,
        }
    }
}

/// How many items a list has.
#[derive(Clone, Debug, PartialEq)]
pub enum Length {
    /// A number, as in `in[4]`.
    Fixed(u32),
    /// A parameter, as in `in[count]`, perhaps divided by a number, as in `in[bits/32]`.
    Parameter { name: String, divisor: u32 },
    /// What a parameter points at once the call has returned, as in `out[*count]`.
    PointedAt(String),
}

impl Length {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(number) = text.parse() {
            return Some(Self::Fixed(number));
        }
        if let Some(name) = text.strip_prefix('*') {
            return Some(Self::PointedAt(name.into()));
        }
        let (name, divisor) = text.split_once('/').unwrap_or((text, "1"));
        Some(Self::Parameter {
            name: name.into(),
            divisor: divisor.parse().ok().filter(|divisor| *divisor != 0)?,
        })
    }
}

/// The role of one parameter of some functions.
#[derive(Debug)]
struct Rule {
    line: usize,
    /// Patterns of function names, with commas between them.
    functions: String,
    parameter: String,
    role: Role,
    is_used: Cell<bool>,
}

impl Rule {
    fn applies_to(&self, function: &str, parameter: &str) -> bool {
        let mut patterns = self.functions.split(',');
        self.parameter == parameter && patterns.any(|pattern| glob_matches(pattern, function))
    }
}

/// The parsed `roles.txt`.
#[derive(Debug, Default)]
pub struct Roles {
    /// Structs whose pointers are handles, and are not followed.
    opaque_types: BTreeSet<String>,
    /// Results in which 0 means success.
    status_types: BTreeSet<String>,
    /// Types of `get_info` attributes that replace the documented ones.
    attribute_types: BTreeMap<String, String>,
    rules: Vec<Rule>,
}

impl Roles {
    pub fn parse(text: &str) -> Result<Self> {
        let mut roles = Self::default();
        for line in data_lines(text) {
            roles
                .add_line(&line)
                .with_context(|| format!("roles.txt:{}", line.number))?;
        }
        Ok(roles)
    }

    fn add_line(&mut self, line: &Line) -> Result<()> {
        let rest = line.words.iter().skip(1).map(ToString::to_string);
        match line.words[..] {
            ["opaque", ..] => self.opaque_types.extend(rest),
            ["status", ..] => self.status_types.extend(rest),
            ["attribute", name, ty] => {
                self.attribute_types.insert(name.into(), ty.into());
            }
            [functions, parameters, role] => {
                let role = Role::parse(role).with_context(|| format!("`{role}` is not a role"))?;
                for parameter in parameters.split(',') {
                    self.rules.push(Rule {
                        line: line.number,
                        functions: functions.into(),
                        parameter: parameter.into(),
                        role: role.clone(),
                        is_used: Cell::new(false),
                    });
                }
            }
            _ => bail!("expected FUNCTIONS PARAMETERS ROLE"),
        }
        Ok(())
    }

    /// The role of a parameter whose type in the model is `ty`. The first rule that fits gives it.
    pub fn of(&self, function: &str, parameter: &str, ty: &str) -> Role {
        for rule in &self.rules {
            if rule.applies_to(function, parameter) {
                rule.is_used.set(true);
                return rule.role.clone();
            }
        }
        self.default_role(ty)
    }

    fn default_role(&self, ty: &str) -> Role {
        let Some(target) = ty.strip_suffix('*') else {
            return Role::Address;
        };
        let unqualified = target.trim_start_matches("const ");

        if self.opaque_types.contains(unqualified) {
            Role::Address
        } else if target == "const char" {
            Role::Text
        } else if target != unqualified {
            Role::In
        } else {
            Role::Out
        }
    }

    /// Whether 0 means success in a result of this type.
    pub fn is_status(&self, ty: &str) -> bool {
        self.status_types.contains(ty)
    }

    /// The type that the file gives for an attribute's value.
    pub fn attribute_type(&self, attribute: &str) -> Option<&String> {
        self.attribute_types.get(attribute)
    }

    /// Fails if a rule has fitted no parameter, which is most likely a misspelling.
    pub fn check_all_used(&self) -> Result<()> {
        let mut problems = Vec::new();
        for rule in self.rules.iter().filter(|rule| !rule.is_used.get()) {
            problems.push(format!(
                "roles.txt:{}: {} has no parameter {}",
                rule.line, rule.functions, rule.parameter
            ));
        }
        ensure!(problems.is_empty(), "{}", problems.join("\n"));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_rule_the_type_decides() {
        let roles = Roles::parse("opaque queue").unwrap();
        let cases = [
            ("u32", Role::Address),
            ("ptr", Role::Address),
            ("const queue*", Role::Address),
            ("const char*", Role::Text),
            ("const dim3*", Role::In),
            ("u64*", Role::Out),
        ];
        for (ty, expected) in cases {
            assert_eq!(roles.of("hipFoo", "value", ty), expected, "{ty}");
        }
    }

    #[test]
    fn a_length_is_a_number_a_parameter_or_an_output() {
        let bits = Length::Parameter {
            name: "bits".into(),
            divisor: 32,
        };
        let count = Length::PointedAt("count".into());
        assert_eq!(Role::parse("in[4]"), Some(Role::InList(Length::Fixed(4))));
        assert_eq!(Role::parse("in[bits/32]"), Some(Role::InList(bits)));
        assert_eq!(Role::parse("out[*count]"), Some(Role::OutList(count)));
    }

    #[test]
    fn a_bad_role_is_refused_with_its_line() {
        for role in ["inout", "in[bits/0]", "list[4]"] {
            let error = Roles::parse(&format!("\nhipFoo value {role}")).unwrap_err();
            assert_eq!(
                format!("{error:#}"),
                format!("roles.txt:2: `{role}` is not a role")
            );
        }
    }

    #[test]
    fn a_rule_that_names_no_parameter_is_an_error() {
        let roles = Roles::parse("# note\nhipF* first,second address\n").unwrap();
        assert_eq!(roles.of("hipFoo", "first", "u32*"), Role::Address);

        let error = roles.check_all_used().unwrap_err().to_string();
        assert_eq!(error, "roles.txt:2: hipF* has no parameter second");
    }
}
