//! The vector instruction sets, and the facts about them that the emitter uses.

use ptx_abi::{CompileError, CpuTarget, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    Avx2,
    Avx512,
    Neon,
}

pub fn has(target: &CpuTarget, feature: &str) -> bool {
    target.features.split(',').any(|listed| listed == feature)
}

/// Which instructions for dot products a processor has.
#[derive(Clone, Copy)]
pub struct Dots {
    pub of_bytes: bool,
    pub of_bf16: bool,
}

impl Isa {
    pub fn dots(self, target: &CpuTarget) -> Dots {
        let of_bytes = match self {
            Self::Avx2 => "+avxvnni",
            Self::Avx512 => "+avx512vnni",
            Self::Neon => "+dotprod",
        };
        Dots {
            of_bytes: has(target, of_bytes),
            of_bf16: self == Self::Avx512 && has(target, "+avx512bf16"),
        }
    }

    pub fn of(target: &CpuTarget) -> Result<Self, CompileError> {
        let has = |feature| has(target, feature);
        match target.triple.split('-').next() {
            Some("x86_64") if has("+avx512bw") => Ok(Self::Avx512),
            Some("x86_64") if has("+avx2") => Ok(Self::Avx2),
            Some("aarch64") => Ok(Self::Neon),
            _ => Err(CompileError::new(
                ErrorKind::Unsupported,
                "the CPU back end needs x86-64 with AVX2, or AArch64",
            )),
        }
    }

    /// The target's features, and how we want LLVM to use them.
    pub fn features(self, target: &CpuTarget) -> String {
        match self {
            // Even a slow gather beats a branch for each lane, and compiles far quicker.
            Self::Avx2 => format!("{},+fast-gather", target.features),
            Self::Avx512 => format!("{},-prefer-256-bit", target.features),
            Self::Neon => target.features.clone(),
        }
    }

    /// The 32-bit lanes of one register.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Avx2 => 8,
            Self::Avx512 => 16,
            Self::Neon => 4,
        }
    }

    pub fn registers(self) -> u32 {
        if self == Self::Avx2 { 16 } else { 32 }
    }

    /// Whether there are masked loads and stores for elements of this size.
    pub fn masks(self, bytes: u32) -> bool {
        match self {
            Self::Avx2 => matches!(bytes, 4 | 8),
            Self::Avx512 => bytes <= 8,
            Self::Neon => false,
        }
    }

    pub fn gathers(self, bytes: u32) -> bool {
        self != Self::Neon && matches!(bytes, 4 | 8)
    }

    pub fn scatters(self, bytes: u32) -> bool {
        self == Self::Avx512 && matches!(bytes, 4 | 8)
    }
}
