//! The integer form of each operation on doubles is built on constants, and folds to the host's result.

use ptx_ir::{Arithmetic, Builder, Function, Op, Outcomes, Rounding, Sign, Type};
use ptx_numeric::without_doubles;

const EDGES: [f64; 12] = [
    0.0,
    0.5,
    1.0,
    1.5,
    2.5,
    5e-324,
    4503599627370495.5,
    1e-45,
    f64::MIN_POSITIVE,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

/// Edge cases, any bits, numbers of like size, subnormal numbers, and those with few digits.
fn sample(rng: &mut fastrand::Rng) -> f64 {
    let magnitude = match rng.u32(..5) {
        0 => EDGES[rng.usize(..EDGES.len())],
        1 => f64::from_bits(rng.u64(..)),
        2 => rng.f64() * 2f64.powi(rng.i32(-30..60)),
        3 => f64::from_bits(rng.u64(..) >> rng.u32(10..64)),
        _ => f64::from(rng.u32(..64)) * 2f64.powi(rng.i32(-54..4)),
    };
    if rng.bool() { -magnitude } else { magnitude }
}

fn fold(op: Op, ty: Type, from: Type, args: &[u64]) -> u64 {
    let builder = Builder::new(Function::default());
    let args: Vec<_> = args
        .iter()
        .map(|&bits| builder.constant(from, bits))
        .collect();
    without_doubles(op, ty, &args)
        .unwrap()
        .as_constant()
        .unwrap()
}

fn check(op: Op, args: &[f64], expected: f64) {
    let bits: Vec<_> = args.iter().map(|arg| arg.to_bits()).collect();
    let got = f64::from_bits(fold(op, Type::F64, Type::F64, &bits));
    let same = got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan();
    assert!(same, "{op:?} of {args:?} is {got:e}, not {expected:e}");
}

#[test]
fn arithmetic_is_correctly_rounded() {
    let mut rng = fastrand::Rng::with_seed(1);
    let op = |arithmetic| Op::Float(arithmetic, Rounding::Nearest);
    for _ in 0..600 {
        let [a, b, c] = [(); 3].map(|()| sample(&mut rng));
        check(op(Arithmetic::Add), &[a, b], a + b);
        check(op(Arithmetic::Sub), &[a, b], a - b);
        check(op(Arithmetic::Mul), &[a, b], a * b);
        check(op(Arithmetic::Div), &[a, b], a / b);
        check(op(Arithmetic::Sqrt), &[a], a.sqrt());
        for c in [c, -(a * b)] {
            check(op(Arithmetic::Fma), &[a, b, c], a.mul_add(b, c));
        }
    }
}

#[test]
fn roundings_comparisons_and_conversions_are_exact() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..1500 {
        let [a, b] = [(); 2].map(|()| sample(&mut rng));
        check(Op::Round(Rounding::Nearest), &[a], a.round_ties_even());
        check(Op::Round(Rounding::Zero), &[a], a.trunc());
        check(Op::Round(Rounding::Down), &[a], a.floor());
        check(Op::Round(Rounding::Up), &[a], a.ceil());

        let outcome = [a == b, a > b, a < b, true]
            .iter()
            .position(|&holds| holds)
            .unwrap();
        let outcomes = rng.u8(..16);
        let holds = fold(
            Op::Compare(Outcomes(outcomes)),
            Type::I1,
            Type::F64,
            &[a.to_bits(), b.to_bits()],
        );
        assert_eq!(holds, u64::from(outcomes >> outcome & 1), "{a:e}, {b:e}");

        if !a.is_nan() {
            let single = fold(Op::ResizeFloat, Type::F32, Type::F64, &[a.to_bits()]);
            assert_eq!(single, (a as f32).to_bits().into(), "{a:e}");
            let double = fold(Op::ResizeFloat, Type::F64, Type::F32, &[single]);
            assert_eq!(double, f64::from(a as f32).to_bits(), "{a:e}");
        }
        if a.abs() < 9e18 {
            let whole = fold(
                Op::FloatToInt(Sign::Signed),
                Type::I64,
                Type::F64,
                &[a.to_bits()],
            );
            assert_eq!(whole as i64, a as i64);
        }
        let number = rng.u64(..) >> rng.u32(..64) << rng.u32(..8);
        for (sign, expected) in [
            (Sign::Unsigned, number as f64),
            (Sign::Signed, number as i64 as f64),
        ] {
            let got = fold(Op::IntToFloat(sign), Type::F64, Type::I64, &[number]);
            assert_eq!(got, expected.to_bits(), "{number:#x}");
        }
    }
}
