//! Model-checks the tracer's two lock-free protocols with loom, on their real source.

use std::sync::Arc;
use std::time::Duration;

use loom::cell::UnsafeCell;
use loom::thread;

#[allow(dead_code)]
#[path = "../src/recorder/handoff.rs"]
mod handoff;
#[allow(dead_code)]
#[path = "../src/turn.rs"]
mod turn;

/// A futex that never times out, so that a lost wake-up shows as a deadlock.
mod sync {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
    use loom::sync::{Condvar, Mutex};

    loom::lazy_static! {
        static ref KERNEL: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
    }

    pub fn wait(word: &AtomicU32, value: u32, _: std::time::Duration) -> bool {
        let held = KERNEL.0.lock().unwrap();
        // The kernel sees the latest value, as only a read-modify-write does in the model.
        if word.fetch_add(0, Ordering::Relaxed) == value {
            drop(KERNEL.1.wait(held));
        }
        false
    }

    pub fn wake(_: &AtomicU32) {
        let _held = KERNEL.0.lock().unwrap();
        KERNEL.1.notify_all();
    }

    pub fn this_thread() -> u64 {
        loom::thread_local!(static BLOCK: Box<u64> = Box::default());
        BLOCK.with(|block| &raw const **block as u64)
    }

    pub fn back_off(_: u32) {
        loom::thread::yield_now();
    }
}

/// Loom itself fails a model that touches a cell from two threads without an order.
#[derive(Default)]
struct Cell(UnsafeCell<u64>);

// SAFETY: loom checks every access.
unsafe impl Sync for Cell {}

impl Cell {
    fn replace(&self, value: u64) -> u64 {
        // SAFETY: loom checks every access.
        self.0.with_mut(|place| unsafe { place.replace(value) })
    }
}

fn model(scenario: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(4);
    builder.check(scenario);
}

#[test]
fn every_chunk_is_drained_once_and_a_full_ring_wakes_its_writer() {
    const CHUNKS: u64 = 4;
    model(|| {
        let ring = Arc::new((
            handoff::Handoff::<2>::default(),
            [Cell::default(), Cell::default()],
        ));
        let shared = ring.clone();
        let writer = thread::spawn(move || {
            let (handoff, places) = &*shared;
            for expected in 0..CHUNKS {
                while handoff.next().is_none() {
                    handoff.wait_for_room(Duration::MAX);
                }
                assert_eq!(handoff.next(), Some(expected));
                assert_eq!(
                    places[expected as usize % 2].replace(expected + 1),
                    0,
                    "an undrained chunk was overwritten"
                );
                handoff.seal();
            }
        });
        let (handoff, places) = &*ring;
        while handoff.ready().start < CHUNKS {
            let ready = handoff.ready();
            ready
                .clone()
                .for_each(|chunk| assert_eq!(places[chunk as usize % 2].replace(0), chunk + 1));
            if ready.is_empty() {
                thread::yield_now()
            } else {
                handoff.release(ready.end)
            }
        }
        writer.join().unwrap();
    });
}

#[test]
fn a_doorbell_that_finds_the_turn_taken_is_served_by_its_holder() {
    model(|| {
        let queue = Arc::new((
            turn::Turn::default(),
            sync::AtomicU64::new(0),
            Cell::default(),
        ));
        let ring = |queue: Arc<(turn::Turn, sync::AtomicU64, Cell)>, is_doorbell: bool| {
            let (turn, written, published) = &*queue;
            let publish = || _ = published.replace(written.load(sync::Ordering::Relaxed));
            written.fetch_add(is_doorbell.into(), sync::Ordering::Relaxed);
            if is_doorbell && turn.take_or_ask() == turn::Outcome::Taken {
                publish();
                turn.leave(publish);
            } else if !is_doorbell && turn.try_take() {
                turn.leave(publish);
            }
        };
        let others = [true, false].map(|is_doorbell| {
            let queue = queue.clone();
            thread::spawn(move || ring(queue, is_doorbell))
        });
        ring(queue.clone(), true);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(queue.2.replace(0), 2);
    });
}

#[test]
fn nobody_waits_for_a_turn_whose_holder_has_met_it_again() {
    model(|| {
        let turn = Arc::new(turn::Turn::default());
        assert!(turn.take());
        let shared = turn.clone();
        let other = thread::spawn(move || shared.take());
        assert!(turn.take_or_ask() == turn::Outcome::Deserted);
        assert!(!other.join().unwrap());
    });
}
