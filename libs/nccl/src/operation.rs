//! What a rank can ask of its communicator.

use crate::reduction::Reduction;
pub use nccl_ucx::Span;

/// The number in a variant is the root, or the peer.
#[derive(Clone, Copy)]
pub enum Kind {
    AllReduce(Reduction),
    Reduce(Reduction, usize),
    ReduceScatter(Reduction),
    AllGather,
    AllToAll,
    Broadcast(usize),
    Gather(usize),
    Scatter(usize),
    Send(usize),
    Receive(usize),
}

/// What a rank multiplies its input by, before a sum.
#[derive(Clone, Copy)]
pub enum Weight {
    Value([u8; 8]),
    /// It is read when the operation runs.
    At(Span),
}

/// A span that this rank does not use is empty.
#[derive(Clone, Copy)]
pub struct Operation {
    pub kind: Kind,
    pub input: Span,
    pub output: Span,
    pub weight: Option<Weight>,
}

impl Operation {
    pub fn new(kind: Kind, input: Span, output: Span) -> Self {
        Self {
            kind,
            input,
            output,
            weight: None,
        }
    }

    /// Whether a rank that is alone has only to copy its input.
    pub fn is_copy_when_alone(&self) -> bool {
        self.weight.is_none() && !matches!(self.kind, Kind::Send(_) | Kind::Receive(_))
    }
}
