//! Each expansion is built on constants, which fold to its result.

use ptx_ir::{Approximation, Arithmetic, Builder, Expr, Function, Rounding, Sign, Type};
use ptx_numeric::{Format, Narrowing, approximate, directed, integer_to_float};

const CASES: usize = 3000;

fn fold(build: impl for<'a> FnOnce(&'a Builder) -> Expr<'a>) -> u64 {
    build(&Builder::new(Function::default()))
        .as_constant()
        .expect("it folds")
}

fn single(build: impl for<'a> FnOnce(&'a Builder) -> Expr<'a>) -> f32 {
    f32::from_bits(fold(build) as u32)
}

/// The floats at or below and at or above a number.
fn bracket(exact: f64) -> [f32; 2] {
    let nearest = exact as f32;
    [
        if f64::from(nearest) > exact {
            nearest.next_down()
        } else {
            nearest
        },
        if f64::from(nearest) < exact {
            nearest.next_up()
        } else {
            nearest
        },
    ]
}

#[test]
fn directed_products_bracket_the_exact_one() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..CASES {
        let [a, b] =
            [(); 2].map(|()| f32::from_bits(rng.u32(..) & 0x8000_0000 | rng.u32(1..0x7f80_0000)));
        let got = [Rounding::Down, Rounding::Up].map(|rounding| {
            single(|builder| {
                directed(
                    Arithmetic::Mul,
                    rounding,
                    &[a, b].map(|x| builder.float(Type::F32, x.into())),
                )
            })
        });
        assert_eq!(got, bracket(f64::from(a) * f64::from(b)), "{a:e} * {b:e}");
    }
}

#[test]
fn a_directed_fma_of_doubles_sees_a_term_far_below_its_result() {
    for (product, term) in [(1e300, 5e-324), (1e-200, 1e-320), (3.0, 1e-40)] {
        let fma = |rounding, term| {
            f64::from_bits(fold(|b| {
                directed(
                    Arithmetic::Fma,
                    rounding,
                    &[product, 1.0, term].map(|x| b.float(Type::F64, x)),
                )
            }))
        };
        assert_eq!(
            [fma(Rounding::Down, term), fma(Rounding::Up, term)],
            [product, product.next_up()]
        );
        assert_eq!(
            [fma(Rounding::Zero, -term), fma(Rounding::Up, -term)],
            [product.next_down(), product]
        );
    }
}

#[test]
fn narrowing_and_integers_bracket_the_exact_number() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..CASES {
        let (real, whole) = (
            (rng.f64() - 0.5) * 2f64.powi(rng.i32(-160..135)),
            rng.i32(..),
        );
        let both = [Rounding::Down, Rounding::Up];
        let narrowed = both.map(|rounding| {
            single(|b| {
                Format::F32.narrow(b.float(Type::F64, real), Narrowing::Round(rounding), false)
            })
        });
        assert_eq!(narrowed, bracket(real), "{real:e}");
        let converted = both.map(|rounding| {
            single(|b| integer_to_float(b.i32(whole as u32), Sign::Signed, Type::F32, rounding))
        });
        assert_eq!(converted, bracket(whole.into()), "{whole}");
    }
}

#[test]
fn approximations_keep_within_the_error_that_ptx_allows() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..CASES {
        let unit = rng.f64() * 2.0 - 1.0;
        let check = |function, x: f64, exact: fn(f64) -> f64, absolute: f64, relative: f64| {
            let (got, want) = (
                single(|b| approximate(function, b.float(Type::F32, x))),
                exact((x as f32).into()),
            );
            assert!(
                (f64::from(got) - want).abs() <= absolute + relative * want.abs(),
                "{function:?}({x}) = {got}"
            );
        };
        check(
            Approximation::Exp2,
            unit * 126.0,
            f64::exp2,
            0.0,
            2f64.powi(-22),
        );
        check(
            Approximation::Log2,
            (unit * 126.0).exp2(),
            f64::log2,
            2f64.powi(-22),
            2f64.powi(-22),
        );
        check(
            Approximation::Sin,
            unit * 100.0,
            f64::sin,
            2f64.powf(-20.5),
            0.0,
        );
        check(
            Approximation::Cos,
            unit * 100.0,
            f64::cos,
            2f64.powf(-20.5),
            0.0,
        );
    }
}
