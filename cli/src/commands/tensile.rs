//! `tensile`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use hsatap_analysis::filter::Filter;
use hsatap_analysis::listing::Kind::{Flag, Integer, Nested, Text};
use hsatap_analysis::listing::Listing;
use hsatap_analysis::units::count;
use hsatap_analysis::value::Value;
use hsatap_tensile::library::{Library, Numbering, Solution};
use hsatap_tensile::{check, name};

use crate::commands::listings::explain;
use crate::commands::making;
use crate::print::output::{self, Format, Printer, cells, say};

#[derive(Subcommand)]
pub enum Command {
    /// List a library's targets and problem types, or its solutions
    List(List),
    /// Check that a library's files agree with each other
    Check(Check),
    /// Generate a library from logic files, with portable kernels
    Create(making::Create),
    /// Copy only the part of a library that traced runs used
    Trim(making::Trim),
}

#[derive(Args)]
pub struct List {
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
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
}

#[derive(Args)]
pub struct Check {
    /// The library's folder
    folder: PathBuf,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
}

/// Returns whether a fault was found.
pub fn run(command: Command) -> Result<bool> {
    match command {
        Command::Check(arguments) => return check(&arguments),
        Command::Create(arguments) => making::create(arguments),
        Command::Trim(arguments) => making::trim(&arguments),
        Command::List(list)
            if list.solutions || !list.index.is_empty() || !list.kernel.is_empty() =>
        {
            solutions(&list)
        }
        Command::List(list) => problem_types(&list),
    }?;
    Ok(false)
}

impl List {
    /// Calls `visit` with each run of solutions: their library, file and targets.
    fn each(
        &self,
        bar: bool,
        mut visit: impl FnMut(&Library, &str, &[&str], &[Solution]) -> Result<()>,
    ) -> Result<()> {
        let wanted =
            |target: &str| self.target.is_empty() || self.target.iter().any(|own| own == target);
        let mut any = false;
        for library in Library::open_all(&self.folder)? {
            let total = library
                .files
                .iter()
                .filter(|file| !file.ends_with("co"))
                .count() as u64;
            let bar = if bar {
                output::progress("reading", total)
            } else {
                indicatif::ProgressBar::hidden()
            };
            library.each_document(wanted, |file, targets, document| {
                bar.inc(1);
                any |= targets.iter().any(|target| wanted(target));
                let serves = document.serves(targets);
                let own = |solution: &Solution| {
                    let all = targets.iter().map(String::as_str);
                    Vec::from_iter(
                        all.filter(|target| wanted(target) && serves(solution.index, target)),
                    )
                };
                let runs = document.solutions.chunk_by(|a, b| own(a) == own(b));
                runs.map(|run| (own(&run[0]), run))
                    .filter(|(targets, _)| !targets.is_empty())
                    .try_for_each(|(targets, run)| visit(&library, file, &targets, run))
            })?;
        }
        ensure!(
            any || self.target.is_empty(),
            "{}: it has nothing for {}",
            self.folder.display(),
            self.target.join(" or ")
        );
        Ok(())
    }
}

fn problem_types(list: &List) -> Result<()> {
    const LISTING: Listing = Listing {
        name: "problem_types",
        columns: &[
            ("target", Text),
            ("operation", Text),
            ("a_type", Text),
            ("b_type", Text),
            ("d_type", Text),
            ("solutions", Integer),
            ("files", Integer),
        ],
    };
    let mut all: BTreeMap<[String; 5], (u64, BTreeSet<String>)> = BTreeMap::new();
    list.each(true, |_, file, targets, solutions| {
        for same in solutions.chunk_by(|a, b| a.problem_type == b.problem_type) {
            let (operation, [a, b, d]) = (
                same[0].problem_type.operation(),
                same[0].problem_type.types(),
            );
            for &target in targets {
                let (total, files) = all
                    .entry([target, &*operation, a, b, d].map(String::from))
                    .or_default();
                *total += same.len() as u64;
                files.insert(file.into());
            }
        }
        Ok(())
    })?;
    let mut printer = Printer::new(
        list.format,
        &LISTING,
        "<TARGET,<OPERATION,<A,<B,<D,SOLUTIONS,FILES",
    )?;
    for (names, (total, files)) in all {
        let row = names
            .map(Value::from)
            .into_iter()
            .chain([total.into(), (files.len() as u64).into()])
            .collect();
        printer.push_row(
            &LISTING,
            row,
            &LISTING
                .columns
                .iter()
                .map(|column| column.0)
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(printer.finish()?)
}

fn solutions(list: &List) -> Result<()> {
    const LISTING: Listing = Listing {
        name: "solutions",
        columns: &[
            ("index", Integer),
            ("library_index", Integer),
            ("targets", Nested),
            ("operation", Text),
            ("a_type", Text),
            ("b_type", Text),
            ("d_type", Text),
            ("tile", Nested),
            ("split_k", Integer),
            ("source", Flag),
            ("symbol", Text),
            ("file", Text),
        ],
    };
    let mut printer = Printer::new(
        list.format,
        &LISTING,
        "INDEX,IN LIBRARY,<TARGET,SPLIT,<KERNEL,<FILE",
    )?;
    let (names, mut found, mut numberings) = (
        Filter {
            names: list.kernel.clone(),
            ..Filter::default()
        },
        0,
        BTreeMap::new(),
    );
    list.each(!list.solutions, |library, file, targets, solutions| {
        let numbering = *numberings
            .entry(library.folder.clone())
            .or_insert_with(|| library.numbering());
        for solution in solutions
            .iter()
            .filter(|solution| names.name(solution.kernel()) || names.name(&solution.name))
        {
            let (number, symbol, sizes) = (
                numbering.number(solution),
                solution.kernel(),
                &solution.size_mapping,
            );
            // A library that stands alone does not say which rocBLAS will number it.
            let known_as = [number, solution.index, Numbering::Negative.number(solution)];
            if !list.index.is_empty() && !known_as.iter().any(|own| list.index.contains(own)) {
                continue;
            }
            found += 1;
            let row = || {
                let mut row = vec![
                    number.into(),
                    solution.index.into(),
                    Value::list(targets.iter().copied()),
                    solution.problem_type.operation().into(),
                ];
                row.extend(solution.problem_type.types().map(Value::from));
                let tile = Value::list([sizes.macro_tile[0], sizes.macro_tile[1], sizes.depth_u]);
                [
                    row,
                    vec![
                        tile,
                        i64::from(sizes.global_split_u).into(),
                        sizes.source_kernel.into(),
                        symbol.into(),
                        file.into(),
                    ],
                ]
                .concat()
            };
            printer.push(row, || {
                let target = if let [only] = targets[..] {
                    only.into()
                } else {
                    count(targets.len() as u64, "target")
                };
                let name = name::short(symbol)
                    .filter(|_| !list.full_names)
                    .unwrap_or(symbol.into());
                cells![
                    number,
                    solution.index,
                    target,
                    sizes.global_split_u,
                    name,
                    file
                ]
            })?;
            if list.full_names {
                explain(&mut printer, symbol)?;
            }
        }
        Ok(())
    })?;
    ensure!(found > 0, "{}: no solution matches", list.folder.display());
    Ok(printer.finish()?)
}

fn check(arguments: &Check) -> Result<bool> {
    const LISTING: Listing = Listing {
        name: "faults",
        columns: &[("file", Text), ("kernel", Text), ("fault", Text)],
    };
    let (mut rows, mut files, mut solutions) = (Vec::new(), 0, 0);
    for library in Library::open_all(&arguments.folder)? {
        let bar = output::progress("checking", library.files.len() as u64);
        let report = check::check(&library, &mut |done| bar.set_position(done as u64));
        (files, solutions) = (
            files + report.files.len() as u64,
            solutions + report.solutions as u64,
        );
        let row = |fault: check::Fault| {
            vec![
                library.path(&fault.file).display().to_string().into(),
                fault.kernel.into(),
                fault.cause.into(),
            ]
        };
        rows.extend(report.faults.into_iter().map(row));
    }
    let faults = rows.len() as u64;
    if faults > 0 {
        let mut printer = Printer::new(arguments.format, &LISTING, "<FILE,<FAULT,<KERNEL")?;
        let printed = rows
            .into_iter()
            .try_for_each(|row| printer.push_row(&LISTING, row, &["file", "fault", "kernel"]));
        output::unless_closed(printed.and_then(|()| printer.finish()))?;
    }
    say(format_args!(
        "{} in {} and {}",
        count(faults, "fault"),
        count(files, "file"),
        count(solutions, "solution")
    ));
    Ok(faults > 0)
}
