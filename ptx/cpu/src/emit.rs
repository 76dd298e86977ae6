//! Turns a kernel and its plans into vectorised LLVM IR. Each submodule adds the methods for one subject to
//! [`Emitter`].

mod arithmetic;
mod atomics;
mod calls;
mod checks;
mod flow;
mod instructions;
mod lanes;
mod launch;
mod load;
mod memory;
mod pieces;
mod place;
pub mod products;
mod scheduler;
mod store;
mod transpose;
mod values;
mod warp;

use crate::gang::Gang;
use crate::isa::{Dots, Isa};
use crate::plan::{Holder, Plan};
use ptx_abi::cpu::{LastStores, NEEDS_SUFFIX, VERSION};
use ptx_ir::{Function, FunctionId, Kernel, MatrixProduct, Table, Value};
use ptx_llvm::{FunctionWriter, Label, Lines, ModuleWriter, Ty, Val, list, quoted};
use rustc_hash::FxHashMap;
use values::Known;

const POINTER: Ty = Ty::pointer(0);

/// Every function's first parameters: those of `ptx_abi::cpu::Entry` that callees need too.
const COMMON_PARAMETERS: &str = "ptr noalias readonly dereferenceable(80) %run, \
    ptr noalias readonly dereferenceable(32768) %arguments, ptr noalias %shared, ptr noalias %local";

pub fn kernel(
    module: &mut ModuleWriter,
    kernel: &Kernel,
    plans: &Table<FunctionId, Plan>,
    gang: &Gang,
    isa: Isa,
    dots: Dots,
) {
    for (id, function) in kernel.functions.iter() {
        let mut w = FunctionWriter::default();
        let mut emitter = Emitter {
            lines: Lines::new(module, &mut w, function, &kernel.files),
            w,
            kernel,
            function,
            is_main: id == Kernel::MAIN,
            plan: &plans[id],
            gang,
            isa,
            dots,
            mask: Val::bool(true),
            known: Known::default(),
            labels: Vec::new(),
            holders: FxHashMap::default(),
            scratch: FxHashMap::default(),
            results: FxHashMap::default(),
            products: Vec::new(),
            product_results: FxHashMap::default(),
            scheduler: None,
            operands: None,
        };
        let signature = if emitter.is_main {
            emitter.entry_point()
        } else {
            emitter.callee(id)
        };
        let debug = emitter.lines.as_ref().map(Lines::attachment);
        module.define(&(signature + &debug.unwrap_or_default()), emitter.w);
    }
}

/// Writes the kernel's [`ptx_abi::cpu::Needs`].
pub fn needs(
    module: &mut ModuleWriter,
    kernel: &Kernel,
    main: &Plan,
    gang: &Gang,
    last: LastStores,
) {
    let frames = kernel.functions.values().map(|function| function.frame().1);
    let local_bytes = frames
        .filter(|frame| frame.size > 0)
        .fold(0u32, |sum, frame| {
            sum.saturating_add(frame.size)
                .saturating_add(frame.align.max(4))
        });

    let needs = [
        VERSION,
        gang.lanes,
        gang.schedule as u32,
        main.storage.saved_bytes,
        local_bytes,
        kernel.flush_subnormals.into(),
    ];
    module.line(&format!(
        "@{} = constant {{[6 x i32], [3 x i64]}} {{[6 x i32] [{}], [3 x i64] [{}]}}, align 8",
        quoted(&format!("{}{NEEDS_SUFFIX}", kernel.info.symbol)),
        list(needs.map(Val::i32)),
        list([last.count, last.written, last.read].map(Val::i64)),
    ));
}

pub fn attributes(module: &mut ModuleWriter) {
    // Probes make a frame of any size hit the stack's guard page.
    module.line(
        r#"attributes #0 = { nounwind uwtable "probe-stack"="inline-asm" "no-builtins" "min-legal-vector-width"="512" }"#,
    );
    module.line(r#"!0 = !{!"branch_weights", i32 50, i32 1}"#);
}

struct Emitter<'a> {
    w: FunctionWriter,
    lines: Option<Lines>,
    kernel: &'a Kernel,
    function: &'a Function,
    is_main: bool,
    plan: &'a Plan,
    gang: &'a Gang,
    isa: Isa,
    dots: Dots,
    /// The execution mask: a bit for each active lane of the current basic block. Never zero.
    mask: Val,
    known: Known,
    /// The LLVM label of each position of the route.
    labels: Vec<Label>,
    /// Each holder's `alloca`, which LLVM later promotes to SSA values.
    holders: FxHashMap<Holder, Val>,
    scratch: FxHashMap<(Ty, usize), Val>,
    /// Where each call leaves its results.
    results: FxHashMap<Value, Val>,
    /// The `mma` variants whose helper function has been emitted, and the results of each use.
    products: Vec<MatrixProduct>,
    product_results: FxHashMap<Value, Vec<Val>>,
    scheduler: Option<scheduler::Scheduler>,
    /// Where calls of the checker pass their operands.
    operands: Option<Val>,
}

/// Helpers that all submodules use.
impl Emitter<'_> {
    fn parameter(name: &str, ty: Ty) -> Val {
        Val::new(ty, format!("%{name}"))
    }

    fn load(&mut self, ty: Ty, pointer: &Val, align: u32) -> Val {
        self.w
            .value(ty, format_args!("load {ty}, {pointer}, align {align}"))
    }

    fn store(&mut self, value: &Val, pointer: &Val, align: u32) {
        self.w
            .statement(format_args!("store {value}, {pointer}, align {align}"));
    }

    fn at(&mut self, pointer: &Val, bytes: i64) -> Val {
        if bytes == 0 {
            pointer.clone()
        } else {
            self.w.offset(pointer, &Val::i64(bytes as u64))
        }
    }

    /// A binary operation with a constant second operand.
    fn with(&mut self, op: &str, value: &Val, number: u64) -> Val {
        self.w.binary(op, value, &Val::constant(value.ty, number))
    }

    fn test(&mut self, op: &str, value: &Val, number: u64) -> Val {
        self.w.compare(op, value, &Val::constant(value.ty, number))
    }

    fn both(&mut self, a: &Val, b: &Val) -> Val {
        let all = Val::constant(a.ty, u64::MAX);
        match (*a == all, *b == all) {
            (true, _) => b.clone(),
            (_, true) => a.clone(),
            _ => self.w.binary("and", a, b),
        }
    }

    /// Stack space that lasts as long as the function.
    fn allocate(&mut self, ty: impl std::fmt::Display, align: u32) -> Val {
        let current = self.w.block();
        self.w.switch_to(FunctionWriter::ENTRY);
        let pointer = self
            .w
            .value(POINTER, format_args!("alloca {ty}, align {align}"));
        self.w.switch_to(current);
        pointer
    }

    /// Ends the current block with a jump to a new one.
    fn continue_in_new_block(&mut self) -> Label {
        let next = self.w.add_block();
        self.w.jump(next);
        self.w.switch_to(next);
        next
    }

    /// Emits an if-else whose likely arm is `usual`, and merges the results of both arms.
    fn choose(
        &mut self,
        condition: &Val,
        usual: impl FnOnce(&mut Self) -> Vec<Val>,
        rare: impl FnOnce(&mut Self) -> Vec<Val>,
    ) -> Vec<Val> {
        if *condition == Val::bool(true) {
            return usual(self);
        }
        if *condition == Val::bool(false) {
            return rare(self);
        }
        let [first, second, after] = [(); 3].map(|()| self.w.add_block());
        self.w.statement(format_args!(
            "br {condition}, label {first}, label {second}, !prof !0"
        ));
        let arms = [self.arm(first, after, usual), self.arm(second, after, rare)];
        self.w.switch_to(after);
        let merge = |(index, first): (usize, &Val)| {
            let phi = self.w.phi(after, first.ty);
            arms.iter()
                .for_each(|(values, from)| self.w.add_incoming(&phi, &values[index], *from));
            phi.value
        };
        arms[0].0.iter().enumerate().map(merge).collect()
    }

    fn arm(
        &mut self,
        start: Label,
        after: Label,
        write: impl FnOnce(&mut Self) -> Vec<Val>,
    ) -> (Vec<Val>, Label) {
        self.w.switch_to(start);
        let values = self.aside(write);
        self.w.jump(after);
        (values, self.w.block())
    }

    /// Emits code that does not dominate what follows, so the values it caches are forgotten afterwards.
    fn aside<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.known.mark();
        let result = write(self);
        self.known.forget_since(mark);
        result
    }
}
