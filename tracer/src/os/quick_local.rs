//! The quickest way to one thread-local value that still lets the library be opened late.
//!
//! Rust reaches a library's thread-locals through `__tls_get_addr`, which the benchmark of calls shows.
//! A TLS descriptor is two instructions if the library was preloaded, and unlike static storage it cannot
//! make `dlopen` fail. Stable Rust does not emit one, so a word is set aside for it in assembly.

use std::arch::{asm, global_asm};
use std::thread::LocalKey;

global_asm!(
    ".pushsection .tbss.hsatap_quick_local, \"awT\", @nobits",
    ".p2align 3",
    ".globl hsatap_quick_local",
    ".hidden hsatap_quick_local",
    ".type hsatap_quick_local, @object",
    "hsatap_quick_local: .zero 8",
    ".size hsatap_quick_local, 8",
    ".popsection",
    options(att_syntax),
);

/// The calling thread's word, which starts as 0.
#[inline(always)]
fn word() -> *mut usize {
    let address: *mut usize;
    // SAFETY: this is the ABI's sequence for a descriptor. The call keeps every other register, but
    // glibc before 2.40 can lose the vector ones as it makes the storage of a library that was opened late.
    unsafe {
        asm!(
            "leaq hsatap_quick_local@TLSDESC(%rip), %rax",
            "call *hsatap_quick_local@TLSCALL(%rax)",
            "addq %fs:0, %rax",
            out("rax") address,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(att_syntax, pure, nomem),
        );
    }
    address
}

/// The word. Only one module can say what it leads to.
pub struct Word;

/// What the word leads to.
pub trait QuickLocal {
    type Value: 'static;
    const KEY: &LocalKey<Self::Value>;
}

type Value = <Word as QuickLocal>::Value;

/// Runs `job` on the calling thread's value.
#[inline(always)]
pub fn with<R>(job: impl FnOnce(&Value) -> R) -> R {
    const { assert!(!std::mem::needs_drop::<Value>()) };
    let word = word();
    // SAFETY: the word is this thread's own. It holds 0, or the address of the thread's value, which has
    // no destructor and so lasts as long as the thread.
    let value = unsafe {
        if *word == 0 {
            *word = address_of_value();
        }
        &*(*word as *const Value)
    };
    job(value)
}

#[cold]
#[inline(never)]
fn address_of_value() -> usize {
    Word::KEY.with(|value| std::ptr::from_ref(value) as usize)
}
