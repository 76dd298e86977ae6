//! A graph's tensors and operations, checked.

use super::attention;
use super::meaning::Meaning;
use super::node::Node;
use super::pointwise::{self, Pointwise};
use super::schema::{Attribute, Kind};
use crate::convolution::descriptor::{first_windows, windows};
use crate::error::Status;
use crate::layers::reduction::summary;
use crate::types::*;
use crate::{Error, Result, require, support};
use library_kernels::convolution::{Convolution, Direction, Window};
use library_kernels::element::Real;
use library_kernels::layers::arithmetic::Summary;
use library_kernels::tensor::Tensor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Device,
    /// It passes only between operations.
    Virtual,
    /// One number in the host's memory.
    Value,
}

/// The program's number for a tensor, and ours for one within the operation that makes it, or 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(pub i64, pub usize);

#[derive(Clone, Copy)]
pub struct Operand {
    pub id: Id,
    pub home: Home,
    /// With no address.
    pub layout: Tensor,
}

#[derive(Clone)]
pub struct Step {
    pub work: Work,
    pub inputs: Vec<Operand>,
    pub result: Operand,
}

impl Step {
    pub fn new(work: Work, inputs: &[Operand], result: Operand) -> Self {
        Self {
            work,
            inputs: inputs.into(),
            result,
        }
    }

    fn check_values(&self) -> Result {
        require(
            self.result.home != Home::Value,
            "an operation's result is passed by value",
        )?;
        let has_values = self.inputs.iter().any(|it| it.home == Home::Value);
        support(
            !has_values || matches!(self.work, Work::Pointwise(_)),
            "a tensor by value in this operation",
        )
    }
}

#[derive(Clone)]
pub enum Work {
    /// The inputs are the factors, and then the addend and the bias if it has them.
    Convolve(Box<Convolution>),
    Pointwise(Pointwise),
    Multiply,
    /// With a factor for the result.
    Reduce(Summary, f64),
    /// Reads the input's memory with the result's sizes and strides.
    Reshape,
    Concatenate {
        axis: usize,
    },
}

pub const SHAPE: Error = Error::invalid("the sizes of an operation's tensors do not agree");

pub fn require_shape(holds: bool) -> Result {
    holds.then_some(()).ok_or(SHAPE)
}

impl Operand {
    pub fn new(node: &Node) -> Result<Self> {
        let id = Id(node.integer(Attribute::CUDNN_ATTR_TENSOR_UNIQUE_ID)?, 0);
        let alignment = node.integer(Attribute::CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)?;
        require(alignment > 0, "the alignment is not positive")?;
        let sizes = node.integers(Attribute::CUDNN_ATTR_TENSOR_DIMENSIONS);
        let strides = node.integers(Attribute::CUDNN_ATTR_TENSOR_STRIDES);
        require(
            !sizes.is_empty() && sizes.len() == strides.len(),
            "a tensor lacks sizes or strides",
        )?;
        require(sizes.iter().all(|&it| it > 0), "a size is not positive")?;
        let flags = [
            Attribute::CUDNN_ATTR_TENSOR_IS_VIRTUAL,
            Attribute::CUDNN_ATTR_TENSOR_IS_BY_VALUE,
        ];
        let home = match flags.map(|it| node.integer(it) != Ok(0)) {
            [false, false] => Home::Device,
            [true, false] => Home::Virtual,
            [false, true] => Home::Value,
            [true, true] => return Err(Error::invalid("a virtual tensor is passed by value")),
        };
        let element = match cudnnDataType_t(node.member(Attribute::CUDNN_ATTR_TENSOR_DATA_TYPE)?) {
            // A program's truths are bits, but ours may be bytes.
            cudnnDataType_t::CUDNN_DATA_BOOLEAN if home == Home::Virtual => Real::I8,
            other => other.element()?,
        };
        let layout = Tensor::new(0, element, sizes, strides)?;
        support(
            node.integer(Attribute::CUDNN_ATTR_TENSOR_VECTOR_COUNT)? == 1
                && node.integer(Attribute::CUDNN_ATTR_TENSOR_REORDERING_MODE)? == 0
                && !node.has(Attribute::CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC),
            "a vectorised, reordered or ragged tensor",
        )?;
        support(
            home != Home::Value || layout.count() == 1,
            "an array that is passed by value",
        )?;
        let is_ours_to_lay_out = home == Home::Virtual && !is_dense(&layout);
        let layout = if is_ours_to_lay_out {
            Tensor::packed(0, element, sizes)?
        } else {
            layout
        };
        Ok(Self { id, home, layout })
    }

    fn of_node(node: &Node) -> Result<Self> {
        match node.meaning()? {
            Meaning::Tensor(operand) => *operand,
            _ => Err(Error::invalid("an operation's tensor is no tensor")),
        }
    }

    pub fn of(operation: &Node, attribute: Attribute) -> Result<Self> {
        Self::of_node(operation.node(attribute, Kind::CUDNN_BACKEND_TENSOR_DESCRIPTOR)?)
    }
}

/// Whether it has no gaps and no overlaps, with its dimensions in any order.
fn is_dense(tensor: &Tensor) -> bool {
    let axes = tensor.strides().iter().zip(tensor.sizes());
    let mut axes = Vec::from_iter(axes.filter(|axis| *axis.1 > 1));
    axes.sort();
    (axes.into_iter())
        .try_fold(1, |count, (&stride, &size)| {
            (stride == count).then_some(count * size)
        })
        .is_some()
}

pub fn is_float(element: Real) -> bool {
    matches!(element.working(), Real::F32 | Real::F64)
}

pub fn windows_of(descriptor: &Node) -> Result<Vec<Window>> {
    let count = descriptor.integer(Attribute::CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS)?;
    let lists = [
        Attribute::CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS,
        Attribute::CUDNN_ATTR_CONVOLUTION_POST_PADDINGS,
        Attribute::CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES,
        Attribute::CUDNN_ATTR_CONVOLUTION_DILATIONS,
    ]
    .map(|it| descriptor.integers(it));
    let agree = count > 0 && lists.iter().all(|it| it.len() as i64 == count);
    require(
        agree,
        "a convolution needs paddings, a stride and a dilation for each dimension",
    )?;
    let mode = descriptor.member(Attribute::CUDNN_ATTR_CONVOLUTION_CONV_MODE)?;
    require(mode <= 1, "the convolution's mode is invalid")?;
    windows(lists)
}

pub fn steps(operation: &Node) -> Result<Vec<Step>> {
    let steps = match operation.kind {
        Kind::CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR => attention::steps(operation)?,
        _ => vec![step(operation)?],
    };
    steps.iter().try_for_each(Step::check_values)?;
    Ok(steps)
}

fn step(operation: &Node) -> Result<Step> {
    match operation.kind {
        Kind::CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR => {
            convolution(operation, Direction::Forward)
        }
        Kind::CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR => {
            convolution(operation, Direction::DataGradient)
        }
        Kind::CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR => {
            convolution(operation, Direction::FilterGradient)
        }
        Kind::CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR => pointwise::step(operation),
        Kind::CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR => product(operation),
        Kind::CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR => reduction(operation),
        Kind::CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR => reshape(operation),
        Kind::CUDNN_BACKEND_OPERATION_CONCAT_DESCRIPTOR => concatenation(operation),
        _ => Err(Error::unsupported("this operation in a graph")
            .with(Status::NOT_SUPPORTED_GRAPH_PATTERN)),
    }
}

/// Joins the dimension of groups, which a convolution's tensors may have, with the next.
fn ungrouped(mut tensor: Tensor, groups: usize) -> Result<Tensor> {
    let [(outer, far), (inner, near)] =
        [groups, groups + 1].map(|at| (tensor.sizes[at], tensor.strides[at]));
    support(
        outer == 1 || inner == 1 || far == inner * near,
        "a gap between groups",
    )?;
    (tensor.sizes[groups + 1], tensor.strides[groups + 1]) =
        (outer * inner, if inner == 1 { far } else { near });
    let [sizes, strides] =
        [tensor.sizes(), tensor.strides()].map(|it| [&it[..groups], &it[groups + 1..]].concat());
    Ok(Tensor::new(0, tensor.element, &sizes, &strides)?)
}

fn convolution(operation: &Node, direction: Direction) -> Result<Step> {
    // Each direction's attributes have consecutive numbers: alpha, beta, the descriptor, w, x and y.
    let first = match direction {
        Direction::Forward => Attribute::CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
        Direction::DataGradient => Attribute::CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        Direction::FilterGradient => Attribute::CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
    };
    let [alpha, beta, descriptor, w, x, y] =
        std::array::from_fn(|at| Attribute(first.0 + at as u32));
    let descriptor = operation.node(descriptor, Kind::CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?;
    let [x, w, y] = [x, w, y].map(|it| Operand::of(operation, it));
    let (mut operands, windows) = ([x?, w?, y?], windows_of(descriptor)?);
    if operands
        .iter()
        .all(|it| it.layout.rank == windows.len() + 3)
    {
        for (operand, groups) in operands.iter_mut().zip([1, 0, 1]) {
            operand.layout = ungrouped(operand.layout, groups)?;
        }
    }
    require_shape(operands[0].layout.rank == windows.len() + 2)?;
    let mode = descriptor.member(Attribute::CUDNN_ATTR_CONVOLUTION_CONV_MODE)?;
    let convolution = Convolution {
        flips_filter: mode == cudnnConvolutionMode_t::CUDNN_CONVOLUTION.0,
        alpha: operation.real(alpha)?,
        beta: operation.real(beta)?,
        ..Convolution::new(
            direction,
            operands.map(|it| it.layout),
            first_windows(&windows)?,
        )
    };
    convolution.check()?;
    let [x, w, y] = operands;
    let (inputs, result) = match direction {
        Direction::Forward => ([x, w], y),
        Direction::DataGradient => ([y, w], x),
        Direction::FilterGradient => ([x, y], w),
    };
    require_floats(
        descriptor,
        Attribute::CUDNN_ATTR_CONVOLUTION_COMP_TYPE,
        &operands,
    )?;
    support(
        convolution.beta == 0.0 || result.home == Home::Device,
        "adding to a virtual tensor",
    )?;
    Ok(Step::new(
        Work::Convolve(Box::new(convolution)),
        &inputs,
        result,
    ))
}

/// We compute in the precision of the tensors, which must not be less than is asked for.
fn require_floats(descriptor: &Node, computed: Attribute, operands: &[Operand]) -> Result {
    let computed = cudnnDataType_t(descriptor.member(computed)?).element()?;
    let suits = |it: &Operand| {
        is_float(it.layout.element) && it.layout.element.working() == computed.working()
    };
    support(operands.iter().all(suits), "this operation on these types")
}

fn product(operation: &Node) -> Result<Step> {
    let descriptor = operation.node(
        Attribute::CUDNN_ATTR_OPERATION_MATMUL_DESC,
        Kind::CUDNN_BACKEND_MATMUL_DESCRIPTOR,
    )?;
    let a = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_MATMUL_ADESC)?;
    let b = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_MATMUL_BDESC)?;
    let result = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_MATMUL_CDESC)?;
    let (([left, right, whole], rank), ranks) = (
        ([a, b, result].map(|it| it.layout.sizes), result.layout.rank),
        [a, b].map(|it| it.layout.rank),
    );
    require_shape(rank >= 2 && ranks == [rank; 2])?;
    let (rows, columns) = (rank - 2, rank - 1);
    require_shape(
        [left[rows], left[columns], right[columns]] == [whole[rows], right[rows], whole[columns]],
    )?;
    // A factor with fewer matrices serves a run of the results with each, as in grouped attention.
    require_shape((0..rows).all(|at| whole[at] % left[at] == 0 && whole[at] % right[at] == 0))?;
    let overrides = [
        Attribute::CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC,
        Attribute::CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC,
        Attribute::CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC,
        Attribute::CUDNN_ATTR_OPERATION_MATMUL_IRREGULARLY_STRIDED_BATCH_COUNT,
    ];
    support(
        !overrides.iter().any(|&it| operation.has(it)),
        "a batch of products of several sizes",
    )?;
    require_floats(
        descriptor,
        Attribute::CUDNN_ATTR_MATMUL_COMP_TYPE,
        &[a, b, result],
    )?;
    Ok(Step::new(Work::Multiply, &[a, b], result))
}

fn reduction(operation: &Node) -> Result<Step> {
    let descriptor = operation.node(
        Attribute::CUDNN_ATTR_OPERATION_REDUCTION_DESC,
        Kind::CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
    )?;
    let x = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_REDUCTION_XDESC)?;
    let result = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_REDUCTION_YDESC)?;
    require_shape(x.layout.rank == result.layout.rank)?;
    let reduces_whole_axes = result.layout.broadcast_like(&x.layout).is_some();
    support(reduces_whole_axes, "reducing a part of a dimension")?;
    require_floats(
        descriptor,
        Attribute::CUDNN_ATTR_REDUCTION_COMP_TYPE,
        &[x, result],
    )?;
    let operator = descriptor.member(Attribute::CUDNN_ATTR_REDUCTION_OPERATOR)?;
    let is_mean = operator == cudnnReduceTensorOp_t::CUDNN_REDUCE_TENSOR_AVG.0;
    let share = result.layout.count() as f64 / x.layout.count() as f64;
    Ok(Step::new(
        Work::Reduce(summary(operator)?, if is_mean { share } else { 1.0 }),
        &[x],
        result,
    ))
}

fn reshape(operation: &Node) -> Result<Step> {
    let x = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_RESHAPE_XDESC)?;
    let result = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_RESHAPE_YDESC)?;
    require_shape(x.layout.count() == result.layout.count())?;
    support(
        is_dense(&x.layout) && is_dense(&result.layout),
        "reshaping a tensor with gaps",
    )?;
    support(
        [x, result].iter().all(|it| is_float(it.layout.element)),
        "reshaping integers",
    )?;
    Ok(Step::new(Work::Reshape, &[x], result))
}

fn concatenation(operation: &Node) -> Result<Step> {
    let inputs = operation.nodes(Attribute::CUDNN_ATTR_OPERATION_CONCAT_INPUT_DESCS);
    let inputs: Vec<_> = inputs
        .iter()
        .map(|it| Operand::of_node(it))
        .collect::<Result<_>>()?;
    let result = Operand::of(
        operation,
        Attribute::CUDNN_ATTR_OPERATION_CONCAT_OUTPUT_DESC,
    )?;
    let axis = operation.integer(Attribute::CUDNN_ATTR_OPERATION_CONCAT_AXIS)? as usize;
    require(axis < result.layout.rank, "the result has no such axis")?;
    let across = |it: &Operand| it.layout.sliced(axis, 0, 1, 1).sizes;
    require_shape(inputs.iter().all(|it| across(it) == across(&result)))?;
    let length = inputs
        .iter()
        .fold(0_i64, |sum, it| sum.saturating_add(it.layout.sizes[axis]));
    require_shape(length == result.layout.sizes[axis])?;
    support(
        inputs
            .iter()
            .chain([&result])
            .all(|it| is_float(it.layout.element)),
        "concatenating integers",
    )?;
    let is_in_place = operation.has(Attribute::CUDNN_ATTR_OPERATION_CONCAT_INPLACE_INDEX);
    support(
        !is_in_place || result.home == Home::Virtual,
        "concatenating in place",
    )?;
    Ok(Step::new(Work::Concatenate { axis }, &inputs, result))
}
