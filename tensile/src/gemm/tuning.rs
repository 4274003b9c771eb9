//! The settings of a launch that are not a part of its problem.

use super::arguments::Arguments;
use crate::name::Name;

/// How a kernel was told to go about a problem.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tuning {
    /// Whether it is TensileLite's, and so hipBLASLt's.
    pub lite: bool,
    /// How many ways K is split.
    pub split_k: u32,
    /// The order of tiles, where that is an argument.
    pub mapping: Option<i32>,
    /// The stagger, where that is an argument.
    pub stagger: Option<u32>,
}

impl Tuning {
    /// Tensile compiles its settings in, and its names state them. TensileLite packs some of them
    /// into one word of the arguments, or in later versions two.
    pub(super) fn read(arguments: &Arguments, name: &Name) -> Self {
        let only_word = arguments
            .word("kernel info")
            .or_else(|| arguments.word("internalArgs"));

        let mut tuning = if let Some(first) = arguments.word("kernel info0")
            && let Some(second) = arguments.word("kernel info1")
        {
            Self {
                lite: true,
                split_k: first & 0x3fff,
                mapping: Some((second as i16).into()),
                stagger: Some(first >> 16 & 0xff),
            }
        } else if let Some(word) = only_word {
            Self {
                lite: true,
                split_k: word & 0xff,
                mapping: Some((word >> 8 & 0xff) as i32),
                stagger: None,
            }
        } else {
            Self {
                lite: name.has("UserArgs")
                    || name.is_roller()
                    || arguments.named("Gemm info").is_some(),
                split_k: name.number("GSU").unwrap_or(1),
                ..Self::default()
            }
        };
        tuning.split_k = tuning.split_k.max(1);
        tuning
    }
}
