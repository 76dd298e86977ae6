//! Constructs Givens rotations. This runs in a kernel so that it is ordered with the stream's other work.

use super::frame::Frame;
use crate::builder::{Number, Value};

/// `rotmg` keeps its scale factors within the square of this, and its reciprocal.
const GAMMA: f64 = 4096.0;

fn store<'c>(frame: Frame<'c>, index: usize, number: impl Into<Number<'c>>) {
    number
        .into()
        .store(frame.scalar_address(index), frame.kernel.scalars[index]);
}

/// `rotg`, whose scalars are a, b, c and s.
pub fn plain(frame: Frame<'_>) {
    let [a, b] = [0, 1].map(|index| frame.scalar(index));
    let scale = a.size().max(b.size());
    let [of_a, of_b] = [a, b].map(|number| number.map(|part| part / scale).norm());
    let (length, one) = (scale * (of_a + of_b).sqrt(), scale.like(1.0));
    if a.imaginary.is_some() {
        let modulus = a.size() * a.map(|part| part / a.size()).norm().sqrt();
        frame.code.when(a.is_zero(), || {
            store(frame, 0, b);
            store(frame, 2, one.like(0.0));
            store(frame, 3, frame.zero() + one.into());
        });
        return frame.code.when(!a.is_zero(), || {
            let direction = a / modulus.into();
            store(frame, 0, direction * length.into());
            store(frame, 2, modulus / length);
            store(frame, 3, direction * b.conjugate() / length.into());
        });
    }
    let (is_turn, a_is_larger) = (!scale.equals(0), a.size().above(b.size()));
    let radius = a_is_larger
        .select(a.real, b.real)
        .below(0)
        .select(-length, length);
    let (cosine, sine) = (a.real / radius, b.real / radius);
    let summary = a_is_larger.select(sine, cosine.equals(0).select(one, one / cosine));
    for (index, (value, otherwise)) in [(radius, 0), (summary, 0), (cosine, 1), (sine, 0)]
        .into_iter()
        .enumerate()
    {
        store(frame, index, is_turn.select(value, otherwise));
    }
}

/// `rotmg`, whose scalars are d1, d2, x1, y1 and the five parameters.
pub fn modified(frame: Frame<'_>) {
    let code = frame.code;
    let [d1, d2, x1, y1] = [0, 1, 2, 3].map(|index| frame.scalar(index).real);
    let [flag, h11, h21, h12, h22] = [-2.0, 1.0, -1.0, 1.0, 1.0].map(|start| d1.like(start));
    let (p1, p2) = (d1 * x1, d2 * y1);
    let (keeps_order, is_negative) = ((p1 * x1).abs().above((p2 * y1).abs()), (p2 * y1).below(0));
    code.when(d1.below(0) | !p2.equals(0), || {
        let fails = (d1.below(0) | (!keeps_order & is_negative)).variable();
        code.when(keeps_order, || {
            assign([(h21, -y1 / x1), (h12, p2 / p1), (flag, d1.like(0.0))]);
            let u = -(h12 * h21) + 1;
            assign([
                (d1, d1 / u),
                (d2, d2 / u),
                (x1, x1 * u),
                (fails, fails | !u.above(0)),
            ]);
        });
        code.when(!keeps_order, || {
            assign([(h11, p1 / p2), (h22, x1 / y1), (flag, d1.like(1.0))]);
            let u = h11 * h22 + 1;
            assign([(d1, d2 / u), (d2, d1 / u), (x1, y1 * u)]);
        });
        code.when(fails, || {
            [d1, d2, x1, h11, h21, h12, h22]
                .into_iter()
                .for_each(|value| value.set(0));
            flag.set(-1);
        });
        rescale(d1, &[x1, h11, h12], flag);
        rescale(d2, &[h21, h22], flag);
    });
    for (index, value) in [d1, d2, x1].into_iter().enumerate() {
        store(frame, index, value);
    }
    let real = frame.kernel.scalars[4].real;
    let put =
        |index: i64, value| (frame.scalar_address(4) + index * real.bytes()).store(real, value);
    put(0, flag);
    code.when(flag.equals(-1) | flag.equals(0), || {
        [(2, h21), (3, h12)]
            .into_iter()
            .for_each(|(at, value)| put(at, value))
    });
    code.when(flag.abs().equals(1), || {
        [(1, h11), (4, h22)]
            .into_iter()
            .for_each(|(at, value)| put(at, value))
    });
}

fn assign<const N: usize>(pairs: [(Value<'_>, Value<'_>); N]) {
    pairs
        .into_iter()
        .for_each(|(variable, value)| variable.set(value));
}

fn rescale<'c>(weight: Value<'c>, row: &[Value<'c>], flag: Value<'c>) {
    let is_small = || weight.abs().above(0) & !weight.abs().above(GAMMA.powi(-2));
    let is_large = || !weight.abs().below(GAMMA.powi(2)) & weight.abs().below(f64::INFINITY);
    weight.code.repeat_while(
        || is_small() | is_large(),
        || {
            let factor = is_small().select(weight.like(GAMMA), GAMMA.recip());
            weight.set(weight * factor * factor);
            row.iter().for_each(|&value| value.set(value / factor));
            flag.set(-1);
        },
    );
}
