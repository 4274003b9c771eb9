//! The copies of ROCm that a program could load: the system's, those in `/opt`, and those in wheels.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use hsatap_format::known::NEWEST_HIP_MAJOR;
use hsatap_trace::store::sorted_names;

use super::report::Report;

const TOPIC: &str = "rocm";
const SYSTEM_FOLDERS: [&str; 4] = [
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];
const ROOT_VARIABLES: [&str; 4] = ["ROCM_PATH", "ROCM_HOME", "HIP_PATH", "CONDA_PREFIX"];
/// Where in a Python package the wheels keep their libraries.
const FOLDERS_IN_PACKAGES: [&str; 4] = ["", "lib", "_native/lib", "backends/amd/lib"];

/// A folder that may hold ROCm's libraries.
struct Candidate {
    folder: PathBuf,
    /// The Python package that it is in.
    package: Option<PathBuf>,
}

fn names_in(folder: &Path) -> Vec<String> {
    sorted_names(folder).unwrap_or_default()
}

/// Those on the library path come first, as they do for the loader.
fn candidates<'p>(package_folders: impl Iterator<Item = &'p PathBuf>) -> Vec<Candidate> {
    let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let mut folders = Vec::from_iter(env::split_paths(&library_path));
    for root in ROOT_VARIABLES.iter().filter_map(env::var_os) {
        folders.push(Path::new(&root).join("lib"));
    }
    for name in names_in(Path::new("/opt")) {
        if name.starts_with("rocm") {
            folders.push(Path::new("/opt").join(name).join("lib"));
        }
    }
    folders.extend(SYSTEM_FOLDERS.map(PathBuf::from));

    let outside_python = folders.into_iter().map(|folder| Candidate {
        folder,
        package: None,
    });
    let mut all = Vec::from_iter(outside_python);
    for packages in package_folders {
        for name in names_in(packages) {
            let package = packages.join(name);
            all.extend(FOLDERS_IN_PACKAGES.map(|inner| Candidate {
                folder: package.join(inner),
                package: Some(package.clone()),
            }));
        }
    }
    all
}

/// The longest version that the names of a library's files give. It is empty if they give none.
fn version_among<'n>(names: &'n [String], library: &str) -> Option<&'n str> {
    // A wheel may add a hash, as in `libamdhip64-1f2e3d4c.so.7`.
    let endings = names.iter().filter_map(|name| name.strip_prefix(library));
    let own = endings.filter(|ending| ending.starts_with(['.', '-']));
    let versions = own.filter_map(|ending| Some(ending.split_once(".so")?.1));
    let longest = versions.max_by_key(|version| version.len())?;
    Some(longest.trim_start_matches('.'))
}

/// The name and version of the wheel that a package came in.
fn wheel_of(package: &Path) -> Option<String> {
    let name = package.file_name()?.to_str()?.trim_start_matches('_');
    let start = format!("{}-", name.trim_end_matches(".libs"));
    let siblings = names_in(package.parent()?);
    let mut wheels = siblings
        .iter()
        .filter_map(|name| name.strip_suffix(".dist-info"));
    let wheel = wheels.find(|wheel| wheel.starts_with(&start))?;
    Some(format!("the wheel {}", wheel.replacen('-', " ", 1)))
}

fn release_of(folder: &Path) -> Option<String> {
    let text = fs::read_to_string(folder.parent()?.join(".info/version")).ok()?;
    Some(format!("ROCm {}", text.lines().next()?.trim()))
}

fn describe(title: &str, version: &str) -> String {
    match version {
        "" => format!("{title} of unknown version"),
        _ => format!("{title} {version}"),
    }
}

pub fn examine<'p>(report: &mut Report, package_folders: impl Iterator<Item = &'p PathBuf>) {
    let mut seen = HashSet::new();
    let mut copy_count = 0;
    let mut hip_count = 0;
    for Candidate { folder, package } in candidates(package_folders) {
        let Ok(folder) = folder.canonicalize() else {
            continue;
        };
        let names = names_in(&folder);
        let hip = version_among(&names, "libamdhip64");
        let hsa = version_among(&names, "libhsa-runtime64");
        if hip.or(hsa).is_none() || !seen.insert(folder.clone()) {
            continue;
        }
        copy_count += 1;
        hip_count += usize::from(hip.is_some());

        let parts = [
            package.as_deref().and_then(wheel_of),
            release_of(&folder),
            hip.map(|version| describe("HIP", version)),
            hsa.map(|version| describe("HSA runtime", version)),
            version_among(&names, "librocprofiler-sdk").map(|_| "rocprofiler-sdk".into()),
        ];
        let parts = Vec::from_iter(parts.into_iter().flatten());
        let text = format!("{}: {}", folder.display(), parts.join(", "));
        let major = hip.and_then(|version| version.split('.').next()?.parse::<u32>().ok());
        if major.is_some_and(|major| major > NEWEST_HIP_MAJOR) {
            let text = format!("{text}; this HIP is too new for its calls to be traced");
            report.problem(TOPIC, text, "Upgrade hsatap.");
        } else {
            report.found(TOPIC, text);
        }
    }

    if copy_count == 0 {
        report.problem(
            TOPIC,
            "none was found on the library path, in /opt, in the system or among Python's packages",
            "Install ROCm or activate its environment, unless the program brings its own.",
        );
    } else if hip_count > 1 {
        let text = "any of these can be traced; if a process loads two of HIP, only the first is";
        report.found(TOPIC, text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fullest_name_of_a_library_gives_its_version() {
        let version = |names: &[&str]| {
            let names = Vec::from_iter(names.iter().map(|name| name.to_string()));
            version_among(&names, "libamdhip64").map(String::from)
        };
        let links = ["libamdhip64.so", "libamdhip64.so.7.2.5", "libamdhip64.so.7"];
        assert_eq!(version(&links).unwrap(), "7.2.5");
        assert_eq!(version(&["libamdhip64-1f2e3d4c.so.6"]).unwrap(), "6");
        assert_eq!(version(&["libamdhip64.so"]).unwrap(), "");
        assert_eq!(version(&["libamdhip64_static.a", "libc.so.6"]), None);
    }
}
