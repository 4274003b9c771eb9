//! `headers`: writes out the C headers, for those who installed only the command.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use hsatap_analysis::draft::write_new;

use crate::print::output::say;

macro_rules! headers {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../include/", $name)))),*] };
}

const HEADERS: [(&str, &str); 5] = headers![
    "hsatap.h",
    "hsatap/common.h",
    "hsatap/hsa_api.h",
    "hsatap/hip_api.h",
    "hsatap/roctx_api.h"
];

#[derive(Args)]
pub struct Arguments {
    /// The folder to give the compiler with -I. No file in it is replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: &Arguments) -> Result<()> {
    fs::create_dir_all(folder.join("hsatap")).with_context(|| folder.display().to_string())?;
    for (name, text) in HEADERS {
        let path = folder.join(name);
        if fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
            write_new(&path, |file| Ok(file.write_all(text.as_bytes())?))?;
        }
    }
    say(format_args!("the headers are in {}", folder.display()));
    Ok(())
}
