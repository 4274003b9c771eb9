//! RCCL's communicators: what makes each the same one in every process, and its count of operations.
//!
//! The counts go on in a pause, so an operation has the same number on every rank, whatever each of
//! them has recorded.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use hsatap_format::note::{self, Note};
use once_cell::race::OnceRef;

use crate::emit;
use crate::os::hash::mix;
use crate::os::sync::lock;
use crate::os::{PerProcess, memory};

/// The most different handles that one process's communicators may have.
const SLOTS: usize = 1 << 12;
/// The most ranks whose sends and receives are counted.
const SIZE_LIMIT: u32 = 1 << 20;
/// The most communicators that one process may make.
const COUNT_LIMIT: usize = 1 << 16;

/// Which of a communicator's counts an operation takes its number from.
#[derive(Clone, Copy)]
pub enum Sequence {
    Collectives,
    SendsTo(i32),
    ReceivesFrom(i32),
}

pub struct Communicator {
    /// Its number in the process.
    pub number: u32,
    pub id: u64,
    pub device: u32,
    /// How many communicators have been made from it.
    children: AtomicU64,
    /// That of collectives, and then two for each peer.
    counts: Box<[AtomicU64]>,
}

impl Communicator {
    #[inline]
    pub fn count_of(&self, sequence: Sequence) -> Option<&AtomicU64> {
        self.counts.get(match sequence {
            Sequence::Collectives => 0,
            Sequence::SendsTo(peer) => 1 + 2 * usize::try_from(peer).ok()?,
            Sequence::ReceivesFrom(peer) => 2 + 2 * usize::try_from(peer).ok()?,
        })
    }

    /// The ID of the next communicator that is made from it. All its ranks make them in one order.
    pub fn next_child_id(&self, color: i32) -> u64 {
        let child = self.children.fetch_add(1, Relaxed) + 1;
        mix(mix(self.id, child), color.cast_unsigned().into())
    }
}

/// A communicator that is being made from another, and whose handle RCCL has yet to store.
#[derive(Clone, Copy)]
pub struct Child {
    pub parent: &'static Communicator,
    pub id: u64,
    /// Where the handle will be.
    pub place: u64,
}

#[derive(Default)]
struct Slot {
    /// It is 0 until the slot is first used, and then never changes.
    handle: AtomicU64,
    /// The number of the communicator that has the handle now, or 0.
    number: AtomicU32,
}

struct Registry {
    slots: Box<[Slot]>,
    /// By number, from 1. They are never freed, so that no operation needs a lock.
    all: Box<[OnceRef<'static, Communicator>]>,
    last_number: AtomicU32,
    /// How often this process has joined with each unique ID as each rank.
    uses: Mutex<BTreeMap<(u64, u32), u64>>,
    awaited: Mutex<Vec<Child>>,
}

static REGISTRY: PerProcess<Registry> = PerProcess::new();

impl Default for Registry {
    fn default() -> Self {
        Self {
            slots: (0..SLOTS).map(|_| Slot::default()).collect(),
            all: (0..COUNT_LIMIT).map(|_| OnceRef::new()).collect(),
            last_number: AtomicU32::new(0),
            uses: Mutex::default(),
            awaited: Mutex::default(),
        }
    }
}

impl Registry {
    #[inline]
    fn slots_for(&self, handle: u64) -> impl Iterator<Item = &Slot> {
        let (before, after) = self.slots.split_at(mix(0, handle) as usize % SLOTS);
        after.iter().chain(before)
    }

    #[inline]
    fn slot_of(&self, handle: u64) -> Option<&Slot> {
        let mut slots = self.slots_for(handle);
        let last = slots.find(|slot| [0, handle].contains(&slot.handle.load(Acquire)))?;
        (last.handle.load(Relaxed) == handle).then_some(last)
    }
}

pub fn forget_after_fork() {
    REGISTRY.forget();
}

#[inline]
pub fn find(handle: u64) -> Option<&'static Communicator> {
    let registry = REGISTRY.existing()?;
    let number = registry.slot_of(handle)?.number.load(Acquire);
    registry.all.get(number as usize)?.get()
}

/// The ID of a communicator that is made from a unique ID. With `NCCL_COMM_ID`, all have the same one.
pub fn id_from(unique_id: &[u8], rank: u32) -> u64 {
    let hash = unique_id
        .iter()
        .fold(1, |hash, byte| mix(hash, (*byte).into()));
    let mut uses = lock(&REGISTRY.get().uses);
    let count = uses.entry((hash, rank)).or_default();
    *count += 1;
    mix(hash, *count)
}

/// Writes a communicator to the trace, and gives it a number. It has no handle yet.
pub fn announce(mut about: note::Communicator) -> Option<&'static Communicator> {
    let registry = REGISTRY.get();
    about.number = registry.last_number.fetch_add(1, Relaxed) + 1;
    let Some(place) = registry.all.get(about.number as usize) else {
        if about.number as usize == COUNT_LIMIT {
            emit::notice(format!(
                "only the first {COUNT_LIMIT} RCCL communicators are followed"
            ));
        }
        return None;
    };
    let count_len = 1 + 2 * about.size.min(SIZE_LIMIT);
    let communicator = Communicator {
        number: about.number,
        id: about.id,
        device: about.device,
        children: AtomicU64::new(0),
        counts: (0..count_len).map(|_| AtomicU64::new(0)).collect(),
    };
    emit::entry(Note::from(about).to_entry());
    crate::recorder::mark_as_rank();
    Some(place.get_or_init(|| Box::leak(Box::new(communicator))))
}

pub fn bind(handle: u64, communicator: &Communicator) {
    if handle == 0 {
        return;
    }
    for slot in REGISTRY.get().slots_for(handle) {
        let claim = slot.handle.compare_exchange(0, handle, Release, Acquire);
        if claim.is_ok() || claim == Err(handle) {
            return slot.number.store(communicator.number, Release);
        }
    }
    emit::notice(format!(
        "only {SLOTS} handles of RCCL communicators are followed"
    ));
}

/// A communicator is gone, and another may get its handle.
pub fn unbind(handle: u64) {
    if let Some(slot) = REGISTRY
        .existing()
        .and_then(|registry| registry.slot_of(handle))
    {
        slot.number.store(0, Release);
    }
}

pub fn await_handle(child: Child) {
    let mut awaited = lock(&REGISTRY.get().awaited);
    awaited.retain(|earlier| earlier.place != child.place);
    awaited.push(child);
}

/// The awaited communicator that has this handle by now.
pub fn take_awaited(handle: u64) -> Option<Child> {
    let mut awaited = lock(&REGISTRY.existing()?.awaited);
    let has_handle = |child: &Child| handle != 0 && memory::peek(child.place) == handle;
    let index = awaited.iter().rposition(has_handle)?;
    Some(awaited.remove(index))
}
