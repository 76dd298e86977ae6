//! The kernels of our libraries. Each is written as PTX by the [`builder`] when it is first needed, for the
//! types and layouts of its operands and never for their sizes. The driver compiles and caches it like any other.
//!
//! This crate describes launches and makes none, so it knows neither the driver nor any of NVIDIA's libraries.

pub mod basic;
pub mod builder;
pub mod convolution;
pub mod element;
pub mod factorisation;
pub mod fourier;
pub mod layers;
pub mod matrix;
pub mod pointwise;
pub mod product;
pub mod quantised;
pub mod scalar;
pub mod sweep;
pub mod tensor;
pub mod transform;
pub mod view;

use builder::Builder;
use std::ffi::CStr;
use std::hash::Hash;
use std::ops::Range;

/// All that a kernel's text depends on.
pub trait Kernel: Clone + Eq + Hash + Send + 'static {
    /// What it reads its arguments from, with `repr(C)`.
    type Arguments;

    /// What profilers and error messages call it.
    fn name(&self) -> &'static CStr;
    fn block(&self) -> [u32; 2];
    fn write(&self, code: &Builder);

    fn text(&self) -> Text {
        let code = Builder::default();
        self.write(&code);
        code.finish(self.name(), self.block())
    }
}

pub struct Text {
    pub ptx: String,
    /// The kernel's only parameter is these bytes of its arguments, one range after another.
    pub fields: Vec<Range<usize>>,
}

pub struct Launch<K: Kernel> {
    pub kernel: K,
    pub grid: [u32; 3],
    pub arguments: K::Arguments,
}

/// The grid for so many blocks. If they are more than it holds, [`Builder::each_block`] covers the rest.
pub fn grid_for(blocks: [i64; 3]) -> [u32; 3] {
    const LARGEST: [i64; 3] = [1 << 18, 0xffff, 0xffff];
    std::array::from_fn(|axis| blocks[axis].min(LARGEST[axis]) as u32)
}

/// How many parts of this size cover the whole.
pub fn parts(whole: i64, part: i64) -> i64 {
    (whole + part - 1) / part
}
