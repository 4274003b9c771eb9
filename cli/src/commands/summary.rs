//! `summary`.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::Result;
use clap::{Args, ValueEnum};
use hsatap_analysis::launch::Launch;
use hsatap_analysis::names::{ShortNames, clipped};
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::survey::{Activity, Item, Level, Survey, verdict};
use hsatap_analysis::units::{count, number, size, time};

use crate::commands::listings::{since, sizes, with_args};
use crate::commands::selection::{Opened, Processes};
use crate::print::output::{self, Out, cells, line, or_dash, shell};
use crate::print::table::Table;
use crate::print::words::contents;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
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

struct Page<'a> {
    out: Out,
    survey: &'a Survey<'a>,
    names: ShortNames<'a>,
    origin: u64,
    top: usize,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let trace = Opened::new(&arguments.trace)?;
    let survey = Survey::new(&trace, &arguments.processes.filter(&trace)?, |_, _| {})?;
    trace.bar.finish_and_clear();
    let (items, mut out) = (survey.items(), output::stdout());
    if arguments.format == Format::Json {
        output::json_line(&mut out, &survey.to_value(&items))?;
        return Ok(out.flush()?);
    }
    let mut page = Page {
        out,
        survey: &survey,
        names: ShortNames::new(&[&trace]),
        origin: trace.origin(),
        top: arguments.top,
    };
    page.heading(&trace, &items)?;
    if arguments.by_range {
        page.top = usize::MAX;
        if survey.ranges.is_empty() {
            writeln!(page.out, "\nThe trace has no ROCTx ranges.")?;
        }
    } else {
        survey
            .processes
            .iter()
            .try_for_each(|activity| page.trouble(activity))?;
        page.processes()?;
        page.gpus()?;
        page.totals()?;
    }
    page.ranges()?;
    Ok(page.out.flush()?)
}

impl Page<'_> {
    fn heading(&mut self, trace: &Opened, items: &[Item]) -> io::Result<()> {
        for command in trace
            .commands()
            .into_iter()
            .filter(|command| !command.is_empty())
            .take(self.top)
        {
            line(
                &mut self.out,
                format_args!("Command   {}", clipped(&shell(command), 300)),
            )?;
        }
        let ends = trace.runs.iter().filter_map(|run| run.1.as_ref());
        if let Some(end) = ends.max_by_key(|end| (end.status != 0, end.duration)) {
            writeln!(
                self.out,
                "Ending    {}, after {}",
                ExitStatus::from_raw(end.status as i32),
                time(end.duration)
            )?;
        }
        writeln!(self.out, "Recorded  {}", contents(self.survey))?;
        line(&mut self.out, format_args!("Verdict   {}", verdict(items)))?;
        let findings = items
            .iter()
            .filter(|item| item.level == Level::Finding)
            .count();
        if findings > 0 {
            writeln!(self.out, "Findings  {findings}, which `hsatap check` lists")?;
        }
        trace
            .virtual_notice()
            .into_iter()
            .chain(trace.alignment())
            .try_for_each(|note| line(&mut self.out, format_args!("Note      {note}")))
    }

    fn kernel(&self, launch: &Launch) -> String {
        let name = with_args(self.names.of(launch.symbol()), launch);
        let call = launch
            .origin
            .function
            .map(|(function, _)| format!(" by {}", function.name))
            .unwrap_or_default();
        format!(
            "{name}  (grid {}, submitted at {} s{call})",
            sizes(launch.packet.grid),
            since(self.origin, launch.origin.submitted)
        )
    }

    /// Faults, what could not be found, and what was in flight.
    fn trouble(&mut self, activity: &Activity) -> io::Result<()> {
        let (process, mut lines) = (activity.process, Vec::new());
        for (fault, finished) in activity.faults().into_iter().zip(&activity.during_faults) {
            lines.push(format!("  {fault}"));
            let running = finished.iter().chain(
                activity
                    .unfinished
                    .values()
                    .filter_map(|queue| queue.1.first()),
            );
            lines
                .extend(running.map(|launch| format!("    running then: {}", self.kernel(launch))));
        }
        lines.extend(activity.wants().into_iter().map(|want| format!("  {want}")));
        let mut symbolizer = Symbolizer::default();
        for call in activity.open_calls.iter().filter(|_| !process.has_exited()) {
            let indent = "  ".repeat(call.depth.min(16) as usize + 1);
            lines.push(format!(
                "{indent}thread {}, since {} s: {}",
                call.tid,
                since(self.origin, call.start),
                clipped(&call.signature, 400)
            ));
            lines.extend(call.stack.iter().take(12).map(|address| {
                format!("{indent}    from {}", symbolizer.frame(process, *address))
            }));
        }
        for (queue, (total, first)) in &activity.unfinished {
            lines.push(format!(
                "  queue {queue}: {} unfinished, oldest first",
                count(*total, "kernel")
            ));
            lines.extend(
                first
                    .iter()
                    .map(|launch| format!("    {}", self.kernel(launch))),
            );
        }
        for copy in &activity.unfinished_transfers.1 {
            let submitted = since(self.origin, copy.origin.submitted);
            lines.push(format!(
                "  copy unfinished: {} {}, submitted at {submitted} s",
                or_dash(copy.bytes.map(size)),
                or_dash(copy.direction)
            ));
        }
        if !activity.unfinished.is_empty()
            && activity
                .unfinished
                .values()
                .flat_map(|queue| &queue.1)
                .any(|l| l.args() == Default::default())
        {
            lines.push("  (record with --kernel-args all to see every kernel's arguments)".into());
        }
        if !lines.is_empty() {
            writeln!(self.out)?;
            let title = if process.is_alive() {
                "In flight now"
            } else {
                "In flight or failing at the end"
            };
            line(&mut self.out, format_args!("{title}: {}", process.label()))?;
        }
        lines.iter().try_for_each(|text| line(&mut self.out, text))
    }

    fn processes(&mut self) -> io::Result<()> {
        let rows = self.survey.processes.iter().map(|activity| {
            let (process, span) = (activity.process, activity.span());
            cells![
                or_dash(process.rank()),
                process.about.pid,
                process.about.host,
                clipped(process.program(), 24),
                number(activity.calls),
                number(activity.launches),
                time(
                    activity
                        .gpus
                        .values()
                        .fold(0, |sum, gpu| sum.saturating_add(gpu.busy))
                ),
                or_dash(activity.blocked().map(time)),
                or_dash(activity.peak_memory().map(size)),
                or_dash(span.map(|span| since(self.origin, span.0))),
                or_dash(span.map(|span| since(self.origin, span.1))),
            ]
        });
        let headings = "RANK,PID,<HOST,<PROGRAM,CALLS,LAUNCHES,GPU BUSY,BLOCKED,PEAK MEMORY,FIRST KERNEL s,LAST KERNEL s";
        Table::section(&mut self.out, "Processes", headings, rows)?;
        let latest = self.survey.latest_rank();
        latest.map_or(Ok(()), |(rank, lag)| {
            writeln!(
                self.out,
                "Rank {rank} is the latest: its last kernel ends {} after the others' median.",
                time(lag)
            )
        })
    }

    fn gpus(&mut self) -> io::Result<()> {
        let all = || {
            self.survey.processes.iter().flat_map(|activity| {
                activity
                    .gpus
                    .iter()
                    .map(move |(index, used)| (activity.process, *index, used))
            })
        };
        let rows = all().map(|(process, index, used)| {
            cells![
                process.about.pid,
                index,
                or_dash(
                    process
                        .gpu(index)
                        .map(|gpu| &gpu.target)
                        .filter(|target| !target.is_empty())
                ),
                time(used.busy),
                time(used.idle()),
                format!(
                    "{:.1}%",
                    used.busy as f64 * 100.0 / (used.busy + used.idle()).max(1) as f64
                ),
                or_dash(used.delays.median().map(time)),
                or_dash(used.delays.max().map(time)),
            ]
        });
        let title =
            "GPUs, from each process's first kernel to its last (delay is from launch to start)";
        Table::section(
            &mut self.out,
            title,
            "PID,GPU,<TARGET,BUSY,IDLE,USE,MEDIAN DELAY,MAX DELAY",
            rows,
        )?;
        let mut gaps: Vec<_> = all()
            .flat_map(|(process, index, used)| {
                used.gaps.iter().map(move |gap| (process, index, gap))
            })
            .collect();
        gaps.sort_by_key(|(.., gap)| std::cmp::Reverse(gap.length));
        let rows = gaps
            .into_iter()
            .take(self.top)
            .map(|(process, index, gap)| {
                cells![
                    time(gap.length),
                    since(self.origin, gap.start),
                    process.about.pid,
                    index,
                    gap.cause(),
                    self.names.of(gap.next)
                ]
            });
        Table::section(
            &mut self.out,
            "Longest idle gaps",
            "GAP,FROM s,PID,GPU,<WAITED ON,<NEXT KERNEL",
            rows,
        )
    }

    fn totals(&mut self) -> io::Result<()> {
        let survey = self.survey;
        let title = |what: &str, all: usize| {
            if all > self.top {
                format!("{what} (top {} of {all})", self.top)
            } else {
                what.into()
            }
        };
        let all: f64 = survey
            .kernels
            .iter()
            .map(|kernel| kernel.durations.tally.total as f64)
            .sum();
        let rows = survey.kernels.iter().take(self.top).map(|kernel| {
            cells![
                number(kernel.calls),
                or_dash(kernel.durations.total().map(time)),
                format!(
                    "{:.1}%",
                    kernel.durations.tally.total as f64 * 100.0 / all.max(1.0)
                ),
                or_dash(kernel.durations.median().map(time)),
                self.names.of(kernel.first.symbol()),
            ]
        });
        Table::section(
            &mut self.out,
            &title("Kernels", survey.kernels.len()),
            "CALLS,TOTAL,SHARE,MEDIAN,<KERNEL",
            rows,
        )?;
        let rows = survey.functions.iter().take(self.top).map(|(name, tally)| {
            cells![
                number(tally.count),
                time(tally.total),
                time(tally.max),
                name
            ]
        });
        Table::section(
            &mut self.out,
            &title("The program's calls", survey.functions.len()),
            "CALLS,TOTAL,LONGEST,<FUNCTION",
            rows,
        )?;
        let rows = survey.transfers.iter().map(|(direction, (bytes, times))| {
            // Imported copies can lack their sizes.
            let bytes = if *bytes == 0 {
                "-".into()
            } else {
                size(*bytes)
            };
            cells![number(times.count), bytes, time(times.total), direction]
        });
        Table::section(
            &mut self.out,
            "Copies and fills",
            "COUNT,BYTES,TOTAL,<DIRECTION",
            rows,
        )
    }

    fn ranges(&mut self) -> io::Result<()> {
        let rows = self
            .survey
            .ranges
            .iter()
            .take(self.top)
            .map(|(name, used)| {
                cells![
                    number(used.count),
                    time(used.host.total),
                    number(used.kernels.count),
                    time(used.kernels.total),
                    number(used.copies.count),
                    time(used.copies.total),
                    clipped(name, 100),
                ]
            });
        let title = "Ranges (work counts in the innermost range that was open at its launch)";
        Table::section(
            &mut self.out,
            title,
            "COUNT,HOST TIME,LAUNCHES,KERNEL TIME,COPIES,COPY TIME,<RANGE",
            rows,
        )
    }
}
