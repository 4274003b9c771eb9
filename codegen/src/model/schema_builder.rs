//! Describes a model's functions in the schema's terms, and adds the types that they need to it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use hsatap_format::schema::{
    Attributes, Definition, Function, Param, Pointee, Schema, array_parts, size_of,
};

use super::roles::{Role, Roles};
use super::{Declaration, Model};

/// A model, and what to call it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub model: &'a Model,
    /// A type that differs from another model's type of the same name becomes `NAME@LABEL`.
    pub label: &'a str,
}

/// Adds to a schema from one model.
pub struct SchemaBuilder<'a> {
    schema: &'a mut Schema,
    source: Source<'a>,
    roles: &'a Roles,
}

impl<'a> SchemaBuilder<'a> {
    pub fn new(schema: &'a mut Schema, source: Source<'a>, roles: &'a Roles) -> Self {
        Self {
            schema,
            source,
            roles,
        }
    }

    /// The entry for a function whose parameters have these roles. Its op is left at 0.
    pub fn function(&mut self, declaration: &Declaration, roles: &[Role]) -> Result<Function> {
        let mut params = Vec::new();
        for ((name, ty), role) in declaration.params.iter().zip(roles) {
            let pointee = self
                .pointee(declaration, ty, role)
                .with_context(|| name.clone())?;
            let ty = match pointee {
                Some(_) => "ptr".into(),
                None => self.add_type(ty)?,
            };
            let name = name.clone();
            params.push(Param { name, ty, pointee });
        }

        Ok(Function {
            op: 0,
            api: declaration.api.clone(),
            name: declaration.name.clone(),
            result: self.add_type(&declaration.result)?,
            params,
        })
    }

    /// What a parameter of the type `ty` leads to, if it has this role.
    fn pointee(&mut self, owner: &Declaration, ty: &str, role: &Role) -> Result<Option<Pointee>> {
        let pointee = match role {
            Role::Address => return Ok(None),
            Role::In | Role::StreamIn(_) => Pointee::In(self.add_target(ty)?),
            Role::InAs(actual) => Pointee::In(self.add_type(actual)?),
            Role::Out if ty == "char*" => bail!("a character buffer needs a role"),
            Role::Out | Role::Sized => Pointee::Out(self.add_target(ty)?),
            Role::InList(_) => Pointee::InList(self.add_target(ty)?),
            Role::OutList(_) => Pointee::OutList(self.add_target(ty)?),
            Role::Text => Pointee::InText,
            Role::OutText(_) => Pointee::OutText,
            Role::NameOf(parameter) => Pointee::NameOf(parameter.clone()),
            Role::Registered => Pointee::Registered,
            Role::Info {
                parameter,
                extension,
            } => {
                let found = owner.params.iter().find(|(name, _)| name == parameter);
                let (_, group) = found.with_context(|| format!("no parameter {parameter}"))?;
                self.add_attributes(group, extension.as_deref())?;
                Pointee::Info {
                    by: parameter.clone(),
                    group: group.clone(),
                }
            }
        };
        Ok(Some(pointee))
    }

    /// Adds the attributes that are the constants of the enum `group`, and of its extension.
    fn add_attributes(&mut self, group: &str, extension: Option<&str>) -> Result<()> {
        let mut constants = Vec::new();
        for name in [group].into_iter().chain(extension) {
            let Some(Definition::Enum { values, .. }) = self.source.model.types.get(name) else {
                bail!("{name} is not an enum");
            };
            constants.extend_from_slice(values);
        }

        let mut attributes = Attributes::new();
        for (name, value) in &constants {
            let number = *value as u32;
            let ty = self.attribute_type(name, &constants)?;
            let is_alias = attributes.iter().any(|(other, _, _)| *other == number);
            if !is_alias {
                attributes.push((number, name.clone(), ty));
            }
        }
        self.schema.attributes.insert(group.into(), attributes);
        Ok(())
    }

    /// The type of an attribute's value, if it is known. A string is `text:NUMBER`, with the number
    /// of the attribute that yields its length.
    fn attribute_type(&mut self, name: &str, group: &[(String, i64)]) -> Result<Option<String>> {
        let documented = self.source.model.attributes.get(name);
        let Some(ty) = self.roles.attribute_type(name).or(documented) else {
            return Ok(None);
        };
        let Some(length) = ty.strip_prefix("text:") else {
            return self.add_type(ty).map(Some);
        };

        let found = group.iter().find(|(other, _)| other == length);
        let (_, number) = found.with_context(|| format!("no attribute {length}"))?;
        Ok(Some(format!("text:{number}")))
    }

    /// Adds the type that a pointer points at.
    fn add_target(&mut self, pointer: &str) -> Result<String> {
        let target = pointer.trim_start_matches("const ").strip_suffix('*');
        self.add_type(target.context("the role needs a typed pointer")?)
    }

    /// Adds a type of the model, with those of its fields, and returns the schema's name for it.
    fn add_type(&mut self, ty: &str) -> Result<String> {
        if ty.ends_with('*') {
            return Ok("ptr".into());
        }
        if let Some((element, count)) = array_parts(ty) {
            return Ok(format!("{}[{count}]", self.add_type(element)?));
        }
        let Some(mut definition) = self.source.model.types.get(ty).cloned() else {
            let is_built_in = size_of(ty, &BTreeMap::new()).is_some();
            ensure!(is_built_in, "unknown type {ty}");
            return Ok(ty.into());
        };

        if let Definition::Struct { fields, .. } = &mut definition {
            for (_, _, field_type) in fields {
                *field_type = self.add_type(field_type)?;
            }
        }
        Ok(self.add_definition(ty, definition))
    }

    fn add_definition(&mut self, name: &str, definition: Definition) -> String {
        for (known_name, known) in &mut self.schema.types {
            let is_namesake = known_name.split('@').next() == Some(name);
            if is_namesake && try_unify(known, &definition) {
                return known_name.clone();
            }
        }

        let name = if self.schema.types.contains_key(name) {
            format!("{name}@{}", self.source.label)
        } else {
            name.into()
        };
        self.schema.types.insert(name.clone(), definition);
        name
    }
}

/// Makes `known` describe `other` too, if it can. An enum gains the constants that it lacks, unless
/// one of them has a name or a value that means something else.
fn try_unify(known: &mut Definition, other: &Definition) -> bool {
    let Definition::Enum { values: wanted, .. } = other else {
        return known == other;
    };
    let Definition::Enum { values, .. } = known else {
        return false;
    };

    let mut missing = wanted.clone();
    missing.retain(|constant| !values.contains(constant));
    for (name, value) in &missing {
        let clashes =
            |(other_name, other_value): &(String, i64)| other_name == name || other_value == value;
        if values.iter().any(clashes) {
            return false;
        }
    }
    values.extend(missing);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn enum_of(constants: &[(&str, i64)]) -> Definition {
        let values = constants
            .iter()
            .map(|(name, value)| (name.to_string(), *value))
            .collect();
        Definition::Enum { size: 4, values }
    }

    /// Adds an enum `kind` from a model with this label, and returns the name that it gets.
    fn add_enum(schema: &mut Schema, label: &str, constants: &[(&str, i64)]) -> String {
        let mut model = Model::default();
        model.types.insert("kind".into(), enum_of(constants));
        let source = Source {
            model: &model,
            label,
        };
        SchemaBuilder::new(schema, source, &Roles::default())
            .add_type("kind")
            .unwrap()
    }

    #[test]
    fn versions_of_an_enum_share_a_type_unless_a_constant_has_changed() {
        let mut schema = Schema::default();
        assert_eq!(add_enum(&mut schema, "7.2", &[("A", 0), ("B", 1)]), "kind");
        assert_eq!(add_enum(&mut schema, "6.4", &[("A", 0), ("C", 2)]), "kind");
        assert_eq!(add_enum(&mut schema, "5.2", &[("B", 0)]), "kind@5.2");

        assert_eq!(
            schema.types["kind"],
            enum_of(&[("A", 0), ("B", 1), ("C", 2)])
        );
        assert_eq!(schema.types["kind@5.2"], enum_of(&[("B", 0)]));
    }
}
