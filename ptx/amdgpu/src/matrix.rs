//! Matrix products: WMMA on RDNA3 and later, MFMA on CDNA2 and later.

use crate::function::Emitter;
use ptx_abi::matrix::Component;
use ptx_ir::{Inst, Op, TileProduct};
use ptx_llvm::{Ty, Val};

/// Given a long run of products, LLVM's scheduler starts all their loads and shuffles at once. The
/// resulting spills slow the code, and register allocation takes minutes.
const MOST_OPEN_READS: u32 = 40;

impl Emitter<'_> {
    pub fn matrix(&mut self, inst: &Inst, args: &[Val]) -> Option<Val> {
        Some(match inst.op {
            Op::Tile(product) => {
                let sums = self.tile(product, args);
                if self.open_reads >= MOST_OPEN_READS {
                    self.open_reads = 0;
                    self.amdgcn("sched.barrier", Ty::VOID, &[Val::i32(0)]);
                }
                sums
            }
            Op::Result(index) => {
                let sum = self.w.extract(&args[0], &Val::i32(index.into()));
                self.w.cast("bitcast", &sum, Ty::I32)
            }
            Op::OfWarp(warp) => {
                // Before version 19, LLVM reads only one register of a lane at a time.
                let (ty, lane) = (args[0].ty, Val::i32(32 * u32::from(warp)));
                if ty == Ty::I32 {
                    return Some(self.amdgcn("readlane", ty, &[args[0].clone(), lane]));
                }
                let pair = self.w.cast("bitcast", &args[0], Ty::I32.with_lanes(2));
                let halves = [0, 1].map(|index| {
                    let half = self.w.extract(&pair, &Val::i32(index));
                    self.amdgcn("readlane", Ty::I32, &[half, lane.clone()])
                });
                let pair = self.vector(&halves, Ty::I32, 32);
                self.w.cast("bitcast", &pair, ty)
            }
            _ => return None,
        })
    }

    /// The bits of registers, as a vector of elements of this type and width.
    fn vector(&mut self, registers: &[Val], element: Ty, bits: u32) -> Val {
        let count = registers.len() as u32;
        if let [only] = registers {
            return self.w.cast("bitcast", only, element.with_lanes(32 / bits));
        }
        let mut words = Val::undefined(Ty::I32.with_lanes(count));
        for (index, register) in (0..).zip(registers) {
            words = self.w.insert(&words, register, &Val::i32(index));
        }
        self.w
            .cast("bitcast", &words, element.with_lanes(count * 32 / bits))
    }

    /// Gives the registers of D as a vector.
    fn tile(&mut self, product: TileProduct, args: &[Val]) -> Val {
        let (components, operands) = (product.shape.components, product.operands(args));
        let is_cdna = self.gpu.wave_lanes() == 64;
        let [a, b, c] = [0, 1, 2].map(|index| {
            let (element, bits) = match components[index] {
                Component::F16 => (Ty::HALF, 16),
                Component::Bf16 => (Ty::I16, 16),
                Component::F32 => (Ty::FLOAT, 32),
                Component::I8 if is_cdna && operands[index].len() == 2 => (Ty::I64, 64),
                _ => (Ty::I32, 32),
            };
            self.vector(operands[index], element, bits)
        });
        let [factor, _, sum] = components.map(|component| match component {
            Component::F16 => "f16",
            Component::Bf16 => "bf16",
            Component::F32 => "f32",
            Component::I32 => "i32",
            _ if is_cdna => "i8",
            _ => "iu8",
        });
        let (ty, depth) = (c.ty, product.shape.size[2]);
        if is_cdna {
            let factor = match factor {
                "bf16" => "bf16.1k",
                "i8" if depth == 32 => ".i8",
                other => other,
            };
            let args = [a, b, c, Val::i32(0), Val::i32(0), Val::i32(0)];
            return self.amdgcn(&format!("mfma.{sum}.16x16x{depth}{factor}"), ty, &args);
        }
        let name = format!(
            "wmma.{sum}.16x16x16.{factor}.{}.{}",
            ty.suffix(),
            a.ty.suffix()
        );
        let (signed, no) = (
            components.map(|it| Val::bool(it == Component::I8)),
            Val::bool(false),
        );
        let [a_is_signed, b_is_signed, _] = signed;
        match components[2] {
            Component::I32 => self.amdgcn(&name, ty, &[a_is_signed, a, b_is_signed, b, c, no]),
            Component::F32 => self.amdgcn(&name, ty, &[a, b, c]),
            _ => {
                let halves = self.amdgcn(&name, ty, &[a, b, c, no]);
                let words = Ty::I32.with_lanes(product.registers[2].into());
                self.w.cast("bitcast", &halves, words)
            }
        }
    }
}
