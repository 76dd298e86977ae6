use ptx_ir::{Builder, Expr, Op, Type};

/// What [`Op::TargetValue`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The invocation's index in its workgroup, of which the low five bits are its lane. It comes
    /// first, as [`Op::THREAD_INDEX`].
    Invocation,
    /// The shared address of the first warp's part of the compiler's own memory.
    Scratch,
    /// The global address of what this block has spilled.
    Spilled,
}

impl Input {
    pub fn of(op: Op) -> Option<Self> {
        [Self::Invocation, Self::Scratch, Self::Spilled]
            .into_iter()
            .find(|&input| op == Op::TargetValue(input as u8))
    }

    pub fn read(self, b: &Builder) -> Expr<'_> {
        let ty = match self {
            Self::Spilled => Type::I64,
            _ => Type::I32,
        };
        b.op(Op::TargetValue(self as u8), ty, &[])
    }
}
