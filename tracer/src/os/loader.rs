//! Symbol look-ups, past the `dlsym` that this library exports.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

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

fn clear_error() {
    // SAFETY: it takes nothing. The second call frees the message.
    while !unsafe { libc::dlerror() }.is_null() {}
}

/// The libraries in which a symbol is looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scope(*mut c_void);

impl Scope {
    /// The global scope, and that of whoever opened this library.
    pub const DEFAULT: Self = Self(libc::RTLD_DEFAULT);
    /// The libraries that come after this one.
    pub const NEXT: Self = Self(libc::RTLD_NEXT);

    /// # Safety
    /// `dlsym` must accept the handle for as long as the result is used.
    pub unsafe fn from_handle(handle: *mut c_void) -> Self {
        Self(handle)
    }

    /// The global scope alone.
    pub fn global() -> Self {
        // SAFETY: a null name asks for the program, which is never unloaded.
        Self(unsafe { libc::dlopen(std::ptr::null(), libc::RTLD_LAZY) })
    }

    /// Looks a symbol up, and leaves no error for the program to find.
    pub fn find(self, name: &CStr) -> Option<usize> {
        let found = self.find_or_set_error(name);
        clear_error();
        (found != 0).then_some(found)
    }

    /// Looks a symbol up. A failure gives 0, and a message from `dlerror`.
    pub fn find_or_set_error(self, name: &CStr) -> usize {
        type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;
        // SAFETY: that is `dlsym`'s signature, the handle is valid, and the name is a C string.
        let found = unsafe {
            let dlsym = std::mem::transmute::<usize, Dlsym>(real_dlsym());
            dlsym(self.0, name.as_ptr())
        };
        // `RTLD_NEXT` goes by the return address, so the call must not become a jump.
        std::hint::black_box(found)
    }
}

/// A library that was already loaded, and stays so while this exists.
pub struct LoadedLibrary(Scope);

impl LoadedLibrary {
    /// `path` is the loader's name for it. The program's own is empty, and gives `None`.
    pub fn open(path: &str) -> Option<Self> {
        if path.is_empty() {
            return None;
        }
        let path = CString::new(path).ok()?;
        // SAFETY: the path is a C string. Nothing is loaded, so no constructor runs.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        clear_error();
        (!handle.is_null()).then(|| Self(Scope(handle)))
    }

    /// Looks a symbol up in the library and those that it depends on.
    pub fn find(&self, name: &CStr) -> Option<usize> {
        self.0.find(name)
    }
}

impl Drop for LoadedLibrary {
    fn drop(&mut self) {
        // SAFETY: this undoes our own `dlopen`.
        unsafe { libc::dlclose(self.0.0) };
    }
}
