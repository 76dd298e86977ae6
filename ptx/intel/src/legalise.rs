//! Expands what OpenCL lacks or leaves undefined, and what LLVM's SPIR-V back end cannot compile.

use ptx_abi::level_zero::LevelZeroTarget;
use ptx_ir::{
    Access, Approximation, Arithmetic, Builder, Combine, Expr, Inst, Kernel, Op, Outcomes, Sign,
    Type,
};
use ptx_numeric::{Format, without_doubles};
use ptx_passes::{rewrite, simplify, split_generic_accesses};

/// Whether the emitter takes an operation that has a portable expansion.
pub fn is_native(inst: &Inst) -> bool {
    // The hardware's sine and cosine are far less exact than NVIDIA's, and OpenCL's fast root may be.
    matches!(inst.op, Op::Approximate(function) if inst.ty == Type::F32
        && !matches!(function, Approximation::Sin | Approximation::Cos | Approximation::Sqrt))
}

pub fn run(kernel: &mut Kernel, target: LevelZeroTarget) {
    split_generic_accesses(kernel);
    let main = &mut kernel.functions[Kernel::MAIN];
    let is_scheduled = main.contains(|op| op == Op::WaveAll);
    rewrite(main, |_| true, expand);
    rewrite(
        main,
        |op| matches!(op, Op::Float(..)),
        crate::roots::unscale,
    );
    if !target.doubles {
        // The emitter makes functions of the rest.
        rewrite(
            main,
            |op| !crate::doubles::is_called(op),
            |old, args| without_doubles(old.op(), old.ty(), args),
        );
    }
    if main.contains(|op| op == Op::Barrier) {
        rewrite(main, Op::is_pure, hide_negation);
    }
    crate::steps::separate(main);
    simplify(main);
    // Intel's compilers thread jumps through a switch, even into the middle of a loop.
    ptx_passes::split_switches(main);
    crate::sums::mask_skipped(main);
    if is_scheduled {
        Builder::edit(main, hide_merged_constants);
    }
}

/// A zero that no compiler can see through.
pub fn opaque_zero(b: &Builder) -> Expr<'_> {
    b.op(Op::GridSize(1), Type::I32, &[]) >> 31
}

/// Emulated thread scheduling is full of branches on values that are constant on each incoming edge.
/// Intel's compiler threads jumps through those, and lanes then miss the block where they reconverge.
fn hide_merged_constants(b: &Builder) {
    let blocks = b.function().blocks.keys();
    for block in blocks {
        b.switch_to(block);
        let mut edges = std::mem::take(&mut b.function_mut()[block].end.edges);
        for arg in edges.iter_mut().flat_map(|edge| &mut edge.args) {
            let old = b.expr(*arg);
            if old.as_constant().is_some() && matches!(old.ty(), Type::I1 | Type::I32) {
                *arg = (old ^ opaque_zero(b).to(old.ty())).value;
            }
        }
        b.function_mut()[block].end.edges = edges;
    }
}

/// Intel's CPU runtime mixes up the threads' copies of an `fneg` that is live across a barrier. It turns
/// each of these forms into an `fneg`, unless the sign-bit constant is hidden from it.
fn hide_negation<'a>(old: Expr<'a>, args: &[Expr<'a>]) -> Option<Expr<'a>> {
    let (b, ty) = (old.builder, old.ty());
    let is = |x: Expr<'a>, number: f64| x.value == b.float(ty, number).value;
    let negated = match (old.op(), args) {
        (Op::Negate, &[x]) => x,
        (Op::Xor, &[x, y]) if ty.bits() >= 32 && y.as_constant() == Some(ty.sign_bit()) => x,
        (Op::Float(Arithmetic::Sub, _), &[x, y]) if is(x, -0.0) => y,
        (Op::Float(Arithmetic::Mul, _), &[x, y]) if is(x, -1.0) => y,
        (Op::Float(Arithmetic::Mul | Arithmetic::Div, _), &[x, y]) if is(y, -1.0) => x,
        _ => return None,
    };
    let (bits, zero) = (negated.bits(), opaque_zero(b));
    Some((bits ^ (zero.to(bits.ty()) | ty.sign_bit())).cast(ty))
}

fn expand<'a>(old: Expr<'a>, args: &[Expr<'a>]) -> Option<Expr<'a>> {
    let (b, op, ty) = (old.builder, old.op(), old.ty());
    Some(match (op, args) {
        (Op::Window(space), _) => b.i64(WINDOWS | (space as u64) << 32),
        (Op::Tile(product), _) => crate::matrix::with_short_pieces(product, args),
        (Op::WaveAll, &[holds]) => (!holds).ballot().equals(0),
        (Op::FunnelLeft | Op::FunnelRight, &[high, low, count]) if high.value != low.value => {
            let rest = !count;
            match op {
                Op::FunnelLeft => high << count | low >> 1 >> rest,
                _ => high << 1 << rest | low >> count,
            }
        }
        // Intel's runtime for CPUs recognises the usual masks and shifts, and then gets a ballot wrong.
        (Op::ReverseBits, &[x]) => (0..ty.bits().ilog2()).fold(x, |x, step| {
            let (width, mask) = (1_u32 << step, u64::MAX / ((1 << (1 << step)) + 1));
            let unlike = (x >> width ^ x) & mask;
            x ^ unlike ^ unlike << width
        }),
        (Op::FloatToInt(sign), &[x]) => saturate(x, sign, ty),
        (Op::FloatMin | Op::FloatMax, &[x, y]) => {
            let (x_wins, of_zeros) = match op {
                Op::FloatMin => (x.below(y), x.bits() | y.bits()),
                _ => (x.above(y), x.bits() & y.bits()),
            };
            (x_wins | y.is_nan())
                .select(x, y)
                .unless(x.equals(y), of_zeros.cast(ty))
        }
        (Op::Compare(Outcomes(outcomes @ (0 | 15))), _) => b.bool(outcomes != 0),
        (Op::Approximate(Approximation::ReciprocalSqrt), &[x])
            if crate::roots::normalised(x).is_some() =>
        {
            return None;
        }
        (Op::Approximate(function), &[x]) => {
            let flush = |x: Expr<'a>| Format::F32.flush(x.bits()).cast(ty);
            match function {
                Approximation::Exp2 => flush(x.unary(op)),
                Approximation::Reciprocal => {
                    // OpenCL promises no accuracy for its estimate, so a Newton step refines it.
                    let estimate = flush(x).unary(op);
                    let error = (-x).fma(estimate, 1.0);
                    flush(
                        error
                            .abs()
                            .below(0.5)
                            .select(estimate.fma(error, estimate), estimate),
                    )
                }
                _ => flush(x).unary(op),
            }
        }
        (Op::Atomic(combine, access), &[address, operand]) => {
            atomic(combine, access, address, operand)?
        }
        _ => return None,
    })
}

/// No processor or GPU has memory at these addresses, which are not canonical.
const WINDOWS: u64 = 0x4000 << 48;

/// Intel's runtime for CPUs has no saturating conversion for 32 lanes.
fn saturate(x: Expr<'_>, sign: Sign, ty: Type) -> Expr<'_> {
    let digits = ty.bits() - u32::from(sign == Sign::Signed);
    let limit = 2f64.powi(digits as i32);
    let (lowest, least) = match sign {
        Sign::Signed => (-limit, ty.sign_bit()),
        Sign::Unsigned => (0.0, 0),
    };
    let (too_high, too_low) = (
        x.compare(Outcomes::GREATER | Outcomes::EQUAL, limit),
        x.below(lowest),
    );
    x.unless(too_high | too_low | x.is_nan(), 0.0)
        .convert(Op::FloatToInt(sign), ty)
        .unless(too_high, !least)
        .unless(too_low, least)
}

/// A loop for the operations that OpenCL does not have.
fn atomic<'a>(
    combine: Combine,
    access: Access,
    address: Expr<'a>,
    operand: Expr<'a>,
) -> Option<Expr<'a>> {
    let (b, ty) = (address.builder, operand.ty());
    match (combine, ty) {
        (Combine::Increment | Combine::Decrement, _) | (Combine::Add, Type::F64) => {
            Some(ptx_passes::atomic_loop(combine, access, address, operand))
        }
        (Combine::Exchange, Type::F32 | Type::F64) => {
            let (exchange, bits) = (Op::Atomic(combine, access), operand.bits());
            Some(b.op(exchange, bits.ty(), &[address, bits]).cast(ty))
        }
        _ => None,
    }
}
