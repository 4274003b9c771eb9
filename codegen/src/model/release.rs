//! What one version of the headers declares, and the JSON files in which that is committed.
//!
//! Types are written as in the schema, but a parameter may also be `T*` or `const T*`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use hsatap_format::schema::Definition;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The functions, types and dispatch tables of one ROCm version, or of one library.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// ROCm's major and minor version, which the file's name gives.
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
    /// The version of HSA's AMD interface, as 100 × major + minor.
    pub hsa_interface: u32,
    /// The names in signatures that the public headers declare for C.
    pub public_types: BTreeSet<String>,
}

/// The model of a ROCm version, with what is known of it besides its declarations.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Release {
    /// The declarations.
    #[serde(flatten)]
    pub model: Model,
    /// HIP's own version, as 100 × major + minor. From ROCm 10 on, it differs from ROCm's.
    pub hip_version: u32,
}

impl Release {
    /// HIP's own major version.
    pub fn hip_major(&self) -> u32 {
        self.hip_version / 100
    }
}

/// A function's signature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    /// The name of its domain, such as `hip`.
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

/// One dispatch table: a struct of function pointers through which a runtime makes its calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// The root table's name for it, or for HIP the struct's name.
    pub name: String,
    /// Its major version, where the headers state it.
    pub major: Option<u32>,
    /// The function in each slot.
    pub slots: Vec<String>,
}

/// Whether a symbol is that of a C++ function.
pub(crate) fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z")
}

/// The keywords and names in the C spelling of a type.
pub(crate) fn words_of(spelling: &str) -> impl Iterator<Item = &str> {
    spelling
        .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// Parses `MAJOR.MINOR`.
pub fn parse_version(text: &str) -> Result<(u32, u32)> {
    text.split_once('.')
        .and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?)))
        .with_context(|| format!("`{text}` is not a version such as 7.2"))
}

/// Reads the model of every ROCm version in a folder, newest first.
pub fn load_all(folder: &Path) -> Result<Vec<Model>> {
    let releases = load_releases(folder)?;
    Ok(releases.into_iter().map(|release| release.model).collect())
}

/// Reads every release in a folder, newest first.
pub fn load_releases(folder: &Path) -> Result<Vec<Release>> {
    let mut releases = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let path = entry?.path();
        if path.is_dir() {
            continue;
        }

        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut release: Release = read_json(&path)?;
        release.model.version = parse_version(&stem).with_context(|| path.display().to_string())?;
        releases.push(release);
    }
    releases.sort_by_key(|release| Reverse(release.model.version));
    Ok(releases)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| path.display().to_string())
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).with_context(|| path.display().to_string())
}

/// JSON with one line for each item of each top-level member, so that diffs are readable.
pub fn to_lines(value: &impl Serialize) -> Result<String> {
    let value = serde_json::to_value(value)?;
    let object = value.as_object().context("not an object")?;
    let members: Vec<String> = object
        .iter()
        .map(|(key, member)| format!("{key:?}:{}", one_item_a_line(member)))
        .collect();
    Ok(format!("{{{}}}\n", members.join(",\n")))
}

fn one_item_a_line(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let lines: Vec<String> = items.iter().map(Value::to_string).collect();
            format!("[\n{}\n]", lines.join(",\n"))
        }
        Value::Object(items) => {
            let lines: Vec<String> = items
                .iter()
                .map(|(key, item)| format!("{key:?}:{item}"))
                .collect();
            format!("{{\n{}\n}}", lines.join(",\n"))
        }
        scalar => scalar.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_gets_a_line() {
        let value = serde_json::json!({"list": [[1, 2], 3], "map": {"a": {"b": 4}}, "number": 5});
        assert_eq!(
            to_lines(&value).unwrap(),
            "{\"list\":[\n[1,2],\n3\n],\n\"map\":{\n\"a\":{\"b\":4}\n},\n\"number\":5}\n"
        );
    }

    #[test]
    fn releases_are_ordered_by_number_and_not_by_text() {
        let folder = tempfile::tempdir().unwrap();
        let text = to_lines(&Release::default()).unwrap();
        for name in ["7.2.json", "10.0.json", "7.10.json"] {
            fs::write(folder.path().join(name), &text).unwrap();
        }

        let models = load_all(folder.path()).unwrap();
        let versions: Vec<_> = models.iter().map(|model| model.version).collect();
        assert_eq!(versions, [(10, 0), (7, 10), (7, 2)]);
    }
}
