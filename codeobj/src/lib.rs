//! Reads AMDGPU code objects and the containers that hold them, with no LLVM.
//!
//! Input is a [`Source`], of which only the parts that are needed are read.
#![forbid(unsafe_code)]

pub mod bundle;
#[cfg(feature = "decode")]
pub mod compressed;
#[cfg(feature = "decode")]
pub mod container;
pub mod descriptor;
pub mod elf;
#[cfg(feature = "decode")]
pub mod metadata;
mod source;
pub mod target;

pub use source::{Error, Region, Result, Source};

/// The readable form of a mangled name. Any other name is returned as it is.
#[cfg(feature = "decode")]
pub fn demangle(symbol: &str) -> String {
    /// Substitutions let a short name stand for a huge one, so the output is capped.
    struct Capped(String);
    impl std::fmt::Write for Capped {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > 1 << 16 {
                Err(std::fmt::Error)
            } else {
                Ok(())
            }
        }
    }
    let demangled = || {
        // Clang marks a kernel with internal linkage by a suffix.
        let mangled = symbol
            .split(".intern.")
            .next()
            .filter(|name| name.starts_with("_Z"))?;
        let mut out = Capped(String::new());
        let parsed = cpp_demangle::Symbol::new(mangled).ok()?;
        parsed
            .structured_demangle(&mut out, &Default::default())
            .ok()?;
        Some(out.0)
    };
    demangled().unwrap_or_else(|| symbol.into())
}
