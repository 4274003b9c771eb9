//! Perfetto's native format: track events, with flows, arguments and a memory counter.

use std::fs::File;

use hsatap_trace::api::Role;
use hsatap_trace::call::Call;
use hsatap_trace::error::Result;
use hsatap_trace::launch::{Ending, Launch, Origin};
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;
use hsatap_trace::value::Value;
use hsatap_trace::walk::{Calls, Event};
use rustc_hash::FxHashMap;

use super::behind::{BLOCK_LEN, Behind};
use super::id_offset;
use super::protobuf::Message;
use crate::answers::gemms::{Gemms, describe};
use crate::exchange::lanes::{Lanes, gpu_track};
use crate::filter::Filter;

/// The numbers of the fields, from Perfetto's public `.proto` files.
mod field {
    pub const PACKET: u64 = 1;
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE: u64 = 10;
    pub const EVENT: u64 = 11;
    pub const INTERNED: u64 = 12;
    pub const SEQUENCE_FLAGS: u64 = 13;
    pub const DESCRIPTOR: u64 = 60;
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_ID: u64 = 10;
    pub const TRACK: u64 = 11;
    pub const NAME: u64 = 23;
    pub const COUNTER_VALUE: u64 = 30;
    pub const FLOW: u64 = 47;
    pub const LAST_OF_FLOW: u64 = 48;
    pub const EVENT_NAMES: u64 = 2;
    pub const ANNOTATION_NAMES: u64 = 3;
}

const BEGIN: u64 = 1;
const END: u64 = 2;
const INSTANT: u64 = 3;
const COUNTER: u64 = 4;
const STATE_IS_NEW: u64 = 1;
const STATE_IS_NEEDED: u64 = 2;
const UNIT_BYTES: u64 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    Process,
    Memory,
    Thread(u32),
    Pushed(u32),
    Started,
    /// A GPU, a stream, and a queue unless it is for copies.
    Gpu(Option<u32>, Option<u64>, Option<u32>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Op(u16),
    Kernel(u32),
}

struct Writer<'t> {
    trace: &'t Trace,
    process: &'t Process,
    out: Message,
    /// The fields of the event that is being made.
    event: Message,
    tracks: FxHashMap<(usize, Track, usize), u64>,
    lanes: Lanes<(usize, Track)>,
    /// Names that outlive the walk, by where they are.
    interned: FxHashMap<(u64, usize, usize), u64>,
    /// In this process: the words of each subject's latest event, and the fields that they made.
    repeats: FxHashMap<Subject, (Vec<u64>, Vec<u8>)>,
    /// In this process: the thread of the latest call, and its track.
    thread: Option<(u32, u64)>,
}

fn put_value(out: &mut Message, value: &Value) {
    match value {
        Value::Null => {}
        Value::Bool(value) => out.number(2, (*value).into()),
        Value::Uint(value) => out.number(3, *value),
        Value::Int(value) => out.number(4, *value as u64),
        Value::Float(value) => out.fixed(5, value.to_bits()),
        Value::Word(_) | Value::Text(_) => out.text(6, value.as_str().unwrap_or_default()),
        Value::Hex(value) => out.number(7, *value),
        Value::Fields(fields) => fields
            .iter()
            .filter(|field| field.1 != Value::Null)
            .for_each(|(name, value)| {
                out.nested(11, |out| {
                    out.text(10, name);
                    put_value(out, value);
                })
            }),
        Value::List(items) => items
            .iter()
            .for_each(|item| out.nested(12, |out| put_value(out, item))),
    }
}

impl<'t> Writer<'t> {
    #[inline(always)]
    fn packet(&mut self, fill: impl FnOnce(&mut Message)) {
        self.out.nested(field::PACKET, |packet| {
            packet.number(field::SEQUENCE, 1);
            fill(packet);
        });
    }

    #[inline]
    fn intern(&mut self, kind: u64, name: &str) -> u64 {
        let (key, id) = (
            (kind, name.as_ptr().addr(), name.len()),
            self.interned.len() as u64 + 1,
        );
        if let Some(known) = self.interned.get(&key) {
            return *known;
        }
        self.interned.insert(key, id);
        self.packet(|packet| {
            packet.nested(field::INTERNED, |data| {
                data.nested(kind, |entry| (entry.number(1, id), entry.text(2, name)).0)
            })
        });
        id
    }

    fn describe(&mut self, uuid: u64, track: Track, thread_name: Option<&str>) {
        let (process, offset) = (self.process, id_offset(self.trace, self.process));
        let (pid, parent) = (
            offset + u64::from(process.about.pid.max(1)),
            (track != Track::Process).then(|| self.track(Track::Process, 0)),
        );
        self.packet(|packet| {
            packet.nested(field::DESCRIPTOR, |out| {
                out.number(1, uuid);
                parent.inspect(|parent| out.number(5, *parent));
                match track {
                    Track::Process => out.nested(3, |out| {
                        (
                            out.number(1, pid),
                            out.text(6, &format!("{} on {}", process.label(), process.about.host)),
                        )
                            .0
                    }),
                    Track::Thread(tid) => out.nested(4, |out| {
                        out.number(1, pid);
                        out.number(2, offset + u64::from(tid));
                        thread_name.inspect(|name| out.text(5, name));
                    }),
                    Track::Memory => {
                        (
                            out.text(2, "device memory"),
                            out.nested(8, |counter| counter.number(3, UNIT_BYTES)),
                        )
                            .0
                    }
                    Track::Pushed(tid) => out.text(2, &format!("ranges of thread {tid}")),
                    Track::Started => out.text(2, "ranges"),
                    Track::Gpu(gpu, stream, queue) => {
                        out.text(2, &gpu_track(process, gpu, stream, queue))
                    }
                }
            })
        });
    }

    #[inline]
    fn track(&mut self, track: Track, lane: usize) -> u64 {
        let (key, uuid) = (
            (self.process.index, track, lane),
            self.tracks.len() as u64 + 1,
        );
        if let Some(known) = self.tracks.get(&key) {
            return *known;
        }
        self.tracks.insert(key, uuid);
        self.describe(uuid, track, None);
        uuid
    }

    /// `name` must outlive the walk.
    #[inline]
    fn annotate(&mut self, name: &str, value: &Value) {
        if *value != Value::Null {
            let id = self.intern(field::ANNOTATION_NAMES, name);
            self.event.nested(field::ANNOTATION, |out| {
                (out.number(1, id), put_value(out, value)).0
            });
        }
    }

    #[inline]
    fn name(&mut self, name: &str) {
        let id = self.intern(field::EVENT_NAMES, name);
        self.event.number(field::NAME_ID, id);
    }

    /// Writes the event that has been made.
    #[inline]
    fn emit(&mut self, kind: u64, track: u64, time: u64) {
        let mut event = std::mem::take(&mut self.event);
        self.packet(|packet| {
            packet.number(field::TIMESTAMP, time);
            if kind != END {
                packet.number(field::SEQUENCE_FLAGS, STATE_IS_NEEDED);
            }
            packet.nested(field::EVENT, |out| {
                out.number(field::TYPE, kind);
                out.number(field::TRACK, track);
                out.0.extend_from_slice(&event.0);
            });
        });
        event.0.clear();
        self.event = event;
    }

    #[inline]
    fn slice(&mut self, track: u64, start: u64, end: Option<u64>) {
        self.emit(BEGIN, track, start);
        end.inspect(|end| self.emit(END, track, start.max(*end)));
    }

    /// Programs loop, so an event's fields are often the same as the last time. `describe` makes
    /// them, from nothing but the subject and the words.
    #[inline(always)]
    fn remembered(
        &mut self,
        subject: Subject,
        words: [&[u64]; 3],
        describe: impl FnOnce(&mut Self),
    ) {
        let is_same = |mut last: &[u64]| {
            words.iter().all(|part| {
                last.split_off(..part.len())
                    .is_some_and(|old| old.iter().zip(*part).all(|(a, b)| a == b))
            }) && last.is_empty()
        };
        if let Some((_, fields)) = self.repeats.get(&subject).filter(|last| is_same(&last.0)) {
            return self.event.0.extend_from_slice(fields);
        }
        describe(self);
        let last = self.repeats.entry(subject).or_default();
        last.0.clear();
        words.iter().for_each(|part| last.0.extend_from_slice(part));
        last.1.clone_from(&self.event.0);
    }

    #[inline]
    fn call(&mut self, call: &Call) {
        let known = self.thread.filter(|thread| thread.0 == call.tid);
        let track = known.map_or_else(|| self.track(Track::Thread(call.tid), 0), |thread| thread.1);
        self.thread = Some((call.tid, track));
        let function = call.function;
        let symbol = call
            .registered_symbol()
            .map_or(0, |symbol| symbol.mangled.as_ptr().addr() as u64);
        self.remembered(
            Subject::Op(function.op),
            [call.entry_words(), call.exit_words(), &[symbol]],
            |writer| {
                writer.name(&function.name);
                call.args()
                    .for_each(|(name, value)| writer.annotate(name, &value));
                writer.annotate("result", &call.result());
            },
        );
        let submits = || {
            ["hsa_signal_store", "hsa_amd_memory_async_copy"]
                .iter()
                .any(|start| function.name.starts_with(start))
        };
        if call.depth == 0
            && (matches!(
                function.role,
                Role::Launch | Role::GraphLaunch | Role::Transfer
            ) || submits())
        {
            self.event.fixed(field::FLOW, call.id);
        }
        self.slice(track, call.start, call.end);
    }

    /// Work with no times is an instant at its submission.
    fn work(&mut self, track: Track, origin: &Origin, ending: Ending) {
        let is_only_one = origin
            .function
            .is_some_and(|(function, _)| function.role == Role::Launch);
        origin.call.inspect(|call| {
            self.event.fixed(
                if is_only_one {
                    field::LAST_OF_FLOW
                } else {
                    field::FLOW
                },
                *call,
            )
        });
        let Some((start, end)) = ending.span() else {
            self.annotate("state", &ending.name().into());
            let track = self.track(track, 0);
            return self.emit(INSTANT, track, origin.submitted);
        };
        let lane = self.lanes.place((self.process.index, track), start, end);
        let track = self.track(track, lane);
        self.slice(track, start, Some(end));
    }

    fn describe_launch(&mut self, launch: &Launch, short: &str, gemm: Option<String>) {
        let packet = &launch.packet;
        self.name(short);
        let sizes = [
            ("grid", Value::list(packet.grid)),
            ("workgroup", Value::list(packet.workgroup)),
            ("lds", packet.lds.into()),
            ("scratch", packet.scratch.into()),
        ];
        let args = if gemm.is_some() {
            Value::Null
        } else {
            launch.args()
        };
        let more = [
            ("name", launch.name().filter(|name| *name != short).into()),
            ("gemm", gemm.into()),
            ("args", args),
        ];
        sizes
            .iter()
            .chain(&more)
            .for_each(|(name, value)| self.annotate(name, value));
    }

    fn launch(&mut self, launch: &Launch, short: &str, gemm: Option<String>) {
        let (packet, stream) = (&launch.packet, launch.origin.stream);
        if launch.kernarg.is_empty() && gemm.is_none() {
            let (grid, workgroup) = (packet.grid.map(u64::from), packet.workgroup.map(u64::from));
            let words = [
                &grid[..],
                &workgroup,
                &[packet.lds.into(), packet.scratch.into()],
            ];
            self.remembered(Subject::Kernel(packet.kernel), words, |writer| {
                writer.describe_launch(launch, short, None)
            });
        } else {
            self.describe_launch(launch, short, gemm);
        }
        self.work(
            Track::Gpu(
                launch.gpu.map(|gpu| gpu.index),
                stream,
                Some(if stream.is_some() { 0 } else { launch.queue() }),
            ),
            &launch.origin,
            launch.ending,
        );
    }
}

pub fn write(trace: &Trace, filter: &Filter, file: File) -> Result {
    let mut file = Behind::new(file)?;
    let Some(first) = trace.processes.first() else {
        return Ok(());
    };
    let (out, event, tracks, lanes, interned, repeats, thread) = Default::default();
    let (mut writer, names) = (
        Writer {
            trace,
            process: first,
            out,
            event,
            tracks,
            lanes,
            interned,
            repeats,
            thread,
        },
        ShortNames::new(&[trace]),
    );
    writer.packet(|packet| packet.number(field::SEQUENCE_FLAGS, STATE_IS_NEW));
    for process in trace
        .processes
        .iter()
        .filter(|process| filter.process(process))
    {
        let mut gemms = Gemms::default();
        (writer.process, writer.thread) = (process, None);
        writer.repeats.clear();
        trace.walk(process, Calls::ByStart, |event| {
            match event {
                Event::Call(call) if filter.call(call) => writer.call(call),
                Event::Launch(launch) if filter.launch(launch, &names) => {
                    writer.launch(
                        launch,
                        names.of(launch.symbol()),
                        gemms.add(launch).as_ref().map(describe),
                    );
                }
                Event::Transfer(copy) if filter.transfer(copy) => {
                    writer.name(copy.direction.unwrap_or("copy"));
                    [
                        ("bytes", copy.bytes.into()),
                        ("GB/s", copy.bandwidth().into()),
                        ("engine", copy.engine.into()),
                    ]
                    .iter()
                    .for_each(|(name, value)| writer.annotate(name, value));
                    writer.work(
                        Track::Gpu(copy.gpus[1].or(copy.gpus[0]), None, None),
                        &copy.origin,
                        copy.ending,
                    );
                }
                Event::Range(range) if filter.moment(range.tid, range.start) => {
                    writer.event.text(field::NAME, &range.name);
                    let lane = (range.kind == "start").then(|| {
                        writer.lanes.place(
                            (process.index, Track::Started),
                            range.start,
                            range.end.unwrap_or(u64::MAX),
                        )
                    });
                    let track = writer.track(
                        lane.map_or(Track::Pushed(range.tid), |_| Track::Started),
                        lane.unwrap_or(0),
                    );
                    if range.kind == "mark" {
                        writer.emit(INSTANT, track, range.start)
                    } else {
                        writer.slice(track, range.start, range.end)
                    }
                }
                Event::Memory(time, bytes) => {
                    let track = writer.track(Track::Memory, 0);
                    writer.event.number(field::COUNTER_VALUE, bytes);
                    writer.emit(COUNTER, track, time);
                }
                Event::Thread(tid, name) if !name.is_empty() => {
                    let track = writer.track(Track::Thread(tid), 0);
                    writer.describe(track, Track::Thread(tid), Some(name));
                }
                _ => {}
            }
            if writer.out.0.len() > BLOCK_LEN {
                file.put(&mut writer.out.0)?;
            }
            Ok(())
        })?;
    }
    Ok(file.finish(writer.out.0)?)
}
