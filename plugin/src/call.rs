//! A call, as a callback sees it.

use std::ffi::c_int;
use std::fmt;

use crate::{Domains, Host, abi, text_at};

/// A call that is being entered, or has returned. It prints as strace would show it.
pub struct Call<'a> {
    pub(crate) host: Host,
    pub(crate) raw: &'a abi::Call,
}

/// An argument, or a result.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Argument<'a> {
    /// Its name.
    pub name: &'static str,
    /// Its type, as C spells it.
    pub c_type: &'static str,
    /// Its value.
    pub bytes: &'a [u8],
    /// The scalar that a successful call wrote through it.
    pub output: Option<u64>,
    kind: u32,
}

impl Argument<'_> {
    /// The bits of an integer, an enum, a pointer or a handle.
    pub fn as_u64(&self) -> Option<u64> {
        if [abi::VALUE_FLOAT, abi::VALUE_STRUCT, abi::VALUE_NONE].contains(&self.kind) {
            return None;
        }
        let mut word = [0; 8];
        let size = self.bytes.len().min(word.len());
        word[..size].copy_from_slice(&self.bytes[..size]);
        Some(u64::from_le_bytes(word))
    }

    /// A signed integer.
    pub fn as_i64(&self) -> Option<i64> {
        if self.kind != abi::VALUE_SIGNED {
            return None;
        }
        // To shift up and down again copies the sign into the bits that the value does not have.
        let unused_bits = 64 - 8 * self.bytes.len().clamp(1, 8);
        Some((self.as_u64()? << unused_bits) as i64 >> unused_bits)
    }

    /// A `float`.
    pub fn as_f32(&self) -> Option<f32> {
        if self.kind != abi::VALUE_FLOAT {
            return None;
        }
        Some(f32::from_le_bytes(self.bytes.try_into().ok()?))
    }
}

impl Call<'_> {
    /// Its domain.
    pub fn domain(&self) -> Domains {
        Domains(self.raw.domain)
    }

    /// Its function's ID.
    pub fn function(&self) -> u32 {
        self.raw.function
    }

    /// Its function's name.
    pub fn name(&self) -> &'static str {
        self.host
            .function_name(self.raw.function)
            .unwrap_or_default()
    }

    /// Whether it has returned.
    pub fn is_exit(&self) -> bool {
        self.raw.phase == abi::PHASE_EXIT
    }

    /// An ID that no other call of the process has.
    pub fn correlation_id(&self) -> u64 {
        self.raw.correlation_id
    }

    /// The latest ID that its thread pushed, or 0.
    pub fn external_id(&self) -> u64 {
        self.raw.external_id
    }

    /// How many watched calls it is nested in.
    pub fn depth(&self) -> u32 {
        self.raw.depth
    }

    /// A word of this callback's own, which is 0 at the entry and lasts to the exit.
    pub fn word(&mut self) -> &mut u64 {
        // SAFETY: the host keeps the word for this callback alone, for as long as the call.
        unsafe { &mut *self.raw.word }
    }

    /// Its arguments and, at the exit, its result, which is named `result` and comes last.
    pub fn arguments(&self) -> Vec<Argument<'_>> {
        let mut arguments: Vec<Argument> = Vec::new();
        let data = (&raw mut arguments).cast();
        // SAFETY: the call is live, and the data is the vector that `push_argument` expects.
        unsafe { (self.host.api.iterate_arguments)(self.raw, Some(push_argument), data) };
        arguments
    }

    /// The argument with this name.
    pub fn argument(&self, name: &str) -> Option<Argument<'_>> {
        self.arguments()
            .into_iter()
            .find(|argument| argument.name == name)
    }

    /// Its result, at the exit.
    pub fn result(&self) -> Option<Argument<'_>> {
        self.arguments().pop().filter(|_| self.is_exit())
    }
}

/// Adds an argument to a `Vec<Argument>`, and asks for the next.
unsafe extern "C" fn push_argument(argument: *const abi::Argument, arguments: abi::Data) -> c_int {
    // SAFETY: the host passes a live argument. Its names last as long as the process, and its value
    // as long as the call, from which the vector borrows.
    let argument = unsafe {
        let raw = &*argument;
        Argument {
            name: text_at(raw.name).unwrap_or_default(),
            c_type: text_at(raw.r#type).unwrap_or_default(),
            bytes: std::slice::from_raw_parts(raw.value.cast(), raw.value_size as usize),
            output: (raw.has_output != 0).then_some(raw.output),
            kind: raw.kind,
        }
    };
    // SAFETY: the data is the vector of `Call::arguments`, which nothing else uses meanwhile.
    unsafe { &mut *arguments.cast::<Vec<Argument>>() }.push(argument);
    0
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: the call is live, and the buffer has the length that is given.
        let print = |text: &mut [u8]| unsafe {
            (self.host.api.format_call)(self.raw, text.as_mut_ptr().cast(), text.len())
        };

        // As with `snprintf`, an empty buffer gets the length, without the final NUL.
        let mut text = vec![0; print(&mut []) + 1];
        let len = print(&mut text).min(text.len() - 1);
        out.write_str(&String::from_utf8_lossy(&text[..len]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn argument(kind: u32, bytes: &[u8]) -> Argument<'_> {
        Argument {
            name: "value",
            c_type: "",
            bytes,
            output: None,
            kind,
        }
    }

    #[test]
    fn a_value_is_read_only_as_its_own_kind() {
        let negative = argument(abi::VALUE_SIGNED, &[0xfe, 0xff]);
        assert_eq!(negative.as_i64(), Some(-2));
        assert_eq!(negative.as_u64(), Some(0xfffe));

        let bytes = 1.5f32.to_le_bytes();
        assert_eq!(argument(abi::VALUE_FLOAT, &bytes).as_f32(), Some(1.5));
        assert_eq!(argument(abi::VALUE_FLOAT, &bytes).as_u64(), None);
        assert_eq!(argument(abi::VALUE_UNSIGNED, &bytes).as_f32(), None);
        assert_eq!(argument(abi::VALUE_UNSIGNED, &bytes).as_i64(), None);
    }
}
