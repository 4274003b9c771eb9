//! `completions`: a script for a shell, made from the arguments' own descriptions.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

#[derive(Args)]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

pub fn run(arguments: &Arguments, mut hsatap: Command) -> Result<()> {
    // The generator panics if its output fails, as a closed pipe does, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut hsatap, "hsatap", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
