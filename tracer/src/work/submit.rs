//! What happens to each packet on its way to the GPU.

use hsatap_format::record::{DISPATCH, Dispatch, NO_STREAM, work_key};
use hsatap_format::state::Counter;
use hsatap_plugin::abi::DOMAIN_DISPATCH;

use super::Work;
use super::lane::Lane;
use crate::hsa::objects::{self, Launchable};
use crate::memory::{self, PAGE};
use crate::recorder::{self, thread};
use crate::{clock, control, plugins};

const VENDOR: u8 = 0;
pub const INVALID: u8 = 1;
const KERNEL: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
/// The vendor formats that hold no kernel: PM4 commands, and a barrier on a value.
const KNOWN_FORMATS: [u8; 2] = [1, 2];
const BARRIER_BIT: u16 = 1 << 8;
const CACHED_KERNELS: usize = 1024;

/// An AQL packet, named as a kernel dispatch. Every kind has its header and signal in these places.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Packet {
    header: u16,
    setup: u16,
    workgroup: [u16; 3],
    reserved: u16,
    grid: [u32; 3],
    scratch: u32,
    lds: u32,
    kernel: u64,
    kernarg: u64,
    spare: u64,
    pub signal: u64,
}

const _: () = assert!(size_of::<Packet>() == 64);

/// Where a packet came from: the trace's call and stream, and the same for plugins.
#[derive(Clone, Copy)]
pub struct Origin {
    pub call: u64,
    pub stream: u64,
    pub for_plugins: [u64; 3],
}

impl Origin {
    pub const UNKNOWN: Self = Self {
        call: 0,
        stream: NO_STREAM,
        for_plugins: [0, NO_STREAM, 0],
    };

    /// What the calling thread is doing.
    #[inline]
    pub fn here() -> Self {
        let (call, stream) = thread::current().context();
        Self {
            call,
            stream,
            for_plugins: if plugins::are_active() {
                plugins::origin()
            } else {
                Self::UNKNOWN.for_plugins
            },
        }
    }

    /// Whether it is a HIP call.
    #[inline]
    pub fn has_stream(&self) -> bool {
        self.stream & self.for_plugins[1] != NO_STREAM
    }
}

#[derive(Clone, Copy, Default)]
struct Cached {
    address: u64,
    generation: u64,
    kernel: Launchable,
}

/// The state that goes with a queue's turn.
pub struct Submitter {
    id: u32,
    agent: u64,
    serial: u64,
    pub lane: Lane,
    kernels: Box<[Cached; CACHED_KERNELS]>,
    /// The last page of arguments that was found readable.
    checked_page: u64,
}

impl Submitter {
    pub fn new(id: u32, agent: u64) -> Self {
        let kernels = Box::new([Cached::default(); CACHED_KERNELS]);
        Self {
            id,
            agent,
            serial: 0,
            lane: Lane::new(agent),
            kernels,
            checked_page: u64::MAX,
        }
    }

    /// Records a packet. Returns the signal that it must have.
    #[inline]
    pub fn submit(&mut self, work: &'static Work, packet: &Packet, origin: &Origin) -> u64 {
        // This packet will overwrite its signal's timestamps, which may not have been read yet.
        if work.borrowed.contains(packet.signal) {
            self.lane.collect(work);
            work.queues.all().for_each(|queue| queue.try_collect(work));
            work.copies.collect(work);
        }
        let (recorded, watchers) = (
            control::records_kernels(),
            plugins::work_watchers(DOMAIN_DISPATCH),
        );
        match packet.header as u8 {
            KERNEL if recorded || watchers != 0 => {
                return self.dispatch(work, packet, origin, recorded, watchers);
            }
            _ if !recorded => {}
            BARRIER_AND | BARRIER_OR => {}
            VENDOR if KNOWN_FORMATS.contains(&(packet.setup as u8)) => {}
            _ => drop(
                recorder::existing().map(|process| process.state.add(Counter::UnknownPackets, 1)),
            ),
        }
        packet.signal
    }

    #[inline]
    fn dispatch(
        &mut self,
        work: &'static Work,
        packet: &Packet,
        origin: &Origin,
        recorded: bool,
        watchers: u64,
    ) -> u64 {
        let kernel = self.kernel_at(packet.kernel);
        self.serial += 1;
        let key = work_key(self.id, self.serial);
        if recorded {
            self.record(key, packet, kernel, origin);
        }
        if watchers != 0 {
            let mut note = plugins::note(DOMAIN_DISPATCH, origin.for_plugins);
            (note.agent, note.queue_id, note.kernel_id) = (self.agent, self.id, kernel.id);
            (note.grid, note.workgroup, note.lds, note.scratch) = (
                packet.grid,
                packet.workgroup.map(u32::from),
                packet.lds,
                packet.scratch,
            );
            self.lane.notes.push_back((key, (watchers, note)));
        }
        self.lane.follow(
            work,
            key,
            packet.signal,
            packet.header & BARRIER_BIT != 0,
            recorded,
        )
    }

    #[inline]
    fn record(
        &mut self,
        key: u64,
        packet: &Packet,
        kernel: Launchable,
        &Origin { call, stream, .. }: &Origin,
    ) {
        let args = self.arguments(packet.kernarg, kernel.args_len as usize);
        let Packet {
            header,
            workgroup,
            grid,
            scratch,
            lds,
            ..
        } = *packet;
        let (kernel, args_len) = (kernel.id, args.len() as u32);
        let fixed = Dispatch {
            key,
            kernel,
            args_len,
            workgroup,
            header,
            grid,
            lds,
            scratch,
            call,
            stream,
        };
        if let Some(mut writer) = thread::current().begin(Dispatch::WORDS + args.len().div_ceil(8))
        {
            fixed
                .to_words()
                .into_iter()
                .for_each(|word| writer.put(word));
            writer.put_bytes(args);
            writer.commit(DISPATCH, clock::ticks());
        }
    }

    #[inline]
    fn kernel_at(&mut self, address: u64) -> Launchable {
        let place =
            ((address >> 6).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % CACHED_KERNELS;
        let (cached, generation) = (&mut self.kernels[place], objects::generation());
        if (cached.address, cached.generation) != (address, generation) {
            *cached = Cached {
                address,
                generation,
                kernel: objects::launchable(address),
            };
        }
        cached.kernel
    }

    /// A kernel's arguments, unless they are in memory that the host cannot read.
    #[inline]
    fn arguments<'a>(&mut self, address: u64, len: usize) -> &'a [u8] {
        if len == 0 {
            return &[];
        }
        if address / PAGE == self.checked_page && address % PAGE + len as u64 <= PAGE {
            // SAFETY: the page was readable at the previous launch, and is in use again.
            return unsafe { std::slice::from_raw_parts(address as *const u8, len) };
        }
        let bytes = memory::bytes(address, len);
        self.checked_page = bytes.map_or(u64::MAX, |_| (address + len as u64 - 1) / PAGE);
        bytes.unwrap_or_default()
    }
}
