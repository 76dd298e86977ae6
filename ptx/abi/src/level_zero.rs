//! How a kernel for Level Zero is compiled and launched.
//!
//! The code is OpenCL-style SPIR-V. Its parameters are, in this order:
//!
//! 1. a pointer to the block's shared memory, of at least one byte,
//! 2. the block's shape, as [`pack_shape`] gives it,
//! 3. the `u32` length of a clock tick, in units of 2^-[`TICK_SHIFT`] nanoseconds,
//! 4. the [`Arguments`].

use crate::Parameter;
use crate::matrix::{Component, MatrixUnit};
use serde::{Deserialize, Serialize};

/// Options for the device's compiler. Without the first, division and square roots are a few ULP off. The
/// second keeps offsets in 64 bits.
pub const BUILD_OPTIONS: &str =
    "-ze-fp32-correctly-rounded-divide-sqrt -ze-opt-greater-than-4GB-buffer-required";

/// The shared memory that every device has for a block.
pub const SHARED_BYTES: u32 = 64 << 10;

pub const SHARED_PARAMETER: u32 = 0;
pub const SHAPE_PARAMETER: u32 = 1;
pub const TICK_PARAMETER: u32 = 2;
pub const FIRST_ARGUMENT: u32 = 3;

/// The bits of each axis in a packed shape.
pub const AXIS_BITS: u32 = 11;
pub const TICK_SHIFT: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LevelZeroTarget {
    /// Whether the device computes with 64-bit floats. If not, integer code stands in for them.
    pub doubles: bool,
    /// Whether sub-groups of 32 can use its matrix units.
    pub dpas: bool,
    /// Of a work-group.
    pub max_threads: u32,
}

impl LevelZeroTarget {
    /// A device that takes CUDA's largest blocks.
    pub const fn new(doubles: bool, dpas: bool) -> Self {
        Self {
            doubles,
            dpas,
            max_threads: 1024,
        }
    }

    pub fn matrix_units(&self) -> Vec<MatrixUnit> {
        use Component::*;
        if !self.dpas {
            return Vec::new();
        }
        let floats = [[F16, F16, F32], [Bf16, Bf16, F32]].into_iter();
        let bytes = [[I8, I8, I32], [I8, U8, I32], [U8, I8, I32], [U8, U8, I32]];
        floats
            .chain(bytes)
            .map(|it| MatrixUnit::xe(it, 16))
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The work-group has all of the block's threads along x. Only then do sub-groups have to hold
    /// consecutive threads.
    pub flat: bool,
    pub arguments: Arguments,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arguments {
    /// Each of these parts of the argument block is a parameter.
    Pieces(Vec<Parameter>),
    /// One `u64` parameter holds the address of the block, in device memory.
    InMemory,
}

impl Launch {
    pub fn group_size(&self, block: [u32; 3]) -> [u32; 3] {
        if self.flat {
            [block.iter().product(), 1, 1]
        } else {
            block
        }
    }
}

pub fn pack_shape([x, y, z]: [u32; 3]) -> u32 {
    x | y << AXIS_BITS | z << (2 * AXIS_BITS)
}
