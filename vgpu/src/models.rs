//! The GPUs that can be presented. The `hsatap` command includes this file too.

/// The facts about one GPU that ROCm asks the driver for.
pub struct Model {
    /// The target's name.
    pub name: &'static str,
    /// The target as the driver numbers it.
    pub version: u32,
    /// PCI device ID and revision, from which libdrm takes the marketing name.
    pub device: (u32, u32),
    /// The driver's number for the chip family.
    pub family: u32,
    /// Compute units.
    pub compute_units: u32,
    /// Shader engines.
    pub engines: u32,
    /// Compute dies.
    pub dies: u32,
}

const fn model(name: &'static str, version: u32, device: (u32, u32), rest: [u32; 4]) -> Model {
    let [family, compute_units, engines, dies] = rest;
    Model {
        name,
        version,
        device,
        family,
        compute_units,
        engines,
        dies,
    }
}

/// The target that is presented when none is named.
pub const DEFAULT: &str = "gfx90a";
/// The most GPUs.
pub const GPU_LIMIT: u32 = 8;

/// Every model.
pub const MODELS: [Model; 15] = [
    model("gfx900", 90000, (0x687f, 0xc1), [141, 64, 4, 1]),
    model("gfx906", 90006, (0x66af, 0xc1), [141, 60, 4, 1]),
    model("gfx908", 90008, (0x738c, 0x01), [141, 120, 8, 1]),
    model("gfx90a", 90010, (0x740f, 0x02), [141, 104, 8, 1]),
    model("gfx942", 90402, (0x74a1, 0x00), [141, 304, 32, 8]),
    model("gfx950", 90500, (0x75a0, 0x00), [141, 256, 32, 8]),
    model("gfx1010", 100100, (0x731f, 0xc1), [143, 40, 2, 1]),
    model("gfx1030", 100300, (0x73bf, 0xc0), [143, 80, 4, 1]),
    model("gfx1100", 110000, (0x744c, 0xc8), [145, 96, 6, 1]),
    model("gfx1101", 110001, (0x747e, 0xc8), [145, 60, 3, 1]),
    model("gfx1102", 110002, (0x7480, 0xcf), [145, 32, 2, 1]),
    model("gfx1150", 110500, (0x150e, 0xc1), [150, 16, 1, 1]),
    model("gfx1151", 110501, (0x1586, 0xc1), [150, 40, 2, 1]),
    model("gfx1200", 120000, (0x7590, 0xc0), [152, 32, 2, 1]),
    model("gfx1201", 120001, (0x7550, 0xc0), [152, 64, 4, 1]),
];
