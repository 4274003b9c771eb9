//! Copies and fills, whether a DMA engine or one of HIP's own kernels does them.

use crate::launch::{Ending, Launch, Origin};
use crate::memory::{Allocation, Memory};
use crate::process::Process;
use crate::types::integer;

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

/// The direction from whether each side is on a device.
pub(crate) fn direction(from_device: bool, to_device: bool) -> &'static str {
    [
        "host_to_host",
        "host_to_device",
        "device_to_host",
        "device_to_device",
    ][usize::from(from_device) * 2 + usize::from(to_device)]
}

impl<'a> Transfer<'a> {
    pub(crate) fn new(process: &'a Process, engine: &'static str, origin: Origin<'a>) -> Self {
        let (direction, bytes, source, destination, gpus) = Default::default();
        Self {
            process,
            direction,
            bytes,
            engine,
            source,
            destination,
            gpus,
            pieces: 1,
            origin,
            ending: Ending::Unfinished,
        }
    }

    /// Tells its direction from the allocations that it touches.
    pub(crate) fn placed(
        self,
        memory: &Memory,
        [source, destination]: [Option<u64>; 2],
        is_fill: bool,
    ) -> Self {
        let [from, to] = [source, destination]
            .map(|address| memory.live(address?).or_else(|| memory.own(address?)));
        // With every allocation on record, any other address is the host's.
        let complete = || self.process.has_every_allocation();
        let side = |found: Option<&Allocation>, address: Option<u64>| {
            let in_code =
                || {
                    self.process.code.objects.values().any(|o| {
                        address.is_some_and(|a| a.wrapping_sub(o.load.address) < o.load.size)
                    })
                };
            found
                .map(|found| found.on_device)
                .or_else(|| in_code().then_some(true))
                .or_else(|| address.filter(|_| complete()).map(|_| false))
        };
        let direction = if is_fill {
            Some("fill")
        } else {
            side(from, source)
                .zip(side(to, destination))
                .map(|(from, to)| direction(from, to))
        };
        Self {
            direction,
            source,
            destination,
            gpus: [from, to].map(|found| found?.gpu),
            ..self
        }
    }

    /// Its speed in GB/s.
    pub fn bandwidth(&self) -> Option<f64> {
        Some(self.bytes? as f64 / self.ending.duration().filter(|ns| *ns > 0)? as f64)
    }

    /// Takes in the next piece of the same copy.
    pub(crate) fn absorb(&mut self, next: &Self) {
        self.pieces += 1;
        self.bytes = self.bytes.zip(next.bytes).map(|(a, b)| a.saturating_add(b));
        self.ending = match (self.ending.span(), next.ending.span()) {
            (Some(a), Some(b)) => Ending::Timed(a.0.min(b.0), a.1.max(b.1)),
            _ if next.ending == Ending::Unfinished => Ending::Unfinished,
            (Some(_), None) => next.ending,
            (None, _) => self.ending,
        };
    }
}

/// What one of HIP's own kernels moves. Its arguments have no names, and differ between versions.
pub struct Blit {
    pub(crate) is_fill: bool,
    pub(crate) source: Option<u64>,
    pub(crate) destination: Option<u64>,
    pub(crate) bytes: Option<u64>,
}

impl Blit {
    /// What a launch moves, if its kernel is one of those.
    #[inline]
    pub fn of(launch: &Launch) -> Option<Self> {
        Self::named(launch.symbol()?.strip_prefix("__amd_rocclr_")?, launch)
    }

    fn named(name: &str, launch: &Launch) -> Option<Self> {
        let is_fill = name.starts_with("fill");
        if !is_fill && !name.starts_with("copy") {
            return None;
        }
        let args = launch
            .metadata()
            .into_iter()
            .flat_map(|metadata| metadata.explicit_args());
        let args: Vec<_> = args.map_while(|arg| arg.bytes(&launch.kernarg)).collect();
        let decoded = if is_fill {
            Self::fill(name, &args)
        } else {
            Self::copy(name, &args)
        };
        Some(decoded.unwrap_or(Self {
            is_fill,
            source: None,
            destination: None,
            bytes: None,
        }))
    }

    fn copy(name: &str, args: &[&[u8]]) -> Option<Self> {
        let n: Vec<u64> = args.iter().map(|bytes| integer(bytes)).collect();
        let product = |bytes: &[u8], count| {
            bytes
                .chunks(8)
                .take(count)
                .map(integer)
                .try_fold(1, u64::checked_mul)
        };
        let (offsets, bytes) = match (name, &n[..]) {
            // A remainder of 8 says that the size is in bytes, and not in words with one to spare.
            ("copyBuffer", &[_, _, from, to, size, 8]) => ([from, to], size),
            ("copyBuffer", &[_, _, from, to, size, rest]) => (
                [from, to],
                size.checked_sub(1)?.checked_mul(4)?.checked_add(rest)?,
            ),
            ("copyBuffer", &[_, _, size, _, _, _, _, ..]) => ([0, 0], size),
            ("copyBufferAligned", &[_, _, from, to, size, unit, ..]) => (
                [from, to].map(|at| at.wrapping_mul(unit)),
                size.checked_mul(unit)?,
            ),
            ("copyBufferRect", [_, _, _, _, _, ..]) => ([0, 0], product(args[4], 3)?),
            ("copyBufferRectAligned", [_, _, _, _, _, ..]) => ([0, 0], product(args[4], 4)?),
            _ => return None,
        };
        let [source, destination] = [0, 1].map(|side| Some(n[side].wrapping_add(offsets[side])));
        Some(Self {
            is_fill: false,
            source,
            destination,
            bytes: Some(bytes),
        })
    }

    fn fill(name: &str, args: &[&[u8]]) -> Option<Self> {
        let n: Vec<u64> = args.iter().map(|bytes| integer(bytes)).collect();
        // The older kernels take one pointer for each width of word, and all but one are null.
        let typed = || {
            n.iter()
                .take(4)
                .enumerate()
                .find(|(_, pointer)| **pointer != 0)
                .map(|(place, pointer)| (*pointer, 1u64 << place))
        };
        let (destination, bytes) = match (name, &n[..]) {
            ("fillBufferAligned", &[start, _, _, _, end, ..]) if args[2].len() == 4 => {
                (start, end.checked_sub(start)?)
            }
            ("fillBufferAligned", &[_, _, _, _, _, pattern, offset, size]) => {
                let (start, unit) = typed()?;
                (
                    start.wrapping_add(offset.wrapping_mul(unit)),
                    size.checked_mul(pattern)?.checked_mul(unit)?,
                )
            }
            ("fillBufferAligned2D", &[_, _, _, _, _, pattern, offset, width, height, _]) => {
                let (start, unit) = typed()?;
                (
                    start.wrapping_add(offset.wrapping_mul(unit)),
                    [height, pattern, unit]
                        .into_iter()
                        .try_fold(width, u64::checked_mul)?,
                )
            }
            _ => return None,
        };
        Some(Self {
            is_fill: true,
            source: None,
            destination: Some(destination),
            bytes: Some(bytes),
        })
    }
}
