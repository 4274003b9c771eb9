//! `gemms`.

mod hand_off;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::gemms::{
    Coverage, Gemm, GemmStacks, Solutions, describe, find_solutions, ineffective_overrides, solve,
};
use hsatap_analysis::names::ShortNames;
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::tables::{
    GEMMS, Heading, Scope, definitions, gemm_row_with, gemms_in_full, or_dash,
};
use hsatap_analysis::units::{count, number, time};
use hsatap_tensile::library::Library;

use hsatap_tensile::peaks::{Peak, Peaks};

use self::hand_off::Tuner;
use crate::input::Selection;
use crate::print::layout::{Format, columns_help};
use crate::print::output::say;
use crate::print::printer::Printer;
use crate::print::stack::{print_stack, warn_if_stacks_are_lacking};
use crate::print::table::{Remark, cells, left, right};
use crate::print::tensile_name::explain;

const HEADINGS: &[Heading] = &[
    right("CALLS").of("calls"),
    right("TOTAL").of("total_ns"),
    right("MEDIAN").of("median_ns"),
    right("M").of("m"),
    right("N").of("n"),
    right("K").of("k"),
    right("BATCH").of("batch"),
    right("TFLOP/s").of("tflops"),
    right("GB/s").of("gb_per_s"),
    right("ROOF").of("roofline_share").meaning(
        "Its share of the roofline: the least time that the GPU's peaks allow, over its time.",
    ),
    right("TO SAVE").of("roofline_saving_ns"),
    right("WASTE")
        .of("edge_waste")
        .meaning("The share of the tiles' area that lies outside D."),
    right("WG/CU").of("workgroups").meaning(
        "How many workgroups the main kernel has, and how many compute units the GPU has.",
    ),
    right("SPLIT").of("split_k"),
    right("WAVES").of("waves_per_simd").meaning(
        "How many waves of the main kernel fit on one SIMD, and the most that any kernel's can.",
    ),
    left("KERNEL")
        .of("symbol")
        .meaning("The main kernel's short name: its types, transposes and tile."),
];

/// In a longer table, only the first rows get their details unless all are asked for.
const DETAILED_ROWS: usize = 5;

#[derive(Args)]
#[command(after_long_help = columns_help(&definitions::GEMMS, HEADINGS))]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// The Tensile library, for a trace from another machine (may be repeated)
    #[arg(long, value_name = "DIR")]
    library: Vec<PathBuf>,
    /// Give every row its hints, solutions and bench line, not only the first five
    #[arg(long)]
    details: bool,
    /// Show whole kernel names, and explain their parameters
    #[arg(long)]
    full_names: bool,
    /// Show the stacks that each GEMM was called from, if the trace has stacks
    #[arg(long)]
    stacks: bool,
    /// Print the problems as a file for the bench tools' --yaml
    #[arg(long, value_name = "TOOL", value_parser = ["rocblas", "hipblaslt", "any"])]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "any")]
    #[arg(conflicts_with = "format")]
    yaml: Option<String>,
    /// Print the problems as a file for a tuner, the costliest first
    #[arg(long, value_enum, value_name = "TUNER", ignore_case = true, conflicts_with_all = ["format", "yaml"])]
    to: Option<Tuner>,
    /// Only the N costliest
    #[arg(long, value_name = "N", conflicts_with = "limit")]
    top: Option<usize>,
    /// Replace published peaks: TYPE=TFLOP/s or memory=GB/s, such as f16=650,memory=4000
    #[arg(long, value_name = "PEAKS", value_delimiter = ',')]
    peak: Vec<Peak>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut given_libraries = Vec::new();
    for folder in &arguments.library {
        given_libraries.extend(Library::open_all(folder)?);
    }
    let selection = &arguments.selection;
    let trace = selection.open()?;
    let scope = Scope::new(&trace, selection.filter(&trace)?);
    let (mut gemms, stacks, coverage) = gemms_in_full(&scope)?;
    trace.clear_progress();

    // A library that the user gave must be readable. One that the trace names need not be.
    if !arguments.library.is_empty() {
        find_solutions(&mut gemms, &given_libraries)?;
    } else if let Err(error) = solve(&mut gemms, &trace) {
        say(format_args!("warning: {error}"));
    }

    let top = arguments.top.or(selection.layout.limit);
    if let Some(tool) = &arguments.yaml {
        return hand_off::print_yaml(&gemms, tool, top);
    }
    if let Some(tuner) = arguments.to {
        return hand_off::print_for(tuner, &gemms, top);
    }

    // Programs get the rows by total time. People get first what there is most to gain from.
    let peaks = Peaks::with(&arguments.peak);
    let is_table = selection.layout.format == Format::Table;
    if is_table {
        gemms.sort_by_cached_key(|gemm| Reverse(most_to_gain(gemm, &peaks)));
    }
    trace.warn_if_virtual(selection.layout.format)?;
    if arguments.stacks {
        warn_if_stacks_are_lacking(&trace);
    }
    print_gemms(&gemms, &peaks, &stacks, &scope.names, arguments)?;
    if is_table {
        explain_roofline(&gemms, &peaks, arguments);
    }
    // Of a part of a run, it cannot be said that no row of a file was used.
    if scope.filter == Filter::default() {
        for sentence in ineffective_overrides(&trace, &gemms) {
            say(format_args!("warning: {sentence}"));
        }
    }
    say_what_is_lacking(&gemms);
    say_what_is_undecoded(&coverage, is_table);
    Ok(())
}

/// The time that the roofline would save. With no roofline, nothing less than all can be ruled out.
fn most_to_gain(gemm: &Gemm, peaks: &Peaks) -> Option<u64> {
    let saving = gemm.roofline(peaks).map(|roofline| roofline.saving);
    saving.or(gemm.durations.total())
}

fn explain_roofline(gemms: &[Gemm], peaks: &Peaks, arguments: &Arguments) {
    let (judged, others): (Vec<_>, Vec<_>) = gemms
        .iter()
        .partition(|gemm| gemm.roofline(peaks).is_some());
    let products = BTreeSet::from_iter(judged.iter().filter_map(|gemm| Some(gemm.product()?.name)));
    if judged
        .iter()
        .any(|gemm| gemm.first.process.virtual_driver.is_some())
    {
        say("ROOF and TO SAVE mean nothing on the virtual GPU");
    } else if arguments.peak.is_empty() && !products.is_empty() {
        let names = Vec::from_iter(products).join(" and ");
        say(format_args!(
            "ROOF is by the published peaks of the {names}, which no kernel reaches"
        ));
    }
    if others.iter().any(|gemm| gemm.tflops().is_some()) {
        say(
            "rows with no ROOF lack a peak for their GPU or type; give --peak TYPE=TFLOP/s,memory=GB/s",
        );
    }
}

/// A table always ends with this, so that no GEMM is left out in silence.
fn say_what_is_undecoded(coverage: &Coverage, is_table: bool) {
    let shares = coverage.undecoded_shares();
    let percent = |share: f64| format!("{:.1}%", share * 100.0);
    if !shares.is_empty() {
        let all = percent(shares.iter().map(|(_, share)| share).sum());
        let parts = shares
            .iter()
            .map(|(maker, share)| format!("{maker} {}", percent(*share)));
        let parts = Vec::from_iter(parts).join(", ");
        say(format_args!(
            "{all} of GPU time is in kernels that look like GEMMs and were not decoded: {parts}"
        ));
    } else if is_table {
        say("no kernel that looks like a GEMM was left undecoded");
    }
}

fn print_gemms(
    gemms: &[Gemm],
    peaks: &Peaks,
    stacks: &GemmStacks,
    names: &ShortNames,
    arguments: &Arguments,
) -> io::Result<()> {
    let mut symbolizer = Symbolizer::default();
    let mut layout = arguments.selection.layout.widened_if(arguments.full_names);
    layout.limit = arguments.top.or(layout.limit);
    let mut printer = Printer::new(&layout, &GEMMS, HEADINGS)?;
    for (index, gemm) in gemms.iter().enumerate() {
        let name = match gemm.first.symbol() {
            Some(symbol) if arguments.full_names => symbol,
            symbol => names.of(symbol),
        };
        let row = || gemm_row_with(gemm, peaks, stacks, &mut symbolizer);
        printer.push(row, || table_row(gemm, peaks, name))?;
        if let Some(group) = gemm.group() {
            let problems = Vec::from_iter(group.iter().map(describe)).join(", ");
            print_detail(&mut printer, "group", &problems)?;
        } else if let Err(reason) = gemm.problem {
            print_detail(&mut printer, "unknown", reason)?;
        }
        let is_detailed = arguments.details || (index < DETAILED_ROWS && layout.columns.is_empty());
        if layout.format == Format::Table && is_detailed {
            print_details(&mut printer, gemm)?;
        }
        if arguments.stacks {
            for used in stacks.of(gemm, &mut symbolizer) {
                printer.remark(Remark::Name(format!("      {}", count(used.calls, "call"))))?;
                print_stack(&mut printer, symbolizer.readable(used.process, used.stack))?;
            }
        }
        if arguments.full_names {
            explain(&mut printer, name)?;
        }
    }
    printer.finish()
}

fn say_what_is_lacking(gemms: &[Gemm]) {
    // rocRoller's kernels are made while the program runs, and are in no library.
    let is_unsolved = |gemm: &&Gemm| {
        gemm.solutions.is_none() && !gemm.name.is_roller() && !gemm.first.process.is_imported()
    };
    if gemms.iter().any(Gemm::is_from_shapes) {
        say(
            "sizes come from the shapes of PyTorch's operators; M counts the result's columns, as in BLAS",
        );
    } else if gemms.iter().any(|gemm| gemm.first.process.is_imported()) {
        say(
            "an import has sizes only from PyTorch's profiler, with record_shapes=True and outside graphs",
        );
    }
    let unsolved = gemms.iter().filter(is_unsolved).count();
    if gemms.is_empty() {
        say("no Tensile GEMM kernel was launched; `hsatap kernels` lists those that were");
    } else if unsolved > 0 {
        let rows = count(unsolved as u64, "row");
        say(format_args!(
            "found no solution for {rows}; give the Tensile library with --library DIR"
        ));
    }
}

fn table_row(gemm: &Gemm, peaks: &Peaks, name: &str) -> Vec<String> {
    let roofline = gemm.roofline(peaks);
    let problem = gemm.problem.as_ref().ok();
    let waste = gemm
        .edge_waste()
        .map(|waste| format!("{:.0}%", waste * 100.0));
    let compute_units = or_dash(gemm.first.gpu.map(|gpu| gpu.compute_units));
    let waves = gemm
        .occupancy()
        .map(|occupancy| format!("{}/{}", occupancy.waves, occupancy.most));
    cells![
        number(gemm.calls),
        or_dash(gemm.durations.total().map(time)),
        or_dash(gemm.durations.median().map(time)),
        format_size(problem.map(|problem| problem.m)),
        format_size(problem.map(|problem| problem.n)),
        format_size(problem.and_then(|problem| problem.k)),
        format_size(problem.map(|problem| problem.batch)),
        or_dash(gemm.tflops().map(format_rate)),
        or_dash(gemm.bandwidth().map(format_rate)),
        or_dash(roofline.map(|roofline| format!("{:.0}%", roofline.share * 100.0))),
        or_dash(roofline.map(|roofline| time(roofline.saving))),
        or_dash(waste),
        format!(
            "{}/{compute_units}",
            or_dash(gemm.first.has_sizes().then(|| gemm.workgroups()))
        ),
        gemm.tuning.split_k,
        or_dash(waves),
        name,
    ]
}

fn format_rate(rate: f64) -> String {
    if rate < 1.0 {
        format!("{rate:.4}")
    } else {
        format!("{rate:.1}")
    }
}

fn format_size(size: Option<u32>) -> String {
    size.map_or("?".into(), |size| size.to_string())
}

fn print_details(printer: &mut Printer, gemm: &Gemm) -> io::Result<()> {
    let hints = gemm.hints();
    if !hints.is_empty() {
        print_detail(printer, "why slow", &hints.join("; "))?;
    }
    if let Some(solutions) = &gemm.solutions {
        print_solutions(printer, solutions)?;
    }
    if let Some(bench) = gemm.bench() {
        printer.remark(Remark::Command(format!("      repeat: {}", bench.line())))?;
    }
    Ok(())
}

fn print_solutions(printer: &mut Printer, solutions: &Solutions) -> io::Result<()> {
    let numbers = alternatives(&solutions.numbers);
    let files = alternatives(solutions.files.iter().map(|file| file.display()));
    print_detail(printer, "solution", &format!("{numbers} in {files}"))?;

    if !solutions.logic.is_empty() {
        let places = solutions
            .logic
            .iter()
            .map(|(file, position)| format!("{file}, solution {position}"));
        print_detail(printer, "logic", &alternatives(places))?;
    }
    Ok(())
}

fn alternatives(items: impl IntoIterator<Item = impl ToString>) -> String {
    let texts = items.into_iter().map(|item| item.to_string());
    Vec::from_iter(texts).join(" or ")
}

fn print_detail(printer: &mut Printer, label: &str, text: &str) -> io::Result<()> {
    printer.remark(Remark::Prose(format!("      {label}: {text}")))
}
