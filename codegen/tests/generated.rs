//! What is committed is what the generator makes of the real headers.

use std::path::Path;
use std::process::Command;

use hsatap_codegen::{generate, model, parse_release, project_root};

const ADVICE: &str = "is out of date; see docs/codegen.md";

#[test]
fn regenerating_changes_nothing() {
    for (path, text) in generate(&project_root()).unwrap() {
        assert!(
            std::fs::read_to_string(project_root().join(&path)).unwrap() == text,
            "{path} {ADVICE}"
        );
    }
}

#[test]
fn the_models_are_those_of_the_installed_headers() {
    for version in ["5.2", "6.4", "7.2"] {
        let stack = Command::new(project_root().join("scripts/rocm"))
            .args(["path", version])
            .output()
            .unwrap()
            .stdout;
        let parsed = parse_release(
            &[Path::new(String::from_utf8(stack).unwrap().trim()).join("usr")],
            None,
        )
        .unwrap();
        let path = project_root().join(format!("codegen/models/{version}.json"));
        assert!(
            std::fs::read_to_string(&path).unwrap() == model::to_lines(&parsed).unwrap(),
            "{} {ADVICE}",
            path.display()
        );
    }
}
