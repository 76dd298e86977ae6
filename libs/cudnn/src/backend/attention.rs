//! The forward pass of attention as one operation, which we spell out in others.

use super::node::Node;
use super::operations::{Home, Id, Operand, Step, Work, require_shape};
use super::pointwise::Pointwise;
use super::schema::Attribute;
use crate::{Result, support};
use library_kernels::element::Real;
use library_kernels::layers::arithmetic::Summary;
use library_kernels::pointwise::Function;
use library_kernels::tensor::Tensor;

/// The tensors go by batch, head, position and then depth.
pub fn steps(operation: &Node) -> Result<Vec<Step>> {
    let masks_and_pages = Attribute::CUDNN_ATTR_OPERATION_SDPA_FWD_BLOCK_MASK_DESC.0..;
    let is_plain = operation.attributes.range(masks_and_pages).next().is_none();
    support(is_plain, "attention with masks, pages or lengths")?;
    let q = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC)?;
    let mut k = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC)?;
    let v = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC)?;
    let o = Operand::of(operation, Attribute::CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC)?;
    let optional = |it| {
        operation
            .has(it)
            .then(|| Operand::of(operation, it))
            .transpose()
    };
    let scale = optional(Attribute::CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC)?;
    let statistics = optional(Attribute::CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC)?;

    let ([batch, heads, queries, depth, ..], keys) = (q.layout.sizes, k.layout.sizes[2]);
    let (all, each) = ([batch, heads, queries, keys], [batch, heads, queries, 1]);
    let is_shared = |it: &Operand| {
        it.layout.rank == 4 && batch % it.layout.sizes[0] == 0 && heads % it.layout.sizes[1] == 0
    };
    require_shape(
        [q, k, v].iter().all(is_shared)
            && [k.layout.sizes[3], v.layout.sizes[2]] == [depth, keys]
            && o.layout.sizes() == [batch, heads, queries, v.layout.sizes[3]]
            && scale.is_none_or(|it| it.layout.count() == 1)
            && statistics.is_none_or(|it| it.layout.sizes() == each),
    )?;
    let is_single = |it: &Operand| it.layout.element.working() == Real::F32;
    support(
        [q, k, v, o].iter().all(is_single),
        "attention on these types",
    )?;
    k.layout = k.layout.transposed(2, 3);

    let mut steps = Vec::new();
    let mut make = |work, inputs: &[Operand], sizes: [i64; 4], element| {
        let result = Operand {
            id: Id(o.id.0, steps.len() + 1),
            home: Home::Virtual,
            layout: Tensor::packed(0, element, &sizes)?,
        };
        steps.push(Step::new(work, inputs, result));
        Result::Ok(result)
    };
    let mut scores = make(Work::Multiply, &[q, k], all, Real::F32)?;
    if let Some(scale) = scale {
        scores = make(apply(Function::Multiply), &[scores, scale], all, Real::F32)?;
    }
    let most = make(Work::Reduce(Summary::Max, 1.0), &[scores], each, Real::F32)?;
    let lowered = make(apply(Function::Subtract), &[scores, most], all, Real::F32)?;
    let powers = make(apply(Function::Exp), &[lowered], all, Real::F32)?;
    let sum = make(Work::Reduce(Summary::Sum, 1.0), &[powers], each, Real::F32)?;
    let weights = make(
        apply(Function::Divide),
        &[powers, sum],
        all,
        v.layout.element,
    )?;
    if let Some(statistics) = statistics {
        let logarithm = make(apply(Function::Ln), &[sum], each, Real::F32)?;
        steps.push(Step::new(
            apply(Function::Add),
            &[logarithm, most],
            statistics,
        ));
    }
    steps.push(Step::new(Work::Multiply, &[weights, v], o));
    Ok(steps)
}

fn apply(function: Function) -> Work {
    Work::Pointwise(Pointwise {
        function,
        working: Real::F32,
        scales: [1.0; 2],
        coefficients: [0.0; 3],
        indexed_axis: None,
    })
}
