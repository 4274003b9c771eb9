//! Copies what a call's pointers lead to, as the call returns. Each copy is a length and the bytes.

use hsatap_format::ops::POINTEE_LIMIT;
use hsatap_format::record::{ABSENT, CUT};

use crate::memory::{self, PAGE};
use crate::recorder::thread::Writer;

/// What a `get_info` attribute yields.
pub enum Value {
    Bytes(usize),
    /// A string with no NUL, whose length this other attribute yields.
    Text(u32),
    Unknown,
}

/// A list's length. A negative one is empty.
pub fn length(value: impl TryInto<u64>) -> u64 {
    value.try_into().unwrap_or(0)
}

pub struct Copier {
    pub writer: Writer,
    pub succeeded: bool,
}

impl Copier {
    /// The bytes at an address. The caller's own stack needs no check, and after a success neither
    /// does the page that was checked last. Anything else costs a system call.
    #[inline(always)]
    fn bytes<'a>(&self, address: u64, len: usize) -> Option<&'a [u8]> {
        let thread = self.writer.thread();
        let (page, in_one_page) = (address / PAGE, address % PAGE + len as u64 <= PAGE);
        if address == 0 {
            return None;
        }
        let checked = || self.succeeded && in_one_page && page == thread.checked_page.get();
        if thread.is_on_stack(address, len) || checked() {
            // SAFETY: a live frame is readable, and so is a page that was and that the runtime has
            // just accepted a pointer into.
            return Some(unsafe { std::slice::from_raw_parts(address as *const u8, len) });
        }
        memory::bytes(address, len).inspect(|_| thread.checked_page.set(page))
    }

    #[inline(always)]
    fn put(&mut self, bytes: Option<&[u8]>, cut: bool) {
        let Some(bytes) = bytes else {
            return self.writer.put(ABSENT);
        };
        self.writer
            .put(bytes.len() as u64 | if cut { CUT } else { 0 });
        self.writer.put_bytes(bytes);
    }

    #[inline(always)]
    pub fn input(&mut self, address: u64, size: usize) {
        self.put(self.bytes(address, size), false);
    }

    #[inline(always)]
    pub fn output(&mut self, address: u64, size: usize) {
        self.input(if self.succeeded { address } else { 0 }, size);
    }

    /// A struct whose first field says how much of it the runtime filled in.
    pub fn sized(&mut self, address: u64, size: usize) {
        let stated = self
            .bytes(address, 4)
            .and_then(<[u8]>::first_chunk)
            .map(|b| u32::from_le_bytes(*b));
        self.output(address, size.min(stated.unwrap_or(0) as usize));
    }

    pub fn input_list(&mut self, address: u64, size: usize, count: u64) {
        let kept = count.min((POINTEE_LIMIT / size) as u64);
        let bytes = if count == 0 {
            Some(&[][..])
        } else {
            self.bytes(address, kept as usize * size)
        };
        self.put(bytes, kept < count);
    }

    pub fn output_list(&mut self, address: u64, size: usize, count: u64) {
        if self.succeeded && address != 0 {
            self.input_list(address, size, count)
        } else {
            self.put(None, false)
        }
    }

    pub fn input_text(&mut self, address: u64) {
        let text = memory::text(address, POINTEE_LIMIT);
        self.put(text.map(|text| text.0), text.is_some_and(|text| text.1));
    }

    pub fn output_text(&mut self, address: u64, room: u64) {
        let text =
            memory::text(address, POINTEE_LIMIT.min(room as usize)).filter(|_| self.succeeded);
        self.put(text.map(|text| text.0), false);
    }

    /// `query` asks the runtime for another attribute of the same thing.
    #[inline(always)]
    pub fn info(&mut self, address: u64, value: Value, query: impl FnOnce(u32, u64) -> u32) {
        match value {
            Value::Bytes(8) => self.output(address, 8),
            Value::Bytes(4) => self.output(address, 4),
            Value::Bytes(size) => self.output_list(address, 1, size as u64),
            Value::Text(length_attribute) => {
                let mut len = 0u64;
                let known = self.succeeded && query(length_attribute, &raw mut len as u64) == 0;
                self.output_list(if known { address } else { 0 }, 1, len);
            }
            Value::Unknown => self.put(None, false),
        }
    }
}
