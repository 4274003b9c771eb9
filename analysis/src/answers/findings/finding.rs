//! Each thing that a check can find, with its data, its level and its kind.

use hsatap_trace::memory::Allocation;

pub(super) const IMPORTED_KIND: &str = "imported";
pub(super) const LEFT_OUT_KIND: &str = "left_out";

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The trace lacks something that it was meant to hold.
    Missing,
    /// It lacks something on request, or is worth a second look.
    Note,
    /// The program did something wrong or slow.
    Finding,
}

impl Level {
    /// One word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Note => "note",
            Self::Finding => "finding",
        }
    }
}

/// One thing that a check found. Its `Display` is a sentence for people. Times are in nanoseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    /// A file of the trace is damaged, or a process could not record.
    Damage {
        /// The file or process, and what is wrong with it.
        description: String,
    },
    /// The trace has no process.
    NothingRecorded,
    /// The tracer failed and stopped, and the program went on without it.
    RecordingStopped {
        /// The tracer's own words.
        notice: String,
    },
    /// The tracer met something that it could not follow.
    Untraced {
        /// The tracer's own words.
        notice: String,
    },
    /// Records could not be written.
    LostRecords {
        /// The most that are lost. The last of them may still have been read from their rings.
        count: u64,
        /// The system's error number.
        errno: i32,
    },
    /// Names, such as those of kernels, could not be written.
    LostNames {
        /// How many.
        count: u64,
        /// The system's error number.
        errno: i32,
    },
    /// A write failed, and it held neither records nor names.
    WriteFailed {
        /// The system's error number.
        errno: i32,
    },
    /// Chunks of records that the process wrote are not in the trace.
    MissingChunks {
        /// How many.
        count: u64,
    },
    /// A thread's calls are numbered, and some numbers are skipped.
    LostCalls {
        /// The least that are lost. Calls before a thread's first record, or after its last,
        /// leave no hole to count.
        count: u64,
    },
    /// Calls of functions that the trace's schema lacks.
    UnknownCalls {
        /// How many.
        count: u64,
    },
    /// Threads waited for room in their rings.
    Stalls {
        /// How often.
        count: u64,
        /// For how long in all.
        total: u64,
    },
    /// HIP launched kernels, and the HSA runtime never loaded the tracer.
    NotAttached {
        /// The calls that launched a kernel or a graph.
        launches: u64,
        /// The dispatches on record.
        dispatches: u64,
    },
    /// Some launch calls put no packet on a traced queue.
    LaunchesWithoutDispatch {
        /// All the calls that launched a kernel.
        launches: u64,
        /// The dispatches on record.
        dispatches: u64,
        /// The calls that have no dispatch.
        untraced: u64,
    },
    /// An HSA table has more functions than the tracer knows.
    UntracedSlots {
        /// The table's name.
        table: String,
        /// How many more.
        count: u64,
    },
    /// Packets of an unknown kind were passed on to the GPU.
    UnknownPackets {
        /// How many.
        count: u64,
    },
    /// Launches of kernels that no known code object has.
    UnnamedLaunches {
        /// How many.
        count: u64,
    },
    /// The program uses HIP, and only HSA is traced, because the tracer was not preloaded.
    NotPreloaded,
    /// Kernels were not seen to finish.
    UnfinishedKernels {
        /// How many.
        count: u64,
    },
    /// Copies were not seen to finish.
    UnfinishedCopies {
        /// How many.
        count: u64,
    },
    /// Calls were not seen to return.
    OpenCalls {
        /// How many.
        count: u64,
        /// Whether the process came to a normal exit.
        has_exited: bool,
    },
    /// Kernels finished, and the GPU gave no times.
    UntimedKernels {
        /// How many.
        count: u64,
    },
    /// Copies finished, and the GPU gave no times.
    UntimedCopies {
        /// How many.
        count: u64,
    },
    /// Kernels or copies whose end is before their start.
    ReversedTimes {
        /// How many.
        count: u64,
    },
    /// Work starts before it was submitted, so a GPU's clock and the host's disagree.
    ClockSkew {
        /// The GPU's label, if it is known.
        gpu: Option<String>,
        /// How many kernels are early.
        kernels: u64,
        /// How many copies on its DMA engines are.
        copies: u64,
        /// The most that one is early by. The clocks were at least this far apart.
        largest_lead: u64,
    },
    /// The process is still running.
    StillRunning,
    /// It was still running when this copy of its trace was taken.
    Snapshot,
    /// The process has not come to a normal exit, and whether it runs cannot be told from here.
    MayBeRunning,
    /// The process is gone, and did not come to a normal exit.
    AbnormalEnd,
    /// The process comes from another tool's files.
    Imported {
        /// That tool.
        tool: String,
    },
    /// Recording was paused on request.
    Paused {
        /// How often.
        count: u64,
    },
    /// The oldest events were dropped, to keep only the last ones.
    OldestDropped {
        /// How much was dropped.
        bytes: u64,
    },
    /// Some of the graphs and allocations from before the kept events are not known.
    OlderStateLacking,
    /// Only some domains or functions were recorded.
    Selected {
        /// The lists that chose them.
        lists: Vec<String>,
    },
    /// A GPU touched memory that it must not.
    GpuFault(GpuFault),
    /// The program failed, and one of its modules has no code for a GPU.
    NoCodeForGpu {
        /// The kernel or variable that a failed call asked for, if that is known.
        wanted: Option<String>,
        /// The module and the GPU.
        misfit: ModuleMisfit,
    },
    /// A module failed to load, and its kpack archives cannot be read to tell what they offer.
    TargetsUnknown {
        /// The program or library that holds the module.
        file: String,
        /// Why they cannot be read.
        cause: String,
    },
    /// A name was looked up, and no module ever had it.
    NameNotFound {
        /// The function that looked for it.
        function: String,
        /// The name.
        name: String,
        /// How many kernels the process had loaded.
        offered: u64,
        /// Those whose names are most like it.
        nearest: Vec<String>,
    },
    /// More names were never found than are listed.
    MoreNamesNotFound {
        /// How many more.
        count: u64,
    },
    /// The calls of one function that failed in one way.
    FailedCalls {
        /// The function.
        function: String,
        /// The name of the status.
        status: String,
        /// How many there were.
        count: u64,
        /// The first one, with its arguments.
        first: String,
    },
    /// A kernel or a copy was given memory that had been freed.
    UseAfterFree {
        /// The kernel's short name, or the function that copied.
        user: String,
        /// How often.
        count: u64,
        /// The ID of the first call that did so.
        first_call: Option<u64>,
        /// The memory that it was given then.
        buffer: Buffer,
    },
    /// Allocations were still held at a normal exit.
    NeverFreed {
        /// How many.
        count: u64,
        /// Their size in all.
        bytes: u64,
        /// The largest few.
        largest: Vec<Buffer>,
    },
    /// A kernel uses scratch memory, which is slow.
    Scratch {
        /// Its short name.
        kernel: String,
        /// The most that a launch asked for, for each work-item.
        bytes: u32,
        /// How many registers the compiler spilled, if that is known.
        spills: Option<u32>,
    },
    /// A kernel ran on a GPU that it was not built for.
    OtherTarget {
        /// Its short name.
        kernel: String,
        /// The GPU's label.
        gpu: String,
        /// How the two targets differ.
        cause: String,
        /// The value of `HSA_OVERRIDE_GFX_VERSION`, if it hid the GPU's real target.
        overridden: Option<String>,
    },
    /// A queue's ring was put in host memory, where the program asked for device memory.
    MovedRing,
    /// A queue's ring was in device memory, so the tracer read each packet across the bus.
    DeviceRing,
}

impl Finding {
    /// How much it matters. [`Level::Missing`] makes a trace incomplete.
    pub fn level(&self) -> Level {
        match self {
            // Background threads are in the middle of something at any normal exit.
            Self::OpenCalls {
                has_exited: true, ..
            } => Level::Note,

            Self::Damage { .. }
            | Self::NothingRecorded
            | Self::RecordingStopped { .. }
            | Self::Untraced { .. }
            | Self::LostRecords { .. }
            | Self::LostNames { .. }
            | Self::WriteFailed { .. }
            | Self::MissingChunks { .. }
            | Self::LostCalls { .. }
            | Self::UnknownCalls { .. }
            | Self::NotAttached { .. }
            | Self::LaunchesWithoutDispatch { .. }
            | Self::UntracedSlots { .. }
            | Self::UnknownPackets { .. }
            | Self::UnnamedLaunches { .. }
            | Self::UnfinishedKernels { .. }
            | Self::UnfinishedCopies { .. }
            | Self::OpenCalls { .. }
            | Self::UntimedKernels { .. }
            | Self::UntimedCopies { .. }
            | Self::ReversedTimes { .. }
            | Self::MayBeRunning => Level::Missing,

            // Skew is a note: every kernel is there, and both ends of each are on one clock.
            Self::ClockSkew { .. }
            | Self::Stalls { .. }
            | Self::NotPreloaded
            | Self::MovedRing
            | Self::DeviceRing
            | Self::StillRunning
            | Self::Snapshot
            | Self::AbnormalEnd
            | Self::Imported { .. }
            | Self::Paused { .. }
            | Self::OldestDropped { .. }
            | Self::OlderStateLacking
            | Self::Selected { .. } => Level::Note,

            Self::GpuFault(_)
            | Self::NoCodeForGpu { .. }
            | Self::TargetsUnknown { .. }
            | Self::NameNotFound { .. }
            | Self::MoreNamesNotFound { .. }
            | Self::FailedCalls { .. }
            | Self::UseAfterFree { .. }
            | Self::NeverFreed { .. }
            | Self::Scratch { .. }
            | Self::OtherTarget { .. } => Level::Finding,
        }
    }

    /// A word for scripts, which never changes. Related findings share one.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Damage { .. } => "damage",
            Self::NothingRecorded => "empty",
            Self::RecordingStopped { .. } => "stopped",
            Self::Untraced { .. } => "untraced",
            Self::LostRecords { .. } | Self::LostNames { .. } | Self::WriteFailed { .. } => "drops",
            Self::MissingChunks { .. } => "gaps",
            Self::LostCalls { .. } => "lost_calls",
            Self::UnknownCalls { .. } => "unknown_records",
            Self::Stalls { .. } => "stalls",
            Self::NotAttached { .. } | Self::LaunchesWithoutDispatch { .. } => "dispatches",
            Self::UntracedSlots { .. } => "untraced_slots",
            Self::UnknownPackets { .. } => "untraced_packets",
            Self::UnnamedLaunches { .. } => "unnamed",
            Self::NotPreloaded => "route",
            Self::MovedRing | Self::DeviceRing => "device_ring",
            Self::UnfinishedKernels { .. }
            | Self::UnfinishedCopies { .. }
            | Self::OpenCalls { .. } => "unfinished",
            Self::UntimedKernels { .. } | Self::UntimedCopies { .. } => "untimed",
            Self::ReversedTimes { .. } => "reversed",
            Self::ClockSkew { .. } => "clock_skew",
            Self::StillRunning | Self::Snapshot => "running",
            Self::MayBeRunning => "unknown_state",
            Self::AbnormalEnd => "ending",
            Self::Imported { .. } => IMPORTED_KIND,
            Self::Paused { .. }
            | Self::OldestDropped { .. }
            | Self::OlderStateLacking
            | Self::Selected { .. } => LEFT_OUT_KIND,
            Self::GpuFault(_) => "gpu_fault",
            Self::NoCodeForGpu { .. }
            | Self::TargetsUnknown { .. }
            | Self::NameNotFound { .. }
            | Self::MoreNamesNotFound { .. } => "not_found",
            Self::FailedCalls { .. } => "failed_call",
            Self::UseAfterFree { .. } => "use_after_free",
            Self::NeverFreed { .. } => "never_freed",
            Self::Scratch { .. } => "scratch",
            Self::OtherTarget { .. } => "other_target",
        }
    }

    /// Whether it tells of something that the user chose not to record or keep.
    pub fn is_left_out_on_request(&self) -> bool {
        self.kind() == LEFT_OUT_KIND
    }
}

/// An allocation that a finding is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffer {
    /// Its place among the program's own allocations, from 1. The runtime's have none.
    pub number: Option<u64>,
    /// Its first address.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
    /// The function that made it.
    pub function: String,
    /// The ID of that call.
    pub call: u64,
    /// The ID of the call that had freed it, if one had.
    pub freed_by: Option<u64>,
}

impl From<&Allocation<'_>> for Buffer {
    fn from(allocation: &Allocation) -> Self {
        Self {
            number: Some(allocation.number).filter(|number| *number != 0),
            address: allocation.address,
            bytes: allocation.size,
            function: allocation.function.name.to_string(),
            call: allocation.call,
            freed_by: allocation.freed.map(|(_time, call)| call),
        }
    }
}

/// A GPU memory fault.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuFault {
    /// The GPU's label.
    pub gpu: Option<String>,
    /// The address, which hardware rounds down to a page.
    pub address: u64,
    /// The bits of `hsa_amd_memory_fault_reason_t`.
    pub reasons: u32,
    /// The allocation that held the address then, or else the nearest one.
    pub nearest: Option<Buffer>,
}

/// A fat binary or module that has no code for a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModuleMisfit {
    /// The file that holds the module, unless it was loaded from memory.
    pub file: Option<String>,
    /// The GPU's label.
    pub gpu: String,
    /// The GPU's target.
    pub gpu_target: String,
    /// The targets that the module has code for.
    pub offered: Vec<String>,
}
