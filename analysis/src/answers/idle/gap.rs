//! Single gaps between kernels.

use std::cmp::Reverse;

use hsatap_trace::units;

use super::cause::{Cause, Causes, Share};

/// A second cause is named if it has one part in this many of a gap.
const NAMED_PARTS: u64 = 10;

/// A time in which no kernel ran, and which is on record.
#[derive(Clone)]
#[non_exhaustive]
pub struct IdleGap<'t> {
    /// When it began.
    pub start: u64,
    /// How long it lasted.
    pub length: u64,
    /// The symbol of the next kernel.
    pub next: Option<&'t str>,
    /// Its time by cause.
    pub causes: Causes<'t>,
    /// Whether the next kernel was submitted before its middle, if that is known.
    pub(super) was_queued: Option<bool>,
}

impl<'t> IdleGap<'t> {
    /// The cause that took most of it.
    pub fn main_cause(&self) -> Cause<'t> {
        let shares = self.causes.by_time();
        shares.first().map_or(Cause::Unknown, |share| share.cause)
    }

    /// Its one or two largest causes, in words.
    pub fn waited_on(&self) -> String {
        let shares = self.causes.by_time();
        match shares.get(1) {
            Some(Share { cause, time }) if *time >= self.length / NAMED_PARTS => {
                format!(
                    "{}, and {cause} ({})",
                    self.main_cause(),
                    units::time(*time)
                )
            }
            _ => self.main_cause().to_string(),
        }
    }
}

/// The longest gaps of one GPU.
pub(super) struct LongestGaps<'t> {
    limit: usize,
    /// Up to twice the limit, so that they are seldom sorted.
    gaps: Vec<IdleGap<'t>>,
    /// No gap of this length or less can be among the longest.
    length_to_beat: u64,
}

impl Default for LongestGaps<'_> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<'t> LongestGaps<'t> {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            gaps: Vec::new(),
            length_to_beat: if limit == 0 { u64::MAX } else { 0 },
        }
    }

    #[inline]
    pub fn wants(&self, length: u64) -> bool {
        length > self.length_to_beat
    }

    pub fn push(&mut self, gap: IdleGap<'t>) {
        self.gaps.push(gap);
        if self.gaps.len() / 2 >= self.limit {
            self.trim();
            self.length_to_beat = self.gaps.last().map_or(0, |gap| gap.length);
        }
    }

    /// Keeps only the longest, and puts the very longest first.
    pub fn trim(&mut self) {
        self.gaps.sort_by_key(|gap| Reverse(gap.length));
        self.gaps.truncate(self.limit);
    }

    pub fn all(&self) -> &[IdleGap<'t>] {
        &self.gaps
    }
}

/// A time in which no kernel ran. [`IdleGap`] says more about it.
#[derive(Clone, Copy)]
pub struct Gap<'t> {
    /// When it began.
    pub start: u64,
    /// How long it lasted.
    pub length: u64,
    /// The symbol of the kernel that ended it.
    pub next: Option<&'t str>,
    /// Whether that kernel was already queued for most of it.
    pub queued: Option<bool>,
    /// The function on that kernel's thread that took most of it, and how much.
    pub call: Option<(&'t str, u64)>,
}

impl<'t> From<&IdleGap<'t>> for Gap<'t> {
    fn from(gap: &IdleGap<'t>) -> Self {
        let as_call = |share: Share<'t>| match share.cause {
            Cause::Call(function) => Some((function, share.time)),
            _ => None,
        };
        Self {
            start: gap.start,
            length: gap.length,
            next: gap.next,
            queued: gap.was_queued,
            call: gap.causes.by_time().into_iter().find_map(as_call),
        }
    }
}

impl Gap<'_> {
    /// What it waited on, in words. [`IdleGap::waited_on`] tells more causes apart.
    pub fn cause(&self) -> String {
        match (self.queued, self.call) {
            (None, _) => "unknown: the files lack the launch call".into(),
            (Some(true), _) => "the kernel was already submitted".into(),
            (_, Some((function, time))) if time >= self.length / 2 => {
                format!("{function} ({})", units::time(time))
            }
            _ => "the host had not submitted the kernel".into(),
        }
    }
}
