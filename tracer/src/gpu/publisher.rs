//! Goes through the packets that are new in a queue's ring, in order.

use super::dispatcher::Dispatcher;
use super::reservations::{Reservation, Reservations};
use crate::api::hsa::{HsaQueue, Packet};
use crate::emit;
use crate::emit::work::Origin;
use crate::os::sync::this_thread;

/// Which threads have rung a queue's doorbell under another tool.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ringers {
    None,
    Only(u64),
    Several,
}

/// Per-queue state, used only by the thread that holds the queue's lock.
pub struct Publisher {
    pub dispatcher: Dispatcher,
    /// Slots before this index hold no packet of an earlier lap.
    room_until: u64,
    /// The reservation whose packets are being published.
    reservation: Reservation,
    ringers: Ringers,
    has_missed_packets: bool,
    is_ring_on_device: bool,
}

impl Publisher {
    pub fn new(dispatcher: Dispatcher, is_ring_on_device: bool) -> Self {
        Self {
            dispatcher,
            room_until: 0,
            reservation: Reservation::NONE,
            ringers: Ringers::None,
            has_missed_packets: false,
            is_ring_on_device,
        }
    }

    /// Whether the slot of a packet is free of the lap before. The read index is in a cache line that
    /// the GPU writes, so it is read as seldom as can be.
    #[inline]
    fn has_room_for(&mut self, queue: HsaQueue, index: u64) -> bool {
        if index >= self.room_until {
            self.room_until = queue.read_index() + u64::from(queue.size());
        }
        index < self.room_until
    }

    /// The packet with this index, if it has been written.
    fn read(&self, queue: HsaQueue, reservations: &Reservations, index: u64) -> Option<Packet> {
        let slot = queue.slot(index);
        if self.is_ring_on_device {
            slot.read_across_bus(reservations.is_own(index, &self.reservation))
        } else {
            slot.read()
        }
    }

    /// Submits the packets from `start` up to `limit`, none of which the GPU can see. It stops at
    /// the first that is not written yet, and returns that index.
    #[inline(always)]
    pub fn submit_hidden(
        &mut self,
        queue: HsaQueue,
        reservations: &Reservations,
        start: u64,
        limit: u64,
    ) -> u64 {
        let mut index = start;
        while index < limit && self.has_room_for(queue, index) {
            let is_submitted = self.submit_if_usual(queue, reservations, index).is_some()
                || self.submit_any(queue, reservations, index).is_some();
            if !is_submitted {
                break;
            }
            index += 1;
        }
        index
    }

    /// Nearly every packet is a plain kernel's with no signal, in host memory. The benchmark of launches
    /// shows that their path is short and in one piece: HIP's own code pushes it out of the cache.
    #[inline(always)]
    fn submit_if_usual(
        &mut self,
        queue: HsaQueue,
        reservations: &Reservations,
        index: u64,
    ) -> Option<()> {
        if self.is_ring_on_device {
            return None;
        }
        let slot = queue.slot(index);
        // Our lock waits for the program's stores to a packet, so they had better not miss the cache.
        slot.prefetch_ahead();
        let launch = slot.read()?.plain_launch_without_signal()?;
        let origin = reservations.origin_of(index, &mut self.reservation)?;
        self.dispatcher
            .submit_if_usual(&launch, origin, |signal| slot.set_signal(signal))
    }

    #[cold]
    #[inline(never)]
    fn submit_any(
        &mut self,
        queue: HsaQueue,
        reservations: &Reservations,
        index: u64,
    ) -> Option<()> {
        let packet = self.read(queue, reservations, index)?;
        let origin = reservations.origin_of(index, &mut self.reservation);
        let origin = origin.unwrap_or(&Origin::UNKNOWN);
        let set_signal = |signal| queue.slot(index).set_signal(signal);
        self.dispatcher.submit(&packet, origin, set_signal);
        Some(())
    }

    /// The same for packets that are under the real write index already. The GPU has not been told
    /// of them, but it reads that index whenever it takes the queue up again.
    #[cold]
    #[inline(never)]
    pub fn submit_visible(
        &mut self,
        queue: HsaQueue,
        reservations: &Reservations,
        start: u64,
        limit: u64,
    ) -> u64 {
        self.dispatcher.in_flight.allow_for_outrunning();
        let mut index = start;
        while index < limit && self.has_room_for(queue, index) {
            let slot = queue.slot(index);
            let packet = self.read(queue, reservations, index);
            // This is read second, so that a packet of the next lap is never taken for this one.
            let read_index = queue.read_index();
            if read_index > index {
                self.report_missed_packets(queue);
                index = read_index;
                continue;
            }
            let Some(packet) = packet else {
                break;
            };
            let origin = reservations.origin_of(index, &mut self.reservation);
            let origin = origin.copied().unwrap_or_else(|| self.origin_by_doorbell());
            let set_signal = |signal| slot.replace_signal(packet.signal_handle(), signal);
            self.dispatcher.submit(&packet, &origin, set_signal);
            index += 1;
        }
        index
    }

    pub fn note_ringer(&mut self) {
        let this = Ringers::Only(this_thread());
        self.ringers = match self.ringers {
            Ringers::None => this,
            ringers if ringers == this => this,
            _ => Ringers::Several,
        };
    }

    /// A tool above us may keep the reservations to itself. A packet is then known to be from the
    /// call that rings only if no other thread uses the queue.
    fn origin_by_doorbell(&self) -> Origin {
        if self.ringers == Ringers::Only(this_thread()) {
            Origin::here()
        } else {
            Origin::UNKNOWN
        }
    }

    #[cold]
    fn report_missed_packets(&mut self, queue: HsaQueue) {
        if !std::mem::replace(&mut self.has_missed_packets, true) {
            emit::notice(format!(
                "some kernels on queue {:#x} are not traced: another tool controls its write \
                 index, and the GPU took packets before their doorbell",
                queue.address()
            ));
        }
    }
}
