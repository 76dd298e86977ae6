//! `cublasLtMatrixTransform`.

use crate::arguments::{List, Untyped, address, scalar};
use crate::attributes::read;
use crate::layout::element;
use crate::problem::LayoutList;
use crate::types::{cublasLtPointerMode_t as Mode, *};
use crate::{Result, handle, require, support};
use cuda_types::CUstream;
use library_kernels::element::Real;
use library_kernels::scalar::Scalar;
use library_kernels::transform::{Stored, Transform};
use library_operations::{Queue, Workspace};

#[allow(clippy::too_many_arguments, reason = "they are the export's")]
pub fn transform(
    handle: cublasLtHandle_t,
    call: List<cublasLtMatrixTransformDescOpaque_t>,
    alpha: Untyped,
    a: Untyped,
    of_a: LayoutList,
    beta: Untyped,
    b: Untyped,
    of_b: LayoutList,
    c: Untyped,
    of_c: LayoutList,
    stream: cudaStream_t,
) -> Result {
    let (device, call, of_c) = (handle::device(handle)?, read(&call)?, read(&of_c)?);
    let scale = element(call.scale_type)?;
    let is_on_device = call.pointer_mode == Mode::CUBLASLT_POINTER_MODE_DEVICE;
    let is_on_host = call.pointer_mode == Mode::CUBLASLT_POINTER_MODE_HOST;
    support(is_on_device || is_on_host, "this pointer mode")?;
    let placed = |mut operand: Stored, pointer: &Untyped| {
        operand.matrix.address = address(pointer);
        let [stored, scale] = [operand.element(), scale];
        // Sums are made in the scale type, which must not lose the operand's kind of number.
        let holds_it = match scale.real.working() {
            Real::I32 => stored.real.working() == Real::I32,
            working => working == Real::F64 || stored.real != Real::F64,
        };
        support(
            holds_it && stored.complex == scale.complex,
            "this combination of types",
        )?;
        support(operand.plane == 0, "a matrix in planes").map(|()| operand)
    };
    require(!c.is_null(), "the pointer to C is null")?;
    let c = placed(of_c.describe(cublasOperation_t::CUBLAS_OP_N)?, &c)?;
    let term = |factor: Untyped, pointer: Untyped, layout: LayoutList, operation| {
        let factor = scalar(&factor, scale, is_on_device)?;
        let is_needed = is_on_host && !factor.is(0.0) && !c.matrix.is_empty();
        require(
            !(is_needed && pointer.is_null()),
            "a pointer to a matrix is null",
        )?;
        let absent = (
            Scalar {
                element: factor.element,
                ..Scalar::constant(0.0, scale)
            },
            c,
        );
        if pointer.is_null() {
            return Ok(absent);
        }
        let operand = placed(read(&layout)?.describe(operation)?, &pointer)?;
        require(
            operand.size() == c.size(),
            "the matrices' sizes do not agree",
        )?;
        Result::Ok((factor, operand))
    };
    let (alpha, a) = term(alpha, a, of_a, call.on_a)?;
    let (beta, b) = term(beta, b, of_b, call.on_b)?;
    let transform = Transform {
        operands: [a, b, c],
        scalars: [alpha, beta],
        batches: of_c.batches.into(),
    };
    launch(
        &Queue::new(device, CUstream(stream.0), Workspace::default()),
        &transform,
    )
}

pub fn launch(queue: &Queue, transform: &Transform) -> Result {
    if transform.operands[2].matrix.is_empty() || transform.batches == 0 {
        return Ok(());
    }
    queue.launch(&transform.launch())
}
