//! Follows the Python functions that a thread is in, to give each of its calls a stack.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;

use hsatap_format::note::{FRAME_LIMIT, PYTHON_FRAME_BIT, PythonFrame, STACK_COUNT_LIMIT, Stack};

use super::process::ProcessWriter;
use crate::exchange::staging::rows::Span;

/// Python's own limit on recursion is 1,000. Deeper frames are passed over.
const DEPTH_LIMIT: usize = 1 << 14;

struct OpenFrame {
    frame: PythonFrame,
    end: u64,
    /// A hash of it and of all its callers.
    stack_id: u64,
}

/// The outermost first.
#[derive(Default)]
pub struct OpenFrames(Vec<OpenFrame>);

fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl OpenFrames {
    pub fn enter(&mut self, span: Span, function: String, file: String, line: u32) {
        self.leave_before(span);
        if self.0.len() == DEPTH_LIMIT {
            return;
        }
        let id = hash_of((&function, &file, line)) | PYTHON_FRAME_BIT;
        let callers = self.0.last().map(|caller| caller.stack_id);
        self.0.push(OpenFrame {
            frame: PythonFrame {
                id,
                function,
                file,
                line,
                first_line: line,
            },
            end: span.end,
            stack_id: hash_of((callers, id)),
        });
    }

    /// Drops the frames that have returned by the time that something starts.
    fn leave_before(&mut self, span: Span) {
        let has_returned = |open: &mut OpenFrame| open.end <= span.start && open.end < span.end;
        while self.0.pop_if(has_returned).is_some() {}
    }

    /// The ID of the stack of a call, if it has one. The first use describes it.
    pub fn stack_of(&mut self, call: Span, process: &mut ProcessWriter) -> io::Result<Option<u64>> {
        self.leave_before(call);
        let Some(id) = self.0.last().map(|innermost| innermost.stack_id) else {
            return Ok(None);
        };
        if process.stacks.contains(&id) {
            return Ok(Some(id));
        }
        if process.stacks.len() == STACK_COUNT_LIMIT {
            return Ok(None);
        }

        let mut frames = Vec::new();
        for OpenFrame { frame, .. } in self.0.iter().rev().take(FRAME_LIMIT) {
            if process.frames.insert(frame.id) {
                process.note(frame.clone())?;
            }
            frames.push(frame.id);
        }
        process.stacks.insert(id);
        process.note(Stack { id, frames })?;
        Ok(Some(id))
    }
}
