//! When a program fails for want of a kernel or a target: what it asked for, and what was on offer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};

use hsatap_codeobj::elf::Elf;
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
            && let Some(misfit) = misfit(process, module)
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

    // One library registers many modules, which would all say the same.
    let mut by_text = BTreeMap::new();
    for (module, _removed) in &process.code.modules {
        if (module.handle == FAILED_HANDLE || has_aborted_early)
            && let Some(misfit) = misfit(process, module)
        {
            by_text.insert(misfit.to_string(), misfit);
        }
    }

    for misfit in by_text.into_values().take(SHOWN) {
        found.push(Finding::NoCodeForGpu {
            wanted: None,
            misfit,
        });
    }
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
fn misfit(process: &Process, module: &Module) -> Option<ModuleMisfit> {
    let offered = targets_of(module)?;
    let has_no_code = |agent: &&Agent| {
        agent.is_gpu && Target::parse(&agent.target).is_some_and(|gpu| none_can_run(&offered, &gpu))
    };
    let gpu = process.agents.iter().find(has_no_code)?;

    Some(ModuleMisfit {
        file: Some(module.path.clone()).filter(|path| !path.is_empty()),
        gpu: gpu.index,
        gpu_target: gpu.target.clone(),
        offered,
    })
}

/// The targets that a module has code for, if they are known.
///
/// The tracer does not unpack compressed bundles, so their targets are read here: from the first
/// bytes, if the trace has those, or else from the file. A module whose code is in kpack archives is
/// no bundle, and its targets stay unknown.
fn targets_of(module: &Module) -> Option<Vec<String>> {
    if !module.targets.is_empty() {
        return Some(module.targets.clone());
    }

    let first_bytes = &module.start[..];
    let image = Region::new(&first_bytes, first_bytes.len() as u64);
    let targets = match container::targets(image) {
        Ok(targets) => targets,
        Err(_) => targets_in_file(module)?,
    };
    Some(targets).filter(|targets| !targets.is_empty())
}

fn targets_in_file(module: &Module) -> Option<Vec<String>> {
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
    container::targets(image).ok()
}
