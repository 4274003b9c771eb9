//! The Pythons and other programs that the tests use, and our own Python package.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use super::{Case, Value, note_skipped, project, run};

/// A folder that `scripts/environments` has made, or `None` with a notice.
pub fn environment(name: &str) -> Option<PathBuf> {
    let all = std::env::var_os("HSATAP_TEST_ENVIRONMENTS").map(PathBuf::from);
    let folder = all.map(|all| all.join(name));
    let folder = folder.filter(|folder| folder.join(".complete").exists());
    if folder.is_none() {
        note_skipped(&format!(
            "`{name}`: scripts/environments has not installed it"
        ));
    }
    folder
}

/// The Python of an environment, such as `3.12`.
pub fn python(name: &str) -> Option<String> {
    Some(environment(name)?.join("bin/python").display().to_string())
}

/// The Python that has the consumers of our exports.
pub fn consumers_python(case: &Case) -> Command {
    let python = std::env::var_os("HSATAP_TEST_PYTHON");
    let mut command = case.host("timeout");
    command.arg("300");
    command.arg(python.expect("scripts/test sets HSATAP_TEST_PYTHON"));
    command
}

/// Runs a script of `tests/consumers`, and returns the JSON on its last line.
pub fn consume(case: &Case, script: &str, words: &[&str]) -> Value {
    let script = project().join("tests/consumers").join(script);
    let ran = run(consumers_python(case).arg(script).args(words)).ok();
    serde_json::from_str(ran.out.lines().last().unwrap()).unwrap()
}

impl Case {
    /// Lets its Pythons `import hsatap`, with the module that Cargo has built for the tests.
    pub fn with_our_package(self) -> Self {
        let packages = self.path("site-packages");
        let package = packages.join("hsatap");
        fs::create_dir_all(&package).unwrap();
        for entry in project().join("python/hsatap").read_dir().unwrap() {
            let entry = entry.unwrap();
            symlink(entry.path(), package.join(entry.file_name())).unwrap();
        }
        let tests = std::env::current_exe().unwrap();
        let module = tests.with_file_name("libhsatap_python.so");
        symlink(module, package.join("_native.abi3.so")).unwrap();
        self.with("PYTHONPATH", packages.display())
            .with("PYTHONDONTWRITEBYTECODE", 1)
    }
}

impl Case {
    /// Makes `t` a trace of so many launches, whose times are as noisy as those of hardware.
    pub fn import_noisy_kernels(&self, count: u32) {
        let file = "noisy_kernel_trace.csv";
        let mut writer = consumers_python(self);
        writer.args([&self.built("noisy_kernels.py"), &count.to_string(), file]);
        run(&mut writer).ok();
        self.hsatap(&format!("import {file} -o t")).ok();
        fs::remove_file(self.path(file)).unwrap();
    }
}
