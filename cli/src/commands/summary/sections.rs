//! The summary's tables.

use std::cmp::Reverse;
use std::io::{self, Write};

use hsatap_analysis::names::clipped;
use hsatap_analysis::tables::or_dash;
use hsatap_analysis::units::{number, size, time};

use super::Page;
use crate::print::table::{cells, left, print_section, right};
use crate::print::words::percentage;

const PROGRAM_LEN_LIMIT: usize = 24;
const RANGE_NAME_LEN_LIMIT: usize = 100;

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
        let headings = [
            right("RANK"),
            right("PID"),
            left("HOST"),
            left("PROGRAM"),
            right("CALLS"),
            right("LAUNCHES"),
            right("GPU BUSY"),
            right("BLOCKED"),
            right("PEAK MEMORY"),
            right("FIRST KERNEL s"),
            right("LAST KERNEL s"),
        ];
        let mut rows = Vec::new();
        for activity in &self.survey.processes {
            let process = activity.process;
            let kernel_span = activity.kernel_span();
            rows.push(cells![
                or_dash(process.rank()),
                process.about.pid,
                process.about.host,
                clipped(process.program(), PROGRAM_LEN_LIMIT),
                number(activity.calls),
                number(activity.launches),
                time(activity.gpu_busy()),
                or_dash(activity.blocked().map(time)),
                or_dash(activity.peak_memory().map(size)),
                or_dash(kernel_span.map(|span| self.seconds(span.start))),
                or_dash(kernel_span.map(|span| self.seconds(span.end))),
            ]);
        }
        print_section(&mut self.out, "Processes", &headings, &rows)?;

        if let Some(late) = self.survey.late_rank() {
            writeln!(
                self.out,
                "Rank {} is the latest: its last kernel ends {} after the others' median.",
                late.rank,
                time(late.lag)
            )?;
        }
        Ok(())
    }

    pub(super) fn print_gpus(&mut self) -> io::Result<()> {
        let title =
            "GPUs, from each process's first kernel to its last (delay is from launch to start)";
        let headings = [
            right("PID"),
            right("GPU"),
            left("TARGET"),
            right("BUSY"),
            right("IDLE"),
            right("USE"),
            right("MEDIAN DELAY"),
            right("MAX DELAY"),
        ];
        let mut rows = Vec::new();
        for activity in &self.survey.processes {
            let process = activity.process;
            for (&index, gpu_use) in &activity.gpus {
                let target = process.gpu(index).map(|gpu| &gpu.target);
                rows.push(cells![
                    process.about.pid,
                    index,
                    or_dash(target.filter(|target| !target.is_empty())),
                    time(gpu_use.busy),
                    time(gpu_use.idle()),
                    percentage(gpu_use.busy, gpu_use.busy + gpu_use.idle()),
                    or_dash(gpu_use.delays.median().map(time)),
                    or_dash(gpu_use.delays.max().map(time)),
                ]);
            }
        }
        print_section(&mut self.out, title, &headings, &rows)
    }

    pub(super) fn print_gaps(&mut self) -> io::Result<()> {
        let mut gaps = Vec::new();
        for activity in &self.survey.processes {
            for (gpu, gpu_use) in &activity.gpus {
                for gap in &gpu_use.gaps {
                    gaps.push((gap, activity.process.about.pid, gpu));
                }
            }
        }
        gaps.sort_by_key(|(gap, ..)| Reverse(gap.length));

        let headings = [
            right("GAP"),
            right("FROM s"),
            right("PID"),
            right("GPU"),
            left("WAITED ON"),
            left("NEXT KERNEL"),
        ];
        let mut rows = Vec::new();
        for (gap, pid, gpu) in gaps.into_iter().take(self.top) {
            let next_kernel = self.names.of(gap.next);
            rows.push(cells![
                time(gap.length),
                self.seconds(gap.start),
                pid,
                gpu,
                gap.cause(),
                next_kernel
            ]);
        }
        print_section(&mut self.out, "Longest idle gaps", &headings, &rows)
    }

    pub(super) fn print_kernels(&mut self) -> io::Result<()> {
        let kernels = &self.survey.kernels;
        let totals = kernels.iter().map(|kernel| kernel.durations.tally.total);
        let grand_total = totals.fold(0, u64::saturating_add);

        let title = self.title_of_top("Kernels", kernels.len());
        let headings = [
            right("CALLS"),
            right("TOTAL"),
            right("SHARE"),
            right("MEDIAN"),
            left("KERNEL"),
        ];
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
        print_section(&mut self.out, &title, &headings, &rows)
    }

    pub(super) fn print_calls(&mut self) -> io::Result<()> {
        let title = self.title_of_top("The program's calls", self.survey.functions.len());
        let headings = [
            right("CALLS"),
            right("TOTAL"),
            right("LONGEST"),
            left("FUNCTION"),
        ];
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
        print_section(&mut self.out, &title, &headings, &rows)
    }

    pub(super) fn print_copies(&mut self) -> io::Result<()> {
        let headings = [
            right("COUNT"),
            right("BYTES"),
            right("TOTAL"),
            left("DIRECTION"),
        ];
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
        print_section(&mut self.out, "Copies and fills", &headings, &rows)
    }

    pub(super) fn print_ranges(&mut self, row_limit: usize) -> io::Result<()> {
        let title = "Ranges (work counts in the innermost range that was open at its launch)";
        let headings = [
            right("COUNT"),
            right("HOST TIME"),
            right("LAUNCHES"),
            right("KERNEL TIME"),
            right("COPIES"),
            right("COPY TIME"),
            left("RANGE"),
        ];
        let mut rows = Vec::new();
        for (name, range_use) in self.survey.ranges.iter().take(row_limit) {
            rows.push(cells![
                number(range_use.count),
                time(range_use.host.total),
                number(range_use.kernels.count),
                time(range_use.kernels.total),
                number(range_use.copies.count),
                time(range_use.copies.total),
                clipped(name, RANGE_NAME_LEN_LIMIT),
            ]);
        }
        print_section(&mut self.out, title, &headings, &rows)
    }
}
