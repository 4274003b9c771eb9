//! All the listings of a trace in one pass, for the formats that have tables.

use hsatap_trace::error::Result;
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::trace::Trace;
use hsatap_trace::walk::{Calls, Event};

use crate::answers::gemms::{Gemms, find_solutions, libraries_of};
use crate::answers::kernels::Kernels;
use crate::filter::Filter;
use crate::tables::{
    self, CALLS, COPIES, GEMMS, KERNELS, LAUNCHES, Listing, OBJECT_KERNELS, OBJECTS, PROCESSES,
    RANGES, Row,
};

pub const TABLES: [&Listing; 9] = [
    &CALLS,
    &LAUNCHES,
    &COPIES,
    &RANGES,
    &PROCESSES,
    &OBJECTS,
    &OBJECT_KERNELS,
    &KERNELS,
    &GEMMS,
];

/// Gives `insert` each row of the `wanted` tables, with the table's place and the row's process.
pub fn each_row(
    trace: &Trace,
    filter: &Filter,
    wanted: [bool; 9],
    mut insert: impl FnMut(usize, Option<&Process>, Row) -> Result,
) -> Result {
    let [
        calls,
        launches,
        copies,
        ranges,
        processes,
        objects,
        object_kernels,
        with_kernels,
        with_gemms,
    ] = wanted;
    let (names, mut symbolizer) = (ShortNames::new(&[trace]), Symbolizer::default());
    let (mut kernels, mut gemms) = (Kernels::default(), Gemms::default());
    for process in trace
        .processes
        .iter()
        .filter(|process| filter.process(process))
    {
        let mut insert = |table: usize, row: Row| insert(table, Some(process), row);
        if calls || launches || copies || ranges || with_kernels || with_gemms {
            trace.walk(
                process,
                if calls { Calls::ByStart } else { Calls::ByEnd },
                |event| {
                    // Names filter the main kernel only, so that no GEMM loses a helper.
                    if let Event::Launch(launch) = event
                        && with_gemms
                        && filter.work(&launch.origin, launch.ending)
                    {
                        gemms.add(launch);
                    }
                    match event {
                        Event::Call(call) if calls && filter.call(call) => {
                            insert(0, listing::call_row(call, &mut symbolizer))
                        }
                        Event::Launch(launch) if filter.launch(launch, &names) => {
                            kernels.add(launch);
                            if launches {
                                insert(1, listing::launch_row(launch))
                            } else {
                                Ok(())
                            }
                        }
                        Event::Transfer(copy) if copies && filter.transfer(copy) => {
                            insert(2, listing::copy_row(copy))
                        }
                        Event::Range(range) if ranges && filter.moment(range.tid, range.start) => {
                            insert(3, listing::range_row(process, range))
                        }
                        _ => Ok(()),
                    }
                },
            )?;
        }
        processes
            .then(|| insert(4, listing::process_row(process)))
            .transpose()?;
        objects
            .then(|| listing::object_rows(process).try_for_each(|row| insert(5, row)))
            .transpose()?;
        object_kernels
            .then(|| listing::object_kernel_rows(process).try_for_each(|row| insert(6, row)))
            .transpose()?;
    }
    kernels
        .finish()
        .iter()
        .filter(|_| with_kernels)
        .try_for_each(|kernel| insert(7, None, listing::kernel_row(kernel)))?;
    let mut gemms = gemms.finish();
    gemms.retain(|gemm| filter.launch(&gemm.first, &names));
    if !gemms.is_empty() {
        // Without a readable library, the solutions stay null.
        let _ = find_solutions(&mut gemms, &libraries_of(trace));
    }
    gemms
        .iter()
        .try_for_each(|gemm| insert(8, None, listing::gemm_row(gemm)))
}
