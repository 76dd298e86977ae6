//! The table of [`cuda_private::strengths`], which our own libraries fetch with `cuGetExportTable`.

use crate::entry::slots;
use crate::prelude::*;
use cuda_private::strengths::{Strengths, Table};
use ptx_abi::matrix::Component::{Bf16, F16, I8};

pub static TABLE: Table = Table { strengths };

slots! {
    fn strengths(found: *mut Strengths => Out<Strengths>) {
        let target = &Context::current()?.device.info().target;
        let [halves, brain_floats, bytes] = [F16, Bf16, I8].map(|it| target.multiplies(it));
        found.set(Strengths {
            shared_bytes: target.fast_shared_bytes(),
            has_many_registers: target.has_many_registers(),
            matrix_units: [halves, brain_floats, false, bytes],
            loads_fragments: target.loads_fragments(),
            repeats_fragments: target.repeats_fragments(),
        })
    }
}
