//! The tracer's own threads, and facts about the calling thread.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicU32, Ordering::Release};
use std::time::Duration;

use super::syscall::syscall;
use super::{failure, sync};

/// How long a thread rests after a panic, so that a lasting fault cannot use up a core.
const REST_AFTER_PANIC: Duration = Duration::from_millis(100);

type Job = Box<dyn Fn() + Send>;

/// Starts a thread that takes no signals but those of its own faults, and says whether it runs. After a panic the job is run
/// again, because the program may be waiting for it.
///
/// The standard library's threads need the dynamic loader's lock to start, and a library's
/// constructor may hold that lock while it waits for ours.
pub fn spawn(name: &CStr, job: impl Fn() + Send + 'static) -> bool {
    extern "C" fn start(job: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` leaked this job for this thread alone.
        let job = unsafe { &*job.cast::<Job>() };
        while failure::guard(job).is_none() {
            sync::sleep(REST_AFTER_PANIC);
        }
        null_mut()
    }

    let job: *mut Job = Box::into_raw(Box::new(Box::new(job)));
    let mut thread = 0;
    // SAFETY: `thread` is a valid place for the result, and `start` takes this kind of job.
    let create = || unsafe { libc::pthread_create(&mut thread, ptr::null(), start, job.cast()) };
    // A new thread inherits its maker's mask.
    if with_signals_blocked(create) != 0 {
        return false;
    }
    // SAFETY: the thread exists until it is detached, and the name is a C string.
    unsafe {
        libc::pthread_setname_np(thread, name.as_ptr());
        libc::pthread_detach(thread);
    }
    true
}

fn with_signals_blocked<R>(job: impl FnOnce() -> R) -> R {
    // SAFETY: zeroes are valid sets, all pointers are to them, and the caller's mask is restored.
    unsafe {
        let mut all = std::mem::zeroed();
        let mut before = std::mem::zeroed();
        libc::sigfillset(&mut all);
        // Linux ends the process if an instruction raises one of these while it is blocked. The
        // program may have a handler that makes the memory accessible.
        libc::sigdelset(&mut all, libc::SIGSEGV);
        libc::sigdelset(&mut all, libc::SIGTRAP);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = job();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        result
    }
}

/// The kernel's ID for the calling thread.
pub fn id() -> u32 {
    // SAFETY: it takes nothing.
    unsafe { syscall(libc::SYS_gettid, [0; 4]) as u32 }
}

/// The calling thread's name, padded with NULs.
pub fn name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: the buffer has the 16 bytes that the kernel writes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

/// Lets the calling thread sleep for less than the default slack of 50 µs.
pub fn allow_short_sleeps() {
    const SLACK_NS: u64 = 1000;
    // SAFETY: it takes no pointer, and affects only this thread's sleeps.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, SLACK_NS) };
}

/// Gives one of the tracer's threads an empty descriptor table of its own. Then a program that
/// closes every descriptor cannot make it write to a file of the program's. Linux before 5.9 refuses.
pub fn leave_descriptor_table() {
    let args = [0, u32::MAX.into(), libc::CLOSE_RANGE_UNSHARE.into(), 0];
    // SAFETY: the table is unshared first, so no descriptor of the program's is closed.
    unsafe { syscall(libc::SYS_close_range, args) };
}

/// Has the kernel store `FUTEX_OWNER_DIED` in `word` when the calling thread ends, which for one of
/// the tracer's threads is when the process ends or calls `exec`.
///
/// This replaces libc's list of the thread's robust mutexes, which our threads do not use.
pub fn mark_at_death(word: &'static AtomicU32) {
    /// The kernel's `robust_list_head`, and then the one entry of its circular list.
    #[derive(Default)]
    #[repr(C)]
    struct RobustList {
        first: u64,
        offset_from_entry_to_word: u64,
        pending: u64,
        entry: u64,
    }

    let list = Box::leak(Box::<RobustList>::default());
    let head = ptr::from_mut(list) as u64;
    let head_len = std::mem::offset_of!(RobustList, entry) as u64;
    list.first = head + head_len;
    list.entry = head;
    list.offset_from_entry_to_word = (word.as_ptr() as u64).wrapping_sub(list.first);
    // SAFETY: the list and the word are never freed, and the kernel changes the word atomically.
    if unsafe { syscall(libc::SYS_set_robust_list, [head, head_len, 0, 0]) } == 0 {
        // The kernel marks only a word that holds the thread's ID.
        word.store(id(), Release);
    }
}

/// The stack of one thread, which this value cannot leave. It is empty until it is measured.
pub struct StackRange {
    low: Cell<u64>,
    high: Cell<u64>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl StackRange {
    pub const fn new() -> Self {
        Self {
            low: Cell::new(0),
            high: Cell::new(0),
            stays_on_its_thread: PhantomData,
        }
    }

    pub fn measure(&self) {
        let mut low = null_mut();
        let mut len = 0;
        // SAFETY: the attributes are used only after they have been filled in.
        unsafe {
            let mut attributes = std::mem::zeroed();
            if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
                libc::pthread_attr_getstack(&attributes, &mut low, &mut len);
                libc::pthread_attr_destroy(&mut attributes);
            }
        }
        self.low.set(low as u64);
        self.high.set(low as u64 + len as u64);
    }

    /// Whether a range lies in the frames of the functions that called this one.
    #[inline(always)]
    pub fn has_in_live_frames(&self, address: u64, len: usize) -> bool {
        let here: u64;
        // SAFETY: it only reads a register.
        unsafe {
            std::arch::asm!("mov {}, rsp", out(reg) here, options(nomem, nostack, preserves_flags));
        }
        let high = self.high.get();
        // A coroutine or a signal handler may be running on a stack of its own, anywhere.
        self.low.get() <= here && here <= address && address < high && len as u64 <= high - address
    }
}

/// A function that runs when a thread ends, after C++'s destructors of thread-local values.
pub struct ExitHandler(libc::pthread_key_t);

impl ExitHandler {
    pub fn new(handler: extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: `key` is a valid place for the result, and the library is never unloaded.
        let status = unsafe { libc::pthread_key_create(&mut key, Some(handler)) };
        (status == 0).then_some(Self(key))
    }

    /// Has it run for the calling thread. If it has already run, it will again.
    pub fn arm(&self) {
        // SAFETY: the key exists. Its value only has to differ from null, and is never read.
        unsafe { libc::pthread_setspecific(self.0, ptr::dangling()) };
    }
}
