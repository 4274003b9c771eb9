//! The GPUs that can be presented. The `hsatap` command includes this file too.

/// The target that is presented when none is named.
pub const DEFAULT: &str = "gfx90a";
/// The most GPUs that can be presented at once.
pub const GPU_LIMIT: u32 = 16;

/// The facts about one GPU that ROCm asks the driver for.
pub struct Model {
    /// The target's name.
    pub name: &'static str,
    /// The target as the driver numbers it: 10,000 x major + 100 x minor + stepping.
    pub version: u32,
    /// The PCI device ID. From this and the revision, libdrm takes the marketing name.
    pub device_id: u32,
    /// The PCI revision.
    pub revision: u32,
    /// The driver's number for the chip family.
    pub family: u32,
    /// How many compute units the whole GPU has.
    pub compute_units: u32,
    /// How many shader engines the whole GPU has.
    pub shader_engines: u32,
    /// How many compute dies the GPU has.
    pub dies: u32,
}

impl Model {
    /// The first number of the target: 9 for gfx90a, and 12 for gfx1201.
    pub fn generation(&self) -> u32 {
        self.version / 10_000
    }

    /// Whether queues have metadata rings, and DMA copies can wait and signal by themselves.
    pub fn is_gfx1250_or_later(&self) -> bool {
        self.version >= 120_500
    }
}

/// Every model. For gfx1170, gfx1171 and gfx1250, all but the name and the version is made up.
#[rustfmt::skip]
pub const MODELS: [Model; 18] = [
    Model { name: "gfx900",  version:  90000, device_id: 0x687f, revision: 0xc1, family: 141, compute_units:  64, shader_engines:  4, dies: 1 },
    Model { name: "gfx906",  version:  90006, device_id: 0x66af, revision: 0xc1, family: 141, compute_units:  60, shader_engines:  4, dies: 1 },
    Model { name: "gfx908",  version:  90008, device_id: 0x738c, revision: 0x01, family: 141, compute_units: 120, shader_engines:  8, dies: 1 },
    Model { name: "gfx90a",  version:  90010, device_id: 0x740f, revision: 0x02, family: 141, compute_units: 104, shader_engines:  8, dies: 1 },
    Model { name: "gfx942",  version:  90402, device_id: 0x74a1, revision: 0x00, family: 141, compute_units: 304, shader_engines: 32, dies: 8 },
    Model { name: "gfx950",  version:  90500, device_id: 0x75a0, revision: 0x00, family: 141, compute_units: 256, shader_engines: 32, dies: 8 },
    Model { name: "gfx1010", version: 100100, device_id: 0x731f, revision: 0xc1, family: 143, compute_units:  40, shader_engines:  2, dies: 1 },
    Model { name: "gfx1030", version: 100300, device_id: 0x73bf, revision: 0xc0, family: 143, compute_units:  80, shader_engines:  4, dies: 1 },
    Model { name: "gfx1100", version: 110000, device_id: 0x744c, revision: 0xc8, family: 145, compute_units:  96, shader_engines:  6, dies: 1 },
    Model { name: "gfx1101", version: 110001, device_id: 0x747e, revision: 0xc8, family: 145, compute_units:  60, shader_engines:  3, dies: 1 },
    Model { name: "gfx1102", version: 110002, device_id: 0x7480, revision: 0xcf, family: 145, compute_units:  32, shader_engines:  2, dies: 1 },
    Model { name: "gfx1150", version: 110500, device_id: 0x150e, revision: 0xc1, family: 150, compute_units:  16, shader_engines:  1, dies: 1 },
    Model { name: "gfx1151", version: 110501, device_id: 0x1586, revision: 0xc1, family: 150, compute_units:  40, shader_engines:  2, dies: 1 },
    Model { name: "gfx1170", version: 110700, device_id: 0x1170, revision: 0x00, family: 150, compute_units:  16, shader_engines:  1, dies: 1 },
    Model { name: "gfx1171", version: 110701, device_id: 0x1171, revision: 0x00, family: 150, compute_units:  16, shader_engines:  1, dies: 1 },
    Model { name: "gfx1200", version: 120000, device_id: 0x7590, revision: 0xc0, family: 152, compute_units:  32, shader_engines:  2, dies: 1 },
    Model { name: "gfx1201", version: 120001, device_id: 0x7550, revision: 0xc0, family: 152, compute_units:  64, shader_engines:  4, dies: 1 },
    Model { name: "gfx1250", version: 120500, device_id: 0x1250, revision: 0x00, family: 152, compute_units: 256, shader_engines: 16, dies: 8 },
];
