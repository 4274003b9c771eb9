//! `headers`: writes out the C headers, for those who installed only the command.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use hsatap_analysis::exchange::new_output::write_new;
use hsatap_format::ops::Api;

use crate::print::output::say;

const MAIN_HEADER: &str = include_str!("../../embedded/format/include/hsatap.h");
const COMMON_HEADER: &str = include_str!("../../embedded/format/include/hsatap/common.h");

#[derive(Args)]
pub struct Arguments {
    /// The folder to give the compiler with -I. No file in it is replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: &Arguments) -> Result<()> {
    write_headers(folder)?;
    say(format_args!("the headers are in {}", folder.display()));
    Ok(())
}

fn write_headers(folder: &Path) -> Result<()> {
    let inner_folder = folder.join("hsatap");
    fs::create_dir_all(&inner_folder).with_context(|| folder.display().to_string())?;
    write_header(&folder.join("hsatap.h"), MAIN_HEADER)?;
    write_header(&inner_folder.join("common.h"), COMMON_HEADER)?;
    for domain in Api::ALL {
        let name = format!("{}_api.h", domain.name());
        write_header(&inner_folder.join(name), domain.c_header())?;
    }
    Ok(())
}

/// A file that is there already is fine if it has this text, so that a build can run this each time.
fn write_header(path: &Path, text: &str) -> Result<()> {
    let is_current = fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes());
    if !is_current {
        write_new(path, |file| Ok(file.write_all(text.as_bytes())?))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_header_of_the_project_is_written() {
        let folder = tempfile::tempdir().unwrap();
        write_headers(folder.path()).unwrap();

        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../include/hsatap");
        for source in sources.read_dir().unwrap().map(Result::unwrap) {
            let written = folder.path().join("hsatap").join(source.file_name());
            assert!(
                fs::read(written).ok() == fs::read(source.path()).ok(),
                "{source:?}"
            );
        }
    }

    #[test]
    fn headers_can_be_written_again_but_an_edited_one_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        write_headers(folder.path()).unwrap();
        write_headers(folder.path()).unwrap();

        let path = folder.path().join("hsatap.h");
        fs::write(&path, "mine").unwrap();
        assert!(write_headers(folder.path()).is_err());
        assert_eq!(fs::read(path).unwrap(), b"mine");
    }
}
