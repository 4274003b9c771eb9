//! `hsatap-codegen [VERSION PREFIX]`: takes in a ROCm version, if given, and regenerates.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use hsatap_codegen::{generate, model, parse_release, project_root};

fn run() -> Result<()> {
    let root = project_root();
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => {}
        [version, prefixes @ ..] if !prefixes.is_empty() => {
            model::parse_version(version)?;
            let path = root.join(format!("codegen/models/{version}.json"));
            let prefixes: Vec<_> = prefixes.iter().map(Into::into).collect();
            let supplements = root.join("codegen/supplements").join(version);
            let text = model::to_lines(&parse_release(&prefixes, Some(&supplements))?)?;
            fs::write(&path, text).with_context(|| path.display().to_string())?;
        }
        _ => bail!("usage: hsatap-codegen [VERSION PREFIX...], such as: 7.3 /opt/rocm"),
    }
    for (path, text) in generate(&root)? {
        if fs::read_to_string(root.join(&path)).ok().as_ref() != Some(&text) {
            fs::write(root.join(&path), text).with_context(|| path.clone())?;
            eprintln!("wrote {path}");
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("hsatap-codegen: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
