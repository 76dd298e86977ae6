//! Thread and block indices, launch dimensions, and calls into the runtime.

use super::{Emitter, POINTER};
use crate::gang::Packing;
use crate::plan::Holder;
use ptx_abi::cpu::{LOCAL_WINDOW, Run, SHARED_WINDOW};
use ptx_abi::services::Fault;
use ptx_ir::Space;
use ptx_llvm::{Ty, Val};
use std::mem::offset_of;

/// The base of the generic address window for shared or local memory. These addresses are never
/// dereferenced as host pointers.
pub fn window(space: Space) -> u64 {
    if space == Space::Shared {
        SHARED_WINDOW
    } else {
        LOCAL_WINDOW
    }
}

impl Emitter<'_> {
    pub(super) fn run_field(&mut self, offset: usize, ty: Ty) -> Val {
        let pointer = self.at(&Self::parameter("run", POINTER), offset as i64);
        self.load(ty, &pointer, 4)
    }

    fn along(&mut self, field: usize, axis: u8) -> Val {
        self.run_field(field + 4 * usize::from(axis), Ty::I32)
    }

    pub(super) fn block_size(&mut self, axis: u8) -> Val {
        match self.gang.block {
            Some(block) => Val::i32(block[usize::from(axis)]),
            None => self.along(offset_of!(Run, block), axis),
        }
    }

    pub(super) fn grid_size(&mut self, axis: u8) -> Val {
        self.along(offset_of!(Run, grid), axis)
    }

    pub(super) fn block_id(&mut self, axis: u8) -> Val {
        if axis == 0 {
            self.read(Holder::BlockX, Ty::I32)
        } else {
            self.along(offset_of!(Run, first), axis)
        }
    }

    /// The product of the block's sizes from this axis on.
    fn threads_from(&mut self, first: u8) -> Val {
        (first..3).fold(Val::i32(1), |product, axis| {
            let size = self.block_size(axis);
            self.w.binary("mul", &product, &size)
        })
    }

    /// The number of threads in a row (the whole block, if packed linearly), and of gangs in it.
    fn row(&mut self) -> (Val, Val) {
        let threads = match self.gang.packing {
            Packing::Rows(axis) => self.block_size(axis),
            Packing::Linear => self.threads_from(0),
        };
        let padded = self.with("add", &threads, (self.gang.lanes - 1).into());
        (threads, self.with("udiv", &padded, self.gang.lanes.into()))
    }

    pub(super) fn gang_count(&mut self) -> Val {
        let (_, mut count) = self.row();
        if let Packing::Rows(axis) = self.gang.packing {
            let rows = self.threads_from(axis + 1);
            count = self.w.binary("mul", &count, &rows);
        }
        self.w.cast("zext", &count, Ty::I64)
    }

    /// The quotient and remainder of numbers below 1024 by a scalar of at most 1024.
    fn divide(&mut self, number: &Val, divisor: &Val) -> (Val, Val) {
        let fit = |this: &mut Self, val: &Val| {
            if number.ty.lanes > 1 {
                this.splat(val)
            } else {
                val.clone()
            }
        };
        let divisors = fit(self, divisor);
        let quotient = if self.gang.block.is_some() {
            self.w.binary("udiv", number, &divisors)
        } else {
            let padded = self.with("add", divisor, (1 << 20) - 1);
            let safe = self.w.overloaded("umax", &[divisor.clone(), Val::i32(1)]);
            let inverse = self.w.binary("udiv", &padded, &safe);
            let inverse = fit(self, &inverse);
            let scaled = self.w.binary("mul", number, &inverse);
            self.with("lshr", &scaled, 20)
        };
        let whole = self.w.binary("mul", &quotient, &divisors);
        (quotient, self.w.binary("sub", number, &whole))
    }

    /// The gang's row, and its first thread in that row.
    fn gang_place(&mut self) -> (Val, Val) {
        let gang = self.read(Holder::Gang, Ty::I64);
        let gang = self.w.cast("trunc", &gang, Ty::I32);
        let (row, index) = match (self.gang.packing, self.gang.block) {
            (Packing::Linear, _) => (Val::i32(0), gang),
            (Packing::Rows(axis), Some(block))
                if block[usize::from(axis) + 1..].iter().all(|&size| size == 1) =>
            {
                (Val::i32(0), gang)
            }
            _ => {
                let (_, gangs) = self.row();
                self.divide(&gang, &gangs)
            }
        };
        (
            row,
            self.with("mul nuw nsw", &index, self.gang.lanes.into()),
        )
    }

    /// `threadIdx` along an axis, in the shape that `Gang::thread_id` reports.
    pub(super) fn thread_id(&mut self, axis: u8) -> Val {
        if self
            .gang
            .block
            .is_some_and(|block| block[usize::from(axis)] == 1)
        {
            return Val::i32(0);
        }
        let (row, first) = self.gang_place();
        let (mut index, lowest) = match self.gang.packing {
            Packing::Rows(along) if along == axis => return first,
            Packing::Rows(along) => (row, along + 1),
            Packing::Linear => (self.spaced(&first, 1), 0),
        };
        for below in lowest..2 {
            let size = self.block_size(below);
            let (quotient, remainder) = self.divide(&index, &size);
            if below == axis {
                return remainder;
            }
            index = quotient;
        }
        index
    }

    /// The lanes that are active on entry to this function.
    pub(super) fn entry_mask(&mut self) -> Val {
        if self.gang.lanes == 1 || (self.is_main && self.gang.is_full()) {
            return self.all_lanes();
        }
        if !self.is_main {
            return Self::parameter("mask", self.mask_type());
        }
        let ((threads, _), (_, first)) = (self.row(), self.gang_place());
        let left = self.w.binary("sub", &threads, &first);
        self.lowest_lanes(&left)
    }

    /// A mask of the lowest `count` lanes, clamped to the gang's width.
    pub(super) fn lowest_lanes(&mut self, count: &Val) -> Val {
        let count = self.w.overloaded(
            "umin",
            &[
                count.clone(),
                Val::constant(count.ty, self.gang.lanes.into()),
            ],
        );
        let count = self.w.cast("zext", &count, Ty::I64);
        let above = self.w.binary("shl", &Val::i64(u64::MAX), &count);
        let below = self.with("xor", &above, u64::MAX);
        self.w.cast("trunc", &below, self.mask_type())
    }

    fn service(&mut self, offset: usize, ty: Ty, args: &str) -> Val {
        let function = self.run_field(offset, POINTER);
        self.w.value(
            ty,
            format_args!("call {ty} {}({args}) cold nounwind", function.name),
        )
    }

    pub(super) fn relax(&mut self) {
        self.service(offset_of!(Run, relax), Ty::VOID, "ptr %shared");
    }

    pub(super) fn time(&mut self) -> Val {
        self.service(offset_of!(Run, time), Ty::I64, "")
    }

    /// Reports the fault to the runtime, and terminates the current basic block.
    pub(super) fn abort(&mut self, fault: Fault) {
        self.service(
            offset_of!(Run, abort),
            Ty::VOID,
            &Val::i32(fault as u32).to_string(),
        );
        self.w.statement("unreachable");
    }
}
