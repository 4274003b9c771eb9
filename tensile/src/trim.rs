//! Copies the part of a library that some runs used.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use hsatap_codeobj::target::Target;
use serde_json::Value;

use crate::library::{Library, MAPPING, MATCH_TABLE, is_for, stem};
use crate::{Result, about, document};

/// Copies a part of a library into the folder `output`.
///
/// `used` has each master or shard that had a launched kernel, with the GPU that it ran on. The
/// masters and the mapping are rewritten to name only those, so that the copy passes the check.
pub fn trim(library: &Library, used: &[(&str, Target)], output: &Path) -> Result {
    let copied = files_to_copy(library, used);
    let shards: BTreeSet<&str> = used.iter().filter_map(|(file, _)| stem(file)).collect();

    for master in library.masters() {
        let is_needed = used.iter().any(|(_, gpu)| is_for(master, &gpu.processor));
        if !is_needed || copied.contains(master) {
            continue;
        }
        let mut contents: Value = document::read(&library.path(master))?;
        if let Some(tree) = contents.get_mut("library") {
            prune(tree, &shards);
        }
        document::write(&output.join(master), &contents)?;
    }

    if let Some(file) = library.file_of(MAPPING)
        && let Some(mut mapping) = library.mapping()?
    {
        mapping.retain(|_, shard| shards.contains(shard.as_str()));
        document::write(&output.join(file), &mapping)?;
    }

    for file in copied {
        let source = library.path(file);
        fs::copy(&source, output.join(file)).map_err(about(&source))?;
    }
    Ok(())
}

/// The files that are needed as they are.
fn files_to_copy<'a>(library: &'a Library, used: &[(&'a str, Target)]) -> BTreeSet<&'a str> {
    // hipBLASLt's other kernels are small, and no GEMM tells whether they are needed.
    let is_always_kept = |file: &&str| file.starts_with("hipblaslt") || *file == MATCH_TABLE;
    let mut files: BTreeSet<&str> = library.names().filter(is_always_kept).collect();

    for (file, gpu) in used {
        files.insert(file);

        // The helper kernels are a master's code.
        let masters = library
            .masters()
            .filter(|master| is_for(master, &gpu.processor));
        for document in masters.chain([*file]) {
            let code_files = library.code_files_on(document, &gpu.processor);
            files.extend(code_files.into_iter().filter(|code| suits_xnack(code, gpu)));
        }
    }
    files
}

fn suits_xnack(code_file: &str, gpu: &Target) -> bool {
    match gpu.xnack {
        Some(true) => !code_file.contains("-xnack-"),
        Some(false) => !code_file.contains("-xnack+"),
        None => true,
    }
}

/// Takes out of a master's tree what leads only to shards that are not `kept`. Says whether
/// anything is left.
fn prune(node: &mut Value, kept: &BTreeSet<&str>) -> bool {
    if let Some(Value::Array(rows)) = node.get_mut("rows") {
        rows.retain_mut(|row| {
            row.get_mut("library")
                .is_some_and(|child| prune(child, kept))
        });
        return !rows.is_empty();
    }
    if let Some(Value::Object(map)) = node.get_mut("map") {
        map.retain(|_, child| prune(child, kept));
        return !map.is_empty();
    }
    if node["type"] == "Placeholder" {
        return node["value"]
            .as_str()
            .is_some_and(|shard| kept.contains(shard));
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_branch_goes_with_its_last_shard() {
        let shard = |name: &str| json!({"type": "Placeholder", "value": name});
        let mut tree = json!({"rows": [
            {"library": {"map": {"NN": shard("kept"), "NT": shard("unused")}}},
            {"library": {"map": {"TT": shard("unused")}}},
        ]});
        assert!(prune(&mut tree, &["kept"].into()));
        assert_eq!(
            tree,
            json!({"rows": [{"library": {"map": {"NN": shard("kept")}}}]})
        );
    }
}
