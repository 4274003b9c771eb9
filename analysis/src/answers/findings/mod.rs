//! What a check can say about a trace, as data. Text, JSON and the report are views of it.
//!
//! [`Survey::findings`](super::survey::Survey::findings) makes them. To add one, give [`Finding`] a
//! variant, with its level and kind in `finding.rs` and its words in `text.rs`. Then look for it in
//! the module `check`.

mod finding;
mod item;
mod text;

use std::fmt;

pub use finding::{Buffer, Finding, GpuFault, Level, ModuleMisfit};
use hsatap_trace::trace::Trace;
use hsatap_trace::value::Value;
pub use item::{Item, verdict};

/// A finding, and the process that it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Located {
    /// The process's place in [`Trace::processes`], or `None` if it is about the whole trace.
    pub process: Option<usize>,
    /// What was found.
    pub finding: Finding,
}

impl Located {
    /// The finding as an object with the keys `level`, `kind`, `pid` and `text`.
    pub fn to_value(&self, trace: &Trace) -> Value<'static> {
        Item::from(self).into_value(trace)
    }
}

/// All that a check has to say about a trace, the most serious first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    all: Vec<Located>,
}

impl Findings {
    /// Puts findings in order of their levels. Within a level they keep their order, except that a
    /// recording that stopped comes first, because it explains whatever else is missing.
    pub(crate) fn new(mut all: Vec<Located>) -> Self {
        all.sort_by_key(|located| {
            let has_stopped = matches!(located.finding, Finding::RecordingStopped { .. });
            (located.finding.level(), !has_stopped)
        });
        Self { all }
    }

    /// Each finding, with its process.
    pub fn iter(&self) -> impl Iterator<Item = &Located> {
        self.all.iter()
    }

    /// The findings about one process or, for `None`, about the trace as a whole.
    pub fn about(&self, process: Option<usize>) -> impl Iterator<Item = &Finding> {
        self.iter()
            .filter(move |located| located.process == process)
            .map(|located| &located.finding)
    }

    /// How many findings have this level.
    pub fn count(&self, level: Level) -> usize {
        self.iter()
            .filter(|located| located.finding.level() == level)
            .count()
    }

    /// What a reader must be told beside the verdict, even in a short summary: the tracer's own
    /// notices, and clock skew. The finding that the verdict quotes is left out.
    pub fn headlines(&self) -> impl Iterator<Item = &Located> {
        let quoted = self.count(Level::Missing).min(1);
        self.iter().skip(quoted).filter(|located| {
            matches!(
                located.finding,
                Finding::RecordingStopped { .. }
                    | Finding::Untraced { .. }
                    | Finding::ClockSkew { .. }
            )
        })
    }

    /// Whether the trace holds all that happened.
    pub fn completeness(&self) -> Completeness<'_> {
        let findings = || self.iter().map(|located| &located.finding);

        if let Some(first) = findings().find(|finding| finding.level() == Level::Missing) {
            let others = self.count(Level::Missing) - 1;
            Completeness::Incomplete { first, others }
        } else if findings().any(|finding| matches!(finding, Finding::Imported { .. })) {
            Completeness::Imported
        } else if findings().any(Finding::is_left_out_on_request) {
            Completeness::AsRequested
        } else {
            Completeness::Complete
        }
    }
}

/// Whether a trace holds all that happened. As text, it is the verdict of `check` and `summary`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Completeness<'a> {
    /// Nothing is missing.
    Complete,
    /// Nothing is missing but what the user chose not to record or keep.
    AsRequested,
    /// It comes from another tool's files, which do not say what they lack.
    Imported,
    /// It lacks something that it was meant to hold.
    Incomplete {
        /// The first thing that is missing.
        first: &'a Finding,
        /// How many more findings say that something is missing.
        others: usize,
    },
}

impl Completeness<'_> {
    /// Whether the trace lacks nothing that it was meant to hold.
    pub fn is_complete(&self) -> bool {
        !matches!(self, Self::Incomplete { .. })
    }
}

impl fmt::Display for Completeness<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Complete => out.write_str("complete"),
            Self::AsRequested => out.write_str("complete, apart from what was left out on request"),
            Self::Imported => out.write_str("imported, and as complete as its source"),
            Self::Incomplete { first, others } => out.write_str(&incomplete(first, others)),
        }
    }
}

/// The verdict on a trace that lacks `first` and some other things.
fn incomplete(first: &dyn fmt::Display, others: usize) -> String {
    match others {
        0 => format!("INCOMPLETE: {first}"),
        _ => format!("INCOMPLETE: {first}; and {others} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn findings(all: impl IntoIterator<Item = Finding>) -> Findings {
        let in_first_process = |finding| Located {
            process: Some(0),
            finding,
        };
        Findings::new(all.into_iter().map(in_first_process).collect())
    }

    fn untraced(notice: &str) -> Finding {
        Finding::Untraced {
            notice: notice.into(),
        }
    }

    fn headlines(findings: &Findings) -> Vec<Finding> {
        findings
            .headlines()
            .map(|located| located.finding.clone())
            .collect()
    }

    /// Checks the verdict, and that the items give the same one.
    #[track_caller]
    fn assert_verdict(findings: &Findings, expected: &str) {
        let items: Vec<Item> = findings.iter().map(Item::from).collect();
        assert_eq!(findings.completeness().to_string(), expected);
        assert_eq!(verdict(&items), expected);
        assert_eq!(
            findings.completeness().is_complete(),
            !expected.starts_with("INCOMPLETE")
        );
    }

    #[test]
    fn notes_leave_a_trace_complete() {
        let paused = Finding::Paused { count: 1 };
        let imported = Finding::Imported {
            tool: "rocprofv3".into(),
        };

        assert_verdict(&findings([]), "complete");
        assert_verdict(&findings([Finding::StillRunning]), "complete");
        assert_verdict(
            &findings([paused.clone()]),
            "complete, apart from what was left out on request",
        );
        assert_verdict(
            &findings([paused, imported]),
            "imported, and as complete as its source",
        );
    }

    #[test]
    fn the_verdict_quotes_the_first_missing_thing() {
        let kernels = Finding::UnfinishedKernels { count: 2 };
        let copies = Finding::UnfinishedCopies { count: 1 };

        assert_verdict(
            &findings([Finding::AbnormalEnd, kernels.clone()]),
            "INCOMPLETE: 2 kernels unfinished",
        );
        assert_verdict(
            &findings([kernels, copies]),
            "INCOMPLETE: 2 kernels unfinished; and 1 more",
        );
    }

    #[test]
    fn a_stopped_recording_comes_before_its_effects() {
        let stopped = Finding::RecordingStopped {
            notice: "recording stopped: a fault".into(),
        };
        assert_verdict(
            &findings([Finding::UnfinishedKernels { count: 2 }, stopped]),
            "INCOMPLETE: recording stopped: a fault; and 1 more",
        );
    }

    #[test]
    fn headlines_are_the_notices_and_skew_that_the_verdict_does_not_quote() {
        let skew = Finding::ClockSkew {
            gpu: Some("03:00.0".into()),
            kernels: 1,
            copies: 0,
            largest_lead: 5,
        };
        let lost = Finding::LostCalls { count: 1 };

        let quoted_notice = findings([untraced("first"), untraced("second"), lost.clone()]);
        assert_eq!(headlines(&quoted_notice), [untraced("second")]);

        let hidden_notice = findings([lost, untraced("first")]);
        assert_eq!(headlines(&hidden_notice), [untraced("first")]);

        assert_eq!(headlines(&findings([skew.clone()])), [skew]);
    }
}
