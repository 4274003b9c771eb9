//! Turns ROCm's headers into API IDs, argument structs, wrapper tables and the schema.
//!
//! ```text
//! headers ─ parse ─► models/*.json ─ model ─► signatures ─ emit ─► Rust, C and JSON
//!                                      ▲
//!                  domains.txt, ids.txt, roles.txt, layouts.txt, hip_versions.txt
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `parse` | Reads installed headers with libclang, into a model of one version |
//! | `emit` | Writes each generated file |
//! | [`model`] | The models and the hand-kept files, and their merging into signatures |
//!
//! `parse` and `emit` use `model`, and not each other. The models are committed, so [`generate`]
//! needs neither ROCm nor libclang. `docs/codegen.md` is the guide.
#![forbid(unsafe_code)]

mod emit;
pub mod model;
mod parse;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::model::Api;
use crate::model::domains::Domains;

pub use parse::{parse, parse_release};

/// The root of the source tree.
pub fn project_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The path, relative to `root`, and the text of each generated file.
pub fn generate(root: &Path) -> Result<Vec<(String, String)>> {
    let api = Api::load(&root.join("codegen"))?;
    Ok(emit::all_files(&api)?.into_iter().collect())
}

/// Writes each generated file under `root` that is out of date, and returns their paths.
pub fn regenerate(root: &Path) -> Result<Vec<String>> {
    let mut written = Vec::new();
    for (name, text) in generate(root)? {
        let path = root.join(&name);
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            continue;
        }
        write_file(&path, &text)?;
        written.push(name);
    }
    Ok(written)
}

/// Parses the headers that are installed under `prefixes`, and stores their model under `root`.
///
/// `subject` is a version of ROCm, such as `7.2`, or the name of a library in `domains.txt`.
pub fn update_model(root: &Path, subject: &str, prefixes: &[PathBuf]) -> Result<()> {
    let folder = root.join("codegen");
    let domains = Domains::parse(&model::read_text(&folder.join("domains.txt"))?)?;

    if let Some(domain) = domains.libraries().find(|domain| domain.name == subject) {
        let library = parse::parse_library(domain, prefixes)?;
        let path = model::library_path(&folder, domain);
        return write_file(&path, &model::to_lines(&library)?);
    }

    model::parse_version(subject).context("no library in domains.txt has this name")?;
    let supplements = folder.join("supplements").join(subject);
    let release = parse_release(prefixes, Some(&supplements))?;
    let path = folder.join(format!("models/{subject}.json"));
    write_file(&path, &model::to_lines(&release)?)
}

fn write_file(path: &Path, text: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    }
    fs::write(path, text).with_context(|| path.display().to_string())
}
