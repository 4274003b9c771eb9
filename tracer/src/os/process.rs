//! Handlers for the turning points of a process, and its environment.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

use super::loader::Scope;

unsafe extern "C" {
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
}

/// Has `handler` run at a normal exit, before those that were registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(handler) };
}

/// From one library's destructor, has `handler` run after those of all the others. Returns whether
/// it will.
pub fn after_all_destructors(handler: extern "C" fn(*mut c_void)) -> bool {
    // `atexit` would tie the handler to this library, and so run it with our own destructors.
    // SAFETY: the library is never unloaded, and the handler ignores its argument.
    unsafe { __cxa_atexit(handler, null_mut(), null_mut()) == 0 }
}

/// Has one function run in the parent after each `fork`, and one in the child.
pub fn after_fork(in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the library is never unloaded.
    unsafe { libc::pthread_atfork(None, Some(in_parent), Some(in_child)) };
}

/// Ends the process without running any handler.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(status) }
}

/// Sets a variable. It is called only while libraries' constructors run, before `main`.
pub fn set_variable(name: &CStr, value: &OsStr) {
    type SetEnv = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;
    const REPLACE: c_int = 1;

    // bash defines a `setenv` of its own, which does not work before its `main`.
    if let Some(function) = Scope::NEXT.find(c"setenv")
        && let Ok(value) = CString::new(value.as_bytes())
    {
        // SAFETY: this is libc's `setenv`, and both are C strings. It frees no value that a
        // constructor's thread may have read, nor the list that the process started with.
        unsafe {
            let set = std::mem::transmute::<usize, SetEnv>(function);
            set(name.as_ptr(), value.as_ptr(), REPLACE);
        }
    }
}
