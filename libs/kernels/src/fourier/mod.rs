//! Discrete Fourier transforms. A [`Fourier`] is cut into [`Sweep`]s, one for each axis, and a sweep into
//! [`Step`]s, each of which is one launch.
//!
//! Unlike our other kernels these are written for one length, since its factors decide their shape. They compute
//! their roots of unity, so a transform needs no tables and keeps nothing on the device between calls.

mod butterfly;
mod ends;
mod exchange;
mod pass;
mod plan;
mod roots;
mod shape;
mod sweep;
mod walk;

pub use plan::Step;
pub use shape::Limits;
pub use sweep::{Addresses, Buffer, Sweep};

use crate::element::{Element, Real};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Complex,
    /// Forward. Along the last axis the output has only the first `size / 2 + 1` numbers.
    FromReal,
    /// The inverse of that.
    ToReal,
}

impl Domain {
    /// Whether the input is complex, and whether the output is.
    pub fn are_complex(self) -> [bool; 2] {
        [self != Self::FromReal, self != Self::ToReal]
    }

    /// How many elements the input and the output have along the last axis.
    pub fn counts(self, length: i64) -> [i64; 2] {
        let is_half = [self == Self::ToReal, self == Self::FromReal];
        is_half.map(|is_half| if is_half { length / 2 + 1 } else { length })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dimension {
    pub size: i64,
    /// From one place to the next, in the input and in the output.
    pub steps: [i64; 2],
}

impl Dimension {
    const SINGLE: Self = Self {
        size: 1,
        steps: [0; 2],
    };
}

/// A batch of transforms, which are not scaled. Steps count elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fourier {
    pub real: Real,
    pub domain: Domain,
    /// One to three, the outermost first.
    pub axes: Vec<Dimension>,
    pub batch: Dimension,
}

impl Fourier {
    /// Of the input and of the output.
    pub fn elements(&self) -> [Element; 2] {
        let real = self.real;
        (self.domain.are_complex()).map(|complex| Element { real, complex })
    }
}
