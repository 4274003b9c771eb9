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
        let is_scalar =
            ![abi::VALUE_FLOAT, abi::VALUE_STRUCT, abi::VALUE_NONE].contains(&self.kind);
        is_scalar.then(|| {
            self.bytes
                .iter()
                .rev()
                .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
        })
    }

    /// A signed integer.
    pub fn as_i64(&self) -> Option<i64> {
        let unused = 64 - 8 * self.bytes.len().clamp(1, 8);
        self.as_u64()
            .filter(|_| self.kind == abi::VALUE_SIGNED)
            .map(|bits| (bits << unused) as i64 >> unused)
    }

    /// A `float`.
    pub fn as_f32(&self) -> Option<f32> {
        self.bytes
            .try_into()
            .ok()
            .filter(|_| self.kind == abi::VALUE_FLOAT)
            .map(f32::from_le_bytes)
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
        unsafe extern "C" fn push(argument: *const abi::Argument, all: abi::Data) -> c_int {
            // SAFETY: the host passes a live argument, whose names last and whose value lasts as
            // long as the call, and the vector below.
            unsafe {
                let abi::Argument {
                    kind,
                    name,
                    r#type,
                    value,
                    value_size,
                    has_output,
                    output,
                    ..
                } = *argument;
                let [name, c_type] = [name, r#type].map(|text| text_at(text).unwrap_or_default());
                let (bytes, output) = (
                    std::slice::from_raw_parts(value.cast(), value_size as usize),
                    (has_output != 0).then_some(output),
                );
                (*all.cast::<Vec<Argument>>()).push(Argument {
                    name,
                    c_type,
                    bytes,
                    output,
                    kind,
                });
            }
            0
        }
        let mut all = Vec::new();
        // SAFETY: the call is live, and the callback goes with the data.
        unsafe { (self.host.0.iterate_arguments)(self.raw, Some(push), (&raw mut all).cast()) };
        all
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

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: the call is live, and the buffer has the length that is given.
        let print = |text: &mut [u8]| unsafe {
            (self.host.0.format_call)(self.raw, text.as_mut_ptr().cast(), text.len())
        };
        let mut text = vec![0; print(&mut []) + 1];
        let len = print(&mut text).min(text.len() - 1);
        f.write_str(&String::from_utf8_lossy(&text[..len]))
    }
}
