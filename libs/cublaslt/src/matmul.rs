//! `cublasLtMatmul`.

use crate::arguments::{List, Untyped, address, scalar};
use crate::epilogue::view;
use crate::problem::{LayoutList, Problem};
use crate::types::{cublasLtPointerMode_t as Mode, *};
use crate::{Result, algorithms, handle, log, require};
use cuda_types::CUstream;
use library_kernels::matrix::Matrix;
use library_kernels::product::Product;
use library_kernels::scalar::Scalar;
use library_kernels::transform::{Stored, Transform};
use library_operations::{Queue, Scratch, Workspace};

#[allow(clippy::too_many_arguments, reason = "they are the export's")]
pub fn matmul(
    handle: cublasLtHandle_t,
    call: List<cublasLtMatmulDescOpaque_t>,
    alpha: Untyped,
    a: Untyped,
    of_a: LayoutList,
    b: Untyped,
    of_b: LayoutList,
    beta: Untyped,
    c: Untyped,
    of_c: LayoutList,
    d: Untyped,
    of_d: LayoutList,
    algorithm: List<cublasLtMatmulAlgo_t>,
    workspace: Untyped,
    workspace_bytes: usize,
    stream: cudaStream_t,
) -> Result {
    let device = handle::device(handle)?;
    let mut problem = Problem::new(&call, [of_a, of_b, of_c, of_d])?;
    problem.types.allows_tf32 &= algorithms::allows_tf32(&algorithm)?;
    require(
        workspace_bytes == 0 || !workspace.is_null(),
        "the workspace is null",
    )?;
    require(!d.is_null(), "the pointer to D is null")?;
    for (operand, pointer) in problem.operands.iter_mut().zip([a, b, c, d]) {
        operand.matrix.address = address(&pointer);
    }
    let [a, _, c, d] = problem.operands;
    let is_apart = c.matrix.address != d.matrix.address;
    require(
        is_apart || c.matrix.steps == d.matrix.steps,
        "C is D, with another leading dimension",
    )?;
    log::write(log::Level::Trace, "cublasLtMatmul", || {
        let ([m, n], k, types) = (d.size(), a.size()[1], problem.types);
        let (batches, epilogue) = (problem.batches, problem.call.epilogue.0);
        let (input, output) = (types.input.real, types.output.real);
        format!(
            "m={m} n={n} k={k} batches={batches} input={input:?} output={output:?} epilogue={epilogue}"
        )
    });
    let workspace = Workspace::new(address(&workspace), workspace_bytes);
    run(
        &Queue::new(device, CUstream(stream.0), workspace),
        &problem,
        [alpha, beta],
    )
}

/// Alpha and beta, each with a vector of further factors in the modes that have one.
fn factors(
    problem: &Problem,
    [alpha, beta]: [Untyped; 2],
) -> Result<[(Scalar, Option<Matrix>); 2]> {
    let element = problem.types.scale;
    let single =
        |pointer, is_on_device| scalar(pointer, element, is_on_device).map(|it| (it, None));
    let vector = |pointer: &Untyped, batch_step| {
        require(
            !pointer.is_null(),
            "a pointer to a vector of factors is null",
        )?;
        // As with NVIDIA's library, it lies along D's order, and so along a row of a row-major D.
        let steps = if problem.is_by_rows { [0, 1] } else { [1, 0] };
        let vector = view(
            address(pointer),
            element,
            problem.operands[3].size(),
            steps,
            batch_step,
        );
        Result::Ok((Scalar::constant(1.0, element), Some(vector)))
    };
    Ok(match problem.call.pointer_mode {
        Mode::CUBLASLT_POINTER_MODE_HOST => [single(&alpha, false)?, single(&beta, false)?],
        Mode::CUBLASLT_POINTER_MODE_DEVICE => [single(&alpha, true)?, single(&beta, true)?],
        Mode::CUBLASLT_POINTER_MODE_DEVICE_VECTOR => [vector(&alpha, 0)?, vector(&beta, 0)?],
        Mode::CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO => {
            [vector(&alpha, 0)?, (Scalar::constant(0.0, element), None)]
        }
        _ => [
            vector(&alpha, problem.call.alpha_step)?,
            single(&beta, false)?,
        ],
    })
}

fn run(queue: &Queue, problem: &Problem, pointers: [Untyped; 2]) -> Result {
    let [(alpha, alphas), (beta, betas)] = factors(problem, pointers)?;
    let ([a, b, c, d], batches) = (problem.operands, problem.batches);
    let mut staging = Staging {
        queue,
        batches,
        held: Vec::new(),
    };
    let operands = [staging.input(a)?, staging.input(b)?, staging.room(d)?];
    let mut product = Product::new([alpha, beta], operands, batches);
    if !beta.is(0.0) {
        product.c = staging.input(c)?;
    }
    product.allows_tf32 = problem.types.allows_tf32;
    product.epilogue.scales = [alphas, betas];
    problem.ending.add_to(&mut product, &problem.call)?;
    queue.product(&product)?;
    match d.plain() {
        Some(_) => Ok(()),
        None => staging.copy(product.d.into(), d),
    }
}

/// Plain copies of the operands that lie in tiles or planes, which our products do not take.
struct Staging<'a> {
    queue: &'a Queue,
    batches: i64,
    held: Vec<Scratch<'a>>,
}

impl Staging<'_> {
    /// The operand itself if it is plain, and else room for it.
    fn room(&mut self, operand: Stored) -> Result<Matrix> {
        if let Some(plain) = operand.plain() {
            return Ok(plain);
        }
        let (size @ [rows, columns], element) = (operand.size(), operand.element());
        // Tuned libraries have no complex numbers of 16 bits.
        let element = if element.complex {
            element.working()
        } else {
            element
        };
        let count = rows.saturating_mul(columns);
        let mut address = 0;
        if !operand.matrix.is_null() {
            let bytes = count
                .saturating_mul(self.batches)
                .saturating_mul(element.bytes());
            let scratch = self.queue.scratch(bytes as usize)?;
            address = scratch.address;
            self.held.push(scratch);
        }
        Ok(view(address, element, size, [1, rows], count))
    }

    fn input(&mut self, operand: Stored) -> Result<Matrix> {
        let plain = self.room(operand)?;
        if operand.plain().is_none() && !plain.is_null() {
            self.copy(operand, plain.into())?;
        }
        Ok(plain)
    }

    fn copy(&self, from: Stored, to: Stored) -> Result {
        let copy = Transform {
            operands: [from, from, to],
            scalars: [1.0, 0.0].map(|value| Scalar::constant(value, from.element())),
            batches: self.batches,
        };
        crate::transform::launch(self.queue, &copy)
    }
}
