//! Finds CPython in the process, and the calling thread's state in it.

use std::cell::Cell;
use std::ffi::CStr;
use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, fence};

use super::frames::{self, Steps};
use super::layout::{self, Finalizing, Layout, TYPE_NAME, TYPE_SIZE, Top};
use crate::os::hash::mix;
use crate::os::libraries;
use crate::os::loader::{LoadedLibrary, Scope};
use crate::os::memory::{self, load};

/// Python keeps each thread's state under a `pthread` key, which it makes as it starts.
const KEY_LIMIT: u32 = 256;
const NO_KEY: u32 = u32::MAX;
/// The level in `Py_Version` of a final release. Before that, layouts still change.
const FINAL_RELEASE: u8 = 0xf;

thread_local! {
    /// The thread's state, once its frames have been found to fit the layout.
    static CHECKED_STATE: Cell<u64> = const { Cell::new(0) };
    /// A hash of the thread's values under all keys, when none of them was a state.
    static FRUITLESS_VALUES: Cell<u64> = const { Cell::new(0) };
}

/// Why the frames of a Python that is in the process cannot be read.
#[derive(Clone, Copy)]
pub enum Unreadable {
    TooOld,
    /// The major and minor version.
    UnknownVersion(u8, u8),
    Prerelease(u8),
    /// It has this minor version, and was built with another layout.
    OtherBuild(u8),
}

impl fmt::Display for Unreadable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [oldest, .., newest] = layout::KNOWN.map(|layout| layout.minor);
        match self {
            Self::TooOld => write!(out, "this Python is older than 3.{oldest}"),
            Self::UnknownVersion(major, minor) => write!(
                out,
                "this is Python {major}.{minor}, and 3.{newest} is the newest known"
            ),
            Self::Prerelease(minor) => write!(out, "this is a prerelease of Python 3.{minor}"),
            Self::OtherBuild(minor) => write!(
                out,
                "this Python 3.{minor} is free-threaded, or otherwise not the standard build"
            ),
        }
    }
}

/// A CPython whose layout is known.
pub struct Interpreter {
    layout: &'static Layout,
    code_type: u64,
    /// The address of the word that has the state of the thread that is shutting Python down.
    finalizing: u64,
    key: AtomicU32,
}

impl Interpreter {
    /// The Python that is loaded now, if there is one. It takes the loader's lock.
    pub fn find() -> Option<Result<Self, Unreadable>> {
        if let Some(found) = Self::among(|name| Scope::DEFAULT.find(name)) {
            return Some(found);
        }
        // A program that embeds Python may have opened it privately.
        let mut loaded = libraries::all().into_iter();
        let file = loaded.find(|file| file.path.contains("libpython3."))?;
        // It is never closed, so that it cannot be unloaded while it is read.
        let library = Box::leak(Box::new(LoadedLibrary::open(&file.path)?));
        Self::among(|name| library.find(name))
    }

    fn among(symbol: impl Fn(&CStr) -> Option<usize>) -> Option<Result<Self, Unreadable>> {
        let address = |name: &CStr| symbol(name).map(|found| found as u64);
        let code_type = address(c"PyCode_Type")?;
        let runtime = address(c"_PyRuntime").unwrap_or(0);
        let layout = match address(c"Py_Version") {
            Some(version) => layout_of(memory::peek(version)),
            // 3.10 is the only version that has this function, and not that variable.
            None if address(c"Py_NewRef").is_some() => Ok(&layout::KNOWN[0]),
            None => Err(Unreadable::TooOld),
        };
        Some(layout.and_then(|layout| Self::new(layout, runtime, code_type)))
    }

    fn new(layout: &'static Layout, runtime: u64, code_type: u64) -> Result<Self, Unreadable> {
        let finalizing = runtime.wrapping_add(match layout.finalizing {
            Finalizing::At(offset) => offset,
            Finalizing::AtOffsetIn(place) => memory::peek(runtime + place),
        });
        // In a free-threaded build, every object has a longer header.
        let is_standard = memory::name(memory::peek(code_type + TYPE_NAME)) == "code"
            && memory::peek(code_type + TYPE_SIZE) == layout.code.size
            && memory::can_read(finalizing, size_of::<u64>());
        if !is_standard {
            return Err(Unreadable::OtherBuild(layout.minor));
        }
        Ok(Self {
            layout,
            code_type,
            finalizing,
            key: AtomicU32::new(NO_KEY),
        })
    }

    /// In a child of `fork`, Python makes its key anew.
    pub fn forget_key(&self) {
        self.key.store(NO_KEY, Relaxed);
    }

    /// The calling thread's frames, or `None` if Python does not know the thread.
    #[inline]
    pub fn frames(&self) -> Result<Option<Steps>, Unreadable> {
        let state = match self.key.load(Relaxed) {
            NO_KEY => self.find_key(),
            key => value_under(key),
        };
        if state == 0 || self.is_being_freed(state) {
            return Ok(None);
        }
        if state != CHECKED_STATE.get() && !self.check(state)? {
            return Ok(None);
        }

        let field = |offset: u64| {
            // SAFETY: it is this thread's state, which was not being freed a moment ago.
            unsafe { load::<u64>(state + offset) }
        };
        let (mut frame, cframe) = match self.layout.top {
            Top::FrameAndCFrame { frame, cframe } => (field(frame), field(cframe)),
            Top::CFrame { cframe, .. } => (0, field(cframe)),
            Top::Frame(frame) => (field(frame), 0),
        };
        // Shutting down frees the states of daemon threads, and leaves their frames. So what was
        // read before it began can be followed.
        fence(Acquire);
        if self.is_being_freed(state) {
            return Ok(None);
        }
        if let Top::CFrame {
            frame_in_cframe, ..
        } = self.layout.top
            && cframe != 0
        {
            // SAFETY: it is on this thread's stack, in a call that has not returned, or in its state.
            frame = unsafe { load(cframe + frame_in_cframe) };
        }
        // SAFETY: both come from this thread's state.
        let steps = unsafe { Steps::new(self.layout, self.code_type, frame, cframe) };
        Ok(Some(steps))
    }

    #[inline]
    fn is_being_freed(&self, state: u64) -> bool {
        // SAFETY: the word was found readable, and is in a library that stays loaded.
        let finalizer = unsafe { (self.finalizing as *const u64).read_volatile() };
        finalizer != 0 && finalizer != state
    }

    fn is_own_state(&self, value: u64) -> bool {
        // SAFETY: it takes nothing.
        let thread = unsafe { libc::pthread_self() };
        value != 0 && memory::peek(value.wrapping_add(self.layout.thread_id)) == thread
    }

    /// Looks for the key under which this thread has a state, and returns that state or 0.
    #[cold]
    fn find_key(&self) -> u64 {
        // A thread that Python does not know comes here at every call, and is spared the system calls.
        let values = (0..KEY_LIMIT).map(value_under);
        let hash = values.filter(|value| *value != 0).fold(0, mix);
        if FRUITLESS_VALUES.get() == hash {
            return 0;
        }
        // Libraries such as pybind11 keep the state under keys of their own, which they make later.
        let Some(key) = (0..KEY_LIMIT).find(|key| self.is_own_state(value_under(*key))) else {
            FRUITLESS_VALUES.set(hash);
            return 0;
        };
        self.key.store(key, Relaxed);
        value_under(key)
    }

    /// Whether a value is this thread's state, and has frames that may be read with no more checks.
    #[cold]
    fn check(&self, state: u64) -> Result<bool, Unreadable> {
        // The key may have gone to another library since Python was shut down.
        if !self.is_own_state(state) {
            return Ok(false);
        }
        let innermost = match self.layout.top {
            Top::FrameAndCFrame { frame, .. } | Top::Frame(frame) => memory::peek(state + frame),
            Top::CFrame {
                cframe,
                frame_in_cframe,
            } => memory::peek(memory::peek(state + cframe).wrapping_add(frame_in_cframe)),
        };
        if innermost == 0 {
            return Ok(false);
        }
        let fits = frames::fits_layout(self.layout, self.code_type, innermost);
        if self.is_being_freed(state) {
            return Ok(false);
        }
        if !fits {
            return Err(Unreadable::OtherBuild(self.layout.minor));
        }
        CHECKED_STATE.set(state);
        Ok(true)
    }
}

/// `version` is the value of `Py_Version`.
fn layout_of(version: u64) -> Result<&'static Layout, Unreadable> {
    let [level_and_serial, _micro, minor, major, ..] = version.to_le_bytes();
    let mut known = layout::KNOWN.iter();
    match known.find(|layout| major == 3 && layout.minor == minor) {
        None => Err(Unreadable::UnknownVersion(major, minor)),
        Some(_) if level_and_serial >> 4 != FINAL_RELEASE => Err(Unreadable::Prerelease(minor)),
        Some(layout) => Ok(layout),
    }
}

#[inline]
fn value_under(key: u32) -> u64 {
    // SAFETY: glibc gives null for a key that does not exist.
    unsafe { libc::pthread_getspecific(key) as u64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(version: u64) -> Result<u8, String> {
        let found = layout_of(version).map(|layout| layout.minor);
        found.map_err(|cause| cause.to_string())
    }

    #[test]
    fn only_final_releases_of_known_versions_are_read() {
        assert_eq!(verdict(0x030c_07f0), Ok(12));
        assert!(verdict(0x030e_00b2).unwrap_err().contains("prerelease"));
        assert!(verdict(0x0363_00f0).unwrap_err().contains("Python 3.99"));
        assert!(verdict(0x040c_00f0).unwrap_err().contains("Python 4.12"));
    }
}
