//! Each way to install hsatap gives a command that records. They are in the full tier.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const READ_IN_PYTHON: &str = "import hsatap
assert hsatap.library_path().is_file() and (hsatap.include_path() / 'hsatap.h').is_file()
print(len(list(hsatap.open('t').launches())), 'launches')";

/// The builds share their dependencies, apart from the tests' own.
fn target_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("installing")
}

fn builder(case: &Case, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = case.host(program);
    command.env("CARGO_TARGET_DIR", target_folder());
    command
}

fn repository() -> String {
    format!("file://{}", project().display())
}

/// Asserts that the command at this path records launches.
fn assert_records(case: &Case, command: &Path) {
    let command = command.display();
    let words = format!("{command} record -o t --virtual-gpu -- @vector_add.hip");
    case.run(&words).says("2 launches").says("is complete");
}

#[test]
fn pip_installs_from_git() {
    if !is_full() {
        return;
    }
    let case = Case::new(ROCM_7_2);
    run(consumers_python(&case).args(["-m", "venv", "venv"])).ok();
    let mut pip = builder(&case, case.path("venv/bin/pip"));
    run(pip.args(["install", &format!("git+{}", repository())])).ok();

    assert_records(&case, &case.path("venv/bin/hsatap"));
    let mut python = case.host(case.path("venv/bin/python"));
    run(python.args(["-c", READ_IN_PYTHON]))
        .ok()
        .says("2 launches");
}

#[test]
fn cargo_installs_from_git() {
    if !is_full() {
        return;
    }
    let case = Case::new(ROCM_7_2);
    let mut cargo = builder(&case, env!("CARGO"));
    cargo.args(["install", "--locked", "--debug", "--root", "root", "hsatap"]);
    run(cargo.args(["--git", &repository()])).ok();
    assert_records(&case, &case.path("root/bin/hsatap"));
}

#[test]
fn the_packages_build_and_install_outside_the_checkout() {
    if !is_full() {
        return;
    }
    let case = Case::new(ROCM_7_2);
    let mut cargo = builder(&case, env!("CARGO"));
    cargo.args(["package", "--workspace", "--locked", "--allow-dirty"]);
    run(cargo.current_dir(project())).ok();

    let mut install = builder(&case, env!("CARGO"));
    install.args(["install", "--debug", "--root", "root", "--path"]);
    install.arg(format!("hsatap-{VERSION}"));
    for library in [
        "",
        "-analysis",
        "-codeobj",
        "-format",
        "-gfx900",
        "-plugin",
        "-tensile",
        "-trace",
    ] {
        let name = format!("hsatap{library}");
        let archive = target_folder().join(format!("package/{name}-{VERSION}.crate"));
        run(case.host("tar").arg("-xmf").arg(archive)).ok();
        if !library.is_empty() {
            let patch = format!("patch.crates-io.{name}.path='{name}-{VERSION}'");
            install.args(["--config", &patch]);
        }
    }
    run(&mut install).ok();
    assert_records(&case, &case.path("root/bin/hsatap"));
}

#[test]
fn the_released_wheel_runs_on_glibc_2_28() {
    let Some(old) = is_full().then(|| environment("glibc-2.28")).flatten() else {
        return;
    };
    let case = Case::new(ROCM_7_2);
    run(builder(&case, project().join("scripts/release")).arg("dist")).ok();
    let wheel = format!("dist/hsatap-{VERSION}-cp39-abi3-manylinux_2_28_x86_64.whl");
    let audit = run(consumers_python(&case).args(["-m", "auditwheel", "show", &wheel]));
    audit
        .ok()
        .says("following platform tag: \"manylinux_2_28_x86_64\"");

    // AMD's runtime is built for glibc 2.28 too.
    let runtime = ROCM_10.path("../10/hrx_solutions/_native/lib");
    run(case.host("cp").arg("-a").arg(runtime).arg("rocm")).ok();
    fs::copy(case.built("hsa_kernels.cl"), case.path("kernels")).unwrap();
    let mut compiler = case.host(old.join("bin/x86_64-conda-linux-gnu-g++"));
    compiler.arg(project().join("examples/hsa_dispatch.cpp"));
    compiler.arg("-idirafter").arg(ROCM_7_2.path("usr/include"));
    run(compiler.args(["-o", "dispatch", "-Lrocm", "-lhsa-runtime64"])).ok();

    let in_old_root = |words: &[&str]| {
        let script = project().join("tests/programs/old_root.sh");
        let mut command = case.host("unshare");
        command
            .args(["--map-root-user", "--mount"])
            .arg(script)
            .arg(&old);
        run(command.args(words).env("LD_LIBRARY_PATH", "rocm"))
    };
    let old_python = old.join("bin/python").display().to_string();
    let print_glibc = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))";
    in_old_root(&[&old_python, "-c", print_glibc]).says("glibc 2.28");
    in_old_root(&[&old_python, "-m", "venv", "venv"]).ok();
    in_old_root(&[
        "venv/bin/python",
        "-m",
        "pip",
        "install",
        "--no-index",
        &wheel,
    ])
    .ok();
    let record = "venv/bin/hsatap record -o t --stacks --virtual-gpu -- ./dispatch kernels";
    in_old_root(&Vec::from_iter(record.split(' '))).says("is complete");
    in_old_root(&["venv/bin/python", "-c", READ_IN_PYTHON])
        .ok()
        .says("1 launches");

    let tarball = format!("dist/hsatap-{VERSION}-x86_64-linux.tar.gz");
    run(case
        .host("tar")
        .args(["--strip-components=1", "-xf", &tarball]))
    .ok();
    in_old_root(&["bin/hsatap", "check", "t"]).ok();
    let dynamic = run(case
        .host("readelf")
        .args(["-d", "bin/hsatap", "lib/libhsatap.so"]));
    dynamic.ok().never_says("PATH");
    assert_records(&Case::new(ROCM_7_2), &case.path("bin/hsatap"));
}
