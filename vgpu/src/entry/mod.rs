//! The functions of libc, and of ROCm SMI, that the virtual GPU replaces.
//!
//! Each one handles what is meant for the GPU, and passes the rest on to libc. A caller must keep to
//! the contract of the function that it thinks it calls, which is all that `unsafe` here relies on.
//!
//! On x86-64, each `*64` name is the same function as the plain one, and a variadic argument
//! arrives as a fixed one.

/// The function of libc that one of ours hides. It is used inside an `unsafe` block, whose author
/// vouches for the signature.
macro_rules! libc_function {
    ($name:literal as fn($($parameter:ty),*) -> $result:ty) => {{
        use std::ffi::c_void;
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

        static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        if ADDRESS.load(Relaxed).is_null() {
            ADDRESS.store(libc::dlsym(libc::RTLD_NEXT, $name.as_ptr()), Relaxed);
        }
        type Function = unsafe extern "C-unwind" fn($($parameter),*) -> $result;
        std::mem::transmute::<*mut c_void, Function>(ADDRESS.load(Relaxed))
    }};
}

/// Exports one function under several names.
macro_rules! export {
    ($($name:ident),* = $function:ident $parameters:tt -> $result:ty) => {
        $(export!(@one $name $function $parameters -> $result);)*
    };
    (@one $name:ident $function:ident ($($parameter:ident: $ty:ty),*) -> $result:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($parameter: $ty),*) -> $result {
            // SAFETY: the caller keeps to the contract of the libc function of this name.
            unsafe { $function($($parameter),*) }
        }
    };
}

mod driver;
mod files;
mod smi;

use std::ffi::c_int;

use crate::Errno;

/// A tracer looks for this symbol, to learn that the times it records are made up.
#[unsafe(no_mangle)]
static HSATAP_VGPU_PRESENT: u8 = 1;

/// Fails as a C function does: sets `errno`, and returns -1.
fn fail_with(errno: Errno) -> c_int {
    // SAFETY: this is the calling thread's `errno`.
    unsafe { *libc::__errno_location() = errno };
    -1
}
