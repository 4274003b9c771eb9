//! The call stacks of a page. Each stack and each frame is stored once, and known by its number.

use std::sync::Arc;

use hsatap_trace::process::Process;
use hsatap_trace::stacks::{Frame, Symbolizer, readable};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(PartialEq, Eq, Hash, Serialize)]
struct NamedFrame {
    text: String,
    /// Its name in a flame graph, where a native function is one frame whichever line made the call.
    label: String,
}

impl NamedFrame {
    fn new(frame: &Arc<Frame>) -> Self {
        let label = match &frame.function {
            Some(function) if !frame.is_python => function,
            _ => &frame.text,
        };
        Self {
            text: frame.text.clone(),
            label: label.clone(),
        }
    }
}

#[derive(Default, Serialize)]
pub struct Stacks {
    frames: IndexSet<NamedFrame>,
    /// The numbers of each stack's frames, innermost first.
    stacks: IndexSet<Vec<usize>>,
}

/// Finds the numbers of the stacks of one trace.
#[derive(Default)]
pub struct StackNumbers {
    symbolizer: Symbolizer,
    /// By the index of the process, and then by the stack's addresses.
    known: FxHashMap<usize, FxHashMap<Box<[u64]>, usize>>,
}

impl StackNumbers {
    /// It is `None` if no stack was recorded.
    pub fn of(&mut self, process: &Process, stack: &[u64], all: &mut Stacks) -> Option<usize> {
        if stack.is_empty() {
            return None;
        }
        let known = self.known.entry(process.index).or_default();
        if let Some(number) = known.get(stack) {
            return Some(*number);
        }

        let frames = self.symbolizer.frames(process, stack);
        let mut frame_numbers = Vec::new();
        for frame in readable(&frames) {
            let (number, _is_new) = all.frames.insert_full(NamedFrame::new(frame));
            frame_numbers.push(number);
        }
        let (number, _is_new) = all.stacks.insert_full(frame_numbers);
        known.insert(stack.into(), number);
        Some(number)
    }
}
