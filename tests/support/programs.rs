//! Builds the test programs with a stack's compilers, and keeps them until their source changes.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Stack, project, run};

/// Where a program's source is looked for.
const SOURCE_FOLDERS: [&str; 5] = [
    "tests/programs",
    "examples",
    "examples/bottlenecks",
    "examples/plugins",
    "bench/programs",
];

fn find_source(name: &str) -> PathBuf {
    SOURCE_FOLDERS
        .iter()
        .map(|folder| project().join(folder).join(name))
        .find(|path| path.exists())
        .unwrap_or_else(|| panic!("{name} is in none of {SOURCE_FOLDERS:?}"))
}

/// The text of the project's files that a file includes, and then its own.
fn text_with_includes(path: &Path) -> String {
    let own_text = fs::read_to_string(path).unwrap();
    let mut text = String::new();
    for line in own_text.lines() {
        let Some(quoted) = line.strip_prefix("#include ") else {
            continue;
        };
        let name = quoted.trim_matches(['"', '<', '>']);
        let beside = path.with_file_name(name);
        let public = project().join("include").join(name);
        for included in [beside, public] {
            if included.is_file() {
                text += &text_with_includes(&included);
            }
        }
    }
    text + &own_text
}

/// What the source's own `// flags: ...` lines add to the compiler's command.
fn declared_flags(source: &Path) -> String {
    let text = fs::read_to_string(source).unwrap();
    let flags: Vec<&str> = text
        .lines()
        .filter_map(|line| line.strip_prefix("// flags: "))
        .collect();
    flags.join(" ")
}

/// The start of the shell command that compiles a file with this extension.
fn compiler_for(extension: &str, gpu: &str) -> String {
    match extension {
        "hip" => "hipcc -O2 -std=c++17 --offload-arch=gfx900 --offload-arch=gfx90a".into(),
        "cl" => format!(
            "$(ls /usr/bin/clang-[0-9]* | head -1) -target amdgcn-amd-amdhsa -mcpu={gpu} -nogpulib -O2"
        ),
        "c" => "gcc -std=c11 -O1 -g -Wall".into(),
        _ => "g++ -std=c++17 -O1 -g -Wall -pthread".into(),
    }
}

impl Stack {
    /// Builds a source file, unless it has been built, and returns the path of the result.
    ///
    /// A line `// flags: ...` in the source adds to the compiler's command. `NAME.cl` becomes a
    /// code object for `gpu`, and `NAME.cl:GFX` one for another target.
    pub fn build(self, name: &str, gpu: &str) -> String {
        let (name, gpu) = name.split_once(':').unwrap_or((name, gpu));
        let (stem, extension) = name.split_once('.').unwrap();
        let source = find_source(name);
        if extension == "py" {
            return source.display().to_string();
        }

        let stack = self.toolchain();
        let text = text_with_includes(&source);
        let compiler = compiler_for(extension, gpu);
        let flags = declared_flags(&source) + &stack.link_flags(&text, extension, gpu);

        let mut hasher = DefaultHasher::new();
        (&text, &flags, &compiler).hash(&mut hasher);
        let folder = format!("{}-{:x}", stack.name(), hasher.finish());
        let built = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(folder)
            .join(stem);
        if !built.exists() {
            stack.compile(&compiler, &source, &flags, &built);
        }
        built.display().to_string()
    }

    /// The libraries that a program needs, as its text shows.
    fn link_flags(self, text: &str, extension: &str, gpu: &str) -> String {
        let mut flags = String::new();
        // hipcc is slow, so most programs are plain C++ and share the kernels of `kernels.h`.
        if extension == "cpp" && text.contains("launch_empty(hipStream_t") {
            flags += &format!(" {}", self.build("kernels.hip", gpu));
        }
        if extension != "hip" && text.contains("#include <hip/") {
            flags += " -D__HIP_PLATFORM_AMD__ -lamdhip64";
        }
        if text.contains("#include <hsa/hsa.h>") && text.contains("hsa_init()") {
            flags += " -lhsa-runtime64";
        }
        flags
    }

    fn compile(self, compiler: &str, source: &Path, flags: &str, built: &Path) {
        // Tests that want the same program wait for the first one's build.
        static BUILDING: Mutex<()> = Mutex::new(());
        let _guard = BUILDING.lock();
        if built.exists() {
            return;
        }
        fs::create_dir_all(built.parent().unwrap()).unwrap();
        // The rename keeps another test process from running a half-written program.
        let script = format!(r#"{compiler} -I"$3" "$1" -o "$2.$$" {flags} && mv "$2.$$" "$2""#);
        let mut command = self.command();
        command.args(["sh", "-c", &script, "sh"]);
        command.args([source, built, &project().join("include")]);
        run(&mut command).ok();
    }
}
