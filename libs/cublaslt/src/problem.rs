//! A product as its descriptors give it, checked in the order of NVIDIA's library. It has no pointers yet.

use crate::arguments::List;
use crate::attributes::read;
use crate::descriptors::{Layout, Matmul};
use crate::epilogue::Ending;
use crate::layout::element;
use crate::types::{cublasComputeType_t as Compute, cublasLtPointerMode_t as Mode, *};
use crate::{Error, Result, require, support};
use library_kernels::element::{Element, Real};
use library_kernels::transform::Stored;

pub type LayoutList = List<cublasLtMatrixLayoutOpaque_t>;

/// A combination of types that has a product.
#[derive(Clone, Copy)]
pub struct Types {
    pub scale: Element,
    pub input: Element,
    pub output: Element,
    pub allows_tf32: bool,
}

impl Types {
    pub fn new(
        compute: Compute,
        scale: cudaDataType,
        [a, b, c, d]: [cudaDataType; 4],
    ) -> Result<Self> {
        use Real::*;
        let (input, output) = (element(a)?, element(d)?);
        element(b)?;
        require(a == b, "A and B differ in type")?;
        let allows_tf32 = matches!(
            compute,
            Compute::CUBLAS_COMPUTE_32F_FAST_TF32
                | Compute::CUBLAS_COMPUTE_32F_FAST_16F
                | Compute::CUBLAS_COMPUTE_32F_FAST_16BF
        );
        let sums = match compute {
            Compute::CUBLAS_COMPUTE_16F | Compute::CUBLAS_COMPUTE_16F_PEDANTIC => F16,
            Compute::CUBLAS_COMPUTE_32I | Compute::CUBLAS_COMPUTE_32I_PEDANTIC => I32,
            Compute::CUBLAS_COMPUTE_32F
            | Compute::CUBLAS_COMPUTE_32F_PEDANTIC
            | Compute::CUBLAS_COMPUTE_32F_EMULATED_16BFX9 => F32,
            Compute::CUBLAS_COMPUTE_64F
            | Compute::CUBLAS_COMPUTE_64F_PEDANTIC
            | Compute::CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => F64,
            _ if allows_tf32 => F32,
            _ => return Err(Error::Unsupported("this compute type")),
        };
        let unknown = Error::Unsupported("this combination of types");
        let real = match (sums, input.real, output.real, input.complex) {
            _ if input.complex != output.complex => return Err(unknown),
            (F16, F16, F16, false) | (I32, I8, I32, false) | (F64, F64, F64, _) => sums,
            (I32, I8, I8, false) => F32,
            (F32, F16 | Bf16 | F32 | I8, F32, _) | (F32, F16, F16, _) | (F32, Bf16, Bf16, _) => F32,
            _ => return Err(unknown),
        };
        require(c == d, "C and D differ in type")?;
        let wanted = Element { real, ..input };
        require(
            element(scale) == Ok(wanted),
            "the scale type does not go with the other types",
        )?;
        Ok(Self {
            scale: wanted,
            input,
            output,
            allows_tf32,
        })
    }
}

pub struct Problem {
    pub call: Matmul,
    pub types: Types,
    /// A, B, C and D.
    pub operands: [Stored; 4],
    pub batches: i64,
    pub is_by_rows: bool,
    pub ending: Ending,
}

impl Problem {
    pub fn new(
        call: &List<cublasLtMatmulDescOpaque_t>,
        [a, b, c, d]: [LayoutList; 4],
    ) -> Result<Self> {
        let (call, d) = (read(call)?, read(&d)?);
        let c = if c.is_null() { d } else { read(&c)? };
        let layouts @ [a, b, ..] = [read(&a)?, read(&b)?, c, d];
        let types = Types::new(
            call.compute,
            call.scale_type,
            layouts.map(|it| it.data_type),
        )?;
        check_settings(&call)?;
        let operands = [
            a.describe(call.on_a)?,
            b.describe(call.on_b)?,
            c.describe(call.on_c)?,
            d.describe(cublasOperation_t::CUBLAS_OP_N)?,
        ];
        let [of_a, of_b, of_c, of_d] = operands.map(|it| it.size());
        let sizes_agree = of_a[1] == of_b[0] && [of_a[0], of_b[1]] == of_d && of_c == of_d;
        require(sizes_agree, "the matrices' sizes do not agree")?;
        // With a leading dimension of 0, C is one vector that is repeated.
        let distinct = [a, b, if c.leading == 0 { d } else { c }, d];
        distinct.iter().try_for_each(Layout::require_room)?;
        require(c.order == d.order, "C and D differ in order")?;
        let batch = |it: &Layout| (it.batches, it.batch_mode);
        let batches_agree = layouts.iter().all(|it| batch(it) == batch(&d));
        require(
            batches_agree,
            "the matrices' batches differ in count or mode",
        )?;
        let has_tiles = operands.iter().any(|it| it.tiling.is_some());
        let takes_tiles = types.input == Real::I8.plain();
        support(!has_tiles || takes_tiles, "an order of tiles for this type")?;
        Ok(Self {
            call,
            types,
            operands,
            batches: d.batches.into(),
            is_by_rows: d.is_by_rows(),
            ending: Ending::new(&call, types, &d)?,
        })
    }
}

fn check_settings(call: &Matmul) -> Result {
    support(call.on_c == cublasOperation_t::CUBLAS_OP_N, "transposing C")?;
    let is_whole = call.fill == cublasFillMode_t::CUBLAS_FILL_MODE_FULL;
    support(is_whole, "a product of one triangle")?;
    let last_mode = Mode::CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST;
    require(
        call.pointer_mode.0 <= last_mode.0,
        "the pointer mode is invalid",
    )?;
    let has_one_vector =
        call.pointer_mode == Mode::CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO;
    support(
        !has_one_vector || call.alpha_step == 0,
        "a batch of alpha's vectors in this pointer mode",
    )?;
    let scales = [
        call.a_scale,
        call.b_scale,
        call.c_scale,
        call.d_scale,
        call.auxiliary_scale,
        call.output_scale,
    ];
    let modes = [
        call.a_scale_mode,
        call.b_scale_mode,
        call.c_scale_mode,
        call.d_scale_mode,
        call.auxiliary_scale_mode,
        call.output_scale_mode,
    ];
    let largest = [call.d_largest, call.auxiliary_largest];
    require(
        (scales, modes, largest, call.fast_sums) == ([0; 6], [0; 6], [0; 2], 0),
        "scaling factors, largest values and fast sums are only for floats of 8 or 4 bits",
    )
}
