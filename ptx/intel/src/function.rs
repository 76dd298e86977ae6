//! Emits a kernel's signature and basic blocks, and dispatches each instruction to its emitter.

use crate::addresses::{PRIVATE, WORKGROUP};
use crate::arguments;
use crate::{ordered, threads};
use ptx_abi::Parameter;
use ptx_abi::level_zero::{Arguments, Launch, LevelZeroTarget};
use ptx_ir::analysis::Ranges;
use ptx_ir::{Function, Kernel, Op, Slot, Table, Type, Value};
use ptx_llvm::{Flow, FunctionWriter, ModuleWriter, Ty, Val, arithmetic, list, quoted};
use std::collections::{BTreeMap, HashMap};

/// The functions that a module's kernels share, by name: their signatures and bodies.
pub type Helpers = BTreeMap<String, (String, FunctionWriter)>;

pub struct Emitter<'a> {
    pub kernel: &'a Kernel,
    pub function: &'a Function,
    pub launch: &'a Launch,
    pub w: FunctionWriter,
    pub flow: Flow<'a>,
    pub type_of: fn(Type) -> Ty,
    pub ranges: Ranges,
    pub parameters: Vec<Val>,
    /// The thread's local memory.
    pub frame: Val,
    /// Threads' indices as the device gives them, in 64 bits.
    pub wide_ids: HashMap<Value, Val>,
    pub has_many_ordered: bool,
    pub has_doubles: bool,
    pub helpers: &'a mut Helpers,
    slots: Table<Slot, u32>,
}

/// What the device's compiler is told to do with a helper function.
#[derive(Clone, Copy)]
pub enum Inlining {
    Always,
    Never,
}

/// SPIR-V has no integers of 128 bits.
fn with_doubles(ty: Type) -> Ty {
    match ty {
        Type::I128 => Ty::I64.with_lanes(2),
        _ => ty.into(),
    }
}

/// For a device without FP64: the kernel only moves doubles around, but must not even name the type.
fn without_doubles(ty: Type) -> Ty {
    with_doubles(if ty == Type::F64 { Type::I64 } else { ty })
}

pub fn emit(
    module: &mut ModuleWriter,
    helpers: &mut Helpers,
    kernel: &Kernel,
    launch: &Launch,
    target: LevelZeroTarget,
) {
    let (function, mut w) = (kernel.main(), FunctionWriter::default());
    let own = match &launch.arguments {
        Arguments::Pieces(pieces) => pieces.iter().map(|piece| Ty::int(8 * piece.size)).collect(),
        Arguments::InMemory => vec![Ty::I64],
    };
    let types = [Ty::pointer(WORKGROUP), Ty::I32, Ty::I32]
        .into_iter()
        .chain(own);
    let parameters = types.map(|ty| w.fresh(ty)).collect();
    let (slots, layout) = function.frame();
    let frame = w.value(
        Ty::pointer(PRIVATE),
        format_args!(
            "alloca [{} x i8], align {}",
            layout.size.max(16),
            layout.align.max(16)
        ),
    );
    let type_of = if target.doubles {
        with_doubles
    } else {
        without_doubles
    };
    let (flow, order) = Flow::new(function, &mut w, type_of);
    let ranges = Ranges::new(kernel, function, &order);
    let mut emitter = Emitter {
        kernel,
        function,
        launch,
        w,
        flow,
        type_of,
        ranges,
        parameters,
        frame,
        wide_ids: HashMap::new(),
        has_many_ordered: ordered::has_many(function),
        has_doubles: target.doubles,
        helpers,
        slots,
    };
    for block in order {
        emitter.w.switch_to(emitter.flow.label(block));
        for &value in &function[block].insts {
            let result = emitter.instruction(value);
            emitter.flow.set(value, result);
        }
        if !emitter.flow.branch(&mut emitter.w, block) {
            emitter.w.statement("ret void");
        }
    }
    // Code for a larger block only answers queries. The driver launches folded code.
    let fits = |block: &[u32; 3]| block.iter().product::<u32>() <= target.max_threads;
    let size = kernel.block.filter(fits).map(|block| {
        format!(
            " !reqd_work_group_size !{{{}}}",
            list(launch.group_size(block).map(Val::i32))
        )
    });
    let lanes = match threads::needs_whole_warps(kernel) {
        true => " !intel_reqd_sub_group_size !{i32 32}",
        false => "",
    };
    let signature = format!(
        "spir_kernel void @{}({} align 16 {}, {}) convergent nounwind{lanes}{}",
        quoted(&kernel.info.symbol),
        emitter.parameters[0].ty,
        emitter.parameters[0].name,
        list(&emitter.parameters[1..]),
        size.unwrap_or_default(),
    );
    module.define(&signature, emitter.w);
}

impl Emitter<'_> {
    /// Calls a function of the module. The first call has `body` emit it.
    pub fn call_helper(
        &mut self,
        name: String,
        inlining: Inlining,
        ty: Ty,
        args: &[Val],
        body: impl FnOnce(&mut Self, &[Val]) -> Val,
    ) -> Val {
        let callee = format!("spir_func {ty} @{name}");
        if !self.helpers.contains_key(&name) {
            let caller = std::mem::take(&mut self.w);
            let parameters: Vec<_> = args.iter().map(|arg| self.w.fresh(arg.ty)).collect();
            match body(self, &parameters) {
                _ if ty == Ty::VOID => self.w.statement("ret void"),
                result => self.w.statement(format_args!("ret {result}")),
            }
            let control = match inlining {
                Inlining::Always => "alwaysinline",
                Inlining::Never => "noinline",
            };
            let signature = format!(
                "internal {callee}({}) {control} nounwind",
                list(&parameters)
            );
            self.helpers
                .insert(name, (signature, std::mem::replace(&mut self.w, caller)));
        }
        self.w
            .value(ty, format_args!("call {callee}({})", list(args)))
    }

    fn instruction(&mut self, value: Value) -> Val {
        let inst = &self.function[value];
        let (op, ty) = (inst.op, (self.type_of)(inst.ty));
        let args: Vec<Val> = inst.args.iter().map(|&arg| self.flow.get(arg)).collect();
        if let Op::SlotAddress(slot) = op {
            return Val::i32(self.slots[slot]);
        }
        (self.argument(value))
            .or_else(|| self.in_integers(inst, &args))
            .or_else(|| self.special_arithmetic(value, &args))
            .or_else(|| arithmetic(&mut self.w, op, ty, &args))
            .or_else(|| self.memory(inst, &args))
            .or_else(|| self.threads(value, &args))
            .or_else(|| self.matrix(inst, &args))
            .unwrap_or_else(|| unreachable!("the passes left {op:?}"))
    }

    fn argument(&mut self, value: Value) -> Option<Val> {
        let inst = &self.function[value];
        let own = &self.parameters[ptx_abi::level_zero::FIRST_ARGUMENT as usize..];
        match (&self.launch.arguments, inst.op) {
            (Arguments::InMemory, Op::Arguments) => Some(own[0].clone()),
            (Arguments::InMemory, _) => None,
            // Only the loads that become parameters use it.
            (Arguments::Pieces(_), Op::Arguments) => Some(Val::i64(0)),
            (Arguments::Pieces(pieces), _) => {
                let wanted = arguments::piece(self.function, inst)?;
                let index = pieces
                    .iter()
                    .position(|piece: &Parameter| *piece == wanted)?;
                Some(self.w.cast("bitcast", &own[index], (self.type_of)(inst.ty)))
            }
        }
    }
}
