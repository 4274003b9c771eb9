//! Why a GPU ran no kernel, and for how long.

use std::cmp::Reverse;
use std::fmt;

/// What a GPU waited for. Every idle nanosecond has exactly one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause<'t> {
    /// The launch calls, and the short way from a submission to the kernel's start.
    LaunchOverhead,
    /// The launching thread was in this function, or had been kept from working ahead by it.
    Call(&'t str),
    /// The next kernel was submitted, and started only when a copy engine had finished.
    Copy,
    /// The next kernel was submitted, and the program had told a stream to wait for something.
    Dependency,
    /// The launching thread was outside ROCm.
    HostCode,
    /// A launch call was loading a code object.
    Loading,
    /// Kernels may have run: recording was paused, records are gone, or a kernel has no times.
    NotRecorded,
    /// The trace has nothing that explains it.
    Unknown,
}

impl<'t> Cause<'t> {
    /// Its key in JSON. That of a call is the function's name.
    pub fn key(self) -> &'t str {
        match self {
            Self::LaunchOverhead => "launch_overhead",
            Self::Call(function) => function,
            Self::Copy => "copy",
            Self::Dependency => "dependency",
            Self::HostCode => "host_code",
            Self::Loading => "loading",
            Self::NotRecorded => "not_recorded",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::LaunchOverhead => "launch overhead",
            Self::Call(function) => function,
            Self::Copy => "a copy",
            Self::Dependency => "a dependency",
            Self::HostCode => "host code outside ROCm",
            Self::Loading => "loading code",
            Self::NotRecorded => "not recorded",
            Self::Unknown => "unknown",
        })
    }
}

/// The time that one cause took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Share<'t> {
    /// The cause.
    pub cause: Cause<'t>,
    /// Its nanoseconds.
    pub time: u64,
}

/// Some idle time, by cause.
#[derive(Clone, Default)]
pub struct Causes<'t>(Vec<Share<'t>>);

impl<'t> Causes<'t> {
    #[inline]
    pub(super) fn add(&mut self, cause: Cause<'t>, time: u64) {
        if time == 0 {
            return;
        }
        match self.0.iter_mut().find(|share| share.cause == cause) {
            Some(share) => share.time = share.time.saturating_add(time),
            None => self.0.push(Share { cause, time }),
        }
    }

    /// Adds the times of another.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        for share in &other.0 {
            self.add(share.cause, share.time);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Share<'t>> {
        self.0.iter().copied()
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// The time of one cause.
    pub fn time_of(&self, cause: Cause) -> u64 {
        let share = self.0.iter().find(|share| share.cause == cause);
        share.map_or(0, |share| share.time)
    }

    /// The causes that took any time, the largest first.
    pub fn by_time(&self) -> Vec<Share<'t>> {
        let mut shares = self.0.clone();
        shares.sort_by_key(|share| Reverse(share.time));
        shares
    }
}
