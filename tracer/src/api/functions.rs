//! The generated wrappers, and the macros that give the generator's entries their behaviour.
//!
//! Each function has a module of its name, with its `Args`, its `wrapper`, and `real()`, which is
//! the function behind it. Pointers and handles are plain `u64`s.
#![allow(
    non_snake_case,
    non_camel_case_types,
    clippy::too_many_arguments,
    clippy::unused_unit
)]

use hsatap_format::ops::Api;

use super::pointee::{Copier, length};
use super::slot::{next_address, real_address};
use super::{HookBody, HookedCall, Signature};
use crate::config::mask;
use crate::emit::call::{self, Function, Stream, Words, Writer};
use crate::emit::pace::Pace;
use crate::os::memory::peek;

/// Whether a status says that the call's outputs were written.
fn if_zero(status: &u32) -> bool {
    *status == 0
}

/// The same for a wait that returns an index.
fn if_index(index: &u32) -> bool {
    *index != u32::MAX
}

fn always<T>(_: &T) -> bool {
    true
}

/// A struct that is passed by value, as an array with its size, alignment and calling convention.
macro_rules! by_value {
    ($name:ident, $contents:ty) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name(pub $contents);

        impl Words for $name {
            const WORDS: usize = size_of::<Self>().div_ceil(8);

            #[inline(always)]
            fn put(&self, writer: &mut Writer) {
                let mut words = [0u64; Self::WORDS];
                // SAFETY: the words have the room and the alignment, and an array has no padding.
                unsafe { words.as_mut_ptr().cast::<Self>().write(*self) };
                writer.put_all(&words);
            }
        }
    };
}

/// One signature of one function. After its parameters and result come its stream, the test of its
/// success, the most words that its pointees take, and the [`Copier`]'s calls that copy them.
macro_rules! wrapper {
    (
        $name:ident = $id:literal / $op:literal, ($($param:ident: $ty:ty),*) -> $result:ty,
        $stream:expr, $succeeded:ident, $pointee_words:literal, [$($copy:ident($($with:expr),*)),*]
    ) => {
        pub mod $name {
            use super::*;

            pub const FUNCTION: Function = Function {
                id: $id,
                op: $op,
                domain: Api::of_id($id).unwrap(),
            };
            type Pointer = unsafe extern "C-unwind" fn($($ty),*) -> $result;

            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct Args { $(pub $param: $ty),* }

            impl Words for Args {
                const WORDS: usize = 0 $(+ <$ty>::WORDS)*;

                #[inline(always)]
                fn put(&self, _writer: &mut Writer) {
                    $(self.$param.put(_writer);)*
                }

                #[inline(always)]
                fn first_word(&self) -> u64 {
                    [$(self.$param.first_word(),)* 0][0]
                }
            }

            impl Signature for Args {
                type Result = $result;

                #[inline(always)]
                unsafe fn call_real(self) -> $result {
                    // SAFETY: the caller's promise.
                    unsafe { real()($(self.$param),*) }
                }
            }

            /// # Safety
            /// The wrapper must have been bound.
            #[inline(always)]
            pub unsafe fn real() -> Pointer {
                // SAFETY: a bound address is that of a function with this signature.
                unsafe { std::mem::transmute::<usize, Pointer>(real_address($op)) }
            }

            /// # Safety
            /// The wrapper must have been bound.
            #[inline(always)]
            unsafe fn next() -> Pointer {
                // SAFETY: as in `real`.
                unsafe { std::mem::transmute::<usize, Pointer>(next_address($op)) }
            }

            pub unsafe extern "C-unwind" fn wrapper($($param: $ty),*) -> $result {
                // Tests of single bits compile to one taken jump on each of the three paths.
                let flags = mask::flags($id);
                // SAFETY: a wrapper is bound before its address is handed out, and the arguments
                // are the caller's.
                unsafe {
                    if flags & mask::WATCH != 0 {
                        watched($($param),*)
                    } else if flags & mask::RECORD != 0 {
                        recorded($($param),*)
                    } else {
                        next()($($param),*)
                    }
                }
            }

            #[inline(never)]
            unsafe extern "C-unwind" fn watched($($param: $ty),*) -> $result {
                // SAFETY: as in `wrapper`.
                call::watch(FUNCTION, Args { $($param),* }, $stream, move || unsafe {
                    if mask::flags($id) & mask::RECORD != 0 {
                        recorded($($param),*)
                    } else {
                        next()($($param),*)
                    }
                })
            }

            #[inline(never)]
            unsafe extern "C-unwind" fn recorded($($param: $ty),*) -> $result {
                // SAFETY: as in `wrapper`. A copy may ask the same function for another attribute.
                unsafe {
                    call::record(
                        FUNCTION,
                        const { Pace::of($id) },
                        Args { $($param),* },
                        $stream,
                        #[inline(always)]
                        move || next()($($param),*),
                        $pointee_words,
                        #[inline(always)]
                        move |result, writer| {
                            let _copier = &mut Copier::new(writer, $succeeded(result));
                            $(_copier.$copy($($with),*);)*
                        },
                    )
                }
            }

            /// Stands between the wrapper and the real function, if this function has a hook.
            #[allow(dead_code)]
            pub unsafe extern "C-unwind" fn hooked<Body: HookBody<Args>>($($param: $ty),*) -> $result {
                // SAFETY: only the bound wrapper calls this, with its own arguments.
                Body::run(unsafe { HookedCall::new(Args { $($param),* }) })
            }
        }
    };
}

/// Holds a struct of arguments to the offsets that the C headers and the plugin host go by.
macro_rules! layout {
    ($name:ident: $($param:ident $offset:literal),*) => {
        const _: () = assert!($(std::mem::offset_of!($name::Args, $param) == $offset)&&*);
    };
}

include!("../../generated/by_value.rs");
include!("../../generated/wrappers.rs");
include!("../../generated/layouts.rs");

/// For each `get_info` function's enum, the size of each attribute's value.
mod attributes {
    use crate::api::pointee::Value;

    include!("../../generated/attributes.rs");
}
