//! The table of opcodes.

mod atomic;
mod barrier;
mod bits;
mod bulk;
mod compare;
mod control;
mod convert;
mod copy;
mod float;
mod half;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod sparse;
mod surface;
mod texture;
mod transcendental;
mod video;
mod warp;
mod wmma;

use crate::newer;
use crate::operand::Fit;
use crate::statement::Statement;
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

type Handler = for<'a, 'f> fn(&Statement<'a, 'f>) -> Result<()>;

const HANDLERS: &[(&str, Handler)] = &[
    ("abs add div fma mad max min mul neg sub", arithmetic),
    ("addc subc madc", integer::with_carry),
    ("rem", integer::arithmetic),
    ("mul24 mad24", integer::multiply_24),
    ("sad", integer::sum_of_difference),
    ("dp2a dp4a", integer::dot),
    ("and or xor not cnot", bits::logic),
    ("lop3", bits::truth_table),
    ("shl shr", bits::shift),
    ("shf", bits::funnel_shift),
    ("popc clz brev", bits::count),
    ("bfind", bits::find_highest),
    ("fns", bits::find_nth),
    ("bfe", bits::extract),
    ("bfi", bits::insert),
    ("bmsk", bits::mask),
    ("szext", bits::extend),
    ("prmt", bits::permute),
    ("copysign", float::copy_sign),
    ("testp", float::classify),
    ("rcp sqrt rsqrt sin cos lg2 ex2 tanh", transcendental::unary),
    ("setp", compare::set_predicate),
    ("set", compare::set),
    ("selp", compare::select),
    ("slct", compare::select_by_sign),
    ("cvt", convert::convert),
    ("mov", memory::mov),
    ("ld ldu", memory::load),
    ("st", memory::store),
    ("cvta", memory::convert_address),
    ("isspacep", memory::is_in_space),
    ("mapa getctarank", memory::cluster_address),
    ("alloca stacksave stackrestore", memory::stack),
    (
        "prefetch prefetchu applypriority discard createpolicy",
        memory::hint,
    ),
    ("cp", copy::copy),
    ("atom red", atomic::atomic),
    ("fence membar", atomic::fence),
    ("bar barrier", barrier::barrier),
    ("mbarrier", mbarrier::memory_barrier),
    ("shfl", warp::shuffle),
    ("vote", warp::vote),
    ("match", warp::find_matches),
    ("redux", warp::reduce),
    ("activemask", warp::active_mask),
    ("elect", warp::elect),
    ("bra", control::branch),
    ("brx", control::branch_by_index),
    ("call", control::call),
    ("ret exit trap brkpt", control::leave),
    ("nanosleep", control::sleep),
    ("griddepcontrol pmevent setmaxnreg", control::hint),
    ("mma", matrix::multiply),
    ("ldmatrix stmatrix", matrix::transfer),
    ("movmatrix", matrix::transpose),
    ("wmma", wmma::wmma),
    ("tex tld4", texture::sample),
    ("txq suq", texture::query),
    ("istypep", texture::is_type),
    ("suld sust sured", surface::access),
    ("vadd vsub vabsdiff vmin vmax vshl vshr vset", video::scalar),
    ("vmad", video::multiply_add),
    (
        "vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2",
        video::packed,
    ),
    (
        "vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4",
        video::packed,
    ),
];

/// Valid opcodes that are refused by name, and what they need.
const REFUSED: &[(&str, &str)] = &[
    ("clusterlaunchcontrol", "cluster launch control"),
    ("multimem", "multicast memory"),
    ("tcgen05", "tensor memory"),
    ("tensormap", "a tensor map"),
    ("wgmma", "a warpgroup's matrix product"),
];

static BY_OPCODE: LazyLock<FxHashMap<&str, Handler>> = LazyLock::new(|| {
    HANDLERS
        .iter()
        .flat_map(|&(names, handler)| names.split(' ').map(move |name| (name, handler)))
        .collect()
});

/// The opcodes that are lowered.
pub fn opcodes() -> impl Iterator<Item = &'static str> {
    HANDLERS.iter().flat_map(|(names, _)| names.split(' '))
}

/// The opcodes that are refused, each with what it needs.
pub fn refused_opcodes() -> impl Iterator<Item = (&'static str, &'static str)> {
    REFUSED.iter().copied()
}

pub fn lower(s: &Statement<'_, '_>) -> Result<()> {
    let body = || newer::or_fault(s, || lower_unguarded(s));
    match &s.syntax.guard {
        // A branch takes its guard as its condition.
        Some(guard) if s.opcode() != "bra" => {
            s.b.when(s.read_name(guard, DataType::PRED, Fit::Exact)?, body)
        }
        _ => body(),
    }
}

fn lower_unguarded(s: &Statement<'_, '_>) -> Result<()> {
    let Some(handler) = BY_OPCODE.get(s.opcode()) else {
        return Err(
            match refused_opcodes().find(|&(name, _)| name == s.opcode()) {
                Some((_, need)) => s.unsupported(need),
                None => s.unknown("this instruction"),
            },
        );
    };
    handler(s)?;
    s.finish()
}

fn arithmetic(s: &Statement<'_, '_>) -> Result<()> {
    match s.peek_type() {
        Some(ty) if ty.is_integer() => integer::arithmetic(s),
        Some(ty) if ty.bits == 16 => half::arithmetic(s),
        _ => float::arithmetic(s),
    }
}
