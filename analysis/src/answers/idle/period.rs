//! Stretches of time.

/// A stretch of time, in nanoseconds on the trace's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// When it began.
    pub start: u64,
    /// When it ended.
    pub end: u64,
}

impl Period {
    /// All of time.
    pub const ALL: Self = Self {
        start: 0,
        end: u64::MAX,
    };

    /// How long it lasted. That is 0 if it ends before it begins.
    #[inline]
    pub fn length(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// Whether a moment is in it, or at either of its ends.
    #[inline]
    pub fn contains(self, time: u64) -> bool {
        (self.start..=self.end).contains(&time)
    }

    /// The part of it that lies within another.
    #[inline]
    pub fn within(self, other: Self) -> Self {
        Self {
            start: self.start.max(other.start),
            end: self.end.min(other.end),
        }
    }
}

/// The time that some periods cover together.
#[derive(Clone, Copy, Default)]
pub(in crate::answers) struct Coverage {
    /// From the first start to the last end.
    pub span: Option<Period>,
    /// The time that two share counts once.
    pub covered: u64,
}

impl Coverage {
    /// Takes in the next period in the order of their starts, and returns the gap before it.
    #[inline]
    pub fn add(&mut self, period: Period) -> Period {
        let span = self.span.get_or_insert(Period {
            start: period.start,
            end: period.start,
        });
        let gap = Period {
            start: span.end,
            end: period.start,
        };
        self.covered += period.end.saturating_sub(period.start.max(span.end));
        span.end = span.end.max(period.end);
        gap
    }
}
