//! A Python interpreter: whether its frames can be read, and where its packages are.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use hsatap_format::known::PYTHON_MINORS;
use serde::Deserialize;

use super::report::Report;

const TOPIC: &str = "python";

/// Prints a [`Python`] as JSON.
const QUESTIONS: &str = "
import json, platform, sys, sysconfig
print(json.dumps({
    'program': sys.executable,
    'implementation': platform.python_implementation(),
    'version': platform.python_version(),
    'minor': sys.version_info.minor,
    'is_final': sys.version_info.releaselevel == 'final',
    'is_free_threaded': bool(sysconfig.get_config_var('Py_GIL_DISABLED')),
    'package_folders': [folder for folder in sys.path if folder],
}))";

#[derive(Deserialize)]
pub struct Python {
    program: String,
    implementation: String,
    version: String,
    minor: u8,
    is_final: bool,
    is_free_threaded: bool,
    pub package_folders: Vec<PathBuf>,
}

impl Python {
    /// Asks an interpreter about itself.
    pub fn ask(program: &OsStr) -> Result<Self, String> {
        // Without the first line, a `json.py` in the current folder would be run.
        let script = format!("import sys; sys.path = list(filter(None, sys.path)){QUESTIONS}");
        let mut command = Command::new(program);
        command.args(["-c", &script]).stdin(Stdio::null());
        let program = program.display();
        let output = command.output();
        let output = output.map_err(|error| format!("{program} cannot be run: {error}"))?;

        let printed = String::from_utf8_lossy(&output.stdout);
        let last_line = printed.lines().next_back().unwrap_or_default();
        serde_json::from_str(last_line).map_err(|_| format!("{program} is not a working Python 3"))
    }

    fn why_unreadable(&self) -> Option<String> {
        if self.implementation != "CPython" {
            return Some("it is not CPython".into());
        }
        if !PYTHON_MINORS.contains(&self.minor) {
            let (oldest, newest) = PYTHON_MINORS.into_inner();
            return Some(format!("only 3.{oldest} to 3.{newest} are known"));
        }
        if self.is_free_threaded {
            return Some("it is free-threaded".into());
        }
        (!self.is_final).then(|| "it is a prerelease".into())
    }
}

pub fn examine(report: &mut Report, python: Result<&Python, &String>) {
    let python = match python {
        Ok(python) => python,
        Err(cause) => return report.found(TOPIC, format!("{cause}; --python names another")),
    };
    let frames = match python.why_unreadable() {
        None => "--stacks records its frames".into(),
        Some(cause) => format!("it can be traced, but --stacks has none of its frames: {cause}"),
    };
    let text = format!("{} is Python {}; {frames}", python.program, python.version);
    report.found(TOPIC, text);
}
