//! `summary`.

mod gpus;
mod in_flight;
mod out_of_memory;
mod sections;

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::Result;
use clap::{Args, ValueEnum};
use console::Style;
use hsatap_analysis::answers::devices::DeviceUse;
use hsatap_analysis::answers::findings::{Findings, Level};
use hsatap_analysis::answers::ranks::JobFindings;
use hsatap_analysis::names::{ShortNames, clipped};
use hsatap_analysis::survey::{Activity, Survey};
use hsatap_analysis::tables::{Heading, seconds_since};
use hsatap_analysis::units::time;

use crate::input::{Opened, Processes, Window};
use crate::print::layout::headings_help;
use crate::print::output::{self, Out, clean, shell};
use crate::print::table::Table;
use crate::print::terminal::{BAD, COMMAND, DOUBTFUL, GOOD, HEADING, Width, labelled};
use crate::print::words::contents;

const COMMAND_LEN_LIMIT: usize = 300;
const LEAST_PROCESS_LIMIT: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// For people
    Table,
    /// One object
    Json,
}

#[derive(Args)]
#[command(after_long_help = columns_help())]
pub struct Arguments {
    /// The trace folder, or another tool's file or folder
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
    #[command(flatten)]
    window: Window,
    #[command(flatten)]
    width: Width,
}

fn columns_help() -> String {
    let tables = [
        ("GPUs", gpus::DEVICE_HEADINGS),
        ("Time between kernels", gpus::CAUSE_HEADINGS),
        ("Longest idle gaps", gpus::GAP_HEADINGS),
        ("Kernels", sections::KERNEL_HEADINGS),
        ("The program's calls", sections::CALL_HEADINGS),
        ("Copies and fills", sections::COPY_HEADINGS),
        ("Ranges", sections::RANGE_HEADINGS),
        ("Processes", sections::PROCESS_HEADINGS),
        ("Each process on its GPUs", gpus::SHARE_HEADINGS),
    ];
    let parts = tables.map(|(title, headings)| headings_help(title, None, headings));
    parts.join("\n")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let trace = arguments.window.open(&arguments.trace)?;
    let filter = arguments.processes.filter(&trace)?;
    let filter = arguments.window.apply(&trace, filter);
    let survey = Survey::in_parallel(&trace, &filter, arguments.top)?;

    let findings = survey.findings();
    let mut out = output::stdout();
    if arguments.format == Format::Json {
        let overview = survey.overview(&findings);
        trace.clear_progress();
        output::json_line(&mut out, &overview)?;
        return Ok(out.flush()?);
    }

    let devices = survey.devices();
    let names = ShortNames::new(&[&trace]);
    let job = survey.job().map(|job| job.findings(&names));
    trace.clear_progress();
    let mut page = Page {
        out,
        survey: &survey,
        devices: &devices,
        width: arguments.width.limit(),
        names,
        job: job.as_ref(),
        said: Vec::new(),
        origin: trace.origin(),
        top: arguments.top,
    };
    if !arguments.by_range {
        page.print_highlights(&findings)?;
    }
    page.print_heading(&trace, &findings)?;
    if arguments.by_range {
        page.print_all_ranges()?;
    } else {
        page.print_out_of_memory()?;
        page.print_sections()?;
    }
    Ok(page.out.flush()?)
}

/// The summary for people.
struct Page<'a> {
    out: Out,
    survey: &'a Survey<'a>,
    devices: &'a [DeviceUse<'a>],
    /// The width of a line.
    width: usize,
    names: ShortNames<'a>,
    job: Option<&'a JobFindings<'a>>,
    /// The sentences at the head of the page.
    said: Vec<String>,
    /// The start of the trace.
    origin: u64,
    /// How many rows each table has.
    top: usize,
}

impl<'a> Page<'a> {
    /// A moment, in seconds from the start of the trace.
    fn seconds(&self, time: u64) -> String {
        seconds_since(self.origin, time)
    }

    fn print_labelled(&mut self, label: &str, text: &str) -> io::Result<()> {
        self.print_styled(label, &HEADING, text)
    }

    fn print_styled(&mut self, label: &str, style: &Style, text: &str) -> io::Result<()> {
        labelled(
            &mut self.out,
            &format!("{label:9} "),
            style,
            text,
            self.width,
        )
    }

    fn print_table(
        &mut self,
        title: &str,
        headings: &[Heading],
        rows: &[Vec<String>],
    ) -> io::Result<()> {
        Table::new(headings, self.width).print_section(&mut self.out, title, rows)
    }

    fn print_highlights(&mut self, findings: &Findings) -> io::Result<()> {
        let highlights = self
            .survey
            .highlights(findings, self.devices, &self.names, self.job);
        let path = self.survey.trace.path.to_string_lossy();
        for (number, highlight) in (1..).zip(highlights) {
            let label = format!("{number}. ");
            labelled(&mut self.out, &label, &HEADING, &highlight.text, self.width)?;

            let mut words = vec!["hsatap"];
            words.extend(highlight.command.iter().map(String::as_str));
            words.insert(2, &path);
            let command = shell(&words);
            writeln!(self.out, "   {}", COMMAND.apply_to(clean(&command)))?;
            self.said.push(highlight.text);
        }
        writeln!(self.out)
    }

    fn print_heading(&mut self, trace: &Opened, findings: &Findings) -> io::Result<()> {
        let commands = trace
            .commands()
            .into_iter()
            .filter(|command| !command.is_empty());
        for command in commands.take(self.top) {
            self.print_labelled("Command", &clipped(&shell(command), COMMAND_LEN_LIMIT))?;
        }

        if let Some(cause) = trace.snapshot_cause() {
            self.print_labelled("Cause", &cause)?;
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
        let verdict = findings.completeness();
        let style = if verdict.is_complete() { GOOD } else { BAD };
        self.print_styled("Verdict", &style, &verdict.to_string())?;
        for headline in findings.headlines().take(self.top) {
            let text = match headline.process {
                Some(index) => format!("{}: {}", trace.processes[index].label(), headline.finding),
                None => headline.finding.to_string(),
            };
            self.print_styled("Warning", &DOUBTFUL, &text)?;
        }
        self.print_job()?;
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

    /// What is known of the ranks, and has not been said.
    fn print_job(&mut self) -> io::Result<()> {
        let Some(job) = self.job else {
            return Ok(());
        };
        for stall in &job.stalls {
            if !self.said.contains(&stall.text) {
                self.print_styled("Stalled", &BAD, &stall.text)?;
            }
        }
        if !self.said.contains(&job.verdict_text) {
            self.print_labelled("Ranks", &job.verdict_text)?;
        }
        for caveat in &job.caveats {
            self.print_styled("Warning", &DOUBTFUL, caveat)?;
        }
        Ok(())
    }

    /// How many processes or GPUs a section shows. Those of one host always fit.
    fn process_limit(&self) -> usize {
        self.top.max(LEAST_PROCESS_LIMIT)
    }

    /// The processes, with those of the ranks that are blamed first if not all can be shown.
    fn processes_by_blame(&self) -> Vec<&'a Activity<'a>> {
        let mut blamed = Vec::new();
        if let Some(job) = self.job {
            blamed.extend(
                job.stalls
                    .iter()
                    .filter_map(|stall| stall.ranks.first().copied()),
            );
            blamed.extend(job.verdict.straggler().map(|straggler| straggler.rank));
        }
        let mut all = Vec::from_iter(&self.survey.processes);
        if all.len() > self.process_limit() {
            all.sort_by_key(|activity| {
                activity
                    .process
                    .rank()
                    .is_none_or(|rank| !blamed.contains(&rank))
            });
        }
        all
    }

    /// Prints the first rows of a table that has one for each process or each GPU.
    fn print_first_rows(
        &mut self,
        title: &str,
        headings: &[Heading],
        rows: &[Vec<String>],
    ) -> io::Result<()> {
        let limit = self.process_limit();
        if rows.len() <= limit {
            return self.print_table(title, headings, rows);
        }
        let title = format!("{title} ({limit} of {})", rows.len());
        self.print_table(&title, headings, &rows[..limit])
    }

    fn print_sections(&mut self) -> io::Result<()> {
        self.print_all_in_flight()?;
        self.print_devices()?;
        self.print_causes()?;
        self.print_gaps()?;
        self.print_kernels()?;
        self.print_calls()?;
        self.print_copies()?;
        self.print_ranges(self.top)?;
        self.print_processes()?;
        self.print_shares_of_gpus()
    }

    fn print_all_ranges(&mut self) -> io::Result<()> {
        if self.survey.ranges.is_empty() {
            return writeln!(self.out, "\nThe trace has no ROCTx ranges.");
        }
        self.print_ranges(usize::MAX)
    }
}
