//! The packets of compute queues. A kernel is interpreted on gfx900, and elsewhere only takes time.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::config::{self, FIRST_GPU_ID};
use crate::device::Device;
use crate::events::Change;
use crate::queues::{Queue, Step};
use crate::raw::Shared;
use crate::{clock, compute, die, lock, log};

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
const VENDOR_BARRIER_VALUE: u8 = 2;
const BARRIER_BIT: u16 = 1 << 8;
/// From a queue's read pointer to its properties, and the property that asks for timestamps.
const PROPERTIES_OFFSET: u64 = 52;
const PROFILING: u32 = 8;
/// The engine spins for a kernel that ends within this time, and naps otherwise.
const SOON_NS: u64 = 200_000;
const NEVER: u64 = u64::MAX;

/// A kernel dispatch packet.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dispatch {
    pub header: u16,
    pub setup: u16,
    pub workgroup: [u16; 3],
    reserved: u16,
    pub grid: [u32; 3],
    pub scratch: u32,
    pub lds: u32,
    pub kernel: u64,
    pub kernarg: u64,
    spare: u64,
    pub signal: u64,
}

struct Kernel {
    signal: Option<Shared>,
    start: u64,
    end: u64,
    reversed: bool,
}

/// The kernels of one queue that have started and not finished.
#[derive(Default)]
pub struct Running {
    kernels: Vec<Kernel>,
    launched: usize,
    /// When the barrier at the head of the queue was first looked at.
    waiting_since: Option<u64>,
}

impl Running {
    pub fn step(&mut self, device: &Device, queue: &mut Queue) -> Step {
        let mut step = Step::Idle;
        if !self.kernels.is_empty() {
            let now = clock::now();
            self.kernels.retain(|kernel| {
                if kernel.end.saturating_sub(now) < SOON_NS {
                    step = Step::Busy;
                }
                if kernel.end <= now {
                    let times = [kernel.start, kernel.end];
                    complete(device, queue, kernel.signal, times, kernel.reversed);
                }
                kernel.end > now
            });
        }
        let Some(packet) = queue.next_packet(64) else {
            return step;
        };
        let header = packet.u16().load(Acquire);
        let in_order = header & BARRIER_BIT != 0 || !config::get().overlap;
        if header as u8 == INVALID || (in_order && !self.kernels.is_empty()) {
            return step;
        }
        let signal = packet.at(56).follow();
        let mut finished = None;
        if header as u8 == DISPATCH {
            let kernel = self.launch(device, queue, packet, signal);
            self.kernels.push(kernel);
        } else {
            let start = *self.waiting_since.get_or_insert_with(clock::now);
            if !is_open(packet, header as u8) {
                return step;
            }
            log::packet(queue, packet.read());
            self.waiting_since = None;
            finished = Some([start, clock::now()]);
        }
        packet.u16().store(INVALID.into(), Release);
        queue.advance(1);
        if let Some(times) = finished {
            complete(device, queue, signal, times, false);
        }
        Step::Busy
    }

    fn launch(
        &mut self,
        device: &Device,
        queue: &Queue,
        place: Shared,
        signal: Option<Shared>,
    ) -> Kernel {
        let (config, packet) = (config::get(), &place.read::<Dispatch>());
        let name = std::cell::LazyCell::new(|| log::kernel_name(device, packet.kernel));
        let named = |part: &String| name.as_ref().is_some_and(|name| name.contains(part));
        let start = clock::now();
        let mut end = start + config.kernel_ns[self.launched % config.kernel_ns.len()];
        self.launched += 1;
        let mut fault = None;
        if let Some([to, from, len]) = upload_of(device, packet).filter(|_| name.is_none()) {
            device
                .reach(to, len)
                .copy_from(device.reach(from, len), len);
        } else if config.computes {
            let shown = || name.as_deref().unwrap_or("?").into();
            fault = compute::run(device, queue, place, shown).err();
            end = clock::now();
        }
        if let Some((_, offset)) = config.fault.as_ref().filter(|(part, _)| named(part)) {
            fault = Some(
                device
                    .reach(packet.kernarg, 8)
                    .read::<u64>()
                    .wrapping_add_signed(*offset),
            );
        }
        if let Some(address) = fault
            && !device.events.raise_fault(FIRST_GPU_ID + queue.gpu, address)
        {
            die(format!("memory fault at {address:#x}"));
        }
        if fault.is_some() || config.hang.as_ref().is_some_and(named) {
            end = NEVER;
        }
        if config.log.is_some() {
            log::dispatch(queue, packet, [start, end], name.as_deref());
        }
        Kernel {
            signal,
            start,
            end,
            reversed: config.reverse.as_ref().is_some_and(named),
        }
    }
}

/// The one kernel that is imitated: ROCr uploads code objects with its own nameless copy kernel.
/// Its arguments are five pairs of source and destination, first to last byte, and the grid's size.
fn upload_of(device: &Device, packet: &Dispatch) -> Option<[u64; 3]> {
    if packet.workgroup[0] != 64 {
        return None;
    }
    let args: [u64; 11] = lock(&device.memory)
        .find(packet.kernarg)?
        .reach(packet.kernarg, 88)?
        .read();
    let len = args[8].wrapping_sub(args[0]);
    let fits = args[10] as u32 == packet.grid[0] && len == args[9].wrapping_sub(args[1]);
    (fits && len > 0).then_some([args[1], args[0], len])
}

fn value_of(signal: Shared) -> i64 {
    signal.at(8).u64().load(Acquire) as i64
}

/// Whether a packet that is not a kernel can complete. Unknown vendor packets always can.
fn is_open(packet: Shared, kind: u8) -> bool {
    let dependencies = || (1..=5).filter_map(|index| packet.at(8 * index).follow());
    match kind {
        BARRIER_AND => dependencies().all(|signal| value_of(signal) == 0),
        BARRIER_OR => dependencies().count() == 0 || dependencies().any(|s| value_of(s) == 0),
        VENDOR if packet.at(2).read::<u8>() == VENDOR_BARRIER_VALUE => {
            let Some(signal) = packet.at(8).follow() else {
                return true;
            };
            let [wanted, mask] = packet.at(16).read::<[i64; 2]>();
            let value = value_of(signal) & mask;
            match packet.at(32).read::<u32>() {
                0 => value == wanted,
                1 => value != wanted,
                2 => value < wanted,
                _ => value >= wanted,
            }
        }
        VENDOR => true,
        _ => die(format!("unsupported AQL packet type {kind}")),
    }
}

fn complete(
    device: &Device,
    queue: &Queue,
    signal: Option<Shared>,
    times: [u64; 2],
    reversed: bool,
) {
    let Some(signal) = signal else { return };
    if queue.read_pointer.at(PROPERTIES_OFFSET).u32().load(Acquire) & PROFILING != 0 {
        signal
            .at(32)
            .u64()
            .store(clock::ticks(times[usize::from(reversed)]), Relaxed);
        signal
            .at(40)
            .u64()
            .store(clock::ticks(times[usize::from(!reversed)]), Release);
    }
    // These are read first: the signal may be destroyed as soon as its value drops.
    let (mailbox, event) = (signal.at(16).follow(), signal.at(24).read::<u32>());
    signal.at(8).u64().fetch_sub(1, SeqCst);
    if let Some(mailbox) = mailbox {
        mailbox.u64().store(event.into(), Release);
        // The event may be gone by now, as an interrupt can find it gone.
        let _ = device.events.change(event, Change::Set);
    }
}
