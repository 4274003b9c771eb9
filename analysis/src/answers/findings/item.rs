//! A finding flattened to its level, its kind and its words.

use hsatap_trace::trace::Trace;
use hsatap_trace::value::{Value, record};

use super::finding::{IMPORTED_KIND, LEFT_OUT_KIND};
use super::{Completeness, Level, Located, incomplete};

/// A finding in words. [`Finding`](super::Finding) has its data.
#[derive(Clone, Debug)]
pub struct Item {
    /// How much it matters.
    pub level: Level,
    /// What kind of thing it is, for scripts.
    pub kind: &'static str,
    /// The place in the trace of the process that it is about.
    pub process: Option<usize>,
    /// What was found.
    pub text: String,
}

impl From<&Located> for Item {
    fn from(located: &Located) -> Self {
        Self {
            level: located.finding.level(),
            kind: located.finding.kind(),
            process: located.process,
            text: located.finding.to_string(),
        }
    }
}

impl Item {
    pub(crate) fn into_value(self, trace: &Trace) -> Value<'static> {
        let pid = self.process.map(|index| trace.processes[index].about.pid);
        record! {
            level: self.level.name(),
            kind: self.kind,
            pid: pid,
            text: self.text,
        }
    }
}

/// The verdict on some items in one line, as [`Completeness`] words it.
pub fn verdict(items: &[Item]) -> String {
    let mut missing = items.iter().filter(|item| item.level == Level::Missing);
    if let Some(first) = missing.next() {
        return incomplete(&first.text, missing.count());
    }

    let has_kind = |kind| items.iter().any(|item| item.kind == kind);
    let completeness = if has_kind(IMPORTED_KIND) {
        Completeness::Imported
    } else if has_kind(LEFT_OUT_KIND) {
        Completeness::AsRequested
    } else {
        Completeness::Complete
    };
    completeness.to_string()
}
