//! What differs between two runs of a kernel or a problem, besides the time.

use hsatap_codeobj::target::processor_of;
use hsatap_tensile::name::Name;
use hsatap_trace::names::ShortNames;

use super::measured::Measured;
use super::subject::comparable_name;

/// How many of the other settings in which two Tensile kernels differ are named.
const SETTING_LIMIT: usize = 6;

/// The same kernel or problem in two runs, and the differences found so far.
struct Differences<'a, 't> {
    before: &'a Measured<'t>,
    after: &'a Measured<'t>,
    found: Vec<String>,
}

impl<'a, 't> Differences<'a, 't> {
    /// Notes a property, if both runs have it and it is not the same in both.
    fn compare<T: ToString>(&mut self, what: &str, get: impl Fn(&'a Measured<'t>) -> Option<T>) {
        let Some(before) = get(self.before) else {
            return;
        };
        let Some(after) = get(self.after) else {
            return;
        };

        let before = before.to_string();
        let after = after.to_string();
        if before != after {
            self.found.push(format!("{what} {before} -> {after}"));
        }
    }

    fn differ_in<T: PartialEq>(&self, get: impl Fn(&'a Measured<'t>) -> T) -> bool {
        get(self.before) != get(self.after)
    }
}

/// What else is different in the later run, the likeliest cause first.
pub(super) fn between<'t>(
    before: &Measured<'t>,
    after: &Measured<'t>,
    names: &ShortNames,
) -> Vec<String> {
    let mut differences = Differences {
        before,
        after,
        found: Vec::new(),
    };
    let is_other_kernel = differences.differ_in(|side| side.first.name().map(comparable_name));
    // rocprofv3 counts registers and LDS as they are allocated, and the compiler as they are used.
    // Other tools record only some of them, or none.
    let are_counted_alike = !differences.differ_in(|side| &side.first.process.about.imported_from);

    differences.compare("tile", |side| {
        let [m, n, _depth] = tensile_name(side)?.tile?;
        Some(format!("{m}x{n}"))
    });
    differences.compare("depth", |side| Some(tensile_name(side)?.tile?[2]));
    differences.compare("split-K", |side| Some(side.split_k));
    if is_other_kernel {
        match (tensile_name(before), tensile_name(after)) {
            (Some(old), Some(new)) => differences.found.push(other_settings(&old, &new)),
            _ => differences.compare("other kernel:", |side| Some(names.of(side.first.symbol()))),
        }
    }
    differences.compare("grid of workgroups", |side| {
        let has_sizes = side.first.has_sizes();
        has_sizes.then(|| format!("{:.0}", side.workgroups))
    });
    differences.compare("workgroup", |side| {
        let workgroup = side.first.packet.workgroup;
        // Some tools record only the product of the axes.
        let work_items: u64 = workgroup.map(u64::from).iter().product();
        let text = if are_counted_alike {
            format!("{workgroup:?}")
        } else {
            work_items.to_string()
        };
        side.first.has_sizes().then_some(text)
    });
    differences.compare("spills to scratch, bytes", |side| {
        // PyTorch's profiler records no scratch, so only rocprofv3's zero means none.
        let tool = side.first.process.about.imported_from.as_str();
        matches!(tool, "" | "rocprofv3").then_some(side.first.packet.scratch)
    });

    if are_counted_alike {
        differences.compare("registers", |side| side.first.metadata()?.vgprs);
        differences.compare("LDS", |side| {
            side.first.has_sizes().then_some(side.first.packet.lds)
        });
    }
    if are_counted_alike && !is_other_kernel {
        differences.compare("other code object, bytes", |side| {
            Some(side.first.object()?.load.file_size)
        });
    }
    differences.compare("GPU", processor);

    // An upgrade changes both runtimes, and one of them is enough to show it.
    let found_so_far = differences.found.len();
    differences.compare("runtime", |side| runtime_file(side, "hip"));
    if differences.found.len() == found_so_far {
        differences.compare("runtime", |side| runtime_file(side, "hsa"));
    }
    differences.found
}

fn tensile_name<'t>(side: &Measured<'t>) -> Option<Name<'t>> {
    Name::parse(side.first.symbol()?)
}

/// The settings that both names have, with different values. Each version of Tensile leaves other
/// settings out of its names, so one that only one name has proves nothing.
fn other_settings(old: &Name, new: &Name) -> String {
    let mut changed = Vec::new();
    for &(key, value) in &old.parameters {
        let is_named_already = matches!(key, "MT" | "GSU");
        if let Some(new_value) = new.parameter(key)
            && new_value != value
            && !is_named_already
        {
            changed.push(format!("{key} {value} -> {new_value}"));
        }
    }
    let unnamed = changed.len().saturating_sub(SETTING_LIMIT);
    changed.truncate(SETTING_LIMIT);
    if unnamed > 0 {
        changed.push(format!("and {unnamed} more"));
    }
    if changed.is_empty() {
        return "other kernel".into();
    }
    format!("other kernel: {}", changed.join(", "))
}

/// The GPU's target without its features.
fn processor<'t>(side: &Measured<'t>) -> Option<&'t str> {
    let target = &side.first.gpu?.target;
    Some(processor_of(target)).filter(|name| !name.is_empty())
}

/// The name of a runtime's file, which has its version.
fn runtime_file<'t>(side: &Measured<'t>, api: &str) -> Option<&'t str> {
    let runtimes = &side.first.process.runtimes;
    let runtime = runtimes.iter().find(|runtime| runtime.api == api)?;
    runtime.path.rsplit('/').next()
}

#[cfg(test)]
mod tests {
    use hsatap_trace::builder::{ProcessBuilder, trace_of};

    use super::*;
    use crate::answers::kernels::Kernels;

    #[test]
    fn the_parameters_of_another_tensile_kernel_are_named() {
        let mut process = ProcessBuilder::new(1);
        process.launch(
            "Cijk_Ailk_Bljk_SB_MT64x64x8_GSU1_PGR1_WGM8_SU32",
            100,
            200..400,
        );
        process.launch(
            "Cijk_Ailk_Bljk_SB_MT128x64x16_GSU4_PGR2_WGM8",
            500,
            600..700,
        );
        let trace = trace_of([process]);
        let mut kernels = Kernels::default();
        for event in trace.events() {
            if let hsatap_trace::walk::OwnedEvent::Launch(launch) = event {
                kernels.add(&launch);
            }
        }
        let mut sides = Vec::from_iter(kernels.finish().into_iter().map(Measured::of_kernel));
        sides[1].split_k = 4;

        let expected = [
            "tile 64x64 -> 128x64",
            "depth 8 -> 16",
            "split-K 1 -> 4",
            "other kernel: PGR 1 -> 2",
        ];
        assert_eq!(
            between(&sides[0], &sides[1], &ShortNames::default()),
            expected
        );
    }
}
