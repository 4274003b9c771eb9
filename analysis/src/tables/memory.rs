//! The listings of `memory`: a row for each live allocation, or for each place that holds some.

use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::value::Value;
use hsatap_trace::walk::When;
use hsatap_trace::{Error, Result, Trace};

use super::listing;
use super::stack::stack_value;
use super::text::seconds_since;
use crate::answers::memory::{Census, Held, Holder, last_refusal};
use crate::filter::Filter;
use crate::selection::Moment;

listing! {
    /// A row for each of the program's allocations that was live at one moment: process by process,
    /// by GPU, and there the largest first.
    pub const MEMORY = "memory";

    pub fn held_row<'a>(held: &'a Held, symbolizer: &mut Symbolizer) {
        let holding = &held.holding;
        let allocation = &holding.allocation;
        let device = held.gpu().and_then(|gpu| held.process.device(gpu));
    } => {
        /// The ID of the process.
        pid Integer: held.process.about.pid,
        /// The process's number for the GPU that holds it, or null if it is on none or that is not known.
        gpu Integer: held.gpu(),
        /// Its first address.
        address Text: Value::Hex(allocation.address),
        /// Its size.
        bytes Integer: allocation.size,
        /// One of `device`, `pool`, `virtual`, `managed` and `pinned`.
        kind Text: held.kind(),
        /// The `id` of the call that made it.
        call Integer: allocation.call,
        /// When that returned.
        start_ns Integer: allocation.time,
        /// When it was freed, or null if it never was.
        end_ns Integer: holding.end,
        /// The innermost ROCTx range that it was made in.
        range Text: holding.asker.range.as_deref(),
        /// The call stack, as in `launches`.
        stack Nested: stack_value(symbolizer, held.process, held.frames()),
        /// How long it had been there at that moment.
        age_ns Integer: held.age,
        /// The function that made it.
        function Text: allocation.function.name.as_str(),
        /// The physical GPU that holds it, as in `launches`.
        device Text: device.map(|device| &*device.name),
        /// Whether it maps memory that an older row maps too, and so adds nothing to a total.
        alias Flag: holding.is_alias,
        /// The ID of the thread that made it.
        tid Integer: holding.asker.tid,
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: held.process.index as u64,
    }
}

listing! {
    /// A row for each stack, line, function or range that held memory on one GPU, over all
    /// processes: by GPU, and there the largest first.
    pub const HOLDERS = "holders";

    pub fn holder_row<'a>(holder: &'a Holder, symbolizer: &mut Symbolizer) {
        let largest = holder.largest;
        let device = largest.gpu().and_then(|gpu| largest.process.device(gpu));
    } => {
        /// The line or the function as `function at file:line`, or the name of the range.
        place Text: holder.place.as_deref(),
        /// The physical GPU, as in `launches`, or null for the host's memory or an unknown GPU.
        device Text: device.map(|device| &*device.name),
        /// How many allocations it held.
        allocations Integer: holder.count,
        /// Their bytes.
        bytes Integer: holder.bytes,
        /// The size of the largest.
        largest_bytes Integer: largest.holding.allocation.size,
        /// The `kind` of the largest.
        kind Text: largest.kind(),
        /// The call stack of the largest.
        stack Nested: stack_value(symbolizer, largest.process, largest.frames()),
    }
}

/// A moment as users name it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum At {
    /// Each process's peak.
    Peak,
    /// Each process's last record.
    End,
    /// Each process's last call that failed for want of memory.
    OutOfMemory,
    /// One time for all.
    Moment(Moment),
}

impl At {
    /// Parses `peak`, `end`, `oom` or a [`Moment`].
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        match text.to_lowercase().as_str() {
            "peak" => Ok(Self::Peak),
            "end" => Ok(Self::End),
            "oom" => Ok(Self::OutOfMemory),
            _ => Moment::parse(text)
                .map(Self::Moment)
                .map_err(|cause| format!("{cause}; give peak, end, oom or a time such as 1.5s")),
        }
    }
}

/// What each process that passes a filter held at that moment.
pub fn take_censuses<'t>(trace: &'t Trace, filter: &Filter, at: At) -> Result<Vec<Census<'t>>> {
    let mut censuses = Vec::new();
    for process in trace.processes.iter().filter(|own| filter.process(own)) {
        let when = match at {
            At::Peak => filter.from.map_or(When::Peak, When::PeakSince),
            At::End => When::End,
            At::Moment(moment) => When::Time(moment.nanoseconds(trace.origin())),
            At::OutOfMemory => match last_refusal(trace, process)? {
                Some(refusal) if Some(refusal.time) >= filter.from => When::Time(refusal.time),
                _ => continue,
            },
        };
        if let (When::Time(time), Some(since)) = (when, process.kept_since())
            && time < since
        {
            let start = seconds_since(trace.origin(), since);
            let cause = format!(
                "the events of {} are kept only from {start} s on",
                process.label()
            );
            return Err(Error::file(&trace.path, cause));
        }
        // A process that was over by then held nothing, whatever it had left unfreed.
        let is_over = |time| process.has_exited() && process.end() < time;
        if !matches!(when, When::Time(time) if is_over(time)) {
            censuses.push(Census::take(trace, process, when)?);
        }
    }
    let cause = match at {
        At::OutOfMemory if censuses.is_empty() => "no call on record ran out of memory",
        At::Moment(_) if censuses.is_empty() => "every process had exited by then",
        _ => return Ok(censuses),
    };
    Err(Error::file(&trace.path, cause))
}
