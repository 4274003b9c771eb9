//! Finds our state for a queue by its doorbell, with no lock.
//!
//! The doorbell is the key because a hardware queue has only one, however many handles it has.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use hsatap_format::entry;

use super::busy::{BusyPlaces, QUEUE_LIMIT as LIMIT};
use super::dispatcher::Dispatcher;
use super::publisher::Publisher;
use super::{Gpus, Queue};
use crate::api::hsa::{Agent, HsaQueue};
use crate::emit;
use crate::os::sync::lock;
use crate::os::{AtomicRef, Once, hash};

/// Doorbells are hashed to so many buckets that two seldom share one.
const BUCKET_COUNT: usize = 4096;

/// Each has one of the queues whose doorbells it is for. It is not in the registry, since the benchmark
/// of launches shows each pointer that leads to a queue.
static BUCKETS: [AtomicRef<Queue>; BUCKET_COUNT] = [const { AtomicRef::none() }; BUCKET_COUNT];
static LAST_ID: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum QueueKind {
    /// A hardware queue that goes when its last user destroys it. Only a GPU's cooperative queue has
    /// more than one.
    Plain,
    /// A hardware queue that the runtime lends out, and keeps when it is released.
    Counted,
    /// ROCr's intercept queue, which calls us with each packet after every other tool.
    InterceptedLast,
    /// The same, but another tool gets the packets after us. It may move a kernel's signal to a
    /// packet of its own, so that signal's times cannot be trusted.
    InterceptedFirst,
}

/// The slow path's account of a place that is taken.
#[derive(Clone, Copy)]
struct Account {
    doorbell: u64,
    kind: QueueKind,
    /// How many handles the program has.
    users: u32,
}

/// A queue that has lost a user, whose handle the runtime has yet to take back.
pub struct Leaving {
    index: usize,
    was_last_user: bool,
}

pub struct Registry {
    places: Box<[Once<Queue>]>,
    /// How many places have ever been used.
    used: AtomicUsize,
    pub(super) busy: BusyPlaces,
    accounts: Mutex<Vec<Option<Account>>>,
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            places: (0..LIMIT).map(|_| Once::new()).collect(),
            used: AtomicUsize::new(0),
            busy: BusyPlaces::default(),
            accounts: Mutex::new(vec![None; LIMIT]),
        }
    }
}

#[inline(always)]
fn bucket_of(doorbell: u64) -> &'static AtomicRef<Queue> {
    &BUCKETS[hash::mix(doorbell, 0) as usize % BUCKET_COUNT]
}

/// The queue with this doorbell, if it is followed.
#[inline(always)]
pub fn queue_with_doorbell(doorbell: u64) -> Option<&'static Queue> {
    let queue = bucket_of(doorbell).get()?;
    if queue.has_doorbell(doorbell) {
        Some(queue)
    } else {
        queue.registry().search(doorbell)
    }
}

impl Registry {
    #[inline]
    fn used_places(&self) -> &[Once<Queue>] {
        let used = self.used.load(Acquire);
        self.places.get(..used).unwrap_or_default()
    }

    #[inline]
    pub(super) fn all(&self) -> impl Iterator<Item = &Queue> {
        self.used_places().iter().filter_map(Once::get)
    }

    /// Visits the queues that have kernels in flight.
    #[inline]
    pub(super) fn visit_busy(&self, visit: impl Fn(&Queue)) {
        let places = self.used_places();
        self.busy.visit(places.len(), |index| {
            if let Some(queue) = places.get(index).and_then(Once::get) {
                visit(queue);
            }
        });
    }

    #[cold]
    #[inline(never)]
    fn search(&self, doorbell: u64) -> Option<&Queue> {
        self.all().find(|queue| queue.has_doorbell(doorbell))
    }

    /// A queue has got or lost this doorbell. The caller has the lock on the accounts.
    fn update_bucket(&'static self, doorbell: u64) {
        let bucket = bucket_of(doorbell);
        let is_in_bucket = |queue: &&Queue| {
            let other = queue.doorbell.load(Relaxed);
            other != 0 && std::ptr::eq(bucket_of(other), bucket)
        };
        bucket.set(self.all().find(is_in_bucket));
    }

    /// In a child of `fork`, whose queues these are not.
    pub(super) fn empty_buckets() {
        for bucket in BUCKETS.iter().filter(|bucket| bucket.get().is_some()) {
            bucket.set(None);
        }
    }

    /// Takes in a queue that the runtime has just given the program. Returns it if it is new.
    pub fn add(
        &'static self,
        gpus: &'static Gpus,
        agent: Agent,
        real: HsaQueue,
        kind: QueueKind,
    ) -> Option<&'static Queue> {
        let doorbell = real.doorbell();
        let mut accounts = lock(&self.accounts);
        for (index, account) in accounts.iter_mut().enumerate() {
            let Some(account) = account.as_mut().filter(|found| found.doorbell == doorbell) else {
                continue;
            };
            if account.users > 0 {
                account.users += 1;
                return None;
            }
            if account.kind == QueueKind::Counted && kind == QueueKind::Counted {
                account.users = 1;
                self.attach(index, real, kind);
                return None;
            }
        }

        let Some(index) = accounts.iter().position(Option::is_none) else {
            emit::notice(format!(
                "kernels on queue {:#x} are not traced: the limit is {LIMIT} queues",
                real.address()
            ));
            return None;
        };
        let id = LAST_ID.fetch_add(1, Relaxed) + 1;
        emit::entry(entry::Queue {
            id,
            agent: agent.handle(),
            address: real.address(),
            size: real.size(),
        });
        let queue = self.places[index].get_or_init(|| Queue::new(gpus, index));
        let can_time = kind != QueueKind::InterceptedFirst;
        let dispatcher = Dispatcher::new(gpus, id, agent, can_time, &queue.oldest);
        let is_ring_on_device = real.has_ring_on(agent);
        if is_ring_on_device {
            emit::device_ring(false);
        }
        queue.open(Publisher::new(dispatcher, is_ring_on_device));
        accounts[index] = Some(Account {
            doorbell,
            kind,
            users: 1,
        });
        self.attach(index, real, kind);
        gpus.poller.start(gpus);
        Some(queue)
    }

    fn attach(&'static self, index: usize, real: HsaQueue, kind: QueueKind) {
        let Some(queue) = self.places[index].get() else {
            return;
        };
        real.enable_timing();
        if matches!(kind, QueueKind::Plain | QueueKind::Counted) {
            queue.attach(real);
        }
        queue.doorbell.store(real.doorbell(), Release);
        self.used.fetch_max(index + 1, Release);
        self.update_bucket(real.doorbell());
    }

    fn detach(&'static self, queue: &Queue) {
        queue.detach();
        self.update_bucket(queue.doorbell.swap(0, Release));
    }

    /// The program is about to destroy or release a handle of the queue with this doorbell.
    pub fn begin_removal(&'static self, doorbell: u64) -> Option<Leaving> {
        let mut accounts = lock(&self.accounts);
        let queue = self.search(doorbell)?;
        let index = queue.place;
        let account = accounts[index].as_mut()?;
        account.users -= 1;
        let was_last_user = account.users == 0;
        if was_last_user {
            self.detach(queue);
        }
        Some(Leaving {
            index,
            was_last_user,
        })
    }

    /// The runtime has taken the handle back.
    pub fn finish_removal(&self, leaving: Leaving) {
        let mut accounts = lock(&self.accounts);
        let account = &mut accounts[leaving.index];
        // A counted queue keeps its ID and its kernels, which may still be running.
        let is_gone = account.is_some_and(|account| account.kind != QueueKind::Counted);
        if leaving.was_last_user && is_gone {
            if let Some(queue) = self.places[leaving.index].get() {
                queue.close();
            }
            *account = None;
        }
    }

    /// The runtime has refused, so the program still has the handle.
    pub fn undo_removal(&'static self, leaving: Leaving, real: HsaQueue) {
        if let Some(account) = &mut lock(&self.accounts)[leaving.index] {
            account.users += 1;
            if account.users == 1 {
                self.attach(leaving.index, real, account.kind);
            }
        }
    }

    pub(super) fn close_all(&'static self) {
        let mut accounts = lock(&self.accounts);
        for queue in self.all() {
            self.detach(queue);
            queue.close();
            accounts[queue.place] = None;
        }
    }
}
