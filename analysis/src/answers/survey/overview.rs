//! A survey as one value: the JSON of `summary`, and the data of the report.

use hsatap_trace::value::{Value, record};

use super::{Activity, GpuUse, Item, Level, Survey, verdict};
use crate::tables::{COPIES, KERNELS, LAUNCHES, copy_row, kernel_row, launch_row};

impl Item {
    /// The item as an object.
    pub fn to_value<'a>(&'a self, survey: &Survey) -> Value<'a> {
        let pid = self
            .process
            .map(|index| survey.trace.processes[index].about.pid);
        record! { level: self.level.name(), kind: self.kind, pid: pid, text: &*self.text }
    }
}

fn gpu<'a>(activity: &Activity<'a>, index: u32, used: &GpuUse<'a>) -> Value<'a> {
    let gaps = used.gaps.iter().map(|gap| {
        let call = gap.call.filter(|(_, time)| gap.queued == Some(false) && *time >= gap.length / 2).map(|call| call.0);
        record! { start_ns: gap.start, length_ns: gap.length, call: call, waited_on: gap.cause(), next: gap.next }
    });
    record! {
        gpu: index,
        target: activity.process.gpu(index).map(|agent| &*agent.target),
        busy_ns: used.busy,
        idle_ns: used.idle(),
        first_start_ns: used.span.map(|span| span.0),
        last_end_ns: used.span.map(|span| span.1),
        median_delay_ns: used.delays.median(),
        max_delay_ns: used.delays.max(),
        gaps: Value::list(gaps),
    }
}

fn process<'a>(activity: &'a Activity) -> Value<'a> {
    let process = activity.process;
    let open = activity.open_calls.iter().map(|call| record! { tid: call.tid, depth: call.depth, start_ns: call.start, call: &*call.signature });
    let unfinished = activity.unfinished.values().flat_map(|queue| &queue.1);
    let runtimes = process.runtimes.iter().map(
        |runtime| record! { api: &*runtime.api, path: &*runtime.path, route: &*runtime.route },
    );
    record! {
        pid: process.about.pid,
        host: &*process.about.host,
        rank: process.rank(),
        program: process.program(),
        state: if process.is_alive() { "running" } else if process.has_exited() { "exited" } else { "cut short" },
        runtimes: Value::list(runtimes),
        calls: activity.calls,
        launches: activity.launches,
        copies: activity.transfers,
        blocking_ns: activity.blocked(),
        peak_memory: activity.peak_memory(),
        gpus: Value::list(activity.gpus.iter().map(|(index, used)| gpu(activity, *index, used))),
        open_calls: Value::list(open),
        unfinished_kernels: activity.unfinished_kernels(),
        first_unfinished_kernels: Value::list(unfinished.map(|launch| LAUNCHES.object(launch_row(launch)))),
        first_unfinished_copies: Value::list(activity.unfinished_transfers.1.iter().map(|copy| COPIES.object(copy_row(copy)))),
    }
}

impl Activity<'_> {
    /// The most device memory that the program held, if every allocation is on record.
    pub fn peak_memory(&self) -> Option<u64> {
        self.process
            .has_every_allocation()
            .then_some(self.outcome.memory.peak)
    }

    /// How long its threads waited for the GPU, if it has any calls.
    pub fn blocked(&self) -> Option<u64> {
        (self.calls > 0).then_some(self.blocking)
    }

    /// When its first kernel started and its last one ended.
    pub fn span(&self) -> Option<(u64, u64)> {
        self.gpus
            .values()
            .filter_map(|gpu| gpu.span)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
}

impl Survey<'_> {
    /// The rank whose kernels ended last, and how long after the median of the other ranks'.
    pub fn latest_rank(&self) -> Option<(u32, u64)> {
        let ends = self
            .processes
            .iter()
            .filter_map(|activity| Some((activity.span()?.1, activity.process.rank()?)));
        let mut ends: Vec<(u64, u32)> = ends.collect();
        ends.sort_unstable();
        let (last, rank) = ends.pop()?;
        ends.retain(|other| other.1 != rank);
        Some((rank, last - ends.get(ends.len() / 2)?.0))
    }

    /// All of it.
    pub fn to_value<'a>(&'a self, items: &'a [Item]) -> Value<'a> {
        let functions = self.functions.iter().map(|(name, tally)| record! { name: *name, calls: tally.count, total_ns: tally.total, max_ns: tally.max });
        let transfers = self.transfers.iter().map(|(direction, (bytes, times))| {
            record! { direction: *direction, count: times.count, bytes: *bytes, total_ns: times.total }
        });
        let ranges = self.ranges.iter().map(|(name, used)| {
            record! {
                name: &**name,
                count: used.count,
                host_ns: used.host.total,
                launches: used.kernels.count,
                kernel_ns: used.kernels.total,
                copies: used.copies.count,
                copy_ns: used.copies.total,
            }
        });
        record! {
            commands: Value::list(self.trace.commands().into_iter().map(|words| Value::list(words.iter().map(String::as_str)))),
            complete: items.iter().all(|item| item.level != Level::Missing),
            verdict: verdict(items),
            virtual_gpu: self.trace.virtual_driver().is_some(),
            alignment: self.trace.alignment(),
            start_ns: self.trace.origin(),
            calls: self.sum(|activity| activity.calls),
            launches: self.sum(|activity| activity.launches),
            copies: self.sum(|activity| activity.transfers),
            latest_rank: self.latest_rank().map(|(rank, lag)| record! { rank: rank, lag_ns: lag }),
            processes: Value::list(self.processes.iter().map(process)),
            kernels: Value::list(self.kernels.iter().map(|kernel| KERNELS.object(kernel_row(kernel)))),
            functions: Value::list(functions),
            directions: Value::list(transfers),
            ranges: Value::list(ranges),
            items: Value::list(items.iter().map(|item| item.to_value(self))),
        }
    }
}
