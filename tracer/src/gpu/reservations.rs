//! Which thread and call reserved each packet. Another thread's doorbell may be the one to publish it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::emit::work::{Origin, PluginContext};
use crate::os;
use crate::os::sync::this_thread;

/// How many reservations are remembered. A later one overwrites the one this many packets before it.
pub const REMEMBERED: usize = 128;

/// Some packets in a row, and who reserved them.
#[derive(Clone, Copy)]
pub struct Reservation {
    /// The index after the last of them.
    end: u64,
    thread: u64,
    origin: Origin,
}

impl Reservation {
    pub const NONE: Self = Self {
        end: 0,
        thread: 0,
        origin: Origin::UNKNOWN,
    };
}

/// A [`Reservation`] in the form that threads share, in one cache line. `first` is written last.
#[derive(Default)]
#[repr(align(64))]
struct Place {
    first: AtomicU64,
    end: AtomicU64,
    thread: AtomicU64,
    call: AtomicU64,
    stream: AtomicU64,
    launch_call: AtomicU64,
    was_recording: AtomicBool,
    has_plugin_context: AtomicBool,
}

/// The rest of it, which only plugins need.
#[derive(Default)]
struct PluginPlace {
    correlation_id: AtomicU64,
    stream: AtomicU64,
    external_id: AtomicU64,
}

/// By the index of their first packets.
pub struct Reservations {
    places: [Place; REMEMBERED],
    plugin_places: [PluginPlace; REMEMBERED],
}

impl Default for Reservations {
    fn default() -> Self {
        Self {
            places: std::array::from_fn(|_| Place::default()),
            plugin_places: std::array::from_fn(|_| PluginPlace::default()),
        }
    }
}

impl Reservations {
    pub fn clear(&self) {
        for place in &self.places {
            place.end.store(0, Relaxed);
        }
    }

    /// The calling thread has reserved the packets from `first` up to `end`.
    #[inline(always)]
    pub fn note(&self, first: u64, end: u64, origin: &Origin) {
        let number = first as usize % REMEMBERED;
        if let Some(context) = origin.plugin_context {
            self.plugin_places[number].write(context);
        }
        let place = &self.places[number];
        place.end.store(end, Relaxed);
        place.thread.store(this_thread(), Relaxed);
        place.call.store(origin.call, Relaxed);
        place.stream.store(origin.stream, Relaxed);
        place.launch_call.store(origin.launch_call, Relaxed);
        let was_recording = origin.was_recording == Some(true);
        place.was_recording.store(was_recording, Relaxed);
        let has_plugin_context = origin.plugin_context.is_some();
        place.has_plugin_context.store(has_plugin_context, Relaxed);
        place.first.store(first, Release);
        let next = &self.places[end as usize % REMEMBERED];
        os::prefetch_for_writing(next.first.as_ptr() as u64);
    }

    /// Whether the calling thread is known to have reserved a packet.
    pub fn is_own(&self, index: u64, current: &Reservation) -> bool {
        let mut reservation = *current;
        self.origin_of(index, &mut reservation).is_some() && reservation.thread == this_thread()
    }

    /// Where a packet came from, if its reservation was seen. Packets are asked about in order, and
    /// `current` carries a reservation from its first packet to its last.
    ///
    /// The benchmark of launches shows that the result is lent. A copy would load in wide words what
    /// has just been stored in narrow ones, and the processor stalls on that.
    #[inline(always)]
    pub fn origin_of<'a>(&self, index: u64, current: &'a mut Reservation) -> Option<&'a Origin> {
        let number = index as usize % REMEMBERED;
        if self.places[number].first.load(Acquire) == index {
            self.read(number, current);
        }
        if index >= current.end {
            return None;
        }
        // In a plain HSA program it is the doorbell's call that submits, not the reservation's.
        if !current.origin.is_from_hip() && current.thread == this_thread() {
            current.origin.move_here();
        }
        Some(&current.origin)
    }

    #[inline(always)]
    fn read(&self, number: usize, reservation: &mut Reservation) {
        let place = &self.places[number];
        reservation.end = place.end.load(Relaxed);
        reservation.thread = place.thread.load(Relaxed);

        let origin = &mut reservation.origin;
        origin.call = place.call.load(Relaxed);
        origin.stream = place.stream.load(Relaxed);
        origin.launch_call = place.launch_call.load(Relaxed);
        origin.was_recording = Some(place.was_recording.load(Relaxed));
        origin.plugin_context = None;
        if place.has_plugin_context.load(Relaxed) {
            origin.plugin_context = Some(self.plugin_places[number].read());
        }
    }
}

impl PluginPlace {
    #[cold]
    fn write(&self, context: PluginContext) {
        self.correlation_id.store(context.correlation_id, Relaxed);
        self.stream.store(context.stream, Relaxed);
        self.external_id.store(context.external_id, Relaxed);
    }

    #[cold]
    fn read(&self) -> PluginContext {
        PluginContext {
            correlation_id: self.correlation_id.load(Relaxed),
            stream: self.stream.load(Relaxed),
            external_id: self.external_id.load(Relaxed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_remembers_whether_its_call_was_being_recorded() {
        let reservations = Reservations::default();
        for was_recording in [Some(true), Some(false)] {
            let origin = Origin {
                stream: 0,
                was_recording,
                ..Origin::UNKNOWN
            };
            reservations.note(0, 1, &origin);
            let mut current = Reservation::NONE;
            let found = reservations.origin_of(0, &mut current).unwrap();
            assert_eq!(found.was_recording, was_recording);
        }
    }

    #[test]
    fn a_packet_that_a_later_launch_publishes_is_not_given_that_launchs_arguments() {
        use crate::emit::work::{begin_launch_call, end_launch_call};

        let reservations = Reservations::default();
        for index in 0..2 {
            end_launch_call();
            begin_launch_call();
            reservations.note(index, index + 1, &Origin::here());
        }

        let mut current = Reservation::NONE;
        let are_of_open_call = [0, 1].map(|index| {
            let origin = reservations.origin_of(index, &mut current).unwrap();
            origin.is_in_open_launch_call()
        });
        assert_eq!(are_of_open_call, [false, true]);
    }

    #[test]
    fn a_packet_gets_the_call_that_reserved_it_or_none() {
        let reservations = Reservations::default();
        for (first, end, call) in [(0, 3, 71), (4, 5, 72)] {
            let origin = Origin {
                call,
                stream: 0,
                ..Origin::UNKNOWN
            };
            reservations.note(first, end, &origin);
        }

        let mut current = Reservation::NONE;
        let calls = [0, 1, 2, 3, 4, 4 + REMEMBERED as u64]
            .map(|index| Some(reservations.origin_of(index, &mut current)?.call));
        assert_eq!(calls, [Some(71), Some(71), Some(71), None, Some(72), None]);
    }
}
