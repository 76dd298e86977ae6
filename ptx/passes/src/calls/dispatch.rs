//! Replaces a call by a loop in which each iteration runs a function up to its next call or its return.
//!
//! The loop's head switches to a function, and there to its start or to the point after one of its calls.
//! Functions share the variables that carry arguments and results, and all else is on the stack. So few values
//! are live at the head, however many functions there are.

use crate::inline::copy_body;
use ptx_abi::{CompileError, ErrorKind};
use ptx_ir::{
    Block, Builder, Edge, End, EndKind, Expr, Function, FunctionId, Inst, Op, Space, Table, Type,
    Value, Variable,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A *place* has the number of a function's copy in so many low bits, and of a point in it above them.
const COPY_BITS: u32 = 16;

struct Loop<'a> {
    b: &'a Builder,
    head: Block,
    place: Variable,
    /// By their size in bits, as many as any call or return needs.
    carriers: BTreeMap<u32, Vec<Variable>>,
    /// For each copy, the blocks where it starts and resumes. The first stands for the outermost caller.
    points: Vec<Vec<Block>>,
    /// The blocks that go to the head, with the carriers that they set.
    departures: Vec<(Block, Vec<Variable>)>,
}

/// Replaces the call that ends `first`, and likewise the calls in what it reaches.
pub fn replace_call(
    main: &mut Function,
    first: Block,
    functions: &Table<FunctionId, Function>,
) -> Result<(), CompileError> {
    Builder::edit(main, |b| {
        let mut all = Loop {
            b,
            head: b.add_block(),
            place: b.add_variable(Type::I32),
            carriers: BTreeMap::new(),
            points: vec![Vec::new()],
            departures: Vec::new(),
        };
        let mut copies: FxHashMap<FunctionId, usize> = FxHashMap::default();
        let mut blocks = vec![(0, first)];
        while let Some((caller, block)) = blocks.pop() {
            let last = b.function()[block].insts.last().map(|&it| b.inst(it));
            let Some(Inst {
                op: Op::Call(callee),
                args,
                ..
            }) = last
            else {
                continue;
            };
            b.function_mut()[block].insts.pop();
            let copy = *copies.entry(callee).or_insert_with(|| {
                let added = all.add_copy(&functions[callee]);
                let copy = all.points.len() - 1;
                blocks.extend(added.into_iter().map(|block| (copy, block)));
                copy
            });
            let after = b.function()[block].end.edges[0].target;
            let back = place(caller, all.points[caller].len())?;
            all.resume_at(caller, after);
            b.switch_to(block);
            b.store(Space::Local, b.expr(args[0]), b.i32(back));
            all.depart(b.i32(place(copy, 0)?), &args);
        }
        all.finish();
        Ok(())
    })
}

fn place(copy: usize, point: usize) -> Result<u32, CompileError> {
    let most = 1 << COPY_BITS;
    if copy.max(point) >= most {
        let message = format!("it has more than {most} functions, or calls in one function");
        return Err(CompileError::new(ErrorKind::Limit, message));
    }
    Ok((point << COPY_BITS | copy) as u32)
}

impl<'a> Loop<'a> {
    fn carriers_for(&mut self, values: &[Value]) -> Vec<Variable> {
        let mut taken: FxHashMap<u32, usize> = FxHashMap::default();
        let carrier = |&value: &Value| {
            let ty = carried(self.b.expr(value).ty());
            let (all, taken) = (
                self.carriers.entry(ty.bits()).or_default(),
                taken.entry(ty.bits()).or_default(),
            );
            if all.len() == *taken {
                all.push(self.b.add_variable(ty));
            }
            *taken += 1;
            all[*taken - 1]
        };
        values.iter().map(carrier).collect()
    }

    /// Gives the blocks of the copy.
    fn add_copy(&mut self, function: &Function) -> Vec<Block> {
        let (b, exit) = (self.b, self.b.add_block());
        let result = |&ty: &Type| b.function_mut().add_parameter(exit, ty);
        let results = Vec::from_iter(function.results.iter().map(result));
        let entry = copy_body(&mut b.function_mut(), function, exit);
        let added = (entry.0..b.function().blocks.len() as u32).map(Block);
        b.switch_to(exit);
        self.depart(
            b.load(Space::Local, Type::I32, b.expr(results[0])),
            &results,
        );
        let start = self.arrive(entry);
        self.points.push(vec![start]);
        added.collect()
    }

    /// `after` starts with the results of a call.
    fn resume_at(&mut self, copy: usize, after: Block) {
        let mut main = self.b.function_mut();
        let is_result = |&&value: &&Value| {
            matches!(main[value].op, Op::Result(_)) && main[value].args.is_empty()
        };
        let (results, rest) = main[after].insts.iter().partition(is_result);
        (main[after].params, main[after].insts) = (results, rest);
        for value in main[after].params.clone() {
            main[value].op = Op::Parameter;
        }
        drop(main);
        let point = self.arrive(after);
        self.points[copy].push(point);
    }

    /// A new block that hands the carried values to `target`.
    fn arrive(&mut self, target: Block) -> Block {
        let (b, params) = (self.b, self.b.function()[target].params.clone());
        let block = b.add_block();
        b.switch_to(block);
        let carriers = self.carriers_for(&params).into_iter().zip(params);
        let args = carriers.map(|(carrier, it)| b.get(carrier).cast(b.expr(it).ty()).value);
        let args = args.collect();
        b.end(End::jump(Edge { target, args }));
        block
    }

    fn depart(&mut self, place: Expr<'a>, values: &[Value]) {
        let (b, carriers) = (self.b, self.carriers_for(values));
        for (&carrier, &value) in carriers.iter().zip(values) {
            b.set(carrier, b.expr(value).cast(carried(b.expr(value).ty())));
        }
        b.set(self.place, place);
        b.jump(self.head);
        self.departures.push((b.block(), carriers));
    }

    fn finish(self) {
        let b = self.b;
        // Or the carriers that a call has no use for would be live all around the loop.
        for (block, used) in &self.departures {
            b.switch_to(*block);
            for &unused in (self.carriers.values().flatten()).filter(|it| !used.contains(it)) {
                let ty = b.function().variables[unused];
                b.set(unused, b.undefined(ty));
            }
        }
        let switch = |index: Expr<'_>, targets: &[Block]| match targets {
            &[only] => b.jump(only),
            _ => b.end(End::new(EndKind::Switch, &[index.value], targets)),
        };
        let resume = |points: &Vec<Block>| {
            let block = b.add_block();
            b.switch_to(block);
            switch(b.get(self.place) >> COPY_BITS, points);
            block
        };
        let copies = Vec::from_iter(self.points.iter().map(resume));
        b.switch_to(self.head);
        switch(b.get(self.place) & ((1u32 << COPY_BITS) - 1), &copies);
    }
}

fn carried(ty: Type) -> Type {
    Type::int(ty.bits())
}
