//! A short forward transform in one thread's registers.

use super::roots::{complex, constant_root, parts, turned};
use crate::builder::{Number, Value};

pub fn transform<'c>(numbers: &[Number<'c>]) -> Vec<Number<'c>> {
    let length = numbers.len();
    let factor = [4]
        .into_iter()
        .chain(2..length)
        .find(|&it| it < length && length.is_multiple_of(it));
    match (numbers, factor) {
        ([only], _) => vec![*only],
        ([first, second], _) => vec![*first + *second, minus(*first, *second)],
        (_, None) => odd(numbers),
        (_, Some(factor)) => composite(numbers, factor),
    }
}

pub fn minus<'c>(left: Number<'c>, right: Number<'c>) -> Number<'c> {
    let ([a, b], [c, d]) = (parts(left), parts(right));
    complex(a - c, b - d)
}

/// Cooley and Tukey's step.
fn composite<'c>(numbers: &[Number<'c>], factor: usize) -> Vec<Number<'c>> {
    let (length, rest) = (numbers.len(), numbers.len() / factor);
    let column = |first| {
        transform(&Vec::from_iter(
            numbers[first..].iter().step_by(factor).copied(),
        ))
    };
    let columns = Vec::from_iter((0..factor).map(column));
    let row = |at: usize| {
        let turned = (0..)
            .zip(&columns)
            .map(|(turns, it)| turned(it[at], turns * at as i64, length as i64));
        transform(&Vec::from_iter(turned))
    };
    let rows = Vec::from_iter((0..rest).map(row));
    Vec::from_iter((0..length).map(|at| rows[at % rest][at / rest]))
}

/// The plain sums. Opposite inputs and opposite outputs share their products.
fn odd<'c>(numbers: &[Number<'c>]) -> Vec<Number<'c>> {
    let length = numbers.len();
    let pair = |at: usize| {
        (
            numbers[at] + numbers[length - at],
            minus(numbers[at], numbers[length - at]),
        )
    };
    let pairs = Vec::from_iter((1..=length / 2).map(pair));
    let mut results = vec![pairs.iter().fold(numbers[0], |total, pair| total + pair.0); length];
    for at in 1..=length / 2 {
        let (mut even, mut odd) = (parts(numbers[0]), None::<[Value<'c>; 2]>);
        for (turns, &(sum, difference)) in (1..).zip(&pairs) {
            let [cosine, sine] = constant_root(turns * at as i64, length as i64);
            let (sum, difference) = (parts(sum), parts(difference));
            even = [0, 1].map(|part| sum[part].mul_add(cosine, even[part]));
            odd = Some([0, 1].map(|part| match odd {
                None => difference[part] * sine,
                Some(odd) => difference[part].mul_add(sine, odd[part]),
            }));
        }
        let odd = odd.expect("there is a pair");
        results[at] = complex(even[0] + odd[1], even[1] - odd[0]);
        results[length - at] = complex(even[0] - odd[1], even[1] + odd[0]);
    }
    results
}
