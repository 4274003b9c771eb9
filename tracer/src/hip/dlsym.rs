//! `dlsym`, so that look-ups of HIP functions give wrappers, and find missing what is missing.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char};

use super::binding::{self, is_ours};
use super::exports::EXPORTS;
use super::loader::{self, Handle};
use crate::{hsa, libraries, recorder, sys};

/// Returned in two registers: the result, or else a function to jump to.
#[repr(C)]
struct Decision {
    result: usize,
    pass_to: usize,
}

/// The real `dlsym` goes by its return address for `RTLD_NEXT` and `RTLD_DEFAULT`, so it is reached
/// by a jump, with the caller's still on the stack.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym() {
    naked_asm!(
        "mov rdx, [rsp]",
        "push rdi; push rsi; push rsi",
        "call {decide}",
        "pop rsi; pop rsi; pop rdi",
        "test rdx, rdx",
        "jz 2f",
        "jmp rdx",
        "2: ret",
        decide = sym decide,
    )
}

/// Allocators and sanitizers call this before anything is set up, so other names cost no allocation.
unsafe extern "C" fn decide(handle: Handle, name: *const c_char, caller: usize) -> Decision {
    // SAFETY: the caller of `dlsym` passes a C string.
    let name = if name.is_null() {
        c""
    } else {
        unsafe { CStr::from_ptr(name) }
    };
    let index = EXPORTS
        .binary_search_by_key(&name.to_bytes_with_nul(), |e| e.symbol.as_bytes())
        .ok();
    let answer = (index.is_some() || name == hsa::REGISTER_SYMBOL)
        .then(|| answer(handle, name, index, caller));
    match answer.flatten() {
        Some(result) => Decision { result, pass_to: 0 },
        None => Decision {
            result: 0,
            pass_to: loader::real_dlsym(),
        },
    }
}

/// The answer for one of our exports, or `None` if the real `dlsym` will give the right one.
fn answer(handle: Handle, name: &CStr, index: Option<usize>, caller: usize) -> Option<usize> {
    let _discreet = sys::Discreet::new();
    let real = if handle == libc::RTLD_NEXT {
        // Only a caller that comes before us would find our export.
        let before_us = libraries::holding(caller)?.0 < libraries::own()?.0;
        let exported = loader::lookup(libc::RTLD_DEFAULT, c"HSATAP_TRACER_PRESENT").is_some();
        if !before_us || !exported || loader::lookup(libc::RTLD_NEXT, name).is_some() {
            return None;
        }
        None
    } else {
        match loader::lookup(handle, name)? {
            found if !is_ours(found) && handle == libc::RTLD_DEFAULT => return None,
            found if !is_ours(found) => Some(found),
            _ if handle == libc::RTLD_DEFAULT => binding::find_for(caller, name),
            _ => loader::lookup(libc::RTLD_NEXT, name),
        }
    };
    let Some(real) = real else {
        // This fails as the caller's look-up would have, and so sets `dlerror`.
        return Some(loader::lookup_noisily(libc::RTLD_NEXT, name));
    };
    let Some(index) = index else {
        return Some(real);
    };
    let wrapper = binding::bind(index, real, "dlsym");
    recorder::mark_in_use();
    Some(wrapper)
}

/// Shows whether the library is in the global scope.
#[unsafe(no_mangle)]
static HSATAP_TRACER_PRESENT: u8 = 1;
