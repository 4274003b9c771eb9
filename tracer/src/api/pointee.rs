//! Copies what a call's pointers lead to, as the call returns. Each copy is a length and the bytes.
//!
//! The generated wrappers call these methods, by the roles in `codegen/roles.txt`.

use hsatap_format::ops::POINTEE_LIMIT;
use hsatap_format::record::{ABSENT, CUT};

use crate::emit::call::Writer;
use crate::os::memory::{self, Readable};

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

pub struct Copier<'a, 'thread> {
    writer: &'a mut Writer<'thread>,
    /// Whether the call wrote its outputs.
    has_succeeded: bool,
}

impl<'a, 'thread> Copier<'a, 'thread> {
    #[inline(always)]
    pub fn new(writer: &'a mut Writer<'thread>, has_succeeded: bool) -> Self {
        Self {
            writer,
            has_succeeded,
        }
    }

    #[inline(always)]
    fn put_absent(&mut self) {
        self.writer.put(ABSENT);
    }

    #[inline(always)]
    fn put_bytes(&mut self, bytes: &Readable, is_cut: bool) {
        let flag = if is_cut { CUT } else { 0 };
        self.writer.put(bytes.len() as u64 | flag);
        self.writer.put_bytes(bytes);
    }

    #[inline(always)]
    fn put_range(&mut self, address: u64, len: usize, is_cut: bool) {
        let stack = &self.writer.thread().stack;
        memory::with_bytes_often_on(
            stack,
            address,
            len,
            #[inline(always)]
            |bytes| match bytes {
                Some(bytes) => self.put_bytes(bytes, is_cut),
                None => self.put_absent(),
            },
        );
    }

    #[inline(always)]
    pub fn input(&mut self, address: u64, size: usize) {
        self.put_range(address, size, false);
    }

    #[inline(always)]
    pub fn output(&mut self, address: u64, size: usize) {
        if self.has_succeeded {
            self.input(address, size);
        } else {
            self.put_absent();
        }
    }

    /// A struct whose first field says how much of it the runtime filled in.
    pub fn sized(&mut self, address: u64, size: usize) {
        let stated_size = memory::read(address).map_or(0, u32::from_le_bytes);
        self.output(address, size.min(stated_size as usize));
    }

    pub fn input_list(&mut self, address: u64, item_size: usize, count: u64) {
        if count == 0 {
            self.put_bytes(Readable::EMPTY, false);
            return;
        }
        let most_items = POINTEE_LIMIT / item_size.max(1);
        let kept = count.min(most_items as u64);
        self.put_range(address, kept as usize * item_size, kept < count);
    }

    pub fn output_list(&mut self, address: u64, item_size: usize, count: u64) {
        if self.has_succeeded && address != 0 {
            self.input_list(address, item_size, count);
        } else {
            self.put_absent();
        }
    }

    pub fn input_text(&mut self, address: u64) {
        memory::with_text(address, POINTEE_LIMIT, |text| match text {
            Some(text) => self.put_bytes(&text.bytes, text.is_cut),
            None => self.put_absent(),
        });
    }

    /// A string in a buffer of `room` bytes, which it may fill without a NUL.
    pub fn output_text(&mut self, address: u64, room: u64) {
        let limit = POINTEE_LIMIT.min(room as usize);
        memory::with_text(address, limit, |text| match text {
            Some(text) if self.has_succeeded => self.put_bytes(&text.bytes, false),
            _ => self.put_absent(),
        });
    }

    /// An attribute's value. `query` asks the runtime for another attribute of the same thing, and
    /// takes the address to write it to.
    #[inline(always)]
    pub fn info(&mut self, address: u64, value: Value, query: impl FnOnce(u32, u64) -> u32) {
        match value {
            // With a constant size, the two commonest copies compile to one load.
            Value::Bytes(8) => self.output(address, 8),
            Value::Bytes(4) => self.output(address, 4),
            Value::Bytes(size) => self.output_list(address, 1, size as u64),
            Value::Text(length_attribute) => {
                let mut len = 0u64;
                if self.has_succeeded && query(length_attribute, &raw mut len as u64) == 0 {
                    self.output_list(address, 1, len);
                } else {
                    self.put_absent();
                }
            }
            Value::Unknown => self.put_absent(),
        }
    }
}
