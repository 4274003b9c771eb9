//! Builds the libraries that `hsatap` embeds, so that installing the command is enough.
//!
//! Their sources are in `embedded/`, so this works in a checkout and in an unpacked package alike.

use std::error::Error;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Each package, and the file that it makes.
const LIBRARIES: [(&str, &str); 3] = [
    ("hsatap-tracer", "libhsatap.so"),
    ("hsatap-vgpu", "libhsatap_vgpu.so"),
    ("hsatap-rocprofiler", "libhsatap_rocprofiler.so"),
];
/// The folders of the crates that the libraries are built from.
const MEMBERS: [&str; 7] = [
    "codeobj",
    "format",
    "plugin",
    "rocprofiler",
    "tracer",
    "vgpu",
    "vgpu/gfx900",
];
/// What Cargo looks for in a crate: its name in `embedded/`, and the name that Cargo knows.
const PARTS: [(&str, &str); 3] = [
    ("manifest.toml", "Cargo.toml"),
    ("build.rs", "build.rs"),
    ("src", "src"),
];
/// In the workspace's manifest, all from here on holds for any set of members.
const FIRST_SHARED_TABLE: &str = "[workspace.package]";

fn main() -> Result {
    println!("cargo::rerun-if-changed=embedded");
    let sources = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("embedded");
    let out = PathBuf::from(env::var("OUT_DIR")?);

    // One folder beside the profiles' own serves them all, for each place that the sources are in.
    let target = out.ancestors().nth(4).unwrap_or(&out);
    let place = Sha256::digest(sources.as_os_str().as_encoded_bytes());
    let workspace = target.join("embedded").join(format!("{place:.12x}"));
    assemble_workspace(&sources, &workspace)?;
    build_libraries(&workspace)?;

    // The hash names the folder that the libraries are unpacked into.
    let mut hash = Sha256::new();
    for (_, file) in LIBRARIES {
        let bytes = fs::read(workspace.join("target/preload").join(file))?;
        hash.update(&bytes);
        fs::write(out.join(file), bytes)?;
    }
    println!("cargo::rustc-env=LIBRARIES_HASH={:.24x}", hash.finalize());
    Ok(())
}

fn assemble_workspace(sources: &Path, workspace: &Path) -> Result {
    for member in MEMBERS {
        fs::create_dir_all(workspace.join(member))?;
        for (stored_name, name) in PARTS {
            let original = sources.join(member).join(stored_name);
            if original.exists() {
                link(&original, &workspace.join(member).join(name))?;
            }
        }
    }

    let whole = fs::read_to_string(sources.join("manifest.toml"))?;
    let start = whole.find(FIRST_SHARED_TABLE);
    let shared = &whole[start.ok_or("the workspace's manifest has no [workspace.package]")?..];
    let manifest = format!("[workspace]\nresolver = \"3\"\nmembers = {MEMBERS:?}\n\n{shared}");
    fs::write(workspace.join("Cargo.toml"), manifest)?;

    // It is a copy, because Cargo removes from it what these members do not need.
    let lock = fs::read(sources.join("lock.toml"))?;
    Ok(fs::write(workspace.join("Cargo.lock"), lock)?)
}

fn link(original: &Path, link: &Path) -> Result {
    match symlink(original, link) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(()),
    }
}

fn build_libraries(workspace: &Path) -> Result {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(workspace);
    cargo.args([
        "build",
        "--quiet",
        "--profile=preload",
        "--target-dir=target",
    ]);
    for (package, _) in LIBRARIES {
        cargo.args(["--package", package]);
    }
    // The inner build must be the same under `cargo clippy` and with `--target`.
    for variable in [
        "RUSTC_WORKSPACE_WRAPPER",
        "CLIPPY_ARGS",
        "CARGO_BUILD_TARGET",
    ] {
        cargo.env_remove(variable);
    }
    if !cargo.status()?.success() {
        return Err("the preloaded libraries did not build".into());
    }
    Ok(())
}
