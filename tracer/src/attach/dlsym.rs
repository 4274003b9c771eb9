//! `dlsym`, so that a look-up of a traced function gives its wrapper, and finds missing what is
//! missing.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};

use super::exports::Export;
use super::hsa_entry::{INIT_SYMBOL, REGISTER_SYMBOL};
use super::{binding, on_slow_path};
use crate::os::libraries;
use crate::os::loader::{self, Scope};
use crate::recorder;

/// Looking this up shows whether the library is in some scope.
#[unsafe(no_mangle)]
static HSATAP_TRACER_PRESENT: u8 = 1;

pub fn is_tracer_in(scope: Scope) -> bool {
    scope.find(c"HSATAP_TRACER_PRESENT").is_some()
}

/// It is returned in two registers.
#[repr(C)]
struct Decision {
    result: usize,
    /// If this is not 0, it is the function to jump to, and there is no result.
    pass_to: usize,
}

/// The real `dlsym` goes by its return address for `RTLD_NEXT` and `RTLD_DEFAULT`, so it is reached
/// by a jump, with the caller's still on the stack.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym() {
    naked_asm!(
        "mov rdx, [rsp]",
        // The third push aligns the stack.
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
unsafe extern "C" fn decide(handle: *mut c_void, name: *const c_char, caller: usize) -> Decision {
    let name = if name.is_null() {
        c""
    } else {
        // SAFETY: the caller of `dlsym` passes a C string.
        unsafe { CStr::from_ptr(name) }
    };
    let index = Export::index_of(name);
    if index.is_some() || name == REGISTER_SYMBOL || name == INIT_SYMBOL {
        // SAFETY: the caller of `dlsym` passes a handle that it accepts.
        let scope = unsafe { Scope::from_handle(handle) };
        if let Some(Some(result)) = on_slow_path(|| answer(scope, name, index, caller)) {
            return Decision { result, pass_to: 0 };
        }
    }
    Decision {
        result: 0,
        pass_to: loader::real_dlsym(),
    }
}

/// What a look-up would find if we were not there.
enum Found {
    /// The real `dlsym` will give the right answer.
    AsItIs,
    Function(usize),
    Nothing,
}

fn find_without_us(scope: Scope, name: &CStr, caller: usize) -> Found {
    if scope == Scope::NEXT {
        // Only a caller that comes before us would find our export.
        let finds_ours = libraries::comes_before_own(caller) && is_tracer_in(Scope::DEFAULT);
        if finds_ours && Scope::NEXT.find(name).is_none() {
            return Found::Nothing;
        }
        return Found::AsItIs;
    }

    let Some(found) = scope.find(name) else {
        return Found::AsItIs;
    };
    let is_ours = libraries::is_own(found as u64);
    let real = match (is_ours, scope == Scope::DEFAULT) {
        (false, true) => return Found::AsItIs,
        (false, false) => Some(found),
        (true, true) => binding::find_for_caller(caller, name),
        (true, false) => Scope::NEXT.find(name),
    };
    real.map_or(Found::Nothing, Found::Function)
}

/// The answer for one of our symbols, or `None` to leave it to the real `dlsym`.
fn answer(scope: Scope, name: &CStr, index: Option<usize>, caller: usize) -> Option<usize> {
    match (find_without_us(scope, name, caller), index) {
        (Found::AsItIs, _) => None,
        // This fails as the caller's look-up would have, and so sets `dlerror`.
        (Found::Nothing, _) => Some(Scope::NEXT.find_or_set_error(name)),
        (Found::Function(real), None) => Some(real),
        (Found::Function(real), Some(index)) => {
            let wrapper = binding::bind(index, real, "dlsym");
            recorder::mark_in_use();
            Some(wrapper)
        }
    }
}
