//! What makes `hsatap record` take a snapshot.

use std::time::Duration;

use super::{glob_matches, parse_duration};

/// For how long work must have made no progress, if `stuck` is given no time.
const USUAL_STUCK_TIME: Duration = Duration::from_secs(60);

/// ROCTx ranges that last too long.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlowRange {
    /// A part of their names, or a pattern for the whole.
    pub pattern: String,
    /// The longest that one may last.
    pub limit: Duration,
}

impl SlowRange {
    /// Whether it is about the ranges with this name.
    pub fn matches(&self, name: &str) -> bool {
        name.contains(&self.pattern) || glob_matches(&self.pattern, name)
    }
}

/// The value of `HSATAP_SNAPSHOT_ON`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Triggers {
    /// Whether a GPU memory fault does.
    pub fault: bool,
    /// For how long work must have made no progress.
    pub stuck: Option<Duration>,
    /// The ranges that do.
    pub ranges: Vec<SlowRange>,
}

impl Triggers {
    /// Parses a list such as `fault,stuck=30s,range=2s,range:decode=200ms`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut triggers = Self::default();
        for item in text
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
        {
            let (subject, limit) = match item.rsplit_once('=') {
                Some((subject, time)) => (subject.trim(), Some(parse_duration(time)?)),
                None => (item, None),
            };
            let (kind, pattern) = subject.split_once(':').unwrap_or((subject, ""));
            match (kind.to_lowercase().as_str(), pattern, limit) {
                ("fault", "", None) => triggers.fault = true,
                ("stuck", "", _) => triggers.stuck = limit.or(Some(USUAL_STUCK_TIME)),
                ("range", _, Some(limit)) => triggers.ranges.push(SlowRange {
                    pattern: pattern.into(),
                    limit,
                }),
                _ => {
                    return Err(format!(
                        "`{item}` is not one of fault, stuck, stuck=TIME, range=TIME and range:NAME=TIME"
                    ));
                }
            }
        }
        Ok(triggers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triggers_are_read_as_people_type_them() {
        let triggers = Triggers::parse("Fault, stuck ,range:aten::mm=5ms,").unwrap();
        assert!(triggers.fault);
        assert_eq!(triggers.stuck, Some(USUAL_STUCK_TIME));
        assert_eq!(triggers.ranges[0].limit, Duration::from_millis(5));
        assert!(triggers.ranges[0].matches("aten::mm_out"));
        assert!(!triggers.ranges[0].matches("aten::add"));
        for wrong in ["range", "fault=1s", "stuck=soon", "crash"] {
            assert!(Triggers::parse(wrong).is_err(), "{wrong}");
        }
    }
}
