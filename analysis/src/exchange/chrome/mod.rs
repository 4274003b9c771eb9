//! Chrome's JSON in the dialect of Kineto, PyTorch's profiler, which TraceLens and
//! HolisticTraceAnalysis read.
//!
//! The categories and the names of arguments are Kineto's, even where they speak of CUDA.
//!
//! | Module | Its job |
//! |---|---|
//! | `import` | Reads such files |
//! | `events` | Turns a process's events into slices with names and arguments |
//! | `timeline` | Puts slices on tracks |
//! | `event_list` | Encodes slices, names and arrows |

mod event_list;
mod events;
pub(super) mod import;
#[cfg(test)]
mod tests;
mod timeline;

use std::io::{self, Write};
use std::path::Path;

use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::value::{Value, record};
use hsatap_trace::walk::Calls;
use hsatap_trace::{Result, Trace};

use self::event_list::EventList;
use self::events::{Naming, ProcessWriter};
use self::timeline::{FileState, Timeline};
use super::background_writer::{self, BackgroundWriter};
use super::exporter::{Exporter, Output, chosen_processes};
use super::new_output::open_empty;
use super::tracks::id_offset;
use crate::exchange::collectives::RankLists;
use crate::filter::Filter;

pub(super) static EXPORTER: Exporter = Exporter {
    name: "chrome",
    help: "A JSON file in Kineto's dialect, for TraceLens and chrome://tracing",
    output: Output::File(|trace, filter, path| write(trace, filter, Naming::Hip, path)),
    advice: Some(advice),
};

pub(super) static HTA_EXPORTER: Exporter = Exporter {
    name: "hta",
    help: "The same with CUDA's names for launch calls, which HolisticTraceAnalysis needs",
    output: Output::File(|trace, filter, path| write(trace, filter, Naming::Cuda, path)),
    advice: Some(advice),
};

fn advice(trace: &Trace, filter: &Filter) -> Option<&'static str> {
    let processes = chosen_processes(trace, filter);
    let mut ranks = processes.iter().filter_map(|process| process.rank());
    let first_rank = ranks.next()?;
    let has_several_ranks = ranks.any(|rank| rank != first_rank);
    has_several_ranks
        .then_some("HolisticTraceAnalysis wants a file for each rank; export each with --rank N")
}

fn write(trace: &Trace, filter: &Filter, naming: Naming, path: &Path) -> Result {
    let processes = chosen_processes(trace, filter);
    let names = ShortNames::new(&[trace]);
    let mut file = BackgroundWriter::new(open_empty(path)?)?;
    let mut head = Vec::new();
    write_head(trace, &processes, &mut head)?;

    let mut state = FileState::new(EventList::new(head, trace.origin()));
    let rank_lists = RankLists::new(trace);
    for (place, process) in processes.into_iter().enumerate() {
        let timeline = Timeline::new(&mut state, process, place, id_offset(trace, process));
        let mut writer = ProcessWriter::new(timeline, naming, &rank_lists);
        trace.walk_with_sites(process, Calls::ByEnd, |event, site| {
            writer.write_event(event, site, filter, &names);
            if background_writer::is_full(writer.encoded()) {
                file.write_block(writer.encoded())?;
            }
            Ok(())
        })?;
    }

    let mut last_block = state.events.out;
    last_block.extend(b"\n]}\n");
    Ok(file.finish(last_block)?)
}

/// Writes everything before the first event.
fn write_head(trace: &Trace, processes: &[&Process], out: &mut impl Write) -> io::Result<()> {
    let rank = shared_rank(processes).unwrap_or(0);
    let gpus = device_properties(processes);
    let is_virtual = trace.virtual_driver().is_some();
    let origin = trace.origin();

    // Readers find the rank by a pattern that needs the space, and look only before the events.
    write!(
        out,
        r#"{{"schemaVersion": 1, "distributedInfo": {{"rank": {rank}}}, "#
    )?;
    writeln!(out, r#""deviceProperties": {},"#, gpus.to_cell())?;
    write!(
        out,
        r#""virtualGpu": {is_virtual}, "displayTimeUnit": "ns", "#
    )?;
    writeln!(out, r#""baseTimeNanoseconds": {origin}, "traceEvents": ["#)
}

/// The rank that all these processes have, if there is one.
fn shared_rank(processes: &[&Process]) -> Option<u32> {
    let rank = processes.first()?.rank()?;
    let is_shared = processes.iter().all(|process| process.rank() == Some(rank));
    is_shared.then_some(rank)
}

/// The GPUs of the first process. The format has room for only one list.
fn device_properties<'t>(processes: &[&'t Process]) -> Value<'t> {
    let agents = processes.first().map_or(&[][..], |first| &first.agents);
    let gpus = agents.iter().filter(|agent| agent.is_gpu);
    Value::list(gpus.map(|gpu| {
        record! {
            id: gpu.index,
            name: &*gpu.product,
            numSms: gpu.compute_units,
            warpSize: gpu.wave_size,
        }
    }))
}
