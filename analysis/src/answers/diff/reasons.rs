//! What differs between two runs of a kernel or a problem, besides the time.

use hsatap_trace::names::ShortNames;

use super::measured::Measured;
use super::subject::comparable_name;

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
    let are_counted_alike = !differences.differ_in(|side| side.first.process.is_imported());

    if is_other_kernel {
        differences.compare("other kernel:", |side| Some(names.of(side.first.symbol())));
    }
    differences.compare("split-K", |side| Some(side.split_k));
    differences.compare("grid of workgroups", |side| {
        Some(format!("{:.0}", side.workgroups))
    });
    differences.compare("workgroup", |side| {
        Some(format!("{:?}", side.first.packet.workgroup))
    });
    differences.compare("spills to scratch, bytes", |side| {
        Some(side.first.packet.scratch)
    });

    if are_counted_alike {
        differences.compare("registers", |side| side.first.metadata()?.vgprs);
        differences.compare("LDS", |side| Some(side.first.packet.lds));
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

/// The GPU's target without its features.
fn processor<'t>(side: &Measured<'t>) -> Option<&'t str> {
    let target = &side.first.gpu?.target;
    target.split(':').next().filter(|name| !name.is_empty())
}

/// The name of a runtime's file, which has its version.
fn runtime_file<'t>(side: &Measured<'t>, api: &str) -> Option<&'t str> {
    let runtimes = &side.first.process.runtimes;
    let runtime = runtimes.iter().find(|runtime| runtime.api == api)?;
    runtime.path.rsplit('/').next()
}
