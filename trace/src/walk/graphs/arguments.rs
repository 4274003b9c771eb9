//! Reads from a call's arguments what it asks a graph to do.

use std::ops::Range;

use super::graph::{Action, Shape};
use crate::call::Call;
use crate::process::Process;
use crate::value::Value;

const AXES: [&str; 3] = ["X", "Y", "Z"];

/// A handle, which is 0 if the call has none of these arguments.
pub fn handle(call: &Call, names: &[&str]) -> u64 {
    call.arg(names).as_u64().unwrap_or(0)
}

/// A list of handles, as far as it was copied.
pub fn handles(call: &Call, names: &[&str]) -> Vec<u64> {
    match call.arg(names) {
        Value::List(items) => items.iter().filter_map(Value::as_u64).collect(),
        _ => Vec::new(),
    }
}

/// The handle of the stream that a call works on.
pub fn stream(call: &Call) -> Option<u64> {
    let config = call.arg(&["config"]);
    let direct = call.arg(&["stream", "hStream"]);
    let places = [&direct, config.get("stream"), config.get("hStream")];
    places.into_iter().find_map(Value::as_u64)
}

fn triple(size: impl Fn(usize) -> Option<u64>) -> Option<[u32; 3]> {
    let axis = |axis| u32::try_from(size(axis)?).ok();
    Some([axis(0)?, axis(1)?, axis(2)?])
}

fn dim3(value: &Value) -> Option<[u32; 3]> {
    triple(|axis| value.get(["x", "y", "z"][axis]).as_u64())
}

fn symbol_at<'t>(process: &'t Process, call: &Call, address: Option<u64>) -> Option<&'t str> {
    let symbol = process.registered(address?, call.end.unwrap_or(call.start))?;
    Some(&symbol.mangled)
}

/// The kernel that a launch call asks for.
pub fn launched<'t>(process: &'t Process, call: &Call) -> Action<'t> {
    let config = call.arg(&["config"]);
    let number = |prefix: &str, axis: usize| {
        let name = format!("{prefix}{}", AXES[axis]);
        let direct = call.arg(&[&name]).as_u64();
        direct.or(config.get(&name).as_u64())
    };
    // Versions of HIP round a grid of work-items differently, so only a whole one says anything.
    let whole_workgroups = |axis| {
        let work_items = number("globalWorkSize", axis)?;
        let workgroup = number("localWorkSize", axis)?;
        (work_items.checked_rem(workgroup)? == 0).then(|| work_items / workgroup)
    };
    let workgroups = dim3(&call.arg(&["numBlocks", "gridDim"]))
        .or_else(|| dim3(config.get("gridDim")))
        .or_else(|| triple(|axis| number("gridDim", axis)))
        .or_else(|| triple(whole_workgroups));
    Action::Kernel(Shape {
        symbol: symbol_at(process, call, call.registered_address()),
        workgroups,
    })
}

/// The kernel in a `hipKernelNodeParams`.
pub fn shape_in<'t>(process: &'t Process, call: &Call, parameters: &Value) -> Shape<'t> {
    Shape {
        symbol: symbol_at(process, call, parameters.get("func").as_u64()),
        workgroups: dim3(parameters.get("gridDim")),
    }
}

/// The copy or the fill that a call asks for, or that it gives to a node.
pub fn transferred(call: &Call) -> Action<'static> {
    Action::Transfer {
        is_fill: call.function.name.contains("Memset"),
        destination: destination(call),
    }
}

fn destination(call: &Call) -> Option<Range<u64>> {
    let name = &call.function.name;
    let parameters = call.arg(&["pMemsetParams", "memsetParams", "pNodeParams"]);
    let field = |name: &str| parameters.get(name).as_u64();
    let (start, len) = if field("height") == Some(1) {
        (
            field("dst")?,
            field("width")?.checked_mul(field("elementSize")?)?,
        )
    } else {
        let count = call.arg(&["sizeBytes", "count"]).as_u64()?;
        let width = match name {
            name if name.contains("D32") => 4,
            name if name.contains("D16") => 2,
            _ => 1,
        };
        (
            call.arg(&["dst", "dest"]).as_u64()?,
            count.checked_mul(width)?,
        )
    };
    Some(start..start.checked_add(len)?)
}

/// What a call that adds or changes a node gives it to do.
pub enum Request<'t> {
    Action(Action<'t>),
    /// To run the graph with this handle.
    Child(u64),
}

/// It is `None` if the call does not say what kind of node it is about.
pub fn of_node<'t>(process: &'t Process, call: &Call) -> Option<Request<'t>> {
    let name = &call.function.name;
    let action = if name.contains("KernelNode") {
        Action::Kernel(shape_in(process, call, &call.arg(&["pNodeParams"])))
    } else if name.contains("MemcpyNode") || name.contains("MemsetNode") {
        transferred(call)
    } else if name.contains("ChildGraphNode") {
        return Some(Request::Child(handle(call, &["childGraph"])));
    } else if GENERAL_FUNCTIONS.contains(&name.as_str()) {
        return in_general_parameters(process, call);
    } else {
        Action::Other
    };
    Some(Request::Action(action))
}

/// These take a `hipGraphNodeParams`, which can describe any kind of node.
const GENERAL_FUNCTIONS: [&str; 3] = [
    "hipGraphAddNode",
    "hipGraphNodeSetParams",
    "hipGraphExecNodeSetParams",
];

fn in_general_parameters<'t>(process: &'t Process, call: &Call) -> Option<Request<'t>> {
    let parameters = call.arg(&["nodeParams"]);
    let union = parameters.get("anonymous2");
    let kind = parameters.get("type").as_str()?;
    let action = match kind.strip_prefix("hipGraphNodeType")? {
        "Kernel" => Action::Kernel(shape_in(process, call, union.get("kernel"))),
        "Graph" => return Some(Request::Child(union.get("graph").get("graph").as_u64()?)),
        kind if kind.starts_with("Memcpy") || kind == "Memset" => Action::Transfer {
            is_fill: kind == "Memset",
            destination: None,
        },
        _ => Action::Other,
    };
    Some(Request::Action(action))
}
