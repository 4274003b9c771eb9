//! The summary's section on a process that hung or failed: faults, what could not be found, and the
//! calls, kernels and copies that had not finished.

use std::io;

use hsatap_analysis::launch::Launch;
use hsatap_analysis::names::clipped;
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::survey::{Activity, State};
use hsatap_analysis::tables::or_dash;
use hsatap_analysis::units::{count, size};
use hsatap_analysis::value::Value;

use super::Page;
use crate::print::table::print_title;
use crate::print::terminal::indented;
use crate::print::words::{dimensions, indent, with_args};

const SIGNATURE_LEN_LIMIT: usize = 400;
const FRAME_LIMIT: usize = 12;

impl Page<'_> {
    /// Prints nothing for a process that ended well.
    pub(super) fn print_all_in_flight(&mut self) -> io::Result<()> {
        let mut shown_count = 0;
        for activity in self.processes_by_blame() {
            let mut lines = self.fault_lines(activity);
            lines.extend(activity.wants());
            lines.extend(self.open_call_lines(activity));
            lines.extend(self.unfinished_work_lines(activity));
            if lines.is_empty() {
                continue;
            }
            if shown_count == self.process_limit() {
                let text = "More processes have work in flight; --rank or --pid shows one";
                return print_title(&mut self.out, text, self.width);
            }
            shown_count += 1;
            self.print_in_flight(activity, lines)?;
        }
        Ok(())
    }

    fn print_in_flight(&mut self, activity: &Activity, lines: Vec<String>) -> io::Result<()> {
        let process = activity.process;
        let title = match activity.state() {
            State::Running => "In flight now",
            State::Snapshot => "In flight at the snapshot",
            State::Exited | State::CutShort => "In flight or failing at the end",
            _ => "In flight or failing at the last record",
        };
        print_title(
            &mut self.out,
            &format!("{title}: {}", process.label()),
            self.width,
        )?;
        for text in lines {
            indented(&mut self.out, &format!("  {text}"), self.width)?;
        }
        Ok(())
    }

    fn fault_lines(&self, activity: &Activity) -> Vec<String> {
        let mut lines = Vec::new();
        for (fault, since_finished) in activity.faults().into_iter().zip(&activity.during_faults) {
            lines.push(fault);
            // A queue runs its kernels in order, so only the oldest unfinished one can have begun.
            let never_finished = activity
                .unfinished_queues()
                .filter_map(|queue| queue.first.first());
            for launch in since_finished.iter().chain(never_finished) {
                lines.push(format!("  running then: {}", self.describe(launch)));
            }
        }
        lines
    }

    fn open_call_lines(&self, activity: &Activity) -> Vec<String> {
        let process = activity.process;
        let mut lines = Vec::new();
        // The runtime's own threads are always in a call when a process exits.
        if process.has_exited() {
            return lines;
        }

        let mut symbolizer = Symbolizer::default();
        for call in &activity.open_calls {
            let indent = indent(call.depth);
            let start = self.seconds(call.start);
            let signature = clipped(&call.signature, SIGNATURE_LEN_LIMIT);
            lines.push(format!(
                "{indent}thread {}, since {start} s: {signature}",
                call.tid
            ));
            let frames = symbolizer.readable(process, &call.stack);
            for frame in frames.iter().take(FRAME_LIMIT) {
                lines.push(format!("{indent}    from {frame}"));
            }
        }
        lines
    }

    fn unfinished_work_lines(&self, activity: &Activity) -> Vec<String> {
        let mut lines = Vec::new();
        let mut lacks_arguments = false;
        for queue in activity.unfinished_queues() {
            let kernels = count(queue.count, "kernel");
            lines.push(format!(
                "queue {}: {kernels} unfinished, oldest first",
                queue.queue
            ));
            for launch in queue.first {
                lines.push(format!("  {}", self.describe(launch)));
                lacks_arguments |= launch.args() == Value::Null;
            }
        }
        for copy in activity.unfinished_copies().first {
            lines.push(format!(
                "copy unfinished: {} {}, submitted at {} s",
                or_dash(copy.bytes.map(size)),
                or_dash(copy.direction),
                self.seconds(copy.origin.submitted)
            ));
        }
        if lacks_arguments {
            lines.push("(record with --kernel-args all to see every kernel's arguments)".into());
        }
        lines
    }

    fn describe(&self, launch: &Launch) -> String {
        let kernel = with_args(self.names.of(launch.symbol()), launch);
        let grid = dimensions(launch.packet.grid);
        let submitted = self.seconds(launch.origin.submitted);
        let by_call = match launch.origin.function {
            Some((function, _start)) => format!(" by {}", function.name),
            None => String::new(),
        };
        format!("{kernel}  (grid {grid}, submitted at {submitted} s{by_call})")
    }
}
