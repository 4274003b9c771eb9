//! `launches`.

use anyhow::Result;
use clap::Args;
use hsatap_analysis::launch::Launch;
use hsatap_analysis::names::ShortNames;
use hsatap_analysis::tables::{Heading, LAUNCHES, Scope, launch_row, or_dash, seconds_since};
use hsatap_analysis::units::time;
use hsatap_analysis::value::Value;
use hsatap_analysis::walk::{Calls, Event};

use crate::input::Selection;
use crate::print::printer::Printer;
use crate::print::table::{cells, left, right};
use crate::print::words::{dimensions, kernel_name, with_args};

const HEADINGS: &[Heading] = &[
    right("START s"),
    right("TIME"),
    right("PID"),
    right("GPU"),
    right("QUEUE"),
    right("STREAM"),
    right("CALL"),
    right("GRID"),
    right("WORKGROUP"),
    right("LDS"),
    left("KERNEL"),
];

/// How the short names start of the kernels whose arguments another command explains: `gemms` those
/// of Tensile's kernels, and `copies` those of HIP's own.
const EXPLAINED_ELSEWHERE: [&str; 2] = ["gemm ", "__amd_rocclr_"];

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Show whole names, and explain the parameters in Tensile's
    #[arg(long)]
    full_names: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let selection = &arguments.selection;
    let trace = selection.open()?;
    trace.make_way_for_rows();
    let scope = Scope::new(&trace, selection.filter(&trace)?);
    let origin = trace.origin();
    trace.warn_if_virtual(selection.format)?;

    let mut printer = Printer::new(selection.format, &LAUNCHES, HEADINGS)?;
    scope.walk(Calls::ByEnd, |_, event| {
        if let Event::Launch(launch) = event
            && scope.filter.launch(launch, &scope.names)
        {
            let kernel = || describe_kernel(launch, &scope.names, arguments.full_names);
            printer.push(
                || launch_row(launch),
                || table_row(launch, origin, &kernel()),
            )?;
        }
        Ok(())
    })?;
    trace.clear_progress();
    Ok(printer.finish()?)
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
        or_dash(launch.gpu.map(|gpu| gpu.index)),
        launch.queue(),
        or_dash(launch.origin.stream.map(Value::Hex)),
        or_dash(launch.origin.call),
        dimensions(launch.packet.grid),
        dimensions(launch.packet.workgroup),
        launch.packet.lds,
        kernel,
    ]
}
