//! How much of its past a process keeps.

use std::time::Duration;

use super::{KEEP_LAST_MINIMUM, parse_duration, parse_size};

/// Events are dropped in steps that follow the clock's readings, of which there is one a second.
const SHORTEST_TIME: Duration = Duration::from_secs(1);

/// The value of `HSATAP_KEEP_LAST`. With both limits, events go as soon as they are past either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// The most bytes in all segments.
    pub bytes: Option<u64>,
    /// For how long events are kept.
    pub time: Option<Duration>,
}

impl Retention {
    /// Parses a size, a time, or both with a comma between them.
    ///
    /// What can be a size is one, as it was before there were times: `5m` is 5 MiB, and `5min` a time.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut retention = Self::default();
        for part in text.split(',').map(str::trim) {
            let was_given = match (parse_size(part), parse_duration(part)) {
                (Ok(..KEEP_LAST_MINIMUM), _) => {
                    return Err(format!(
                        "`{part}` is less than the minimum, 1MB; a time needs its unit, as in 30s"
                    ));
                }
                (Ok(bytes), _) => retention.bytes.replace(bytes).is_some(),
                (_, Ok(time)) if time < SHORTEST_TIME => {
                    return Err(format!("`{part}` is less than the minimum, 1s"));
                }
                (_, Ok(time)) => retention.time.replace(time).is_some(),
                _ => {
                    return Err(format!(
                        "`{part}` is not a size such as 500MB or 2GiB, nor a time such as 30s or 5min"
                    ));
                }
            };
            if was_given {
                return Err(format!(
                    "`{text}` has more than one size, or more than one time"
                ));
            }
        }
        Ok(retention)
    }

    /// Whether anything is ever dropped.
    pub fn is_limited(&self) -> bool {
        self.bytes.is_some() || self.time.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_stays_a_size_and_a_time_needs_a_unit_of_its_own() {
        let parsed = |text| {
            let retention = Retention::parse(text).unwrap();
            (retention.bytes, retention.time.map(|time| time.as_secs()))
        };
        assert_eq!(parsed("5m"), (Some(5 << 20), None));
        assert_eq!(parsed("5MIN"), (None, Some(300)));
        assert_eq!(parsed("90s, 2GB"), (Some(2_000_000_000), Some(90)));
        for wrong in ["60", "10ms", "1GB,2GB", "soon", "5s,"] {
            assert!(Retention::parse(wrong).is_err(), "{wrong}");
        }
    }
}
