//! What the names of a library's files say.

use hsatap_codeobj::target::runs_on;

/// The extensions of masters and shards.
pub(super) const EXTENSIONS: [&str; 2] = [".dat", ".yaml"];
const GENERIC_SUFFIX: &str = "-generic";

/// A master's or shard's name without its extension.
pub fn stem(file: &str) -> Option<&str> {
    EXTENSIONS
        .iter()
        .find_map(|extension| file.strip_suffix(extension))
}

/// The processor in a file's name: a GPU such as `gfx90a`, or a family such as `gfx9-4-generic`.
pub fn processor_of(file: &str) -> Option<&str> {
    let from_gfx = &file[file.rfind("gfx")?..];

    // A dash belongs to the name of a family, but after that of a GPU it starts a feature.
    if let Some((family, _)) = from_gfx.split_once(GENERIC_SUFFIX)
        && !family.contains(['_', '.'])
    {
        return Some(&from_gfx[..family.len() + GENERIC_SUFFIX.len()]);
    }
    from_gfx
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .next()
}

/// Whether a file is a master.
pub fn is_master(file: &str) -> bool {
    let Some(rest) = stem(file).and_then(|stem| stem.strip_prefix("TensileLibrary")) else {
        return false;
    };
    let rest = rest.trim_start_matches("_lazy");
    rest.is_empty() || rest.starts_with("_gfx")
}

/// Whether a file is for this processor, for its family, or for any.
pub(crate) fn is_for(file: &str, processor: &str) -> bool {
    processor_of(file).is_none_or(|own| runs_on(own, processor))
}

/// Whether a file of code holds the kernels that a master or shard has for one processor.
pub(super) fn holds_code_of(code_file: &str, document: &str, processor: &str) -> bool {
    let Some(name) = code_stem(code_file) else {
        return false;
    };
    if processor_of(name) != Some(processor) {
        return false;
    }
    // A master's kernels may be in any file that is not a shard's.
    if is_master(document) {
        return !name.contains("_Contraction_");
    }

    // A shard's are in a file of its own name, to which a fallback shard adds the processor.
    let shard = stem(document).unwrap_or(document);
    name.strip_prefix(shard)
        .is_some_and(|rest| rest.is_empty() || rest.get(1..) == Some(processor))
}

/// The name of a file of code without its extension and its xnack setting.
fn code_stem(file: &str) -> Option<&str> {
    let name = file
        .strip_suffix(".co")
        .or_else(|| file.strip_suffix(".hsaco"))?;
    name.split("-xnack").next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_a_gpu_or_a_family() {
        let cases = [
            ("TensileLibrary_lazy_gfx1250.dat", Some("gfx1250")),
            ("Kernels.so-000-gfx90a-xnack+.hsaco", Some("gfx90a")),
            (
                "TensileLibrary_lazy_gfx11-generic.dat",
                Some("gfx11-generic"),
            ),
            (
                "Kernels.so-000-gfx9-4-generic-xnack-.hsaco",
                Some("gfx9-4-generic"),
            ),
            ("TensileLibrary_Type_SS_fallback.dat", None),
        ];
        for (file, processor) in cases {
            assert_eq!(processor_of(file), processor, "{file}");
        }
    }

    #[test]
    fn a_family_s_file_is_for_its_members_only() {
        let master = "TensileLibrary_lazy_gfx11-generic.dat";
        assert!(is_master(master));
        assert!(is_for(master, "gfx1151"));
        assert!(!is_for(master, "gfx1170"));
    }

    #[test]
    fn a_shard_s_code_is_named_after_it() {
        let shard = "TensileLibrary_Type_SS_Contraction_l_fallback";
        let holds = |ending: &str, processor| {
            holds_code_of(
                &format!("{shard}{ending}"),
                &format!("{shard}.dat"),
                processor,
            )
        };
        assert!(holds("_gfx90a-xnack+.hsaco", "gfx90a"));
        assert!(holds("_gfx9-generic.hsaco", "gfx9-generic"));
        assert!(!holds("_gfx900.hsaco", "gfx90a"));
        assert!(!holds("_CU104_gfx90a.hsaco", "gfx90a"));
    }
}
