//! `launches`.

use anyhow::Result;
use clap::Args;
use hsatap_analysis::launch::Launch;
use hsatap_analysis::names::ShortNames;
use hsatap_analysis::site::{Replay, Site};
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::tables::{
    Heading, LAUNCHES, Scope, definitions, launch_row_at, or_dash, seconds_since,
};
use hsatap_analysis::units::time;
use hsatap_analysis::walk::{Calls, Event};

use crate::input::Selection;
use crate::print::layout::columns_help;
use crate::print::printer::Printer;
use crate::print::stack::{print_stack, warn_if_stacks_are_lacking};
use crate::print::table::{Remark, cells, left, right};
use crate::print::words::{dimensions, kernel_name, with_args};

const HEADINGS: &[Heading] = &[
    right("START s").of("start_ns"),
    right("TIME").of("duration_ns"),
    right("PID").of("pid"),
    right("GPU")
        .of("device")
        .meaning("The physical GPU: its PCI address, after its host if there are several."),
    right("STREAM")
        .of("stream_id")
        .meaning("The number of its HIP stream within the process, from 1."),
    right("CALL").of("call"),
    right("GRID")
        .of("grid")
        .meaning("The size of the grid in work-items, not in workgroups."),
    right("WORKGROUP")
        .of("workgroup")
        .meaning("The size of a workgroup in work-items."),
    right("LDS").of("lds"),
    right("QUEUE").of("queue"),
    left("KERNEL")
        .of("name")
        .meaning("The kernel's short name, and its arguments if they were recorded."),
];

/// How the short names start of the kernels whose arguments another command explains: `gemms` those
/// of Tensile's kernels, and `copies` those of HIP's own.
const EXPLAINED_ELSEWHERE: [&str; 2] = ["gemm ", "__amd_rocclr_"];

#[derive(Args)]
#[command(after_long_help = columns_help(&definitions::LAUNCHES, HEADINGS))]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Show whole names, and explain the parameters in Tensile's
    #[arg(long)]
    full_names: bool,
    /// Show the call stack of each launch, and the graph node that it was replayed from
    #[arg(long)]
    stacks: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let selection = &arguments.selection;
    let trace = selection.open()?;
    trace.make_way_for_rows();
    let scope = Scope::new(&trace, selection.filter(&trace)?);
    let origin = trace.origin();
    trace.warn_if_virtual(selection.layout.format)?;
    if arguments.stacks {
        warn_if_stacks_are_lacking(&trace);
    }

    let mut symbolizer = Symbolizer::default();
    let layout = selection.layout.widened_if(arguments.full_names);
    let mut printer = Printer::new(&layout, &LAUNCHES, HEADINGS)?;
    let walked = scope.walk_with_sites(Calls::ByEnd, |event, site| {
        if let Event::Launch(launch) = event
            && scope.filter.launch(launch, &scope.names)
        {
            let kernel = || describe_kernel(launch, &scope.names, arguments.full_names);
            printer.push(
                || launch_row_at(launch, site, &mut symbolizer),
                || table_row(launch, origin, &kernel()),
            )?;
            if let Some(counters) = describe_counters(launch, site) {
                printer.remark(Remark::Name(format!("        {counters}")))?;
            }
            if arguments.stacks {
                if let Some(replay) = &site.replay {
                    printer.remark(Remark::Name(format!("        {}", describe_replay(replay))))?;
                }
                print_stack(
                    &mut printer,
                    symbolizer.readable(launch.process, site.frames()),
                )?;
            }
            printer.check_for_room()?;
        }
        Ok(())
    });
    trace.clear_progress();
    Ok(printer.finish_after(walked)?)
}

fn describe_counters(launch: &Launch, site: &Site) -> Option<String> {
    let mut shown = Vec::new();
    for (id, value) in site.counters() {
        shown.push(format!("{}={value}", launch.process.text(id)?));
    }
    (!shown.is_empty()).then(|| shown.join(", "))
}

fn describe_replay(replay: &Replay) -> String {
    let graph = or_dash(replay.graph);
    match replay.node.zip(replay.captured_by) {
        Some((node, call)) => format!("node {node} of graph {graph}, made by call {call}"),
        None => format!("an unknown node of graph {graph}"),
    }
}

fn describe_kernel(launch: &Launch, names: &ShortNames, in_full: bool) -> String {
    let name = kernel_name(launch, names, in_full);
    let is_explained_elsewhere = EXPLAINED_ELSEWHERE
        .iter()
        .any(|prefix| name.starts_with(prefix));
    if is_explained_elsewhere && !in_full {
        name.into()
    } else {
        with_args(name, launch)
    }
}

fn table_row(launch: &Launch, origin: u64, kernel: &str) -> Vec<String> {
    let start = launch
        .ending
        .times()
        .map(|(start, _end)| seconds_since(origin, start));
    let duration_or_state = match launch.ending.duration() {
        Some(duration) => time(duration),
        None => launch.ending.name().into(),
    };
    cells![
        or_dash(start),
        duration_or_state,
        launch.process.about.pid,
        or_dash(launch.device().map(|device| &device.label)),
        or_dash(launch.stream_id()),
        or_dash(launch.origin.call),
        or_dash(launch.has_sizes().then(|| dimensions(launch.packet.grid))),
        or_dash(
            launch
                .has_sizes()
                .then(|| dimensions(launch.packet.workgroup))
        ),
        launch.packet.lds,
        launch.queue(),
        kernel,
    ]
}
