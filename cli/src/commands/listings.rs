//! `calls`, `launches`, `kernels`, `copies` and `ranges`.

use std::io;

use anyhow::Result;
use clap::Args;
use hsatap_analysis::call::Call;
use hsatap_analysis::kernels::{self, KernelUse};
use hsatap_analysis::launch::{Ending, Launch, args_text};
use hsatap_analysis::listing::{self, CALLS, COPIES, KERNELS, LAUNCHES, RANGES};
use hsatap_analysis::names::{ShortNames, clipped};
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::units::{number, size, time};
use hsatap_analysis::value::Value;
use hsatap_analysis::walk::{self, Event};
use hsatap_tensile::name::Name;

use crate::commands::selection::Selection;
use crate::print::output::{Format, Printer, cells, or_dash};

#[derive(Args)]
pub struct Plain {
    #[command(flatten)]
    selection: Selection,
}

#[derive(Args)]
pub struct Calls {
    #[command(flatten)]
    selection: Selection,
    /// Only these APIs
    #[arg(long, value_delimiter = ',', value_parser = ["hsa", "hip", "roctx"])]
    api: Vec<String>,
    /// Only the calls that the program itself made
    #[arg(long)]
    outermost: bool,
    /// Only the calls that returned an error
    #[arg(long)]
    failed: bool,
}

#[derive(Args)]
pub struct Kernels {
    #[command(flatten)]
    selection: Selection,
    /// Show whole names, and explain the parameters in Tensile's
    #[arg(long)]
    full_names: bool,
}

/// A time in seconds from the start of the trace.
pub fn since(origin: u64, time: u64) -> String {
    format!("{:.6}", (time as f64 - origin as f64) / 1e9)
}

pub fn sizes<T: ToString + From<u8> + PartialEq>(sizes: [T; 3]) -> String {
    let used = sizes
        .iter()
        .rposition(|size| *size != T::from(1))
        .unwrap_or(0);
    sizes[..=used]
        .iter()
        .map(T::to_string)
        .collect::<Vec<_>>()
        .join("x")
}

fn ending(ending: Ending) -> String {
    ending.duration().map_or(ending.name().into(), time)
}

fn strace(call: &Call) -> String {
    let result = match (call.end, call.result()) {
        (None, _) => " <unfinished>".into(),
        (_, Value::Null) => String::new(),
        (_, result) => format!(" = {result}"),
    };
    format!(
        "{}{}{result}",
        "  ".repeat(call.depth.min(16) as usize),
        call.signature()
    )
}

pub fn calls(
    Calls {
        selection,
        api,
        outermost,
        failed,
    }: &Calls,
) -> Result<()> {
    let (trace, mut filter) = selection.open(true)?;
    filter.apis.clone_from(api);
    let mut printer = Printer::new(selection.format, &CALLS, "START s,TIME,TID,ID,<CALL")?;
    let (mut symbolizer, origin) = (Symbolizer::default(), trace.origin());
    trace.walk_some(&filter, walk::Calls::ByStart, |process, event| {
        let Event::Call(call) = event else {
            return Ok(());
        };
        if !filter.call(call)
            || *outermost && call.depth > 0
            || *failed && call.status().is_none_or(|status| status == 0)
        {
            return Ok(());
        }
        let cells = || {
            cells![
                since(origin, call.start),
                or_dash(call.duration().map(time)),
                call.tid,
                call.id,
                strace(call)
            ]
        };
        printer.push(|| listing::call_row(call, &mut symbolizer), cells)?;
        call.stack.iter().try_for_each(|address| {
            printer.remark(format_args!(
                "        from {}",
                symbolizer.frame(process, *address)
            ))
        })
    })?;
    Ok(printer.finish()?)
}

/// A kernel with its arguments, if they were recorded.
pub fn with_args(name: &str, launch: &Launch) -> String {
    match args_text(&launch.args(), &launch.pointer_args()) {
        args if args.is_empty() => name.into(),
        args => format!("{name}  {args}"),
    }
}

pub fn launches(
    Kernels {
        selection,
        full_names,
    }: &Kernels,
) -> Result<()> {
    let (trace, filter) = selection.open(true)?;
    trace.warn_if_virtual(selection.format)?;
    let mut printer = Printer::new(
        selection.format,
        &LAUNCHES,
        "START s,TIME,PID,GPU,QUEUE,STREAM,CALL,GRID,WORKGROUP,LDS,<KERNEL",
    )?;
    let (names, origin) = (ShortNames::new(&[&trace]), trace.origin());
    trace.walk_some(&filter, walk::Calls::ByEnd, |process, event| match event {
        Event::Launch(launch) if filter.launch(launch, &names) => printer.push(
            || listing::launch_row(launch),
            || {
                let name = launch
                    .name()
                    .filter(|_| *full_names)
                    .unwrap_or(names.of(launch.symbol()));
                // `gemms` says what a Tensile kernel's thirty arguments mean, and `copies` a copy kernel's.
                let is_own =
                    *full_names || !name.starts_with("gemm ") && !name.starts_with("__amd_rocclr_");
                cells![
                    or_dash(launch.ending.times().map(|times| since(origin, times.0))),
                    ending(launch.ending),
                    process.about.pid,
                    or_dash(launch.gpu.map(|gpu| gpu.index)),
                    launch.queue(),
                    or_dash(launch.origin.stream.map(Value::Hex)),
                    or_dash(launch.origin.call),
                    sizes(launch.packet.grid),
                    sizes(launch.packet.workgroup),
                    launch.packet.lds,
                    if is_own {
                        with_args(name, launch)
                    } else {
                        name.into()
                    },
                ]
            },
        ),
        _ => Ok(()),
    })?;
    Ok(printer.finish()?)
}

/// Prints a Tensile name's parameters under its row.
pub fn explain(printer: &mut Printer, symbol: &str) -> io::Result<()> {
    let Some(name) = Name::parse(symbol) else {
        return Ok(());
    };
    let (types, [a, b]) = (name.types, name.trans);
    let d = types.d.map_or("?", |d| d.name);
    printer.remark(format_args!(
        "      A is {} ({a}), B is {} ({b}), D is {d}; sums are {}",
        types.a.name, types.b.name, types.compute.name
    ))?;
    let mut others = Vec::new();
    for (key, value, meaning) in name.explained() {
        match meaning {
            Some(meaning) => printer.remark(format_args!("      {key:8} {value:12} {meaning}"))?,
            None => others.push(format!(
                "{key}{}{value}",
                if value.is_empty() { "" } else { "=" }
            )),
        }
    }
    others
        .chunks(10)
        .try_for_each(|some| printer.remark(format_args!("      also     {}", some.join(" "))))
}

/// The quartiles' distance as a share of the median.
pub fn spread(kernel: &KernelUse) -> Option<String> {
    let [low, median, high] = [0.25, 0.5, 0.75].map(|share| kernel.durations.quantile(share));
    Some(format!(
        "{:.1}%",
        (high? - low?) as f64 * 100.0 / median?.max(1) as f64
    ))
}

pub fn kernels(
    Kernels {
        selection,
        full_names,
    }: &Kernels,
) -> Result<()> {
    let (trace, filter) = selection.open(false)?;
    let (names, mut all) = (ShortNames::new(&[&trace]), kernels::Kernels::default());
    trace.walk_some(&filter, walk::Calls::ByEnd, |_, event| {
        if let Event::Launch(launch) = event
            && filter.launch(launch, &names)
        {
            all.add(launch);
        }
        Ok(())
    })?;
    trace.warn_if_virtual(selection.format)?;
    let headings = "CALLS,TOTAL,MEDIAN,SPREAD,VGPR,SGPR,LDS,SCRATCH,OBJECT,<KERNEL";
    let (mut printer, mut objects) = (
        Printer::new(selection.format, &KERNELS, headings)?,
        Vec::new(),
    );
    for kernel in all.finish() {
        let (first, durations) = (&kernel.first, &kernel.durations);
        let object = first.object_label().map(|label| {
            objects
                .iter()
                .position(|known| *known == label)
                .unwrap_or_else(|| (objects.push(label), objects.len() - 1).1)
                + 1
        });
        let name = first
            .name()
            .filter(|_| *full_names)
            .unwrap_or(names.of(first.symbol()));
        printer.push(
            || listing::kernel_row(&kernel),
            || {
                cells![
                    number(kernel.calls),
                    or_dash(durations.total().map(time)),
                    or_dash(durations.median().map(time)),
                    or_dash(spread(&kernel)),
                    or_dash(kernel.vgprs()),
                    or_dash(kernel.sgprs()),
                    kernel.lds,
                    kernel.scratch,
                    or_dash(object),
                    name,
                ]
            },
        )?;
        match first.symbol() {
            Some(symbol) if *full_names => explain(&mut printer, symbol)?,
            Some(symbol) if name.starts_with("gemm ") => {
                printer.remark(format_args!("       {}", clipped(symbol, 100)))?
            }
            _ => {}
        }
    }
    if selection.format == Format::Table && !objects.is_empty() {
        printer.remark("")?;
        objects.iter().enumerate().try_for_each(|(place, label)| {
            printer.remark(format_args!("object {}: {label}", place + 1))
        })?;
    }
    Ok(printer.finish()?)
}

pub fn copies(Plain { selection }: &Plain) -> Result<()> {
    let (trace, filter) = selection.open(true)?;
    trace.warn_if_virtual(selection.format)?;
    let mut printer = Printer::new(
        selection.format,
        &COPIES,
        "START s,TIME,PID,BYTES,GB/s,<DIRECTION,<ENGINE,CALL,<FUNCTION",
    )?;
    let origin = trace.origin();
    trace.walk_some(&filter, walk::Calls::ByEnd, |process, event| match event {
        Event::Transfer(copy) if filter.transfer(copy) => printer.push(
            || listing::copy_row(copy),
            || {
                cells![
                    or_dash(copy.ending.times().map(|times| since(origin, times.0))),
                    ending(copy.ending),
                    process.about.pid,
                    or_dash(copy.bytes.map(size)),
                    or_dash(copy.bandwidth().map(|speed| format!("{speed:.2}"))),
                    or_dash(copy.direction),
                    copy.engine,
                    or_dash(copy.origin.call),
                    or_dash(copy.origin.function.map(|(function, _)| &function.name)),
                ]
            },
        ),
        _ => Ok(()),
    })?;
    Ok(printer.finish()?)
}

pub fn ranges(Plain { selection }: &Plain) -> Result<()> {
    let (trace, filter) = selection.open(true)?;
    let (mut printer, origin) = (
        Printer::new(selection.format, &RANGES, "START s,TIME,TID,<KIND,<NAME")?,
        trace.origin(),
    );
    trace.walk_some(&filter, walk::Calls::ByEnd, |process, event| match event {
        Event::Range(range)
            if filter.moment(range.tid, range.start) && filter.name(&range.name) =>
        {
            let length = range
                .end
                .map_or("open".into(), |end| time(end.saturating_sub(range.start)));
            printer.push(
                || listing::range_row(process, range),
                || {
                    cells![
                        since(origin, range.start),
                        length,
                        range.tid,
                        range.kind,
                        range.name
                    ]
                },
            )
        }
        _ => Ok(()),
    })?;
    Ok(printer.finish()?)
}
