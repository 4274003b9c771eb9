//! The symbols that stand in front of HIP, ROCTx and any other traced library.
//!
//! Each jumps through a word that is filled on first use. Only then is the library's version known,
//! and with it the function's signature.
#![allow(non_snake_case)]

use std::arch::naked_asm;
use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;

use hsatap_format::ops::Api;

use crate::api::{Slot, slot};

pub struct Export {
    /// The symbol, with a NUL.
    symbol: &'static str,
    /// Whether it returns `hipError_t`.
    pub returns_status: bool,
    /// Its wrappers, newest first.
    forms: &'static [Form],
}

/// The wrapper for one signature of a function.
struct Form {
    slot: Slot,
    /// The first major version of HIP that has this signature.
    since_major: u32,
}

impl Export {
    /// The index of the export with this symbol. It does not allocate.
    pub fn index_of(symbol: &CStr) -> Option<usize> {
        let found = EXPORTS.binary_search_by_key(&symbol.to_bytes_with_nul(), |export| {
            export.symbol.as_bytes()
        });
        found.ok()
    }

    pub fn name(&self) -> &'static CStr {
        CStr::from_bytes_with_nul(self.symbol.as_bytes()).unwrap_or_default()
    }

    pub fn domain(&self) -> Api {
        self.forms[0].slot.domain
    }

    /// Its wrapper for one major version of HIP.
    pub fn slot_for(&self, major: u32) -> &'static Slot {
        let oldest = &self.forms[self.forms.len() - 1];
        let form = self.forms.iter().find(|form| form.since_major <= major);
        &form.unwrap_or(oldest).slot
    }

    /// Whether a library calls it as it is loaded or unloaded, even if the program never uses ROCm.
    pub fn is_registration(&self) -> bool {
        self.symbol.starts_with("__hipRegister") || self.symbol.starts_with("__hipUnregister")
    }
}

macro_rules! exports {
    ($($index:literal $symbol:ident $status:literal [$($form:ident since $major:literal),*])*) => {
        /// Sorted by symbol.
        pub static EXPORTS: [Export; COUNT] = [$(Export {
            symbol: concat!(stringify!($symbol), "\0"),
            returns_status: $status,
            forms: &[$(Form { slot: slot!($form), since_major: $major }),*],
        }),*];
        pub const COUNT: usize = [$($index),*].len();

        $(
            // No argument is passed in `r11`, so it is free here.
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
                    targets = sym JUMP_TARGETS,
                    index = const $index,
                    first_call = sym first_call,
                )
            }
        )*
    };
}

// This also defines `NEWEST_MAJOR` and `VERSION_MARKERS`.
include!("../../generated/exports.rs");
const _: () = assert!(NEWEST_MAJOR == hsatap_format::known::NEWEST_HIP_MAJOR);

/// Where each export jumps, or 0.
pub static JUMP_TARGETS: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; COUNT];

/// Binds the export whose index is in `r11`, and goes on to it with every argument as it was.
#[unsafe(naked)]
unsafe extern "C" fn first_call() {
    naked_asm!(
        // Save the argument registers, and leave the stack aligned.
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9",
        "sub rsp, 136",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + 16 * \\n], xmm\\n",
        ".endr",
        // Pass the index, and the caller's return address.
        "mov rdi, r11",
        "mov rsi, [rsp + 184]",
        "call {bind}",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "add rsp, 136",
        "pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "jmp rax",
        bind = sym super::binding::target_of_first_call,
    )
}
