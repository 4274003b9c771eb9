//! What happens to each packet on its way to the GPU.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hsatap_format::note::{Note, QueueGone};
use hsatap_format::record::{self, work_key};
use hsatap_format::state::Counter;

use super::Gpus;
use super::in_flight::InFlight;
use crate::api::hsa::{Agent, Packet, PacketKind, PacketSignal};
use crate::code::objects::{self, LaunchInfo};
use crate::emit;
use crate::emit::work::{Audience, Dispatch, Origin};
use crate::os::{self, ErrnoGuard, clock};

const CACHED_KERNELS: usize = 1024;

#[derive(Clone, Copy, Default)]
struct CachedKernel {
    address: u64,
    /// What [`objects::generation`] was when it was looked up.
    generation: u64,
    info: LaunchInfo,
}

/// Per-queue state, used only by the thread that holds the queue's lock.
pub struct Dispatcher {
    gpus: &'static Gpus,
    queue_id: u32,
    agent: Agent,
    /// Whether a signal in a packet gets that packet's own times.
    can_time: bool,
    /// How many kernels have been reported.
    count: u64,
    pub in_flight: InFlight,
    /// Spares a launch the lock on the code objects.
    kernels: Box<[CachedKernel; CACHED_KERNELS]>,
}

impl Dispatcher {
    pub fn new(gpus: &'static Gpus, queue_id: u32, agent: Agent, can_time: bool) -> Self {
        Self {
            gpus,
            queue_id,
            agent,
            can_time,
            count: 0,
            in_flight: InFlight::new(gpus, agent),
            kernels: Box::new([CachedKernel::default(); CACHED_KERNELS]),
        }
    }

    /// Its queue has been destroyed.
    pub fn close(self) {
        self.in_flight.close();
        let gone = QueueGone {
            queue: self.queue_id,
            time: clock::now(),
        };
        emit::entry_if_recording(Note::from(gone).to_entry());
    }

    /// Reports a packet. `set_signal` is called if the packet needs another completion signal.
    #[inline]
    pub fn submit(
        &mut self,
        packet: &Packet,
        origin: &Origin,
        set_signal: impl FnOnce(PacketSignal),
    ) {
        if self.gpus.borrowed.contains(packet.signal_handle()) {
            self.collect_before_reuse();
        }
        let audience = Audience::of_dispatch(origin);
        match packet.kind() {
            PacketKind::Kernel if !audience.is_empty() => {
                self.submit_kernel(packet, origin, audience, set_signal);
            }
            PacketKind::Unknown if audience.is_recorded => report_unknown(packet),
            _ => {}
        }
    }

    /// A packet is about to overwrite the timestamps in its signal, which may not have been read.
    fn collect_before_reuse(&mut self) {
        self.in_flight.collect();
        for queue in self.gpus.queues.all() {
            queue.collect_if_free();
        }
        self.gpus.copies.collect(self.gpus);
    }

    #[inline]
    fn submit_kernel(
        &mut self,
        packet: &Packet,
        origin: &Origin,
        audience: Audience,
        set_signal: impl FnOnce(PacketSignal),
    ) {
        self.count += 1;
        let key = work_key(self.queue_id, self.count);

        // The signal goes in first, because under another tool the GPU may be about to read it.
        let signal = if self.can_time {
            self.in_flight.follow(key, packet, audience.is_recorded)
        } else {
            None
        };
        if let Some(signal) = signal
            && signal.handle() != packet.signal_handle()
        {
            set_signal(signal);
        }

        let dispatch = self.describe(key, packet);
        if audience.is_recorded {
            emit::work::dispatch(origin, &dispatch);
        }
        if audience.has_plugins() {
            let record = emit::work::pending_dispatch(audience, origin, &dispatch);
            self.in_flight.keep_for_plugins(key, record);
        }
        if signal.is_none() {
            self.in_flight
                .report(key, None, audience.is_recorded, clock::ticks());
        }
    }

    #[inline]
    fn describe(&mut self, key: u64, packet: &Packet) -> Dispatch {
        let launch = packet.launch();
        let kernel = self.kernel_at(launch.kernel_address);
        Dispatch {
            record: record::Dispatch {
                key,
                kernel: kernel.id,
                workgroup: launch.workgroup,
                header: launch.header,
                grid: launch.grid,
                lds: launch.lds,
                scratch: launch.scratch,
                ..record::Dispatch::default()
            },
            cluster: launch.cluster,
            agent: self.agent.handle(),
            args_address: launch.args_address,
            args_len: kernel.args_len,
            takes_groups: kernel.takes_groups,
        }
    }

    #[inline]
    fn kernel_at(&mut self, address: u64) -> LaunchInfo {
        // Descriptors are 64 bytes apart, often in strides. Fibonacci hashing spreads them.
        let hash = (address / 64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let cached = &mut self.kernels[hash as usize % CACHED_KERNELS];
        let generation = objects::generation();
        if cached.address != address || cached.generation != generation {
            *cached = CachedKernel {
                address,
                generation,
                info: objects::launch_info(address),
            };
        }
        cached.info
    }
}

/// The trace counts them all, and the user hears of the first at once.
#[cold]
fn report_unknown(packet: &Packet) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    emit::count(Counter::UnknownPackets);
    if !HAS_WARNED.swap(true, Relaxed) {
        let _errno = ErrnoGuard::new();
        os::warn(format_args!(
            "packets of {} pass untraced: this hsatap does not know them, and they may be kernels",
            packet.describe_kind()
        ));
    }
}
