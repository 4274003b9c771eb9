//! Walks the calling thread's Python frames, innermost first.

use std::marker::PhantomData;

use hsatap_format::note::{PYTHON_FRAME_BIT, PythonFrame};

use super::code::Code;
use super::layout::{
    CFRAME_CALLER_3_10, CFRAME_CALLER_3_11, FIRST_NATIVE_OWNER, IS_ENTRY_3_11, Layout, OBJECT_TYPE,
    OWNED_BY_GENERATOR,
};
use crate::os::hash::mix;
use crate::os::memory::{self, load};

/// From 3.14, a frame's reference to its code has flags in these bits.
const REFERENCE_FLAGS: u64 = 3;
/// The most frames that are looked at, whether or not they are shown.
const STEP_LIMIT: u32 = 2048;

/// A place in a Python function that the calling thread is in.
#[derive(Clone, Copy)]
pub struct Frame {
    code: Code,
    instruction: u64,
}

impl Frame {
    /// A hash of the place.
    #[inline]
    pub fn id(self) -> u64 {
        mix(self.code.identity(), self.instruction) | PYTHON_FRAME_BIT
    }

    pub fn describe(self) -> PythonFrame {
        self.code.describe(self.id(), self.instruction)
    }
}

/// One of the interpreter's frames.
#[derive(Clone, Copy)]
pub struct Step {
    /// It is `None` for one that Python would not show either.
    pub frame: Option<Frame>,
    /// If this is the outermost of the frames that one native call of the interpreter runs, an
    /// address within that call's part of the native stack.
    pub native_call: Option<u64>,
}

/// The frames of the calling thread. They must be read before it returns to Python.
#[derive(Clone)]
pub struct Steps {
    layout: &'static Layout,
    code_type: u64,
    frame: u64,
    /// Before 3.12, the record of the native call that runs `frame`, or 0.
    cframe: u64,
    left: u32,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Steps {
    /// # Safety
    /// `frame` and `cframe` must be 0, or the calling thread's innermost ones in this layout.
    pub(super) unsafe fn new(
        layout: &'static Layout,
        code_type: u64,
        frame: u64,
        cframe: u64,
    ) -> Self {
        Self {
            layout,
            code_type,
            frame,
            cframe,
            left: STEP_LIMIT,
            stays_on_its_thread: PhantomData,
        }
    }

    #[inline]
    fn field<T: Copy>(&self, offset: u64) -> T {
        // SAFETY: the frame is live, and the offsets come from its layout.
        unsafe { load(self.frame + offset) }
    }

    /// The frame's code. From 3.13 it may be running some other kind of object.
    #[inline]
    fn code(&self) -> Option<Code> {
        let address = self.field::<u64>(self.layout.frame.code) & !REFERENCE_FLAGS;
        // SAFETY: a live frame keeps this object alive, and its type says what it is.
        unsafe {
            let is_code = address != 0 && load::<u64>(address + OBJECT_TYPE) == self.code_type;
            is_code.then(|| Code::new(address, self.layout))
        }
    }

    /// Gives the record of the current native call, and moves to that of its caller.
    #[inline]
    fn leave_cframe(&mut self, caller: u64) -> Option<u64> {
        let cframe = self.cframe;
        if cframe == 0 {
            return None;
        }
        // SAFETY: it is on this thread's stack, in a call that has not returned, or in its state.
        self.cframe = unsafe { load(cframe + caller) };
        Some(cframe)
    }

    #[inline]
    fn step_in_3_10(&mut self) -> Step {
        let instruction: i32 = self.field(self.layout.frame.instruction);
        let instruction = instruction.max(0) as u64;
        Step {
            frame: self.code().map(|code| Frame { code, instruction }),
            native_call: self.leave_cframe(CFRAME_CALLER_3_10),
        }
    }

    #[inline]
    fn step_from_3_11(&mut self) -> Step {
        let owner: u8 = self.field(self.layout.frame.owner);
        if owner >= FIRST_NATIVE_OWNER {
            return Step {
                frame: None,
                native_call: Some(self.frame),
            };
        }
        let mut native_call = None;
        if self.layout.minor == 11 && self.field::<u8>(IS_ENTRY_3_11) != 0 {
            native_call = self.leave_cframe(CFRAME_CALLER_3_11);
        }
        Step {
            frame: self.started_frame(owner),
            native_call,
        }
    }

    #[inline]
    fn started_frame(&self, owner: u8) -> Option<Frame> {
        let code = self.code()?;
        let pointer: u64 = self.field(self.layout.frame.instruction);
        let instruction = pointer.wrapping_sub(code.instructions()).cast_signed() / 2;
        let has_started = owner == OWNED_BY_GENERATOR || instruction >= code.first_traceable();
        has_started.then_some(Frame {
            code,
            instruction: instruction.max(0) as u64,
        })
    }
}

impl Iterator for Steps {
    type Item = Step;

    #[inline]
    fn next(&mut self) -> Option<Step> {
        if self.frame == 0 {
            return None;
        }
        self.left = self.left.checked_sub(1)?;
        let step = match self.layout.minor {
            10 => self.step_in_3_10(),
            _ => self.step_from_3_11(),
        };
        self.frame = self.field(self.layout.frame.caller);
        Some(step)
    }
}

/// Whether a chain of frames is laid out as expected. It asks the kernel before each read, so it is
/// safe on a Python that has been changed, and slow.
pub(super) fn fits_layout(layout: &Layout, code_type: u64, innermost: u64) -> bool {
    let mut frame = innermost;
    for _ in 0..STEP_LIMIT {
        if frame == 0 {
            break;
        }
        let Some([owner]) = memory::read(frame.wrapping_add(layout.frame.owner)) else {
            return false;
        };
        let code = memory::peek(frame.wrapping_add(layout.frame.code)) & !REFERENCE_FLAGS;
        let has_code = memory::peek(code.wrapping_add(OBJECT_TYPE)) == code_type;
        let marks_native_call = layout.minor > 11 && owner >= FIRST_NATIVE_OWNER;
        if !has_code && !marks_native_call {
            return false;
        }
        frame = memory::peek(frame.wrapping_add(layout.frame.caller));
    }
    true
}
