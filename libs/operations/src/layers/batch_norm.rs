//! Batch normalisation. Statistics are taken along the axes where the weight has one element.

use super::Blend;
use crate::{Queue, Result};
use library_kernels::layers::batch_norm::{
    DataGradient, Gate, Moments, Normalise, ParameterGradients,
};
use library_kernels::sweep::{Output, Sweep};
use library_kernels::tensor::Tensor;

#[derive(Clone, Copy)]
pub struct BatchNorm {
    pub x: Tensor,
    pub weight: Tensor,
    /// The gradients need it only for a ReLU whose output they don't have.
    pub bias: Tensor,
    pub epsilon: f64,
    /// Whether a ReLU comes last.
    pub has_relu: bool,
    /// Where training leaves the mean and the reciprocal of the deviation, for the gradients.
    pub saved: Option<[Tensor; 2]>,
}

#[derive(Clone, Copy)]
pub struct BatchNormGradients {
    pub y: Option<Tensor>,
    pub dy: Tensor,
    pub dx: Tensor,
    pub of_addend: Option<Tensor>,
    pub data_blend: Blend,
    /// Of the weight and the bias.
    pub of_parameters: [Tensor; 2],
    pub parameter_blend: Blend,
}

impl BatchNorm {
    fn normalise(
        &self,
        statistics: [Tensor; 2],
        has_variance: bool,
        addend: Option<Tensor>,
        y: Output,
    ) -> Sweep<Normalise> {
        let formula = Normalise {
            has_variance,
            has_relu: self.has_relu,
        };
        let sweep = Sweep::over(formula, self.x).inputs([self.x]).inputs(addend);
        let sweep = sweep
            .parameters(statistics)
            .parameters([self.weight, self.bias]);
        sweep.numbers([self.epsilon]).output(y)
    }

    fn moments(&self, results: [Tensor; 2]) -> Sweep<Moments> {
        let sweep = Sweep::over(Moments, self.x).inputs([self.x]);
        sweep.numbers([self.epsilon]).outputs(results.map(Some))
    }
}

impl Queue {
    /// `known` is the mean and the variance.
    pub fn batch_norm_inference(
        &self,
        layer: &BatchNorm,
        known: [Tensor; 2],
        addend: Option<Tensor>,
        y: Output,
    ) -> Result {
        self.sweep(layer.normalise(known, true, addend, y))
    }

    /// The running mean and variance move towards the batch's by `momentum`.
    pub fn batch_norm_training(
        &self,
        layer: &BatchNorm,
        running: [Option<Tensor>; 2],
        momentum: f64,
        addend: Option<Tensor>,
        y: Output,
    ) -> Result {
        let (_room, statistics) = match layer.saved {
            Some(saved) => (None, saved),
            None => {
                let (room, own) = self.temporaries(layer.weight.element, layer.weight.sizes())?;
                (Some(room), own)
            }
        };
        let moved = |tensor| Output::blended(tensor, [momentum, 1.0 - momentum]);
        self.sweep(
            layer
                .moments(statistics)
                .outputs(running.map(|it| it.map(moved))),
        )?;
        self.sweep(layer.normalise(statistics, false, addend, y))
    }

    pub fn batch_norm_gradients(&self, layer: &BatchNorm, of: &BatchNormGradients) -> Result {
        let BatchNorm { x, weight, .. } = *layer;
        let (_room, [mean, scale, slope, offset]) =
            self.temporaries(weight.element, weight.sizes())?;
        if layer.saved.is_none() {
            self.sweep(layer.moments([mean, scale]))?;
        }
        let [mean, scale] = layer.saved.unwrap_or([mean, scale]);
        let (gate, y, bias) = match (layer.has_relu, of.y) {
            (false, _) => (Gate::NoRelu, None, None),
            (true, Some(y)) => (Gate::ByOutput, Some(y), None),
            (true, None) => (Gate::ByBias, None, Some(layer.bias)),
        };
        let inputs = [Some(x), Some(of.dy), y].into_iter().flatten();

        let sums = Sweep::over(ParameterGradients(gate), x).inputs(inputs.clone());
        let sums = sums.parameters([mean, scale, weight]).parameters(bias);
        let blended = of
            .of_parameters
            .map(|it| Some(Output::blended(it, of.parameter_blend)));
        self.sweep(sums.output(slope).output(offset).outputs(blended))?;

        let data = Sweep::over(DataGradient(gate), x).inputs(inputs);
        let data = data
            .parameters([mean, scale, weight, slope, offset])
            .parameters(bias);
        let outputs =
            [Some(of.dx), of.of_addend].map(|it| it.map(|it| Output::blended(it, of.data_blend)));
        self.sweep(
            data.numbers([weight.count() as f64 / x.count() as f64])
                .outputs(outputs),
        )
    }
}
