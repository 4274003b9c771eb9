//! Readable C++ names.

use std::fmt;

/// Substitutions let a short name stand for a huge one, so the readable form has a limit.
const LENGTH_LIMIT: usize = 1 << 16;

/// A string that refuses to grow past the limit.
struct LimitedText(String);

impl fmt::Write for LimitedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LENGTH_LIMIT {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

/// The readable form of a mangled name. Any other name is returned as it is.
pub fn demangle(symbol: &str) -> String {
    try_demangle(symbol).unwrap_or_else(|| symbol.into())
}

fn try_demangle(symbol: &str) -> Option<String> {
    // Clang marks a kernel with internal linkage by a suffix.
    let mangled = symbol.split(".intern.").next()?;
    if !mangled.starts_with("_Z") {
        return None;
    }

    let parsed = cpp_demangle::Symbol::new(mangled).ok()?;
    let mut text = LimitedText(String::new());
    parsed
        .structured_demangle(&mut text, &Default::default())
        .ok()?;
    Some(text.0)
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn only_mangled_names_change() {
        assert_eq!(demangle("_Z4axpyPff"), "axpy(float*, float)");
        assert_eq!(demangle("_ZL4fillPi.intern.1f2e"), "fill(int*)");
        assert_eq!(demangle("f"), "f");
        assert_eq!(demangle("_Z9short"), "_Z9short");
    }
}
