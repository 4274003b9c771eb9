//! What the program did wrong, or slowly.

use std::cmp::Reverse;

use hsatap_codeobj::target::Target;
use hsatap_trace::launch::Launch;
use hsatap_trace::memory::Allocation;
use hsatap_trace::names::ShortNames;

use super::targets::{is_runtime_kernel, sure_misfit};
use crate::answers::findings::{Buffer, Finding, GpuFault};
use crate::answers::kernels::KernelUse;
use crate::answers::survey::{Activity, Failure};

/// How many of the allocations that were never freed are named.
const SHOWN_ALLOCATIONS: usize = 5;

/// Statuses that answer a question, and are no error.
const ANSWERS: [&str; 4] = [
    "hipErrorNotReady",
    "ncclInProgress",
    "HSA_STATUS_INFO_BREAK",
    "hipErrorPeerAccessAlreadyEnabled",
];

/// How the names begin of the functions that programs call to learn whether they fail.
const PROBES: [&str; 4] = [
    "hipPointerGetAttribute",
    "hipDrvPointerGetAttribute",
    "hipGetProcAddress",
    "hipGetDriverEntryPoint",
];

/// Each GPU memory fault, in the order of the process's own list.
pub(super) fn faults(activity: &Activity) -> Vec<Finding> {
    let process = activity.process;
    let mut found = Vec::new();
    for (fault, nearest) in process.faults.iter().zip(&activity.outcome.near_faults) {
        found.push(Finding::GpuFault(GpuFault {
            gpu: process
                .agent(fault.agent)
                .map(|agent| process.gpu_label(agent.index)),
            address: fault.address,
            reasons: fault.reasons,
            nearest: nearest.as_ref().map(Buffer::from),
        }));
    }
    found
}

/// The program's own calls that failed.
pub(super) fn failed_calls(activity: &Activity) -> Vec<Finding> {
    activity
        .suspects
        .failures()
        .filter(|failure| !is_expected(failure))
        .map(|failure| Finding::FailedCalls {
            function: failure.function.name.to_string(),
            status: failure.status.clone(),
            count: failure.count,
            first: failure.first.clone(),
        })
        .collect()
}

/// Whether a failure answers a question, or repeats an error that another call has returned.
fn is_expected(failure: &Failure) -> bool {
    let function = &failure.function.name;
    ANSWERS.contains(&failure.status.as_str())
        || function.ends_with("LastError")
        || PROBES.iter().any(|probe| function.starts_with(probe))
}

/// Uses of freed memory, and leaks. A trace that lacks some allocations or frees proves neither.
pub(super) fn of_memory(activity: &Activity, names: &ShortNames) -> Vec<Finding> {
    let mut found = Vec::new();
    if !activity.has_every_allocation() {
        return found;
    }

    for (user, freed_use) in &activity.suspects.freed_uses {
        found.push(Finding::UseAfterFree {
            user: names.of(Some(user)).into(),
            count: freed_use.count,
            first_call: freed_use.first_call,
            buffer: Buffer::from(&freed_use.allocation),
        });
    }
    if let Some(leaks) = never_freed(activity) {
        found.push(leaks);
    }
    found
}

fn never_freed(activity: &Activity) -> Option<Finding> {
    let mut unfreed: Vec<&Allocation> = activity.outcome.memory.unfreed().collect();
    // A process that was killed, or that still runs, has not had its chance to free them.
    if unfreed.is_empty() || !activity.process.has_exited() {
        return None;
    }

    unfreed.sort_by_key(|allocation| Reverse(allocation.size));
    let sizes = unfreed.iter().map(|allocation| allocation.size);
    let largest = unfreed.iter().copied().take(SHOWN_ALLOCATIONS);
    Some(Finding::NeverFreed {
        count: unfreed.len() as u64,
        bytes: sizes.fold(0, u64::saturating_add),
        largest: largest.map(Buffer::from).collect(),
    })
}

/// What is wrong with the way that a kernel was built.
pub(super) fn of_kernel(kernel: &KernelUse, names: &ShortNames) -> Vec<Finding> {
    let name = names.of(kernel.first.symbol());
    let mut found = Vec::new();

    if kernel.scratch > 0 {
        found.push(Finding::Scratch {
            kernel: name.into(),
            bytes: kernel.scratch,
            spills: kernel.spills(),
        });
    }
    // The user cannot rebuild the runtime's own kernels.
    if !is_runtime_kernel(name)
        && let Some(finding) = other_target(&kernel.first, name)
    {
        found.push(finding);
    }
    found
}

fn other_target(launch: &Launch, name: &str) -> Option<Finding> {
    let built_for = launch.object()?.target.as_ref()?;
    let gpu = launch.gpu?;

    // Under an override, the runtime reports the overriding target as the GPU's own. Only the driver
    // still gives the real one.
    let overridden = launch
        .process
        .variable("HSA_OVERRIDE_GFX_VERSION")
        .filter(|_| !gpu.driver_target.is_empty());
    let real_target = match overridden {
        Some(_) => &gpu.driver_target,
        None => &gpu.target,
    };

    Some(Finding::OtherTarget {
        cause: sure_misfit(built_for, &Target::parse(real_target)?)?,
        kernel: name.into(),
        gpu: launch.process.gpu_label(gpu.index),
        overridden: overridden.map(String::from),
    })
}
