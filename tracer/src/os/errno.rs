//! Keeps the tracer's work on a program's thread from changing that thread's `errno`.

use std::cell::Cell;
use std::ffi::c_int;

const CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

fn errno_place() -> *mut c_int {
    // SAFETY: it takes nothing, and only returns the address of the calling thread's `errno`.
    unsafe { libc::__errno_location() }
}

/// Is held around slow work, and puts `errno` back when it is dropped.
///
/// It also holds off cancellation, which would otherwise strike at a file operation that the
/// program never made.
pub struct ErrnoGuard {
    /// Being a pointer, this also keeps the guard on its thread.
    place: *mut c_int,
    errno: c_int,
    cancel_state: c_int,
}

impl ErrnoGuard {
    pub fn new() -> Self {
        let mut cancel_state = 0;
        // SAFETY: `cancel_state` is a valid place for the result.
        unsafe { pthread_setcancelstate(CANCEL_DISABLE, &mut cancel_state) };
        let place = errno_place();
        // SAFETY: it is the calling thread's own `errno`.
        let errno = unsafe { *place };
        Self {
            place,
            errno,
            cancel_state,
        }
    }
}

impl Drop for ErrnoGuard {
    fn drop(&mut self) {
        // SAFETY: the guard is still on the thread that owns this `errno`.
        unsafe { *self.place = self.errno };
        // SAFETY: the state is one that libc gave, and the old one goes to a valid place.
        unsafe { pthread_setcancelstate(self.cancel_state, &mut 0) };
    }
}

/// The cheaper way for a hot path. It remembers where a thread's `errno` is, and cannot leave that
/// thread.
pub struct ThreadErrno(Cell<*mut c_int>);

impl ThreadErrno {
    pub const fn new() -> Self {
        Self(Cell::new(std::ptr::null_mut()))
    }

    /// Runs `job`, and puts `errno` back.
    #[inline(always)]
    pub fn preserve<R>(&self, job: impl FnOnce() -> R) -> R {
        if self.0.get().is_null() {
            self.0.set(errno_place());
        }
        let place = self.0.get();
        // SAFETY: it is the calling thread's own `errno`.
        let saved = unsafe { *place };
        let result = job();
        // SAFETY: as above.
        unsafe { *place = saved };
        result
    }
}
