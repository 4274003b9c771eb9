//! The generator's command: takes in new headers, if given any, and regenerates.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hsatap_codegen::{project_root, regenerate, update_model};

const USAGE: &str = "usage: hsatap-codegen [VERSION|LIBRARY PREFIX...], such as: 7.3 /opt/rocm";

fn run() -> Result<()> {
    let root = project_root();
    let mut arguments = std::env::args_os().skip(1);

    if let Some(subject) = arguments.next() {
        let prefixes: Vec<PathBuf> = arguments.map(PathBuf::from).collect();
        ensure!(!prefixes.is_empty(), USAGE);
        update_model(&root, &subject.to_string_lossy(), &prefixes)?;
    }

    for path in regenerate(&root)? {
        eprintln!("wrote {path}");
    }
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("hsatap-codegen: {error:#}");
            ExitCode::FAILURE
        }
    }
}
