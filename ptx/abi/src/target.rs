use serde::{Deserialize, Serialize};

/// The machine that a kernel is compiled for. All of it is part of the cache key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    /// An AMD GPU, by its full name: `gfx1100` or `gfx942:sramecc+:xnack-`.
    Amdgpu(String),
    Cpu(CpuTarget),
}

/// A processor, in LLVM's terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuTarget {
    pub triple: String,
    pub cpu: String,
    /// Such as `+avx2,+fma`.
    pub features: String,
}

/// What a launch tells the compiler beyond the source. All of it is part of the cache key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CompileOptions {
    /// The code may assume blocks of exactly this shape.
    pub block: Option<[u32; 3]>,
}
