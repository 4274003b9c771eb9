//! Messages to the user.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::file_system::check_size_limit;

const STDERR: i32 = 2;

/// Which file standard error was when the tracer was loaded.
static ORIGINAL_IDENTITY: AtomicU64 = AtomicU64::new(0);

/// A number that tells the file behind descriptor 2 from others.
fn identity() -> Option<u64> {
    // SAFETY: zeroes are a valid `stat`.
    let mut status: libc::stat = unsafe { std::mem::zeroed() };
    // SAFETY: `status` is a valid place for the result.
    let is_open = unsafe { libc::fstat(STDERR, &mut status) } == 0;
    is_open.then(|| status.st_dev.rotate_left(32) ^ status.st_ino)
}

/// Notes which file standard error is.
pub fn remember_stderr() {
    ORIGINAL_IDENTITY.store(identity().unwrap_or(0), Relaxed);
}

/// Whether a write would neither block on a full pipe, nor raise `SIGPIPE` or `SIGXFSZ`.
fn has_room_for(len: usize) -> bool {
    let mut request = libc::pollfd {
        fd: STDERR,
        events: libc::POLLOUT,
        revents: 0,
    };
    // SAFETY: `request` is one live `pollfd`.
    let is_ready = unsafe { libc::poll(&mut request, 1, 0) } == 1;
    // SAFETY: it takes no pointer, and moves nothing.
    let position = unsafe { libc::lseek(STDERR, 0, libc::SEEK_CUR) };
    let end = position.max(0) as u64 + len as u64;
    is_ready && request.revents == libc::POLLOUT && check_size_limit(end).is_ok()
}

/// Tells the user, unless descriptor 2 has become one of the program's own files. Returns whether
/// the message was written.
pub fn warn(message: impl Display) -> bool {
    let line = format!("hsatap: {message}\n");
    let is_original = identity() == Some(ORIGINAL_IDENTITY.load(Relaxed));
    if !is_original || !has_room_for(line.len()) {
        return false;
    }
    // SAFETY: the buffer is live, and has this length.
    unsafe { libc::write(STDERR, line.as_ptr().cast(), line.len()) > 0 }
}
