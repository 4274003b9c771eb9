//! An operation of RCCL: a collective, a send or a receive, or the making of a communicator.

pub use hsatap_format::note::Communicator;

/// What an operation does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Kind {
    /// All the ranks of a new communicator meet.
    Init,
    AllReduce,
    AllGather,
    ReduceScatter,
    AllToAll,
    AllToAllV,
    Broadcast,
    Reduce,
    Gather,
    Scatter,
    Send,
    Receive,
}

impl Kind {
    pub(crate) fn of_function(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("nccl")? {
            "CommInitRank" | "CommInitRankConfig" | "CommInitRankScalable" => Self::Init,
            "AllReduce" | "AllReduceWithBias" => Self::AllReduce,
            "AllGather" => Self::AllGather,
            "ReduceScatter" => Self::ReduceScatter,
            "AllToAll" => Self::AllToAll,
            "AllToAllv" => Self::AllToAllV,
            "Broadcast" | "Bcast" => Self::Broadcast,
            "Reduce" => Self::Reduce,
            "Gather" => Self::Gather,
            "Scatter" => Self::Scatter,
            "Send" => Self::Send,
            "Recv" => Self::Receive,
            _ => return None,
        })
    }

    /// Its name in listings, as nccl-tests and PyTorch spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Init => "init",
            Self::AllReduce => "all_reduce",
            Self::AllGather => "all_gather",
            Self::ReduceScatter => "reduce_scatter",
            Self::AllToAll => "all_to_all",
            Self::AllToAllV => "all_to_allv",
            Self::Broadcast => "broadcast",
            Self::Reduce => "reduce",
            Self::Gather => "gather",
            Self::Scatter => "scatter",
            Self::Send => "send",
            Self::Receive => "recv",
        }
    }

    /// Whether its `count` is that of one rank's share, and not of the whole.
    pub fn counts_shares(self) -> bool {
        matches!(
            self,
            Self::AllGather | Self::ReduceScatter | Self::AllToAll | Self::Gather | Self::Scatter
        )
    }

    /// Whether no rank can finish it before all have begun it.
    pub fn needs_everyone(self) -> bool {
        matches!(
            self,
            Self::Init | Self::AllReduce | Self::AllGather | Self::ReduceScatter | Self::AllToAll
        )
    }

    /// Whether it is between two ranks.
    pub fn is_pairwise(self) -> bool {
        matches!(self, Self::Send | Self::Receive)
    }
}

/// The name and the size of each value of `ncclDataType_t`.
const DATA_TYPES: [(&str, u64); 12] = [
    ("int8", 1),
    ("uint8", 1),
    ("int32", 4),
    ("uint32", 4),
    ("int64", 8),
    ("uint64", 8),
    ("float16", 2),
    ("float32", 4),
    ("float64", 8),
    ("bfloat16", 2),
    ("float8_e4m3", 1),
    ("float8_e5m2", 1),
];

/// The value of `ncclDataType_t` that has a name such as `bfloat16`.
pub fn data_type_named(name: &str) -> Option<u8> {
    let place = DATA_TYPES
        .iter()
        .position(|(known, _size)| *known == name)?;
    Some(place as u8)
}

/// The name of each value of `ncclRedOp_t`. A higher one is a handle of the process's own.
const REDUCTIONS: [&str; 5] = ["sum", "prod", "max", "min", "avg"];

/// One rank's part in an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// What it does.
    pub kind: Kind,
    /// The ID of its call.
    pub call: u64,
    /// When that call was entered.
    pub called: u64,
    /// The thread that made that call.
    pub tid: u32,
    /// The `number` of its communicator in the process.
    pub communicator: u32,
    /// Its number among the communicator's collectives, or among the sends or the receives between
    /// its two ranks, from 1. That of [`Kind::Init`] is 0.
    pub seq: u64,
    /// The other rank of a send or a receive, or the root of a collective that has one.
    pub peer: Option<u32>,
    /// What it shares with the other operations of its thread's group.
    pub batch: u32,
    pub(crate) count: u64,
    pub(crate) data_type: Option<u8>,
    pub(crate) reduction: Option<u8>,
    pub(crate) stream: u64,
}

impl Operation {
    /// How many elements the call named.
    pub fn count(&self) -> Option<u64> {
        (!matches!(self.kind, Kind::Init | Kind::AllToAllV)).then_some(self.count)
    }

    fn element(&self) -> Option<(&'static str, u64)> {
        DATA_TYPES.get(usize::from(self.data_type?)).copied()
    }

    /// The type of the elements, such as `bfloat16`.
    pub fn data_type(&self) -> Option<&'static str> {
        Some(self.element()?.0)
    }

    /// How it reduces, such as `sum`, if it does.
    pub fn reduction(&self) -> Option<&'static str> {
        let known = REDUCTIONS.get(usize::from(self.reduction?));
        Some(known.unwrap_or(&"custom"))
    }

    /// Its size as nccl-tests counts it, which is that of the larger of its two buffers.
    pub fn bytes(&self, rank_count: u32) -> Option<u64> {
        let shares = if self.kind.counts_shares() {
            rank_count
        } else {
            1
        };
        let (_name, size) = self.element()?;
        self.count()?.checked_mul(size)?.checked_mul(shares.into())
    }

    /// Its bus bandwidth in GB/s as nccl-tests defines it, if it took this many nanoseconds.
    pub fn bus_bandwidth(&self, rank_count: u32, duration: u64) -> Option<f64> {
        let others_share = f64::from(rank_count.checked_sub(1)?) / f64::from(rank_count);
        let factor = match self.kind {
            Kind::AllReduce => 2.0 * others_share,
            kind if kind.counts_shares() => others_share,
            _ => 1.0,
        };
        let bytes = self.bytes(rank_count)? as f64;
        (duration > 0).then(|| factor * bytes / duration as f64)
    }
}

/// Whether a kernel is one of RCCL's, by its symbol.
pub fn is_rccl_kernel(symbol: &str) -> bool {
    const MARKS: [&str; 5] = [
        "ncclDevKernel",
        "ncclKernel",
        "rccl_main_kernel",
        "mscclKernel",
        "mscclpp",
    ];
    MARKS.iter().any(|mark| symbol.contains(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_bandwidths_are_those_of_nccl_tests() {
        // 1,000 floats on four ranks, in a microsecond.
        let cases = [
            (Kind::AllReduce, 4000, 6.0),
            (Kind::AllGather, 16_000, 12.0),
            (Kind::ReduceScatter, 16_000, 12.0),
            (Kind::AllToAll, 16_000, 12.0),
            (Kind::Broadcast, 4000, 4.0),
            (Kind::Reduce, 4000, 4.0),
            (Kind::Send, 4000, 4.0),
        ];
        for (kind, bytes, bandwidth) in cases {
            let operation = Operation {
                kind,
                call: 1,
                called: 0,
                tid: 1,
                communicator: 1,
                seq: 1,
                peer: None,
                batch: 1,
                count: 1000,
                data_type: Some(7),
                reduction: None,
                stream: 0,
            };
            assert_eq!(operation.bytes(4), Some(bytes));
            assert_eq!(operation.bus_bandwidth(4, 1000), Some(bandwidth));
        }
    }
}
