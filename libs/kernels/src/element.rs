//! The element types of vectors and matrices.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Real {
    F16,
    Bf16,
    F32,
    F64,
    I8,
    I32,
    I64,
}

impl Real {
    pub fn bytes(self) -> i64 {
        match self {
            Self::I8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::I64 => 8,
        }
    }

    /// The type in which arithmetic on this one is done.
    pub fn working(self) -> Self {
        match self {
            Self::F16 | Self::Bf16 => Self::F32,
            Self::I8 => Self::I32,
            other => other,
        }
    }

    pub const fn plain(self) -> Element {
        Element {
            real: self,
            complex: false,
        }
    }

    pub const fn paired(self) -> Element {
        Element {
            real: self,
            complex: true,
        }
    }

    /// # Safety
    /// The address holds a number of this type, in the host's memory.
    unsafe fn read(self, address: u64) -> f64 {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::F16 => (address as *const f16).read_unaligned().into(),
                Self::Bf16 => (address as *const bf16).read_unaligned().into(),
                Self::F32 => (address as *const f32).read_unaligned().into(),
                Self::F64 => (address as *const f64).read_unaligned(),
                Self::I8 => (address as *const i8).read().into(),
                Self::I32 => (address as *const i32).read_unaligned().into(),
                Self::I64 => (address as *const i64).read_unaligned() as f64,
            }
        }
    }

    /// A number of a working type, as it lies in memory.
    pub fn bits(self, number: f64) -> u64 {
        match self {
            Self::F32 => (number as f32).to_bits().into(),
            Self::F64 => number.to_bits(),
            _ => number as i64 as u64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub real: Real,
    pub complex: bool,
}

impl Element {
    pub fn bytes(self) -> i64 {
        self.real.bytes() << u32::from(self.complex)
    }

    pub fn working(self) -> Self {
        Self {
            real: self.real.working(),
            ..self
        }
    }

    /// The real and the imaginary part.
    ///
    /// # Safety
    /// The address holds an element of this type, in the host's memory.
    pub unsafe fn read(self, address: u64) -> [f64; 2] {
        // SAFETY: the caller's promise.
        let part = |index| unsafe { self.real.read(address + index * self.real.bytes() as u64) };
        [part(0), if self.complex { part(1) } else { 0.0 }]
    }
}
