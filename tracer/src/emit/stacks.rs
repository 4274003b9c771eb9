//! The call stack of a call, with native and Python frames merged.
//!
//! A record has only a hash of the stack. The frames are written once, to the names, when the hash
//! is first met. Until then nothing is allocated or locked.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use hsatap_format::note::{FRAME_LIMIT, Note, STACK_COUNT_LIMIT, Stack};
use hsatap_format::options::StackFrames;
use hsatap_format::record::STACK_ID;

use crate::os::hash::mix;
use crate::os::python::{self, Interpreter, Steps, Unreadable};
use crate::os::unwind::{self, NativeFrame};
use crate::os::{ErrnoGuard, Once, PerProcess, clock, failure, libraries};
use crate::recorder::thread::Thread;
use crate::{config, emit, recorder};

/// The most frames of the tracer's own that a call stack starts with.
const OWN_FRAMES: usize = 8;
/// The size of the set of IDs. It has room for each stack, and a Python frame or two of its own.
const SLOTS: usize = 1 << 19;
/// The most slots that are tried for one ID.
const PROBE_LIMIT: usize = 32;

/// The IDs of the stacks and frames that the trace has.
struct Written {
    /// A hash set, in which 0 is a free slot.
    slots: Box<[AtomicU64]>,
    stack_count: AtomicUsize,
}

static WRITTEN: PerProcess<Written> = PerProcess::new();
static PYTHON: Once<Option<Result<Interpreter, Unreadable>>> = Once::new();
static HAS_GIVEN_UP_PYTHON: AtomicBool = AtomicBool::new(false);

impl Default for Written {
    fn default() -> Self {
        Self {
            slots: (0..SLOTS).map(|_| AtomicU64::new(0)).collect(),
            stack_count: AtomicUsize::new(0),
        }
    }
}

impl Written {
    #[inline]
    fn slots_for(&self, id: u64) -> impl Iterator<Item = &AtomicU64> {
        let first = id as usize % (SLOTS - PROBE_LIMIT);
        self.slots[first..first + PROBE_LIMIT].iter()
    }

    #[inline]
    fn has(&self, id: u64) -> bool {
        let held = self.slots_for(id).map(|slot| slot.load(Acquire));
        held.take_while(|held| *held != 0).any(|held| held == id)
    }

    /// Writes a note, and only then its ID, so that no thread refers to what a kill could lose. Two
    /// threads may both write it, which does no harm.
    fn add(&self, id: u64, note: Note) {
        if let Some(recorder) = recorder::get() {
            recorder.write(note.to_entry());
        }
        for slot in self.slots_for(id) {
            if slot.compare_exchange(0, id, Release, Relaxed).is_ok() {
                break;
            }
        }
    }
}

pub fn forget_after_fork() {
    WRITTEN.forget();
    HAS_GIVEN_UP_PYTHON.store(false, Relaxed);
    if let Some(Some(Ok(interpreter))) = PYTHON.get() {
        interpreter.forget_key();
    }
}

/// Records the stack of the call that the thread has just entered.
#[cold]
#[inline(never)]
pub fn record(thread: &Thread) {
    let _errno = ErrnoGuard::new();
    failure::guard(|| {
        let id = match config::stack_frames() {
            StackFrames::Python => intern(&[], python_frames()),
            _ => intern_with_native_frames(),
        };
        if let Some(id) = id {
            thread.record(STACK_ID, clock::ticks(), &[id]);
        }
    });
}

/// It is not inlined, so that only those who need its buffer pay for it.
#[inline(never)]
fn intern_with_native_frames() -> Option<u64> {
    let mut buffer = [NativeFrame::default(); OWN_FRAMES + FRAME_LIMIT];
    let frames = unwind::backtrace(&mut buffer);
    let is_own = |frame: &&NativeFrame| libraries::is_own(frame.return_address);
    let frames = &frames[frames.iter().take_while(is_own).count()..];
    intern(&frames[..frames.len().min(FRAME_LIMIT)], python_frames())
}

#[inline]
fn python_frames() -> Option<Steps> {
    if HAS_GIVEN_UP_PYTHON.load(Relaxed) {
        return None;
    }
    let found = match PYTHON.get() {
        Some(found) => found,
        None => find_python(),
    };
    let frames = match found.as_ref()? {
        Ok(interpreter) => interpreter.frames(),
        Err(cause) => Err(*cause),
    };
    frames.inspect_err(give_up_python).ok()?
}

/// The search comes before the claim on `PYTHON`, because it takes the loader's lock. A library's
/// constructor may hold that lock, and come here too.
#[cold]
fn find_python() -> &'static Option<Result<Interpreter, Unreadable>> {
    let found = Interpreter::find();
    PYTHON.get_or_init(|| found)
}

#[cold]
fn give_up_python(cause: &Unreadable) {
    if !HAS_GIVEN_UP_PYTHON.swap(true, Relaxed) {
        emit::notice(format!("stacks have no Python frames: {cause}"));
    }
}

#[derive(Clone, Copy)]
enum Frame {
    Native(u64),
    Python(python::Frame),
}

impl Frame {
    #[inline]
    fn id(self) -> u64 {
        match self {
            Self::Native(address) => address,
            Self::Python(frame) => frame.id(),
        }
    }
}

/// Visits all frames, innermost first. Python's come just inside the native call that runs them.
#[inline(always)]
fn each_frame(mut native: &[NativeFrame], python: Option<Steps>, mut visit: impl FnMut(Frame)) {
    if let Some(mut steps) = python {
        let mut python_count = 0;
        let mut is_in_new_call = true;
        while python_count < FRAME_LIMIT {
            if is_in_new_call && !native.is_empty() {
                let call = steps.clone().find_map(|step| step.native_call);
                let inner;
                (inner, native) = native.split_at(count_inside(native, call.unwrap_or(0)));
                for frame in inner {
                    visit(Frame::Native(frame.return_address));
                }
            }
            let Some(step) = steps.next() else {
                break;
            };
            if let Some(frame) = step.frame {
                visit(Frame::Python(frame));
                python_count += 1;
            }
            is_in_new_call = step.native_call.is_some();
        }
    }
    for frame in native {
        visit(Frame::Native(frame.return_address));
    }
}

/// How many native frames come before the one whose part of the stack has this address.
fn count_inside(native: &[NativeFrame], address: u64) -> usize {
    let begin_below = |frame: &&NativeFrame| frame.stack_pointer <= address;
    let count = native.iter().take_while(begin_below).count();
    // If all begin below it, the unwinder stopped short of that frame, as it does in generated code.
    if count == native.len() {
        count
    } else {
        count.saturating_sub(1)
    }
}

/// The ID of a stack, which is written if it is new. An empty stack has none.
#[inline(always)]
fn intern(native: &[NativeFrame], python: Option<Steps>) -> Option<u64> {
    let mut id = 0;
    each_frame(native, python.clone(), |frame| id = mix(id, frame.id()));
    let is_known = id != 0 && (WRITTEN.get().has(id) || write(id, native, python));
    is_known.then_some(id)
}

/// Returns whether there was room for one more stack.
#[cold]
#[inline(never)]
fn write(id: u64, native: &[NativeFrame], python: Option<Steps>) -> bool {
    let written = WRITTEN.get();
    let earlier_count = written.stack_count.fetch_add(1, Relaxed);
    if earlier_count == STACK_COUNT_LIMIT {
        emit::notice(format!(
            "new stacks are not recorded: the process has had {STACK_COUNT_LIMIT} different ones"
        ));
    }
    if earlier_count >= STACK_COUNT_LIMIT {
        return false;
    }

    let addresses = Vec::from_iter(native.iter().map(|frame| frame.return_address));
    if !emit::libraries::cover(&addresses) {
        emit::libraries::write_new();
    }
    let mut frames = Vec::new();
    each_frame(native, python, |frame| {
        let frame_id = frame.id();
        frames.push(frame_id);
        if let Frame::Python(frame) = frame
            && !written.has(frame_id)
        {
            written.add(frame_id, frame.describe().into());
        }
    });
    written.add(id, Stack { id, frames }.into());
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_frames_go_inside_the_native_frame_that_holds_their_call() {
        let native = [100, 200, 300].map(|stack_pointer| NativeFrame {
            return_address: 1,
            stack_pointer,
        });
        assert_eq!(count_inside(&native, 250), 1);
        assert_eq!(count_inside(&native, 200), 1);
        assert_eq!(count_inside(&native, 900), 3);
        assert_eq!(count_inside(&native, 0), 0);
    }
}
