//! Whether it is certain that some code cannot run on a GPU.
//!
//! A trace can hold targets that are newer than this reader. Nothing is said about those.

use hsatap_codeobj::target::Target;

/// Whether a kernel is one of HIP's own, which do its copies and fills.
pub(super) fn is_runtime_kernel(name: &str) -> bool {
    name.starts_with("__amd_rocclr_")
}

/// Why code for one target cannot run on a GPU, if that is certain.
pub(super) fn sure_misfit(code: &Target, gpu: &Target) -> Option<String> {
    let cause = code.fit(gpu).err()?;

    // The number in the code object's header may stand for this very GPU.
    let is_code_unknown = code.processor.starts_with("unknown");
    // A GPU that is newer than the list of a family's members may belong to the family.
    let may_be_member = code.processor.ends_with("-generic") && !gpu.is_known_gpu();
    if is_code_unknown || may_be_member {
        return None;
    }
    Some(cause)
}

/// Whether it is certain that none of a bundle's entries can run on a GPU.
pub(super) fn none_can_run(entries: &[String], gpu: &Target) -> bool {
    entries.iter().all(|entry| match Target::parse(entry) {
        Some(code) => sure_misfit(&code, gpu).is_some(),
        // It is either for no AMD GPU at all, or has a feature that this reader does not know.
        None => !entry.contains("gfx"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str) -> Target {
        Target::parse(text).unwrap()
    }

    fn misfit(code: &str, gpu: &str) -> Option<String> {
        sure_misfit(&target(code), &target(gpu))
    }

    #[test]
    fn new_and_generic_targets_fit_their_gpus() {
        for gpu in ["gfx1170", "gfx1171", "gfx1250"] {
            assert_eq!(misfit(gpu, gpu), None);
        }
        assert_eq!(misfit("gfx9-4-generic", "gfx950:sramecc+:xnack-"), None);
        assert_eq!(misfit("gfx11-generic", "gfx1151"), None);
    }

    #[test]
    fn another_processor_family_or_feature_is_a_misfit() {
        assert_eq!(
            misfit("gfx1170", "gfx1171").unwrap(),
            "it is for gfx1170, not gfx1171"
        );
        assert_eq!(
            misfit("gfx11-generic", "gfx1250").unwrap(),
            "it is for gfx11-generic, not gfx1250"
        );
        assert_eq!(
            misfit("gfx9-4-generic:xnack+", "gfx942:xnack-").unwrap(),
            "it needs xnack+, and the GPU has xnack-"
        );
    }

    #[test]
    fn nothing_is_said_of_what_is_newer_than_the_reader() {
        let unknown_machine = Target::from_flags(0xfe, 6);
        assert_eq!(sure_misfit(&unknown_machine, &target("gfx1999")), None);
        assert_eq!(misfit("gfx11-generic", "gfx1199"), None);
        assert!(misfit("gfx90a", "gfx1199").is_some());
    }

    #[test]
    fn one_entry_that_may_run_is_enough() {
        let is_useless =
            |entries: [&str; 2]| none_can_run(&entries.map(String::from), &target("gfx942:xnack-"));
        assert!(is_useless(["host-x86_64-unknown-linux", "gfx90a"]));
        assert!(!is_useless(["gfx90a", "gfx9-4-generic"]));
        assert!(!is_useless(["gfx90a", "gfx942:newfeature+"]));
    }
}
