//! Dropout. A *key* is a word in the device's memory that decides which elements are dropped.

use crate::{Queue, Result, require};
use library_kernels::element::Real;
use library_kernels::layers::dropout::{Draw, Thin};
use library_kernels::sweep::{Operand, Sweep};
use library_kernels::tensor::Tensor;

#[derive(Clone, Copy, Default)]
pub struct Dropout {
    pub chance: f64,
    /// The address of the generator's state, or 0.
    pub state: u64,
}

impl Dropout {
    /// The room for a state or a key at any address.
    pub const BYTES: usize = 16;
}

fn word(address: u64) -> Result<Tensor> {
    Ok(Tensor::packed(
        address.next_multiple_of(8),
        Real::I64,
        &[1],
    )?)
}

impl Queue {
    pub fn seed_dropout(&self, state: u64, seed: u64) -> Result {
        let sweep = Sweep::over(Draw, word(state)?).integers([seed as i64]);
        self.sweep(sweep.outputs([None, Some(word(state)?)]))
    }

    /// The state moves on the device, so each launch of a graph draws another key.
    pub fn draw_key(&self, dropout: Dropout, key: u64) -> Result {
        if dropout.chance == 0.0 {
            return Ok(());
        }
        require(dropout.state != 0, "dropout has no states")?;
        let state = word(dropout.state)?;
        self.sweep(
            Sweep::over(Draw, state)
                .inputs([state])
                .output(state)
                .output(word(key)?),
        )
    }

    /// It serves the gradient too.
    pub fn drop_out(&self, dropout: Dropout, key: u64, x: Tensor, y: Tensor) -> Result {
        let Dropout { chance, .. } = dropout;
        let positions = Operand::addresses(Tensor::packed(0, Real::I8, y.sizes())?);
        let sweep = Sweep::over(Thin, y).inputs([x.into(), positions]).output(y);
        let sweep = sweep
            .parameters([word(key)?])
            .integers([Thin::threshold(chance)]);
        self.sweep(sweep.numbers([1.0 / (1.0 - chance)]))
    }
}
