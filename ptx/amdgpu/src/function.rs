//! Emits one function: its signature and basic blocks, and dispatches each instruction to its emitter.

use crate::Gpu;
use crate::barriers::Barriers;
use crate::frame::Frame;
use crate::signals::signalling_stores;
use ptx_ir::{Block, EndKind, Function, FunctionId, Kernel, Op, Type, Value};
use ptx_llvm::{Flow, FunctionWriter, ModuleWriter, Ty, Val, arithmetic, list, quoted};

pub const CONSTANT_POINTER: Ty = Ty::pointer(4);
pub const PRIVATE_POINTER: Ty = Ty::pointer(5);

/// nvcc leaves some unrolling to `ptxas`. LLVM raises its own threshold for loops over LDS, but does not
/// recognise them through our integer addresses.
const UNROLL_THRESHOLD: u32 = 700;

pub struct Emitter<'a> {
    pub gpu: &'a Gpu,
    pub kernel: &'a Kernel,
    pub function: &'a Function,
    pub w: FunctionWriter,
    /// The argument block.
    pub arguments: Val,
    pub barriers: Barriers,
    /// The plain stores that must reach the whole device, in order.
    pub signalling_stores: Vec<Value>,
    /// How many shuffles and shared loads LLVM's scheduler is currently free to reorder.
    pub open_reads: u32,
    /// The kernel's place in the module, which keeps its functions' names apart from others'.
    number: usize,
    flow: Flow<'a>,
    pub frame: Frame,
}

fn result_type(function: &Function) -> String {
    if function.results.is_empty() {
        "void".to_owned()
    } else {
        format!(
            "{{{}}}",
            list(function.results.iter().map(|&ty| Ty::from(ty)))
        )
    }
}

pub fn emit(module: &mut ModuleWriter, gpu: &Gpu, kernel: &Kernel, number: usize, id: FunctionId) {
    let (function, mut w) = (&kernel.functions[id], FunctionWriter::default());
    let arguments = w.fresh(CONSTANT_POINTER);
    let frame = Frame::allocate(function, &mut w);
    let (flow, order) = Flow::new(function, &mut w, Ty::from);
    let mut emitter = Emitter {
        barriers: Barriers::new(function, id == Kernel::MAIN),
        signalling_stores: match gpu.has_several_dies() {
            true => signalling_stores(function),
            false => Vec::new(),
        },
        open_reads: 0,
        gpu,
        kernel,
        function,
        w,
        arguments,
        number,
        flow,
        frame,
    };
    emitter.body(&order);
    module.define(&emitter.signature(id), emitter.w);
}

impl Emitter<'_> {
    fn name_of(&self, id: FunctionId) -> String {
        quoted(&format!(
            "{:.200}.{}.{}",
            self.kernel.functions[id].name, self.number, id.0
        ))
    }

    fn signature(&self, id: FunctionId) -> String {
        let (kernel, arguments) = (self.kernel, &self.arguments.name);
        let (least, most) = kernel.block.map_or((1, kernel.max_threads), |block| {
            (block.iter().product(), block.iter().product())
        });
        let denormals = if kernel.flush_subnormals {
            "preserve-sign"
        } else {
            "ieee"
        };
        // Before version 20, LLVM reads the promises about float atomics only from an attribute.
        let attributes = format!(
            "convergent nounwind \"target-cpu\"={} \"target-features\"={} \"denormal-fp-math-f32\"=\"{denormals},{denormals}\" \
             \"amdgpu-flat-work-group-size\"=\"{least},{most}\" \"uniform-work-group-size\"=\"true\" \"amdgpu-unroll-threshold\"=\"{UNROLL_THRESHOLD}\" \
             \"amdgpu-unsafe-fp-atomics\"=\"true\"",
            quoted(&self.gpu.name),
            quoted(&self.gpu.features()),
        );
        if id != Kernel::MAIN {
            let parameters: String = self.function[Function::ENTRY]
                .params
                .iter()
                .map(|&param| format!(", {}", self.get(param)))
                .collect();
            let (result, name) = (result_type(self.function), self.name_of(id));
            return format!(
                "internal fastcc {result} @{name}({CONSTANT_POINTER} inreg {arguments}{parameters}) noinline {attributes}"
            );
        }
        let parameter = match kernel.info.argument_bytes() {
            0 => String::new(),
            bytes => format!("{CONSTANT_POINTER} byref([{bytes} x i8]) align 16 {arguments}"),
        };
        let shape = kernel
            .block
            .map(|block| format!(" !reqd_work_group_size !{{{}}}", list(block.map(Val::i32))));
        format!(
            "protected amdgpu_kernel void @{}({parameter}) {attributes}{}{}",
            quoted(&kernel.info.symbol),
            crate::occupancy::attributes(self.gpu, kernel, most),
            shape.unwrap_or_default()
        )
    }

    pub fn get(&self, value: Value) -> Val {
        self.flow.get(value)
    }

    pub fn amdgcn(&mut self, name: &str, ty: Ty, args: &[Val]) -> Val {
        self.w.intrinsic(&format!("amdgcn.{name}"), ty, args)
    }

    fn body(&mut self, order: &[Block]) {
        let function = self.function;
        if self.kernel.info.argument_bytes() == 0 && std::ptr::eq(function, self.kernel.main()) {
            self.arguments = Val::constant(CONSTANT_POINTER, 0);
        }
        for &block in order {
            self.w.switch_to(self.flow.label(block));
            for &value in &function[block].insts {
                let result = self.instruction(value);
                self.flow.set(value, result);
            }
            if !self.flow.branch(&mut self.w, block) {
                self.leave(block);
            }
        }
    }

    fn instruction(&mut self, value: Value) -> Val {
        let inst = &self.function[value];
        let (op, ty) = (inst.op, Ty::from(inst.ty));
        let args: Vec<Val> = inst.args.iter().map(|&arg| self.get(arg)).collect();
        match op {
            Op::SlotAddress(slot) => self.slot_address(slot),
            // LLVM 22 can drop a slot's address while a generic address that was made of it is still in use.
            Op::Extend(_) if matches!(self.function[inst.args[0]].op, Op::SlotAddress(_)) => {
                let hidden = self.w.value(
                    Ty::I32,
                    format_args!(
                        r#"call i32 asm "", "=v,0"({}) nounwind willreturn memory(none)"#,
                        args[0]
                    ),
                );
                self.w.cast("zext", &hidden, ty)
            }
            Op::Call(callee) => {
                let (result, name) = (
                    result_type(&self.kernel.functions[callee]),
                    self.name_of(callee),
                );
                let rest: String = args.iter().map(|arg| format!(", {arg}")).collect();
                let call = format!(
                    "call fastcc {result} @{name}({CONSTANT_POINTER} inreg {}{rest})",
                    self.arguments.name
                );
                // The type is a placeholder: only the value's name is used.
                self.w
                    .value(if result == "void" { Ty::VOID } else { Ty::I1 }, call)
            }
            Op::Result(index) if let Op::Call(callee) = self.function[inst.args[0]].op => {
                self.w.value(
                    ty,
                    format_args!(
                        "extractvalue {} {}, {index}",
                        result_type(&self.kernel.functions[callee]),
                        args[0].name
                    ),
                )
            }
            _ => (self.float(op, ty, &args))
                .or_else(|| arithmetic(&mut self.w, op, ty, &args))
                .or_else(|| self.memory(value, &args))
                .or_else(|| self.lanes(value, &args))
                .or_else(|| self.texture(op, &args))
                .or_else(|| self.time(inst, &args))
                .or_else(|| self.matrix(inst, &args))
                .or_else(|| self.launch(op))
                .unwrap_or_else(|| unreachable!("the passes left {op:?}")),
        }
    }

    fn leave(&mut self, block: Block) {
        let end = &self.function[block].end;
        let args: Vec<Val> = end.args.iter().map(|&arg| self.get(arg)).collect();
        match end.kind {
            EndKind::Return if args.is_empty() => self.w.statement("ret void"),
            EndKind::Return => {
                let ty = result_type(self.function);
                let all = args
                    .iter()
                    .enumerate()
                    .fold("poison".into(), |all, (index, result)| {
                        self.w
                            .value(
                                Type::I1.into(),
                                format_args!("insertvalue {ty} {all}, {result}, {index}"),
                            )
                            .name
                    });
                self.w.statement(format_args!("ret {ty} {all}"));
            }
            _ => {
                self.amdgcn("endpgm", Ty::VOID, &[]);
                self.w.statement("unreachable");
            }
        }
    }
}
