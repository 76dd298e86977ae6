//! The kinds of descriptor: their attributes and defaults, and how each is made.

use crate::Result;
use crate::arguments::List;
use crate::attributes::{Descriptor, create, descriptor, place};
use crate::types::*;

/// The type of a bias or an auxiliary matrix, when it follows from D's.
pub const USUAL_TYPE: cudaDataType = cudaDataType_t(u32::MAX);
const F32: cudaDataType = cudaDataType::CUDA_R_32F;
const PLAIN: cublasOperation_t = cublasOperation_t::CUBLAS_OP_N;
const ON_HOST: cublasLtPointerMode_t = cublasLtPointerMode_t::CUBLASLT_POINTER_MODE_HOST;

descriptor! {
    Layout in cublasLtMatrixLayoutOpaque_t, tag b"layout", from 64 bytes, by cublasLtMatrixLayoutAttribute_t {
        CUBLASLT_MATRIX_LAYOUT_TYPE => data_type: cudaDataType = F32,
        CUBLASLT_MATRIX_LAYOUT_ORDER => order: cublasLtOrder_t = cublasLtOrder_t::CUBLASLT_ORDER_COL,
        CUBLASLT_MATRIX_LAYOUT_ROWS => rows: u64 = 0,
        CUBLASLT_MATRIX_LAYOUT_COLS => columns: u64 = 0,
        CUBLASLT_MATRIX_LAYOUT_LD => leading: i64 = 0,
        CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT => batches: i32 = 1,
        CUBLASLT_MATRIX_LAYOUT_BATCH_MODE => batch_mode: cublasLtBatchMode_t = cublasLtBatchMode_t::CUBLASLT_BATCH_MODE_STRIDED,
        CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET => batch_step: i64 = 0,
        CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET => plane: i64 = 0,
    }
}

descriptor! {
    /// The attributes of CUDA 12.0 come first, since its header gives less room.
    Matmul in cublasLtMatmulDescOpaque_t, tag b"matmul", from 184 bytes, by cublasLtMatmulDescAttributes_t {
        CUBLASLT_MATMUL_DESC_COMPUTE_TYPE => compute: cublasComputeType_t = cublasComputeType_t::CUBLAS_COMPUTE_32F,
        CUBLASLT_MATMUL_DESC_SCALE_TYPE => scale_type: cudaDataType = F32,
        CUBLASLT_MATMUL_DESC_POINTER_MODE => pointer_mode: cublasLtPointerMode_t = ON_HOST,
        CUBLASLT_MATMUL_DESC_TRANSA => on_a: cublasOperation_t = PLAIN,
        CUBLASLT_MATMUL_DESC_TRANSB => on_b: cublasOperation_t = PLAIN,
        CUBLASLT_MATMUL_DESC_TRANSC => on_c: cublasOperation_t = PLAIN,
        CUBLASLT_MATMUL_DESC_FILL_MODE => fill: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_FULL,
        CUBLASLT_MATMUL_DESC_EPILOGUE => epilogue: cublasLtEpilogue_t = cublasLtEpilogue_t::CUBLASLT_EPILOGUE_DEFAULT,
        CUBLASLT_MATMUL_DESC_BIAS_POINTER => bias: u64 = 0,
        CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE => bias_step: i64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER => auxiliary: u64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD => auxiliary_leading: i64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE => auxiliary_step: i64 = 0,
        CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE => alpha_step: i64 = 0,
        CUBLASLT_MATMUL_DESC_A_SCALE_POINTER => a_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_B_SCALE_POINTER => b_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_C_SCALE_POINTER => c_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_D_SCALE_POINTER => d_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_AMAX_D_POINTER => d_largest: u64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER => auxiliary_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER => auxiliary_largest: u64 = 0,
        CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET => multiprocessor_target: i32 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE => auxiliary_type: cudaDataType = USUAL_TYPE,
        CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE => bias_type: cudaDataType = USUAL_TYPE,
        CUBLASLT_MATMUL_DESC_FAST_ACCUM => fast_sums: u8 = 0,
        CUBLASLT_MATMUL_DESC_A_SCALE_MODE => a_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_B_SCALE_MODE => b_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_C_SCALE_MODE => c_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_D_SCALE_MODE => d_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE => auxiliary_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE => output_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER => output_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR => emulation: u64 = 0,
    }
}

descriptor! {
    Transformation in cublasLtMatrixTransformDescOpaque_t, tag b"transf", from 64 bytes, by cublasLtMatrixTransformDescAttributes_t {
        CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE => scale_type: cudaDataType = F32,
        CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE => pointer_mode: cublasLtPointerMode_t = ON_HOST,
        CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA => on_a: cublasOperation_t = PLAIN,
        CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB => on_b: cublasOperation_t = PLAIN,
    }
}

descriptor! {
    Preference in cublasLtMatmulPreferenceOpaque_t, tag b"prefer", from 64 bytes, by cublasLtMatmulPreferenceAttributes_t {
        CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES => workspace: u64 = 0,
        CUBLASLT_MATMUL_PREF_IMPL_MASK => implementations: u64 = u64::MAX,
        CUBLASLT_MATMUL_PREF_SEARCH_MODE => search: cublasLtMatmulSearch_t = cublasLtMatmulSearch_t::CUBLASLT_SEARCH_BEST_FIT,
        CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK => reductions: u32 = cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_MASK.0,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES => a_alignment: u32 = 256,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES => b_alignment: u32 = 256,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES => c_alignment: u32 = 256,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES => d_alignment: u32 = 256,
        CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT => waves: f32 = 0.0,
    }
}

descriptor! {
    /// It only permits emulating floats by integers, which we never do.
    Emulation in cublasLtEmulationDescOpaque_t, tag b"emulat", from 64 bytes, by cublasLtEmulationDescAttributes_t {
        CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER => bits_used: u64 = 0,
        CUBLASLT_EMULATION_DESC_STRATEGY => strategy: u32 = 0,
        CUBLASLT_EMULATION_DESC_SPECIAL_VALUES_SUPPORT => special_values: u32 = 0xffff,
        CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_CONTROL => control: u32 = 0,
        CUBLASLT_EMULATION_DESC_FIXEDPOINT_MAX_MANTISSA_BIT_COUNT => most_bits: i32 = 0,
        CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_OFFSET => more_bits: i32 = 0,
    }
}

/// Defines the two functions that make a descriptor from these of its fields.
macro_rules! constructors {
    ($create:ident, $place:ident: $fields:ident in $opaque:ty { $($field:ident: $type:ty),* }) => {
        pub fn $create(answer: List<*mut $opaque>, $($field: $type),*) -> Result {
            create(&answer, $fields { $($field,)* ..Default::default() })
        }

        pub fn $place(descriptor: List<$opaque>, bytes: usize, $($field: $type),*) -> Result {
            place(&descriptor, bytes, $fields { $($field,)* ..Default::default() })
        }
    };
}

constructors! {
    create_layout, place_layout:
    Layout in cublasLtMatrixLayoutOpaque_t { data_type: cudaDataType, rows: u64, columns: u64, leading: i64 }
}
constructors! {
    create_matmul, place_matmul:
    Matmul in cublasLtMatmulDescOpaque_t { compute: cublasComputeType_t, scale_type: cudaDataType }
}
constructors! {
    create_transform, place_transform:
    Transformation in cublasLtMatrixTransformDescOpaque_t { scale_type: cudaDataType }
}

pub fn create_default<D: Descriptor>(answer: List<*mut D>) -> Result {
    create(&answer, Default::default())
}

pub fn place_default<D: Descriptor>(descriptor: List<D>, bytes: usize) -> Result {
    place(&descriptor, bytes, Default::default())
}
