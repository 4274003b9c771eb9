//! Sets of signals, and what the process does on one. Everything here is safe to call after `fork`.

use std::ptr::{null, null_mut};
use std::time::Duration;

use libc::c_int;

/// A set of signals.
#[derive(Clone, Copy)]
pub struct SignalSet(pub(super) libc::sigset_t);

impl SignalSet {
    pub fn of(signals: &[c_int]) -> Self {
        // SAFETY: zeroes are an empty set.
        let mut set = unsafe { std::mem::zeroed() };
        for signal in signals {
            // SAFETY: the pointer is to a live set.
            unsafe { libc::sigaddset(&mut set, *signal) };
        }
        Self(set)
    }

    /// Blocks these signals in the calling thread, and returns those that were blocked before.
    pub fn block(&self) -> Self {
        self.change_mask(libc::SIG_BLOCK)
    }

    pub fn unblock(&self) {
        self.change_mask(libc::SIG_UNBLOCK);
    }

    /// Makes these the only signals that the calling thread blocks.
    pub fn set_as_mask(&self) {
        self.change_mask(libc::SIG_SETMASK);
    }

    fn change_mask(&self, how: c_int) -> Self {
        let mut before = Self::of(&[]);
        // SAFETY: both pointers are to live sets.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    /// Waits for one of these signals, which are blocked, and takes it. It is `None` if the wait was
    /// interrupted.
    pub fn take(&self) -> Option<c_int> {
        // SAFETY: the pointer is to a live set.
        let signal = unsafe { libc::sigwaitinfo(&self.0, null_mut()) };
        (signal > 0).then_some(signal)
    }

    /// The same, unless none comes in time.
    pub fn take_within(&self, time: Duration) -> Option<c_int> {
        let timeout = libc::timespec {
            tv_sec: time.as_secs() as i64,
            tv_nsec: time.subsec_nanos().into(),
        };
        // SAFETY: both pointers are to live values.
        let signal = unsafe { libc::sigtimedwait(&self.0, null_mut(), &timeout) };
        (signal > 0).then_some(signal)
    }
}

/// What a process that has no handler for a signal does on it. A program inherits this.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Default,
    Ignored,
}

impl Disposition {
    pub fn of(signal: c_int) -> Self {
        // SAFETY: zeroes are a valid `sigaction`.
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        // SAFETY: the pointer is to a live value, and with no new action the call only reads.
        unsafe { libc::sigaction(signal, null(), &mut action) };
        if action.sa_sigaction == libc::SIG_IGN {
            Self::Ignored
        } else {
            Self::Default
        }
    }

    pub fn set_for(self, signal: c_int) {
        let action = match self {
            Self::Default => libc::SIG_DFL,
            Self::Ignored => libc::SIG_IGN,
        };
        // SAFETY: neither action runs any code of ours.
        unsafe { libc::signal(signal, action) };
    }
}
