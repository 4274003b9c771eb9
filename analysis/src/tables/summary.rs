//! A survey as one value: the JSON of `summary`, and the data of the report.

use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::value::{Value, record};

use super::{COPIES, KERNELS, LAUNCHES, copy_row, kernel_row, launch_row};
use crate::answers::devices::DeviceUse;
use crate::answers::findings::{Findings, Item, Level, verdict};
use crate::answers::highlights::Highlight;
use crate::answers::idle::{Cause, Causes, GpuUse, IdleGap};
use crate::answers::ranks::{JobFindings, Stall};
use crate::answers::survey::{
    Activity, CopyUse, FunctionUse, LateRank, OpenCall, RangeUse, Survey,
};

/// The part of the overview that comes from the findings.
struct Judgement<'a> {
    is_complete: bool,
    verdict: String,
    items: Value<'a>,
}

impl Survey<'_> {
    /// All of the survey and its findings, as one object.
    pub fn overview(&self, findings: &Findings) -> Value<'_> {
        let completeness = findings.completeness();
        let items = findings.iter().map(|located| located.to_value(self.trace));
        let judgement = Judgement {
            is_complete: completeness.is_complete(),
            verdict: completeness.to_string(),
            items: Value::list(items),
        };
        survey_value(self, judgement, findings)
    }

    /// [`Self::overview`], from findings that are already in words.
    pub fn to_value<'a>(&'a self, items: &'a [Item]) -> Value<'a> {
        let judgement = Judgement {
            is_complete: items.iter().all(|item| item.level != Level::Missing),
            verdict: verdict(items),
            items: Value::list(items.iter().map(|item| item.to_value(self))),
        };
        survey_value(self, judgement, &self.findings())
    }
}

impl Item {
    /// The item as an object.
    pub fn to_value<'a>(&'a self, survey: &Survey) -> Value<'a> {
        self.clone().into_value(survey.trace)
    }
}

fn survey_value<'a>(
    survey: &'a Survey,
    judgement: Judgement<'a>,
    findings: &Findings,
) -> Value<'a> {
    let trace = survey.trace;
    let devices = survey.devices();
    let names = ShortNames::new(&[trace]);
    let job = survey.job().map(|job| job.findings(&names));
    let highlights = survey.highlights(findings, &devices, &names, job.as_ref());
    let stalls = job.iter().flat_map(|job| &job.stalls);
    let commands = trace
        .commands()
        .into_iter()
        .map(|words| Value::list(words.iter().map(String::as_str)));
    let kernels = survey
        .kernels
        .iter()
        .map(|kernel| KERNELS.object(kernel_row(kernel)));
    let ranges = survey
        .ranges
        .iter()
        .map(|(name, range_use)| range_value(name, range_use));

    record! {
        commands: Value::list(commands),
        complete: judgement.is_complete,
        verdict: judgement.verdict,
        virtual_gpu: trace.virtual_driver().is_some(),
        alignment: trace.alignment(),
        start_ns: trace.origin(),
        calls: survey.sum(|activity| activity.calls),
        launches: survey.sum(|activity| activity.launches),
        copies: survey.sum(|activity| activity.transfers),
        latest_rank: survey.late_rank().map(late_rank_value),
        processes: Value::list(survey.processes.iter().map(process_value)),
        kernels: Value::list(kernels),
        functions: Value::list(survey.function_uses().map(function_value)),
        directions: Value::list(survey.copy_uses().map(direction_value)),
        ranges: Value::list(ranges),
        items: judgement.items,
        highlights: Value::list(highlights.into_iter().map(highlight_value)),
        devices: Value::list(devices.iter().map(device_value)),
        idle_by_cause: causes_value(&survey.idle_causes()),
        straggler: job.as_ref().and_then(straggler_value),
        stalls: Value::list(stalls.map(stall_value)),
        job: job.as_ref().map(job_value),
    }
}

fn straggler_value<'a>(job: &JobFindings) -> Option<Value<'a>> {
    let straggler = job.verdict.straggler()?;
    Some(record! {
        rank: straggler.rank,
        cost_ns: straggler.cost,
        cause: straggler.cause.key(),
        also: Value::list(straggler.also.iter().copied()),
        text: job.verdict_text.clone(),
    })
}

fn stall_value<'a>(stall: &Stall) -> Value<'a> {
    record! {
        cause: stall.cause,
        ranks: Value::list(stall.ranks.iter().copied()),
        other_ranks: Value::list(stall.others.iter().copied()),
        text: stall.text.clone(),
    }
}

fn job_value<'a>(job: &JobFindings) -> Value<'a> {
    record! {
        verdict: job.verdict.key(),
        text: job.verdict_text.clone(),
        missing_ranks: Value::list(job.missing_ranks.iter().copied()),
        caveats: Value::list(job.caveats.iter().cloned()),
    }
}

fn highlight_value<'a>(highlight: Highlight) -> Value<'a> {
    record! {
        topic: highlight.topic,
        text: highlight.text,
        command: Value::list(highlight.command),
    }
}

fn device_value<'a>(device_use: &DeviceUse<'a>) -> Value<'a> {
    let pids = device_use.processes.iter().map(|process| process.about.pid);
    record! {
        device: device_use.device.name.as_str(),
        target: device_use.device.target.as_str(),
        pids: Value::list(pids),
        busy_ns: device_use.busy,
        idle_ns: device_use.surely_idle(),
        not_recorded_ns: device_use.not_recorded,
        first_start_ns: device_use.period.start,
        last_end_ns: device_use.period.end,
    }
}

fn causes_value<'a>(causes: &Causes<'a>) -> Value<'a> {
    let shares = causes.by_time().into_iter();
    Value::fields(shares.map(|share| (share.cause.key(), share.time.into())))
}

fn late_rank_value<'a>(late: LateRank) -> Value<'a> {
    record! {
        rank: late.rank,
        lag_ns: late.lag,
    }
}

fn function_value(function: FunctionUse<'_>) -> Value<'_> {
    record! {
        name: function.name,
        calls: function.times.count,
        total_ns: function.times.total,
        max_ns: function.times.max,
    }
}

fn direction_value<'a>(copies: CopyUse) -> Value<'a> {
    record! {
        direction: copies.direction,
        count: copies.times.count,
        bytes: copies.bytes,
        total_ns: copies.times.total,
    }
}

fn range_value<'a>(name: &'a str, range_use: &RangeUse) -> Value<'a> {
    record! {
        name: name,
        count: range_use.count,
        host_ns: range_use.host.total,
        launches: range_use.kernels.count,
        kernel_ns: range_use.kernels.total,
        copies: range_use.copies.count,
        copy_ns: range_use.copies.total,
    }
}

fn process_value<'a>(activity: &'a Activity) -> Value<'a> {
    let process = activity.process;
    let gpus = activity
        .gpus
        .iter()
        .map(|(index, gpu_use)| gpu_value(process, *index, gpu_use));
    let unfinished_kernels = activity
        .unfinished_queues()
        .flat_map(|queue| queue.first)
        .map(|launch| LAUNCHES.object(launch_row(launch)));
    let unfinished_copies = activity
        .unfinished_copies()
        .first
        .iter()
        .map(|copy| COPIES.object(copy_row(copy)));

    record! {
        pid: process.about.pid,
        host: process.about.host.as_str(),
        rank: process.rank(),
        program: process.program(),
        state: activity.state().name(),
        runtimes: runtimes_value(process),
        calls: activity.calls,
        launches: activity.launches,
        copies: activity.transfers,
        blocking_ns: activity.blocked(),
        peak_memory: activity.peak_memory(),
        gpus: Value::list(gpus),
        open_calls: Value::list(activity.open_calls.iter().map(open_call_value)),
        unfinished_kernels: activity.unfinished_kernels(),
        first_unfinished_kernels: Value::list(unfinished_kernels),
        first_unfinished_copies: Value::list(unfinished_copies),
    }
}

fn runtimes_value(process: &Process) -> Value<'_> {
    Value::list(process.runtimes.iter().map(|runtime| {
        record! {
            api: runtime.api.as_str(),
            path: runtime.path.as_str(),
            route: runtime.route.as_str(),
        }
    }))
}

fn open_call_value(call: &OpenCall) -> Value<'_> {
    record! {
        tid: call.tid,
        depth: call.depth,
        start_ns: call.start,
        call: call.signature.as_str(),
    }
}

fn gpu_value<'a>(process: &'a Process, index: u32, gpu_use: &GpuUse<'a>) -> Value<'a> {
    let period = gpu_use.period();
    record! {
        gpu: index,
        target: process.gpu(index).map(|agent| agent.target.as_str()),
        busy_ns: gpu_use.busy,
        idle_ns: gpu_use.surely_idle(),
        first_start_ns: period.map(|period| period.start),
        last_end_ns: period.map(|period| period.end),
        median_delay_ns: gpu_use.delays.median(),
        max_delay_ns: gpu_use.delays.max(),
        gaps: Value::list(gpu_use.longest_gaps().iter().map(gap_value)),
        device: process.device(index).map(|device| device.name.as_str()),
        not_recorded_ns: gpu_use.not_recorded(),
        idle_by_cause: causes_value(&gpu_use.causes),
    }
}

fn gap_value<'a>(gap: &IdleGap<'a>) -> Value<'a> {
    let call = match gap.main_cause() {
        Cause::Call(function) => Some(function),
        _ => None,
    };
    record! {
        start_ns: gap.start,
        length_ns: gap.length,
        call: call,
        waited_on: gap.waited_on(),
        next: gap.next,
        causes: causes_value(&gap.causes),
    }
}
