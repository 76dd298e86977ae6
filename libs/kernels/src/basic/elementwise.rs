//! Operations on each element of A, B and C, with the scalars alpha and beta.

use super::frame::Frame;
use crate::builder::Number;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elementwise {
    /// c = a
    Copy,
    /// c = alpha c
    Scale,
    /// c = alpha a + beta b
    Sum,
    /// c += alpha a
    Accumulate,
    /// c = a b
    Multiply,
    /// c += alpha a b
    AccumulateProduct,
    /// Swaps a and c.
    Swap,
    /// Rotates a and c, with the cosine alpha and the sine beta.
    Rotate,
    /// The same, by the five parameters of `rotm`.
    RotateModified,
}

pub fn write(frame: Frame<'_>, operation: Elementwise) {
    use Elementwise::*;
    let code = frame.code;
    let [alpha, beta] = [0, 1].map(|index| frame.scalar(index));
    let (is_needed, rotation) = match operation {
        Accumulate | AccumulateProduct => (!alpha.is_zero(), [alpha; 4]),
        RotateModified => (!alpha.real.equals(-2), modified_rotation(frame)),
        _ => (
            code.index(0).equals(0),
            [alpha, beta.conjugate().map(|part| -part), beta, alpha],
        ),
    };
    frame.each_block(|[a, b, c], [block, j]| {
        let i = block * frame.threads() + frame.thread(0);
        code.when(is_needed & c.has(i, j), || {
            let result = match operation {
                Copy => a.get(i, j),
                Scale => alpha * c.get(i, j),
                Sum => a.scaled(alpha, i, j) + b.scaled(beta, i, j),
                Accumulate => c.get(i, j) + alpha * a.get(i, j),
                Multiply => a.get(i, j) * b.get(i, j),
                AccumulateProduct => c.get(i, j) + a.get(i, j) * (alpha * b.get(i, j)),
                Swap => {
                    let x = a.get(i, j);
                    a.set(i, j, c.get(i, j));
                    x
                }
                Rotate | RotateModified => {
                    let (x, y) = (a.get(i, j), c.get(i, j));
                    a.set(i, j, rotation[0] * x + rotation[2] * y);
                    rotation[1] * x + rotation[3] * y
                }
            };
            c.set(i, j, result);
        });
    });
}

/// The matrix by columns. Its flag says which entries are implied.
fn modified_rotation(frame: Frame<'_>) -> [Number<'_>; 4] {
    let flag = frame.scalar(0).real;
    let implied = [
        (flag.equals(0), 1.0),
        (flag.above(0), -1.0),
        (flag.above(0), 1.0),
        (flag.equals(0), 1.0),
    ];
    std::array::from_fn(|at| {
        implied[at]
            .0
            .select(flag.like(implied[at].1), frame.scalar(at + 1).real)
            .into()
    })
}
