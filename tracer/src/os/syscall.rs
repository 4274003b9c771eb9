//! System calls that bypass libc.

/// Makes a system call and leaves `errno` alone. An error is returned as its negated number.
///
/// # Safety
/// As for the call itself.
#[inline]
pub unsafe fn syscall(number: i64, args: [u64; 4]) -> i64 {
    let result;
    // SAFETY: the caller answers for the call. The kernel changes only the registers named here.
    unsafe {
        std::arch::asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") args[0], in("rsi") args[1], in("rdx") args[2], in("r10") args[3],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}
