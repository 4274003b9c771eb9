//! Imports small files of each format, and looks at the listings of the result.

mod databases;
mod kineto;
mod rocprof;
mod rocprofv3;
mod round_trips;

use std::fs;
use std::path::Path;

use hsatap_trace::{Result, Trace};
use serde_json::{Value, json};

use super::{files_in, open};
use crate::exchange::sample;

struct Imported {
    trace: Trace,
    remarks: Vec<String>,
}

impl Imported {
    fn of_path(path: &Path) -> Result<Self> {
        let (trace, remarks) = open(path, &files_in(&[path.into()])?, &|_| {})?;
        Ok(Self { trace, remarks })
    }

    /// Imports a folder with files of these names and contents.
    fn of(files: &[(&str, impl AsRef<[u8]>)]) -> Result<Self> {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            fs::write(folder.path().join(name), bytes).unwrap();
        }
        Self::of_path(folder.path())
    }

    fn columns(&self, listing: &str, names: &str) -> Value {
        columns(&self.trace, listing, names).into()
    }

    #[track_caller]
    fn assert_says(&self, text: &str) {
        let is_said = self.remarks.iter().any(|remark| remark.contains(text));
        assert!(is_said, "{:?}", self.remarks);
    }
}

/// Some columns of a listing, with a list for each row.
fn columns(trace: &Trace, listing: &str, names: &str) -> Vec<Value> {
    let pick = |row: &Value| -> Value { names.split(' ').map(|name| row[name].clone()).collect() };
    sample::rows(trace, listing).iter().map(pick).collect()
}

fn refusal_of(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let refused = Imported::of(&[(name, bytes)])
        .err()
        .expect("it was imported");
    refused.to_string()
}

#[test]
fn a_foreign_file_is_named_with_what_it_seems_to_be() {
    for (name, bytes, kind) in [
        ("a.csv", &b"PK\x03\x04"[..], "Excel workbook"),
        ("a.csv", b"a,b\n1,2\n", "text, with no header"),
        ("a.json", b"", "empty"),
        ("a.json", b"{\"model\": [1]}", "JSON, but not"),
        (
            "a.json",
            b"{\"traceEvents\": [{\"ph\": \"B\"}]}",
            "a Chrome trace",
        ),
        (
            "a.rpd",
            b"version https://git-lfs.github.com/spec/v1",
            "Git LFS",
        ),
        ("a.pftrace", b"\n\x02\x50\x01", "a Perfetto trace"),
    ] {
        let message = refusal_of(name, bytes);
        assert!(
            message.contains(name) && message.contains(kind),
            "{message}"
        );
    }
}

#[test]
fn progress_adds_up_to_the_size_of_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernel_trace.csv");
    fs::write(&path, rocprofv3::KERNELS).unwrap();
    let sum = std::cell::Cell::new(0);
    super::import(&[path], &folder.path().join("t"), &|bytes| {
        sum.set(sum.get() + bytes)
    })
    .unwrap();
    assert_eq!(sum.get(), rocprofv3::KERNELS.len() as u64);
}
