//! Builds the libraries that `hsatap` embeds, so that installing the command is enough.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

/// Each package, and the file that it makes.
const LIBRARIES: [(&str, &str); 3] = [
    ("hsatap-tracer", "libhsatap.so"),
    ("hsatap-vgpu", "libhsatap_vgpu.so"),
    ("hsatap-rocprofiler", "libhsatap_rocprofiler.so"),
];
/// What the libraries are built from.
const SOURCES: [&str; 7] = [
    "tracer",
    "vgpu",
    "rocprofiler",
    "plugin",
    "format",
    "codeobj",
    "Cargo.toml",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // One folder beside the profiles' own serves them all.
    let target = out.ancestors().nth(4).unwrap_or(&out).join("embedded");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .current_dir("..")
        .args(["build", "--quiet", "--profile", "preload", "--target-dir"])
        .arg(&target);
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

    // The hash names the folder that the libraries are unpacked into.
    let mut hash = Sha256::new();
    for (_, file) in LIBRARIES {
        let bytes = fs::read(target.join("preload").join(file))?;
        hash.update(&bytes);
        fs::write(out.join(file), bytes)?;
    }
    println!("cargo::rustc-env=LIBRARIES_HASH={:.24x}", hash.finalize());
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../{source}");
    }
    Ok(())
}
