//! What the unit tests of the formats share.

use std::path::Path;

use hsatap_trace::Trace;

use super::Exporter;
use crate::filter::Filter;
use crate::tables::{Scope, TABLES};

/// A small trace of two processes, with calls, ranges, kernels and copies.
pub fn trace() -> Trace {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    Trace::open(&project.join("tests/traces/version-1")).unwrap()
}

/// The rows of one of a trace's listings, as JSON objects.
pub fn rows(trace: &Trace, name: &str) -> Vec<serde_json::Value> {
    let table = TABLES.iter().find(|table| table.listing().name == name);
    let table = table.unwrap();
    let mut rows = Vec::new();
    let listed = table.each_row(&Scope::new(trace, Filter::default()), |row| {
        rows.push(serde_json::to_value(table.listing().object(row)).unwrap());
        Ok(())
    });
    listed.unwrap();
    rows
}

/// The bytes of an export that makes one file.
pub fn exported(exporter: &Exporter, trace: &Trace, filter: &Filter) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    exporter.export(trace, filter, &path).unwrap();
    std::fs::read(path).unwrap()
}

/// The sorted names in a folder.
pub fn names_in(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for item in folder.read_dir().unwrap() {
        names.push(item.unwrap().file_name().into_string().unwrap());
    }
    names.sort();
    names
}
