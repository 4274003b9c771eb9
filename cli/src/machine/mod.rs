//! Looks at this machine and this environment, for `doctor`. It loads no ROCm library.
//!
//! A module uses only those below it:
//!
//! | Module | What it looks at |
//! |---|---|
//! | `rocm` | The copies of ROCm, and their versions |
//! | `gpus` | The driver and its GPUs |
//! | `python` | The interpreter, and where its packages are |
//! | `variables` | Other tools, and what will be recorded |
//! | `disk` | Where the trace and the rings would be |
//! | `preload` | Whether the tracer loads |
//! | `report` | What has been found |

mod disk;
mod gpus;
mod preload;
mod python;
mod report;
mod rocm;
mod variables;

use std::ffi::OsStr;
use std::path::Path;

pub use report::{Observation, Report};

pub fn examine(output: &Path, python: &OsStr) -> Report {
    let mut report = Report::default();
    let python = python::Python::ask(python);
    let packages = python.iter().flat_map(|python| &python.package_folders);
    rocm::examine(&mut report, packages);
    gpus::examine(&mut report);
    python::examine(&mut report, python.as_ref());
    variables::examine_tools(&mut report);
    disk::examine(&mut report, output);
    preload::examine(&mut report);
    variables::examine_options(&mut report);
    report
}
