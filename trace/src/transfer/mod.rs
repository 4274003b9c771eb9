//! Copies and fills, whether a DMA engine or one of HIP's own kernels does them.

mod blit;

use hsatap_format::record::FILL_SOURCE;

pub use self::blit::Blit;
use crate::device::Device;
use crate::launch::{Ending, Launch, Origin};
use crate::memory::{Allocation, Memory};
use crate::process::Process;
use crate::streams::Stream;

/// A copy or a fill.
#[derive(Clone)]
pub struct Transfer<'a> {
    /// Its process.
    pub process: &'a Process,
    /// `host_to_device`, `device_to_host`, `device_to_device`, `host_to_host` or `fill`.
    pub direction: Option<&'static str>,
    /// Its size.
    pub bytes: Option<u64>,
    /// `dma`, `kernel`, or `runtime` for what HSA does before it returns.
    pub engine: &'static str,
    /// Its source.
    pub source: Option<u64>,
    /// Its destination.
    pub destination: Option<u64>,
    /// The GPUs that hold the source and the destination.
    pub gpus: [Option<u32>; 2],
    /// How many operations the runtime split it into.
    pub pieces: u32,
    /// How it was submitted.
    pub origin: Origin<'a>,
    /// What became of it.
    pub ending: Ending,
}

fn direction(from_device: bool, to_device: bool) -> &'static str {
    match (from_device, to_device) {
        (false, false) => "host_to_host",
        (false, true) => "host_to_device",
        (true, false) => "device_to_host",
        (true, true) => "device_to_device",
    }
}

impl<'a> Transfer<'a> {
    /// A transfer of which nothing else is known yet.
    pub(crate) fn new(process: &'a Process, engine: &'static str, origin: Origin<'a>) -> Self {
        Self {
            process,
            direction: None,
            bytes: None,
            engine,
            source: None,
            destination: None,
            gpus: [None; 2],
            pieces: 1,
            origin,
            ending: Ending::Unfinished,
        }
    }

    /// The transfer that one of HIP's own kernels does.
    pub(crate) fn by_kernel(launch: &Launch<'a>, blit: &Blit, memory: &Memory) -> Self {
        let mut transfer = Self::new(launch.process, "kernel", launch.origin.clone());
        transfer.bytes = blit.bytes;
        transfer.source = blit.source;
        transfer.destination = blit.destination;
        transfer.locate(memory, blit.is_fill);
        transfer
    }

    /// Sets its direction and its GPUs from the allocations that its addresses are in.
    pub(crate) fn locate(&mut self, memory: &Memory, is_fill: bool) {
        let allocation_at = |address| memory.live(address).or_else(|| memory.own(address));
        let from = self.source.and_then(allocation_at);
        let to = self.destination.and_then(allocation_at);
        self.gpus = [from, to].map(|allocation| allocation?.gpu);

        if is_fill {
            self.direction = Some("fill");
        } else if let Some(from_device) = self.is_on_device(self.source, from)
            && let Some(to_device) = self.is_on_device(self.destination, to)
        {
            self.direction = Some(direction(from_device, to_device));
        }
    }

    fn is_on_device(&self, address: Option<u64>, allocation: Option<&Allocation>) -> Option<bool> {
        if let Some(allocation) = allocation {
            return Some(allocation.on_device);
        }
        if self.process.code.holds(address?) {
            return Some(true);
        }
        // With every allocation on record, any other address is the host's.
        self.process.has_every_allocation().then_some(false)
    }

    /// Sets its direction and its GPUs from the handles of its source's and destination's agents.
    pub(crate) fn locate_by_agents(&mut self, agents: [u64; 2]) {
        self.gpus = agents.map(|handle| {
            let agent = self.process.agent(handle)?;
            agent.is_gpu.then_some(agent.index)
        });
        let [from, to] = self.gpus;
        self.direction = Some(match agents {
            [FILL_SOURCE, _] => "fill",
            _ => direction(from.is_some(), to.is_some()),
        });
    }

    /// The physical GPU that holds its destination, or else its source.
    pub fn device(&self) -> Option<&'a Device> {
        let [source, destination] = self.gpus;
        self.process.device(destination.or(source)?)
    }

    /// The one GPU that it touches. Between two, nothing says whose default stream it was on.
    pub(crate) fn only_gpu(&self) -> Option<u32> {
        match self.gpus {
            [Some(source), Some(destination)] if source != destination => None,
            [source, destination] => destination.or(source),
        }
    }

    /// Its HIP stream, unless no HIP call named one or it cannot be told.
    pub fn stream(&self) -> Option<Stream> {
        self.origin.stream_on(self.process, self.only_gpu())
    }

    /// The number of that stream in the process.
    pub fn stream_id(&self) -> Option<u64> {
        Some(self.stream()?.id)
    }

    /// Its speed in GB/s.
    pub fn bandwidth(&self) -> Option<f64> {
        let nanoseconds = self.ending.duration().filter(|duration| *duration > 0)?;
        Some(self.bytes? as f64 / nanoseconds as f64)
    }

    /// By how many nanoseconds the GPU's start is before the submission, as in [`Launch::skew`].
    pub fn skew(&self) -> Option<u64> {
        self.origin.skew(self.process, self.ending)
    }

    /// Takes in the next piece of the same copy.
    pub(crate) fn absorb(&mut self, next: &Self) {
        self.pieces += 1;
        self.bytes = match (self.bytes, next.bytes) {
            (Some(so_far), Some(more)) => Some(so_far.saturating_add(more)),
            _ => None,
        };
        // The whole has times only if every piece has.
        self.ending = match (self.ending.span(), next.ending.span()) {
            (Some((start, end)), Some((next_start, next_end))) => {
                Ending::Timed(start.min(next_start), end.max(next_end))
            }
            _ if next.ending == Ending::Unfinished => Ending::Unfinished,
            (Some(_), None) => next.ending,
            (None, _) => self.ending,
        };
    }
}
