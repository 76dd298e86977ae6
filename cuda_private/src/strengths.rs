//! Our own table that tells our libraries what a device is good at, beyond what its attributes say.

use crate::TableId;
use cuda_types::CUresult;

pub const ID: TableId = *b"zluda-strength-1";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Strengths {
    /// How much shared memory of a block is fast. It is at least 32 KiB.
    pub shared_bytes: u32,
    pub has_many_registers: bool,
    /// Whether matrix units run `mma` of f16, of bf16, of tf32 and of signed bytes.
    pub matrix_units: [bool; 4],
    /// Whether `ldmatrix` feeds them better than plain loads do.
    pub loads_fragments: bool,
    /// Whether several lanes hold each element of their factors.
    pub repeats_fragments: bool,
}

#[repr(C)]
pub struct Table {
    /// Those of the current context's device.
    pub strengths: unsafe extern "system" fn(*mut Strengths) -> CUresult,
}
