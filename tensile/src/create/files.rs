//! Finds the logic files under the paths that a user gives.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Result, about};

const DEPTH_LIMIT: usize = 16;
const EXTENSIONS: [&str; 3] = [".yaml", ".yml", ".json"];

/// The logic files under some paths, each with its name from there, in the order of those names.
pub fn logic_files(paths: &[PathBuf]) -> Result<Vec<(String, PathBuf)>> {
    let mut search = Search::default();
    for path in paths {
        // Several folders keep their names, which tell their files apart and can mark them experimental.
        let is_only_folder = paths.len() == 1 && path.is_dir();
        let name = path
            .file_name()
            .filter(|_| !is_only_folder)
            .unwrap_or_default();
        search.add(path, name.to_string_lossy().into(), 0)?;
    }
    search.found.sort();
    Ok(search.found)
}

#[derive(Default)]
struct Search {
    /// The real path of all that has been visited, so that links give nothing twice.
    visited: BTreeSet<PathBuf>,
    found: Vec<(String, PathBuf)>,
}

impl Search {
    fn add(&mut self, path: &Path, name: String, depth: usize) -> Result {
        let real_path = path.canonicalize().map_err(about(path))?;
        if !self.visited.insert(real_path) {
            return Ok(());
        }
        if path.is_dir() {
            return self.add_folder(path, &name, depth);
        }

        // A file that the user named is logic, whatever its extension.
        let lowercase = name.to_lowercase();
        if depth == 0 || EXTENSIONS.iter().any(|ending| lowercase.ends_with(ending)) {
            self.found.push((name, path.into()));
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, name: &str, depth: usize) -> Result {
        if depth == DEPTH_LIMIT {
            let cause = format!("folders nest more than {DEPTH_LIMIT} deep");
            return Err(Error::new(folder, cause));
        }

        // In sorted order, the same one of two links to a file is always the one that is taken.
        let items: BTreeSet<String> = fs::read_dir(folder)
            .map_err(about(folder))?
            .flatten()
            .map(|item| item.file_name().to_string_lossy().into_owned())
            .filter(|item| !item.starts_with('.'))
            .collect();
        for item in items {
            let path = folder.join(&item);
            let item_name = if name.is_empty() {
                item
            } else {
                format!("{name}/{item}")
            };
            self.add(&path, item_name, depth + 1)?;
        }
        Ok(())
    }
}
