//! The limit on open files.

/// Raises the soft limit on open files to the hard one, because an open trace keeps a file for each
/// process and each segment. If that fails, a trace that is too large gives its own error.
pub fn raise_file_limit() {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` is a valid place for the result.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) } != 0 {
        return;
    }
    limit.rlim_cur = limit.rlim_max;
    // SAFETY: `limit` is live, and is only read.
    unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) };
}
