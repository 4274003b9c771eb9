//! Turns the order in which kernels were submitted into the order in which they started.
//!
//! No kernel starts before it is submitted, so each waits here only until the submissions have
//! passed its start.

use std::collections::{BTreeMap, VecDeque};

/// The most kernels that wait.
const WAITING_LIMIT: usize = 1 << 16;

pub(in crate::answers) struct StartOrder<T> {
    /// How many kernels have arrived.
    arrivals: u64,
    /// Those that arrived in the order of their starts, as most do, each after its start.
    in_order: VecDeque<(u64, T)>,
    /// The others, by start and then by arrival.
    out_of_order: BTreeMap<(u64, u64), T>,
    /// The most that a kernel has seemed to start before its submission, through clock skew. Kernels
    /// wait that much longer.
    largest_lead: u64,
    /// No kernel that is still to come starts before this.
    settled_until: u64,
}

impl<T> Default for StartOrder<T> {
    fn default() -> Self {
        Self {
            arrivals: 0,
            in_order: VecDeque::new(),
            out_of_order: BTreeMap::new(),
            largest_lead: 0,
            settled_until: 0,
        }
    }
}

impl<T> StartOrder<T> {
    /// Takes in the next kernel in the order of submission.
    #[inline]
    pub fn push(&mut self, submitted: u64, start: u64, kernel: T) {
        self.largest_lead = self.largest_lead.max(submitted.saturating_sub(start));
        self.settled_until = submitted.saturating_sub(self.largest_lead);
        self.arrivals += 1;

        let last = self.in_order.back();
        if last.is_none_or(|(last_start, _)| *last_start <= start) {
            self.in_order.push_back((start, kernel));
        } else {
            self.out_of_order.insert((start, self.arrivals), kernel);
        }
    }

    /// No more kernels will come.
    pub fn close(&mut self) {
        self.settled_until = u64::MAX;
    }

    /// Takes out the kernel that started first, if none can come before it or too many wait.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let is_full = self.in_order.len() + self.out_of_order.len() > WAITING_LIMIT;
        let is_due = |start: u64| is_full || start < self.settled_until || self.is_closed();
        let in_order_start = self.in_order.front().map(|(start, _)| *start);

        if let Some((&(start, _arrival), _)) = self.out_of_order.first_key_value()
            && in_order_start.is_none_or(|other| start < other)
        {
            if !is_due(start) {
                return None;
            }
            return self.out_of_order.pop_first().map(|(_, kernel)| kernel);
        }
        if !is_due(in_order_start?) {
            return None;
        }
        self.in_order.pop_front().map(|(_, kernel)| kernel)
    }

    fn is_closed(&self) -> bool {
        self.settled_until == u64::MAX
    }
}
