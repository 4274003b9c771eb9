//! The calling thread's native frames, from the unwinder that C++ exceptions use.

use std::ffi::{c_int, c_void};

#[derive(Clone, Copy, Default)]
pub struct NativeFrame {
    pub return_address: u64,
    /// The lowest address of its part of the stack.
    pub stack_pointer: u64,
}

const GO_ON: c_int = 0;
const STOP: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        argument: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> u64;
    fn _Unwind_GetCFA(context: *mut c_void) -> u64;
}

struct Filling<'a> {
    frames: &'a mut [NativeFrame],
    len: usize,
}

/// Fills `frames` with the innermost ones, and returns those that it filled.
#[inline(always)]
pub fn backtrace(frames: &mut [NativeFrame]) -> &[NativeFrame] {
    unsafe extern "C" fn visit(context: *mut c_void, filling: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its own context, and the argument that it was given.
        let (filling, frame) = unsafe {
            let frame = NativeFrame {
                return_address: _Unwind_GetIP(context),
                stack_pointer: _Unwind_GetCFA(context),
            };
            (&mut *filling.cast::<Filling>(), frame)
        };
        match filling.frames.get_mut(filling.len) {
            Some(place) if frame.return_address != 0 => *place = frame,
            _ => return STOP,
        }
        filling.len += 1;
        GO_ON
    }

    let mut filling = Filling { frames, len: 0 };
    // SAFETY: `filling` outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut filling).cast()) };
    &filling.frames[..filling.len]
}
