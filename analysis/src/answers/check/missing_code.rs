//! When a program fails for want of a kernel or a target: what it asked for, and what was on offer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};

use hsatap_codeobj::elf::Elf;
use hsatap_codeobj::kpack::Reference;
use hsatap_codeobj::target::Target;
use hsatap_codeobj::{Region, container};
use hsatap_format::entry::{Agent, Module};
use hsatap_trace::process::Process;

use super::targets::{is_runtime_kernel, none_can_run};
use crate::answers::findings::{Finding, ModuleMisfit};
use crate::answers::survey::{Activity, State};

/// How many modules, how many names, and how many kernels near each name are listed.
const SHOWN: usize = 3;
/// The handle of a module that HIP refused to load.
const FAILED_HANDLE: u64 = 0;
/// The variables with which HIP looks for kpack archives elsewhere than a library says.
const KPACK_PATH_VARIABLES: [&str; 2] = ["ROCM_KPACK_PATH", "ROCM_KPACK_PATH_PREFIX"];

pub(super) fn of_process(activity: &Activity) -> Vec<Finding> {
    let mut found = Vec::new();
    find_kernels_without_code(activity, &mut found);
    find_modules_without_code(activity, &mut found);
    find_names_never_found(activity, &mut found);
    found
}

/// Finds the failed calls that named a kernel or variable whose module has no code for a GPU.
fn find_kernels_without_code(activity: &Activity, found: &mut Vec<Finding>) {
    let process = activity.process;
    for failure in activity.suspects.failures() {
        if let Some(address) = failure.address
            && let Some(module) = process.code.module_of(address)
            && let Offer::Targets(offered) = offer_of(process, module)
            && let Some(misfit) = misfit(process, module, offered)
        {
            let latest_symbol = process.code.registered(address, u64::MAX);
            let name = latest_symbol.map_or("?", |symbol| symbol.name());
            let wanted = Some(name.into());
            found.push(Finding::NoCodeForGpu { wanted, misfit });
        }
    }
}

/// Finds the modules with no code for a GPU that failed to load, or that may have ended the process.
/// Others do no harm: programs link many libraries whose kernels they never launch.
fn find_modules_without_code(activity: &Activity, found: &mut Vec<Finding>) {
    let process = activity.process;
    // Old versions of HIP abort rather than fail, at their first call or at the launch.
    let has_aborted_early = activity.state() == State::CutShort
        && !activity.open_calls.is_empty()
        && activity.launches == 0;

    // One library registers many modules, which would all say the same. With kpack they also all
    // point at one place, whose archives are read once.
    let mut by_text = BTreeMap::new();
    let mut places_read = BTreeSet::new();
    for (module, _removed) in &process.code.modules {
        let has_failed = module.handle == FAILED_HANDLE;
        if !has_failed && !has_aborted_early {
            continue;
        }
        if module.file_address != 0 && !places_read.insert((&module.path, module.file_address)) {
            continue;
        }

        let finding = match offer_of(process, module) {
            Offer::Targets(offered) => {
                misfit(process, module, offered).map(|misfit| Finding::NoCodeForGpu {
                    wanted: None,
                    misfit,
                })
            }
            Offer::UnreadArchives(cause) if has_failed => Some(Finding::TargetsUnknown {
                file: module.path.clone(),
                cause,
            }),
            Offer::UnreadArchives(_) | Offer::Unknown => None,
        };
        if let Some(finding) = finding {
            by_text.insert(finding.to_string(), finding);
        }
    }
    found.extend(by_text.into_values().take(SHOWN));
}

fn find_names_never_found(activity: &Activity, found: &mut Vec<Finding>) {
    let not_found = &activity.suspects.not_found;
    // The look-up that succeeded may be among the calls that are not on record.
    let lacks_calls = activity.outcome.lost_calls > 0 || activity.process.has_recording_stopped();
    if not_found.is_empty() || lacks_calls {
        return;
    }

    let offered = loaded_kernels(activity.process);
    for (name, function) in not_found.iter().take(SHOWN) {
        found.push(Finding::NameNotFound {
            function: function.name.to_string(),
            name: name.clone(),
            offered: offered.len() as u64,
            nearest: nearest_names(&offered, name),
        });
    }
    if let count @ 1.. = not_found.len().saturating_sub(SHOWN) as u64 {
        found.push(Finding::MoreNamesNotFound { count });
    }
}

/// The symbols of the kernels that the program loaded.
fn loaded_kernels(process: &Process) -> BTreeSet<&str> {
    let kernels = process.code.kernels.values();
    kernels
        .map(|kernel| &*kernel.symbol.mangled)
        .filter(|symbol| !is_runtime_kernel(symbol))
        .collect()
}

/// The names that are most like `wanted`. One that contains it comes first, as it is often the same
/// name mangled. Then come those that share the longest beginning with it.
fn nearest_names(offered: &BTreeSet<&str>, wanted: &str) -> Vec<String> {
    let shared_prefix_len = |name: &str| {
        let pairs = name.bytes().zip(wanted.bytes());
        pairs.take_while(|(left, right)| left == right).count()
    };

    let mut names: Vec<&str> = offered.iter().copied().collect();
    names.sort_by_key(|name| Reverse((name.contains(wanted), shared_prefix_len(name))));
    names.into_iter().take(SHOWN).map(String::from).collect()
}

/// The first of a process's GPUs that a module is sure to have no code for.
fn misfit(process: &Process, module: &Module, offered: Vec<String>) -> Option<ModuleMisfit> {
    let has_no_code = |agent: &&Agent| {
        agent.is_gpu && Target::parse(&agent.target).is_some_and(|gpu| none_can_run(&offered, &gpu))
    };
    let gpu = process.agents.iter().find(has_no_code)?;

    Some(ModuleMisfit {
        file: Some(module.path.clone()).filter(|path| !path.is_empty()),
        gpu: process.gpu_label(gpu.index),
        gpu_target: gpu.target.clone(),
        offered,
    })
}

/// What is known of the targets that a module has code for.
enum Offer {
    /// There is at least one.
    Targets(Vec<String>),
    /// Its code is in kpack archives, which cannot be read for this reason.
    UnreadArchives(String),
    Unknown,
}

impl Offer {
    fn of(targets: Vec<String>) -> Self {
        if targets.is_empty() {
            Self::Unknown
        } else {
            Self::Targets(targets)
        }
    }
}

/// The tracer neither unpacks compressed bundles nor opens kpack archives, so their targets are read
/// here: from the first bytes, if the trace has those, or else from the file.
fn offer_of(process: &Process, module: &Module) -> Offer {
    if !module.targets.is_empty() {
        return Offer::Targets(module.targets.clone());
    }

    let first_bytes = &module.start[..];
    match container::targets(Region::new(&first_bytes, first_bytes.len() as u64)) {
        Ok(targets) => Offer::of(targets),
        Err(_) => offer_in_file(process, module).unwrap_or(Offer::Unknown),
    }
}

/// `None` if the module's file is not on this machine, or is no longer the one that was traced.
fn offer_in_file(process: &Process, module: &Module) -> Option<Offer> {
    // The path comes from the trace, and opening a pipe or a device could block.
    let metadata = fs::metadata(&module.path).ok()?;
    if !metadata.is_file() {
        return None;
    }

    let file = File::open(&module.path).ok()?;
    let whole_file = Region::new(&file, metadata.len());
    let image = match module.file_address {
        0 => whole_file,
        address => Elf::new(whole_file).ok()?.at_address(address).ok()?,
    };
    if Reference::is_at(image) {
        return Some(offer_in_archives(process, image));
    }
    container::targets(image).ok().map(Offer::of)
}

fn offer_in_archives(process: &Process, reference: Region) -> Offer {
    for name in KPACK_PATH_VARIABLES {
        if process
            .variable(name)
            .is_some_and(|value| !value.is_empty())
        {
            return Offer::UnreadArchives(format!("{name} chose its kpack archives"));
        }
    }
    match container::targets(reference) {
        Ok(targets) => Offer::of(targets),
        Err(error) => Offer::UnreadArchives(error.cause),
    }
}
