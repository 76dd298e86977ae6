//! The layers of neural networks, convolutions aside. Nearly all are formulas for a [sweep](crate::sweep). Each says
//! which inputs, parameters and numbers it takes, and what it gives.

pub mod activation;
pub mod arithmetic;
pub mod batch_norm;
pub mod ctc;
pub mod dropout;
pub mod pooling;
pub mod recurrent;
pub mod response_norm;
pub mod softmax;
pub mod spatial;

use crate::builder::Value;

/// The values of a formula that takes this many.
fn named<'c, const N: usize>(values: &[Value<'c>]) -> [Value<'c>; N] {
    std::array::from_fn(|at| values[at])
}
