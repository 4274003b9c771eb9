//! The summary's section on a process that ran out of memory: what it asked for, and who had the rest.

use anyhow::Result;
use hsatap_analysis::answers::memory::{Census, Grouping, Refusal, holders_of, last_refusal};
use hsatap_analysis::answers::places::By;
use hsatap_analysis::process::Process;
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::tables::or_dash;
use hsatap_analysis::units::{count, size};
use hsatap_analysis::walk::When;

use super::Page;
use crate::print::table::print_title;
use crate::print::terminal::indented;

/// Each takes two more walks, and the ranks of a job tend to fail alike.
const PROCESS_LIMIT: usize = 2;
const HOLDER_LIMIT: usize = 5;
const FRAME_LIMIT: usize = 6;

impl Page<'_> {
    pub(super) fn print_out_of_memory(&mut self) -> Result<()> {
        let survey = self.survey;
        let refused = survey.processes.iter().filter(|own| own.refusals() > 0);
        for activity in refused.take(PROCESS_LIMIT) {
            let process = activity.process;
            let Some(refusal) = last_refusal(survey.trace, process)? else {
                continue;
            };
            let census = Census::take(survey.trace, process, When::Time(refusal.time))?;
            let mut lines = self.refusal_lines(process, &refusal);
            lines.push(format!("it then held {}", census.totals()));
            lines.extend(holder_lines(&census));
            if !activity.has_every_allocation() {
                lines.push("(not every allocation is on record)".into());
            }

            let title = format!("Out of memory: {}", process.label());
            print_title(&mut self.out, &title, self.width)?;
            for text in lines {
                indented(&mut self.out, &format!("  {text}"), self.width)?;
            }
        }
        Ok(())
    }

    fn refusal_lines(&self, process: &Process, refusal: &Refusal) -> Vec<String> {
        let moment = self.seconds(refusal.time);
        let function = &refusal.function;
        let mut lines = vec![match refusal.bytes.map(size) {
            Some(bytes) => format!("at {moment} s, {function} was refused {bytes}"),
            None => format!("at {moment} s, {function} failed"),
        }];
        let frames = Symbolizer::default().readable(process, &refusal.stack);
        let innermost = frames.iter().take(FRAME_LIMIT);
        lines.extend(innermost.map(|frame| format!("    from {frame}")));
        lines
    }
}

/// They are told by their lines if the trace has stacks, and else by their ranges.
fn holder_lines(census: &Census) -> Vec<String> {
    let by = if census.process.options.stacks {
        By::Line
    } else {
        By::Range
    };
    let holders = holders_of(&census.all, Grouping::Place(by), &[]);
    if holders.iter().all(|holder| holder.place.is_none()) {
        return vec!["(record with --stacks to see which lines held it)".into()];
    }
    let lines = holders.iter().take(HOLDER_LIMIT).map(|holder| {
        format!(
            "  {} in {}, {}: {}",
            size(holder.bytes),
            count(holder.count, "allocation"),
            holder.largest.location(),
            or_dash(holder.place.as_deref())
        )
    });
    lines.collect()
}
