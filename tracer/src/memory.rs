//! Reads the program's memory without faulting, whatever pointer it passed.

use std::borrow::Cow;
use std::io;

use hsatap_codeobj::Source;

use crate::sys::syscall;
use crate::valgrind;

pub const PAGE: u64 = 4096;

/// Asks the kernel, which copies a signal mask in before it looks at what to do with it: an
/// unreadable address gives `EFAULT`, and a readable one `EINVAL`.
fn is_readable(address: u64) -> bool {
    let address = address & !7;
    // SAFETY: the request is invalid, so the call changes nothing.
    let ask = || unsafe { syscall(libc::SYS_rt_sigprocmask, [u64::MAX, address, 0, 8]) };
    address != 0 && valgrind::probe(ask) == -i64::from(libc::EINVAL)
}

/// The bytes at an address, if all can be read. They stay so only as long as their owner wishes.
pub fn bytes<'a>(address: u64, len: usize) -> Option<&'a [u8]> {
    let last = address.checked_add(len.max(1) as u64 - 1)?;
    let mut pages = (address / PAGE..=last / PAGE).map(|page| address.max(page * PAGE));
    // SAFETY: every page was just found readable.
    pages
        .all(is_readable)
        .then(|| unsafe { std::slice::from_raw_parts(address as *const u8, len) })
}

/// The word at an address, or 0.
pub fn peek(address: u64) -> u64 {
    bytes(address, 8)
        .and_then(<[u8]>::first_chunk)
        .map_or(0, |word| u64::from_le_bytes(*word))
}

/// The C string at an address, and whether it was cut at `limit` bytes or an unreadable page.
pub fn text<'a>(address: u64, limit: usize) -> Option<(&'a [u8], bool)> {
    let mut len = 0;
    let mut ended = false;
    while !ended && len < limit && is_readable(address.checked_add(len as u64)?) {
        let at = address + len as u64;
        let room = ((PAGE - at % PAGE) as usize).min(limit - len);
        // SAFETY: the range lies within a page that was just found readable.
        let found = unsafe { libc::strnlen(at as *const libc::c_char, room) };
        (len, ended) = (len + found, found < room);
    }
    // SAFETY: these bytes have just been read.
    (ended || len > 0).then(|| {
        (
            unsafe { std::slice::from_raw_parts(address as *const u8, len) },
            !ended,
        )
    })
}

/// A name that the program passed. Real ones reach a few thousand bytes.
pub fn name(address: u64) -> String {
    string(text(address, 1 << 20).unwrap_or_default().0)
}

/// Libraries have megabytes of names, and the strict check is many times faster than the lossy one.
pub fn string(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), String::from)
}

/// Memory of which only the start is known.
pub struct At(pub u64);

impl Source for At {
    fn bytes(&self, offset: u64, len: usize) -> io::Result<Cow<'_, [u8]>> {
        let found = self
            .0
            .checked_add(offset)
            .and_then(|address| bytes(address, len));
        found
            .map(Cow::Borrowed)
            .ok_or(io::ErrorKind::InvalidInput.into())
    }
}
