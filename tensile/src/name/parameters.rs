//! The settings that a kernel's name abbreviates.

/// Each abbreviation, and what it sets. A last `A`, `B`, `C`, `D` or `M` may name the matrix.
const MEANINGS: &[(&str, &str)] = &[
    ("MT", "tile of each workgroup, M x N x step in K"),
    ("MI", "matrix instruction"),
    ("MIWT", "matrix-instruction tiles for each wave"),
    ("MIAV", "accumulates in ordinary vector registers"),
    ("TT", "tile of each thread"),
    ("WG", "shape of a workgroup"),
    ("WS", "work-items in a wave"),
    ("GSU", "split-K: workgroups that share one tile's sum"),
    (
        "GSUA",
        "how split sums meet: SB one buffer, MB several, MBSK several in one kernel",
    ),
    ("WGM", "order in which tiles go to workgroups"),
    ("WGMXCC", "compute dies that the tile order allows for"),
    ("WGMXCCG", "compute units in a group of that order"),
    ("SU", "stagger of where workgroups start in K"),
    ("SUS", "stride of that stagger, in bytes"),
    ("SUM", "which workgroup index sets the stagger"),
    ("PGR", "prefetch depth from global memory"),
    ("PLR", "prefetch depth from LDS"),
    ("1LDSB", "one LDS buffer instead of two"),
    ("LDSB", "one LDS buffer instead of two"),
    ("GRVW", "elements in a global read"),
    ("GLVW", "elements in a global load"),
    ("LRVW", "elements in an LDS read"),
    ("SVW", "elements in a store"),
    ("VW", "vector width of a thread's tile"),
    ("DTL", "loads straight to LDS"),
    ("DTV", "loads straight to registers"),
    ("LP", "LDS padding"),
    ("LBSPP", "LDS bytes between paddings"),
    ("TLDS", "transposed in LDS"),
    ("NLC", "loads along the contiguous dimension"),
    ("AF0EM", "M must be a multiple of this"),
    ("AF1EM", "N must be a multiple of this"),
    ("AFEM", "M, and then N, must be a multiple of this"),
    ("ASEM", "K must be a multiple of this"),
    ("SK", "stream-K"),
    ("PK", "persistent workgroups"),
    ("PKA", "preloads its arguments"),
    ("KL", "language: A assembly, S source"),
    ("ISA", "target; 000 for source"),
    ("SIA", "instruction scheduling algorithm"),
    ("NT", "non-temporal access"),
    ("IU", "inner unrolling"),
    ("BL", "uses buffer loads"),
    ("BS", "uses buffer stores"),
    ("MO", "most workgroups on a compute unit"),
    ("U64SL", "64-bit limits on buffer reads"),
    ("SE", "tuned with ldc = ldd"),
    ("SN", "tuned with any ldc and ldd"),
];

/// Settings whose value is letters, and so runs on from the key.
const LETTERED: [&str; 2] = ["GSUA", "KL"];
/// Keys with a digit in them.
const WITH_DIGITS: [&str; 4] = ["1LDSB", "AF0EM", "AF1EM", "U64SL"];

/// Splits the part of a name from `MT` on into keys and values.
pub fn split(text: &str) -> Vec<(&str, &str)> {
    let mut settings = Vec::new();
    let mut start = 0;
    for (underscore, _) in text.match_indices('_') {
        if !continues_a_list(&text[underscore + 1..]) {
            settings.push(&text[start..underscore]);
            start = underscore + 1;
        }
    }
    settings.push(&text[start..]);

    settings.retain(|setting| !setting.is_empty());
    settings.into_iter().map(split_key).collect()
}

/// Whether the text after an underscore is the next number of a list such as `WG16_16_1`.
fn continues_a_list(text: &str) -> bool {
    let unsigned = text.trim_start_matches('n');
    unsigned.starts_with(|letter: char| letter.is_ascii_digit()) && !text.starts_with("1LDSB")
}

/// Splits one setting into its key, which as a rule is the capitals, and its value.
fn split_key(setting: &str) -> (&str, &str) {
    let mut irregular_keys = LETTERED.into_iter().chain(WITH_DIGITS);
    let key_len = match irregular_keys.find(|key| setting.starts_with(key)) {
        Some(key) => key.len(),
        None => setting.bytes().take_while(u8::is_ascii_uppercase).count(),
    };
    setting.split_at(key_len)
}

/// What a key sets.
pub fn meaning(key: &str) -> Option<String> {
    if let Some(meaning) = listed_meaning(key) {
        return Some(meaning.into());
    }

    let stem = key.strip_suffix(['A', 'B', 'C', 'D', 'M'])?;
    // `GSUC` and its like are settings of their own, and not about a matrix.
    if stem == "GSU" {
        return None;
    }
    let matrix = &key[stem.len()..];
    Some(format!("{}, for {matrix}", listed_meaning(stem)?))
}

fn listed_meaning(key: &str) -> Option<&'static str> {
    let (_, meaning) = MEANINGS.iter().find(|(listed, _)| *listed == key)?;
    Some(meaning)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_last_letter_may_name_a_matrix() {
        assert_eq!(meaning("LPB").as_deref(), Some("LDS padding, for B"));
        assert_eq!(meaning("GSUC"), None);
        assert_eq!(meaning(""), None);
    }
}
