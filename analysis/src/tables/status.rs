//! The listing of `status`: a row for each process.

use std::time::Duration;

use hsatap_codeobj::demangle;
use hsatap_format::state::Counter;
use hsatap_trace::value::{Value, record};

use super::listing;
use crate::answers::status::Status;

listing! {
    /// A row for each process, with what it was doing at its latest pulse.
    pub const STATUS = "status";
    pub fn status_row<'a>(status: &'a Status, limit: Duration) {
        let vitals = &status.vitals;
        let pulse = status.pulse();
    } => {
        /// The ID of the process.
        pid Integer: vitals.about.pid,
        /// Its host.
        host Text: vitals.about.host.as_str(),
        /// Its rank under a launcher.
        rank Integer: status.rank(),
        /// One of `recording`, `paused`, `ended`, `dead`, `untraced` (the tracer failed), `snapshot` and `unknown`.
        state Text: status.condition().name(),
        /// Whether it has had work outstanding with no progress for `--stuck-after`, or null if that cannot be seen.
        stuck Flag: status.is_stuck(limit),
        /// How many of its threads are in a call.
        open_calls Integer: status.open_calls(),
        /// How many of its kernels have not finished.
        unfinished_kernels Integer: status.unfinished_kernels(),
        /// The age of its oldest unfinished kernel, copy or call, apart from HSA's own waits.
        oldest_ns Integer: status.oldest(),
        /// How many records and names could not be written.
        lost Integer: status.lost(),
        /// How many of its DMA copies have not finished.
        unfinished_copies Integer: status.unfinished_copies(),
        /// The longest that any of its work has gone with no progress.
        stalled_ns Integer: status.longest_stall().map(|stall| stall.length),
        /// The calls that it records in a second, over the last second or two.
        calls_per_s Real: status.rate(|totals| totals.calls),
        /// The same for launches.
        launches_per_s Real: status.rate(|totals| totals.launches),
        /// The same for DMA copies.
        copies_per_s Real: status.rate(|totals| totals.copies),
        /// The bytes of events that it has written, with those that were dropped since.
        written_bytes Integer: vitals.counter(Counter::EventsLen),
        /// The bytes that `--keep-last` has dropped.
        dropped_bytes Integer: vitals.counter(Counter::DroppedLen),
        /// How long ago its latest pulse was.
        pulse_age_ns Integer: status.pulse_age(),
        /// Each thread's outermost open call, with `tid`, `function`, `age_ns` and `range`.
        threads Nested: pulse.map(|_| threads_of(status)),
        /// Each queue that has unfinished work, with `queue` (0 for copies), `gpu`, `unfinished`, and the `name` and `age_ns` of the oldest.
        queues Nested: pulse.map(|_| queues_of(status)),
        /// The memory that the runtime holds on each GPU, with `gpu` and `bytes`.
        memory Nested: pulse.map(|pulse| {
            Value::list(pulse.memory.iter().map(|held| record! { gpu: held.gpu, bytes: held.bytes }))
        }),
    }
}

fn unless_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

fn threads_of(status: &Status) -> Value<'_> {
    Value::list(status.calls().iter().map(|call| {
        record! {
            tid: call.tid,
            function: call.function.as_str(),
            age_ns: status.age_of(call.start),
            range: unless_empty(&call.range),
        }
    }))
}

fn queues_of(status: &Status) -> Value<'_> {
    Value::list(status.backlogs().iter().map(|backlog| {
        record! {
            queue: backlog.queue,
            gpu: backlog.gpu.first().copied(),
            unfinished: backlog.count,
            name: unless_empty(&backlog.symbol).map(demangle),
            age_ns: status.age_of(backlog.submitted),
        }
    }))
}
