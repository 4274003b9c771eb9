//! Chrome's JSON in Kineto's dialect, which HolisticTraceAnalysis reads.

use std::fmt::Display;
use std::io::{self, Write};

use hsatap_trace::error::Result;
use hsatap_trace::launch::{Ending, Origin};
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;
use hsatap_trace::transfer::{Blit, Transfer};
use hsatap_trace::value::{Value, record};
use hsatap_trace::walk::{Calls, Event};
use rustc_hash::FxHashMap;

use super::id_offset;
use crate::filter::Filter;

/// Each process's GPUs get IDs of their own, below any real process's.
const GPUS_PER_PROCESS: u64 = 16;

struct Writer<'a, W> {
    out: &'a mut W,
    origin: u64,
    /// The GPU's ID in the file, and the stream or queue. Readers take only streams from 1 for GPU work.
    streams: FxHashMap<(u64, u64), u64>,
    separator: &'static str,
}

fn micros(nanoseconds: u64) -> impl Display {
    struct Micros(u64);
    impl Display for Micros {
        fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
        }
    }
    Micros(nanoseconds)
}

impl<W: Write> Writer<'_, W> {
    /// `head` is the members before the name.
    fn event(
        &mut self,
        head: std::fmt::Arguments,
        name: &str,
        (pid, tid): (u64, u64),
        args: &Value,
    ) -> io::Result<()> {
        write!(
            self.out,
            "{}{{{head},\"pid\":{pid},\"tid\":{tid},\"name\":",
            std::mem::replace(&mut self.separator, ",\n")
        )?;
        serde_json::to_writer(&mut *self.out, name)?;
        self.out.write_all(b",\"args\":")?;
        serde_json::to_writer(&mut *self.out, args)?;
        self.out.write_all(b"}")
    }

    fn slice(
        &mut self,
        category: &str,
        name: &str,
        place: (u64, u64),
        (start, end): (u64, u64),
        args: &Value,
    ) -> io::Result<()> {
        let (at, length) = (
            micros(start.saturating_sub(self.origin)),
            micros(end.saturating_sub(start)),
        );
        self.event(
            format_args!("\"ph\":\"X\",\"cat\":\"{category}\",\"ts\":{at},\"dur\":{length}"),
            name,
            place,
            args,
        )
    }

    fn label(&mut self, what: &str, place: (u64, u64), name: String) -> io::Result<()> {
        self.event(
            format_args!("\"ph\":\"M\",\"ts\":0"),
            what,
            place,
            &record! { name: name },
        )
    }

    fn arrow(&mut self, phase: &str, id: u64, place: (u64, u64), time: u64) -> io::Result<()> {
        let at = micros(time.saturating_sub(self.origin));
        self.event(
            format_args!(
                "\"ph\":\"{phase}\",\"cat\":\"ac2g\",\"bp\":\"e\",\"id\":{id},\"ts\":{at}"
            ),
            "ac2g",
            place,
            &Value::Fields(Vec::new()),
        )
    }

    fn work(
        &mut self,
        host: Host,
        (category, name): (&str, &str),
        (gpu, queue): (u32, u32),
        origin: &Origin,
        ending: Ending,
        more: Value,
    ) -> io::Result<()> {
        let (Some(span), Value::Fields(more)) = (ending.span(), more) else {
            return Ok(());
        };
        let pid = host.first_gpu + u64::from(gpu);
        let (key, next) = (
            (pid, origin.stream.unwrap_or(!u64::from(queue))),
            self.streams.len() as u64 + 1,
        );
        let stream = *self.streams.entry(key).or_insert(next);
        if stream == next {
            let kind = if host.process.virtual_driver.is_some() {
                "virtual GPU"
            } else {
                "GPU"
            };
            self.label(
                "process_name",
                (pid, 0),
                format!("{kind} {gpu} of {}", host.process.label()),
            )?;
            self.label("thread_name", (pid, stream), format!("stream {stream}"))?;
        }
        let known = [
            ("device", gpu.into()),
            ("stream", stream.into()),
            ("correlation", origin.call.into()),
        ]
        .map(|(name, value)| (name.into(), value));
        self.slice(
            category,
            name,
            (pid, stream),
            span,
            &Value::fields(
                known
                    .into_iter()
                    .chain(more)
                    .filter(|field| field.1 != Value::Null),
            ),
        )?;
        let Some((call, (_, entered))) = origin.call.zip(origin.function) else {
            return Ok(());
        };
        self.arrow("s", call, host.thread(origin.tid), entered)
            .and_then(|()| self.arrow("f", call, (pid, stream), span.0))
    }
}

#[derive(Clone, Copy)]
struct Host<'a> {
    process: &'a Process,
    offset: u64,
    first_gpu: u64,
}

impl Host<'_> {
    fn thread(&self, tid: u32) -> (u64, u64) {
        (
            self.offset + u64::from(self.process.about.pid),
            self.offset + u64::from(tid),
        )
    }
}

fn copy_kind(copy: &Transfer) -> (&'static str, &'static str) {
    match copy.direction {
        Some("fill") => ("gpu_memset", "Memset (Device)"),
        Some("host_to_device") => ("gpu_memcpy", "Memcpy HtoD (Host -> Device)"),
        Some("device_to_host") => ("gpu_memcpy", "Memcpy DtoH (Device -> Host)"),
        Some("device_to_device") => ("gpu_memcpy", "Memcpy DtoD (Device -> Device)"),
        Some(_) => ("gpu_memcpy", "Memcpy HtoH (Host -> Host)"),
        None => ("gpu_memcpy", "Memcpy"),
    }
}

pub fn write(trace: &Trace, filter: &Filter, out: &mut impl Write) -> Result {
    let (chosen, names) = (
        Vec::from_iter(
            trace
                .processes
                .iter()
                .filter(|process| filter.process(process)),
        ),
        ShortNames::new(&[trace]),
    );
    let rank = chosen.first().and_then(|first| {
        first
            .rank()
            .filter(|rank| chosen.iter().all(|other| other.rank() == Some(*rank)))
    });
    let gpus = chosen
        .iter()
        .take(1)
        .flat_map(|process| &process.agents)
        .filter(|agent| agent.is_gpu);
    let gpus = Value::list(gpus.map(|gpu| record! { id: gpu.index, name: &*gpu.product, numSms: gpu.compute_units, warpSize: gpu.wave_size }));
    // Readers find the rank by a pattern that needs the space, and look only before the events.
    writeln!(
        out,
        "{{\"schemaVersion\": 1, \"distributedInfo\": {{\"rank\": {}}}, \"deviceProperties\": {},",
        rank.unwrap_or(0),
        gpus.to_cell()
    )?;
    let (origin, is_virtual) = (trace.origin(), trace.virtual_driver().is_some());
    writeln!(
        out,
        "\"virtualGpu\": {is_virtual}, \"displayTimeUnit\": \"ns\", \"baseTimeNanoseconds\": {origin}, \"traceEvents\": ["
    )?;
    let mut writer = Writer {
        out,
        origin,
        streams: FxHashMap::default(),
        separator: "",
    };
    for (place, process) in chosen.into_iter().enumerate() {
        let host = Host {
            process,
            offset: id_offset(trace, process),
            first_gpu: place as u64 * GPUS_PER_PROCESS,
        };
        writer.label("process_name", host.thread(0), process.label())?;
        trace.walk(process, Calls::ByEnd, |event| {
            Ok(match event {
                Event::Call(call) if filter.call(call) && call.function.api != "roctx" => {
                    let own = (call.depth == 0).then(|| ("correlation", call.id.into()));
                    let args = Value::fields(own.into_iter().chain([
                        ("arguments", Value::fields(call.args())),
                        ("result", call.result()),
                    ]));
                    let (category, span) = (
                        if call.depth == 0 {
                            "cuda_runtime"
                        } else {
                            "hsa_runtime"
                        },
                        (call.start, call.end.unwrap_or(call.start)),
                    );
                    let suffix = if call.end.is_some() {
                        ""
                    } else {
                        " (unfinished)"
                    };
                    writer.slice(
                        category,
                        &[&call.function.name, suffix].concat(),
                        host.thread(call.tid),
                        span,
                        &args,
                    )
                }
                // A copy that a kernel does is shown once, as a copy.
                Event::Launch(launch)
                    if filter.launch(launch, &names)
                        && (process.is_imported() || Blit::of(launch).is_none()) =>
                {
                    let more = Value::fields([
                        ("grid", Value::list(launch.workgroups())),
                        ("block", Value::list(launch.packet.workgroup)),
                        ("shared memory", launch.packet.lds.into()),
                    ]);
                    let place = (launch.gpu.map_or(0, |gpu| gpu.index), launch.queue());
                    writer.work(
                        host,
                        ("kernel", launch.name().unwrap_or(names.of(None))),
                        place,
                        &launch.origin,
                        launch.ending,
                        more,
                    )
                }
                Event::Transfer(copy) if filter.transfer(copy) => {
                    let more = Value::fields([
                        ("bytes", copy.bytes.into()),
                        ("memory bandwidth (GB/s)", copy.bandwidth().into()),
                    ]);
                    writer.work(
                        host,
                        copy_kind(copy),
                        (copy.gpus[1].or(copy.gpus[0]).unwrap_or(0), 0),
                        &copy.origin,
                        copy.ending,
                        more,
                    )
                }
                Event::Range(range) if filter.moment(range.tid, range.start) => {
                    let args = record! { closed: range.end.is_some() };
                    writer.slice(
                        "user_annotation",
                        &range.name,
                        host.thread(range.tid),
                        (range.start, range.end.unwrap_or(range.start)),
                        &args,
                    )
                }
                Event::Thread(tid, name) => writer.label(
                    "thread_name",
                    host.thread(tid),
                    format!("thread {tid} ({name})"),
                ),
                _ => Ok(()),
            }?)
        })?;
    }
    Ok(writer.out.write_all(b"\n]}\n")?)
}
