//! The other variables of a traced process: those that a trace keeps, and those that load tools.

use std::path::{self, Path};

/// The variables that give a process its rank under a launcher, the most specific first.
pub const RANK_VARIABLES: [&str; 5] = [
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "SLURM_PROCID",
];

const RECORDED_PREFIXES: &[&str] = &[
    "HSATAP_",
    "HSA_",
    "HIP_",
    "ROCR_",
    "ROCM_",
    "ROC_",
    "ROCP_",
    "ROCPROFILER_",
    "ROCBLAS_",
    "HIPBLASLT_",
    "TENSILE_",
    "AMD_DIRECT_",
    "AMD_SERIALIZE_",
    "AMD_LOG_",
    "DEBUG_CLR_",
    "DEBUG_HIP_",
    "GPU_MAX_",
    "GPU_FORCE_",
    "GPU_DEVICE_",
];
const RECORDED_NAMES: &[&str] = &[
    "CUDA_VISIBLE_DEVICES",
    "LD_PRELOAD",
    "LOCAL_RANK",
    "WORLD_SIZE",
    "SLURM_JOB_ID",
];
/// Traces are passed around, so a variable with one of these in its name is never kept.
const SECRET_WORDS: &[&str] = &["TOKEN", "SECRET", "PASSW", "KEY", "CREDENTIAL"];

/// Whether a trace keeps this environment variable: it bears on ROCm or on ranks.
pub fn is_recorded_variable(name: &str) -> bool {
    if SECRET_WORDS.iter().any(|word| name.contains(word)) {
        return false;
    }
    RANK_VARIABLES.contains(&name)
        || RECORDED_NAMES.contains(&name)
        || RECORDED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// A value for `HSA_TOOLS_LIB` that has `library` before the `others`. Later tools wrap earlier
/// ones, so the first sees what the GPU is really given.
pub fn tools_with(library: &str, others: &str) -> String {
    let escaped = library
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace(' ', "\\ ");
    format!("{escaped} {others}").trim_end().into()
}

/// A list of plugins, with colons between, that means the same from any folder. A bare name that is
/// no file here is left to the loader's search.
pub fn absolute_plugins(list: &str) -> String {
    let names = list.split(':').filter(|name| !name.is_empty());
    let paths: Vec<String> = names.map(absolute_plugin).collect();
    paths.join(":")
}

fn absolute_plugin(name: &str) -> String {
    let is_path = name.contains('/') || Path::new(name).exists();
    match path::absolute(name) {
        Ok(path) if is_path => path.to_string_lossy().into_owned(),
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_keeps_rocm_s_variables_and_no_secret() {
        assert!(is_recorded_variable("HIP_VISIBLE_DEVICES"));
        assert!(is_recorded_variable("SLURM_PROCID"));
        assert!(!is_recorded_variable("ROCM_LICENSE_KEY"));
        assert!(!is_recorded_variable("HOME"));
    }

    #[test]
    fn a_tool_s_path_is_escaped_and_comes_first() {
        assert_eq!(tools_with(r#"/a b/"c\d"#, ""), r#"/a\ b/\"c\\d"#);
        assert_eq!(tools_with("ours.so", "theirs.so"), "ours.so theirs.so");
    }

    #[test]
    fn only_a_plugin_with_a_path_is_made_absolute() {
        let here = std::env::current_dir().unwrap();
        let expected = format!("{}:libsearched.so", here.join("a.so").display());
        assert_eq!(absolute_plugins("./a.so::libsearched.so"), expected);
    }
}
