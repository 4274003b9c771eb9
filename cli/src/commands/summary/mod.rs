//! `summary`.

mod in_flight;
mod sections;

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::Result;
use clap::{Args, ValueEnum};
use hsatap_analysis::answers::findings::{Findings, Level};
use hsatap_analysis::names::{ShortNames, clipped};
use hsatap_analysis::survey::Survey;
use hsatap_analysis::tables::seconds_since;
use hsatap_analysis::units::time;

use crate::input::{Opened, Processes};
use crate::print::output::{self, Out, line, shell};
use crate::print::words::contents;

const COMMAND_LEN_LIMIT: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// For people
    Table,
    /// One object
    Json,
}

#[derive(Args)]
pub struct Arguments {
    /// The trace folder
    trace: PathBuf,
    /// How to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
    /// Show only the time and work of each ROCTx range, for all of them
    #[arg(long)]
    by_range: bool,
    /// How many rows each table has
    #[arg(long, default_value_t = 10, value_name = "N")]
    top: usize,
    #[command(flatten)]
    processes: Processes,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let trace = Opened::new(&arguments.trace)?;
    let filter = arguments.processes.filter(&trace)?;
    let survey = Survey::new(&trace, &filter, |_, _| {})?;
    trace.clear_progress();

    let findings = survey.findings();
    let mut out = output::stdout();
    if arguments.format == Format::Json {
        output::json_line(&mut out, &survey.overview(&findings))?;
        return Ok(out.flush()?);
    }

    let mut page = Page {
        out,
        survey: &survey,
        names: ShortNames::new(&[&trace]),
        origin: trace.origin(),
        top: arguments.top,
    };
    page.print_heading(&trace, &findings)?;
    if arguments.by_range {
        page.print_all_ranges()?;
    } else {
        page.print_sections()?;
    }
    Ok(page.out.flush()?)
}

/// The summary for people.
struct Page<'a> {
    out: Out,
    survey: &'a Survey<'a>,
    names: ShortNames<'a>,
    /// The start of the trace.
    origin: u64,
    /// How many rows each table has.
    top: usize,
}

impl Page<'_> {
    /// A moment, in seconds from the start of the trace.
    fn seconds(&self, time: u64) -> String {
        seconds_since(self.origin, time)
    }

    fn print_labelled(&mut self, label: &str, text: &str) -> io::Result<()> {
        line(&mut self.out, format_args!("{label:9} {text}"))
    }

    fn print_heading(&mut self, trace: &Opened, findings: &Findings) -> io::Result<()> {
        let commands = trace
            .commands()
            .into_iter()
            .filter(|command| !command.is_empty());
        for command in commands.take(self.top) {
            self.print_labelled("Command", &clipped(&shell(command), COMMAND_LEN_LIMIT))?;
        }

        // Of several runs, one that failed matters most, and then the longest.
        let endings = trace
            .runs
            .iter()
            .filter_map(|(_run, ending)| ending.as_ref());
        if let Some(ending) = endings.max_by_key(|ending| (ending.status != 0, ending.duration)) {
            let status = ExitStatus::from_raw(ending.status as i32);
            self.print_labelled(
                "Ending",
                &format!("{status}, after {}", time(ending.duration)),
            )?;
        }

        self.print_labelled("Recorded", &contents(self.survey))?;
        self.print_labelled("Verdict", &findings.completeness().to_string())?;
        for headline in findings.headlines().take(self.top) {
            let text = match headline.process {
                Some(index) => format!("{}: {}", trace.processes[index].label(), headline.finding),
                None => headline.finding.to_string(),
            };
            self.print_labelled("Warning", &text)?;
        }
        let finding_count = findings.count(Level::Finding);
        if finding_count > 0 {
            self.print_labelled(
                "Findings",
                &format!("{finding_count}, which `hsatap check` lists"),
            )?;
        }
        for note in [trace.virtual_notice(), trace.alignment()]
            .into_iter()
            .flatten()
        {
            self.print_labelled("Note", &note)?;
        }
        Ok(())
    }

    fn print_sections(&mut self) -> io::Result<()> {
        for activity in &self.survey.processes {
            self.print_in_flight(activity)?;
        }
        self.print_processes()?;
        self.print_gpus()?;
        self.print_gaps()?;
        self.print_kernels()?;
        self.print_calls()?;
        self.print_copies()?;
        self.print_ranges(self.top)
    }

    fn print_all_ranges(&mut self) -> io::Result<()> {
        if self.survey.ranges.is_empty() {
            return writeln!(self.out, "\nThe trace has no ROCTx ranges.");
        }
        self.print_ranges(usize::MAX)
    }
}
