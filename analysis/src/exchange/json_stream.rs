//! Steps through a JSON file of any size, and hands out one small value at a time.
//!
//! This finds only where values begin and end; `serde_json` parses them. So a file that is cut short,
//! or that has one invalid event as Kineto's sometimes do, still gives all that is whole.

use std::io::{self, BufRead, ErrorKind};

use serde::de::DeserializeOwned;

/// The most bytes of a value that is handed out. An event has a few hundred.
const VALUE_LIMIT: usize = 16 << 20;

/// If the file ends too soon, each method gives an error for which [`is_cut`] holds.
pub struct JsonStream<R> {
    input: R,
    value: Vec<u8>,
    /// How many bytes have been read.
    offset: u64,
}

pub fn is_cut(error: &io::Error) -> bool {
    error.kind() == ErrorKind::UnexpectedEof
}

/// Finds the end of a value in the pieces that it comes in.
#[derive(Default)]
struct Scanner {
    depth: u64,
    is_in_text: bool,
    is_escaped: bool,
}

impl Scanner {
    /// How many of these bytes belong to the value, if it ends among them.
    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        for (index, &byte) in bytes.iter().enumerate() {
            if self.is_in_text {
                let was_escaped = self.is_escaped;
                self.is_escaped = !was_escaped && byte == b'\\';
                if was_escaped || byte != b'"' {
                    continue;
                }
                self.is_in_text = false;
            } else {
                match byte {
                    b'"' => self.is_in_text = true,
                    b'{' | b'[' => self.depth += 1,
                    b',' | b'}' | b']' if self.depth == 0 => return Some(index),
                    b'}' | b']' => self.depth -= 1,
                    _ => continue,
                }
            }
            if self.depth == 0 && !self.is_in_text {
                return Some(index + 1);
            }
        }
        None
    }
}

impl<R: BufRead> JsonStream<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            value: Vec::new(),
            offset: 0,
        }
    }

    /// Goes into an object. If the next value is something else, it is skipped and this is false.
    pub fn enter_object(&mut self) -> io::Result<bool> {
        self.enter(b'{')
    }

    /// The same for a list.
    pub fn enter_list(&mut self) -> io::Result<bool> {
        self.enter(b'[')
    }

    pub fn is_at_list(&mut self) -> io::Result<bool> {
        Ok(self.peek()? == b'[')
    }

    /// The key of the next value in an object. At its end, this leaves the object.
    pub fn next_key(&mut self) -> io::Result<Option<String>> {
        if self.take(b'}')? {
            return Ok(None);
        }
        self.parse().map(Some)
    }

    /// Whether a list has another value. At its end, this leaves the list.
    pub fn has_item(&mut self) -> io::Result<bool> {
        Ok(!self.take(b']')?)
    }

    pub fn parse<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let offset = self.offset;
        let parsed = serde_json::from_str(&String::from_utf8_lossy(self.bytes()?));
        parsed.map_err(|cause| invalid(offset, cause))
    }

    /// Calls `add` with each item of a list.
    pub fn for_each_item<T: DeserializeOwned>(
        &mut self,
        mut add: impl FnMut(T) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.enter_list()? {
            while self.has_item()? {
                add(self.parse()?)?;
            }
        }
        Ok(())
    }

    /// The next value as it is in the file.
    pub fn bytes(&mut self) -> io::Result<&[u8]> {
        self.scan(true)?;
        Ok(&self.value)
    }

    /// Passes over the next value, however large it is.
    pub fn skip(&mut self) -> io::Result<()> {
        self.scan(false)
    }

    fn enter(&mut self, bracket: u8) -> io::Result<bool> {
        let is_entered = self.take(bracket)?;
        if !is_entered {
            self.skip()?;
        }
        Ok(is_entered)
    }

    fn take(&mut self, byte: u8) -> io::Result<bool> {
        let is_next = self.peek()? == byte;
        if is_next {
            self.consume(1);
        }
        Ok(is_next)
    }

    /// The next byte that is no separator. A crash can leave NULs at the end of a file.
    fn peek(&mut self) -> io::Result<u8> {
        loop {
            match self.input.fill_buf()?.first() {
                Some(b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' | 0) => self.consume(1),
                Some(&byte) => return Ok(byte),
                None => return Err(ErrorKind::UnexpectedEof.into()),
            }
        }
    }

    fn scan(&mut self, is_kept: bool) -> io::Result<()> {
        if let bracket @ (b'}' | b']') = self.peek()? {
            let cause = format!("`{}` where a value should be", char::from(bracket));
            return Err(invalid(self.offset, cause));
        }
        let start = self.offset;
        let mut scanner = Scanner::default();
        self.value.clear();
        loop {
            let bytes = self.input.fill_buf()?;
            if bytes.is_empty() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            let end = scanner.find_end(bytes);
            let len = end.unwrap_or(bytes.len());
            if is_kept {
                self.value.extend_from_slice(&bytes[..len]);
            }
            self.consume(len);
            if self.value.len() > VALUE_LIMIT {
                let cause = format!("it is longer than {} MiB", VALUE_LIMIT >> 20);
                return Err(invalid(start, cause));
            }
            if end.is_some() {
                return Ok(());
            }
        }
    }

    fn consume(&mut self, len: usize) {
        self.input.consume(len);
        self.offset += len as u64;
    }
}

fn invalid(offset: u64, cause: impl std::fmt::Display) -> io::Error {
    let text = format!("damaged JSON in the value at byte {offset}: {cause}");
    io::Error::new(ErrorKind::InvalidData, text)
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn every_prefix_gives_the_items_that_are_whole_in_any_pieces() {
        let items = [
            json!({"a": ["]\"\\", {}]}),
            json!("},"),
            json!(12),
            json!([]),
        ];
        let text = serde_json::to_string_pretty(&items).unwrap();
        for len in 0..=text.len() {
            let input = BufReader::with_capacity(1 + len % 5, &text.as_bytes()[..len]);
            let mut found = Vec::new();
            let read = JsonStream::new(input).for_each_item(|item: Value| {
                found.push(item);
                Ok(())
            });
            assert!(items.starts_with(&found));
            match read {
                Ok(()) => assert_eq!(found, items),
                Err(error) => assert!(is_cut(&error) && len < text.len()),
            }
        }
    }
}
