//! Random convolutions and gradients against the host's arithmetic.

mod array;
#[path = "../common/mod.rs"]
mod common;

use array::{Array, Layout, indices};
use common::{queue, random_abilities, seeds};
use fastrand::Rng;
use library_kernels::convolution::{Convolution, Direction, Method, Plan, Role, Window};
use library_kernels::element::Real::{self, *};
use library_kernels::product::Activation;
use library_kernels::tensor::Tensor;
use library_operations::Error;
use std::array::from_fn;
use std::collections::HashMap;

/// Of the factors and of the result.
const TYPES: [[Real; 2]; 7] = [
    [F32; 2],
    [F16; 2],
    [F64; 2],
    [F32; 2],
    [Bf16; 2],
    [F16, F32],
    [F32; 2],
];
const DIRECTIONS: [Direction; 3] = [
    Direction::Forward,
    Direction::DataGradient,
    Direction::FilterGradient,
];

/// The sizes of X, W and Y, and the windows.
type Shape = ([Vec<i64>; 3], [Window; 3]);

/// Most of what decides a kernel's text, so that one compile serves several runs.
#[derive(Clone, Copy, Debug)]
struct Case {
    seed: u64,
    direction: Direction,
    types: [Real; 2],
    dimensions: usize,
    layout: Layout,
    has_epilogue: bool,
}

impl Case {
    fn new(seed: u64, rng: &mut Rng) -> Self {
        use Layout::*;
        Self {
            seed,
            direction: DIRECTIONS[seed as usize % DIRECTIONS.len()],
            types: TYPES[seed as usize % TYPES.len()],
            dimensions: [1, 2, 2, 2, 3][rng.usize(..5)],
            layout: [
                ChannelsFirst,
                ChannelsFirst,
                ChannelsLast,
                ChannelsLast,
                Odd,
            ][rng.usize(..5)],
            has_epilogue: rng.u32(..3) == 0,
        }
    }

    /// For at most so many multiplications.
    fn sizes(&self, rng: &mut Rng, most_work: i64) -> Shape {
        loop {
            let (groups, batch) = ([1, 1, 1, 2, 5, 20][rng.usize(..6)], rng.i64(1..4));
            let [inputs, outputs] = [(); 2].map(|()| match rng.u32(..4) {
                _ if groups > 5 => rng.i64(1..3),
                0 => rng.i64(1..5),
                1 => rng.i64(5..80),
                _ => 8 * rng.i64(1..18),
            });
            let mut sizes = [
                vec![batch, groups * inputs],
                vec![groups * outputs, inputs],
                vec![batch, groups * outputs],
            ];
            let (mut windows, is_pointwise) = ([Window::default(); 3], rng.u32(..4) == 0);
            for window in &mut windows[..self.dimensions] {
                let (image, mut filter) = (rng.i64(1..[200, 25, 9][self.dimensions - 1]), 1);
                if !is_pointwise {
                    filter = rng.i64(1..5);
                    (window.stride, window.dilation) =
                        (rng.i64(-1..4).max(1), rng.i64(-2..4).max(1));
                    window.padding = [(); 2].map(|()| rng.i64(-1..4).max(0));
                }
                let output = window.output_size(image, filter).unwrap_or(0);
                (sizes.iter_mut().zip([image, filter, output]))
                    .for_each(|(sizes, it)| sizes.push(it));
            }
            let work = sizes[2].iter().chain(&sizes[1][1..]).product();
            if (1..=most_work).contains(&work) {
                return (sizes, windows);
            }
        }
    }

    fn check(
        &self,
        rng: &mut Rng,
        most_work: i64,
        run: impl FnOnce(&mut Rng, &mut Convolution) -> String,
    ) {
        let shape = self.sizes(rng, most_work);
        self.check_shape(rng, shape, None, run);
    }

    fn check_shape(
        &self,
        rng: &mut Rng,
        (sizes, windows): Shape,
        scalars: Option<(f64, f64)>,
        run: impl FnOnce(&mut Rng, &mut Convolution) -> String,
    ) {
        let written = [2, 0, 1][self.direction as usize];
        let (alpha, beta) = scalars.unwrap_or_else(|| {
            (
                [1.0, 1.0, 1.0, -2.0, 0.5, 0.0][rng.usize(..6)],
                [0.0, 0.0, 1.0, -2.0][rng.usize(..4)],
            )
        });
        let has_addend = self.has_epilogue && rng.bool();
        let mut arrays: [_; 3] = from_fn(|at| {
            let (element, is_read) = match at == written {
                true => (self.types[1], beta != 0.0 && !has_addend),
                false => (self.types[0], alpha != 0.0),
            };
            Array::new(rng, element, &sizes[at], self.layout, is_read)
        });
        let addend = Array::new(
            rng,
            self.types[1],
            &sizes[written],
            self.layout,
            beta != 0.0,
        );
        let is_wide = rng.u32(..4) == 0;
        let of_bias = (0..).zip(&sizes[written]).map(|(axis, &size)| {
            if axis == 1 || (is_wide && rng.bool()) {
                size
            } else {
                1
            }
        });
        let of_bias = Vec::from_iter(of_bias);
        let bias = Array::new(rng, self.types[1], &of_bias, self.layout, true);
        let mut convolution = Convolution {
            flips_filter: rng.u32(..3) == 0,
            allows_tf32: self.seed.is_multiple_of(2),
            alpha,
            beta,
            addend: has_addend.then_some(addend.tensor),
            bias: self.has_epilogue.then_some(bias.tensor),
            activation: if self.has_epilogue {
                Activation::Relu
            } else {
                Activation::None
            },
            ..Convolution::new(
                self.direction,
                arrays.each_ref().map(|it| it.tensor),
                windows,
            )
        };
        let how = run(rng, &mut convolution);

        let sums = sums(&convolution, &arrays, written);
        let result = &mut arrays[written];
        for at in indices(result.sizes()) {
            let scaled =
                |factor: f64, number: f64| if factor == 0.0 { 0.0 } else { factor * number };
            let old = if has_addend {
                addend.get(at)
            } else {
                result.get(at)
            };
            let value = scaled(alpha, *sums.get(&at).unwrap_or(&0.0)) + scaled(beta, old);
            result.set(
                at,
                if self.has_epilogue {
                    (value + bias.get(at)).max(0.0)
                } else {
                    value
                },
            );
        }
        result.check(&format!("{self:?}, {convolution:?}, {how}"));
    }
}

/// By the definition: each element of Y meets each of its filter's, and one of X unless that is padding.
fn sums(convolution: &Convolution, arrays: &[Array; 3], written: usize) -> HashMap<[i64; 5], f64> {
    let [x, w, y] = arrays.each_ref().map(Array::sizes);
    let sizes = [x, w, y][written];
    let mut sums = vec![0.0; sizes.iter().product::<i64>() as usize];
    let taps = Vec::from_iter(indices([1, w[1], w[2], w[3], w[4]]));
    for in_y in indices(y) {
        let first_channel = in_y[1] / (y[1] / convolution.groups()) * w[1];
        'taps: for &(mut in_w) in &taps {
            let mut in_x = [in_y[0], first_channel + in_w[1], 0, 0, 0];
            for (axis, window) in (2..5).zip(&convolution.windows) {
                let tap = if convolution.flips_filter {
                    w[axis] - 1 - in_w[axis]
                } else {
                    in_w[axis]
                };
                in_x[axis] = in_y[axis] * window.stride + tap * window.dilation - window.padding[0];
                if in_x[axis] < 0 || in_x[axis] >= x[axis] {
                    continue 'taps;
                }
            }
            in_w[0] = in_y[1];
            let at = [in_x, in_w, in_y];
            let [one, other] = [(written + 1) % 3, (written + 2) % 3];
            let number = (0..5)
                .rev()
                .fold(0, |number, axis| number * sizes[axis] + at[written][axis]);
            sums[number as usize] += arrays[one].get(at[one]) * arrays[other].get(at[other]);
        }
    }
    indices(sizes).zip(sums).collect()
}

/// Our own kernels, whatever a plan would pick: the direct one, or a tile with either factor as its rows. Some are cut
/// in halves, as those are that are too large to count.
#[test]
fn each_kernel_is_right() {
    let queue = queue();
    for seed in seeds(0..14) {
        let mut rng = Rng::with_seed(seed + 1000);
        let (case, device) = (
            Case::new(seed, &mut rng),
            random_abilities(&queue, seed, &mut rng),
        );
        let (choice, rows) = (rng.usize(..9), [Role::Image, Role::Filter][rng.usize(..2)]);
        case.check(&mut rng, 1_000_000, |rng, convolution| {
            let splits = rng.i64(-1..4).max(1);
            let mut parts = Vec::from_iter(convolution.correlations());
            // Sums that are cut are rounded twice.
            if rng.u32(..3) == 0
                && case.types[1].bytes() > 2
                && parts[0].axes().any(|it| it.size > 1)
            {
                parts.splice(..1, parts[0].halves());
            }
            for part in &parts {
                let tiles = part.tiles(&device);
                let method = match choice {
                    _ if part.tap_count() == 0 => Method::Direct,
                    8 => Method::Direct,
                    _ => Method::Tiled(tiles[choice % tiles.len()], rows),
                };
                queue.correlate_as(part, Plan { method, splits }).unwrap();
            }
            format!(
                "choice {choice}, rows of the {rows:?}, {splits} splits, {} parts",
                parts.len()
            )
        });
    }
}

/// These reach the device's providers too.
#[test]
fn planned_convolutions_are_right() {
    let queue = queue();
    for seed in seeds(0..42) {
        let mut rng = Rng::with_seed(seed);
        let case = Case::new(seed, &mut rng);
        for _ in 0..3 {
            case.check(&mut rng, 300_000, |_, convolution| {
                queue.convolve(convolution).unwrap();
                String::new()
            });
        }
    }
}

/// They are of the kind that MIOpen is asked for.
#[test]
#[ignore = "`cargo xtask miopen` runs it"]
fn large_convolutions_of_three_by_three_are_right() {
    let (queue, mut rng) = (queue(), Rng::with_seed(1));
    for (direction, real, has_epilogue) in [
        (Direction::Forward, F32, true),
        (Direction::DataGradient, F16, false),
    ] {
        let case = Case {
            seed: 1,
            direction,
            types: [real; 2],
            dimensions: 2,
            layout: Layout::ChannelsFirst,
            has_epilogue,
        };
        let sizes = [vec![2, 48, 16, 22], vec![64, 48, 3, 3], vec![2, 64, 16, 20]];
        let windows = [1, 0, 0].map(|padding| Window {
            padding: [padding; 2],
            ..Window::default()
        });
        let alpha = if has_epilogue { -2.0 } else { 1.0 };
        case.check_shape(
            &mut rng,
            (sizes, windows),
            Some((alpha, 0.0)),
            |_, convolution| {
                convolution.flips_filter = false;
                queue.convolve(convolution).unwrap();
                String::new()
            },
        );
    }
}

/// No memory is needed to see that the parts have all the multiplications.
#[test]
fn huge_convolutions_are_cut_into_few_parts() {
    let sizes = [
        [3, 64, 700, 600, 500],
        [32, 64, 3, 3, 3],
        [3, 32, 700, 600, 500],
    ];
    let tensors = sizes.map(|sizes| Tensor::packed(256, F16, &sizes).unwrap());
    let windows = [Window {
        padding: [1; 2],
        ..Window::default()
    }; 3];
    for direction in DIRECTIONS {
        let mut left = Vec::from_iter(Convolution::new(direction, tensors, windows).correlations());
        let (mut parts, mut work) = (0, 0);
        while let Some(part) = left.pop() {
            if part.fits_kernels() {
                parts += 1;
                work += part.place_count() * part.features.size * part.tap_count();
            } else {
                left.extend(part.halves());
            }
        }
        assert_eq!(work, tensors[2].count() * 64 * 27);
        assert!((2..=5000).contains(&parts), "{direction:?} has {parts}");
    }
}

#[test]
fn bad_convolutions_are_refused() {
    let tensor = |sizes: [i64; 3]| Tensor::packed(256, F32, &sizes).unwrap();
    let tensors = [[2, 4, 9], [6, 2, 3], [2, 6, 7]].map(tensor);
    let good = Convolution::new(Direction::Forward, tensors, Default::default());
    assert!(good.check().is_ok());
    let still = [Window {
        stride: 0,
        ..Window::default()
    }; 3];
    for bad in [
        Convolution {
            y: tensor([2, 6, 8]),
            ..good
        },
        Convolution {
            y: tensor([3, 6, 7]),
            ..good
        },
        Convolution {
            w: tensor([6, 3, 3]),
            ..good
        },
        Convolution {
            windows: still,
            ..good
        },
        Convolution {
            bias: Some(tensor([1, 4, 1])),
            ..good
        },
        Convolution {
            x: good.x.at(0),
            ..good
        },
        Convolution {
            x: good.x.at(258),
            ..good
        },
    ] {
        assert!(
            matches!(queue().convolve(&bad), Err(Error::Invalid(_))),
            "{bad:?}"
        );
    }
    let of_bytes = Convolution {
        x: Tensor {
            element: I8,
            ..good.x
        },
        ..good
    };
    assert!(matches!(
        queue().convolve(&of_bytes),
        Err(Error::Unsupported(_))
    ));
}
