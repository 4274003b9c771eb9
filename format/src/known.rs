//! The versions of other software that the tracer knows. The tracer asserts each of them.

use std::ops::RangeInclusive;

/// The newest major version of HIP whose calls are traced.
pub const NEWEST_HIP_MAJOR: u32 = 7;
/// The minor versions of CPython 3 whose frames are read.
pub const PYTHON_MINORS: RangeInclusive<u8> = 10..=14;
