//! Who held the memory at one moment, and what was asked for when there was none left.

use std::cmp::Reverse;
use std::rc::Rc;

use hsatap_trace::call::Call;
use hsatap_trace::process::Process;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::units::{count, size};
use hsatap_trace::walk::{Calls, Event, Holding, When};
use hsatap_trace::{Result, Trace};
use rustc_hash::FxHashMap;

use super::places::{By, place_at};

/// The statuses with which HIP and HSA say that there is no memory left.
const OUT_OF_MEMORY: [&str; 2] = ["hipErrorOutOfMemory", "HSA_STATUS_ERROR_OUT_OF_RESOURCES"];

/// An allocation that was live at the moment in question.
#[non_exhaustive]
pub struct Held<'t> {
    /// Its process.
    pub process: &'t Process,
    /// It.
    pub holding: Holding<'t>,
    /// How long it had been there by then.
    pub age: u64,
}

impl Held<'_> {
    /// One of `device`, `pool`, `virtual`, `managed` and `pinned`.
    pub fn kind(&self) -> &'static str {
        let allocation = &self.holding.allocation;
        match allocation.function.name.as_str() {
            name if name.contains("Managed") => "managed",
            _ if !allocation.on_device => "pinned",
            "hipMemMap" | "hsa_amd_vmem_map" => "virtual",
            name if name.ends_with("Async") => "pool",
            _ => "device",
        }
    }

    /// The index of the GPU that holds it, if it is on one and that is known.
    pub fn gpu(&self) -> Option<u32> {
        let allocation = &self.holding.allocation;
        let mut gpus = self.process.agents.iter().filter(|agent| agent.is_gpu);
        let first = gpus.next()?.index;
        let is_only_gpu = gpus.all(|other| other.index == first);
        let only = (is_only_gpu && allocation.on_device).then_some(first);
        allocation.gpu.or(only)
    }

    /// Where it is, for people: its GPU, or else `a GPU`, `managed` or `host`.
    pub fn location(&self) -> String {
        match (self.gpu(), self.kind()) {
            (_, "managed") => "managed".into(),
            (_, "pinned") => "host".into(),
            (Some(gpu), _) => self.process.gpu_label(gpu),
            (None, _) => "a GPU".into(),
        }
    }

    /// The bytes that it adds to a total.
    pub fn counted_size(&self) -> u64 {
        if self.holding.is_alias {
            0
        } else {
            self.holding.allocation.size
        }
    }

    /// The frames of its stack, innermost first.
    pub fn frames(&self) -> &[u64] {
        self.holding.asker.stack.as_deref().unwrap_or_default()
    }
}

/// What one process held at one moment.
#[non_exhaustive]
pub struct Census<'t> {
    /// The process.
    pub process: &'t Process,
    /// The moment.
    pub time: u64,
    /// By location, and there the largest first.
    pub all: Vec<Held<'t>>,
}

impl<'t> Census<'t> {
    /// Walks the process.
    pub fn take(trace: &'t Trace, process: &'t Process, when: When) -> Result<Self> {
        let holdings = trace.holdings(process, when)?;
        let time = holdings.time;
        let mut all = Vec::from_iter(holdings.all.into_iter().map(|holding| Held {
            process,
            age: time.saturating_sub(holding.allocation.time),
            holding,
        }));
        all.sort_by_cached_key(|held| {
            let allocation = &held.holding.allocation;
            let largest_first = Reverse(allocation.size);
            (!allocation.on_device, held.location(), largest_first)
        });
        Ok(Self { process, time, all })
    }

    /// Such as `3.00 GiB in 7 allocations on 03:00.0; 1.00 MiB in 1 allocation pinned on the host`.
    pub fn totals(&self) -> String {
        let mut parts = Vec::new();
        for together in self
            .all
            .chunk_by(|one, next| one.location() == next.location())
        {
            let sizes = together.iter().map(Held::counted_size);
            let bytes = size(sizes.fold(0, u64::saturating_add));
            let allocations = count(together.len() as u64, "allocation");
            parts.push(match together[0].location().as_str() {
                "managed" => format!("{bytes} in {allocations} of managed memory"),
                "host" => format!("{bytes} in {allocations} pinned on the host"),
                gpu => format!("{bytes} in {allocations} on {gpu}"),
            });
        }
        if parts.is_empty() {
            return "nothing".into();
        }
        parts.join("; ")
    }
}

/// What allocations are summed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grouping {
    /// Their whole stack.
    Stack,
    /// Their line, function or range.
    Place(By),
}

impl Grouping {
    /// The words that [`Self::named`] takes.
    pub const NAMES: [&str; 4] = ["stack", "line", "function", "range"];

    /// The one of this name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case("stack") {
            return Some(Self::Stack);
        }
        By::named(name).map(Self::Place)
    }
}

/// The allocations that one place of the program has in one location.
#[non_exhaustive]
pub struct Holder<'a, 't> {
    /// The largest of them.
    pub largest: &'a Held<'t>,
    /// The place, in words.
    pub place: Option<Rc<str>>,
    /// How many they are.
    pub count: u64,
    /// Their bytes.
    pub bytes: u64,
}

/// Sums allocations up, by location and there the largest first. `own` is as for `kernels --by`.
pub fn holders_of<'a, 't>(
    all: impl IntoIterator<Item = &'a Held<'t>>,
    grouping: Grouping,
    own: &[String],
) -> Vec<Holder<'a, 't>> {
    let mut symbolizer = Symbolizer::default();
    let mut holders = Vec::new();
    let mut indices = FxHashMap::default();
    for held in all {
        let frames = symbolizer.frames(held.process, held.frames());
        let mut stack = Vec::new();
        let place = match grouping {
            Grouping::Place(By::Range) => held.holding.asker.range.clone(),
            Grouping::Place(by) => place_at(&frames, by, own).label,
            Grouping::Stack => {
                stack.extend(frames.iter().map(|frame| frame.text.clone()));
                place_at(&frames, By::Line, own).label
            }
        };
        let key = (held.location(), place.clone(), stack);
        let index = *indices.entry(key).or_insert(holders.len());
        if index == holders.len() {
            holders.push(Holder {
                largest: held,
                place,
                count: 0,
                bytes: 0,
            });
        }
        let holder = &mut holders[index];
        holder.count += 1;
        holder.bytes = holder.bytes.saturating_add(held.counted_size());
        if held.counted_size() > holder.largest.counted_size() {
            holder.largest = held;
        }
    }
    holders.sort_by_cached_key(|holder| {
        let is_on_device = holder.largest.holding.allocation.on_device;
        let largest_first = Reverse(holder.bytes);
        (!is_on_device, holder.largest.location(), largest_first)
    });
    holders
}

/// A call that failed for want of memory.
#[non_exhaustive]
pub struct Refusal {
    /// Its ID.
    pub call: u64,
    /// Its function.
    pub function: String,
    /// The bytes that it asked for, if it named a size.
    pub bytes: Option<u64>,
    /// When it began.
    pub time: u64,
    /// Its stack, if stacks were recorded.
    pub stack: Vec<u64>,
}

/// Whether a function's status means that there was no memory left.
pub fn means_out_of_memory(function: &str, status: &str) -> bool {
    // These only repeat an earlier failure.
    let is_echo = function.ends_with("LastError");
    // HSA has one status for every resource.
    let is_about_memory = function.starts_with("hip") || function.contains("mem");
    OUT_OF_MEMORY.contains(&status) && is_about_memory && !is_echo
}

fn is_refusal(call: &Call) -> bool {
    let function = call.function;
    let failure = call.status().filter(|status| *status != 0);
    failure.is_some_and(|status| means_out_of_memory(&function.name, &function.result_name(status)))
}

/// The last of a process's own calls that failed for want of memory. Allocators such as PyTorch's
/// free their caches after the first, and try again.
pub fn last_refusal(trace: &Trace, process: &Process) -> Result<Option<Refusal>> {
    let mut last = None;
    trace.walk(process, Calls::ByEnd, |event| {
        if let Event::Call(call) = event
            && call.enters_runtime()
            && is_refusal(call)
        {
            last = Some(Refusal {
                call: call.id,
                function: call.function.name.clone(),
                bytes: call.arg(&["size", "sizeBytes"]).as_u64(),
                time: call.start,
                stack: call.stack.into(),
            });
        }
        Ok(())
    })?;
    Ok(last)
}
