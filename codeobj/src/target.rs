//! Target IDs, and which code runs on which GPU.

use std::fmt;

/// The low byte of an ELF header's flags, and the processor that it stands for.
#[rustfmt::skip]
const MACHINES: &[(u8, &str)] = &[
    (0x20, "gfx600"), (0x21, "gfx601"), (0x22, "gfx700"), (0x23, "gfx701"), (0x24, "gfx702"),
    (0x25, "gfx703"), (0x26, "gfx704"), (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"),
    (0x2b, "gfx810"), (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"),
    (0x30, "gfx908"), (0x31, "gfx909"), (0x32, "gfx90c"), (0x33, "gfx1010"), (0x34, "gfx1011"),
    (0x35, "gfx1012"), (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"),
    (0x3a, "gfx602"), (0x3b, "gfx705"), (0x3c, "gfx805"), (0x3d, "gfx1035"), (0x3e, "gfx1034"),
    (0x3f, "gfx90a"), (0x40, "gfx940"), (0x41, "gfx1100"), (0x42, "gfx1013"), (0x43, "gfx1150"),
    (0x44, "gfx1103"), (0x45, "gfx1036"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x48, "gfx1200"),
    (0x49, "gfx1250"), (0x4a, "gfx1151"), (0x4b, "gfx941"), (0x4c, "gfx942"), (0x4e, "gfx1201"),
    (0x4f, "gfx950"), (0x51, "gfx9-generic"), (0x52, "gfx10-1-generic"), (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"), (0x55, "gfx1152"), (0x58, "gfx1153"), (0x59, "gfx12-generic"),
    (0x5a, "gfx1251"), (0x5f, "gfx9-4-generic"),
];

/// Each generic target, and its members without `gfx`.
const GENERICS: [(&str, &[&str]); 6] = [
    ("gfx9-generic", &["900", "902", "904", "906", "909", "90c"]),
    ("gfx9-4-generic", &["942", "950"]),
    ("gfx10-1-generic", &["1010", "1011", "1012", "1013"]),
    (
        "gfx10-3-generic",
        &["1030", "1031", "1032", "1033", "1034", "1035", "1036"],
    ),
    (
        "gfx11-generic",
        &[
            "1100", "1101", "1102", "1103", "1150", "1151", "1152", "1153",
        ],
    ),
    ("gfx12-generic", &["1200", "1201"]),
];

/// A processor, and the features that it is stated to have on or off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// Such as `gfx90a`.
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

impl Target {
    /// Parses a target ID, alone or after its triple.
    pub fn parse(text: &str) -> Option<Self> {
        let text = &text[text.find("gfx").or_else(|| text.find("amdgcnspirv"))?..];
        let mut parts = text.trim_end_matches('\0').split(':');
        let mut target = Self {
            processor: parts.next()?.into(),
            ..Self::default()
        };
        for feature in parts {
            match feature {
                "sramecc+" | "sramecc-" => target.sramecc = Some(feature.ends_with('+')),
                "xnack+" | "xnack-" => target.xnack = Some(feature.ends_with('+')),
                _ => return None,
            }
        }
        Some(target)
    }

    /// The target in the flags of a code object of this version.
    pub fn from_flags(flags: u32, version: u32) -> Self {
        let known = MACHINES.iter().find(|(number, _)| *number == flags as u8);
        let processor =
            known.map_or_else(|| format!("unknown-{:#04x}", flags as u8), |m| m.1.into());
        // Before version 4 a clear bit could mean off or unsupported.
        let old = |bit: u32| (flags & bit != 0).then_some(true);
        let new = |shift: u32| (flags >> shift & 2 != 0).then_some(flags >> shift & 1 != 0);
        let (xnack, sramecc) = if version < 4 {
            (old(0x100), old(0x200))
        } else {
            (new(8), new(10))
        };
        Self {
            processor,
            sramecc,
            xnack,
        }
    }

    /// Whether this names a real processor.
    pub fn is_known_gpu(&self) -> bool {
        MACHINES.iter().any(|(_, name)| *name == self.processor) && !self.processor.contains('-')
    }

    /// Whether accumulation registers come out of the vector register file.
    pub fn has_unified_registers(&self) -> bool {
        ["gfx90a", "gfx94", "gfx95", "gfx9-4"]
            .iter()
            .any(|start| self.processor.starts_with(start))
    }

    /// How code for this target suits `gpu`, or why it does not. A feature that `gpu` leaves out
    /// is taken to match.
    pub fn fit(&self, gpu: &Self) -> Result<Fit, String> {
        let member = gpu.processor.trim_start_matches("gfx");
        let fit = if self.processor == gpu.processor {
            Fit::Exact
        } else if GENERICS
            .iter()
            .any(|(name, all)| *name == self.processor && all.contains(&member))
        {
            Fit::Generic
        } else if self.processor == "amdgcnspirv" {
            Fit::Portable
        } else {
            return Err(format!(
                "it is for {}, not {}",
                self.processor, gpu.processor
            ));
        };
        let features = [
            ("sramecc", self.sramecc, gpu.sramecc),
            ("xnack", self.xnack, gpu.xnack),
        ];
        for (name, needed, present) in features {
            if let (Some(needed), Some(present)) = (needed, present)
                && needed != present
            {
                let (needed, present) = (sign(needed), sign(present));
                return Err(format!(
                    "it needs {name}{needed}, and the GPU has {name}{present}"
                ));
            }
        }
        Ok(fit)
    }
}

fn sign(on: bool) -> char {
    if on { '+' } else { '-' }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, state) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            state.map_or(Ok(()), |on| write!(f, ":{name}{}", sign(on)))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(code: &str, gpu: &str) -> Result<Fit, String> {
        Target::parse(code)
            .unwrap()
            .fit(&Target::parse(gpu).unwrap())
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
    }

    #[test]
    fn generic_code_fits_its_members_only() {
        assert_eq!(fit("gfx11-generic", "gfx1151"), Ok(Fit::Generic));
        assert_eq!(
            fit("hip-spirv64-amd-amdhsa--amdgcnspirv", "gfx942"),
            Ok(Fit::Portable)
        );
        assert!(fit("gfx9-generic", "gfx90a").is_err());
    }

    #[test]
    fn flags_depend_on_the_version() {
        assert_eq!(
            Target::from_flags(0xe3f, 4).to_string(),
            "gfx90a:sramecc+:xnack-"
        );
        assert_eq!(Target::from_flags(0x53f, 5).to_string(), "gfx90a");
        assert_eq!(Target::from_flags(0x12c, 3).to_string(), "gfx900:xnack+");
        assert_eq!(
            Target::from_flags(0x0100_0054, 6).to_string(),
            "gfx11-generic"
        );
    }
}
