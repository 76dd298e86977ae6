//! Lets a convolution do the sums and the activation that follow it, so that what lies between them is never stored.

use super::operations::{Home, Step, Work, is_float};
use super::pointwise::Pointwise;
use library_kernels::pointwise::Function;
use library_kernels::product::Activation;

/// The steps are in order, and stay so.
pub fn fuse(steps: &mut Vec<Step>) {
    let mut at = 0;
    while at < steps.len() {
        let made = steps[at].result;
        let uses = steps
            .iter()
            .enumerate()
            .flat_map(|(at, step)| step.inputs.iter().map(move |it| (at, it.id)));
        let uses = Vec::from_iter(uses.filter(|it| it.1 == made.id));
        if let [(user, _)] = uses[..]
            && made.home == Home::Virtual
            && is_float(made.layout.element)
            && let Some(both) = joined(&steps[at], &steps[user])
        {
            steps[user] = both;
            steps.remove(at);
        } else {
            at += 1;
        }
    }
}

fn joined(first: &Step, second: &Step) -> Option<Step> {
    let (Work::Convolve(convolution), Work::Pointwise(pointwise)) = (&first.work, &second.work)
    else {
        return None;
    };
    let (mut it, mut inputs, result) = (**convolution, first.inputs.clone(), second.result);
    let own = second
        .inputs
        .iter()
        .position(|input| input.id == first.result.id)?;
    let is_alike = result.layout.sizes() == first.result.layout.sizes()
        && pointwise.working == inputs[0].layout.element.working()
        && pointwise.working == result.layout.element.working();
    let scale = pointwise.scales[own.min(1)];
    if !is_alike || it.activation != Activation::None || (it.bias.is_some() && scale != 1.0) {
        return None;
    }
    (it.alpha, it.beta) = (it.alpha * scale, it.beta * scale);
    match second.inputs[..] {
        [_] => it.activation = activation(pointwise)?,
        [_, _] if pointwise.function == Function::Add => {
            let (term, factor) = (second.inputs[1 - own], pointwise.scales[1 - own]);
            (term.home != Home::Value && term.layout.element.working() == pointwise.working)
                .then_some(())?;
            if it.addend.is_none() {
                (it.addend, it.beta) = (Some(term.layout), factor);
            } else {
                (it.bias.is_none() && factor == 1.0).then_some(())?;
                it.bias = Some(term.layout);
            }
            inputs.push(term);
        }
        _ => return None,
    }
    Some(Step {
        work: Work::Convolve(Box::new(it)),
        inputs,
        result,
    })
}

fn activation(pointwise: &Pointwise) -> Option<Activation> {
    let [lower, upper, slope] = pointwise.coefficients;
    match pointwise.function {
        Function::Identity => Some(Activation::None),
        Function::Relu { keeps_nan: false }
            if [lower, slope] == [0.0; 2] && upper >= f32::MAX.into() =>
        {
            Some(Activation::Relu)
        }
        Function::GeluByTanh => Some(Activation::Gelu),
        _ => None,
    }
}
