//! Every operation, and the facts about it that passes rely on.

use crate::{Element, FunctionId, MatrixProduct, SharedId, Slot, TileProduct, Variable};
use ptx_abi::Hidden;
use serde::{Deserialize, Serialize};

/// 16-bit floats are held as `I16`, and pairs of them as `I32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Void,
    I1,
    I8,
    I16,
    I32,
    I64,
    /// Only for accesses that must not tear: made by `Concat` or `Load`, read by `High`, `Truncate`
    /// or `Store`. It has no constants.
    I128,
    F32,
    F64,
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
            Self::I128 => 128,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The narrowest integer type with at least this many bits.
    pub fn int(bits: u32) -> Self {
        match bits {
            0..=1 => Self::I1,
            2..=8 => Self::I8,
            9..=16 => Self::I16,
            17..=32 => Self::I32,
            33..=64 => Self::I64,
            _ => Self::I128,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Every bit of the type set.
    pub fn mask(self) -> u64 {
        u64::MAX
            .checked_shr(64u32.saturating_sub(self.bits()))
            .unwrap_or(0)
    }

    pub fn sign_bit(self) -> u64 {
        self.mask() ^ (self.mask() >> 1)
    }

    /// Reads a constant of this type as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        (bits ^ self.sign_bit()).wrapping_sub(self.sign_bit()) as i64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sign {
    Unsigned,
    Signed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

/// The outcomes for which a float comparison holds, as bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Outcomes(pub u8);

impl Outcomes {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

/// Correctly rounded arithmetic that keeps subnormal numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Fma,
    Div,
    Sqrt,
}

/// Functions of an `F32`, within the error that PTX allows its `.approx.ftz` instructions. Subnormal
/// operands and results become zero. The two reciprocals also take an `F64`, to 20 bits or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Approximation {
    Reciprocal,
    Sqrt,
    ReciprocalSqrt,
    Exp2,
    Log2,
    Sin,
    Cos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Space {
    /// `I64` addresses.
    Global,
    /// Global memory that nothing writes while the kernel runs, the argument block included.
    Constant,
    /// `I32` offsets into the block's shared memory, from 0.
    Shared,
    /// `I32` addresses of the thread's own memory.
    Local,
    /// `I64` addresses: shared or local in their [`Op::Window`], else global.
    Generic,
}

impl Space {
    pub fn address_type(self) -> Type {
        match self {
            Self::Shared | Self::Local => Type::I32,
            _ => Type::I64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Order {
    Plain,
    /// Relaxed, and ordered with the thread's other volatile accesses.
    Volatile,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scope {
    Block,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub space: Space,
    /// What the address is known to be a multiple of: the size of the type, or more.
    pub align: u8,
    pub order: Order,
    pub scope: Scope,
    /// Whether a spin loop may use it to wait for another thread.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_poll: bool,
    /// A load or store of `cp.async`. Nothing writes its source until the thread has waited for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_async: bool,
    /// The whole warp makes this access to part of a matrix. Of an aligned row of 16 bytes, one of 32 bits
    /// is piece `lane % 4`, and one of 16 bits is piece `lane / 4`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_matrix: bool,
    /// It reaches shared memory that the compiler has taken for itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_scratch: bool,
}

impl Access {
    pub fn plain(space: Space, ty: Type) -> Self {
        Self::ordered(space, ty, Order::Plain, Scope::Block)
    }

    pub fn ordered(space: Space, ty: Type, order: Order, scope: Scope) -> Self {
        let align = ty.bytes() as u8;
        Self {
            space,
            align,
            order,
            scope,
            may_poll: false,
            is_async: false,
            is_matrix: false,
            is_scratch: false,
        }
    }

    pub fn matrix(space: Space, ty: Type) -> Self {
        Self {
            is_matrix: true,
            ..Self::plain(space, ty)
        }
    }
}

/// How an atomic operation or a warp reduction combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Combine {
    Exchange,
    /// Of integers or floats.
    Add,
    /// Adds the two 16-bit floats in an `I32`. An emitter sees it only if its `is_native` accepts it.
    AddPair(Element),
    And,
    Or,
    Xor,
    Min(Sign),
    Max(Sign),
    /// `old >= operand ? 0 : old + 1`.
    Increment,
    /// `old == 0 || old > operand ? operand : old - 1`.
    Decrement,
}

/// A warp operation among the lanes of a member mask, which is the first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Collective {
    /// `(mask)`: orders their memory accesses.
    Sync,
    /// `(mask)`: like `Sync`, but all lanes must reach this same instruction, as for `.aligned`.
    Converge,
    /// `(mask, I1)`: the lanes of the mask for which it holds.
    Ballot,
    /// `(mask, value, lane)`.
    Shuffle,
    /// `(mask, I32 or I64)`: the lanes of the mask that hold the same value.
    Match,
    /// `(mask, value)`.
    Reduce(Combine),
}

/// PTX's barriers, with operands `(id, thread count or 0 for the whole block, I1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rendezvous {
    /// False for `bar.arrive`.
    pub wait: bool,
    /// Whether the result is the number of threads for which the predicate holds.
    pub count: bool,
}

/// The parts of `cp.async`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CopyStep {
    /// `(global address, bytes that are there)`: reads this many words.
    Load(u8),
    /// What the `copies` pass leaves of a `Load`, before the loads themselves.
    Begin,
    /// `(load, shared address)`: stores the words, no later than the wait for this copy. Behind a `Begin`,
    /// the words are further operands.
    End,
    /// The copies so far become a group.
    Commit,
    /// Waits for all but this many of the latest groups. With 0, it waits for every copy.
    Wait(u32),
    /// Markers that the `copies` pass uses internally.
    BeforeLoop,
    Join,
}

/// How an image's texels are arranged. A layer is a third coordinate, which is not filtered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Grid {
    Plane,
    Layers,
    Volume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TextureRead {
    /// A fetch by one integer index. Like `Load`, it gives zero outside the texture.
    Buffer,
    /// A fetch by integer coordinates.
    Load(Grid),
    /// A fetch by float coordinates, through the sampler.
    Sample(Grid),
    /// This channel of the four texels that a filter would mix.
    Gather(Grid, u8),
}

/// Operands have the result's type unless a comment says otherwise. No operation traps or gives poison,
/// except for accesses to bad addresses and where a comment says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    // Values that are not instructions of a basic block.
    /// The bits, zero-extended.
    Const(u64),
    /// Any value.
    Undefined,
    /// A parameter of a block; those of the entry block are the function's.
    Parameter,

    // Integers. The bitwise operations also take `I1`.
    Add,
    Sub,
    Mul,
    MulHigh(Sign),
    /// A target that traps on a zero divisor or on overflow is never given one.
    Div(Sign),
    Rem(Sign),
    And,
    Or,
    Xor,
    /// The count is taken modulo the width.
    Shl,
    Shr(Sign),
    /// `(high, low, count)`: the high half of the pair, shifted left modulo the width.
    FunnelLeft,
    /// `(high, low, count)`: the low half of the pair, shifted right modulo the width.
    FunnelRight,
    Min(Sign),
    Max(Sign),
    Abs,
    CountOnes,
    /// For 0, the result is the type's width.
    LeadingZeros,
    TrailingZeros,
    ReverseBits,
    /// Two integers to `I1`.
    Equal,
    Less(Sign),
    /// `(I1, if true, if false)`.
    Select,

    // Conversions.
    Extend(Sign),
    Truncate,
    /// Between an integer and a float of one size.
    Bitcast,
    /// `(low, high)`: an integer twice as wide.
    Concat,
    /// The upper half of an integer.
    High,
    /// `I32` or `I64` to the nearest float.
    IntToFloat(Sign),
    /// To `I32` or `I64`, towards zero. It saturates, and NaN gives 0.
    FloatToInt(Sign),
    /// Between `F32` and `F64`, to the nearest.
    ResizeFloat,
    /// `I16` to `F32`.
    HalfToFloat,
    /// `F32` to the nearest 16-bit float, as `I16`.
    FloatToHalf,

    // Floats.
    /// An emitter sees a rounding other than `Nearest` only if its `is_native` accepts it.
    Float(Arithmetic, Rounding),
    Negate,
    FloatAbs,
    /// `(magnitude, sign)`.
    CopySign,
    /// A NaN operand is ignored, and -0 is below +0.
    FloatMin,
    FloatMax,
    /// To an integral float; `Nearest` breaks ties to even.
    Round(Rounding),
    /// Two floats to `I1`.
    Compare(Outcomes),

    // The launch. Dimensions are 0 to 2, and results `I32` unless noted.
    ThreadId(u8),
    BlockId(u8),
    BlockSize(u8),
    GridSize(u8),
    /// The thread's linear index in its block, modulo 32.
    LaneId,
    /// The `I64` address of the argument block, in every function of the kernel.
    Arguments,
    /// The `I64` generic address of shared or local address 0: a multiple of 2^32, and never 0.
    Window(Space),
    /// `I64` ticks of any steady clock.
    Clock,
    /// `I64` nanoseconds, or ticks where the target's clock is of that kind.
    Time,
    /// A launch value that is private to the emitter that adds it. All but [`Op::THREAD_INDEX`] are uniform
    /// across the thread block.
    TargetValue(u8),

    // Memory.
    /// `(address)`.
    Load(Access),
    /// `(address, value)`.
    Store(Access),
    /// `(address, operand)`: the old value. It has 32 or 64 bits, and is never in local memory.
    Atomic(Combine, Access),
    /// `(address, expected, new)`: the old value, likewise.
    CompareSwap(Access),
    Fence(Order, Scope),
    /// The local address of a slot of this call's frame.
    SlotAddress(Slot),
    /// `(I32 bytes)`: a local address with this alignment, valid until the function returns.
    Alloca(u32),
    /// An `I32` for `RestoreStack`.
    SaveStack,
    /// Frees what `Alloca` gave since the operand was made.
    RestoreStack,

    // Operations on a warp's active lanes. Lanes that diverge at a branch reconverge where their paths
    // join, and lanes that leave a loop wait for the others.
    /// `I1` to an `I32` with a bit for each active lane in which it is true.
    Ballot,
    /// `(I32 value, lane below 32)`: that lane's value, or any value if the lane is inactive.
    Shuffle,
    /// Whether the `I1` is true in all active lanes of the wavefront, which may span several warps.
    WaveAll,
    /// The number of active lanes in the wavefront, as an `I32`. Only for a wavefront of several warps.
    WaveCount,
    /// Orders the memory accesses of a warp's lanes.
    WarpFence,
    /// Waits for each warp of the block that has not exited, and orders their memory accesses. Inactive
    /// lanes have nothing left to do before it.
    Barrier,
    /// The warp is spinning on another thread's write: other warps and blocks must get to run.
    Yield,

    /// `Void`; its results are read by `Result`.
    Call(FunctionId),
    /// `(call, matrix product or texture read)`: one of its results.
    Result(u16),

    // An emitter sees these only if its `is_native` accepts them: each has a portable expansion.
    Approximate(Approximation),
    /// Add, subtract, multiply or fused multiply-add, of one 16-bit float or a pair, to the nearest.
    Half(Arithmetic),
    /// An `F32` clamped to [0, 1]. NaN and -0 give +0.
    Saturate,
    /// `(low, high, selector)`: nibble n of the selector, modulo 8, picks the byte for byte n.
    PermuteBytes,
    /// `(a, b, c)`: `c` plus the products of the bytes of `a` and `b`.
    DotBytes(Sign, Sign),
    /// `mma`: takes the registers of A, B and C, and gives those of D. All 32 lanes are active.
    Matrix(MatrixProduct),
    /// `(I32 nanoseconds)`. PTX allows a sleep of no time at all, which is its expansion.
    Sleep,

    // An emitter sees these only if its abilities call for them.
    /// `(I64 image or buffer, I64 sampler, coordinates...)`, with four `I32` results. The addresses
    /// are those of [`ptx_abi::texture::Native`] words.
    Texture(TextureRead),
    /// A scheduling barrier: earlier loads must be issued before it, however late their results are used.
    HoldLoads,
    /// An `I32` or `I64`, which the code generator must neither see through nor move out of its basic block.
    Opaque,
    /// `(first, second, I1, I32 words...)`: calls the checker at this site of [`ptx_abi::checks`], unless the
    /// `I1` holds in all active lanes. A result has the type of `first`, is `first` if there was no call, and
    /// differs between lanes only where that does.
    Check(u32),

    // An emitter sees these only if its target has matrix units, and the last two only if those span two
    // warps.
    /// Takes the registers of A, B and C, and gives those of D. All lanes of the wavefront are active.
    Tile(TileProduct),
    /// A warp-uniform operand's value in the given warp of the wavefront. Both warps are active.
    OfWarp(u8),
    /// `(I32 value, lane of the wavefront)`: that lane's value. All lanes of the wavefront are active.
    WaveShuffle,

    // Passes remove these before any emitter runs.
    Get(Variable),
    Set(Variable),
    /// Add, subtract or multiply that may be contracted to an FMA. The flag is `.ftz`, and must match
    /// between the product and the sum. Integers stand for 16-bit floats, as for `Half`.
    Fusable(Arithmetic, bool),
    /// Flushes a subnormal `F32` to a zero of the same sign. Emitters do see it under
    /// `Kernel::flush_subnormals`.
    Flush,
    Hidden(Hidden),
    SharedAddress(SharedId),
    /// `%smid` and `%warpid`.
    Multiprocessor,
    WarpSlot,
    Collective(Collective),
    Rendezvous(Rendezvous),
    Copy(CopyStep),
}

impl Op {
    /// The thread's index in its block, as the target counts.
    pub const THREAD_INDEX: Self = Self::TargetValue(0);

    /// Whether the value belongs to no block, and is available everywhere.
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Const(_) | Self::Undefined)
    }

    /// Whether the result depends on which lanes are active, or other threads synchronise with it.
    pub fn is_convergent(self) -> bool {
        use Op::*;
        matches!(
            self,
            Ballot
                | Shuffle
                | WaveAll
                | WaveCount
                | WarpFence
                | Barrier
                | Yield
                | Matrix(_)
                | Tile(_)
                | OfWarp(_)
                | WaveShuffle
                | Collective(_)
                | Rendezvous(_)
        )
    }

    /// Whether it works only if a warp's 32 lanes run together.
    pub fn needs_warp(self) -> bool {
        // Warp-synchronous code relies on lockstep execution, and shows it by using volatile shared memory.
        let lock_step = (self.access())
            .is_some_and(|access| access.order == Order::Volatile && access.space == Space::Shared);
        lock_step
            || matches!(self, Op::LaneId | Op::Check(_))
            || (self.is_convergent() && self != Op::Barrier)
    }

    /// Whether it has to run even if nothing reads its result.
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.order != Order::Plain,
            Store(_) | Atomic(..) | CompareSwap(_) | Fence(..) | RestoreStack | WarpFence
            | Barrier | Yield | Sleep | HoldLoads | Call(_) | Set(_) | Collective(_)
            | Rendezvous(_) | Copy(_) | Check(_) => true,
            _ => false,
        }
    }

    /// Whether the same operands always give a thread the same result, with no other effect.
    pub fn is_pure(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.space == Space::Constant,
            Parameter | Opaque | Clock | Time | Alloca(_) | SaveStack | Get(_) | Texture(_) => {
                false
            }
            _ => !self.has_effect() && !self.is_convergent(),
        }
    }

    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(
            self,
            Add | Mul | MulHigh(_) | And | Or | Xor | Min(_) | Max(_) | Equal
        )
    }

    pub fn access(mut self) -> Option<Access> {
        self.access_mut().copied()
    }

    /// The address of an access is its first operand.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Self::Load(access)
            | Self::Store(access)
            | Self::Atomic(_, access)
            | Self::CompareSwap(access) => Some(access),
            _ => None,
        }
    }
}
