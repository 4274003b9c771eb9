//! What counts as the same kernel or problem in two runs.

use hsatap_tensile::gemm::Problem;
use hsatap_trace::launch::Launch;
use hsatap_trace::names::ShortNames;

use crate::answers::gemms::describe;

/// What one demangler writes before a number in a template's arguments, without the spaces.
const LITERAL_CASTS: [&str; 6] = [
    "(unsignedint)",
    "(unsignedlong)",
    "(unsignedlonglong)",
    "(long)",
    "(longlong)",
    "(int)",
];
/// What another writes after it.
const LITERAL_SUFFIXES: [char; 2] = ['u', 'l'];
/// What stands between a template's arguments, and around them.
const SEPARATORS: [char; 3] = ['<', ',', '>'];

/// Sums are made in this many bits or more, unless the caller asks for fewer.
const USUAL_COMPUTE_BITS: u32 = 32;

/// Subjects with equal keys are the same.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    /// `kernel` or `gemm`.
    pub kind: &'static str,
    text: String,
}

/// A kernel or a problem.
pub(super) struct Subject {
    pub key: Key,
    /// Its name for people.
    pub label: String,
}

impl Subject {
    pub fn of_kernel(launch: &Launch, names: &ShortNames) -> Self {
        Self {
            key: Key {
                kind: "kernel",
                text: comparable_name(launch.name().unwrap_or_default()),
            },
            label: names.of(launch.symbol()).into(),
        }
    }

    /// Only what the caller chose goes into the key, because libraries differ in all else.
    pub fn of_problem(problem: &Problem) -> Self {
        let mut words = vec![describe(problem)];
        words.extend(unusual_features(problem));
        let description = words.join(" ");

        Self {
            key: Key {
                kind: "gemm",
                text: format!("{description} {:?}", problem.epilogue),
            },
            label: format!("gemm {description}"),
        }
    }
}

/// How a problem differs from a plain product of packed matrices.
fn unusual_features(problem: &Problem) -> Vec<String> {
    let types = &problem.types;
    let mut features = Vec::new();

    if types.compute.bits < USUAL_COMPUTE_BITS {
        features.push(format!("sums in {}", types.compute.name));
    }
    if let Some(math) = types.math {
        features.push(format!("as {}", math.name));
    }
    if let Some(padding) = padding(problem) {
        features.push(padding);
    }
    if problem.beta() != [0.0; 2] {
        features.push("+C".into());
    }
    if problem.pointer_array {
        features.push("pointers".into());
    }
    if problem.epilogue.bias.is_some() {
        features.push("bias".into());
    }
    if let Some(activation) = problem.epilogue.activation_name() {
        features.push(activation.into());
    }
    features
}

/// The leading dimensions of A and B, unless both are just their matrices' rows.
fn padding(problem: &Problem) -> Option<String> {
    let [lda, ldb] = [0, 1].map(|matrix| problem.leading(matrix).unwrap_or(0));
    let [trans_a, trans_b] = problem.trans;
    let rows_of_a = match trans_a {
        'N' => Some(problem.m),
        _ => problem.k,
    };
    let rows_of_b = match trans_b {
        'N' => problem.k,
        _ => Some(problem.n),
    };

    if rows_of_a == Some(lda) && rows_of_b == Some(ldb) {
        return None;
    }
    Some(format!("lda {lda} ldb {ldb}"))
}

/// A kernel's name without what demanglers spell differently: the return type, spaces, and the types
/// of literals. An imported run's names went through another demangler than ours.
pub(super) fn comparable_name(name: &str) -> String {
    let mut plain = name.trim_start_matches("void ").replace(' ', "");
    for cast in LITERAL_CASTS {
        plain = plain
            .split_inclusive(['<', ','])
            .map(|argument| argument.strip_prefix(cast).unwrap_or(argument))
            .collect();
    }

    let mut comparable = String::new();
    for piece in plain.split_inclusive(SEPARATORS) {
        let argument = piece.strip_suffix(SEPARATORS).unwrap_or(piece);
        let separator = &piece[argument.len()..];
        comparable += without_literal_suffix(argument);
        comparable += separator;
    }
    comparable
}

fn without_literal_suffix(argument: &str) -> &str {
    let is_number = argument.starts_with(|first: char| first.is_ascii_digit() || first == '-');
    if is_number {
        argument.trim_end_matches(LITERAL_SUFFIXES)
    } else {
        argument
    }
}

#[cfg(test)]
mod tests {
    use super::comparable_name;

    #[test]
    fn names_from_two_demanglers_compare_equal() {
        let spellings = [
            "void k<V<int, 3u>, 8ul>(V<int, -2l>)",
            "k<V<int, (unsigned int)3>, (unsigned long)8>(V<int, (long)-2> )",
        ];
        for name in spellings {
            assert_eq!(comparable_name(name), "k<V<int,3>,8>(V<int,-2>)");
        }
    }

    #[test]
    fn types_are_not_taken_for_literals() {
        assert_eq!(comparable_name("k(int)"), "k(int)");
        assert_eq!(comparable_name("k<bool>(long)"), "k<bool>(long)");
    }
}
