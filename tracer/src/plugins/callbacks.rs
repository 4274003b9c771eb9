//! A plugin's functions with their data, as types that are safe to call, and the frame of a call
//! that they are shown.

use std::mem::MaybeUninit;
use std::ptr::{self, null, null_mut};

use hsatap_plugin::abi::{self, ARGUMENT_WORDS, ApiData, RESULT_WORDS};

use super::subscriptions::SUBSCRIPTION_LIMIT;

/// A function that a plugin registered, and the data that goes with it.
#[derive(Clone, Copy)]
pub struct Callback<F> {
    function: F,
    data: usize,
}

impl<F> Callback<F> {
    /// # Safety
    /// The function must accept this data on any thread, for the rest of the process's life.
    pub unsafe fn new(function: F, data: abi::Data) -> Self {
        let data = data as usize;
        Self { function, data }
    }
}

impl Callback<abi::EventCallback> {
    pub fn call(&self, event: &abi::Event) {
        // SAFETY: the promise of `new`, and the event is live.
        unsafe { (self.function)(event, self.data as abi::Data) };
    }
}

impl Callback<abi::BufferCallback> {
    pub fn call(&self, records: &[abi::Record], dropped: u64) {
        // A plugin gets pointers, so that a later version's records can be longer.
        let pointers: Vec<*const abi::Record> = records.iter().map(ptr::from_ref).collect();
        let data = self.data as abi::Data;
        // SAFETY: the promise of `new`, and the records are live.
        unsafe { (self.function)(pointers.as_ptr(), pointers.len(), dropped, data) };
    }
}

impl Callback<abi::CallCallback> {
    /// Shows the call to the subscription with this number.
    #[inline(always)]
    pub fn call(&self, frame: &mut CallFrame, subscription: usize) {
        let word = &mut frame.words[subscription % SUBSCRIPTION_LIMIT];
        if frame.call.phase == abi::PHASE_ENTER {
            word.write(0);
        }
        frame.call.word = word.as_mut_ptr();
        frame.data.phase_data = word.as_mut_ptr();
        frame.data.correlation_id = frame.call.correlation_id;
        frame.data.phase = frame.call.phase;
        frame.call.data = &raw const frame.data;
        // SAFETY: the promise of `new`, and the frame's pointers lead into the live frame.
        unsafe { (self.function)(&frame.call, self.data as abi::Data) };
    }
}

/// What callbacks see of one call. It is large, so most of it is left uninitialised.
pub struct CallFrame {
    pub call: abi::Call,
    data: ApiData,
    /// The word that each subscription keeps from the entry to the exit.
    words: [MaybeUninit<u64>; SUBSCRIPTION_LIMIT],
}

impl CallFrame {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            call: abi::Call {
                size: size_of::<abi::Call>() as u32,
                domain: 0,
                function: 0,
                phase: abi::PHASE_ENTER,
                correlation_id: 0,
                external_id: 0,
                word: null_mut(),
                data: null(),
                depth: 0,
                signature: 0,
            },
            data: ApiData {
                correlation_id: 0,
                phase: abi::PHASE_ENTER,
                result: [0; RESULT_WORDS],
                args: MaybeUninit::uninit(),
                phase_data: null_mut(),
            },
            words: [const { MaybeUninit::uninit() }; SUBSCRIPTION_LIMIT],
        }
    }

    #[inline(always)]
    pub fn set_args<A>(&mut self, args: A) {
        const { assert!(size_of::<A>() <= 8 * ARGUMENT_WORDS && align_of::<A>() <= 8) };
        // SAFETY: the place has the room and the alignment, and may hold any bytes.
        unsafe { self.data.args.as_mut_ptr().cast::<A>().write(args) };
    }

    /// A result is an integer or an array of them, so it has no padding.
    #[inline(always)]
    pub fn set_result<R: Copy>(&mut self, result: R) {
        const { assert!(size_of::<R>() <= 8 * RESULT_WORDS && align_of::<R>() <= 8) };
        // SAFETY: the place has the room and the alignment.
        unsafe { self.data.result.as_mut_ptr().cast::<R>().write(result) };
    }

    pub fn first_result_word(&self) -> u64 {
        self.data.result[0]
    }
}
