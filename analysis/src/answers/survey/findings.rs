//! What the program did wrong.

use std::collections::{BTreeMap, BTreeSet};

use hsatap_codeobj::target::Target;
use hsatap_format::entry::Fault;
use hsatap_trace::api::{Function, Role};
use hsatap_trace::call::Call;
use hsatap_trace::launch::Launch;
use hsatap_trace::memory::Allocation;
use hsatap_trace::names::{ShortNames, clipped};
use hsatap_trace::process::Process;
use hsatap_trace::units::{count, size};

use super::completeness::{Item, Items, Level};
use super::{Activity, Survey};
use crate::answers::kernels::KernelUse;

/// The most names that are remembered as looked up.
const LOOK_UP_LIMIT: usize = 1 << 16;
const SHOWN: usize = 5;

/// Results that answer a question, or repeat an error that has been seen.
fn is_expected(function: &str, status: &str) -> bool {
    let answers = [
        "hipErrorNotReady",
        "HSA_STATUS_INFO_BREAK",
        "hipErrorPeerAccessAlreadyEnabled",
    ];
    let probes = [
        "hipPointerGetAttribute",
        "hipDrvPointerGetAttribute",
        "hipGetProcAddress",
        "hipGetDriverEntryPoint",
    ];
    answers.contains(&status)
        || function.ends_with("LastError")
        || probes.iter().any(|probe| function.starts_with(probe))
}

/// The calls of one function that failed in one way.
pub struct Failure<'t> {
    /// The function.
    pub function: &'t Function,
    /// The name of the status.
    pub status: String,
    /// How many there were.
    pub count: u64,
    /// The first one, in full.
    pub first: String,
    /// The kernel or variable that the first one named.
    pub address: Option<u64>,
}

#[derive(Default)]
pub(super) struct Suspects<'t> {
    pub failures: BTreeMap<(u16, u32), Failure<'t>>,
    /// Libraries try one module after another, so a look-up fails only if none ever has the name.
    pub not_found: BTreeMap<String, &'t Function>,
    found: BTreeSet<String>,
    /// By the user's name: how many, the first call, and its allocation.
    dangling: BTreeMap<String, (u64, Option<u64>, Allocation<'t>)>,
}

impl<'t> Suspects<'t> {
    /// Takes in an outermost call that failed or looked a name up.
    #[cold]
    pub fn call(&mut self, process: &'t Process, call: &Call) {
        let (Some(function), Some(status)) = (process.api.get(call.function.op), call.status())
        else {
            return;
        };
        if function.role == Role::LookUp && self.found.len() + self.not_found.len() < LOOK_UP_LIMIT
        {
            let name = call.arg(&["kname", "name", "symbol_name"]);
            let absent = ["NotFound", "INVALID_SYMBOL_NAME"]
                .iter()
                .any(|end| function.result_name(status).ends_with(end));
            match name.as_str() {
                Some(name) if status == 0 => {
                    self.not_found.remove(name);
                    self.found.insert(name.into());
                }
                Some(name) if absent => {
                    return self
                        .not_found
                        .extend((!self.found.contains(name)).then(|| (name.into(), function)));
                }
                _ => {}
            }
        }
        if status != 0 {
            let first = || Failure {
                function,
                status: function.result_name(status),
                count: 0,
                first: call.signature(),
                address: call.registered_address(),
            };
            self.failures
                .entry((function.op, status))
                .or_insert_with(first)
                .count += 1;
        }
    }

    pub fn dangling(&mut self, user: &str, call: Option<u64>, allocation: &Allocation<'t>) {
        self.dangling
            .entry(user.into())
            .or_insert((0, call, *allocation))
            .0 += 1;
    }

    /// HIP's own kernels do the copies, whose calls are checked.
    pub fn dangling_in(&mut self, launch: &Launch, allocation: &Allocation<'t>) {
        let by_copy = launch
            .origin
            .function
            .is_some_and(|(function, _)| function.role == Role::Transfer);
        launch
            .symbol()
            .filter(|_| !by_copy)
            .inspect(|symbol| self.dangling(symbol, launch.origin.call, allocation));
    }
}

fn described(allocation: &Allocation) -> String {
    let Allocation {
        number,
        address,
        function,
        call,
        ..
    } = allocation;
    let which = if *number == 0 {
        "the runtime's own allocation".into()
    } else {
        format!("allocation #{number}")
    };
    format!(
        "{which} ({} at {address:#x}, from {}, call {call})",
        size(allocation.size),
        function.name
    )
}

pub(super) fn fault(process: &Process, fault: &Fault, near: Option<&Allocation>) -> String {
    let reasons = [
        "page not present",
        "write to a read-only page",
        "not executable",
        "host only",
        "ECC error",
        "imprecise address",
    ];
    let reasons: Vec<&str> = reasons
        .iter()
        .enumerate()
        .filter(|(bit, _)| fault.reasons >> bit & 1 == 1)
        .map(|found| *found.1)
        .collect();
    let place = near.map_or("no allocation is on record".into(), |near| {
        let place = match fault.address {
            address if address < near.address => format!("{} bytes before", near.address - address),
            address if address >= near.end() => {
                format!("{} bytes past the end of", address - near.end())
            }
            address => format!("{} bytes into", address - near.address),
        };
        let state = near.freed.map_or("had not been freed".into(), |(_, call)| {
            format!("had been freed by call {call}")
        });
        format!("{place} {}, which {state}", described(near))
    });
    let gpu = process
        .agent(fault.agent)
        .map_or("?".into(), |agent| agent.index.to_string());
    format!(
        "memory fault on GPU {gpu} at {:#x} ({}): {place}",
        fault.address,
        reasons.join(", ")
    )
}

pub(super) fn items(survey: &Survey) -> Vec<Item> {
    let (names, mut all) = (ShortNames::new(&[survey.trace]), Vec::new());
    for activity in &survey.processes {
        let mut items = Items(activity.process, &mut all);
        activity
            .faults()
            .into_iter()
            .for_each(|text| items.say(Level::Finding, "gpu_fault", text));
        activity
            .wants()
            .into_iter()
            .for_each(|text| items.say(Level::Finding, "not_found", text));
        for Failure {
            function,
            status,
            count: calls,
            first,
            ..
        } in activity.suspects.failures.values()
        {
            if !is_expected(&function.name, status) {
                let text = format!(
                    "{} of {} failed with {status}; the first: {}",
                    count(*calls, "call"),
                    function.name,
                    clipped(first, 300)
                );
                items.say(Level::Finding, "failed_call", text);
            }
        }
        if activity.process.has_every_allocation() {
            memory(activity, &names, &mut items);
        }
    }
    survey
        .kernels
        .iter()
        .for_each(|used| kernel(used, &names, &mut Items(used.first.process, &mut all)));
    all
}

fn memory(activity: &Activity, names: &ShortNames, items: &mut Items) {
    for (user, (uses, call, allocation)) in &activity.suspects.dangling {
        let first = call
            .map(|call| format!(", first in call {call}"))
            .unwrap_or_default();
        let freed = allocation.freed.map_or(0, |freed| freed.1);
        let text = format!(
            "{} was given freed memory {}{first}: {}, freed by call {freed}",
            names.of(Some(user)),
            count(*uses, "time"),
            described(allocation)
        );
        items.say(Level::Finding, "use_after_free", text);
    }
    let mut unfreed: Vec<&Allocation> = activity.outcome.memory.unfreed().collect();
    if activity.process.has_exited() && !unfreed.is_empty() {
        unfreed.sort_by_key(|allocation| std::cmp::Reverse(allocation.size));
        let total = size(
            unfreed
                .iter()
                .fold(0, |sum, allocation| sum.saturating_add(allocation.size)),
        );
        let largest: Vec<String> = unfreed
            .iter()
            .take(SHOWN)
            .map(|allocation| described(allocation))
            .collect();
        items.say(
            Level::Finding,
            "never_freed",
            format!(
                "{} never freed, {total} in all: {}",
                count(unfreed.len() as u64, "allocation"),
                largest.join("; ")
            ),
        );
    }
}

fn kernel(used: &KernelUse, names: &ShortNames, items: &mut Items) {
    let name = names.of(used.first.symbol());
    if used.scratch > 0 {
        let spills = used
            .spills()
            .filter(|spills| *spills > 0)
            .map(|spills| format!(", with {} spilled", count(spills.into(), "register")));
        items.say(
            Level::Finding,
            "scratch",
            format!(
                "{name} uses {} bytes of scratch for each work-item{}",
                used.scratch,
                spills.unwrap_or_default()
            ),
        );
    }
    let Some((built, gpu)) = used
        .first
        .object()
        .and_then(|object| object.target.as_ref())
        .zip(used.first.gpu)
    else {
        return;
    };
    // The runtime reports the overriding target as the GPU's own.
    let overridden = used
        .first
        .process
        .variable("HSA_OVERRIDE_GFX_VERSION")
        .filter(|_| !gpu.driver_target.is_empty());
    let actual = overridden.map_or(&gpu.target, |_| &gpu.driver_target);
    if let Some(Err(cause)) = Target::parse(actual)
        .map(|gpu| built.fit(&gpu))
        .filter(|_| !name.starts_with("__amd_rocclr_"))
    {
        let why = overridden
            .map(|version| format!(" (HSA_OVERRIDE_GFX_VERSION={version})"))
            .unwrap_or_default();
        items.say(
            Level::Finding,
            "other_target",
            format!(
                "{name} was loaded for another target than GPU {}: {cause}{why}",
                gpu.index
            ),
        );
    }
}
