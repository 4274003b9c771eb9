//! Kernel names short enough for a table, and still all different.

use hsatap_format::frame::checksum;
use rustc_hash::FxHashMap;

use crate::code::Symbol;
use crate::trace::Trace;

const WIDTH: usize = 72;

/// Text of at most `width` characters, cut in the middle if need be.
pub fn clipped(text: &str, width: usize) -> String {
    let all: Vec<char> = text.chars().take(1 << 20).collect();
    if all.len() <= width {
        return text.into();
    }
    let tail = width / 4;
    all[..width.saturating_sub(tail + 3)]
        .iter()
        .chain(&['.'; 3])
        .chain(&all[all.len() - tail..])
        .collect()
}

/// A name without what is nested more than `kept` deep in its brackets.
fn folded(name: &str, kept: usize) -> String {
    let (mut out, mut depth) = (String::new(), 0usize);
    for c in name.chars() {
        depth = depth.saturating_sub(matches!(c, '>' | ')').into());
        if depth <= kept {
            out.push(c);
        }
        if matches!(c, '<' | '(') {
            out.push_str(if depth == kept { "..." } else { "" });
            depth += 1;
        }
    }
    out
}

fn short(symbol: &Symbol) -> String {
    hsatap_tensile::name::short(&symbol.mangled).unwrap_or_else(|| {
        let name = symbol
            .name()
            .trim_start_matches("void ")
            .replace("(anonymous namespace)::", "");
        let fitting = [usize::MAX, 1]
            .into_iter()
            .map(|kept| folded(&name, kept))
            .find(|name| name.len() <= WIDTH);
        fitting.unwrap_or_else(|| clipped(&folded(&name, 0), WIDTH))
    })
}

/// The short names of the kernels that some traces launched.
#[derive(Default)]
pub struct ShortNames<'t>(FxHashMap<&'t str, String>);

impl<'t> ShortNames<'t> {
    /// Kernels whose short names would be equal each get a hash of their symbol.
    pub fn new(traces: &[&'t Trace]) -> Self {
        let kernels = traces
            .iter()
            .flat_map(|trace| &trace.processes)
            .flat_map(|process| process.code.kernels.values());
        let launched: FxHashMap<&str, &Symbol> = kernels
            .filter(|k| k.launched)
            .map(|k| (&*k.symbol.mangled, &k.symbol))
            .collect();
        let mut sharing: FxHashMap<String, Vec<&str>> = FxHashMap::default();
        launched
            .into_iter()
            .for_each(|(mangled, symbol)| sharing.entry(short(symbol)).or_default().push(mangled));
        let mut names = FxHashMap::default();
        for (short, symbols) in sharing {
            let hashes: Vec<String> = symbols
                .iter()
                .map(|symbol| format!("{:08x}", checksum(symbol.as_bytes())))
                .collect();
            let distinct = hashes
                .iter()
                .map(|hash| &hash[..4])
                .collect::<rustc_hash::FxHashSet<_>>()
                .len()
                == hashes.len();
            let name = |hash: &String| {
                if hashes.len() == 1 {
                    short.clone()
                } else {
                    format!("{short} #{}", &hash[..if distinct { 4 } else { 8 }])
                }
            };
            names.extend(symbols.into_iter().zip(hashes.iter().map(name)));
        }
        Self(names)
    }

    /// The short name of a symbol.
    pub fn of<'a>(&'a self, symbol: Option<&'a str>) -> &'a str {
        symbol.map_or("(unknown kernel)", |symbol| {
            self.0.get(symbol).map_or(symbol, |short| short)
        })
    }
}
