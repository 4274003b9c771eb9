//! Runs plugins' callbacks around a call.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hsatap_format::ops::Domain;
use hsatap_format::record::NO_STREAM;
use hsatap_plugin::abi::{self, ARGUMENT_WORDS, ApiData, RESULT_WORDS};

use super::buffers;
use super::contexts::{self, LIMIT, Sink};
use crate::call::Stream;
use crate::clock;

const EXTERNAL_LIMIT: usize = 64;
const HIP_ERROR_ILLEGAL_STATE: u32 = 401;

/// A thread's state. Like the recorder's, it has no destructor.
struct Local {
    /// 0 until the thread's first watched call.
    last_id: Cell<u64>,
    tid: Cell<u32>,
    /// Null until it is first needed.
    errno: Cell<*mut c_int>,
    depth: Cell<u32>,
    /// How many HIP calls, or other places where HIP may hold a lock, the thread is in.
    in_hip: Cell<u32>,
    in_callback: Cell<bool>,
    /// The outermost watched call, and its stream.
    outermost: Cell<(u64, u64)>,
    external_count: Cell<usize>,
    externals: [Cell<u64>; EXTERNAL_LIMIT],
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            last_id: Cell::new(0),
            tid: Cell::new(0),
            errno: Cell::new(std::ptr::null_mut()),
            depth: Cell::new(0),
            in_hip: Cell::new(0),
            in_callback: Cell::new(false),
            outermost: Cell::new((0, NO_STREAM)),
            external_count: Cell::new(0),
            externals: [const { Cell::new(0) }; EXTERNAL_LIMIT],
        }
    };
}

#[inline(always)]
fn local() -> &'static Local {
    // SAFETY: the value has no destructor, and the reference cannot leave the thread.
    LOCAL.with(|local| unsafe { &*std::ptr::from_ref(local) })
}

impl Local {
    #[inline]
    fn external(&self) -> u64 {
        self.externals
            .get(self.external_count.get().wrapping_sub(1))
            .map_or(0, Cell::get)
    }

    #[cold]
    fn begin(&self) -> u64 {
        static THREADS: AtomicU64 = AtomicU64::new(1);
        // SAFETY: it takes no pointer.
        self.tid
            .set(unsafe { crate::sys::syscall(libc::SYS_gettid, [0; 4]) } as u32);
        THREADS.fetch_add(1, Relaxed) << 40
    }

    /// Runs a plugin's code, which gets no callbacks and cannot change the program's `errno`.
    #[inline(always)]
    fn callback<R>(&self, job: impl FnOnce() -> R) -> R {
        let was = self.in_callback.replace(true);
        // SAFETY: it is the calling thread's own.
        let (errno, saved) = unsafe {
            if self.errno.get().is_null() {
                self.errno.set(libc::__errno_location());
            }
            (self.errno.get(), *self.errno.get())
        };
        let result = job();
        // SAFETY: as above.
        unsafe { *errno = saved };
        self.in_callback.set(was);
        result
    }
}

pub fn as_callback<R>(job: impl FnOnce() -> R) -> R {
    local().callback(job)
}

/// The same, at a place where HIP may hold a lock.
pub fn in_runtime<R>(job: impl FnOnce() -> R) -> R {
    let local = local();
    local.in_hip.set(local.in_hip.get() + 1);
    let result = local.callback(job);
    local.in_hip.set(local.in_hip.get() - 1);
    result
}

pub fn is_in_hip() -> bool {
    local().in_hip.get() > 0
}

pub fn forget_after_fork() {
    local().last_id.set(0);
}

/// The correlation ID, stream and external ID of work that this thread submits now.
#[inline]
pub fn origin() -> [u64; 3] {
    let local = local();
    let (call, stream) = if local.depth.get() > 0 {
        local.outermost.get()
    } else {
        (0, NO_STREAM)
    };
    [call, stream, local.external()]
}

pub extern "C" fn push_external_id(id: u64) -> c_int {
    let local = local();
    let Some(place) = local.externals.get(local.external_count.get()) else {
        return abi::ERROR_LIMIT;
    };
    place.set(id);
    local.external_count.set(local.external_count.get() + 1);
    abi::OK
}

pub unsafe extern "C" fn pop_external_id(id: *mut u64) -> c_int {
    let local = local();
    let Some(left) = local.external_count.get().checked_sub(1) else {
        return abi::ERROR_STATE;
    };
    // SAFETY: the caller passes null or a place for the result.
    if let Some(id) = unsafe { id.as_mut() } {
        *id = local.external();
    }
    local.external_count.set(left);
    abi::OK
}

/// A watched call. Callbacks hold pointers into it, so it stays where it is made.
pub struct Watch {
    data: ApiData,
    words: [MaybeUninit<u64>; LIMIT],
    call: abi::Call,
    watchers: u64,
    start: u64,
    /// The thread's state, from the entry to the exit.
    open: Option<&'static Local>,
}

impl Watch {
    /// Calls `real` between the callbacks.
    #[inline(always)]
    pub fn around<A, R>(id: u16, op: u16, args: A, stream: Stream, real: impl FnOnce() -> R) -> R {
        const { assert!(size_of::<A>() <= 8 * ARGUMENT_WORDS && size_of::<R>() <= 8 * RESULT_WORDS) };
        let domain = Domain::ALL
            .into_iter()
            .find(|domain| id < domain.ids().end)
            .unwrap_or(Domain::Roctx);
        let mut place = MaybeUninit::<Self>::uninit();
        // SAFETY: both unions have room and are aligned, and `enter` sets every other field that
        // must be. Only a four-byte status is refused.
        unsafe {
            (&raw mut (*place.as_mut_ptr()).data.args)
                .cast::<A>()
                .write(args);
            if !Self::enter(place.as_mut_ptr(), id, op, domain, stream.value())
                && size_of::<R>() == 4
            {
                return std::mem::transmute_copy(&HIP_ERROR_ILLEGAL_STATE);
            }
            let watch = Open(place.assume_init_mut());
            let result = real();
            std::ptr::copy_nonoverlapping(&result, watch.0.data.result.as_mut_ptr().cast(), 1);
            result
        }
    }

    /// Returns `false` if the call would re-enter HIP.
    #[inline(never)]
    unsafe fn enter(this: *mut Self, id: u16, op: u16, domain: Domain, stream: u64) -> bool {
        let local = local();
        let last_id = if local.last_id.get() == 0 {
            local.begin()
        } else {
            local.last_id.get()
        };
        let (correlation_id, depth, phase) = (last_id + 1, local.depth.get(), abi::PHASE_ENTER);
        // SAFETY: the caller passes room for a `Watch`, of which all that may not be left out is set.
        let this = unsafe {
            let (size, domain, data) = (
                size_of::<abi::Call>() as u32,
                contexts::domain_bit(domain),
                &raw const (*this).data,
            );
            let (function, signature, external_id, word) =
                (id.into(), op.into(), local.external(), std::ptr::null_mut());
            (&raw mut (*this).call).write(abi::Call {
                size,
                domain,
                function,
                phase,
                correlation_id,
                external_id,
                word,
                data,
                depth,
                signature,
            });
            (
                (*this).data.correlation_id,
                (*this).data.phase,
                (*this).data.result,
                (*this).data.phase_data,
            ) = (correlation_id, phase, [0; RESULT_WORDS], word);
            ((*this).watchers, (*this).start, (*this).open) = (contexts::watchers(id), 0, None);
            &mut *this
        };
        if local.in_callback.get() {
            return domain != Domain::Hip
                || local.in_hip.get() == 0
                || !super::arguments::returns_status(op);
        }
        local.last_id.set(correlation_id);
        this.run_callbacks(local, true);
        if depth == 0 {
            local.outermost.set((correlation_id, stream));
        }
        local.depth.set(depth + 1);
        local
            .in_hip
            .set(local.in_hip.get() + u32::from(domain == Domain::Hip));
        this.start = if this.watchers & contexts::buffers() != 0 {
            clock::now()
        } else {
            0
        };
        this.open = Some(local);
        true
    }

    #[inline(always)]
    fn run_callbacks(&mut self, local: &Local, entering: bool) {
        local.callback(|| {
            for (number, subscription) in contexts::each(self.watchers) {
                let Sink::Callback(callback, data) = subscription.sink else {
                    continue;
                };
                let word = &mut self.words[number % LIMIT];
                (self.call.word, self.data.phase_data) = (word.as_mut_ptr(), word.as_mut_ptr());
                if entering {
                    word.write(0);
                }
                // SAFETY: these are the plugin's own function and data.
                unsafe { callback(&self.call, data as abi::Data) };
            }
        });
    }

    #[inline(never)]
    fn offer_to_buffers(&self, local: &Local) {
        let mut record = buffers::note(
            self.call.domain,
            [self.call.correlation_id, 0, self.call.external_id],
        );
        (record.function, record.thread_id, record.result) =
            (self.call.function, local.tid.get(), self.data.result[0]);
        (record.start_ns, record.end_ns) = (self.start, clock::now());
        buffers::offer(self.watchers, &record);
    }

    #[inline(never)]
    fn exit(&mut self) {
        let Some(local) = self.open else { return };
        local.depth.set(self.call.depth);
        local.in_hip.set(
            local
                .in_hip
                .get()
                .saturating_sub((self.call.domain == abi::DOMAIN_HIP).into()),
        );
        if contexts::have_finished() {
            return;
        }
        if self.start != 0 {
            self.offer_to_buffers(local);
        }
        (self.call.phase, self.data.phase) = (abi::PHASE_EXIT, abi::PHASE_EXIT);
        self.run_callbacks(local, false);
    }
}

/// Runs the exit callbacks, also when an exception passes through.
struct Open<'a>(&'a mut Watch);

impl Drop for Open<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.exit();
    }
}
