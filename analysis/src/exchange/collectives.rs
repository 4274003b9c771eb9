//! The arguments that PyTorch's profiler gives a kernel of RCCL, by which other tools know it.

use hsatap_trace::Trace;
use hsatap_trace::collective::{Kind, Operation};
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::value::Value;
use rustc_hash::FxHashMap;

/// The ranks of a larger communicator are not listed with each of its kernels.
const LISTED_RANK_LIMIT: u32 = 64;

/// The job's ranks that each communicator has, as text, by its ID.
pub struct RankLists(FxHashMap<u64, String>);

impl RankLists {
    pub fn new(trace: &Trace) -> Self {
        let mut members: FxHashMap<u64, Vec<(u32, u32)>> = FxHashMap::default();
        for process in &trace.processes {
            for communicator in process.communicators() {
                if communicator.size <= LISTED_RANK_LIMIT {
                    let rank = process.rank().unwrap_or(communicator.rank);
                    members
                        .entry(communicator.id)
                        .or_default()
                        .push((communicator.rank, rank));
                }
            }
        }
        let lists = members.into_iter().map(|(id, mut ranks)| {
            ranks.sort_unstable();
            (
                id,
                format!("{:?}", Vec::from_iter(ranks.iter().map(|(_, rank)| rank))),
            )
        });
        Self(lists.collect())
    }

    /// There are none unless the kernel carries out operations. Those of a group are summed up.
    pub fn arguments(&self, process: &Process, site: &Site) -> Vec<(&'static str, Value<'static>)> {
        let operations = site.operations.as_deref().unwrap_or_default();
        let Some(first) = operations.first() else {
            return Vec::new();
        };
        let Some(communicator) = process.communicator(first.communicator) else {
            return Vec::new();
        };
        let size = communicator.size;
        let is_uniform = operations.iter().all(|other| other.kind == first.kind);
        let name = if is_uniform {
            name_of(first.kind)
        } else {
            "coalesced"
        };
        let sum_of = |side: usize| {
            let counts = operations
                .iter()
                .map(|operation| element_counts(operation, size)[side]);
            counts.fold(0, u64::saturating_add)
        };
        vec![
            ("External id", first.call.into()),
            ("Collective name", name.into()),
            ("In msg nelems", sum_of(0).into()),
            ("Out msg nelems", sum_of(1).into()),
            ("Group size", size.into()),
            ("dtype", first.data_type().map(type_name_of).into()),
            ("In split size", "[]".into()),
            ("Out split size", "[]".into()),
            (
                "Process Group Name",
                format!("{:016x}", communicator.id).into(),
            ),
            (
                "Process Group Ranks",
                self.0.get(&communicator.id).cloned().into(),
            ),
            ("Seq", first.seq.into()),
        ]
    }
}

/// How many elements go in, and how many come out.
fn element_counts(operation: &Operation, size: u32) -> [u64; 2] {
    let share = operation.count().unwrap_or(0);
    let whole = share.saturating_mul(size.into());
    match operation.kind {
        Kind::AllGather | Kind::Gather => [share, whole],
        Kind::ReduceScatter | Kind::Scatter => [whole, share],
        Kind::AllToAll => [whole, whole],
        Kind::Send => [share, 0],
        Kind::Receive => [0, share],
        _ => [share, share],
    }
}

fn name_of(kind: Kind) -> &'static str {
    match kind {
        Kind::AllReduce => "allreduce",
        Kind::AllGather => "_allgather_base",
        Kind::ReduceScatter => "_reduce_scatter_base",
        other => other.name(),
    }
}

/// RCCL's name for each type of element, and PyTorch's.
const TYPE_NAMES: [(&str, &str); 12] = [
    ("int8", "Char"),
    ("uint8", "Byte"),
    ("int32", "Int"),
    ("uint32", "UInt32"),
    ("int64", "Long"),
    ("uint64", "UInt64"),
    ("float16", "Half"),
    ("float32", "Float"),
    ("float64", "Double"),
    ("bfloat16", "BFloat16"),
    ("float8_e4m3", "Float8_e4m3fn"),
    ("float8_e5m2", "Float8_e5m2"),
];

fn type_name_of(data_type: &'static str) -> &'static str {
    let found = TYPE_NAMES.iter().find(|(own, _)| *own == data_type);
    found.map_or(data_type, |(_, pytorchs)| pytorchs)
}

/// RCCL's name for the type that PyTorch names so.
pub fn data_type_of(type_name: &str) -> Option<&'static str> {
    let (own, _) = TYPE_NAMES
        .iter()
        .find(|(_, pytorchs)| *pytorchs == type_name)?;
    Some(own)
}
