//! Keeps the tracer out of valgrind's reports on the program. Without valgrind this does nothing.

const MAKE_MEM_DEFINED: u64 = 0x4d43_0002;
const CHANGE_ERROR_DISABLEMENT: u64 = 0x1801;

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

/// Programs pass structs with padding, which the codec compares.
pub fn mark_defined(words: &[u64]) {
    request(
        MAKE_MEM_DEFINED,
        words.as_ptr() as u64,
        size_of_val(words) as u64,
    );
}

/// Runs a probe, which is meant to meet unreadable or unset bytes.
#[inline]
pub fn probe<R>(job: impl FnOnce() -> R) -> R {
    request(CHANGE_ERROR_DISABLEMENT, 1, 0);
    let result = job();
    request(CHANGE_ERROR_DISABLEMENT, u64::MAX, 0);
    result
}
