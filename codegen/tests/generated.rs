//! What is committed is what the generator makes of the real headers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hsatap_codegen::{generate, model, parse_release, project_root};

fn assert_committed(path: &str, expected: &str) {
    let committed = fs::read_to_string(project_root().join(path)).unwrap();
    // `assert_eq!` would print both files whole.
    assert!(
        committed == expected,
        "{path} is out of date; see docs/codegen.md"
    );
}

/// The prefix of one of the ROCm stacks that `scripts/rocm` installs.
fn installed_prefix(version: &str) -> PathBuf {
    let output = Command::new(project_root().join("scripts/rocm"))
        .args(["path", version])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");

    let stack = String::from_utf8(output.stdout).unwrap();
    Path::new(stack.trim()).join("usr")
}

#[test]
fn regenerating_changes_nothing() {
    for (path, text) in generate(&project_root()).unwrap() {
        assert_committed(&path, &text);
    }
}

#[test]
fn the_models_are_those_of_the_installed_headers() {
    for version in ["5.2", "6.4", "7.2"] {
        let release = parse_release(&[installed_prefix(version)], None).unwrap();
        let text = model::to_lines(&release).unwrap();
        assert_committed(&format!("codegen/models/{version}.json"), &text);
    }
}
