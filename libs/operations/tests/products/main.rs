//! Random products against the host's arithmetic: with each tile, whatever a plan would pick, and as planned.

mod array;
#[path = "../common/mod.rs"]
mod common;

use array::{Array, Shape, indices};
use common::{queue, random_abilities, seeds};
use fastrand::Rng;
use library_kernels::element::{Element, Real, Real::*};
use library_kernels::product::{Activation, Method, Plan, Product};
use library_kernels::scalar::Scalar;

/// Of the factors, of D and of the scalars, and whether all are complex.
const TYPES: [(Real, Real, Real, bool); 11] = [
    (F32, F32, F32, false),
    (F16, F16, F32, false),
    (I8, I32, I32, false),
    (F64, F64, F64, false),
    (Bf16, F32, F32, false),
    (F32, F32, F32, true),
    (I8, I8, F32, false),
    (Bf16, Bf16, F32, false),
    (F64, F64, F64, true),
    (F16, F32, F32, false),
    (I8, F32, F32, false),
];

/// What decides a kernel's text, so that one compile serves several runs.
#[derive(Clone, Copy, Debug)]
struct Case {
    types: [Element; 3],
    /// Of A, B, C and D.
    are_by_rows: [bool; 4],
    has_extras: bool,
    activation: Activation,
}

fn times([a, b]: [f64; 2], [c, d]: [f64; 2]) -> [f64; 2] {
    [a * c - b * d, a * d + b * c]
}

fn plus(one: [f64; 2], other: [f64; 2]) -> [f64; 2] {
    [one[0] + other[0], one[1] + other[1]]
}

fn gelu(x: f64) -> f64 {
    x / 2.0 * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

impl Case {
    fn new(seed: u64, rng: &mut Rng) -> Self {
        use Activation::*;
        let (factor, result, scalar, complex) = TYPES[seed as usize % TYPES.len()];
        let has_extras = rng.u32(0..3) == 0;
        let is_activated = has_extras && !complex && factor != I8;
        Self {
            types: [factor, result, scalar].map(|real| Element { real, complex }),
            are_by_rows: [2, 2, 5, 5].map(|odds| rng.u32(0..odds) == 0),
            has_extras,
            activation: if is_activated {
                [Relu, Gelu, ReluGradient, GeluGradient][rng.usize(0..4)]
            } else {
                None
            },
        }
    }

    fn check(
        &self,
        rng: &mut Rng,
        [m, n, k]: [i64; 3],
        is_aligned: bool,
        run: impl FnOnce(&mut Rng, &Product) -> String,
    ) {
        let ([factor, result, scalar], batches) = (self.types, rng.i64(1..3));
        let mut number = |choices: &[f64]| {
            let value = [
                choices[rng.usize(..choices.len())],
                if scalar.complex {
                    rng.i32(0..2).into()
                } else {
                    0.0
                },
            ];
            Scalar {
                value,
                ..Scalar::constant(0.0, scalar)
            }
        };
        let scalars = [number(&[1.0, -1.0, 2.0]), number(&[0.0, 1.0, -2.0])];
        let mut array = |element, size, is_by_rows, is_readable| {
            Array::new(
                rng,
                Shape {
                    element,
                    size,
                    batches,
                    is_by_rows,
                    is_aligned,
                },
                is_readable,
            )
        };
        let by_rows = self.are_by_rows;
        let (mut a, mut b) = (
            array(factor, [m, k], by_rows[0], true),
            array(factor, [k, n], by_rows[1], true),
        );
        let (c, mut d) = (
            array(result, [m, n], by_rows[2], !scalars[1].is(0.0)),
            array(result, [m, n], by_rows[3], false),
        );
        let [of_alpha, of_beta, bias] = [(); 3].map(|()| array(scalar, [m, n], false, true));
        let (mut argument, mut mask) = (
            array(result, [m, n], false, true),
            array(I32.plain(), [m / 32 + 1, n], false, true),
        );
        (a.matrix, b.matrix) = (
            a.matrix.conjugated_if(rng.bool()),
            b.matrix.conjugated_if(rng.bool()),
        );

        let mut product = Product::new(scalars, [a.matrix, b.matrix, c.matrix], batches);
        (product.d, product.allows_tf32) = (d.matrix, true);
        let has_scales = self.has_extras && self.activation == Activation::None;
        product.epilogue.scales = [&of_alpha, &of_beta].map(|it| has_scales.then_some(it.matrix));
        product.epilogue.bias = self.has_extras.then_some(bias.matrix);
        product.epilogue.activation = self.activation;
        product.epilogue.auxiliary = match self.activation {
            Activation::None => None,
            Activation::Relu | Activation::ReluGradient => Some(mask.as_bits([m, n])),
            Activation::Gelu | Activation::GeluGradient => Some(argument.matrix),
        };
        let how = run(rng, &product);

        let of_a =
            Vec::from_iter(indices(batches, [k, m]).map(|[batch, k, row]| a.get([batch, row, k])));
        let of_b = Vec::from_iter(indices(batches, [k, n]).map(|at| b.get(at)));
        for at @ [batch, row, column] in indices(batches, [m, n]) {
            let [of_a, of_b] = [(&of_a, batch * m + row), (&of_b, batch * n + column)]
                .map(|(all, line)| &all[(line * k) as usize..][..k as usize]);
            let sum =
                (of_a.iter().zip(of_b)).fold([0.0; 2], |sum, (&a, &b)| plus(sum, times(a, b)));
            let [alpha, beta] = [(0, &of_alpha), (1, &of_beta)].map(|(index, scales)| {
                times(
                    scalars[index].value,
                    if has_scales {
                        scales.get(at)
                    } else {
                        [1.0, 0.0]
                    },
                )
            });
            let mut value = times(alpha, sum);
            value = plus(
                value,
                if beta == [0.0; 2] {
                    beta
                } else {
                    times(beta, c.get(at))
                },
            );
            value = plus(
                value,
                if self.has_extras {
                    bias.get(at)
                } else {
                    [0.0; 2]
                },
            );
            let (x, of_word, bit) = (value[0], [batch, row / 32, column], 1 << (row % 32));
            let word = mask.get(of_word)[0] as i32;
            value[0] = match self.activation {
                Activation::None => x,
                Activation::Relu => {
                    mask.set(
                        of_word,
                        [
                            f64::from(if x >= 0.0 { word | bit } else { word & !bit }),
                            0.0,
                        ],
                    );
                    x.max(0.0)
                }
                Activation::Gelu => {
                    argument.set(at, value);
                    gelu(x)
                }
                Activation::ReluGradient => x * f64::from(word & bit != 0),
                Activation::GeluGradient => {
                    let point = argument.get(at)[0];
                    x * (gelu(point + 1e-5) - gelu(point - 1e-5)) / 2e-5
                }
            };
            d.set(at, value);
        }
        let is_exact = !matches!(self.activation, Activation::Gelu | Activation::GeluGradient);
        let tolerance = if result.real.bytes() == 2 { 1e-2 } else { 1e-4 };
        let case = format!("{self:?}, {batches} of {m}x{n}x{k}, aligned: {is_aligned}, {how}");
        d.check(if is_exact { 0.0 } else { tolerance }, &case);
        [argument, mask]
            .iter()
            .for_each(|array| array.check(0.0, &case));
    }
}

/// Often a multiple of 16, which whole pieces need.
fn size(rng: &mut Rng, most: i64) -> i64 {
    if rng.bool() {
        rng.i64(2..=most)
    } else {
        16 * rng.i64(1..=most / 16)
    }
}

#[test]
fn each_tile_is_right() {
    let queue = queue();
    for seed in seeds(0..16) {
        let mut rng = Rng::with_seed(seed);
        let case = Case::new(seed, &mut rng);
        let device = random_abilities(&queue, seed, &mut rng);
        for is_aligned in [true, true, true, false] {
            let sizes = [150, 150, 300].map(|most| size(&mut rng, most));
            case.check(&mut rng, sizes, is_aligned, |rng, product| {
                let tiles = product.tiles(&device);
                let method = Method::Tiled(tiles[seed as usize % tiles.len()]);
                let plan = Plan {
                    method,
                    splits: rng.i64(-1..4).max(1),
                };
                queue.product_as(product, plan).unwrap();
                format!("seed {seed}, {plan:?}")
            });
        }
    }
}

#[test]
fn products_with_a_vector_are_right() {
    let queue = queue();
    for seed in seeds(0..11) {
        let mut rng = Rng::with_seed(seed + 1000);
        let case = Case::new(seed, &mut rng);
        for is_aligned in [true, true, true, false] {
            let sizes = [size(&mut rng, 100), 1, size(&mut rng, 1500)];
            case.check(&mut rng, sizes, is_aligned, |rng, product| {
                let method = Method::Vector {
                    threads: 256 << (seed % 2),
                    sharers: 1 << rng.u32(0..=8),
                };
                let plan = Plan {
                    method,
                    splits: rng.i64(-1..12).max(1),
                };
                queue.product_as(product, plan).unwrap();
                format!("seed {seed}, {plan:?}")
            });
        }
    }
}

/// These reach the device's providers too.
#[test]
fn planned_products_are_right() {
    let queue = queue();
    for seed in seeds(0..66) {
        let mut rng = Rng::with_seed(seed + 2000);
        let case = Case::new(seed, &mut rng);
        let most = [
            [100, 100, 100],
            [300, 16, 600],
            [16, 300, 600],
            [16, 16, 4000],
            [600, 50, 50],
        ][rng.usize(0..5)];
        let mut sizes = most.map(|most| size(&mut rng, most));
        match rng.usize(0..8) {
            axis @ (0 | 1) => sizes[axis] = 1,
            2 => sizes[2] = rng.i64(0..2),
            _ => {}
        }
        let is_aligned = rng.bool();
        case.check(&mut rng, sizes, is_aligned, |_, product| {
            queue.product(product).unwrap();
            format!("seed {seed}")
        });
    }
}
