//! A launch's arguments, as the kernel's metadata lays them out.

use hsatap_codeobj::metadata::{Argument, Kernel};

/// The most elements that a list of sizes or strides has.
const LIST_LIMIT: usize = 3;

pub struct Arguments<'a> {
    /// The arguments that the caller passes, in order.
    pub declared: Vec<&'a Argument>,
    bytes: &'a [u8],
    /// The bytes at the start that the metadata declares, and the caller did not pass.
    pub omitted_bytes: u32,
}

impl<'a> Arguments<'a> {
    pub fn new(metadata: Option<&'a Kernel>, bytes: &'a [u8]) -> Self {
        Self {
            declared: metadata
                .into_iter()
                .flat_map(Kernel::explicit_args)
                .collect(),
            bytes,
            omitted_bytes: 0,
        }
    }

    /// The bytes of an argument, if they were recorded.
    pub fn value_of(&self, argument: &Argument) -> Option<&'a [u8]> {
        let offset = argument.offset.checked_sub(self.omitted_bytes)?;
        self.bytes
            .get(offset as usize..)?
            .get(..argument.size as usize)
    }

    /// The bytes of the argument with this name.
    pub fn named(&self, name: &str) -> Option<&'a [u8]> {
        self.value_of(self.find(name)?)
    }

    /// Where the argument with this name is declared to be.
    pub fn offset_of(&self, name: &str) -> Option<usize> {
        Some(self.find(name)?.offset as usize)
    }

    fn find(&self, name: &str) -> Option<&'a Argument> {
        self.declared.iter().copied().find(|argument| {
            let own_name = argument.name.as_deref();
            own_name.is_some_and(|own_name| is_same_name(own_name, name))
        })
    }

    /// The first 32 bits of the argument with this name.
    pub fn word(&self, name: &str) -> Option<u32> {
        Some(u32::from_le_bytes(*self.named(name)?.first_chunk()?))
    }

    /// A list that is either one argument, or several whose names are `element` and a number.
    pub fn list(&self, whole: &str, element: &str) -> Vec<u32> {
        match self.named(whole) {
            Some(bytes) => words_of(bytes),
            None => (0..LIST_LIMIT)
                .map_while(|index| self.word(&format!("{element}{index}")))
                .collect(),
        }
    }

    /// Whether there is such an argument, and it is not zero or null.
    pub fn is_set(&self, name: &str) -> bool {
        self.named(name)
            .is_some_and(|bytes| bytes.iter().any(|byte| *byte != 0))
    }
}

/// Versions differ in their capitals, and a compiled kernel's names have `_` for a space.
fn is_same_name(left: &str, right: &str) -> bool {
    let plain = |byte: u8| {
        if byte == b'_' {
            b' '
        } else {
            byte.to_ascii_lowercase()
        }
    };
    left.len() == right.len() && left.bytes().map(plain).eq(right.bytes().map(plain))
}

pub fn words_of(bytes: &[u8]) -> Vec<u32> {
    let (words, _) = bytes.as_chunks();
    words.iter().copied().map(u32::from_le_bytes).collect()
}
