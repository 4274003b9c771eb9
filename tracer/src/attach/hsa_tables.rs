//! Puts the wrappers in HSA's dispatch tables, whichever layout they have.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use hsatap_format::entry;
use hsatap_format::ops::ApiId;
use hsatap_format::options::glob_matches;

use crate::api::hsa::Runtime;
use crate::api::{self, Hook, Slot, slot};
use crate::{emit, os};

/// What is known of one table.
pub struct Table {
    name: &'static str,
    /// The newest major version.
    major: u32,
    /// The newest layout, of which most others are prefixes, and then those that are not.
    layouts: &'static [&'static [Slot]],
}

// This defines `TABLES`, in the root table's order, and `ROOT_MAJOR`.
include!("../../generated/hsa_tables.rs");

/// The tables without which no hook can work.
const NEEDED_BY_HOOKS: [&str; 2] = ["core", "amd_ext"];

/// The functions of [`LateSlots`].
const LATE_FUNCTIONS: [&str; 5] = [
    "hsa_queue_*_write_index_*",
    "hsa_signal_store_*",
    "hsa_signal_silent_store_*",
    "hsa_signal_load_*",
    "hsa_signal_*wait_*",
];

/// The start of every table. Slots follow.
#[repr(C)]
pub struct Header {
    major: u32,
    /// The table's size in bytes.
    size: u32,
    step: u32,
    reserved: u32,
}

const _: () = assert!(size_of::<Header>() == 16);

impl Header {
    fn slot_count(&self) -> usize {
        (self.size as usize).saturating_sub(size_of::<Self>()) / size_of::<usize>()
    }
}

/// # Safety
/// The table must have at least `count` slots, and last as long as the runtime.
unsafe fn slots_of(table: *const Header, count: usize) -> &'static [AtomicUsize] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(table.add(1).cast(), count) }
}

impl Table {
    /// Slots were inserted in the middle with no change of version, so only the size tells.
    fn layout_for(&self, slot_count: usize) -> Option<&'static [Slot]> {
        let (newest, older) = self.layouts.split_first()?;
        if let Some(exact) = older.iter().find(|layout| layout.len() == slot_count) {
            return Some(exact);
        }
        let is_later = older.iter().all(|layout| slot_count > layout.len());
        is_later.then_some(newest)
    }

    /// Pairs the slots of a table of the runtime's with their wrappers, and reports on it.
    ///
    /// # Safety
    /// `found` must be the runtime's table of this kind.
    unsafe fn match_slots(&self, found: *const Header) -> Vec<TableSlot> {
        // SAFETY: the caller's promise.
        let header = unsafe { &*found };
        // The runtime leaves the header of the finalizer's table of stubs zero.
        let is_blank = self.name == "finalizer_ext" && header.size == 0;
        let slot_count = if is_blank {
            self.layouts[0].len()
        } else {
            header.slot_count()
        };
        let is_known = is_blank || (1..=self.major).contains(&header.major);
        let layout = self.layout_for(slot_count).filter(|_| is_known);

        // SAFETY: the table's size covers these slots.
        let places = unsafe { slots_of(found, slot_count) };
        let pairs = layout.unwrap_or_default().iter().zip(places);
        let matched: Vec<_> = pairs
            .map(|(slot, place)| TableSlot { slot, place })
            .collect();
        report(self.name, header, slot_count, matched.len(), self.major);
        matched
    }

    fn least_slot_count(&self) -> usize {
        let counts = self.layouts.iter().map(|layout| layout.len());
        counts.min().unwrap_or(usize::MAX)
    }
}

/// A place in one of the runtime's tables, and the wrapper with that place's signature.
struct TableSlot {
    slot: &'static Slot,
    place: &'static AtomicUsize,
}

/// A slot of the tools table is null until a tool fills it.
extern "C" fn no_tool() -> u32 {
    0
}

impl TableSlot {
    /// Puts what the place holds now behind the wrapper.
    fn bind(&self, hooks: &[Hook]) {
        let real = match self.place.load(Acquire) {
            0 => no_tool as *const () as usize,
            // A table that was not reset still holds the wrapper, which must not call itself.
            found if found == self.slot.wrapper_address() => return,
            found => found,
        };
        // SAFETY: the table's layout says that the place holds a function with this signature.
        unsafe { self.slot.bind(real, hooks) };
    }

    fn install(&self, hooks: &[Hook]) {
        self.bind(hooks);
        self.place.store(self.slot.wrapper_address(), Release);
    }

    fn is_late(&self) -> bool {
        let name = ApiId::from_number(self.slot.op).map_or("", ApiId::name);
        LATE_FUNCTIONS.iter().any(|glob| glob_matches(glob, name))
    }
}

/// The slots that are filled after rocprofiler-sdk has had the table, so that they are above it.
///
/// The SDK keeps a shadow of the write index, as we do, and starts it from the real index whenever
/// profiling starts. Under it, we could keep no shadow, and would not see which call reserved a
/// packet. Above it, we hand it each packet whole, as a program with one thread would. The waits are
/// above it too, so that its own waits do not come to us while we hold a queue's lock.
#[derive(Default)]
#[must_use]
pub struct LateSlots {
    slots: Vec<TableSlot>,
    hooks: Vec<Hook>,
}

impl LateSlots {
    pub fn finish(self) {
        for late in &self.slots {
            late.install(&self.hooks);
            if late.slot.op == slot!(hsa_queue_add_write_index_relaxed).op {
                // SAFETY: the table lasts until the runtime shuts down, and we are told of that.
                unsafe { Runtime::set_write_index_slot(Some(late.place)) };
            }
        }
    }
}

/// What [`patch`] could do.
pub struct Patched {
    /// It is there if the hooks are bound.
    pub runtime: Option<Runtime>,
    /// The address of one of the runtime's functions, or 0.
    pub address_in_runtime: usize,
    pub late_slots: LateSlots,
}

/// Binds the wrappers, with `hooks` behind them, and installs all but the late ones.
///
/// # Safety
/// `root` must be the runtime's root table.
pub unsafe fn patch(root: *const Header, mut hooks: Vec<Hook>) -> Patched {
    // SAFETY: the caller's promise.
    let header = unsafe { &*root };
    let table_count = if (1..=ROOT_MAJOR).contains(&header.major) {
        header.slot_count().min(TABLES.len())
    } else {
        0
    };
    report("root", header, header.slot_count(), table_count, ROOT_MAJOR);

    let mut slots = Vec::new();
    let mut usable_by_hooks = 0;
    // SAFETY: the root's size covers these slots.
    for (table, place) in TABLES.iter().zip(unsafe { slots_of(root, table_count) }) {
        let found = place.load(Acquire) as *const Header;
        if found.is_null() {
            continue;
        }
        // SAFETY: each of the root's slots is null or points at its table.
        let matched = unsafe { table.match_slots(found) };
        if NEEDED_BY_HOOKS.contains(&table.name) && matched.len() >= table.least_slot_count() {
            usable_by_hooks += 1;
        }
        slots.extend(matched);
    }
    let can_hook = usable_by_hooks == NEEDED_BY_HOOKS.len();
    if !can_hook {
        hooks.clear();
    }

    // Every function is bound before any hook can be called.
    for slot in &slots {
        slot.bind(&hooks);
    }
    let address_in_runtime = slots
        .first()
        .map_or(0, |first| api::real_address(first.slot.op));
    let (late, early): (Vec<_>, Vec<_>) = slots.into_iter().partition(TableSlot::is_late);
    for slot in early {
        slot.install(&hooks);
    }
    Patched {
        // SAFETY: both tables have just been bound.
        runtime: can_hook.then(|| unsafe { Runtime::assume_bound() }),
        address_in_runtime,
        late_slots: LateSlots { slots: late, hooks },
    }
}

/// Tells the trace of a table, and the user at once if not all of it is traced.
fn report(name: &str, header: &Header, slot_count: usize, traced: usize, newest_major: u32) {
    let major = header.major;
    emit::entry(entry::Table {
        name: name.into(),
        major,
        slots: slot_count as u32,
        traced: traced as u32,
    });
    if traced == 0 && slot_count > 0 {
        emit::notice(format!(
            "HSA's {name} table (major version {major}, {slot_count} slots) is left alone: its \
             layout is unknown to this hsatap, which knows major versions up to {newest_major}"
        ));
    } else if traced < slot_count {
        os::warn(format_args!(
            "this HSA runtime is newer than hsatap: its {name} table has {slot_count} slots, of \
             which only the first {traced} are traced"
        ));
    }
}
