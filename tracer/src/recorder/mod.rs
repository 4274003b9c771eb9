//! A process's part of a trace: its folder, its counters, its names and its threads' rings.

mod drain;
mod folder;
mod handoff;
mod names;
mod ring;
mod segments;
mod state;
pub mod thread;

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use hsatap_format::entry::{Entry, Notice, Window};
use hsatap_format::frame;
use hsatap_format::state::Counter;

use crate::per_process::PerProcess;
use crate::turn::InTurns;
use crate::{clock, control, plugins, setup, sys};

pub struct Process {
    folder: PathBuf,
    pub state: state::State,
    names: InTurns<names::Names>,
    rings: ring::Rings,
    drain: drain::Drain,
    has_warned: AtomicBool,
}

static PROCESS: PerProcess<OnceLock<Option<Process>>> = PerProcess::new();
/// The nearest ancestor that recorded.
static PARENT: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());
/// Whether the program has done more than register its kernels.
static IN_USE: AtomicBool = AtomicBool::new(false);
static HAS_FORKED: AtomicBool = AtomicBool::new(false);

/// The recorder, if it has started.
pub fn existing() -> Option<&'static Process> {
    PROCESS.peek()?.get()?.as_ref()
}

/// The recorder, which starts now if need be. `None` if it cannot.
pub fn process() -> Option<&'static Process> {
    let start = || {
        let _discreet = sys::Discreet::new();
        let started = Process::start().inspect_err(|error| {
            let folder = setup::config().output.display();
            sys::warn(format_args!(
                "cannot record in {folder}: {error}; the program goes on untraced"
            ));
            folder::leave_notice(error);
            control::stop();
        });
        started.ok()
    };
    PROCESS
        .get()
        .get_or_init(|| setup::config().records.then(start)?)
        .as_ref()
}

/// Adds an entry to the names file, and holds it for plugins.
pub fn write(entry: impl Into<Entry>) {
    let entry = entry.into();
    plugins::announce(&entry);
    if let Some(process) = process() {
        process.write(entry);
    }
}

/// Says in the trace, and to the user, that something goes untraced.
pub fn notice(text: String) {
    sys::warn(&text);
    write(Notice { text });
}

/// The program has begun real work, so its trace is worth keeping and its clock worth following.
pub fn mark_in_use() {
    IN_USE.store(true, Relaxed);
    if let Some(process) = process() {
        process.drain.start(process);
    }
}

/// A child may need the names that were registered here, so they are kept.
pub extern "C" fn note_fork() {
    HAS_FORKED.store(true, Relaxed);
}

/// At a normal exit.
pub fn finish() {
    let Some(process) = existing() else { return };
    if !IN_USE.load(Relaxed) && !HAS_FORKED.load(Relaxed) {
        control::stop();
        let _ = std::fs::remove_dir_all(&process.folder);
        return;
    }
    process.write(clock::pair());
    process.state.set(Counter::Exited, 1);
    if !process.folder.exists() {
        process.note_failure(&io::Error::from_raw_os_error(libc::ENOENT));
    }
    process.warn_of_loss();
}

pub fn forget_after_fork() {
    if let Some(parent) = existing() {
        parent.state.release_in_child();
        PARENT.store(std::ptr::from_ref(parent).cast_mut(), Release);
    }
    PROCESS.forget();
    thread::current().reset();
}

impl Process {
    fn start() -> io::Result<Self> {
        let first_pair = clock::pair();
        // SAFETY: the pointer is null or to a recorder that is never freed.
        let parent = unsafe { PARENT.load(Acquire).as_ref() }.map(|parent| parent.folder.as_path());
        let (folder, description) = folder::create(parent)?;
        let state = state::State::create(&folder)
            .inspect_err(|_| drop(std::fs::remove_dir_all(&folder)))?;
        let process = Self {
            names: InTurns::new(names::Names::new(&folder)),
            rings: ring::Rings::default(),
            drain: drain::Drain::default(),
            has_warned: AtomicBool::new(false),
            folder,
            state,
        };
        process.write_frames(&frame::file_of(&[description.into(), first_pair.into()]), 2);
        if control::is_paused() {
            process.write(Window {
                time: clock::now(),
                paused: true,
            });
        }
        process.write(clock::pair());
        if setup::config().variable("HSATAP_OUTPUT").is_none() {
            sys::warn(format_args!(
                "recording in {}",
                setup::config().output.display()
            ));
        }
        Ok(process)
    }

    pub fn write(&self, entry: impl Into<Entry>) {
        let mut bytes = Vec::with_capacity(512);
        frame::put(&mut bytes, &entry.into());
        if bytes.len() > frame::BODY_LIMIT {
            return self.state.add(Counter::LostNames, 1);
        }
        self.write_frames(&bytes, 1);
    }

    fn write_frames(&self, bytes: &[u8], entries: u64) {
        let _discreet = sys::Discreet::new();
        let appended = self.names.with(|names| {
            names
                .append(bytes)
                .map(|len| self.state.set(Counter::NamesLen, len))
        });
        if let Err(error) =
            appended.unwrap_or_else(|| Err(io::Error::from_raw_os_error(libc::EINTR)))
        {
            self.state.add(Counter::LostNames, entries);
            self.note_failure(&error);
        }
    }

    fn note_failure(&self, error: &io::Error) {
        self.state.set(
            Counter::WriteError,
            error.raw_os_error().unwrap_or(libc::EIO) as u64,
        );
    }

    /// Called on a program's thread, because the drain thread has no standard error.
    fn warn_of_loss(&self) {
        let errno = self.state.get(Counter::WriteError);
        if errno != 0 && !self.has_warned.swap(true, Relaxed) {
            let (folder, error) = (
                self.folder.display(),
                io::Error::from_raw_os_error(errno as i32),
            );
            sys::warn(format_args!(
                "cannot write to {folder}: {error}; the trace is incomplete"
            ));
        }
    }
}
