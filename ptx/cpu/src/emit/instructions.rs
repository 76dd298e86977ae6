//! Dispatches each IR operation to the method that emits it.

use super::launch::window;
use super::values::Form;
use super::{Emitter, POINTER};
use crate::plan::Holder;
use crate::prepare::last_stores;
use ptx_abi::cpu::Run;
use ptx_ir::{Op, Order, Type, Value};
use ptx_llvm::{Ty, Val};
use std::mem::offset_of;

impl Emitter<'_> {
    pub(super) fn instruction(&mut self, value: Value) {
        let inst = &self.function[value];
        match inst.op {
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::CompareSwap(_) => {
                if let Some(group) = self.plan.groups.get(&value) {
                    self.access(inst.op, group);
                }
            }
            // A thread block runs on one host thread, so these have nothing to order.
            Op::Fence(_, ptx_ir::Scope::Block) | Op::WarpFence => {}
            Op::Fence(order, _) => self.fence(order),
            // These end their basic block, and the gang is suspended there.
            Op::Barrier | Op::Yield => {}
            Op::Check(site) => self.check(value, site),
            Op::Call(callee) => self.call(value, callee),
            Op::Matrix(product) => self.matrix_product(value, product),
            Op::RestoreStack => {
                let tops = self.vector(inst.args[0]);
                self.set_stack_top(&tops);
            }
            Op::Set(variable) => {
                let form = self.varying_form(self.function.variables[variable]);
                let val = self.get(inst.args[0], form);
                self.write_lanes(Holder::Variable(variable), &val, form, &self.mask.clone());
            }
            _ => {
                let val = self.compute(value);
                self.define(value, val);
            }
        }
    }

    pub(super) fn fence(&mut self, order: Order) {
        self.w.statement(match order {
            Order::Plain => return,
            Order::Volatile | Order::Relaxed => r#"fence syncscope("singlethread") seq_cst"#,
            Order::Acquire => "fence acquire",
            Order::Release => "fence release",
            Order::AcquireRelease => "fence acq_rel",
            Order::Sequential => "fence seq_cst",
        });
    }

    /// The result of an instruction that writes no memory.
    pub(super) fn compute(&mut self, value: Value) -> Val {
        let inst = &self.function[value];
        match inst.op {
            Op::ThreadId(axis) => self.thread_id(axis),
            Op::BlockId(axis) => self.block_id(axis),
            Op::BlockSize(axis) => self.block_size(axis),
            Op::GridSize(axis) => self.grid_size(axis),
            Op::LaneId => Val::i32(0),
            Op::Arguments => {
                self.w
                    .cast("ptrtoint", &Self::parameter("arguments", POINTER), Ty::I64)
            }
            Op::Window(space) => Val::i64(window(space)),
            Op::Clock | Op::Time => self.time(),
            last_stores::LOG => self.run_field(offset_of!(Run, log), Ty::I64),
            // The only deferred loads are of kernel parameters, so no other load gets here.
            Op::Load(_) => {
                let (_, offset) = self.function.split_offset(inst.args[0]);
                let pointer = self.at(&Self::parameter("arguments", POINTER), offset);
                self.load(inst.ty.into(), &pointer, 1)
            }
            Op::SlotAddress(slot) => self.slot_address(slot),
            Op::Alloca(align) => self.alloca(inst.args[0], align),
            Op::SaveStack => self.stack_top(),
            Op::Result(index) if let Some(results) = self.product_results.get(&inst.args[0]) => {
                results[usize::from(index)].clone()
            }
            Op::Result(index) => self.result(value, index),
            Op::Get(variable) => self.read(
                Holder::Variable(variable),
                self.type_in(self.kept_form(value), inst.ty),
            ),
            Op::Ballot => self.ballot(inst.args[0]),
            Op::WaveAll => self.wave_all(inst.args[0]),
            Op::Shuffle => self.warp_shuffle(value, inst.args[0], inst.args[1]),
            Op::Less(_) if let Some(bits) = self.lanes_below_bound(value) => bits,
            op => {
                let form = self.working_form(value);
                let mut args: Vec<_> = inst.args.iter().map(|&arg| self.get(arg, form)).collect();
                if op == Op::Select && self.shape(inst.args[0]).is_uniform() {
                    args[0] = self.scalar(inst.args[0]);
                }
                self.arithmetic(value, self.type_in(form, inst.ty), &args)
            }
        }
    }

    fn working_form(&self, value: Value) -> Form {
        let inst = &self.function[value];
        let in_vector = |&arg: &Value| {
            self.shape(arg).is_uniform() || self.known.get(arg, Form::Vector).is_some()
        };
        match inst.op {
            _ if self.shape(value).is_scalar() => Form::Scalar,
            Op::And | Op::Or | Op::Xor
                if inst.ty == Type::I1 && !inst.args.iter().all(in_vector) =>
            {
                Form::Bits
            }
            _ => Form::Vector,
        }
    }

    /// Compares consecutive lane values with a uniform bound, as in `tid < n`, in scalar code: the mask
    /// follows from how many lanes are below the bound.
    fn lanes_below_bound(&mut self, value: Value) -> Option<Val> {
        let inst = &self.function[value];
        let (Op::Less(sign), &[a, b]) = (inst.op, &inst.args[..]) else {
            return None;
        };
        let counts = |number: Value| {
            let shape = self.shape(number);
            shape.stride() == Some(1) && shape.span(self.gang.lanes, Type::I32).is_some()
        };
        if self.function[a].ty != Type::I32 || self.shape(value).is_scalar() {
            return None;
        }
        let (number, bound, inverted) =
            match (self.shape(a).is_uniform(), self.shape(b).is_uniform()) {
                (false, true) if counts(a) => (a, b, false),
                (true, false) if counts(b) => (b, a, true),
                _ => return None,
            };
        let [first, bound] = [number, bound].map(|operand| {
            let scalar = self.scalar(operand);
            self.extend(&scalar, sign, Ty::I64)
        });
        let bound = self.with("add", &bound, inverted.into());
        let count = self.w.binary("sub", &bound, &first);
        let count = self.w.overloaded("smax", &[count, Val::i64(0)]);
        let below = self.lowest_lanes(&count);
        Some(if inverted {
            self.with("xor", &below, u64::MAX)
        } else {
            below
        })
    }
}
