//! Copies the part of a library that some runs used.

use std::collections::BTreeSet;
use std::path::Path;

use hsatap_codeobj::target::Target;
use serde_json::Value;

use crate::library::{Library, MAPPING, MATCH_TABLE, processor_of, stem};
use crate::{Result, about, document};

/// Takes out of a master's tree what leads only to other shards than the `kept`. Says whether anything is left.
fn prune(node: &mut Value, kept: &BTreeSet<&str>) -> bool {
    if let Some(Value::Array(rows)) = node.get_mut("rows") {
        rows.retain_mut(|row| {
            row.get_mut("library")
                .is_some_and(|library| prune(library, kept))
        });
        return !rows.is_empty();
    }
    if let Some(Value::Object(map)) = node.get_mut("map") {
        map.retain(|_, library| prune(library, kept));
        return !map.is_empty();
    }
    node["type"] != "Placeholder"
        || node["value"]
            .as_str()
            .is_some_and(|shard| kept.contains(shard))
}

/// `used` has each master or shard that had a launched kernel, with the GPU that it ran on. The
/// masters and the mapping are rewritten to name only those, so that the copy passes the check.
pub fn trim(library: &Library, used: &[(&str, Target)], output: &Path) -> Result {
    let shards: BTreeSet<&str> = used.iter().filter_map(|(file, _)| stem(file)).collect();
    let serves = |file: &str| {
        used.iter()
            .any(|(_, gpu)| processor_of(file).is_none_or(|own| own == gpu.processor))
    };
    let mut copied: BTreeSet<&str> = library
        .files
        .iter()
        .map(String::as_str)
        .filter(|file| file.starts_with("hipblaslt") || *file == MATCH_TABLE)
        .collect();
    for (file, gpu) in used {
        let masters = library
            .masters()
            .filter(|master| processor_of(master).is_none_or(|own| own == gpu.processor));
        let code = masters
            .chain([*file])
            .flat_map(|file| library.code_files(file, &gpu.processor));
        let other_xnack = gpu.xnack.map(|on| if on { "-xnack-" } else { "-xnack+" });
        copied.extend(
            code.filter(|code| other_xnack.is_none_or(|other| !code.contains(other)))
                .chain([*file]),
        );
    }
    for master in library
        .masters()
        .filter(|master| serves(master) && !copied.contains(master))
    {
        let mut contents: Value = document::read(&library.path(master))?;
        contents.get_mut("library").map(|tree| prune(tree, &shards));
        document::write(&output.join(master), &contents)?;
    }
    if let Some((file, mut mapping)) = library.file_of(MAPPING).zip(library.mapping()?) {
        mapping.retain(|_, shard| shards.contains(&**shard));
        document::write(&output.join(file), &mapping)?;
    }
    copied.into_iter().try_for_each(|file| {
        std::fs::copy(library.path(file), output.join(file))
            .map(drop)
            .map_err(about(&library.path(file)))
    })
}
