//! `kernels`.

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hsatap_analysis::answers::places::By;
use hsatap_analysis::kernels::KernelUse;
use hsatap_analysis::statistics::Distribution;
use hsatap_analysis::tables::{
    Heading, KERNELS, Scope, definitions, kernel_row, kernels_of, or_dash,
};
use hsatap_analysis::units::{number, time};

use crate::input::Selection;
use crate::print::layout::columns_help;
use crate::print::printer::Printer;
use crate::print::table::{Remark, cells, left, right};
use crate::print::tensile_name::explain;
use crate::print::words::{kernel_name, percentage};

const HEADINGS: &[Heading] = &[
    right("CALLS").of("calls"),
    right("TOTAL").of("total_ns"),
    right("MEDIAN").of("median_ns"),
    right("SPREAD")
        .meaning("The distance between the quartiles of its durations, as a share of the median."),
    right("VGPR").of("vgprs"),
    right("SGPR").of("sgprs"),
    right("LDS").of("lds"),
    right("SCRATCH").of("scratch"),
    right("OBJECT")
        .of("object")
        .meaning("The number of its code object, whose file is named under the table."),
    left("KERNEL")
        .of("name")
        .meaning("Its short name, which has what tells it from the other kernels."),
];

#[derive(Args)]
#[command(after_long_help = columns_help(&definitions::KERNELS, HEADINGS))]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Show whole names, and explain the parameters in Tensile's
    #[arg(long)]
    full_names: bool,
    /// Sum the time by the line or function that launched the kernels, or by ROCTx range
    ///
    /// The line is that of the innermost Python frame outside site-packages and Python's own
    /// library. It needs a trace that was recorded with --stacks.
    #[arg(
        long,
        value_name = "WHAT",
        ignore_case = true,
        conflicts_with = "full_names"
    )]
    #[arg(value_parser = PossibleValuesParser::new(By::NAMES).try_map(|name| By::named(&name).ok_or("unknown")))]
    by: Option<By>,
    /// With --by, count installed files whose path contains this as your own, such as vllm (may be
    /// repeated)
    #[arg(long, value_name = "TEXT", requires = "by")]
    own: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let selection = &arguments.selection;
    let trace = selection.open()?;
    if let Some(by) = arguments.by {
        return super::kernels_by::run(&trace, selection, by, &arguments.own);
    }
    let scope = Scope::new(&trace, selection.filter(&trace)?);
    let kernels = kernels_of(&scope)?;
    trace.clear_progress();
    trace.warn_if_virtual(selection.layout.format)?;

    let layout = selection.layout.widened_if(arguments.full_names);
    let mut printer = Printer::new(&layout, &KERNELS, HEADINGS)?;
    // The paths of code objects are long, so the table has numbers, and the paths come after it.
    let mut objects = Vec::new();
    for kernel in &kernels {
        let launch = &kernel.first;
        let object = launch
            .object_label()
            .map(|label| footnote_number(&mut objects, label));
        let name = kernel_name(launch, &scope.names, arguments.full_names);
        printer.push(|| kernel_row(kernel), || table_row(kernel, object, name))?;

        let Some(symbol) = launch.symbol() else {
            continue;
        };
        if arguments.full_names {
            explain(&mut printer, symbol)?;
        } else if name.starts_with("gemm ") {
            printer.remark(Remark::Name(format!("       {symbol}")))?;
        }
    }

    let mut footnotes = Vec::new();
    if !objects.is_empty() {
        footnotes.push(Remark::Name(String::new()));
    }
    for (number, label) in (1..).zip(objects) {
        footnotes.push(Remark::Name(format!("object {number}: {label}")));
    }
    Ok(printer.finish_with(footnotes)?)
}

/// A note's number, from 1. A new one is added to the list.
fn footnote_number<T: PartialEq>(notes: &mut Vec<T>, note: T) -> usize {
    if let Some(index) = notes.iter().position(|known| *known == note) {
        return index + 1;
    }
    notes.push(note);
    notes.len()
}

fn table_row(kernel: &KernelUse, object: Option<usize>, name: &str) -> Vec<String> {
    cells![
        number(kernel.calls),
        or_dash(kernel.durations.total().map(time)),
        or_dash(kernel.durations.median().map(time)),
        or_dash(spread(&kernel.durations)),
        or_dash(kernel.vgprs()),
        or_dash(kernel.sgprs()),
        kernel.lds,
        kernel.scratch,
        or_dash(object),
        name,
    ]
}

/// The quartiles' distance as a share of the median.
fn spread(durations: &Distribution) -> Option<String> {
    let distance = durations.quantile(0.75)? - durations.quantile(0.25)?;
    Some(percentage(distance, durations.quantile(0.5)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_keeps_its_number() {
        let mut notes = Vec::new();
        let numbers = ["a", "b", "a", "c"].map(|label| footnote_number(&mut notes, label));
        assert_eq!(numbers, [1, 2, 1, 3]);
    }

    #[test]
    fn an_outlier_does_not_widen_the_spread() {
        let mut durations = Distribution::default();
        assert_eq!(spread(&durations), None);
        for duration in [90, 90, 90, 100, 100, 110, 110, 110, 5000] {
            durations.add(duration);
        }
        assert_eq!(spread(&durations).unwrap(), "20.0%");
    }
}
