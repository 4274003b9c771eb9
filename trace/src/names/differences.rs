//! Finds the few words that tell some kernels apart.

use std::collections::BTreeMap;

use hsatap_tensile::name::Name;

use crate::code::Symbol;

/// What stands for a word that a name lacks.
const NO_WORD: &str = "-";

/// The settings in a Tensile kernel's name, or the names and numbers in any other.
pub fn words_of(symbol: &Symbol) -> Vec<String> {
    if let Some(name) = Name::parse(&symbol.mangled) {
        let settings = name.parameters.iter();
        let mut words = vec![name.flags.to_string(), name.features.join("_")];
        words.extend(settings.map(|(key, value)| format!("{key}{value}")));
        return words;
    }
    let pieces = symbol.name().split(['<', '>', '(', ')', ',']);
    // A namespace is a word of its own, so that only the part that differs is shown.
    let words = pieces.flat_map(|piece| piece.split("::")).map(str::trim);
    words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// For each name, its word at each place where it parts from others that were alike up to there.
pub fn telling_words(names: &[Vec<String>]) -> Vec<Vec<&str>> {
    let word = |name: usize, place: usize| names[name].get(place).map(String::as_str);
    let mut telling = vec![Vec::new(); names.len()];
    // Each group is alike before its place.
    let mut groups = vec![(Vec::from_iter(0..names.len()), 0)];

    while let Some((group, place)) = groups.pop() {
        let mut by_word: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
        for name in group {
            by_word.entry(word(name, place)).or_default().push(name);
        }
        let do_part = by_word.len() > 1;
        for (shared, members) in by_word {
            if do_part {
                let shown = shared.filter(|word| !word.is_empty()).unwrap_or(NO_WORD);
                for name in &members {
                    telling[*name].push(shown);
                }
            }
            if shared.is_some() && members.len() > 1 {
                groups.push((members, place + 1));
            }
        }
    }
    telling
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_part_names_are_shown() {
        let names = ["k 4 add float", "k 4 add half", "k 4 mul float", "k 4"];
        let words = names.map(|name| name.split(' ').map(String::from).collect());
        let expected = [&["add", "float"][..], &["add", "half"], &["mul"], &["-"]];
        assert_eq!(telling_words(&words), expected);
    }
}
