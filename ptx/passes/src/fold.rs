//! Lets each of the device's threads stand for several of a block that is too large for it.
//!
//! Of a folded block of `n` threads, thread `t` runs the program's threads `t`, `t + n` and so on, which are its
//! *parts*. `n` is a whole number of warps, so the lanes of a warp stay together. The `turns` pass switches among
//! the parts.

use crate::rewrite;
use crate::slices::unpack;
use ptx_abi::{Hidden, KernelInfo};
use ptx_ir::{Builder, Expr, Function, Kernel, Layout, Op, Table, Type, Variable};

#[derive(Clone, Copy)]
pub struct Fold {
    pub parts: u32,
    /// The program's.
    block: Option<[u32; 3]>,
}

impl Fold {
    /// From here on, the kernel's block is the device's.
    pub fn take(kernel: &mut Kernel) -> Option<Self> {
        let (parts, block) = (kernel.info.fold?, kernel.block);
        kernel.block = block.map(|block| kernel.info.device_block(block));
        kernel.max_threads = kernel.info.device_block([kernel.max_threads, 1, 1])[0];
        kernel.ragged = false;
        Some(Self { parts, block })
    }

    fn size(self, b: &Builder, axis: u8) -> Expr<'_> {
        match self.block {
            Some(block) => b.i32(block[usize::from(axis)]),
            None => unpack(b, Hidden::WholeBlock, axis),
        }
    }

    fn threads(self, b: &Builder) -> Expr<'_> {
        self.size(b, 0) * self.size(b, 1) * self.size(b, 2)
    }

    fn thread<'a>(self, part: Expr<'a>) -> Expr<'a> {
        let (b, step) = (part.builder, KernelInfo::FOLD_STEP);
        let stride = (self.threads(b) + (self.parts * step - 1)) / (self.parts * step) * step;
        part * stride + b.op(Op::ThreadId(0), Type::I32, &[])
    }

    /// Whether the program's block has a thread for this part.
    pub fn has(self, b: &Builder, part: u32) -> Expr<'_> {
        self.thread(b.i32(part)).below(self.threads(b))
    }

    /// Gives the running part its own indices and local memory.
    pub fn separate(self, function: &mut Function, part: Variable) {
        let stride = |it: &Layout| it.size.next_multiple_of(it.align.max(1));
        let strides: Table<_, u32> = function.slots.values().map(stride).collect();
        for slot in function.slots.keys() {
            function.slots[slot].size = strides[slot] * self.parts;
        }
        let wanted = |op| {
            matches!(
                op,
                Op::ThreadId(_) | Op::BlockSize(_) | Op::SlotAddress(_) | Op::WaveAll
            )
        };
        rewrite(function, wanted, |old, args| {
            let b = old.builder;
            Some(match old.op() {
                Op::BlockSize(axis) => self.size(b, axis),
                Op::ThreadId(axis) => {
                    let thread = self.thread(b.get(part));
                    (0..axis).fold(thread, |rest, lower| rest / self.size(b, lower))
                        % self.size(b, axis)
                }
                Op::SlotAddress(slot) => {
                    b.op(old.op(), Type::I32, &[]) + b.get(part) * strides[slot]
                }
                // The target's own wavefront may be larger than a warp.
                _ => (!args[0]).ballot().equals(0),
            })
        });
    }

    /// For each variable of the running part, those that hold its value for the parts that come next.
    pub fn shadows(self, b: &Builder, own: impl Iterator<Item = Variable>) -> Vec<Vec<Variable>> {
        let with_shadows = |variable: Variable| {
            let ty = b.function().variables[variable];
            let others = (1..self.parts).map(|_| b.add_variable(ty));
            Vec::from_iter([variable].into_iter().chain(others))
        };
        own.map(with_shadows).collect()
    }
}

/// Makes the next part the running one.
pub fn rotate(b: &Builder, shadows: &[Vec<Variable>]) {
    for ring in shadows {
        let values = Vec::from_iter(ring.iter().map(|&it| b.get(it)));
        (ring.iter().zip(values.iter().cycle().skip(1))).for_each(|(&it, &value)| b.set(it, value));
    }
}
