//! Checks what a program asks for, and turns cuFFT's layouts into steps.

use crate::arguments::List;
use crate::status::{Result, Status};
use crate::types::{cudaDataType, cufftType};
use library_kernels::element::Real;
use library_kernels::fourier::{Dimension, Domain, Fourier};

/// No array can have more elements, and with these no count of bytes overflows.
const MOST_ELEMENTS: i64 = 1 << 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Types {
    pub real: Real,
    pub domain: Domain,
}

impl Types {
    pub fn named(kind: cufftType) -> Result<Self> {
        let (real, domain) = match kind {
            cufftType::CUFFT_C2C => (Real::F32, Domain::Complex),
            cufftType::CUFFT_R2C => (Real::F32, Domain::FromReal),
            cufftType::CUFFT_C2R => (Real::F32, Domain::ToReal),
            cufftType::CUFFT_Z2Z => (Real::F64, Domain::Complex),
            cufftType::CUFFT_D2Z => (Real::F64, Domain::FromReal),
            cufftType::CUFFT_Z2D => (Real::F64, Domain::ToReal),
            _ => return Err(Status::INVALID_TYPE.because("the type of the transform is invalid")),
        };
        Ok(Self { real, domain })
    }

    pub fn of(input: cudaDataType, output: cudaDataType, working: cudaDataType) -> Result<Self> {
        let mismatch = Status::INVALID_TYPE
            .because("the types of the input, the output and the work don't match");
        let precisions = [
            (
                Real::F16,
                [cudaDataType::CUDA_R_16F, cudaDataType::CUDA_C_16F],
            ),
            (
                Real::Bf16,
                [cudaDataType::CUDA_R_16BF, cudaDataType::CUDA_C_16BF],
            ),
            (
                Real::F32,
                [cudaDataType::CUDA_R_32F, cudaDataType::CUDA_C_32F],
            ),
            (
                Real::F64,
                [cudaDataType::CUDA_R_64F, cudaDataType::CUDA_C_64F],
            ),
        ];
        let precision = precisions.into_iter().find(|it| it.1.contains(&working));
        let (real, [plain, paired]) = precision.ok_or(mismatch)?;
        let domain = match [input, output] {
            both if both == [paired, paired] => Domain::Complex,
            both if both == [plain, paired] => Domain::FromReal,
            both if both == [paired, plain] => Domain::ToReal,
            _ => return Err(mismatch),
        };
        Ok(Self { real, domain })
    }
}

/// An array's layout, as the program passes it.
pub struct Embedding<T> {
    sizes: List<T>,
    stride: T,
    distance: T,
}

impl<T: Copy + Into<i64>> Embedding<T> {
    pub fn new(sizes: List<T>, stride: T, distance: T) -> Self {
        Self {
            sizes,
            stride,
            distance,
        }
    }

    /// `None` for the basic one.
    fn layout(&self, rank: usize) -> Result<Option<Layout>> {
        if self.sizes.is_null() {
            return Ok(None);
        }
        let (stride, distance) = (self.stride.into(), self.distance.into());
        Status::INVALID_VALUE.unless(
            stride > 0 && distance > 0,
            "a stride or a distance is not positive",
        )?;
        let sizes = self.sizes.map(rank, |size| Ok(size.into()))?;
        // The outermost size decides nothing.
        Status::INVALID_SIZE.unless(
            sizes[1..].iter().all(|&size| size >= 0),
            "the size of an array is negative",
        )?;
        Ok(Some(Layout {
            sizes,
            stride,
            distance,
        }))
    }
}

struct Layout {
    sizes: Vec<i64>,
    stride: i64,
    distance: i64,
}

impl Layout {
    fn step(&self, axis: usize) -> i64 {
        (self.sizes[axis + 1..].iter()).fold(self.stride, |step, &size| step.saturating_mul(size))
    }
}

pub struct Request {
    pub types: Types,
    sizes: Vec<i64>,
    batch: i64,
    /// `None` for the basic ones, which depend on whether a call is in place.
    layouts: Option<[Layout; 2]>,
}

impl Request {
    pub fn basic(sizes: &[i32], kind: cufftType, batch: i32) -> Result<Self> {
        let sizes = sizes.iter().map(|&size| size.into()).collect();
        Self::checked(sizes, None, Types::named(kind)?, batch.into())
    }

    pub fn advanced<T: Copy + Into<i64>>(
        rank: i32,
        sizes: List<T>,
        [input, output]: [Embedding<T>; 2],
        types: Result<Types>,
        batch: T,
    ) -> Result<Self> {
        Status::INVALID_VALUE.unless((1..=3).contains(&rank), "the rank is not 1, 2 or 3")?;
        let rank = rank as usize;
        let layouts = match [input.layout(rank)?, output.layout(rank)?] {
            [Some(input), Some(output)] => Some([input, output]),
            [None, None] => None,
            _ => return Err(Status::INVALID_VALUE.because("only one of the arrays has a layout")),
        };
        Self::checked(
            sizes.map(rank, |size| Ok(size.into()))?,
            layouts,
            types?,
            batch.into(),
        )
    }

    fn checked(
        sizes: Vec<i64>,
        layouts: Option<[Layout; 2]>,
        types: Types,
        batch: i64,
    ) -> Result<Self> {
        let require = |holds, cause| Status::INVALID_SIZE.unless(holds, cause);
        require(sizes.iter().all(|&size| size > 0), "a size is not positive")?;
        require(batch > 0, "the size of the batch is not positive")?;
        let count = sizes
            .iter()
            .fold(batch, |count, &size| count.saturating_mul(size));
        require(count <= MOST_ELEMENTS, "the transform is too large")?;
        let request = Self {
            types,
            sizes,
            batch,
            layouts,
        };
        let Fourier { axes, batch, .. } = request.fourier(false);
        let reach = |it: &Dimension| it.steps.map(|step| step.saturating_mul(it.size));
        let fits = axes
            .iter()
            .chain([&batch])
            .flat_map(reach)
            .all(|reach| reach <= 4 * MOST_ELEMENTS);
        require(fits, "the layout is too large")?;
        Ok(request)
    }

    /// Dense, but that in place each real line has the room of a complex one.
    fn basic_layouts(&self, is_in_place: bool) -> [Layout; 2] {
        let (domain, last) = (self.types.domain, self.sizes.len() - 1);
        let counts = domain.counts(self.sizes[last]);
        [0, 1].map(|side| {
            let is_padded = is_in_place && !domain.are_complex()[side];
            let mut sizes = self.sizes.clone();
            sizes[last] = if is_padded {
                2 * counts[1 - side]
            } else {
                counts[side]
            };
            Layout {
                distance: sizes.iter().product(),
                stride: 1,
                sizes,
            }
        })
    }

    pub fn fourier(&self, is_in_place: bool) -> Fourier {
        let basic = self.basic_layouts(is_in_place);
        let layouts = self.layouts.as_ref().unwrap_or(&basic).each_ref();
        let axis = |(axis, &size)| Dimension {
            size,
            steps: layouts.map(|it| it.step(axis)),
        };
        Fourier {
            real: self.types.real,
            domain: self.types.domain,
            axes: self.sizes.iter().enumerate().map(axis).collect(),
            batch: Dimension {
                size: self.batch,
                // Programs pass anything as the distance of a single transform.
                steps: layouts.map(|it| if self.batch > 1 { it.distance } else { 0 }),
            },
        }
    }
}
