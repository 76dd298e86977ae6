//! cuBLASLt's epilogues, in the terms of our product.

use crate::descriptors::{Layout, Matmul, USUAL_TYPE};
use crate::layout::element;
use crate::problem::Types;
use crate::types::{cublasLtBatchMode_t, cublasLtEpilogue_t as Name, cudaDataType};
use crate::{Error, Result, require, support};
use library_kernels::element::{Element, Real};
use library_kernels::matrix::{Matrix, Pointer};
use library_kernels::product::{Activation, Product, Summed};

/// A mask's columns start at multiples of this many bits.
const MASK_ALIGNMENT: i64 = 128;

/// What the pointer to the bias is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bias {
    Unused,
    Added,
    Gradient(Summed),
}

pub struct Ending {
    activation: Activation,
    bias: Bias,
    bias_element: Element,
    has_auxiliary: bool,
}

fn meaning(name: Name) -> Result<(Activation, Bias, bool)> {
    use {Activation::*, Bias::*, Summed::*};
    // The default's bit means nothing, alone or with others.
    Ok(match Name(name.0 & !Name::CUBLASLT_EPILOGUE_DEFAULT.0) {
        Name(0) => (None, Unused, false),
        Name::CUBLASLT_EPILOGUE_BIAS => (None, Added, false),
        Name::CUBLASLT_EPILOGUE_RELU => (Relu, Unused, false),
        Name::CUBLASLT_EPILOGUE_RELU_BIAS => (Relu, Added, false),
        Name::CUBLASLT_EPILOGUE_RELU_AUX => (Relu, Unused, true),
        Name::CUBLASLT_EPILOGUE_RELU_AUX_BIAS => (Relu, Added, true),
        Name::CUBLASLT_EPILOGUE_GELU => (Gelu, Unused, false),
        Name::CUBLASLT_EPILOGUE_GELU_BIAS => (Gelu, Added, false),
        Name::CUBLASLT_EPILOGUE_GELU_AUX => (Gelu, Unused, true),
        Name::CUBLASLT_EPILOGUE_GELU_AUX_BIAS => (Gelu, Added, true),
        Name::CUBLASLT_EPILOGUE_DRELU => (ReluGradient, Unused, true),
        Name::CUBLASLT_EPILOGUE_DRELU_BGRAD => (ReluGradient, Gradient(RowsOfD), true),
        Name::CUBLASLT_EPILOGUE_DGELU => (GeluGradient, Unused, true),
        Name::CUBLASLT_EPILOGUE_DGELU_BGRAD => (GeluGradient, Gradient(RowsOfD), true),
        Name::CUBLASLT_EPILOGUE_BGRADA => (None, Gradient(RowsOfA), false),
        Name::CUBLASLT_EPILOGUE_BGRADB => (None, Gradient(ColumnsOfB), false),
        _ => return Err(Error::Invalid("the epilogue is invalid")),
    })
}

/// A batch of matrices in the device's memory.
pub fn view(
    address: u64,
    element: Element,
    size: [i64; 2],
    steps: [i64; 2],
    batch_step: i64,
) -> Matrix {
    let pointer = Pointer {
        address,
        element,
        indirect: false,
    };
    Matrix::new(pointer, size, steps).with_batch_step(batch_step)
}

impl Ending {
    pub fn new(call: &Matmul, types: Types, d: &Layout) -> Result<Self> {
        let (activation, bias, has_auxiliary) = meaning(call.epilogue)?;
        let output = types.output;
        let ending = Self {
            activation,
            bias,
            bias_element: if output.real == Real::I8 {
                types.scale
            } else {
                output
            },
            has_auxiliary,
        };
        if (activation, bias) == (Activation::None, Bias::Unused) {
            return Ok(ending);
        }
        let is_either =
            |given: cudaDataType, usual| given == USUAL_TYPE || element(given) == Ok(usual);
        let bias_fits = bias == Bias::Unused || is_either(call.bias_type, ending.bias_element);
        require(bias_fits, "the bias's type does not go with D's")?;
        if has_auxiliary {
            let leading = call.auxiliary_leading;
            require(
                leading >= d.rows.cast_signed(),
                "the auxiliary leading dimension is too small",
            )?;
            if ending.has_mask() {
                require(call.auxiliary_type == USUAL_TYPE, "a mask has no type")?;
                let is_aligned = (leading | call.auxiliary_step) % MASK_ALIGNMENT == 0;
                require(is_aligned, "a mask's steps are not multiples of 128")?;
            } else {
                require(
                    is_either(call.auxiliary_type, output),
                    "the auxiliary type is not D's",
                )?;
            }
        }
        support(
            !output.complex && output.real != Real::I32,
            "an epilogue for this type",
        )?;
        let has_operands = has_auxiliary || bias != Bias::Unused;
        support(
            !(has_operands && d.is_by_rows()),
            "this epilogue for a D in row-major order",
        )?;
        let is_strided = d.batch_mode == cublasLtBatchMode_t::CUBLASLT_BATCH_MODE_STRIDED;
        support(is_strided, "an epilogue for arrays of pointers")?;
        Ok(ending)
    }

    fn has_mask(&self) -> bool {
        matches!(self.activation, Activation::Relu | Activation::ReluGradient)
    }

    pub fn add_to(&self, product: &mut Product, call: &Matmul) -> Result {
        require(
            (call.bias != 0) == (self.bias != Bias::Unused),
            "the pointer to the bias must be set if the epilogue has one, and only then",
        )?;
        let size @ [rows, columns] = product.d.size;
        let bias = |size| view(call.bias, self.bias_element, size, [1, 0], call.bias_step);
        match self.bias {
            Bias::Unused => {}
            Bias::Added => product.epilogue.bias = Some(bias(size)),
            Bias::Gradient(summed) => {
                let length = if summed == Summed::ColumnsOfB {
                    columns
                } else {
                    rows
                };
                product.sums = Some((summed, bias([length, 1])));
            }
        }
        product.epilogue.activation = self.activation;
        if self.has_auxiliary {
            require(call.auxiliary != 0, "the auxiliary pointer is null")?;
            let (element, steps) = (product.d.element, [1, call.auxiliary_leading]);
            let mut auxiliary = view(call.auxiliary, element, size, steps, call.auxiliary_step);
            if self.has_mask() {
                // Kernels take a mask by words.
                auxiliary.offset = (call.auxiliary % 4 * 8).cast_signed();
                auxiliary.address -= call.auxiliary % 4;
            }
            product.epilogue.auxiliary = Some(auxiliary);
        }
        Ok(())
    }
}
