//! Reads one run: its events go to the timeline, and its tables are what the commands print.

use std::io;

use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::value::{Value, record};
use hsatap_trace::walk::Event;
use hsatap_trace::{Result, Trace};
use serde_json::json;

use super::histogram::histogram;
use super::run_writer::RunWriter;
use super::timeline::{Timeline, since};
use crate::answers::gemms::{Gemm, Gemms, describe, solve};
use crate::answers::idle::Period;
use crate::answers::kernels::KernelUse;
use crate::answers::ranks::{Job, logs_of};
use crate::answers::survey::Survey;
use crate::filter::Filter;
use crate::tables::definitions::RANKS;
use crate::tables::{GEMMS, gemm_row, rank_row};

/// A trace, and the part of it that a page shows.
pub struct Run<'t> {
    pub trace: &'t Trace,
    pub filter: &'t Filter,
    /// The time of the trace that is 0 on the page.
    pub zero: u64,
}

impl<'t> Run<'t> {
    /// Adds it to a timeline as the run with this index, and returns the rest of its data.
    pub fn read(&self, index: usize, timeline: &mut Timeline) -> Result<serde_json::Value> {
        let trace = self.trace;
        let names = ShortNames::new(&[trace]);
        let mut gemms = Gemms::default();
        let mut writer = RunWriter::new(timeline, index, self.zero, self.window(), &names);
        let survey = Survey::with_sites(trace, self.filter, |process, event, site| {
            self.add_event(process, event, site, &mut gemms, &mut writer)
        })?;
        let ranks = self.read_job(&survey, &names, &mut writer)?;
        let subjects = writer.finish()?;

        let mut gemms = gemms.finish();
        // Without a readable library, the solutions are left out.
        let _ = solve(&mut gemms, trace);

        let kernels = survey.kernels.iter();
        let processes = survey.processes.iter();
        let tables = record! {
            path: trace.path.display().to_string(),
            // JavaScript's numbers cannot hold every time of a trace.
            zero_ns: self.zero.to_string(),
            summary: survey.overview(&survey.findings()),
            process_indices: Value::list(processes.map(|own| own.process.index as u64)),
            kernels: Value::list(kernels.map(|kernel| kernel_data(kernel, &names))),
            gemms: Value::list(gemms.iter().map(|gemm| gemm_data(gemm, &names))),
            gaps: self.gaps(&survey, &names),
            ranks: Value::List(ranks),
        };
        let mut data = serde_json::to_value(tables).map_err(io::Error::from)?;
        data["kernel_rows"] = json!(subjects.kernel_rows(&survey.kernels));
        data["problems"] = json!(subjects.problem_rows(&gemms));
        Ok(data)
    }

    fn window(&self) -> Period {
        Period {
            start: self.filter.from.unwrap_or(0),
            end: self.filter.to.unwrap_or(u64::MAX),
        }
    }

    #[inline]
    fn add_event(
        &self,
        process: &'t Process,
        event: &Event<'_, 't>,
        site: &Site,
        gemms: &mut Gemms<'t>,
        writer: &mut RunWriter<'_, 't>,
    ) -> Result {
        let filter = self.filter;
        writer.turn_to(process)?;
        match event {
            // A call that hangs matters to each later time.
            Event::Call(call) if filter.moment(call.tid, call.start) || call.end.is_none() => {
                writer.add_call(call)?;
            }
            Event::Launch(launch) if filter.work(&launch.origin, launch.ending) => {
                let problem = gemms.add_at(launch, site);
                writer.add_launch(launch, site, problem)?;
            }
            Event::Transfer(copy) if filter.work(&copy.origin, copy.ending) => {
                writer.add_copy(copy, site)?;
            }
            Event::Range(range) if filter.moment(range.tid, range.start) => {
                writer.add_range(process, range)?;
            }
            Event::Memory(time, held) if process.has_every_allocation() => {
                writer.add_memory(*time, *held)?;
            }
            Event::Thread(tid, name) => writer.name_thread(*tid, name),
            _ => {}
        }
        Ok(())
    }

    /// Adds the collectives to the timeline, and returns the rows of the ranks.
    fn read_job(
        &self,
        survey: &Survey<'t>,
        names: &ShortNames<'t>,
        writer: &mut RunWriter<'_, 't>,
    ) -> Result<Vec<Value<'t>>> {
        let trace = self.trace;
        let uses_rccl = |process: &Process| process.communicators().len() > 0;
        let all_logs;
        let job = match survey.job() {
            Some(job) => job,
            // The waits of some ranks are known only from the others.
            None if trace.processes.iter().any(uses_rccl) => {
                all_logs = logs_of(trace, self.window())?;
                Job::new(trace, &all_logs)
            }
            None => return Ok(Vec::new()),
        };

        for collective in job.collectives() {
            let process = &trace.processes[collective.process.index];
            if self.filter.process(process) {
                writer.turn_to(process)?;
                writer.add_collective(&collective)?;
            }
        }
        let found = job.findings(names);
        let ranks = job.ranks().filter(|used| self.filter.process(used.process));
        let rows = ranks.map(|used| RANKS.listing.object(rank_row(&used, &found)));
        Ok(rows.collect())
    }

    /// The longest gaps of each process on each GPU, in the page's time.
    fn gaps<'a>(&self, survey: &'a Survey<'t>, names: &'a ShortNames) -> Value<'a> {
        let mut gaps = Vec::new();
        for activity in &survey.processes {
            let process = activity.process;
            for (gpu, gpu_use) in &activity.gpus {
                for gap in gpu_use.longest_gaps() {
                    gaps.push(record! {
                        start: since(self.zero, gap.start),
                        length: gap.length,
                        process: process.index as u64,
                        pid: process.about.pid,
                        gpu: *gpu,
                        device: process.gpu_label(*gpu),
                        cause: gap.main_cause().key(),
                        waited_on: gap.waited_on(),
                        next: names.of(gap.next),
                    });
                }
            }
        }
        Value::List(gaps)
    }
}

/// What the page needs of a kernel beside its row in the summary.
fn kernel_data<'a>(kernel: &'a KernelUse, names: &'a ShortNames) -> Value<'a> {
    record! {
        name: names.of(kernel.first.symbol()),
        histogram: histogram(&kernel.durations),
    }
}

fn gemm_data<'a>(gemm: &'a Gemm, names: &'a ShortNames) -> Value<'a> {
    let problem = match gemm.group() {
        Some(group) => Some(format!("group of {}", group.len())),
        None => gemm.problem.as_ref().ok().map(describe),
    };
    record! {
        row: GEMMS.object(gemm_row(gemm)),
        problem: problem,
        product: gemm.product().map(|gpu| gpu.name),
        kernel: names.of(gemm.first.symbol()),
        histogram: histogram(&gemm.durations),
    }
}
