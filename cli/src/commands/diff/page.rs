//! A comparison of two runs for people, as text or as Markdown.

use std::io::{self, Write};

use console::Style;
use hsatap_analysis::answers::diff::{
    Change, Difference, FALSE_ALARM_RATE, LEAST_CHANGE, TotalChange, Verdict,
};
use hsatap_analysis::tables::{Heading, or_dash};
use hsatap_analysis::units::{count, time};

use crate::print::output::{clean, line};
use crate::print::table::{Remark, Table, cells, left, print_title, right};
use crate::print::terminal::{BAD, DOUBTFUL, GOOD, paragraph};

pub const HEADINGS: &[Heading] = &[
    left("VERDICT").of("verdict"),
    right("MEDIAN A").of("median_a_ns"),
    right("MEDIAN B").of("median_b_ns"),
    right("MEDIAN").of("median_change_percent"),
    right("MEAN").of("mean_change_percent"),
    right("CALLS").meaning("How many times it ran, in A and then in B if that differs."),
    left("KERNEL OR PROBLEM")
        .meaning("Its short name. What else differs between the traces is under it."),
];
pub const TOTAL_HEADINGS: &[Heading] = &[
    left("VERDICT").of("verdict"),
    right("GPU TIME A").of("total_a_ns"),
    right("GPU TIME B").of("total_b_ns"),
    right("CHANGE").of("change_percent"),
    left("PART").of("name"),
];
const MARKDOWN_TOTALS_HEADER: &str = "\
| Verdict | GPU time A | GPU time B | Change | Part |
|---|--:|--:|--:|---|";
const MARKDOWN_HEADER: &str = "\
| Verdict | Median A | Median B | Median | Mean | Calls | Kernel or problem | Likely reason |
|---|--:|--:|--:|--:|--:|---|---|";
const REASON_LIMIT: usize = 5;

pub struct Page {
    totals: Vec<String>,
    /// The rows of [`TOTAL_HEADINGS`].
    parts: Vec<Vec<String>>,
    /// Those of [`HEADINGS`], each with its reasons as one more cell.
    rows: Vec<Vec<String>>,
    footnote: String,
}

impl Page {
    /// Every part, and no kernel.
    pub fn of_totals(difference: &Difference, notice: Option<String>) -> Self {
        Self {
            totals: Vec::from_iter(notice),
            parts: difference.totals.iter().map(part_row).collect(),
            rows: Vec::new(),
            footnote: rule(),
        }
    }

    /// The parts that changed, and `top` kernels or problems of each verdict.
    pub fn new(difference: &Difference, top: usize, notice: Option<String>) -> Self {
        let changes = &difference.changes;
        let mut parts = Vec::from_iter(&difference.totals);
        parts.retain(|part| part.verdict() != Verdict::WithinNoise);
        parts.sort_by(|left, right| right.change().total_cmp(&left.change()));
        let mut totals = headlines(changes);
        totals.extend(notice);

        // What did not change is shown only if there is nothing else to show.
        let is_news = |change: &Change| change.verdict() < Verdict::TooFew;
        let has_news = changes.iter().any(is_news);
        let mut rows = Vec::new();
        for group in changes.chunk_by(|a, b| a.verdict() == b.verdict()) {
            if !has_news || is_news(&group[0]) {
                rows.extend(group.iter().take(top).map(table_row));
            }
        }

        let footnote = format!("{} of {} shown. {}", rows.len(), changes.len(), rule());
        Self {
            totals,
            parts: parts.into_iter().take(top).map(part_row).collect(),
            rows,
            footnote,
        }
    }

    pub fn print_text(&self, out: &mut impl Write, title: &str, limit: usize) -> io::Result<()> {
        paragraph(out, title, limit)?;
        for total in &self.totals {
            paragraph(out, total, limit)?;
        }
        let mut table = Table::new(TOTAL_HEADINGS, limit);
        table.style_first_column(style_of);
        table.print_section(out, "The whole, ranks and GPUs", &self.parts)?;

        if !self.rows.is_empty() {
            print_title(out, "Kernels and problems", limit)?;
            self.print_kernels(out, limit)?;
        }
        writeln!(out)?;
        paragraph(out, &self.footnote, limit)
    }

    fn print_kernels(&self, out: &mut impl Write, limit: usize) -> io::Result<()> {
        let mut table = Table::new(HEADINGS, limit);
        table.style_first_column(style_of);
        for row in &self.rows {
            let (cells, reasons) = row.split_at(HEADINGS.len());
            table.push(out, cells)?;
            for reason in reasons.iter().filter(|reason| !reason.is_empty()) {
                table.remark(out, Remark::Prose(format!("      likely reason: {reason}")))?;
            }
        }
        table.finish(out)
    }

    pub fn print_markdown(&self, out: &mut impl Write) -> io::Result<()> {
        for total in &self.totals {
            line(out, format_args!("- {total}"))?;
        }
        print_markdown_table(
            out,
            MARKDOWN_TOTALS_HEADER,
            &self.parts,
            TOTAL_HEADINGS.len() - 1,
        )?;
        print_markdown_table(out, MARKDOWN_HEADER, &self.rows, HEADINGS.len() - 1)?;
        writeln!(out, "\n{}", self.footnote)
    }
}

/// The columns from `first_free_text` on hold text from the traces.
fn print_markdown_table(
    out: &mut impl Write,
    header: &str,
    rows: &[Vec<String>],
    first_free_text: usize,
) -> io::Result<()> {
    if !rows.is_empty() {
        writeln!(out, "\n{header}")?;
    }
    for row in rows {
        let mut cells = row.clone();
        for cell in &mut cells[first_free_text..] {
            *cell = markdown_code(cell);
        }
        writeln!(out, "| {} |", cells.join(" | "))?;
    }
    Ok(())
}

fn headlines(changes: &[Change]) -> Vec<String> {
    vec![
        verdict_counts(changes),
        gpu_time(changes),
        typical_change(changes),
    ]
}

/// The sentences with which the HTML page sums a comparison up.
pub fn remarks(difference: &Difference, skip: u64) -> Vec<String> {
    let mut remarks = headlines(&difference.changes);
    remarks.push(rule());
    if skip > 0 {
        remarks.push(format!(
            "The comparison leaves out the first {} of each kernel. The timeline and each run's own \
             figures have them all.",
            count(skip, "launch")
        ));
    }
    remarks
}

fn rule() -> String {
    format!(
        "A change counts if it is at least {}%, and has p < {FALSE_ALARM_RATE} after allowing for \
         every comparison.",
        100.0 * LEAST_CHANGE
    )
}

fn style_of(verdict: &str) -> Style {
    match verdict {
        "slower" => BAD,
        "faster" => GOOD,
        "new" | "gone" => DOUBTFUL,
        _ => Style::new(),
    }
}

fn part_row(total: &TotalChange) -> Vec<String> {
    let [before, after] = total.sums;
    cells![
        total.verdict().name(),
        time(before.time),
        time(after.time),
        signed_percent(100.0 * total.change()),
        total.part
    ]
}

fn table_row(change: &Change) -> Vec<String> {
    let [median_a, median_b] = change.both(|side| side.durations.median().map(time));
    let [calls_a, calls_b] = change.both(|side| Some(side.calls));
    let calls = if calls_a == calls_b {
        or_dash(calls_a)
    } else {
        format!("{} -> {}", or_dash(calls_a), or_dash(calls_b))
    };
    let has_changed = matches!(change.verdict(), Verdict::Slower | Verdict::Faster);
    let reasons = if has_changed && change.reasons.is_empty() {
        "none in the traces".into()
    } else {
        change.reasons[..change.reasons.len().min(REASON_LIMIT)].join("; ")
    };
    cells![
        change.verdict().name(),
        or_dash(median_a),
        or_dash(median_b),
        or_dash(change.median_change().map(signed_percent)),
        or_dash(change.mean_change().map(signed_percent)),
        calls,
        change.label,
        reasons
    ]
}

fn signed_percent(percent: f64) -> String {
    format!("{percent:+.1}%")
}

fn verdict_counts(changes: &[Change]) -> String {
    let mut phrases = Vec::new();
    for verdict in Verdict::ALL {
        let count = changes
            .iter()
            .filter(|change| change.verdict() == verdict)
            .count();
        if verdict != Verdict::TooFew {
            phrases.push(format!("{count} {}", verdict.name()));
        } else if count > 0 {
            phrases.push(format!("{count} with too few launches to tell"));
        }
    }
    phrases.join(", ")
}

fn gpu_time(changes: &[Change]) -> String {
    let mut before = 0_u64;
    let mut after = 0_u64;
    for change in changes {
        let [total_a, total_b] = change.both(|side| side.durations.total());
        before = before.saturating_add(total_a.unwrap_or(0));
        after = after.saturating_add(total_b.unwrap_or(0));
    }
    let percent = 100.0 * (after as f64 / before.max(1) as f64 - 1.0);
    format!(
        "GPU time: {} -> {} ({})",
        time(before),
        time(after),
        signed_percent(percent)
    )
}

fn typical_change(changes: &[Change]) -> String {
    describe_percents(changes.iter().filter_map(Change::median_change).collect())
}

/// The mean is geometric, so that twice as slow and twice as fast cancel.
fn describe_percents(mut percents: Vec<f64>) -> String {
    // A time that fell to 0 has no logarithm.
    percents.retain(|percent| *percent > -100.0);
    if percents.is_empty() {
        return "Nothing is in both traces".into();
    }
    percents.sort_by(f64::total_cmp);

    let count = percents.len();
    let log_sum: f64 = percents
        .iter()
        .map(|percent| (percent / 100.0).ln_1p())
        .sum();
    let mean = signed_percent((log_sum / count as f64).exp_m1() * 100.0);
    let median = signed_percent((percents[count / 2] + percents[(count - 1) / 2]) / 2.0);
    format!("Over the {count} in both: mean change {mean}, median change {median}")
}

/// Text that a Markdown table shows as it is, and that links to nobody.
fn markdown_code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let text = clean(text).replace('|', "\\|");
    let backtick_runs = text.split(|letter| letter != '`');
    let longest_run = backtick_runs.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    format!("{fence} {text} {fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_change_is_geometric() {
        assert_eq!(
            describe_percents(vec![300.0, -100.0, 0.0]),
            "Over the 2 in both: mean change +100.0%, median change +150.0%"
        );
        assert_eq!(describe_percents(Vec::new()), "Nothing is in both traces");
    }

    #[test]
    fn a_name_cannot_leave_its_markdown_cell() {
        assert_eq!(markdown_code("@someone"), "` @someone `");
        assert_eq!(markdown_code("a|b``c\n"), r"``` a\|b``c\n ```");
        assert_eq!(markdown_code(""), "");
    }
}
