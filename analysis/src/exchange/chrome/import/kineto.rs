//! Makes rows of the events of Kineto, PyTorch's profiler.

use std::io;

use super::event::Event;
use super::groups::Groups;
use super::products::product_of;
use crate::exchange::chrome::events::UNFINISHED;
use crate::exchange::staging::{
    AgentRef, Api, Call, Direction, Launch, Range, Request, RunId, Sizes, Span, Stage, Work,
    WorkKind, stream_on,
};

pub const TOOL: &str = "PyTorch's profiler";

/// Adds an event that has a length. The categories with capitals are those of PyTorch 1.
pub fn add_event(
    event: &Event,
    span: Span,
    run: RunId,
    groups: &mut Groups,
    stage: &mut Stage,
) -> io::Result<()> {
    let name = &*event.name;
    match &*event.cat {
        "python_function" => match place_and_function(name) {
            Some((place, function)) => stage.add_frame(run, event.thread(), span, function, place),
            // It is a built-in function or a module's name, and has no line.
            None => Ok(()),
        },
        "cuda_runtime" | "cuda_driver" | "hsa_runtime" | "Runtime" => {
            add_call(event, span, run, stage)
        }
        // That is how the export has RCCL's calls.
        "cpu_op" if Api::of_function(name) == Some(Api::Rccl) => add_call(event, span, run, stage),
        "cpu_op" | "user_annotation" | "Operator" => {
            let range = Range {
                name,
                thread: event.thread(),
                span,
                product: product_of(event, stage)?,
            };
            stage.add_range(run, &range)
        }
        "kernel" | "Kernel" => {
            let sizes = sizes_of(event, Sizes::of_workgroups);
            let launch = Launch {
                queue: stream_of(event).unwrap_or(0),
                sizes,
                collective: groups.collective_of(&event.args),
                ..Launch::new(stage.kernel(name)?, gpu_of(event))
            };
            stage.add_work(run, work_of(event, span, WorkKind::Launch(launch)))
        }
        "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => {
            let Some(direction) = Direction::named(name) else {
                stage.skip("copies with no direction");
                return Ok(());
            };
            let kind = direction.on(gpu_of(event), event.args.bytes.number());
            stage.add_work(run, work_of(event, span, kind))
        }
        // These repeat what other events say.
        "Trace" | "gpu_user_annotation" | "cuda_sync" | "overhead" => Ok(()),
        _ => {
            stage.skip("events that are no calls, operators, kernels or copies");
            Ok(())
        }
    }
}

fn add_call(event: &Event, span: Span, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let args = &event.args;
    let real_name: Option<String> = args.function.parse();
    let real_name = real_name.filter(|name| Api::of_function(name).is_some());
    let name = real_name.as_deref().unwrap_or(&event.name);
    if name.ends_with(UNFINISHED) {
        return Ok(());
    }
    let call = Call {
        api: Api::of_function(name).unwrap_or(Api::Hip),
        name,
        thread: event.thread(),
        correlation: args.correlation.number().unwrap_or(0),
        span,
        request: Request {
            // Kineto passes on the call's own numbers, also in its kernel's event.
            sizes: sizes_of(event, |grid, block, lds| {
                Sizes::passed_to(name, grid, block, lds)
            }),
            bytes: args.bytes.number().or(args.size.number()),
        },
    };
    stage.add_call(run, &call)
}

fn sizes_of(event: &Event, make: impl Fn([u32; 3], [u16; 3], u32) -> Sizes) -> Option<Sizes> {
    let args = &event.args;
    let lds = args.shared_memory.number().unwrap_or(0);
    Some(make(args.grid.parse()?, args.block.parse()?, lds))
}

fn gpu_of(event: &Event) -> AgentRef {
    let number = event.args.device.number().or(event.pid.number());
    AgentRef::gpu(number.unwrap_or(0))
}

fn stream_of(event: &Event) -> Option<u64> {
    event.args.stream.number().or(event.tid.number())
}

fn work_of(event: &Event, span: Span, kind: WorkKind) -> Work {
    let stream = stream_of(event).map(|stream| stream_on(gpu_of(event).number, stream));
    Work {
        kind,
        pid: None,
        tid: None,
        correlation: event.args.correlation.number().unwrap_or(0),
        stream,
        span: Some(span),
    }
}

/// Splits a name such as `train.py(184): step`.
fn place_and_function(name: &str) -> Option<((&str, u32), &str)> {
    let (place, function) = name.rsplit_once("): ")?;
    let (file, line) = place.rsplit_once('(')?;
    Some(((file, line.parse().ok()?), function))
}
