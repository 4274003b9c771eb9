//! Reads Chrome's JSON as Kineto, rocprof and rocprofv2 write it.
//!
//! | Module | Its job |
//! |---|---|
//! | `kineto` | Makes rows of Kineto's events |
//! | `products`, `groups` | The shapes of its matrix products, and its collectives |
//! | `head` | What is beside the events |
//! | `event` | One event, with its loosely typed fields |

mod event;
mod groups;
mod head;
mod kineto;
mod products;

use std::borrow::Cow;
use std::io::{self, BufRead};

use csv::ByteRecord;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::event::Event;
use self::groups::Groups;
use self::head::Head;
use crate::exchange::json_stream::JsonStream;
use crate::exchange::rocprof;
use crate::exchange::sheet::{Header, Row};
use crate::exchange::staging::{
    AgentRef, Api, Call, Format, Range, Request, Run, RunId, Span, Stage, Thread, Work,
};

/// The key of the list of events.
pub const KEY: &str = "traceEvents";

/// Reads one file.
#[derive(Default)]
pub struct Reader {
    /// It is there once a list of events has been met.
    run: Option<RunId>,
    head: Head,
    groups: Groups,
    invalid_count: u64,
}

impl Reader {
    pub fn has_met_events(&self) -> bool {
        self.run.is_some()
    }

    /// Reads the value of one of the file's keys.
    pub fn read_member(
        &mut self,
        key: &str,
        json: &mut JsonStream<impl BufRead>,
        stage: &mut Stage,
    ) -> io::Result<()> {
        if key != KEY {
            return self.head.read_member(key, json);
        }
        let run = *self
            .run
            .get_or_insert_with(|| stage.add_run(Run::new(kineto::TOOL, Format::Json)));
        if json.enter_list()? {
            while json.has_item()? {
                let text = as_text(json.bytes()?);
                if !self.add_event(&text, run, stage)? {
                    self.invalid_count += 1;
                }
            }
        }
        Ok(())
    }

    /// Describes the run, by keys that can come before the events or after them.
    pub fn finish(self, stage: &mut Stage) {
        let Some(run) = self.run else {
            return;
        };
        let about = &mut stage.runs[run];
        about.groups = self.groups.resolve(&self.head.distributed);
        self.head.describe(about);
        let has_unplaced_group = about.groups.iter().any(|group| group.own_rank.is_none());

        if let count @ 1.. = self.invalid_count {
            let loss = format!("skipped {count} events that are damaged");
            about.losses.push(format!("the import {loss}"));
            stage.remark(loss);
        }
        if has_unplaced_group {
            stage
                .remark("some collectives are plain kernels: it does not list their group's ranks");
        }
    }

    /// Returns whether the event is valid.
    fn add_event(&mut self, text: &str, run: RunId, stage: &mut Stage) -> io::Result<bool> {
        let Ok(event) = serde_json::from_str::<Event>(text) else {
            return Ok(false);
        };
        if event.name == "process_name" && event.ph == "M" {
            self.head.note_process_name(&event);
        }
        if event.ph != "X" {
            return Ok(true);
        }
        if event.args.begin_ns.is_some() {
            stage.runs[run].tool = rocprof::TOOL;
            add_rocprof_event(text, run, stage)?;
            return Ok(true);
        }
        let Some(span) = event.span() else {
            return Ok(false);
        };
        match &*event.cat {
            "CPU" | "GPU" | "gpu" | "COPY" | "HIPBLITKERNELS" if event.args.cid.is_some() => {
                stage.runs[run].tool = rocprof::V2_TOOL;
                add_rocprofv2_event(&event, span, run, stage)?;
            }
            _ => kineto::add_event(&event, span, run, &mut self.groups, stage)?,
        }
        Ok(true)
    }
}

/// Kineto has written names with bytes that are no UTF-8.
fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    // For valid text, this is several times as fast as the lossy conversion.
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}

/// Its own times are in microseconds, and its arguments have them in nanoseconds.
fn add_rocprof_event(text: &str, run: RunId, stage: &mut Stage) -> io::Result<()> {
    #[derive(Deserialize)]
    struct WithArguments {
        args: Map<String, Value>,
    }
    let WithArguments { args } = serde_json::from_str(text)?;
    let header = Header::new(&ByteRecord::from_iter(args.keys()));
    let mut cells = ByteRecord::new();
    for value in args.values() {
        match value {
            Value::String(text) => cells.push_field(text.as_bytes()),
            other => cells.push_field(other.to_string().as_bytes()),
        }
    }
    rocprof::add_event(&Row::new(&header, &cells), run, stage)
}

/// Its `pid` is a section of the picture. In those of GPUs, `tid` tells the GPU.
fn add_rocprofv2_event(event: &Event, span: Span, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let name = &*event.name;
    let tid: u32 = event.tid.number().unwrap_or(0);
    let correlation = event.args.cid.number().unwrap_or(0);
    let kind = match &*event.cat {
        "CPU" => {
            let thread = Thread { pid: 0, tid };
            let Some(api) = Api::of_function(name) else {
                let product = None;
                return stage.add_range(
                    run,
                    &Range {
                        name,
                        thread,
                        span,
                        product,
                    },
                );
            };
            let request = Request::default();
            return stage.add_call(
                run,
                &Call {
                    api,
                    name,
                    thread,
                    correlation,
                    span,
                    request,
                },
            );
        }
        "COPY" => rocprof::activity(name, "", AgentRef::gpu(0), stage)?,
        "HIPBLITKERNELS" => rocprof::activity(name, "", AgentRef::gpu(tid), stage)?,
        _ => rocprof::activity("", name, AgentRef::gpu(tid.saturating_sub(1)), stage)?,
    };
    let Some(kind) = kind else {
        return Ok(());
    };
    let work = Work {
        kind,
        pid: None,
        tid: None,
        correlation,
        stream: None,
        span: Some(span),
    };
    stage.add_work(run, work)
}
