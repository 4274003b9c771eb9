//! Makes the host's accesses to some device memory slow, and reports its reads.
//!
//! The host's mapping of such memory has no access, and the GPU has one of its own. A fault opens the
//! page for one instruction, and the processor's trap after that instruction closes it again.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

const PAGE_BYTES: u64 = 4096;
const RANGE_LIMIT: usize = 256;
/// In the processor's flags: trap after the next instruction.
const SINGLE_STEP: i64 = 1 << 8;
/// In the error code of a page fault.
const WAS_WRITE: i64 = 1 << 1;

/// Is given the address of a read, and what the doorbell that goes with that memory holds.
pub type ReadHandler = fn(u64, u64);

struct Handlers {
    on_read: ReadHandler,
    earlier_for_fault: libc::sigaction,
    earlier_for_trap: libc::sigaction,
}

/// Its `end` is 0 while it is free. Only the holder of the lock on the memory changes one.
struct Range {
    start: AtomicU64,
    end: AtomicU64,
    doorbell: AtomicPtr<AtomicU64>,
}

static HANDLERS: OnceLock<Handlers> = OnceLock::new();
static RANGES: [Range; RANGE_LIMIT] = [const {
    Range {
        start: AtomicU64::new(0),
        end: AtomicU64::new(0),
        doorbell: AtomicPtr::new(std::ptr::null_mut()),
    }
}; RANGE_LIMIT];

thread_local! {
    /// The pages that are open for this thread's instruction. A copy may cross a page at each end.
    static OPEN_PAGES: Cell<[u64; 4]> = const { Cell::new([0; 4]) };
}

fn range_around(address: u64) -> Option<&'static Range> {
    let holds =
        |range: &&Range| address < range.end.load(Acquire) && address >= range.start.load(Relaxed);
    RANGES.iter().find(holds)
}

/// Puts memory behind the bus, or gives it another doorbell if it is there. Returns the address of the
/// GPU's own mapping if that is new.
///
/// # Safety
/// The range must be a whole shared mapping, which stays until [`release`] and which no Rust reference
/// points into. The GPU must reach it only through the new mapping.
pub unsafe fn attach(
    start: u64,
    len: u64,
    doorbell: &'static AtomicU64,
    on_read: ReadHandler,
) -> Option<u64> {
    let doorbell = std::ptr::from_ref(doorbell).cast_mut();
    if let Some(range) = range_around(start) {
        range.doorbell.store(doorbell, Release);
        return None;
    }
    let range = RANGES.iter().find(|range| range.end.load(Relaxed) == 0)?;
    // With no old length, this maps the same pages a second time.
    // SAFETY: the new mapping replaces nothing.
    let alias = unsafe { libc::mremap(start as _, 0, len as usize, libc::MREMAP_MAYMOVE) };
    if alias == libc::MAP_FAILED {
        return None;
    }
    HANDLERS.get_or_init(|| Handlers {
        on_read,
        earlier_for_fault: handle(libc::SIGSEGV, on_fault),
        earlier_for_trap: handle(libc::SIGTRAP, on_trap),
    });
    range.doorbell.store(doorbell, Release);
    range.start.store(start, Relaxed);
    range.end.store(start + len, Release);
    protect(start, len, libc::PROT_NONE);
    Some(alias as u64)
}

/// Undoes [`attach`], if the memory at `start` is behind the bus.
///
/// # Safety
/// `alias` must be the address that the GPU reaches that memory at, and it must not do so again.
pub unsafe fn release(start: u64, alias: u64) {
    if let Some(range) = range_around(start).filter(|_| alias != start) {
        let len = range.end.load(Relaxed) - start;
        protect(start, len, libc::PROT_READ | libc::PROT_WRITE);
        range.end.store(0, Release);
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(alias as _, len as usize) };
    }
}

/// Only for memory that is behind the bus.
fn protect(start: u64, len: u64, protection: c_int) {
    // SAFETY: no Rust reference points into it, and the handlers let every access through.
    unsafe { libc::mprotect(start as _, len as usize, protection) };
}

type SignalHandler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Returns the action that the signal had.
fn handle(signal: c_int, handler: SignalHandler) -> libc::sigaction {
    // SAFETY: zeroes are a valid action, and the handler takes what `SA_SIGINFO` passes.
    unsafe {
        let [mut action, mut earlier]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(signal, &action, &mut earlier);
        earlier
    }
}

/// Gives a signal that is not ours to whoever had it before, for good.
fn pass_on(signal: c_int, earlier: &libc::sigaction) {
    // SAFETY: the action was the signal's, and the signal is delivered when this handler returns.
    unsafe {
        libc::sigaction(signal, earlier, std::ptr::null_mut());
        libc::raise(signal);
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the facts of the fault, and the thread's registers.
    let (address, context) = unsafe {
        let context = &mut *context.cast::<libc::ucontext_t>();
        ((*info).si_addr() as u64, context)
    };
    let handlers = HANDLERS.wait();
    let Some(range) = range_around(address) else {
        return pass_on(signal, &handlers.earlier_for_fault);
    };

    let registers = &mut context.uc_mcontext.gregs;
    let page = address - address % PAGE_BYTES;
    let mut open_pages = OPEN_PAGES.get();
    // Another thread may close a page while this one has it open, and the access then faults again.
    let is_first_fault = open_pages == [0; 4];
    if is_first_fault && registers[libc::REG_ERR as usize] & WAS_WRITE == 0 {
        // SAFETY: a range that is in use has a doorbell, and those are never freed.
        let doorbell = unsafe { &*range.doorbell.load(Acquire) };
        (handlers.on_read)(address, doorbell.load(Acquire));
    }
    if let Some(place) = open_pages.iter_mut().find(|open| [0, page].contains(open)) {
        *place = page;
    }
    OPEN_PAGES.set(open_pages);
    protect(page, PAGE_BYTES, libc::PROT_READ | libc::PROT_WRITE);
    registers[libc::REG_EFL as usize] |= SINGLE_STEP;
}

unsafe extern "C" fn on_trap(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let open_pages = OPEN_PAGES.take();
    if open_pages == [0; 4] {
        return pass_on(signal, &HANDLERS.wait().earlier_for_trap);
    }
    for page in open_pages {
        if range_around(page).is_some() {
            protect(page, PAGE_BYTES, libc::PROT_NONE);
        }
    }
    // SAFETY: the kernel passes the thread's registers.
    let context = unsafe { &mut *context.cast::<libc::ucontext_t>() };
    context.uc_mcontext.gregs[libc::REG_EFL as usize] &= !SINGLE_STEP;
}
