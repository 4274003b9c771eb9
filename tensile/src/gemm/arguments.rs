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

    /// The bytes of the argument with this name. Versions differ in their capitals.
    pub fn named(&self, name: &str) -> Option<&'a [u8]> {
        let argument = self.declared.iter().find(|argument| {
            let own_name = argument.name.as_deref();
            own_name.is_some_and(|own_name| own_name.eq_ignore_ascii_case(name))
        })?;
        self.value_of(argument)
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

pub fn words_of(bytes: &[u8]) -> Vec<u32> {
    let (words, _) = bytes.as_chunks();
    words.iter().copied().map(u32::from_le_bytes).collect()
}
