//! The summary's tables on how busy the GPUs were, and why they were idle.

use std::cmp::Reverse;
use std::io;

use hsatap_analysis::answers::idle::Cause;
use hsatap_analysis::tables::{Heading, or_dash};
use hsatap_analysis::units::time;
use hsatap_codeobj::target::processor_of;

use super::Page;
use crate::print::table::{cells, left, right};
use crate::print::words::percentage;

pub const DEVICE_HEADINGS: &[Heading] = &[
    left("GPU").meaning("The physical GPU: its PCI address, after its host if there are several."),
    left("TARGET").meaning("Its processor."),
    right("PROCESSES").meaning("How many processes ran kernels on it."),
    right("BUSY").meaning("For how long at least one kernel of any of them ran."),
    right("IDLE").meaning("For how long none ran, between the first kernel and the last."),
    right("NOT RECORDED").meaning("Time between them in which kernels may have run unrecorded."),
    right("USE").meaning("BUSY as a share of BUSY and IDLE together."),
];

pub const SHARE_HEADINGS: &[Heading] = &[
    right("PID").meaning("The process."),
    left("GPU").meaning("One of the GPUs that it ran kernels on."),
    right("BUSY").meaning("For how long at least one of this process's kernels ran there."),
    right("IDLE").meaning("For how long none did, between its first kernel and its last."),
    right("USE").meaning("BUSY as a share of the two together."),
    right("MEDIAN DELAY").meaning("The median time from a kernel's launch to its start."),
    right("MAX DELAY").meaning("The longest such time."),
];

pub const CAUSE_HEADINGS: &[Heading] = &[
    right("TIME").meaning("The time between kernels with this cause, over all processes and GPUs."),
    right("SHARE").meaning("Its share of all the time between kernels."),
    left("CAUSE").meaning("What the GPU waited for, or the function that held up the next launch."),
];

pub const GAP_HEADINGS: &[Heading] = &[
    right("GAP").meaning("How long the process had no kernel running on the GPU."),
    right("FROM s").meaning("When that began."),
    right("PID").meaning("The process."),
    left("GPU").meaning("The GPU."),
    left("WAITED ON")
        .prose()
        .meaning("The gap's largest cause, and a second if it has a tenth."),
    left("NEXT KERNEL").meaning("The kernel that ended the gap."),
];

impl Page<'_> {
    pub(super) fn print_devices(&mut self) -> io::Result<()> {
        let mut rows = Vec::new();
        for gpu in self.devices {
            let processor = Some(processor_of(&gpu.device.target));
            rows.push(cells![
                gpu.device.label,
                or_dash(processor.filter(|name| !name.is_empty())),
                gpu.processes.len(),
                time(gpu.busy),
                time(gpu.surely_idle()),
                or_dash((gpu.not_recorded > 0).then(|| time(gpu.not_recorded))),
                percentage(gpu.busy, gpu.busy + gpu.surely_idle()),
            ]);
        }
        let title = "GPUs, from the first kernel to the last";
        self.print_first_rows(title, DEVICE_HEADINGS, &rows)
    }

    pub(super) fn print_shares_of_gpus(&mut self) -> io::Result<()> {
        let mut rows = Vec::new();
        for activity in &self.survey.processes {
            let process = activity.process;
            for (&index, gpu_use) in &activity.gpus {
                rows.push(cells![
                    process.about.pid,
                    process.gpu_label(index),
                    time(gpu_use.busy),
                    time(gpu_use.surely_idle()),
                    percentage(gpu_use.busy, gpu_use.busy + gpu_use.surely_idle()),
                    or_dash(gpu_use.delays.median().map(time)),
                    or_dash(gpu_use.delays.max().map(time)),
                ]);
            }
        }
        let title = "Each process on its GPUs (delay is from launch to start)";
        self.print_first_rows(title, SHARE_HEADINGS, &rows)
    }

    pub(super) fn print_causes(&mut self) -> io::Result<()> {
        let shares = self.survey.idle_causes().by_time();
        let times = shares.iter().map(|share| share.time);
        let whole = times.fold(0, u64::saturating_add);

        let mut rows = Vec::new();
        let mut other_calls = 0;
        for (place, share) in shares.iter().enumerate() {
            if place >= self.top && matches!(share.cause, Cause::Call(_)) {
                other_calls += share.time;
            } else {
                let percent = percentage(share.time, whole);
                rows.push(cells![time(share.time), percent, share.cause]);
            }
        }
        if other_calls > 0 {
            let percent = percentage(other_calls, whole);
            rows.push(cells![time(other_calls), percent, "other calls"]);
        }
        let title = format!("Time between kernels, by cause ({} in all)", time(whole));
        self.print_table(&title, CAUSE_HEADINGS, &rows)
    }

    pub(super) fn print_gaps(&mut self) -> io::Result<()> {
        let mut gaps = Vec::new();
        for activity in &self.survey.processes {
            for (&gpu, gpu_use) in &activity.gpus {
                for gap in gpu_use.longest_gaps() {
                    gaps.push((gap, activity.process, gpu));
                }
            }
        }
        gaps.sort_by_key(|(gap, ..)| Reverse(gap.length));

        let mut rows = Vec::new();
        for (gap, process, gpu) in gaps.into_iter().take(self.top) {
            rows.push(cells![
                time(gap.length),
                self.seconds(gap.start),
                process.about.pid,
                process.gpu_label(gpu),
                gap.waited_on(),
                self.names.of(gap.next),
            ]);
        }
        self.print_table("Longest idle gaps", GAP_HEADINGS, &rows)
    }
}
