//! Reads the program's memory without faulting, whatever pointer it passed.
//!
//! The kernel is asked before each read, and its answer is never kept: any thread can unmap a page,
//! and the tracer does not see that. Bytes are copied out, and no reference to them is ever made.
//! What remains is a program that frees a buffer on one thread while another is passing it to ROCm,
//! which can crash the runtime just as well.

use std::borrow::Cow;
use std::io;

use hsatap_codeobj::Source;

use super::syscall::syscall;
use super::thread::StackRange;
use super::valgrind;

pub const PAGE: u64 = 4096;
/// The longest name that is read. Real ones reach a few thousand bytes.
const NAME_LIMIT: usize = 1 << 20;

/// Whether the page with this address can be read.
///
/// The kernel copies a signal mask in before it looks at what to do with it. So with a nonsensical
/// request, an unreadable address gives `EFAULT` and a readable one gives `EINVAL`.
fn is_readable(address: u64) -> bool {
    const NO_SUCH_REQUEST: u64 = u64::MAX;
    let mask = address & !7;
    if mask == 0 {
        return false;
    }
    // SAFETY: the request is invalid, so the call changes nothing.
    let ask = || unsafe { syscall(libc::SYS_rt_sigprocmask, [NO_SUCH_REQUEST, mask, 0, 8]) };
    valgrind::without_reports(ask) == -i64::from(libc::EINVAL)
}

/// Whether all of a range can be read.
pub fn can_read(address: u64, len: usize) -> bool {
    let Some(last) = address.checked_add(len.max(1) as u64 - 1) else {
        return false;
    };
    let mut pages = address / PAGE..=last / PAGE;
    pages.all(|page| is_readable(address.max(page * PAGE)))
}

/// A range that has just been found readable. It is only ever lent to a closure.
pub struct Readable {
    address: u64,
    len: usize,
}

impl Readable {
    pub const EMPTY: &Self = &Self { address: 1, len: 0 };

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Passes on the bytes as little-endian words, the last of which is padded with zeroes.
    #[inline(always)]
    pub fn read_words(&self, mut take: impl FnMut(u64)) {
        let start = self.address as *const u8;
        let whole_len = self.len / 8 * 8;
        for offset in (0..whole_len).step_by(8) {
            // SAFETY: the eight bytes are within the range.
            take(unsafe { start.add(offset).cast::<u64>().read_unaligned() });
        }
        match self.len - whole_len {
            0 => {}
            // SAFETY: the four bytes are within the range.
            4 => take(unsafe { start.add(whole_len).cast::<u32>().read_unaligned() }.into()),
            _ => {
                let mut word = 0;
                for offset in (whole_len..self.len).rev() {
                    // SAFETY: the byte is within the range.
                    word = (word << 8) | u64::from(unsafe { *start.add(offset) });
                }
                take(word);
            }
        }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.len);
        // SAFETY: the source is readable, the new buffer has room, and the copy initialises it.
        unsafe {
            std::ptr::copy_nonoverlapping(self.address as *const u8, bytes.as_mut_ptr(), self.len);
            bytes.set_len(self.len);
        }
        bytes
    }
}

/// Runs `job` on a range, if all of it can be read.
#[inline(always)]
pub fn with_bytes<R>(address: u64, len: usize, job: impl FnOnce(Option<&Readable>) -> R) -> R {
    let range = Readable { address, len };
    job(can_read(address, len).then_some(&range))
}

/// The same, but with no system call for a range in the frames of the calling thread's stack. That
/// is where most of a call's pointers lead.
#[inline(always)]
pub fn with_bytes_often_on<R>(
    stack: &StackRange,
    address: u64,
    len: usize,
    job: impl FnOnce(Option<&Readable>) -> R,
) -> R {
    let range = Readable { address, len };
    let is_readable = stack.has_in_live_frames(address, len) || can_read(address, len);
    job(is_readable.then_some(&range))
}

/// A copy of a range, if all of it can be read.
pub fn copy(address: u64, len: usize) -> Option<Vec<u8>> {
    with_bytes(address, len, |range| range.map(Readable::to_vec))
}

/// The bytes at an address, if all can be read.
pub fn read<const LEN: usize>(address: u64) -> Option<[u8; LEN]> {
    // SAFETY: the bytes have just been found readable, and bytes need no alignment.
    can_read(address, LEN).then(|| unsafe { (address as *const [u8; LEN]).read() })
}

/// The word at an address, or 0.
pub fn peek(address: u64) -> u64 {
    read(address).map_or(0, u64::from_le_bytes)
}

/// The integer at an address, with no check.
///
/// # Safety
/// It must be readable, and no other thread may be writing it.
#[inline(always)]
pub(super) unsafe fn load<T: Copy>(address: u64) -> T {
    // SAFETY: the caller's promise.
    unsafe { (address as *const T).read_unaligned() }
}

/// A C string without its NUL.
pub struct Text {
    pub bytes: Readable,
    /// Whether a limit or an unreadable page came before its end.
    pub is_cut: bool,
}

/// Runs `job` on the C string at an address, or on its first `limit` bytes.
pub fn with_text<R>(address: u64, limit: usize, job: impl FnOnce(Option<&Text>) -> R) -> R {
    job(find_text(address, limit).as_ref())
}

fn find_text(address: u64, limit: usize) -> Option<Text> {
    let mut len = 0;
    let mut has_ended = false;
    while !has_ended && len < limit {
        let next = address.checked_add(len as u64)?;
        if !is_readable(next) {
            break;
        }
        let rest_of_page = (PAGE - next % PAGE) as usize;
        let room = rest_of_page.min(limit - len);
        // SAFETY: the range lies within a page that has just been found readable.
        let found = unsafe { libc::strnlen(next as *const libc::c_char, room) };
        len += found;
        has_ended = found < room;
    }
    (has_ended || len > 0).then_some(Text {
        bytes: Readable { address, len },
        is_cut: !has_ended,
    })
}

/// A copy of the C string at an address, or of its first `limit` bytes.
pub fn text(address: u64, limit: usize) -> Option<String> {
    let bytes = find_text(address, limit)?.bytes.to_vec();
    Some(into_string(bytes))
}

/// A name that the program passed. It is empty if it cannot be read.
pub fn name(address: u64) -> String {
    text(address, NAME_LIMIT).unwrap_or_default()
}

/// Libraries have megabytes of names, and the strict check is many times faster than the lossy one.
pub fn into_string(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// An image in memory, of which only the start is known.
pub struct Image(pub u64);

impl Source for Image {
    fn bytes(&self, offset: u64, len: usize) -> io::Result<Cow<'_, [u8]>> {
        let address = self.0.checked_add(offset);
        let bytes = address.and_then(|address| copy(address, len));
        let bytes = bytes.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Cow::Owned(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::Mapping;

    /// The address of a page that is full of `x`, and is followed by one that cannot be read.
    fn last_readable_page(mapping: &mut Mapping) -> u64 {
        mapping.bytes_mut().fill(b'x');
        let address = mapping.bytes_mut().as_ptr() as u64;
        protect(address + PAGE);
        address
    }

    fn protect(page: u64) {
        // SAFETY: the page is the test's own, and nothing refers to it.
        let status = unsafe { libc::mprotect(page as _, PAGE as usize, libc::PROT_NONE) };
        assert_eq!(status, 0);
    }

    #[test]
    fn a_range_is_read_only_while_all_of_it_is_there() {
        let mut mapping = Mapping::private(2 * PAGE as usize).unwrap();
        let page = last_readable_page(&mut mapping);
        assert_eq!(read(page + PAGE - 3), Some(*b"xxx"));
        assert_eq!(read::<4>(page + PAGE - 3), None);
        protect(page);
        assert_eq!(read::<3>(page + PAGE - 3), None);
        assert_eq!(copy(0, 1), None);
        assert_eq!(copy(u64::MAX, 2), None);
    }

    #[test]
    fn a_string_is_cut_at_an_unreadable_page() {
        let mut mapping = Mapping::private(2 * PAGE as usize).unwrap();
        let end = last_readable_page(&mut mapping) + PAGE;
        assert_eq!(name(end - 2), "xx");
        assert!(with_text(end - 2, 100, |text| text.unwrap().is_cut));
        assert_eq!(text(end, 100), None);
    }

    #[test]
    fn the_last_word_is_padded_with_zeroes() {
        let bytes = [1u8; 16];
        for (len, last) in [(11, 0x01_0101), (12, 0x0101_0101)] {
            let mut words = Vec::new();
            with_bytes(bytes.as_ptr() as u64, len, |range| {
                range.unwrap().read_words(|word| words.push(word));
            });
            assert_eq!(words, [0x0101_0101_0101_0101, last]);
        }
    }
}
