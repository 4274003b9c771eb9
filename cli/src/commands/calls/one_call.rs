//! `calls --id`: one call, with the calls that it made, its work on the GPU and its stack.

use std::io::{self, Write};

use anyhow::{Result, bail};
use hsatap_analysis::call::Call;
use hsatap_analysis::launch::Ending;
use hsatap_analysis::process::Process;
use hsatap_analysis::stacks::Symbolizer;
use hsatap_analysis::tables::{CALLS, Scope, call_row, or_dash, seconds_since};
use hsatap_analysis::units::{size, time};
use hsatap_analysis::walk::{Calls, Event};

use super::{HEADINGS, describe, table_row};
use crate::input::Opened;
use crate::print::layout::{Format, Layout};
use crate::print::output::{self, line};
use crate::print::printer::Printer;
use crate::print::table::{Table, cells, left, print_title, right};
use crate::print::terminal::{HEADING, labelled};
use crate::print::words::{dimensions, kernel_name, with_args};

/// Follows a walk in the order of the calls' starts, and knows the calls under one of them.
struct Family {
    id: u64,
    /// The IDs from that call down to the latest call under it.
    line: Vec<u64>,
}

impl Family {
    fn takes(&mut self, call: &Call) -> bool {
        if call.id != self.id {
            let Some(parent) = self.line.iter().rposition(|id| Some(*id) == call.parent) else {
                return false;
            };
            self.line.truncate(parent + 1);
        }
        self.line.push(call.id);
        true
    }
}

/// What the page shows.
#[derive(Default)]
struct Page {
    /// Labels, each with its text.
    facts: Vec<(&'static str, String)>,
    children: Vec<Vec<String>>,
    work: Vec<Vec<String>>,
    frames: Vec<String>,
}

pub fn run(trace: &Opened, scope: &Scope, id: u64, layout: &Layout) -> Result<()> {
    let origin = trace.origin();
    let mut family = Family {
        id,
        line: Vec::new(),
    };
    let mut symbolizer = Symbolizer::default();
    let mut page = Page::default();
    let mut rows = match layout.format {
        Format::Table => None,
        _ => Some(Printer::new(layout, &CALLS, HEADINGS)?),
    };

    scope.walk(Calls::ByStart, |process, event| {
        match event {
            Event::Call(call) if family.takes(call) => match &mut rows {
                Some(printer) => printer.push_row(call_row(call, &mut symbolizer))?,
                None if call.id == id => page.add_call(process, call, origin, &mut symbolizer),
                None => page.children.push(table_row(call, origin)),
            },
            Event::Launch(launch) if launch.origin.call == Some(id) => {
                let kernel = with_args(kernel_name(launch, &scope.names, true), launch);
                let grid = dimensions(launch.packet.grid);
                let gpu = launch.device().map(|device| &*device.label);
                let what = format!("{kernel}  (grid {grid})");
                page.add_work(launch.ending, origin, gpu, launch.stream_id(), &what);
            }
            Event::Transfer(copy) if copy.origin.call == Some(id) => {
                let bytes = or_dash(copy.bytes.map(size));
                let what = format!("{bytes} {} by {}", or_dash(copy.direction), copy.engine);
                let gpu = copy.device().map(|device| &*device.label);
                page.add_work(copy.ending, origin, gpu, copy.stream_id(), &what);
            }
            _ => {}
        }
        Ok(())
    })?;
    trace.clear_progress();

    if family.line.is_empty() {
        bail!("{}: it has no call with the ID {id}", trace.path.display());
    }
    match rows {
        Some(printer) => printer.finish()?,
        None => page.print(trace, layout.width.limit())?,
    }
    Ok(())
}

impl Page {
    fn add_call(
        &mut self,
        process: &Process,
        call: &Call,
        origin: u64,
        symbolizer: &mut Symbolizer,
    ) {
        let start = seconds_since(origin, call.start);
        let duration = call.duration().map_or("unfinished".into(), time);
        self.facts = vec![
            ("Call", describe(call).trim_start().into()),
            ("Thread", format!("{} of {}", call.tid, process.label())),
            ("Time", format!("{duration}, from {start} s")),
        ];
        if let Some(parent) = call.parent {
            let text = format!("call {parent}. Kernels and copies belong to the outermost call.");
            self.facts.push(("Made by", text));
        }
        self.frames = symbolizer.readable(process, call.stack);
    }

    fn add_work(
        &mut self,
        ending: Ending,
        origin: u64,
        gpu: Option<&str>,
        stream: Option<u64>,
        what: &str,
    ) {
        let start = ending
            .times()
            .map(|(start, _)| seconds_since(origin, start));
        let duration = ending.duration().map_or(ending.name().into(), time);
        let row = cells![
            or_dash(start),
            duration,
            or_dash(gpu),
            or_dash(stream),
            what
        ];
        self.work.push(row);
    }

    fn print(&self, trace: &Opened, limit: usize) -> io::Result<()> {
        let out = &mut output::stdout();
        for (label, text) in &self.facts {
            labelled(out, &format!("{label:9}"), &HEADING, text, limit)?;
        }

        let mut headings = HEADINGS.to_vec();
        if let Some(call) = headings.last_mut() {
            *call = call.prose();
        }
        Table::new(&headings, limit).print_section(
            out,
            "The calls that it made",
            &self.children,
        )?;

        let headings = [
            right("START s"),
            right("TIME"),
            right("GPU"),
            right("STREAM"),
            left("KERNEL OR COPY").prose(),
        ];
        let title = match trace.virtual_driver() {
            Some(_) => "Its work on the GPU (the times are virtual)",
            None => "Its work on the GPU",
        };
        Table::new(&headings, limit).print_section(out, title, &self.work)?;

        print_title(out, "Its stack", limit)?;
        for frame in &self.frames {
            line(out, frame)?;
        }
        if self.frames.is_empty() {
            writeln!(out, "Not recorded: see --stacks in `hsatap record --help`.")?;
        }
        out.flush()
    }
}
