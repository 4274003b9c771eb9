//! The listings of the code objects in files, as against those that a trace loaded.

use hsatap_codeobj::container::{Found, Origin};
use hsatap_codeobj::elf::{Symbol, SymbolKind};
use hsatap_codeobj::target::{Fit, Target};
use hsatap_codeobj::{Result, demangle, metadata};

use super::{Row, listing};

listing! {
    /// A row for each code object in a file.
    pub const OBJECTS = "objects";

    fn object_row<'a>(file: &'a str, found: &Found, origin: Option<Origin>, kernels: Option<u64>) {
        let archive = origin.and_then(|origin| origin.archive);
    } => {
        /// The file, as it was named on the command line.
        file Text: file,
        /// The target that it was built for, such as `gfx90a:xnack-` or `gfx11-generic`.
        target Text: found.target.to_string(),
        /// Its code object version, or null for SPIR-V and bitcode.
        version Integer: found.elf.map(|elf| elf.version()),
        /// Its size in bytes, when it is not compressed.
        size Integer: found.region.size(),
        /// How many kernels it has, or null for SPIR-V and bitcode.
        kernels Integer: kernels,
        /// Which of the file's bundles holds it, from 0.
        bundle Integer: found.bundle as u64,
        /// Where it starts in the file, or in `archive` if there is one, or null if it is compressed.
        offset Integer: (!found.compressed).then_some(found.region.start()),
        /// Whether it is stored compressed.
        compressed Flag: found.compressed,
        /// The kpack archive that holds it, or null if the file itself does.
        archive Text: archive.map(|path| path.display().to_string()),
        /// The library that a kpack archive holds it for, or null if it is in no archive.
        library Text: origin.map(|origin| origin.entry.library().to_string()),
    }
}

/// The one row of [`OBJECTS`] for a code object that was found in `file`.
pub fn object_rows<'a>(
    file: &'a str,
    found: &Found,
    origin: Option<Origin>,
) -> Result<Vec<Row<'a>>> {
    let mut kernels = None;
    if let Some(elf) = found.elf {
        let symbols = elf.symbols()?.into_iter();
        kernels = Some(
            symbols
                .filter(|symbol| symbol.kind == SymbolKind::Kernel)
                .count() as u64,
        );
    }
    Ok(vec![object_row(file, found, origin, kernels)])
}

listing! {
    /// A row for each kernel of each code object in a file.
    pub const KERNELS = "kernels";

    fn kernel_row<'a>(file: &'a str, target: &Target, kernel: &metadata::Kernel) {} => {
        /// The file, as it was named on the command line.
        file Text: file,
        /// The target that the kernel was built for.
        target Text: target.to_string(),
        /// Its mangled name.
        symbol Text: kernel.symbol().to_string(),
        /// Its demangled name.
        name Text: demangle(kernel.symbol()),
        /// Its vector registers.
        vgprs Integer: kernel.vgprs,
        /// Its scalar registers.
        sgprs Integer: kernel.sgprs,
        /// The bytes of static LDS for each workgroup.
        lds Integer: kernel.lds,
        /// The bytes of scratch for each work-item.
        scratch Integer: kernel.scratch,
        /// The bytes of its arguments, with those that the runtime adds.
        kernarg_size Integer: kernel.kernarg_size,
        /// Its accumulation registers, on GPUs that have them.
        agprs Integer: kernel.agprs,
    }
}

/// The rows of [`KERNELS`] for a code object that was found in `file`.
pub fn kernel_rows<'a>(file: &'a str, found: &Found) -> Result<Vec<Row<'a>>> {
    let Some(elf) = &found.elf else {
        return Ok(Vec::new());
    };
    let kernels = metadata::kernels(elf)?;
    let rows = kernels
        .iter()
        .map(|kernel| kernel_row(file, &found.target, kernel));
    Ok(rows.collect())
}

listing! {
    /// A row for each global variable and each undefined symbol of each code object in a file.
    pub const GLOBALS = "globals";

    fn global_row<'a>(file: &'a str, target: &Target, symbol: &Symbol, kind: &'a str) {} => {
        /// The file, as it was named on the command line.
        file Text: file,
        /// The target of the code object.
        target Text: target.to_string(),
        /// The symbol's mangled name.
        symbol Text: symbol.name.clone(),
        /// Its demangled name.
        name Text: demangle(&symbol.name),
        /// Either `variable`, or `undefined` for what another object or the loader must provide.
        kind Text: kind,
        /// Its size in bytes.
        size Integer: symbol.size,
    }
}

/// The rows of [`GLOBALS`] for a code object that was found in `file`.
pub fn global_rows<'a>(file: &'a str, found: &Found) -> Result<Vec<Row<'a>>> {
    let Some(elf) = &found.elf else {
        return Ok(Vec::new());
    };
    let mut rows = Vec::new();
    for symbol in elf.symbols()? {
        let kind = match symbol.kind {
            SymbolKind::Variable => "variable",
            SymbolKind::Undefined => "undefined",
            _ => continue,
        };
        rows.push(global_row(file, &found.target, &symbol, kind));
    }
    Ok(rows)
}

listing! {
    /// A row for each bundle in a file, since HIP loads one code object from each.
    pub const CHOICES = "choices";

    pub fn choice_row<'a>(file: &'a str, bundle: usize, offered: &[Target], gpu: &Target) {
        let choice = choose(offered, gpu);
    } => {
        /// The file, as it was named on the command line.
        file Text: file,
        /// The number of the bundle in the file, from 0.
        bundle Integer: bundle as u64,
        /// The target of the code object that the GPU would load, or null if none fits.
        target Text: choice.target.map(Target::to_string),
        /// Why that object fits, or why each of them does not.
        reason Text: choice.reason,
    }
}

/// Which code object of a bundle a GPU gets, and why.
struct Choice<'a> {
    target: Option<&'a Target>,
    reason: String,
}

/// Chooses as HIP does: the best fit, and the first of several that fit equally well.
fn choose<'a>(offered: &'a [Target], gpu: &Target) -> Choice<'a> {
    let mut best: Option<(Fit, &Target)> = None;
    let mut mismatches = Vec::new();
    for target in offered {
        match target.fit(gpu) {
            Ok(fit) if best.is_none_or(|(best_fit, _)| fit > best_fit) => {
                best = Some((fit, target))
            }
            Ok(_) => {}
            Err(mismatch) => mismatches.push(mismatch),
        }
    }
    let Some((fit, target)) = best else {
        return Choice {
            target: None,
            reason: format!("none fits: {}", mismatches.join("; ")),
        };
    };
    let reason = match fit {
        _ if needs_unstated_feature(target, gpu) => {
            "if the GPU has those features; name them to be sure"
        }
        Fit::Exact => "it is built for this processor",
        Fit::Generic => "it is built for this processor's family",
        Fit::Portable => "HIP compiles SPIR-V when it loads it",
    };
    Choice {
        target: Some(target),
        reason: reason.into(),
    }
}

/// Whether code depends on a feature that the description of the GPU leaves open.
fn needs_unstated_feature(code: &Target, gpu: &Target) -> bool {
    let needs_xnack = code.xnack.is_some() && gpu.xnack.is_none();
    let needs_sramecc = code.sramecc.is_some() && gpu.sramecc.is_none();
    needs_xnack || needs_sramecc
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The choice as `target: reason`.
    fn choice(offered: &[&str], gpu: &str) -> String {
        let parse = |text: &&str| Target::parse(text).unwrap();
        let offered: Vec<Target> = offered.iter().map(parse).collect();
        let choice = choose(&offered, &parse(&gpu));
        format!(
            "{}: {}",
            crate::tables::or_dash(choice.target),
            choice.reason
        )
    }

    #[test]
    fn exact_code_beats_generic_code_which_beats_spirv() {
        let offered = ["amdgcnspirv", "gfx11-generic", "gfx1100"];
        assert_eq!(
            choice(&offered, "gfx1100"),
            "gfx1100: it is built for this processor"
        );
        assert_eq!(
            choice(&offered, "gfx1151"),
            "gfx11-generic: it is built for this processor's family"
        );
        assert_eq!(
            choice(&offered, "gfx942"),
            "amdgcnspirv: HIP compiles SPIR-V when it loads it"
        );
    }

    #[test]
    fn a_feature_that_is_left_open_gives_the_first_fit_with_a_warning() {
        let offered = ["gfx90a:xnack+", "gfx90a:xnack-"];
        assert_eq!(
            choice(&offered, "gfx90a"),
            "gfx90a:xnack+: if the GPU has those features; name them to be sure"
        );
        assert_eq!(
            choice(&offered, "gfx90a:xnack-"),
            "gfx90a:xnack-: it is built for this processor"
        );
    }

    #[test]
    fn every_mismatch_is_given_when_nothing_fits() {
        assert_eq!(
            choice(&["gfx908", "gfx90a:xnack+"], "gfx90a:xnack-"),
            "-: none fits: it is for gfx908, not gfx90a; it needs xnack+, and the GPU has xnack-"
        );
    }
}
