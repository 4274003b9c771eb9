//! Readable C++ names, spelled as `llvm-cxxfilt` spells them.

use std::fmt;

/// Substitutions let a short name stand for a huge one, so the readable form has a limit.
const LENGTH_LIMIT: usize = 1 << 16;

/// The types of the literals that LLVM gives a suffix, where `cpp_demangle` writes a cast.
const LITERAL_SUFFIXES: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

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
    // Clang marks a kernel with internal linkage by a suffix.
    let (mangled, _suffix) = symbol.split_once(".intern.").unwrap_or((symbol, ""));
    if !mangled.starts_with("_Z") {
        return symbol.into();
    }
    match parse(mangled).or_else(|| parse(&without_concepts(&without_lambda_parameters(mangled)))) {
        Some(name) => respelled(name),
        None => symbol.into(),
    }
}

fn parse(mangled: &str) -> Option<String> {
    let parsed = cpp_demangle::Symbol::new(mangled).ok()?;
    let mut text = LimitedText(String::new());
    parsed
        .structured_demangle(&mut text, &Default::default())
        .ok()?;
    Some(text.0)
}

/// Takes out the declarations of each lambda's template parameters, which `cpp_demangle` cannot read.
fn without_lambda_parameters(mangled: &str) -> String {
    let mut pieces = mangled.split("Ul");
    let mut result = pieces.next().unwrap_or_default().to_string();
    for mut piece in pieces {
        // A type, a pack, or a value of a built-in type.
        while let [b'T', b'y' | b'p', rest @ ..] | [b'T', b'n', b'a'..=b'z', rest @ ..] =
            piece.as_bytes()
        {
            piece = &piece[piece.len() - rest.len()..];
        }
        result.extend(["Ul", piece]);
    }
    result
}

/// The same for the concepts that constrain template parameters. They never show in a name.
fn without_concepts(mangled: &str) -> String {
    let mut result = String::new();
    let mut rest = mangled;
    while let Some((before, after)) = rest.split_once("Tk") {
        match Concept::read(after) {
            Some((concept, after_concept)) => {
                result += before.strip_suffix("Tp").unwrap_or(before);
                result += &concept.stand_in();
                rest = after_concept;
            }
            None => {
                result += before;
                result += "Tk";
                rest = after;
            }
        }
    }
    result + rest
}

/// The mangled name of a concept, such as `N2ck7NumericE` or `St7same_asIiE`.
struct Concept<'a> {
    /// Its namespaces, and then its own name.
    parts: Vec<&'a str>,
    has_arguments: bool,
}

impl<'a> Concept<'a> {
    /// Reads one whose arguments, if it has any, are built-in types. Returns what follows it too.
    fn read(text: &'a str) -> Option<(Self, &'a str)> {
        let nested = text.strip_prefix('N');
        let mut rest = nested.unwrap_or(text);
        let mut parts = Vec::new();
        while let Some(len) = part_len(rest)
            && (nested.is_some() || parts.is_empty())
        {
            let (part, after) = rest.split_at_checked(len)?;
            parts.push(part);
            rest = after;
        }

        let arguments = rest.strip_prefix('I');
        if let Some(arguments) = arguments {
            let after = arguments.trim_start_matches(|code: char| code.is_ascii_lowercase());
            rest = after.strip_prefix('E')?;
        }
        if nested.is_some() {
            rest = rest.strip_prefix('E')?;
        }
        let has_arguments = arguments.is_some();
        (!parts.is_empty()).then_some((
            Self {
                parts,
                has_arguments,
            },
            rest,
        ))
    }

    /// Later parts of a name refer back to earlier ones by number. So what stands in for a concept
    /// must count as many: its namespaces, and its own name only if it has arguments.
    fn stand_in(&self) -> String {
        let count = self.parts.len() - usize::from(!self.has_arguments);
        match &self.parts[..count] {
            [] => String::new(),
            [only] => format!("Tn{only}"),
            several => format!("TnN{}E", several.concat()),
        }
    }
}

/// The length of a name such as `2ck` or `St7same_as`, or of a reference such as `S1_`, at the start.
fn part_len(text: &str) -> Option<usize> {
    let unqualified = text.strip_prefix("St").unwrap_or(text);
    if unqualified.starts_with('S') {
        return Some(text.find('_')? + 1);
    }
    let digits = unqualified.bytes().take_while(u8::is_ascii_digit).count();
    let letters: u16 = unqualified[..digits].parse().ok()?;
    Some(text.len() - unqualified.len() + digits + usize::from(letters))
}

fn respelled(mut name: String) -> String {
    for (cast, suffix) in LITERAL_SUFFIXES {
        name = rewrite_numbers_after(&name, cast, |number, rest| {
            Some((format!("{number}{suffix}"), rest))
        });
    }
    name = rewrite_numbers_after(&name, "__vector(", |number, rest| {
        Some((format!("vector[{number}]"), rest.strip_prefix(')')?))
    });
    // An empty pack of arguments leaves a comma. Matches cannot overlap, so brackets take two passes.
    name.replace(", >", ">")
        .replace("> >", ">>")
        .replace("> >", ">>")
}

/// Replaces each `mark` that a number follows. `rewrite` gets the number and the text after it, and
/// gives the replacement and what is left.
fn rewrite_numbers_after<'a>(
    name: &'a str,
    mark: &str,
    rewrite: impl Fn(&str, &'a str) -> Option<(String, &'a str)>,
) -> String {
    let mut pieces = name.split(mark);
    let mut result = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        let rest =
            piece.trim_start_matches(|letter: char| letter == '-' || letter.is_ascii_digit());
        let number = &piece[..piece.len() - rest.len()];
        match rewrite(number, rest).filter(|_| !number.is_empty()) {
            Some((replacement, rest)) => result.extend([&replacement, rest]),
            None => result.extend([mark, piece]),
        }
    }
    result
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

    #[test]
    fn literals_and_brackets_are_spelled_as_llvm_does() {
        assert_eq!(
            demangle("_Z1kI1VIiLj3EEEvT_"),
            "void k<V<int, 3u>>(V<int, 3u>)"
        );
        assert_eq!(demangle("_Z1kILln2EJEEvl"), "void k<-2l>(long)");
        assert_eq!(demangle("_Z1kDv2_DF16_"), "k(_Float16 vector[2])");
    }

    #[test]
    fn a_concept_does_not_shift_what_later_parts_refer_to() {
        let names = [
            "_Z1kITkSt8integral1XEvT_S1_",
            "_Z1kITkN2ck7NumericE1XEvT_S2_",
            "_Z1kITkN1a1b1CE1XEvT_S3_",
            "_Z1kITkSt7same_asIiE1XEvT_S2_",
        ];
        for name in names {
            assert_eq!(demangle(name), "void k<X>(X, X)", "{name}");
        }
    }

    #[test]
    fn a_lambda_may_have_template_parameters() {
        let name = demangle("_Z8for_eachIZ4mainEUlTyT_E_EvS0_");
        assert!(
            name.starts_with("void for_each<main::{lambda(auto:1)#1}>("),
            "{name}"
        );
    }
}
