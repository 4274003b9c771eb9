//! The three ROCm installations, and the programs that are built in them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use super::{project, run};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack(pub &'static str);

pub const A: Stack = Stack("5.2");
pub const B: Stack = Stack("6.4");
pub const C: Stack = Stack("7.2");
pub const STACKS: [Stack; 3] = [A, B, C];

const FOLDERS: [&str; 4] = [
    "tests/programs",
    "examples",
    "examples/plugins",
    "bench/programs",
];

/// A file's text, with that of the files that it includes from the project.
fn whole_text(path: &Path) -> String {
    let text = std::fs::read_to_string(path).unwrap();
    let names = text
        .lines()
        .filter_map(|line| line.strip_prefix("#include "))
        .map(|name| name.trim_matches(['"', '<', '>']));
    let included = names
        .flat_map(|name| {
            [
                path.with_file_name(name),
                project().join("include").join(name),
            ]
        })
        .filter(|path| path.is_file());
    included
        .map(|path| whole_text(&path))
        .chain([text.clone()])
        .collect()
}

impl Stack {
    pub fn command(self) -> Command {
        let mut command = Command::new(project().join("scripts/rocm"));
        command.args(["run", self.0]);
        command
    }

    /// Where a path of the stack is on this machine.
    pub fn path(self, inside: &str) -> PathBuf {
        Path::new(
            run(Command::new(project().join("scripts/rocm")).args(["path", self.0]))
                .ok()
                .out
                .trim(),
        )
        .join(inside)
    }

    /// Builds a source file, unless it has been. A line `// flags: ...` in it adds to the command.
    /// `NAME.cl:GFX` makes a code object for another GPU than `gpu`.
    pub fn build(self, name: &str, gpu: &str) -> String {
        static BUILDING: Mutex<()> = Mutex::new(());
        let (name, gpu) = name.split_once(':').unwrap_or((name, gpu));
        let source = FOLDERS
            .iter()
            .map(|folder| project().join(folder).join(name))
            .find(|path| path.exists())
            .expect(name);
        let (text, (stem, extension)) = (whole_text(&source), name.split_once('.').unwrap());
        let own = std::fs::read_to_string(&source).unwrap();
        let mut flags = own
            .lines()
            .filter_map(|line| line.strip_prefix("// flags: "))
            .collect::<Vec<_>>()
            .join(" ");
        if extension == "cpp" && text.contains("launch_empty(hipStream_t") {
            flags += &format!(" {}", self.build("kernels.hip", gpu));
        }
        if extension != "hip" && text.contains("#include <hip/") {
            flags += " -D__HIP_PLATFORM_AMD__ -lamdhip64";
        }
        if text.contains("#include <hsa/hsa.h>") && text.contains("hsa_init()") {
            flags += " -lhsa-runtime64";
        }
        let compiler = match extension {
            "py" => return source.display().to_string(),
            "hip" => "hipcc -O2 -std=c++17 --offload-arch=gfx900 --offload-arch=gfx90a".into(),
            "cl" => format!(
                "$(ls /usr/bin/clang-[0-9]* | head -1) -target amdgcn-amd-amdhsa -mcpu={gpu} -nogpulib -O2"
            ),
            "c" => "gcc -std=c11 -O1 -g -Wall".into(),
            _ => "g++ -std=c++17 -O1 -g -Wall -pthread".into(),
        };
        let mut hasher = DefaultHasher::new();
        (&text, &flags, &compiler).hash(&mut hasher);
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!(
            "{}-{:x}",
            self.0,
            hasher.finish()
        ));
        let built = folder.join(stem);
        if !built.exists() {
            let _turn = BUILDING.lock();
            let script = format!(
                "[ -e \"$2\" ] || {{ {compiler} -I\"$3\" \"$1\" -o \"$2.$$\" {flags} && mv \"$2.$$\" \"$2\"; }}"
            );
            std::fs::create_dir_all(&folder).unwrap();
            run(self.command().args(["sh", "-c", &script, "sh"]).args([
                &source,
                &built,
                &project().join("include"),
            ]))
            .ok();
        }
        built.display().to_string()
    }
}
