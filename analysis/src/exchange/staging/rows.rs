//! Other tools' rows, whichever format they came in. A correlation ID of 0 is none.

use hsatap_format::record::MatrixProduct;
use serde::{Deserialize, Serialize};

/// When something started and ended, in nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    pub fn moment(time: u64) -> Self {
        Self {
            start: time,
            end: time,
        }
    }
}

/// An ID that the file lacks is 0.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
}

/// The APIs whose calls can be imported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Hip,
    Hsa,
    Rccl,
}

impl Api {
    /// The API that a function's name shows. CUDA's functions stand where HIP's would.
    pub fn of_function(name: &str) -> Option<Self> {
        let name = name.trim_start_matches('_');
        let has_prefix = |prefix: &str| {
            let rest = name.strip_prefix(prefix).unwrap_or_default();
            rest.starts_with(|letter: char| letter.is_ascii_uppercase())
        };
        if name.starts_with("hsa_") {
            Some(Self::Hsa)
        } else if has_prefix("nccl") {
            Some(Self::Rccl)
        } else {
            let is_hip = ["hip", "hiprtc", "cuda", "cu"].into_iter().any(has_prefix);
            is_hip.then_some(Self::Hip)
        }
    }

    /// The API of one of rocprofiler's domains, such as `HIP_RUNTIME_API`.
    pub fn of_domain(domain: &str) -> Option<Self> {
        match domain.split('_').next()? {
            "HIP" => Some(Self::Hip),
            "HSA" => Some(Self::Hsa),
            "RCCL" => Some(Self::Rccl),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Hip => "hip",
            Self::Hsa => "hsa",
            Self::Rccl => "rccl",
        }
    }
}

/// A launch's sizes, in work-items and bytes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sizes {
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    pub lds: u32,
    pub scratch: u32,
}

impl Sizes {
    /// For a grid that counts workgroups.
    pub fn of_workgroups(counts: [u32; 3], workgroup: [u16; 3], lds: u32) -> Self {
        Self {
            grid: std::array::from_fn(|axis| counts[axis].saturating_mul(workgroup[axis].into())),
            workgroup,
            lds,
            scratch: 0,
        }
    }

    /// For the arguments of a launch call, most of which count workgroups.
    pub fn passed_to(function: &str, grid: [u32; 3], workgroup: [u16; 3], lds: u32) -> Self {
        let sizes = Self::of_workgroups(grid, workgroup, lds);
        match function {
            "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel" => Self { grid, ..sizes },
            _ => sizes,
        }
    }
}

/// What a call's arguments say of the work that it submitted.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Request {
    pub sizes: Option<Sizes>,
    pub bytes: Option<u64>,
}

pub struct Call<'a> {
    pub api: Api,
    pub name: &'a str,
    pub thread: Thread,
    /// The number that it shares with the work that it submitted.
    pub correlation: u64,
    pub span: Span,
    pub request: Request,
}

/// A range or an operator. One that takes no time is a mark.
pub struct Range<'a> {
    pub name: &'a str,
    pub thread: Thread,
    pub span: Span,
    pub product: Option<MatrixProduct>,
}

/// How a row names a CPU or a GPU.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct AgentRef {
    pub is_gpu: bool,
    pub number: u32,
    /// Whether the number counts only the agents of its type, as in `GPU 0`. Otherwise it is a node.
    pub counts_by_type: bool,
}

impl AgentRef {
    /// For files that do not say which CPU.
    pub const CPU: Self = Self {
        is_gpu: false,
        number: 0,
        counts_by_type: false,
    };

    pub fn gpu(node: u32) -> Self {
        Self {
            is_gpu: true,
            number: node,
            counts_by_type: false,
        }
    }
}

/// All that the files say about a kernel itself.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    /// The number that [`Stage::kernel`](super::Stage::kernel) gave its name.
    pub name: u32,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
}

/// The operation of RCCL that a kernel carries out.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Collective {
    /// Its place in [`Collective::FUNCTIONS`].
    pub function: usize,
    /// Its place among its run's groups.
    pub group: usize,
    /// Its number in that group, if the file has one.
    pub seq: Option<u64>,
    /// The count that RCCL's function takes.
    pub count: u64,
    /// A value of `ncclDataType_t`.
    pub data_type: u8,
}

impl Collective {
    pub const FUNCTIONS: [&str; 7] = [
        "ncclAllReduce",
        "ncclAllGather",
        "ncclReduceScatter",
        "ncclAllToAllv",
        "ncclAllToAll",
        "ncclBroadcast",
        "ncclReduce",
    ];
}

/// One run can list a launch in several places.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Listing {
    Kernels,
    /// A list of counters' values. It adds to the same dispatch among the kernels, if that is there.
    Counters,
    /// A list of all that GPUs did, with few details. It counts only if the run has no other.
    Activities,
}

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub kernel: Kernel,
    pub gpu: AgentRef,
    pub queue: u64,
    /// The tool's number for it, or 0.
    pub dispatch: u64,
    pub sizes: Option<Sizes>,
    /// Each value, with the number that [`Stage::text`](super::Stage::text) gave its name.
    pub counters: Vec<(u32, f64)>,
    pub collective: Option<Collective>,
    pub listing: Listing,
}

impl Launch {
    pub fn new(kernel: Kernel, gpu: AgentRef) -> Self {
        Self {
            kernel,
            gpu,
            queue: 0,
            dispatch: 0,
            sizes: None,
            counters: Vec::new(),
            collective: None,
            listing: Listing::Kernels,
        }
    }
}

/// Which way a transfer goes.
#[derive(Clone, Copy)]
pub enum Direction {
    Fill,
    Copy { from_gpu: bool, to_gpu: bool },
}

impl Direction {
    /// Reads a name such as `CopyHostToDevice`, `MEMORY_COPY_HOST_TO_DEVICE` or `Memcpy HtoD`.
    pub fn named(name: &str) -> Option<Self> {
        const COPIES: [(&str, &str, bool, bool); 4] = [
            ("hosttodevice", "memcpyhtod", false, true),
            ("devicetohost", "memcpydtoh", true, false),
            ("devicetodevice", "memcpydtod", true, true),
            ("hosttohost", "memcpyhtoh", false, false),
        ];
        let name = name.to_lowercase().replace(['_', ' '], "");
        if name.starts_with("fill") || name.starts_with("memset") {
            return Some(Self::Fill);
        }
        let name = name.replace("ptop", "dtod");
        let mut copies = COPIES.into_iter();
        let (.., from_gpu, to_gpu) =
            copies.find(|(long, short, ..)| name.contains(long) || name.starts_with(short))?;
        Some(Self::Copy { from_gpu, to_gpu })
    }

    /// Such a transfer, in a file that names only one GPU for it.
    pub fn on(self, gpu: AgentRef, bytes: Option<u64>) -> WorkKind {
        let side = |is_gpu| if is_gpu { gpu } else { AgentRef::CPU };
        let (source, destination) = match self {
            Self::Fill => (None, gpu),
            Self::Copy { from_gpu, to_gpu } => (Some(side(from_gpu)), side(to_gpu)),
        };
        WorkKind::Transfer {
            source,
            destination,
            bytes,
        }
    }
}

/// What is particular to a launch or to a transfer.
#[derive(Serialize, Deserialize)]
pub enum WorkKind {
    Launch(Launch),
    Transfer {
        /// A fill has none.
        source: Option<AgentRef>,
        destination: AgentRef,
        bytes: Option<u64>,
    },
}

/// A stream's handle, for tools in which each GPU numbers its own streams. In a trace, only the
/// null stream belongs to a GPU.
pub fn stream_on(node: u32, number: u64) -> u64 {
    match number {
        0 => 0,
        _ => number ^ u64::from(node) << u32::BITS,
    }
}

/// Something that a GPU did.
#[derive(Serialize, Deserialize)]
pub struct Work {
    pub kind: WorkKind,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub correlation: u64,
    pub stream: Option<u64>,
    /// A run that only collected counters may have no times.
    pub span: Option<Span>,
}
