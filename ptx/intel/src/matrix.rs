//! Matrix products, by `SPV_INTEL_subgroup_matrix_multiply_accumulate`.
//!
//! In a sub-group of 32, element `i` of lane `l` is piece `32i + l` of a matrix that is stored by rows. The
//! pieces of B and C are words, but those of A have 16 bits.

use crate::function::Emitter;
use ptx_abi::matrix::Component;
use ptx_ir::{Expr, Inst, Op, TileProduct};
use ptx_llvm::{Ty, Val};

/// The same product, with A as four registers that each hold a piece in their low half.
pub fn with_short_pieces<'a>(mut product: TileProduct, args: &[Expr<'a>]) -> Expr<'a> {
    let ([a, b, c], lane) = (product.operands(args), args[0].builder.lane());
    let piece = |index: u32| {
        let word = a[index as usize / 2].shuffle((lane >> 1) + 16 * (index % 2));
        word >> ((lane & 1) << 4)
    };
    product.registers[0] = 4;
    (lane.builder).effect(
        Op::Tile(product),
        &[&[0, 1, 2, 3].map(piece), b, c].concat(),
    )
}

/// The extension's "Matrix Multiply Accumulate Operands" for A. Those for B are twice as much.
fn type_flags(component: Component) -> u32 {
    match component {
        Component::F16 => 0x400,
        Component::Bf16 => 0x1000,
        Component::I8 => 0x11,
        _ => 0x10,
    }
}

impl Emitter<'_> {
    pub fn matrix(&mut self, inst: &Inst, args: &[Val]) -> Option<Val> {
        Some(match inst.op {
            Op::Tile(product) => self.tile(product, args),
            Op::Result(index) => {
                let sum = self.w.extract(&args[0], &Val::i32(index.into()));
                self.w.cast("bitcast", &sum, Ty::I32)
            }
            _ => return None,
        })
    }

    fn tile(&mut self, product: TileProduct, args: &[Val]) -> Val {
        let ([of_a, of_b, of_c], [a, b, c]) = (product.shape.components, product.operands(args));
        let mut vector = |registers: &[Val], cast, element: Ty| {
            let empty = Val::undefined(element.with_lanes(registers.len() as u32));
            (0..).zip(registers).fold(empty, |all, (index, register)| {
                let piece = self.w.cast(cast, register, element);
                self.w.insert(&all, &piece, &Val::i32(index))
            })
        };
        let sum = if of_c == Component::F32 {
            Ty::FLOAT
        } else {
            Ty::I32
        };
        let args = [
            Val::i32(product.shape.size[2].into()),
            vector(a, "trunc", Ty::I16),
            vector(b, "bitcast", Ty::I32),
            vector(c, "bitcast", sum),
            Val::i32(type_flags(of_a) | type_flags(of_b) << 1),
        ];
        // C++ abbreviates a type that a signature repeats.
        let sums = if sum == Ty::FLOAT { "Dv4_f" } else { "S0_" };
        let name = format!("_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv4_sDv4_i{sums}i");
        self.w.call("spir_func ", &name, args[3].ty, &args)
    }
}
