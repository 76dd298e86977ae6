//! What each GPU can do.

use ptx_abi::amdgpu::{self, Generation};
use ptx_abi::{CompileError, ErrorKind};
use ptx_ir::{Arithmetic, Combine, Element, Inst, Op, Sign, Space};

const WITHOUT_DOT_PRODUCTS: [&str; 7] = [
    "gfx900", "gfx902", "gfx904", "gfx909", "gfx90c", "gfx1010", "gfx1013",
];

#[derive(Clone, Debug)]
pub struct Gpu {
    pub name: String,
    pub generation: Generation,
    pub has_bus_atomics: bool,
    /// Whether the code generator may be older than LLVM 19.
    pub old_llvm: bool,
    /// Such as `+xnack`.
    settings: Vec<String>,
}

impl Gpu {
    /// From a name such as `gfx1100` or `gfx942:sramecc+:xnack-`.
    pub fn new(target: &str, old_llvm: bool) -> Result<Self, CompileError> {
        let unknown = || {
            let known = amdgpu::processors().collect::<Vec<_>>().join(", ");
            CompileError::new(
                ErrorKind::Unsupported,
                format!("{target:?} is not one of the supported AMD GPUs: {known}"),
            )
        };
        let generation = Generation::of(target).ok_or_else(unknown)?;
        let without_atomics = target.strip_suffix(amdgpu::NO_BUS_ATOMICS);
        let mut parts = without_atomics.unwrap_or(target).split(':');
        let name = parts.next().unwrap_or_default();
        let setting = |part: &str| match part.split_at_checked(part.len().wrapping_sub(1)) {
            Some((feature @ ("sramecc" | "xnack"), state @ ("+" | "-"))) => {
                Some(format!("{state}{feature}"))
            }
            _ => None,
        };
        let settings = parts
            .map(setting)
            .collect::<Option<_>>()
            .ok_or_else(unknown)?;
        Ok(Self {
            name: name.to_owned(),
            generation,
            has_bus_atomics: without_atomics.is_none(),
            old_llvm,
            settings,
        })
    }

    pub fn wave_lanes(&self) -> u32 {
        if self.generation >= Generation::Gfx10 {
            32
        } else {
            64
        }
    }

    /// Whether a plain store stays in a cache that only some of the compute units use.
    pub fn has_several_dies(&self) -> bool {
        matches!(&*self.name, "gfx942" | "gfx950")
    }

    /// Whether every atomic operation on foreign memory is at least atomic among its own threads.
    pub fn completes_foreign_atomics(&self) -> bool {
        self.has_several_dies() || self.generation >= Generation::Gfx12
    }

    pub fn multiprocessor_lds_bytes(&self) -> u32 {
        match &*self.name {
            "gfx950" => 160 << 10,
            _ if self.generation >= Generation::Gfx10 => 128 << 10,
            _ => 64 << 10,
        }
    }

    fn adds_pairs_atomically(&self, element: Element, space: Space) -> bool {
        let has_all = self.has_several_dies() || self.generation >= Generation::Gfx12;
        let has_one = self.name == "gfx90a" && (element, space) == (Element::F16, Space::Global);
        !self.old_llvm && (has_all || has_one)
    }

    pub fn features(&self) -> String {
        let mut features = self.settings.clone();
        features.push(format!("+wavefrontsize{}", self.wave_lanes()));
        features.join(",")
    }

    /// Whether the emitter takes an operation that has a portable expansion.
    pub fn is_native(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Float(Arithmetic::Div | Arithmetic::Sqrt, _) | Op::Matrix(_) => false,
            Op::Float(..) => self.generation >= Generation::Gfx10,
            Op::DotBytes(Sign::Signed, Sign::Unsigned)
            | Op::DotBytes(Sign::Unsigned, Sign::Signed) => self.generation >= Generation::Gfx11,
            Op::DotBytes(..) => {
                self.generation > Generation::Gfx8 && !WITHOUT_DOT_PRODUCTS.contains(&&*self.name)
            }
            Op::Atomic(Combine::AddPair(element), access) => {
                self.adds_pairs_atomically(element, access.space)
            }
            _ => true,
        }
    }
}
