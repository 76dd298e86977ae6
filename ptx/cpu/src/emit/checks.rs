//! Calls of the checker of `zluda sanitize`. In a kernel that has any, the gangs take the threads in order, and
//! each is a warp or an equal part of one.

use super::values::Form;
use super::{Emitter, POINTER};
use crate::gang::WARP;
use crate::plan::Holder;
use ptx_abi::checks::{LANES, Operands};
use ptx_abi::cpu::Run;
use ptx_ir::{Op, Type, Value};
use ptx_llvm::{Ty, Val};
use std::mem::offset_of;

const FIRST: usize = offset_of!(Operands, first);
/// Of the words of the narrowest gang.
const ALIGNMENT: u32 = 32;

impl Emitter<'_> {
    pub(super) fn check(&mut self, value: Value, site: u32) {
        let inst = &self.function[value];
        let form = (inst.ty != Type::Void).then(|| self.kept_form(value));
        let all_fine = match self.function.as_constant(inst.args[2]) {
            Some(holds) => Val::bool(holds == 1),
            None if self.shape(inst.args[2]).is_uniform() => self.scalar(inst.args[2]),
            None => self.wave_all(inst.args[2]),
        };
        let unchanged = |this: &mut Self| Vec::from_iter(form.map(|it| this.get(inst.args[0], it)));
        let ask = |this: &mut Self| {
            let answers = this.call_checker(site, &inst.args, all_fine != Val::bool(false));
            Vec::from_iter(form.map(|it| this.answer(&answers, it, inst.ty)))
        };
        if let [result] = &self.choose(&all_fine, unchanged, ask)[..] {
            self.define(value, result.clone());
        }
    }

    /// The gang's warp, and its first lane there.
    fn place_in_warp(&mut self) -> (Val, Val) {
        let gang = self.read(Holder::Gang, Ty::I64);
        let gang = self.w.cast("trunc", &gang, Ty::I32);
        if self.gang.lanes == WARP {
            return (gang, Val::i32(0));
        }
        let thread = self.with("mul", &gang, self.gang.lanes.into());
        let warp = self.with("udiv", &thread, WARP.into());
        (warp, self.with("urem", &thread, WARP.into()))
    }

    /// Gives the address of the gang's part of [`Operands::first`].
    fn call_checker(&mut self, site: u32, args: &[Value], is_rare: bool) -> Val {
        let operands = self.operands.take().unwrap_or_else(|| {
            let ty = format!("[{} x i8]", size_of::<Operands>());
            self.allocate(ty, align_of::<Operands>() as u32)
        });
        self.operands = Some(operands.clone());
        let (warp, lane) = self.place_in_warp();
        let wide = [(FIRST, args[0]), (offset_of!(Operands, second), args[1])];
        let words = (offset_of!(Operands, words)..).step_by(4 * LANES);
        for (offset, arg) in wide.into_iter().chain(words.zip(args[3..].iter().copied())) {
            if self.function[arg].op == Op::Undefined && offset < offset_of!(Operands, words) {
                continue;
            }
            let is_wide = offset < offset_of!(Operands, words);
            let (ty, lanes) = (if is_wide { Ty::I64 } else { Ty::I32 }, self.vector(arg));
            let lanes = self.w.cast("zext", &lanes, ty.with_lanes(self.gang.lanes));
            let row = self.at(&operands, offset as i64);
            let pointer = self.element(ty, &row, &lane);
            self.store(&lanes, &pointer, ALIGNMENT);
        }
        let function = self.run_field(offset_of!(Run, check), POINTER);
        let checker = self.run_field(offset_of!(Run, checker), POINTER);
        let mask = self.w.cast("zext", &self.mask.clone(), Ty::I32);
        let (mask, site) = (self.w.binary("shl", &mask, &lane), Val::i32(site));
        let cold = if is_rare { "cold" } else { "" };
        self.w.statement(format_args!(
            "call void {}({checker}, {site}, {warp}, {mask}, {operands}) {cold} nounwind",
            function.name
        ));
        let first = self.at(&operands, FIRST as i64);
        self.element(Ty::I64, &first, &lane)
    }

    fn answer(&mut self, first: &Val, form: Form, ty: Type) -> Val {
        let wide = match form {
            Form::Scalar => {
                let lane = self.first_lane(&self.mask.clone());
                let pointer = self.element(Ty::I64, first, &lane);
                self.load(Ty::I64, &pointer, 8)
            }
            _ => self.load(Ty::I64.with_lanes(self.gang.lanes), first, ALIGNMENT),
        };
        self.w.cast("trunc", &wide, self.type_in(form, ty))
    }
}
