//! Each finding in words.

use std::fmt::{self, Display, Formatter};
use std::io;

use hsatap_trace::names::clipped;
use hsatap_trace::units::{self, size, time};

use super::{Buffer, Finding, GpuFault, ModuleMisfit};

/// The most characters that are shown of a kernel's name.
const KERNEL_WIDTH: usize = 160;
/// A name that was not found gets more, because any one of its characters may be the wrong one.
const WANTED_NAME_WIDTH: usize = 600;
/// The most characters that are shown of a call and its arguments.
const CALL_WIDTH: usize = 300;

/// What each bit of `hsa_amd_memory_fault_reason_t` means, from the lowest.
const FAULT_REASONS: [&str; 6] = [
    "page not present",
    "write to a read-only page",
    "not executable",
    "host only",
    "ECC error",
    "imprecise address",
];

impl Display for Finding {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Damage { description } => out.write_str(description),
            Self::NothingRecorded => {
                out.write_str("nothing was recorded: no process called HSA, HIP or ROCTx")
            }
            Self::RecordingStopped { notice } | Self::Untraced { notice } => out.write_str(notice),

            Self::LostRecords { count, errno } => {
                let records = units::count(*count, "record");
                write!(out, "up to {records} {}", not_written(*errno))
            }
            Self::LostNames { count, errno } => counted(out, *count, "name", &not_written(*errno)),
            Self::WriteFailed { errno } => write!(out, "some of the trace {}", not_written(*errno)),
            Self::MissingChunks { count } => counted(out, *count, "chunk", "of records not found"),
            Self::LostCalls { count } => {
                let calls = units::count(*count, "call");
                write!(out, "at least {calls} lost, between calls that were kept")
            }
            Self::UnknownCalls { count } => {
                counted(out, *count, "call", "of functions that the schema lacks")
            }
            Self::Stalls { count, total } => write!(
                out,
                "{} for room in a ring, {} in all, which slowed the program",
                units::count(*count, "wait"),
                time(*total)
            ),

            Self::NotAttached {
                launches,
                dispatches,
            } => write!(
                out,
                "{}: the HSA runtime never called the tracer's entry point. The program may have \
                 reset HSA_TOOLS_LIB, HSA_TOOLS_DISABLE may be set, or a profiler may have taken \
                 its tables",
                launches_and_dispatches(*launches, *dispatches)
            ),
            Self::LaunchesWithoutDispatch {
                launches,
                dispatches,
                untraced,
            } => write!(
                out,
                "{}: {} reached no traced queue",
                launches_and_dispatches(*launches, *dispatches),
                units::count(*untraced, "launch")
            ),
            Self::UntracedSlots { table, count } => write!(
                out,
                "{} of the {table} table untraced: the runtime is newer than this hsatap",
                units::count(*count, "slot")
            ),
            Self::UnknownPackets { count } => {
                let rest = "of an unknown kind passed on untraced";
                counted(out, *count, "packet", rest)
            }
            Self::UnnamedLaunches { count } => {
                let rest = "of a kernel that no known code object has";
                counted(out, *count, "launch", rest)
            }
            Self::MovedRing => out.write_str(
                "a queue's packets were put in host memory, not device memory, so that tracing them \
                 is cheap. Gaps between kernels can differ. HSATAP_KEEP_DEVICE_RINGS=1 leaves them there",
            ),
            Self::DeviceRing => out.write_str(
                "a queue's packets are in device memory, so each launch was slowed by a read across \
                 the bus. HSA_ALLOCATE_QUEUE_DEV_MEM and HSATAP_KEEP_DEVICE_RINGS put them there",
            ),
            Self::NotPreloaded => {
                out.write_str("HIP calls are not traced, because the tracer was not in LD_PRELOAD")
            }

            Self::UnfinishedKernels { count } => counted(out, *count, "kernel", "unfinished"),
            Self::UnfinishedCopies { count } => counted(out, *count, "copy", "unfinished"),
            Self::OpenCalls { count, .. } => counted(out, *count, "call", "not seen to return"),
            Self::UntimedKernels { count } => {
                counted(out, *count, "kernel", "finished with no GPU times")
            }
            Self::UntimedCopies { count } => {
                let rest = "with no GPU times: they shared a signal, or another tool took them";
                counted(out, *count, "copy", rest)
            }
            Self::ReversedTimes { count } => {
                let rest = "of GPU times (the end is before the start), left out of statistics";
                counted(out, *count, "reversed pair", rest)
            }
            Self::ClockSkew {
                gpu,
                kernels,
                copies,
                largest_lead,
            } => write!(
                out,
                "{} on GPU {} started before being submitted, by up to {}: the GPU's clock was at \
                 least that far behind the host's, so delays and the causes of gaps may be wrong",
                kernels_and_copies(*kernels, *copies),
                gpu_name(gpu.as_deref()),
                time(*largest_lead)
            ),

            Self::StillRunning => out.write_str("it is still running"),
            Self::Snapshot => out.write_str("it was still running when this snapshot was taken"),
            Self::MayBeRunning => out.write_str(
                "it may still be running, on another host or in another container, so more of \
                 its records may follow",
            ),
            Self::AbnormalEnd => out.write_str(
                "it did not exit normally: it was killed, crashed, or called _exit or exec",
            ),
            Self::Imported { tool } => write!(
                out,
                "imported from {tool}, whose files have no arguments and do not say what they lack"
            ),
            Self::Paused { count } => counted(out, *count, "pause", "in recording"),
            Self::OldestDropped { bytes } => write!(
                out,
                "the first {} of events were dropped to keep the last ones",
                size(*bytes)
            ),
            Self::OlderStateLacking => write!(
                out,
                "some older graphs or allocations were dropped with them; a larger --keep-last has room for more"
            ),
            Self::Selected { lists } => write!(out, "only this was recorded: {}", lists.join("; ")),

            Self::GpuFault(fault) => fault.fmt(out),
            Self::NoCodeForGpu { wanted, misfit } => {
                if let Some(wanted) = wanted {
                    write!(out, "{} was asked for, but ", clipped(wanted, KERNEL_WIDTH))?;
                }
                misfit.fmt(out)
            }
            Self::TargetsUnknown { file, cause } => write!(
                out,
                "HIP could not load the GPU code of {file}, and its targets are unknown: {cause}"
            ),
            Self::NameNotFound {
                function,
                name,
                offered,
                nearest,
            } => write!(
                out,
                "{function} never found `{}`; {}",
                clipped(name, WANTED_NAME_WIDTH),
                kernels_on_offer(*offered, nearest)
            ),
            Self::MoreNamesNotFound { count } => {
                counted(out, *count, "name", "more were never found")
            }
            Self::FailedCalls {
                function,
                status,
                count,
                first,
            } => write!(
                out,
                "{} of {function} failed with {status}; the first: {}",
                units::count(*count, "call"),
                clipped(first, CALL_WIDTH)
            ),
            Self::UseAfterFree {
                user,
                count,
                first_call,
                buffer,
            } => {
                let times = units::count(*count, "time");
                write!(out, "{user} was given freed memory {times}")?;
                if let Some(call) = first_call {
                    write!(out, ", first in call {call}")?;
                }
                let freed_by = buffer.freed_by.unwrap_or(0);
                write!(out, ": {buffer}, freed by call {freed_by}")
            }
            Self::NeverFreed {
                count,
                bytes,
                largest,
            } => {
                let largest: Vec<String> = largest.iter().map(Buffer::to_string).collect();
                write!(
                    out,
                    "{} never freed, {} in all: {}",
                    units::count(*count, "allocation"),
                    size(*bytes),
                    largest.join("; ")
                )
            }
            Self::Scratch {
                kernel,
                bytes,
                spills,
            } => {
                write!(
                    out,
                    "{kernel} uses {bytes} bytes of scratch for each work-item"
                )?;
                if let Some(spills @ 1..) = *spills {
                    let registers = units::count(spills.into(), "register");
                    write!(out, ", with {registers} spilled")?;
                }
                Ok(())
            }
            Self::OtherTarget {
                kernel,
                gpu,
                cause,
                overridden,
            } => {
                write!(
                    out,
                    "{kernel} was loaded for another target than GPU {gpu}: {cause}"
                )?;
                if let Some(version) = overridden {
                    write!(out, " (HSA_OVERRIDE_GFX_VERSION={version})")?;
                }
                Ok(())
            }
        }
    }
}

/// Writes a sentence that begins with a number of things, such as `2 kernels unfinished`.
fn counted(out: &mut Formatter, count: u64, thing: &str, rest: &str) -> fmt::Result {
    write!(out, "{} {rest}", units::count(count, thing))
}

fn not_written(errno: i32) -> String {
    let cause = io::Error::from_raw_os_error(errno);
    format!("could not be written: {cause}")
}

fn launches_and_dispatches(launches: u64, dispatches: u64) -> String {
    let launches = units::count(launches, "launch");
    let dispatches = units::count(dispatches, "dispatch");
    format!("{launches}, {dispatches}")
}

fn kernels_and_copies(kernels: u64, copies: u64) -> String {
    let mut parts = Vec::new();
    if kernels > 0 {
        parts.push(units::count(kernels, "kernel"));
    }
    if copies > 0 {
        parts.push(units::count(copies, "copy"));
    }
    parts.join(" and ")
}

fn gpu_name(label: Option<&str>) -> &str {
    label.unwrap_or("?")
}

fn kernels_on_offer(offered: u64, nearest: &[String]) -> String {
    if offered == 0 {
        return "no kernel was loaded".into();
    }
    let kernels = units::count(offered, "kernel");
    let nearest: Vec<String> = nearest
        .iter()
        .map(|name| clipped(name, KERNEL_WIDTH))
        .collect();
    format!("{kernels} on offer, the nearest: {}", nearest.join(", "))
}

impl Display for Buffer {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.number {
            Some(number) => write!(out, "allocation #{number}")?,
            None => out.write_str("the runtime's own allocation")?,
        }
        write!(
            out,
            " ({} at {:#x}, from {}, call {})",
            size(self.bytes),
            self.address,
            self.function,
            self.call
        )
    }
}

impl Display for GpuFault {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let mut reasons = Vec::new();
        for (bit, reason) in FAULT_REASONS.into_iter().enumerate() {
            if self.reasons & (1 << bit) != 0 {
                reasons.push(reason);
            }
        }
        let reasons = reasons.join(", ");
        let gpu = gpu_name(self.gpu.as_deref());
        let address = self.address;
        write!(
            out,
            "memory fault on GPU {gpu} at {address:#x} ({reasons}): "
        )?;

        let Some(buffer) = &self.nearest else {
            return out.write_str("no allocation is on record");
        };
        write!(out, "{} {buffer}, which ", position(address, buffer))?;
        match buffer.freed_by {
            Some(call) => write!(out, "had been freed by call {call}"),
            None => out.write_str("had not been freed"),
        }
    }
}

/// Where an address lies from a buffer, such as `16 bytes past the end of`.
fn position(address: u64, buffer: &Buffer) -> String {
    let end = buffer.address.saturating_add(buffer.bytes);
    if address < buffer.address {
        format!("{} bytes before", buffer.address - address)
    } else if address >= end {
        format!("{} bytes past the end of", address - end)
    } else {
        format!("{} bytes into", address - buffer.address)
    }
}

impl Display for ModuleMisfit {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(
            out,
            "{} has no code for GPU {}, which is {}; it offers {}",
            self.file.as_deref().unwrap_or("a module in memory"),
            self.gpu,
            self.gpu_target,
            self.offered.join(", ")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffer() -> Buffer {
        Buffer {
            number: Some(3),
            address: 0x2000,
            bytes: 4096,
            function: "hipMalloc".into(),
            call: 7,
            freed_by: None,
        }
    }

    #[test]
    fn an_address_is_placed_before_in_or_past_a_buffer() {
        assert_eq!(position(0x1fff, &buffer()), "1 bytes before");
        assert_eq!(position(0x2000, &buffer()), "0 bytes into");
        assert_eq!(position(0x2fff, &buffer()), "4095 bytes into");
        assert_eq!(position(0x3000, &buffer()), "0 bytes past the end of");
    }

    #[test]
    fn a_fault_names_its_reasons_and_the_nearest_buffer() {
        let mut fault = GpuFault {
            gpu: None,
            address: 0x3010,
            reasons: 0b10_0001,
            nearest: None,
        };
        assert_eq!(
            fault.to_string(),
            "memory fault on GPU ? at 0x3010 (page not present, imprecise address): \
             no allocation is on record"
        );

        fault.gpu = Some("c1:00.0".into());
        fault.reasons = 0b10;
        fault.nearest = Some(Buffer {
            number: None,
            freed_by: Some(9),
            ..buffer()
        });
        assert_eq!(
            fault.to_string(),
            "memory fault on GPU c1:00.0 at 0x3010 (write to a read-only page): 16 bytes past the end \
             of the runtime's own allocation (4.00 KiB at 0x2000, from hipMalloc, call 7), which \
             had been freed by call 9"
        );
    }

    #[test]
    fn spills_are_named_only_where_there_are_some() {
        let text = |spills| {
            let finding = Finding::Scratch {
                kernel: "scale".into(),
                bytes: 64,
                spills,
            };
            finding.to_string()
        };
        let plain = "scale uses 64 bytes of scratch for each work-item";

        assert_eq!(text(None), plain);
        assert_eq!(text(Some(0)), plain);
        assert_eq!(text(Some(2)), format!("{plain}, with 2 registers spilled"));
    }
}
