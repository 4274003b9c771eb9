//! Whether the tracer can be unpacked and loaded.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use super::report::Report;
use crate::launch::libraries::TRACER;

const TOPIC: &str = "tracer";

pub fn examine(report: &mut Report) {
    match load() {
        Ok(path) => report.found(TOPIC, format!("{path} loads")),
        Err(error) => report.problem(
            TOPIC,
            format!("{error:#}"),
            "Set XDG_CACHE_HOME to a folder of your own from which programs may run.",
        ),
    }
}

fn load() -> Result<String> {
    let path = TRACER.path()?;
    let probe = Command::new(std::env::current_exe()?)
        .arg("--version")
        .env_clear()
        .env("LD_PRELOAD", &path)
        .stdin(Stdio::null())
        .output()?;
    // The loader goes on without a library that it cannot preload, and only says so.
    let complaint = String::from_utf8_lossy(&probe.stderr);
    ensure!(
        probe.status.success() && complaint.is_empty(),
        "{path} does not load: {}",
        complaint.trim()
    );
    Ok(path)
}
