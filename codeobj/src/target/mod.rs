//! Target IDs, such as `gfx90a:xnack-`, and which code runs on which GPU.

mod processors;

use std::fmt;

/// The target of SPIR-V, which is for no GPU in particular.
const SPIRV: &str = "amdgcnspirv";

/// Before version 4 of code objects, each feature has one bit in the ELF header's flags.
const OLD_XNACK_BIT: u32 = 0x100;
const OLD_SRAMECC_BIT: u32 = 0x200;
/// From version 4 each has two bits, which start here.
const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;

/// A processor, and the features that it is stated to have on or off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// Such as `gfx90a` or `gfx11-generic`.
    pub processor: String,
    /// ECC on the chip's SRAM.
    pub sramecc: Option<bool>,
    /// Replay after a page fault.
    pub xnack: Option<bool>,
}

/// How well code suits a GPU. HIP takes the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It is SPIR-V, which recent versions of HIP compile when they load it.
    Portable,
    /// It is for the GPU's family.
    Generic,
    /// It is for this processor.
    Exact,
}

/// A target ID without its features, such as `gfx90a` for `gfx90a:xnack-`.
pub fn processor_of(target: &str) -> &str {
    target
        .split_once(':')
        .map_or(target, |(processor, _features)| processor)
}

impl Target {
    /// Parses a target ID, alone or after its triple.
    pub fn parse(text: &str) -> Option<Self> {
        let start = text.find("gfx").or_else(|| text.find(SPIRV))?;
        let mut parts = text[start..].trim_end_matches('\0').split(':');

        let mut target = Self {
            processor: parts.next()?.into(),
            ..Self::default()
        };
        for feature in parts {
            match feature {
                "sramecc+" => target.sramecc = Some(true),
                "sramecc-" => target.sramecc = Some(false),
                "xnack+" => target.xnack = Some(true),
                "xnack-" => target.xnack = Some(false),
                _ => return None,
            }
        }
        Some(target)
    }

    /// The target in the ELF flags of a code object of this version.
    pub fn from_flags(flags: u32, version: u32) -> Self {
        let machine = flags as u8;
        let processor = match processors::by_machine(machine) {
            Some(known) => known.name.into(),
            None => format!("unknown-{machine:#04x}"),
        };

        if version < 4 {
            // A clear bit could mean off or unsupported, so it states nothing.
            return Self {
                processor,
                sramecc: (flags & OLD_SRAMECC_BIT != 0).then_some(true),
                xnack: (flags & OLD_XNACK_BIT != 0).then_some(true),
            };
        }
        Self {
            processor,
            sramecc: feature_in(flags >> SRAMECC_SHIFT),
            xnack: feature_in(flags >> XNACK_SHIFT),
        }
    }

    /// Whether this names a real processor.
    pub fn is_known_gpu(&self) -> bool {
        processors::by_name(&self.processor).is_some() && !self.is_generic()
    }

    /// Whether this names a family of GPUs, such as `gfx11-generic`.
    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// The generic target whose code this GPU also runs, if there is one.
    pub fn generic(&self) -> Option<&'static str> {
        processors::by_name(&self.processor)?.generic
    }

    /// Whether accumulation registers come out of the vector register file.
    pub fn has_unified_registers(&self) -> bool {
        self.starts_with_any(&["gfx90a", "gfx94", "gfx95", "gfx9-4"])
    }

    pub(crate) fn starts_with_any(&self, prefixes: &[&str]) -> bool {
        prefixes
            .iter()
            .any(|prefix| self.processor.starts_with(prefix))
    }

    /// How code for this target suits `gpu`, or why it does not. A feature that `gpu` leaves out
    /// is taken to match.
    pub fn fit(&self, gpu: &Self) -> Result<Fit, String> {
        let Some(fit) = processor_fit(&self.processor, &gpu.processor) else {
            return Err(format!(
                "it is for {}, not {}",
                self.processor, gpu.processor
            ));
        };
        check_feature("sramecc", self.sramecc, gpu.sramecc)?;
        check_feature("xnack", self.xnack, gpu.xnack)?;
        Ok(fit)
    }
}

/// Whether code that is built for the processor `code` runs on the processor `gpu`.
pub fn runs_on(code: &str, gpu: &str) -> bool {
    processor_fit(code, gpu).is_some()
}

fn processor_fit(code: &str, gpu: &str) -> Option<Fit> {
    // The first silicon of gfx1250 can be called `gfx1250-strict`, and the loader takes code of
    // either name for both.
    if code.trim_end_matches("-strict") == gpu.trim_end_matches("-strict") {
        Some(Fit::Exact)
    } else if processors::by_name(gpu).is_some_and(|known| known.generic == Some(code)) {
        Some(Fit::Generic)
    } else if code == SPIRV {
        Some(Fit::Portable)
    } else {
        None
    }
}

/// Reads a feature's two bits. The values 0 and 1 mean unsupported and any, which state nothing.
fn feature_in(bits: u32) -> Option<bool> {
    match bits & 3 {
        2 => Some(false),
        3 => Some(true),
        _ => None,
    }
}

fn check_feature(name: &str, needed: Option<bool>, present: Option<bool>) -> Result<(), String> {
    match (needed, present) {
        (Some(needed), Some(present)) if needed != present => Err(format!(
            "it needs {name}{}, and the GPU has {name}{}",
            sign(needed),
            sign(present)
        )),
        _ => Ok(()),
    }
}

fn sign(is_on: bool) -> char {
    if is_on { '+' } else { '-' }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.processor)?;
        if let Some(is_on) = self.sramecc {
            write!(out, ":sramecc{}", sign(is_on))?;
        }
        if let Some(is_on) = self.xnack {
            write!(out, ":xnack{}", sign(is_on))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str) -> Target {
        Target::parse(text).unwrap()
    }

    fn fit(code: &str, gpu: &str) -> Result<Fit, String> {
        target(code).fit(&target(gpu))
    }

    #[test]
    fn stated_features_must_agree() {
        let gpu = "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-";
        assert_eq!(fit("hipv4-amdgcn-amd-amdhsa--gfx90a", gpu), Ok(Fit::Exact));
        assert_eq!(fit("gfx90a:xnack-", gpu), Ok(Fit::Exact));
        assert_eq!(
            fit("gfx90a:xnack+", gpu).unwrap_err(),
            "it needs xnack+, and the GPU has xnack-"
        );
        assert_eq!(
            fit("gfx908", gpu).unwrap_err(),
            "it is for gfx908, not gfx90a"
        );
        assert!(fit("gfx9-4-generic:xnack+", "gfx942:xnack-").is_err());
    }

    #[test]
    fn generic_code_fits_its_members_only() {
        assert_eq!(fit("gfx9-generic", "gfx906"), Ok(Fit::Generic));
        assert_eq!(fit("gfx9-4-generic", "gfx950"), Ok(Fit::Generic));
        assert_eq!(fit("gfx11-generic", "gfx1151"), Ok(Fit::Generic));
        assert_eq!(fit("gfx11-7-generic", "gfx1171"), Ok(Fit::Generic));
        assert_eq!(fit("gfx12-5-generic", "gfx1250"), Ok(Fit::Generic));

        assert!(!runs_on("gfx9-generic", "gfx90a"));
        assert!(!runs_on("gfx11-generic", "gfx1170"));
        assert!(!runs_on("gfx12-generic", "gfx1250"));
        assert!(!runs_on("gfx1100", "gfx11-generic"));
    }

    #[test]
    fn spirv_fits_any_gpu() {
        assert_eq!(
            fit("hip-spirv64-amd-amdhsa--amdgcnspirv", "gfx942"),
            Ok(Fit::Portable)
        );
    }

    #[test]
    fn the_strict_gfx1250_is_the_same_processor() {
        assert_eq!(fit("gfx1250", "gfx1250-strict"), Ok(Fit::Exact));
        assert_eq!(fit("gfx1250-strict", "gfx1250"), Ok(Fit::Exact));
        assert_eq!(target("gfx1250-strict").generic(), Some("gfx12-5-generic"));
    }

    #[test]
    fn a_family_is_no_gpu() {
        assert!(target("amdgpu11.70-amd-amdhsa-unknown-gfx1170").is_known_gpu());
        assert!(target("gfx1250-strict").is_known_gpu());
        assert!(!target("gfx11-generic").is_known_gpu());
        assert!(!target("gfx999").is_known_gpu());
        assert_eq!(Target::parse("gfx90a:turbo+"), None);
    }

    #[test]
    fn flags_depend_on_the_version() {
        let name = |flags, version| Target::from_flags(flags, version).to_string();
        assert_eq!(name(0xe3f, 4), "gfx90a:sramecc+:xnack-");
        assert_eq!(name(0x53f, 5), "gfx90a");
        assert_eq!(name(0x12c, 3), "gfx900:xnack+");
        assert_eq!(name(0x5d, 4), "gfx1170");
        assert_eq!(name(0x5e, 4), "gfx1171");
        assert_eq!(name(0x0100_0054, 6), "gfx11-generic");
        assert_eq!(name(0x0100_005b, 6), "gfx12-5-generic");
        assert_eq!(name(0x7f, 6), "unknown-0x7f");
    }
}
