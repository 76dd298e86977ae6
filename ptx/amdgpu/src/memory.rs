//! Accesses, fences and the stack.

use crate::function::{Emitter, PRIVATE_POINTER};
use ptx_ir::{Access, Combine, Element, Op, Order, Scope, Sign, Space, Value};
use ptx_llvm::{Scalar, Ty, Val};

/// Without this metadata LLVM expands atomics to compare-and-swap loops. Ignoring the denormal mode is
/// safe, since NVIDIA's atomic adds may flush subnormals too.
const OWN_MEMORY: &str = ", !amdgpu.no.fine.grained.memory !{}, !amdgpu.no.remote.memory !{}, !amdgpu.ignore.denormal.mode !{}";

/// Node 1 limits a fence to shared memory, by the names of LLVM 19 and of LLVM 21. Node 4 is the alias
/// scope of memory that no kernel writes. LLVM itself knows that the other address spaces are apart.
pub const METADATA: &str = r#"!1 = !{!2, !3}
!2 = !{!"amdgpu-as", !"local"}
!3 = !{!"amdgpu-synchronize-as", !"local"}
!4 = !{!5}
!5 = distinct !{!5, !6}
!6 = distinct !{!6}"#;
/// LLVM's optimiser uses `invariant.load`, and its instruction scheduler the alias scope.
pub const READS_CONSTANT: &str = ", !invariant.load !{}, !alias.scope !4";
const SPARES_CONSTANTS: &str = ", !noalias !4";

fn pointer_type(space: Space) -> Ty {
    Ty::pointer(match space {
        Space::Generic => 0,
        Space::Global => 1,
        Space::Shared => 3,
        Space::Constant => 4,
        Space::Local => 5,
    })
}

fn ordering(order: Order, scope: Scope) -> String {
    let scope = match scope {
        Scope::Block => "syncscope(\"workgroup\") ",
        Scope::Device => "syncscope(\"agent\") ",
        Scope::System => "",
    };
    let order = match order {
        Order::Plain | Order::Volatile | Order::Relaxed => "monotonic",
        Order::Acquire => "acquire",
        Order::Release => "release",
        Order::AcquireRelease => "acq_rel",
        Order::Sequential => "seq_cst",
    };
    format!("{scope}{order}")
}

/// What stands before the operands of a load or store, and after them.
fn qualifiers(access: Access, ty: Ty) -> (&'static str, String) {
    let align = access.align.min(16);
    match access.order {
        Order::Plain if access.space == Space::Constant => {
            ("", format!(", align {align}{READS_CONSTANT}"))
        }
        Order::Plain => ("", format!(", align {align}")),
        // LLVM has no atomic access this wide, but the hardware does not tear an aligned one.
        _ if ty.scalar == Scalar::Int(128) => ("volatile ", format!(", align {align}")),
        Order::Volatile => (
            "atomic volatile ",
            format!(" {}, align {align}", ordering(access.order, access.scope)),
        ),
        _ => (
            "atomic ",
            format!(" {}, align {align}", ordering(access.order, access.scope)),
        ),
    }
}

fn operation(combine: Combine, ty: Ty) -> &'static str {
    match combine {
        Combine::Exchange => "xchg",
        Combine::Add if matches!(ty.scalar, Scalar::Int(_)) => "add",
        Combine::Add | Combine::AddPair(_) => "fadd",
        Combine::And => "and",
        Combine::Or => "or",
        Combine::Xor => "xor",
        Combine::Min(Sign::Signed) => "min",
        Combine::Min(Sign::Unsigned) => "umin",
        Combine::Max(Sign::Signed) => "max",
        Combine::Max(Sign::Unsigned) => "umax",
        Combine::Increment => "uinc_wrap",
        Combine::Decrement => "udec_wrap",
    }
}

impl Emitter<'_> {
    /// The constant offset stays apart, so that LLVM sees which accesses are neighbours.
    fn pointer(&mut self, space: Space, address: Value) -> Val {
        let (base, offset) = self.function.split_offset(address);
        let start = match (self.function[base].op, space) {
            (Op::Arguments, Space::Constant) => self.arguments.clone(),
            _ => self
                .w
                .cast("inttoptr", &self.get(base), pointer_type(space)),
        };
        if offset == 0 {
            start
        } else {
            self.w.offset(
                &start,
                &Val::constant(space.address_type().into(), offset as u64),
            )
        }
    }

    /// A compiler barrier. LLVM's back end sinks a load to the basic block that uses it, past fences and
    /// barriers, but not past this. It emits no instruction, and the optimiser sees no write in it. The
    /// constant operand makes it count as an access; a `memory` clobber would too, but takes a millisecond
    /// to compile.
    pub fn hold_loads(&mut self) {
        self.w.statement(
            r#"call void asm sideeffect "", "I"(i32 0) memory(inaccessiblemem: readwrite)"#,
        );
    }

    pub fn fence(&mut self, order: Order, scope: Scope) -> Val {
        if order != Order::Acquire {
            self.hold_loads();
        }
        self.w
            .value(Ty::VOID, format_args!("fence {}", ordering(order, scope)))
    }

    /// A release fence for shared memory only, which does not wait for outstanding global loads.
    pub fn release_shared(&mut self) -> Val {
        self.hold_loads();
        let order = ordering(Order::Release, Scope::Block);
        (self.w).value(Ty::VOID, format_args!("fence {order}, !mmra !1"))
    }

    pub fn memory(&mut self, value: Value, args: &[Val]) -> Option<Val> {
        let inst = &self.function[value];
        let ty = Ty::from(inst.ty);
        if let Some(mut access) = inst.op.access() {
            if self.signalling_stores.binary_search(&value).is_ok() {
                (access.order, access.scope) = (Order::Relaxed, Scope::Device);
            }
            if let Some(result) = self.access_registers(inst, args) {
                return Some(result);
            }
            self.open_reads += u32::from(access.space == Space::Shared && inst.args.len() == 1);
            let pointer = self.pointer(access.space, inst.args[0]);
            return Some(self.access(inst.op, access, ty, &pointer, &args[1..]));
        }
        Some(match inst.op {
            Op::Fence(order, scope) => self.fence(order, scope),
            Op::HoldLoads => {
                self.hold_loads();
                Val::undefined(Ty::VOID)
            }
            // Its number keeps it apart from other copies.
            Op::Opaque => self.w.value(
                ty,
                format_args!(
                    r#"call {ty} asm "", "=v,0,i"({}, i32 {}) convergent nounwind memory(none)"#,
                    args[0], value.0
                ),
            ),
            Op::Window(space) => {
                // Any address will do but the null pointer's.
                let inside = self.w.cast(
                    "addrspacecast",
                    &Val::constant(pointer_type(space), 16),
                    Ty::pointer(0),
                );
                let inside = self.w.cast("ptrtoint", &inside, Ty::I64);
                self.w.binary("and", &inside, &Val::i64(!0 << 32))
            }
            Op::Alloca(align) => {
                // A wave has one stack pointer.
                let most = self.amdgcn(
                    "wave.reduce.umax.i32",
                    Ty::I32,
                    &[args[0].clone(), Val::i32(0)],
                );
                let pointer = self.w.value(
                    PRIVATE_POINTER,
                    format_args!("alloca i8, {most}, align {}, addrspace(5)", align.max(4)),
                );
                self.w.cast("ptrtoint", &pointer, ty)
            }
            Op::SaveStack => {
                let pointer = self.w.intrinsic("stacksave.p5", PRIVATE_POINTER, &[]);
                self.w.cast("ptrtoint", &pointer, ty)
            }
            Op::RestoreStack => {
                let pointer = self.w.cast("inttoptr", &args[0], PRIVATE_POINTER);
                self.w.intrinsic("stackrestore.p5", Ty::VOID, &[pointer])
            }
            _ => return None,
        })
    }

    fn access(&mut self, op: Op, access: Access, ty: Ty, pointer: &Val, operands: &[Val]) -> Val {
        let moved = operands.first().map_or(ty, |operand| operand.ty);
        let (before, after) = qualifiers(access, moved);
        let needs_fence = moved.scalar == Scalar::Int(128)
            && matches!(access.order, Order::Acquire | Order::Release);
        let order = ordering(access.order, access.scope);
        match op {
            Op::Load(_) => {
                let value = self
                    .w
                    .value(ty, format_args!("load {before}{ty}, {pointer}{after}"));
                needs_fence.then(|| self.fence(access.order, access.scope));
                value
            }
            Op::Store(_) => {
                needs_fence.then(|| self.fence(access.order, access.scope));
                self.w.value(
                    ty,
                    format_args!(
                        "store {before}{}, {pointer}{after}{SPARES_CONSTANTS}",
                        operands[0]
                    ),
                )
            }
            Op::Atomic(combine, _) => {
                let promises = if access.scope == Scope::System {
                    ""
                } else {
                    OWN_MEMORY
                };
                let name = operation(combine, ty);
                let update =
                    |operand| format!("atomicrmw {name} {pointer}, {operand} {order}{promises}");
                let Combine::AddPair(element) = combine else {
                    return self.w.value(ty, update(operands[0].to_string()));
                };
                let pair = match element {
                    Element::Bf16 => "<2 x bfloat>",
                    _ => "<2 x half>",
                };
                // Only the names of the two pairs are used.
                let terms = self
                    .w
                    .value(ty, format_args!("bitcast {} to {pair}", operands[0]));
                let old = self.w.value(ty, update(format!("{pair} {}", terms.name)));
                (self.w).value(ty, format_args!("bitcast {pair} {} to {ty}", old.name))
            }
            _ => {
                let failed = if matches!(access.order, Order::Acquire | Order::AcquireRelease) {
                    "acquire"
                } else {
                    "monotonic"
                };
                let pair = self.w.value(
                    ty,
                    format_args!(
                        "cmpxchg {pointer}, {}, {} {order} {failed}",
                        operands[0], operands[1]
                    ),
                );
                self.w.value(
                    ty,
                    format_args!("extractvalue {{{ty}, i1}} {}, 0", pair.name),
                )
            }
        }
    }
}
