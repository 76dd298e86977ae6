//! The AMD GPUs that we compile for.

use crate::matrix::{Component, MatrixUnit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    /// Polaris and Fiji.
    Gfx8,
    /// Vega and CDNA.
    Gfx9,
    /// RDNA1 and RDNA2.
    Gfx10,
    /// RDNA3 and RDNA3.5.
    Gfx11,
    /// RDNA4.
    Gfx12,
}

/// Ends the name of a GPU whose bus carries no atomic operations. Unlike `:xnack-`, it is our own.
pub const NO_BUS_ATOMICS: &str = ":busatomics-";

/// The shared memory that every GPU has for a block.
pub const SHARED_BYTES: u32 = 64 << 10;

const PROCESSORS: [(Generation, &str); 5] = [
    (Generation::Gfx8, "gfx803 gfx805 gfx810"),
    (
        Generation::Gfx9,
        "gfx900 gfx902 gfx904 gfx909 gfx90c gfx906 gfx908 gfx90a gfx942 gfx950",
    ),
    (
        Generation::Gfx10,
        "gfx1010 gfx1013 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
    ),
    (
        Generation::Gfx11,
        "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
    ),
    (Generation::Gfx12, "gfx1200 gfx1201"),
];

pub fn processors() -> impl Iterator<Item = &'static str> {
    PROCESSORS.iter().flat_map(|(_, names)| names.split(' '))
}

/// The `gfx942` of `gfx942:sramecc+:xnack-`.
pub fn processor(target: &str) -> &str {
    target.split(':').next().unwrap_or_default()
}

/// The matrix instructions that we use.
pub fn matrix_units(target: &str) -> Vec<MatrixUnit> {
    use Component::*;
    let floats = [[F16, F16, F32], [Bf16, Bf16, F32]].into_iter();
    let bytes = [[I8, I8, I32], [I8, U8, I32], [U8, I8, I32], [U8, U8, I32]];
    let cdna = |byte_depth| {
        let floats = floats.clone().map(|it| MatrixUnit::cdna(it, 16));
        Vec::from_iter(floats.chain([MatrixUnit::cdna(bytes[0], byte_depth)]))
    };
    match (Generation::of(target), processor(target)) {
        (Some(Generation::Gfx11), _) => floats.chain(bytes).map(MatrixUnit::rdna3).collect(),
        (Some(Generation::Gfx12), _) => {
            let all = floats.chain(bytes).chain([[F16; 3]]);
            all.map(MatrixUnit::rdna4).collect()
        }
        (_, "gfx90a") => cdna(16),
        (_, "gfx942" | "gfx950") => cdna(32),
        _ => Vec::new(),
    }
}

impl Generation {
    /// `None` for a GPU that we can't compile for.
    pub fn of(target: &str) -> Option<Self> {
        let has_it = |names: &str| names.split(' ').any(|name| name == processor(target));
        let found = PROCESSORS.iter().find(|(_, names)| has_it(names));
        found.map(|&(generation, _)| generation)
    }

    /// Whether we sample textures with its image instructions. CDNA has none, and the simulator can't
    /// check the descriptors of the older Radeons.
    pub fn samples_textures(self) -> bool {
        self >= Self::Gfx11
    }
}
