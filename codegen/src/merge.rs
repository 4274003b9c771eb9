//! Joins the models of all versions, with the roles, into the signatures that the tracer wraps.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use hsatap_format::ops::{OP_LIMIT, SPARE_OPS};
use hsatap_format::schema::{Definition, Function, Param, Pointee, Schema, array_parts, size_of};

use crate::ids::Ids;
use crate::model::{Declaration, Release};
use crate::roles::{Role, Roles};

/// One signature of one symbol.
pub struct Signature {
    /// The symbol that is exported, or the slot's name.
    pub symbol: String,
    /// The function's API ID.
    pub id: u16,
    /// The oldest major version of HIP that has this signature.
    pub since: u32,
    /// The schema's entry.
    pub function: Function,
    /// The role of each parameter.
    pub roles: Vec<Role>,
    /// How C spells the type of each parameter, and then the result's.
    pub spellings: Vec<String>,
}

/// Everything that the emitters need.
pub struct Api {
    /// For each symbol its signatures, newest first.
    pub signatures: BTreeMap<String, Vec<Signature>>,
    /// The schema.
    pub schema: Schema,
}

/// Merges `models`, which are newest first.
pub fn merge(models: &[Release], roles: &Roles, ids: &Ids) -> Result<Api> {
    let mut api = Api {
        signatures: BTreeMap::new(),
        schema: Schema::default(),
    };
    let mut spare = SPARE_OPS..OP_LIMIT;
    for model in models {
        // Plain symbols first, so that they and not their mangled twins record under the API ID.
        let mut functions: Vec<_> = model.functions.iter().collect();
        functions.sort_by_key(|(symbol, _)| symbol.starts_with("_Z"));
        for (symbol, declaration) in functions {
            let known = api.signatures.entry(symbol.clone()).or_default();
            if let (Some(newest), "hsa") = (known.first(), declaration.api.as_str()) {
                // Slots are wrapped before the runtime's version is known.
                let same = newest.function.params.len() == declaration.params.len();
                ensure!(
                    same,
                    "{symbol} changed its parameters, which HSA wrappers cannot follow"
                );
                continue;
            }
            let mut merger = Merger {
                model,
                roles,
                schema: &mut api.schema,
            };
            let (mut function, roles) = merger
                .function(declaration)
                .with_context(|| symbol.clone())?;
            if let Some(last) = known
                .last_mut()
                .filter(|last| alike(&last.function, &function))
            {
                last.since = model.hip_version / 100;
                continue;
            }
            let id = ids.0[&declaration.name];
            let taken = api.schema.functions.iter().any(|other| other.op == id);
            function.op = if taken {
                spare.next().context("no spare op is left")?
            } else {
                id
            };
            api.schema.functions.push(function.clone());
            known.push(Signature {
                symbol: symbol.clone(),
                id,
                since: model.hip_version / 100,
                function,
                roles,
                spellings: declaration.spellings.clone(),
            });
        }
    }
    roles.check_all_used()?;
    api.schema.functions.sort_by_key(|function| function.op);
    Ok(api)
}

/// Equal but for the names of parameters.
fn alike(a: &Function, b: &Function) -> bool {
    let shape = |f: &Function| -> Vec<_> {
        f.params
            .iter()
            .map(|param| (param.ty.clone(), param.pointee.clone()))
            .collect()
    };
    a.result == b.result && shape(a) == shape(b)
}

struct Merger<'a> {
    model: &'a Release,
    roles: &'a Roles,
    schema: &'a mut Schema,
}

impl Merger<'_> {
    fn function(&mut self, declaration: &Declaration) -> Result<(Function, Vec<Role>)> {
        let (mut params, mut roles) = (Vec::new(), Vec::new());
        for (name, ty) in &declaration.params {
            let role = self.roles.of(&declaration.name, name, ty);
            let pointee = self
                .pointee(declaration, ty, &role)
                .with_context(|| name.clone())?;
            let ty = if pointee.is_some() {
                "ptr".into()
            } else {
                self.intern(ty)?
            };
            params.push(Param {
                name: name.clone(),
                ty,
                pointee,
            });
            roles.push(role);
        }
        let (api, name) = (declaration.api.clone(), declaration.name.clone());
        let result = self.intern(&declaration.result)?;
        Ok((
            Function {
                op: 0,
                api,
                name,
                result,
                params,
            },
            roles,
        ))
    }

    fn pointee(&mut self, of: &Declaration, ty: &str, role: &Role) -> Result<Option<Pointee>> {
        let target = ty.trim_start_matches("const ").strip_suffix('*');
        let target = target.context("the role needs a typed pointer");
        Ok(Some(match role {
            Role::Address => return Ok(None),
            Role::In(Some(ty)) => Pointee::In(self.intern(ty)?),
            Role::In(None) | Role::StreamIn(_) => Pointee::In(self.intern(target?)?),
            Role::Out if ty == "char*" => bail!("a character buffer needs a role"),
            Role::Out | Role::Sized => Pointee::Out(self.intern(target?)?),
            Role::InList(_) => Pointee::InList(self.intern(target?)?),
            Role::OutList(_) => Pointee::OutList(self.intern(target?)?),
            Role::Text => Pointee::InText,
            Role::OutText(_) => Pointee::OutText,
            Role::NameOf(param) => Pointee::NameOf(param.clone()),
            Role::Registered => Pointee::Registered,
            Role::Info(by, more) => {
                let param = of.params.iter().find(|(name, _)| name == by);
                let group = param
                    .with_context(|| format!("no parameter {by}"))?
                    .1
                    .clone();
                self.add_attributes(&group, more.as_deref())?;
                Pointee::Info {
                    by: by.clone(),
                    group,
                }
            }
        }))
    }

    fn add_attributes(&mut self, group: &str, more: Option<&str>) -> Result<()> {
        let mut constants = Vec::new();
        for name in [group].into_iter().chain(more) {
            match self.model.types.get(name) {
                Some(Definition::Enum { values, .. }) => constants.extend(values),
                _ => bail!("{name} is not an enum"),
            }
        }
        let mut attributes: Vec<(u32, String, Option<String>)> = Vec::new();
        for (name, value) in &constants {
            let ty = self
                .roles
                .attributes
                .get(name)
                .or(self.model.attributes.get(name));
            let ty = match ty.map(|ty| (ty, ty.strip_prefix("text:"))) {
                Some((_, Some(length))) => {
                    let length = constants.iter().find(|(name, _)| name == length);
                    Some(format!(
                        "text:{}",
                        length.context("no such length attribute")?.1
                    ))
                }
                Some((ty, None)) => Some(self.intern(ty)?),
                None => None,
            };
            if attributes
                .iter()
                .all(|(other, ..)| i64::from(*other) != *value)
            {
                attributes.push((*value as u32, name.clone(), ty));
            }
        }
        self.schema.attributes.insert(group.into(), attributes);
        Ok(())
    }

    /// The schema's name for a type of this model. A type that differs from a newer one of the
    /// same name gets the version as a suffix.
    fn intern(&mut self, ty: &str) -> Result<String> {
        if ty.ends_with('*') {
            return Ok("ptr".into());
        }
        if let Some((element, count)) = array_parts(ty) {
            return Ok(format!("{}[{count}]", self.intern(element)?));
        }
        let Some(mut definition) = self.model.types.get(ty).cloned() else {
            ensure!(size_of(ty, &BTreeMap::new()).is_some(), "unknown type {ty}");
            return Ok(ty.into());
        };
        if let Definition::Struct { fields, .. } = &mut definition {
            for (_, _, ty) in fields {
                *ty = self.intern(ty)?;
            }
        }
        let prefix = format!("{ty}@");
        let same_name = |name: &str| name == ty || name.starts_with(&prefix);
        for (name, known) in self
            .schema
            .types
            .iter_mut()
            .filter(|(name, _)| same_name(name))
        {
            if absorb(known, &definition) {
                return Ok(name.clone());
            }
        }
        let (major, minor) = self.model.version;
        let taken = self.schema.types.contains_key(ty);
        let name = if taken {
            format!("{prefix}{major}.{minor}")
        } else {
            ty.into()
        };
        self.schema.types.insert(name.clone(), definition);
        Ok(name)
    }
}

/// Whether `known` can describe `other` too. An enum gains the constants that it lacks.
fn absorb(known: &mut Definition, other: &Definition) -> bool {
    let (Definition::Enum { values: known, .. }, Definition::Enum { values, .. }) =
        (&mut *known, other)
    else {
        return known == other;
    };
    let fresh: Vec<_> = values
        .iter()
        .filter(|value| !known.contains(value))
        .cloned()
        .collect();
    let clash = fresh
        .iter()
        .any(|(name, value)| known.iter().any(|(n, v)| n == name || v == value));
    if !clash {
        known.extend(fresh);
    }
    !clash
}
