//! Kernel names short enough for a table, and still all different.

mod differences;

use hsatap_format::frame::checksum;
use rustc_hash::{FxHashMap, FxHashSet};

use self::differences::{telling_words, words_of};
use crate::code::Symbol;
use crate::trace::Trace;

/// The most characters in a short name, before what tells it from others.
const WIDTH: usize = 72;
/// The most characters in the words that tell it from others.
const DIFFERENCE_WIDTH: usize = 48;
/// The most characters of a text that are looked at.
const TEXT_LIMIT: usize = 1 << 20;
/// What stands for the part that is left out.
const ELLIPSIS: &str = "...";
/// How many digits of a hash are shown, unless it takes all of them to tell kernels apart.
const SHORT_HASH_LEN: usize = 4;

/// Text of at most `width` characters, cut in the middle if need be.
pub fn clipped(text: &str, width: usize) -> String {
    let all: Vec<char> = text.chars().take(TEXT_LIMIT).collect();
    if all.len() <= width {
        return text.into();
    }

    let tail_len = width / 4;
    let head_len = width.saturating_sub(tail_len + ELLIPSIS.len());
    let head = String::from_iter(&all[..head_len]);
    let tail = String::from_iter(&all[all.len() - tail_len..]);
    format!("{head}{ELLIPSIS}{tail}")
}

/// A name without what is nested more than `kept_depth` deep in its brackets.
fn folded(name: &str, kept_depth: usize) -> String {
    let mut folded = String::new();
    let mut depth: usize = 0;
    for character in name.chars() {
        if matches!(character, '>' | ')') {
            depth = depth.saturating_sub(1);
        }
        if depth <= kept_depth {
            folded.push(character);
        }
        if matches!(character, '<' | '(') {
            if depth == kept_depth {
                folded += ELLIPSIS;
            }
            depth += 1;
        }
    }
    folded
}

/// The short name of one kernel, which another may have too.
pub fn short_name_of(mangled: &str) -> String {
    let mut symbol = Symbol::default();
    symbol.mangled = mangled.into();
    short_name(&symbol)
}

fn short_name(symbol: &Symbol) -> String {
    if let Some(name) = hsatap_tensile::name::short(&symbol.mangled) {
        return name;
    }

    let name = symbol.name().trim_start_matches("void ");
    let name = name.replace("(anonymous namespace)::", "");
    if name.len() <= WIDTH {
        return name;
    }
    let one_level = folded(&name, 1);
    if one_level.len() <= WIDTH {
        return one_level;
    }
    clipped(&folded(&name, 0), WIDTH)
}

/// A hash of each of some symbols, as short as tells them apart.
fn distinct_hashes(symbols: &[&str]) -> Vec<String> {
    let hash = |symbol: &&str| format!("{:08x}", checksum(symbol.as_bytes()));
    let mut hashes: Vec<String> = symbols.iter().map(hash).collect();

    let beginnings: FxHashSet<&str> = hashes.iter().map(|hash| &hash[..SHORT_HASH_LEN]).collect();
    if beginnings.len() == hashes.len() {
        for hash in &mut hashes {
            hash.truncate(SHORT_HASH_LEN);
        }
    }
    hashes
}

/// What is added to the short name that some kernels share: the words in which they differ, and a
/// hash too if those cannot all be shown.
fn endings(symbols: &[&Symbol]) -> Vec<String> {
    let words = Vec::from_iter(symbols.iter().map(|symbol| words_of(symbol)));
    let shown = |telling: Vec<&str>| clipped(&telling.join(", "), DIFFERENCE_WIDTH);
    let differences = Vec::from_iter(telling_words(&words).into_iter().map(shown));

    let mut uses: FxHashMap<&str, usize> = FxHashMap::default();
    for difference in &differences {
        *uses.entry(difference).or_default() += 1;
    }
    let mangled = Vec::from_iter(symbols.iter().map(|symbol| &*symbol.mangled));
    let ending = |(difference, hash): (&String, String)| match uses[difference.as_str()] {
        1 => format!("[{difference}]"),
        _ if difference.is_empty() => format!("[#{hash}]"),
        _ => format!("[{difference} #{hash}]"),
    };
    differences
        .iter()
        .zip(distinct_hashes(&mangled))
        .map(ending)
        .collect()
}

/// The short names of the kernels that some traces launched, by their symbols.
#[derive(Default)]
pub struct ShortNames<'t>(FxHashMap<&'t str, String>);

impl<'t> ShortNames<'t> {
    /// Kernels whose short names would be equal each get what differs, in square brackets.
    pub fn new(traces: &[&'t Trace]) -> Self {
        let mut seen = FxHashSet::default();
        let mut symbols_of: FxHashMap<String, Vec<&Symbol>> = FxHashMap::default();
        for process in traces.iter().flat_map(|trace| &trace.processes) {
            for kernel in process.code.kernels.values() {
                let symbol = &*kernel.symbol.mangled;
                if kernel.launched && seen.insert(symbol) {
                    let name = short_name(&kernel.symbol);
                    symbols_of.entry(name).or_default().push(&kernel.symbol);
                }
            }
        }

        let mut names = FxHashMap::default();
        for (name, symbols) in symbols_of {
            if let [only] = symbols[..] {
                names.insert(&*only.mangled, name);
                continue;
            }
            for (symbol, ending) in symbols.iter().zip(endings(&symbols)) {
                names.insert(&*symbol.mangled, format!("{name} {ending}"));
            }
        }
        Self(names)
    }

    /// The short name of a symbol.
    pub fn of<'a>(&'a self, symbol: Option<&'a str>) -> &'a str {
        let Some(symbol) = symbol else {
            return "(unknown kernel)";
        };
        self.0.get(symbol).map_or(symbol, String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builder::{ProcessBuilder, trace_of};

    #[test]
    fn long_text_is_cut_in_the_middle_and_templates_from_the_inside() {
        assert_eq!(clipped("abcdefghijkl", 12), "abcdefghijkl");
        assert_eq!(clipped("abcdefghijklm", 12), "abcdef...klm");
        assert_eq!(folded("k<a<b>, c>(int)", 1), "k<a<...>, c>(int)");
        assert_eq!(folded("k<a<b>, c>(int)", 0), "k<...>(...)");
    }

    #[test]
    fn only_kernels_that_would_share_a_name_get_what_differs() {
        let long = |last: &str| format!("k<{}, ns::{last}>", "x".repeat(WIDTH));
        let symbols = [long("add<float>"), long("add<half>"), "scale".into()];
        let mut process = ProcessBuilder::new(1);
        for symbol in &symbols {
            process.dispatch(symbol, 100);
        }
        let trace = trace_of([process]);
        let names = ShortNames::new(&[&trace]);

        assert_eq!(names.of(Some(&symbols[0])), "k<...> [float]");
        assert_eq!(names.of(Some(&symbols[1])), "k<...> [half]");
        assert_eq!(names.of(Some("scale")), "scale");
    }
}
