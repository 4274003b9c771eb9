//! The processors that code can be built for. A new GPU takes one line here, and its register file
//! a line in `descriptor`.

/// A GPU, or a generic target that stands for a family of GPUs.
pub struct Processor {
    /// The low byte of the flags in a code object's ELF header.
    pub machine: u8,
    pub name: &'static str,
    /// The generic target whose code it also runs.
    pub generic: Option<&'static str>,
}

const GFX9: &str = "gfx9-generic";
const GFX9_4: &str = "gfx9-4-generic";
const GFX10_1: &str = "gfx10-1-generic";
const GFX10_3: &str = "gfx10-3-generic";
const GFX11: &str = "gfx11-generic";
const GFX11_7: &str = "gfx11-7-generic";
const GFX12: &str = "gfx12-generic";
const GFX12_5: &str = "gfx12-5-generic";
const GFX13: &str = "gfx13-generic";

/// A GPU that runs only its own code, or a generic target.
const fn alone(machine: u8, name: &'static str) -> Processor {
    Processor {
        machine,
        name,
        generic: None,
    }
}

/// A GPU that belongs to a family.
const fn member(machine: u8, name: &'static str, generic: &'static str) -> Processor {
    Processor {
        machine,
        name,
        generic: Some(generic),
    }
}

/// A GPU's family cannot be told from its digits: gfx90a has none, and gfx1170 does not run
/// `gfx11-generic`.
const ALL: &[Processor] = &[
    alone(0x20, "gfx600"),
    alone(0x21, "gfx601"),
    alone(0x3a, "gfx602"),
    alone(0x22, "gfx700"),
    alone(0x23, "gfx701"),
    alone(0x24, "gfx702"),
    alone(0x25, "gfx703"),
    alone(0x26, "gfx704"),
    alone(0x3b, "gfx705"),
    alone(0x28, "gfx801"),
    alone(0x29, "gfx802"),
    alone(0x2a, "gfx803"),
    alone(0x3c, "gfx805"),
    alone(0x2b, "gfx810"),
    member(0x2c, "gfx900", GFX9),
    member(0x2d, "gfx902", GFX9),
    member(0x2e, "gfx904", GFX9),
    member(0x2f, "gfx906", GFX9),
    alone(0x30, "gfx908"),
    member(0x31, "gfx909", GFX9),
    alone(0x3f, "gfx90a"),
    member(0x32, "gfx90c", GFX9),
    alone(0x40, "gfx940"),
    alone(0x4b, "gfx941"),
    member(0x4c, "gfx942", GFX9_4),
    member(0x4f, "gfx950", GFX9_4),
    member(0x33, "gfx1010", GFX10_1),
    member(0x34, "gfx1011", GFX10_1),
    member(0x35, "gfx1012", GFX10_1),
    member(0x42, "gfx1013", GFX10_1),
    member(0x36, "gfx1030", GFX10_3),
    member(0x37, "gfx1031", GFX10_3),
    member(0x38, "gfx1032", GFX10_3),
    member(0x39, "gfx1033", GFX10_3),
    member(0x3e, "gfx1034", GFX10_3),
    member(0x3d, "gfx1035", GFX10_3),
    member(0x45, "gfx1036", GFX10_3),
    member(0x41, "gfx1100", GFX11),
    member(0x46, "gfx1101", GFX11),
    member(0x47, "gfx1102", GFX11),
    member(0x44, "gfx1103", GFX11),
    member(0x43, "gfx1150", GFX11),
    member(0x4a, "gfx1151", GFX11),
    member(0x55, "gfx1152", GFX11),
    member(0x58, "gfx1153", GFX11),
    member(0x57, "gfx1154", GFX11),
    member(0x5d, "gfx1170", GFX11_7),
    member(0x5e, "gfx1171", GFX11_7),
    member(0x5c, "gfx1172", GFX11_7),
    member(0x48, "gfx1200", GFX12),
    member(0x4e, "gfx1201", GFX12),
    member(0x49, "gfx1250", GFX12_5),
    member(0xeb, "gfx1250-strict", GFX12_5),
    member(0x5a, "gfx1251", GFX12_5),
    member(0x50, "gfx1310", GFX13),
    alone(0x51, GFX9),
    alone(0x5f, GFX9_4),
    alone(0x52, GFX10_1),
    alone(0x53, GFX10_3),
    alone(0x54, GFX11),
    alone(0x62, GFX11_7),
    alone(0x59, GFX12),
    alone(0x5b, GFX12_5),
    alone(0x63, GFX13),
];

pub fn by_machine(machine: u8) -> Option<&'static Processor> {
    ALL.iter().find(|processor| processor.machine == machine)
}

pub fn by_name(name: &str) -> Option<&'static Processor> {
    ALL.iter().find(|processor| processor.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_do_not_repeat() {
        for processor in ALL {
            assert_eq!(by_machine(processor.machine).unwrap().name, processor.name);
            assert_eq!(by_name(processor.name).unwrap().machine, processor.machine);
        }
    }
}
