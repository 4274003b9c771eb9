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
    let continues = |rest: &str| {
        rest.trim_start_matches('n')
            .starts_with(|c: char| c.is_ascii_digit())
            && !rest.starts_with("1LDSB")
    };
    let mut starts: Vec<usize> = text
        .match_indices('_')
        .map(|(at, _)| at + 1)
        .filter(|at| !continues(&text[*at..]))
        .collect();
    starts.insert(0, 0);
    starts.push(text.len() + 1);
    let tokens = starts
        .windows(2)
        .map(|pair| &text[pair[0]..pair[1] - 1])
        .filter(|token| !token.is_empty());
    tokens
        .map(|token| {
            let known = LETTERED
                .iter()
                .chain(&WITH_DIGITS)
                .find(|key| token.starts_with(**key))
                .map(|key| key.len());
            token.split_at(
                known
                    .or_else(|| token.find(|c: char| !c.is_ascii_uppercase()))
                    .unwrap_or(token.len()),
            )
        })
        .collect()
}

/// What a key sets.
pub fn meaning(key: &str) -> Option<String> {
    let find = |key: &str| {
        MEANINGS
            .iter()
            .find(|known| known.0 == key)
            .map(|known| known.1)
    };
    find(key).map(String::from).or_else(|| {
        let (stem, matrix) = key.split_at_checked(key.len().checked_sub(1)?)?;
        Some(format!(
            "{}, for {matrix}",
            find(stem).filter(|_| "ABCDM".contains(matrix) && stem != "GSU")?
        ))
    })
}
