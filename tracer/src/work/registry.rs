//! Finds our state for a queue or a doorbell, with no lock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use hsatap_format::entry;

use super::Work;
use super::queue::{Queue, RawQueue};
use crate::sync::lock;
use crate::{api, recorder};

/// The most queues at one time. Programs have a few for each GPU.
const LIMIT: usize = 1024;

static LAST_ID: AtomicU32 = AtomicU32::new(0);

#[derive(Default)]
struct Place {
    /// Both are 0 while no program has the queue.
    address: AtomicU64,
    doorbell: AtomicU64,
    queue: OnceLock<Box<Queue>>,
}

pub struct Registry {
    places: Box<[Place]>,
    /// How many places have ever been used.
    used: AtomicUsize,
    /// How often each place's queue has been created: a GPU's cooperative queue is shared.
    users: Mutex<Vec<u32>>,
}

impl Default for Registry {
    fn default() -> Self {
        let places = (0..LIMIT).map(|_| Place::default()).collect();
        Self {
            places,
            used: AtomicUsize::new(0),
            users: Mutex::new(vec![0; LIMIT]),
        }
    }
}

impl Registry {
    #[inline]
    fn places(&self) -> &[Place] {
        self.places
            .get(..self.used.load(Acquire))
            .unwrap_or_default()
    }

    #[inline]
    pub fn all(&self) -> impl Iterator<Item = &Queue> {
        self.places()
            .iter()
            .filter_map(|place| Some(&**place.queue.get()?))
    }

    #[inline]
    fn find(
        &self,
        key: u64,
        of: impl Fn(&Place) -> &AtomicU64,
    ) -> Option<(&Queue, &'static RawQueue)> {
        let place = self
            .places()
            .iter()
            .find(|place| of(place).load(Acquire) == key)?;
        // SAFETY: the caller is using this queue or its doorbell, so the queue exists.
        let raw = unsafe { (place.address.load(Acquire) as *const RawQueue).as_ref()? };
        Some((place.queue.get()?, raw))
    }

    #[inline]
    pub fn by_address(&self, address: u64) -> Option<(&Queue, &'static RawQueue)> {
        self.find(address, |place| &place.address)
    }

    #[inline]
    pub fn by_doorbell(&self, doorbell: u64) -> Option<(&Queue, &'static RawQueue)> {
        self.find(doorbell, |place| &place.doorbell)
    }

    /// Takes in a queue that the runtime has just created.
    pub fn add(
        &self,
        work: &'static Work,
        agent: u64,
        address: u64,
        shadowed: bool,
    ) -> Option<&Queue> {
        let mut users = lock(&self.users);
        if let Some(index) = self
            .places()
            .iter()
            .position(|place| place.address.load(Relaxed) == address)
        {
            users[index] += 1;
            return None;
        }
        let Some(index) = users.iter().position(|users| *users == 0) else {
            recorder::notice(format!(
                "kernels on queue {address:#x} are not traced: the limit is {LIMIT} queues"
            ));
            return None;
        };
        // SAFETY: see the parent module. The queue lives until `remove` lets it go.
        let raw = unsafe {
            api::hsa_amd_profiling_set_profiler_enabled::real()(address, 1);
            &*(address as *const RawQueue)
        };
        let (id, place) = (LAST_ID.fetch_add(1, Relaxed) + 1, &self.places[index]);
        recorder::write(entry::Queue {
            id,
            agent,
            address,
            size: raw.size,
        });
        let queue = place.queue.get_or_init(Box::default);
        queue.open(work, id, agent, shadowed.then_some(raw));
        users[index] = 1;
        place.address.store(address, Release);
        place.doorbell.store(raw.doorbell, Release);
        self.used.fetch_max(index + 1, Release);
        work.poller.start(work);
        Some(queue)
    }

    /// Lets go of a queue around `destroy`, the runtime's own function.
    pub fn remove(&self, work: &'static Work, address: u64, destroy: impl FnOnce() -> u32) -> u32 {
        let mut users = lock(&self.users);
        let found = self
            .places()
            .iter()
            .position(|place| address != 0 && place.address.load(Relaxed) == address);
        let Some(index) = found.filter(|index| users[*index] == 1) else {
            found.inspect(|index| users[*index] -= 1);
            drop(users);
            return destroy();
        };
        let queue = self.detach(work, index);
        drop(users);
        let status = destroy();
        queue.inspect(|queue| queue.close(work, status == 0));
        lock(&self.users)[index] = 0;
        status
    }

    fn detach(&self, work: &'static Work, index: usize) -> Option<&Queue> {
        let place = &self.places[index];
        let queue = place.queue.get().inspect(|queue| queue.detach(work));
        place.doorbell.store(0, Release);
        place.address.store(0, Release);
        queue.map(|queue| &**queue)
    }

    pub fn close_all(&self, work: &'static Work) {
        let mut users = lock(&self.users);
        for index in 0..self.places().len() {
            self.detach(work, index)
                .inspect(|queue| queue.close(work, false));
            users[index] = 0;
        }
    }
}
