//! Phrases that several commands print.

use hsatap_analysis::launch::{Launch, args_text};
use hsatap_analysis::names::ShortNames;
use hsatap_analysis::survey::Survey;
use hsatap_analysis::units::count;

/// Calls that are nested deeper are indented no further.
const INDENT_LIMIT: u32 = 16;

/// How much a survey holds, such as `12 calls, 1 launch, 2 copies in 1 process`.
pub fn contents(survey: &Survey) -> String {
    let calls = count(survey.sum(|activity| activity.calls), "call");
    let launches = count(survey.sum(|activity| activity.launches), "launch");
    let copies = count(survey.sum(|activity| activity.transfers), "copy");
    let processes = count(survey.processes.len() as u64, "process");
    format!("{calls}, {launches}, {copies} in {processes}")
}

/// The sizes of a grid or a workgroup, such as `256x4`. Trailing sizes of 1 are left out.
pub fn dimensions(sizes: [impl Into<u64>; 3]) -> String {
    match sizes.map(Into::into) {
        [x, 1, 1] => format!("{x}"),
        [x, y, 1] => format!("{x}x{y}"),
        [x, y, z] => format!("{x}x{y}x{z}"),
    }
}

/// The spaces in front of a call that is nested in `depth` others.
pub fn indent(depth: u32) -> String {
    "  ".repeat(depth.min(INDENT_LIMIT) as usize)
}

/// A launch's kernel, by its whole name or by its short one.
pub fn kernel_name<'a>(launch: &'a Launch, names: &'a ShortNames, in_full: bool) -> &'a str {
    match launch.name() {
        Some(name) if in_full => name,
        _ => names.of(launch.symbol()),
    }
}

/// A kernel's name with the arguments of a launch, if they were recorded.
pub fn with_args(name: &str, launch: &Launch) -> String {
    let args = args_text(&launch.args(), &launch.pointer_args());
    if args.is_empty() {
        name.into()
    } else {
        format!("{name}  {args}")
    }
}

/// A part of a whole, such as `12.5%`. A part of nothing is `0.0%`.
pub fn percentage(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 * 100.0 / whole.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trailing_ones_are_left_out_of_dimensions() {
        assert_eq!(dimensions([1_u32, 1, 1]), "1");
        assert_eq!(dimensions([256_u32, 4, 1]), "256x4");
        assert_eq!(dimensions([1_u16, 1, 2]), "1x1x2");
    }

    #[test]
    fn a_percentage_of_nothing_is_a_number() {
        assert_eq!(percentage(1, 8), "12.5%");
        assert_eq!(percentage(0, 0), "0.0%");
    }
}
