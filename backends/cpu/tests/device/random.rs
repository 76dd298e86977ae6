//! Random kernels whose results don't depend on the order of threads. They lean towards what the
//! emitter treats specially: uniform and evenly spaced values, and lanes that part ways.

use ptx_ir::{
    Access, Block, Builder, Combine, Edge, End, EndKind, Expr, Kernel, Layout, Op, Sign, Space,
    Type,
};

/// Global memory has the input, then counters, then the bytes of each thread.
const INPUT_BYTES: u32 = 16 << 10;
const OUTPUT: u32 = INPUT_BYTES + 64;
const MOST_THREADS: u32 = 512;
const SLOTS: u32 = 8;
const SLOT_BYTES: u32 = 32 * MOST_THREADS;
pub const MEMORY_BYTES: u32 = OUTPUT + (SLOTS + 1) * SLOT_BYTES;
const REGISTERS: usize = 6;
const TYPES: [Type; 6] = [
    Type::I8,
    Type::I16,
    Type::I32,
    Type::I32,
    Type::I32,
    Type::I64,
];

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u32) -> u32 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as u32 % bound
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }
}

/// Six numbers, and a pointer into the input.
type Registers<'a> = [Expr<'a>; REGISTERS + 1];
/// An open block, and what its thread holds at the end of it.
type Path<'a> = (Block, Registers<'a>);

#[derive(Default)]
struct Loop<'a> {
    breaks: Vec<Path<'a>>,
    continues: Vec<Path<'a>>,
}

struct Writer<'a, 'r> {
    random: &'r mut Random,
    b: &'a Builder,
    memory: Expr<'a>,
    /// In the block, and in the grid.
    thread: Expr<'a>,
    global_thread: Expr<'a>,
    registers: Registers<'a>,
    /// A bit for each register that the innermost loop may change.
    writable: u32,
    loops: Vec<Loop<'a>>,
    /// Whether all threads that have not ended are here.
    together: bool,
}

pub fn kernel(random: &mut Random, block: Option<[u32; 3]>) -> Kernel {
    crate::rig::kernel(block, |b, memory| {
        let read = |op| b.op(op, Type::I32, &[]);
        let threads = read(Op::BlockSize(0)) * read(Op::BlockSize(1)) * read(Op::BlockSize(2));
        let flat = block.is_some_and(|block| block[1] * block[2] == 1);
        let (thread, threads) = match block {
            Some([x, ..]) if flat => (read(Op::ThreadId(0)), b.i32(x)),
            Some([x, y, z]) => (
                (read(Op::ThreadId(2)) * y + read(Op::ThreadId(1))) * x + read(Op::ThreadId(0)),
                b.i32(x * y * z),
            ),
            None => (b.linear_thread(), threads),
        };
        let global_thread = read(Op::BlockId(0)) * threads + thread;
        let other = read(random.pick(&[Op::LaneId, Op::ThreadId(1), Op::ThreadId(2)]));
        let pointer = memory
            + thread.to(Type::I64) * 4
            + (thread - 1).resize(Type::I64, Sign::Signed) * 4
            + 4;
        let registers = [
            thread,
            global_thread,
            read(Op::ThreadId(0)),
            other,
            read(Op::BlockId(0)),
            b.i32(3),
            pointer,
        ];
        b.function_mut().slots.push(Layout { size: 32, align: 8 });
        (0..4).for_each(|word| b.store(Space::Local, b.i32(8 * word), b.i64(word.into())));
        b.store(Space::Shared, thread * 4, thread);
        let mut writer = Writer {
            random,
            b,
            memory,
            thread,
            global_thread,
            registers,
            writable: u32::MAX,
            loops: Vec::new(),
            together: true,
        };
        writer.statements(14, 3);
        writer.report();
    })
}

impl<'a> Writer<'a, '_> {
    fn register(&mut self) -> Expr<'a> {
        self.random.pick(&self.registers[..REGISTERS])
    }

    fn constant(&mut self) -> Expr<'a> {
        self.b.i32(self.random.pick(&[
            1,
            1,
            2,
            3,
            4,
            5,
            8,
            16,
            31,
            32,
            63,
            64,
            !0,
            !7,
            !31,
            0x7fff_fff8,
        ]))
    }

    fn operand(&mut self) -> Expr<'a> {
        if self.random.below(3) == 0 {
            self.register()
        } else {
            self.constant()
        }
    }

    fn sign(&mut self) -> Sign {
        self.random.pick(&[Sign::Signed, Sign::Unsigned])
    }

    fn condition(&mut self) -> Expr<'a> {
        let (a, b, sign) = (self.register(), self.operand(), self.sign());
        match self.random.below(6) {
            0 => a.has_bits(b),
            1 => self.condition() & self.condition(),
            2 => b.less(a, sign),
            3 => a.differs(b),
            _ => a.less(b, sign),
        }
    }

    fn assign(&mut self, value: Expr<'a>) {
        let index = self.random.below(REGISTERS as u32);
        if self.writable >> index & 1 == 1 {
            let folded = if value.ty() == Type::I64 {
                value.low() ^ value.high()
            } else {
                value.to(Type::I32)
            };
            self.registers[index as usize] = folded;
        }
    }

    fn statements(&mut self, most: u32, depth: u32) {
        for _ in 0..=most / 2 + self.random.below(most / 2) {
            match self.random.below(if depth > 0 { 17 } else { 12 }) {
                0..4 => self.arithmetic(),
                4 => self.load(),
                5 => self.load_in_pattern(),
                6 => self.store(),
                7 => self.local_or_generic(),
                8 => self.count(),
                9 if !self.loops.is_empty() && !self.together => self.leave_loop(),
                9 | 10 if self.together => self.exchange(),
                9 | 10 => self.step_pointer(),
                11 if self.random.below(3) == 0 => self.end_some(),
                11 => self.step_pointer(),
                12..15 => self.branch(depth - 1),
                _ => self.repeat(depth - 1),
            }
        }
    }

    fn arithmetic(&mut self) {
        use Op::*;
        let (a, b, sign) = (self.register(), self.operand(), self.sign());
        let value = match self.random.pick(&[
            Add,
            Add,
            Add,
            Sub,
            Mul,
            Shl,
            Shr(sign),
            And,
            Or,
            Xor,
            Min(sign),
            Rem(sign),
            Div(sign),
            Select,
            High,
        ]) {
            Select => self.condition().select(a, b),
            High => a.resize(Type::I64, sign) * 3,
            op @ (Rem(_) | Div(_)) => a.binary(op, (b & 255) + 1),
            op => a.binary(op, b),
        };
        self.assign(value);
    }

    /// Some fields of an array's element, for the threads whose index is in range.
    fn load(&mut self) {
        let (index, ty, sign) = (
            self.register() + self.random.pick(&[0, -1, -5, 2]),
            self.random.pick(&TYPES),
            self.sign(),
        );
        let fields = self.random.pick(&[1, 1, 1, 2, 3, 4, 9]);
        let stride = fields * ty.bytes();
        self.when(index.below(INPUT_BYTES / stride), |this| {
            let address = this.memory + index.resize(Type::I64, sign) * stride;
            for _ in 0..fields.min(3) {
                let field = this.random.below(fields);
                this.assign(this.b.load(Space::Global, ty, address + field * ty.bytes()));
            }
        });
    }

    /// As kernels read quantised blocks: a few lanes share each row of a table.
    fn load_in_pattern(&mut self) {
        let (ty, bits) = (self.random.pick(&TYPES), self.random.pick(&[1_u32, 2, 3]));
        let thread = self.b.op(Op::ThreadId(0), Type::I32, &[]);
        let row = (thread >> bits) + (self.operand() & 7);
        let column = (thread & ((1_u32 << bits) - 1)) * self.random.pick(&[0_u32, 1, 2]);
        let index = row * self.random.pick(&[1_u32, 9, 17]) + column;
        let sign = self.sign();
        self.when(index.below(INPUT_BYTES / ty.bytes() - 2), |this| {
            let address = this.memory + index.resize(Type::I64, sign) * ty.bytes();
            for field in 0..=this.random.below(2) {
                this.assign(this.b.load(Space::Global, ty, address + field * ty.bytes()));
            }
        });
    }

    fn step_pointer(&mut self) {
        let pointer = self.registers[REGISTERS];
        self.when((pointer - self.memory).below(INPUT_BYTES), |this| {
            this.assign(this.b.load(Space::Global, Type::I32, pointer))
        });
        if self.writable >> REGISTERS & 1 == 1 {
            self.registers[REGISTERS] = pointer + (self.operand() & 12).to(Type::I64);
        }
    }

    /// Each slot has one type and layout, so that no two threads write one byte.
    fn store(&mut self) {
        let slot = self.random.below(SLOTS);
        let (ty, fields) = (
            TYPES[slot as usize % TYPES.len()],
            [1, 2, 1, 3, 4, 1, 1, 4][slot as usize],
        );
        let index = match slot {
            6 => self.global_thread ^ 5,
            5 => self.global_thread ^ 8,
            _ => self.global_thread,
        };
        let address = self.memory + index.resize(Type::I64, self.sign()) * (fields * ty.bytes());
        for field in self.random.below(2).min(fields - 1)..fields {
            let offset = OUTPUT + slot * SLOT_BYTES + field * ty.bytes();
            self.b
                .store(Space::Global, address + offset, self.register().to(ty));
        }
    }

    fn local_or_generic(&mut self) {
        let [to, from] = [(); 2].map(|()| self.random.pick(&TYPES));
        let mut address = |ty: Type| (self.operand() * ty.bytes()) & 31;
        let (write_at, read_at) = (address(to), address(from));
        self.b.store(Space::Local, write_at, self.register().to(to));
        let value = if self.random.below(3) == 0 {
            let local = self.b.op(Op::Window(Space::Local), Type::I64, &[]);
            self.b.load(
                Space::Generic,
                from,
                self.condition().select(local, self.memory) + read_at.to(Type::I64),
            )
        } else {
            self.b.load(Space::Local, from, read_at)
        };
        self.assign(value);
    }

    fn count(&mut self) {
        let address = self.memory + ((self.operand() * 4) & 63).to(Type::I64) + INPUT_BYTES;
        let add = Op::Atomic(Combine::Add, Access::plain(Space::Global, Type::I32));
        self.b.op(add, Type::I32, &[address, self.register()]);
    }

    fn exchange(&mut self) {
        let (writes, value) = (self.condition(), self.register());
        self.when(writes, |this| {
            this.b.store(Space::Shared, this.thread * 4, value)
        });
        self.b.effect(Op::Barrier, &[]);
        let (from, threads) = (
            self.register() + self.random.pick(&[0, 1, -2]),
            self.b.op(Op::BlockSize(0), Type::I32, &[]),
        );
        self.when(from.below(threads), |this| {
            this.assign(this.b.load(Space::Shared, Type::I32, from * 4))
        });
        self.b.effect(Op::Barrier, &[]);
    }

    fn report(&mut self) {
        let address = self.memory + self.global_thread.to(Type::I64) * 32;
        for (index, &register) in self.registers[..REGISTERS].iter().enumerate() {
            self.b.store(
                Space::Global,
                address + (OUTPUT + SLOTS * SLOT_BYTES + 4 * index as u32),
                register,
            );
        }
    }

    /// Opens a block for the threads that meet a new condition, and stays with the others.
    fn split_off(&mut self) -> Path<'a> {
        let (aside, rest) = (self.b.add_block(), self.b.add_block());
        self.b.branch(self.condition(), aside, rest);
        self.b.switch_to(rest);
        (aside, self.registers)
    }

    fn end_some(&mut self) {
        let (aside, _) = self.split_off();
        let rest = self.b.block();
        self.b.switch_to(aside);
        self.report();
        self.b.end(End::new(EndKind::Return, &[], &[]));
        self.b.switch_to(rest);
    }

    fn leave_loop(&mut self) {
        let (path, choice) = (self.split_off(), self.random.below(4));
        let outward = usize::from(choice == 0).min(self.loops.len() - 1);
        let target = self.loops.iter_mut().nth_back(outward).unwrap();
        if choice == 1 {
            target.continues.push(path)
        } else {
            target.breaks.push(path)
        }
    }

    fn merge(&mut self, paths: &[Path<'a>]) {
        let (join, first) = (self.b.add_block(), paths[0].1);
        let differing: Vec<_> = (0..first.len())
            .filter(|&index| {
                paths
                    .iter()
                    .any(|path| path.1[index].value != first[index].value)
            })
            .collect();
        for (block, registers) in paths {
            self.b.switch_to(*block);
            self.b.end(End::jump(Edge {
                target: join,
                args: differing
                    .iter()
                    .map(|&index| registers[index].value)
                    .collect(),
            }));
        }
        self.b.switch_to(join);
        self.registers = first;
        differing
            .into_iter()
            .for_each(|index| self.registers[index] = self.parameter(first[index].ty()));
    }

    fn parameter(&self, ty: Type) -> Expr<'a> {
        let block = self.b.block();
        self.b.expr(self.b.function_mut().add_parameter(block, ty))
    }

    fn arms(
        &mut self,
        kind: EndKind,
        selector: Expr<'a>,
        count: usize,
        mut arm: impl FnMut(&mut Self, usize),
    ) {
        let (before, blocks): (_, Vec<_>) = (
            self.registers,
            (0..count).map(|_| self.b.add_block()).collect(),
        );
        self.b.end(End::new(kind, &[selector.value], &blocks));
        let together = std::mem::take(&mut self.together);
        let write = |(index, block)| {
            self.b.switch_to(block);
            self.registers = before;
            arm(self, index);
            (self.b.block(), self.registers)
        };
        let paths: Vec<_> = blocks.into_iter().enumerate().map(write).collect();
        self.together = together;
        self.merge(&paths);
    }

    fn when(&mut self, condition: Expr<'a>, mut body: impl FnMut(&mut Self)) {
        self.arms(EndKind::Branch, condition, 2, |this, arm| {
            if arm == 0 {
                body(this)
            }
        });
    }

    fn branch(&mut self, depth: u32) {
        let (kind, selector, count) = match self.random.below(4) {
            0 => (EndKind::Switch, self.register() & 3, 3),
            _ => (EndKind::Branch, self.condition(), 2),
        };
        // Nothing may break out of a loop that has a barrier.
        let loops = if self.together {
            std::mem::take(&mut self.loops)
        } else {
            Vec::new()
        };
        self.arms(kind, selector, count, |this, _| this.statements(2, depth));
        self.loops.extend(loops);
    }

    fn repeat(&mut self, depth: u32) {
        let (together, writable) = (self.together, self.writable);
        self.together &= self.random.below(2) == 0;
        self.writable &= self.random.below(1 << 30);
        let outer = if together {
            std::mem::take(&mut self.loops)
        } else {
            Vec::new()
        };
        let turns = if self.together {
            self.b.i32(2)
        } else {
            self.operand() & 3
        };
        let carried: Vec<_> = (0..self.registers.len())
            .filter(|index| self.writable >> index & 1 == 1)
            .collect();
        let (header, body, done) = (self.b.add_block(), self.b.add_block(), self.b.add_block());
        let enter = |this: &Self, turn: Expr<'a>| {
            let args = carried
                .iter()
                .map(|&index| this.registers[index].value)
                .chain([turn.value]);
            this.b.end(End::jump(Edge {
                target: header,
                args: args.collect(),
            }));
        };
        enter(self, self.b.i32(0));
        self.b.switch_to(header);
        carried
            .iter()
            .for_each(|&index| self.registers[index] = self.parameter(self.registers[index].ty()));
        let turn = self.parameter(Type::I32);
        self.b.branch(turn.below(turns), body, done);
        self.loops.push(Loop {
            breaks: vec![(done, self.registers)],
            continues: Vec::new(),
        });
        self.b.switch_to(body);
        self.statements(4, depth);
        let Loop {
            breaks,
            mut continues,
        } = self.loops.pop().unwrap();
        continues.push((self.b.block(), self.registers));
        for (block, registers) in continues {
            self.b.switch_to(block);
            self.registers = registers;
            enter(self, turn + 1);
        }
        self.merge(&breaks);
        self.loops.extend(outer);
        (self.together, self.writable) = (together, writable);
    }
}
