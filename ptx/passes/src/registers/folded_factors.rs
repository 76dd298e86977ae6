//! RDNA3 wants each factor of a matrix product in both halves of a wavefront. One that waits through a crowded
//! loop, as attention's queries do, is kept once instead: each half holds every other register.

use super::crowds::Crowds;
use crate::meetings::Flow;
use ptx_abi::matrix::{Bit, MatrixUnit};
use ptx_ir::{Builder, Expr, Function, Inst, Op, Value};
use rustc_hash::FxHashMap;

/// An unfolded pair serves this many later products, and then gives up its registers.
const LATER_PRODUCTS: usize = 2;

type Pair = [Value; 2];

/// The registers of A and B in twos, and the bit of a lane's index that makes no difference to them.
fn pairs(inst: &Inst, units: &[MatrixUnit]) -> Option<(Vec<Pair>, u64)> {
    let Op::Tile(tile) = inst.op else { return None };
    let [a, b, _] = &units.iter().find(|it| it.shape == tile.shape)?.layouts;
    let bit = (a.lanes.iter().zip(&b.lanes)).position(|it| it == (&Bit::Copy, &Bit::Copy))?;
    let factors = &inst.args[..inst.args.len() - usize::from(tile.registers[2])];
    Some((factors.as_chunks().0.to_vec(), 1 << bit))
}

fn is_in_first_half(b: &Builder, bit: u64) -> Expr<'_> {
    (b.lane() & bit).equals(0)
}

fn unfold(folded: Expr<'_>, bit: u64) -> Pair {
    let (b, own) = (folded.builder, folded.unary(Op::Opaque));
    let other = own.binary(Op::Shuffle, b.lane() ^ bit);
    let is_first = is_in_first_half(b, bit);
    [other.unless(is_first, own), own.unless(is_first, other)].map(|it| it.value)
}

pub fn run(function: &mut Function, flow: &Flow, units: &[MatrixUnit], crowds: &Crowds) {
    let homes = function.homes();
    let mut waiting = Vec::new();
    for &block in flow.cfg.order() {
        let Some(header) = flow.loops.innermost(block) else {
            continue;
        };
        let products = function[block].insts.iter();
        for (pairs, bit) in products.filter_map(|&it| pairs(&function[it], units)) {
            for [x, y] in pairs {
                let home =
                    homes[x].filter(|&it| homes[y] == Some(it) && !flow.loops.contains(header, it));
                let is_costly = x != y && crowds.varying[x] && crowds.varying[y] && crowds.holds(x);
                waiting.extend(home.filter(|_| is_costly).map(|home| ([x, y], home, bit)));
            }
        }
    }
    if waiting.is_empty() {
        return;
    }
    Builder::edit(function, |b| {
        let mut folded = FxHashMap::default();
        for (pair, home, bit) in waiting {
            folded.entry(pair).or_insert_with(|| {
                b.switch_to(home);
                let [x, y] = pair.map(|it| b.expr(it));
                y.unless(is_in_first_half(b, bit), x).unary(Op::Opaque)
            });
        }
        for &block in flow.cfg.order() {
            b.switch_to(block);
            let (mut unfolded, mut products) = (FxHashMap::<Pair, (Pair, usize)>::default(), 0);
            let insts = std::mem::take(&mut b.function_mut()[block].insts);
            for value in insts {
                let mut inst = b.inst(value);
                if let Some((pairs, bit)) = pairs(&inst, units) {
                    products += 1;
                    unfolded.retain(|_, &mut (_, last)| products - last <= LATER_PRODUCTS);
                    for (pair, args) in pairs.iter().zip(inst.args.as_chunks_mut().0) {
                        if let Some(&folded) =
                            folded.get(pair).filter(|_| homes[pair[0]] != Some(block))
                        {
                            let entry = unfolded.entry(*pair);
                            let (made, last) = entry.or_insert_with(|| (unfold(folded, bit), 0));
                            (*args, *last) = (*made, products);
                        }
                    }
                    b.function_mut()[value] = inst;
                }
                b.function_mut()[block].insts.push(value);
            }
        }
    });
}
