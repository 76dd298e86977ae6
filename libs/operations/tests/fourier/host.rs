//! The transform by its definition, with the sums of each prime factor shared.

use library_line_fft::Complex;
use std::f64::consts::TAU;

pub type Number = Complex<f64>;

fn line(numbers: &[Number], sign: f64) -> Vec<Number> {
    let length = numbers.len();
    let Some(factor) = (2..=length).find(|&it| length.is_multiple_of(it)) else {
        return numbers.to_vec();
    };
    let part = |first: usize| {
        line(
            &Vec::from_iter(numbers[first..].iter().step_by(factor).copied()),
            sign,
        )
    };
    let parts = Vec::from_iter((0..factor).map(part));
    let roots =
        Vec::from_iter((0..length).map(|at| Number::cis(sign * TAU * at as f64 / length as f64)));
    let sum = |at: usize| {
        (0..factor)
            .map(|it| parts[it][at % (length / factor)] * roots[it * at % length])
            .sum()
    };
    (0..length).map(sum).collect()
}

/// Of a batch of dense arrays with these sizes.
pub fn transform(mut numbers: Vec<Number>, sizes: &[usize], is_inverse: bool) -> Vec<Number> {
    let mut step = 1;
    for &size in sizes.iter().rev() {
        for start in (0..numbers.len()).filter(|start| start / step % size == 0) {
            let places = (start..).step_by(step).take(size);
            let taken = Vec::from_iter(places.clone().map(|at| numbers[at]));
            let results = line(&taken, if is_inverse { 1.0 } else { -1.0 });
            places.zip(results).for_each(|(at, it)| numbers[at] = it);
        }
        step *= size;
    }
    numbers
}
