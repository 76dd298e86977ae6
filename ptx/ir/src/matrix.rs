//! Warp-wide matrix products, with their operands laid out as PTX's `mma` has them.
//!
//! Lane `4g + t` holds rows `g` and `g + 8` of A, column `g` of B, and columns `2t` and `2t + 1` of
//! those rows of C and D. A register of A or B holds consecutive elements along k, and the four
//! lanes of a group hold consecutive registers. A's registers alternate between its two rows.

use crate::{Expr, Op, Rounding, Sign, Type};
use ptx_abi::matrix::MatrixShape;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    /// Single bits, multiplied by `and`, or by `xor` if the flag is set.
    Bit {
        xor: bool,
    },
    I4(Sign),
    I8(Sign),
    I32,
    E4m3,
    E5m2,
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Bit { .. } => 1,
            Self::I4(_) => 4,
            Self::I8(_) | Self::E4m3 | Self::E5m2 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::I32 | Self::Tf32 | Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// Registers are integers, whatever they hold.
    pub fn register(self) -> Type {
        Type::int(self.bits().max(32))
    }

    pub fn per_register(self) -> u32 {
        self.register().bits() / self.bits()
    }
}

/// D = A × B + C, where B has 8 columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MatrixProduct {
    /// 8 or 16.
    pub rows: u8,
    pub depth: u16,
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
    /// Whether an integer sum saturates.
    pub saturate: bool,
    /// The rounding of each accumulation step, for `F64`.
    pub rounding: Rounding,
}

impl MatrixProduct {
    /// How many registers of A, B, C and D a lane holds.
    pub fn registers(self) -> [usize; 4] {
        let (rows, depth) = (u32::from(self.rows), u32::from(self.depth));
        [
            (rows * depth, self.a),
            (depth * 8, self.b),
            (rows * 8, self.c),
            (rows * 8, self.d),
        ]
        .map(|(elements, element)| (elements / 32 / element.per_register()) as usize)
    }

    /// The registers of A, B and C, among the operands of its instruction.
    pub fn operands<T>(self, args: &[T]) -> [&[T]; 3] {
        let [in_a, in_b, ..] = self.registers();
        [&args[..in_a], &args[in_a..][..in_b], &args[in_a + in_b..]]
    }

    /// The registers of D, from those of A, B and C.
    pub fn compute<'a>(self, operands: [&[Expr<'a>]; 3]) -> Vec<Expr<'a>> {
        let all = (operands[0][0].builder).effect(Op::Matrix(self), &operands.concat());
        let result = |index| all.result(index, self.d.register());
        (0..self.registers()[3]).map(result).collect()
    }
}

/// One of the target's own matrix instructions, with operands in the target's own layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TileProduct {
    pub shape: MatrixShape,
    /// How many `I32` registers a lane has of A, of B, and of C and D.
    pub registers: [u8; 3],
}

impl TileProduct {
    /// The registers of A, B and C, among the operands of its instruction.
    pub fn operands<T>(self, args: &[T]) -> [&[T]; 3] {
        let [in_a, in_b, _] = self.registers.map(usize::from);
        [&args[..in_a], &args[in_a..][..in_b], &args[in_a + in_b..]]
    }
}
