//! What happens to each packet on its way to the GPU.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hsatap_format::note::{Note, QueueGone};
use hsatap_format::record::{self, work_key};
use hsatap_format::state::Counter;

use super::arguments::{Arguments, Submitted};
use super::in_flight::InFlight;
use super::signal_list::Look;
use super::{Gpus, Queue};
use crate::api::hsa::{Agent, KernelLaunch, Packet, PacketKind, PacketSignal, SignalWatch};
use crate::code::objects::{self, LaunchInfo};
use crate::emit;
use crate::emit::work::{Audience, Dispatch, Origin};
use crate::os::{self, ErrnoGuard, clock, hash};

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
    arguments: Arguments,
    /// The reading of the clock that the packets of one doorbell share.
    ticks: Option<u64>,
    /// The recorded kernels of this doorbell that cannot be timed.
    untimed: Vec<u64>,
    /// Spares a launch the lock on the code objects.
    kernels: Box<[CachedKernel; CACHED_KERNELS]>,
}

impl Dispatcher {
    pub fn new(
        gpus: &'static Gpus,
        queue_id: u32,
        agent: Agent,
        can_time: bool,
        oldest: &'static SignalWatch,
    ) -> Self {
        Self {
            gpus,
            queue_id,
            agent,
            can_time,
            count: 0,
            in_flight: InFlight::new(gpus, agent, oldest),
            arguments: Arguments::default(),
            ticks: None,
            untimed: Vec::new(),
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
    pub fn submit(
        &mut self,
        packet: &Packet,
        origin: &Origin,
        set_signal: impl FnOnce(PacketSignal),
    ) {
        if self.gpus.borrowed.contains(packet.signal_handle()) {
            self.collect_before_reuse(packet.signal_handle());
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

    /// The same for a kernel with no signal, if that takes nothing slow: the kernel is known, no
    /// arguments are wanted, a signal is at hand, and no plugin listens. Otherwise it does nothing.
    #[inline(always)]
    pub fn submit_if_usual(
        &mut self,
        launch: &KernelLaunch,
        origin: &Origin,
        set_signal: impl FnOnce(PacketSignal),
    ) -> Option<()> {
        let audience = Audience::of_dispatch(origin);
        if audience.has_plugins() {
            return None;
        }
        if !audience.is_recorded {
            return Some(());
        }
        let kernel = self.cached_kernel(launch.kernel_address)?;
        if kernel.args_len != 0 || self.arguments.has_late() || !self.can_time {
            return None;
        }
        let key = work_key(self.queue_id, self.count + 1);
        set_signal(self.in_flight.follow_if_stocked(key, launch)?);
        self.count += 1;

        let dispatch = self.describe(key, launch, kernel.id);
        let ticks = *self.ticks.get_or_insert_with(clock::ticks);
        emit::work::dispatch(origin, &dispatch, ticks);
        Some(())
    }

    /// The packets that were submitted have been passed on.
    #[inline]
    pub fn after_doorbell(&mut self) {
        self.ticks = None;
        if self.arguments.has_late() {
            self.record_late();
        }
    }

    #[cold]
    fn record_late(&mut self) {
        self.arguments.record_late();
        for key in self.untimed.drain(..) {
            self.in_flight.report(key, None, true, clock::ticks());
        }
    }

    /// A packet is about to overwrite the timestamps in its signal, which may not have been read.
    #[cold]
    fn collect_before_reuse(&mut self, handle: u64) {
        self.in_flight.collect();
        self.gpus.queues.visit_busy(Queue::collect_if_free);
        self.gpus.copies.collect(self.gpus, Look::Only(handle));
    }

    fn submit_kernel(
        &mut self,
        packet: &Packet,
        origin: &Origin,
        audience: Audience,
        set_signal: impl FnOnce(PacketSignal),
    ) {
        self.count += 1;
        let key = work_key(self.queue_id, self.count);

        let launch = packet.launch();

        // The signal goes in first, because under another tool the GPU may be about to read it.
        let signal = if self.can_time {
            self.in_flight
                .follow(key, packet, &launch, audience.is_recorded)
        } else {
            None
        };
        if let Some(signal) = signal
            && signal.handle() != packet.signal_handle()
        {
            set_signal(signal);
        }

        let kernel = self.kernel_at(launch.kernel_address);
        let dispatch = self.describe(key, &launch, kernel.id);
        if audience.has_plugins() {
            let record = emit::work::pending_dispatch(audience, origin, &dispatch);
            self.in_flight.keep_for_plugins(key, record);
        }
        if audience.is_recorded {
            let ticks = *self.ticks.get_or_insert_with(clock::ticks);
            if kernel.args_len == 0 && !self.arguments.has_late() {
                emit::work::dispatch(origin, &dispatch, ticks);
            } else {
                self.arguments.record_or_announce(Submitted {
                    origin: *origin,
                    dispatch,
                    kernel,
                    kernarg: launch.kernarg,
                    ticks,
                });
            }
        }
        if signal.is_none() {
            self.report_untimed(key, audience.is_recorded);
        }
    }

    /// The end of a kernel is recorded after its dispatch.
    #[cold]
    fn report_untimed(&mut self, key: u64, is_recorded: bool) {
        if is_recorded && self.arguments.has_late() {
            let _errno = ErrnoGuard::new();
            self.untimed.push(key);
        } else {
            self.in_flight
                .report(key, None, is_recorded, clock::ticks());
        }
    }

    #[inline]
    fn describe(&self, key: u64, launch: &KernelLaunch, kernel: u32) -> Dispatch {
        Dispatch {
            record: record::Dispatch {
                key,
                kernel,
                workgroup: launch.workgroup,
                header: launch.header,
                grid: launch.grid,
                lds: launch.lds,
                scratch: launch.scratch,
                ..record::Dispatch::default()
            },
            cluster: launch.cluster,
            agent: self.agent.handle(),
        }
    }

    #[inline(always)]
    fn cached_kernel(&self, address: u64) -> Option<LaunchInfo> {
        let cached = &self.kernels[place_in_cache(address)];
        let is_current = cached.address == address && cached.generation == objects::generation();
        is_current.then_some(cached.info)
    }

    fn kernel_at(&mut self, address: u64) -> LaunchInfo {
        if let Some(info) = self.cached_kernel(address) {
            return info;
        }
        let generation = objects::generation();
        let info = objects::launch_info(address);
        self.kernels[place_in_cache(address)] = CachedKernel {
            address,
            generation,
            info,
        };
        // That can have taken milliseconds.
        self.ticks = None;
        info
    }
}

#[inline(always)]
fn place_in_cache(address: u64) -> usize {
    hash::mix(address, 0) as usize % CACHED_KERNELS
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
