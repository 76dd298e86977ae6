use super::{Loops, Partings, only_ends_lanes};
use crate::{Block, Function, Inst, Op, Space, Table, Value};

/// Which values are the same in all lanes of a warp that compute them together.
///
/// A value of a loop that lanes leave in different turns is uniform inside it, but what is computed
/// from it outside is not. The function must be reducible and have no variables.
pub struct Uniformity {
    varying: Table<Value, bool>,
    divergent: Table<Block, bool>,
    divergent_loops: Table<Block, bool>,
}

#[derive(Clone, Copy)]
enum Use {
    Inst(Value),
    End,
    Parameter(Value),
}

impl Uniformity {
    /// `known` overrides the rules: it gives `Some(true)` for a value that is always uniform and
    /// `Some(false)` for one that never is.
    pub fn new(function: &Function, loops: &Loops, known: impl Fn(Value) -> Option<bool>) -> Self {
        let mut uses: Table<Value, Vec<(Block, Use)>> =
            Table::filled(function.values.len(), Vec::new());
        let mut work: Vec<(Block, Use)> = Vec::new();
        let fixed = |value: Value| known(value).or_else(|| inherent(&function[value]));
        work.extend(
            function[Function::ENTRY]
                .params
                .iter()
                .map(|&param| (Function::ENTRY, Use::Parameter(param))),
        );
        for &block in loops.order() {
            let data = &function[block];
            for &value in &data.insts {
                function[value]
                    .args
                    .iter()
                    .for_each(|&arg| uses[arg].push((block, Use::Inst(value))));
                if fixed(value) == Some(false) {
                    work.push((block, Use::Inst(value)));
                }
            }
            data.end
                .args
                .iter()
                .for_each(|&arg| uses[arg].push((block, Use::End)));
            for edge in &data.end.edges {
                for (&arg, &param) in edge.args.iter().zip(&function[edge.target].params) {
                    uses[arg].push((edge.target, Use::Parameter(param)));
                }
            }
        }
        let mut found = Self {
            varying: Table::filled(function.values.len(), false),
            divergent: Table::filled(function.blocks.len(), false),
            divergent_loops: Table::filled(function.blocks.len(), false),
        };
        let mut partings = Partings::new(function, loops);
        while let Some((block, user)) = work.pop() {
            match user {
                Use::Inst(value) | Use::Parameter(value) => {
                    if fixed(value) != Some(true)
                        && !std::mem::replace(&mut found.varying[value], true)
                    {
                        work.extend(&uses[value]);
                    }
                }
                Use::End if function[block].end.edges.len() < 2 || found.divergent[block] => {}
                Use::End => {
                    found.divergent[block] = true;
                    if only_ends_lanes(function, loops, block) {
                        continue;
                    }
                    let parted = partings.news(function, loops, block);
                    for join in parted.joins {
                        work.extend(
                            function[join]
                                .params
                                .iter()
                                .map(|&param| (join, Use::Parameter(param))),
                        );
                    }
                    for header in parted.loops {
                        if !std::mem::replace(&mut found.divergent_loops[header], true) {
                            let inside = loops.blocks(header).iter().map(|&block| &function[block]);
                            let values =
                                inside.flat_map(|data| data.params.iter().chain(&data.insts));
                            let users = values.flat_map(|&value| &uses[value]);
                            work.extend(users.filter(|(at, _)| !loops.contains(header, *at)));
                        }
                    }
                }
            }
        }
        found
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        !self.varying[value]
    }

    /// Whether lanes may take different edges out of the block.
    pub fn is_divergent(&self, block: Block) -> bool {
        self.divergent[block]
    }

    /// The blocks of which that holds.
    pub fn divergent_branches(&self) -> impl Iterator<Item = Block> {
        self.divergent.keys().filter(|&block| self.divergent[block])
    }

    /// Whether lanes may leave the loop with this header in different turns.
    pub fn is_divergent_loop(&self, header: Block) -> bool {
        self.divergent_loops[header]
    }
}

fn inherent(inst: &Inst) -> Option<bool> {
    use Op::*;
    match inst.op {
        Load(access) if matches!(access.space, Space::Local | Space::Generic) => Some(false),
        ThreadId(_) | LaneId | Atomic(..) | CompareSwap(_) | Alloca(_) | SaveStack | Call(_)
        | Matrix(_) | Tile(_) | GiveFragment(_) | TakeFragment(_) => Some(false),
        Ballot | WaveAll => Some(true),
        _ => None,
    }
}
