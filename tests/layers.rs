//! No module imports one that is above it.
//!
//! A `lib.rs` or `mod.rs` gives its modules' order in a table in its documentation, and says
//! that each "uses only those below it". This reads those tables, so a map cannot differ from its code.
//! Modules in one row may use each other, and code under `#[cfg(test)]` may use any.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// The words that make a file's first table one of layers.
const MARKER: &str = "uses only those below it";

/// The names in a path, such as `["crate", "walk", "Event"]`.
type Names = Vec<String>;

/// What one file declares and uses, outside its tests.
#[derive(Default)]
struct Source {
    /// Its modules that are in files of their own.
    modules: Vec<String>,
    /// The paths that it names in its own crate, each from the crate's root.
    paths: Vec<Names>,
    /// For each name that it imports, the path from the crate's root.
    imports: BTreeMap<String, Names>,
}

/// One of the paths in `a::{b, c as d}`.
struct Import {
    path: Names,
    name: String,
}

impl Source {
    /// Reads the text of the module at `module`.
    fn parse(text: &str, module: &[String]) -> Self {
        let mut source = Self::default();
        source.scan(text.parse().unwrap(), module);
        source
    }

    fn scan(&mut self, tokens: TokenStream, module: &[String]) {
        let tokens = Vec::from_iter(tokens);
        let mut rest = &tokens[..];

        while let [first, after @ ..] = rest {
            rest = match (word(first).as_deref(), after) {
                (_, [TokenTree::Group(attribute), item @ ..])
                    if is(first, '#') && is_for_tests(attribute) =>
                {
                    after_item(item)
                }
                (Some("mod"), [name, TokenTree::Group(body), after @ ..]) => {
                    self.scan(body.stream(), &[module, &[name.to_string()]].concat());
                    after
                }
                (Some("mod"), [name, _semicolon, after @ ..]) => {
                    self.modules.push(name.to_string());
                    after
                }
                // In `pub(in crate::a)`, the path says who may use the item.
                (Some("pub"), [TokenTree::Group(_), after @ ..]) => after,
                (Some("use"), _) => self.scan_path(after, module, true),
                (Some("crate" | "super" | "self"), _) => self.scan_path(rest, module, false),
                _ => {
                    if let TokenTree::Group(group) = first {
                        self.scan(group.stream(), module);
                    }
                    after
                }
            };
        }
    }

    /// Takes in the path that some tokens begin with, and returns the tokens after it.
    fn scan_path<'a>(
        &mut self,
        tokens: &'a [TokenTree],
        module: &[String],
        is_import: bool,
    ) -> &'a [TokenTree] {
        let mut found = Vec::new();
        let rest = expand(tokens, Vec::new(), &mut found);
        for Import { path, name } in found {
            let path = from_root(&path, module);
            if is_import {
                self.imports.insert(name, path.clone());
            }
            self.paths.push(path);
        }
        rest
    }
}

fn word(token: &TokenTree) -> Option<String> {
    matches!(token, TokenTree::Ident(_)).then(|| token.to_string())
}

fn is(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

fn is_for_tests(attribute: &Group) -> bool {
    let text = attribute.to_string().replace(' ', "");
    text == "[cfg(test)]" || text.starts_with("[cfg(all(test,")
}

fn braced(token: &TokenTree) -> Option<TokenStream> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Some(group.stream()),
        _ => None,
    }
}

/// The tokens after the item that these begin with.
fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let ends_item = |token: &TokenTree| is(token, ';') || braced(token).is_some();
    match tokens.iter().position(ends_item) {
        Some(end) => &tokens[end + 1..],
        None => &[],
    }
}

/// Adds the paths that some tokens begin with to `found`, and returns the tokens after them.
fn expand<'a>(
    tokens: &'a [TokenTree],
    mut path: Names,
    found: &mut Vec<Import>,
) -> &'a [TokenTree] {
    let [first, rest @ ..] = tokens else {
        return tokens;
    };
    if let Some(list) = braced(first) {
        for branch in Vec::from_iter(list).split(|token| is(token, ',')) {
            expand(branch, path.clone(), found);
        }
        return rest;
    }

    let mut name = first.to_string();
    path.push(name.clone());
    match rest {
        [a, b, more @ ..] if is(a, ':') && is(b, ':') => return expand(more, path, found),
        [keyword, alias, ..] if keyword.to_string() == "as" => name = alias.to_string(),
        _ => {}
    }
    found.push(Import { path, name });
    rest
}

/// A path that is written in `module`, from the root of the crate. One into another crate comes out
/// as if it were inside `module`, where it does no harm.
fn from_root(path: &[String], module: &[String]) -> Names {
    let mut resolved = module.to_vec();
    for name in path {
        match name.as_str() {
            "crate" => resolved.clear(),
            "super" => resolved.truncate(resolved.len().saturating_sub(1)),
            "self" => {}
            _ => resolved.push(name.clone()),
        }
    }
    resolved
}

/// The rows of the table of layers in a file's documentation, the highest first.
fn layers_in(text: &str) -> Option<Vec<Names>> {
    if !text.contains(MARKER) {
        return None;
    }
    let is_row = |line: &&str| line.starts_with("//! |");
    let lines = text.lines().skip_while(|line| !is_row(line));

    let mut layers = Vec::new();
    // The first two rows are the headings and the rule under them.
    for row in lines.take_while(is_row).skip(2) {
        let first_cell = row.split('|').nth(1)?;
        let quoted = first_cell.split('`').skip(1).step_by(2);
        let names = quoted.map(|name| name.trim_start_matches("mod@").trim_end_matches('/').into());
        layers.push(names.collect());
    }
    Some(layers)
}

/// The text of each file of a crate, by its path in `src`.
struct Crate(BTreeMap<PathBuf, String>);

impl Crate {
    fn read(source_folder: &Path) -> Self {
        let mut files = BTreeMap::new();
        let mut folders = vec![source_folder.to_path_buf()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                if path.is_dir() {
                    folders.push(path);
                } else if path.extension().is_some_and(|extension| extension == "rs") {
                    let text = fs::read_to_string(&path).unwrap();
                    files.insert(path.strip_prefix(source_folder).unwrap().into(), text);
                }
            }
        }
        Self(files)
    }

    /// The text of a module, unless it is generated and so kept outside `src`.
    fn text_of(&self, module: &[String]) -> Option<&String> {
        if module.is_empty() {
            return self.0.get(Path::new("lib.rs"));
        }
        let path = PathBuf::from_iter(module);
        let own_file = self.0.get(&path.with_extension("rs"));
        own_file.or(self.0.get(&path.join("mod.rs")))
    }

    /// Each module but those of tests, by its path.
    fn modules(&self) -> BTreeMap<Names, Source> {
        let mut all = BTreeMap::new();
        let mut unread = vec![Names::new()];
        while let Some(module) = unread.pop() {
            if let Some(text) = self.text_of(&module) {
                let source = Source::parse(text, &module);
                for child in &source.modules {
                    unread.push([&module[..], std::slice::from_ref(child)].concat());
                }
                all.insert(module, source);
            }
        }
        all
    }

    /// What goes against any of its tables of layers, in words.
    fn violations(&self) -> Vec<String> {
        let modules = self.modules();
        let mut found = Vec::new();
        for parent in modules.keys() {
            if let Some(layers) = self.text_of(parent).and_then(|text| layers_in(text)) {
                check_layers(&modules, parent, &layers, &mut found);
            }
        }
        found.dedup();
        found
    }
}

/// Checks the children of `parent` against its table.
fn check_layers(
    modules: &BTreeMap<Names, Source>,
    parent: &Names,
    layers: &[Names],
    found: &mut Vec<String>,
) {
    let row_of = |child: &String| layers.iter().position(|row| row.contains(child));
    let child_on = |path: &Names| path.strip_prefix(&parent[..])?.first().cloned();

    for (module, source) in modules {
        let Some(user) = child_on(module) else {
            continue;
        };
        let module = module.join("::");
        let Some(own_row) = row_of(&user) else {
            found.push(format!("{module} is in no row of its table"));
            continue;
        };

        for mut used in source.paths.iter().filter_map(child_on) {
            // A name that the parent imports stands for the child that it comes from.
            if row_of(&used).is_none()
                && let Some(origin) = modules[parent].imports.get(&used).and_then(child_on)
            {
                used = origin;
            }
            if row_of(&used).is_some_and(|row| row < own_row) {
                found.push(format!("{module} uses {used}, which is above it"));
            }
        }
    }
}

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[test]
fn no_module_imports_one_above_it() {
    let mut found = Vec::new();
    for entry in fs::read_dir(project()).unwrap() {
        let source_folder = entry.unwrap().path().join("src");
        if source_folder.is_dir() {
            for violation in Crate::read(&source_folder).violations() {
                found.push(format!("{}: {violation}", source_folder.display()));
            }
        }
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn the_large_crates_keep_their_order() {
    let order_of = |name: &str| {
        let text = fs::read_to_string(project().join(name).join("src/lib.rs")).unwrap();
        let rows = layers_in(&text).unwrap();
        Vec::from_iter(rows.iter().map(|row| row.join(", "))).join(" > ")
    };

    assert_eq!(
        order_of("tracer"),
        "lifecycle > attach > gpu > code > api > emit > plugins > recorder > config > os"
    );
    assert_eq!(
        order_of("analysis"),
        "report > exchange > tables > answers > selection > filter > parallel"
    );
    let trace = order_of("trace");
    assert!(trace.starts_with("builder > live > walk > "), "{trace}");
}

#[test]
fn each_way_of_writing_an_upward_import_is_found() {
    let root = "//! A module uses only those below it:\n\
                //!\n\
                //! | Module | Its job |\n\
                //! |---|---|\n\
                //! | [`high`] | Uses `low` |\n\
                //! | `low` | Is used |\n\
                mod high; mod low; pub use high::Thing as Renamed;";
    let violations = |root: &str, low: &str| {
        let files = [
            ("lib.rs", root),
            ("high.rs", "use crate::low::Part;"),
            ("low/mod.rs", low),
        ];
        let files = files.map(|(path, text)| (path.into(), text.into()));
        Crate(files.into()).violations()
    };

    for upward in [
        "use crate::high::Thing;",
        "use crate::{low::{self, Part}, high};",
        "use super::high as other;",
        "use crate::Renamed;",
        "fn f() { call!(crate::high::g()); }",
        "mod inner { use super::super::high::*; }",
        "#[cfg(test)] mod tests; use crate::high;",
    ] {
        let expected = ["low uses high, which is above it"];
        assert_eq!(violations(root, upward), expected, "{upward}");
    }
    for harmless in [
        "/// See [`crate::high`].\nconst TEXT: &str = \"crate::high\";",
        "#[cfg(test)] mod tests { use crate::high; }",
        "mod inner { use super::high; }",
    ] {
        assert_eq!(violations(root, harmless), [""; 0], "{harmless}");
    }

    let without_low = root.replace("| `low` |", "| `other` |");
    let expected = ["low is in no row of its table"];
    assert_eq!(violations(&without_low, ""), expected);
}
