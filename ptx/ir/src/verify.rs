//! Checks what passes and emitters take for granted:
//!
//! - Every reachable block is ended, with the operands and edges that its kind needs.
//! - No edge leads to the entry block, and each edge passes its target's parameter types.
//! - A value is defined once, and its definition dominates its uses.
//! - Operands have the types that [`Op`] describes.

use crate::analysis::{Cfg, Dominators};
use crate::{Arithmetic, Block, EndKind, Function, Inst, Kernel, Op, Table, Type, Value};

pub fn verify(kernel: &Kernel) -> Result<(), String> {
    kernel.functions.values().try_for_each(|function| {
        verify_function(kernel, function)
            .map_err(|problem| format!("in {}: {problem}", function.name))
    })
}

fn types(function: &Function, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| function[value].ty).collect()
}

fn verify_function(kernel: &Kernel, function: &Function) -> Result<(), String> {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut homes: Table<Value, Option<Block>> = Table::from(vec![None; function.values.len()]);
    for &block in cfg.order() {
        let data = &function[block];
        let available = |homes: &Table<Value, Option<Block>>, value: Value| {
            let defined = homes[value].is_some_and(|home| dominators.dominates(home, block));
            (defined || function[value].op.is_constant())
                .then_some(())
                .ok_or_else(|| format!("{value:?} is not available in {block:?}"))
        };
        for &value in data.params.iter().chain(&data.insts) {
            let inst = &function[value];
            inst.args
                .iter()
                .try_for_each(|&arg| available(&homes, arg))?;
            if homes[value].replace(block).is_some() {
                return Err(format!("{value:?} is defined twice"));
            }
            if !well_typed(kernel, function, inst) {
                return Err(format!(
                    "{value:?} = {inst:?} has operands {:?}",
                    types(function, &inst.args)
                ));
            }
        }
        data.end
            .uses()
            .try_for_each(|value| available(&homes, value))?;
        let (args, edges) = (types(function, &data.end.args), data.end.edges.len());
        let ended = match data.end.kind {
            EndKind::Jump => args.is_empty() && edges == 1,
            EndKind::Branch => args == [Type::I1] && edges == 2,
            EndKind::Switch => args == [Type::I32] && edges > 0,
            EndKind::Return => args == function.results && edges == 0,
            EndKind::Exit | EndKind::Abort(_) => args.is_empty() && edges == 0,
            EndKind::Missing => false,
        };
        let edges_fit = data.end.edges.iter().all(|edge| {
            edge.target != Function::ENTRY
                && types(function, &edge.args) == types(function, &function[edge.target].params)
        });
        if !ended || !edges_fit {
            return Err(format!("{block:?} ends badly: {:?}", data.end));
        }
    }
    Ok(())
}

fn arity(arithmetic: Arithmetic) -> usize {
    match arithmetic {
        Arithmetic::Sqrt => 1,
        Arithmetic::Fma => 3,
        _ => 2,
    }
}

fn well_typed(kernel: &Kernel, function: &Function, inst: &Inst) -> bool {
    use Op::*;
    use Type::{F32, I1, I16, I32, I64, Void};
    let (ty, args) = (inst.ty, types(function, &inst.args));
    let alike = |count: usize| args.len() == count && args.iter().all(|&arg| arg == ty);
    let first = args.first().copied().unwrap_or(Void);
    let one = args.len() == 1;
    let integers = !ty.is_float() && !first.is_float();
    match inst.op {
        Const(_) | Undefined | Parameter => args.is_empty(),
        Add | Sub | Mul | MulHigh(_) | Div(_) | Rem(_) | And | Or | Xor | Shl | Shr(_) | Min(_)
        | Max(_) => integers && alike(2),
        FunnelLeft | FunnelRight => integers && alike(3),
        Abs | CountOnes | LeadingZeros | TrailingZeros | ReverseBits => integers && alike(1),
        Equal | Less(_) => integers && ty == I1 && args == [first, first],
        Select => args == [I1, ty, ty],
        Extend(_) => integers && one && first.bits() < ty.bits(),
        Truncate => integers && one && first.bits() > ty.bits(),
        Bitcast => one && first.bits() == ty.bits() && first != ty,
        Concat => integers && args == [first, first] && first.bits() * 2 == ty.bits(),
        High => integers && one && first.bits() == ty.bits() * 2,
        IntToFloat(_) => one && matches!(first, I32 | I64) && ty.is_float(),
        FloatToInt(_) => one && matches!(ty, I32 | I64) && first.is_float(),
        ResizeFloat => one && first.is_float() && ty.is_float() && first != ty,
        HalfToFloat => args == [I16] && ty == F32,
        FloatToHalf => args == [F32] && ty == I16,
        Fusable(..) => alike(2),
        Float(arithmetic, _) => ty.is_float() && alike(arity(arithmetic)),
        Half(arithmetic) => matches!(ty, I16 | I32) && alike(arity(arithmetic)),
        Negate | FloatAbs | Round(_) | Approximate(_) => ty.is_float() && alike(1),
        CopySign | FloatMin | FloatMax => ty.is_float() && alike(2),
        Compare(_) => ty == I1 && first.is_float() && args == [first, first],
        Saturate | Flush => ty == F32 && alike(1),
        PermuteBytes | DotBytes(..) => ty == I32 && alike(3),
        ThreadId(_) | BlockId(_) | BlockSize(_) | GridSize(_) | LaneId | SlotAddress(_)
        | SharedAddress(_) | Multiprocessor | WarpSlot | SaveStack => ty == I32 && args.is_empty(),
        Arguments | Window(_) | Clock | Time | Hidden(_) => ty == I64 && args.is_empty(),
        TargetValue(_) => args.is_empty(),
        Load(access) => args == [access.space.address_type()],
        Store(access) => args.len() == 2 && first == access.space.address_type(),
        Atomic(_, access) => args == [access.space.address_type(), ty],
        CompareSwap(access) => args == [access.space.address_type(), ty, ty],
        Fence(..) | WarpFence | Barrier | Yield | HoldLoads => args.is_empty(),
        Check(_) => args.get(2) == Some(&I1) && (ty == Void || ty == first),
        Sleep => args == [I32],
        Texture(_) => args.len() > 2 && args[..2] == [I64, I64],
        Copy(_) => args.iter().skip(1).all(|&arg| arg == I32),
        Alloca(_) => ty == I32 && alike(1),
        RestoreStack => args == [I32],
        Ballot => ty == I32 && args == [I1],
        Shuffle => ty == I32 && alike(2),
        WaveAll => ty == I1 && alike(1),
        WaveCount => ty == I32 && args.is_empty(),
        Call(callee) => {
            let callee = &kernel.functions[callee];
            args == types(callee, &callee[Function::ENTRY].params)
        }
        Result(_) if !one => false,
        Result(index) => match function[inst.args[0]].op {
            Call(callee) => kernel.functions[callee].results.get(usize::from(index)) == Some(&ty),
            Texture(_) => index < 4 && ty == I32,
            Tile(product) => index < product.registers[2].into() && ty == I32,
            Matrix(product) => {
                usize::from(index) < product.registers()[3] && ty == product.d.register()
            }
            _ => false,
        },
        Matrix(product) => args.len() == product.registers()[..3].iter().sum(),
        Tile(product) => args == vec![I32; product.registers.iter().sum::<u8>().into()],
        WaveShuffle => ty == I32 && alike(2),
        OfWarp(_) | Opaque => matches!(ty, I32 | I64) && alike(1),
        Get(variable) => function.variables[variable] == ty,
        Set(variable) => args == [function.variables[variable]],
        Collective(_) => first == I32,
        Rendezvous(_) => args == [I32, I32, I1],
    }
}
