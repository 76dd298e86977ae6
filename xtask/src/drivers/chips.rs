//! The GPUs that the drivers pose as, and what each really has.

use super::posing::Driver::{self, *};

pub struct Chip {
    pub family: &'static str,
    /// The names on the boxes of its family's GPUs.
    pub sold_as: &'static str,
    pub pose: Pose,
    /// As we count them: an RDNA work-group processor, a GCN compute unit, or an Intel core. `None` where the
    /// driver doesn't tell.
    pub multiprocessors: Option<u32>,
    /// `None` for an integrated GPU.
    pub gibibytes: Option<u64>,
}

/// How a driver is told which chip it has.
pub enum Pose {
    /// By its name in Mesa's stand-in for `amdgpu`.
    Amd(&'static str),
    Intel(Xe),
    /// Mesa's stand-in knows only the M1.
    Apple,
}

/// What Linux's `xe` driver reports.
pub struct Xe {
    pub id: u16,
    pub revision: u8,
    /// Of the graphics block, times 100.
    pub version: u32,
    pub cores: u32,
    /// Of each core.
    pub engines: u32,
    /// Of each engine.
    pub threads: u32,
}

/// A chip on a driver.
pub struct Setup {
    pub name: &'static str,
    pub chip: &'static Chip,
    pub driver: Driver,
    /// For `ZLUDA_VULKAN_LACKS`: as a rule, what our probe at start-up would find missing if it could run.
    pub lacks: &'static str,
    /// Whether the benchmark's kernels must fit its registers.
    pub must_not_spill: bool,
    /// The emulator's name for the chip, if kernels run.
    pub emulated: Option<&'static str>,
}

const fn amd(
    family: &'static str,
    sold_as: &'static str,
    name: &'static str,
    multiprocessors: u32,
    gibibytes: Option<u64>,
) -> Chip {
    Chip {
        family,
        sold_as,
        pose: Pose::Amd(name),
        multiprocessors: Some(multiprocessors),
        gibibytes,
    }
}

const POLARIS: Chip = amd("Polaris", "Radeon RX 460 to 590", "polaris10", 36, Some(8));
const VEGA: Chip = amd(
    "Vega",
    "Radeon RX Vega 56 and 64, Radeon VII",
    "vega10",
    64,
    Some(8),
);
const VEGA_APU: Chip = amd(
    "Vega",
    "Ryzen 2000 to 5000 with Radeon graphics",
    "renoir",
    7,
    None,
);
const RDNA1: Chip = amd("RDNA1", "Radeon RX 5000", "navi10", 20, Some(8));
const RDNA2: Chip = amd("RDNA2", "Radeon RX 6000", "navi21", 30, Some(16));
const RDNA3: Chip = amd("RDNA3", "Radeon RX 7000", "navi31", 48, Some(24));
const RDNA4: Chip = amd("RDNA4", "Radeon RX 9000", "gfx1201", 32, Some(16));

const IRIS_XE: Chip = Chip {
    family: "Xe-LP",
    sold_as: "Iris Xe, in Core processors of the 11th to 13th generation",
    pose: Pose::Intel(Xe {
        id: 0x9a49,
        revision: 1,
        version: 1200,
        cores: 6,
        engines: 16,
        threads: 7,
    }),
    multiprocessors: None,
    gibibytes: None,
};
const ARC_A: Chip = Chip {
    family: "Alchemist",
    sold_as: "Arc A310 to A770",
    pose: Pose::Intel(Xe {
        id: 0x56a0,
        revision: 8,
        version: 1255,
        cores: 32,
        engines: 16,
        threads: 8,
    }),
    multiprocessors: None,
    gibibytes: Some(16),
};
const BATTLEMAGE: Chip = Chip {
    family: "Battlemage",
    sold_as: "Arc B570 and B580",
    pose: Pose::Intel(Xe {
        id: 0xe20b,
        revision: 0,
        version: 2001,
        cores: 20,
        engines: 8,
        threads: 8,
    }),
    multiprocessors: None,
    gibibytes: Some(12),
};
const METEOR_LAKE: Chip = Chip {
    family: "Xe-LPG",
    sold_as: "Arc graphics, in Core Ultra 100 processors",
    pose: Pose::Intel(Xe {
        id: 0x7d55,
        revision: 8,
        version: 1271,
        cores: 8,
        engines: 16,
        threads: 8,
    }),
    multiprocessors: None,
    gibibytes: None,
};
const LUNAR_LAKE: Chip = Chip {
    family: "Xe2-LPG",
    sold_as: "Arc 130V and 140V, in Core Ultra 200V processors",
    pose: Pose::Intel(Xe {
        id: 0x64a0,
        revision: 4,
        version: 2004,
        cores: 8,
        engines: 8,
        threads: 8,
    }),
    multiprocessors: None,
    gibibytes: None,
};
const PONTE_VECCHIO: Chip = Chip {
    family: "Xe-HPC",
    sold_as: "Data Center GPU Max",
    pose: Pose::Intel(Xe {
        id: 0x0bda,
        revision: 0x2f,
        version: 1260,
        cores: 56,
        engines: 8,
        threads: 8,
    }),
    multiprocessors: None,
    gibibytes: Some(48),
};
const M1: Chip = Chip {
    family: "G13",
    sold_as: "Apple M1, under Asahi Linux",
    pose: Pose::Apple,
    multiprocessors: None,
    gibibytes: None,
};

const fn on(name: &'static str, chip: &'static Chip, driver: Driver) -> Setup {
    Setup {
        name,
        chip,
        driver,
        lacks: "",
        must_not_spill: false,
        emulated: None,
    }
}

impl Setup {
    /// Before RDNA2, that RADV makes a product and a sum of a 32-bit `Fma`.
    const fn unfused(self) -> Self {
        Self {
            lacks: "fma32",
            ..self
        }
    }

    /// As AMD's own driver, and RADV before Mesa 24.1.
    const fn unplaced(self) -> Self {
        Self {
            lacks: "placed-maps",
            ..self
        }
    }

    const fn running(self, target: &'static str, lacks: &'static str) -> Self {
        Self {
            emulated: Some(target),
            lacks,
            ..self
        }
    }

    const fn without_spills(self) -> Self {
        Self {
            must_not_spill: true,
            ..self
        }
    }
}

pub const SETUPS: &[Setup] = &[
    on("polaris", &POLARIS, Radv),
    on("polaris-old", &POLARIS, OldRadv).unfused(),
    on("vega", &VEGA, Radv),
    on("vega-old", &VEGA, OldRadv).unfused(),
    on("vega-apu", &VEGA_APU, Radv),
    on("rdna1", &RDNA1, Radv),
    on("rdna1-old", &RDNA1, OldRadv).unfused(),
    on("rdna2", &RDNA2, Radv).without_spills(),
    on("rdna2-old", &RDNA2, OldRadv).unplaced().without_spills(),
    on("rdna3", &RDNA3, Radv).without_spills(),
    on("rdna3-old", &RDNA3, OldRadv).without_spills(),
    on("rdna4", &RDNA4, Radv),
    on("emulated-rdna3", &RDNA3, Radv).running("gfx1100", ""),
    on("emulated-as-gcn", &RDNA3, Radv).running("gfx1100", "narrow-subgroups,f16,fma32"),
    on("emulated-as-arc", &RDNA3, Radv)
        .running("gfx1100", "loose-barriers,shared-atomics64,large-blocks"),
    on("iris-xe", &IRIS_XE, Anv),
    on("arc-a", &ARC_A, Anv),
    on("battlemage", &BATTLEMAGE, Anv).without_spills(),
    on("iris-xe-ze", &IRIS_XE, ComputeRuntime),
    on("arc-a-ze", &ARC_A, ComputeRuntime),
    on("meteor-lake-ze", &METEOR_LAKE, ComputeRuntime),
    on("battlemage-ze", &BATTLEMAGE, ComputeRuntime).without_spills(),
    on("lunar-lake-ze", &LUNAR_LAKE, ComputeRuntime).without_spills(),
    on("ponte-vecchio-ze", &PONTE_VECCHIO, ComputeRuntime),
    on("m1", &M1, Asahi),
];
