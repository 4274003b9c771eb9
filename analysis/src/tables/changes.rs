//! The listings of `diff`: the kernels and GEMM problems of two runs, and their totals.

use hsatap_trace::value::Value;

use super::{Listing, listing};
use crate::answers::diff::{Change, TotalChange};

/// The kernels and problems of two runs.
pub const CHANGES: Listing = DEFINITION.listing;

listing! {
    /// A row for each kernel or GEMM problem in either trace, by verdict and then by the time that
    /// it adds or saves. A is the earlier trace, and B the later.
    pub const DEFINITION = "changes";

    pub fn change_row<'a>(change: &'a Change) {
        let [calls_a, calls_b] = change.both(|side| Some(side.calls));
        let [median_a, median_b] = change.both(|side| side.durations.median());
        let [mean_a, mean_b] = change.both(|side| side.durations.mean());
        let [total_a, total_b] = change.both(|side| side.durations.total());
        let [kernel_a, kernel_b] = change.sides.each_ref().map(|side| side.as_ref()?.first.name());
        let name = match change.kind {
            "gemm" => Some(change.label.as_str()),
            _ => kernel_b.or(kernel_a),
        };
    } => {
        /// What was matched between the traces: a `kernel` by its name, or a `gemm` by its problem.
        kind Text: change.kind,
        /// The kernel's demangled name, or the problem in a few words.
        name Text: name,
        /// One of `slower`, `faster`, `new`, `gone`, `too few` (launches to tell) and `within noise`.
        verdict Text: change.verdict().name(),
        /// How many times it ran in A.
        calls_a Integer: calls_a,
        /// How many times it ran in B.
        calls_b Integer: calls_b,
        /// Its median duration in A.
        median_a_ns Integer: median_a,
        /// Its median duration in B.
        median_b_ns Integer: median_b,
        /// Its mean duration in A.
        mean_a_ns Real: mean_a,
        /// Its mean duration in B.
        mean_b_ns Real: mean_b,
        /// The sum of its durations in A.
        total_a_ns Integer: total_a,
        /// The sum of its durations in B.
        total_b_ns Integer: total_b,
        /// The change of the median from A to B, where a positive number means slower.
        median_change_percent Real: change.median_change(),
        /// The change of the mean from A to B.
        mean_change_percent Real: change.mean_change(),
        /// The change that the verdict and `--fail-above` go by, which is that of the geometric mean
        /// of the middle 60% of the durations.
        tested_change_percent Real: change.test.map(|(share, _)| 100.0 * share),
        /// The p-value of that change, corrected for the number of comparisons.
        p Real: change.test.map(|(_, p)| p),
        /// What else differs between the traces, as a list of phrases.
        reasons Nested: Value::list(change.reasons.iter().map(String::as_str)),
        /// The name of the kernel that ran in A.
        kernel_a Text: kernel_a,
        /// The name of the kernel that ran in B.
        kernel_b Text: kernel_b,
    }
}

listing! {
    /// A row for the GPU time of the whole traces. Each rank and each GPU has one too, if both traces
    /// have the same number of them, and more than one.
    pub const TOTALS = "totals";

    pub fn total_row<'a>(total: &TotalChange) {
        let [before, after] = total.sums;
    } => {
        /// One of `total`, `rank` and `gpu`.
        kind Text: total.part.kind(),
        /// The part of the runs, such as `rank 1`, where a GPU is named as it is in B.
        name Text: total.part.to_string(),
        /// One of `slower`, `faster` and `within noise`.
        verdict Text: total.verdict().name(),
        /// How many of its launches have times in A.
        calls_a Integer: before.launches,
        /// How many have in B.
        calls_b Integer: after.launches,
        /// The sum of their durations in A.
        total_a_ns Integer: before.time,
        /// The sum of their durations in B.
        total_b_ns Integer: after.time,
        /// The change of that sum, which `--fail-above` goes by.
        change_percent Real: 100.0 * total.change(),
        /// The p-value of that change, corrected for the number of rows.
        p Real: total.p_value,
    }
}
