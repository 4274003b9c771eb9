//! Where each version of CPython keeps what, in bytes from the start of a struct.
//!
//! CPython does not change these within a minor version. The comments give its own names, and
//! `tests/python_stacks.rs` compares the result with `traceback` on each version.

use hsatap_format::known::PYTHON_MINORS;

/// `PyObject.ob_type`.
pub const OBJECT_TYPE: u64 = 8;
/// `PyVarObject.ob_size`, and `PyASCIIObject.length`.
pub const OBJECT_LEN: u64 = 16;
/// `PyTypeObject.tp_name`.
pub const TYPE_NAME: u64 = 24;
/// `PyTypeObject.tp_basicsize`.
pub const TYPE_SIZE: u64 = 32;
/// `PyBytesObject.ob_sval`.
pub const BYTES_DATA: u64 = 32;
/// `PyASCIIObject.state`.
pub const TEXT_STATE: u64 = 32;

/// `FRAME_OWNED_BY_GENERATOR`.
pub const OWNED_BY_GENERATOR: u8 = 1;
/// A frame with this owner or a higher one only marks a native call of the interpreter.
pub const FIRST_NATIVE_OWNER: u8 = 3;

#[derive(Clone, Copy)]
pub struct Layout {
    /// The 12 of 3.12.
    pub minor: u8,
    pub finalizing: Finalizing,
    /// `PyThreadState.thread_id`.
    pub thread_id: u64,
    pub top: Top,
    pub frame: FrameLayout,
    pub code: CodeLayout,
    /// The sizes of `PyASCIIObject` and `PyCompactUnicodeObject`.
    pub text_headers: (u64, u64),
}

/// Where `_PyRuntime` says which thread is shutting Python down.
#[derive(Clone, Copy)]
pub enum Finalizing {
    At(u64),
    /// The word here, which is among the offsets for debuggers, says where.
    AtOffsetIn(u64),
}

/// How a thread's state leads to its innermost frame.
#[derive(Clone, Copy)]
pub enum Top {
    /// It has both, and each frame has a `CFrame` of its own on the native stack.
    FrameAndCFrame {
        frame: u64,
        cframe: u64,
    },
    /// It has the `_PyCFrame` of the innermost native call, which has the frame.
    CFrame {
        cframe: u64,
        frame_in_cframe: u64,
    },
    Frame(u64),
}

#[derive(Clone, Copy)]
pub struct FrameLayout {
    /// `f_back`, or `previous`.
    pub caller: u64,
    /// `f_code`, or `f_executable`.
    pub code: u64,
    /// `f_lasti` in 3.10, and later `prev_instr` or `instr_ptr`.
    pub instruction: u64,
    /// `owner`, from 3.11.
    pub owner: u64,
}

/// `_PyInterpreterFrame.is_entry`, which only 3.11 has.
pub const IS_ENTRY_3_11: u64 = 68;
/// `CFrame.previous`.
pub const CFRAME_CALLER_3_10: u64 = 8;
/// `_PyCFrame.previous`.
pub const CFRAME_CALLER_3_11: u64 = 16;

#[derive(Clone, Copy)]
pub struct CodeLayout {
    /// `co_filename`.
    pub file: u64,
    /// `co_name`.
    pub name: u64,
    /// `co_linetable`.
    pub lines: u64,
    /// `co_firstlineno`.
    pub first_line: u64,
    /// `co_version`.
    pub version: Option<u64>,
    /// `_co_firsttraceable`, from 3.11.
    pub first_traceable: u64,
    /// The size of the struct. From 3.11 the instructions follow it.
    pub size: u64,
}

const PYTHON_3_10: Layout = Layout {
    minor: 10,
    finalizing: Finalizing::At(16),
    thread_id: 176,
    top: Top::FrameAndCFrame {
        frame: 24,
        cframe: 48,
    },
    frame: FrameLayout {
        caller: 24,
        code: 32,
        instruction: 96,
        owner: 0,
    },
    code: CodeLayout {
        file: 104,
        name: 112,
        lines: 120,
        first_line: 40,
        version: None,
        first_traceable: 0,
        size: 176,
    },
    text_headers: (48, 72),
};

const PYTHON_3_11: Layout = Layout {
    minor: 11,
    finalizing: Finalizing::At(24),
    thread_id: 152,
    top: Top::CFrame {
        cframe: 56,
        frame_in_cframe: 8,
    },
    frame: FrameLayout {
        caller: 48,
        code: 32,
        instruction: 56,
        owner: 69,
    },
    code: CodeLayout {
        file: 112,
        name: 120,
        lines: 136,
        first_line: 72,
        version: None,
        first_traceable: 168,
        size: 184,
    },
    ..PYTHON_3_10
};

const PYTHON_3_12: Layout = Layout {
    minor: 12,
    thread_id: 136,
    top: Top::CFrame {
        cframe: 56,
        frame_in_cframe: 0,
    },
    frame: FrameLayout {
        caller: 8,
        code: 0,
        instruction: 56,
        owner: 70,
    },
    code: CodeLayout {
        first_line: 68,
        version: Some(92),
        first_traceable: 176,
        size: 192,
        ..PYTHON_3_11.code
    },
    text_headers: (40, 56),
    ..PYTHON_3_11
};

const PYTHON_3_13: Layout = Layout {
    minor: 13,
    finalizing: Finalizing::AtOffsetIn(32),
    thread_id: 152,
    top: Top::Frame(72),
    code: CodeLayout {
        first_traceable: 184,
        size: 200,
        ..PYTHON_3_12.code
    },
    ..PYTHON_3_12
};

const PYTHON_3_14: Layout = Layout {
    minor: 14,
    frame: FrameLayout {
        owner: 74,
        ..PYTHON_3_13.frame
    },
    code: CodeLayout {
        first_traceable: 192,
        size: 208,
        ..PYTHON_3_13.code
    },
    ..PYTHON_3_13
};

/// The oldest first. From 3.15, a thread's state is no longer under a `pthread` key.
pub static KNOWN: [Layout; 5] = [
    PYTHON_3_10,
    PYTHON_3_11,
    PYTHON_3_12,
    PYTHON_3_13,
    PYTHON_3_14,
];

const _: () = {
    let [oldest, .., newest] = &KNOWN;
    assert!(oldest.minor == *PYTHON_MINORS.start() && newest.minor == *PYTHON_MINORS.end());
};
