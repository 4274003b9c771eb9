//! What one ROCm version declares. Models are committed, so that emitting needs no headers.
//!
//! Types are written as in the schema, but a parameter may also be `T*` or `const T*`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use hsatap_format::schema::Definition;
use serde::{Deserialize, Serialize};

/// The functions, types and dispatch tables of one ROCm version.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// Major and minor version.
    #[serde(skip)]
    pub version: (u32, u32),
    /// Functions by symbol.
    pub functions: BTreeMap<String, Declaration>,
    /// Enums and structs by name.
    pub types: BTreeMap<String, Definition>,
    /// The type that each `get_info` attribute is documented to yield.
    pub attributes: BTreeMap<String, String>,
    /// The major version of HSA's root table.
    pub root_major: Option<u32>,
    /// The tables that HSA's root table points at, in its order.
    pub tables: Vec<Table>,
    /// HIP's runtime and compiler tables, where the headers have them.
    pub hip_tables: Vec<Table>,
    /// The version of HSA's AMD interface, as 100 major + minor.
    pub hsa_interface: u32,
    /// The names in signatures that the public headers declare for C.
    pub public_types: BTreeSet<String>,
}

/// A model, with what is known of the release besides its declarations.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Release {
    /// The declarations.
    #[serde(flatten)]
    pub model: Model,
    /// HIP's own version, as 100 major + minor. From ROCm 10 on, it is not ROCm's.
    pub hip_version: u32,
}

impl std::ops::Deref for Release {
    type Target = Model;

    fn deref(&self) -> &Model {
        &self.model
    }
}

/// A function's signature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    /// `hsa`, `hip` or `roctx`.
    pub api: String,
    /// The name without mangling.
    pub name: String,
    /// The result's type.
    pub result: String,
    /// Name and type of each parameter.
    pub params: Vec<(String, String)>,
    /// How C spells the type of each parameter, and then the result's.
    pub spellings: Vec<String>,
}

/// One HSA dispatch table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// The root table's name for it.
    pub name: String,
    /// Its major version, where the headers state it.
    pub major: Option<u32>,
    /// The function in each slot.
    pub slots: Vec<String>,
}

/// Parses `MAJOR.MINOR`.
pub fn parse_version(text: &str) -> Result<(u32, u32)> {
    text.split_once('.')
        .and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?)))
        .with_context(|| format!("`{text}` is not a version such as 7.2"))
}

/// Reads every model in a folder, newest first.
pub fn load_all(folder: &Path) -> Result<Vec<Model>> {
    Ok(load_releases(folder)?
        .into_iter()
        .map(|release| release.model)
        .collect())
}

/// Reads every release in a folder, newest first.
pub fn load_releases(folder: &Path) -> Result<Vec<Release>> {
    let mut models = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let path = entry?.path();
        let load = || -> Result<Release> {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let mut release: Release = serde_json::from_slice(&fs::read(&path)?)?;
            release.model.version = parse_version(&stem)?;
            Ok(release)
        };
        models.push(load().with_context(|| path.display().to_string())?);
    }
    models.sort_by_key(|model| std::cmp::Reverse(model.version));
    Ok(models)
}

/// JSON with one line for each item of each top-level member, so that diffs are readable.
pub fn to_lines(value: &impl Serialize) -> Result<String> {
    use serde_json::Value;
    let value = serde_json::to_value(value)?;
    let members = value
        .as_object()
        .context("not an object")?
        .iter()
        .map(|(key, member)| {
            let (open, items, close): (char, Vec<String>, char) = match member {
                Value::Array(items) => ('[', items.iter().map(Value::to_string).collect(), ']'),
                Value::Object(items) => (
                    '{',
                    items
                        .iter()
                        .map(|(key, item)| format!("{key:?}:{item}"))
                        .collect(),
                    '}',
                ),
                other => return format!("{key:?}:{other}"),
            };
            format!("{key:?}:{open}\n{}\n{close}", items.join(",\n"))
        });
    Ok(format!("{{{}}}\n", members.collect::<Vec<_>>().join(",\n")))
}
