//! Checks the arguments of collectives, sends and receives.

use crate::arguments::Buffer;
use crate::communicator::{Communicator, Place};
use crate::group;
use crate::launch::Call;
use crate::operation::{Kind, Operation, Span, Weight};
use crate::reduction::{DataType, Operator, Reduction};
use crate::status::{Result, Status};
use crate::types::ncclRedOp_t;
use cuda_types::CUstream;
use std::sync::Arc;

/// What all calls have in common.
struct Request {
    communicator: Arc<Communicator>,
    place: Place,
    stream: CUstream,
    count: usize,
    ty: DataType,
    weight: Option<Weight>,
}

impl Request {
    fn new(
        count: usize,
        ty: DataType,
        communicator: Arc<Communicator>,
        stream: CUstream,
    ) -> Result<Self> {
        Ok(Self {
            place: communicator.place()?,
            communicator,
            stream,
            count,
            ty,
            weight: None,
        })
    }

    fn rank(&self, rank: i32) -> Result<usize> {
        Status::InvalidArgument
            .unless((rank as usize) < self.place.size, "there is no such rank")?;
        Ok(rank as usize)
    }

    /// The root, and 1 if that is this rank, else 0.
    fn root(&self, root: i32) -> Result<(usize, usize)> {
        self.rank(root)
            .map(|root| (root, usize::from(root == self.place.rank)))
    }

    fn reduction(&mut self, number: ncclRedOp_t) -> Result<Reduction> {
        let operator = match number {
            ncclRedOp_t::ncclSum => Operator::Sum,
            ncclRedOp_t::ncclProd => Operator::Product,
            ncclRedOp_t::ncclMax => Operator::Greatest,
            ncclRedOp_t::ncclMin => Operator::Least,
            ncclRedOp_t::ncclAvg => Operator::Average,
            _ => {
                let made = self.communicator.weights.lock().get(&number.0).copied();
                self.weight = made.filter(|it| it.0 == self.ty.number).map(|it| it.1);
                Status::InvalidArgument.unless(
                    self.weight.is_some(),
                    "there is no such reduction for this type",
                )?;
                Operator::Sum
            }
        };
        Ok(Reduction {
            operator,
            ty: self.ty,
        })
    }

    fn span(&self, (Buffer(address), times): (Buffer, usize)) -> Result<Span> {
        let bytes = self.count.saturating_mul(self.ty.bytes * times);
        let fits = isize::try_from(bytes).is_ok() && address.checked_add(bytes as u64).is_some();
        Status::InvalidArgument.unless(fits, "the count is too large")?;
        Status::InvalidArgument.unless(address != 0 || bytes == 0, "a buffer is null")?;
        Ok(Span { address, bytes })
    }

    /// Each buffer comes with how many times it holds the count.
    fn submit(self, kind: Kind, input: (Buffer, usize), output: (Buffer, usize)) -> Result {
        let operation = Operation {
            weight: self.weight,
            ..Operation::new(kind, self.span(input)?, self.span(output)?)
        };
        if self.count == 0 {
            return Ok(());
        }
        group::add_call(Call {
            communicator: self.communicator,
            stream: self.stream,
            operation,
        })
    }
}

pub fn all_reduce(
    input: Buffer,
    output: Buffer,
    count: usize,
    ty: DataType,
    operator: ncclRedOp_t,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let mut request = Request::new(count, ty, on, stream)?;
    let kind = Kind::AllReduce(request.reduction(operator)?);
    request.submit(kind, (input, 1), (output, 1))
}

#[allow(clippy::too_many_arguments, reason = "they are NCCL's")]
pub fn reduce(
    input: Buffer,
    output: Buffer,
    count: usize,
    ty: DataType,
    operator: ncclRedOp_t,
    root: i32,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let mut request = Request::new(count, ty, on, stream)?;
    let ((root, is_own), reduction) = (request.root(root)?, request.reduction(operator)?);
    request.submit(Kind::Reduce(reduction, root), (input, 1), (output, is_own))
}

pub fn reduce_scatter(
    input: Buffer,
    output: Buffer,
    count: usize,
    ty: DataType,
    operator: ncclRedOp_t,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let mut request = Request::new(count, ty, on, stream)?;
    let (kind, size) = (
        Kind::ReduceScatter(request.reduction(operator)?),
        request.place.size,
    );
    request.submit(kind, (input, size), (output, 1))
}

pub fn all_gather(
    input: Buffer,
    output: Buffer,
    count: usize,
    ty: DataType,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let size = on.place()?.size;
    Request::new(count, ty, on, stream)?.submit(Kind::AllGather, (input, 1), (output, size))
}

pub fn all_to_all(
    input: Buffer,
    output: Buffer,
    count: usize,
    ty: DataType,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let size = on.place()?.size;
    Request::new(count, ty, on, stream)?.submit(Kind::AllToAll, (input, size), (output, size))
}

pub fn broadcast(
    input: Buffer,
    output: Buffer,
    count: usize,
    ty: DataType,
    root: i32,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let request = Request::new(count, ty, on, stream)?;
    let (root, is_own) = request.root(root)?;
    request.submit(Kind::Broadcast(root), (input, is_own), (output, 1))
}

pub fn broadcast_in_place(
    buffer: Buffer,
    count: usize,
    ty: DataType,
    root: i32,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    broadcast(buffer, buffer, count, ty, root, on, stream)
}

pub fn gather(
    input: Buffer,
    output: Buffer,
    count: usize,
    ty: DataType,
    root: i32,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let request = Request::new(count, ty, on, stream)?;
    let ((root, is_own), size) = (request.root(root)?, request.place.size);
    request.submit(Kind::Gather(root), (input, 1), (output, is_own * size))
}

pub fn scatter(
    input: Buffer,
    output: Buffer,
    count: usize,
    ty: DataType,
    root: i32,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let request = Request::new(count, ty, on, stream)?;
    let ((root, is_own), size) = (request.root(root)?, request.place.size);
    request.submit(Kind::Scatter(root), (input, is_own * size), (output, 1))
}

pub fn send(
    input: Buffer,
    count: usize,
    ty: DataType,
    peer: i32,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let request = Request::new(count, ty, on, stream)?;
    let kind = Kind::Send(request.rank(peer)?);
    request.submit(kind, (input, 1), (input, 0))
}

pub fn receive(
    output: Buffer,
    count: usize,
    ty: DataType,
    peer: i32,
    on: Arc<Communicator>,
    stream: CUstream,
) -> Result {
    let request = Request::new(count, ty, on, stream)?;
    let kind = Kind::Receive(request.rank(peer)?);
    request.submit(kind, (output, 0), (output, 1))
}
