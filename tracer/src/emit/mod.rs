//! The one place from which an event goes to the recorder and to plugins.
//!
//! | Event | Goes through |
//! |---|---|
//! | A call | [`call`], at its function's [`pace`] |
//! | Its stack | [`stacks`] |
//! | A dispatch or a copy, and its end | [`work`] |
//! | The sizes of a grouped GEMM | [`groups`], and then [`work`] |
//! | An agent, a code object, a name | [`entry`], and then [`deliver`] |
//! | Something that goes untraced | [`notice`] and [`count`] |

pub mod call;
pub mod groups;
pub mod libraries;
pub mod pace;
pub mod stacks;
pub mod work;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hsatap_format::entry::{Entry, Notice};
use hsatap_format::note::{DeviceRing, Note};
use hsatap_format::state::Counter;

use crate::os::{self, ErrnoGuard};
use crate::{plugins, recorder};

/// Adds an entry to the trace's names, and holds it for plugins until [`deliver`].
pub fn entry(entry: impl Into<Entry>) {
    let entry = entry.into();
    plugins::events::hold(&entry);
    if let Some(recorder) = recorder::get() {
        recorder.write(entry);
    }
}

/// Adds an entry that is not worth starting a trace for. A child of `fork` that only exits has none.
pub fn entry_if_recording(entry: impl Into<Entry>) {
    if let Some(recorder) = recorder::existing() {
        recorder.write(entry);
    }
}

/// Tells plugins of the entries that this thread holds. The caller has none of the tracer's locks.
pub fn deliver() {
    plugins::events::deliver();
}

/// Says in the trace, and at once to the user, that something goes untraced.
#[cold]
pub fn notice(text: String) {
    let _errno = ErrnoGuard::new();
    os::warn(&text);
    entry(Notice { text });
}

/// Says in the trace, once, that a queue's ring was meant to be in device memory.
pub fn device_ring(is_moved: bool) {
    static WAS_SAID: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
    if !WAS_SAID[usize::from(is_moved)].swap(true, Relaxed) {
        entry(Note::from(DeviceRing { is_moved }).to_entry());
    }
}

pub fn count(counter: Counter) {
    if let Some(recorder) = recorder::existing() {
        recorder.count(counter);
    }
}

/// Whether anything would hear of an event.
pub fn has_audience() -> bool {
    recorder::existing().is_some() || plugins::are_active()
}
