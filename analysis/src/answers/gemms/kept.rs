//! What a trace keeps of the libraries and override files that it ran with, so that it can be read
//! on a machine that has neither.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hsatap_format::files;
use hsatap_tensile::lookup::Launched;
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;
use hsatap_trace::{About, Error, Result};
use serde::{Deserialize, Serialize};

use super::overrides::{OverrideFile, override_files};
use super::solutions::{Found, find_in, launched, libraries_of};
use super::{Gemm, is_gemm_kernel};

/// The most bytes that the file may unpack to. Each kernel takes about two thousand.
const SIZE_LIMIT: u64 = 256 << 20;

/// The contents of the file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Kept {
    /// By [`key_of`].
    kernels: BTreeMap<String, Found>,
    pub overrides: Vec<OverrideFile>,
}

/// What tells a kernel from others of the same name.
fn key_of(kernel: &Launched) -> String {
    let Launched {
        symbol,
        processor,
        object_size,
        ..
    } = kernel;
    format!("{processor} {object_size} {symbol}")
}

impl Kept {
    /// What a trace has kept, which may be nothing.
    pub fn of(trace: &Trace) -> Result<Self> {
        let path = trace.path.join(files::SOLUTIONS);
        let file = match File::open(&path) {
            Ok(file) => file,
            Err(_) if !path.exists() => return Ok(Self::default()),
            Err(error) => return Err(Error::file(&path, error)),
        };
        let mut text = Vec::new();
        let unpacked = zstd::Decoder::new(file).about(&path)?;
        unpacked
            .take(SIZE_LIMIT)
            .read_to_end(&mut text)
            .about(&path)?;
        serde_json::from_slice(&text).map_err(|error| Error::file(&path, error))
    }

    pub fn found_for(&self, gemm: &Gemm) -> Option<&Found> {
        let kernel = gemm.first.kernel?;
        self.kernels.get(&key_of(&launched(
            gemm.first.process,
            kernel,
            gemm.first.gpu?,
        )))
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let draft = tempfile::Builder::new().prefix(".").tempfile_in(folder)?;
        let mut packed = zstd::Encoder::new(draft.as_file(), 0)?;
        packed.include_checksum(true)?;
        serde_json::to_writer(&mut packed, self)?;
        packed.finish()?;
        // Whoever may read the rest of the trace may read this.
        let marker = folder.join(files::MARKER).metadata()?;
        draft.as_file().set_permissions(marker.permissions())?;
        draft.persist(folder.join(files::SOLUTIONS))?;
        Ok(())
    }
}

/// The GEMM kernels that a process launched, on each of its kinds of GPU.
fn kernels_of(process: &Process) -> Vec<Launched> {
    let gpus = process.agents.iter().filter(|agent| agent.is_gpu);
    let gpus = BTreeMap::from_iter(gpus.map(|gpu| (&gpu.target, gpu)));
    let mut kernels = Vec::new();
    for kernel in process.code.kernels.values() {
        if kernel.launched && is_gemm_kernel(&kernel.symbol.mangled) {
            kernels.extend(gpus.values().map(|gpu| launched(process, kernel, gpu)));
        }
    }
    kernels
}

/// Adds to what a trace has kept from this machine's libraries, and writes it into `folder`: the
/// trace's own, or that of a copy. Nothing is written for a trace with no GEMM.
pub fn keep_solutions(trace: &Trace, folder: &Path) -> Result {
    let all = trace.processes.iter().flat_map(kernels_of);
    let mut wanted = BTreeMap::from_iter(all.map(|kernel| (key_of(&kernel), kernel)));
    if wanted.is_empty() {
        return Ok(());
    }

    let mut kept = Kept::of(trace)?;
    for library in libraries_of(trace) {
        wanted.retain(|key, _| !kept.kernels.contains_key(key));
        let kernels = Vec::from_iter(wanted.values().cloned());
        let found =
            find_in(&library, &kernels).map_err(|error| Error::file(&error.path, error.cause))?;
        kept.kernels.extend(
            found
                .into_iter()
                .map(|(kernel, found)| (key_of(&kernel), found)),
        );
    }
    kept.overrides = override_files(trace, kept.overrides);
    kept.write(folder).about(&folder.join(files::SOLUTIONS))
}
