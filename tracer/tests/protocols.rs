//! Model-checks the tracer's two lock-free protocols with loom, on their real source.

use std::sync::Arc;
use std::time::Duration;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU64, Ordering::Relaxed};
use loom::thread;

use handoff::Handoff;
use request_lock::{Attempt, RequestLock};

#[allow(dead_code)]
#[path = "../src/recorder/handoff.rs"]
mod handoff;
#[allow(dead_code)]
#[path = "../src/os/request_lock.rs"]
mod request_lock;

/// What those two files take from the tracer's `os`, on loom's primitives.
mod os {
    pub mod sync {
        pub use loom::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
        use loom::sync::{Condvar, Mutex};

        loom::lazy_static! {
            static ref KERNEL_LOCK: Mutex<()> = Mutex::new(());
            static ref SLEEPERS: Condvar = Condvar::new();
        }

        /// This futex never times out, so a lost wake-up shows as a deadlock.
        pub fn wait(word: &AtomicU32, value: u32, _: std::time::Duration) -> bool {
            let held = KERNEL_LOCK.lock().unwrap();
            // The kernel sees the latest value, as only a read-modify-write does in the model.
            if word.fetch_add(0, Ordering::Relaxed) == value {
                drop(SLEEPERS.wait(held));
            }
            false
        }

        pub fn wake(_: &AtomicU32) {
            let _held = KERNEL_LOCK.lock().unwrap();
            SLEEPERS.notify_all();
        }

        pub fn this_thread() -> u64 {
            loom::thread_local!(static BLOCK: Box<u64> = Box::default());
            BLOCK.with(|block| &raw const **block as u64)
        }

        pub struct Backoff;

        impl Backoff {
            pub fn new() -> Self {
                Self
            }

            pub fn wait(&mut self) {
                loom::thread::yield_now();
            }
        }
    }
}

/// Loom fails a model that touches one of these from two threads without an order.
#[derive(Default)]
struct CheckedCell(UnsafeCell<u64>);

// SAFETY: loom checks every access.
unsafe impl Sync for CheckedCell {}

impl CheckedCell {
    fn replace(&self, value: u64) -> u64 {
        // SAFETY: loom checks every access.
        self.0.with_mut(|place| unsafe { place.replace(value) })
    }
}

fn explore(scenario: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(4);
    builder.check(scenario);
}

/// A ring of two places. A full one holds its chunk's sequence number plus one.
#[derive(Default)]
struct Ring {
    handoff: Handoff<2>,
    places: [CheckedCell; 2],
}

impl Ring {
    const CHUNKS: u64 = 4;

    fn place(&self, sequence: u64) -> &CheckedCell {
        &self.places[sequence as usize % 2]
    }

    fn write_all(&self) {
        for sequence in 0..Self::CHUNKS {
            while self.handoff.next().is_none() {
                self.handoff.wait_for_room(Duration::MAX);
            }
            assert_eq!(self.handoff.next(), Some(sequence));
            let overwritten = self.place(sequence).replace(sequence + 1);
            assert_eq!(overwritten, 0, "an undrained chunk was overwritten");
            self.handoff.seal();
        }
    }

    fn drain_all(&self) {
        while self.handoff.ready().start < Self::CHUNKS {
            let ready = self.handoff.ready();
            if ready.is_empty() {
                thread::yield_now();
                continue;
            }
            for sequence in ready.clone() {
                assert_eq!(self.place(sequence).replace(0), sequence + 1);
            }
            self.handoff.release(ready.end);
        }
    }
}

#[test]
fn every_chunk_is_drained_once_and_a_full_ring_wakes_its_writer() {
    explore(|| {
        let ring = Arc::new(Ring::default());
        let writers_ring = ring.clone();
        let writer = thread::spawn(move || writers_ring.write_all());
        ring.drain_all();
        writer.join().unwrap();
    });
}

#[derive(Default)]
struct Queue {
    written: AtomicU64,
    published: RequestLock<CheckedCell>,
}

impl Queue {
    fn publish(&self, published: &mut CheckedCell) {
        published.replace(self.written.load(Relaxed));
    }

    fn write_and_ring(&self) {
        self.written.fetch_add(1, Relaxed);
        if let Attempt::Locked(mut guard) = self.published.lock_or_request() {
            self.publish(&mut guard);
            guard.unlock(|published| self.publish(published));
        }
    }

    fn collect(&self) {
        if let Some(guard) = self.published.try_lock() {
            guard.unlock(|published| self.publish(published));
        }
    }
}

#[test]
fn a_doorbell_that_finds_the_queue_locked_is_served_by_the_holder() {
    explore(|| {
        let queue = Arc::new(Queue::default());
        let others = [Queue::write_and_ring, Queue::collect].map(|job| {
            let queue = queue.clone();
            thread::spawn(move || job(&queue))
        });
        queue.write_and_ring();
        for other in others {
            other.join().unwrap();
        }
        assert_eq!(queue.published.try_lock().unwrap().replace(0), 2);
    });
}

#[test]
fn nobody_waits_for_a_lock_whose_holder_has_come_to_it_again() {
    explore(|| {
        let lock = Arc::new(RequestLock::new(()));
        let _interrupted = lock.lock().unwrap();
        let others_lock = lock.clone();
        let other = thread::spawn(move || others_lock.lock().is_none());
        assert!(matches!(lock.lock_or_request(), Attempt::Abandoned));
        assert!(other.join().unwrap());
    });
}
