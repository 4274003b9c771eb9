//! `hip_versions.txt`: the exports by which the tracer tells HIP's major versions apart.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::Release;
use super::lines::data_lines;

/// For each major version of HIP but the oldest, a function that it was the first to export.
///
/// A model of a new major version is refused until it has one. The tracer would otherwise drop
/// its guard against that version, and then call it with the signatures of the previous one.
pub fn markers(text: &str, releases: &[Release]) -> Result<BTreeMap<u32, String>> {
    let mut markers = BTreeMap::new();
    for line in data_lines(text) {
        let place = || format!("hip_versions.txt:{}", line.number);
        let [major, symbol] = line.words[..] else {
            bail!("{}: expected MAJOR FUNCTION", place());
        };
        let major = major.parse().with_context(place)?;
        check_marker(major, symbol, releases).with_context(place)?;
        markers.insert(major, symbol.to_string());
    }

    let oldest = releases.iter().map(Release::hip_major).min();
    for major in releases.iter().map(Release::hip_major) {
        ensure!(
            markers.contains_key(&major) || Some(major) == oldest,
            "hip_versions.txt names no function by which to recognise HIP {major}"
        );
    }
    Ok(markers)
}

fn check_marker(major: u32, symbol: &str, releases: &[Release]) -> Result<()> {
    for release in releases {
        let is_exported = release.model.functions.contains_key(symbol);
        let other = release.hip_major();
        if other == major {
            ensure!(is_exported, "a release of HIP {major} lacks {symbol}");
        } else if other < major {
            ensure!(!is_exported, "HIP {other} has {symbol} too");
        }
    }
    Ok(())
}
