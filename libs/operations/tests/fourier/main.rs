//! Random Fourier transforms against the host's: by our kernels, and by what the device would choose.

#[path = "../common/mod.rs"]
#[allow(dead_code, reason = "the other tests use the rest")]
mod common;
mod host;

use common::{encode, free, queue, seeds, upload};
use fastrand::Rng;
use host::Number;
use library_kernels::element::Real;
use library_kernels::fourier::{Dimension, Domain, Fourier};
use library_kernels::product::Abilities;
use library_operations::{FourierEngine, Queue, Workspace, driver};

/// Bytes that are NaNs in every type.
const BLANK: u8 = 0xff;

#[derive(Debug)]
struct Case {
    fourier: Fourier,
    is_in_place: bool,
    is_inverse: bool,
}

/// The steps of a random layout: with gaps, and in any order of dimensions.
fn any_steps(rng: &mut Rng, counts: &[i64]) -> Vec<i64> {
    let mut order = Vec::from_iter((0..counts.len()).rev());
    let (has_gaps, mut steps) = (rng.bool(), vec![0; counts.len()]);
    if rng.usize(0..3) == 0 {
        rng.shuffle(&mut order);
    }
    let mut step = if has_gaps { rng.i64(1..3) } else { 1 };
    for at in order {
        steps[at] = step;
        step = step * counts[at] + if has_gaps { rng.i64(0..3) } else { 0 };
    }
    steps
}

impl Case {
    /// The first size is the batch's.
    fn new(rng: &mut Rng, domain: Domain, sizes: &[i64]) -> Self {
        let (last, is_in_place) = (sizes.len() - 1, rng.bool());
        let counts = domain.counts(sizes[last]);
        let mut steps = counts.map(|count| any_steps(rng, &[&sizes[..last], &[count]].concat()));
        let complex = usize::from(domain == Domain::FromReal);
        if is_in_place
            && (domain == Domain::Complex || steps[complex][last] == 1)
            && rng.usize(0..4) > 0
        {
            // The usual layouts, in which a line's output covers its own input.
            steps[1 - complex] = steps[complex].clone();
            if domain != Domain::Complex {
                steps[1 - complex][..last]
                    .iter_mut()
                    .for_each(|step| *step *= 2);
            }
        }
        let dimension = |at: usize| Dimension {
            size: sizes[at],
            steps: [steps[0][at], steps[1][at]],
        };
        let reals = [
            Real::F32,
            Real::F32,
            Real::F32,
            Real::F64,
            Real::F64,
            Real::F16,
            Real::Bf16,
        ];
        Self {
            fourier: Fourier {
                real: reals[rng.usize(..reals.len())],
                domain,
                axes: (1..=last).map(dimension).collect(),
                batch: dimension(0),
            },
            is_in_place,
            is_inverse: domain == Domain::ToReal || (domain == Domain::Complex && rng.bool()),
        }
    }

    /// Each stored element's place in the dense batch, and its offset in bytes.
    fn places(&self, side: usize) -> Vec<(usize, usize)> {
        let Fourier {
            axes,
            batch,
            domain,
            ..
        } = &self.fourier;
        let mut places = vec![(0, 0)];
        for (at, dimension) in [batch].into_iter().chain(axes).enumerate() {
            let count = if at == axes.len() {
                domain.counts(dimension.size)[side]
            } else {
                dimension.size
            };
            let step = dimension.steps[side] * self.fourier.elements()[side].bytes();
            let inside = |&(place, offset)| {
                (0..count).map(move |it| (place * dimension.size + it, offset + it * step))
            };
            places = places.iter().flat_map(inside).collect();
        }
        Vec::from_iter(
            places
                .iter()
                .map(|&(place, offset)| (place as usize, offset as usize)),
        )
    }

    /// A dense input whose output is near 1, and that output.
    fn numbers(&self, rng: &mut Rng) -> [Vec<Number>; 2] {
        let Fourier {
            axes,
            batch,
            domain,
            ..
        } = &self.fourier;
        let sizes = Vec::from_iter(axes.iter().map(|it| it.size as usize));
        let points: usize = sizes.iter().product();
        let scale = 1.0 / (points as f64).sqrt();
        let mut number = |_| {
            Number::new(
                rng.f64() - 0.5,
                (rng.f64() - 0.5) * f64::from(*domain == Domain::Complex),
            )
        };
        let mut input =
            Vec::from_iter((0..points * batch.size as usize).map(|at| number(at) * scale));
        if *domain == Domain::ToReal {
            input = Vec::from_iter(
                host::transform(input, &sizes, false)
                    .iter()
                    .map(|it| it * scale),
            );
        }
        let output = host::transform(input.clone(), &sizes, self.is_inverse);
        if *domain == Domain::ToReal {
            // The mean is taken for real.
            input
                .iter_mut()
                .step_by(points)
                .for_each(|it| it.im = scale);
        }
        [input, output]
    }

    fn check(&self, rng: &mut Rng, queue: &Queue, engine: FourierEngine, seed: u64) {
        let (real, elements) = (self.fourier.real, self.fourier.elements());
        let ([input, wanted], places) = (self.numbers(rng), [0, 1].map(|side| self.places(side)));
        let size = places.iter().flatten().map(|it| it.1).max().unwrap() + 64;
        let mut before = vec![BLANK; size];
        for &(place, offset) in &places[0] {
            let both = [input[place].re, input[place].im]
                .map(|part| encode(real, part))
                .concat();
            let bytes = elements[0].bytes() as usize;
            before[offset..offset + bytes].copy_from_slice(&both[..bytes]);
        }
        let plan = engine.plan(&self.fourier, self.is_in_place).unwrap();
        let work_size = plan.scratch_bytes + 64;
        let memory = [&before, &vec![BLANK; size], &vec![BLANK; work_size]].map(|it| upload(it));
        let output = memory[usize::from(!self.is_in_place)];
        let workspace = Workspace::new(memory[2], plan.scratch_bytes);
        let queue = Queue::new(queue.device.clone(), queue.stream, workspace);
        queue
            .fourier(&plan, [memory[0], output], self.is_inverse)
            .unwrap();

        let mut found = download(output, size);
        let (mut error, mut norm) = (0.0, 0.0);
        for &(place, offset) in &places[1] {
            let stored = &mut found[offset..offset + elements[1].bytes() as usize];
            // SAFETY: those bytes are one element.
            let [re, im] = unsafe { elements[1].read(stored.as_ptr() as u64) };
            error += (Number::new(re, im) - wanted[place]).norm_sqr();
            norm += wanted[place].norm_sqr();
            stored.fill(BLANK);
        }
        let tolerance = match real {
            Real::F64 => 4e-15,
            Real::F32 => 6e-7,
            Real::F16 => 2e-3,
            _ => 1e-2,
        };
        let error = (error / norm).sqrt();
        assert!(
            error <= tolerance,
            "seed {seed}: the error is {error:e} in {self:?}"
        );
        let is_blank = |bytes: &[u8]| bytes.iter().all(|&byte| byte == BLANK);
        let keeps_the_rest =
            self.is_in_place || (is_blank(&found) && download(memory[0], size) == before);
        assert!(
            keeps_the_rest,
            "seed {seed}: more than the output changed in {self:?}"
        );
        let beyond = download(memory[2] + plan.scratch_bytes as u64, 64);
        assert!(
            is_blank(&beyond),
            "seed {seed}: the scratch memory is too small for {self:?}"
        );
        memory.into_iter().for_each(free);
    }
}

fn download(address: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    // SAFETY: both have so many bytes.
    unsafe {
        driver()
            .unwrap()
            .cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address, size)
    }
    .unwrap();
    bytes
}

/// Any number, or one with small factors.
fn any_size(rng: &mut Rng, most: i64) -> i64 {
    let size = rng.i64(1..=most);
    let factors = std::iter::repeat_with({
        let mut rng = rng.fork();
        move || [2, 2, 2, 3, 3, 5, 7, 11][rng.usize(0..8)]
    });
    let products = factors.scan(1, |product, factor| {
        *product *= factor;
        Some(*product)
    });
    let smooth = products.take_while(|&it| it <= size).last().unwrap_or(1);
    if rng.usize(0..3) == 0 { size } else { smooth }
}

fn any_case(seed: u64, longest: i64) -> (Rng, Case) {
    let mut rng = Rng::with_seed(seed);
    let shapes = [
        &[40, 40][..],
        &[3, longest],
        &[2, longest / 4, 6],
        &[3, 40, 40],
        &[2, 12, 12, 12],
    ];
    let most = shapes[seed as usize % shapes.len()];
    let sizes = Vec::from_iter(most.iter().map(|&most| any_size(&mut rng, most)));
    let domain = [Domain::Complex, Domain::FromReal, Domain::ToReal][seed as usize % 3];
    let case = Case::new(&mut rng, domain, &sizes);
    (rng, case)
}

#[test]
fn our_kernels_are_right() {
    let queue = queue();
    for seed in seeds(0..15) {
        let (mut rng, case) = any_case(seed, 9000);
        let abilities = Abilities {
            has_many_registers: rng.bool(),
            ..queue.device.abilities
        };
        case.check(&mut rng, &queue, FourierEngine::kernels(abilities), seed);
    }
}

/// With little shared memory, short lengths take the routes of long ones.
#[test]
fn several_passes_are_right() {
    let queue = queue();
    for seed in seeds(0..6) {
        let (mut rng, case) = any_case(5 * seed + 1 + seed % 2, 3000);
        let abilities = Abilities {
            shared_bytes: 1 << 10,
            ..queue.device.abilities
        };
        case.check(&mut rng, &queue, FourierEngine::kernels(abilities), seed);
    }
}

/// These reach the device's provider, if it has one.
#[test]
fn planned_transforms_are_right() {
    let queue = queue();
    for seed in seeds(0..60) {
        let (mut rng, case) = any_case(seed + 1000, 3000);
        case.check(
            &mut rng,
            &queue,
            FourierEngine::find(&queue.device).unwrap(),
            seed,
        );
    }
}

/// The CPU device cuts these in two.
#[test]
fn long_lines_are_right() {
    let queue = queue();
    for seed in seeds(0..1) {
        let mut rng = Rng::with_seed(seed);
        let sizes = [2, [140_000, 135_168, 177_147][seed as usize % 3]];
        let case = Case::new(&mut rng, Domain::Complex, &sizes);
        case.check(
            &mut rng,
            &queue,
            FourierEngine::find(&queue.device).unwrap(),
            seed,
        );
    }
}
