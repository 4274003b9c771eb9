//! The functions behind `hsatap.range`, `mark`, `pause` and `resume` in Python.
//!
//! They are recorded as the ROCTx calls of the same meaning, and call no ROCTx library. So they work
//! with none, and do not disturb one that is loaded later.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::on_slow_path;
use crate::api::Copier;
use crate::api::functions::{
    roctxMarkA, roctxProfilerPause, roctxProfilerResume, roctxRangePop, roctxRangePushA,
    roctxRangeStartA, roctxRangeStop,
};
use crate::config::mask;
use crate::emit::call::{self, Function, Stream, Words};
use crate::emit::pace::Pace;
use crate::recorder::{self, window};

/// ROCTx counts its own started ranges from 1, and never gets this far.
const FIRST_RANGE_ID: u64 = 1 << 52;
/// The ID of a range whose start was not recorded.
const UNRECORDED_ID: u64 = 0;
/// The depth that a ROCTx library gives if it does not count ranges.
const NO_DEPTH: i32 = 0;
const ALL_THREADS: u64 = 0;
/// A message's length, and its bytes.
const MESSAGE_WORDS: usize = 1 + hsatap_format::ops::POINTEE_LIMIT / 8;

thread_local! {
    /// A bit for each of the thread's innermost ranges, which is set if its start was not recorded.
    /// A range's end is recorded exactly if its start was, so that a pause leaves none open.
    static UNRECORDED_RANGES: Cell<u128> = const { Cell::new(0) };
}

fn is_recorded(function: Function) -> bool {
    mask::flags(function.id) & mask::RECORD != 0
}

/// Does what a wrapper does around `body`.
fn emit<Args: Words + Copy, R: Words + Copy>(
    function: Function,
    args: Args,
    message: Option<u64>,
    is_recorded: bool,
    body: impl FnOnce() -> R,
) -> R {
    static HAS_BEEN_USED: AtomicBool = AtomicBool::new(false);
    if !HAS_BEEN_USED.load(Relaxed) {
        on_slow_path(recorder::mark_in_use);
        HAS_BEEN_USED.store(true, Relaxed);
    }

    let recorded = || {
        if !is_recorded {
            return body();
        }
        call::record(
            function,
            Pace::Timed,
            args,
            Stream::None,
            body,
            MESSAGE_WORDS,
            |_, writer| {
                if let Some(message) = message {
                    Copier::new(writer, true).input_text(message);
                }
            },
        )
    };
    if mask::flags(function.id) & mask::WATCH != 0 {
        call::watch(function, args, Stream::None, recorded)
    } else {
        recorded()
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsatap_mark(message: u64) {
    use roctxMarkA::{Args, FUNCTION};
    emit(
        FUNCTION,
        Args { message },
        Some(message),
        is_recorded(FUNCTION),
        || (),
    );
}

#[unsafe(no_mangle)]
extern "C" fn hsatap_range_push(message: u64) {
    use roctxRangePushA::{Args, FUNCTION};
    let is_recorded = is_recorded(FUNCTION);
    UNRECORDED_RANGES.set(UNRECORDED_RANGES.get() << 1 | u128::from(!is_recorded));
    emit(
        FUNCTION,
        Args { message },
        Some(message),
        is_recorded,
        || NO_DEPTH,
    );
}

#[unsafe(no_mangle)]
extern "C" fn hsatap_range_pop() {
    use roctxRangePop::{Args, FUNCTION};
    let unrecorded = UNRECORDED_RANGES.replace(UNRECORDED_RANGES.get() >> 1);
    let is_recorded = unrecorded & 1 == 0 && !mask::is_stopped();
    emit(FUNCTION, Args {}, None, is_recorded, || NO_DEPTH);
}

#[unsafe(no_mangle)]
extern "C" fn hsatap_range_start(message: u64) -> u64 {
    use roctxRangeStartA::{Args, FUNCTION};
    static NEXT_ID: AtomicU64 = AtomicU64::new(FIRST_RANGE_ID);
    let is_recorded = is_recorded(FUNCTION);
    let id = if is_recorded {
        NEXT_ID.fetch_add(1, Relaxed)
    } else {
        UNRECORDED_ID
    };
    emit(
        FUNCTION,
        Args { message },
        Some(message),
        is_recorded,
        || id,
    )
}

#[unsafe(no_mangle)]
extern "C" fn hsatap_range_stop(id: u64) {
    use roctxRangeStop::{Args, FUNCTION};
    let is_recorded = id != UNRECORDED_ID && !mask::is_stopped();
    emit(FUNCTION, Args { id }, None, is_recorded, || ());
}

fn set_paused(is_paused: bool) -> i32 {
    on_slow_path(|| window::set_paused(is_paused));
    0
}

#[unsafe(no_mangle)]
extern "C" fn hsatap_pause() {
    use roctxProfilerPause::{Args, FUNCTION};
    let args = Args { tid: ALL_THREADS };
    emit(FUNCTION, args, None, is_recorded(FUNCTION), || {
        set_paused(true)
    });
}

#[unsafe(no_mangle)]
extern "C" fn hsatap_resume() {
    use roctxProfilerResume::{Args, FUNCTION};
    let args = Args { tid: ALL_THREADS };
    emit(FUNCTION, args, None, is_recorded(FUNCTION), || {
        set_paused(false)
    });
}
