//! Evaluates, for every thread of a block, the values that depend only on the thread index. That shows, for
//! example, that `tid.x < 64` is warp-uniform. Only values that feed branches and member masks get a table.

use super::{Flow, Shape};
use crate::dead_code::sources;
use ptx_ir::eval::evaluate;
use ptx_ir::{Function, Inst, Op, Table, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Bounds compile time on huge kernels. A value without a table only makes the analysis more conservative.
const MAX_ENTRIES: usize = 1 << 20;

pub struct ThreadTables(FxHashMap<Value, Vec<u64>>);

fn steering_values(function: &Function) -> Table<Value, bool> {
    let masks = function.insts().filter_map(|(_, inst)| match inst.op {
        Op::Collective(_) => Some(inst.args[0]),
        _ => None,
    });
    let conditions = function.blocks.values().flat_map(|block| &block.end.args);
    // With these, the rules of uniformity see that a warp's number is uniform.
    let is_id = |it: &(Value, &Inst)| matches!(it.1.op, Op::ThreadId(_));
    let ids = function.insts().filter(is_id).map(|it| it.0);
    let mut work = Vec::from_iter(masks.chain(conditions.copied()).chain(ids));
    let (sources, mut found) = (
        sources(function),
        Table::from(vec![false; function.values.len()]),
    );
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut found[value], true) {
            work.extend(function[value].args.iter().chain(&sources[value]));
        }
    }
    found
}

impl ThreadTables {
    pub fn new(function: &Function, flow: &Flow, shape: Shape) -> Self {
        let wanted = steering_values(function);
        // Two warps show that a value differs between the warps of a block of any size.
        let threads = shape.block.map_or(64, |block| block.iter().product());
        let mut tables = Self(FxHashMap::default());
        let values = flow.cfg.order().iter().flat_map(|&it| &function[it].insts);
        for &value in values.filter(|&&value| wanted[value]) {
            let table = match (function[value].op, shape.block) {
                (Op::LaneId, _) => Some((0..threads).map(|it| u64::from(it % 32)).collect()),
                (Op::ThreadId(axis), Some(block)) => {
                    let axis = usize::from(axis);
                    let step: u32 = block[..axis].iter().product();
                    let id = |thread| u64::from(thread / step % block[axis]);
                    Some((0..threads).map(id).collect())
                }
                _ if tables.0.len() * threads as usize > MAX_ENTRIES => None,
                _ => tables.compute(function, value, threads as usize),
            };
            tables.0.extend(table.map(|table| (value, table)));
        }
        tables
    }

    fn compute(&self, function: &Function, value: Value, threads: usize) -> Option<Vec<u64>> {
        let inst = &function[value];
        let from = function[*inst.args.first()?].ty;
        let column = |&arg: &Value| match &function[arg].op {
            Op::Const(bits) => Some(std::slice::from_ref(bits)),
            _ => self.0.get(&arg).map(Vec::as_slice),
        };
        let columns: SmallVec<[_; 3]> = inst.args.iter().map(column).collect::<Option<_>>()?;
        let in_thread = |thread: usize| {
            let args = columns.iter().map(|it| it[thread.min(it.len() - 1)]);
            evaluate(inst.op, inst.ty, from, &SmallVec::<[_; 3]>::from_iter(args))
        };
        (0..threads).map(in_thread).collect()
    }

    /// How many low bits may differ within a group of `lanes` consecutive threads.
    pub fn varying_bits(&self, value: Value, lanes: u32) -> Option<u32> {
        let groups = self.0.get(&value)?.chunks(lanes as usize);
        let differences = groups.flat_map(|group| group.iter().map(|it| it ^ group[0]));
        Some(u64::BITS - differences.fold(0, |all, it| all | it).leading_zeros())
    }

    /// Whether every lane in a thread's member mask passes that same mask.
    pub fn is_partition(&self, mask: Value) -> bool {
        let agrees = |warp: &[u64]| {
            let is_shared = |own: &u64| {
                let mut lanes = warp.iter().zip(0..);
                lanes.all(|(other, lane)| own >> lane & 1 == 0 || other == own)
            };
            warp.iter().all(is_shared)
        };
        self.0
            .get(&mask)
            .is_some_and(|it| it.chunks(32).all(agrees))
    }
}
