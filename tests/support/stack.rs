//! The ROCm installations that `scripts/rocm` keeps.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{project, run};

/// A ROCm installation, by its name in `scripts/rocm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack(pub &'static str);

/// Debian's ROCm 5.2, which has no rocBLAS.
pub const ROCM_5_2: Stack = Stack("5.2");
pub const ROCM_6_4: Stack = Stack("6.4");
pub const ROCM_7_2: Stack = Stack("7.2");
/// The same with the libraries that CuPy and JAX need. Only the full tier installs it.
pub const ROCM_7_2_ALL: Stack = Stack("7.2-all");
/// AMD's runtime of October 2026, under the HIP, rocBLAS and hipBLASLt of 7.2.
pub const ROCM_10: Stack = Stack("10");
/// The same with AMD's runtime of July 2026.
pub const ROCM_10_JULY: Stack = Stack("10-july");

/// The stacks on which a test of every stack runs.
pub const STACKS: [Stack; 4] = [ROCM_5_2, ROCM_6_4, ROCM_7_2, ROCM_10];
/// AMD's own builds.
pub const AMD_STACKS: [Stack; 2] = [ROCM_10, ROCM_10_JULY];

fn script() -> Command {
    Command::new(project().join("scripts/rocm"))
}

impl Stack {
    pub fn name(self) -> &'static str {
        self.0
    }

    /// The stack whose compilers and headers this one uses, and whose built programs it shares.
    pub fn toolchain(self) -> Stack {
        if AMD_STACKS.contains(&self) || self == ROCM_7_2_ALL {
            ROCM_7_2
        } else {
            self
        }
    }

    /// A command that runs its arguments in the stack.
    pub fn command(self) -> Command {
        let mut command = script();
        command.args(["run", self.name()]);
        command
    }

    /// Where a path of the stack is on this machine.
    pub fn path(self, inside: &str) -> PathBuf {
        let root = run(script().args(["path", self.name()])).ok().out;
        Path::new(root.trim()).join(inside)
    }
}
