//! Lists of ranks.

/// How many runs of consecutive ranks a list shows.
const RUN_LIMIT: usize = 8;

/// Ranks as runs, such as `0-2, 4-7 and 9`.
pub fn rank_numbers(ranks: &[u32]) -> String {
    let mut sorted = ranks.to_vec();
    sorted.sort_unstable();
    sorted.dedup();

    let mut parts = Vec::new();
    let mut shown = 0;
    for run in sorted
        .chunk_by(|one, next| one + 1 == *next)
        .take(RUN_LIMIT)
    {
        shown += run.len();
        parts.push(match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
    }
    if shown < sorted.len() {
        parts.push(format!("{} more", sorted.len() - shown));
    }
    match parts.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => parts.concat(),
    }
}

/// Some ranks as the subject of a sentence.
pub struct Subject<'r>(pub &'r [u32]);

impl Subject<'_> {
    /// The first word for one rank, and the second for several.
    pub fn verb<'w>(&self, one: &'w str, several: &'w str) -> &'w str {
        if self.0.len() == 1 { one } else { several }
    }
}

impl std::fmt::Display for Subject<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            out,
            "{} {}",
            self.verb("rank", "ranks"),
            rank_numbers(self.0)
        )
    }
}

/// Text with a capital at its start, and a full stop at its end.
pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    let first = String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase));
    format!("{first}{}.", letters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_folded_into_runs_and_a_long_list_is_cut() {
        assert_eq!(Subject(&[3]).to_string(), "rank 3");
        assert_eq!(
            Subject(&[7, 0, 1, 2, 4, 5, 6]).to_string(),
            "ranks 0-2 and 4-7"
        );
        let odd = Vec::from_iter((1..40).step_by(2));
        assert_eq!(rank_numbers(&odd), "1, 3, 5, 7, 9, 11, 13, 15 and 12 more");
    }
}
