//! Compiles code objects in parallel.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use hsatap_codeobj::{bundle, compressed};

use super::Settings;
use super::plan::Unit;
use crate::{Result, about};

impl Unit {
    pub fn source_name(&self) -> String {
        self.file.replace(".hsaco", ".hip")
    }

    /// Nothing that the compiler is told depends on this machine, its GPU or the folders.
    fn compile(&self, settings: &Settings, build: &Path, output: &Path) -> Result {
        let mut command = Command::new(&settings.compiler);
        command.current_dir(build).stdin(Stdio::null()).args([
            "-x",
            "hip",
            "-std=c++17",
            "-O3",
            "-nogpuinc",
            "-nogpulib",
            "-fuse-cuid=none",
        ]);
        command.args([
            "--cuda-device-only",
            "--no-gpu-bundle-output",
            &format!("--offload-arch={}", self.target),
        ]);
        command.args(
            settings
                .code_object_version
                .map(|version| format!("-mcode-object-version={version}")),
        );
        let cannot_run = |error| {
            about(&settings.compiler)(format!(
                "cannot run the compiler: {error}; install hipcc, or name one with --compiler"
            ))
        };
        let ran = command
            .args(["-c", &self.source_name(), "-o", &self.file])
            .output()
            .map_err(cannot_run)?;
        if !ran.status.success() {
            let said = String::from_utf8_lossy(&ran.stderr);
            let first = said
                .lines()
                .find(|line| line.contains("error"))
                .or(said.lines().next())
                .unwrap_or_default();
            return Err(about(&settings.compiler)(format!(
                "it failed on {} ({}): {first}",
                self.source_name(),
                ran.status
            )));
        }
        let mut code = fs::read(build.join(&self.file)).map_err(|error| {
            about(&settings.compiler)(format!("it made no {}: {error}", self.file))
        })?;
        if settings.compress {
            let parts = [
                ("host-x86_64-unknown-linux-gnu-", &[][..]),
                (&format!("hipv4-amdgcn-amd-amdhsa--{}", self.target), &code),
            ];
            code = compressed::pack(&bundle::write(&parts)).map_err(about(output))?;
        }
        fs::write(output.join(&self.file), code).map_err(about(output))
    }
}

/// The largest go first, and the first failure stops the rest. `progress` gets kernels as they are done.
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
    let next = || waiting.lock().ok()?.pop();
    let work = || {
        while let Some(unit) = next() {
            unit.compile(settings, build, output)
                .inspect_err(|_| _ = waiting.lock().map(|mut waiting| waiting.clear()))?;
            progress(unit.kernels);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..settings.jobs.clamp(1, units.len().max(1)))
            .map(|_| scope.spawn(work))
            .collect();
        workers.into_iter().try_for_each(|worker| {
            worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}
