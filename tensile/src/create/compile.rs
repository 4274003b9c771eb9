//! Compiles code objects in parallel.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{fs, panic, thread};

use hsatap_codeobj::{bundle, compressed};

use super::Settings;
use super::plan::Unit;
use crate::{Result, about};

/// With these flags the output depends on neither this machine, its GPU nor the folders.
const FLAGS: [&str; 9] = [
    "-x",
    "hip",
    "-std=c++17",
    "-O3",
    "-nogpuinc",
    "-nogpulib",
    "-fuse-cuid=none",
    "--cuda-device-only",
    "--no-gpu-bundle-output",
];

/// Compiles the sources in `build` into `output`. The largest go first, and the first failure stops
/// the rest. `progress` gets kernels as they are done.
pub fn compile_all(
    units: &[Unit],
    settings: &Settings,
    build: &Path,
    output: &Path,
    progress: &(dyn Fn(usize) + Sync),
) -> Result {
    let mut waiting = Vec::from_iter(units);
    waiting.sort_by_key(|unit| unit.kernels);
    let waiting = Mutex::new(waiting);
    let lock = || waiting.lock().unwrap_or_else(PoisonError::into_inner);

    let compile_until_none_is_left = || loop {
        let Some(unit) = lock().pop() else {
            return Ok(());
        };
        if let Err(error) = compile(unit, settings, build, output) {
            lock().clear();
            return Err(error);
        }
        progress(unit.kernels);
    };

    thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 0..settings.jobs.max(1).min(units.len()) {
            workers.push(scope.spawn(compile_until_none_is_left));
        }
        for worker in workers {
            worker
                .join()
                .unwrap_or_else(|cause| panic::resume_unwind(cause))?;
        }
        Ok(())
    })
}

fn compile(unit: &Unit, settings: &Settings, build: &Path, output: &Path) -> Result {
    let mut code = run_compiler(unit, settings, build).map_err(about(&settings.compiler))?;
    if settings.compress {
        // Only a bundle can be compressed, and a bundle always has an entry for the host.
        let device_id = format!("hipv4-amdgcn-amd-amdhsa--{}", unit.target);
        let plain = bundle::write(&[("host-x86_64-unknown-linux-gnu-", &[]), (&device_id, &code)]);
        code = compressed::pack(&plain).map_err(about(output))?;
    }
    fs::write(output.join(&unit.file), code).map_err(about(output))
}

/// Gives the code object, or what went wrong with the compiler.
fn run_compiler(
    unit: &Unit,
    settings: &Settings,
    build: &Path,
) -> std::result::Result<Vec<u8>, String> {
    let source = unit.source_name();
    let mut command = Command::new(&settings.compiler);
    command.current_dir(build).stdin(Stdio::null());
    command
        .args(FLAGS)
        .arg(format!("--offload-arch={}", unit.target));
    if let Some(version) = settings.code_object_version {
        command.arg(format!("-mcode-object-version={version}"));
    }
    command.args(["-c", &source, "-o", &unit.file]);

    let ran = command.output().map_err(|error| {
        format!("cannot run the compiler: {error}; install hipcc, or name one with --compiler")
    })?;
    if !ran.status.success() {
        let messages = String::from_utf8_lossy(&ran.stderr);
        let first_error = messages.lines().find(|line| line.contains("error"));
        let message = first_error.or(messages.lines().next()).unwrap_or_default();
        return Err(format!("it failed on {source} ({}): {message}", ran.status));
    }
    fs::read(build.join(&unit.file)).map_err(|error| format!("it made no {}: {error}", unit.file))
}
