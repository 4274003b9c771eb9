//! Whether the override files that a program ran with took effect.

use std::path::{Path, PathBuf};

use hsatap_tensile::blas::Blas;
use hsatap_tensile::overrides::Override;
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;
use serde::{Deserialize, Serialize};

use super::kept::Kept;
use super::{Gemm, describe};

/// A file that a variable named.
#[derive(Serialize, Deserialize)]
pub(super) struct OverrideFile {
    blas: Blas,
    path: PathBuf,
    /// Its rows, or why it could not be read.
    rows: Result<Vec<Override>, String>,
}

fn path_in(process: &Process, blas: Blas) -> Option<PathBuf> {
    let given = process
        .variable(blas.variable())
        .filter(|path| !path.is_empty())?;
    Some(Path::new(&process.about.directory).join(given))
}

/// The files that are `known`, and as they are now any others that a trace's processes were given.
pub(super) fn override_files(trace: &Trace, mut known: Vec<OverrideFile>) -> Vec<OverrideFile> {
    for process in &trace.processes {
        for blas in [Blas::Rocblas, Blas::Hipblaslt] {
            if let Some(path) = path_in(process, blas)
                && !known
                    .iter()
                    .any(|file| file.blas == blas && file.path == path)
            {
                let rows = blas.read(&path).map_err(|error| error.cause);
                known.push(OverrideFile { blas, path, rows });
            }
        }
    }
    known
}

/// A sentence for each way in which an override that was set did not take effect. The GEMMs are all
/// of the trace's, with their solutions.
pub fn ineffective_overrides(trace: &Trace, gemms: &[Gemm]) -> Vec<String> {
    let kept = Kept::of(trace).unwrap_or_default();
    let mut sentences = Vec::new();
    for file in override_files(trace, kept.overrides) {
        let setting = format!("{}={}", file.blas.variable(), file.path.display());
        let faults = match &file.rows {
            Ok(rows) => file.faults(rows, gemms),
            Err(cause) => vec![format!("it cannot be read: {cause}")],
        };
        sentences.extend(faults.iter().map(|fault| format!("{setting}: {fault}")));
    }
    sentences
}

impl OverrideFile {
    fn faults(&self, rows: &[Override], gemms: &[Gemm]) -> Vec<String> {
        let mut faults = Vec::new();
        let mut has_any_problem = false;
        for gemm in gemms {
            let Ok(problem) = &gemm.problem else {
                continue;
            };
            let own_rows = Vec::from_iter(rows.iter().filter(|row| row.is_for(problem)));
            let was_set = path_in(gemm.first.process, self.blas).as_ref() == Some(&self.path);
            let Some(Override { line, .. }) = own_rows.last().filter(|_| was_set) else {
                continue;
            };
            has_any_problem = true;

            let what = format!("line {line} did not take effect on {}", describe(problem));
            if Blas::of(gemm.tuning.lite) != self.blas {
                faults.push(format!("{what}, which the other BLAS library ran"));
            } else if let Some(indices) = gemm.library_indices()
                && !own_rows.iter().any(|row| indices.contains(&row.index))
            {
                faults.push(format!("{what}, which ran on another solution"));
            }
        }
        if !has_any_problem {
            faults.push("it took no effect, since no row of it is for a GEMM that ran".into());
        }
        faults
    }
}
