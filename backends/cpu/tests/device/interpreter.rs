//! What a kernel means: each thread on its own, up to the next barrier.

use ptx_ir::eval::evaluate;
use ptx_ir::{Block, Combine, EndKind, Function, Op, Space, Table, Value};

pub struct Machine<'a> {
    pub function: &'a Function,
    pub block: [u32; 3],
    /// The kernel's parameter, and the memory that lies there.
    pub address: u64,
    pub global: Vec<u8>,
}

struct Thread {
    index: u32,
    values: Table<Value, u64>,
    local: Vec<u8>,
    next: Option<(Block, usize)>,
}

impl Machine<'_> {
    pub fn run_block(&mut self, block_id: u32) {
        let constants = self
            .function
            .values
            .keys()
            .map(|value| self.function.as_constant(value).unwrap_or(0));
        let values: Table<Value, u64> = constants.collect();
        let thread = |index| Thread {
            index,
            values: values.clone(),
            local: vec![0; 256],
            next: Some((Function::ENTRY, 0)),
        };
        let mut threads: Vec<_> = (0..self.block.iter().product()).map(thread).collect();
        let mut shared = vec![0; 48 << 10];
        while threads.iter().any(|thread| thread.next.is_some()) {
            threads
                .iter_mut()
                .for_each(|thread| while self.step(thread, block_id, &mut shared) {});
        }
    }

    /// Says whether the thread can go on.
    fn step(&mut self, thread: &mut Thread, block_id: u32, shared: &mut [u8]) -> bool {
        let function = self.function;
        let Some((block, at)) = thread.next else {
            return false;
        };
        let read = |values: &[Value]| -> Vec<u64> {
            values.iter().map(|&value| thread.values[value]).collect()
        };
        let Some(&value) = function[block].insts.get(at) else {
            let end = &function[block].end;
            let edge = match end.kind {
                EndKind::Branch => end.edges.get(1 - read(&end.args)[0] as usize),
                EndKind::Switch => end
                    .edges
                    .get(read(&end.args)[0] as usize)
                    .or(end.edges.last()),
                _ => end.edges.first(),
            };
            thread.next = edge.map(|edge| (edge.target, 0));
            for (&param, arg) in edge
                .map(|edge| function[edge.target].params.iter().zip(read(&edge.args)))
                .into_iter()
                .flatten()
            {
                thread.values[param] = arg;
            }
            return true;
        };
        thread.next = Some((block, at + 1));
        let (inst, args) = (&function[value], read(&function[value].args));
        let below = |axis: u8| self.block[..usize::from(axis)].iter().product::<u32>();
        thread.values[value] = match inst.op {
            Op::Barrier => return false,
            Op::ThreadId(axis) => {
                (thread.index / below(axis) % self.block[usize::from(axis)]).into()
            }
            Op::BlockSize(axis) => self.block[usize::from(axis)].into(),
            Op::BlockId(_) => block_id.into(),
            Op::LaneId => (thread.index % 32).into(),
            Op::Arguments | Op::SlotAddress(_) => 0,
            Op::Window(space) => (space as u64) << 56,
            Op::Load(access) if access.space == Space::Constant => self.address,
            Op::Load(access) | Op::Store(access) | Op::Atomic(Combine::Add, access) => {
                let in_window = |space| access.space == space || args[0] >> 56 == space as u64;
                let memory = match () {
                    () if in_window(Space::Shared) => &mut shared[args[0] as u32 as usize..],
                    () if in_window(Space::Local) => &mut thread.local[args[0] as u32 as usize..],
                    () => &mut self.global[(args[0] - self.address) as usize..],
                };
                let bytes = &mut memory[..inst
                    .args
                    .get(1)
                    .map_or(inst.ty, |&operand| function[operand].ty)
                    .bytes() as usize];
                let old = bytes
                    .iter()
                    .rev()
                    .fold(0, |word, &byte| word << 8 | u64::from(byte));
                let new = match inst.op {
                    Op::Load(_) => old,
                    Op::Store(_) => args[1],
                    _ => old.wrapping_add(args[1]),
                };
                bytes.copy_from_slice(&new.to_le_bytes()[..bytes.len()]);
                old
            }
            op => evaluate(op, inst.ty, function[inst.args[0]].ty, &args).unwrap(),
        };
        true
    }
}
