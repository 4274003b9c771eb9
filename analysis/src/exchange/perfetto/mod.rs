//! Perfetto's native format: track events, with flows, arguments and a memory counter.
//!
//! | Module | Its job |
//! |---|---|
//! | `events` | Turns a process's events into slices on tracks |
//! | `packets` | Encodes tracks, names and events |
//! | `compressor` | Compresses the packets, and writes them |
//! | `fields` | Perfetto's field numbers |

mod compressor;
mod events;
mod fields;
mod packets;

use std::path::Path;

use hsatap_trace::names::ShortNames;
use hsatap_trace::walk::{Calls, Event};
use hsatap_trace::{Result, Trace};

use self::compressor::Compressor;
use self::events::ProcessWriter;
use self::packets::Packets;
use super::exporter::{Exporter, Output, chosen_processes};
use super::new_output::open_empty;
use super::tracks::id_offset;
use crate::answers::gemms::{Gemms, describe};
use crate::filter::Filter;

pub(super) static EXPORTER: Exporter = Exporter {
    name: "perfetto",
    help: "A file for ui.perfetto.dev",
    output: Output::File(write),
    advice: None,
};

fn write(trace: &Trace, filter: &Filter, path: &Path) -> Result {
    if trace.processes.is_empty() {
        return Ok(());
    }
    let names = ShortNames::new(&[trace]);
    let mut file = Compressor::new(open_empty(path)?)?;
    let mut packets = Packets::new();

    for process in chosen_processes(trace, filter) {
        let mut writer = ProcessWriter::new(&mut packets, process, id_offset(trace, process));
        let mut gemms = Gemms::default();
        // Perfetto nests a thread's slices in the order in which they begin.
        trace.walk_with_sites(process, Calls::ByStart, |event, site| {
            match event {
                Event::Call(call) if filter.call(call) => writer.write_call(call),
                Event::Launch(launch) if filter.launch(launch, &names) => {
                    let gemm = gemms.add(launch).as_ref().map(describe);
                    writer.write_launch(launch, site, names.of(launch.symbol()), gemm);
                }
                Event::Transfer(copy) if filter.transfer(copy) => writer.write_copy(copy, site),
                Event::Range(range) if filter.range(range) => {
                    writer.write_range(range);
                }
                Event::Memory(time, bytes) => writer.write_memory_use(time, bytes),
                Event::Thread(tid, name) if !name.is_empty() => writer.name_thread(tid, name),
                _ => {}
            }
            if compressor::is_full(writer.encoded()) {
                file.write_block(writer.encoded())?;
            }
            Ok(())
        })?;
    }

    file.finish(packets.encoded())?;
    Ok(())
}
