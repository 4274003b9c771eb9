//! `gemms`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use hsatap_analysis::gemms::{Gemm, GemmStacks, Solutions, find_solutions, libraries_of};
use hsatap_analysis::names::ShortNames;
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::tables::{
    GEMMS, Heading, Scope, definitions, gemm_row_with_stacks, gemms_with_stacks_of, or_dash,
};
use hsatap_analysis::units::{count, number, time};
use hsatap_tensile::library::Library;

use crate::input::Selection;
use crate::print::layout::{Format, columns_help};
use crate::print::output::{self, say};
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
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut given_libraries = Vec::new();
    for folder in &arguments.library {
        given_libraries.extend(Library::open_all(folder)?);
    }
    let selection = &arguments.selection;
    let trace = selection.open()?;
    let scope = Scope::new(&trace, selection.filter(&trace)?);
    let (mut gemms, stacks) = gemms_with_stacks_of(&scope)?;
    trace.clear_progress();

    // A library that the user gave must be readable. One that the trace names need not be.
    if !arguments.library.is_empty() {
        find_solutions(&mut gemms, &given_libraries)?;
    } else if let Err(error) = find_solutions(&mut gemms, &libraries_of(&trace)) {
        say(format_args!("warning: {error}"));
    }

    if let Some(tool) = &arguments.yaml {
        return print_yaml(&gemms, tool);
    }
    trace.warn_if_virtual(selection.layout.format)?;
    if arguments.stacks {
        warn_if_stacks_are_lacking(&trace);
    }
    print_gemms(&gemms, &stacks, &scope.names, arguments)?;
    say_what_is_lacking(&gemms);
    Ok(())
}

fn print_gemms(
    gemms: &[Gemm],
    stacks: &GemmStacks,
    names: &ShortNames,
    arguments: &Arguments,
) -> io::Result<()> {
    let mut symbolizer = Symbolizer::default();
    let layout = arguments.selection.layout.widened_if(arguments.full_names);
    let mut printer = Printer::new(&layout, &GEMMS, HEADINGS)?;
    for (index, gemm) in gemms.iter().enumerate() {
        let name = match gemm.first.symbol() {
            Some(symbol) if arguments.full_names => symbol,
            symbol => names.of(symbol),
        };
        let row = || gemm_row_with_stacks(gemm, stacks, &mut symbolizer);
        printer.push(row, || table_row(gemm, name))?;
        if let Err(reason) = gemm.problem {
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
    let unsolved = gemms.iter().filter(|gemm| gemm.solutions.is_none()).count();
    if gemms.is_empty() {
        say("no Tensile GEMM kernel was launched; `hsatap kernels` lists those that were");
    } else if unsolved > 0 {
        let rows = count(unsolved as u64, "row");
        say(format_args!(
            "found no solution for {rows}; give the Tensile library with --library DIR"
        ));
    }
}

fn table_row(gemm: &Gemm, name: &str) -> Vec<String> {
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
        or_dash(waste),
        format!("{}/{compute_units}", gemm.workgroups()),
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

/// Prints each problem of one bench tool once. With `any`, the trace must have only one tool's.
fn print_yaml(gemms: &[Gemm], tool: &str) -> Result<()> {
    let mut benches = Vec::from_iter(gemms.iter().filter_map(Gemm::bench));
    let undecoded = gemms.len() - benches.len();
    if undecoded > 0 {
        let problems = count(undecoded as u64, "problem");
        say(format_args!(
            "left out {problems} that could not be decoded"
        ));
    }

    benches.retain(|bench| tool == "any" || bench.tool.starts_with(tool));
    let Some(first) = benches.first() else {
        bail!("the trace has no problem for that bench tool")
    };
    ensure!(
        benches.iter().all(|bench| bench.tool == first.tool),
        "the trace has problems of both libraries; choose --yaml=rocblas or --yaml=hipblaslt"
    );

    let mut out = output::stdout();
    writeln!(out, "# For {} --yaml", first.tool)?;
    let mut printed = BTreeSet::new();
    for bench in &benches {
        let item = bench.yaml();
        if !printed.contains(&item) {
            writeln!(out, "{item}")?;
            printed.insert(item);
        }
    }
    Ok(out.flush()?)
}
