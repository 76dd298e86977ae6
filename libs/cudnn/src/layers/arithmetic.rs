//! Copies of tensors, and arithmetic on them.

use super::{KeepsNan, blend, pick, repeats_to, same_sizes, same_type};
use crate::Result;
use crate::arguments::{Address, List, Out, Scale};
use crate::descriptor::{Shared, descriptors};
use crate::tensor::TensorDescriptor;
use crate::types::*;
use library_kernels::element::Real;
use library_kernels::layers::arithmetic::{Operate, Operator};
use library_kernels::sweep::{Output, Sweep};
use library_operations::Queue;
use std::ffi::c_void;

pub fn transform(
    queue: Queue,
    alpha: Scale,
    of_x: TensorDescriptor,
    x: Address,
    beta: Scale,
    of_y: TensorDescriptor,
    y: Address,
) -> Result {
    let (x, y) = (of_x.at(x)?, of_y.at(y)?);
    same_sizes(&[x, y])?;
    Ok(queue.assign(x, y, blend(alpha, beta, y)?)?)
}

pub fn add(
    queue: Queue,
    alpha: Scale,
    of_a: TensorDescriptor,
    a: Address,
    beta: Scale,
    of_c: TensorDescriptor,
    c: Address,
) -> Result {
    let (a, c) = (of_a.at(a)?, of_c.at(c)?);
    repeats_to(a, c)?;
    same_type(&[a, c])?;
    Ok(queue.assign(a, c, blend(alpha, beta, c)?)?)
}

pub fn scale(queue: Queue, of_y: TensorDescriptor, y: Address, alpha: Scale) -> Result {
    let y = of_y.at(y)?;
    Ok(queue.assign(y, y, [alpha.value(y.element)?, 0.0])?)
}

/// The number of this type at a place in the host's memory.
pub fn read_number(place: &List<c_void>, real: Real) -> Result<f64> {
    let bytes = place.bytes(real.bytes() as usize)?;
    // SAFETY: those are the bytes of one such number.
    Ok(unsafe { real.plain().read(bytes.as_ptr() as u64) }[0])
}

pub fn set(queue: Queue, of_y: TensorDescriptor, y: Address, value: List<c_void>) -> Result {
    let y = of_y.at(y)?;
    Ok(queue.fill_tensor(y, read_number(&value, y.element)?)?)
}

#[derive(Clone, Copy, Default)]
pub struct OperatorDescriptor {
    operator: u32,
    precision: u32,
    nans: KeepsNan,
}

descriptors!(cudnnOpTensorDescriptor_t => OperatorDescriptor);

fn operator(value: u32) -> Result<Operator> {
    use Operator::*;
    pick(
        value,
        [Add, Multiply, Min, Max, SquareRoot, Not],
        "the operator is invalid",
    )
}

pub fn set_operator(
    place: Shared<cudnnOpTensorDescriptor_t>,
    name: cudnnOpTensorOp_t,
    precision: cudnnDataType_t,
    nans: KeepsNan,
) -> Result {
    operator(name.0)?;
    precision.element()?;
    place.set(OperatorDescriptor {
        operator: name.0,
        precision: precision.0,
        nans,
    })
}

pub fn get_operator(
    descriptor: OperatorDescriptor,
    name: Out<cudnnOpTensorOp_t>,
    precision: Out<cudnnDataType_t>,
    nans: Out<cudnnNanPropagation_t>,
) -> Result {
    name.set(cudnnOpTensorOp_t(descriptor.operator))?;
    precision.set(cudnnDataType_t(descriptor.precision))?;
    nans.set(descriptor.nans.name())
}

pub fn operate(
    queue: Queue,
    descriptor: OperatorDescriptor,
    alpha_of_a: Scale,
    of_a: TensorDescriptor,
    a: Address,
    alpha_of_b: Scale,
    of_b: Option<TensorDescriptor>,
    b: Address,
    beta: Scale,
    of_c: TensorDescriptor,
    c: Address,
) -> Result {
    let (operator, keeps_nan, c) = (
        operator(descriptor.operator)?,
        descriptor.nans.0,
        of_c.at(c)?,
    );
    let mut sweep = Sweep::over(
        Operate {
            operator,
            keeps_nan,
        },
        c,
    );
    let terms = [
        (alpha_of_a, of_a, a),
        (alpha_of_b, of_b.unwrap_or_default(), b),
    ];
    for (alpha, descriptor, address) in terms.into_iter().take(2 - usize::from(operator.is_unary()))
    {
        let term = descriptor.at(address)?;
        repeats_to(term, c)?;
        sweep = sweep.inputs([term]).numbers([alpha.value(c.element)?]);
    }
    Ok(queue.sweep(sweep.output(Output::blended(c, [1.0, beta.value(c.element)?])))?)
}
