//! Puts the store of each `cp.async` off until a wait needs it. Storing earlier is always legal, and is done
//! to bound register pressure.

use super::{is_step, store};
use crate::reducible;
use crate::rewrite::{at_start, rewrite};
use ptx_ir::analysis::{Cfg, Dominators, Loops};
use ptx_ir::{
    Block, Builder, CopyStep, EndKind, Function, FunctionId, Kernel, Op, Table, Type, Value,
    Variable,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// A copy is stored once later ones hold this many registers.
const MOST_WORDS: usize = 32;
/// Or once it is this many groups old, or has been followed through this many basic blocks.
const MOST_GROUPS: u32 = 4;
const MOST_BLOCKS: usize = 1000;

/// The variables that hold one `cp.async` between its load and its deferred store.
struct Held {
    is_pending: Variable,
    /// The shared address, and then the words.
    operands: Vec<Variable>,
}

impl Held {
    fn store_if_pending(&self, b: &Builder) {
        b.when(b.get(self.is_pending), || {
            let operands = Vec::from_iter(self.operands.iter().map(|&it| b.get(it)));
            store(operands[0], &operands[1..], false);
        });
        b.set(self.is_pending, b.bool(false));
        // Or they would keep their registers up to the next place that may store them.
        (self.operands.iter()).for_each(|&it| b.set(it, b.undefined(Type::I32)));
    }
}

pub fn put_off(function: &mut Function, id: FunctionId) {
    reducible::run(function);
    mark_forced_stores(function, id != Kernel::MAIN);
    let steps = Steps::of(function);
    let mut stores_before: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut ends = Vec::new();
    for (block, values) in steps.of_block.iter() {
        for (index, &end) in values.iter().enumerate() {
            if function[end].op == Op::Copy(CopyStep::End) {
                ends.push((end, function[end].args.len() - 1));
                for place in steps.places_to_store(function, block, index) {
                    stores_before.entry(place).or_default().push(end);
                }
            }
        }
    }
    let held: FxHashMap<Value, Held> = at_start(function, |b| {
        let hold = |operands| Held {
            is_pending: b.variable(b.bool(false)),
            operands: Vec::from_iter((0..operands).map(|_| b.add_variable(Type::I32))),
        };
        ends.iter()
            .map(|&(end, count)| (end, hold(count)))
            .collect()
    });
    let is_event = |op| is_step(op) || matches!(op, Op::Call(_));
    rewrite(function, is_event, |old, args| {
        let b = old.builder;
        for end in stores_before.get(&old.value).into_iter().flatten() {
            held[end].store_if_pending(b);
        }
        let own = held.get(&old.value)?;
        (own.operands.iter().zip(&args[1..])).for_each(|(&variable, &arg)| b.set(variable, arg));
        b.set(own.is_pending, b.bool(true));
        Some(b.effect(Op::HoldLoads, &[]))
    });
}

/// Marks the other places where pending copies may have to be stored: at a callee's return, on entry to a
/// loop, and where paths join.
fn mark_forced_stores(function: &mut Function, is_called: bool) {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    for &block in cfg.order() {
        if cfg.predecessors(block).len() > 1 {
            let mark = function.add_value(Op::Copy(CopyStep::Join), Type::Void, &[]);
            function[block].insts.insert(0, mark);
        }
        let enters = |to| loops.is_header(to) && !loops.contains(to, block);
        let step = match function[block].end.kind {
            EndKind::Return if is_called => CopyStep::Wait(0),
            _ if function.successors(block).any(enters) => CopyStep::BeforeLoop,
            _ => continue,
        };
        let mark = function.add_value(Op::Copy(step), Type::Void, &[]);
        function[block].insts.push(mark);
    }
}

/// The instructions that matter to copies.
struct Steps {
    of_block: Table<Block, Vec<Value>>,
    loops: Loops,
    /// The headers of the loops that wait for copies.
    pipelines: FxHashSet<Block>,
    /// For each `Begin`, the registers that its copy takes.
    words: FxHashMap<Value, usize>,
    /// Their sum over the blocks before each position of [`Loops::order`].
    words_before: Vec<usize>,
}

/// What has happened on a path since a copy was issued.
#[derive(Clone, Copy, Default)]
struct Since {
    groups: u32,
    has_passed_a_wait: bool,
    words: usize,
}

impl Steps {
    fn of(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        let mut of_block = Table::from(vec![Vec::new(); function.blocks.len()]);
        let (mut pipelines, mut words) = (FxHashSet::default(), FxHashMap::default());
        for &block in cfg.order() {
            for &value in &function[block].insts {
                let inst = &function[value];
                match inst.op {
                    Op::Copy(CopyStep::End) => _ = words.insert(inst.args[0], inst.args.len() - 2),
                    Op::Copy(CopyStep::Wait(_)) => pipelines.extend(loops.enclosing(block)),
                    Op::Copy(_) | Op::Call(_) => {}
                    _ => continue,
                }
                of_block[block].push(value);
            }
        }
        let mut words_before = vec![0];
        for &block in loops.order() {
            let own: usize = of_block[block].iter().filter_map(|it| words.get(it)).sum();
            words_before.push(words_before[words_before.len() - 1] + own);
        }
        Self {
            words_before,
            of_block,
            loops,
            pipelines,
            words,
        }
    }

    /// Follows each path from a copy's end to the instruction before which it is stored.
    fn places_to_store(&self, function: &Function, home: Block, index: usize) -> Vec<Value> {
        let begin = function[self.of_block[home][index]].args[0];
        let (mut places, mut seen) = (Vec::new(), FxHashSet::default());
        let mut work = vec![(home, index + 1, Since::default())];
        'paths: while let Some((block, start, mut since)) = work.pop() {
            for &value in &self.of_block[block][start..] {
                let must_store = match function[value].op {
                    _ if seen.len() > MOST_BLOCKS => true,
                    Op::Copy(CopyStep::Begin) => {
                        since.words += self.words.get(&value).unwrap_or(&0);
                        value == begin || since.words > MOST_WORDS
                    }
                    Op::Copy(CopyStep::Join) => since.words > MOST_WORDS,
                    Op::Copy(CopyStep::End) => false,
                    Op::Copy(CopyStep::Commit) => {
                        since.groups += 1;
                        since.groups >= MOST_GROUPS
                    }
                    Op::Copy(CopyStep::Wait(left)) => {
                        let is_second = std::mem::replace(&mut since.has_passed_a_wait, true);
                        is_second || left == 0 || since.groups > left
                    }
                    // Store before entering another pipelined loop, or the registers stay occupied
                    // throughout it.
                    Op::Copy(CopyStep::BeforeLoop) => (function.successors(block))
                        .any(|to| self.pipelines.contains(&to) && !self.loops.contains(to, home)),
                    _ => true,
                };
                if must_store {
                    places.push(value);
                    continue 'paths;
                }
            }
            let is_new = |&to: &Block| seen.insert((to, since.groups, since.has_passed_a_wait));
            let next = function.successors(block).filter(is_new);
            // A copy that a branch skips has its registers all the same.
            let after_skipping = |to: Block| {
                let [from, to] = [block, to].map(|it| self.loops.position(it) as usize);
                let stays =
                    self.loops.innermost(block) == self.loops.innermost(self.loops.order()[to]);
                let skipped = self.words_before[to].saturating_sub(self.words_before[from + 1]);
                let words = since.words + if stays { skipped } else { 0 };
                Since { words, ..since }
            };
            work.extend(next.map(|to| (to, 0, after_skipping(to))));
        }
        places.sort();
        places.dedup();
        places
    }
}
