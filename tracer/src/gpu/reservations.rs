//! Which thread and call reserved each packet. Another thread's doorbell may be the one to publish it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::emit::work::{Origin, PluginContext};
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

/// A [`Reservation`] in the form that threads share. `first` is written last.
#[derive(Default)]
struct Place {
    first: AtomicU64,
    end: AtomicU64,
    thread: AtomicU64,
    call: AtomicU64,
    stream: AtomicU64,
    plugin_call: AtomicU64,
    plugin_stream: AtomicU64,
    external_id: AtomicU64,
    was_recording: AtomicBool,
}

/// By the index of their first packets.
pub struct Reservations([Place; REMEMBERED]);

impl Default for Reservations {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Place::default()))
    }
}

impl Reservations {
    pub fn clear(&self) {
        for place in &self.0 {
            place.end.store(0, Relaxed);
        }
    }

    /// The calling thread has reserved the packets from `first` up to `end`.
    #[inline]
    pub fn note(&self, first: u64, end: u64, origin: &Origin) {
        let place = &self.0[first as usize % REMEMBERED];
        let plugin_context = &origin.plugin_context;
        place.end.store(end, Relaxed);
        place.thread.store(this_thread(), Relaxed);
        place.call.store(origin.call, Relaxed);
        place.stream.store(origin.stream, Relaxed);
        place
            .plugin_call
            .store(plugin_context.correlation_id, Relaxed);
        place.plugin_stream.store(plugin_context.stream, Relaxed);
        place.external_id.store(plugin_context.external_id, Relaxed);
        let was_recording = origin.was_recording == Some(true);
        place.was_recording.store(was_recording, Relaxed);
        place.first.store(first, Release);
    }

    /// Where a packet came from, if its reservation was seen. Packets are asked about in order, and
    /// `current` carries a reservation from its first packet to its last.
    #[inline]
    pub fn origin_of(&self, index: u64, current: &mut Reservation) -> Option<Origin> {
        let place = &self.0[index as usize % REMEMBERED];
        if place.first.load(Acquire) == index {
            *current = place.read();
        }
        if index >= current.end {
            return None;
        }
        // In a plain HSA program it is the doorbell's call that submits, not the reservation's.
        if !current.origin.is_from_hip() && current.thread == this_thread() {
            return Some(Origin::here());
        }
        Some(current.origin)
    }
}

impl Place {
    #[inline]
    fn read(&self) -> Reservation {
        Reservation {
            end: self.end.load(Relaxed),
            thread: self.thread.load(Relaxed),
            origin: Origin {
                call: self.call.load(Relaxed),
                stream: self.stream.load(Relaxed),
                plugin_context: PluginContext {
                    correlation_id: self.plugin_call.load(Relaxed),
                    stream: self.plugin_stream.load(Relaxed),
                    external_id: self.external_id.load(Relaxed),
                },
                was_recording: Some(self.was_recording.load(Relaxed)),
            },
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
