//! Joins the models of all versions into the signatures that the tracer wraps, and gives each its op.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use hsatap_format::ops::{OP_LIMIT, SPARE_OPS};
use hsatap_format::schema::{Function, Param, Schema};

use super::domains::HSA;
use super::ids::Ids;
use super::roles::{Role, Roles};
use super::schema_builder::{SchemaBuilder, Source};
use super::{Declaration, Model, Release, is_mangled};

/// One signature of one symbol.
pub struct Signature {
    /// The symbol that is exported, or the slot's name.
    pub symbol: String,
    /// The function's ID, which all its signatures share.
    pub id: u16,
    /// Whether it is the function's newest signature under its plain name.
    pub is_primary: bool,
    /// The oldest major version of HIP that has this signature, or 0 in a library.
    pub since: u32,
    /// The schema's entry.
    pub function: Function,
    /// The role of each parameter.
    pub roles: Vec<Role>,
    /// Whether a result of 0 means success.
    pub returns_status: bool,
    /// How C spells the type of each parameter.
    pub param_spellings: Vec<String>,
    /// How C spells the type of the result.
    pub result_spelling: String,
}

impl Signature {
    /// A name that no other signature has: that of its Rust module and of its C struct.
    pub fn unique_name(&self) -> String {
        let name = &self.function.name;
        if self.is_primary {
            name.clone()
        } else if is_mangled(&self.symbol) {
            format!("{name}_mangled_v{}", self.since)
        } else {
            format!("{name}_v{}", self.since)
        }
    }
}

/// What merging makes.
#[derive(Default)]
pub struct Merged {
    /// For each symbol its signatures, newest first.
    pub signatures: BTreeMap<String, Vec<Signature>>,
    pub schema: Schema,
}

/// Takes models one by one, newest first.
pub struct Merger<'a> {
    roles: &'a Roles,
    ids: &'a Ids,
    merged: Merged,
    /// The functions that have their primary signature.
    known_ids: BTreeSet<u16>,
    /// The ops that are neither used nor a function's ID, in the order in which to use them.
    free_ops: std::vec::IntoIter<u16>,
}

impl<'a> Merger<'a> {
    pub fn new(roles: &'a Roles, ids: &'a Ids) -> Self {
        // After the spare ops come the IDs that no function has yet, from the top. An op need not
        // last from one build to the next, so a function can still be given such an ID later.
        let unused_ids = (0..SPARE_OPS).rev().filter(|id| !ids.is_taken(*id));
        let free_ops: Vec<u16> = (SPARE_OPS..OP_LIMIT).chain(unused_ids).collect();
        Self {
            roles,
            ids,
            merged: Merged::default(),
            known_ids: BTreeSet::new(),
            free_ops: free_ops.into_iter(),
        }
    }

    pub fn add_release(&mut self, release: &Release) -> Result<()> {
        let (major, minor) = release.model.version;
        let source = Source {
            model: &release.model,
            label: &format!("{major}.{minor}"),
        };
        self.add_functions(source, release.hip_major())
    }

    pub fn add_library(&mut self, name: &str, model: &Model) -> Result<()> {
        self.add_functions(Source { model, label: name }, 0)
    }

    pub fn finish(mut self) -> Result<Merged> {
        self.roles.check_all_used()?;
        let functions = &mut self.merged.schema.functions;
        functions.sort_by_key(|function| function.op);
        Ok(self.merged)
    }

    fn add_functions(&mut self, source: Source, hip_major: u32) -> Result<()> {
        // Plain symbols come first, so that they and not their mangled twins are primary.
        let mut functions: Vec<_> = source.model.functions.iter().collect();
        functions.sort_by_key(|(symbol, _)| is_mangled(symbol));

        for (symbol, declaration) in functions {
            self.add_function(source, hip_major, symbol, declaration)
                .with_context(|| symbol.clone())?;
        }
        Ok(())
    }

    fn add_function(
        &mut self,
        source: Source,
        hip_major: u32,
        symbol: &str,
        declaration: &Declaration,
    ) -> Result<()> {
        let newer = self.merged.signatures.entry(symbol.into()).or_default();

        // HSA's slots are wrapped before the runtime's version is known, so one signature must do.
        if declaration.api == HSA
            && let Some(newest) = newer.first()
        {
            ensure!(
                newest.function.params.len() == declaration.params.len(),
                "its parameters have changed, which HSA wrappers cannot follow"
            );
            return Ok(());
        }

        let roles: Vec<Role> = declaration
            .params
            .iter()
            .map(|(name, ty)| self.roles.of(&declaration.name, name, ty))
            .collect();
        let mut builder = SchemaBuilder::new(&mut self.merged.schema, source, self.roles);
        let mut function = builder.function(declaration, &roles)?;

        if let Some(next_newer) = newer.last_mut()
            && have_same_types(&next_newer.function, &function)
        {
            next_newer.since = hip_major;
            return Ok(());
        }

        let id = self.ids.of(&declaration.name)?;
        let is_primary = self.known_ids.insert(id);
        function.op = if is_primary && id < SPARE_OPS {
            id
        } else {
            let op = self.free_ops.next();
            op.with_context(|| format!("a trace cannot have more than {OP_LIMIT} signatures"))?
        };

        let mut param_spellings = declaration.spellings.clone();
        let result_spelling = param_spellings.pop().context("no spellings")?;
        self.merged.schema.functions.push(function.clone());
        newer.push(Signature {
            symbol: symbol.into(),
            id,
            is_primary,
            since: hip_major,
            function,
            roles,
            returns_status: self.roles.is_status(&declaration.result),
            param_spellings,
            result_spelling,
        });
        Ok(())
    }
}

/// Whether two signatures are equal but for the names of their parameters.
fn have_same_types(first: &Function, second: &Function) -> bool {
    let is_same =
        |(left, right): (&Param, &Param)| left.ty == right.ty && left.pointee == right.pointee;
    first.result == second.result
        && first.params.len() == second.params.len()
        && first.params.iter().zip(&second.params).all(is_same)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::domains::Domains;

    /// A release whose only function has parameters of these types.
    fn release(api: &str, hip_major: u32, types: &[&str]) -> Release {
        let declaration = Declaration {
            api: api.into(),
            name: "only".into(),
            result: "void".into(),
            params: types
                .iter()
                .map(|ty| (format!("named_in_{hip_major}"), ty.to_string()))
                .collect(),
            spellings: vec!["int".into(); types.len() + 1],
        };
        let mut model = Model::default();
        model.functions.insert("only".into(), declaration);
        let hip_version = 100 * hip_major;
        Release { model, hip_version }
    }

    fn merge(releases: &[Release]) -> Result<Merged> {
        let roles = Roles::default();
        let mut ids = Ids::default();
        ids.assign(&releases[0].model, &Domains::built_in()?)?;

        let mut merger = Merger::new(&roles, &ids);
        for release in releases {
            merger.add_release(release)?;
        }
        merger.finish()
    }

    #[test]
    fn a_changed_type_makes_a_second_signature_and_a_changed_name_does_not() {
        let releases = [
            release("hip", 7, &["u64"]),
            release("hip", 6, &["u64"]),
            release("hip", 5, &["u32"]),
        ];
        let merged = merge(&releases).unwrap();
        let [newer, older] = &merged.signatures["only"][..] else {
            panic!("expected two signatures");
        };

        assert_eq!(newer.unique_name(), "only");
        assert_eq!(newer.since, 6);
        assert_eq!(newer.function.op, 1024);

        assert_eq!(older.unique_name(), "only_v5");
        assert_eq!(older.id, 1024);
        assert_eq!(older.function.op, SPARE_OPS);
    }

    #[test]
    fn an_hsa_function_may_not_gain_a_parameter() {
        let releases = [
            release("hsa", 7, &["u64", "u32"]),
            release("hsa", 6, &["u64"]),
        ];
        let error = merge(&releases).err().unwrap();
        assert_eq!(
            format!("{error:#}"),
            "only: its parameters have changed, which HSA wrappers cannot follow"
        );
    }
}
