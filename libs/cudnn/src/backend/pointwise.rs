//! A graph's pointwise operations.

use super::node::Node;
use super::operations::{Home, Operand, Step, Work, is_float, require_shape};
use super::schema::{Attribute, Kind};
use crate::types::{cudnnDataType_t, cudnnPointwiseMode_t as Mode};
use crate::{Error, Result, require, support};
use library_kernels::element::Real;
use library_kernels::pointwise::Function;

#[derive(Clone, Copy)]
pub struct Pointwise {
    pub function: Function,
    pub working: Real,
    /// Factors for the first two inputs.
    pub scales: [f64; 2],
    pub coefficients: [f64; 3],
    /// Along which it gives each element's index, in place of its input.
    pub indexed_axis: Option<usize>,
}

fn function(mode: Mode, keeps_nan: bool) -> Result<Function> {
    use Function::*;
    Ok(match mode {
        Mode::CUDNN_POINTWISE_ADD => Add,
        Mode::CUDNN_POINTWISE_ADD_SQUARE => AddSquare,
        Mode::CUDNN_POINTWISE_SUB => Subtract,
        Mode::CUDNN_POINTWISE_MUL => Multiply,
        Mode::CUDNN_POINTWISE_DIV => Divide,
        Mode::CUDNN_POINTWISE_MIN => Min { keeps_nan },
        Mode::CUDNN_POINTWISE_MAX => Max { keeps_nan },
        Mode::CUDNN_POINTWISE_POW => Power,
        Mode::CUDNN_POINTWISE_IDENTITY | Mode::CUDNN_POINTWISE_GEN_INDEX => Identity,
        Mode::CUDNN_POINTWISE_ABS => Magnitude,
        Mode::CUDNN_POINTWISE_NEG => Negate,
        Mode::CUDNN_POINTWISE_CEIL => Ceiling,
        Mode::CUDNN_POINTWISE_FLOOR => Floor,
        Mode::CUDNN_POINTWISE_EXP => Exp,
        Mode::CUDNN_POINTWISE_LOG => Ln,
        Mode::CUDNN_POINTWISE_SQRT => Root,
        Mode::CUDNN_POINTWISE_RSQRT => ReciprocalRoot,
        Mode::CUDNN_POINTWISE_RECIPROCAL => Reciprocal,
        Mode::CUDNN_POINTWISE_SIN => Sine,
        Mode::CUDNN_POINTWISE_COS => Cosine,
        Mode::CUDNN_POINTWISE_TAN => Tangent,
        Mode::CUDNN_POINTWISE_ERF => Erf,
        Mode::CUDNN_POINTWISE_RELU_FWD | Mode::CUDNN_POINTWISE_RELU_BWD => Relu { keeps_nan },
        Mode::CUDNN_POINTWISE_TANH_FWD | Mode::CUDNN_POINTWISE_TANH_BWD => Tanh,
        Mode::CUDNN_POINTWISE_SIGMOID_FWD | Mode::CUDNN_POINTWISE_SIGMOID_BWD => Sigmoid,
        Mode::CUDNN_POINTWISE_ELU_FWD | Mode::CUDNN_POINTWISE_ELU_BWD => Elu,
        Mode::CUDNN_POINTWISE_GELU_FWD | Mode::CUDNN_POINTWISE_GELU_BWD => Gelu,
        Mode::CUDNN_POINTWISE_SOFTPLUS_FWD | Mode::CUDNN_POINTWISE_SOFTPLUS_BWD => Softplus,
        Mode::CUDNN_POINTWISE_SWISH_FWD | Mode::CUDNN_POINTWISE_SWISH_BWD => Swish,
        Mode::CUDNN_POINTWISE_GELU_APPROX_TANH_FWD | Mode::CUDNN_POINTWISE_GELU_APPROX_TANH_BWD => {
            GeluByTanh
        }
        Mode::CUDNN_POINTWISE_CMP_EQ => Equal,
        Mode::CUDNN_POINTWISE_CMP_NEQ => Unequal,
        Mode::CUDNN_POINTWISE_CMP_GT => Above,
        Mode::CUDNN_POINTWISE_CMP_GE => AtLeast,
        Mode::CUDNN_POINTWISE_CMP_LT => Below,
        Mode::CUDNN_POINTWISE_CMP_LE => AtMost,
        Mode::CUDNN_POINTWISE_LOGICAL_AND => And,
        Mode::CUDNN_POINTWISE_LOGICAL_OR => Or,
        Mode::CUDNN_POINTWISE_LOGICAL_NOT => Not,
        Mode::CUDNN_POINTWISE_BINARY_SELECT => Select,
        _ => return Err(Error::unsupported("this pointwise mode")),
    })
}

fn coefficients(descriptor: &Node, function: Function) -> Result<[f64; 3]> {
    let attributes: &[Attribute] = match function {
        Function::Relu { .. } => &[
            Attribute::CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP,
            Attribute::CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP,
            Attribute::CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE,
        ],
        Function::Elu => &[Attribute::CUDNN_ATTR_POINTWISE_ELU_ALPHA],
        Function::Softplus => &[Attribute::CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA],
        Function::Swish => &[Attribute::CUDNN_ATTR_POINTWISE_SWISH_BETA],
        _ => &[],
    };
    let mut all = [0.0; 3];
    for (place, &attribute) in all.iter_mut().zip(attributes) {
        *place = descriptor.real(attribute)?;
    }
    Ok(all)
}

/// The type in which it computes. A truth or an index is computed in that of the inputs.
fn working(descriptor: &Node, inputs: &[Operand]) -> Result<Real> {
    let has = |test: fn(Real) -> bool| inputs.iter().any(|it| test(it.layout.element));
    Ok(
        match cudnnDataType_t(descriptor.member(Attribute::CUDNN_ATTR_POINTWISE_MATH_PREC)?) {
            _ if has(|it| it == Real::F64) => Real::F64,
            cudnnDataType_t::CUDNN_DATA_BOOLEAN if has(is_float) => Real::F32,
            cudnnDataType_t::CUDNN_DATA_BOOLEAN => Real::I64,
            other => other.element()?.working(),
        },
    )
}

pub fn step(operation: &Node) -> Result<Step> {
    let descriptor = operation.node(
        Attribute::CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
        Kind::CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
    )?;
    let mode = Mode(descriptor.member(Attribute::CUDNN_ATTR_POINTWISE_MODE)?);
    let function = function(
        mode,
        descriptor.member(Attribute::CUDNN_ATTR_POINTWISE_NAN_PROPAGATION)? != 0,
    )?;
    let gradients = Mode::CUDNN_POINTWISE_RELU_BWD.0..=Mode::CUDNN_POINTWISE_GELU_APPROX_TANH_BWD.0;
    let is_gradient = gradients.contains(&mode.0);
    let (inputs, result) = match is_gradient {
        true => (
            &[
                Attribute::CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                Attribute::CUDNN_ATTR_OPERATION_POINTWISE_DYDESC,
            ][..],
            Attribute::CUDNN_ATTR_OPERATION_POINTWISE_DXDESC,
        ),
        false => (
            &[
                Attribute::CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                Attribute::CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                Attribute::CUDNN_ATTR_OPERATION_POINTWISE_TDESC,
            ][..function.inputs()],
            Attribute::CUDNN_ATTR_OPERATION_POINTWISE_YDESC,
        ),
    };
    let mut inputs: Vec<_> = inputs
        .iter()
        .map(|&it| Operand::of(operation, it))
        .collect::<Result<_>>()?;
    let result = Operand::of(operation, result)?;
    let fits = |it: &Operand| {
        it.layout.rank == result.layout.rank && it.layout.broadcast_like(&result.layout).is_some()
    };
    require_shape(inputs.iter().all(|it| it.home == Home::Value || fits(it)))?;
    let mut indexed_axis = None;
    if mode == Mode::CUDNN_POINTWISE_GEN_INDEX {
        let axis = descriptor.integer(Attribute::CUDNN_ATTR_POINTWISE_AXIS)? as usize;
        require(axis < result.layout.rank, "the result has no such axis")?;
        (indexed_axis, inputs) = (Some(axis), Vec::new());
    }
    let working = working(descriptor, &inputs)?;
    let scales = [
        operation.real(Attribute::CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1)?,
        operation.real(Attribute::CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2)?,
    ];
    let is_scaled = scales.iter().take(inputs.len().max(1)).any(|&it| it != 1.0);
    support(
        !is_scaled || (is_float(working) && !is_gradient),
        "factors in this pointwise operation",
    )?;
    support(function.takes(working), "this pointwise mode in this type")?;
    let pointwise = Pointwise {
        function,
        working,
        scales,
        coefficients: coefficients(descriptor, function)?,
        indexed_axis,
    };
    Ok(Step::new(Work::Pointwise(pointwise), &inputs, result))
}
