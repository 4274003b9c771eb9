//! The dynamic loader, past our own `dlsym`.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hsatap_format::entry::Library;

pub type Handle = *mut c_void;

/// The address of the `dlsym` that ours hides.
pub fn real_dlsym() -> usize {
    static REAL: AtomicUsize = AtomicUsize::new(0);
    if REAL.load(Relaxed) == 0 {
        // SAFETY: both are C strings. Every x86-64 glibc has this version.
        let found =
            unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
        REAL.store(found as usize, Relaxed);
    }
    REAL.load(Relaxed)
}

/// Looks a symbol up, and leaves `dlerror` as a failure sets it.
pub fn lookup_noisily(handle: Handle, name: &CStr) -> usize {
    type Dlsym = unsafe extern "C" fn(Handle, *const c_char) -> usize;
    // SAFETY: that is `dlsym`'s signature, and handles come from `dlopen` or from its caller.
    let found = unsafe { std::mem::transmute::<usize, Dlsym>(real_dlsym())(handle, name.as_ptr()) };
    // `RTLD_NEXT` goes by the return address, so this must not become a tail call.
    std::hint::black_box(found)
}

/// Looks a symbol up, and leaves no error for the program to find.
pub fn lookup(handle: Handle, name: &CStr) -> Option<usize> {
    let found = lookup_noisily(handle, name);
    clear_error();
    (found != 0).then_some(found)
}

fn clear_error() {
    // SAFETY: it takes nothing. The second call frees the message.
    while !unsafe { libc::dlerror() }.is_null() {}
}

/// A library that was already loaded. Nothing is ever loaded through this.
pub struct Opened(pub Handle);

impl Opened {
    pub fn new(library: &Library) -> Option<Self> {
        let path = CString::new(library.path.as_str())
            .ok()
            .filter(|path| !path.is_empty())?;
        // SAFETY: the path is a C string, and no constructor runs.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        clear_error();
        (!handle.is_null()).then(|| Self(handle))
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        // SAFETY: this undoes our own `dlopen`.
        unsafe { libc::dlclose(self.0) };
    }
}

/// Whether the library is in the global scope, so that its exports stand in for HIP's.
pub fn is_preloaded() -> bool {
    // `RTLD_DEFAULT` would also search the scope of whoever opened us.
    // SAFETY: a null name asks for the program, which is never unloaded.
    let program = unsafe { libc::dlopen(std::ptr::null(), libc::RTLD_LAZY) };
    lookup(program, c"HSATAP_TRACER_PRESENT").is_some()
}
