//! The outermost calls of one thread, so that a gap can be explained when its kernels have ended.

use std::collections::VecDeque;

use hsatap_trace::launch::Span;

use super::Period;

/// How many calls are kept one by one.
const RECENT_LIMIT: usize = 1 << 15;
/// How many of them are summed up at a time.
const BATCH_LEN: usize = RECENT_LIMIT / 2;
/// A call that takes more than one part in this many of its batch's time is not summed up.
const LONG_CALL_PARTS: u64 = 64;

/// Both lists are in the order of their ends.
#[derive(Default)]
pub(super) struct CallLog<'t> {
    /// For each batch of older calls: its long calls, and a sum of the others for each function.
    summed: Vec<Span<'t>>,
    recent: VecDeque<Span<'t>>,
}

impl<'t> CallLog<'t> {
    #[inline(always)]
    pub fn push(&mut self, call: Span<'t>) {
        if self.recent.len() == RECENT_LIMIT {
            self.sum_oldest();
        }
        self.recent.push_back(call);
    }

    #[inline(never)]
    fn sum_oldest(&mut self) {
        let batch = Period {
            start: self.recent[0].start,
            end: self.recent[BATCH_LEN - 1].end,
        };
        let mut sums: Vec<Span> = Vec::new();
        for call in self.recent.drain(..BATCH_LEN) {
            let is_same = |sum: &&mut Span| std::ptr::eq(sum.function, call.function);
            if call.total > batch.length() / LONG_CALL_PARTS {
                self.summed.push(call);
            } else if let Some(sum) = sums.iter_mut().find(is_same) {
                sum.total += call.total;
            } else {
                sums.push(Span {
                    start: batch.start,
                    end: batch.end,
                    ..call
                });
            }
        }
        self.summed.extend(sums);
    }

    /// Gives `visit` the calls that overlap a period, each with its time within the period.
    #[inline]
    pub fn visit(&self, period: Period, mut visit: impl FnMut(&Span<'t>, u64)) {
        let first_summed = self.summed.partition_point(|span| span.end <= period.start);
        for span in &self.summed[first_summed..] {
            // The calls of a sum are taken to be spread evenly.
            let whole = period_of(span);
            let part = whole.within(period).length();
            if part > 0 {
                let share = part as f64 / whole.length() as f64;
                visit(span, (span.total as f64 * share) as u64);
            }
        }

        let first_recent = self.recent.partition_point(|call| call.end <= period.start);
        for call in self.recent.range(first_recent..) {
            if call.start >= period.end {
                break;
            }
            visit(call, period_of(call).within(period).length());
        }
    }
}

fn period_of(span: &Span) -> Period {
    Period {
        start: span.start,
        end: span.end,
    }
}
