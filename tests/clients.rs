//! Python clients of ROCm that other people wrote. They are in the full tier.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

const START_METHODS: [(&str, usize); 3] = [("alone", 1), ("fork", 2), ("spawn", 2)];

fn case_for_clients() -> Case {
    let case = Case::new(ROCM_7_2_ALL);
    let libraries = case.path("libraries");
    fs::create_dir(&libraries).unwrap();
    for name in ["libroctracer64.so.4", "librocprofiler-sdk.so.1"] {
        symlink(case.built("absent_profilers.c"), libraries.join(name)).unwrap();
    }
    let cache = case.path("cache");
    case.with("LD_LIBRARY_PATH", libraries.display())
        .with("ROCM_HOME", "/usr")
        .with("CUPY_CACHE_DIR", cache.display())
        .with("TRITON_CACHE_DIR", cache.display())
        .with("PYTHONDONTWRITEBYTECODE", 1)
}

/// Runs a client in each way, and gives `judge` the launches of each process that did the work.
/// They are those of the device's log, and each that a thread of Python's made has its line.
fn for_each_worker(environment: &str, script: &str, judge: impl Fn(&Case, &[&Value])) {
    let Some(python) = is_full().then(|| python(environment)).flatten() else {
        return;
    };
    let script = project().join("tests/clients").join(script);
    for (method, worker_count) in START_METHODS {
        let case = case_for_clients();
        let program = format!("{python} {} {method}", script.display());
        case.record("--stacks=python", &program).ok();
        case.check().ok();

        let launches = case.launches_as_logged();
        let mut pids = column(&launches, "pid");
        pids.dedup();
        assert_eq!(pids.len(), worker_count, "{method}");
        for pid in pids {
            let own = Vec::from_iter(launches.iter().filter(|launch| launch["pid"] == pid));
            for launch in own.iter().filter(|launch| launch["tid"] == pid) {
                let line = format!("work at {}:", script.display());
                assert!(launch["stack"].to_string().contains(&line), "{launch}");
            }
            judge(&case, &own);
        }
    }
}

fn have_stacks(launches: &[&Value]) -> bool {
    launches.iter().all(|launch| launch["stack"].is_array())
}

fn count_replayed(launches: &[&Value]) -> usize {
    let replayed = launches.iter().filter(|row| row["captured_by"].is_i64());
    replayed.count()
}

#[test]
fn hip_python() {
    for_each_worker("clients", "with_hip_python.py", |_, launches| {
        assert_eq!(launches.len(), 4);
        assert!(have_stacks(launches));
        assert_eq!(count_replayed(launches), 3);
    });
}

#[test]
fn cupy() {
    for_each_worker("clients", "with_cupy.py", |case, launches| {
        assert!(have_stacks(launches));
        assert_eq!(count_replayed(launches), 3);
        let gemm = &case.rows("gemms")[0];
        assert_eq!(
            json!([gemm["m"], gemm["n"], gemm["k"]]),
            json!([64, 64, 64])
        );
    });
}

#[test]
fn triton() {
    for_each_worker("clients", "with_triton.py", |_, launches| {
        let [small, large] = launches else {
            panic!("{launches:?}");
        };
        assert!(have_stacks(launches));
        assert_eq!(small["name"], large["name"]);
        assert_ne!(small["stack"], large["stack"]);
    });
}

#[test]
fn jax() {
    // XLA tunes its kernels on threads of its own, which have no Python frames.
    for_each_worker("jax", "with_jax.py", |_, launches| {
        let with_line = launches.iter().filter(|row| row["stack"].is_array());
        assert!(with_line.count() >= 3);
    });
}
