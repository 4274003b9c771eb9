//! The details of each sort of event. Their keys are the names of the listings' columns.

use std::rc::Rc;

use hsatap_trace::launch::{Launch, args_text};
use hsatap_trace::site::Site;
use hsatap_trace::transfer::Transfer;
use hsatap_trace::value::{Value, record};

use crate::answers::ranks::Collective;

/// All that [`of_launch`] depends on within one process. It is far cheaper to compare than to decode.
#[derive(PartialEq, Eq, Hash)]
pub struct LaunchKey {
    kernel: u32,
    grid: [u32; 3],
    workgroup: [u16; 3],
    lds: u32,
    scratch: u32,
    queue: u32,
    stream: Option<u64>,
    kernarg: Vec<u8>,
    /// The number of each allocation that an argument points into, and whether it had been freed.
    pointers: Vec<(u64, bool)>,
    range: Option<Rc<str>>,
    node: Option<(Option<u32>, Option<u32>)>,
}

impl LaunchKey {
    pub fn new(launch: &Launch, site: &Site) -> Self {
        let packet = &launch.packet;
        let allocations = launch.pointers.iter().map(|(_, allocation)| allocation);
        let pointers = allocations.map(|found| (found.number, found.freed.is_some()));
        let replay = site.replay.as_ref();
        Self {
            kernel: packet.kernel,
            grid: packet.grid,
            workgroup: packet.workgroup,
            lds: packet.lds,
            scratch: packet.scratch,
            queue: launch.queue(),
            stream: launch.stream_id(),
            kernarg: launch.kernarg.clone(),
            pointers: pointers.collect(),
            range: launch.origin.range.clone(),
            node: replay.map(|replay| (replay.graph, replay.node)),
        }
    }
}

pub fn of_launch<'a>(launch: &'a Launch, site: &Site) -> Value<'a> {
    let packet = &launch.packet;
    let replay = site.replay.as_ref();
    let args = match launch.args() {
        Value::Null => None,
        args => Some(args_text(&args, &launch.pointer_args())),
    };
    record! {
        grid: Value::list(packet.grid),
        workgroup: Value::list(packet.workgroup),
        stream_id: launch.stream_id(),
        queue: launch.queue(),
        lds: packet.lds,
        scratch: packet.scratch,
        args: args,
        range: launch.origin.range.as_deref(),
        graph: replay.and_then(|replay| replay.graph),
        graph_node: replay.and_then(|replay| replay.node),
    }
}

pub fn of_copy<'a>(copy: &'a Transfer) -> Value<'a> {
    record! {
        bytes: copy.bytes,
        engine: copy.engine,
        stream_id: copy.stream_id(),
        source: copy.source.map(Value::Hex),
        destination: copy.destination.map(Value::Hex),
        range: copy.origin.range.as_deref(),
    }
}

pub fn of_collective<'a>(collective: &Collective) -> Value<'a> {
    let operation = collective.operation;
    let size = collective.communicator.size;
    record! {
        seq: operation.seq,
        comm_size: size,
        bytes: operation.bytes(size),
        dtype: operation.data_type(),
        reduction: operation.reduction(),
        peer: operation.peer,
        replay: collective.replay,
        busbw_gb_per_s: collective.bus_bandwidth(),
        call: operation.call.to_string(),
    }
}
