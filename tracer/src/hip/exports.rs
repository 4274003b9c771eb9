//! The exported HIP and ROCTx symbols. Each jumps through a slot that is filled on first use, when
//! the runtime's version, and so the function's signature, is known.
#![allow(non_snake_case)]

use std::arch::naked_asm;
use std::sync::atomic::AtomicUsize;

use crate::api::{Slot, slot};

pub struct Export {
    /// The symbol, with a NUL.
    pub symbol: &'static str,
    /// Whether it returns `hipError_t`.
    pub returns_status: bool,
    /// Its wrappers, newest first, each with the first major version that it serves.
    pub forms: &'static [(Slot, u32)],
}

macro_rules! exports {
    ($($index:literal $symbol:ident $status:literal [$($form:ident since $major:literal),*])*) => {
        /// Sorted by symbol.
        pub static EXPORTS: [Export; COUNT] = [$(Export {
            symbol: concat!(stringify!($symbol), "\0"),
            returns_status: $status,
            forms: &[$((slot!($form), $major)),*],
        }),*];
        const COUNT: usize = [$($index),*].len();

        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $symbol() {
                naked_asm!(
                    "mov r11, [rip + {targets} + 8 * {index}]",
                    "test r11, r11",
                    "jz 2f",
                    "jmp r11",
                    "2: mov r11d, {index}",
                    "jmp {first_call}",
                    targets = sym TARGETS,
                    index = const $index,
                    first_call = sym first_call,
                )
            }
        )*
    };
}
include!("../../generated/exports.rs");

/// Where each export jumps, or 0.
pub static TARGETS: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; COUNT];

/// Binds the export whose index is in `r11`, and goes on to it with every argument as it was.
#[unsafe(naked)]
unsafe extern "C" fn first_call() {
    naked_asm!(
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9",
        "sub rsp, 136",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + 16 * \\n], xmm\\n",
        ".endr",
        "mov rdi, r11",
        "mov rsi, [rsp + 184]",
        "call {bind}",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "add rsp, 136",
        "pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "jmp rax",
        bind = sym super::binding::bind_for_caller,
    )
}
