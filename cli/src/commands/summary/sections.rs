//! The summary's tables of totals.

use std::collections::BTreeSet;
use std::io;

use hsatap_analysis::tables::{Heading, or_dash};
use hsatap_analysis::units::{number, size, time};

use super::Page;
use crate::print::table::{cells, left, right};
use crate::print::words::percentage;

pub const PROCESS_HEADINGS: &[Heading] = &[
    right("RANK").meaning("The process's rank under a launcher."),
    right("PID").meaning("Its ID."),
    right("CALLS").meaning("How many calls it made, with those that the runtimes made for it."),
    right("LAUNCHES").meaning("How many kernels it launched."),
    right("GPU BUSY").meaning("For how long its kernels kept its GPUs busy."),
    right("BLOCKED").meaning("For how long its threads waited for a GPU, in any call."),
    right("MEMORY")
        .meaning("The most device memory that it held, if every allocation is on record."),
    right("FIRST s").meaning("When its first kernel started."),
    right("LAST s").meaning("When its last kernel ended."),
    left("PROGRAM").meaning("Its program, after its host if there are several."),
];

pub const KERNEL_HEADINGS: &[Heading] = &[
    right("CALLS").meaning("How often the kernel was launched."),
    right("TOTAL").meaning("The sum of its durations."),
    right("SHARE").meaning("Its share of all kernels' time."),
    right("MEDIAN").meaning("The median of its durations."),
    left("KERNEL").meaning("Its short name."),
];

pub const CALL_HEADINGS: &[Heading] = &[
    right("CALLS").meaning("How often the program itself called the function."),
    right("TOTAL").meaning("The time in those calls."),
    right("LONGEST").meaning("The time in the longest of them."),
    left("FUNCTION").meaning("Its name."),
];

pub const COPY_HEADINGS: &[Heading] = &[
    right("COUNT").meaning("How many copies or fills there were."),
    right("BYTES").meaning("Their size together."),
    right("TOTAL").meaning("Their time together."),
    left("DIRECTION").meaning("From where to where they went."),
];

pub const RANGE_HEADINGS: &[Heading] = &[
    right("COUNT").meaning("How many ROCTx ranges have this name."),
    right("HOST TIME").meaning("For how long they were open."),
    right("LAUNCHES")
        .meaning("How many kernels were launched in them, and in no range inside them."),
    right("KERNEL TIME").meaning("The time of those kernels."),
    right("COPIES").meaning("The same count for copies."),
    right("COPY TIME").meaning("The time of those copies."),
    left("RANGE").meaning("The name."),
];

impl Page<'_> {
    /// The title of a table that shows the first of `row_count` rows.
    fn title_of_top(&self, title: &str, row_count: usize) -> String {
        if row_count > self.top {
            format!("{title} (top {} of {row_count})", self.top)
        } else {
            title.into()
        }
    }

    pub(super) fn print_processes(&mut self) -> io::Result<()> {
        let mut rows = Vec::new();
        let hosts = self
            .survey
            .processes
            .iter()
            .map(|activity| &activity.process.about.host);
        let has_several_hosts = BTreeSet::from_iter(hosts).len() > 1;
        for activity in self.processes_by_blame() {
            let process = activity.process;
            let kernel_span = activity.kernel_span();
            let program = if has_several_hosts {
                format!("{}: {}", process.about.host, process.program())
            } else {
                process.program().into()
            };
            rows.push(cells![
                or_dash(process.rank()),
                process.about.pid,
                number(activity.calls),
                number(activity.launches),
                time(activity.gpu_busy()),
                or_dash(activity.blocked().map(time)),
                or_dash(activity.peak_memory().map(size)),
                or_dash(kernel_span.map(|span| self.seconds(span.start))),
                or_dash(kernel_span.map(|span| self.seconds(span.end))),
                program,
            ]);
        }
        self.print_first_rows("Processes", PROCESS_HEADINGS, &rows)
    }

    pub(super) fn print_kernels(&mut self) -> io::Result<()> {
        let kernels = &self.survey.kernels;
        let totals = kernels.iter().map(|kernel| kernel.durations.tally.total);
        let grand_total = totals.fold(0, u64::saturating_add);

        let title = self.title_of_top("Kernels", kernels.len());
        let mut rows = Vec::new();
        for kernel in kernels.iter().take(self.top) {
            rows.push(cells![
                number(kernel.calls),
                or_dash(kernel.durations.total().map(time)),
                percentage(kernel.durations.tally.total, grand_total),
                or_dash(kernel.durations.median().map(time)),
                self.names.of(kernel.first.symbol()),
            ]);
        }
        self.print_table(&title, KERNEL_HEADINGS, &rows)
    }

    pub(super) fn print_calls(&mut self) -> io::Result<()> {
        let title = self.title_of_top("The program's calls", self.survey.functions.len());
        let mut rows = Vec::new();
        for function in self.survey.function_uses().take(self.top) {
            let times = &function.times;
            rows.push(cells![
                number(times.count),
                time(times.total),
                time(times.max),
                function.name
            ]);
        }
        self.print_table(&title, CALL_HEADINGS, &rows)
    }

    pub(super) fn print_copies(&mut self) -> io::Result<()> {
        let mut rows = Vec::new();
        for copies in self.survey.copy_uses() {
            // Imported copies can lack their sizes.
            let bytes = (copies.bytes > 0).then(|| size(copies.bytes));
            rows.push(cells![
                number(copies.times.count),
                or_dash(bytes),
                time(copies.times.total),
                copies.direction
            ]);
        }
        self.print_table("Copies and fills", COPY_HEADINGS, &rows)
    }

    pub(super) fn print_ranges(&mut self, row_limit: usize) -> io::Result<()> {
        let title = "Ranges (work counts in the innermost range that was open at its launch)";
        let mut rows = Vec::new();
        for (name, range_use) in self.survey.ranges.iter().take(row_limit) {
            rows.push(cells![
                number(range_use.count),
                time(range_use.host.total),
                number(range_use.kernels.count),
                time(range_use.kernels.total),
                number(range_use.copies.count),
                time(range_use.copies.total),
                name,
            ]);
        }
        self.print_table(title, RANGE_HEADINGS, &rows)
    }
}
