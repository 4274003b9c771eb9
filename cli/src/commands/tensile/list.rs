//! `tensile list`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use hsatap_analysis::tables::Cell::Plain;
use hsatap_analysis::tables::libraries::{
    PROBLEM_TYPES, ProblemTypes, SOLUTIONS, SolutionFilter, SolutionGroup, each_solution_group,
    solution_row,
};
use hsatap_analysis::tables::{Heading, TextColumn};
use hsatap_analysis::units::count;
use hsatap_tensile::library::{Library, Numbering, Solution};
use hsatap_tensile::name;
use indicatif::ProgressBar;

use crate::print::layout::{Layout, headings_help};
use crate::print::output::progress;
use crate::print::printer::{Printer, View, ViewPrinter};
use crate::print::table::{cells, left, right};
use crate::print::tensile_name::explain;

const PROBLEM_TYPE_VIEW: View = View {
    definition: &PROBLEM_TYPES,
    columns: &[
        TextColumn::left("TARGET", Plain("target")),
        TextColumn::left("OPERATION", Plain("operation")),
        TextColumn::left("A", Plain("a_type")),
        TextColumn::left("B", Plain("b_type")),
        TextColumn::left("D", Plain("d_type")),
        TextColumn::right("SOLUTIONS", Plain("solutions")),
        TextColumn::right("FILES", Plain("files")),
    ],
};

const SOLUTION_HEADINGS: &[Heading] = &[
    right("INDEX").of("index"),
    right("IN LIBRARY").of("library_index"),
    left("TARGET")
        .of("targets")
        .meaning("The GPU that it serves, or how many it does."),
    right("SPLIT").of("split_k"),
    left("KERNEL").of("symbol"),
    left("FILE").of("file"),
];

#[derive(Args)]
#[command(after_long_help = columns_help())]
pub struct Arguments {
    /// The library's folder
    folder: PathBuf,
    /// List every solution
    #[arg(long)]
    solutions: bool,
    /// List the solutions with this index, as the bench tools or the library number them
    #[arg(long, allow_negative_numbers = true, value_delimiter = ',')]
    index: Vec<i64>,
    /// List the solutions whose kernel's name contains this, or matches it with * and ?
    #[arg(long, value_name = "PATTERN")]
    kernel: Vec<String>,
    /// Only these targets
    #[arg(long, value_name = "GFX", value_delimiter = ',')]
    target: Vec<String>,
    /// Show whole kernel names, and explain their parameters
    #[arg(long)]
    full_names: bool,
    #[command(flatten)]
    layout: Layout,
}

fn columns_help() -> String {
    let solutions = headings_help(
        "The columns for solutions",
        Some(&SOLUTIONS),
        SOLUTION_HEADINGS,
    );
    format!("{}\n{solutions}", PROBLEM_TYPE_VIEW.help())
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.solutions || !arguments.index.is_empty() || !arguments.kernel.is_empty() {
        list_solutions(arguments)
    } else {
        list_problem_types(arguments)
    }
}

/// Calls `visit` with the solutions for the wanted targets, in each library of the folder.
fn each_group(
    arguments: &Arguments,
    mut visit: impl FnMut(&Library, &SolutionGroup) -> Result<()>,
) -> Result<()> {
    let targets = &arguments.target;
    let mut has_wanted_target = false;
    for library in Library::open_all(&arguments.folder)? {
        // A list of every solution is printed as it is read, which a bar would disturb.
        let bar = if arguments.solutions {
            ProgressBar::hidden()
        } else {
            // The code objects, `.co` and `.hsaco`, are not read.
            let documents = library.files.iter().filter(|file| !file.ends_with("co"));
            progress("reading", documents.count() as u64)
        };
        has_wanted_target |= each_solution_group(
            &library,
            targets,
            || bar.inc(1),
            |group| visit(&library, group),
        )?;
    }
    ensure!(
        has_wanted_target || targets.is_empty(),
        "{}: it has nothing for {}",
        arguments.folder.display(),
        targets.join(" or ")
    );
    Ok(())
}

fn list_problem_types(arguments: &Arguments) -> Result<()> {
    let mut problem_types = ProblemTypes::default();
    each_group(arguments, |_library, group| {
        problem_types.add(group);
        Ok(())
    })?;

    let mut printer = ViewPrinter::new(&arguments.layout, PROBLEM_TYPE_VIEW)?;
    for row in problem_types.rows() {
        printer.push(row)?;
    }
    Ok(printer.finish()?)
}

fn list_solutions(arguments: &Arguments) -> Result<()> {
    let filter = SolutionFilter::new(&arguments.kernel, &arguments.index);
    let layout = arguments.layout.widened_if(arguments.full_names);
    let mut printer = Printer::new(&layout, &SOLUTIONS.listing, SOLUTION_HEADINGS)?;
    // To find a library's numbering takes a look at the disk, so it is done once for each.
    let mut numberings = BTreeMap::new();
    let mut has_match = false;

    each_group(arguments, |library, group| {
        let numbering = *numberings
            .entry(library.folder.clone())
            .or_insert_with(|| library.numbering());
        for solution in group.solutions {
            if !filter.passes(solution, numbering) {
                continue;
            }
            has_match = true;
            printer.push(
                || solution_row(group, solution, numbering),
                || table_row(group, solution, numbering, arguments.full_names),
            )?;
            if arguments.full_names {
                explain(&mut printer, solution.kernel())?;
            }
        }
        Ok(())
    })?;
    ensure!(
        has_match,
        "{}: no solution matches",
        arguments.folder.display()
    );
    Ok(printer.finish()?)
}

fn table_row(
    group: &SolutionGroup,
    solution: &Solution,
    numbering: Numbering,
    full_name: bool,
) -> Vec<String> {
    let targets = match group.targets {
        [only] => only.to_string(),
        several => count(several.len() as u64, "target"),
    };
    let kernel = match name::short(solution.kernel()) {
        Some(short_name) if !full_name => short_name,
        _ => solution.kernel().into(),
    };
    cells![
        numbering.number(solution),
        solution.index,
        targets,
        solution.size_mapping.global_split_u,
        kernel,
        group.file
    ]
}
