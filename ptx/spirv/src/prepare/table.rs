//! Emulates a long run of sums and products in a loop over a table in local memory. Each is an `fma`,
//! whose emulation is seventy instructions or more, so a copy for each would swamp the driver's compiler.

use ptx_ir::{
    Arithmetic, Builder, Expr, Inst, Layout, Op, Rounding, Sign, Slot, Space, Type, Value,
};
use rustc_hash::FxHashMap;

pub const MIN_OPERATIONS: usize = 3;
/// With three operands and a result each, their cells can be numbered in `INDEX_BITS`.
pub const MAX_OPERATIONS: usize = 255;
const INDEX_BITS: u32 = 10;
/// Above the three indices: whether the last operand is subtracted.
const SUBTRACTS: u32 = 1 << (3 * INDEX_BITS);

pub fn takes(inst: &Inst, ty: Type) -> bool {
    use Arithmetic::*;
    inst.ty == ty && matches!(inst.op, Op::Float(Add | Sub | Mul | Fma, Rounding::Nearest))
}

/// One slot serves all runs. It has a cell for each result, then one for each input. Until an
/// operation has run, its cell holds its instruction word.
#[derive(Default)]
pub struct Memory(Option<Slot>);

impl Memory {
    /// `new` gives the values that stand for the old ones, and gets those of the run's results.
    pub fn run<'a>(
        &mut self,
        b: &'a Builder,
        ty: Type,
        run: &[Value],
        new: &mut FxHashMap<Value, Expr<'a>>,
        fma: impl Fn(&[Expr<'a>]) -> Expr<'a>,
    ) {
        let bits = Type::int(ty.bits());
        let empty = || b.function_mut().add_scratch(Layout { size: 0, align: 8 });
        let slot = *self.0.get_or_insert_with(empty);
        let start = b.op(Op::SlotAddress(slot), Type::I32, &[]);
        let cell = |index: Expr<'a>| start + index * ty.bytes();
        let mut cells = FxHashMap::from_iter(run.iter().copied().zip(0_u32..));
        for (&value, place) in run.iter().zip(0..) {
            let (inst, [one, zero]) = (b.inst(value), [1.0, -0.0].map(|it| b.float(ty, it).value));
            let (operands, flags) = match (inst.op, &inst.args[..]) {
                (Op::Float(Arithmetic::Add, _), &[x, y]) => ([x, one, y], 0),
                (Op::Float(Arithmetic::Sub, _), &[x, y]) => ([x, one, y], SUBTRACTS),
                (_, &[x, y]) => ([x, y, zero], 0),
                (_, args) => ([args[0], args[1], args[2]], 0),
            };
            let word = operands.into_iter().rev().fold(0, |word, operand| {
                let next = cells.len() as u32;
                let index = *cells.entry(operand).or_insert_with(|| {
                    let input = new.get(&operand).copied().unwrap_or(b.expr(operand));
                    b.store(Space::Local, cell(b.i32(next)), input.bits());
                    next
                });
                word << INDEX_BITS | index
            });
            b.store(Space::Local, cell(b.i32(place)), b.i32(word | flags));
        }
        let size = b.function().slots[slot].size;
        b.function_mut().slots[slot].size = size.max(cells.len() as u32 * ty.bytes());

        let next = b.variable(b.i32(0));
        b.repeat(|| {
            let place = b.get(next);
            let word = b.load(Space::Local, Type::I32, cell(place));
            let [x, y, z] = [0, 1, 2].map(|operand| {
                let index = word.field(operand * INDEX_BITS, INDEX_BITS, Sign::Unsigned);
                b.load(Space::Local, bits, cell(index))
            });
            let z = z.unless(word.has_bits(SUBTRACTS), z ^ ty.sign_bit());
            let result = fma(&[x, y, z].map(|it| it.cast(ty)));
            b.store(Space::Local, cell(place), result.bits());
            b.set(next, place + 1);
            // The opaque zero keeps a driver from unrolling the loop.
            let zero = b.op(Op::GridSize(1), Type::I32, &[]) >> 31;
            (place + 1).below(zero + run.len() as u32)
        });
        for (&value, place) in run.iter().zip(0..) {
            new.insert(
                value,
                b.load(Space::Local, bits, cell(b.i32(place))).cast(ty),
            );
        }
    }
}
