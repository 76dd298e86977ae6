//! Convolutions and their gradients. Each comes down to [`Correlation`]s, which the kernels compute.

mod access;
mod correlation;
mod digits;
mod direct;
mod frame;
mod launch;
mod plan;
mod positions;
mod tiled;

pub use correlation::{Axis, Correlation, Operand, Role, joined};
pub use launch::ConvolutionKernel;
pub use plan::{Method, Plan};
pub use positions::Positions;

use crate::element::Real;
use crate::matrix::Invalid;
use crate::product::Activation;
use crate::tensor::Tensor;

/// Which of a convolution's three tensors is computed from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// Y.
    Forward,
    /// X. It is also the transposed convolution.
    DataGradient,
    /// W.
    FilterGradient,
}

/// How the filter moves along one dimension of the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub stride: i64,
    pub dilation: i64,
    /// The zeros before and after the image.
    pub padding: [i64; 2],
}

impl Default for Window {
    fn default() -> Self {
        Self {
            stride: 1,
            dilation: 1,
            padding: [0; 2],
        }
    }
}

impl Window {
    /// The size of Y along this dimension, unless the window is invalid or the filter does not fit.
    pub fn output_size(&self, image: i64, filter: i64) -> Option<i64> {
        let is_in = |least, number| (least..=i32::MAX.into()).contains(&number);
        let [before, after] = self.padding;
        let moves = [self.stride, self.dilation, filter];
        if !(moves.iter().all(|&it| is_in(1, it)) && is_in(0, before) && is_in(0, after)) {
            return None;
        }
        let room = image.checked_add(before + after - (filter - 1) * self.dilation - 1)?;
        (room >= 0).then(|| room / self.stride + 1)
    }
}

/// result = activation(alpha convolution + beta addend + bias), where the direction says which tensor is the result.
///
/// The tensors have 3 to 5 dimensions, with any strides, and hold floats. Sums are in single precision, or in double
/// precision for factors of that type. The same call on the same device always gives the same bits.
#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    pub direction: Direction,
    /// By batch, channel and then the image's dimensions.
    pub x: Tensor,
    /// By Y's channel, X's channel within a group and then the filter's dimensions. So it tells the number of groups.
    pub w: Tensor,
    pub y: Tensor,
    /// For the image's dimensions, in their order. The rest are ignored.
    pub windows: [Window; 3],
    /// Whether it is a true convolution, and no cross-correlation.
    pub flips_filter: bool,
    /// Whether factors of single precision may be rounded to ten bits.
    pub allows_tf32: bool,
    /// If it is zero, the factors are not read.
    pub alpha: f64,
    /// If it is zero, the addend is not read.
    pub beta: f64,
    /// `None` stands for the result itself. Like the bias it is repeated along its dimensions of size 1.
    pub addend: Option<Tensor>,
    pub bias: Option<Tensor>,
    /// None of the gradients.
    pub activation: Activation,
}

impl Convolution {
    /// A cross-correlation that overwrites its result.
    pub fn new(direction: Direction, [x, w, y]: [Tensor; 3], windows: [Window; 3]) -> Self {
        Self {
            direction,
            x,
            w,
            y,
            windows,
            flips_filter: false,
            allows_tf32: false,
            alpha: 1.0,
            beta: 0.0,
            addend: None,
            bias: None,
            activation: Activation::None,
        }
    }

    /// The two factors, and then the result.
    pub fn tensors(&self) -> [Tensor; 3] {
        let Self { x, w, y, .. } = *self;
        match self.direction {
            Direction::Forward => [x, w, y],
            Direction::DataGradient => [y, w, x],
            Direction::FilterGradient => [x, y, w],
        }
    }

    pub fn groups(&self) -> i64 {
        (self.x.sizes[1] / self.w.sizes[1].max(1)).max(1)
    }

    /// Whether it has types and an activation that can be computed.
    pub fn is_supported(&self) -> bool {
        let [image, filter, result] = self.tensors();
        let all = [Some(image), Some(result), self.addend, self.bias];
        let is_float = |it: &Tensor| matches!(it.element.working(), Real::F32 | Real::F64);
        all.iter().flatten().all(is_float)
            && image.element == filter.element
            && matches!(
                self.activation,
                Activation::None | Activation::Relu | Activation::Gelu
            )
    }

    /// Whether the sizes agree. It does not look at addresses.
    pub fn check(&self) -> Result<(), Invalid> {
        let require = |holds: bool, otherwise| holds.then_some(()).ok_or(Invalid(otherwise));
        let (Self { x, w, y, .. }, groups) = (self, self.groups());
        require(
            (3..=5).contains(&x.rank) && w.rank == x.rank && y.rank == x.rank,
            "a convolution's tensors must all have 3, 4 or 5 dimensions",
        )?;
        require(x.sizes[0] == y.sizes[0], "a convolution's batches differ")?;
        require(
            x.sizes[1] == groups * w.sizes[1]
                && y.sizes[1] == w.sizes[0]
                && y.sizes[1] % groups == 0,
            "a convolution's channels do not agree with its filter",
        )?;
        for (axis, window) in (2..x.rank).zip(&self.windows) {
            require(
                window.output_size(x.sizes[axis], w.sizes[axis]) == Some(y.sizes[axis]),
                "a convolution's output does not have the size that its window gives",
            )?;
        }
        let result = self.tensors()[2];
        let fits = |it: &Tensor| it.broadcast_like(&result).is_some();
        require(
            [self.addend, self.bias].iter().flatten().all(fits),
            "what is added to a convolution does not have its size",
        )
    }
}
