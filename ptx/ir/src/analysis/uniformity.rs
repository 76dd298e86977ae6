use super::{Loops, Partings, only_ends_lanes};
use crate::{Block, Collective, Function, Inst, Op, Sign, Space, Table, Value};

/// Uniformity analysis: which values are the same in all active threads of a group.
///
/// It tracks how many of a value's low bits may differ, so that `(base + lane) / 32` is uniform if `base`
/// is a multiple of 32. If threads leave a loop in different iterations, a value may be uniform inside it,
/// but its uses outside are not. The function must be reducible and have no variables.
pub struct Uniformity {
    varying: Table<Value, u32>,
    divergent: Table<Block, bool>,
    divergent_loops: Table<Block, bool>,
}

#[derive(Clone, Copy)]
enum Use {
    Inst(Value),
    End,
    /// With the value that an edge passes to it.
    Parameter(Value, Value),
}

impl Uniformity {
    /// The number of varying bits of a value about which nothing is known.
    pub const ALL_BITS: u32 = u32::MAX;

    /// `known` overrides the rules with a value's number of varying low bits. `zeros` gives how
    /// many of its low bits are always 0.
    pub fn new(
        function: &Function,
        loops: &Loops,
        known: impl Fn(Value) -> Option<u32>,
        zeros: impl Fn(Value) -> u32,
    ) -> Self {
        let mut uses: Table<Value, Vec<(Block, Use)>> =
            Table::from(vec![Vec::new(); function.values.len()]);
        // With each use, whether control flow makes its result vary, whatever its operands are.
        let mut work: Vec<((Block, Use), bool)> = Vec::new();
        let parameters = |block: Block| {
            let params = function[block].params.iter();
            params.map(move |&param| ((block, Use::Parameter(param, param)), true))
        };
        let fixed = |value: Value| known(value).or_else(|| inherent(&function[value]));
        work.extend(parameters(Function::ENTRY));
        for &block in loops.order() {
            let data = &function[block];
            for &value in &data.insts {
                let user = (block, Use::Inst(value));
                let args = function[value].args.iter();
                args.for_each(|&arg| uses[arg].push(user));
                work.extend(fixed(value).map(|_| (user, false)));
            }
            let args = data.end.args.iter();
            args.for_each(|&arg| uses[arg].push((block, Use::End)));
            for edge in &data.end.edges {
                for (&arg, &param) in edge.args.iter().zip(&function[edge.target].params) {
                    uses[arg].push((edge.target, Use::Parameter(param, arg)));
                }
            }
        }
        let mut found = Self {
            varying: Table::from(vec![0; function.values.len()]),
            divergent: Table::from(vec![false; function.blocks.len()]),
            divergent_loops: Table::from(vec![false; function.blocks.len()]),
        };
        let mut partings = Partings::new(function, loops);
        while let Some(((block, user), is_forced)) = work.pop() {
            match user {
                Use::Inst(value) | Use::Parameter(value, _) => {
                    let bits = fixed(value).unwrap_or_else(|| match user {
                        _ if is_forced => Self::ALL_BITS,
                        Use::Parameter(_, passed) => found.varying[passed],
                        _ => found.of_result(function, &function[value], &zeros),
                    });
                    let is_partial = bits < function[value].ty.bits().max(1);
                    let bits = if is_partial { bits } else { Self::ALL_BITS };
                    if bits > found.varying[value] {
                        found.varying[value] = bits;
                        work.extend(uses[value].iter().map(|&user| (user, false)));
                    }
                }
                Use::End if function[block].end.edges.len() < 2 || found.divergent[block] => {}
                Use::End => {
                    found.divergent[block] = true;
                    if only_ends_lanes(function, loops, block) {
                        continue;
                    }
                    let parted = partings.news(function, loops, block);
                    work.extend(parted.joins.into_iter().flat_map(parameters));
                    for header in parted.loops {
                        if !std::mem::replace(&mut found.divergent_loops[header], true) {
                            let inside = loops.blocks(header).iter().map(|&block| &function[block]);
                            let values =
                                inside.flat_map(|data| data.params.iter().chain(&data.insts));
                            let users = values.flat_map(|&value| &uses[value]);
                            let outside = users.filter(|(at, _)| !loops.contains(header, *at));
                            work.extend(outside.map(|&user| (user, true)));
                        }
                    }
                }
            }
        }
        found
    }

    /// How many low bits of an instruction's result may vary, given those of its operands.
    fn of_result(&self, function: &Function, inst: &Inst, zeros: impl Fn(Value) -> u32) -> u32 {
        let varying = |index: usize| self.varying[inst.args[index]];
        let most = inst.args.iter().map(|&arg| self.varying[arg]).max();
        let most = most.unwrap_or(0);
        let unless = |is_uniform: bool| if is_uniform { 0 } else { Self::ALL_BITS };
        let constant = |index: usize| function.as_constant(inst.args[index]);
        // If so, adding the other operand can't carry out of its varying bits.
        let is_aligned = |index: usize| varying(index) == 0 && zeros(inst.args[index]) >= most;
        let count = || constant(1).map(|count| count as u32 % inst.ty.bits());
        match inst.op {
            _ if most == 0 => 0,
            Op::Shuffle => unless(varying(0) == 0 || varying(1) == 0),
            Op::Collective(Collective::Shuffle) => unless(varying(2) == 0),
            Op::Collective(Collective::Ballot | Collective::Reduce(_)) => unless(varying(0) == 0),
            Op::And if let Some(mask) = constant(1) => {
                let kept = mask & !u64::MAX.checked_shl(most).unwrap_or(0);
                u64::BITS - kept.leading_zeros()
            }
            _ if most == Self::ALL_BITS => most,
            Op::And | Op::Or | Op::Xor | Op::Extend(_) | Op::Truncate | Op::Select => most,
            Op::Add if is_aligned(0) || is_aligned(1) => most,
            Op::Sub if is_aligned(1) => most,
            Op::Shl if let Some(count) = count() => most + count,
            Op::Mul if let Some(factor) = constant(1).filter(|it| it.is_power_of_two()) => {
                most + factor.ilog2()
            }
            Op::Shr(_) if let Some(count) = count() => most.saturating_sub(count),
            Op::Div(Sign::Unsigned) => unless(is_aligned(1)),
            Op::Less(_) => {
                unless(is_aligned(1) || constant(0).is_some_and(|it| it.trailing_ones() >= most))
            }
            _ => Self::ALL_BITS,
        }
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.varying[value] == 0
    }

    /// Whether threads may take different edges out of the block.
    pub fn is_divergent(&self, block: Block) -> bool {
        self.divergent[block]
    }

    /// The basic blocks whose terminators are divergent.
    pub fn divergent_branches(&self) -> impl Iterator<Item = Block> {
        self.divergent.keys().filter(|&block| self.divergent[block])
    }

    /// Whether threads may leave the loop with this header in different iterations.
    pub fn is_divergent_loop(&self, header: Block) -> bool {
        self.divergent_loops[header]
    }
}

fn inherent(inst: &Inst) -> Option<u32> {
    use Op::*;
    let all = Some(Uniformity::ALL_BITS);
    match inst.op {
        Load(access) if matches!(access.space, Space::Local | Space::Generic) => all,
        ThreadId(_) | LaneId | Atomic(..) | CompareSwap(_) | Alloca(_) | SaveStack | Call(_)
        | Matrix(_) | Tile(_) => all,
        Ballot | WaveAll | WaveCount | Rendezvous(_) => Some(0),
        _ => None,
    }
}
