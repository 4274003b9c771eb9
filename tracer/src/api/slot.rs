//! Binds each wrapper to the function that it stands in front of.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use hsatap_format::ops::{Api, OP_LIMIT};

use super::Hook;

type Addresses = [AtomicUsize; OP_LIMIT as usize];

/// By op: the runtime's function, or that of another tool under us.
static REAL: Addresses = [const { AtomicUsize::new(0) }; OP_LIMIT as usize];
/// By op: what the wrapper calls, which is the hook if there is one.
static NEXT: Addresses = [const { AtomicUsize::new(0) }; OP_LIMIT as usize];

/// The function behind the wrapper of `op`, or 0.
#[inline(always)]
pub fn real_address(op: u16) -> usize {
    REAL[usize::from(op)].load(Acquire)
}

#[inline(always)]
pub fn next_address(op: u16) -> usize {
    NEXT[usize::from(op)].load(Acquire)
}

/// A wrapper, as a table or an export needs it.
#[derive(Clone, Copy)]
pub struct Slot {
    pub op: u16,
    pub domain: Api,
    pub wrapper: *const (),
}

// SAFETY: the pointer is to code.
unsafe impl Sync for Slot {}

impl Slot {
    pub fn wrapper_address(&self) -> usize {
        self.wrapper as usize
    }

    /// Puts `real` behind the wrapper, with its hook among `hooks` in between. Returns the wrapper's
    /// address.
    ///
    /// # Safety
    /// `real` must be a function with the wrapper's signature, and stay loaded while that is called.
    pub unsafe fn bind(&self, real: usize, hooks: &[Hook]) -> usize {
        let hook = hooks.iter().find(|hook| hook.op == self.op);
        let next = hook.map_or(real, |hook| hook.address);
        REAL[usize::from(self.op)].store(real, Release);
        NEXT[usize::from(self.op)].store(next, Release);
        self.wrapper_address()
    }
}

/// The [`Slot`] of the function with this name.
macro_rules! slot {
    ($name:ident) => {
        $crate::api::Slot {
            op: $crate::api::functions::$name::FUNCTION.op,
            domain: $crate::api::functions::$name::FUNCTION.domain,
            wrapper: $crate::api::functions::$name::wrapper as *const (),
        }
    };
}
pub(crate) use slot;
