//! When a program fails for want of a kernel or a target: what it asked for, and what was on offer.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use hsatap_codeobj::elf::Elf;
use hsatap_codeobj::target::Target;
use hsatap_codeobj::{Region, container};
use hsatap_format::entry::Module;
use hsatap_trace::names::clipped;
use hsatap_trace::process::Process;
use hsatap_trace::units::count;

use super::Activity;

const SHOWN: usize = 3;

/// The tracer does not unpack compressed bundles, so their targets are read here.
fn targets_of(module: &Module) -> Vec<String> {
    let start = &module.start[..];
    let in_file = || {
        let size = Path::new(&module.path)
            .metadata()
            .ok()
            .filter(|found| found.is_file())?
            .len();
        let file = File::open(&module.path).ok()?;
        let whole = Region::new(&file, size);
        container::targets(if module.file_address == 0 {
            whole
        } else {
            Elf::new(whole).ok()?.at_address(module.file_address).ok()?
        })
        .ok()
    };
    let recorded = Some(module.targets.clone()).filter(|targets| !targets.is_empty());
    recorded
        .or_else(|| container::targets(Region::new(&start, start.len() as u64)).ok())
        .or_else(in_file)
        .unwrap_or_default()
}

fn misfit(process: &Process, module: &Module) -> Option<String> {
    let targets = Some(targets_of(module)).filter(|targets| !targets.is_empty())?;
    let fits = |gpu: &Target| {
        targets
            .iter()
            .filter_map(|code| Target::parse(code))
            .any(|code| code.fit(gpu).is_ok())
    };
    let gpu = process.agents.iter().find(|agent| {
        agent.is_gpu && Target::parse(&agent.target).is_some_and(|gpu| !fits(&gpu))
    })?;
    let file = if module.path.is_empty() {
        "a module in memory"
    } else {
        &module.path
    };
    Some(format!(
        "{file} has no code for GPU {}, which is {}; it offers {}",
        gpu.index,
        gpu.target,
        targets.join(", ")
    ))
}

fn nearest_kernels(process: &Process, wanted: &str) -> String {
    let all = process
        .code
        .kernels
        .values()
        .map(|kernel| &*kernel.symbol.mangled);
    let mut all = Vec::from_iter(
        all.filter(|name| !name.starts_with("__amd_rocclr_"))
            .collect::<BTreeSet<_>>(),
    );
    let shared = |name: &str| {
        name.bytes()
            .zip(wanted.bytes())
            .take_while(|(a, b)| a == b)
            .count()
    };
    all.sort_by_key(|name| std::cmp::Reverse((name.contains(wanted), shared(name))));
    let nearest: Vec<String> = all
        .iter()
        .take(SHOWN)
        .map(|name| clipped(name, 160))
        .collect();
    match all.len() {
        0 => "no kernel was loaded".into(),
        total => format!(
            "{} on offer, the nearest: {}",
            count(total as u64, "kernel"),
            nearest.join(", ")
        ),
    }
}

pub(super) fn wants(activity: &Activity) -> Vec<String> {
    let (process, suspects) = (activity.process, &activity.suspects);
    let modules = || process.code.modules.iter().map(|(module, _)| module);
    let mut all = Vec::new();
    for address in suspects
        .failures
        .values()
        .filter_map(|failure| failure.address)
    {
        let name = process
            .code
            .registered(address, u64::MAX)
            .map_or("?", |symbol| symbol.name());
        let misfit = process
            .code
            .module_of(address)
            .and_then(|module| misfit(process, module));
        all.extend(
            misfit.map(|misfit| format!("{} was asked for, but {misfit}", clipped(name, 160))),
        );
    }
    // Old versions of HIP abort, at their first call or at the launch.
    let died = !process.has_exited() && !process.is_alive() && !activity.open_calls.is_empty();
    let blamed = modules().filter(|module| module.handle == 0 || died && activity.launches == 0);
    let misfits: BTreeSet<String> = blamed
        .filter_map(|module| misfit(process, module))
        .collect();
    all.extend(misfits.into_iter().take(SHOWN));
    for (name, function) in suspects.not_found.iter().take(SHOWN) {
        all.push(format!(
            "{} never found `{}`; {}",
            function.name,
            clipped(name, 600),
            nearest_kernels(process, name)
        ));
    }
    all.extend((suspects.not_found.len() > SHOWN).then(|| {
        format!(
            "{} more were never found",
            count((suspects.not_found.len() - SHOWN) as u64, "name")
        )
    }));
    all
}
