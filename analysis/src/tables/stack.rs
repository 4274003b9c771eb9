//! A call stack as a cell of a listing.

use hsatap_trace::process::Process;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::value::Value;

use super::batch::Scalar;
use super::batch_writer::{BatchWriter, IntoCell, remembered};

/// The frames as a list of text, innermost first. A stack with none is null.
pub fn stack_value(
    symbolizer: &mut Symbolizer,
    process: &Process,
    stack: &[u64],
) -> Value<'static> {
    if stack.is_empty() {
        return Value::Null;
    }
    Value::list(stack.iter().map(|frame| symbolizer.frame(process, *frame)))
}

/// The same as the value of a column, which names the frames of a recent stack only once.
pub(super) struct StackCell<'c> {
    pub symbolizer: &'c mut Symbolizer,
    pub process: &'c Process,
    pub stack: &'c [u64],
}

impl<'a> IntoCell<'a> for StackCell<'_> {
    fn into_value(self) -> Value<'a> {
        stack_value(self.symbolizer, self.process, self.stack)
    }

    #[inline]
    fn push_to(self, writer: &mut BatchWriter, place: usize) {
        if self.stack.is_empty() {
            return writer.batch.push(Scalar::Null);
        }
        let process = [self.process.index as u64];
        remembered([&process, self.stack, &[]], || self.into_value()).push_to(writer, place);
    }
}
