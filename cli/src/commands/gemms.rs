//! `gemms`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::gemms::{Gemm, Gemms, find_solutions, libraries_of};
use hsatap_analysis::listing::{GEMMS, gemm_row};
use hsatap_analysis::names::ShortNames;
use hsatap_analysis::units::{count, number, time};
use hsatap_analysis::walk::{Calls, Event};
use hsatap_tensile::library::Library;

use crate::commands::listings::explain;
use crate::commands::selection::{Opened, Selection};
use crate::print::output::{self, Format, Printer, cells, or_dash, say};

/// In a longer table, only the first rows get their details unless all are asked for.
const DETAILED_ROWS: usize = 5;

#[derive(Args)]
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
    /// Print the problems as a file for the bench tools' --yaml
    #[arg(long, value_name = "TOOL", num_args = 0..=1, require_equals = true, default_missing_value = "any", conflicts_with = "format")]
    #[arg(value_parser = ["rocblas", "hipblaslt", "any"])]
    yaml: Option<String>,
}

/// The GEMMs of a trace. Filters on names apply to the main kernel, so that no call loses a helper.
pub fn collect<'t>(
    trace: &'t Opened,
    filter: &Filter,
    names: &ShortNames,
) -> Result<Vec<Gemm<'t>>> {
    let mut gemms = Gemms::default();
    trace.walk_some(filter, Calls::ByEnd, |_, event| {
        if let Event::Launch(launch) = event
            && filter.work(&launch.origin, launch.ending)
        {
            gemms.add(launch);
        }
        Ok(())
    })?;
    let mut gemms = gemms.finish();
    gemms.retain(|gemm| filter.launch(&gemm.first, names));
    Ok(gemms)
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let given = arguments
        .library
        .iter()
        .map(|folder| Library::open_all(folder))
        .collect::<Result<Vec<_>, _>>()?;
    let (trace, filter) = arguments.selection.open(false)?;
    let (names, format) = (ShortNames::new(&[&trace]), arguments.selection.format);
    let mut gemms = collect(&trace, &filter, &names)?;
    if !given.is_empty() {
        find_solutions(&mut gemms, &Vec::from_iter(given.into_iter().flatten()))?;
    } else if let Err(error) = find_solutions(&mut gemms, &libraries_of(&trace)) {
        say(format_args!("warning: {error}"));
    }
    if let Some(tool) = &arguments.yaml {
        return yaml(&gemms, tool);
    }
    trace.warn_if_virtual(format)?;
    let mut printer = Printer::new(
        format,
        &GEMMS,
        "CALLS,TOTAL,MEDIAN,TFLOP/s,GB/s,M,N,K,BATCH,WASTE,WG/CU,SPLIT,WAVES,<KERNEL",
    )?;
    for (place, gemm) in gemms.iter().enumerate() {
        let name = gemm
            .first
            .symbol()
            .filter(|_| arguments.full_names)
            .unwrap_or(names.of(gemm.first.symbol()));
        printer.push(|| gemm_row(gemm), || row(gemm, name))?;
        if let Err(reason) = gemm.problem {
            printer.remark(format_args!("      unknown: {reason}"))?;
        }
        if format == Format::Table && (arguments.details || place < DETAILED_ROWS) {
            details(&mut printer, gemm)?;
        }
        if arguments.full_names {
            explain(&mut printer, name)?;
        }
    }
    printer.finish()?;
    match gemms.iter().filter(|gemm| gemm.solutions.is_none()).count() {
        _ if gemms.is_empty() => {
            say("no Tensile GEMM kernel was launched; `hsatap kernels` lists those that were")
        }
        0 => {}
        lacking => say(format_args!(
            "found no solution for {}; give the Tensile library with --library DIR",
            count(lacking as u64, "row")
        )),
    }
    Ok(())
}

fn row(gemm: &Gemm, name: &str) -> Vec<String> {
    let problem = gemm.problem.as_ref().ok();
    let size = |size: Option<u32>| size.map_or("?".into(), |size| size.to_string());
    let rate = |rate: Option<f64>| {
        or_dash(rate.map(|rate| format!("{rate:.*}", if rate < 1.0 { 4 } else { 1 })))
    };
    cells![
        number(gemm.calls),
        or_dash(gemm.durations.total().map(time)),
        or_dash(gemm.durations.median().map(time)),
        rate(gemm.tflops()),
        rate(gemm.bandwidth()),
        size(problem.map(|problem| problem.m)),
        size(problem.map(|problem| problem.n)),
        size(problem.and_then(|problem| problem.k)),
        size(problem.map(|problem| problem.batch)),
        or_dash(
            gemm.edge_waste()
                .map(|waste| format!("{:.0}%", waste * 100.0))
        ),
        format!(
            "{}/{}",
            gemm.workgroups(),
            or_dash(gemm.first.gpu.map(|gpu| gpu.compute_units))
        ),
        gemm.tuning.split_k,
        or_dash(
            gemm.occupancy()
                .map(|occupancy| format!("{}/{}", occupancy.waves, occupancy.most))
        ),
        name,
    ]
}

fn details(printer: &mut Printer, gemm: &Gemm) -> io::Result<()> {
    let hints = Some(gemm.hints().join("; ")).filter(|hints| !hints.is_empty());
    let solutions = gemm.solutions.as_ref().map(|found| {
        let numbers: Vec<String> = found.numbers.iter().map(i64::to_string).collect();
        let files: Vec<String> = found
            .files
            .iter()
            .map(|file| file.display().to_string())
            .collect();
        format!("{} in {}", numbers.join(" or "), files.join(" or "))
    });
    let logic = gemm
        .solutions
        .iter()
        .flat_map(|found| &found.logic)
        .map(|(file, position)| format!("{file}, solution {position}"));
    let logic = Some(logic.collect::<Vec<_>>().join(" or ")).filter(|logic| !logic.is_empty());
    let lines = [
        ("why slow", hints),
        ("solution", solutions),
        ("logic", logic),
        ("repeat", gemm.bench().map(|bench| bench.line())),
    ];
    lines
        .into_iter()
        .filter_map(|(label, text)| Some(format!("      {label}: {}", text?)))
        .try_for_each(|line| printer.remark(line))
}

fn yaml(gemms: &[Gemm], tool: &str) -> Result<()> {
    let all: Vec<_> = gemms.iter().filter_map(Gemm::bench).collect();
    if all.len() < gemms.len() {
        say(format_args!(
            "left out {} that could not be decoded",
            count((gemms.len() - all.len()) as u64, "problem")
        ));
    }
    let chosen: Vec<_> = all
        .iter()
        .filter(|bench| tool == "any" || bench.tool.starts_with(tool))
        .collect();
    let Some(first) = chosen.first() else {
        bail!("the trace has no problem for that bench tool")
    };
    if chosen.iter().any(|bench| bench.tool != first.tool) {
        bail!(
            "the trace has problems of both libraries; choose --yaml=rocblas or --yaml=hipblaslt"
        );
    }
    let (mut out, mut seen) = (output::stdout(), BTreeSet::new());
    writeln!(out, "# For {} --yaml", first.tool)?;
    chosen
        .iter()
        .map(|bench| bench.yaml())
        .filter(|item| seen.insert(item.clone()))
        .try_for_each(|item| writeln!(out, "{item}"))?;
    Ok(out.flush()?)
}
