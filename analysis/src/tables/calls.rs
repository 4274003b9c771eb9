//! The listing of calls, narrowed in the ways that only calls can be.

use hsatap_trace::Result;
use hsatap_trace::call::Call;
use hsatap_trace::stacks::Symbolizer;
use hsatap_trace::walk::{Calls, Event};

use super::columns::Row;
use super::of_trace::calls::call_row;
use super::table::Scope;

/// Which kinds of call are wanted. By default all are.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallKinds {
    only_outermost: bool,
    only_failed: bool,
}

impl CallKinds {
    /// The first keeps those that the program itself made, and the second those that gave an error.
    pub fn new(only_outermost: bool, only_failed: bool) -> Self {
        Self {
            only_outermost,
            only_failed,
        }
    }

    /// Whether a call is of a wanted kind.
    #[inline]
    pub fn include(self, call: &Call) -> bool {
        if self.only_outermost && call.depth > 0 {
            return false;
        }
        !self.only_failed || call.status().is_some_and(|status| status != 0)
    }
}

/// Gives `visit` the row of each call that is in the scope and of a wanted kind.
pub fn each_call_row(
    scope: &Scope,
    kinds: CallKinds,
    mut visit: impl FnMut(Row) -> Result,
) -> Result {
    let mut symbolizer = Symbolizer::default();
    scope.walk(Calls::ByStart, |_, event| match event {
        Event::Call(call) if scope.filter.call(call) && kinds.include(call) => {
            visit(call_row(call, &mut symbolizer))
        }
        _ => Ok(()),
    })
}
