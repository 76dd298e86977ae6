//! A layout's descriptor as the kernels' description of a matrix.

use crate::descriptors::Layout;
use crate::types::*;
use crate::{Error, Result, require, support};
use library_kernels::element::{Element, Real};
use library_kernels::matrix::{Matrix, Pointer, Transpose};
use library_kernels::transform::{GROUP, Stored, Tiling};

pub fn element(name: cudaDataType) -> Result<Element> {
    Ok(match name {
        cudaDataType::CUDA_R_16F => Real::F16.plain(),
        cudaDataType::CUDA_R_16BF => Real::Bf16.plain(),
        cudaDataType::CUDA_R_32F => Real::F32.plain(),
        cudaDataType::CUDA_R_64F => Real::F64.plain(),
        cudaDataType::CUDA_R_8I => Real::I8.plain(),
        cudaDataType::CUDA_R_32I => Real::I32.plain(),
        cudaDataType::CUDA_C_16F => Real::F16.paired(),
        cudaDataType::CUDA_C_16BF => Real::Bf16.paired(),
        cudaDataType::CUDA_C_32F => Real::F32.paired(),
        cudaDataType::CUDA_C_64F => Real::F64.paired(),
        cudaDataType::CUDA_C_8I => Real::I8.paired(),
        cudaDataType::CUDA_R_8F_E4M3
        | cudaDataType::CUDA_R_8F_E5M2
        | cudaDataType::CUDA_R_4F_E2M1 => {
            return Err(Error::Unsupported("a float of 8 or 4 bits"));
        }
        _ => return Err(Error::Unsupported("this data type")),
    })
}

impl Layout {
    /// The matrix, with its address still to be filled in. The leading dimension is checked only for tiles.
    pub fn describe(&self, operation: cublasOperation_t) -> Result<Stored> {
        let mut element = element(self.data_type)?;
        support(
            element.complex || self.plane == 0,
            "a real matrix with planes",
        )?;
        element.complex &= self.plane == 0;
        let size = [self.rows, self.columns];
        require(
            size.iter().all(|size| size >> 48 == 0),
            "a size is too large",
        )?;
        require(self.batches >= 0, "a batch's count is negative")?;
        require(self.batch_mode.0 < 2, "the batch mode is invalid")?;
        let (size, by_columns) = (size.map(u64::cast_signed), [1, self.leading]);
        let (steps, tiling) = match self.order {
            cublasLtOrder_t::CUBLASLT_ORDER_COL => (by_columns, None),
            cublasLtOrder_t::CUBLASLT_ORDER_ROW => ([self.leading, 1], None),
            cublasLtOrder_t::CUBLASLT_ORDER_COL32 => (by_columns, Some(Tiling::Rows)),
            cublasLtOrder_t::CUBLASLT_ORDER_COL4_4R2_8C => (by_columns, Some(Tiling::EvenThenOdd)),
            cublasLtOrder_t::CUBLASLT_ORDER_COL32_2R_4R4 => (by_columns, Some(Tiling::DealtPairs)),
            _ => return Err(Error::Unsupported("this order")),
        };
        let has_room = tiling.is_none_or(|it| self.leading >= GROUP * it.padded(size[0]));
        support(
            has_room,
            "a leading dimension that is less than a group of tiles",
        )?;
        let pointer = Pointer {
            address: 0,
            element,
            indirect: self.batch_mode == cublasLtBatchMode_t::CUBLASLT_BATCH_MODE_POINTER_ARRAY,
        };
        let batch_step = if pointer.indirect { 0 } else { self.batch_step };
        Ok(Stored {
            matrix: Matrix::new(pointer, size, steps).with_batch_step(batch_step),
            tiling,
            plane: self.plane,
            operation: match operation {
                cublasOperation_t::CUBLAS_OP_N => Transpose::No,
                cublasOperation_t::CUBLAS_OP_T => Transpose::Plain,
                cublasOperation_t::CUBLAS_OP_C => Transpose::Conjugate,
                _ => return Err(Error::Invalid("the operation is invalid")),
            },
        })
    }

    pub fn is_by_rows(&self) -> bool {
        self.order == cublasLtOrder_t::CUBLASLT_ORDER_ROW
    }

    /// Refuses columns or rows that overlap.
    pub fn require_room(&self) -> Result {
        let length = if self.is_by_rows() {
            self.columns
        } else {
            self.rows
        };
        let has_room = u64::try_from(self.leading).is_ok_and(|leading| leading >= length);
        require(has_room, "a leading dimension is too small")
    }
}
