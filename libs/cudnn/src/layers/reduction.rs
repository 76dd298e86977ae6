//! Reductions of tensors.

use super::{KeepsNan, blend, pick, pointer, repeats_to};
use crate::arguments::{Address, Out, Scale};
use crate::descriptor::{Shared, descriptors};
use crate::handle::Handle;
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Result, require, support};
use library_kernels::layers::arithmetic::{Summarise, Summary};
use library_operations::Queue;

#[derive(Clone, Copy, Default)]
pub struct ReductionDescriptor {
    operator: u32,
    precision: u32,
    nans: KeepsNan,
    has_indices: bool,
    index_type: u32,
}

descriptors!(cudnnReduceTensorDescriptor_t => ReductionDescriptor);

pub fn summary(operator: u32) -> Result<Summary> {
    use Summary::*;
    let all = [
        Sum,
        Product,
        Min,
        Max,
        MaxMagnitude,
        Sum,
        SumOfMagnitudes,
        Length,
        ProductOfNonzeros,
    ];
    pick(operator, all, "the reduction is invalid")
}

impl ReductionDescriptor {
    fn index_bytes(&self, result: TensorDescriptor) -> Result<usize> {
        Ok(usize::from(self.has_indices) * result.layout()?.count() as usize * size_of::<u32>())
    }
}

pub fn set(
    place: Shared<cudnnReduceTensorDescriptor_t>,
    operator: cudnnReduceTensorOp_t,
    precision: cudnnDataType_t,
    nans: KeepsNan,
    indices: cudnnReduceTensorIndices_t,
    index_type: cudnnIndicesType_t,
) -> Result {
    let descriptor = ReductionDescriptor {
        operator: operator.0,
        precision: precision.0,
        nans,
        has_indices: pick(indices.0, [false, true], "the kind of indices is invalid")?,
        index_type: index_type.0,
    };
    summary(descriptor.operator)?;
    precision.element()?;
    place.set(descriptor)
}

pub fn get(
    descriptor: ReductionDescriptor,
    operator: Out<cudnnReduceTensorOp_t>,
    precision: Out<cudnnDataType_t>,
    nans: Out<cudnnNanPropagation_t>,
    indices: Out<cudnnReduceTensorIndices_t>,
    index_type: Out<cudnnIndicesType_t>,
) -> Result {
    operator.set(cudnnReduceTensorOp_t(descriptor.operator))?;
    precision.set(cudnnDataType_t(descriptor.precision))?;
    nans.set(descriptor.nans.name())?;
    indices.set(cudnnReduceTensorIndices_t(descriptor.has_indices.into()))?;
    index_type.set(cudnnIndicesType_t(descriptor.index_type))
}

pub fn index_bytes(
    _: Handle,
    descriptor: ReductionDescriptor,
    _: TensorDescriptor,
    of_c: TensorDescriptor,
    place: Out<usize>,
) -> Result {
    place.set(descriptor.index_bytes(of_c)?)
}

pub fn workspace_bytes(
    queue: Queue,
    _: ReductionDescriptor,
    of_a: TensorDescriptor,
    of_c: TensorDescriptor,
    place: Out<usize>,
) -> Result {
    let (a, c) = (of_a.layout()?, of_c.layout()?);
    repeats_to(c, a)?;
    place.set(queue.reduction_bytes(a, c))
}

pub fn reduce(
    handle: Handle,
    descriptor: ReductionDescriptor,
    indices: Address,
    index_bytes: usize,
    workspace: Address,
    workspace_bytes: usize,
    alpha: Scale,
    of_a: TensorDescriptor,
    a: Address,
    beta: Scale,
    of_c: TensorDescriptor,
    c: Address,
) -> Result {
    let (a, c, summary) = (of_a.at(a)?, of_c.at(c)?, summary(descriptor.operator)?);
    repeats_to(c, a)?;
    let how = Summarise {
        summary,
        keeps_nan: descriptor.nans.0,
        has_positions: descriptor.has_indices && summary.is_choice(),
    };
    if how.has_positions {
        let are_words = descriptor.index_type == cudnnIndicesType_t::CUDNN_32BIT_INDICES.0;
        support(are_words, "an index of other than 32 bits")?;
        pointer(indices)?;
        require(
            index_bytes >= descriptor.index_bytes(of_c)?,
            "the indices have too little room",
        )?;
    }
    let [mut alpha, beta] = blend(alpha, beta, c)?;
    if descriptor.operator == cudnnReduceTensorOp_t::CUDNN_REDUCE_TENSOR_AVG.0 {
        alpha /= (a.count() / c.count()) as f64;
    }
    let queue = handle.queue(workspace, workspace_bytes)?;
    Ok(queue.summarise(how, a, c, [alpha, beta], indices.0)?)
}
