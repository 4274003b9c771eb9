//! The Pythons that `scripts/pythons` keeps.

use std::path::PathBuf;

use super::note_skipped;

/// The program of one environment, such as `3.12`, or `None` with a notice.
pub fn python(name: &str) -> Option<String> {
    let folder = std::env::var_os("HSATAP_TEST_PYTHONS").map(PathBuf::from);
    let program = folder.map(|folder| folder.join(name).join("bin/python"));
    let program = program.filter(|program| program.exists());
    if program.is_none() {
        note_skipped(&format!(
            "Python `{name}`: scripts/pythons has not installed it"
        ));
    }
    Some(program?.display().to_string())
}
