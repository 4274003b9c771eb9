//! Compute queues: the order in which packets start, barriers, and completion.

use super::collective::Meeting;
use super::imitated::{self, Kind, Kinds};
use super::packets::{self, BarrierValue, Dispatch, PACKET_BYTES, Packet};
use super::ring::Ring;
use super::signal::{Signal, Times};
use super::{Gpu, Progress, kernel, log};
use crate::{clock, die};

/// From the read pointer in an `amd_queue_t` to the queue's properties.
const PROPERTIES_OFFSET: u64 = 52;
/// The property that asks for timestamps in completion signals.
const PROFILING: u32 = 1 << 3;
/// The engine spins for a kernel that ends within this time, and may sleep otherwise.
const SOON_NS: u64 = 200_000;

/// A metadata packet has four parts of the size of an ordinary packet, each with a header.
const METADATA_BYTES: u64 = 4 * PACKET_BYTES;
const METADATA_EVENT_ID_OFFSET: usize = 4;

/// A kernel that has started and not finished.
struct RunningKernel {
    completion_signal: u64,
    /// When it finishes.
    end: u64,
    /// What its signal is told.
    reported_times: Times,
}

/// The state of one compute queue.
#[derive(Default)]
pub struct ComputeQueue {
    running: Vec<RunningKernel>,
    kernels_launched: usize,
    /// When the barrier at the head of the queue was first looked at.
    waiting_since: Option<u64>,
    kinds: Kinds,
    /// The kernel at the head of the queue, if it waits for its peers.
    meeting: Option<Meeting>,
}

impl ComputeQueue {
    pub fn has_running_kernels(&self) -> bool {
        !self.running.is_empty()
    }

    pub(super) fn step(&mut self, gpu: &mut Gpu, ring: &mut Ring) -> Progress {
        let progress = self.finish_kernels(gpu, ring);
        let Some(packet) = self.next_packet(gpu, ring) else {
            return progress;
        };

        if let Some(dispatch) = packet.dispatch() {
            if Signal::find(gpu, dispatch.dependency).is_some_and(|signal| signal.value() != 0) {
                return progress;
            }
            let Some(waited) = self.imitate(gpu, &dispatch) else {
                return progress;
            };
            if gpu.config.has_slow_bus {
                for address in [dispatch.kernarg, ring.layout.address] {
                    gpu.memory.slow_down(address, ring.doorbell, log::host_read);
                }
            }
            let metadata_event = take_metadata(gpu, ring);
            let kernel = kernel::launch(gpu, ring, &dispatch, self.kernels_launched, waited);
            log::dispatch(gpu, ring, &dispatch, kernel.times, metadata_event);
            self.kernels_launched += 1;
            self.running.push(RunningKernel {
                completion_signal: packet.completion_signal,
                end: kernel.times.end,
                reported_times: kernel.reported_times(),
            });
            release_slot(gpu, ring);
        } else {
            let start = *self.waiting_since.get_or_insert_with(clock::now);
            if !can_complete(gpu, packet) {
                return progress;
            }
            take_metadata(gpu, ring);
            log::packet(gpu, ring, packet);
            self.waiting_since = None;
            let end = clock::now();
            release_slot(gpu, ring);
            complete(gpu, ring, packet.completion_signal, Times { start, end });
        }
        Progress::Busy
    }

    /// Does what a kernel does besides taking time. Returns when it started and when its wait for
    /// peers ended, or `None` while that wait goes on.
    fn imitate(&mut self, gpu: &Gpu, dispatch: &Dispatch) -> Option<Times> {
        if self.meeting.is_none() {
            match self.kinds.of(gpu, dispatch) {
                Kind::Copy => _ = imitated::copy(gpu, dispatch),
                Kind::Fill => _ = imitated::fill(gpu, dispatch),
                Kind::Collective => self.meeting = Meeting::begin(gpu, dispatch),
                Kind::Other => {}
            }
        }
        let Some(meeting) = &mut self.meeting else {
            let start = clock::now();
            return Some(Times { start, end: start });
        };
        let end = meeting.poll(gpu)?;
        let start = self.meeting.take()?.start;
        Some(Times { start, end })
    }

    /// Completes the kernels whose time is up.
    fn finish_kernels(&mut self, gpu: &Gpu, ring: &Ring) -> Progress {
        if self.running.is_empty() {
            return Progress::Idle;
        }
        let now = clock::now();
        let any_ends_soon = self.running.iter().any(|kernel| kernel.end < now + SOON_NS);
        if !any_ends_soon {
            return Progress::Idle;
        }

        for kernel in self.running.extract_if(.., |kernel| kernel.end <= now) {
            complete(gpu, ring, kernel.completion_signal, kernel.reported_times);
        }
        Progress::Busy
    }

    /// The packet at the head of the queue, if it is whole and need not wait for earlier ones.
    fn next_packet(&self, gpu: &Gpu, ring: &Ring) -> Option<Packet> {
        if !ring.has_packets() {
            return None;
        }
        // A producer writes the header last.
        let slot = ring.rest(gpu, PACKET_BYTES);
        let header = slot.load::<u16>(0);
        if header as u8 == packets::INVALID {
            return None;
        }

        let waits_for_earlier = header & packets::BARRIER_BIT != 0 || !gpu.config.overlaps;
        if waits_for_earlier && self.has_running_kernels() {
            return None;
        }
        Some(slot.read(0))
    }
}

/// Whether a packet that is not a kernel can complete. Unknown vendor packets always can.
fn can_complete(gpu: &Gpu, packet: Packet) -> bool {
    let handles = packet.dependencies.into_iter();
    let mut dependencies = handles.filter_map(|handle| Signal::find(gpu, handle));
    match packet.kind() {
        packets::BARRIER_AND => dependencies.all(|signal| signal.value() == 0),
        packets::BARRIER_OR => {
            packet.dependencies == [0; 5] || dependencies.any(|signal| signal.value() == 0)
        }
        packets::VENDOR if packet.vendor_format == packets::FORMAT_BARRIER_VALUE => {
            let barrier: BarrierValue = bytemuck::cast(packet);
            Signal::find(gpu, barrier.signal).is_none_or(|signal| barrier.is_met_by(signal.value()))
        }
        packets::VENDOR => true,
        kind => die(format!("unsupported AQL packet type {kind}")),
    }
}

/// Uses up the metadata packet that goes with the next packet, and returns its event ID.
///
/// A metadata packet repeats what the hardware would otherwise fetch for a packet, so it changes
/// nothing here. A producer need not write one.
fn take_metadata(gpu: &Gpu, ring: &Ring) -> Option<u32> {
    let layout = ring.layout;
    if layout.metadata_bytes == 0 {
        return None;
    }
    let offset = ring.position * METADATA_BYTES % layout.metadata_bytes;
    let metadata = gpu.reach(layout.address + layout.bytes + offset, METADATA_BYTES);
    if metadata.load::<u32>(0) as u8 == packets::INVALID {
        return None;
    }

    let event_id = metadata.read(METADATA_EVENT_ID_OFFSET);
    for header_offset in (0..metadata.len()).step_by(PACKET_BYTES as usize) {
        metadata.store(header_offset, u32::from(packets::INVALID));
    }
    Some(event_id)
}

/// Hands the next packet's slot back to the producers.
fn release_slot(gpu: &Gpu, ring: &mut Ring) {
    ring.rest(gpu, PACKET_BYTES)
        .store(0, u16::from(packets::INVALID));
    ring.advance(gpu, 1);
}

fn complete(gpu: &Gpu, ring: &Ring, completion_signal: u64, times: Times) {
    let Some(signal) = Signal::find(gpu, completion_signal) else {
        return;
    };
    let properties = gpu.reach(ring.layout.read_pointer + PROPERTIES_OFFSET, 4);
    if properties.load::<u32>(0) & PROFILING != 0 {
        signal.set_times(times);
    }
    signal.decrement();
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::super::fixture::{DATA, Fixture, READ_POINTER, RING, RING_BYTES};
    use super::super::packets::{ExtendedDispatch, PlainDispatch};
    use super::super::signal::{END_TICKS_OFFSET, START_TICKS_OFFSET, VALUE_OFFSET};
    use super::*;

    const DONE: u64 = DATA;
    const FIRST: u64 = DATA + 64;
    const SECOND: u64 = DATA + 128;
    /// Longer than any test.
    const AN_HOUR_NS: &str = "3600000000000";

    fn set_signal(fixture: &Fixture, handle: u64, value: i64) {
        fixture.write(handle + VALUE_OFFSET as u64, value);
    }

    fn signal_value(fixture: &Fixture, handle: u64) -> i64 {
        fixture.read(handle + VALUE_OFFSET as u64)
    }

    fn kernel(header_bits: u16) -> PlainDispatch {
        PlainDispatch {
            header: u16::from(packets::DISPATCH) | header_bits,
            completion_signal: DONE,
            ..PlainDispatch::zeroed()
        }
    }

    fn barrier(kind: u8) -> [u64; 8] {
        [kind.into(), FIRST, 0, SECOND, 0, 0, 0, DONE]
    }

    #[test]
    fn an_extended_dispatch_waits_for_its_dependency() {
        let mut fixture = Fixture::compute(&[("KERNEL_NS", "0")]);
        set_signal(&fixture, FIRST, 1);
        fixture.submit(ExtendedDispatch {
            vendor_format: packets::FORMAT_EXTENDED_DISPATCH,
            dependency: FIRST,
            completion_signal: DONE,
            ..ExtendedDispatch::zeroed()
        });

        fixture.run();
        assert_eq!(signal_value(&fixture, DONE), 0);

        set_signal(&fixture, FIRST, 0);
        fixture.run();
        assert_eq!(signal_value(&fixture, DONE), -1);
        assert_eq!(fixture.read::<u16>(RING), packets::INVALID.into());
    }

    #[test]
    fn an_or_barrier_needs_one_signal_and_an_and_barrier_needs_all() {
        let mut fixture = Fixture::compute(&[]);
        set_signal(&fixture, SECOND, 1);
        fixture.submit(barrier(packets::BARRIER_OR));
        fixture.submit(barrier(packets::BARRIER_AND));

        fixture.run();
        assert_eq!(signal_value(&fixture, DONE), -1);

        set_signal(&fixture, SECOND, 0);
        fixture.run();
        assert_eq!(signal_value(&fixture, DONE), -2);
    }

    #[test]
    fn kernels_overlap_only_on_request_and_up_to_a_barrier_bit() {
        for (overlap, started) in [("0", 1), ("1", 2)] {
            let mut fixture = Fixture::compute(&[("KERNEL_NS", AN_HOUR_NS), ("OVERLAP", overlap)]);
            for header_bits in [0, 0, packets::BARRIER_BIT] {
                fixture.submit(kernel(header_bits));
            }

            fixture.run();
            assert_eq!(fixture.read::<u64>(READ_POINTER), started);
        }
    }

    #[test]
    fn a_queue_reads_past_its_doorbell_unless_told_to_be_exact() {
        for (is_exact, taken) in [("0", 3), ("1", 2)] {
            let mut fixture = Fixture::compute(&[("EXACT_DOORBELL", is_exact)]);
            for _ in 0..3 {
                fixture.submit(barrier(packets::BARRIER_AND));
            }

            fixture.run_with_doorbell(1);
            assert_eq!(fixture.read::<u64>(READ_POINTER), taken);
            fixture.run_with_doorbell(2);
            assert_eq!(fixture.read::<u64>(READ_POINTER), 3);
        }
    }

    #[test]
    fn a_queue_that_profiles_gets_the_time_that_was_set() {
        let mut fixture = Fixture::compute(&[("KERNEL_NS", "5000")]);
        fixture.write(READ_POINTER + PROPERTIES_OFFSET, PROFILING);
        fixture.submit(kernel(0));

        fixture.run();

        let start: u64 = fixture.read(DONE + START_TICKS_OFFSET as u64);
        let end: u64 = fixture.read(DONE + END_TICKS_OFFSET as u64);
        assert_eq!((end - start) * clock::NS_PER_TICK, 5000);
    }

    #[test]
    fn a_metadata_packet_is_used_once() {
        let mut fixture = Fixture::compute(&[]);
        fixture.ring.layout.metadata_bytes = 4 * RING_BYTES;
        fixture.ring.position = 1;
        let second_slot = RING + RING_BYTES + METADATA_BYTES;
        fixture.write(second_slot, [u32::from(packets::DISPATCH), 77]);

        assert_eq!(take_metadata(&fixture.gpu(), &fixture.ring), Some(77));
        assert_eq!(take_metadata(&fixture.gpu(), &fixture.ring), None);
    }
}
