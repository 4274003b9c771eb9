//! A call stack as a cell of a listing.

use hsatap_trace::process::Process;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::value::Value;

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
