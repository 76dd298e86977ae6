//! What the lanes of a warp do together. All of them must take part.

use super::{Kind, Operand, Value, list};

pub const LANES: i64 = 32;

/// How a shuffle's argument names the lane that is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Lane,
    Up,
    Down,
    Xor,
}

/// What the matrix units multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factors {
    F16,
    Bf16,
    Tf32,
    Bytes,
}

impl Factors {
    /// Adds to a 16x8 fragment of sums the product of 16 rows of A and 8 columns of B, each 32 bytes long.
    /// The fragments have four, two and four registers, in PTX's layout.
    pub fn multiply<'c>(self, a: &[Value<'c>], b: &[Value<'c>], sums: &[Value<'c>]) {
        let form = match self {
            Self::F16 => "m16n8k16.row.col.f32.f16.f16.f32",
            Self::Bf16 => "m16n8k16.row.col.f32.bf16.bf16.f32",
            Self::Tf32 => "m16n8k8.row.col.f32.tf32.tf32.f32",
            Self::Bytes => "m16n8k32.row.col.s32.s8.s8.s32",
        };
        let (code, [a, b, sums]) = (a[0].code, [a, b, sums].map(list));
        code.line(format_args!(
            "mma.sync.aligned.{form} {sums}, {a}, {b}, {sums};"
        ));
    }
}

impl<'c> Value<'c> {
    pub fn shuffle(self, how: Shuffle, lane: impl Operand<'c>) -> Self {
        if matches!(self.kind, Kind::S64 | Kind::F64) {
            let halves = self.halves().map(|half| half.shuffle(how, lane));
            return Self::joined(halves, self.kind);
        }
        let (mode, limit) = [("idx", 31), ("up", 0), ("down", 31), ("bfly", 31)][how as usize];
        let lane = lane.text(Kind::S32);
        let operands = format_args!("{self}, {lane}, {limit}, 0xffffffff");
        (self.code).value(self.kind, format_args!("shfl.sync.{mode}.b32"), operands)
    }

    /// The sum over each group of this many adjacent lanes, which is a power of two. All of them get it.
    pub fn sum_of_lanes(self, lanes: i64) -> Self {
        (0..lanes.ilog2()).fold(self, |sum, bit| {
            sum + sum.shuffle(Shuffle::Xor, 1_i64 << bit)
        })
    }

    /// A word with this condition's value in each lane.
    pub fn ballot(self) -> Self {
        let operands = format_args!("{self}, 0xffffffff");
        (self.code).value(Kind::S32, "vote.sync.ballot.b32", operands)
    }

    /// A word of single precision, rounded for [`Factors::Tf32`].
    pub fn to_tf32(self) -> Self {
        (self.code).value(Kind::S32, "cvt.rna.tf32.f32", self.bits_as(Kind::F32))
    }
}
