//! Does a job for each of some items, on several cores.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use crate::Result;

/// Gives the results in the order of the items, or else the first failure in that order. No item is
/// begun after a failure. `done` is called on this thread, with each item that succeeds.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    job: impl Fn(&T) -> Result<R> + Sync,
    mut done: impl FnMut(&T),
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let work = |results: mpsc::Sender<_>| loop {
        let place = next.fetch_add(1, Ordering::Relaxed);
        let Some(item) = items.get(place) else {
            return;
        };
        let result = job(item);
        if result.is_err() {
            next.store(items.len(), Ordering::Relaxed);
        }
        let _ = results.send((place, result));
    };

    let mut by_place = BTreeMap::new();
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for _ in 0..threads.max(1).min(items.len()) {
            let sender = sender.clone();
            scope.spawn(|| work(sender));
        }
        drop(sender);
        for (place, result) in receiver {
            if result.is_ok() {
                done(&items[place]);
            }
            by_place.insert(place, result);
        }
    });
    by_place.into_values().collect()
}
