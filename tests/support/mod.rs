//! Runs `hsatap` and programs as a user would, in a ROCm stack and a folder of their own.
//!
//! | Module | Its job |
//! |---|---|
//! | [`device_log`] | Compares a trace with the virtual GPU's log |
//! | `pty` | Runs `hsatap` on a pseudo-terminal |
//! | `on_demand` | A recorded program that launches kernels when it is told to |
//! | `job` | Jobs of several processes, and larger ones that are made by copying |
//! | `case` | One experiment: its folder, its commands, and its trace |
//! | `container` | Gives a case a file system and a `/dev/shm` of its own |
//! | `programs`, `stack` | Builds test programs, and runs commands in a ROCm installation |
//! | `environments` | Finds Pythons and other programs, and lays out our Python package |
//! | `process` | Starts, signals and waits for processes, and checks what they print |
//! | [`sealed`], [`llama`] | Takes a sealed file apart, and makes a tiny model |

mod case;
mod container;
pub mod device_log;
mod environments;
mod job;
pub mod llama;
mod on_demand;
mod process;
mod programs;
mod pty;
pub mod sealed;
mod stack;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use case::Case;
pub use container::Disk;
pub use environments::*;
pub use job::kill_once;
pub use on_demand::OnDemand;
pub use process::*;
pub use pty::Terminal;
pub use serde_json::{Value, json};
pub use stack::*;

pub const HSATAP: &str = env!("CARGO_BIN_EXE_hsatap");

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Whether the long form of each test is wanted.
pub fn is_full() -> bool {
    std::env::var_os("HSATAP_TEST_FULL").is_some()
}

/// Says that something was not tested. It goes around the harness, which hides a passing test's text.
pub fn note_skipped(what: &str) {
    let _ = writeln!(std::io::stderr(), "skipped {what}");
}

/// A folder of other people's files, or `None` with a notice.
pub fn data(folder: &str) -> Option<PathBuf> {
    let Some(root) = std::env::var_os("HSATAP_TEST_DATA") else {
        note_skipped(&format!("the tests on {folder}: HSATAP_TEST_DATA is unset"));
        return None;
    };
    Some(Path::new(&root).join(folder))
}

pub fn named<'a>(rows: &'a [Value], name: &str) -> Vec<&'a Value> {
    rows.iter().filter(|row| row["name"] == name).collect()
}

#[track_caller]
pub fn int(value: &Value) -> i64 {
    match value.as_i64() {
        Some(integer) => integer,
        None => panic!("{value} is no integer"),
    }
}

/// The integers that some rows have under a key.
#[track_caller]
pub fn column(rows: &[Value], key: &str) -> Vec<i64> {
    rows.iter().map(|row| int(&row[key])).collect()
}
