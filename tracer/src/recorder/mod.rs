//! Writes a process's part of a trace.
//!
//! ```text
//! a thread ─► its ring ─► the drain thread ─► segments
//! any thread ─► names                  └────► a copy each second, if the rings are in /dev/shm
//! ```
//!
//! | Module | Its job |
//! |---|---|
//! | [`thread`] | The hot path: a thread appends a record to its chunk |
//! | `polls` | Folds a thread's runs of identical polls |
//! | `ring`, `handoff` | A thread's chunks, and how they pass to the drain |
//! | `drain`, `segments` | The thread that moves full chunks to files, and those files |
//! | `following`, `pulse` | What is open or alive, for checkpoints and for `hsatap status` |
//! | `names`, `compaction` | Everything that is not a record, and the removal of what is long gone |
//! | `directory` | The few names that a pulse needs |
//! | `state` | Counters, controls and signs of life |
//! | `folder`, `storage` | The process's folder, and where its mapped files are |
//! | `copy` | Keeps the trace up to date with mapped files that are not in it |
//! | [`window`] | Pausing and resuming |

mod compaction;
mod copy;
mod directory;
mod drain;
mod folder;
mod following;
mod handoff;
mod names;
pub mod polls;
mod pulse;
mod ring;
mod segments;
mod state;
mod storage;
pub mod thread;
pub mod window;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hsatap_format::entry::{Entry, Window};
use hsatap_format::frame;
use hsatap_format::options::RANK_VARIABLES;
use hsatap_format::state::Counter;

use crate::config::{self, mask};
use crate::os::{self, ErrnoGuard, Once, PerProcess, RequestLock, clock};

pub struct Recorder {
    /// The process's folder in the trace.
    folder: PathBuf,
    storage: storage::Storage,
    state: state::State,
    names: RequestLock<names::Names>,
    directory: RequestLock<directory::Directory>,
    rings: ring::Rings,
    segments: RequestLock<segments::Segments>,
    drain: drain::Drain,
    has_warned: AtomicBool,
    /// Whether the process is part of a job, by its launcher's word or by its use of RCCL.
    is_rank: AtomicBool,
}

/// It holds `None` if the process cannot record.
type Slot = PerProcess<Once<Option<Recorder>>>;

static RECORDER: Slot = PerProcess::new();
/// That of the nearest ancestor that recorded.
static ANCESTOR: Slot = PerProcess::new();
/// Whether the program has done more than register its kernels.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static HAS_FORKED: AtomicBool = AtomicBool::new(false);

fn started_in(slot: &Slot) -> Option<&'static Recorder> {
    slot.existing()?.get()?.as_ref()
}

/// The recorder, if it has started.
pub fn existing() -> Option<&'static Recorder> {
    started_in(&RECORDER)
}

/// The recorder, which starts now if need be. It is `None` if it cannot, or no trace is wanted.
pub fn get() -> Option<&'static Recorder> {
    RECORDER.get().get_or_init(start).as_ref()
}

fn start() -> Option<Recorder> {
    if !config::get().writes_trace {
        return None;
    }
    let _errno = ErrnoGuard::new();
    let output = config::get().output.display();
    match Recorder::new() {
        Ok(recorder) => {
            if config::get().environment.get("HSATAP_OUTPUT").is_none() {
                os::warn(format_args!("recording in {output}"));
            }
            Some(recorder)
        }
        Err(error) => {
            os::warn(format_args!(
                "cannot record in {output}: {error}; the program goes on untraced"
            ));
            folder::mark_untraced(&error);
            mask::stop();
            None
        }
    }
}

/// The program has begun real work, so its trace is worth keeping and its clock worth following.
pub fn mark_in_use() {
    IS_IN_USE.store(true, Relaxed);
    if let Some(recorder) = get() {
        recorder.start_drain();
    }
}

/// The process has joined a communicator.
pub fn mark_as_rank() {
    if let Some(recorder) = existing() {
        recorder.is_rank.store(true, Relaxed);
    }
}

/// A child may need the names that were registered here, so they are kept.
pub fn note_fork() {
    HAS_FORKED.store(true, Relaxed);
}

/// The process has begun to exit normally. Later calls are still recorded.
pub fn note_exit() {
    let Some(recorder) = existing() else {
        return;
    };
    if !IS_IN_USE.load(Relaxed) && !HAS_FORKED.load(Relaxed) {
        mask::stop();
        recorder.discard();
        return;
    }
    thread::with(thread::Thread::end_run);
    recorder.write(clock::pair());
    // `hsatap record` has yet to hear of a slow range in the last second.
    if !config::triggers().ranges.is_empty() {
        pulse::Pulses::default().write(recorder);
    }
    recorder.state.set(Counter::Exited, 1);
    if !recorder.folder.exists() {
        recorder.note_failure(&io::Error::from_raw_os_error(libc::ENOENT));
    }
    recorder.warn_of_loss();
}

/// The last destructor has run. What is only in memory moves to the trace.
pub fn close() {
    if let Some(recorder) = existing()
        && recorder.storage.is_in_memory()
    {
        // A record that other threads wrote after the copy would be lost with no sign of it.
        mask::stop();
        recorder.leave_memory();
        recorder.warn_of_loss();
    }
}

/// A child of `fork` gets a folder of its own at its first record.
pub fn forget_after_fork() {
    if let Some(parent) = existing() {
        parent.state.detach_in_child();
        ANCESTOR.take_from(&RECORDER);
    }
    RECORDER.forget();
    thread::with(thread::Thread::reset);
}

impl Recorder {
    fn new() -> io::Result<Self> {
        let first_pair = clock::pair();
        let folder = folder::create()?;
        let (storage, state, names) = storage::create(&folder).inspect_err(|_| {
            let _ = std::fs::remove_dir_all(&folder);
        })?;
        let is_set = |name| config::get().environment.get(name).is_some();
        let recorder = Self {
            folder,
            storage,
            state,
            names: RequestLock::new(names),
            rings: ring::Rings::default(),
            directory: RequestLock::default(),
            segments: RequestLock::new(segments::Segments::new()),
            drain: drain::Drain::default(),
            has_warned: AtomicBool::new(false),
            is_rank: AtomicBool::new(RANK_VARIABLES.into_iter().any(is_set)),
        };

        let parent_folder = started_in(&ANCESTOR).map(|parent| parent.folder.as_path());
        let first_entries = [
            folder::describe(parent_folder).into(),
            first_pair.clone().into(),
        ];
        recorder.append_names(&frame::file_of(&first_entries), first_entries.len());
        if mask::is_paused() {
            recorder.write(Window {
                time: clock::now(),
                paused: true,
            });
        }
        // Two pairs give the rate of the ticks, even if the process is killed at once.
        let second_pair = clock::pair();
        recorder.write(second_pair.clone());
        if let Some(mut segments) = recorder.segments.lock() {
            segments.following.follower.add_clock(first_pair);
            segments.following.follower.add_clock(second_pair);
        }
        recorder.copy_to_trace();
        Ok(recorder)
    }

    /// Adds an entry to the names.
    pub fn write(&self, entry: impl Into<Entry>) {
        let entry = entry.into();
        if directory::is_about(&entry)
            && let Some(mut directory) = self.directory.lock()
        {
            directory.add(&entry);
        }

        let mut bytes = Vec::with_capacity(512);
        frame::put(&mut bytes, &entry);
        if bytes.len() > frame::BODY_LIMIT {
            self.count(Counter::LostNames);
        } else {
            self.append_names(&bytes, 1);
        }
        // The runtime aborts the process after a fault, so the drain thread would be too late.
        if matches!(entry, Entry::Fault(_)) && config::triggers().fault {
            pulse::Pulses::default().write(self);
        }
    }

    /// A kernel of some code object is launched for the first time.
    pub fn note_launched(&self, kernel: u32, object: u32, symbol: &str) {
        if let Some(mut directory) = self.directory.lock() {
            directory.add_kernel(kernel, object, symbol);
        }
    }

    pub fn count(&self, counter: Counter) {
        self.state.add(counter, 1);
    }

    fn append_names(&self, frames: &[u8], entry_count: usize) {
        let _errno = ErrnoGuard::new();
        let outcome = match self.names.lock() {
            Some(mut names) => names.append(frames, &self.state),
            None => Err(io::Error::from_raw_os_error(libc::EINTR)),
        };
        if let Err(error) = outcome {
            self.state.add(Counter::LostNames, entry_count as u64);
            self.note_failure(&error);
        }
    }

    /// Removes all that the process has written.
    fn discard(&self) {
        if let Some(mut segments) = self.segments.lock() {
            segments.close();
        }
        self.storage.remove_memory_folder();
        let _ = std::fs::remove_dir_all(&self.folder);
    }

    fn note_failure(&self, error: &io::Error) {
        let errno = error.raw_os_error().unwrap_or(libc::EIO);
        self.state.set(Counter::WriteError, errno as u64);
    }

    /// This is called on a program's thread, because the drain thread has no standard error.
    fn warn_of_loss(&self) {
        let errno = self.state.get(Counter::WriteError);
        if errno != 0 && !self.has_warned.swap(true, Relaxed) {
            let folder = self.folder.display();
            let error = io::Error::from_raw_os_error(errno as i32);
            os::warn(format_args!(
                "cannot write to {folder}: {error}; the trace is incomplete"
            ));
        }
    }
}
