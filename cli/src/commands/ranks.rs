//! `ranks`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use console::Style;
use hsatap_analysis::answers::ranks::{Job, JobFindings, RankUse, logs_of, rank_numbers};
use hsatap_analysis::filter::Filter;
use hsatap_analysis::statistics::median;
use hsatap_analysis::tables::{Heading, Scope, definitions, or_dash, rank_row};
use hsatap_analysis::units::{number, time};

use super::exit_status;
use crate::input::{Opened, Window};
use crate::print::layout::{Format, Layout, columns_help};
use crate::print::output::{self, say};
use crate::print::printer::Printer;
use crate::print::table::{Table, cells, left, right};
use crate::print::terminal::{BAD, DOUBTFUL, labelled};

const HEADINGS: &[Heading] = &[
    left("RANKS")
        .of("rank")
        .meaning("Ranks that agree share a line, which has their medians."),
    right("COLLECTIVES").of("collectives"),
    right("KERNELS").of("kernel_ns"),
    right("IN RCCL").of("comm_ns"),
    right("WAITING").of("wait_ns"),
    right("HIDDEN").of("hidden_share"),
    right("LAST").of("last_share"),
    left("BLAMED")
        .of("cause")
        .meaning("Why it is the straggler, or how it has stopped the job."),
];

/// Ranks agree if their times are within this share of a rank's time on the GPU.
const AGREEMENT: f64 = 0.1;

#[derive(Args)]
#[command(after_long_help = columns_help(&definitions::RANKS, HEADINGS))]
pub struct Arguments {
    /// The trace folder, or another tool's file or folder
    trace: PathBuf,
    /// Give each rank a line of its own, as CSV, JSON, --sort and --columns do
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    window: Window,
}

struct Answer<'t> {
    ranks: Vec<RankUse<'t>>,
    found: JobFindings<'t>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let trace = arguments.window.open(&arguments.trace)?;
    let scope = Scope::new(&trace, arguments.window.apply(&trace, Filter::default()));
    let logs = logs_of(&trace, scope.window())?;
    let job = Job::new(&trace, &logs);
    let answer = Answer {
        ranks: job.ranks().collect(),
        found: job.findings(&scope.names),
    };
    trace.clear_progress();

    output::unless_closed(print(arguments, &trace, &answer))?;
    Ok(exit_status(!answer.found.stalls.is_empty()))
}

/// For a program's formats, they go to standard error.
fn print_sentences(found: &JobFindings, layout: &Layout) -> io::Result<()> {
    let print = |label: &str, style: Style, text: &str| {
        if layout.format != Format::Table {
            say(text);
            return Ok(());
        }
        labelled(&mut io::stdout(), label, &style, text, layout.width.limit())
    };
    for stall in &found.stalls {
        print("Stalled: ", BAD, &stall.text)?;
    }
    print("", Style::new(), &found.verdict_text)?;
    for caveat in &found.caveats {
        print("Warning: ", DOUBTFUL, caveat)?;
    }
    Ok(())
}

fn print(arguments: &Arguments, trace: &Opened, answer: &Answer) -> io::Result<()> {
    let layout = &arguments.layout;
    print_sentences(&answer.found, layout)?;
    trace.warn_if_virtual(layout.format)?;
    if layout.format == Format::Table {
        if answer.ranks.is_empty() {
            return Ok(());
        }
        writeln!(io::stdout())?;
    }

    let is_chosen = !layout.columns.is_empty() || !layout.sort.is_empty() || layout.limit.is_some();
    if arguments.all || is_chosen || layout.format != Format::Table {
        let mut printer = Printer::new(layout, &definitions::RANKS.listing, HEADINGS)?;
        for used in &answer.ranks {
            let row = || rank_row(used, &answer.found);
            printer.push(row, || answer.line_of(&[used]))?;
        }
        return printer.finish();
    }

    let mut out = output::stdout();
    let mut table = Table::new(HEADINGS, layout.width.limit());
    for ranks in answer.folded() {
        table.push(&mut out, &answer.line_of(&ranks))?;
    }
    table.finish(&mut out)?;
    out.flush()
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

impl<'t> Answer<'t> {
    fn blame_of(&self, rank: u32) -> Option<&'static str> {
        let stall = self
            .found
            .stalls
            .iter()
            .find(|stall| stall.ranks.contains(&rank));
        let straggler = self
            .found
            .verdict
            .straggler()
            .filter(|straggler| straggler.rank == rank);
        stall
            .map(|stall| stall.cause)
            .or(straggler.map(|straggler| straggler.cause.key()))
    }

    /// The ranks that agree, those that are blamed first.
    fn folded(&self) -> Vec<Vec<&RankUse<'t>>> {
        let usual = |measure: fn(&RankUse) -> u64| {
            median(self.ranks.iter().map(measure)).unwrap_or(0) as f64
        };
        let usual_wait = usual(|used| used.wait.unwrap_or(0));
        let usual_kernels = usual(|used| used.kernel_time);
        let step = (AGREEMENT * usual(|used| used.kernel_time + used.communication)).max(1.0);
        let steps_from = |usual: f64, time: u64| ((time as f64 - usual) / step).round() as i64;

        let mut lines: BTreeMap<_, Vec<&RankUse>> = BTreeMap::new();
        for used in &self.ranks {
            let wait = steps_from(usual_wait, used.wait.unwrap_or(0));
            let kernels = steps_from(usual_kernels, used.kernel_time);
            let key = (self.blame_of(used.rank), used.operations, wait, kernels);
            lines.entry(key).or_default().push(used);
        }
        let mut lines = Vec::from_iter(lines.into_values());
        lines.sort_by_key(|ranks| (self.blame_of(ranks[0].rank).is_none(), ranks[0].rank));
        lines
    }

    fn line_of(&self, ranks: &[&RankUse]) -> Vec<String> {
        let usual = |measure: fn(&RankUse) -> Option<u64>| {
            median(ranks.iter().filter_map(|used| measure(used)))
        };
        let communicating = ranks.iter().filter(|used| used.communication > 0);
        let hidden = communicating.map(|used| used.hidden as f64 / used.communication as f64);
        cells![
            rank_numbers(&Vec::from_iter(ranks.iter().map(|used| used.rank))),
            number(ranks[0].operations),
            or_dash(usual(|used| Some(used.kernel_time)).map(time)),
            or_dash(
                usual(|used| Some(used.communication))
                    .filter(|time| *time > 0)
                    .map(time)
            ),
            or_dash(usual(|used| used.wait).map(time)),
            or_dash(median(hidden).map(percent)),
            or_dash(median(ranks.iter().filter_map(|used| used.last_share)).map(percent)),
            or_dash(self.blame_of(ranks[0].rank)),
        ]
    }
}
