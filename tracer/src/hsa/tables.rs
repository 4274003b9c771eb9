//! Patches the dispatch tables, whichever layout they have.

use std::sync::atomic::{AtomicUsize, Ordering};

use hsatap_format::entry;

use crate::api::{Slot, slot};
use crate::recorder;

/// One table, in the root table's order.
pub struct Table {
    name: &'static str,
    /// The newest major version that is known.
    major: u32,
    /// The newest layout, of which most others are prefixes, and then those that are not.
    layouts: &'static [&'static [Slot]],
}

include!("../../generated/hsa_tables.rs");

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
        (self.size as usize).saturating_sub(size_of::<Self>()) / 8
    }

    /// # Safety
    /// `table` must have at least `count` slots.
    unsafe fn slots<'a>(table: *const Self, count: usize) -> &'a [AtomicUsize] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(table.add(1).cast(), count) }
    }
}

impl Table {
    /// Slots were inserted in the middle with no change of version, so only the size tells.
    fn layout_for(&self, slots: usize) -> Option<&'static [Slot]> {
        let (newest, older) = self.layouts.split_first()?;
        let exact = older.iter().find(|layout| layout.len() == slots).copied();
        exact.or_else(|| {
            older
                .iter()
                .all(|layout| slots > layout.len())
                .then_some(*newest)
        })
    }
}

/// A slot of the tools table is null until a tool fills it.
extern "C" fn no_tool() -> u32 {
    0
}

/// What [`patch`] could do.
#[derive(Default)]
pub struct Patched {
    /// Whether the core and AMD tables, which hooks rely on, were both understood.
    pub hooked: bool,
    /// The address of one of the runtime's functions.
    pub runtime: usize,
}

/// Installs the wrappers, with `hooks` behind them.
///
/// # Safety
/// `root` must be the runtime's root table.
pub unsafe fn patch(root: *const Header, hooks: &[Slot]) -> Patched {
    // SAFETY: the caller's promise.
    let (major, count) = unsafe { ((*root).major, (*root).slot_count()) };
    let known = (1..=ROOT_MAJOR).contains(&major);
    let traced = if known { count.min(TABLES.len()) } else { 0 };
    report("root", major, count, traced, ROOT_MAJOR);
    // SAFETY: the root's size covers these slots, and each is null or points at a table.
    let tables = unsafe { Header::slots(root, traced) }
        .iter()
        .map(|at| at.load(Ordering::Acquire) as *const Header);
    let plans: Vec<_> = (TABLES.iter().zip(tables).filter(|(_, at)| !at.is_null()))
        .map(|(table, at)| {
            // SAFETY: as above.
            let header = unsafe { &*at };
            // The runtime leaves the header of the finalizer's table of stubs zero.
            let blank = table.name == "finalizer_ext" && header.size == 0;
            let count = if blank {
                table.layouts[0].len()
            } else {
                header.slot_count()
            };
            let known = blank || (1..=table.major).contains(&header.major);
            let layout = table
                .layout_for(count)
                .filter(|_| known)
                .unwrap_or_default();
            report(
                table.name,
                header.major,
                count,
                count.min(layout.len()),
                table.major,
            );
            // SAFETY: the table's size covers these slots.
            (layout, unsafe { Header::slots(at, count) })
        })
        .collect();
    let complete = |index: usize| {
        let least = TABLES[index]
            .layouts
            .iter()
            .map(|layout| layout.len())
            .min()
            .unwrap_or(0);
        plans
            .get(index)
            .is_some_and(|(layout, slots)| !layout.is_empty() && slots.len() >= least)
    };
    let mut patched = Patched {
        hooked: complete(0) && complete(1),
        runtime: 0,
    };
    for (wrapper, slot) in plans
        .iter()
        .flat_map(|(layout, slots)| layout.iter().zip(*slots))
    {
        let found = slot.load(Ordering::Acquire);
        // A table that was not reset still holds our wrapper, which must not become its own target.
        if found != wrapper.wrapper as usize {
            let real = if found == 0 {
                no_tool as *const () as usize
            } else {
                found
            };
            slot.store(
                wrapper.bind(real, if patched.hooked { hooks } else { &[] }),
                Ordering::Release,
            );
        }
        if patched.runtime == 0 {
            patched.runtime = crate::api::real_address(wrapper.op);
        }
    }
    patched
}

fn report(name: &str, major: u32, slots: usize, traced: usize, newest: u32) {
    recorder::write(entry::Table {
        name: name.into(),
        major,
        slots: slots as u32,
        traced: traced as u32,
    });
    if traced == 0 && slots > 0 {
        recorder::notice(format!(
            "HSA's {name} table (major version {major}, {slots} slots) is left alone: \
             its layout is unknown to this hsatap, which knows major versions up to {newest}"
        ));
    }
}
