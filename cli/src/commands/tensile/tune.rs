//! `tensile tune`.

use std::io::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hsatap_analysis::exchange::new_output::write_new;
use hsatap_analysis::filter::Filter;
use hsatap_analysis::gemms::{Gemm, describe, find_solutions, libraries_of, numbering_of};
use hsatap_analysis::tables::{Scope, gemms_of, or_dash};
use hsatap_analysis::units::{count, time};
use hsatap_codeobj::target::processor_of;
use hsatap_format::options::parse_duration;
use hsatap_tensile::bench::Bench;
use hsatap_tensile::blas::Blas;
use hsatap_tensile::gemm::Problem;
use hsatap_tensile::library::Library;
use hsatap_tensile::name::short;
use hsatap_tensile::tune::{Contest, Outcome, Timer, candidates, most_runs, tune};

use crate::input::Opened;
use crate::interrupt;
use crate::print::output::{self, progress, say, shell};

/// What is added to the output's name for that of its journal.
const JOURNAL_ENDING: &str = ".times";

#[derive(Args)]
pub struct Arguments {
    /// A trace of the program
    trace: PathBuf,
    /// The override file to make. Times are kept in FILE.times, from which a later run goes on
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The library to tune [default: the one with the costliest problem]
    #[arg(long = "for", value_name = "BLAS", ignore_case = true, value_parser = ["rocblas", "hipblaslt"])]
    blas: Option<String>,
    /// How many of the costliest problems to tune
    #[arg(long, value_name = "N", default_value = "5")]
    top: NonZeroUsize,
    /// Begin no run after this time
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
    budget: Duration,
    /// Try only the N most promising solutions for each problem
    #[arg(long, value_name = "N")]
    candidates: Option<NonZeroUsize>,
    /// How many calls each run of the bench tool times
    #[arg(long, value_name = "N", default_value = "100")]
    iterations: NonZeroU32,
    /// The Tensile library, if it is not where the trace says
    #[arg(long, value_name = "DIR")]
    library: Option<PathBuf>,
}

/// A problem that an override can be written for.
struct Chosen<'a> {
    gemm: &'a Gemm<'a>,
    problem: &'a Problem,
    bench: Bench,
    /// The file of the library that has its solution.
    file: &'a Path,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let output = &arguments.output;
    ensure!(
        !output.exists(),
        "{}: it already exists, and was left as it is; remove it to go on from its times",
        output.display()
    );
    interrupt::remove_temporaries_beside(output);
    let trace = Opened::new(&arguments.trace)?;
    let mut gemms = gemms_of(&Scope::new(&trace, Filter::default()))?;
    trace.clear_progress();
    let libraries = match &arguments.library {
        Some(folder) => Library::open_all(folder)?,
        None => libraries_of(&trace),
    };
    find_solutions(&mut gemms, &libraries)?;

    let chosen = choose(&gemms, arguments)?;
    let blas = Blas::of(chosen[0].gemm.tuning.lite);
    let library = Library::open(chosen[0].file.parent().unwrap_or(Path::new(".")))?;
    let mut contests = Vec::new();
    for one in &chosen {
        contests.push(contest_of(one, &library, arguments)?);
    }

    let mut journal = output.clone().into_os_string();
    journal.push(JOURNAL_ENDING);
    let variable = blas.library_variable();
    let folder = path::absolute(&library.folder)?;
    let mut timer = Timer::open(
        journal.as_ref(),
        arguments.iterations.get(),
        variable,
        &folder,
    )?;
    let bar = progress("timing", most_runs(&contests));
    bar.tick();
    let outcomes = tune(&contests, &mut timer, arguments.budget, &|| bar.inc(1))?;
    drop(bar);

    let mut entries = Vec::new();
    let mut lines = Vec::new();
    for ((one, contest), outcome) in chosen.iter().zip(&contests).zip(&outcomes) {
        lines.push(format!(
            "{}: {}",
            describe(one.problem),
            result_of(contest, outcome)
        ));
        if let Some((place, _)) = outcome.winner {
            entries.extend(blas.entry(one.problem, contest.candidates[place].index));
        }
    }
    write_overrides(output, blas, timer.revision(), &entries)?;
    if outcomes.iter().any(|outcome| outcome.is_cut_short) {
        let first = if entries.is_empty() {
            ""
        } else {
            "remove the file and "
        };
        say(format_args!(
            "the time budget ran out; to go on, {first}run the same command again"
        ));
    }

    let mut out = output::stdout();
    for line in lines {
        output::line(&mut out, line)?;
    }
    Ok(out.flush()?)
}

/// The costliest problems of one library. There is at least one.
fn choose<'a>(gemms: &'a [Gemm], arguments: &Arguments) -> Result<Vec<Chosen<'a>>> {
    let mut is_lite = arguments
        .blas
        .as_ref()
        .map(|name| name.eq_ignore_ascii_case("hipblaslt"));
    let mut chosen: Vec<Chosen> = Vec::new();
    let mut passed_over = 0;
    for gemm in gemms {
        if chosen.len() == arguments.top.get() {
            break;
        }
        let Some(one) =
            Chosen::of(gemm).filter(|_| is_lite.is_none_or(|is| is == gemm.tuning.lite))
        else {
            passed_over += 1;
            continue;
        };
        is_lite = Some(gemm.tuning.lite);
        // A library cannot tell some problems apart, and the costlier one then decides.
        if !chosen.iter().any(|other| other.key() == one.key()) {
            chosen.push(one);
        }
    }

    if chosen.is_empty() {
        bail!(
            "{}: it has no GEMM to tune that is decoded and whose library is on this machine; \
             `hsatap gemms` lists them, and --library names the library",
            arguments.trace.display()
        );
    }
    if passed_over > 0 {
        say(format_args!(
            "passed over {} of `gemms`: not decoded, grouped, or of another library (see --for)",
            count(passed_over, "row")
        ));
    }
    Ok(chosen)
}

impl<'a> Chosen<'a> {
    fn of(gemm: &'a Gemm) -> Option<Self> {
        let problem = gemm
            .problem
            .as_ref()
            .ok()
            .filter(|_| !gemm.is_from_shapes())?;
        Some(Self {
            gemm,
            problem,
            bench: Bench::new(problem, &gemm.name, &gemm.tuning)?,
            file: gemm.solutions.as_ref()?.files.first()?,
        })
    }

    fn key(&self) -> Option<String> {
        Blas::of(self.gemm.tuning.lite).entry(self.problem, 1)
    }
}

fn contest_of(one: &Chosen, library: &Library, arguments: &Arguments) -> Result<Contest> {
    let launch = &one.gemm.first;
    let gpu = launch
        .gpu
        .context("the trace does not say which GPU ran its GEMMs")?;
    let processor = processor_of(&gpu.target);
    let numbering = numbering_of(launch.process).unwrap_or_else(|| library.numbering());
    let symbol = launch.symbol().unwrap_or_default();

    let mut found = candidates(
        library,
        numbering,
        symbol,
        one.problem,
        (processor, gpu.compute_units),
    )?;
    let blas = Blas::of(one.gemm.tuning.lite);
    found.retain(|candidate| blas.entry(one.problem, candidate.index).is_some());
    found.truncate(arguments.candidates.map_or(usize::MAX, usize::from));
    Ok(Contest {
        bench: one.bench.clone(),
        candidates: found,
    })
}

fn result_of(contest: &Contest, outcome: &Outcome) -> String {
    let in_words = |microseconds: f64| time((microseconds * 1000.0) as u64);
    let default = or_dash(outcome.default.map(in_words));
    let tried = format!("tried {} of {}", outcome.tried, contest.candidates.len());
    match outcome.winner {
        Some((place, best)) => {
            let winner = &contest.candidates[place];
            let kernel = short(&winner.kernel).unwrap_or_default();
            let best = in_words(best);
            format!(
                "{default} to {best} with solution {} ({kernel}); {tried}",
                winner.number
            )
        }
        None => format!("the default stays, at {default}; {tried}"),
    }
}

fn write_overrides(path: &Path, blas: Blas, revision: &str, entries: &[String]) -> Result<()> {
    if entries.is_empty() {
        say("no solution beat the default beyond noise, so no file was written");
        return Ok(());
    }
    let text = blas.preamble(revision) + &entries.concat();
    write_new(path, |out| Ok(out.write_all(text.as_bytes())?))?;
    let whole = shell(&[path::absolute(path)?.to_string_lossy()]);
    let overrides = count(entries.len() as u64, "override");
    say(format_args!(
        "wrote {overrides}; run the program with {}={whole}",
        blas.variable()
    ));
    Ok(())
}
