//! Keeps the tracer out of valgrind's reports on the program. Without valgrind this does nothing.

const MAKE_MEM_DEFINED: u64 = 0x4d43_0002;
const CHANGE_ERROR_DISABLEMENT: u64 = 0x1801;

/// Makes a client request. Valgrind recognises the sequence of instructions, which has no effect on
/// a real processor.
#[inline]
fn request(number: u64, first: u64, second: u64) {
    let words = [number, first, second, 0, 0, 0];
    // SAFETY: the rotations add up to 128 bits, so no register changes.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") 0 => _, options(nostack),
        );
    }
}

/// Declares that some words are initialised. Programs pass structs with padding, which the codec
/// compares.
pub fn mark_defined(words: &[u64]) {
    let address = words.as_ptr() as u64;
    request(MAKE_MEM_DEFINED, address, size_of_val(words) as u64);
}

/// Runs a probe, which is meant to meet unreadable or unset bytes.
#[inline]
pub fn without_reports<R>(probe: impl FnOnce() -> R) -> R {
    request(CHANGE_ERROR_DISABLEMENT, 1, 0);
    let result = probe();
    request(CHANGE_ERROR_DISABLEMENT, -1i64 as u64, 0);
    result
}
