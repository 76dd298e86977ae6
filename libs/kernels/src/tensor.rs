//! A view of an array with several dimensions in the device's memory.

use crate::element::Real;
use crate::matrix::Invalid;
use std::ops::Range;

pub const MOST_DIMENSIONS: usize = 8;

/// Dimensions from `rank` on have a size of 1 and a stride of 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Tensor {
    /// Of the element whose indices are all 0.
    pub address: u64,
    pub element: Real,
    pub rank: usize,
    pub sizes: [i64; MOST_DIMENSIONS],
    /// In elements. One of 0 repeats an element, and they may be negative.
    pub strides: [i64; MOST_DIMENSIONS],
}

impl Tensor {
    pub fn new(
        address: u64,
        element: Real,
        sizes: &[i64],
        strides: &[i64],
    ) -> Result<Self, Invalid> {
        let rank = sizes.len();
        if rank > MOST_DIMENSIONS || strides.len() != rank {
            return Err(Invalid(
                "a tensor has too many dimensions, or lacks strides",
            ));
        }
        // With these limits, no arithmetic on counts or bytes overflows.
        const LARGEST: i64 = 1 << 56;
        let (mut count, mut reach) = (1_i64, 0_i64);
        for (&size, &stride) in sizes.iter().zip(strides) {
            count = count.saturating_mul(size.max(1));
            reach = reach.saturating_add(size.max(1).saturating_mul(stride.saturating_abs()));
        }
        if sizes.iter().any(|&size| size < 0) || count.max(reach) > LARGEST {
            return Err(Invalid("a tensor's size is negative or too large"));
        }
        let padded = |list: &[i64], rest| std::array::from_fn(|at| *list.get(at).unwrap_or(&rest));
        Ok(Self {
            address,
            element,
            rank,
            sizes: padded(sizes, 1),
            strides: padded(strides, 0),
        })
    }

    /// With no gaps, and the last dimension contiguous.
    pub fn packed(address: u64, element: Real, sizes: &[i64]) -> Result<Self, Invalid> {
        let stride = |axis: usize| {
            sizes[axis + 1..]
                .iter()
                .fold(1, |all, &it| it.saturating_mul(all))
        };
        let strides = Vec::from_iter((0..sizes.len()).map(stride));
        Self::new(address, element, sizes, &strides)
    }

    pub fn sizes(&self) -> &[i64] {
        &self.sizes[..self.rank]
    }

    pub fn strides(&self) -> &[i64] {
        &self.strides[..self.rank]
    }

    /// How many elements it has.
    pub fn count(&self) -> i64 {
        self.sizes.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.sizes.contains(&0)
    }

    /// From the first byte that it has in memory to the last.
    pub fn memory(&self) -> Range<u64> {
        let ends = self
            .sizes
            .iter()
            .zip(self.strides)
            .map(|(size, stride)| (size - 1).max(0) * stride);
        let [first, end] = ends.fold([0, 1], |[first, end], it| {
            [first + it.min(0), end + it.max(0)]
        });
        let address = |offset: i64| {
            self.address
                .wrapping_add_signed(offset * self.element.bytes())
        };
        address(first)..address(end)
    }

    /// The same layout at another address.
    pub fn at(self, address: u64) -> Self {
        Self { address, ..self }
    }

    /// With two dimensions exchanged.
    pub fn transposed(mut self, one: usize, other: usize) -> Self {
        self.sizes.swap(one, other);
        self.strides.swap(one, other);
        self
    }

    /// So many indices of one dimension, from the first, `step` apart.
    pub fn sliced(mut self, axis: usize, first: i64, count: i64, step: i64) -> Self {
        let skipped = first * self.strides[axis] * self.element.bytes();
        self.address = self.address.wrapping_add_signed(skipped);
        self.sizes[axis] = count;
        self.strides[axis] *= if count > 1 { step } else { 1 };
        self
    }

    /// With each dimension of size 1 repeated to the other's size, if all the rest agree with it.
    pub fn broadcast_like(mut self, other: &Self) -> Option<Self> {
        for axis in 0..MOST_DIMENSIONS {
            match self.sizes[axis] {
                size if size == other.sizes[axis] => {}
                1 => (self.sizes[axis], self.strides[axis]) = (other.sizes[axis], 0),
                _ => return None,
            }
        }
        self.rank = other.rank;
        Some(self)
    }
}
