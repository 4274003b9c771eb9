//! Finds our state for a queue by its doorbell, with no lock.
//!
//! The doorbell is the key because a hardware queue has only one, however many handles it has.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use hsatap_format::entry;

use super::dispatcher::Dispatcher;
use super::{Gpus, Queue};
use crate::api::hsa::{Agent, HsaQueue};
use crate::emit;
use crate::os::Once;
use crate::os::sync::lock;

/// The most queues at one time. Programs have a few for each GPU.
const LIMIT: usize = 1024;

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

#[derive(Default)]
struct Place {
    /// It is 0 while no program has the queue.
    doorbell: AtomicU64,
    queue: Once<Queue>,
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
    places: Box<[Place]>,
    /// How many places have ever been used.
    used: AtomicUsize,
    accounts: Mutex<Vec<Option<Account>>>,
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            places: (0..LIMIT).map(|_| Place::default()).collect(),
            used: AtomicUsize::new(0),
            accounts: Mutex::new(vec![None; LIMIT]),
        }
    }
}

impl Registry {
    #[inline]
    fn used_places(&self) -> &[Place] {
        let used = self.used.load(Acquire);
        self.places.get(..used).unwrap_or_default()
    }

    #[inline]
    pub(super) fn all(&self) -> impl Iterator<Item = &Queue> {
        self.used_places()
            .iter()
            .filter_map(|place| place.queue.get())
    }

    #[inline]
    fn index_of(&self, doorbell: u64) -> Option<usize> {
        let is_match = |place: &Place| doorbell != 0 && place.doorbell.load(Acquire) == doorbell;
        self.used_places().iter().position(is_match)
    }

    #[inline]
    pub(super) fn with_doorbell(&self, doorbell: u64) -> Option<&Queue> {
        self.places.get(self.index_of(doorbell)?)?.queue.get()
    }

    /// Takes in a queue that the runtime has just given the program. Returns it if it is new.
    pub fn add(
        &self,
        gpus: &'static Gpus,
        agent: Agent,
        real: HsaQueue,
        kind: QueueKind,
    ) -> Option<&Queue> {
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
        let queue = self.places[index].queue.get_or_init(|| Queue::new(gpus));
        let can_time = kind != QueueKind::InterceptedFirst;
        queue.open(Dispatcher::new(gpus, id, agent, can_time));
        accounts[index] = Some(Account {
            doorbell,
            kind,
            users: 1,
        });
        self.attach(index, real, kind);
        gpus.poller.start(gpus);
        Some(queue)
    }

    fn attach(&self, index: usize, real: HsaQueue, kind: QueueKind) {
        let place = &self.places[index];
        real.enable_timing();
        if matches!(kind, QueueKind::Plain | QueueKind::Counted)
            && let Some(queue) = place.queue.get()
        {
            queue.attach(real);
        }
        place.doorbell.store(real.doorbell(), Release);
        self.used.fetch_max(index + 1, Release);
    }

    fn detach(&self, index: usize) {
        let place = &self.places[index];
        if let Some(queue) = place.queue.get() {
            queue.detach();
        }
        place.doorbell.store(0, Release);
    }

    /// The program is about to destroy or release a handle of the queue with this doorbell.
    pub fn begin_removal(&self, doorbell: u64) -> Option<Leaving> {
        let mut accounts = lock(&self.accounts);
        let index = self.index_of(doorbell)?;
        let account = accounts[index].as_mut()?;
        account.users -= 1;
        let was_last_user = account.users == 0;
        if was_last_user {
            self.detach(index);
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
            if let Some(queue) = self.places[leaving.index].queue.get() {
                queue.close();
            }
            *account = None;
        }
    }

    /// The runtime has refused, so the program still has the handle.
    pub fn undo_removal(&self, leaving: Leaving, real: HsaQueue) {
        if let Some(account) = &mut lock(&self.accounts)[leaving.index] {
            account.users += 1;
            if account.users == 1 {
                self.attach(leaving.index, real, account.kind);
            }
        }
    }

    pub(super) fn close_all(&self) {
        let mut accounts = lock(&self.accounts);
        for (index, place) in self.used_places().iter().enumerate() {
            self.detach(index);
            if let Some(queue) = place.queue.get() {
                queue.close();
            }
            accounts[index] = None;
        }
    }
}
