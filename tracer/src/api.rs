//! The generated wrappers, and the macros that give them their behaviour.
//!
//! Each function has a module of its name with its `Args`, its `wrapper`, and `real()`, the
//! runtime's own function. A wrapper calls `NEXT[op]`: the real function, or a hook around it.
#![allow(
    non_snake_case,
    non_camel_case_types,
    clippy::too_many_arguments,
    clippy::unused_unit
)]

use std::sync::atomic::{AtomicUsize, Ordering};

use hsatap_format::ops::OP_LIMIT;

use crate::call::{self, Stream, Words, always, if_index, if_zero};
use crate::control;
use crate::memory::peek;
use crate::plugins::Watch;
use crate::pointee::{Value, length};
use crate::recorder::thread::Writer;

type Functions = [AtomicUsize; OP_LIMIT as usize];
static REAL: Functions = [const { AtomicUsize::new(0) }; OP_LIMIT as usize];
static NEXT: Functions = [const { AtomicUsize::new(0) }; OP_LIMIT as usize];

/// A wrapper, as a table or an export needs it.
#[derive(Clone, Copy)]
pub struct Slot {
    pub op: u16,
    pub wrapper: *const (),
}

// SAFETY: the pointer is to code.
unsafe impl Sync for Slot {}

impl Slot {
    /// Puts `real` behind the wrapper, with its hook among `hooks` in between, and returns the
    /// wrapper's address.
    pub fn bind(&self, real: usize, hooks: &[Slot]) -> usize {
        let hook = hooks
            .iter()
            .find(|hook| hook.op == self.op)
            .map(|hook| hook.wrapper as usize);
        REAL[usize::from(self.op)].store(real, Ordering::Release);
        NEXT[usize::from(self.op)].store(hook.unwrap_or(real), Ordering::Release);
        self.wrapper as usize
    }
}

/// The function behind the wrapper of `op`, or 0.
pub fn real_address(op: u16) -> usize {
    REAL[usize::from(op)].load(Ordering::Acquire)
}

/// Lists hooks, each checked against the signature of its function.
macro_rules! hooks {
    ($($name:ident => $hook:expr),* $(,)?) => {
        [$($crate::api::Slot {
            op: $crate::api::$name::OP,
            wrapper: $hook as $crate::api::$name::Function as *const (),
        }),*]
    };
}
pub(crate) use hooks;

macro_rules! by_value {
    ($name:ident, $contents:ty) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name($contents);

        impl Words for $name {
            const WORDS: usize = size_of::<Self>().div_ceil(8);

            #[inline(always)]
            fn put(&self, writer: &mut Writer) {
                // SAFETY: an array of integers has no padding.
                writer.put_bytes(unsafe {
                    &*std::ptr::from_ref(self).cast::<[u8; size_of::<Self>()]>()
                });
            }
        }
    };
}

macro_rules! wrapper {
    (
        $name:ident = $id:literal / $op:literal, ($($param:ident: $ty:ty),*) -> $result:ty,
        $stream:expr, $succeeded:ident, $pointee_words:literal, [$($copy:ident($($with:expr),*)),*]
    ) => {
        pub mod $name {
            use super::*;

            pub const OP: u16 = $op;
            pub type Function = unsafe extern "C-unwind" fn($($ty),*) -> $result;

            #[repr(C)]
            pub struct Args { $(pub $param: $ty),* }

            impl Words for Args {
                const WORDS: usize = 0 $(+ <$ty>::WORDS)*;

                #[inline(always)]
                fn put(&self, _writer: &mut Writer) {
                    $(self.$param.put(_writer);)*
                }
            }

            /// # Safety
            /// The wrapper must have been bound.
            #[inline(always)]
            unsafe fn load(from: &Functions) -> Function {
                // SAFETY: a bound entry is a function with this signature.
                unsafe { std::mem::transmute::<usize, Function>(from[$op].load(Ordering::Acquire)) }
            }

            /// # Safety
            /// The wrapper must have been bound.
            #[allow(dead_code)]
            #[inline(always)]
            pub unsafe fn real() -> Function {
                // SAFETY: the caller's promise.
                unsafe { load(&REAL) }
            }

            pub unsafe extern "C-unwind" fn wrapper($($param: $ty),*) -> $result {
                // Tests of single bits compile to one taken jump on each of the three paths.
                let flags = control::flags($id);
                // SAFETY: a wrapper is bound before its address is handed out, and the arguments
                // are the caller's.
                unsafe {
                    if flags & control::WATCH != 0 {
                        watched($($param),*)
                    } else if flags & control::RECORD != 0 {
                        recorded($($param),*)
                    } else {
                        load(&NEXT)($($param),*)
                    }
                }
            }

            #[inline(never)]
            unsafe extern "C-unwind" fn watched($($param: $ty),*) -> $result {
                // SAFETY: as in `wrapper`.
                Watch::around($id, OP, Args { $($param),* }, $stream, || unsafe {
                    if control::flags($id) & control::RECORD == 0 { load(&NEXT)($($param),*) } else { recorded($($param),*) }
                })
            }

            #[inline(never)]
            unsafe extern "C-unwind" fn recorded($($param: $ty),*) -> $result {
                let call = call::enter($id, OP, &Args { $($param),* }, $stream);
                // SAFETY: as in `wrapper`.
                unsafe {
                    let result = load(&NEXT)($($param),*);
                    call.exit(&result, $succeeded(&result), $pointee_words, |_copier| {
                        $(_copier.$copy($($with),*);)*
                    });
                    result
                }
            }
        }
    };
}

include!("../generated/by_value.rs");
include!("../generated/hsa.rs");
include!("../generated/hip.rs");
include!("../generated/roctx.rs");

/// Holds a struct of arguments to the offsets that the C headers and the plugin host go by.
macro_rules! layout {
    ($name:ident: $($param:ident $offset:literal),*) => {
        const _: () = assert!($(std::mem::offset_of!($name::Args, $param) == $offset)&&*);
    };
}
include!("../generated/layouts.rs");

mod attributes {
    use super::Value;

    include!("../generated/attributes.rs");
}

macro_rules! slot {
    ($name:ident) => {
        $crate::api::Slot {
            op: $crate::api::$name::OP,
            wrapper: $crate::api::$name::wrapper as *const (),
        }
    };
}
pub(crate) use slot;
